"""Training a CNN from one epoch to another, through Keras's `fit`."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, cast

import keras
import tensorflow as tf
from keras.callbacks import Callback, LambdaCallback

from crepe_kim.models.heads import with_head
from crepe_kim.progress import Progress
from crepe_kim.quiet import RETRACING, not_logging
from crepe_kim.runtime.parts import Part
from crepe_kim.training.cnn.callbacks import (
    History,
    KeepCheckpoint,
    Logs,
    SeedDropout,
    ShowEpochs,
    StopOnNaN,
)
from crepe_kim.training.cnn.checkpoint import Checkpoint
from crepe_kim.training.cnn.compiling import compile_network
from crepe_kim.training.cnn.custom_network import warn_of_nan_or_padding
from crepe_kim.training.cnn.feeds import Feeds
from crepe_kim.training.cnn.monitoring import (
    kept_epoch,
    monitors_for,
    refuse_rate_setters,
    sees_batches,
)
from crepe_kim.training.cnn.networks import NetworkSpec
from crepe_kim.training.cnn.part import Cnn, build_cnn
from crepe_kim.training.part_fitter import PartFitter
from crepe_kim.training.rows.data import TrainingData
from crepe_kim.training.settings import CnnSettings

log = logging.getLogger(__name__)


@dataclass
class CnnFitter(PartFitter):
    """Trains a CNN from fresh weights on each split.

    Attributes:
        spec: The network.
        settings: How it is trained.
        epochs: How many the learning rate's schedule spans, which is the same for every split.
        callbacks: A user's, which watch only the CNN that is kept.
        checkpoint: What saves and restores the epochs of that one.
        curves: The first fold's validation scores for each epoch, once it has been trained.
    """

    spec: NetworkSpec
    settings: CnnSettings
    epochs: int
    callbacks: Sequence[Callback] = ()
    checkpoint: Checkpoint | None = None
    curves: dict[str, list[float]] | None = None

    name = "cnn"
    is_quick = False

    def fit(self, data: TrainingData, progress: Progress, *, is_fold: bool = False) -> Cnn:
        cnn = build_cnn(self.spec, self.settings, data)
        if not is_fold:
            return self.train(cnn, data, progress)

        unwatched = CnnFitter(self.spec, self.settings, self.epochs)
        if self.curves is not None:  # only the first fold's epochs are scored
            return unwatched.train(cnn, data, progress, is_fold=True, validate=False)

        # After folds, the CNN that is kept has no validation rows, so it takes these curves.
        cnn = unwatched.train(cnn, data, progress, is_fold=True)
        history = cnn.record["history"]
        self.curves = {name: history[name] for name in history if name.startswith("val_")}
        return cnn

    def record(self, part: Part) -> dict[str, Any]:
        return cast(Cnn, part).record

    def train(
        self,
        cnn: Cnn,
        data: TrainingData,
        progress: Progress,
        *,
        span: tuple[int, int | None] = (0, None),
        is_fold: bool = False,
        validate: bool = True,
    ) -> Cnn:
        """Train a CNN's Keras model in place.

        Args:
            cnn: What `build_cnn` made for the same settings and `data`.
            data: The rows to train on, and any to validate on.
            progress: Where to show it.
            span: How many epochs are done, and the last one to run now, if not all.
            is_fold: Whether to keep the last epoch whatever its score, and write no log.
            validate: Whether to score the validation rows after each epoch.

        Returns:
            The CNN, with its history and the epoch that was kept.
        """
        refuse_rate_setters(self.callbacks, self.settings)
        feeds = Feeds(cnn, self.settings, data)
        network = compile_network(
            cnn,
            self.settings,
            data,
            total_steps=self.epochs * feeds.steps,
            steps_done=span[0] * feeds.steps,
            one_step_a_call=any(map(sees_batches, self.callbacks)),
        )

        first_epoch, last_epoch = self._epochs_left(*span)
        feeds.epoch.assign(first_epoch)
        rows = feeds.training(network)
        if validate and data.validation:
            rows |= feeds.validation(network, data.validation)

        history = History()
        monitors = [] if is_fold else monitors_for(self.settings, data)
        callbacks = self._all_callbacks(feeds, data.seed, [*monitors, history])
        callbacks.append(ShowEpochs(progress, "Weighing the parts" if is_fold else None))
        with cnn.model.distribute_strategy.scope(), not_logging(tf.get_logger(), RETRACING):
            network.fit(
                **rows,
                initial_epoch=first_epoch,
                epochs=last_epoch,
                callbacks=callbacks,
                shuffle=False,
                verbose=0,
            )

        if cnn.spec.custom:
            warn_of_nan_or_padding(cnn.spec.custom, cnn.model, cnn.encoder, data.train.texts)
        outcome = {
            "history": history.history,
            "best_epoch": kept_epoch(monitors, history.epochs_done),
            "resolved": cnn.record["resolved"] | {"epochs": self.epochs},
        }
        return replace(cnn, model=self._on_one_device(cnn, data), record=cnn.record | outcome)

    def _epochs_left(self, epochs_done: int, last_epoch: int | None) -> tuple[int, int]:
        """Return Keras's `initial_epoch` and `epochs`, without what the checkpoint has done."""
        last_epoch = last_epoch or self.epochs
        if not self.checkpoint or not self.checkpoint.epochs_done:
            return epochs_done, last_epoch
        log.info("Resuming after epoch %d.", self.checkpoint.epochs_done)
        if self.checkpoint.stopped_early:  # no epoch runs, but the best weights are restored
            return last_epoch, last_epoch
        return self.checkpoint.epochs_done, last_epoch

    def _all_callbacks(self, feeds: Feeds, seed: int, monitors: list[Callback]) -> list[Callback]:
        """Put the `monitors` among the callbacks that every run has, and the user's."""

        def add_curves(epoch: int, logs: Logs) -> None:
            for name, curve in (self.curves or {}).items():
                logs[name] = curve[epoch]

        feeding = LambdaCallback(
            on_epoch_begin=lambda epoch, _: feeds.epoch.assign(epoch), on_epoch_end=add_curves
        )
        callbacks = [feeding, SeedDropout(seed), StopOnNaN(), *monitors, *self.callbacks]
        if self.checkpoint:  # last, since it restores callbacks that reset themselves
            return [*callbacks, KeepCheckpoint(self.checkpoint, callbacks)]
        return callbacks

    def _on_one_device(self, cnn: Cnn, data: TrainingData) -> keras.Model:
        """Return the trained model with one copy of its weights, as prediction and export need."""
        if not self.settings.mirrored:
            return cnn.model
        model = with_head(cnn.spec.build(cnn.record["architecture"]), data.task.activation)
        model.set_weights(cnn.model.get_weights())
        return model
