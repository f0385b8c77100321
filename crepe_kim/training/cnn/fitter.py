"""The CNN's place in a fit."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, cast

import keras

from crepe_kim.progress import Progress
from crepe_kim.runtime.predictor import Part
from crepe_kim.training.cnn.checkpoint import Checkpoint
from crepe_kim.training.cnn.epochs import train_cnn
from crepe_kim.training.cnn.networks import NetworkSpec
from crepe_kim.training.cnn.part import Cnn, build_cnn
from crepe_kim.training.part_fitter import PartFitter
from crepe_kim.training.rows.data import TrainingData
from crepe_kim.training.settings import CnnSettings


@dataclass
class CnnFitter(PartFitter):
    """Trains a CNN from fresh weights on each split.

    Attributes:
        spec: The network.
        settings: How it is trained.
        epochs: How many, which is the same for every split.
        callbacks: A user's, which watch only the CNN that is kept.
        checkpoint: What saves and restores the epochs of that one.
        curves: The first fold's validation scores for each epoch, once it has been trained.
    """

    spec: NetworkSpec
    settings: CnnSettings
    epochs: int
    callbacks: Sequence[keras.callbacks.Callback] = ()
    checkpoint: Checkpoint | None = None
    curves: dict[str, list[float]] | None = None

    name = "cnn"
    is_quick = False

    def fit(self, data: TrainingData, progress: Progress, *, is_fold: bool = False) -> Cnn:
        cnn = build_cnn(self.spec, self.settings, data)
        if not is_fold:
            return train_cnn(
                cnn,
                self.settings,
                data,
                self.epochs,
                progress,
                callbacks=self.callbacks,
                checkpoint=self.checkpoint,
                curves=self.curves,
            )
        # After folds, the CNN that is kept has no validation rows, so it takes these curves.
        is_first = self.curves is None
        cnn = train_cnn(
            cnn, self.settings, data, self.epochs, progress, is_fold=True, validate=is_first
        )
        if is_first:
            history = cnn.record["history"]
            self.curves = {name: history[name] for name in history if name.startswith("val_")}
        return cnn

    def record(self, part: Part) -> dict[str, Any]:
        return cast(Cnn, part).record
