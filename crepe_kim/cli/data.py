"""Reading labelled files for the verbs that train, and saying what is doubtful about them."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

from crepe_kim.cli.options import HeldOutOptions, ModelOptions
from crepe_kim.cli.terminal import note, warn
from crepe_kim.datasets.files import (
    LabelMatcher,
    ReadOptions,
    check_data,
    read_labelled,
    read_labelled_files,
)
from crepe_kim.datasets.files.loading import Labelled, read_unlabelled
from crepe_kim.errors import InputError
from crepe_kim.wording import counted

if TYPE_CHECKING:
    from crepe_kim.classifiers.base import TextClassifier
    from crepe_kim.training.fit import TrainedModel
    from crepe_kim.training.rows.data import TrainingData
    from crepe_kim.training.rows.reading import HeldOutData


def read_training_files(
    paths: Sequence[Path],
    options: ReadOptions,
    model: ModelOptions,
    *,
    keep_rows: bool = False,
    is_scored: bool = True,
) -> Labelled:
    """Read the files at `paths` as one, and say what is doubtful about them for this `model`."""
    data = read_labelled_files(paths, options, keep_rows=keep_rows)
    for reading in data.readings:
        note(reading.describe())
        # The fit says what becomes of the rows with no label.
        warn(*replace(reading, left_out=reading.left_out | {"no_label": 0}).warnings)
        if is_scored:
            warn(*reading.score_warnings)
    has_target = any(map(model.given, ("target_precision", "target_recall", "class_weight")))
    check = check_data(data.texts, data.labels, has_target=has_target)
    if check.mostly_unique_labels or len(check.labels) == 1:
        raise InputError(check.warnings[0])
    kind = "with {:,} labels" if data.reading.multi_label else "in {:,} classes"
    note(f"{counted(check.rows, 'row')} {kind.format(len(check.labels))}.")
    warn(*(doubt for doubt in check.warnings if "duplicate row" not in doubt))  # the split says so
    return data


def row_arguments(
    training: Labelled, paths: Sequence[Path] | None, options: ReadOptions, *, uses_unlabelled: bool
) -> dict[str, Any]:
    """Return the `texts`, `labels` and `groups` that `fit` and the experiments take.

    The `training` rows that have no label follow the others, and then the texts of the files at
    `paths`, which are refused unless the model `uses_unlabelled` texts. Their label is None.
    """
    from crepe_kim.training.rows.reading import CANNOT_USE_PILE

    if paths and not uses_unlabelled:
        raise InputError(CANNOT_USE_PILE)
    texts = training.texts + training.unlabelled
    groups = (training.groups or []) + (training.unlabelled_groups or [])
    for path in paths or []:
        more, their_groups = read_unlabelled(
            path, _for_other_file(options), training.reading.trained_on
        )
        note(f"Read {counted(len(more), 'unlabelled text')} from {path.name}.")
        _note_missing_groups(path, options, their_groups)
        texts += more
        groups += their_groups or [""] * len(more)
    labels = training.labels + [None] * (len(texts) - len(training.texts))
    return {"texts": texts, "labels": labels, "groups": groups if training.groups else None}


def read_for_training(
    paths: Sequence[Path],
    held_out: HeldOutOptions,
    unlabelled_paths: Sequence[Path] | None,
    options: ReadOptions,
    model_options: ModelOptions,
) -> tuple["TextClassifier", "TrainingData", Labelled]:
    """Return an unfitted classifier, its rows, and the training files as they were read.

    The files are read first, so that a slip in one is reported before TensorFlow loads.
    """
    options = replace(options, group=held_out.group)
    # A fit's own scores say whether they are of suggested rows.
    with_times = replace(options, time=held_out.time)
    training = read_training_files(paths, with_times, model_options, is_scored=False)
    no_class = model_options.given("out_of_scope")
    validation = _read_held_out_file(held_out.validation_file, options, training, no_class)
    test = _read_held_out_file(held_out.test_file, options, training, no_class)
    classifier = model_options.classifier()
    arguments = row_arguments(
        training, unlabelled_paths, options, uses_unlabelled=classifier.uses_unlabelled
    )
    if training.times:
        arguments["times"] = training.times + [None] * (
            len(arguments["texts"]) - len(training.times)
        )

    from crepe_kim.training.rows.reading import read_rows

    data = read_rows(
        classifier, validation_data=_columns(validation), test_data=_columns(test), **arguments
    )
    sources = {"validation": validation or training, "test": test or training}
    suggested = frozenset(use for use, source in sources.items() if source.has_suggested_rows)
    data = replace(data, suggested=suggested)
    if held_out.test_fraction is not None:
        seed = cast(int | None, classifier.random_state)
        data = data.with_test_share(held_out.test_fraction, seed or 0)
    return classifier, data, training


def with_source(model: "TrainedModel", training: Labelled) -> "TrainedModel":
    """Record the files' columns and names, but not their folders, since the model is handed on."""
    names = ", ".join(Path(reading.name).name for reading in training.readings)
    return model.with_record(columns=training.reading.trained_on, source=names)


def _read_held_out_file(
    path: Path | None, options: ReadOptions, training: Labelled, out_of_scope: str | None
) -> Labelled | None:
    """Read a validation or test file, and spell its labels as the training file does."""
    if path is None:
        return None
    data = read_labelled(path, _for_other_file(options), trained_on=training.reading.trained_on)
    matcher = LabelMatcher(dict.fromkeys([*training.classes, *filter(None, [out_of_scope])]))
    labels = matcher.match(data.labels)
    note(data.reading.describe())
    warn(*data.reading.warnings, *matcher.warnings)
    _note_missing_groups(path, options, data.groups)
    return replace(data, labels=labels)


def _columns(data: Labelled | None) -> "HeldOutData | None":
    return None if data is None else (data.texts, data.labels, data.groups)


def _for_other_file(options: ReadOptions) -> ReadOptions:
    return replace(options, group_is_optional=True)


def _note_missing_groups(path: Path, options: ReadOptions, groups: list[str] | None) -> None:
    if options.group is not None and groups is None:
        warn(f"{path.name} has no column '{options.group}', so its rows' groups cannot be checked.")
