"""Which callbacks watch a CNN's epochs: those that its settings ask for, and a user's own."""

from collections.abc import Sequence
from pathlib import Path

import keras
from keras.callbacks import Callback

from crepe_kim.errors import InputError
from crepe_kim.training.cnn.callbacks import BestModel, EarlyStopping, ReduceLROnPlateau, SlowStart
from crepe_kim.training.rows.data import TrainingData
from crepe_kim.training.settings import CnnSettings

RATE_SETTERS = keras.callbacks.ReduceLROnPlateau, keras.callbacks.LearningRateScheduler


def monitors_for(settings: CnnSettings, data: TrainingData) -> list[Callback]:
    """Return the callbacks that the `settings` ask for and the `data` can feed, in their order."""

    def is_scored(monitor: str) -> bool:
        return bool(data.validation) or not monitor.startswith("val_")

    slow_start = _slow_start(settings, data)
    chosen: list[Callback] = [slow_start]
    checkpoint_monitor = settings.checkpoint_monitor_in_use
    if checkpoint_monitor and is_scored(checkpoint_monitor):
        chosen.append(BestModel(checkpoint_monitor))
    if settings.rate_recipe().schedule == "plateau" and is_scored(settings.plateau_monitor):
        plateau = ReduceLROnPlateau(
            settings.plateau_monitor,
            factor=settings.plateau_factor,
            patience=settings.plateau_patience,
            slow_start=slow_start,
        )
        chosen.append(plateau)
    if settings.stopping_patience and is_scored(settings.stopping_monitor):
        stopping = EarlyStopping(
            settings.stopping_monitor, patience=settings.stopping_patience, slow_start=slow_start
        )
        chosen.append(stopping)
    if settings.tensorboard_dir is not None:
        folder = Path(settings.tensorboard_dir).expanduser()
        chosen.append(keras.callbacks.TensorBoard(str(folder), write_graph=False))
    return chosen


def kept_epoch(monitors: Sequence[Callback], epochs_done: int) -> int:
    """Return the epoch, counted from 1, whose weights the `monitors` left in the model."""
    for monitor in monitors:
        if isinstance(monitor, BestModel) and monitor.best_epoch is not None:
            return monitor.best_epoch + 1
    return epochs_done


def refuse_rate_setters(callbacks: Sequence[Callback], settings: CnnSettings) -> None:
    """Raise an `InputError` if a callback would set a rate that already follows a schedule."""
    schedule = settings.rate_recipe().schedule
    sets_rate = any(isinstance(callback, RATE_SETTERS) for callback in callbacks)
    if sets_rate and schedule in ("linear", "halving"):
        raise InputError(f"A callback cannot change a {schedule} rate; set schedule='constant'.")


def sees_batches(callback: Callback) -> bool:
    """Return whether the `callback` overrides any hook that Keras calls around a batch."""
    for name in dir(Callback):
        if "_batch_" in name:
            # A `LambdaCallback`'s hook is a plain function, which has no `__func__`.
            hook = getattr(getattr(callback, name), "__func__", None)
            if hook is not getattr(Callback, name):
                return True
    return False


def _slow_start(settings: CnnSettings, data: TrainingData) -> SlowStart:
    watched_rows = data.validation or data.train
    monitor = "val_accuracy" if data.validation else "accuracy"
    # A model that is to catch a rare class may rightly be less accurate than the majority class.
    seeks_rare_class = settings.class_weight or settings.target_precision or settings.target_recall
    majority_share = data.task.majority_share(watched_rows.targets)
    return SlowStart(majority_share, monitor, warn=not seeks_rare_class)
