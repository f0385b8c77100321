"""Columns for the values inside objects, named by a dotted path such as `message.body`."""

from collections.abc import Collection, Iterator
from itertools import islice
from typing import Any

from crepe_kim.datasets.files.label_lists import listed
from crepe_kim.datasets.files.table import SAMPLE_ROWS, Table

MOST_OFFERED = 100  # any other path is found when it is asked for
DEEPEST_OFFERED = 5

Keys = tuple[str, ...]


def add_nested_columns(table: Table, wanted: Collection[str]) -> None:
    positions = {name: index for index, name in enumerate(table.columns)}

    def at(path: Keys, cells: list[Any]) -> Any:
        value = cells[positions[path[0]]]
        for key in path[1:]:
            if isinstance(value, list) and key.isdecimal() and int(key) < len(value):
                value = value[int(key)]
            else:
                value = value.get(key) if isinstance(value, dict) else None
        return value

    paths: dict[str, Keys] = {}
    for _, cells in islice(table.rows(), SAMPLE_ROWS):
        for name, cell in zip(positions, cells, strict=True):
            for path in _leaves((name,), cell):
                if len(paths) < MOST_OFFERED or ".".join(path) in wanted:
                    paths[".".join(path)] = path
    for name in wanted:
        path = tuple(name.split("."))
        is_new = name not in paths and name not in positions and path[0] in positions
        if is_new and any(at(path, cells) is not None for _, cells in table.rows()):
            paths[name] = path
    paths = {name: path for name, path in paths.items() if name not in positions}
    if paths:
        table.derive(list(paths), lambda cells: [at(path, cells) for path in paths.values()])


def _leaves(path: Keys, value: object) -> Iterator[Keys]:
    if not isinstance(value, dict) or (value and listed(value) is not None):
        yield path  # an object of labels is one value
    elif len(path) < DEEPEST_OFFERED:
        for key, inner in value.items():
            yield from _leaves((*path, key), inner)
