"""All that a run needs to go on after a kill, in one file that is replaced after each epoch."""

import json
import zipfile
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from crepe_kim.errors import InputError
from crepe_kim.runtime.folder import CHECKPOINT
from crepe_kim.storage import atomic_file
from crepe_kim.training.settings.identity import differences

CHECKPOINT_VERSION = 3
START_AGAIN = "train again with --overwrite (overwrite=True in Python)"
# What callbacks remember between epochs, which Keras's own backup forgets. Keras does not
# promise these names, so test_callbacks.py pins them.
REMEMBERED = ("best", "best_epoch", "wait", "cooldown_counter", "over", "history", "epochs_done")


class Checkpoint:
    """Saves a run after each epoch, and restores it.

    Args:
        folder: Where the file lies.
        identity: Describes the data and the settings. A checkpoint of another one is refused.
        resume: Whether to go on from the folder's checkpoint, if it has one.
    """

    def __init__(self, folder: Path, identity: dict[str, Any], *, resume: bool) -> None:
        self.path = folder / CHECKPOINT
        self.identity = identity
        self.epochs_done = 0
        self.stopped_early = False
        if not resume or not self.path.exists():
            return
        state, _ = _load(self.path)
        changed = differences(state["identity"], identity)
        if changed:
            raise InputError(
                f"The run in {folder} was started with other {', '.join(changed)}; "
                f"resume with the same data and settings, or {START_AGAIN}."
            )
        self.epochs_done = state["epochs_done"]
        self.stopped_early = state["stopped_early"]

    def restore(self, variables: Sequence[Any], callbacks: Sequence[Any]) -> None:
        """Put what was saved, if the run is resumed, back into the `variables` and `callbacks`."""
        if not self.epochs_done:
            return
        state, arrays = _load(self.path)
        for position, variable in enumerate(variables):
            variable.assign(arrays[f"variable/{position}"])
        for name, callback in _by_name(callbacks).items():
            vars(callback).update(state["callbacks"].get(name, {}))
            best = [array for key, array in arrays.items() if key.startswith(f"{name}/")]
            if best:
                callback.best_weights = best

    def save(
        self, variables: Sequence[Any], callbacks: Sequence[Any], epoch: int, is_last: bool
    ) -> None:
        """Keep the `variables` and the `callbacks`' memories after an `epoch`, counted from 0."""
        arrays = {f"variable/{n}": variable.numpy() for n, variable in enumerate(variables)}
        for name, callback in _by_name(callbacks).items():
            best = getattr(callback, "best_weights", None) or []
            arrays |= {f"{name}/{position}": weight for position, weight in enumerate(best)}
        state = {
            "version": CHECKPOINT_VERSION,
            "identity": self.identity,
            "epochs_done": epoch + 1,
            "stopped_early": bool(is_last),
            "callbacks": {name: _memory_of(one) for name, one in _by_name(callbacks).items()},
        }
        with atomic_file(self.path) as draft:
            np.savez(draft, state=json.dumps(state), allow_pickle=False, **arrays)


def recorded_identity(folder: Path) -> dict[str, Any]:
    """Return the data and settings of the run in `folder`, or nothing if there is no run."""
    path = folder / CHECKPOINT
    if not path.exists():
        return {}
    state, _ = _load(path)
    return state["identity"]


def _load(path: Path) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    try:
        with path.open("rb") as file:
            arrays = dict(np.load(file, allow_pickle=False))
        state = json.loads(str(arrays.pop("state")))
    except (zipfile.BadZipFile, EOFError, KeyError, ValueError):
        raise InputError(f"{path} is damaged; {START_AGAIN}.") from None
    if state["version"] != CHECKPOINT_VERSION:
        raise InputError(
            f"{path} is from another version of crepe_kim; finish it there, or {START_AGAIN}."
        )
    return state, arrays


def _by_name(callbacks: Sequence[Any]) -> dict[str, Any]:
    """Key the `callbacks` by their classes' names, with a + for each earlier one of a class."""
    named: dict[str, Any] = {}
    for callback in callbacks:
        name = type(callback).__name__
        while name in named:
            name += "+"
        named[name] = callback
    return named


def _memory_of(callback: Any) -> dict[str, Any]:
    """Return those of the `REMEMBERED` attributes that the `callback` has."""
    memory = {}
    for name in REMEMBERED:
        # A user's callback may keep something else under the same name, which JSON cannot hold.
        with suppress(KeyError, TypeError, ValueError):
            memory[name] = json.loads(json.dumps(vars(callback)[name], default=float))
    return memory
