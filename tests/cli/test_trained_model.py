"""train, and the verbs that use what it wrote."""

import csv
import io
import json
import re
import shutil
from types import SimpleNamespace

import keras
import numpy as np
import pytest
import tiny

import crepe_kim

HEADER = ("note", "kind")  # names that nothing would guess
CLASSES = list(tiny.CUES)


@pytest.fixture(scope="module")
def trained(cli, write_csv, tmp_path_factory):
    out = tmp_path_factory.mktemp("runs") / "model"
    rows = list(zip(*tiny.rows(), strict=True))
    test_rows = [rows[0], ("old dog old dog old dog", "animal"), ("fig fig fig", "mineral")]
    test = write_csv(test_rows, HEADER)
    result = cli.ok(
        *("train", write_csv(rows, HEADER), "--text", "note", "--label", "kind", "--test", test),
        *("--out", out, "--epochs", 4, "--set", "verbose=2", "--json", *cli.TINY),
        *("--report", out.with_name("mistakes.html")),
    )
    return SimpleNamespace(out=out, test=test, result=result, classifier=crepe_kim.load(out))


def test_train_reports_validation_and_test(trained):
    found = json.loads(trained.result.stdout)
    for part in ("validation", "test"):
        assert found[part].keys() >= {"rows", "accuracy", "macro_f1", "per_class", "confusion"}
    assert (found["validation"]["rows"], found["validation"]["used_for_selection"]) == (48, True)
    assert (found["test"]["accuracy"], found["test"]["used_for_selection"]) == (2 / 3, False)
    assert (found["test"]["seen_rows"], found["test"]["unseen_accuracy"]) == (1, 0.5)
    assert "<html" in (trained.out / "report.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    "words",
    [
        "preset default, variant rand",
        "text from 'note', label from 'kind'",
        "never saw ('mineral')",
        "Epoch 4/4",
    ],
)
def test_train_says_what_it_does(trained, words):
    assert words in trained.result.stderr


def test_only_the_report_outside_the_folder_quotes_texts(trained):
    def words(path):
        return re.sub(rb"<[^>]*>", b"", path.read_bytes())

    assert b"fig fig fig" in words(trained.out.with_name("mistakes.html"))
    for path in trained.out.iterdir():
        contents = words(path) if path.suffix == ".html" else path.read_bytes()
        for text in "fig fig", *tiny.rows()[0]:
            assert text.encode() not in contents, path.name


def test_a_model_is_kept_without_overwrite(cli, trained, rows_file):
    assert "--overwrite" in cli.refusal("train", rows_file, "--out", trained.out)
    assert "other data" in cli.refusal("train", rows_file, "--out", trained.out, "--resume")


def test_evaluate_agrees_with_train(cli, trained, tmp_path):
    command = "evaluate", trained.out, trained.test, "--report", tmp_path / "page.html"
    result = cli.ok(*command, "--json")
    expected = json.loads(trained.result.stdout)["test"]
    assert json.loads(result.stdout) == expected
    assert "never saw ('mineral')" in result.stderr
    assert "mineral" in (tmp_path / "page.html").read_text(encoding="utf-8")
    assert "--overwrite" in cli.refusal(*command)


def test_evaluate_shows_the_scores(cli, trained):
    shown = re.sub(" +", " ", cli.ok("evaluate", trained.out, trained.test).stdout)
    for line in [
        "Accuracy 66.7% (95% interval 20.8% to 93.9%)",
        "n-grams alone 66.7%",
        "Majority baseline 66.7% (always 'animal')",
        "Macro-F1 33.3%",
        "animal 100.0% 100.0% 100.0% 2",
        "(weighted mean) 66.7% 66.7% 66.7% 3",
        "(4) mineral 0 0 1 0",
        "0.00 100.0% 66.7%",
    ]:
        assert line in shown


