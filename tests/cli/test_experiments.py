import csv
import json
import re
import statistics

import mean_network
import pytest
import tiny

import crepe_kim


def test_cv_of_an_own_network_in_parallel_is_quiet_and_equals_cv_in_turn(cli, rows_file):
    network = f"{mean_network.__file__}:mean_of_words"
    command = "cv", rows_file, "--folds", 2, "--epochs", 1, "--network", network, *cli.CNN_ONLY
    process = cli.start(*command, "--jobs", 2, "--json")
    output, errors = process.communicate()
    ours = (str(rows_file), "48 rows", "1 of the 48", "Warning: ", "Model kim", "Fold ")
    assert cli.noise(errors, ours) == []

    found = json.loads(output)
    accuracies = [fold["accuracy"] for fold in found["folds"]]
    assert [fold["rows"] for fold in found["folds"]] == [24, 24]
    assert found["accuracy_mean"] == pytest.approx(statistics.mean(accuracies))
    assert found["accuracy_std"] == pytest.approx(statistics.stdev(accuracies))
    in_turn = cli.ok(*command).stdout
    assert f"Accuracy  {found['accuracy_mean']:.1%} ± {found['accuracy_std']:.1%}" in in_turn


def test_cv_writes_the_rows_of_several_files_with_the_least_likely_label_first(
    cli, write_csv, tmp_path
):
    rows = list(zip(*tiny.rows(180), strict=True))
    last_week = write_csv([("no label yet", ""), *rows])
    this_week = write_csv([("fruit", "=my \x1b[2J cat", "T7")], ("label", "text", "ticket"))
    out = tmp_path / "doubts.jsonl"
    wider = [option.replace("filters=4", "filters=32") for option in cli.PLAIN_CNN]
    command = "cv", last_week, this_week, "--folds", 2, "--epochs", 4, *wider
    shown = cli.ok(*command, "--predictions", out).stdout
    first, *others = map(json.loads, out.read_text().splitlines())
    assert list(first) == [
        *("text", "label", "ticket", "row", "predicted", "confidence", "label_probability")
    ]
    assert (first["ticket"], first["row"], first["predicted"]) == ("T7", 182, "animal")
    assert sorted(row["row"] for row in others) == list(range(2, 182))
    probabilities = [row["label_probability"] for row in (first, *others)]
    assert probabilities == sorted(probabilities)
    assert re.search(r"\n182 +=my .* cat +fruit +animal", shown)
    assert "\x1b" not in shown
    assert "--overwrite" in cli.refusal(*command, "--predictions", out)


def test_compare_writes_the_changed_rows_and_needs_no_tensorflow(
    cli, fitted_kim, write_csv, tmp_path
):
    tiny.untrained(tiny.kim()).save(tmp_path / "old")
    fitted_kim.save(tmp_path / "new")
    texts, labels = tiny.rows(60, seed=3)
    file = write_csv(zip([f"{text} was" for text in texts], labels, strict=True))
    command = "compare", tmp_path / "old", tmp_path / "new", file
    process = cli.start(*command, "--json", python=("-X", "importtime"))
    output, imports = process.communicate()
    assert "scipy" in imports and " tensorflow\n" not in imports
    found = json.loads(output)
    assert found["difference"] == pytest.approx(found["accuracies"][1] - found["accuracies"][0])

    shown = cli.ok(*command, "--out", tmp_path / "changes.csv").stdout
    assert "The new model is better" in shown
    assert f"fixed {found['fixed']} rows and broke {found['broken']}" in shown
    changes = list(csv.DictReader((tmp_path / "changes.csv").read_text("utf-8-sig").splitlines()))
    fixed = [row for row in changes if row["change"] == "fixed"]
    assert (len(fixed), len(changes)) == (found["fixed"], found["fixed"] + found["broken"])
    assert all(labels[int(row["row"]) - 1] == row["new"] != row["old"] for row in fixed)


