"""A target precision or recall for one class."""

import json
import warnings

import numpy as np
import pytest
import tiny
from scipy.special import expit
from scipy.stats import norm

import crepe_kim
from crepe_kim.errors import DataWarning, InputError
from crepe_kim.runtime.tasks import OneLabel
from crepe_kim.training.calibration.class_thresholds import meet_targets
from crepe_kim.training.rows.relations import Relations
from crepe_kim.training.rows.table import Rows
from crepe_kim.training.rows.tasks import ClassTarget, OneLabelTask

TASK = OneLabelTask(np.array(["ham", "spam"]))
RARE, APART = 0.1, 3.0  # spam's share, and how many deviations its log odds lie above ham's


def meet(odds, is_spam, measure, share, relations=None):
    scores = np.column_stack([np.zeros(len(odds)), odds])
    rows = Rows([""] * len(odds), np.array(is_spam, np.int32), relations=relations)
    return meet_targets(TASK, [ClassTarget(1, measure, share)], scores, rows)


def promises(measure, share, *, alike=1, kin="groups", runs=200):
    """Gives the true value at each promised threshold. Each row occurs `alike` times."""
    rng, values, source = np.random.default_rng(0), [], np.arange(3000).repeat(alike)
    relations = Relations(source if kin == "copies" else np.arange(len(source)), *[source] * 4)
    for _ in range(runs):
        is_spam = rng.random(3000) < RARE
        odds = rng.normal(APART * is_spam)
        with warnings.catch_warnings(action="ignore", category=DataWarning):
            task, record = meet(odds[source], is_spam[source], measure, share, relations)
        if record["targets"]["spam"]["confidence_level"]:
            least = -np.log(1 / task.limits[1] - 1)
            hits, alarms = RARE * norm.sf(least - APART), (1 - RARE) * norm.sf(least)
            values.append(hits / (RARE if measure == "recall" else hits + alarms))
    return np.array(values)


@pytest.mark.parametrize("measure", ["precision", "recall"])
@pytest.mark.parametrize(("alike", "kin"), [(1, "groups"), (3, "groups"), (3, "copies")])
def test_the_promise_holds_nine_times_in_ten_and_wastes_little(measure, alike, kin):
    values = promises(measure, 0.9, alike=alike, kin=kin)
    assert len(values) > 190
    assert np.mean(values < 0.9) <= 0.12
    assert values.mean() < 0.95


def test_a_precision_just_out_of_reach_is_seldom_promised():
    rng, levels = np.random.default_rng(0), []
    for _ in range(200):
        with warnings.catch_warnings(action="ignore", category=DataWarning):
            _, record = meet(rng.normal(size=500), rng.random(500) < 0.895, "precision", 0.9)
        levels.append(record["targets"]["spam"]["confidence_level"])
    assert 0 < levels.count(0.9) <= 20


@pytest.mark.parametrize("measure", ["precision", "recall"])
def test_a_target_buys_no_mistakes_that_gain_nothing(measure):
    odds = np.linspace(-5, 5, 1000)
    task, _ = meet(odds, odds > 1, measure, 0.8)
    assert np.array_equal(expit(odds) >= task.limits[1], odds > 1)


def test_too_few_rows_promise_nothing_and_still_find_the_class():
    odds = np.linspace(-9, -1, 100)
    with pytest.warns(DataWarning, match=r"too few to promise 95% recall \(it takes 45"):
        task, record = meet(odds, np.arange(100) >= 90, "recall", 0.95)
    assert (expit(odds) >= task.limits[1]).sum() == 10
    assert "certain" not in record["summary"]


@pytest.mark.parametrize("measure", ["precision", "recall"])
@pytest.mark.parametrize("classes", [2, 4])
def test_a_target_that_is_not_promised_does_its_own_measure_no_harm(measure, classes):
    rng, plain, moved = np.random.default_rng(0), OneLabelTask(np.arange(classes)), 0
    for _ in range(60):
        targets = rng.integers(1, classes, 300).astype(np.int32)
        targets[: rng.integers(3, 12)] = 0
        scores = rng.normal(rng.uniform(0, 5) * np.eye(classes)[targets])
        scores[:, 0] -= rng.uniform(0, 3)
        with pytest.warns(DataWarning, match="too few"):
            task, _ = meet_targets(
                plain, [ClassTarget(0, measure, 0.9)], scores, Rows([""] * 300, targets)
            )
        before, after = (own.best(scores) == 0 for own in (plain, task))
        if measure == "recall":
            assert after[targets == 0].sum() >= before[targets == 0].sum()
        elif after.any():
            assert after.sum() <= before.sum()
            assert np.mean(targets[after] == 0) >= np.mean(targets[before] == 0)
        moved += bool(task.targeted)
    assert 0 < moved < 60


