"""Pseudo-labelling: a blend of the teacher and the n-grams labels the unlabelled texts."""

from dataclasses import dataclass, replace
from functools import reduce
from typing import Any, Self

import numpy as np
from sklearn.preprocessing import normalize

from crepe_kim.models.seeds import Stream, generator
from crepe_kim.progress import Progress
from crepe_kim.quiet import silenced
from crepe_kim.runtime.kinds import DefaultWeight
from crepe_kim.runtime.parts import Part
from crepe_kim.runtime.predictor import Blend
from crepe_kim.training.calibration.held_out import ScoredRows, calibrate, fit_blend
from crepe_kim.training.linear.ngrams import NgramFitter
from crepe_kim.training.linear.solvers import one_label_probe, several_label_probe
from crepe_kim.training.rows.data import SMALL_FILE, TrainingData
from crepe_kim.training.rows.splitting import holdout
from crepe_kim.training.rows.table import Rows
from crepe_kim.training.rows.tasks import TrainableTask
from crepe_kim.training.settings import Settings
from crepe_kim.training.teachers import Teacher

MOST_ROWS = 30_000  # that the teacher's probe is fitted on, which bounds its memory
NEIGHBOURS = 10
LEAST_POOL = 1_000  # in fewer texts, the nearest are seldom of one class
MOST_POOL = 20_000
TEXTS_AT_ONCE = 1_000
LABELLED_AT_ONCE = 5_000
PROBE_WEIGHT = DefaultWeight(1.0, is_log_odds=True)


@dataclass(frozen=True, eq=False)
class Probe:
    """Logistic regression on a teacher's embeddings, each moved towards its nearest in a pool."""

    teacher: Teacher
    pool: np.ndarray  # [texts, dimension]
    kernel: np.ndarray  # [dimension, classes]
    bias: np.ndarray

    @classmethod
    def fit(cls, teacher: Teacher, pool: np.ndarray, data: TrainingData) -> Self:
        """Return the probe for the training rows of the `data`."""
        rows = _probe_rows(data)
        features = _smoothed(teacher.embed(rows.texts), pool)
        solve = one_label_probe if data.task.is_exclusive else several_label_probe
        kernel, bias = solve(features, data.task.members(rows.targets), rows.weights_or_ones)
        return cls(teacher, pool, kernel, bias)

    def score(self, rows: Rows) -> ScoredRows:
        """Return what the probe makes of the `rows`, as a part that is named "teacher"."""
        scores = _smoothed(self.teacher.embed(rows.texts), self.pool) @ self.kernel + self.bias
        known = np.ones(len(rows), bool)
        return ScoredRows(rows, {"teacher": scores}, {"teacher": known}, {"teacher": PROBE_WEIGHT})


@dataclass(frozen=True, eq=False)
class Labeller:
    """A probe and an n-gram part that were fitted to the same rows."""

    probe: Probe
    ngrams: Part
    task: TrainableTask

    def score(self, rows: Rows) -> ScoredRows:
        """Return what both make of the `rows`. Beside the probe, the n-grams count for half."""
        linear = ScoredRows.by({"ngrams": self.ngrams}, rows, self.task)
        probed = self.probe.score(rows)
        halved = {name: weight.scaled(0.5) for name, weight in linear.default_weights.items()}
        return ScoredRows(
            rows,
            linear.scores | probed.scores,
            linear.known | probed.known,
            halved | probed.default_weights,
        )


