"""A search's folder. It records each finished trial, so that none is run twice."""

import hashlib
import json
import time
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from sklearn.base import clone

from crepe_kim.classifiers.base import TextClassifier
from crepe_kim.errors import InputError
from crepe_kim.runtime.manifest import SEARCH, entries
from crepe_kim.storage import StrPath, atomic_file
from crepe_kim.training.settings import declared

SEARCH_VERSION = 3
# The defaults of the releases that wrote earlier versions, where today's are others.
EARLIER_DEFAULTS = {1: {"tokenizer": "unicode"}, 2: {"tokenizer": "normalized"}}


@dataclass(frozen=True)
class Trial:
    """One set of settings that a search tried.

    Attributes:
        params: The settings in place of the classifier's own; none in the first trial.
        epochs: How far it was allowed to train.
        score: The objective at its best epoch, averaged over any folds; None if it failed.
        error: Why it failed, or None.
        seconds: How long it took.
        finished: How many seconds into the search it ended.
    """

    params: dict[str, Any]
    epochs: int
    score: float | None
    error: str | None
    seconds: float
    finished: float


class Ledger:
    """Workers share it, so each trial has a file of its own."""

    def __init__(self, folder: Path, identity: dict[str, Any], unrecorded: dict[str, Any]) -> None:
        """`unrecorded` is what a search ran with if its record lacks a setting."""
        self.folder = folder
        self.identity, self.unrecorded = json.loads(json.dumps([identity, unrecorded]))
        self.start_clock()

    def create(self) -> None:
        """Or check the search that is already there."""
        if not (self.folder / SEARCH).exists():
            if self.folder.is_file() or entries(self.folder):
                raise InputError(f"{self.folder} holds other files; choose a new or empty folder.")
            record = {"version": SEARCH_VERSION, "identity": self.identity}
            write_json(self.folder / SEARCH, record)
        self.check()

    def check(self) -> None:
        record = _read_json(self.folder / SEARCH)
        if record["version"] > SEARCH_VERSION:
            raise InputError(f"{self.folder} is from a newer crepe_kim; upgrade crepe_kim.")
        recorded = {name: self.unrecorded.get(name) for name in self.identity} | record["identity"]
        changed = [name for name, was in recorded.items() if self.identity.get(name) != was]
        if changed:
            raise InputError(
                f"The search in {self.folder} differs in its {', '.join(changed)}; go on with "
                f"what its {SEARCH} records, or choose another folder."
            )

    def start_clock(self) -> None:
        """It goes on from the last finished trial."""
        spent = max((trial.finished for trial in self.trials()), default=0.0)
        self._start = time.monotonic() - spent

    @property
    def seconds(self) -> float:
        return time.monotonic() - self._start

    def trials(self) -> list[Trial]:
        """The defaults', then the others as they finished."""
        found = (Trial(**_read_json(path)) for path in self.folder.glob("trials/[!.]*.json"))
        return sorted(found, key=lambda trial: (bool(trial.params), trial.finished))

    def find(self, params: dict[str, Any], epochs: int) -> Trial | None:
        path = self._path(params, epochs)
        return Trial(**_read_json(path)) if path.exists() else None

    def add(self, trial: Trial) -> None:
        write_json(self._path(trial.params, trial.epochs), asdict(trial))

    @property
    def checkpoints(self) -> Path:
        return self.folder / "checkpoints"

    def run_dir(self, params: dict[str, Any], split: int) -> Path:
        """Trials of equal settings share it, which is how a promoted trial continues."""
        return self.checkpoints / f"{trial_name(params)}-{split}"

    def _path(self, params: dict[str, Any], epochs: int) -> Path:
        return self.folder / "trials" / f"{trial_name(params)}-{epochs}.json"


def first_release(classifier: TextClassifier) -> dict[str, Any]:
    """The defaults as they were. A setting that was added since changes nothing by default."""
    return {
        name: EARLIER_DEFAULTS[1].get(name, setting.portable(setting.default))
        for name, setting in declared(classifier).items()
    }


def as_started(classifier: TextClassifier, out: StrPath | None) -> TextClassifier:
    """A clone. If an earlier release began the search in `out`, it has that release's defaults."""
    started = clone(classifier)
    if out is None or not (path := Path(out) / SEARCH).is_file():
        return started
    record = _read_json(path)
    for name, was in EARLIER_DEFAULTS.get(record["version"], {}).items():
        is_default = getattr(started, name) == declared(started)[name].default
        if is_default and record["identity"].get(name, was) == was:
            started.set_params(**{name: was})
    return started


def write_json(path: Path, record: dict[str, Any]) -> None:
    with atomic_file(path) as draft:
        draft.write_text(json.dumps(record, indent=1) + "\n", encoding="utf-8")


def _read_json(path: Path) -> dict[str, Any]:
    try:
        return json.loads(path.read_bytes())
    except ValueError:
        raise InputError(f"{path} is damaged; restore it, or choose another folder.") from None


def trial_name(params: dict[str, Any]) -> str:
    return hashlib.sha256(json.dumps(params, sort_keys=True).encode()).hexdigest()[:12]
