"""Models that train on some of the rows, to show what each part is worth on the others."""

from dataclasses import dataclass, replace
from functools import reduce
from typing import Any, TypeVar

import numpy as np
from scipy.sparse import csr_array

from crepe_kim.errors import InputError
from crepe_kim.quiet import unspoken
from crepe_kim.training.architectures import Architecture
from crepe_kim.training.data import TrainingData
from crepe_kim.training.examples import Examples
from crepe_kim.training.fit import fit_network
from crepe_kim.training.ngram_fits import NgramFits
from crepe_kim.training.progress import Progress
from crepe_kim.training.settings import Settings
from crepe_kim.training.splitting import split_rows
from crepe_kim.training.trained import TrainedModel
from crepe_kim.training.untrained import untrained_model

FOLDS = 3
AnySettings = TypeVar("AnySettings", bound=Settings)


@dataclass(frozen=True, eq=False)
class HeldOutScores:
    """What the parts make of rows that they did not train on."""

    examples: Examples
    parts: dict[str, np.ndarray]  # [rows, classes]

    def followed_by(self, other: "HeldOutScores") -> "HeldOutScores":
        parts = {name: np.vstack([own, other.parts[name]]) for name, own in self.parts.items()}
        return HeldOutScores(self.examples.followed_by(other.examples), parts)

    def take(self, rows: np.ndarray) -> "HeldOutScores":
        parts = {name: scores[rows] for name, scores in self.parts.items()}
        return HeldOutScores(self.examples.take(rows), parts)


@dataclass(frozen=True, eq=False)
class Rehearsal:
    model: TrainedModel
    train: Examples
    scores: HeldOutScores


def pooled(scores: list[HeldOutScores]) -> HeldOutScores:
    return reduce(HeldOutScores.followed_by, scores)


def folds_of(data: TrainingData) -> list[tuple[Examples, Examples]]:
    """Pairs of (training, held-out) rows, which together hold out nearly every training row."""
    if data.is_ordered:
        return []
    members = csr_array(data.task.members(data.train.targets))
    try:
        folds = split_rows(members, data.train.groups, FOLDS, data.seed)
    except InputError:  # too few rows
        return []
    sides = ((folds != fold, folds == fold) for fold in range(FOLDS))
    return [
        (data.train.take(np.flatnonzero(kept)), data.train.take(np.flatnonzero(held)))
        for kept, held in sides
    ]


def rehearse(
    architecture: Architecture,
    settings: Settings,
    data: TrainingData,
    splits: list[tuple[Examples, Examples]],
    ngrams: NgramFits,
    progress: Progress,
) -> list[Rehearsal]:
    """Each trains to its last epoch, so that its held-out rows have chosen nothing."""
    settings = unwatched(settings, mirrored=False, verbose=0)
    rehearsals = []
    for number, (train, held) in enumerate(splits, 1):
        own = replace(data, train=train, validation=None, unlabelled=[])
        title = f"Weighing the parts ({number} of {len(splits)})"
        with unspoken():  # the real fit says the same of the data
            model = untrained_model(architecture, settings, own)
            epochs = settings.epochs_for(own)
            fit_network(
                model.parts.cnn, own, settings, epochs=epochs, progress=progress, title=title
            )
            model = ngrams.added_to(model, own)
        scores = HeldOutScores(held, model.parts.score(held.texts, once=True)[0])
        rehearsals.append(Rehearsal(model, train, scores))
    return rehearsals


def unwatched(settings: AnySettings, **changes: Any) -> AnySettings:
    """For training beside the epochs of record: it writes no logs, and keeps its last epoch."""
    changed = object.__new__(type(settings))  # not `copy`, which would save an estimator's model
    unused = dict.fromkeys(["tensorboard_dir", "checkpoint_monitor", "stopping_patience"])
    vars(changed).update(vars(settings) | unused | changes)
    return changed
