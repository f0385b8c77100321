import csv
import gzip
import io
import json
import pickle
import subprocess
import sys
import tracemalloc

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from crepe_kim.datasets import limits
from crepe_kim.datasets.files import (
    LabelMatcher,
    ReadOptions,
    open_labelled,
    open_texts,
    read_labelled,
    read_labelled_files,
    read_texts,
)
from crepe_kim.errors import InputError

ROWS = [
    ("The soup was cold, and thin", "food"),
    ("Our waiter forgot the café order", "staff"),
    ('A "small" plate of rice', "food"),
    ("Nobody came to the door", "staff"),
    ("Fresh bread every morning", "food"),
]
TEXTS = [text for text, _ in ROWS]
HEADER = ("text", "label")


def table(rows, **dialect):
    out = io.StringIO()
    csv.writer(out, **{"lineterminator": "\n"} | dialect).writerows(rows)
    return out.getvalue()


def workbook(rows):
    book, out = openpyxl.Workbook(), io.BytesIO()
    for row in rows:
        book.active.append(row)
    book.save(out)
    return out.getvalue()


def parquet(**columns):
    out = io.BytesIO()
    pq.write_table(pa.table(columns), out)
    return out.getvalue()


CLEAN = table([HEADER, *ROWS])
RECORDS = [{"text": text, "label": label} for text, label in ROWS]


@pytest.fixture
def file(tmp_path):
    def write(name, content):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return write


def pairs(path, trained_on=None, **options):
    data = read_labelled(path, ReadOptions(**options), trained_on=trained_on)
    return list(zip(data.texts, data.labels, strict=True))


def to_predict(path, trained_on=None):
    with open_texts(path, trained_on=trained_on) as reader:
        return [text for chunk in reader.chunks(2) for text in chunk.texts]


SAME = {
    "windows.CSV": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "unicode-text.txt": table([HEADER, *ROWS], delimiter="\t").encode("utf-16"),
    "big-endian.csv.gz": gzip.compress(("\ufeff" + CLEAN).encode("utf-16-be")),
    "old-mac.csv": CLEAN.replace("\n", "\r"),
    "semicolons.csv": "sep=;\n" + table([(" TEXT ", "Label"), *ROWS, ("", "")], delimiter=";"),
    "pipes.txt": table([("Gast", "Bereich"), *ROWS], delimiter="|"),
    "quoted.tsv": table([HEADER, *ROWS], delimiter="\t"),
    "unquoted.tsv": "".join(f"{label}\t{text}\n" for text, label in ROWS),
    "single-quotes.csv": table(ROWS, quotechar="'"),
    "title.csv": "Guests, by week\n\n" + CLEAN,
    "padded-title.csv": table([("Review", ""), ("", ""), ("Gast", "Bereich"), *ROWS]),
    "export-details.csv": table([("Exported", "today"), ("By", "desk"), (), HEADER, *ROWS]),
    "empty-rows.csv": table([HEADER, *ROWS[:2], (), ("", ""), ("  ",), *ROWS[2:], (), ()]),
    "joined.csv": table([HEADER, *ROWS[:2]]) + "\ufeff" + table([HEADER, *ROWS[2:]]),
    "no-header.csv": table(ROWS),
    "pandas.csv": table([("", 0, 1), *((i, *row) for i, row in enumerate(ROWS))]),
    "ids.csv": table([("id", "a", "b", ""), *((f"k{i}", *r, "") for i, r in enumerate(ROWS))]),
    "spaces.csv": "label, text\n" + "".join(f"{y} , {table([[x]])}" for x, y in ROWS),
    "packed.csv.gz": gzip.compress(CLEAN.encode()),
    "lines.jsonl": "".join(json.dumps({"body": x, "tags": [y]}) + "\n" for x, y in ROWS),
    "array.json": json.dumps(RECORDS, indent=1),
    "array.txt": json.dumps(RECORDS),
    "wrapped.json": json.dumps({"version": 1, "data": RECORDS}, indent=1),
    "deep.json": json.dumps({"errors": [{"code": 1}], "a": {"by": [{"n": "A B"}], "b": RECORDS}}),
    "keyed.json": json.dumps({f"t{i}": record for i, record in enumerate(RECORDS)}),
    "wrapped-columns.json": json.dumps({"data": {k: [r[k] for r in RECORDS] for k in HEADER}}),
    "pandas.json": json.dumps({k: dict(enumerate(r[k] for r in RECORDS)) for k in HEADER}),
    "columns.json": json.dumps({key: [found[key] for found in RECORDS] for key in HEADER}),
    "nested.json": json.dumps([{"a": {"b": x}, "c": {"d": y, "id": x[:2]}} for x, y in ROWS]),
    "marks.csv": table([HEADER, *((x, f"\u200e {y}\u200b") for x, y in ROWS)]),
    "errors.xlsx": workbook([HEADER, *ROWS, ("Lost", "#N/A"), ("Moved", "#REF!")]),
    "errors.csv": CLEAN + "Lost,#N/A\n",
    "fasttext.csv": "".join(f"__label__{label} {text}\n" for text, label in ROWS),
    "prefix.csv": table((f"__label__{label}", text) for text, label in ROWS),
    "prefix.tsv": "".join(f"__label__{label}\t{text}\n" for text, label in ROWS),
    "fasttext-quoted.csv": table([f"__label__{label} {text}"] for text, label in ROWS),
    "fasttext.train": "".join(f"__label__{label} {text}\n" for text, label in ROWS),
    "sheet.xlsx": workbook([["Guests"], [], [None, "Gast", "Teil"], *([None, *r] for r in ROWS)]),
    "table.parquet": parquet(a=TEXTS, b=[label for _, label in ROWS]),
}


