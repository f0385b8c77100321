"""Callbacks that decide which epoch is kept, when the rate falls and when training stops."""

import math
import warnings
from typing import Any

import keras
import numpy as np

from crepe_kim.errors import DataWarning, InputError, require_choice
from crepe_kim.models.seeds import Stream, generator, layer_seeds
from crepe_kim.progress import Progress
from crepe_kim.storage import StrPath, atomic_file
from crepe_kim.training.cnn.checkpoint import Checkpoint

Logs = dict[str, float]
CLEARLY_ABOVE = 0.02  # the share of the majority class's mistakes that a model must avoid
LOPSIDED = 0.8  # a majority class with this share makes the others rare
# Keras's names for two kinds of variable. It does not promise them, so test_callbacks.py pins them.
FROZEN_VECTORS = "embeddings"
SEED_STATE = "seed_generator_state"


def mode_of(monitor: str) -> str:
    """Return "min" if the score that `monitor` names should fall, and else "max"."""
    return "min" if monitor.endswith("loss") else "max"


def changing_weights(model: keras.Model) -> list[keras.Variable]:
    """Return the weights of `model` that training can change, the trainable ones first."""
    # A normalisation's averages change too. Frozen vectors do not, and are too large to copy.
    others = [weight for weight in model.non_trainable_weights if weight.name != FROZEN_VECTORS]
    return [*model.trainable_weights, *others]


class BestModel(keras.callbacks.Callback):
    """Ends training with the best epoch's weights. A later epoch wins a tie, as in Kim's code.

    Args:
        monitor: The score that is watched. A loss should fall, and any other rise.
        path: If given, each new best is also saved there, whole or not at all.
    """

    def __init__(self, monitor: str = "val_accuracy", path: StrPath | None = None) -> None:
        super().__init__()
        self.monitor = monitor
        self.path = path
        self.best: float | None = None
        self.best_epoch: int | None = None
        self.best_weights: list[np.ndarray] = []

    def on_epoch_end(self, epoch: int, logs: Logs) -> None:
        require_choice("monitor", self.monitor, logs)
        current = float(logs[self.monitor])
        sign = -1 if mode_of(self.monitor) == "min" else 1
        if self.best is not None and not sign * current >= sign * self.best:  # NaN is no gain
            return
        self.best = current
        self.best_epoch = epoch
        self.best_weights = [weight.numpy() for weight in changing_weights(self.model)]
        if self.path is not None:
            self._save(self.path)

    def _save(self, path: StrPath) -> None:
        with atomic_file(path) as draft:
            if draft.name.endswith(".weights.h5"):
                self.model.save_weights(draft)
            else:
                self.model.save(draft)

    def on_train_end(self, logs: Logs | None = None) -> None:
        for weight, best in zip(changing_weights(self.model), self.best_weights, strict=False):
            weight.assign(best)


class SlowStart(keras.callbacks.Callback):
    """Knows whether the model has yet beaten the majority class, and warns if it is slow to.

    Args:
        majority_share: The accuracy of always answering the commonest class.
        monitor: The accuracy that is watched.
        warn: False for a model that is to catch a rare class at the expense of its accuracy.
    """

    def __init__(
        self, majority_share: float, monitor: str = "val_accuracy", *, warn: bool = True
    ) -> None:
        super().__init__()
        self.majority_share = majority_share
        self.monitor = monitor
        self.warn = warn
        self.over = False  # whether the slow start has ended

    def on_epoch_end(self, epoch: int, logs: Logs) -> None:
        require_choice("monitor", self.monitor, logs)
        gain = logs[self.monitor] - self.majority_share
        if gain > CLEARLY_ABOVE * (1 - self.majority_share) + 1e-6:
            self.over = True
        if epoch == 1 and self.warn and not self.over:
            remedy = "it may need more rows, more epochs or another rate"
            if self.majority_share >= LOPSIDED:
                remedy = "the others are rare, so set target_recall or class_weight to catch them"
            warnings.warn(
                f"After two epochs the CNN is no better than the majority class "
                f"({self.majority_share:.1%} by its {self.monitor}); {remedy}.",
                DataWarning,
                stacklevel=2,
            )