def test_predict_gives_one_row_for_every_row(cli, trained, write_csv, tmp_path):
    texts = ["my cat", "", "=red, and\nred", "猫", "one plum"]
    file = write_csv(enumerate(texts), ("id", "note"))
    out = tmp_path / "answers.csv"
    result = cli.ok("predict", trained.out, file, "--json", "--out", out, "--top-k", 2)
    lines = [json.loads(line) for line in result.stdout.splitlines()]
    expected = trained.classifier.predict_proba(texts)

    assert [list(line["probabilities"]) for line in lines] == [CLASSES] * 5
    probabilities = [list(line["probabilities"].values()) for line in lines]
    np.testing.assert_allclose(probabilities, expected, atol=1e-6)
    assert [line["label"] for line in lines][::2] == CLASSES
    assert [line["confidence"] for line in lines] == pytest.approx(expected.max(axis=1))
    assert [line["no_known_token"] for line in lines] == [False, True, False, True, False]

    rows = list(csv.DictReader(io.StringIO(out.read_text(encoding="utf-8"))))
    assert [(row["id"], row["label"]) for row in rows] == [
        (str(number), line["label"]) for number, line in enumerate(lines)
    ]
    assert rows[2]["note"] == "'=red, and\nred"
    seconds = [float(row["confidence_2"]) for row in rows]
    assert seconds == pytest.approx(np.sort(expected)[:, -2], abs=1e-6)
    assert "--overwrite" in cli.refusal("predict", trained.out, file, "--out", out)


def test_predict_abstains_on_standard_input(cli, trained):
    between = trained.classifier.predict_proba(["cat", ""]).max(axis=1).mean()
    result = cli.ok("predict", trained.out, "-", "--min-confidence", between, stdin="cat\n\ncat\n")
    rows = csv.DictReader(io.StringIO(result.stdout))
    assert [row["label"] for row in rows] == ["animal", "", "animal"]
    assert "no label to 1 of 3 rows" in result.stderr


def test_predict_takes_texts_as_options(cli, trained):
    texts = "--input", "a fig", "--input", "bad \udcff byte"
    result = cli.ok("predict", trained.out, *texts, "--json", "--min-confidence", 1)
    lines = [json.loads(line) for line in result.stdout.splitlines()]
    assert [line["input"]["text"] for line in lines] == ["a fig", "bad \ufffd byte"]
    assert (lines[0]["label"], lines[0]["top"][0]["label"]) == (None, "fruit")
    assert "--input" in cli.refusal("predict", trained.out)
    assert "0 to 1" in cli.refusal("predict", trained.out, *texts, "--min-confidence", 80)


def test_explain(cli, trained):
    command = "explain", trained.out, "--input", "the cat"
    found = json.loads(cli.ok(*command, "--json").stdout)
    assert (found["label"], found["exact"]) == ("animal", True)
    total = found["bias"] + sum(phrase["weight"] for phrase in found["phrases"])
    assert total == pytest.approx(found["score"], abs=1e-4)

    shown = cli.ok(*command, "--for", "fruit", "--top", 1).stdout
    assert "Label 'fruit'" in shown
    assert re.search(r"Against .*\n─+\n.*cat.* -\d\.\d{3}\n\n", shown)
    assert "'animal', 'colour', 'fruit'" in cli.refusal(*command, "--for", "mineral")


def test_explain_flags_a_text_with_no_known_token(cli, trained):
    warnings = cli.ok("explain", trained.out, "--input", "the cat", "--input", "zxqv").stderr
    assert re.findall(r"knows no token in '(.*)'", warnings) == ["zxqv"]


def test_crepe_explains_by_estimate_and_keeps_number_labels(cli, tmp_path):
    tiny.untrained(tiny.crepe(filters=4), tiny.rows(6)[0], [10, 2] * 3).save(tmp_path / "model")
    shown = cli.ok("explain", tmp_path / "model", "--input", "the cat", "--for", "10.0").stdout
    assert "Label '10'" in shown
    assert "an estimate" in shown


