import csv
import json

import pytest

from crepe_kim.datasets.files import ReadOptions, open_labelled, read_labelled
from crepe_kim.errors import InputError

LISTS = [["late"], ["late", "wet"], ["wet"], []]


@pytest.fixture
def file(tmp_path):
    """A file with these label cells, or with these rows of cells under `names`."""

    def write(cells, suffix=".csv", names=None):
        header = ["text", *(names or ["label"])]
        rows = [[f"Text {i}", *(cell if names else [cell])] for i, cell in enumerate(cells)]
        with (tmp_path / f"rows{suffix}").open("w", encoding="utf-8", newline="") as out:
            if suffix == ".csv":
                csv.writer(out).writerows([header, *rows])
            else:
                json.dump([dict(zip(header, row, strict=True)) for row in rows], out)
        return tmp_path / f"rows{suffix}"

    return write


def read(path, **options):
    return read_labelled(path, ReadOptions(**options))


def streamed(path, trained_on=None):
    with open_labelled(path, trained_on=trained_on) as reader:
        return [label for chunk in reader.chunks(1) for label in chunk.labels]


@pytest.mark.parametrize("suffix", [".csv", ".json"])
@pytest.mark.parametrize(
    "form",
    [
        list,
        json.dumps,
        lambda row: str(row).replace(",", ""),
        lambda row: {"choices": row},
        lambda row: json.dumps({"choices": row}),
        lambda row: {label: float(label in row) for label in ["late", "wet"]},
    ],
    ids=["list", "JSON", "NumPy", "choices", "choices in JSON", "cats"],
)
def test_every_form_of_list_gives_the_same_labels(file, form, suffix):
    path = file([*map(form, LISTS), None], suffix)
    data = read(path)
    assert (data.labels, data.unlabelled, data.classes) == (LISTS, ["Text 4"], ["late", "wet"])
    assert streamed(path) == LISTS


def test_fasttext(tmp_path):
    (tmp_path / "a.txt").write_text("__label__a One\n__label__a __label__b Two\nThree\n")
    assert read(tmp_path / "a.txt").labels == [["a"], ["a", "b"]]
    (tmp_path / "a.txt").write_text("__label__a One\n__label__a,__label__b Two\n")
    with pytest.raises(InputError, match="line 2 has two labels with no space"):
        read(tmp_path / "a.txt")


def test_spacys_cats_need_no_option(file):
    path = file([[{"a": 1, "b": 0}, "web"], [{"a": 0, "b": 1}, "web"]], ".json", ["cats", "topic"])
    assert read(path).labels == ["a", "b"]
    with pytest.raises(InputError, match="item 2 has a value in 'cats'"):
        read(file([[{"a": 1}], [{"a": "n/a"}]], ".json", ["cats"]))


def test_lists_of_at_most_one_label_stay_one_label(file):
    data = read(file([["a"], ["b", "b"], []], ".json"))
    assert (data.labels, data.reading.left_out["no_label"]) == (["a", "b"], 1)


@pytest.mark.parametrize("separator", ",;|#")
def test_joined_labels_are_refused_until_the_option_settles_them(file, separator):
    joined = f"late{separator} wet"
    path = file(["late", joined, "wet"])
    with pytest.raises(InputError, match=r"line 3 has several labels .*--label-separator"):
        read(path)
    assert read(path, label_separator=separator).labels == LISTS[:3]
    assert read(path, label_separator="none").labels == ["late", joined, "wet"]


@pytest.mark.parametrize(
    ("labels", "is_doubtful"),
    [
        (["Billing|Refund", "Billing|Invoice"], True),
        (["1", "5", "1,5"], True),
        (["late", "wet", "late wet"], True),
        (["C#", "C", "[urgent]", "(1, 2]", "very good", "very bad", "Food, Drink"], False),
    ],
)
def test_other_labels_with_a_separator_stay_whole(file, labels, is_doubtful):
    data = read(file(labels))
    assert data.labels == labels
    assert ["--label-separator" in doubt for doubt in data.reading.warnings] == [True] * is_doubtful


@pytest.mark.parametrize("cells", [[[0, 1, 0], [1, 0, 0]], [[0, 1], [1, 0]], [[True, True]]])
def test_a_list_of_bits_is_not_the_labels_0_and_1(file, cells):
    for suffix in [".csv", ".json"]:
        with pytest.raises(InputError, match="list of 0s and 1s"):
            read(file(cells, suffix))


def test_class_numbers_may_be_0_and_1(file):
    assert read(file([[0, 1], [2], [1]], ".json")).labels == [["0", "1"], ["2"], ["1"]]


@pytest.mark.parametrize(("yes", "no"), [(1, 0), ("1.0", "0.0"), ("TRUE", "FALSE"), ("x", "")])
def test_a_column_for_each_label(file, yes, no):
    names = ["late", "wet"]
    marks = [[yes if name in row else no for name in names] for row in LISTS]
    assert read(file(marks, names=names), label=names).labels == LISTS


def test_what_columns_of_marks_may_also_hold(file):
    names = ["a", "b"]
    one_hot = read(file([[1, 0], [0, 1], ["", ""], [1, "#N/A"]], names=names), label=names)
    assert (one_hot.labels, one_hot.unlabelled) == (["a", "b"], ["Text 2", "Text 3"])
    assert "exactly one label" in one_hot.reading.warnings[0]
    assert read(file([[1, 0], [0, 0]], names=names), label=names).labels == [["a"], []]
    with pytest.raises(InputError, match="line 3 has 'high' under 'b'"):
        read(file([[1, 0], [0, "high"]], names=names), label=names)


def test_a_test_file_is_read_as_the_training_file_was(file):
    def trained_on(path, **options):
        return json.loads(json.dumps(read(path, **options).reading.trained_on))

    joined = trained_on(file(["a#b", "a#c"]), label_separator="#", skip_labels=["c"])
    assert streamed(file(["b", "c", "c#a"]), joined) == [["b"], ["a"]]
    marked = trained_on(file([[1, 1]], names=["a", "b"]), label=["a", "b"])
    assert streamed(file([[1, 0]], names=["B", "A"]), marked) == [["b"]]
    assert streamed(file(["a"]), marked) == [["a"]]
    with pytest.raises(InputError, match="lacks 'b'"):
        streamed(file([[1]], names=["a"]), marked)
    one_label = trained_on(file(["late", "wet"]))
    with pytest.raises(InputError, match=r"item 2 has several labels .* the model is for one"):
        streamed(file(LISTS, ".json"), one_label)
