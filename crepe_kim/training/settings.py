"""The settings that say how a network is trained, whichever network it is."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, fields
from functools import cache
from typing import Annotated, Any, ClassVar, Literal, get_type_hints

import numpy as np
from pydantic import ConfigDict, Field, NonNegativeInt, PositiveInt, TypeAdapter, ValidationError

from crepe_kim.errors import InputError

Share = Annotated[float, Field(ge=0, lt=1)]
Positive = Annotated[float, Field(gt=0, allow_inf_nan=False)]
NonNegative = Annotated[float, Field(ge=0, allow_inf_nan=False)]
FilePath = str | os.PathLike
Monitor = Literal["val_accuracy", "val_macro_f1", "val_loss", "accuracy", "loss"]
Schedule = Literal["constant", "halving", "linear", "plateau"]


@dataclass(kw_only=True, eq=False, repr=False)
class TrainingSettings:
    """docs/settings.md describes each."""

    epochs: PositiveInt | None = None
    batch_size: PositiveInt = 50
    fill_last_batch: bool = False
    steps_per_epoch: PositiveInt | None = None
    balanced_sampling: bool = False
    group_by_length: bool = False
    class_weight: Literal["balanced"] | dict[Any, NonNegative] | None = None

    optimizer: Literal["adadelta", "sgd", "adam", "adamw"] = "adam"
    learning_rate: Positive | None = None
    momentum: Share = 0.9
    weight_decay: NonNegative | None = None
    schedule: Schedule | None = None
    warmup_fraction: Share | None = None
    halving_steps: PositiveInt = 15_000

    validation_fraction: Share = 0.1
    checkpoint_monitor: Monitor | None = "val_accuracy"
    stopping_monitor: Monitor = "val_accuracy"
    stopping_patience: PositiveInt | None = None
    plateau_monitor: Monitor = "val_accuracy"
    plateau_patience: PositiveInt = 2
    plateau_factor: Annotated[float, Field(gt=0, lt=1)] = 0.2

    engine: Literal["auto", "fast", "plain"] = "auto"
    mirrored: bool = False
    precision: Literal["float32", "mixed_float16", "mixed_bfloat16"] = "float32"
    tensorboard_dir: FilePath | None = None
    random_state: NonNegativeInt | None = 0
    verbose: NonNegativeInt | bool = 0

    # What Adam does where learning_rate and schedule are None. Each network has its own.
    adam_defaults: ClassVar[tuple[float, Schedule]] = (0.001, "constant")

    def check_settings(self) -> None:
        """Hold every setting to its annotation."""
        settings_class: type = type(self)
        for name, adapter in _adapters(settings_class).items():
            value = getattr(self, name)
            try:
                adapter.validate_python(builtin(value), strict=True)
            except ValidationError as error:
                reasons = (
                    found["msg"].removeprefix("Input should be ") for found in error.errors()
                )
                expected = ", or ".join(dict.fromkeys(reasons))
                raise InputError(
                    f"{name} cannot be {value!r:.60}; it must be {expected}."
                ) from None


def builtin(value: Any) -> Any:
    """A setting in Python's own types: searches hand out NumPy's, and tuples come back as lists."""
    if isinstance(value, np.generic | np.ndarray):
        return value.tolist()
    if isinstance(value, dict):
        return {builtin(key): builtin(item) for key, item in value.items()}
    if isinstance(value, Sequence) and not isinstance(value, str | bytes):
        return [builtin(item) for item in value]
    return value


@cache
def _adapters(settings_class: type) -> dict[str, TypeAdapter]:
    hints = get_type_hints(settings_class, include_extras=True)
    config = ConfigDict(arbitrary_types_allowed=True)
    return {
        field.name: TypeAdapter(hints[field.name], config=config)
        for field in fields(settings_class)
    }
