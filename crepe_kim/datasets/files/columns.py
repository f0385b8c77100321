"""Choose a table's text and label columns, by ordered lists of rules.

The first of `_TEXT_RULES` that names any columns decides, and then the first of `_LABEL_RULES`.
Where names do not settle it, `_TEXT_FILTERS` and `_LABEL_FILTERS` narrow the columns in turn,
and exactly one must be left. The four lists are at the end of the file.
"""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

from crepe_kim.datasets.files import suggested
from crepe_kim.datasets.files.options import ReadOptions
from crepe_kim.datasets.files.profiles import Column, profile_columns
from crepe_kim.datasets.files.table import (
    LABEL_NAMES,
    SAMPLE_ROWS,
    SURE_LABEL_NAMES,
    TEXT_NAMES,
    NoLabelsError,
    Table,
    is_positional,
)
from crepe_kim.errors import InputError
from crepe_kim.wording import listing, printable

_SUBJECTS = {"subject", "summary", "title", "headline"}
_SHORT = re.compile(r"(?<![a-z])(short|brief)[ _.-]?")
_SHORT_OR_LONG = re.compile(r"(?<![a-z])(short|brief|long|full|detailed)[ _.-]?")
_PREFIXED = re.compile(r"^(.*[ _.]|)(.*)", re.DOTALL)


@dataclass
class Choice:
    """Hold the columns that are chosen so far, as indices, and what the rules go by."""

    table: Table
    trained_on: Mapping[str, Any]
    labelled: bool
    texts: list[int]
    labels: list[int]
    splitting: dict[str, int]  # the columns of the "group" and the "time", where there are any
    columns: list[Column] = field(default_factory=list)  # of the first rows
    aside: list[int] = field(default_factory=list)  # the columns that `suggest` added or renamed
    notes: list[str] = field(default_factory=list)


Rule = Callable[[Choice], list[int]]  # gives no columns where it does not apply
Filter = Callable[[Choice, list[Column]], list[Column]]


def choose_columns(
    table: Table, options: ReadOptions, trained_on: Mapping[str, Any], labelled: bool
) -> Choice:
    """Choose the columns of texts, groups and times, and of labels if the table is `labelled`."""
    choice = _as_told(table, options, trained_on, labelled)
    choice.columns = profile_columns(table, islice(table.rows(), SAMPLE_ROWS))

    if suggested.is_from_suggest(table.columns):
        _as_suggest_wrote(choice)

    # What a model remembers comes before any guess, so that no guess takes one of its columns.
    if not choice.texts:
        choice.texts = _texts_as_trained(choice)
    if labelled and not choice.labels:
        choice.labels = _labels_as_trained(choice)

    is_guessed = not choice.texts
    if is_guessed:
        choice.texts = _first_that_applies(_TEXT_RULES, choice)
    if labelled and not choice.labels:
        choice.labels = _first_that_applies(_LABEL_RULES, choice)
    if labelled and is_guessed:
        _note_unread_texts(choice)
    return choice


def _first_that_applies(rules: Sequence[Rule], choice: Choice) -> list[int]:
    for rule in rules:
        indices = rule(choice)
        if indices:
            return indices
    return []


def _narrow(filters: Sequence[Filter], choice: Choice, columns: list[Column]) -> list[Column]:
    for keep in filters:
        columns = keep(choice, columns)
    return columns


def _prefer(columns: list[Column], condition: Callable[[Column], bool]) -> list[Column]:
    """Keep the columns that meet a condition, or all of them if none does."""
    preferred = list(filter(condition, columns))
    return preferred if preferred else columns


# Columns that the user, the model or `suggest` names


