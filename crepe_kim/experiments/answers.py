"""A model's answers beside the true labels, row by row, which is what a paired test needs."""

import base64
import json
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from crepe_kim.experiments import significance
from crepe_kim.reports.result import NO_ANSWER
from crepe_kim.runtime.predictor import Predictions
from crepe_kim.runtime.tasks import Label


def given_labels(predictions: Predictions) -> list[list[Label]]:
    """List each text's labels. A refusal is the out-of-scope label if there is one, else wrong."""
    task = predictions.task
    given = [task.classes[row].tolist() for row in task.chosen(predictions.scores)]
    refusal = getattr(task, "out_of_scope", None)
    for row in np.flatnonzero(~predictions.answered):
        given[row] = [NO_ANSWER if refusal is None else refusal]
    return given


def as_list(labels: Label | Sequence[Label]) -> list[Label]:
    return (
        list(labels) if isinstance(labels, Sequence) and not isinstance(labels, str) else [labels]
    )


@dataclass(frozen=True)
class Answers:
    """For each row, the names of its `true` labels and of those that it was `given`."""

    true: list[list[str]]
    given: list[list[str]]

    @cached_property
    def counts(self) -> np.ndarray:
        """[rows, 2]: the labels rightly given, and the given plus the true ones."""
        pairs = zip(map(set, self.true), map(set, self.given), strict=True)
        return np.array([(len(true & given), len(true) + len(given)) for true, given in pairs])

    @property
    def right(self) -> np.ndarray:
        """Whether each row got exactly its labels."""
        right, both = self.counts.T
        return 2 * right == both

    @property
    def score(self) -> float:
        """Micro-F1, which with one label is the accuracy."""
        return float(significance.micro_f1(self.counts.sum(axis=0)))

    @property
    def marks(self) -> np.ndarray:
        """Each row's share in the score, which is their mean. With one label, 1 if right or 0."""
        counts, score = self.counts, self.score
        return score + (2 * counts[:, 0] - score * counts[:, 1]) / (counts[:, 1].mean() or 1)

    def pack(self) -> str:
        """About a byte for each row, as text."""
        return base64.b64encode(
            zlib.compress(json.dumps([self.true, self.given]).encode(), 9)
        ).decode()

    @classmethod
    def unpack(cls, packed: str) -> Self:
        return cls(*json.loads(zlib.decompress(base64.b64decode(packed))))


def paired_p_value(first: list[list[Answers]], second: list[list[Answers]]) -> float:
    """Test two models' runs [seeds, folds], which were scored on the same rows."""
    differences = [
        [b.marks - a.marks for a, b in zip(*folds, strict=True)]
        for folds in zip(first, second, strict=True)
    ]
    if len(differences[0]) == 1:
        return significance.p_value_over_rows(np.array(differences)[:, 0])
    by_fold = [[rows.mean() for rows in folds] for folds in differences]
    return significance.p_value_over_folds(np.array(by_fold))
