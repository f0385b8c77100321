"""A search's folder: the record of what was asked, the best model, and the result."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from crepe_kim.classifiers.cnn import CnnClassifier
from crepe_kim.classifiers.loading import load
from crepe_kim.errors import InputError
from crepe_kim.experiments.search.plan import SearchPlan
from crepe_kim.experiments.search.result import SearchResult
from crepe_kim.experiments.store import Store
from crepe_kim.formats.folders import check_outside_models
from crepe_kim.runtime.folder import BEST, entries
from crepe_kim.storage import StrPath, atomic_file
from crepe_kim.training.settings.identity import differences, holds_run, identity

SEARCH_VERSION = 4


@contextmanager
def search_folder(out: StrPath | None) -> Iterator[Path]:
    """Yield the folder `out`, or else a temporary one, for the trials and their checkpoints."""
    if out is not None:
        check_outside_models(out, is_own_folder=True)
        yield Path(out).expanduser()
        return
    with tempfile.TemporaryDirectory() as parent:
        yield Path(parent) / "search"  # the lock lies beside it


def open_search(folder: Path, plan: SearchPlan) -> None:
    """Record the `plan` in a new `folder`, or check that the folder holds this very search."""
    store = Store(folder)
    asked = plan.identity()
    record = store.read("search", dict)
    if record is None:
        if folder.is_file() or entries(folder):
            raise InputError(f"{folder} holds other files; choose a new or empty folder.")
        store.write("search", {"version": SEARCH_VERSION, "identity": asked})
        return

    if record["version"] != SEARCH_VERSION:
        remedy = "go on with that version, or start again in another folder"
        if (folder / "result.json").exists():
            remedy = "it is finished, so load its model, or start again in another folder"
        raise InputError(f"{folder} holds a search of another version of crepe_kim; {remedy}.")
    changed = differences(record["identity"], asked)
    if changed:
        raise InputError(
            f"The search in {folder} differs in its {', '.join(changed)}; go on with what its "
            "search.json records, or choose another folder."
        )


def end_trials(folder: Path, plan: SearchPlan) -> None:
    """Record that the `plan`'s budget is spent, for processes that start later."""
    record = {"version": SEARCH_VERSION, "identity": plan.identity(), "spent": _budget(plan)}
    Store(folder).write("search", record)


def have_trials_ended(folder: Path, plan: SearchPlan) -> bool:
    """Say whether the `folder` shows that no trial of the `plan` is left to run."""
    record = Store(folder).read("search", dict)
    if record is None:
        return False
    if record["version"] == SEARCH_VERSION and record.get("spent") != _budget(plan):
        return False  # with another budget, the search goes on
    open_search(folder, plan)  # it refuses another search
    return True


def _budget(plan: SearchPlan) -> dict[str, float]:
    limits = {"max_trials": plan.options.max_trials, "minutes": plan.options.minutes}
    return {name: float(limit) for name, limit in limits.items() if limit is not None}


def load_best(folder: Path, winner: CnnClassifier, plan: SearchPlan) -> CnnClassifier | None:
    """Return the `folder`'s best model if it is the `winner`'s fit. More trials may beat it."""
    if not holds_run(folder / BEST, identity(winner) | plan.data.identity()):
        return None
    return load(folder / BEST).set_params(**winner.get_params())


def save_best(folder: Path, best: CnnClassifier) -> None:
    """Save the `best` model where `load` finds it, in place of any earlier winner."""
    best.save(folder / BEST, overwrite=True)


def write_result(folder: Path, result: SearchResult) -> None:
    """Write the `result` as JSON, and its plot."""
    Store(folder).write("result", result.to_dict())
    with atomic_file(folder / "trials.png") as draft:
        result.plot().savefig(draft, dpi=150)