def _as_told(
    table: Table, options: ReadOptions, trained_on: Mapping[str, Any], labelled: bool
) -> Choice:
    """Begin with the columns that the options name."""
    texts = [_resolve(table, column, "--text") for column in options.text]
    labels = []
    if labelled:
        for column in options.label_columns:
            index = _resolve(table, column, "--label")
            labels += [index] if str(column).isdecimal() else table.namesakes(index)
    splitting = _splitting_columns(table, options, labelled)

    roles = [("text", index) for index in texts] + list(splitting.items())
    for role, index in roles:
        if index in labels:
            raise InputError(f"--{role} and --label name the same column; give different ones.")
    return Choice(table, trained_on, labelled, texts, list(dict.fromkeys(labels)), splitting)


def _splitting_columns(table: Table, options: ReadOptions, labelled: bool) -> dict[str, int]:
    """Return the indices of the columns of groups and of times, where the file has them."""
    indices = {}
    for role, column in {"group": options.group, "time": options.time}.items():
        if column is None:
            continue
        if table.find(str(column)) is None:
            if not labelled:
                continue  # a position says little about a file that has no column of labels
            if role == "group" and options.group_is_optional and not str(column).isdecimal():
                continue
        indices[role] = _resolve(table, column, f"--{role}")
    return indices


def _resolve(table: Table, column: str | int, flag: str) -> int:
    """Return the index of a column that is given by its name or by its position from 1."""
    index = table.find(column) if isinstance(column, str) else None
    if index is not None:
        return index
    if str(column).isdecimal() and 1 <= int(column) <= len(table.columns):
        return int(column) - 1
    raise InputError(
        f"{table.name} has no column '{printable(column)}'; give {flag} one of "
        f"{listing(table.columns, 'or', 20)}, or a position from 1 to {len(table.columns)}."
    )


def _as_suggest_wrote(choice: Choice) -> None:
    """Take the column that `suggest` left for the labels, and set its other columns aside."""
    index = choice.table.find(suggested.LABEL)
    if choice.labelled and not choice.labels:
        if index is None:  # any other column would be the pile's own, or the model's guess
            raise NoLabelsError(
                f"{choice.table.name} is from suggest, but has no column 'label'; name the column "
                "of your labels with --label."
            )
        choice.labels = [index]
    choice.aside = [column.index for column in choice.columns if suggested.is_added(column.name)]


def _texts_as_trained(choice: Choice) -> list[int]:
    """Take the model's text columns, if the table has them."""
    names = choice.trained_on.get("text", [])
    present = _find_each(choice.table, names)
    present = {name: index for name, index in present.items() if index not in choice.labels}
    missing = [name for name in names if name not in present]

    if all(map(is_positional, names)):  # a position says little about a file of another layout
        prose = {column.index for column in choice.columns if column.is_prose}
        has_moved = bool(prose) and prose.isdisjoint(present.values())
        if has_moved or missing:
            return []
    if present and missing:
        raise InputError(
            f"The model was trained on {listing(names)}, but {choice.table.name} lacks "
            f"{listing(missing)}; name the columns to use with --text."
        )
    return list(present.values())


def _labels_as_trained(choice: Choice) -> list[int]:
    """Take the model's label columns, if the table has them."""
    table = choice.table
    names = choice.trained_on.get("label_columns", [])
    if not names and choice.trained_on.get("label"):
        names = [choice.trained_on["label"]]
    if not choice.texts and all(map(is_positional, names)):
        return []  # the texts have moved, so the labels may have too

    present = _find_each(table, names)
    missing = [name for name in names if name not in present]
    if present and missing:
        raise InputError(
            f"The model was trained on several columns of labels, but {table.name} lacks "
            f"{listing(missing)}; add what is missing, or name the columns to use with --label."
        )
    labels = []
    for index in present.values():
        if index not in choice.texts:
            labels += table.namesakes(index)
    return list(dict.fromkeys(labels))


def _find_each(table: Table, names: Iterable[str]) -> dict[str, int]:
    indices = {name: table.find(name) for name in names}
    return {name: index for name, index in indices.items() if index is not None}


# Rules for the text