@pytest.mark.parametrize("name", SAME)
def test_every_way_of_saving_gives_the_same_rows(file, name):
    assert pairs(file(name, SAME[name])) == ROWS


REFUSED = {
    "latin.csv": (CLEAN.encode("cp1252"), "line 3 is not UTF-8.*--encoding windows-1252"),
    "wide.csv": ("text,label\n".encode("utf-16-le"), "--encoding utf-16-le"),
    "frame.pkl": (pickle.dumps(ROWS), "a pickle"),
    "frame.dat": (pickle.dumps(ROWS), "a binary file"),
    "notes.md": ("# Food\n- Cold soup\n", "Markdown"),
    "shares.csv": (table([HEADER, *((x, i / 7) for i, x in enumerate(TEXTS))]), "quantity.*bin"),
    "percent.csv": (table([HEADER, *((x, f"{i},5%") for i, x in enumerate(TEXTS))]), "quantity"),
    "no-texts.csv": (
        table([("POSTID", "area", "POST"), *((i, y, "") for i, (_, y) in enumerate(ROWS))]),
        "'POSTID' holds ids or numbers, and 'POST' is empty",
    ),
    "codes.csv": (
        table([("ref", "label"), *((f"ab-{i}", y) for i, (_, y) in enumerate(ROWS))]),
        "'ref' holds ids",
    ),
    "spaced-ids.csv": (
        table([("ticket_id", "label"), *((f"INC {i}", y) for i, (_, y) in enumerate(ROWS))]),
        "'ticket_id' holds ids",
    ),
    "authors.csv": ("author,content,label\nAnn Lee,,a\nBob Ray,,b\n", "'content' is empty"),
    "days.csv": (
        "at,body,label\nMon Apr 06 22:00 PDT 2009,,a\nMon Apr 06 22:01 PDT 2009,,b\n",
        "'body' is empty",
    ),
    "comma.csv": (CLEAN + "Hot, sweet tea,food\n", "line 7 has 3 fields where the header has 2"),
    "open-quote.csv": (CLEAN + '"Hot tea,food\nIced tea,food\n', "line 7 .*--quote"),
    "two-readings.tsv": ('text\tlabel\n"So good\ta\nIt is 6"\tb\nFine\ta\n', "line 2 .*--quote"),
    "two-separators.csv": ("a;one, two\nb;three, four\na;five, six\n", "--separator"),
    "header-or-not.csv": (table([("What did you think of us?", "Area"), *ROWS]), "--no-header"),
    "two-labels.csv": (table([("text", "a", "b"), *((x, y, y) for x, y in ROWS)]), "'a' or 'b'"),
    "two-texts.csv": (table([("tweet", "body", "label"), *((x, x, y) for x, y in ROWS)]), "--text"),
    "only-ids.csv": (table([("id", "text"), *enumerate(TEXTS)]), "no label column"),
    "only-labels.csv": ("label\nfood\nstaff\n", "no text column"),
    "only-areas.csv": ("area\n" + "food\nstaff\n" * 3, "no text column"),
    "ids-and-labels.csv": ("id,label\n1,food\n2,staff\n", "no text column"),
    "cut.json": (SAME["array.json"][:-30], "line 19 is not valid JSON"),
    "cut.jsonl": (SAME["lines.jsonl"][:-9], "line 5 is not a whole JSON object"),
    "pairs.json": (json.dumps(ROWS), "item 1 is not a JSON object"),
    "splits.json": (json.dumps({"train": RECORDS, "test": RECORDS}), "'train' and 'test'"),
    "weka.arff": ("", "ARFF.*CSV"),
    "calc.ods": ("", "ODS.*CSV"),
    "data.arrow": ("", "Arrow.*Parquet"),
    "empty.csv": ("", "is empty"),
    "header-only.csv": ("id,subject,body,category\n", "no row with both"),
    "cut.csv.gz": (gzip.compress(CLEAN.encode())[:-12], "cut short"),
    "cut.xlsx": (SAME["sheet.xlsx"][:500], "damaged"),
    "cut.parquet": (SAME["table.parquet"][:-20], "damaged"),
    "old.xls": ("", "save it as CSV"),
}


