"""What makes two runs the same. Checkpoints, searches and experiments all ask here."""

import hashlib
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from crepe_kim.runtime.folder import holds_model, read_description
from crepe_kim.training.settings.common import Settings
from crepe_kim.training.settings.declaration import Role, declared


def identity(settings: Settings) -> dict[str, Any]:
    """Return the `settings` that shape a result, with a checksum in place of each outside thing."""
    return shaping_values(settings) | settings.checksums()


def shaping_values(settings: Settings) -> dict[str, Any]:
    """Return the `settings` that shape a result, except those that name something outside."""
    return {
        name: entry.portable(getattr(settings, name))
        for name, entry in sorted(declared(settings).items())
        if entry.role is not Role.DISPLAY and not entry.external
    }


def differences(recorded: Mapping[str, Any], asked: Mapping[str, Any]) -> list[str]:
    """Name the entries in which a `recorded` identity differs from one that is `asked` for."""
    asked = json.loads(json.dumps(asked))  # as it would be recorded: no tuples, string keys
    return [name for name in {**asked, **recorded} if asked.get(name) != recorded.get(name)]


def key_of(described: Any, length: int = 16) -> str:
    """Return a checksum of so many hexadecimal digits, for anything that JSON can hold."""
    text = json.dumps(described, sort_keys=True, default=str)
    return hashlib.sha256(text.encode()).hexdigest()[:length]


def holds_run(folder: Path, identity: dict[str, Any]) -> bool:
    """Return whether the `folder`'s model is the finished run of this `identity`."""
    recorded = read_description(folder).record.run if holds_model(folder) else None
    return recorded is not None and not differences(recorded, identity)
