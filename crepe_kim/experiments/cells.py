"""One cell of a paper's table: the folds that it still needs, and the record of those it has."""

import json
import logging
import platform
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

import tensorflow as tf

from crepe_kim.classifiers.base import INCIDENTAL_SETTINGS, TextClassifier
from crepe_kim.classifiers.kim import KimClassifier
from crepe_kim.datasets.benchmarks import Benchmark
from crepe_kim.datasets.vectors import load_vectors
from crepe_kim.errors import InputError
from crepe_kim.experiments.folds import Fold, run_fold
from crepe_kim.experiments.parallel import for_workers
from crepe_kim.experiments.protocols import benchmark_folds, cell_settings, corpus_vocabulary
from crepe_kim.experiments.results import CellResult, read_result
from crepe_kim.storage import locked, sha256

log = logging.getLogger(__name__)

RECORDED_APART = (*INCIDENTAL_SETTINGS, "vectors", "thesaurus", "random_state")
# What a result that lacks these settings ran with. Any other that it lacks is neutral.
UNRECORDED = {"inverted_dropout": True, "fill_last_batch": False}


class Cell:
    def __init__(
        self, classifier: TextClassifier, benchmark: Benchmark, variant: str, out: Path | None
    ) -> None:
        self.classifier = classifier
        self.out = out
        self.seed = classifier.random_state or 0
        self.folds = benchmark_folds(benchmark, self.seed)
        self.result = _describe(classifier, benchmark, variant, len(self.folds))
        # A cell with one fold is one long fit, so that resumes by the epoch.
        self.run_dir = out / f"{self.result.name}.run" if out and len(self.folds) == 1 else None
        if isinstance(classifier, KimClassifier) and classifier.vocabulary is None:
            classifier.vocabulary = corpus_vocabulary(benchmark, classifier.make_tokenizer())

    @contextmanager
    def opened(self) -> Iterator[None]:
        """Keeps other runs out of the cell, and reads the folds that it has."""
        if self.out is None:
            yield
            return
        with locked(self.out / self.result.name):
            if (path := self.out / f"{self.result.name}.json").exists():
                recorded = read_result(path)
                _require_same_settings(path, recorded.settings, self.result.settings)
                self.result = recorded
            yield

    def pending(self, max_folds: int | None) -> list[int]:
        done = {record["fold"] for record in self.result.folds}
        return [n for n, _ in enumerate(self.folds[:max_folds], 1) if n not in done]

    def task(self, number: int, *, local: bool) -> Callable[[], dict[str, Any]]:
        """Another machine may not see our folder, so it keeps no checkpoints."""
        classifier = for_workers(self.classifier).set_params(random_state=self.seed + number - 1)
        run_dir = self.run_dir if local else None
        return partial(_run_and_record, classifier, self.folds[number - 1], number, run_dir)

    def add(self, record: dict[str, Any]) -> None:
        result = self.result
        result.folds = sorted([*result.folds, record], key=lambda fold: fold["fold"])
        if self.out is not None:
            result.write(self.out)
        if self.run_dir is not None:
            shutil.rmtree(self.run_dir, ignore_errors=True)
        where = f"{result.dataset} {result.variant}, fold {record['fold']}/{result.total_folds}"
        log.info(f"{where}: {record['accuracy']:.1%}")


def _describe(
    classifier: TextClassifier, benchmark: Benchmark, variant: str, folds: int
) -> CellResult:
    settings = classifier.portable_settings()
    papers = _classifier_of_paper(classifier, benchmark.name, variant).portable_settings()
    source = getattr(classifier, "vectors", None)
    vectors = None if source is None else load_vectors(source)
    conditions = {
        "departures": {
            name: value
            for name, value in settings.items()
            if value != papers[name] and name not in RECORDED_APART
        },
        "seed": classifier.random_state,
        "data": benchmark.checksums,
        "vectors": vectors and vectors.checksum,
        "thesaurus": classifier.thesaurus and sha256(Path(classifier.thesaurus).expanduser()),
    }
    return CellResult(
        classifier.kind,
        benchmark.name,
        variant,
        folds,
        conditions,
        settings,
        vectors=vectors.name if vectors else None,
        substitute=benchmark.substitute,
    )


def _require_same_settings(path: Path, recorded: dict[str, Any], now: dict[str, Any]) -> None:
    """A file's name tells departures from the preset apart, but not a corrected preset."""
    now = json.loads(json.dumps(now))  # as it would be recorded: a dict's keys become strings
    for name, value in (UNRECORDED | recorded).items():
        if name not in RECORDED_APART and now.get(name, value) != value:
            raise InputError(
                f"{path} ran with {name}={value}, not {now[name]}; move it away or choose "
                "another folder."
            )


def _classifier_of_paper(like: TextClassifier, dataset: str, variant: str) -> TextClassifier:
    return like.from_preset("paper", **cell_settings(like.kind, dataset, variant))


def _run_and_record(
    classifier: TextClassifier, fold: Fold, number: int, run_dir: Path | None
) -> dict[str, Any]:
    """The versions are those of the machine that trains."""
    outcome = run_fold(classifier, fold, run_dir)
    libraries = {name: version(name) for name in ("crepe_kim", "keras", "numpy", "scikit-learn")}
    return {
        "fold": number,
        "seed": classifier.random_state,
        "accuracy": outcome.test.accuracy,
        "macro_f1": outcome.test.macro_f1,
        "labels": outcome.test.labels,
        "confusion": outcome.test.confusion,
        "best_epoch": outcome.best_epoch,
        "history": {
            name: [round(value, 4) for value in values]
            for name, values in outcome.history.items()
            if name != "learning_rate"
        },
        "seconds": round(outcome.seconds, 1),
        "finished": datetime.now(UTC).isoformat(timespec="seconds"),
        "versions": {
            "python": platform.python_version(),
            "tensorflow": tf.__version__,
            **libraries,
        },
    }
