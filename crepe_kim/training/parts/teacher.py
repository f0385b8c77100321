"""The teacher as a part: logistic regression on its embeddings. It is never saved."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from sklearn.preprocessing import normalize

from crepe_kim.training.examples import Examples
from crepe_kim.training.splitting import split_rows
from crepe_kim.training.tasks import TrainableTask
from crepe_kim.training.teachers import Teacher

MOST_ROWS = 30_000  # that the regression is fitted on, which bounds its memory
NEIGHBOURS = 10
LEAST_POOL = 1_000  # in fewer texts, the nearest are seldom of one class
TEXTS_AT_ONCE = 1_000


@dataclass(frozen=True, eq=False)
class TeacherPart:
    """A text's embedding is moved towards its nearest in the `pool`, which share its class."""

    teacher: Teacher
    pool: np.ndarray  # [texts, dimension]
    kernel: np.ndarray  # [dimension, classes]
    bias: np.ndarray  # [classes]

    @classmethod
    def fit(
        cls, teacher: Teacher, pool: np.ndarray, examples: Examples, task: TrainableTask
    ) -> Self:
        features = features_of(teacher, pool, examples.texts)
        return cls(teacher, pool, *task.fit_probe(features, examples))

    def score(self, texts: list[str]) -> np.ndarray:
        return self.score_features(features_of(self.teacher, self.pool, texts))

    def score_features(self, features: np.ndarray) -> np.ndarray:
        """Return the scores, [texts, classes], for what `features_of` gave with the same pool."""
        return features @ self.kernel + self.bias


def rows_for_teacher(examples: Examples, task: TrainableTask, seed: int) -> Examples:
    spare = 1 - MOST_ROWS / len(examples.texts)
    if spare <= 0:
        return examples
    parts = split_rows(task.members(examples.targets), examples.groups, spare, seed)
    return examples.take(np.flatnonzero(parts != 0))


def features_of(teacher: Teacher, pool: np.ndarray, texts: list[str]) -> np.ndarray:
    """Return the `teacher`'s embeddings of the `texts`, moved towards their nearest in `pool`."""
    embeddings = teacher.embed(texts)
    if len(pool) < LEAST_POOL:
        return embeddings
    for start in range(0, len(texts), TEXTS_AT_ONCE):
        own = embeddings[start : start + TEXTS_AT_ONCE]
        nearest = np.argpartition(own @ pool.T, -NEIGHBOURS, axis=1)[:, -NEIGHBOURS:]
        own[:] = normalize(own + normalize(pool[nearest].sum(axis=1)))
    return embeddings
