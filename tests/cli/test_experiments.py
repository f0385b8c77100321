import json
import re
import statistics

import pytest
import tiny


def test_cv_in_parallel_is_quiet_and_equals_cv_in_turn(cli, rows_file):
    command = "cv", rows_file, "--folds", 2, "--epochs", 1, *cli.CNN_ONLY
    process = cli.start(*command, "--jobs", 2, "--json")
    output, errors = process.communicate()
    ours = (str(rows_file), "48 rows", "Warning: ", "Model kim", "Fold ")
    assert cli.noise(errors, ours) == []

    found = json.loads(output)
    accuracies = [fold["accuracy"] for fold in found["folds"]]
    assert [fold["rows"] for fold in found["folds"]] == [24, 24]
    assert found["accuracy_mean"] == pytest.approx(statistics.mean(accuracies))
    assert found["accuracy_std"] == pytest.approx(statistics.stdev(accuracies))
    in_turn = cli.ok(*command).stdout
    assert f"Accuracy  {found['accuracy_mean']:.1%} ± {found['accuracy_std']:.1%}" in in_turn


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
        "Vectors: small.txt",
        "Trained on mine, not the official training set",
        "Departs from the paper: epochs=1, filters=2",
        "Unfinished: 2 of 10 folds",
    ]:
        assert words in shown