def test_three_rare_rows_do_not_buy_precision_with_a_lower_threshold():
    odds = np.linspace(-6, -8, 3000)
    with pytest.warns(DataWarning, match="as it would be with no target. .* too few"):
        task, _ = meet(odds, np.arange(3000) % 1000 == 999, "precision", 0.9)
    assert task.to_dict() == TASK.to_dict()


def test_a_costly_margin_asks_for_more_rows():
    def summary(rows):
        rng = np.random.default_rng(1)
        is_spam = rng.random(rows) < RARE
        return meet(rng.normal(2.5 * is_spam), is_spam, "precision", 0.8)[1]["summary"]

    assert "more validation rows" in summary(1000)
    assert "more validation rows" not in summary(100_000)


def test_a_class_that_another_takes_texts_from_is_promised_only_the_rest():
    rng, targets = np.random.default_rng(0), np.arange(3000, dtype=np.int32) % 3
    scores = rng.normal(2.5 * np.eye(3)[targets])
    asked = [ClassTarget(2, "recall", 0.97), ClassTarget(0, "recall", 0.8)]
    task, _ = meet_targets(OneLabelTask(np.arange(3)), asked, scores, Rows([""] * 3000, targets))
    for position, _, share in asked:
        assert share < np.mean(task.best(scores)[targets == position] == position) < share + 0.1


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"target_recall": {"bird": 0.9}}, r"target_recall names \['bird'\]"),
        ({"target_recall": {"fruit": 90}}, "target_recall cannot be"),
        ({"target_recall": {"fruit": 0.9}, "target_precision": {"fruit": 0.9}}, "not both"),
        ({"target_precision": dict.fromkeys(tiny.CUES, 0.9)}, "leave one class without"),
        ({"target_recall": {"fruit": 0.9}, "min_confidence": 0.5}, "every text is answered"),
        ({"target_recall": {"fruit": 0.9}, "validation_fraction": 0}, "there are none"),
    ],
)
def test_a_target_that_cannot_be_met_is_refused_before_training(settings, cause):
    with pytest.raises(InputError, match=cause):
        crepe_kim.KimClassifier(**settings).fit(*tiny.rows())


def test_a_later_threshold_cannot_void_a_target():
    task = OneLabel(np.array(["a", "b"]), thresholds=(0.03, 0.5), targeted=(0,))
    with pytest.raises(InputError, match="every text is answered"):
        task.with_min_confidence(0.6)
    assert task.with_min_confidence(0).targeted == (0,)


def test_a_class_that_the_validation_rows_lack_is_named():
    texts, labels = tiny.rows()
    classifier = crepe_kim.NgramClassifier(target_accuracy=0.9)
    with pytest.warns(crepe_kim.DataWarning, match="No validation row has the label 'fruit'"):
        tiny.prepared(classifier, texts, labels, (["qq cat", "qq red"], ["animal", "colour"]))


def noisy_rows(count, seed):
    """A third of the cats are labelled fruit, so its recall needs a threshold under a half."""
    texts, labels = tiny.rows(count, seed)
    return texts, ["fruit" if n % 9 == 0 and "cat" in texts[n] else x for n, x in enumerate(labels)]


@pytest.fixture(scope="module")
def eager():
    settings = {"target_recall": {"fruit": 0.95}, "epochs": 2, "group_copies": False}
    return tiny.plain_kim(**settings).fit(*noisy_rows(210, 0))


@pytest.fixture(scope="module")
def texts():
    return tiny.rows(60, 1)[0]


def test_a_small_holdout_gives_way_to_folds(eager):
    assert eager.trained_.record.rows == {"training": 210, "validation": 210}
    assert eager.trained_.validation.per_class["fruit"].recall > 0.95


def test_the_class_answers_from_its_threshold_and_else_the_likeliest_other(eager, texts):
    answers, least = eager.score_texts(texts), eager.trained_.task.limits[2]
    chances = answers.probabilities
    best = np.where(chances[:, 2] >= least, 2, chances[:, :2].argmax(axis=1))
    assert len(set(best)) > 1 and (best != chances.argmax(axis=1)).any()
    assert [*answers.labels] == [*eager.predict(texts)] == [*eager.classes_[best]]
    assert answers.confidence == pytest.approx(chances[range(60), best])
    assert eager.explain(texts[np.argmax(best != chances.argmax(axis=1))]).label == "fruit"


