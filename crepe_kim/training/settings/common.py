"""The settings of every classifier. Help, the manual and the resume check derive from these."""

import json
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar, Literal

import numpy as np
from pydantic import Field, NonNegativeInt, PositiveInt

from crepe_kim.errors import InputError
from crepe_kim.runtime.rules import WordRules
from crepe_kim.training.settings.declaration import (
    NonNegative,
    Role,
    Share,
    declared,
    setting,
)
from crepe_kim.training.teachers import Teacher, open_teacher, recorded_name

Target = Annotated[float, Field(gt=0, lt=1)]


@dataclass(kw_only=True, eq=False, repr=False)
class Settings:
    """The settings of every classifier."""

    kind: ClassVar[str]  # the model's name, on the command line and in a saved folder
    if_unrecorded: ClassVar[dict[str, Any]] = {}  # what a model that was saved without these had

    lowercase: bool = setting(True, "Whether texts are put in lower case.")
    ngrams: bool = setting(False, "Whether a linear model stands beside the CNN.", Role.PROTOCOL)
    max_ngrams: PositiveInt = setting(
        300_000, "The most n-grams. It also keeps at most 15 million weights.", Role.PROTOCOL
    )
    min_groups: PositiveInt = setting(
        2, "A word or n-gram is kept only if so many groups of rows have it.", Role.PROTOCOL
    )
    class_weight: Literal["balanced"] | dict[Any, NonNegative] | None = setting(
        None, 'A weight for each label, or `"balanced"`.'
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
    target_accuracy: Target | None = setting(
        None, "Choose `min_confidence` so that this share of answers is right.", Role.PROTOCOL
    )
    target_precision: dict[Any, Target] | None = setting(
        None, "By label, the share of the texts given it that must have it.", Role.PROTOCOL
    )
    target_recall: dict[Any, Target] | None = setting(
        None, "By label, the share of its texts that must be given it.", Role.PROTOCOL
    )
    out_of_scope: str | int | float | None = setting(
        None, "The label of rows that belong to no class. They choose the threshold.", Role.PROTOCOL
    )
    validation_fraction: Share = setting(
        0.1, "The share of rows held out, unless validation rows are given.", Role.PROTOCOL
    )
    group_copies: bool = setting(
        True,
        "Find copies and shared passages, and keep them on one side of a split.",
        Role.PROTOCOL,
    )
    merge_copies: bool = setting(
        True, "The copies of a text count as one row in the fit.", Role.PROTOCOL
    )
    random_state: NonNegativeInt | np.random.RandomState | None = setting(
        0,
        "On a CPU, a seed and a number of threads give one result. `None` draws a seed.",
        Role.PROTOCOL,
    )
    verbose: NonNegativeInt | bool = setting(
        0, "1 shows a progress bar, and 2 also each epoch's scores.", Role.DISPLAY
    )

    @property
    def variant_in_use(self) -> str:
        """Which of its paper's networks this is."""
        raise NotImplementedError

    @property
    def stops_on_validation(self) -> bool:
        """Whether validation scores stop or slow the training."""
        return False

    @property
    def uses_unlabelled(self) -> bool:
        """Whether texts that have no label can help a fit."""
        return self.teacher is not None

    @property
    def word_rules(self) -> WordRules:
        """How texts are cut into words."""
        chosen = vars(self)  # Crepe has no setting for addresses or punctuation
        return WordRules(
            chosen["tokenizer"],
            lowercase=bool(self.lowercase),
            replace_urls=bool(chosen.get("replace_urls")),
            strip_punctuation=bool(chosen.get("strip_punctuation")),
        )

    def check_settings(self) -> None:
        """Raise an `InputError` for the first setting that cannot be used."""
        for name, entry in declared(self).items():
            entry.check(getattr(self, name))
        if self.min_confidence and self.target_accuracy:
            raise InputError("min_confidence and target_accuracy both set the threshold; keep one.")
        refuses = self.min_confidence or self.target_accuracy or self.out_of_scope is not None
        if refuses and (self.target_precision or self.target_recall):
            raise InputError(
                "A target precision or recall holds only if every text is answered; leave out "
                "min_confidence, target_accuracy and out_of_scope."
            )

    def open_teacher(self) -> Teacher | None:
        """Return the teacher that the settings name, if any. It is opened once."""
        return None if self.teacher is None else open_teacher(self.teacher)

    def checksums(self) -> dict[str, str | None]:
        """Return a checksum for each file, builder or model that the settings name."""
        teacher = self.open_teacher()
        return {"teacher": json.dumps(teacher.identity)} if teacher else {}

    def portable_settings(self) -> dict[str, Any]:
        """Return the settings as JSON holds them, with files reduced to their names."""
        settings = sorted(declared(self).items())
        portable = {name: entry.portable(getattr(self, name)) for name, entry in settings}
        return portable | {"teacher": recorded_name(self.teacher)}


@dataclass(kw_only=True, eq=False, repr=False)
class NgramSettings(Settings):
    """The settings of the linear model, where it stands alone."""

    ngrams: ClassVar[bool] = True  # type: ignore[misc]
    tokenizer: Literal["masked", "normalized", "unicode", "kim", "sst"] = setting(
        "masked", "How a text is cut into words."
    )
    replace_urls: bool = setting(False, "Turn every web address into one word.")
    strip_punctuation: bool = setting(False, "Drop punctuation.")

    @property
    def variant_in_use(self) -> str:
        """The name that stands for a variant, since the linear model has no others."""
        return "linear"
