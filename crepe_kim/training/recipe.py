"""From settings to an optimiser, metrics and callbacks."""

from dataclasses import dataclass
from typing import Any

import keras

from crepe_kim.training import callbacks, optimizers, schedules
from crepe_kim.training.settings import Schedule, TrainingSettings


@dataclass(frozen=True)
class RateRecipe:
    rate: float
    schedule: Schedule
    warmup_fraction: float = 0.0
    weight_decay: float = 0.0


def rate_recipe(settings: TrainingSettings) -> RateRecipe:
    """The settings, with the optimiser's usual values where they are None."""
    usual = {
        "adadelta": RateRecipe(1.0, "constant"),
        "sgd": RateRecipe(0.01, "halving"),
        "adam": RateRecipe(*settings.adam_defaults),
        "adamw": RateRecipe(0.001, "linear", warmup_fraction=0.1, weight_decay=0.01),
    }[settings.optimizer]
    return RateRecipe(
        settings.learning_rate or usual.rate,
        settings.schedule or usual.schedule,
        usual.warmup_fraction if settings.warmup_fraction is None else settings.warmup_fraction,
        usual.weight_decay if settings.weight_decay is None else settings.weight_decay,
    )


def make_optimizer(settings: TrainingSettings, total_steps: int) -> keras.optimizers.Optimizer:
    recipe = rate_recipe(settings)
    rate: Any = float(recipe.rate)
    if recipe.schedule == "halving":
        rate = schedules.halving(rate, settings.halving_steps)
    elif recipe.schedule == "linear":
        warmup_steps = round(recipe.warmup_fraction * total_steps)
        rate = schedules.WarmupLinearDecay(rate, total_steps, warmup_steps)

    decay = recipe.weight_decay or None
    optimizer: keras.optimizers.Optimizer
    if settings.optimizer == "adadelta":
        optimizer = optimizers.Adadelta(rate, weight_decay=decay)
    elif settings.optimizer == "sgd":
        optimizer = optimizers.SGD(rate, float(settings.momentum), weight_decay=decay)
    else:
        optimizer = optimizers.Adam(rate, weight_decay=decay)
    if settings.precision == "mixed_float16":
        return keras.optimizers.LossScaleOptimizer(optimizer)
    return optimizer


class MacroF1(keras.metrics.F1Score):
    """For targets that are class numbers."""

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**{"average": "macro", "name": "macro_f1", **kwargs})

    def update_state(self, y_true: Any, y_pred: Any, sample_weight: Any = None) -> None:
        one_hot = keras.ops.one_hot(keras.ops.cast(y_true, "int32"), y_pred.shape[-1])
        super().update_state(one_hot, y_pred, sample_weight)


def make_metrics(settings: TrainingSettings) -> list[keras.Metric]:
    monitors = (settings.checkpoint_monitor, settings.stopping_monitor, settings.plateau_monitor)
    accuracy = keras.metrics.SparseCategoricalAccuracy(name="accuracy")
    return [accuracy, MacroF1()] if "val_macro_f1" in monitors else [accuracy]


def make_callbacks(
    settings: TrainingSettings, *, majority_share: float, validated: bool
) -> list[keras.callbacks.Callback]:
    """Without validation rows, a callback that would watch them is left out."""

    def available(monitor: str) -> bool:
        return validated or not monitor.startswith("val_")

    slow_start = callbacks.SlowStart(majority_share, "val_accuracy" if validated else "accuracy")
    chosen: list[keras.callbacks.Callback] = [slow_start]
    if settings.checkpoint_monitor and available(settings.checkpoint_monitor):
        chosen.append(callbacks.BestModel(settings.checkpoint_monitor))
    if rate_recipe(settings).schedule == "plateau" and available(settings.plateau_monitor):
        chosen.append(
            callbacks.ReduceLROnPlateau(
                settings.plateau_monitor,
                factor=settings.plateau_factor,
                patience=settings.plateau_patience,
                slow_start=slow_start,
            )
        )
    if settings.stopping_patience and available(settings.stopping_monitor):
        chosen.append(
            callbacks.EarlyStopping(
                settings.stopping_monitor,
                patience=settings.stopping_patience,
                slow_start=slow_start,
            )
        )
    if settings.tensorboard_dir is not None:
        chosen.append(keras.callbacks.TensorBoard(str(settings.tensorboard_dir), write_graph=False))
    return chosen
