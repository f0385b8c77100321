"""Reading labelled files for the verbs that train, and saying what is doubtful about them."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import compress
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, cast

import numpy as np

from crepe_kim.cli.options import HeldOutOptions, ModelOptions
from crepe_kim.cli.terminal import note, warn
from crepe_kim.datasets.files import (
    LabelMatcher,
    ReadOptions,
    check_data,
    read_labelled,
    read_labelled_files,
    read_texts,
)
from crepe_kim.datasets.files.cells import counted
from crepe_kim.datasets.files.loading import Labelled
from crepe_kim.errors import InputError
from crepe_kim.training.teachers.model_files import NEEDS_TEACHER

if TYPE_CHECKING:
    from crepe_kim.classifiers.base import TextClassifier
    from crepe_kim.training.fit import TrainedModel


class Files(NamedTuple):
    """The rows of a verb that trains, by their use."""

    training: Labelled
    validation: Labelled | None
    test: Labelled | None


def read_training_files(
    paths: Sequence[Path], options: ReadOptions, *, keep_rows: bool = False
) -> Labelled:
    data = read_labelled_files(paths, options, keep_rows=keep_rows)
    for reading in data.readings:
        note(reading.describe())
        warn(*reading.warnings)
    check = check_data(data.texts, data.labels)
    if check.mostly_unique_labels or len(check.labels) == 1:
        raise InputError(check.warnings[0])
    kind = "with {:,} labels" if data.reading.multi_label else "in {:,} classes"
    note(f"{counted(check.rows, 'row')} {kind.format(len(check.labels))}.")
    warn(*(doubt for doubt in check.warnings if "duplicate row" not in doubt))  # the split says so
    return data


def read_unlabelled(
    paths: Sequence[Path] | None, options: ReadOptions, training: Labelled, *, has_teacher: bool
) -> list[str] | None:
    """Gather for a teacher the training rows that have no label, and the files of --unlabelled."""
    if not has_teacher:
        if paths:
            raise InputError(NEEDS_TEACHER)
        return None
    if texts := list(training.unlabelled):
        note(f"The teacher will label the {counted(len(texts), 'row')} with no label.")
    for path in paths or []:
        more = read_texts(path, options, training.reading.trained_on)
        note(f"Read {counted(len(more), 'unlabelled text')} from {path.name}.")
        texts += more
    return texts


def read_for_training(
    paths: Sequence[Path],
    held_out: HeldOutOptions,
    unlabelled_paths: Sequence[Path] | None,
    options: ReadOptions,
    model_options: ModelOptions,
) -> tuple["TextClassifier", Files, list[str] | None]:
    """Return an unfitted classifier, its rows and its unlabelled texts. TensorFlow loads last."""
    split = _read_split(paths, held_out, options, model_options.given("out_of_scope"))
    has_teacher = model_options.given("teacher") is not None
    unlabelled = read_unlabelled(unlabelled_paths, options, split.training, has_teacher=has_teacher)
    classifier = model_options.classifier()
    seed = cast(int | None, classifier.random_state)
    return classifier, _with_test_fraction(split, held_out.test_fraction, seed), unlabelled


def with_source(model: "TrainedModel", training: Labelled) -> "TrainedModel":
    """Record the files' columns and names, but not their folders, since the model is handed on."""
    names = ", ".join(Path(reading.name).name for reading in training.readings)
    return model.with_record(columns=training.reading.trained_on, source=names)


def _read_split(
    paths: Sequence[Path], held_out: HeldOutOptions, options: ReadOptions, out_of_scope: str | None
) -> Files:
    training = read_training_files(
        paths, replace(options, group=held_out.group, time=held_out.time)
    )
    validation, test = (
        None if file is None else _read_held_out_file(file, options, training, out_of_scope)
        for file in (held_out.validation_file, held_out.test_file)
    )
    return Files(training, validation, test)


def _with_test_fraction(split: Files, fraction: float | None, seed: int | None) -> Files:
    """Draw the test rows that are to come from the training files."""
    if fraction is None:
        return split
    from crepe_kim.training.data import draw_test_rows

    data = split.training
    is_test = draw_test_rows(data.texts, data.labels, fraction, seed or 0, data.groups, data.times)

    def side(rows: np.ndarray) -> Labelled:
        columns = {name: getattr(data, name) for name in ("texts", "labels", "groups", "times")}
        kept: Any = {name: cells and [*compress(cells, rows)] for name, cells in columns.items()}
        return replace(data, **kept)

    training, test = side(~is_test), side(is_test)
    if not test.texts:
        raise InputError("No class has a second row or group to hold out for the test; add rows.")
    note(f"Held out {counted(len(test.texts), 'row')} for the test.")
    return split._replace(training=training, test=test)


def _read_held_out_file(
    path: Path, options: ReadOptions, training: Labelled, out_of_scope: str | None
) -> Labelled:
    """Read a validation or test file, and spell its labels as the training file does."""
    data = read_labelled(path, options, trained_on=training.reading.trained_on)
    matcher = LabelMatcher(dict.fromkeys([*training.classes, *filter(None, [out_of_scope])]))
    data.labels = matcher.match(data.labels)
    note(data.reading.describe())
    warn(*data.reading.warnings, *matcher.warnings)
    return data
