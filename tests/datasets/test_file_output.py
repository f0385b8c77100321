import datetime
import io
import json

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from crepe_kim.datasets.files import ReadOptions, open_texts, read_labelled, write_predictions
from crepe_kim.errors import DataWarning, InputError

SUFFIXES = [".csv", ".tsv", ".jsonl", ".xlsx", ".parquet"]


def write(target, texts, **options):
    with write_predictions(target, ["text", "Label"], ["label", "confidence"], **options) as add:
        for text in texts:
            add([[text, "007"]], [[np.int64(-1), np.float32(0.5)]])


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_what_is_written_reads_back(tmp_path, suffix):
    texts = ['a, "b"\tc', "cr\ronly\nlf", "\x1b[0m _x0041_", "#N/A"]
    write(tmp_path / f"out{suffix}", [*texts, "bad \ud800"])
    with open_texts(tmp_path / f"out{suffix}") as reader:
        (chunk,) = reader.chunks()
    assert reader.reading.columns == ["text", "Label", "predicted_label", "confidence"]
    assert chunk.texts == [*texts, "bad \ufffd"]
    assert list(map(str, chunk.rows[0][1:])) == ["007", "-1", "0.5"]


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_lists_of_labels_read_back(tmp_path, suffix):
    lists = [["a", "b"], np.array(["c"]), ["d, e", "a"]]
    with write_predictions(tmp_path / f"out{suffix}", ["text"], ["labels"]) as add:
        add([["one"], ["two"], ["three"]], [[labels] for labels in lists])
    options = ReadOptions(label_separator=None if suffix in (".jsonl", ".parquet") else ",")
    assert read_labelled(tmp_path / f"out{suffix}", options).labels == list(map(list, lists))


def test_a_fasttext_files_labels_are_joined_as_answers_are_and_other_lists_are_not(tmp_path):
    def copied(name, line):
        (tmp_path / name).write_text(line)
        out = io.StringIO()
        with (
            open_texts(tmp_path / name) as reader,
            write_predictions(out, ["x", "y"], ["z"]) as add,
        ):
            add(next(reader.chunks()).rows, [[["a", "b"]]])
        return out.getvalue().splitlines()[1]

    assert copied("in.txt", "__label__a __label__b eggs") == 'eggs,"a, b","a, b"'
    assert copied("in.jsonl", '{"text": "eggs", "ids": [1, 2]}') == 'eggs,"[1, 2]","a, b"'


def test_added_parquet_columns_get_the_type_of_their_values(tmp_path):
    with write_predictions(tmp_path / "out.parquet", ["text"], list("abcde")) as add:
        add([["one"], ["two"]], [[None, 1, True, [], []], [2, 0.5, False, [3], []]])
        add([["three"]], [[4, 1, None, [], ["late"]]])
    assert pq.read_table(tmp_path / "out.parquet").drop(["text"]).to_pydict() == {
        "a": [None, 2, 4],
        "b": [1.0, 0.5, 1.0],
        "c": [True, False, None],
        "d": [[], [3], []],
        "e": [[], [], ["late"]],
    }


def test_formulas_stay_text_in_csv():
    out = io.StringIO()
    with pytest.warns(DataWarning, match=r"before 4 cells .*unchanged.*\.jsonl"):
        write(out, ["=1+1", "@x", "-2+3", " +cmd", "-1.5", "a=b"])
    cells = [line.split(",")[0] for line in out.getvalue().splitlines()[1:]]
    assert cells == ["'=1+1", "'@x", "'-2+3", "' +cmd", "-1.5", "a=b"]
    assert out.getvalue().endswith("a=b,007,-1,0.5\n")


def test_formulas_stay_text_in_xlsx(tmp_path):
    write(tmp_path / "a.xlsx", ["=1+1"])
    row = openpyxl.load_workbook(tmp_path / "a.xlsx").active[2]
    assert [cell.value for cell in row] == ["=1+1", "007", -1, 0.5]
    assert [cell.data_type for cell in row] == ["s", "s", "n", "n"]