def _no_column_of_texts(choice: Choice) -> list[int]:
    """Refuse a table of ids, labels and empty columns, unless an empty one has a usual name."""
    columns = _free_for_text(choice)
    has_rows = any(column.rows for column in columns)
    if columns and choice.labelled and not has_rows:
        raise InputError(f"{choice.table.name} has no row with both a text and a label.")
    if not has_rows or any(map(_may_hold_texts, columns)):
        return []
    for column in columns:
        if column.key in TEXT_NAMES and not column.filled:
            return [column.index]  # its texts may begin after the first rows

    causes = []
    for column in columns:
        if not column.filled and not is_positional(column.name):
            causes.append(f"{listing([column.name])} is empty")
        elif column.holds_ids:
            causes.append(f"{listing([column.name])} holds ids or numbers")
    if not causes:
        return []
    raise InputError(
        f"{choice.table.name} has no text column: {', and '.join(causes[:4])}; add the texts, or "
        "name their column with --text."
    )


def _empty_text_beside_names(choice: Choice) -> list[int]:
    """Refuse to take names, dates or codes in the place of a column of texts that is empty."""
    columns = _free_for_text(choice)
    named = [column for column in columns if column.key in TEXT_NAMES - _SUBJECTS]
    is_empty = bool(named) and not any(column.filled or column.key == "text" for column in named)
    if not is_empty or not named[0].rows:
        return []
    if any(column.has_sentences or _is_subject(column) for column in columns):
        return []
    raise InputError(
        f"In {choice.table.name}, {listing([named[0].name])} is empty in the first rows, and no "
        "other column looks like texts; add the texts, or name their column with --text."
    )


def _may_hold_texts(column: Column) -> bool:
    if column.key == "text":
        return True
    if not column.filled or _holds_only_ids(column):
        return False
    if column.key in LABEL_NAMES:
        return column.is_prose and not column.repeats
    return column.key in TEXT_NAMES or column.is_prose or not column.repeats


def _holds_only_ids(column: Column) -> bool:
    """Say whether a column holds ids. Words with digits are texts under a name such as `query`."""
    return column.holds_ids and not (column.key in TEXT_NAMES and column.has_letters)


def _subjects_and_body(choice: Choice) -> list[int]:
    """Join a subject, title or short description to the one body of text that stands beside it."""
    columns = _free_for_text(choice)
    subjects = [column for column in columns if _is_subject(column)]
    others = [column for column in columns if not _is_subject(column)]
    bodies = _text_candidates(choice, others)
    if len(bodies) != 1:
        return []
    needs_label = choice.labelled and not choice.labels
    if needs_label and len(others) == 1 and not choice.table.label_among:
        return []  # no other column is left, so the subject is the label

    prefix, kind = _split_prefix(bodies[0].key)
    if kind not in TEXT_NAMES:
        return []
    beside = [column for column in subjects if _split_prefix(column.key)[0] in ("", prefix)]
    if not beside:
        return []
    return [column.index for column in beside + bodies]


def _only_likely_text(choice: Choice) -> list[int]:
    """Take the one column that the filters leave, or refuse the table."""
    table = choice.table
    candidates = _text_candidates(choice, _free_for_text(choice))
    advice = "--text, which can be repeated"
    if table.header is False and len(table.columns) > 2:
        advice += " (for a benchmark file of Zhang's, pass --format zhang)"
    if not candidates and len(table.columns) == 1:
        raise InputError(
            f"{table.name} has no text column, only {listing(table.columns)}; add the texts. "
            f"If those are the texts, name the column with {advice}."
        )
    return [_only(table, candidates, "text", advice)]


def _free_for_text(choice: Choice) -> list[Column]:
    taken = [*choice.labels, *choice.aside, *choice.splitting.values()]
    columns = [column for column in choice.columns if column.index not in taken]
    columns = _prefer(columns, lambda column: column.name in choice.table.text_among)
    return [column for column in columns if not column.objects]


