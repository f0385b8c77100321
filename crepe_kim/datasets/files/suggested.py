"""The columns that `suggest` adds to a pile's own, by which its file is known again."""

from collections.abc import Sequence

from crepe_kim.datasets.files.table import name_key

LABEL = "label"
GUESS = "model_guess"
STANDS_FOR = "stands_for"  # only beside suggested rows
DRAWN = "drawn_at_random"  # only beside random ones
FORMER = "former_"  # before the name of a pile's own column that would be taken for one of those
ADDED = (LABEL, GUESS, STANDS_FOR, DRAWN)


def has_column(columns: Sequence[str], name: str) -> bool:
    """Say whether any of the `columns` has this `name`, in any letter case."""
    return name in map(name_key, columns)


def is_from_suggest(columns: Sequence[str]) -> bool:
    """Say whether a file with these `columns` was written by `suggest`."""
    return any(has_column(columns, name) for name in (GUESS, STANDS_FOR, DRAWN))


def is_added(name: str) -> bool:
    """Say whether a column of this `name` was added by `suggest`, or renamed to make way."""
    key = name_key(name)
    while key.startswith(FORMER):
        key = key.removeprefix(FORMER)
    return key in ADDED


def renamed(columns: Sequence[str], added: Sequence[str]) -> list[str]:
    """Return a pile's `columns`, with "former_" before any that clashes with `ADDED` or `added`."""
    reserved = {*ADDED, *added}
    taken = reserved.union(map(name_key, columns))
    names = []
    for name in columns:
        if name_key(name) in reserved:
            while name_key(name) in taken:
                name = FORMER + name.strip()
            taken.add(name_key(name))
        names.append(name)
    return names
