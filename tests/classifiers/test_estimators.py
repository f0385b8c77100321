"""What both classifiers promise: they work in scikit-learn's tools, and answer every text."""

import copy
import multiprocessing
import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import tiny
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import softmax
from sklearn.base import clone, is_classifier
from sklearn.compose import make_column_transformer
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, StratifiedShuffleSplit, cross_val_score
from sklearn.pipeline import Pipeline

import crepe_kim
from crepe_kim import DataWarning, InputError, runtime
from crepe_kim.runtime.tokens import Batch
from crepe_kim.training.cnn.part import build_cnn

TEXTS, LABELS = tiny.rows()


def test_kim_learns(fitted_kim):
    assert fitted_kim.score(*tiny.rows(seed=1)) > 0.8
    assert fitted_kim.validation_.used_for_selection


def test_crepe_overfits_a_few_dozen_rows_and_numbers_stay_what_they_were(fitted_crepe):
    assert fitted_crepe.classes_.tolist() == [-1, 2, 10]
    assert fitted_crepe.predict(TEXTS).tolist() == [tiny.NUMBERS[name] for name in LABELS]


def test_crepe_warns_of_too_few_rows():
    with pytest.warns(DataWarning, match="tens of thousands"):
        tiny.untrained(tiny.crepe())


def test_a_clone_has_the_settings_and_nothing_learned(fitted):
    fresh = clone(fitted)
    assert is_classifier(fresh)
    assert vars(fresh) == fitted.get_params()
    for use in (fresh.predict, fresh.predict_proba):
        with pytest.raises(NotFittedError):
            use(TEXTS)
    assert vars(pickle.loads(pickle.dumps(fresh))) == vars(fresh)


def test_pickling(fitted):
    again = pickle.loads(pickle.dumps(fitted))
    assert again.get_params() == fitted.get_params()
    assert again.classes_.dtype == fitted.classes_.dtype
    assert_array_equal(again.predict_proba(TEXTS), fitted.predict_proba(TEXTS))


@pytest.mark.parametrize("make", [tiny.crepe, tiny.default])
def test_cross_val_score_on_arrays(make):
    """The CNN stays at chance, so only an n-gram part lowers the loss."""
    split = StratifiedShuffleSplit(1, test_size=0.25, random_state=0)
    classifier = make(epochs=1, learning_rate=1e-9, validation_fraction=0.0, engine="plain")
    (score,) = cross_val_score(
        classifier, np.array(TEXTS), np.array(LABELS), cv=split, scoring="neg_log_loss"
    )
    gain = score + np.log(3)
    assert gain > 0.3 if classifier.ngrams else abs(gain) < 0.1


def test_grid_search_over_a_pipeline_on_a_table():
    table = pd.DataFrame({"id": 0, "text": TEXTS, "label": LABELS}, index=range(99, 51, -1))
    column = make_column_transformer(("passthrough", ["text"]))
    classifier = tiny.plain_kim(validation_fraction=0.0)
    every_row = np.arange(len(table))
    rates = np.array([1e-9, classifier.learning_rate])
    search = GridSearchCV(
        Pipeline([("column", column), ("cnn", classifier)]),
        {"cnn__learning_rate": rates, "cnn__epochs": np.array([4])},
        cv=[(every_row, every_row)],
        scoring="neg_log_loss",
        refit=False,
        error_score="raise",
    ).fit(table, table["label"])
    assert search.best_params_["cnn__learning_rate"] == rates[1]
    assert search.best_score_ > np.log(0.5)


def test_texts_come_as_lists_arrays_and_series(fitted):
    expected = fitted.predict_proba(TEXTS)
    series = pd.Series(TEXTS, index=range(48, 0, -1))
    for texts in (tuple(TEXTS), iter(TEXTS), np.array(TEXTS), series, series.to_frame()):
        assert_array_equal(fitted.predict_proba(texts), expected)
    assert fitted.predict_proba([]).shape == (0, 3)


@pytest.mark.parametrize(
    ("labels", "classes"),
    [
        (["10", "2"], ["10", "2"]),
        ([10, 2], [2, 10]),
        ([True, False], [False, True]),
        ([1.5, 0.5], [0.5, 1.5]),
        (np.array(["b", "a"]), ["a", "b"]),
        (np.array([[7], [3]], np.uint8), [3, 7]),
        (pd.Series(["NA", "007"], index=[5, 4]), ["007", "NA"]),
        (pd.Series([5, 4], dtype="category"), [4, 5]),
        (pd.Series([5, 4], dtype="Int64"), [4, 5]),
    ],
)
def test_labels_keep_their_type(labels, classes):
    data = tiny.prepared(tiny.kim(validation_fraction=0.0), ["a", "b"], labels)
    assert [(type(label), label) for label in data.task.classes.tolist()] == [
        (type(label), label) for label in classes
    ]
    assert data.task.classes[data.train.targets].tolist() == np.ravel(labels).tolist()


