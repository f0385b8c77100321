"""The store: an experiment's folder, which holds a JSON file for each record."""

import json
import shutil
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Any, TypeVar

from crepe_kim.errors import InputError
from crepe_kim.storage import StrPath, atomic_file, locked

Value = TypeVar("Value")
Json = dict[str, Any]


def indented(record: Json) -> str:
    """Return a `record` as JSON, with a line for each value."""
    return json.dumps(record, indent=1)


class Store:
    """Records, which several processes may add to at once.

    A record's key is the path of its file in the folder, without ".json".

    Args:
        folder: Where the records lie. With None, the store keeps nothing.
    """

    def __init__(self, folder: StrPath | None) -> None:
        self.folder = None if folder is None else Path(folder).expanduser()

    def path_of(self, key: str) -> Path | None:
        """Return the file that holds the record with this `key`, or would hold it."""
        return None if self.folder is None else self.folder / f"{key}.json"

    def read(self, key: str, parse: Callable[[Json], Value]) -> Value | None:
        """Return what `parse` makes of the record with this `key`, or None if there is none."""
        path = self.path_of(key)
        if path is None or not path.exists():
            return None
        return _read(path, parse)

    def read_all(self, pattern: str, parse: Callable[[Json], Value]) -> list[Value]:
        """Return what `parse` makes of each record whose key matches a glob `pattern`, by name."""
        if self.folder is None:
            return []
        return [_read(path, parse) for path in sorted(self.folder.glob(f"{pattern}.json"))]

    def write(self, key: str, record: Json, render: Callable[[Json], str] = indented) -> None:
        """Keep a `record` under its `key`, whole or not at all, as the text that `render` gives."""
        path = self.path_of(key)
        if path is not None:
            with atomic_file(path) as draft:
                draft.write_text(render(record) + "\n", "utf-8")

    def checkpoint_dir(self, name: str = "") -> Path | None:
        """Return the folder of the checkpoint with this `name`, or else that of all checkpoints."""
        # Absolute, because another process may write it.
        return None if self.folder is None else self.folder.absolute() / "checkpoints" / name

    def drop_checkpoint(self, name: str = "") -> None:
        """Delete the checkpoint with this `name`, or else all checkpoints."""
        folder = self.checkpoint_dir(name)
        if folder is not None:
            shutil.rmtree(folder, ignore_errors=True)

    def lock(self, key: str = "") -> AbstractContextManager[None]:
        """Return a block that keeps other commands from the record `key`, or else from all."""
        return nullcontext() if self.folder is None else locked(self.folder / key)


def _read(path: Path, parse: Callable[[Json], Value]) -> Value:
    try:
        return parse(json.loads(path.read_bytes()))
    except InputError as error:
        raise InputError(f"Cannot read {path}: {error}") from None
    except (KeyError, TypeError, ValueError):
        raise InputError(f"{path} is damaged; restore it, or delete it to make it again.") from None
