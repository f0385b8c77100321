"""From settings to an optimiser and callbacks."""

from dataclasses import dataclass
from pathlib import Path

import keras

from crepe_kim.training import callbacks, optimizers, schedules
from crepe_kim.training.settings import Settings
from crepe_kim.training.settings.common import Schedule


@dataclass(frozen=True)
class RateRecipe:
    """The settings that an optimiser has usual values for."""

    learning_rate: float
    schedule: Schedule
    warmup_fraction: float = 0.0
    weight_decay: float = 0.0


def rate_recipe(settings: Settings) -> RateRecipe:
    """Return the `settings`' own values, and the optimiser's usual ones where they are None."""
    usual = {
        "adadelta": RateRecipe(1.0, "constant"),
        "sgd": RateRecipe(0.01, "halving"),
        "adam": RateRecipe(*settings.adam_defaults),
        "adamw": RateRecipe(0.001, "linear", warmup_fraction=0.1, weight_decay=0.01),
    }[settings.optimizer]
    return RateRecipe(
        float(settings.learning_rate or usual.learning_rate),
        settings.schedule or usual.schedule,
        float(
            usual.warmup_fraction if settings.warmup_fraction is None else settings.warmup_fraction
        ),
        float(usual.weight_decay if settings.weight_decay is None else settings.weight_decay),
    )


def make_optimizer(settings: Settings, total_steps: int) -> keras.optimizers.Optimizer:
    """Return the optimiser that the `settings` describe, for a run of `total_steps`."""
    recipe = rate_recipe(settings)
    rate: optimizers.Rate = recipe.learning_rate
    if recipe.schedule == "halving":
        rate = schedules.halving(recipe.learning_rate, settings.halving_steps)
    elif recipe.schedule == "linear":
        warmup_steps = round(recipe.warmup_fraction * total_steps)
        rate = schedules.WarmupLinearDecay(recipe.learning_rate, total_steps, warmup_steps)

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


def make_callbacks(
    settings: Settings, *, majority_share: float, validated: bool
) -> list[keras.callbacks.Callback]:
    """Make the callbacks that the settings ask for.

    Args:
        settings: A classifier's.
        majority_share: The accuracy of always answering the commonest class.
        validated: Whether there are validation rows. If not, what would watch them is left out.

    Returns:
        The callbacks, in the order in which they must run.
    """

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
        chosen.append(
            keras.callbacks.TensorBoard(
                str(Path(settings.tensorboard_dir).expanduser()), write_graph=False
            )
        )
    return chosen
