"""One cell of a paper's table: the runs that it still needs, and the record of those it has."""

import json
import logging
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from crepe_kim.classifiers.base import TextClassifier
from crepe_kim.datasets.benchmarks import Benchmark
from crepe_kim.errors import InputError
from crepe_kim.experiments.folds import Fold, logging_apart, run_fold
from crepe_kim.experiments.protocols import benchmark_folds, cell_settings, corpus_vocabulary
from crepe_kim.experiments.provenance import provenance
from crepe_kim.experiments.results import CellResult, read_result
from crepe_kim.experiments.runs import compared_by_value
from crepe_kim.storage import locked

log = logging.getLogger(__name__)

# What a result that lacks these settings ran with. Any other that it lacks is neutral.
UNRECORDED = {"inverted_dropout": True, "fill_last_batch": False}


class Run(NamedTuple):
    fold: int  # from 1
    seed: int  # of the weights


class Cell:
    def __init__(
        self, classifier: TextClassifier, benchmark: Benchmark, variant: str, out: Path | None
    ) -> None:
        self.classifier = classifier
        self.out = out
        self.seed: int = classifier.portable_settings()["random_state"]
        self.folds = benchmark_folds(benchmark, self.seed)
        self.result = _describe(classifier, benchmark, variant, len(self.folds))
        if classifier.get_params().get("vocabulary", ()) is None:
            classifier.set_params(
                vocabulary=corpus_vocabulary(benchmark, classifier.make_tokenizer())
            )

    @contextmanager
    def opened(self) -> Iterator[None]:
        """Keeps other commands out of the cell, and reads the runs that it has."""
        if self.out is None:
            yield
            return
        with locked(self.out / self.result.name):
            if (path := self.out / f"{self.result.name}.json").exists():
                recorded = read_result(path)
                self._require_same_settings(path, recorded.settings)
                self.result = recorded
            yield

    def pending(self, seeds: int, max_folds: int | None) -> list[Run]:
        """Each run has the next seed, through the folds and then through them again."""
        done, folds = {record["seed"] for record in self.result.folds}, len(self.folds)
        runs = (Run(n % folds + 1, self.seed + n) for n in range(seeds * folds))
        return [run for run in runs if run.seed not in done and run.fold <= (max_folds or folds)]

    def task(self, run: Run, *, local: bool) -> Callable[[], dict[str, Any]]:
        """Another machine may not see our folder, so it keeps no checkpoints."""
        name = f"{self.result.name}/fold-{run.fold}-seed-{run.seed}"
        classifier = logging_apart(self.classifier, name).set_params(random_state=run.seed)
        run_dir = self._run_dir(run.seed) if local else None
        return partial(_run_and_record, classifier, self.folds[run.fold - 1], run, run_dir)

    def add(self, record: dict[str, Any]) -> None:
        result = self.result
        result.folds = sorted([*result.folds, record], key=lambda fold: fold["seed"])
        if self.out is not None:
            result.write(self.out)
        if run_dir := self._run_dir(record["seed"]):
            shutil.rmtree(run_dir, ignore_errors=True)
        where = f"{result.dataset} {result.variant}, fold {record['fold']}/{result.total_folds}"
        log.info(f"{where}, seed {record['seed']}: {record['accuracy']:.1%}")

    def _run_dir(self, seed: int) -> Path | None:
        """A cell with one fold is one long fit, so that resumes by the epoch."""
        if self.out is None or len(self.folds) > 1:
            return None
        return self.out.absolute() / f"{self.result.name}{f'-{seed}' * (seed != self.seed)}.run"

    def _require_same_settings(self, path: Path, recorded: dict[str, Any]) -> None:
        """A file's name tells departures from the preset apart, but not a corrected preset."""
        now = json.loads(json.dumps(self.result.settings))  # a dict's keys become strings
        recorded = UNRECORDED | recorded
        for name in compared_by_value(self.classifier):
            if recorded.get(name, now[name]) != now[name]:
                raise InputError(
                    f"{path} ran with {name}={recorded[name]}, not {now[name]}; move it away or "
                    "choose another folder."
                )


def _describe(
    classifier: TextClassifier, benchmark: Benchmark, variant: str, folds: int
) -> CellResult:
    settings = classifier.portable_settings()
    of_paper = cell_settings(classifier.kind, benchmark.name, variant)
    papers = classifier.from_preset("paper", **of_paper).portable_settings()
    departing = (name for name in compared_by_value(classifier) if settings[name] != papers[name])
    conditions = {
        "departures": {name: settings[name] for name in departing},
        "seed": settings["random_state"],
        "data": benchmark.checksums,
        "vectors": None,  # every record has these two
        "thesaurus": None,
        **classifier.checksums(),
    }
    if "network" in conditions and settings["network"] is None:
        settings["network"] = type(classifier).__name__
    return CellResult(
        classifier.kind,
        benchmark.name,
        variant,
        folds,
        conditions,
        settings,
        vectors=settings.get("vectors"),
        substitute=benchmark.substitute,
    )


def _run_and_record(
    classifier: TextClassifier, fold: Fold, run: Run, run_dir: Path | None
) -> dict[str, Any]:
    """The versions are those of the machine that trains."""
    outcome = run_fold(classifier, fold, run_dir)
    scores = outcome.test.to_dict()
    kept = "accuracy", "micro_f1", "macro_f1", "labels", "confusion"
    overlap = "rows", "seen_rows", "unseen_accuracy", "unseen_micro_f1"
    return {
        **run._asdict(),
        **{name: scores[name] for name in kept + overlap if name in scores},
        "best_epoch": outcome.best_epoch,
        "history": {
            name: [round(value, 4) for value in values]
            for name, values in outcome.history.items()
            if name != "learning_rate"
        },
        "seconds": round(outcome.seconds, 1),
        **provenance(),
        "answers": outcome.answers.pack(),
    }
