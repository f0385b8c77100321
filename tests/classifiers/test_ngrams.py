import threading
import warnings

import keras
import numpy as np
import pytest
import tensorflow as tf
import tiny
from scipy.sparse import csr_matrix
from scipy.special import softmax

import crepe_kim
from crepe_kim.models.fast.kim import FastKim
from crepe_kim.runtime.kinds import CNN_WEIGHT, SVM_WEIGHT
from crepe_kim.runtime.tokens import Batch
from crepe_kim.text.strings import to_utf8
from crepe_kim.training.calibration import blend
from crepe_kim.training.linear import ngrams, solvers


@pytest.fixture(scope="module")
def both():
    settings = {"filter_widths": (1, 3), "max_length": 20, "group_copies": False}
    return (
        tiny.plain_kim(ngrams=True, **settings)
        .fit(*tiny.rows(), tiny.rows(12, seed=2))
        .set_params(engine="auto")
    )


def test_it_is_on_for_kim_and_off_for_crepe_and_the_papers():
    assert crepe_kim.KimClassifier().ngrams
    assert not crepe_kim.CrepeClassifier().ngrams
    assert not crepe_kim.KimClassifier.from_preset("paper").ngrams


@pytest.mark.skipif(bool(tf.config.get_visible_devices("GPU")), reason="a GPU gets the plain one")
def test_the_default_trains_on_the_fast_engine():
    def stop(logs):
        raise KeyboardInterrupt

    watch = keras.callbacks.LambdaCallback(on_train_begin=stop)
    with pytest.raises(KeyboardInterrupt):
        crepe_kim.KimClassifier().fit(
            *tiny.rows(), (["a brand new cat"], ["animal"]), callbacks=[watch]
        )
    assert type(watch.model) is FastKim


@pytest.mark.parametrize(
    ("rows", "classes", "epochs"), [(100, 2, 25), (10_000, 2, 8), (10_000, 150, 16), (99_000, 2, 3)]
)
def test_the_defaults_epochs_follow_the_rows_and_classes(rows, classes, epochs):
    classifier = crepe_kim.KimClassifier(validation_fraction=0, group_copies=False)
    data = tiny.prepared(classifier, ["cat"] * rows, np.arange(rows) % classes)
    assert classifier.network_spec().epochs(classifier, data) == epochs


def test_the_scores_are_the_weighted_sum_of_the_parts(both):
    scores = both.score_texts(tiny.AWKWARD_TEXTS)
    weights = both.part_weights_
    expected = weights["cnn"] * scores.parts["cnn"] + weights["ngrams"] * scores.parts["ngrams"]
    np.testing.assert_allclose(scores.probabilities, softmax(expected, axis=1), atol=1e-6)
    assert both.assess([tiny.rows(seed=1)]).parts["ngrams"] == 1


def test_a_text_with_no_known_token_is_flagged(both):
    assert both.score_texts(["", "qqq zzz", "qqq cat"]).known.tolist() == [False, False, True]


def test_an_export_of_a_loaded_model_keeps_the_ngram_part_and_reads_broken_bytes(both, tmp_path):
    both.save(tmp_path / "model")
    crepe_kim.load(tmp_path / "model").export(tmp_path / "serving")
    serve = tf.saved_model.load(tmp_path / "serving").signatures["serving_default"]
    served = serve(text=tf.constant([*to_utf8(tiny.AWKWARD_TEXTS), b"cat \xff"]))["probabilities"]
    expected = both.predict_proba([*tiny.AWKWARD_TEXTS, "cat \ufffd"])
    np.testing.assert_allclose(served, expected, atol=1e-5)


@pytest.mark.parametrize("split", [{}, {"stopping_patience": 1}], ids=["folds", "holdout"])
def test_the_refit_on_all_rows_does_not_reach_the_validation_score(split):
    rng = np.random.default_rng(0)
    texts = ["".join(rng.choice(list("abcdefgh"), 12)) for _ in range(200)]
    labels = rng.integers(0, 2, 200)
    classifier = tiny.plain_kim(ngrams=True, epochs=1, validation_fraction=0.5, **split)
    classifier.fit(texts, labels)
    assert classifier.validation_.parts["ngrams"] < 0.7  # the labels are noise
    assert classifier.assess([(texts, labels)]).parts["ngrams"] > 0.95  # yet it has seen them all


def fit_part(texts, labels):
    settings = tiny.kim(max_ngrams=500, validation_fraction=0)
    data = tiny.prepared(settings, texts, labels)
    return ngrams.NgramFitter(settings).solve(data), data.train


@pytest.mark.parametrize(
    ("classes", "limit", "value"), [(2, "ROWS_AT_ONCE", 100), (3, "CHARACTERS_AT_ONCE", 1_500)]
)
def test_much_text_is_fitted_batch_by_batch(monkeypatch, classes, limit, value):
    monkeypatch.setattr(ngrams, limit, value)
    monkeypatch.setattr(solvers, "LinearSVC", None)
    texts, labels = map(np.array, tiny.rows(600))
    kept = np.isin(labels, list(tiny.CUES)[:classes])
    part, rows = fit_part(texts[kept], labels[kept])
    assert part.kernel.shape == (500, classes)
    scores, _ = part.scores(Batch(rows.texts))
    assert np.mean(np.argmax(scores, axis=1) == rows.targets) > 0.98


def test_more_classes_get_fewer_features(monkeypatch):
    monkeypatch.setattr(ngrams, "MAX_WEIGHTS", 300)
    part, _ = fit_part(*tiny.rows())
    assert part.kernel.shape == (100, 3)