class _AfterSlowStart(keras.callbacks.Callback):
    """Keeps a Keras callback from seeing the epochs of a slow start."""

    mode: str  # Keras's class sets it

    def __init__(
        self,
        monitor: str = "val_loss",
        *args: Any,
        slow_start: SlowStart | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(monitor, *args, **kwargs)
        if self.mode == "auto":
            self.mode = mode_of(monitor)
        self.slow_start = slow_start

    def on_epoch_end(self, epoch: int, logs: Logs | None = None) -> None:
        if self.slow_start is None or self.slow_start.over:
            super().on_epoch_end(epoch, logs)


class EarlyStopping(_AfterSlowStart, keras.callbacks.EarlyStopping):
    """Keras's, except that it counts no epoch of a slow start.

    Args:
        monitor: The score that is watched.
        slow_start: A `SlowStart`, which must stand before this in the list of callbacks.
        *args, **kwargs: Keras's own arguments, such as `patience` and `mode`.
    """


class ReduceLROnPlateau(_AfterSlowStart, keras.callbacks.ReduceLROnPlateau):
    """Keras's, except that it counts no epoch of a slow start.

    Args:
        monitor: The score that is watched.
        slow_start: A `SlowStart`, which must stand before this in the list of callbacks.
        *args, **kwargs: Keras's own arguments, such as `patience` and `mode`.
    """


class History(keras.callbacks.Callback):
    """Each epoch's scores and closing learning rate, in a form that outlasts a resume."""

    def __init__(self) -> None:
        super().__init__()
        self.history: dict[str, list[float]] = {}
        self.epochs_done = 0

    def on_epoch_end(self, epoch: int, logs: Logs) -> None:
        self.epochs_done = epoch + 1
        rate = keras.ops.convert_to_numpy(self.model.optimizer.learning_rate)
        scores = {**logs, "learning_rate": rate}
        # A resumed run may show other scores. One that an epoch lacks would be out of step.
        earlier = self.history or {name: [] for name in scores}
        self.history = {
            name: [*values, float(scores[name])]
            for name, values in earlier.items()
            if name in scores
        }


class KeepCheckpoint(keras.callbacks.Callback):
    """Restores the `checkpoint` when training begins, and saves it after each epoch.

    Args:
        checkpoint: Where the run is kept.
        others: The callbacks whose memories are kept with the weights and the optimiser.
    """

    def __init__(self, checkpoint: Checkpoint, others: list[keras.callbacks.Callback]) -> None:
        super().__init__()
        self.checkpoint = checkpoint
        self.others = others

    def on_train_begin(self, logs: Logs | None = None) -> None:
        self.variables = [*changing_weights(self.model), *self.model.optimizer.variables]
        self.checkpoint.restore(self.variables, self.others)

    def on_epoch_end(self, epoch: int, logs: Logs | None = None) -> None:
        self.checkpoint.save(self.variables, self.others, epoch, self.model.stop_training)


class SeedDropout(keras.callbacks.Callback):
    """Makes an epoch's dropout masks depend on `seed` and the epoch's number alone."""

    def __init__(self, seed: int) -> None:
        super().__init__()
        self.seed = seed

    def on_epoch_begin(self, epoch: int, logs: Logs | None = None) -> None:
        seeds = layer_seeds(generator(self.seed, Stream.DROPOUT, epoch))
        for variable in self.model.variables:
            if variable.name == SEED_STATE:
                variable.assign([next(seeds), 0])


class StopOnNaN(keras.callbacks.Callback):
    """Raises an `InputError` as soon as a loss is not finite."""

    def on_train_batch_end(self, batch: int, logs: Logs) -> None:
        self._check(logs["loss"])

    def on_epoch_end(self, epoch: int, logs: Logs) -> None:
        self._check(logs.get("val_loss", 0.0))

    def _check(self, loss: float) -> None:
        if not math.isfinite(loss):
            raise InputError(f"Training stopped: the loss became {loss}; lower learning_rate.")


class ShowEpochs(keras.callbacks.Callback):
    """Shows training in a `Progress`. Epochs that have a `title` do not show their scores."""

    def __init__(self, shown: Progress, title: str | None = None) -> None:
        super().__init__()
        self.shown = shown
        self.title = title

    def on_train_begin(self, logs: Logs | None = None) -> None:
        total_steps = self.params["epochs"] * self.params["steps"]
        self.shown.begin(self.title or "Training the CNN", total_steps)

    def on_epoch_begin(self, epoch: int, logs: Logs | None = None) -> None:
        self.steps_before = epoch * self.params["steps"]

    def on_train_batch_end(self, batch: int, logs: Logs | None = None) -> None:
        self.shown.advance(completed=self.steps_before + batch + 1)

    def on_epoch_end(self, epoch: int, logs: Logs) -> None:
        if self.title:
            return
        title = f"Epoch {epoch + 1}/{self.params['epochs']}"
        scores = [f"{name} {value:.3f}" for name, value in logs.items() if name != "learning_rate"]
        watched = [score for score in scores if "accuracy" in score][-1:]  # validation's, if any
        self.shown.advance(description="  ".join([title, *watched]))
        self.shown.say("  ".join([title, *scores]))
