import json
import warnings
from dataclasses import replace

import numpy as np
import pytest
from scipy.special import logit
from scipy.stats import binomtest

from crepe_kim.errors import DataWarning
from crepe_kim.runtime.predictor import Predictions
from crepe_kim.runtime.tasks import OneLabel
from crepe_kim.training.calibration.min_confidence import choose_threshold

TASK = OneLabel(np.array(["a", "b"]))


def choose(scores, targets, target=None, task=TASK, blank=(), **options):
    is_blank = np.isin(np.arange(len(scores)), blank)
    predictions = Predictions(task, np.array(scores, float), {}, ~is_blank, is_blank)
    return choose_threshold(task, predictions, targets, target_accuracy=target, **options)


def scores_for(confidence):
    """The first class is the likeliest, so a target of 0 is a right answer."""
    return np.column_stack([logit(confidence), np.zeros(len(confidence))])


def simulate(chance_right, rows, runs=300):
    """Confidence is uniform from 0.5 to 1. Gives the true accuracy of each promise of 95%."""
    random, promised = np.random.default_rng(0), []
    for _ in range(runs):
        confidence = random.uniform(0.5, 1, rows)
        wrong = random.random(rows) > chance_right(confidence)
        with warnings.catch_warnings(action="ignore", category=DataWarning):
            task, record = choose(scores_for(confidence), wrong.astype(int), 0.95)
        if record["confidence_level"]:
            promised.append(chance_right(np.linspace(task.min_confidence, 1, 2001)).mean())
    return np.array(promised)


def test_the_promise_holds_about_as_often_as_it_says():
    promised = simulate(lambda confidence: 1 - 8 * (1 - confidence) ** 4, 1000)
    assert len(promised) == 300
    assert 0.87 <= np.mean(promised >= 0.95) <= 0.97


def test_a_model_just_short_of_the_target_is_seldom_promised():
    assert len(simulate(lambda confidence: np.full_like(confidence, 0.949), 2000)) <= 0.1 * 300


@pytest.mark.parametrize("errors", [0, 1, 2, 5])
def test_one_cut_is_decided_by_the_exact_binomial_test(errors):
    def passes(rows):
        return binomtest(rows - errors, rows, 0.95, alternative="greater").pvalue < 0.1

    def rule(rows):
        return choose(scores_for([0.8] * rows), np.arange(rows) < errors, 0.95)[1]["rule"]

    fewest = next(rows for rows in range(10, 300) if passes(rows))
    assert rule(fewest) == "target accuracy"
    with pytest.warns(DataWarning, match="too few"):
        assert rule(fewest - 1) == "fallback"


def test_a_few_confident_mistakes_do_not_end_the_search():
    confidence = np.linspace(0.999, 0.6, 1000)
    task, record = choose(scores_for(confidence), np.arange(1000) < 4, 0.95)
    assert 0.5 < task.min_confidence < 0.6
    assert record["answered"] == 1


def test_the_threshold_is_a_short_number_clear_of_every_row():
    confidence = [0.91] * 100 + [0.7 + 1e-9, 0.7] * 50  # float32 cannot part the last two
    task, record = choose(scores_for(confidence), [0] * 100 + [0, 1] * 50, 0.95)
    assert task.min_confidence == 0.8
    interval = binomtest(100, 200).proportion_ci(method="wilson")
    assert record["answered_interval"] == pytest.approx(list(interval))
    assert "about 50.0% of texts" in record["summary"] and "90% certain" in record["summary"]
    assert json.loads(json.dumps(record)) == record


@pytest.mark.parametrize(
    ("targets", "cause"),
    [
        ([], "too few"),
        ([0] * 20, r"too few .*45 or more"),
        ([0, 1] * 100, r"out of reach .*50\.0%"),
    ],
)
def test_without_proof_the_threshold_is_the_target_and_nothing_is_promised(targets, cause):
    with pytest.warns(DataWarning, match=cause):
        task, record = choose(scores_for([0.99] * len(targets)), targets, 0.95)
    assert (task.min_confidence, record["confidence_level"]) == (0.95, None)
    assert "certain" not in record["summary"]


def test_an_unproven_target_is_never_less_accurate_than_none():
    with pytest.warns(DataWarning):  # the confident answers are the wrong ones
        _, record = choose(scores_for([0.99] * 10 + [0.7] * 30), [1] * 8 + [0] * 32, 0.95)
    assert record["answered_accuracy"] == 0.8

    scores, targets = scores_for([0.95] * 3 + [0.8] * 6), [0] * 3 + [-1] * 6
    with pytest.warns(DataWarning):  # the rows of no class ask for more than the target
        task, _ = choose(scores, targets, 0.7)
    assert task.min_confidence == choose(scores, targets)[0].min_confidence > 0.8


def test_blank_texts_are_never_answers():
    _, record = choose(scores_for([0.9] * 100), [1] * 40 + [0] * 60, 0.95, blank=range(40))
    assert (record["answered"], record["answered_accuracy"]) == (0.6, 1)


def test_out_of_scope_rows_choose_the_threshold_by_their_weight():
    scores = scores_for([0.95] * 10 + [0.8] * 8 + [0.6] * 3)
    targets = [0] * 10 + [0, 0] + [-1] * 9
    assert 0.8 < choose(scores, targets)[0].min_confidence < 0.95
    task, record = choose(scores, targets, weights=np.repeat([1, 0.1], [12, 9]))
    assert 0.6 < task.min_confidence < 0.8
    assert (task.score_curve, record["answered"]) == (None, pytest.approx(12.6 / 12.9))


def test_the_top_score_is_the_signal_where_it_tells_more():
    scores = scores_for(np.random.default_rng(0).uniform(0.6, 0.99, 200))
    targets = np.repeat([0, -1], [150, 50])
    scores[targets < 0] -= 6  # which leaves the probabilities as they were
    task, record = choose(scores, targets)
    assert record["signal"] == "score"
    assert ((task.confidence(scores) >= task.min_confidence) == (targets == 0)).all()
    assert task.confidence(scores).mean() == pytest.approx(0.75, abs=0.01)

    given, record = choose(scores, targets, task=replace(TASK, min_confidence=0.7))
    assert (given.min_confidence, given.score_curve, record["rule"]) == (0.7, None, "given")


def test_with_nothing_to_go_by_there_is_no_threshold():
    with pytest.warns(DataWarning, match="answers every text"):
        assert choose(scores_for([0.9]), [0])[0].min_confidence is None