def test_a_features_scale_is_the_root_of_its_log_ratio():
    # In every row; in all of one class; in one row of the other.
    features = csr_matrix(np.array([[1, 1, 0], [1, 1, 0], [1, 0, 1], [1, 0, 0]], np.float32))
    scale = ngrams.naive_bayes_scale(features, csr_matrix(np.eye(2)[[0, 0, 1, 1]]))
    first, second = 4 / 7, 3 / 7  # each class's share of all features
    ratios = np.log([(2 / second + 2) / (2 / first + 2), 1 / first + 1, 0.5 / second + 1])
    np.testing.assert_allclose(scale / scale[0], np.sqrt(ratios / ratios[0]), rtol=1e-4)
    assert (features.power(2) @ scale**2).mean() == pytest.approx(2)


def scores_of_known_scale(rows):
    rng = np.random.default_rng(0)
    true_logits = rng.normal(size=(rows, 3))
    targets = (true_logits + rng.gumbel(size=true_logits.shape)).argmax(axis=1)
    return true_logits, targets


def fit_weights(parts, targets):
    members = csr_matrix(np.eye(3)[targets])
    defaults = {"cnn": CNN_WEIGHT, "ngrams": SVM_WEIGHT}
    return blend.one_label_blend(parts, defaults, members, np.ones(len(targets))).weights


def test_the_weights_calibrate_and_never_reach_zero():
    logits, targets = scores_of_known_scale(20_000)
    noise = np.random.default_rng(1).normal(size=logits.shape)
    wrong = 3 * noise - np.eye(3)[targets]
    weights = fit_weights({"cnn": wrong, "ngrams": logits / 2}, targets)
    assert weights == pytest.approx({"cnn": 0, "ngrams": 2}, abs=0.1)
    assert weights["cnn"] == pytest.approx(0.06)


def test_a_sample_of_the_rows_stands_for_all_of_them(monkeypatch):
    logits, targets = scores_of_known_scale(20_000)
    whole = fit_weights({"cnn": logits / 3}, targets)
    monkeypatch.setattr(blend, "SCORES_TO_BLEND", 3 * 1_000)
    sampled = fit_weights({"cnn": logits / 3}, targets)
    assert sampled != whole
    assert sampled == pytest.approx(whole, abs=0.25)


def test_few_rows_leave_the_weights_near_their_defaults():
    logits, targets = scores_of_known_scale(3)
    weights = fit_weights({"cnn": logits, "ngrams": logits / 2}, targets)
    defaults = fit_weights({"cnn": logits[:0], "ngrams": logits[:0]}, targets[:0])
    assert defaults == pytest.approx({"cnn": 0.4, "ngrams": 0.3 + 0.8 * np.log(3)})
    assert weights == pytest.approx(defaults, rel=0.2)
    assert weights != defaults


@pytest.mark.parametrize(
    "text", [*tiny.AWKWARD_TEXTS, "the qqq cat was a cat"], ids=lambda t: ascii(t[:12])
)
def test_an_explanation_adds_up_to_the_score(both, text):
    explanation = both.explain(text, "fruit")
    logs = np.log(both.predict_proba([text])[0])
    assert explanation.exact
    assert explanation.score == pytest.approx(logs[2] - logs.mean(), abs=1e-4)
    phrases = sum(phrase.weight for phrase in explanation.phrases)
    assert explanation.bias + phrases == pytest.approx(explanation.score, abs=1e-4)
    assert sum(share for _, share in explanation.words) == pytest.approx(phrases, abs=1e-4)


def test_an_explanation_points_at_the_telling_word(both, fitted_kim):
    for classifier in (both, fitted_kim):
        explanation = classifier.explain("qqq the old horse was here")
        assert explanation.label == "animal"
        assert max(explanation.words, key=lambda word: word[1])[0] == "horse"
        # A score is relative to the classes' mean, so the runner-up's may go either way.
        least_likely = classifier.classes_[classifier.predict_proba(["the old horse"]).argmin()]
        words = classifier.explain("the old horse", least_likely).words
        word, share = min(words, key=lambda word: word[1])
        assert word == "horse" and share < -1


def test_crepe_is_explained_by_blanking_words(fitted_crepe):
    explanation = fitted_crepe.explain("old horse", 10)
    logs = np.log(fitted_crepe.predict_proba(["old horse", "old      "]))
    score, without = logs[:, 2] - logs.mean(axis=1)
    assert not explanation.exact
    assert dict(explanation.words)["horse"] == pytest.approx(score - without, abs=1e-3)


def test_explaining_an_unknown_label_names_the_classes(both):
    with pytest.raises(crepe_kim.InputError, match="'animal', 'colour', 'fruit'"):
        both.explain("cat", "mineral")


def test_a_part_that_is_fitted_beside_the_cnn_is_the_one_fitted_after_it(monkeypatch):
    settings, filters, arrays = tiny.kim(ngrams=True), list(warnings.filters), []
    splits = tiny.prepared(settings, *tiny.rows()).on_all_rows().inner_folds()
    for threads in 1, 2:
        monkeypatch.setattr(ngrams, "usable_threads", lambda threads=threads: threads)
        before = threading.active_count()
        fitter = ngrams.NgramFitter(settings)
        with fitter.fit_in_background(splits):
            assert threading.active_count() - before == threads - 1
            arrays.append([fitter.fit(split, None).arrays for split in splits])
    np.testing.assert_equal(*arrays)
    assert warnings.filters == filters
