"""The arguments and options that several verbs share."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from crepe_kim.classifiers.presets import PRESETS
from crepe_kim.cli.settings import read_settings, split_assignment
from crepe_kim.cli.terminal import note
from crepe_kim.datasets.files.labels import clean_label
from crepe_kim.errors import InputError, require_choice

if TYPE_CHECKING:
    from crepe_kim.classifiers.base import TextClassifier

LabelledFile = Annotated[Path, Argument(metavar="FILE", help="Texts with their labels.")]
LabelledFiles = Annotated[
    list[Path], Argument(metavar="FILE...", help="Texts with their labels, in one file or several.")
]
Unlabelled = Annotated[
    list[Path] | None,
    Option("--unlabelled", metavar="FILE", help="Texts for the teacher to label. Repeatable."),
]
Group = Annotated[
    str | None,
    Option(metavar="COLUMN", help="Rows with one value here stay on one side of every split."),
]
ModelFolder = Annotated[Path, Argument(metavar="DIR", help="A folder that train or tune wrote.")]
AsJson = Annotated[bool, Option("--json", help="Print the result as JSON.")]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace an earlier result.")]
Preset = Annotated[
    str, Option(metavar="NAME", help="A named set of settings: default, paper or (Crepe) adam.")
]


@dataclass(frozen=True, kw_only=True)
class SettingOptions:
    vectors: Annotated[
        str | None, Option(metavar="FILE", help="Pretrained word vectors, or a gensim-data name.")
    ] = None
    network: Annotated[
        str | None, Option(metavar="FILE.py:FUNCTION", help="The builder of your own network.")
    ] = None
    teacher: Annotated[
        str | None,
        Option(
            metavar="NAME",
            help="A sentence encoder to learn from: a Hugging Face name or a folder.",
        ),
    ] = None
    epochs: Annotated[int | None, Option(metavar="N", help="Passes over the rows.")] = None
    seed: Annotated[int | None, Option(metavar="N", help="Of every split and weight.")] = None
    assignments: Annotated[
        list[str] | None,
        Option("--set", metavar="NAME=VALUE", help="Any other setting. Repeatable."),
    ] = None

    def __post_init__(self) -> None:
        self._as_typed()  # a slip is reported before TensorFlow loads

    def settings(self, model: str) -> dict[str, Any]:
        from crepe_kim.classifiers.loading import CLASSIFIERS

        settings = read_settings(CLASSIFIERS[model], self._as_typed())
        if "out_of_scope" in settings:  # a file's label, even where it reads "none" or "0"
            settings["out_of_scope"] = clean_label(self._as_typed()["out_of_scope"])
        return settings

    def given(self, name: str) -> str | None:
        """A setting as it was typed, by its flag or by --set. TensorFlow is not needed."""
        return self._as_typed().get(name)

    def _flags(self) -> dict[str, Any]:
        names = "vectors", "network", "teacher", "epochs"
        return {name: getattr(self, name) for name in names} | {"random_state": self.seed}

    def _as_typed(self) -> dict[str, str]:
        typed = {name: str(value) for name, value in self._flags().items() if value is not None}
        for name, value in map(split_assignment, self.assignments or []):
            if typed.setdefault(name, value) != value:
                raise InputError(f"{name} is given as {typed[name]} and as {value}; keep one.")
        return typed


@dataclass(frozen=True, kw_only=True)
class ModelOptions(SettingOptions):
    model: Annotated[str, Option(metavar="NAME", help="kim (words) or crepe (characters).")] = "kim"
    preset: Preset = "default"
    variant: Annotated[
        str | None,
        Option(
            metavar="NAME",
            help="Kim: rand, static, non-static or multichannel. Crepe: small or large.",
        ),
    ] = None
    min_confidence: Annotated[
        float | None, Option(metavar="P", help="Give no answer below this confidence.")
    ] = None
    target_accuracy: Annotated[
        float | None, Option(metavar="P", help="Answer only so much that this share is right.")
    ] = None
    out_of_scope: Annotated[
        str | None, Option(metavar="LABEL", help="The label of rows that belong to no class.")
    ] = None

    def __post_init__(self) -> None:
        require_choice("--model", self.model, PRESETS)
        require_choice("--preset", self.preset, PRESETS[self.model])
        super().__post_init__()

    def classifier(self, *, verbose: int = 1) -> "TextClassifier":
        """Unfitted, with its settings checked. Says what is about to be trained."""
        from crepe_kim.classifiers.loading import CLASSIFIERS

        settings = {"verbose": verbose} | self.settings(self.model)
        classifier = CLASSIFIERS[self.model].from_preset(self.preset, **settings)
        classifier.check_settings()
        note(f"Model {self.model}, preset {self.preset}, variant {classifier.variant_in_use}.")
        return classifier

    def _flags(self) -> dict[str, Any]:
        names = "min_confidence", "target_accuracy", "out_of_scope"
        variant = {"variant" if self.model == "kim" else "size": self.variant}
        return super()._flags() | variant | {name: getattr(self, name) for name in names}


@dataclass(frozen=True, kw_only=True)
class HeldOutOptions:
    validation_file: Annotated[
        Path | None,
        Option("--validation", metavar="FILE", help="Rows that choose the epoch, not FILE's."),
    ] = None
    test_file: Annotated[
        Path | None, Option("--test", metavar="FILE", help="Rows to score the finished model on.")
    ] = None
    test_fraction: Annotated[
        float | None, Option(metavar="F", help="Hold out this share of FILE as the test.")
    ] = None
    group: Group = None
    time: Annotated[
        str | None,
        Option(metavar="COLUMN", help="The latest rows test, and those before them validate."),
    ] = None

    def __post_init__(self) -> None:
        fraction = self.test_fraction
        if self.test_file is not None and fraction is not None:
            raise InputError("--test and --test-fraction both name test rows; keep one.")
        if fraction is not None and not 0 < fraction < 1:
            raise InputError(f"--test-fraction cannot be {fraction}; give a share such as 0.2.")