def test_a_text_gets_the_same_answer_alone_in_any_batch_and_in_any_order(fitted):
    texts = tiny.AWKWARD_TEXTS + TEXTS[:5]
    together = fitted.predict_proba(texts)
    assert_allclose(together.sum(axis=1), 1)
    assert_allclose([fitted.predict_proba([text])[0] for text in texts], together, atol=1e-5)
    assert_allclose(fitted.predict_proba(texts[::-1] * 50)[: len(texts)], together[::-1], atol=1e-5)


def cnn_alone(model, texts):
    scored = model.score_texts(texts)
    return softmax(scored.parts["cnn"], axis=1) if scored.parts else scored.probabilities


def test_numpy_the_fast_form_and_the_layers_agree(fitted):
    texts, cnn = tiny.AWKWARD_TEXTS, fitted.trained_.cnn
    expected = cnn.model(cnn.encoder(texts))
    assert_allclose(cnn_alone(fitted, texts), expected, atol=1e-5)
    fast = cnn.spec.fast_form(cnn.model).prediction_logits(cnn.encoder.ids(texts))
    assert_allclose(softmax(fast, axis=1), expected, atol=1e-5)
    in_groups, _ = replace(cnn, engine="plain").scores(Batch(texts))
    assert_allclose(softmax(in_groups, axis=1), expected, atol=1e-5)


@pytest.mark.parametrize("name", ["kim", "crepe"])
def test_edits_to_the_keras_weights_show_in_predictions_and_saves(name, request, tmp_path):
    classifier, texts = copy.deepcopy(request.getfixturevalue(f"fitted_{name}")), TEXTS[:9]
    before, model = classifier.predict_proba(texts), classifier.model_
    for factor in 0.5, -1:  # the second edit comes with no new look at `model_`
        model.set_weights([weight * factor for weight in model.get_weights()])
        expected = model(classifier.encoder_(texts)).numpy()
        assert np.abs(expected - before).max() > 0.01
        assert_allclose(before := classifier.predict_proba(texts), expected, atol=1e-5)

    model.get_layer("logits").bias.assign([2.0, 0.0, -2.0])
    expected = model(classifier.encoder_(texts))
    classifier.save(tmp_path / "model")
    for load in crepe_kim.load, runtime.load:
        assert_allclose(load(tmp_path / "model").predict_proba(texts), expected, atol=1e-5)


@pytest.mark.parametrize("obstacle", [{"activation": "gelu"}, {"precision": "mixed_bfloat16"}])
def test_what_the_fast_engine_cannot_serve_falls_to_the_plain_one(obstacle):
    classifier = tiny.untrained(tiny.kim(**obstacle))
    assert classifier.trained_.cnn.fast_form is None
    expected = classifier.model_(classifier.encoder_(TEXTS))
    assert_allclose(classifier.predict_proba(TEXTS), expected, atol=1e-5)
    with pytest.raises(InputError, match="cannot serve"):
        classifier.set_params(engine="fast").fit(TEXTS, LABELS)


def test_an_embedding_is_what_the_output_layer_reads(fitted):
    texts = tiny.AWKWARD_TEXTS + TEXTS[:5]
    kernel, bias = tiny.keras_model(fitted).get_layer("logits").get_weights()
    found = fitted.score_texts(texts)
    expected = found.parts.get("cnn", found.scores)
    assert_allclose(fitted.embed(texts) @ kernel + bias, expected, atol=1e-4)
    assert fitted.embed([]).shape == (0, len(kernel))


def test_a_failed_fit_leaves_the_earlier_model(fitted_kim):
    trained = fitted_kim.trained_
    with pytest.raises(InputError, match="two classes"):
        fitted_kim.fit(["a", "b"], ["x", "x"])
    assert fitted_kim.trained_ is trained


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"epoch": 2}, "did you mean epochs"),
        ({"epochs": 0}, "epochs cannot be 0"),
        ({"epochs": "2"}, "epochs cannot be '2'"),
        ({"dropout": 1.0}, "less than 1"),
        ({"learning_rate": float("nan")}, "learning_rate cannot be nan"),
        ({"optimizer": "lion"}, "'adadelta'"),
        ({"filter_widths": 3}, "filter_widths cannot be 3"),
        ({"max_length": "95"}, "max_length cannot be"),
        ({"variant": "static"}, "needs pretrained vectors"),
        ({"vectors": "missing.txt"}, "no vector file"),
        ({"min_count": 99}, "vocabulary is empty"),
        ({"class_weight": {"plant": 2}}, "class_weight names"),
    ],
)
def test_a_bad_setting_gets_one_line_before_training(settings, cause):
    with pytest.raises(InputError, match=cause) as error:
        tiny.kim(**settings).fit(TEXTS, LABELS)
    assert "\n" not in str(error.value)


