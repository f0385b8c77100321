"""Labelling unlabelled texts by a blend of the teacher and our own parts."""

from dataclasses import dataclass, replace
from functools import reduce
from typing import Any, Self

import numpy as np

from crepe_kim.models.seeds import Stream, generator
from crepe_kim.quiet import unspoken
from crepe_kim.reports.evaluation import evaluate_predictions
from crepe_kim.runtime.predictor import Blend, Predictions
from crepe_kim.training.data import TrainingData
from crepe_kim.training.examples import Examples
from crepe_kim.training.parts.teacher import TeacherPart, features_of, rows_for_teacher
from crepe_kim.training.progress import Progress
from crepe_kim.training.rehearsals import HeldOutScores, Rehearsal, pooled
from crepe_kim.training.teachers import Teacher
from crepe_kim.training.trained import TrainedModel

MOST_IN_POOL = 20_000
TEXTS_AT_ONCE = 5_000


@dataclass(frozen=True, eq=False)
class Labeller:
    teacher: Teacher
    pool: np.ndarray  # embeddings, for the teacher's part
    models: list[TrainedModel]  # ours, whose scores are averaged
    blend: Blend

    @classmethod
    def fit(cls, teacher: Teacher, data: TrainingData, rehearsals: list[Rehearsal]) -> Self:
        """On some data the teacher is the weaker, so held-out rows weigh the parts."""
        texts, task = data.texts_to_learn, data.task
        sample = generator(data.seed, Stream.TEACHER).permutation(len(texts))[:MOST_IN_POOL]
        pool = teacher.embed([texts[row] for row in sample])

        def with_teacher(rehearsal: Rehearsal) -> HeldOutScores:
            part, ours = _fitted_part(teacher, pool, rehearsal.train, data), rehearsal.scores
            return replace(ours, parts=ours.parts | {"teacher": part.score(ours.examples.texts)})

        held = pooled([with_teacher(rehearsal) for rehearsal in rehearsals])
        blend = task.fit_blend(held.parts, held.examples, task.counts(data.train.targets))
        return cls(teacher, pool, [rehearsal.model for rehearsal in rehearsals], blend)

    def with_taught_rows(
        self, stages: list[TrainingData], progress: Progress
    ) -> list[TrainingData]:
        """Label the unlabelled texts, which our models score once for all the stages.

        Args:
            stages: They differ only in their training rows, from which the teacher's part learns.
            progress: Where to show it.

        Returns:
            Each stage, with those texts among its training rows.
        """
        unlabelled, task = stages[0].unlabelled, stages[0].task
        progress.begin("Labelling the unlabelled texts", len(unlabelled))
        teachers = [_fitted_part(self.teacher, self.pool, data.train, data) for data in stages]
        taught: list[list[Examples]] = [[] for _ in stages]
        for start in range(0, len(unlabelled), TEXTS_AT_ONCE):
            texts = unlabelled[start : start + TEXTS_AT_ONCE]
            ours = [model.score_parts(texts)[0] for model in self.models]
            parts = {name: np.mean([own[name] for own in ours], axis=0) for name in ours[0]}
            features = features_of(self.teacher, self.pool, texts)
            for part, chunks in zip(teachers, taught, strict=True):
                scores = self.blend.join(parts | {"teacher": part.score_features(features)})
                chunks.append(Examples(texts, task.taught(scores)))
            progress.advance(len(texts))
        return [
            data.with_taught(reduce(Examples.followed_by, chunks))
            for data, chunks in zip(stages, taught, strict=True)
        ]


def embed_once(teacher: Teacher, data: TrainingData, progress: Progress) -> None:
    """Fills the teacher's cache, from which every later step reads."""
    labelled = data.train if data.unlabelled else rows_for_teacher(data.train, data.task, data.seed)
    texts = labelled.texts + data.held_out.texts + data.unlabelled
    progress.begin("The teacher is reading", len(texts))
    for start in range(0, len(texts), TEXTS_AT_ONCE):
        teacher.embed(texts[start : start + TEXTS_AT_ONCE], progress.advance)


def teacher_record(teacher: Teacher, data: TrainingData) -> dict[str, Any]:
    """Its name, and the validation score of logistic regression on its embeddings."""
    record: dict[str, Any] = {"name": teacher.name, "revision": teacher.revision, "score": None}
    if (held := data.validation) is None:
        return record
    task, none = data.task, np.zeros(len(held.texts), bool)
    part = _fitted_part(teacher, np.empty((0, 0)), data.train, data)
    parts = {"teacher": part.score(held.texts)}
    scores = task.fit_blend(parts, held, task.counts(data.train.targets)).join(parts)
    with unspoken():
        task, _ = task.fit_thresholds(Predictions(task, scores, {}, ~none, none), held, None)
    predictions = Predictions(task, scores, {}, ~none, none)
    found = evaluate_predictions(predictions, held.texts, task.labels_of(held.targets))
    return record | {"score": found.accuracy_without_threshold or found.headline[1]}


def _fitted_part(
    teacher: Teacher, pool: np.ndarray, examples: Examples, data: TrainingData
) -> TeacherPart:
    with unspoken():
        return TeacherPart.fit(
            teacher, pool, rows_for_teacher(examples, data.task, data.seed), data.task
        )
