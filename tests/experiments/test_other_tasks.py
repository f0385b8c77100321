"""Experiments with several labels, with rows that are out of scope, and with a teacher."""

import logging
import pickle
from collections import Counter

import numpy as np
import pandas as pd
import pytest
import tiny
import tiny_teacher
from sklearn.metrics import f1_score

from crepe_kim import InputError, KimClassifier, compare, cross_validate, tune
from crepe_kim.experiments import parallel
from crepe_kim.experiments.search import trial_cnn

pytestmark = pytest.mark.filterwarnings("ignore::crepe_kim.DataWarning")


def tagged(count=90, seed=0):
    """Texts, and a frame of their labels whose columns are not in sorted order."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.random((count, 3)) < 0.4, columns=list(tiny.CUES)[::-1]).astype(int)
    texts = [
        " ".join([*rng.choice(tiny.FILLERS, 4), *(rng.choice(tiny.CUES[name]) for name in names)])
        for names in (frame.columns[row > 0] for row in frame.to_numpy())
    ]
    return texts, frame


def teacher():
    return tiny_teacher.Encoder(list(tiny.CUES.values()))


def test_cv_of_several_labels_keeps_their_order_and_finds_an_omission():
    texts, frame = tagged(200)
    texts[0], frame.loc[0] = "my old cat was red", [0, 1, 0]
    frame["rare"] = np.arange(200) == 5
    result = cross_validate(tiny.plain_kim(epochs=8), texts, frame, 2, predictions=True)
    assert result.classes.tolist() == frame.columns.tolist()
    assert [sorted(fold.classes) for fold in result.folds] == [sorted(frame)] * 2
    assert result.to_dict()["micro_f1_mean"] > 0.8
    assert f1_score(frame.iloc[:, :3], result.probabilities[:, :3] > 0.5, average="micro") > 0.8
    never_learned, *others = result.least_likely()[:4]
    assert never_learned.row == 5
    assert (0, ["colour", "animal"]) in [doubt[:2] for doubt in others]


def test_tune_and_compare_judge_several_labels_by_micro_f1():
    space, (texts, frame) = {"learning_rate": [0.05]}, tagged(seed=1)
    untrained = tiny.plain_kim(epochs=8, learning_rate=1e-6)
    found = tune(untrained, *tagged(), tuner="grid", space=space, test_data=(texts, frame))
    assert (found.objective, found.beat_defaults) == ("micro_f1", True)
    best, worse = found.best_classifier, tiny.untrained(untrained, *tagged())
    assert found.test.micro_f1 == pytest.approx(
        f1_score(frame, best.predict(texts), average="micro")
    )

    compared = compare(worse, best, texts, frame)
    expected = [model.evaluate(texts, frame).micro_f1 for model in (worse, best)]
    assert (compared.test, compared.micro_f1s) == ("paired bootstrap", pytest.approx(expected))
    assert compared.p_value < 0.01


def test_rows_out_of_scope_are_spread_over_the_folds_and_are_never_a_class():
    texts, names = tiny.rows(60)
    texts += [" ".join(tiny.FILLERS[start : start + 3]) for start in range(10)]
    labels = [tiny.NUMBERS[name] for name in names] + ["other"] * 10
    result = cross_validate(
        tiny.plain_kim(out_of_scope="other"), texts, labels, 2, predictions=True
    )
    assert result.classes.tolist() == [-1, 2, 10]
    assert [fold.test.out_of_scope_rows for fold in result.folds] == [5, 5]
    assert "out_of_scope_recall_mean" in result.to_dict()
    assert "other" in result.predicted[60:]
    top = result.probabilities[60:].max(axis=1)
    np.testing.assert_allclose(result.label_probabilities[60:], 1 - top)


def test_no_fold_learns_its_test_texts_and_each_text_is_embedded_once(monkeypatch, caplog):
    texts, labels = tiny.rows(24)
    unlabelled, prepared, fit = [f" {texts[0]}", "a new fig"], [], KimClassifier.fit_rows

    def watched(classifier, fold, **options):
        prepared.append(fold.unlabelled.texts)
        return fit(classifier, fold, **options)

    monkeypatch.setattr(KimClassifier, "fit_rows", watched)
    classifier = tiny.plain_kim(epochs=1, teacher=teacher())
    with caplog.at_level(logging.INFO, "crepe_kim"):
        cross_validate(classifier, [*texts, "my dog"], [*labels, None], 2, unlabelled=unlabelled)
    assert sorted(prepared, key=len) == [["my dog", "a new fig"], ["my dog", *unlabelled]]
    assert "Removed 1 unlabelled text related to the test rows." in caplog.text
    asked = Counter(classifier.teacher.asked)
    assert {asked[text] for text in [*texts, "my dog", "a new fig"]} == {1}


def test_jobs_get_a_teacher_that_has_read_their_texts(monkeypatch):
    sent = []

    def send(workers, tasks):
        sent.extend(pickle.loads(pickle.dumps(task)) for task in tasks)
        raise KeyboardInterrupt

    monkeypatch.setattr(parallel.Workers, "as_finished", send)
    with pytest.raises(KeyboardInterrupt):
        options = {"unlabelled": ["a new fig"], "jobs": 2}
        cross_validate(tiny.plain_kim(teacher=teacher()), *tiny.rows(), 2, **options)
    assert len(sent) == 2
    for classifier, fold, _ in (task.args for task in sent):
        classifier.teacher._encoder.encode = None
        assert classifier.teacher.embed([*fold.train.texts, "a new fig"]).any(axis=1).all()


def test_a_search_labels_the_unlabelled_texts_once_and_never_the_test_texts(monkeypatch):
    taught, teach = [], trial_cnn.teach

    def watched(settings, splits, progress):
        taught.append(splits[0].unlabelled.texts)
        return teach(settings, splits, progress)

    monkeypatch.setattr(trial_cnn, "teach", watched)
    texts, labels = tiny.rows(24)
    found = tune(
        tiny.plain_kim(epochs=1, teacher=teacher()),
        [*texts, "my dog", "test cat"],
        [*labels, None, None],
        tuner="grid",
        space={"filters": [2]},
        test_data=(["test cat", "test fig"], ["animal", "fruit"]),
        unlabelled=["test fig", "a new fig"],
    )
    assert [trial.error for trial in found.trials] == [None, None]
    assert taught == [["my dog", "a new fig"]]
    assert (found.best_classifier.trained_.record.rows["unlabelled"], found.test.seen_rows) == (
        2,
        0,
    )


def test_unlabelled_texts_need_a_teacher():
    with pytest.raises(InputError, match="teacher"):
        cross_validate(tiny.plain_kim(), *tiny.rows(), 2, unlabelled=["a new fig"])
