"""The store of finished runs and trials: a JSON file for each, named by its key."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from crepe_kim.errors import InputError
from crepe_kim.storage import atomic_file

Value = TypeVar("Value")


@dataclass(frozen=True)
class Store:
    """A `folder` of records, which several processes may add to at once."""

    folder: Path

    def keys(self) -> list[str]:
        """Return the keys of all records."""
        return [path.stem for path in self.folder.glob("[!.]*.json")]

    def read(self, key: str, parse: Callable[[Any], Value]) -> Value | None:
        """Return what `parse` makes of the record with this `key`, or None if there is none."""
        path = self.folder / f"{key}.json"
        try:
            return parse(json.loads(path.read_bytes())) if path.exists() else None
        except (KeyError, TypeError, ValueError):
            raise InputError(
                f"{path} is damaged; restore it, or delete it to make it again."
            ) from None

    def write(self, key: str, record: dict[str, Any]) -> None:
        """Keep a `record` under its `key`, whole or not at all."""
        with atomic_file(self.folder / f"{key}.json") as draft:
            draft.write_text(json.dumps(record, indent=1) + "\n", "utf-8")
