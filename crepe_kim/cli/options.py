"""The arguments and options that several verbs share."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from crepe_kim.classifiers.presets import PRESETS
from crepe_kim.cli.logs import start_plain_logs
from crepe_kim.cli.settings import read_settings, shares_by_label, split_assignment
from crepe_kim.cli.terminal import note, say, say_table
from crepe_kim.cli.verbs import on_interrupt
from crepe_kim.datasets.files import ReadOptions
from crepe_kim.datasets.files.labels import clean_label
from crepe_kim.datasets.files.options import FORMATS
from crepe_kim.errors import InputError, require_choice
from crepe_kim.experiments.tables import TABLE_FORMATS, Table

if TYPE_CHECKING:
    from crepe_kim.classifiers.base import TextClassifier

Threshold = partial(Option, rich_help_panel="Thresholds")
LabelledFile = Annotated[Path, Argument(metavar="FILE", help="Texts with their labels.")]
LabelledFiles = Annotated[
    list[Path], Argument(metavar="FILE...", help="Texts with their labels, in one file or several.")
]
Unlabelled = Annotated[
    list[Path] | None,
    Option("--unlabelled", metavar="FILE", help="Texts to learn from too. Repeatable."),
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
Seeds = Annotated[int, Option(min=1, metavar="N", help="Fit each fold with so many seeds.")]
RunFolder = Annotated[
    Path | None, Option(metavar="DIR", help="Keep each fit's result here, and never make it twice.")
]


@dataclass(frozen=True, kw_only=True)
class FileOptions:
    """How a file is read. The fields are those of `ReadOptions`."""

    heading = "Reading a file"
    text: Annotated[
        list[str] | None,
        Option(metavar="COLUMN", help="A name, or a position from 1. Repeat it to join columns."),
    ] = None
    label: Annotated[
        list[str] | None,
        Option("--label", metavar="COLUMN", help="The labels. Repeat it for several columns."),
    ] = None
    label_separator: Annotated[
        str | None, Option(metavar="SEP", help="What joins several labels in a cell, or none.")
    ] = None
    skip_labels: Annotated[
        list[str] | None,
        Option("--skip-label", metavar="LABEL", help="Leave out this label. Repeatable."),
    ] = None
    empty_labels: Annotated[
        str | None, Option(metavar="none|unlabelled", help="What an empty list of labels means.")
    ] = None
    encoding: Annotated[str, Option(metavar="NAME", help="Such as windows-1252.")] = "utf-8"
    separator: Annotated[str | None, Option(metavar="CHAR", help="One character, or tab.")] = None
    quote: Annotated[str | None, Option(metavar="CHAR", help="One character, or none.")] = None
    header: Annotated[
        bool | None, Option("--header/--no-header", help="Whether the first row names the columns.")
    ] = None
    format: Annotated[str | None, Option(metavar="NAME", help=f"{', '.join(FORMATS)}.")] = None
    sheet: Annotated[str | None, Option(metavar="NAME", help="A sheet of an xlsx file.")] = None
    min_words: Annotated[
        int, Option(metavar="N", help="Leave out labelled texts that are shorter.")
    ] = 0

    def for_reader(self) -> ReadOptions:
        return ReadOptions(**asdict(self))


@dataclass(frozen=True, kw_only=True)
class SettingOptions:
    """A classifier's settings, by their own flags or by --set."""

    heading = "The model"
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
        """Return the given settings, each in the type that the `model` declares for it."""
        from crepe_kim.classifiers.loading import classifier_class

        settings = read_settings(classifier_class(model), self._as_typed())
        if "out_of_scope" in settings:  # a file's label, even where it reads "none" or "0"
            settings["out_of_scope"] = clean_label(self._as_typed()["out_of_scope"])
        return settings

    def given(self, name: str) -> str | None:
        """Return a setting as it was typed, by its flag or by --set. TensorFlow is not needed."""
        return self._as_typed().get(name)

    def _flags(self) -> dict[str, Any]:
        names = "vectors", "network", "teacher", "epochs"
        return {name: getattr(self, name) for name in names} | {"random_state": self.seed}

    def _as_typed(self) -> dict[str, str]:
        """Return each given setting as a string, and refuse one that is given in two ways."""
        typed = {name: str(value) for name, value in self._flags().items() if value is not None}
        for name, value in map(split_assignment, self.assignments or []):
            if typed.setdefault(name, value) != value:
                raise InputError(f"{name} is given as {typed[name]} and as {value}; keep one.")
        return typed