def teach(settings: Settings, splits: list[TrainingData], progress: Progress) -> list[TrainingData]:
    """Label the unlabelled texts of each split from its own training rows, and add them to those.

    Args:
        settings: They name the teacher.
        splits: Splits of the same rows. On some data the teacher is the weaker labeller, so rows
            that are held out of the first split decide how much it counts.
        progress: Where to show it.

    Returns:
        The splits, with no unlabelled texts left.
    """
    first = splits[0]
    teacher = settings.open_teacher()
    if teacher is None or not first.unlabelled:
        return splits
    texts = first.texts_to_learn
    embed_all(teacher, texts, progress)
    sample = generator(first.seed, Stream.TEACHER).permutation(len(texts))[:MOST_POOL]
    pool = teacher.embed([texts[row] for row in sample])
    ngrams = NgramFitter(settings)

    def fit_labeller(data: TrainingData) -> Labeller:
        with silenced():
            return Labeller(Probe.fit(teacher, pool, data), ngrams.solve(data), data.task)

    progress.begin("Labelling the unlabelled texts")
    folds = [first]
    if len(first.train) < SMALL_FILE or not first.validation:
        folds = first.inner_folds() or folds
    held = [fit_labeller(fold).score(fold.validation) for fold in folds]
    blend = fit_blend(first, ScoredRows.pooled(held), None)

    # The same split may stand in the list twice.
    taught = {data: _taught(data, fit_labeller(data), blend) for data in dict.fromkeys(splits)}
    return [taught[data] for data in splits]


def _taught(data: TrainingData, labeller: Labeller, blend: Blend) -> TrainingData:
    """Move the unlabelled texts to the training rows, with the labels that the `blend` gives."""
    pile = data.unlabelled
    chunks = [data.train]
    for numbers in np.array_split(range(len(pile)), len(pile) // LABELLED_AT_ONCE + 1):
        rows = pile.take(numbers)
        targets = data.task.pseudo_labels(blend.join(labeller.score(rows).scores))
        rows = replace(rows, targets=targets)
        if data.train.weights is not None:
            # The mean, or else the weights' scale would decide what the true rows count for.
            rows = replace(rows, weights=np.full(len(rows), data.train.weights.mean()))
        chunks.append(rows)
    return replace(data, train=reduce(Rows.concat, chunks), unlabelled=pile.take([]))


def embed_all(teacher: Teacher, texts: list[str], progress: Progress) -> None:
    """Fill the `teacher`'s cache with the `texts`, from which every later step reads."""
    progress.begin("The teacher is reading", len(texts))
    for start in range(0, len(texts), TEXTS_AT_ONCE):
        teacher.embed(texts[start : start + TEXTS_AT_ONCE], progress.advance)


def teacher_record(
    settings: Settings, splits: list[TrainingData], progress: Progress
) -> dict[str, Any] | None:
    """Return the teacher's name, and its probe's score on the validation rows of the `splits`."""
    teacher = settings.open_teacher()
    if teacher is None:
        return None
    record: dict[str, Any] = {"name": teacher.name, "revision": teacher.revision, "score": None}
    first = splits[0]
    if not first.validation:
        return record
    embed_all(teacher, _probe_rows(first).texts + first.validation.texts, progress)
    no_pool = np.empty(0)
    with silenced():
        held = [Probe.fit(teacher, no_pool, data).score(data.validation) for data in splits]
        scores = calibrate(Settings(), first, ScoredRows.pooled(held)).validation
    if scores is not None:
        _, headline = scores.headline
        record["score"] = scores.accuracy_without_threshold or headline
    return record


def _probe_rows(data: TrainingData) -> Rows:
    """Return the training rows, or a stratified sample of them if they are too many."""
    rows = data.train
    if len(rows) <= MOST_ROWS:
        return rows
    spare = 1 - MOST_ROWS / len(rows)
    is_spare = holdout(rows, data.task.members(rows.targets), spare, data.seed, Stream.TEACHER)
    return rows.where(~is_spare)


def _smoothed(embeddings: np.ndarray, pool: np.ndarray) -> np.ndarray:
    """Move each of the `embeddings`, in place, halfway to the mean of its nearest in the `pool`."""
    if len(pool) < LEAST_POOL:
        return embeddings
    for start in range(0, len(embeddings), TEXTS_AT_ONCE):
        chunk = embeddings[start : start + TEXTS_AT_ONCE]  # [texts, dimension]
        nearest = np.argpartition(chunk @ pool.T, -NEIGHBOURS, axis=1)[:, -NEIGHBOURS:]
        chunk[:] = normalize(chunk + normalize(pool[nearest].sum(axis=1)))
    return embeddings