def test_sweep_prints_json_or_only_a_table(cli, rows_file, tmp_path):
    options = "--folds", 2, "--seeds", 1, "--epochs", 1, "--out", tmp_path, *cli.PLAIN_CNN
    command = "sweep", rows_file, "--vary", "max_norm=none", "--vary", "max_norm=0.01", *options
    first, second = json.loads(cli.ok(*command, "--json").stdout)["results"]
    assert (first["value"], first["p_value"], second["value"]) == (None, None, 0.01)
    table = cli.ok(*command, "--table", "latex").stdout
    assert table == (tmp_path / "sweep-max_norm.tex").read_text("utf-8")
    assert f"0.01 & {100 * second['mean']:.1f} $" in table
    assert "once for each value" in cli.refusal("sweep", rows_file, "--vary", "l2=0,1")
    assert "either a FILE, with any --group, or" in cli.refusal("sweep", *command[2:])


def test_sweep_names_its_values_and_draws_several_data_sets(cli, tmp_path, monkeypatch):
    def made_up(name):
        test = tiny.rows(seed=1) if name == "trec" else None
        return crepe_kim.Benchmark.from_rows(name, tiny.rows(), test)

    monkeypatch.setattr(crepe_kim, "load_benchmark", made_up, raising=False)
    command = (
        *("sweep", "--dataset", "mr", "--dataset", "trec", "--model", "ngrams", "--seeds", 1),
        *("--vary", "rows=12", "--vary", "rows=24", "--out", tmp_path, "--name", "Few"),
    )
    assert "--name once for each" in cli.refusal(*command)
    found = json.loads(cli.ok(*command, "--name", "All", "--folds", 3, "--json").stdout)
    assert [found[name]["results"][0]["runs"] for name in ("mr", "trec")] == [3, 1]
    assert [(x["name"], x["value"]) for x in found["trec"]["results"]] == [("Few", 12), ("All", 24)]
    assert (tmp_path / "sweep-rows.pdf").exists() and (tmp_path / "mr/sweep-rows.tex").exists()


def test_replicate_takes_files_of_ones_own_and_counts_the_rows_trained_on(
    cli, rows_file, write_csv
):
    test = write_csv([*list(zip(*tiny.rows(), strict=True))[:3], ("a new cat", "animal")])
    options = "--variant", "rand", "--epochs", 1, "--set", "filters=2", "--table", "markdown"
    result = cli.ok("replicate", "kim", "--dataset", rows_file, "--test", test, *options)
    assert re.fullmatch(
        r"\| rows.csv \| rand \| [\d.]+ \| - .* 1/1 .*", result.stdout.splitlines()[2]
    )
    assert "3 of the 4 rows had a relative that was trained on; on the others" in result.stderr
    lone = "replicate", "kim", "--dataset", rows_file, *options, "--against", "rand"
    assert "it has no other; add a --variant" in cli.refusal(*lone)


def test_replicate_names_all_that_differs_from_the_paper(cli, tmp_path):
    texts, _ = tiny.rows(40)
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine/rt-polarity.pos").write_text("\n".join(texts[:20]))
    (tmp_path / "mine/rt-polarity.neg").write_text("\n".join(texts[20:]))
    tiny.write_vectors(tmp_path / "small.txt", tiny.FILLERS)
    command = (
        *("replicate", "kim", "--dataset", "mr", "--variant", "static", "--max-folds", 2),
        *("--train", tmp_path / "mine", "--vectors", tmp_path / "small.txt"),
        *("--epochs", 1, "--set", "filters=2", "--out", tmp_path / "results"),
    )
    [cell] = json.loads(cli.ok(*command, "--json").stdout)["cells"]
    assert (cell["published"], len(cell["folds"])) == (81.0, 2)

    again = cli.ok(*command)
    assert "Epoch" not in again.stderr
    shown = re.sub(" +", " ", again.stdout)
    for words in [
        f"mr static {cell['accuracy']:.1f} ± {cell['spread']:.1f} 81.0",
        "vectors=small.txt scaled to a deviation of 0.1443, epochs=1, filters=2",
        "trained on mine, not the official training set",
        "Unfinished: 2 of 10 folds",
    ]:
        assert words in shown