def test_the_start_from_vectors(tmp_path):
    matrix = tiny.write_vectors(
        tmp_path / "v.txt", ["cat", "Paris", "tiger", "rare", *tiny.FILLERS]
    )
    classifier = tiny.untrained(
        tiny.kim(vectors=tmp_path / "v.txt", extra_words=3, unknown_words="vector")
    )
    layer = classifier.model_.get_layer("embedding")
    cat, tiger, dog, rare = classifier.encoder_(["cat tiger dog rare"]).numpy()[0]
    table = layer.get_weights()[0]
    assert not layer.trainable
    assert_array_equal(table[[cat, tiger]], matrix[[0, 2]])
    assert rare == 1
    assert 0.1 < np.abs(table[[dog, rare]]).max() <= 0.25
    assert classifier.vectors_["covered"] == 1 + len(tiny.FILLERS)


def test_the_vocabulary_and_a_percentile_of_length_come_from_training_rows():
    classifier = tiny.kim(max_length="50%")
    data = tiny.prepared(classifier, ["a", "a b", "a b c d"], [0, 1, 1], (["z " * 9], [0]))
    encoder = build_cnn(classifier.network_spec(), classifier, data).encoder
    assert (encoder.vocabulary, encoder.max_length) == (list("abcd"), 2)


def test_a_score_on_the_rows_that_it_was_fitted_on_says_so(fitted_kim):
    assert fitted_kim.evaluate(*tiny.rows()).used_for_selection
    with pytest.warns(crepe_kim.DataWarning, match="48 of the 48 rows"):
        assert fitted_kim.assess([tiny.rows()]).used_for_selection
    assert not fitted_kim.evaluate(["a brand new cat"], ["animal"]).used_for_selection


def test_evaluate_counts_leaked_rows_and_scores_the_others(fitted_default):
    leaked = [f" {text}  " for text in TEXTS[:3]]
    new = ["qqq cat", "qqq red", "qqq fig", "qqq dog"]
    with pytest.warns(DataWarning, match=r"3 of the 7 rows .* others, accuracy is 75\.0%"):
        scores = fitted_default.evaluate(leaked + new, [*LABELS[:6], "fruit"])
    assert (scores.seen_rows, scores.accuracy, scores.unseen_accuracy) == (3, 6 / 7, 0.75)


def test_rows_with_an_empty_label_are_left_out_as_from_a_file(fitted_default):
    empty = ["", "  ", None, np.nan, pd.NA]
    texts, labels = [*TEXTS, *["qqq"] * 5], [*LABELS, *empty]
    with pytest.warns(DataWarning, match="Left out 5 rows with no label"):
        data = tiny.prepared(fitted_default, texts, labels)
    assert data.identity() == tiny.prepared(fitted_default, TEXTS, LABELS).identity()
    with pytest.warns(DataWarning, match="Left out 5 rows with no label"):
        assert fitted_default.evaluate(texts[-6:], labels[-6:]).rows == 1


def test_the_unknown_words_vector_trains_though_every_word_has_an_id(fitted_kim):
    start = tiny.untrained(clone(fitted_kim)).model_.get_layer("embedding").embeddings.numpy()
    end = tiny.keras_model(fitted_kim).get_layer("embedding").embeddings.numpy()
    assert (fitted_kim.min_count, fitted_kim.encoder_(["qqq"]).numpy().tolist()) == (1, [[1]])
    assert np.abs(end[1] - start[1]).max() > 0.01


def errors_in_child(classifier, folder, found):
    assert classifier.predict(["cat"]) == [classifier.explain("cat").label]  # these are NumPy's
    uses = [
        lambda: classifier.set_params(engine="plain").predict(TEXTS),
        lambda: classifier.embed(TEXTS),
        lambda: classifier.save(folder / "again"),
        lambda: classifier.export(folder / "serving"),
        lambda: crepe_kim.load(folder / "model"),
        lambda: clone(classifier).fit(TEXTS, LABELS),
    ]
    for use in uses:
        with pytest.raises(RuntimeError, match="spawn"):
            use()
        found.value += 1


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="needs fork")
@pytest.mark.filterwarnings("ignore:This process .* is multi-threaded")
def test_a_forked_child_is_told_to_spawn_and_does_not_hang(fitted_default, tmp_path):
    fitted_default.save(tmp_path / "model")
    (classifier := crepe_kim.load(tmp_path / "model")).predict(TEXTS)
    context = multiprocessing.get_context("fork")
    refusals = context.Value("i")
    child = context.Process(target=errors_in_child, args=(classifier, tmp_path, refusals))
    child.start()
    child.join(60)
    child.kill()
    assert refusals.value == 6


def test_vectors_that_lack_most_words_draw_a_warning_or_are_refused(tmp_path):
    tiny.write_vectors(tmp_path / "one.txt", ["cat"])
    with pytest.raises(crepe_kim.InputError, match=r"only \d of the texts' \d+ words"):
        tiny.untrained(tiny.kim(vectors=tmp_path / "one.txt"))
    tiny.write_vectors(tmp_path / "few.txt", tiny.FILLERS[:4])
    with pytest.warns(crepe_kim.DataWarning, match="lacks most"):
        tiny.untrained(tiny.kim(vectors=tmp_path / "few.txt"))
