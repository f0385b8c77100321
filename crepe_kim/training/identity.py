"""What makes two runs the same, and what a run needs from outside its settings."""

import json
import os
from pathlib import Path
from typing import Any

from crepe_kim.models.own import split_spec
from crepe_kim.storage import sha256
from crepe_kim.text.thesaurus import Thesaurus
from crepe_kim.training.architectures import Architecture
from crepe_kim.training.data import TrainingData
from crepe_kim.training.settings import Role, Settings, declared


def checksums(architecture: Architecture, settings: Settings) -> dict[str, str | None]:
    thesaurus = settings.thesaurus and Path(settings.thesaurus).expanduser()
    teacher = settings.open_teacher()
    if thesaurus and not thesaurus.is_file():
        Thesaurus.read(thesaurus)  # for its message
    return {
        "thesaurus": sha256(thesaurus) if thesaurus else None,
        **architecture.checksums(settings),
        **({"teacher": json.dumps(teacher.identity)} if teacher else {}),
    }


def of_run(architecture: Architecture, settings: Settings, data: TrainingData) -> dict[str, Any]:
    given = settings.portable_settings()
    shaping = {
        name: given[name]
        for name, found in declared(settings).items()
        if found.role is not Role.DISPLAY
    }
    return shaping | checksums(architecture, settings) | data.identity()


def absolute_paths(settings: Settings) -> dict[str, Any]:
    changed: dict[str, Any] = {}
    for name, found in declared(settings).items():
        value = getattr(settings, name)
        if found.external and isinstance(value, str | os.PathLike):
            path, function = split_spec(os.fspath(value))
            if os.path.exists(path):  # noqa: PTH110 (Path.exists raises on an impossible name)
                changed[name] = f"{path.absolute()}:{function}" if function else path.absolute()
    return changed
