"""Read JSON and YAML records as a table, with a column for each nested value."""

import json
import re
from collections.abc import Callable, Collection, Iterator
from functools import partial, reduce
from itertools import islice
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
        document = (_load_yaml if format == "yaml" else _load_json)(
            name, "".join(lines(in_pieces=True))
        )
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


def _is_document(lines: Lines, format: str) -> bool:
    """Say whether the file is one JSON value, and not a record on each line."""
    top = list(islice(filter(str.strip, lines(in_pieces=True)), 2))
    has_line_of_object = any(map(_object, top)) and (format == "jsonl" or len(top) > 1)
    return bool(top) and (top[0].lstrip().startswith("[") or not has_line_of_object)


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
        return yaml.load(text, yaml.BaseLoader) or []
    except (yaml.YAMLError, RecursionError) as error:
        mark = getattr(error, "problem_mark", None)
        where = f"{name}, line {mark.line + 1}" if mark else name
        raise InputError(f"{where} is not valid YAML; check its indents and quotes.") from None


def _rasa_examples(entries: list[Any]) -> tuple[list[dict[str, Any]], list[str]]:
    """Return a record for each example of an intent, and a note on the other entries."""
    intents = [entry for entry in entries if isinstance(entry, dict) and "intent" in entry]
    records = []
    for entry in intents:
        examples = entry.get("examples", [])
        if isinstance(examples, str):
            examples = [
                line.strip().removeprefix("-") for line in examples.split("\n") if line.strip()
            ]
        for example in examples:
            text = cell_text(example.get("text") if isinstance(example, dict) else example)
            records.append({"text": _ENTITY.sub(r"\1", text).strip(), "intent": entry["intent"]})
    others = len(entries) - len(intents)
    return records, [f"Skipped {counted(others, 'item')} with no intent."] if others else []


def _records_in(name: str, document: Any, wanted: Collection[str]) -> list[dict[str, Any]]:
    if isinstance(document, dict):
        document = _unwrapped(name, document, wanted)
    for number, record in enumerate(document if isinstance(document, list) else [document], 1):
        if not isinstance(record, dict):
            raise InputError(
                f"{name}, item {number} is not a JSON object; give an array of objects, such as "
                '[{"text": "…", "label": "…"}].'
            )
    return list(document)


def _unwrapped(name: str, value: dict[str, Any], wanted: Collection[str]) -> list[Any]:
    """Return the records in `{"data": [...]}`, in an object of columns, or under their labels."""
    parts = list(value.values())
    arrays = {key: part for key, part in value.items() if isinstance(part, list)}
    tables = [key for key, part in arrays.items() if set(map(type, part)) == {dict}]
    if tables and not {"text", "annotations", "messages"} & set(value):
        if tables[1:]:
            raise InputError(f"{name} holds the arrays {listing(tables)}; save one on its own.")
        return arrays[tables[0]]
    if parts and all(isinstance(part, dict) and "".join(part).isdecimal() for part in parts):
        return [{key: column.get(row) for key, column in value.items()} for row in parts[0]]
    if len(arrays) < len(parts) or not any(parts):
        return [value]
    names_columns = {"text", *LABEL_NAMES, *map(name_key, wanted)} & set(map(name_key, value))
    are_texts = parts[1:] and all(isinstance(item, str) for part in parts for item in part)
    if len(set(map(len, parts))) == 1 and (
        names_columns or not are_texts or any(repeats(len(set(p)), len(p)) for p in parts)
    ):
        return [dict(zip(value, cells, strict=True)) for cells in zip(*parts, strict=True)]
    if not are_texts or "text" in names_columns:
        raise InputError(
            f"The arrays {listing(list(value))} in {name} differ in length; mend them."
        )
    return [{"text": text, "label": label} for label, texts in value.items() for text in texts]


def add_nested_columns(table: Table, wanted: Collection[str]) -> None:
    """Add a column for each dotted path, such as `message.body`, that is met or is `wanted`."""
    positions = {name: index for index, name in enumerate(table.columns)}

    def at(path: Keys, cells: list[Any]) -> Any:
        return reduce(_inside, path[1:], cells[positions[path[0]]])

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
    return values if values or not value else None


def _leaves(path: Keys, value: object) -> Iterator[Keys]:
    if not isinstance(value, dict) or (value and listed(value) is not None):
        yield path  # an object of labels is one value
    elif len(path) < DEEPEST_OFFERED:
        for key, inner in value.items():
            yield from _leaves((*path, key), inner)
