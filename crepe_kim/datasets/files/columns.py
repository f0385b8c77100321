"""Which columns hold the text and the label: as told, as in training, or the only sensible ones."""

from collections.abc import Mapping, Sequence
from itertools import islice
from typing import Any

from crepe_kim.datasets.files.cells import listing, printable
from crepe_kim.datasets.files.guesses import Column, guess_label, guess_text, profile
from crepe_kim.datasets.files.options import ReadOptions
from crepe_kim.datasets.files.table import SAMPLE_ROWS, Table, is_positional, name_key
from crepe_kim.errors import InputError


def choose_columns(
    table: Table, options: ReadOptions, trained_on: Mapping[str, Any], labelled: bool
) -> tuple[list[int], list[int], dict[str, int]]:
    """Return the indices of the text columns, the label columns, and any group and time."""
    texts = [_resolve(table, column, "--text") for column in options.text]
    asked = options.label_columns if labelled else ()
    labels = list(dict.fromkeys(_resolve(table, column, "--label") for column in asked))
    if set(labels) & set(texts):
        raise InputError("--text and --label name the same column; give different ones.")
    splitting = {
        role: _resolve(table, column, f"--{role}")
        for role, column in {"group": options.group, "time": options.time}.items()
        if column is not None and (labelled or _find(table, str(column)) is not None)
    }
    for role, index in splitting.items():
        if index in labels:
            raise InputError(f"--{role} and --label name the same column; give different ones.")
    columns = profile(table, islice(table.rows(), SAMPLE_ROWS))
    texts = texts or _trained_texts(table, columns, trained_on.get("text") or [], labels)
    if labelled and not labels:
        labels = _trained_labels(table, trained_on, texts)
    taken = [*labels, *splitting.values()]
    texts = texts or [guess_text(table, [c for c in columns if c.index not in taken], labelled)]
    if labelled and not labels:
        labels = [guess_label(table, columns, [*texts, *taken])]
    return texts, labels, splitting


def _find(table: Table, name: str) -> int | None:
    if name in table.columns:
        return table.columns.index(name)
    alike = [i for i, column in enumerate(table.columns) if name_key(column) == name_key(name)]
    return alike[0] if len(alike) == 1 else None


def _resolve(table: Table, column: str | int, flag: str) -> int:
    if isinstance(column, str) and (index := _find(table, column)) is not None:
        return index
    if str(column).isdecimal() and 1 <= int(column) <= len(table.columns):
        return int(column) - 1
    raise InputError(
        f"{table.name} has no column '{printable(column)}'; give {flag} one of "
        f"{listing(table.columns, 'or', 20)}, or a position from 1 to {len(table.columns)}."
    )


def _trained_texts(
    table: Table, columns: list[Column], names: Sequence[str], labels: list[int]
) -> list[int]:
    found = {name: at for name in names if (at := _find(table, name)) not in (None, *labels)}
    chosen = [column for index in found.values() for column in columns if column.index == index]
    if all(map(is_positional, names)):  # a position says little about a file of another layout
        moved = any(c.is_prose for c in columns) and not any(c.is_prose for c in chosen)
        if moved or len(chosen) < len(names):
            return []
    if chosen and (missing := [name for name in names if name not in found]):
        raise InputError(
            f"The model was trained on {listing(names)}, but {table.name} lacks "
            f"{listing(missing)}; name the columns to use with --text."
        )
    return [column.index for column in chosen]


def _trained_labels(table: Table, trained_on: Mapping[str, Any], texts: list[int]) -> list[int]:
    names = trained_on.get("label_columns") or list(filter(None, [trained_on.get("label")]))
    if not texts and all(map(is_positional, names)):
        return []
    found = {name: at for name in names if (at := _find(table, name)) is not None}
    if found and (missing := [name for name in names if name not in found]):
        raise InputError(
            f"The model was trained on a column for each label, but {table.name} lacks "
            f"{listing(missing)}; add what is missing, or name the columns to use with --label."
        )
    return [index for index in found.values() if index not in texts]