def test_the_threshold_travels(eager, texts, tmp_path):
    import tensorflow as tf

    from crepe_kim.cli.predict import AnswerFormat
    from crepe_kim.cli.server.protocol import outputs
    from crepe_kim.formats.wheel import export_wheel
    from crepe_kim.runtime.folder import read_description

    expected, labels = eager.score_texts(texts), eager.predict(texts).tolist()
    eager.save(tmp_path / "model")
    wheel = export_wheel(read_description(tmp_path / "model"), tmp_path / "dist", name="eager")
    model = wheel.model.shipped
    assert model.predict(texts).tolist() == outputs(model, texts)["label"].tolist() == labels
    objects = AnswerFormat(model.task, 2).objects(model.score_texts(texts))
    assert [answer["top"][0]["label"] for answer in objects] == labels

    eager.export(tmp_path / "served")
    loaded = tf.saved_model.load(tmp_path / "served")
    served = loaded.serve(tf.constant(texts))
    assert served["label"].numpy().astype(str).tolist() == labels
    assert served["confidence"].numpy() == pytest.approx(expected.confidence, abs=1e-5)


def test_the_onnx_graph_applies_the_threshold(eager, texts, tmp_path):
    pytest.importorskip("tf2onnx")
    onnxruntime = pytest.importorskip("onnxruntime")
    eager.export(tmp_path / "onnx", format="onnx", cnn_only=True)
    session = onnxruntime.InferenceSession(tmp_path / "onnx" / "model.onnx")
    ids = json.loads((tmp_path / "onnx" / "vocabulary.json").read_bytes())
    rows = ([[0, *(ids[word] for word in text.split()), 0]] for text in texts)
    positions = [session.run(["position"], {"ids": row})[0][0] for row in rows]
    assert eager.classes_[positions].tolist() == eager.predict(texts).tolist()


def test_the_cnn_alone_does_not_inherit_the_threshold(eager):
    from crepe_kim.formats.exports import task_for_cnn

    with pytest.raises(InputError, match="does not hold for the CNN alone"):
        task_for_cnn(eager.trained_.task, None)
    assert task_for_cnn(eager.trained_.task, 0).best(np.array([[0.1, 0, 0]])) == [0]


def test_the_report_marks_the_model_on_its_curve(eager):
    from crepe_kim.reports.plots import plot_precision_recall
    from crepe_kim.reports.report import render_report

    scores = eager.trained_.validation
    curve, point = plot_precision_recall(scores, "fruit").axes[0].lines
    fruit = scores.per_class["fruit"]
    assert point.get_xydata().tolist() == [[fruit.recall, fruit.precision]]
    assert np.abs(curve.get_xydata() - point.get_xydata()).max(axis=1).min() < 0.05
    assert curve.get_xydata()[-1] == pytest.approx([1, fruit.support / scores.rows])
    page = render_report(eager.trained_, {"validation": scores})
    assert page.count('alt="Precision against recall"') == 1


def test_a_class_weight_holds_through_the_blend():
    rng = np.random.default_rng(0)
    labels = (rng.random(3000) < 0.05).astype(int)
    words = np.where(rng.random((3000, 12)) < 0.2 * labels[:, None], 10, 300)
    texts = [" ".join(f"w{n:x}x" for n in row) for row in rng.integers(words)]

    def found(class_weight):
        classifier = crepe_kim.NgramClassifier(class_weight=class_weight, tokenizer="unicode")
        answers = classifier.fit(texts[:600], labels[:600]).predict(texts[600:])
        return answers[labels[600:] == 1].mean()

    plain, balanced, heavy = map(found, [None, "balanced", {1: 50}])
    assert plain + 0.1 < balanced < heavy - 0.1


@pytest.mark.parametrize(("share", "remedy"), [(0.97, "target_recall"), (0.5, "more epochs")])
def test_a_rare_class_is_not_blamed_on_the_epochs(share, remedy):
    from crepe_kim.training.cnn.callbacks import SlowStart

    SlowStart(share, warn=False).on_epoch_end(1, {"val_accuracy": share})
    with pytest.warns(DataWarning, match=remedy):
        SlowStart(share).on_epoch_end(1, {"val_accuracy": share})


def test_one_of_several_labels_takes_a_target():
    texts, labels = noisy_rows(210, 0)
    labels = [
        [label, "long"][: 1 + (len(text) > 15)] for text, label in zip(texts, labels, strict=True)
    ]
    classifier = tiny.plain_kim(target_recall={"fruit": 0.95}, epochs=1, group_copies=False)
    classifier.fit(texts[:60], labels[:60], (texts[60:], labels[60:]))
    assert classifier.trained_.validation.per_class["fruit"].recall > 0.95
    assert classifier.trained_.task.targeted == (2,)
