"""Read JSON and YAML records as a table, with a column for each nested value."""

import json
from collections.abc import Callable, Collection, Iterator
from functools import partial
from itertools import islice
from typing import Any

from crepe_kim.datasets import limits
from crepe_kim.datasets.files.cells import listing
from crepe_kim.datasets.files.labels import listed
from crepe_kim.datasets.files.table import SAMPLE_ROWS, Lines, Table
from crepe_kim.errors import InputError

Records = Callable[[], Iterator[tuple[int, dict[str, Any]]]]

MOST_OFFERED = 100  # any other path is found when it is asked for
DEEPEST_OFFERED = 5

Keys = tuple[str, ...]


def open_json(name: str, lines: Lines, format: str) -> Table:
    records: Records = partial(_on_lines, name, lines)
    document = _in_document(name, lines, format)
    if document is not None:
        records = partial(enumerate, document, 1)
    keys: dict[str, None] = {}
    for _, record in records():  # a key may first appear in the last record
        keys.update(dict.fromkeys(record))
        if len(keys) > limits.MAX_COLUMNS:
            raise InputError(
                f"{name} has over {limits.MAX_COLUMNS:,} different keys; "
                "use the same keys in every object."
            )
    if not keys:
        raise InputError(f"{name} is empty.")
    return Table(
        name=name,
        format="jsonl" if document is None else "json",
        unit="line" if document is None else "item",
        columns=list(keys),
        rows=lambda: ((number, [found.get(key) for key in keys]) for number, found in records()),
    )


def _on_lines(name: str, lines: Lines) -> Iterator[tuple[int, dict[str, Any]]]:
    for number, line in enumerate(lines(), 1):
        if line.strip():
            if (record := _object(line)) is None:
                raise InputError(
                    f"{name}, line {number} is not a whole JSON object; put one on each line, "
                    "or all of them in one array."
                )
            yield number, record


def _object(line: str) -> dict[str, Any] | None:
    try:
        value = json.loads(line)
    except (ValueError, RecursionError):
        return None
    return value if isinstance(value, dict) else None


def _in_document(name: str, lines: Lines, format: str) -> list[dict[str, Any]] | None:
    """The records of a file that is one JSON value. None if it has a record on each line."""
    top = list(islice(filter(str.strip, lines(in_pieces=True)), 2))
    is_array = "".join(top).lstrip().startswith("[")
    has_line_of_object = any(map(_object, top)) and (format == "jsonl" or len(top) > 1)
    if not top or (has_line_of_object and not is_array):
        return None
    try:
        value = json.loads("".join(lines(in_pieces=True)))
    except (ValueError, RecursionError) as error:
        where = f"{name}, line {error.lineno}" if isinstance(error, json.JSONDecodeError) else name
        raise InputError(
            f"{where} is not valid JSON, or is cut short; give an array of objects, or one "
            "object on each line."
        ) from None
    if isinstance(value, dict):
        value = _unwrapped(name, value)
    for number, record in enumerate(value if isinstance(value, list) else [value], 1):
        if not isinstance(record, dict):
            raise InputError(
                f"{name}, item {number} is not a JSON object; give an array of objects, such as "
                '[{"text": "…", "label": "…"}].'
            )
    return list(value)


def _unwrapped(name: str, value: dict[str, Any]) -> list[Any]:
    """The records in `{"data": [...]}`, or in an object of columns, as pandas writes them."""
    parts = list(value.values())
    arrays = {key: part for key, part in value.items() if isinstance(part, list) and part}
    tables = [key for key in arrays if all(isinstance(item, dict) for item in arrays[key])]
    if tables and not {"text", "annotations"} & set(value):
        if tables[1:]:
            raise InputError(f"{name} holds the arrays {listing(tables)}; save one on its own.")
        return arrays[tables[0]]
    if parts and all(isinstance(part, dict) and "".join(part).isdecimal() for part in parts):
        return [{key: column.get(row) for key, column in value.items()} for row in parts[0]]
    if len(arrays) == len(parts) and len(set(map(len, parts))) == 1:
        return [dict(zip(value, cells, strict=True)) for cells in zip(*parts, strict=True)]
    return [value]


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
