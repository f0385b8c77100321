import json
from dataclasses import asdict

import numpy as np
import pandas as pd
import pytest

from crepe_kim.datasets.files import LabelMatcher, check_data, printable
from crepe_kim.datasets.files.labels import is_no_label


def test_counts():
    texts = ["one", "one ", "one", "two words", "two words", "", "味道很好"]
    labels = ["a", "b", "a", "a", "a", "A", "b"]
    check = check_data(texts, labels)
    assert check.labels == {"a": 4, "b": 2, "A": 1}
    assert check.words == {"min": 0, "median": 1, "p95": 4, "max": 4}
    assert (check.empty, check.duplicates, check.conflicts) == (1, 3, 1)
    assert check.conflict_examples == [{"text": "one", "labels": ["a", "b"]}]
    assert check.similar_labels == [["A", "a"]]
    assert len(check.warnings) == 5
    assert json.loads(json.dumps(asdict(check)))["rows"] == 7


def test_the_same_text_is_what_a_model_counts_as_the_same():
    spellings = ["café au lait", " cafe\u0301  au\nlait", "ca\xadfé au lait", "Café au lait"]
    assert check_data(spellings, list("aaaa")).duplicates == 3


def test_counts_of_several_labels():
    labels = [["a", "b"], ["b", "a"], ["a"], [], ["a", "b", "c"], ["a"]]
    check = check_data(["one", "one", "two", "two", "three", "four"], labels)
    assert (check.labels, check.rare_labels) == ({"a": 5, "b": 3, "c": 1}, ["b", "c"])
    assert check.labels_per_row == {0: 1, 1: 2, 2: 2, 3: 1}
    assert check.common_pairs[0] == {"labels": ["a", "b"], "rows": 3}
    assert check.conflict_examples == [{"text": "two", "labels": ["a", "no label"]}]


def test_a_rare_class_is_named_with_the_options_that_catch_it():
    texts = [f"text {i}" for i in range(100)]
    (warning,) = check_data(texts, ["fine"] * 90 + ["self harm"] * 10).warnings
    assert "'self harm' is rare, with 10 of 100 rows" in warning
    assert "--target-recall 'self harm=0.9'" in warning
    assert check_data(texts, ["fine"] * 75 + ["spam"] * 25).warnings == []


def test_what_is_no_label():
    missing = [None, "", " \u200b", "#N/A", float("nan"), np.float32("nan"), pd.NA, pd.NaT]
    assert all(map(is_no_label, missing))
    assert not any(map(is_no_label, ["NA", "nan", 0, -1, False, np.int64(0), [], np.zeros(2)]))


def test_clean_data_gets_no_warning_and_an_id_column_gets_one():
    texts = [f"text {i}" for i in range(20)]
    assert check_data(texts, [0, 1] * 10).warnings == []
    (warning,) = check_data(texts, list(range(20))).warnings
    assert "--label" in warning


@pytest.mark.parametrize(
    ("classes", "labels", "matched"),
    [
        (np.array([2, 10]), ["10", "2.0", "02"], [10, 2, "02"]),
        ([1.0, 0.5], ["1", "0.5"], [1.0, 0.5]),
        ([False, True], ["TRUE", "false"], [True, False]),
        (["1", "1.0"], ["1.0", "1"], ["1.0", "1"]),
        (["007", " spam"], ["7", "spam", "Spam"], ["7", " spam", "Spam"]),
        (["a", "a\u200f"], ["a"], ["a"]),
        (["['a']", '{"a": 0, "b": 1}'], ["b", "a"], ['{"a": 0, "b": 1}', "['a']"]),
        ([1, 2], [["2", "1.0", "3"], []], [[2, 1, "3"], []]),
    ],
)
def test_labels_match_by_string_form(classes, labels, matched):
    assert LabelMatcher(classes).match(labels) == matched


def test_unseen_labels_are_named():
    matcher = LabelMatcher(["a", "b"])
    assert matcher.indices(["b", "c", "c"]) == [1, -1, -1]
    assert "2 rows" in matcher.warnings[0]
    assert "'c'" in matcher.warnings[0]


def test_control_characters_are_spelled_out():
    assert printable("\x1b[2Jé\n\x9b\u202e\ud800") == "\\x1b[2Jé\\n\\x9b\\u202e\ufffd"
    assert printable("abcdef", 4) == "abc…"


def test_a_target_is_not_advised_where_one_is_given():
    texts = [f"text {'a' * row}" for row in range(60)]
    labels = ["rare"] * 5 + ["usual"] * 55
    assert "--target-recall" in check_data(texts, labels).warnings[0]
    assert check_data(texts, labels, has_target=True).warnings == []
