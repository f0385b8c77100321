"""The run that `cv`, `sweep` and `replicate` are made of: one fit, scored on one fold."""

import base64
import os
import time
from collections.abc import Callable, Mapping, Sequence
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
from crepe_kim.experiments.learning_curves import with_sample
from crepe_kim.experiments.parallel import Workers
from crepe_kim.experiments.provenance import provenance
from crepe_kim.experiments.runner import Run, Runner
from crepe_kim.experiments.significance import Answers, as_list, given_labels
from crepe_kim.experiments.store import Store
from crepe_kim.models.custom import split_spec
from crepe_kim.progress import Progress
from crepe_kim.reports.evaluation import SCORERS, evaluation_from_dict
from crepe_kim.reports.result import Evaluation
from crepe_kim.runtime.predictor import Predictions
from crepe_kim.training.devices import free_memory, usable_threads
from crepe_kim.training.pseudo_labels import embed_all
from crepe_kim.training.rows.data import TrainingData
from crepe_kim.training.rows.scoring import was_trained_on
from crepe_kim.training.settings.declaration import declared
from crepe_kim.training.settings.identity import identity, key_of

ANSWER_FIELDS = ("answers", "answers_alone")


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
        provenance: When, with which code and on which processor, threads and engine it was made.
        probabilities: If they were asked for, an array [test rows, classes].
        answers_alone: With a blend or thresholds, the CNN's or the only part's without them.
        cpu_seconds: What its process spent on all threads in those `seconds`.
        lacking: The settings that a user's network does not carry out.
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
    cpu_seconds: float = 0.0
    lacking: list[str] = field(default_factory=list)

    def to_record(self) -> dict[str, Any]:
        """Return the result as JSON holds it."""
        record = dict(vars(self))
        record["test"] = self.test.to_dict(compact=True)
        for name in ANSWER_FIELDS:
            if record[name] is not None:
                record[name] = record[name].pack()
        if self.probabilities is not None:
            raw = self.probabilities.astype("<f8").tobytes()
            record["probabilities"] = base64.b64encode(raw).decode()
        return record

    @classmethod
    def from_record(cls, record: dict[str, Any]) -> "FoldResult":
        """Return the result whose `to_record` gave the `record`."""
        record["test"] = evaluation_from_dict(record["test"])
        for name in ANSWER_FIELDS:
            if record[name] is not None:
                record[name] = Answers.unpack(record[name])
        if record["probabilities"] is not None:
            flat = np.frombuffer(base64.b64decode(record["probabilities"]), "<f8")
            record["probabilities"] = flat.reshape(-1, len(record["classes"]))
        return cls(**record)


Grid = list[list[FoldResult]]  # [seeds, folds]


@dataclass(frozen=True, eq=False)
class FoldRun(Run[FoldResult]):
    """One fit to make, and to score on a fold's test rows.

    Attributes:
        title: What the log and TensorBoard call it.
        classifier: Its settings.
        fold: Its rows.
        seed: Of its weights.
        probabilities: Whether its result keeps those.
        is_long: Whether it leaves a checkpoint in the store, to be resumed by the epoch.
    """

    title: str
    classifier: TextClassifier
    fold: TrainingData
    seed: int
    probabilities: bool = False
    is_long: bool = False

    @cached_property
    def checksum(self) -> str:
        """A checksum of its settings and rows, so that it is never taken for another run."""
        code = [__version__, type(self.classifier).__name__]
        settings = identity(self.classifier) | {"random_state": self.seed}
        rows = [self.fold.identity(), self.fold.test.checksum()]
        return key_of([code, settings, rows, self.probabilities])

    def find(self, store: Store) -> FoldResult | None:
        if store.folder is None:  # the checksum would read every row and vector for nothing
            return None
        return store.read(f"runs/{self.checksum}", FoldResult.from_record)

    def task(self, store: Store, workers: Workers) -> Callable[[], FoldResult]:
        words = self.title.replace(",", " ").replace("/", " ").split()
        classifier = portable_clone(self.classifier, "-".join(words))
        classifier.set_params(random_state=self.seed)
        if workers.jobs != 1:
            _embed_beforehand(classifier, self.fold.seen.texts)
        run_dir = None
        # Another machine may not see our folder, so it keeps no checkpoint.
        if self.is_long and store.folder is not None and workers.scheduler is None:
            run_dir = store.checkpoint_dir(self.checksum)
        return partial(run_fold, classifier, self.fold, run_dir, probabilities=self.probabilities)

    def keep(self, store: Store, result: FoldResult) -> None:
        if store.folder is not None:
            store.write(f"runs/{self.checksum}", result.to_record())

    def describe(self, result: FoldResult) -> str:
        _, score = result.test.headline
        return f"{self.title[0].upper()}{self.title[1:]}: {score:.1%}"


