"""Read JSON and YAML records as a table, with a column for each nested value."""

import json
import re
from collections.abc import Callable, Collection, Iterator
from functools import partial
from itertools import chain, islice
from typing import Any

from crepe_kim.datasets import limits
from crepe_kim.datasets.files.cells import cell_text, counted, listing
from crepe_kim.datasets.files.labels import listed
from crepe_kim.datasets.files.table import LABEL_NAMES, SAMPLE_ROWS, Lines, Table, name_key, repeats
from crepe_kim.errors import InputError

Records = Callable[[], Iterator[tuple[int, dict[str, Any]]]]

MOST_OFFERED = 100  # any other path is found when it is asked for
DEEPEST_OFFERED = 5

# Rasa marks an entity as [text](name), [text]{...} or [text][{...}, ...].
_ENTITY = re.compile(r"\[([^][]+)\](?:\([^()]*\)|\{[^{}]*\}|\[\{[^][]*\])")

Keys = tuple[str, ...]


def open_records(name: str, lines: Lines, format: str, wanted: Collection[str]) -> Table:
    """Open JSON Lines, or one JSON or YAML document. The records' keys are the columns."""
    records: Records = partial(_on_lines, name, lines)
    notes: list[str] = []
    if format == "yaml" or _is_document(lines, format):
        text = "".join(lines(in_pieces=True))
        document = _load_yaml(name, text) if format == "yaml" else _load_json(name, text)
        if isinstance(document, dict) and isinstance(document.get("nlu"), list):
            document, notes = _rasa_examples(document["nlu"])
        records = partial(enumerate, _records_in(name, document, wanted), 1)
        format = format.replace("jsonl", "json")
    else:
        format = "jsonl"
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
        format=format,
        unit="line" if format == "jsonl" else "item",
        notes=notes,
        columns=list(keys),
        rows=lambda: ((number, list(map(record.get, keys))) for number, record in records()),
    )


def _on_lines(name: str, lines: Lines) -> Iterator[tuple[int, dict[str, Any]]]:
    for number, line in enumerate(lines(), 1):
        if not line.strip():
            continue
        record = _object(line)
        if record is None:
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


def _is_document(lines: Lines, format: str) -> bool:
    """Say whether the file is one JSON value, and not a record on each line."""
    top = list(islice(filter(str.strip, lines(in_pieces=True)), 2))
    if not top:
        return False
    if top[0].lstrip().startswith("["):
        return True
    if len(top) == 1 and format != "jsonl":
        return True
    return not any(map(_object, top))


def _load_json(name: str, text: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        where = f"{name}, line {error.lineno}" if isinstance(error, json.JSONDecodeError) else name
        raise InputError(
            f"{where} is not valid JSON, or is cut short; give an array of objects, or one "
            "object on each line."
        ) from None


def _load_yaml(name: str, text: str) -> Any:
    """Load every value as a string, so that the labels `no` and `007` stay as they are written."""
    import yaml

    try:
        if any(isinstance(token, yaml.AliasToken) for token in yaml.scan(text)):
            raise InputError(
                f"{name} has a YAML alias, which can expand without limit; spell it out."
            )
        document = yaml.load(text, yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError) as error:
        mark = getattr(error, "problem_mark", None)
        where = f"{name}, line {mark.line + 1}" if mark else name
        raise InputError(f"{where} is not valid YAML; check its indents and quotes.") from None
    return document if document else []


def _rasa_examples(entries: list[Any]) -> tuple[list[dict[str, Any]], list[str]]:
    """Return a record for each example of an intent, and a note on the other entries."""
    intents = [entry for entry in entries if isinstance(entry, dict) and "intent" in entry]
    records = []
    for entry in intents:
        examples = entry.get("examples", [])
        if isinstance(examples, str):
            lines = filter(None, map(str.strip, examples.split("\n")))
            examples = [line.removeprefix("-") for line in lines]
        for example in examples:
            text = cell_text(example.get("text") if isinstance(example, dict) else example)
            records.append({"text": _ENTITY.sub(r"\1", text).strip(), "intent": entry["intent"]})
    others = len(entries) - len(intents)
    notes = [f"Skipped {counted(others, 'item')} with no intent."] if others else []
    return records, notes


def _records_in(name: str, document: Any, wanted: Collection[str]) -> list[dict[str, Any]]:
    """Return the objects that a whole JSON or YAML document holds."""
    if isinstance(document, dict):
        document = _unwrapped(name, document, wanted)
    if not isinstance(document, list):
        document = [document]
    for number, record in enumerate(document, 1):
        if not isinstance(record, dict):
            raise InputError(
                f"{name}, item {number} is not a JSON object; give an array of objects, such as "
                '[{"text": "…", "label": "…"}].'
            )
    return document


def _unwrapped(name: str, value: dict[str, Any], wanted: Collection[str]) -> list[Any]:
    """Return the records in `{"data": [...]}`, in an object of columns, or under their labels."""
    parts = list(value.values())
    arrays = {key: part for key, part in value.items() if isinstance(part, list)}
    tables = [key for key, part in arrays.items() if set(map(type, part)) == {dict}]
    is_one_record = not {"text", "annotations", "messages"}.isdisjoint(value)
    if tables and not is_one_record:
        if len(tables) > 1:
            raise InputError(f"{name} holds the arrays {listing(tables)}; save one on its own.")
        return arrays[tables[0]]
    if parts and all(isinstance(part, dict) and "".join(part).isdecimal() for part in parts):
        return _from_numbered_cells(value)
    if len(arrays) < len(parts) or not any(parts):
        return [value]
    return _from_arrays(name, arrays, wanted)


def _from_numbered_cells(columns: dict[str, dict[str, Any]]) -> list[dict[str, Any]]:
    """Read `{"text": {"0": ..., "1": ...}, ...}`, which is how pandas writes a table."""
    records = []
    for row in next(iter(columns.values())):
        records.append({key: column.get(row) for key, column in columns.items()})
    return records


def _from_arrays(
    name: str, arrays: dict[str, list[Any]], wanted: Collection[str]
) -> list[dict[str, Any]]:
    """Read an object of arrays, which are a table's columns or else the texts of each label."""
    parts = list(arrays.values())
    known_names = {"text", *LABEL_NAMES, *map(name_key, wanted)} & set(map(name_key, arrays))
    are_texts = len(parts) > 1 and all(isinstance(item, str) for item in chain(*parts))

    if len(set(map(len, parts))) == 1:
        has_labels = are_texts and any(repeats(len(set(part)), len(part)) for part in parts)
        if known_names or has_labels or not are_texts:
            return [dict(zip(arrays, cells, strict=True)) for cells in zip(*parts, strict=True)]
    if not are_texts or "text" in known_names:
        raise InputError(
            f"The arrays {listing(list(arrays))} in {name} differ in length; mend them."
        )
    records = []
    for label, texts in arrays.items():
        records += [{"text": text, "label": label} for text in texts]
    return records


def add_nested_columns(table: Table, wanted: Collection[str]) -> None:
    """Add a column for each dotted path, such as `message.body`, that is met or is `wanted`."""
    positions = {name: index for index, name in enumerate(table.columns)}

    def at(path: Keys, cells: list[Any]) -> Any:
        value = cells[positions[path[0]]]
        for key in path[1:]:
            value = _inside(value, key)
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
        if is_new and any(at(path, cells) not in (None, []) for _, cells in table.rows()):
            paths[name] = path
    paths = {name: path for name, path in paths.items() if name not in positions}
    if paths:
        table.derive(list(paths), lambda cells: [at(path, cells) for path in paths.values()])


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