@pytest.mark.parametrize("name", REFUSED)
def test_a_doubtful_file_is_refused_with_its_cause(file, name):
    content, message = REFUSED[name]
    with pytest.raises(InputError, match=message):
        read_labelled(file(name, content))


@pytest.mark.parametrize(
    ("name", "options", "first"),
    [
        ("latin.csv", {"encoding": "windows-1252"}, ROWS[0]),
        ("two-readings.tsv", {"quote": "none"}, ('"So good', "a")),
        ("two-readings.tsv", {"quote": '"'}, ("So good\ta\nIt is 6", "b")),
        ("two-separators.csv", {"separator": ";"}, ("one, two", "a")),
        ("header-or-not.csv", {"header": True}, ROWS[0]),
        ("header-or-not.csv", {"header": False}, ("What did you think of us?", "Area")),
        ("splits.json", {"text": "train.text"}, ROWS[0]),
        ("shares.csv", {"label_separator": "none"}, (TEXTS[0], "0.0")),
        ("codes.csv", {"text": "ref"}, ("ab-0", "food")),
        ("two-labels.csv", {"label": "3"}, ROWS[0]),
        ("two-texts.csv", {"text": ["Tweet", 2]}, (f"{TEXTS[0]} {TEXTS[0]}", "food")),
    ],
)
def test_the_named_option_settles_it(file, name, options, first):
    assert pairs(file(name, REFUSED[name][0]), **options)[0] == first


def test_a_failed_encoding_names_the_line_and_is_not_suggested_again(file):
    path = file("a.csv", CLEAN.encode("cp1252") * 400 + b"Odd \x81,food\n")
    with pytest.raises(InputError, match="line 2401 is not WINDOWS-1252") as refusal:
        pairs(path, encoding="windows-1252")
    assert "--encoding windows-1252" not in str(refusal.value)


def test_half_stars_are_classes(file):
    rows = [(f"Visit {i}", str(1 + i % 9 / 2)) for i in range(45)]
    assert pairs(file("a.csv", table([HEADER, *rows]))) == rows


def test_ids_are_not_taken_for_the_texts_to_predict(file):
    assert to_predict(file("a.csv", "ref,body\nab-1,\nab-2,\n")) == ["", ""]
    assert to_predict(file("a.csv", "ref,town,n\nab-1,Oslo,1\nab-2,Bern,2\n")) == ["Oslo", "Bern"]
    with pytest.raises(InputError, match="'ref' holds ids"):
        to_predict(file("a.csv", "ref,message\nab-1,7\nab-2,8\n"))


def test_an_empty_column_with_a_usual_name_gives_way_to_sentences(file):
    rows = [("feedback", "comment", "label"), *((f"I say {x}", "", y) for x, y in ROWS)]
    assert pairs(file("a.csv", table(rows))) == [(f"I say {x}", y) for x, y in ROWS]


def test_fasttexts_prefix_is_dropped_in_a_list(file):
    lines = [json.dumps({"text": x, "label": [f"__label__{y}"]}) for x, y in ROWS]
    assert pairs(file("a.jsonl", "\n".join(lines))) == list(ROWS)


@pytest.mark.parametrize("marked", ["utf-8-sig", "utf-16"])
def test_a_byte_order_mark_outranks_the_named_encoding(file, marked):
    path = file("a.csv", "text,label\nGröße passt,a\nZu groß,b\n".encode(marked))
    data = read_labelled(path, ReadOptions(encoding="windows-1252"))
    assert data.texts == ["Größe passt", "Zu groß"]


