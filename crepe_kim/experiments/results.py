"""The records of `replicate`, one for each cell and set of conditions."""

import json
import re
import statistics
from dataclasses import asdict, dataclass, field
from operator import itemgetter
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from crepe_kim.errors import InputError
from crepe_kim.experiments.protocols import PUBLISHED
from crepe_kim.experiments.significance import (
    Answers,
    Difference,
    overlap_note,
    overlap_of,
    paired_difference,
)
from crepe_kim.experiments.store import Json, Store
from crepe_kim.experiments.tables import listed
from crepe_kim.reports.evaluation import evaluate_labels
from crepe_kim.reports.result import Evaluation
from crepe_kim.storage import StrPath
from crepe_kim.training.settings.identity import key_of

if TYPE_CHECKING:  # reading records needs no classifier
    from crepe_kim.experiments.fold_runs import FoldResult

RESULT_VERSION = 1
RECORDED_SCORES = (
    *("accuracy", "micro_f1", "macro_f1", "labels", "confusion"),
    *("rows", "seen_rows", "unseen_accuracy", "unseen_micro_f1"),
)


@dataclass
class CellResult:
    """The record of one cell of a paper's table, which is one variant on one data set.

    Attributes:
        model: Whose table it is in: "kim" or "crepe".
        dataset: The benchmark's name.
        variant: The row of the paper's table, or the name of another model.
        total_folds: Ten, or one where the benchmark has a test set.
        conditions: What tells records apart: the seed, the checksums of the data, the vectors and
            any network of your own, the deviation that the vectors were scaled to, and the
            settings that depart from the paper's.
        settings: All the settings.
        vectors: The name of the word vectors.
        substitute: The file that stood in for the official training set.
        folds: A dict for each finished run, which is one fold with one seed.
    """

    model: str
    dataset: str
    variant: str
    total_folds: int
    conditions: dict[str, Any]
    settings: dict[str, Any]
    vectors: str | None = None
    substitute: str | None = None
    folds: list[dict[str, Any]] = field(default_factory=list)
    version: int = RESULT_VERSION

    @classmethod
    def from_record(cls, record: Json) -> Self:
        """Return the cell whose file holds the `record`."""
        if record["version"] > RESULT_VERSION:
            raise InputError("it is from a newer crepe_kim; upgrade crepe_kim.")
        return cls(**record)

    @property
    def name(self) -> str:
        """The name of its file, without ".json"."""
        dataset = re.sub(r"\W", "_", self.dataset)[:50]
        return f"{self.model}-{dataset}-{self.variant}-{key_of(self.conditions, 10)}"

    @property
    def accuracy(self) -> float:
        """The mean over seeds and then folds, in percent. As in the papers, folds count alike."""
        fold_means = [statistics.fmean(fold) for fold in self._accuracies_by_fold()]
        return 100 * statistics.fmean(fold_means)

    @property
    def spread(self) -> float | None:
        """The standard deviation between folds, or between the seeds of a single fold."""
        folds = self._accuracies_by_fold()
        scores = folds[0] if len(folds) == 1 else [statistics.fmean(fold) for fold in folds]
        return 100 * statistics.stdev(scores) if len(scores) > 1 else None

    @property
    def published(self) -> float | None:
        """The paper's accuracy, if it gives one."""
        return PUBLISHED[self.model].get(self.variant, {}).get(self.dataset)

    @property
    def finished_folds(self) -> int:
        """How many folds have been run with at least one seed."""
        return len(self._accuracies_by_fold())

    @property
    def seeds(self) -> int:
        """How many times each of those has been run."""
        return min(map(len, self._accuracies_by_fold()))

    @property
    def has_scaled_vectors(self) -> bool:
        """Whether its vectors stood in for word2vec, and were scaled to that table's size."""
        return "vector_deviation" in self.conditions

    @property
    def lacking(self) -> list[str]:
        """Those of the `settings` that a network of your own does not carry out."""
        return sorted({name for run in self.folds for name in run.get("lacking", [])})

    @property
    def overlap_note(self) -> str | None:
        """A sentence on the test rows that were also trained on, if the record counts any."""
        return overlap_note(self.overlap)

    @property
    def overlap(self) -> dict[str, Any]:
        """The counts and the score that the `overlap_note` gives."""
        return overlap_of(self._runs_by_fold())

    @property
    def description(self) -> str:
        """What the row's name leaves unsaid: the files, network or estimator, and departures."""
        changes = {}
        for name in ("estimator", "network", "vectors", "teacher"):
            if self.conditions.get(name):
                changes[name] = self.settings[name]
        if self.has_scaled_vectors:
            changes["vectors"] += f" scaled to a deviation of {self.conditions['vector_deviation']}"
        changes |= self.conditions["departures"]
        if self.conditions["seed"] != 0:
            changes["seed"] = self.conditions["seed"]
        phrases = listed(changes)
        if self.lacking:
            phrases.append(f"a network that does not carry out {', '.join(self.lacking)}")
        if self.substitute:
            phrases.append(f"trained on {self.substitute}, not the official training set")
        return ", ".join(phrases)

    def evaluation(self) -> Evaluation:
        """Score the test rows of all runs together.

        Returns:
            The per-class scores and the confusion matrix, for one label a text.
        """
        true = []
        predicted = []
        for fold in self.folds:
            for (row, column), count in np.ndenumerate(fold["confusion"]):
                true += [fold["labels"][row]] * count
                predicted += [fold["labels"][column]] * count
        return evaluate_labels(true, predicted, self.folds[0]["labels"])

    def answers(self, *, alone: bool = False) -> list[list[Answers]]:
        """Read the predictions back.

        Args:
            alone: Whether to give the CNN's or the only part's, without any blend or thresholds.

        Returns:
            For each seed that is finished and each fold, the test rows' `true` and `given` labels.
        """
        if self.finished_folds < self.total_folds:
            raise InputError(f"{self.name} is unfinished; run its other folds.")
        if any("answers" not in run for run in self.folds):
            raise InputError(f"{self.name} keeps no predictions; run it again in another folder.")
        kept = "answers_alone" if alone and "answers_alone" in self.folds[0] else "answers"
        by_seed = []
        for runs in zip(*self._runs_by_fold(), strict=False):  # as many seeds as every fold has
            by_seed.append([Answers.unpack(run[kept]) for run in runs])
        return by_seed

    def p_value(self, other: "CellResult") -> float:
        """Return the two-sided p-value of the `difference` from an `other` cell."""
        return self.difference(other).p_value

    def difference(self, other: "CellResult") -> Difference:
        """Test the difference from another cell, by the paired test of `sweep`.

        Args:
            other: A cell of the same data and seed, such as another variant or network.
                Different variants or networks are tested without any n-gram part.

        Returns:
            This cell's score minus the other's as a share (`value`), its 95% `interval` and the
            `p_value`, from the seeds that both have finished.
        """
        if any(self.conditions[name] != other.conditions[name] for name in ("data", "seed")):
            raise InputError("A paired test needs the same folds; give cells of one data and seed.")
        seeds = min(self.seeds, other.seeds)
        has_other_network = self.conditions.get("network") != other.conditions.get("network")
        alone = self.variant != other.variant or has_other_network
        theirs = other.answers(alone=alone)[:seeds]
        return paired_difference(theirs, self.answers(alone=alone)[:seeds])

    def run_of(self, seed: int) -> Json | None:
        """Return the finished run that had this `seed`, if there is one."""
        return next((run for run in self.folds if run["seed"] == seed), None)

    def add(self, run: Json, store: Store) -> None:
        """Add a finished `run`, and keep the whole record in the `store`."""
        self.folds = sorted([*self.folds, run], key=itemgetter("seed"))
        store.write(self.name, asdict(self), _one_line_for_each_run)

    def _accuracies_by_fold(self) -> list[list[float]]:
        accuracies = []  # [folds, seeds]
        for runs in self._runs_by_fold():
            accuracies.append([run["accuracy"] for run in runs])
        return accuracies

    def _runs_by_fold(self) -> list[list[dict[str, Any]]]:
        by_number: dict[int, list[Json]] = {}
        for run in self.folds:
            by_number.setdefault(run["fold"], []).append(run)
        return [by_number[number] for number in sorted(by_number)]


