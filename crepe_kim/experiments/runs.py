"""Some classifiers on the same folds, with some seeds. A run is one of those fits.

A finished run is kept under a checksum of its settings and rows, so it is never made twice, and
never mistaken for another.
"""

import hashlib
import json
import logging
import zipfile
from collections.abc import Mapping
from contextlib import nullcontext
from dataclasses import fields, replace
from functools import partial
from itertools import product
from numbers import Integral
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.utils import check_random_state

from crepe_kim.classifiers.base import TextClassifier
from crepe_kim.datasets.benchmarks import Split
from crepe_kim.errors import InputError
from crepe_kim.experiments.answers import Answers
from crepe_kim.experiments.folds import Fold, FoldResult, logging_apart, run_fold
from crepe_kim.experiments.parallel import Workers
from crepe_kim.experiments.teaching import sharing_embeddings
from crepe_kim.reports.evaluation import evaluation_from_dict
from crepe_kim.runtime.texts import fingerprints
from crepe_kim.storage import StrPath, atomic_file, locked
from crepe_kim.training.settings import Role, declared

log = logging.getLogger(__name__)


def seed_range(classifier: TextClassifier, seeds: int, *, must_repeat: bool) -> range:
    """The seeds of the weights. The first is also that of the folds."""
    if seeds < 1:
        raise InputError(f"seeds cannot be {seeds}; use one or more.")
    if isinstance(classifier.random_state, Integral):
        first = int(classifier.random_state)
    elif must_repeat:
        raise InputError("Runs that are kept must be repeatable; give random_state a number.")
    else:
        first = int(check_random_state(classifier.random_state).randint(2**30))
    return range(first, first + seeds)


def run_all(
    classifiers: Mapping[str, TextClassifier],
    folds: Mapping[str, Fold],
    seeds: range,
    workers: Workers,
    out: StrPath | None,
    *,
    probabilities: bool = False,
) -> dict[str, list[list[FoldResult]]]:
    """Each classifier's results [seeds, folds]. The names go into the log and TensorBoard."""
    runs = list(product(seeds, folds, classifiers))
    has_teacher = any(classifier.teacher is not None for classifier in classifiers.values())
    paths: dict[tuple[int, str, str], Path] = {}
    if out is not None:
        rows = {name: _rows_of(fold) for name, fold in folds.items()}
        settings = {name: _settings_of(classifier) for name, classifier in classifiers.items()}
        for seed, fold, name in runs:
            key = json.dumps([seed, rows[fold], settings[name], probabilities], default=str)
            digest = hashlib.sha256(key.encode()).hexdigest()[:16]
            paths[seed, fold, name] = Path(out).expanduser() / "runs" / f"{digest}.npz"

    def title(seed: int, fold: str, name: str) -> str:
        return ", ".join(filter(None, [fold, name, f"seed {seed}" * (len(seeds) > 1)]))

    def task(seed: int, fold: str, name: str) -> partial[FoldResult]:
        folder = "-".join(title(seed, fold, name).replace(",", " ").replace("/", " ").split())
        classifier = logging_apart(classifiers[name], folder).set_params(random_state=seed)
        rows = folds[fold]
        if has_teacher and classifier.teacher is None:  # a sweep of teachers may try none
            rows = replace(rows, unlabelled=None)
        return partial(run_fold, classifier, rows, probabilities=probabilities)

    with nullcontext() if out is None else locked(Path(out).expanduser()):
        if results := {run: _read(path) for run, path in paths.items() if path.exists()}:
            log.info(f"Keeping the {len(results)} finished run(s) in {out}.")
        pending = [run for run in runs if run not in results]
        if pending and workers.jobs != 1:
            classifiers = {
                name: sharing_embeddings(classifier, folds.values())
                for name, classifier in classifiers.items()
            }
        tasks = (task(*run) for run in pending)
        for position, result in workers.as_finished(tasks) if pending else ():
            results[run := pending[position]] = result
            if out is not None:
                _write(result, paths[run])
            name, score = title(*run), result.test.headline[1]
            log.info(f"{name[0].upper()}{name[1:]}: {score:.1%} ({len(results)}/{len(runs)})")
    return {
        name: [[results[seed, fold, name] for fold in folds] for seed in seeds]
        for name in classifiers
    }


def numbered(folds: list[Fold]) -> dict[str, Fold]:
    return {f"fold {number}": fold for number, fold in enumerate(folds, 1)}


def compared_by_value(classifier: TextClassifier) -> list[str]:
    """The settings that shape a result, except the seed and those that have checksums."""
    return [
        name
        for name, setting in sorted(declared(classifier).items())
        if setting.role is not Role.DISPLAY and not setting.external and name != "random_state"
    ]


def _settings_of(classifier: TextClassifier) -> list[Any]:
    values = classifier.portable_settings()
    settings = {name: values[name] for name in compared_by_value(classifier)}
    return [type(classifier).__name__, settings, classifier.checksums()]


def _rows_of(fold: Fold) -> list[Any]:
    parts = fold.train, fold.test, fold.validation
    unlabelled = hashlib.sha256(fingerprints(fold.unlabelled or ()).tobytes()).hexdigest()
    return [
        *(part and Split(*map(list, part)).checksum() for part in parts),
        unlabelled,
        fold.groups,
    ]


def _write(result: FoldResult, path: Path) -> None:
    record = {field.name: getattr(result, field.name) for field in fields(result)}
    record |= {"test": result.test.to_dict(compact=True), "answers": result.answers.pack()}
    arrays = {} if (found := record.pop("probabilities")) is None else {"probabilities": found}
    with atomic_file(path) as draft:
        np.savez_compressed(draft, record=json.dumps(record).encode(), **arrays)


def _read(path: Path) -> FoldResult:
    try:
        with path.open("rb") as file:
            arrays = dict(np.load(file, allow_pickle=False))
        record = json.loads(arrays.pop("record").item())
        test, answers = evaluation_from_dict(record["test"]), Answers.unpack(record["answers"])
        return FoldResult(**record | {"test": test, "answers": answers}, **arrays)
    except (zipfile.BadZipFile, EOFError, KeyError, TypeError, ValueError):
        raise InputError(f"{path} is damaged; delete it, and that run is made again.") from None
