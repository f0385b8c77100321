import json

import tiny
import tiny_teacher


def test_several_files_a_teacher_and_rows_of_no_class(cli, write_csv, tmp_path):
    texts, labels = tiny.rows(90)
    rows = list(zip(texts, labels, strict=True))
    others = [f"the very {letter * 3}" for letter in "abcdefghij"]  # numbers would make copies
    last_week = write_csv([*rows[:40], ("my blue", ""), *((text, "none") for text in others[:9])])
    this_week = write_csv([row[::-1] for row in rows[40:]], header=("team", "message"))
    test = write_csv([("there was our new cat", "animal"), (others[9], "none")])
    pile = write_csv([["there was our new cat"], ["our own fig"]], header=["text"])
    teacher = tiny_teacher.build(tmp_path / "topics", tiny.CUES.values())

    result = cli.ok(
        *("train", last_week, this_week, "--out", tmp_path / "run", "--test", test, "--json"),
        *("--teacher", teacher, "--unlabelled", pile, "--out-of-scope", "none", "--epochs", 3),
        *cli.PLAIN_CNN,
    )
    found = json.loads(result.stdout)
    assert "Removed 1 unlabelled text related to the test rows" in result.stderr
    assert "never saw" not in result.stderr
    assert (found["test"]["seen_rows"], found["test"]["out_of_scope_rows"]) == (0, 1)
    assert found["threshold"]["min_confidence"] == found["test"]["min_confidence"] > 0
    manifest = json.loads((tmp_path / "run" / "model.json").read_bytes())["record"]
    counts = manifest["rows"]
    assert counts["training"] + counts["validation"] == 90 + 9 - 2  # two are copies
    assert counts["unlabelled"] == 2
    page = (tmp_path / "run" / "report.html").read_text("utf-8")
    assert "with topics as its teacher" in page
    assert f"{found['teacher']['score']:.1%}" in page


def test_the_ngrams_alone_need_a_teacher_for_unlabelled_texts(cli, rows_file, tmp_path):
    options = "--model", "ngrams", "--unlabelled", rows_file
    error = cli.refusal("train", rows_file, "--out", tmp_path / "run", *options)
    assert "--teacher" in error
