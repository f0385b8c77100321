"""Any library's columns give what lists do, and scikit-learn's routing survives a copy."""

import pickle
from datetime import date, timedelta
from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import sklearn
import tiny
from numpy.testing import assert_array_equal
from sklearn.model_selection import cross_val_score, cross_validate
from sklearn.pipeline import make_pipeline

import crepe_kim
from crepe_kim import InputError, NgramClassifier, compare, read_labelled, runtime

TEXTS, LABELS = tiny.rows(90)
NEW_TEXTS, NEW_LABELS = tiny.rows(30, seed=3)
NEW_TEXTS = [f"is {text} was was" for text in NEW_TEXTS]
EXTRAS = {
    "groups": [None, *(2**60 + row // 3 for row in range(89))],  # as floats, these are all equal
    "times": [date(2024, 1, 1) + timedelta(row * 7 % 90) for row in range(90)],
    "sample_weight": [row % 4 for row in range(90)],
}
COLUMNS = {
    "polars": pl.Series,
    "polars frame": lambda values: pl.DataFrame({"x": values}),
    "arrow": pa.array,
    "arrow column": lambda values: pa.chunked_array([values[:7], values[7:]]),
    "arrow table": lambda values: pa.table({"x": values}),
    "pandas frame": lambda values: pd.DataFrame({"x": values}, dtype=object),
}
FRAMES = {"polars": pl.DataFrame, "arrow": pa.table, "pandas": pd.DataFrame}
any_column = pytest.mark.parametrize("column", COLUMNS.values(), ids=COLUMNS)
any_frame = pytest.mark.parametrize("frame", FRAMES.values(), ids=FRAMES)


@pytest.fixture(scope="module")
def from_lists():
    return NgramClassifier().fit(TEXTS, LABELS, **EXTRAS)


@any_column
@pytest.mark.filterwarnings("ignore:A saved model knows only whole texts")
def test_a_column_gives_what_a_list_does(from_lists, column):
    extras = {name: column(values) for name, values in EXTRAS.items()}
    fitted = NgramClassifier().fit(column(TEXTS), column(LABELS), **extras)
    texts, labels, numbers = column(NEW_TEXTS), column(NEW_LABELS), list(range(30))
    assert_array_equal(fitted.predict_proba(texts), from_lists.predict_proba(NEW_TEXTS))
    expected = from_lists.evaluate(NEW_TEXTS, NEW_LABELS, groups=numbers)
    assert fitted.evaluate(texts, labels, groups=column(numbers)) == expected
    wrong = ["other", *NEW_LABELS[1:]]
    assert fitted.score(texts, column(wrong), column([1] + [0] * 29)) == 0
    compared = compare(from_lists, fitted, texts, labels, groups=column(numbers))
    assert compared.accuracies == (expected.accuracy,) * 2


@pytest.mark.parametrize("column", [pl.Series, COLUMNS["arrow column"]])
def test_columns_reach_cross_validation(column):
    model = NgramClassifier(validation_fraction=0.0)
    theirs = cross_val_score(model, column(TEXTS), column(LABELS), cv=2, error_score="raise")
    assert_array_equal(theirs, cross_val_score(model, TEXTS, LABELS, cv=2))
    ours = crepe_kim.cross_validate(model, column(TEXTS), column(LABELS), 2)
    assert ours.accuracy_mean == crepe_kim.cross_validate(model, TEXTS, LABELS, 2).accuracy_mean


@pytest.mark.parametrize("column", [pl.Series, pa.array])
def test_a_null_leaves_whole_numbers_whole_and_lists_are_several_labels(column):
    numbers = [None, *(tiny.NUMBERS[label] for label in LABELS[1:])]
    with pytest.warns(crepe_kim.DataWarning, match="1 row with no label"):
        assert NgramClassifier().fit(TEXTS, column(numbers)).classes_.dtype.kind == "i"
    lists = [[label, "any"] for label in LABELS]
    fitted = NgramClassifier().fit(TEXTS, column(lists))
    assert fitted.predict(TEXTS[:1]) == [sorted(lists[0])]


@any_frame
def test_a_frame_of_flags_names_the_classes(frame):
    flags = {name: [label == name for label in LABELS] for name in sorted(set(LABELS))[::-1]}
    flags["first half"] = [int(row < 45) for row in range(90)]
    fitted = NgramClassifier().fit(TEXTS, frame(flags))
    assert fitted.classes_.tolist() == list(flags) == list(fitted.predict(TEXTS).columns)
    reordered = frame(dict(sorted(flags.items())))
    assert fitted.score(TEXTS, reordered) == fitted.score(TEXTS, frame(flags)) > 0


@any_frame
def test_text_columns_are_joined_as_a_files_are(from_lists, frame, tmp_path):
    columns = {"subject": [None, "", "my cat", "fig"], "body": ["a plum", "dog", None, "is red"]}
    pd.DataFrame(columns | {"label": [*"abab"]}).to_csv(tmp_path / "rows.csv", index=False)
    options = crepe_kim.ReadOptions(text=("subject", "body"))
    joined = read_labelled(tmp_path / "rows.csv", options).texts
    assert runtime.texts.as_texts(frame(columns)) == joined
    from_lists.save(tmp_path / "model")
    for model in from_lists, runtime.load(tmp_path / "model"):
        assert_array_equal(model.predict_proba(frame(columns)), model.predict_proba(joined))


@any_frame
def test_a_whole_table_is_not_taken_for_texts(frame):
    for call in NgramClassifier().fit, partial(crepe_kim.cross_validate, NgramClassifier()):
        with pytest.raises(InputError, match="column 'team' holds the labels"):
            call(frame({"text": TEXTS, "team": LABELS}), pl.Series(LABELS))
        with pytest.raises(InputError, match="column 'team' holds the labels"):
            call(frame({"text": TEXTS, "team": LABELS}), [x == "fruit" for x in LABELS])
        with pytest.raises(InputError, match="column 'id' holds 0, not a string"):
            call(frame({"id": list(range(90)), "text": TEXTS}), LABELS)


@any_frame
def test_a_model_reads_the_columns_that_it_was_fitted_on(from_lists, frame, tmp_path):
    subjects = [text.split()[0] for text in TEXTS]
    fitted = NgramClassifier().fit(frame({"subject": subjects, "body": TEXTS}), LABELS)
    fitted.save(tmp_path / "model")
    whole = frame({"body": NEW_TEXTS, "label": NEW_LABELS, "subject": ["my"] * 30})
    joined = [f"my {text}" for text in NEW_TEXTS]
    for model in fitted, runtime.load(tmp_path / "model"):
        assert_array_equal(model.predict_proba(whole), fitted.predict_proba(joined))
        with pytest.raises(InputError, match=r"lack \['subject'\]"):
            model.predict(frame({"body": NEW_TEXTS}))
    assert fitted.evaluate(whole, NEW_LABELS) == fitted.evaluate(joined, NEW_LABELS)
    for score in from_lists.score, from_lists.evaluate, partial(compare, from_lists, fitted):
        with pytest.raises(InputError, match="column 'label' holds the labels"):
            score(whole, NEW_LABELS)


def test_a_lazy_frame_is_to_be_collected():
    for texts, labels in (pl.LazyFrame({"x": TEXTS}), LABELS), (TEXTS, pl.LazyFrame({"y": LABELS})):
        with pytest.raises(InputError, match="collect it"):
            NgramClassifier().fit(texts, labels)


def test_predictions_make_a_frame(from_lists):
    found = from_lists.trained_.with_min_confidence(0.5).score_texts(["my cat", ""])
    table = pd.DataFrame(found)
    chances = [f"probability_{label}" for label in from_lists.classes_]
    assert list(table.columns) == ["label", "confidence", "answered", "known", *chances]
    assert (table["label"][0], table["label"].isna().tolist()) == (found.labels[0], [False, True])
    assert_array_equal(table[chances], found.probabilities)


def test_routed_weights_survive_cloning_and_pickling():
    weights = np.array([label != LABELS[0] for label in LABELS], float)
    with sklearn.config_context(enable_metadata_routing=True):
        model = NgramClassifier().set_fit_request(sample_weight=True)
        model.set_score_request(sample_weight=True)
        pickled = pickle.dumps(model)
    copy = pickle.loads(pickled)  # as in a worker, where routing may not be on yet
    with sklearn.config_context(enable_metadata_routing=True):
        result = cross_validate(
            make_pipeline(copy),
            TEXTS,
            LABELS,
            cv=2,
            params={"sample_weight": weights},
            return_estimator=True,
        )
    for pipeline in result["estimator"]:
        assert set(pipeline.classes_) == set(LABELS) - {LABELS[0]}
    assert min(result["test_score"]) > 0.9  # the class that it lacks weighs nothing