def test_fasttexts_prefix_may_stay_in_a_models_classes_and_in_options(file):
    path = file("a.csv", SAME["prefix.csv"])
    data = read_labelled(path, ReadOptions(skip_labels="__label__staff"))
    assert data.reading.warnings == ["Left out 2 rows under --skip-label."]
    assert LabelMatcher(["__label__food"]).indices(data.labels) == [0, 0, 0]


def test_cells_stay_the_strings_that_they_were(file):
    path = file("a.csv", "text,label\nnan,None\n 1.50 , 01 \na\x85b,NA\nx,cafe\u0301\n")
    assert pairs(path) == [("nan", "None"), (" 1.50 ", "01"), ("a\x85b", "NA"), ("x", "café")]


def test_typed_cells_get_their_string_form(file):
    path = file("a.parquet", parquet(text=["a", "b", "c"], label=[1.0, float("nan"), 0.5]))
    assert pairs(path) == [("a", "1"), ("c", "0.5")]
    assert pairs(file("a.jsonl", r'{"text": "a\ud800", "label": true}')) == [("a\ufffd", "True")]


def test_two_spellings_of_a_number_are_one_class(file):
    data = read_labelled(file("a.csv", "text,label\na,1.0\nb,1\nc,2.0\n"))
    assert data.labels == ["1", "1", "2.0"]
    assert data.reading.warnings == ["Read the label '1.0' as '1'."]


def test_one_stray_quote_far_down_makes_all_of_a_tsvs_quotes_text(file):
    path = file("a.tsv", "text\tlabel\n" + '"Fine"\ta\n' * 1500 + 'A 12" pizza\tb\n')
    assert pairs(path)[0] == ('"Fine"', "a")


def test_a_label_that_is_also_a_column_name_makes_no_header(file):
    rows = [("Too salty", "review"), ("Open today?", "question")] * 3
    assert pairs(file("a.csv", table(rows))) == rows


def test_a_label_column_is_found_in_a_sorted_file(file):
    rows = [(f"text number {i}", "web", "ab"[i > 1200]) for i in range(1500)]
    data = read_labelled(file("a.csv", table([("text", "source", "kind"), *rows])))
    assert data.reading.trained_on == {"text": ["text"], "label": "kind"}


def test_what_is_left_out_is_counted(file):
    path = file("a.csv", CLEAN + " ,food\nNo label here,\nYum,food\n味道很好,food\n")
    reading = read_labelled(path, ReadOptions(min_words=2)).reading
    assert reading.rows == 6
    assert reading.warnings == [
        "Left out 1 row with no text.",
        "Left out 1 row with no label.",
        "Left out 1 row under --min-words.",
    ]


def test_a_text_cut_into_an_unnamed_column_is_reported(file):
    path = file("a.csv", "label,text,\na,Hot, sweet tea\nb,Cold tea,\n")
    assert read_labelled(path).reading.rows_with_stray_cells == 1


def test_the_sheet_that_was_read_is_named(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["A cover"])
    for title, rows in {"May": ROWS[:2], "June": ROWS[2:]}.items():
        sheet = book.create_sheet(title)
        for row in [HEADER, *rows]:
            sheet.append(row)
    book.save(tmp_path / "a.xlsx")
    assert "only 'May' was read" in read_labelled(tmp_path / "a.xlsx").reading.warnings[0]
    assert pairs(tmp_path / "a.xlsx", sheet="June") == ROWS[2:]


def test_a_folder_for_each_class(tmp_path):
    for index, (text, label) in enumerate(ROWS):
        (tmp_path / label).mkdir(exist_ok=True)
        (tmp_path / label / f"{index}.txt").write_bytes(f"{text}\r\n".encode())
    (tmp_path / "food" / ".DS_Store").write_bytes(b"\xff")
    assert sorted(pairs(tmp_path)) == sorted(ROWS)
    (tmp_path / "food" / "deeper").mkdir()
    with pytest.raises(InputError, match="one folder for each class"):
        read_labelled(tmp_path)


def test_a_skipped_label_is_counted_and_stays_skipped(file):
    path = file("a.csv", CLEAN + "Hello,unsure\nBoth,food|staff\nNot yet,\n")
    data = read_labelled(path, ReadOptions(skip_labels=["unsure", "food|staff", "Spam"]))
    assert (data.texts, data.unlabelled) == (TEXTS, ["Not yet"])
    assert data.reading.warnings == [
        "No row has 'Spam', which --skip-label names.",
        "Left out 1 row with no label.",
        "Left out 2 rows under --skip-label.",
    ]
    assert pairs(path, data.reading.trained_on) == ROWS