def _text_candidates(choice: Choice, columns: list[Column]) -> list[Column]:
    named_text = [column for column in columns if column.key == "text"]
    if named_text:
        return named_text
    return _narrow(_TEXT_FILTERS, choice, columns)


def _is_subject(column: Column) -> bool:
    if not column.has_letters:
        return False
    kind = _split_prefix(column.key)[1]
    if kind in TEXT_NAMES and _SHORT.search(column.key):
        return True  # even if it repeats, as "Password reset" does
    return kind in _SUBJECTS and not column.repeats


def _split_prefix(key: str) -> tuple[str, str]:
    """Cut a name such as "ticket long description" into "ticket " and "description"."""
    _, prefix, kind, _ = _PREFIXED.split(_SHORT_OR_LONG.sub("", key))
    return prefix, kind


def _prefer_filled_and_not_named_as_labels(_: Choice, columns: list[Column]) -> list[Column]:
    return _prefer(columns, lambda column: column.key not in LABEL_NAMES and not column.is_stray)


def _drop_labels_and_ids(choice: Choice, columns: list[Column]) -> list[Column]:
    """Leave nothing of a file of labels and ids alone, so that it is said to lack the text."""
    if not choice.labelled:
        return columns

    def may_be_text(column: Column) -> bool:
        if column.key in TEXT_NAMES or not column.filled:
            return column.key not in LABEL_NAMES
        if column.key in LABEL_NAMES or column.has_id_name:
            return column.is_prose and not column.repeats and column.key not in SURE_LABEL_NAMES
        return not (choice.table.width == 1 and column.repeats)

    return list(filter(may_be_text, columns))


def _drop_ids_and_numbers(_: Choice, columns: list[Column]) -> list[Column]:
    return [column for column in columns if not _holds_only_ids(column)]


def _prefer_letters(_: Choice, columns: list[Column]) -> list[Column]:
    return _prefer(columns, lambda column: column.has_letters)


def _prefer_prose_or_a_usual_name(_: Choice, columns: list[Column]) -> list[Column]:
    return _prefer(
        columns, lambda column: column.is_prose or (column.key in TEXT_NAMES and column.has_letters)
    )


def _prefer_single_values_to_lists(_: Choice, columns: list[Column]) -> list[Column]:
    return _prefer(columns, lambda column: not column.lists or column.key in TEXT_NAMES)


def _drop_repeating_unless_longest(_: Choice, columns: list[Column]) -> list[Column]:
    longest = max(columns, key=lambda column: column.length, default=None)
    return [column for column in columns if column is longest or not column.repeats]


def _take_longest_if_it_alone_has_a_usual_name(_: Choice, columns: list[Column]) -> list[Column]:
    longest = max(columns, key=lambda column: column.length, default=None)
    named = [column for column in columns if column.key in TEXT_NAMES]
    return named if named == [longest] else columns


def _note_unread_texts(choice: Choice) -> None:
    """Name the other columns of prose, so that none is left unread in silence."""
    unread = []
    for column in _free_for_text(choice):
        if column.index in choice.texts or column.lists or column.repeats:
            continue
        if column.has_sentences:
            unread.append(column.name)
    if unread:
        choice.notes.append(
            f"The text under {listing(unread)} was not read; name the columns to read with --text."
        )


# Rules for the label


def _label_with_a_sure_name(choice: Choice) -> list[int]:
    """Take a column that is named `label`, `labels`, `class` or `target`."""
    named = [column for column in _free_for_label(choice) if column.key in SURE_LABEL_NAMES]
    return _one_label(choice.table, named) if named else []


def _only_likely_label(choice: Choice) -> list[int]:
    """Take the one column that the filters leave, or refuse the table."""
    candidates = _narrow(_LABEL_FILTERS, choice, _free_for_label(choice))
    return _one_label(choice.table, candidates)