@dataclass(frozen=True, kw_only=True)
class ModelOptions(SettingOptions):
    """Which model and preset the settings are for, and its thresholds."""

    model: Annotated[
        str, Option(metavar="NAME", help="kim (words), crepe (characters) or ngrams (no CNN).")
    ] = "kim"
    preset: Preset = "default"
    variant: Annotated[
        str | None,
        Option(
            metavar="NAME",
            help="Kim: rand, static, non-static or multichannel. Crepe: small or large.",
        ),
    ] = None
    min_confidence: Annotated[
        float | None, Threshold(metavar="P", help="Give no answer below this confidence.")
    ] = None
    target_accuracy: Annotated[
        float | None, Threshold(metavar="P", help="Answer only so much that this share is right.")
    ] = None
    target_precision: Annotated[
        list[str] | None,
        Threshold(metavar="LABEL=P", help="Give LABEL only so that this share is right."),
    ] = None
    target_recall: Annotated[
        list[str] | None, Threshold(metavar="LABEL=P", help="Find this share of LABEL's texts.")
    ] = None
    out_of_scope: Annotated[
        str | None, Threshold(metavar="LABEL", help="The label of rows that belong to no class.")
    ] = None

    def __post_init__(self) -> None:
        require_choice("--model", self.model, PRESETS)
        require_choice("--preset", self.preset, PRESETS[self.model])
        super().__post_init__()

    def classifier(self, *, verbose: int = 1) -> "TextClassifier":
        """Return an unfitted classifier with its settings checked, and say what it is."""
        from crepe_kim.classifiers.loading import classifier_class

        settings = {"verbose": verbose} | self.settings(self.model)
        classifier = classifier_class(self.model).from_preset(self.preset, **settings)
        classifier.check_settings()
        note(f"Model {self.model}, preset {self.preset}, variant {classifier.variant_in_use}.")
        return classifier

    def for_models(self, models: Sequence[str]) -> Iterator["ModelOptions"]:
        """Yield options for each of the `models`, without what only the others can take."""
        from crepe_kim.classifiers.loading import classifier_class
        from crepe_kim.training.settings.declaration import declared

        # The names of the settings and presets that each model takes.
        takes = {x: {*declared(classifier_class(x)), *PRESETS[x]} for x in models}
        for model in models:
            foreign = set().union(*takes.values()) - takes[model]
            typed = []
            for name, value in self._as_typed().items():
                if name.partition("__")[0] not in foreign:  # network__units goes with network
                    typed.append(f"{name}={value}")
            preset = "default" if self.preset in foreign else self.preset
            yield ModelOptions(model=model, preset=preset, assignments=typed)

    def _flags(self) -> dict[str, Any]:
        variant_setting = "size" if self.model == "crepe" else "variant"
        return super()._flags() | {
            variant_setting: self.variant,
            "min_confidence": self.min_confidence,
            "target_accuracy": self.target_accuracy,
            "out_of_scope": self.out_of_scope,
            "target_precision": shares_by_label("target_precision", self.target_precision),
            "target_recall": shares_by_label("target_recall", self.target_recall),
        }


@dataclass(frozen=True, kw_only=True)
class HeldOutOptions:
    """Which rows validate and test a model."""

    heading = "Held-out rows"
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


@dataclass(frozen=True, kw_only=True)
class TableOptions:
    """The form in which a table of results is printed."""

    table: Annotated[
        str | None, Option(metavar="FORMAT", help="Print only the table, as markdown or latex.")
    ] = None
    as_json: AsJson = False

    def __post_init__(self) -> None:
        if self.table is not None:
            require_choice("--table", self.table, TABLE_FORMATS)
            if self.as_json:
                raise InputError("--table and --json both say what to print; keep one.")

    def show(self, heading: str, table: Table, remarks: list[str]) -> None:
        """Print a table with its remarks. With --table, standard output holds nothing else."""
        tell = say if self.table is None else note
        tell(heading)
        if self.table is None:
            say_table(table.header, table.rows, left=table.left)
            if table.caption:
                remarks = [table.caption, *remarks]
        else:
            print(table.render(self.table), end="")
        if remarks:
            tell("")
        for remark in remarks:
            tell(remark)


@dataclass(frozen=True, kw_only=True)
class WorkerOptions:
    """Where the fits of an experiment run."""

    jobs: Annotated[int, Option(metavar="N", help="Folds at a time; -1 for every core.")] = 1
    scheduler: Annotated[
        str | None, Option(metavar="ADDRESS", help="Run the folds on this Dask cluster.")
    ] = None

    @property
    def verbose(self) -> int:
        """1 if the fits run one at a time, and else 0, because bars cannot share a line."""
        return 1 if self.jobs == 1 and self.scheduler is None else 0

    @contextmanager
    def running(self, out: Path | None) -> Iterator[None]:
        """Make local workers print as little as we do, and say how to go on after Ctrl-C."""
        from joblib import parallel_config

        advice = "Run the same command to go on." if out else "With --out DIR, folds are kept."
        quiet = parallel_config("loky", initializer=start_plain_logs, initargs=(logging.WARNING,))
        with on_interrupt(advice), quiet:
            yield
