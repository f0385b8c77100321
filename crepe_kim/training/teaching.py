"""Pseudo-labelling: a blend of the teacher and the n-grams labels the unlabelled texts."""

from collections.abc import Callable
from dataclasses import replace
from functools import reduce
from typing import Any

import numpy as np
from sklearn.preprocessing import normalize

from crepe_kim.models.seeds import Stream, generator
from crepe_kim.progress import Progress
from crepe_kim.quiet import silenced
from crepe_kim.runtime.predictor import score_parts
from crepe_kim.training.calibration import HeldOut, calibrate, fit_blend
from crepe_kim.training.ngrams import NgramFitter
from crepe_kim.training.rows.data import SMALL_FILE, TrainingData
from crepe_kim.training.rows.splitting import holdout
from crepe_kim.training.rows.table import Rows
from crepe_kim.training.settings import Settings
from crepe_kim.training.teachers import Teacher

MOST_ROWS = 30_000  # that the teacher's probe is fitted on, which bounds its memory
NEIGHBOURS = 10
LEAST_POOL, MOST_POOL = 1_000, 20_000  # in fewer texts, the nearest are seldom of one class
TEXTS_AT_ONCE = 1_000

Scorer = Callable[[list[str]], np.ndarray]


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
    first, teacher = splits[0], settings.open_teacher()
    if teacher is None or not first.unlabelled:
        return splits
    texts, task = first.texts_to_learn, first.task
    embed_all(teacher, texts, progress)
    sample = generator(first.seed, Stream.TEACHER).permutation(len(texts))[:MOST_POOL]
    pool, ngrams = teacher.embed([texts[row] for row in sample]), NgramFitter(settings)

    def labeller(data: TrainingData) -> Callable[[list[str]], dict[str, np.ndarray]]:
        with silenced():
            linear, probe = {"ngrams": ngrams.fit(data)}, _fit_probe(teacher, pool, data)
        return lambda x: score_parts(linear, x, len(task.classes))[0] | {"teacher": probe(x)}

    def taught(data: TrainingData) -> TrainingData:
        rows, scores_of, chunks = data.unlabelled, labeller(data), [data.train]
        # The mean weight, or else the weights' scale would decide what the true rows count for.
        weight = None if data.train.weights is None else data.train.weights.mean()
        for chunk in map(rows.take, np.array_split(range(len(rows)), len(rows) // 5_000 + 1)):
            targets = task.pseudo_labels(blend.join(scores_of(chunk.texts)))
            weights = None if weight is None else np.full(len(chunk), weight)
            chunks.append(replace(chunk, targets=targets, weights=weights))
        return replace(data, train=reduce(Rows.concat, chunks), unlabelled=rows.take([]))

    progress.begin("Labelling the unlabelled texts")
    is_folded = len(first.train) < SMALL_FILE or not first.validation
    folds = (is_folded and first.inner_folds()) or [first]
    held = [HeldOut(fold.validation, labeller(fold)(fold.validation.texts)) for fold in folds]
    blend = fit_blend(first, HeldOut.pooled(held), None)
    by_split = {data: taught(data) for data in dict.fromkeys(splits)}
    return [by_split[data] for data in splits]


def embed_all(teacher: Teacher, texts: list[str], progress: Progress) -> None:
    """Fill the `teacher`'s cache with the `texts`, from which every later step reads."""
    progress.begin("The teacher is reading", len(texts))
    for start in range(0, len(texts), TEXTS_AT_ONCE):
        teacher.embed(texts[start : start + TEXTS_AT_ONCE], progress.advance)


def teacher_record(
    settings: Settings, splits: list[TrainingData], progress: Progress
) -> dict[str, Any] | None:
    """Return the teacher's name, and its probe's score on the validation rows of the `splits`."""
    if (teacher := settings.open_teacher()) is None:
        return None
    record: dict[str, Any] = {"name": teacher.name, "revision": teacher.revision, "score": None}
    if not (first := splits[0]).validation:
        return record
    embed_all(teacher, _probe_rows(first).texts + first.validation.texts, progress)
    with silenced():
        probes = {data: _fit_probe(teacher, np.empty(0), data) for data in splits}
        held = [HeldOut(x.validation, {"teacher": probes[x](x.validation.texts)}) for x in splits]
        scores = calibrate(Settings(), first, HeldOut.pooled(held)).validation
    return record | {"score": scores and (scores.accuracy_without_threshold or scores.headline[1])}


def _probe_rows(data: TrainingData) -> Rows:
    rows, spare = data.train, 1 - MOST_ROWS / len(data.train)
    if spare <= 0:
        return rows
    is_spare = holdout(rows, data.task.members(rows.targets), spare, data.seed, Stream.TEACHER)
    return rows.where(~is_spare)


def _fit_probe(teacher: Teacher, pool: np.ndarray, data: TrainingData) -> Scorer:
    """Fit logistic regression on embeddings, each moved towards its nearest in the `pool`."""

    def features(texts: list[str]) -> np.ndarray:
        embeddings = teacher.embed(texts)
        for start in range(0, len(texts) * (len(pool) >= LEAST_POOL), TEXTS_AT_ONCE):
            chunk = embeddings[start : start + TEXTS_AT_ONCE]
            nearest = np.argpartition(chunk @ pool.T, -NEIGHBOURS, axis=1)[:, -NEIGHBOURS:]
            chunk[:] = normalize(chunk + normalize(pool[nearest].sum(axis=1)))
        return embeddings

    rows, task = _probe_rows(data), data.task
    members = task.members(rows.targets)
    kernel, bias = type(task).fit_probe(features(rows.texts), members, rows.weights_or_ones)
    return lambda texts: features(texts) @ kernel + bias
