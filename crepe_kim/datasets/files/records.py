"""Find the records in a JSON or YAML file, and read them as a table."""

import json
import re
from collections.abc import Callable, Collection, Iterator
from functools import partial
from itertools import chain, islice
from typing import Any

from crepe_kim.datasets import limits
from crepe_kim.datasets.files.cells import cell_text, count_words
from crepe_kim.datasets.files.table import (
    LABEL_NAMES,
    SAMPLE_ROWS,
    TEXT_NAMES,
    Lines,
    Table,
    name_key,
    repeats,
)
from crepe_kim.errors import InputError
from crepe_kim.wording import counted, listing, printable

Records = Callable[[], Iterator[tuple[int, dict[str, Any]]]]

_DEEPEST_RECORDS = 8  # keys above an array of records

# Rasa marks an entity as [text](name), [text]{...} or [text][{...}, ...].
_ENTITY = re.compile(r"\[([^][]+)\](?:\([^()]*\)|\{[^{}]*\}|\[\{[^][]*\])")


def open_records(name: str, lines: Lines, format: str, wanted: Collection[str]) -> Table:
    """Open JSON Lines, or one JSON or YAML document. The records' keys are the columns."""
    records: Records = partial(_on_lines, name, lines)
    notes: list[str] = []
    record_path = ""
    if format == "yaml" or _is_document(lines, format):
        text = "".join(lines(in_pieces=True))
        document = _load_yaml(name, text) if format == "yaml" else _load_json(name, text)
        if isinstance(document, dict) and isinstance(document.get("nlu"), list):
            document, notes = _rasa_examples(document["nlu"])
        if isinstance(document, dict):
            record_path, document, notes = _find_records(name, document, wanted)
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
        record_path=record_path,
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


def _find_records(
    name: str, document: dict[str, Any], wanted: Collection[str]
) -> tuple[str, Any, list[str]]:
    """Return the path to a document's array of records, the array, and a note on any others.

    A document that has no such array is returned as it is, with an empty path.
    """
    is_one_record = not {"text", "annotations", "messages"}.isdisjoint(document)
    if is_one_record or _has_numbered_cells(document):
        return "", document, []
    arrays = dict(_arrays_of_objects(document, "", 1))

    # Each step narrows the choice, unless it would leave nothing.
    known_names = TEXT_NAMES | set(map(name_key, wanted))
    paths = [path for path in arrays if any(column.startswith(path) for column in wanted)]
    if not paths:
        paths = [path for path in arrays if _holds_prose(arrays[path])]
    if not paths:
        paths = [path for path in arrays if path[:-1] in document]
    if not paths:
        return "", document, []
    named = [path for path in paths if not known_names.isdisjoint(map(name_key, arrays[path][0]))]
    if named:
        paths = named
    least_depth = min(path.count(".") for path in paths)
    paths = [path for path in paths if path.count(".") == least_depth]

    if len(paths) > 1:
        example = printable(paths[0] + next(iter(arrays[paths[0]][0]), "text"))
        raise InputError(
            f"{name} holds the arrays {listing([path[:-1] for path in paths])}; save one on its "
            f"own, or choose it by a path, as in --text {example}."
        )
    [chosen] = paths
    others = [path[:-1] for path in arrays if path != chosen]
    notes = []
    if others:
        notes.append(
            f"Read the records under {listing([chosen[:-1]])}, not {listing(others, 'or')}."
        )
    return chosen, arrays[chosen], notes


def _arrays_of_objects(
    value: dict[str, Any], path: str, depth: int
) -> Iterator[tuple[str, list[dict[str, Any]]]]:
    """Yield each array of objects under nested keys, with its path, such as "export.items."."""
    for key, part in value.items():
        if isinstance(part, list) and set(map(type, part)) == {dict}:
            yield f"{path}{key}.", part
        elif isinstance(part, dict) and depth < _DEEPEST_RECORDS:
            yield from _arrays_of_objects(part, f"{path}{key}.", depth + 1)


def _holds_prose(records: list[dict[str, Any]]) -> bool:
    """Say whether any of the first records has a string of several words, at any depth."""
    values: list[Any] = records[:SAMPLE_ROWS]
    while values:
        value = values.pop()
        if isinstance(value, dict):
            values += value.values()
        elif isinstance(value, list):
            values += value
        elif isinstance(value, str) and count_words(value) > 1:
            return True
    return False


def _has_numbered_cells(value: dict[str, Any]) -> bool:
    parts = value.values()
    return bool(parts) and all(
        isinstance(part, dict) and "".join(part).isdecimal() for part in parts
    )


def _are_keyed_records(parts: list[Any]) -> bool:
    """Say whether an object's values are records, as in `{"t1": {"text": ...}, "t2": ...}`."""
    if len(parts) < 2 or not all(isinstance(part, dict) for part in parts):
        return False
    common = set.intersection(*map(set, parts))
    return any(name_key(key) in TEXT_NAMES and isinstance(parts[0][key], str) for key in common)


def _unwrapped(name: str, value: dict[str, Any], wanted: Collection[str]) -> list[Any]:
    """Return the records of an object that holds columns, keyed records, or texts by label."""
    parts = list(value.values())
    if _has_numbered_cells(value):
        return _from_numbered_cells(value)
    if _are_keyed_records(parts):
        return [{"key": key} | record for key, record in value.items()]
    if len(parts) == 1 and isinstance(parts[0], dict):
        inner = _unwrapped(name, parts[0], wanted)
        return inner if len(inner) > 1 else [value]  # the key only wraps the records
    arrays = {key: part for key, part in value.items() if isinstance(part, list)}
    if any(dict in map(type, part) for part in arrays.values()):
        return [value]  # one record, such as a chat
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