def test_a_terminal_gets_no_control_characters():
    out = io.StringIO()
    out.isatty = lambda: True
    write(out, ["\x1b[2J"])
    assert out.getvalue().splitlines()[1] == r"\x1b[2J,007,-1,0.5"


def test_xlsx_refuses_a_text_that_it_would_cut(tmp_path):
    with pytest.raises(InputError, match="32,767"):
        write(tmp_path / "a.xlsx", ["a" * 40_000])
    assert not list(tmp_path.iterdir())


def test_typed_input_keeps_its_types(tmp_path):
    source = pa.table({"id": [None, 2], "text": ["a", "b"], "score": [float("nan"), 1.5]})
    pq.write_table(source, tmp_path / "in.parquet")
    for name in ["out.parquet", "out.jsonl"]:
        with (
            open_texts(tmp_path / "in.parquet") as reader,
            write_predictions(
                tmp_path / name, reader.reading.columns, ["label"], schema=reader.schema
            ) as add,
        ):
            for chunk in reader.chunks(1):
                add(chunk.rows, [[True]])
    last = {"id": 2, "text": "b", "score": 1.5, "label": True}
    assert pq.read_table(tmp_path / "out.parquet").to_pylist()[1] == last
    lines = list(map(json.loads, (tmp_path / "out.jsonl").read_text().splitlines()))
    assert lines == [{"id": None, "text": "a", "score": None, "label": True}, last]


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_an_earlier_file_survives(tmp_path, suffix):
    def interrupted():
        yield "one"
        raise KeyboardInterrupt

    path = tmp_path / f"out{suffix}"
    write(path, [])
    earlier = path.read_bytes()
    with pytest.raises(InputError, match="--overwrite"):
        write(path, ["one"])
    with pytest.raises(KeyboardInterrupt):
        write(path, interrupted(), overwrite=True)
    assert list(tmp_path.iterdir()) == [path]
    assert path.read_bytes() == earlier


def test_an_unknown_suffix_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"\.csv"):
        write(tmp_path / "out.doc", ["one"])


def answer_each_row(source, target):
    with (
        open_texts(source) as reader,
        write_predictions(target, reader.reading.columns, ["label"], schema=reader.schema) as add,
    ):
        for chunk in reader.chunks():
            add(chunk.rows, [["a"]] * len(chunk.rows))


@pytest.mark.parametrize(
    ("index", "header"),
    [
        (pd.RangeIndex(300), "text,label"),
        (pd.RangeIndex(5_000, 5_300), "text,__index_level_0__,label"),
        (pd.RangeIndex(900, 0, -3, name="ticket"), "text,ticket,label"),
        (pd.Index([f"T{n}" for n in range(300)], name="ticket"), "text,ticket,label"),
    ],
)
def test_a_data_frames_index_is_kept(tmp_path, index, header):
    pd.DataFrame({"text": "It came late"}, index).to_parquet(tmp_path / "in.parquet")
    for name in ("out.parquet", "out.csv"):
        answer_each_row(tmp_path / "in.parquet", tmp_path / name)
    frame = pd.read_parquet(tmp_path / "out.parquet")
    assert (list(frame.index), frame.index.name) == (list(index), index.name)
    assert list(frame) == ["text", "label"]
    assert (tmp_path / "out.csv").read_text().splitlines()[0] == header


def test_xlsx_times_and_durations_keep_their_types(tmp_path):
    row = ("It came late", datetime.time(9, 30), datetime.timedelta(hours=26))
    book = openpyxl.Workbook()
    book.active.append(["text", "opened", "waited"])
    book.active.append(row)
    book.save(tmp_path / "in.xlsx")
    answer_each_row(tmp_path / "in.xlsx", tmp_path / "out.xlsx")
    assert list(openpyxl.load_workbook(tmp_path / "out.xlsx").active.values)[1] == (*row, "a")