def run_record(result: "FoldResult", fold: int) -> Json:
    """Return what a cell's record keeps of the `result` on the fold with the number `fold`."""
    scores = result.test.to_dict()
    history = {}
    for name, curve in result.history.items():
        if name != "learning_rate":
            history[name] = [round(value, 4) for value in curve]
    record = {
        "fold": fold,
        "seed": result.seed,
        **{name: scores[name] for name in RECORDED_SCORES if name in scores},
        "best_epoch": result.best_epoch,
        "history": history,
        "seconds": round(result.seconds, 1),
        "cpu_seconds": round(result.cpu_seconds, 1),
        **result.provenance,
        "answers": result.answers.pack(),
    }
    if result.lacking:
        record["lacking"] = result.lacking
    if result.answers_alone is not None:
        record["accuracy_alone"] = float(result.answers_alone.right.mean())
        record["answers_alone"] = result.answers_alone.pack()
    return record


def _one_line_for_each_run(record: Json) -> str:
    """Return a cell's `record` as JSON in which a further run changes few lines."""
    lines = ["{"]
    for key, value in record.items():
        if key != "folds":
            lines.append(f" {json.dumps(key)}: {json.dumps(value)},")
    runs = ",\n".join(f"  {json.dumps(run)}" for run in record["folds"])
    return "\n".join([*lines, ' "folds": [', runs, " ]", "}"])


def read_results(folder: StrPath) -> list[CellResult]:
    """Read what `replicate` has recorded.

    Args:
        folder: Its `out`.

    Returns:
        A result for each file, finished or not, in the order of their names.
    """
    if not Path(folder).expanduser().is_dir():
        raise InputError(f"{folder} is not a folder; name one that replicate has written to.")
    store = Store(folder)
    cells = []
    for paper in sorted(PUBLISHED):
        cells += store.read_all(f"{paper}-*", CellResult.from_record)
    return cells