def test_export(cli, trained, tmp_path):
    import tensorflow as tf

    command = "export", trained.out, tmp_path / "serving"
    assert json.loads(cli.ok(*command, "--json").stdout)["classes"] == CLASSES
    served = tf.saved_model.load(tmp_path / "serving")
    answer = served.signatures["serving_default"](text=tf.constant(["my cat"]))
    assert answer["label"].numpy().tolist() == [b"animal"]
    assert "--overwrite" in cli.refusal(*command)
    cli.ok(*command, "--overwrite")
    tf.saved_model.save(tf.Module(), tmp_path / "serving")  # another program's, over ours
    tf.saved_model.save(tf.Module(), tmp_path / "theirs")
    for name in "serving", "theirs":
        assert "other files" in cli.refusal("export", trained.out, tmp_path / name, "--overwrite")
    with pytest.raises(crepe_kim.InputError, match="other files"):
        trained.classifier.export(tmp_path / "theirs", overwrite=True)
    assert "'savedmodel'" in cli.refusal(*command, "--format", "pickle")
    assert "lies in the input" in cli.refusal("export", trained.out, trained.out / "serving")


def test_onnx_with_cnn_only_gives_the_cnns_own_score(cli, trained, tmp_path):
    command = "export", trained.out, tmp_path / "onnx", "--format", "onnx"
    alone = json.loads((trained.out / "model.json").read_bytes())["validation"]["parts"]["cnn"]
    assert f"the CNN alone {alone:.1%}" in cli.ok(*command, "--cnn-only").stdout
    assert (tmp_path / "onnx" / "model.onnx").is_file()


def test_the_cnn_alone_does_not_inherit_the_blends_threshold(cli, trained, tmp_path):
    with tiny.edited(folder := shutil.copytree(trained.out, tmp_path / "careful")) as manifest:
        manifest["decision"].update(min_confidence=0.8, score_curve=[2.0, -1.0])
    command = "export", folder, tmp_path / "onnx", "--format", "onnx", "--cnn-only"
    assert "give --min-confidence" in cli.refusal(*command)
    with pytest.raises(crepe_kim.InputError, match="does not hold for the CNN alone"):
        crepe_kim.load(folder).export(tmp_path / "serving", cnn_only=True)
    cli.ok(*command, "--min-confidence", 0.6)
    assert json.loads((tmp_path / "onnx/thresholds.json").read_bytes()) == {"min_confidence": 0.6}


def test_a_class_with_a_single_row_is_kept_with_a_warning(cli, write_csv, tmp_path):
    file = write_csv([*zip(*tiny.rows(), strict=True), ("hard grey quartz", "mineral")])
    options = "--out", tmp_path / "model", "--epochs", 1, "--test-fraction", 0.25, "--json"
    result = cli.ok("train", file, *options, *cli.PLAIN_CNN)
    assert re.search("Warning: .*single row.*'mineral'", result.stderr)
    assert json.loads(result.stdout)["validation"]["per_class"]["mineral"]["support"] == 0
    answer = cli.ok("predict", tmp_path / "model", "--input", "quartz", "--json").stdout
    assert "mineral" in json.loads(answer)["probabilities"]


OWN_NETWORK = """
import keras
from crepe_kim import build_kim_cnn

@keras.saving.register_keras_serializable("cli tests")
class Squared(keras.Layer):
    def call(self, x):
        return x * x

def build(num_classes, embedding_matrix, **settings):
    stock = build_kim_cnn(num_classes, embedding_matrix, **settings)
    squares = Squared()(stock.get_layer("features").output)
    return keras.Model(stock.input, keras.layers.Dense(num_classes)(squares))
"""


def test_a_network_from_a_file(cli, rows_file, tmp_path):
    file, out = tmp_path / "mine.py", tmp_path / "model"
    file.write_text(OWN_NETWORK)
    options = "--network", f"{file}:build", "--out", out, "--epochs", 12, *cli.CNN_ONLY
    assert "fast engine does not know mine.py:build" in cli.ok("train", rows_file, *options).stderr
    assert "already finished" in cli.ok("train", rows_file, *options, "--resume").stderr
    assert str(tmp_path) not in (out / "model.json").read_text(encoding="utf-8")

    del keras.saving.get_custom_objects()["cli tests>Squared"]  # as in a new process
    command = "predict", out, "--input", "my cat", "--json"
    assert re.search("needs Squared.*--network FILE.py", cli.refusal(*command))
    file.write_text(OWN_NETWORK + "# A file is only run again once it has changed.")
    assert json.loads(cli.ok(*command, "--network", file).stdout)["label"] == "animal"
    cli.ok("export", out, tmp_path / "serving", "--network", file)
