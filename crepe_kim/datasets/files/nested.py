"""Add a column for each value inside a table's objects and lists, named by its dotted path."""

from collections.abc import Collection, Iterator, Sequence
from itertools import islice, product
from typing import Any

from crepe_kim.datasets.files.labels import listed
from crepe_kim.datasets.files.table import SAMPLE_ROWS, Row, Table
from crepe_kim.wording import listing

MOST_OFFERED = 100  # any other path is found when it is asked for
DEEPEST_OFFERED = 5

Keys = tuple[str, ...]


def add_nested_columns(
    table: Table, wanted: Collection[str], texts: Sequence[str], labels: Sequence[str]
) -> None:
    """Add a column for each dotted path, such as `message.body`, that is met or is `wanted`.

    Where the paths of the `texts` and the `labels` go through one list, each item becomes a row.
    """
    wanted = [name.removeprefix(table.record_path) for name in wanted]
    positions = {name: index for index, name in enumerate(table.columns)}
    shared = _shared_path(table, texts, labels)
    if shared:
        _make_rows_of_items(table, shared)

    def at(path: Keys, cells: list[Any]) -> Any:
        return _follow(cells[positions[path[0]]], path, shared)

    paths: dict[str, Keys] = {}
    for _, cells in islice(table.rows(), SAMPLE_ROWS):
        for name, cell in zip(positions, cells, strict=True):
            for path in _leaves((name,), cell):
                if len(paths) < MOST_OFFERED or ".".join(path) in wanted:
                    paths[".".join(path)] = path
    for name in wanted:
        path = tuple(name.split("."))
        is_new = name not in paths and name not in positions and path[0] in positions
        if is_new and any(at(path, cells) not in (None, []) for _, cells in table.rows()):
            paths[name] = path
    paths = {name: path for name, path in paths.items() if name not in positions}
    if paths:
        table.derive(list(paths), lambda cells: [at(path, cells) for path in paths.values()])


def _shared_path(table: Table, texts: Sequence[str], labels: Sequence[str]) -> Keys:
    """Return the longest start that a text's path through a list shares with a label's path."""
    longest: Keys = ()
    for text, label in product(texts, labels):
        text_path = tuple(text.removeprefix(table.record_path).split("."))
        label_path = tuple(label.removeprefix(table.record_path).split("."))
        shared = _common_start(text_path, label_path)
        if len(shared) > len(longest) and _meets_a_list(table, shared, text_path):
            longest = shared
    return longest


def _common_start(first: Keys, second: Keys) -> Keys:
    """Return the keys that two paths begin with, up to a list in which either picks one item."""
    length = 0
    while length + 1 < min(len(first), len(second)) and first[length] == second[length]:
        if first[length + 1].isdecimal() or second[length + 1].isdecimal():
            break
        length += 1
    return first[:length]


def _meets_a_list(table: Table, shared: Keys, text_path: Keys) -> bool:
    """Say whether there is a list on the `shared` path, and its items have the text."""
    if shared[0] not in table.columns:
        return False
    index = table.columns.index(shared[0])
    for _, cells in islice(table.rows(), SAMPLE_ROWS):
        for part in _one_item_at_a_time(cells[index], shared[1:]):
            text = _follow(part, text_path, shared)
            # Taking the item out of its list changes the value only if there is a list.
            if text is not None and text != _follow(part, text_path, ()):
                return True
    return False


def _make_rows_of_items(table: Table, shared: Keys) -> None:
    """Repeat each row for every item of the lists on a path, with that item alone left in them."""
    rows = table.rows
    index = table.columns.index(shared[0])

    def item_rows() -> Iterator[Row]:
        for number, cells in rows():
            for part in _one_item_at_a_time(cells[index], shared[1:]):
                yield number, [*cells[:index], part, *cells[index + 1 :]]

    table.rows = item_rows
    table.notes.append(f"Each item under {listing(['.'.join(shared)])} is a row.")


def _one_item_at_a_time(value: Any, keys: Keys) -> Iterator[Any]:
    """Yield copies of `value` in which each list along the `keys` holds one of its items."""
    if isinstance(value, list) and value:
        for item in value:
            for part in _one_item_at_a_time(item, keys):
                yield [part]
    elif isinstance(value, dict) and keys and keys[0] in value:
        for part in _one_item_at_a_time(value[keys[0]], keys[1:]):
            yield value | {keys[0]: part}
    else:
        yield value


def _follow(cell: Any, path: Keys, shared: Keys) -> Any:
    """Return the value at a path that starts in `cell`. A list on the `shared` path is its item."""
    value = cell
    for depth, key in enumerate(path[1:], 1):
        if path[:depth] == shared[:depth] and isinstance(value, list):
            value = value[0] if value else None
        value = _inside(value, key)
    return value


def _inside(value: Any, key: str) -> Any:
    """Take one step of a path. In a list, a number picks an item, and a name looks in each item."""
    if not isinstance(value, list):
        return value.get(key) if isinstance(value, dict) else None
    if key.isdecimal():
        return value[int(key)] if int(key) < len(value) else None
    values = [item[key] for item in value if isinstance(item, dict) and key in item]
    if value and not values:
        return None  # no item has the key, which differs from an empty list of labels
    return values


def _leaves(path: Keys, value: object) -> Iterator[Keys]:
    """Yield the path to each plain value, list or object of labels inside `value`."""
    if not isinstance(value, dict) or (value and listed(value) is not None):
        yield path
    elif len(path) < DEEPEST_OFFERED:
        for key, inner in value.items():
            yield from _leaves((*path, key), inner)
