"""The one experiment: estimators, folds and seeds give runs, and a store keeps their records.

A run's key is a checksum of its settings and rows, so it is never made twice, and never mistaken
for another.
"""

import base64
import logging
import os
import shutil
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from itertools import product
from numbers import Integral
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.utils import check_random_state

from crepe_kim import __version__
from crepe_kim.classifiers.base import TextClassifier
from crepe_kim.errors import InputError
from crepe_kim.experiments.estimators import ForeignClassifier, from_labels_alone
from crepe_kim.experiments.parallel import Workers
from crepe_kim.experiments.provenance import provenance
from crepe_kim.experiments.significance import Answers, as_list, given_labels
from crepe_kim.experiments.store import Store
from crepe_kim.models.custom import split_spec
from crepe_kim.progress import Progress
from crepe_kim.reports.evaluation import SCORERS, evaluation_from_dict
from crepe_kim.reports.result import Evaluation
from crepe_kim.runtime.predictor import Predictions
from crepe_kim.storage import StrPath, locked
from crepe_kim.training.devices import free_memory
from crepe_kim.training.pseudo_labels import embed_all
from crepe_kim.training.rows.data import TrainingData
from crepe_kim.training.rows.scoring import was_trained_on
from crepe_kim.training.settings.declaration import declared
from crepe_kim.training.settings.identity import identity, key_of

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class FoldResult:
    """One fit on one fold.

    Attributes:
        test: Its scores on the fold's test rows.
        best_epoch: The epoch that was kept, if the model has epochs.
        history: The loss and the scores after each epoch.
        seconds: How long fitting and scoring took.
        answers: Each test row's true labels, and those that it was given.
        seed: Of the weights.
        classes: The names of the model's classes.
        provenance: When, with which code and on which processor it was made.
        probabilities: If they were asked for, an array [test rows, classes].
        answers_alone: With a blend or thresholds, the CNN's or the only part's without them.
    """

    test: Evaluation
    best_epoch: int | None
    history: dict[str, list[float]] = field(repr=False)
    seconds: float
    answers: Answers = field(repr=False)
    seed: int
    classes: list[str] = field(repr=False)
    provenance: dict[str, Any] = field(repr=False, compare=False)
    probabilities: np.ndarray | None = field(default=None, repr=False, compare=False)
    answers_alone: Answers | None = field(default=None, repr=False)

    def to_record(self) -> dict[str, Any]:
        """Return the result as JSON holds it."""
        array = self.probabilities
        packed = None if array is None else base64.b64encode(array.astype("<f8").tobytes()).decode()
        answers = {name: x.pack() for name, x in vars(self).items() if isinstance(x, Answers)}
        scores = {"test": self.test.to_dict(compact=True), "probabilities": packed}
        return vars(self) | answers | scores

    @classmethod
    def from_record(cls, record: dict[str, Any]) -> "FoldResult":
        """Return the result whose `to_record` gave the `record`."""
        if packed := record["probabilities"]:
            array = np.frombuffer(base64.b64decode(packed), "<f8")
            record["probabilities"] = array.reshape(-1, len(record["classes"]))
        for name in filter(record.get, ("answers", "answers_alone")):
            record[name] = Answers.unpack(record[name])
        record["test"] = evaluation_from_dict(record["test"])
        return cls(**record)


@dataclass(frozen=True, eq=False)
class Run:
    """One fit to make.

    Attributes:
        title: What the log and TensorBoard call it.
        classifier: Its settings.
        fold: Its rows.
        seed: Of its weights.
        probabilities: Whether its result keeps those.
        is_long: Whether it leaves checkpoints in the store, to be resumed by the epoch.
    """

    title: str
    classifier: TextClassifier
    fold: TrainingData
    seed: int
    probabilities: bool = False
    is_long: bool = False

    @cached_property
    def key(self) -> str:
        """The name of its record."""
        settings = identity(self.classifier) | {"random_state": self.seed}
        code = __version__, type(self.classifier).__name__
        rows = self.fold.identity(), self.fold.test.checksum()
        return key_of([code, settings, rows, self.probabilities])


def run_all(
    runs: Sequence[Run], workers: Workers, out: StrPath | None
) -> Iterator[tuple[Run, FoldResult]]:
    """Yield each of the `runs` with its result: from the store in `out`, or as it finishes."""
    store = None if out is None else Store(Path(out).expanduser().absolute() / "runs")
    kept = {
        run: result
        for run in runs
        if store and (result := store.read(run.key, FoldResult.from_record))
    }
    if kept:
        log.info(f"Keeping the {len(kept)} finished run(s) in {out}.")
    yield from kept.items()
    if not (pending := [run for run in runs if run not in kept]):
        return

    def task(run: Run) -> partial[FoldResult]:
        folder = "-".join(run.title.replace(",", " ").replace("/", " ").split())
        classifier = portable_clone(run.classifier, folder).set_params(random_state=run.seed)
        if workers.jobs != 1 and (teacher := classifier.open_teacher()):  # or each job would embed
            texts = run.fold.seen.texts
            teacher.check_coverage(texts)
            with Progress(1) as progress:
                embed_all(teacher, texts, progress)
            classifier.set_params(teacher=teacher)
        # Another machine may not see our folder, so it keeps no checkpoints.
        run_dir = (
            store.folder / run.key if store and run.is_long and not workers.scheduler else None
        )
        return partial(run_fold, classifier, run.fold, run_dir, probabilities=run.probabilities)

    for done, (position, result) in enumerate(
        workers.as_finished(map(task, pending)), len(kept) + 1
    ):
        run = pending[position]
        if store:
            store.write(run.key, result.to_record())
            shutil.rmtree(store.folder / run.key, ignore_errors=True)
        title, score = run.title[0].upper() + run.title[1:], result.test.headline[1]
        log.info(f"{title}: {score:.1%} ({done}/{len(runs)})")
        yield run, result


