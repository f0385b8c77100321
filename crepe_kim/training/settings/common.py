"""The settings that both classifiers have."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar, Literal

import numpy as np
from pydantic import Field, NonNegativeInt, PositiveInt

from crepe_kim.errors import InputError
from crepe_kim.text.tokenizers import Tokenizer
from crepe_kim.training.data import TrainingData
from crepe_kim.training.settings.declaration import (
    FilePath,
    NonNegative,
    Positive,
    Role,
    Share,
    declared,
    setting,
)
from crepe_kim.training.teachers import Teacher, open_teacher, recorded_name

Monitor = Literal["val_accuracy", "val_macro_f1", "val_micro_f1", "val_loss", "accuracy", "loss"]
Schedule = Literal["constant", "halving", "linear", "plateau"]


@dataclass(kw_only=True, eq=False, repr=False)
class Settings:
    network: str | Callable[..., Any] | None = setting(
        None, "Your own builder: a function, or `FILE.py:FUNCTION`.", external=True
    )
    dropout: Share = setting(
        0.5, "Before Kim's output, or after each of Crepe's hidden dense layers.", Role.NETWORK
    )
    lowercase: bool = setting(True, "Whether texts are put in lower case.")
    ngrams: bool = setting(False, "Whether a linear model stands beside the CNN.", Role.PROTOCOL)
    max_ngrams: PositiveInt = setting(
        300_000, "The most n-grams. It also keeps at most 15 million weights.", Role.PROTOCOL
    )
    min_groups: PositiveInt = setting(
        2, "A word or n-gram is kept only if so many groups of rows have it.", Role.PROTOCOL
    )

    epochs: PositiveInt | None = setting(None, "Passes over the rows. `None` follows a rule.")
    batch_size: PositiveInt = setting(50, "Rows in each step.")
    fill_last_batch: bool = setting(False, "Fill an epoch's last batch with repeats, as Kim does.")
    steps_per_epoch: PositiveInt | None = setting(None, "Steps in an epoch, in place of one pass.")
    balanced_sampling: bool = setting(False, "Draw a class uniformly, then a row of it.")
    group_by_length: bool = setting(False, "Rows of similar length for their class share a batch.")
    class_weight: Literal["balanced"] | dict[Any, NonNegative] | None = setting(
        None, 'A weight for each label, or `"balanced"`.'
    )
    thesaurus: FilePath | None = setting(
        None, "A MyThes file. The CNN's rows get new synonyms in each epoch.", external=True
    )

    teacher: Any = setting(
        None,
        "A sentence encoder that helps in training: a Hugging Face name, a folder or an object.",
        Role.PROTOCOL,
        external=True,
    )

    min_confidence: Annotated[float, Field(ge=0, le=1)] | None = setting(
        None, "The saved model gives no answer below this confidence.", Role.PROTOCOL
    )
    target_accuracy: Annotated[float, Field(gt=0, lt=1)] | None = setting(
        None, "Choose `min_confidence` so that this share of answers is right.", Role.PROTOCOL
    )
    out_of_scope: str | int | float | None = setting(
        None, "The label of rows that belong to no class. They choose the threshold.", Role.PROTOCOL
    )

    optimizer: Literal["adadelta", "sgd", "adam", "adamw"] = setting("adam", "The update rule.")
    learning_rate: Positive | None = setting(None, "`None` is the optimiser's usual rate.")
    momentum: Share = setting(0.9, "For SGD.")
    weight_decay: NonNegative | None = setting(None, "Decoupled. `None` is the optimiser's usual.")
    schedule: Schedule | None = setting(
        None, "How the rate falls. `None` is the optimiser's usual."
    )
    warmup_fraction: Share | None = setting(
        None, "The share of steps in which a linear rate rises."
    )
    halving_steps: PositiveInt = setting(15_000, "Steps between two halvings of the rate.")

    validation_fraction: Share = setting(
        0.1, "The share of rows held out, unless validation rows are given.", Role.PROTOCOL
    )
    group_copies: bool = setting(
        True, "Keep copies and near-copies of a text on one side of every split.", Role.PROTOCOL
    )
    checkpoint_monitor: Monitor | None = setting(
        "val_accuracy", "Chooses the epoch that is kept. `None` keeps the last.", Role.PROTOCOL
    )
    stopping_monitor: Monitor = setting("val_accuracy", "What early stopping watches.")
    stopping_patience: PositiveInt | None = setting(None, "Stop after so many epochs without gain.")
    plateau_monitor: Monitor = setting("val_accuracy", "What the plateau schedule watches.")
    plateau_patience: PositiveInt = setting(2, "Epochs without gain before the rate falls.")
    plateau_factor: Annotated[float, Field(gt=0, lt=1)] = setting(0.2, "What it is multiplied by.")

    precision: Literal["float32", "mixed_float16", "mixed_bfloat16"] = setting(
        "float32", "Mixed precision runs on the plain engine."
    )
    random_state: NonNegativeInt | np.random.RandomState | None = setting(
        0,
        "On a CPU, a seed and a number of threads give one result. `None` draws a seed.",
        Role.PROTOCOL,
    )
    engine: Literal["auto", "fast", "plain"] = setting(
        "auto", "Whether the CNN runs through its fast form or its Keras layers.", Role.DISPLAY
    )
    mirrored: bool = setting(False, "Spread one fit over all of a machine's GPUs.", Role.DISPLAY)
    tensorboard_dir: FilePath | None = setting(
        None, "Where TensorBoard's logs go.", Role.DISPLAY, external=True
    )
    weighted_scores: bool = setting(
        False, "Add each epoch's weighted precision, recall and F1 to the history.", Role.DISPLAY
    )
    verbose: NonNegativeInt | bool = setting(
        0, "1 shows a progress bar, and 2 also each epoch's scores.", Role.DISPLAY
    )

    # What Adam does where learning_rate and schedule are None. Each network has its own.
    adam_defaults: ClassVar[tuple[float, Schedule]] = (0.001, "constant")

    @property
    def variant_in_use(self) -> str:
        """Which of its paper's networks this is."""
        raise NotImplementedError

    def epochs_for(self, data: TrainingData) -> int:
        """Return how many epochs a fit on the prepared `data` takes."""
        return int(self.epochs or self._usual_epochs(data))

    def make_tokenizer(self) -> Tokenizer:
        """Return the tokeniser that the settings describe."""
        raise NotImplementedError

    def _usual_epochs(self, data: TrainingData) -> int:
        raise NotImplementedError

    def check_settings(self) -> None:
        """Raise an `InputError` for the first setting that cannot be used."""
        for name, found in declared(self).items():
            found.check(getattr(self, name))
        if self.min_confidence and self.target_accuracy:
            raise InputError("min_confidence and target_accuracy both set the threshold; keep one.")

    def open_teacher(self) -> Teacher | None:
        """Return the teacher that the settings name, if any. It is opened once."""
        return None if self.teacher is None else open_teacher(self.teacher)

    def portable_settings(self) -> dict[str, Any]:
        """Return the settings as JSON holds them, with files reduced to their names."""
        settings = sorted(declared(self).items())
        portable = {name: found.portable(getattr(self, name)) for name, found in settings}
        return portable | {"teacher": recorded_name(self.teacher)}