def test_a_skipped_class_folder_is_not_opened(tmp_path):
    for label, content in {"pos": b"Good", "neg": b"Bad", "unsup": b"\xff"}.items():
        (tmp_path / label).mkdir()
        (tmp_path / label / "1.txt").write_bytes(content)
    assert pairs(tmp_path, skip_labels="unsup") == [("Bad", "neg"), ("Good", "pos")]


@pytest.mark.parametrize("suffix", [".csv", ".txt"])
def test_a_folder_of_splits_is_not_two_classes(tmp_path, suffix):
    for split in ["test", "train"]:
        (tmp_path / split).mkdir()
        (tmp_path / split / f"rows{suffix}").write_bytes(CLEAN.encode())
    with pytest.raises(InputError, match=r"'test' and 'train' hold .* such as \S*train"):
        read_labelled(tmp_path)
    assert read_labelled(tmp_path, ReadOptions(format="folder")).labels == ["test", "train"]


def test_a_folder_of_parquet_parts_is_one_table(file, tmp_path):
    for number, rows in enumerate([ROWS[:2], ROWS[2:]]):
        texts, labels = zip(*rows, strict=True)
        file(f"train-{number}.parquet", parquet(text=texts, label=labels))
    file("_SUCCESS", "")
    assert pairs(tmp_path) == ROWS
    file("train-2.parquet", parquet(label=["food"], text=["Swapped"]))
    with pytest.raises(InputError, match=r"train-2\.parquet has other columns"):
        read_labelled(tmp_path)
    file("test-0.parquet", parquet(text=["Held out"], label=["food"]))
    with pytest.raises(InputError, match="splits 'test' and 'train'"):
        read_labelled(tmp_path)


def test_a_dotted_path_reaches_into_objects_and_arrays_and_adds_no_output(file):
    records = [{"mail": {"body": x, "to": "desk"}, "votes": [{"area": y}]} for x, y in ROWS]
    path = file("a.jsonl", "\n".join(map(json.dumps, records)))
    data = read_labelled(path, ReadOptions(text="mail.body", label="votes.0.area"))
    assert list(zip(data.texts, data.labels, strict=True)) == ROWS
    with open_texts(path, trained_on=data.reading.trained_on) as reader:
        (chunk,) = reader.chunks()
    assert (reader.reading.columns, chunk.texts) == (["mail", "votes"], TEXTS)
    assert chunk.rows == [list(record.values()) for record in records]


def test_a_json_array_on_one_line_is_not_held_to_the_limit_of_a_line(file, monkeypatch):
    monkeypatch.setattr(limits, "MAX_CELL_CHARACTERS", 50)
    assert pairs(file("a.json", json.dumps(RECORDS))) == ROWS


def test_several_files_are_each_read_by_their_own_header(file):
    first = file("a.csv", "id,text,label\n7,One,1.0\n8,Later,\n9,Two,2\n")
    second = file("b.jsonl", '{"label": 1, "body": "Three"}\n')
    data = read_labelled_files([first, second], keep_rows=True)
    assert (data.texts, data.labels) == (["One", "Two", "Three"], ["1", "2", "1"])
    assert [reading.text_columns for reading in data.readings] == [["text"], ["body"]]
    assert (data.columns, data.row_numbers) == (["id", "text", "label", "body"], [1, 3, 4])
    assert data.rows[1:] == [["9", "Two", "2", None], [None, None, 1, "Three"]]
    assert data.unlabelled == ["Later"]
    third = file("c.txt", "__label__1.0 __label__1 __label__2 Four\n")
    assert read_labelled_files([first, third]).labels == [["1"], ["2"], ["1", "2"]]


def test_unlabelled_texts_need_none_of_the_training_files_columns(file):
    options = ReadOptions(text="body", label="area", skip_labels=["One"], min_words=3)
    trained_on = {"text": ["body"], "label": "area"}
    for name, content in {"a.txt": "One\n \nTwo\n", "a.csv": "text,body\nx,One\ny,Two\n"}.items():
        assert read_texts(file(name, content), options, trained_on) == ["One", "Two"]


