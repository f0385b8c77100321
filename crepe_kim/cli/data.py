"""Reading labelled files for the verbs that train, and saying what is doubtful about them."""

from pathlib import Path
from typing import NamedTuple

from crepe_kim.cli.options import HeldOutOptions
from crepe_kim.cli.terminal import note, warn
from crepe_kim.datasets.files import (
    Labelled,
    LabelMatcher,
    ReadOptions,
    check_data,
    count_overlap,
    read_labelled,
)
from crepe_kim.datasets.files.cells import counted
from crepe_kim.errors import InputError


class Parts(NamedTuple):
    training: Labelled
    validation: Labelled | None
    test: Labelled | None


def read_training_file(path: Path, options: ReadOptions) -> Labelled:
    data = read_labelled(path, options)
    note(data.reading.describe())
    warn(*data.reading.warnings)
    check = check_data(data.texts, data.labels)
    if check.mostly_unique_labels or len(check.labels) == 1:
        raise InputError(check.warnings[0])
    note(f"{counted(check.rows, 'row')} in {len(check.labels):,} classes.")
    warn(*check.warnings)
    return data


def read_parts(path: Path, held_out: HeldOutOptions, options: ReadOptions) -> Parts:
    training = read_training_file(path, options)
    validation, test = (
        None if file is None else _read_held_out_file(file, options, training)
        for file in (held_out.validation_file, held_out.test_file)
    )
    return Parts(training, validation, test)


def settle(parts: Parts, held_out: HeldOutOptions, seed: int | None) -> Parts:
    """Draws any test rows that are to come from the training file, and warns of shared texts."""
    if held_out.test_fraction is not None:
        training, test = _split_off_test(parts.training, held_out.test_fraction, seed or 0)
        parts = parts._replace(training=training, test=test)
    _warn_of_overlap(parts)
    return parts


def _read_held_out_file(path: Path, options: ReadOptions, training: Labelled) -> Labelled:
    """Its labels come back spelled as the training file spells them."""
    data = read_labelled(path, options, trained_on=training.reading.trained_on)
    matcher = LabelMatcher(dict.fromkeys(training.labels))
    data.labels = matcher.match(data.labels)
    note(data.reading.describe())
    warn(*data.reading.warnings, *matcher.warnings)
    return data


def _split_off_test(data: Labelled, fraction: float, seed: int) -> tuple[Labelled, Labelled]:
    from crepe_kim.training.data import number_classes
    from crepe_kim.training.sampling import hold_out

    rows, classes = number_classes(data.texts, data.labels)
    kept, held_out = (
        Labelled([data.texts[i] for i in part], [data.labels[i] for i in part], data.reading)
        for part in hold_out(rows.targets, classes.tolist(), fraction, seed)
    )
    note(f"Held out {counted(len(held_out.texts), 'row')} for the test.")
    return kept, held_out


def _warn_of_overlap(parts: Parts) -> None:
    """Each part is compared with those before it."""
    given = [(name, data) for name, data in parts._asdict().items() if data is not None]
    for position, (name, data) in enumerate(given):
        for earlier_name, earlier in given[:position]:
            if shared := count_overlap(earlier.texts, data.texts):
                warn(
                    f"The {earlier_name} data also holds the text of "
                    f"{counted(shared, f'{name} row')}, which flatters the {name} score."
                )