def _free_for_label(choice: Choice) -> list[Column]:
    taken = [*choice.texts, *choice.splitting.values()]
    columns = [column for column in choice.columns if column.index not in taken]
    if choice.table.label_among is None:
        return columns
    return [column for column in columns if column.name in choice.table.label_among]


def _one_label(table: Table, candidates: list[Column]) -> list[int]:
    """Return the only candidate. Columns of one name count as one."""
    if candidates:
        namesakes = table.namesakes(candidates[0].index)
        if all(column.index in namesakes for column in candidates):
            return namesakes
    advice = "--label"
    single_characters = [column for column in candidates if column.length <= column.filled]
    if len(single_characters) > 1:
        advice += ", or repeat it if each column marks one label with 0 or 1"
    return [_only(table, candidates, "label", advice)]


def _recount_if_sorted(choice: Choice, columns: list[Column]) -> list[Column]:
    """Count every row where a column has not varied yet: the file may be sorted by its label."""
    if len(columns) < 2 or columns[0].rows < SAMPLE_ROWS:
        return columns
    if all(len(column.hashes) > 1 for column in columns):
        return columns
    whole = profile_columns(choice.table, choice.table.rows())
    return [whole[column.index] for column in columns]


def _drop_stray(_: Choice, columns: list[Column]) -> list[Column]:
    return [column for column in columns if not column.is_stray]


def _drop_parents_of_nested(choice: Choice, columns: list[Column]) -> list[Column]:
    """Leave `review.team` in the place of `review`, unless a known tool keeps its labels there."""
    parents = set()
    for column in choice.columns:
        if column.is_nested and "." in column.name:
            parents.add(column.name.partition(".")[0])
    if choice.table.label_among is not None:
        parents -= set(choice.table.label_among)
    return [column for column in columns if column.name not in parents]


def _drop_ids(_: Choice, columns: list[Column]) -> list[Column]:
    return [column for column in columns if column.repeats or not column.has_id_name]


def _prefer_likely_labels(_: Choice, columns: list[Column]) -> list[Column]:
    return _prefer(columns, _is_likely_label)


def _prefer_likely_labels_at_the_top_level(_: Choice, columns: list[Column]) -> list[Column]:
    return _prefer(columns, lambda column: _is_likely_label(column) and not column.is_nested)


def _is_likely_label(column: Column) -> bool:
    return column.key in LABEL_NAMES or (column.repeats and len(column.hashes) > 1)


def _only(table: Table, candidates: list[Column], role: str, advice: str) -> int:
    """Return the only candidate's index, or refuse the table for having none or several."""
    if not candidates:
        error = NoLabelsError if role == "label" else InputError
        raise error(
            f"{table.name} has no {role} column among {listing(table.columns)}; "
            f"name it with {advice}, or check --separator and --format."
        )
    if len(candidates) > 1:
        names = [column.name for column in candidates]
        raise InputError(
            f"The {role} in {table.name} could be {listing(names, 'or')}; choose with {advice}."
        )
    return candidates[0].index


_TEXT_RULES: tuple[Rule, ...] = (
    _no_column_of_texts,
    _empty_text_beside_names,
    _subjects_and_body,
    _only_likely_text,
)
_TEXT_FILTERS: tuple[Filter, ...] = (
    _drop_ids_and_numbers,
    _prefer_filled_and_not_named_as_labels,
    _drop_labels_and_ids,
    _prefer_letters,
    _prefer_prose_or_a_usual_name,
    _prefer_single_values_to_lists,
    _drop_repeating_unless_longest,
    _take_longest_if_it_alone_has_a_usual_name,
)

_LABEL_RULES: tuple[Rule, ...] = (_label_with_a_sure_name, _only_likely_label)
_LABEL_FILTERS: tuple[Filter, ...] = (
    _recount_if_sorted,
    _drop_stray,
    _drop_parents_of_nested,
    _drop_ids,
    _prefer_likely_labels,
    _prefer_likely_labels_at_the_top_level,
)