def test_the_models_columns_come_first(file):
    path = file(
        "a.csv", table([("text", "Said", "label", "area"), *(("x", x, "y", y) for x, y in ROWS)])
    )
    assert pairs(path, {"text": ["said"], "label": "area"}) == ROWS
    assert pairs(file("b.csv", CLEAN), {"text": ["said"], "label": "area"}) == ROWS
    assert pairs(file("c.csv", table(ROWS)), {"text": ["column 2"], "label": "column 1"}) == ROWS
    with pytest.raises(InputError, match="lacks 'subject'"):
        pairs(path, {"text": ["subject", "said"], "label": "area"})


@pytest.mark.parametrize(
    ("name", "content", "texts"),
    [
        ("a.txt", 'One, two\r\n\r\n"Three\n', ["One, two", "", '"Three']),
        ("a.txt", "id,text\n1,One\n", ["One"]),
        ("a.csv", "id,text\n1,One\n2,\n,\n\n4,Four\n,\n", ["One", "", "", "Four"]),
        ("a.csv", 'text\n"One, two"\n\nThree\n""\n\n', ["One, two", "", "Three", ""]),
        (
            "a.csv",
            "text\nOne, two\nThree, four\nFive, six\n",
            ["One, two", "Three, four", "Five, six"],
        ),
        ("a.csv", "1,\n2,It was all fine\n3,It was not\n", ["", "It was all fine", "It was not"]),
        ("a.csv", "text\n", []),
        ("a.jsonl", '{"id": 1}\n{"text": "Two"}\n', ["", "Two"]),
        ("a.txt", "__label__a __label__b One\n", ["One"]),
    ],
)
def test_prediction_keeps_every_row(file, name, content, texts):
    assert to_predict(file(name, content)) == texts


def test_standard_input(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO("é, a\n\nb".encode())))
    assert to_predict("-") == ["é, a", "", "b"]


@settings(max_examples=60, derandomize=True, deadline=None, database=None)
@given(
    st.lists(st.text("ab ,;|\t\n\"'é", min_size=1).filter(str.strip), min_size=1, max_size=6),
    st.sampled_from(",;|\t"),
)
def test_a_valid_table_is_never_misread(tmp_path_factory, texts, separator):
    rows = [(text, "xy"[index % 2]) for index, text in enumerate(texts)]
    path = tmp_path_factory.getbasetemp() / "property.csv"
    path.write_bytes(table([HEADER, *rows], delimiter=separator).encode())
    try:
        found = pairs(path)
    except InputError as refusal:
        assert "look like whole rows" in str(refusal)
        found = pairs(path, quote='"')
    assert found == rows


def test_streaming_memory_does_not_grow_with_the_file(file):
    def peak(rows):
        path = file("a.csv", "text,label\n" + "some words to read here,a\n" * rows)
        tracemalloc.start()
        with open_labelled(path) as reader:
            assert sum(len(chunk.texts) for chunk in reader.chunks(100)) == rows
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    assert peak(15_000) < 1.5 * peak(1_500)


@pytest.mark.parametrize(
    ("limit", "name", "content", "message"),
    [
        ("MAX_CELL_CHARACTERS", "a.csv", CLEAN + "a" * 99 + ",b\n", "line 7 is over the limit"),
        ("MAX_CELL_CHARACTERS", "a.csv", CLEAN + '"' + "a\n" * 99 + '",b\n', "over the limit"),
        ("MAX_CELL_CHARACTERS", "a.parquet", parquet(text=["a" * 99], label=[1]), "over the"),
        ("MAX_CLASSES", "a.csv", table([HEADER, *(("a", i) for i in range(99))]), "for classes"),
        ("MAX_EXPANDED_BYTES", "a.csv.gz", SAME["packed.csv.gz"], "expands to"),
        ("MAX_EXPANDED_BYTES", "a.xlsx", SAME["sheet.xlsx"], "expands to"),
        ("MAX_EXPANDED_BYTES", "a.parquet", SAME["table.parquet"], "expands to"),
    ],
    ids=["line", "quoted cell", "parquet cell", "classes", "gzip", "xlsx", "parquet"],
)
def test_limits(file, monkeypatch, limit, name, content, message):
    monkeypatch.setattr(limits, limit, 50)
    with pytest.raises(InputError, match=message):
        read_labelled(file(name, content))


def test_importing_loads_no_heavy_library():
    heavy = "{'tensorflow', 'pyarrow', 'openpyxl', 'yaml'} & set(sys.modules)"
    code = f"import sys, crepe_kim.datasets.files; print({heavy})"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