def run_grid(
    classifiers: Mapping[str, TextClassifier],
    folds: Sequence[TrainingData],
    seeds: range,
    workers: Workers,
    out: StrPath | None,
    *,
    probabilities: bool = False,
) -> dict[str, list[list[FoldResult]]]:
    """Run each of the named `classifiers` on all `folds`, and return its results [seeds, folds]."""
    runs = {}
    for seed, (number, fold), name in product(seeds, enumerate(folds, 1), classifiers):
        title = ", ".join(filter(None, [f"fold {number}", name, f"seed {seed}" * (len(seeds) > 1)]))
        runs[name, seed, number] = Run(title, classifiers[name], fold, seed, probabilities)
    with nullcontext() if out is None else locked(Path(out).expanduser()):
        results = dict(run_all([*runs.values()], workers, out))
    return {
        name: [[results[runs[name, seed, n + 1]] for n in range(len(folds))] for seed in seeds]
        for name in classifiers
    }


def run_fold(
    classifier: TextClassifier, fold: TrainingData, run_dir: Path | None, *, probabilities: bool
) -> FoldResult:
    """Fit a clone, which nothing learned elsewhere can reach, and test it. A `run_dir` resumes."""
    start = time.perf_counter()
    fitted = clone(classifier).fit_rows(fold, run_dir=run_dir, resume=bool(run_dir))
    assert fold.test.labels is not None
    texts = fold.test.texts
    labels = fold.test.labels.tolist()
    predictions = fitted.score_texts(texts)
    is_seen = was_trained_on(fitted.trained_, texts, fold)
    scorer = SCORERS[predictions.task.name](predictions.task)
    scorer.add(predictions, texts, labels, is_seen, fold.test.group_ids)
    true = [scorer.named(as_list(row)) for row in labels]
    scores, alone = scorer.result(used_for_selection=False), None

    def answers(given: Predictions) -> Answers:
        return Answers(true, list(map(scorer.named, given_labels(given))))

    task = predictions.task
    has_thresholds = task.min_confidence or task.targeted or not task.is_exclusive
    if predictions.parts or (has_thresholds and not isinstance(fitted, ForeignClassifier)):
        own = next(iter(predictions.unweighted.values()))  # the CNN's, if there is one
        alone = answers(replace(predictions, task=type(task)(task.classes), scores=own))
    result = FoldResult(
        test=from_labels_alone(scores) if isinstance(fitted, ForeignClassifier) else scores,
        best_epoch=fitted.trained_.record.best_epoch,
        history=fitted.trained_.record.history,
        seconds=time.perf_counter() - start,
        answers=answers(predictions),
        seed=fitted.seed_,
        classes=scorer.classes,
        provenance=provenance(),
        probabilities=fitted.predict_proba(texts) if probabilities else None,
        answers_alone=alone,
    )
    del fitted
    free_memory()
    return result


def portable_clone(classifier: TextClassifier, name: str) -> TextClassifier:
    """Return a clone for any process to fit, with absolute paths and logs under `name`."""
    changed: dict[str, Any] = {}
    for setting, value in classifier.get_params(deep=False).items():
        if declared(classifier)[setting].external and isinstance(value, str | os.PathLike):
            path, function = split_spec(os.fspath(value))
            if os.path.exists(path):  # noqa: PTH110 (Path.exists raises on an impossible name)
                changed[setting] = f"{path.absolute()}:{function}" if function else path.absolute()
    if logs := vars(classifier).get("tensorboard_dir"):
        changed["tensorboard_dir"] = Path(logs).expanduser().absolute() / name
    return clone(classifier).set_params(**changed)


def seed_range(classifier: TextClassifier, seeds: int, *, must_repeat: bool) -> range:
    """Return the seeds of the weights. The first is also that of the folds."""
    if seeds < 1:
        raise InputError(f"seeds cannot be {seeds}; use one or more.")
    if isinstance(classifier.random_state, Integral):
        first = int(classifier.random_state)
    elif must_repeat:
        raise InputError("Runs that are kept must be repeatable; give random_state a number.")
    else:
        first = int(check_random_state(classifier.random_state).randint(2**30))
    return range(first, first + seeds)