def run_grid(
    runner: Runner,
    classifiers: Mapping[str, TextClassifier],
    folds: Sequence[TrainingData],
    seeds: range,
    *,
    probabilities: bool = False,
    sizes: Mapping[str, int] | None = None,
) -> dict[str, Grid]:
    """Fit each of the named `classifiers` on all `folds` with all `seeds`, and give its results.

    With `sizes`, each is trained on so many rows of a fold, and each seed draws other ones.
    """
    runs = {}
    for seed, number, name in product(seeds, range(len(folds)), classifiers):
        title = f"fold {number + 1}"
        if name:
            title += f", {name}"
        if len(seeds) > 1:
            title += f", seed {seed}"
        fold = folds[number]
        if sizes:
            fold = with_sample(fold, seed, sizes[name])
        runs[name, seed, number] = FoldRun(title, classifiers[name], fold, seed, probabilities)
    with runner.store.lock():
        results = runner.run_all(list(runs.values()))

    grids: dict[str, Grid] = {}
    for name in classifiers:
        grids[name] = [[] for _ in seeds]
    for (name, seed, _), result in zip(runs, results, strict=True):
        grids[name][seeds.index(seed)].append(result)
    return grids


def run_fold(
    classifier: TextClassifier, fold: TrainingData, run_dir: Path | None, *, probabilities: bool
) -> FoldResult:
    """Fit a fresh clone of the `classifier`, and test it. It resumes from any `run_dir`."""
    start = time.perf_counter()
    cpu_start = time.process_time()
    fitted = clone(classifier).fit_rows(fold, run_dir=run_dir, resume=run_dir is not None)
    result = _test(fitted, fold, start, cpu_start)
    if probabilities:
        result = replace(result, probabilities=fitted.predict_proba(fold.test.texts))
    del fitted
    free_memory()
    return result


def _test(fitted: TextClassifier, fold: TrainingData, start: float, cpu_start: float) -> FoldResult:
    """Score a classifier, whose fit began at these two times, on the `fold`'s test rows."""
    assert fold.test.labels is not None
    texts = fold.test.texts
    labels = fold.test.labels.tolist()
    predictions = fitted.score_texts(texts)
    is_seen = was_trained_on(fitted.trained_, texts, fold)
    scorer = SCORERS[predictions.task.name](predictions.task)
    scorer.add(predictions, texts, labels, is_seen, fold.test.group_ids)
    scores = scorer.result(used_for_selection=False)
    true = [scorer.named(as_list(row)) for row in labels]

    def answers_of(given: Predictions) -> Answers:
        return Answers(true, [scorer.named(row) for row in given_labels(given)])

    answers_alone = None
    if isinstance(fitted, ForeignClassifier):
        scores = from_labels_alone(scores)
    elif _has_blend_or_threshold(predictions):
        answers_alone = answers_of(_first_part_alone(predictions))
    return FoldResult(
        test=scores,
        best_epoch=fitted.trained_.record.best_epoch,
        history=fitted.trained_.record.history,
        seconds=time.perf_counter() - start,
        answers=answers_of(predictions),
        seed=fitted.seed_,
        classes=scorer.classes,
        provenance=provenance() | {"threads": usable_threads(), "engine": _engine_of(fitted)},
        answers_alone=answers_alone,
        cpu_seconds=time.process_time() - cpu_start,
        lacking=fitted.trained_.record.lacking,
    )


def _engine_of(fitted: TextClassifier) -> str | None:
    """Return the engine that ran any CNN, which the setting "auto" does not tell."""
    if "cnn" not in fitted.trained_.parts:
        return None
    return "plain" if fitted.trained_.cnn.fast_form is None else "fast"


def _has_blend_or_threshold(predictions: Predictions) -> bool:
    task = predictions.task
    # With several labels, each label has a threshold.
    has_threshold = bool(task.min_confidence or task.targeted) or not task.is_exclusive
    return bool(predictions.parts) or has_threshold


def _first_part_alone(predictions: Predictions) -> Predictions:
    """Return what the CNN, or else the only part, predicts with no blend and no threshold."""
    task = predictions.task
    plain_task = type(task)(task.classes)
    scores = next(iter(predictions.unweighted.values()))
    return replace(predictions, task=plain_task, scores=scores)


def _embed_beforehand(classifier: TextClassifier, texts: list[str]) -> None:
    """Let any teacher of the `classifier` read the `texts` here, or else each job would."""
    teacher = classifier.open_teacher()
    if teacher is None:
        return
    teacher.check_coverage(texts)
    with Progress(1) as progress:
        embed_all(teacher, texts, progress)
    classifier.set_params(teacher=teacher)


def portable_clone(classifier: TextClassifier, name: str) -> TextClassifier:
    """Return a clone for any process to fit, with absolute paths and logs under `name`."""
    changed: dict[str, Any] = {}
    for setting, value in classifier.get_params(deep=False).items():
        if not (declared(classifier)[setting].external and isinstance(value, str | os.PathLike)):
            continue
        path, function = split_spec(os.fspath(value))
        if os.path.exists(path):  # noqa: PTH110 (Path.exists raises on an impossible name)
            changed[setting] = f"{path.absolute()}:{function}" if function else path.absolute()
    logs = vars(classifier).get("tensorboard_dir")
    if logs:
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
