"""Replication results on disk: one JSON file for each cell and set of conditions."""

import json
import re
import statistics
from collections import Counter
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from crepe_kim.errors import InputError
from crepe_kim.experiments.protocols import PUBLISHED
from crepe_kim.experiments.significance import Answers, overlap_note, overlap_of, paired_p_value
from crepe_kim.experiments.tables import ALONE, Table, listed
from crepe_kim.reports.evaluation import evaluate_labels
from crepe_kim.reports.result import Evaluation
from crepe_kim.storage import StrPath, atomic_file
from crepe_kim.training.settings.identity import key_of

RESULT_VERSION = 1


@dataclass
class CellResult:
    """The record of one cell of a paper's table, which is one variant on one data set.

    Attributes:
        model: Whose table it is in: "kim" or "crepe".
        dataset: The benchmark's name.
        variant: The row of the paper's table, or the name of another model.
        total_folds: Ten, or one where the benchmark has a test set.
        conditions: What tells records apart: the seed, the checksums of the data, the vectors and
            any network of your own, and the settings that depart from the paper's.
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

    @property
    def name(self) -> str:
        """The name of its file, without ".json"."""
        dataset = re.sub(r"\W", "_", self.dataset)[:50]
        return f"{self.model}-{dataset}-{self.variant}-{key_of(self.conditions, 10)}"

    @property
    def accuracy(self) -> float:
        """The mean over seeds and then over folds, in percent like the papers' tables."""
        return 100 * statistics.fmean(map(statistics.fmean, self._by_fold()))

    @property
    def spread(self) -> float | None:
        """The standard deviation between folds, or between the seeds of a single fold."""
        folds = self._by_fold()
        scores = folds[0] if len(folds) == 1 else list(map(statistics.fmean, folds))
        return 100 * statistics.stdev(scores) if len(scores) > 1 else None

    @property
    def published(self) -> float | None:
        """The paper's accuracy, if it gives one."""
        return PUBLISHED[self.model].get(self.variant, {}).get(self.dataset)

    @property
    def finished_folds(self) -> int:
        """How many folds have been run with at least one seed."""
        return len(self._by_fold())

    @property
    def seeds(self) -> int:
        """How many times each of those has been run."""
        return min(map(len, self._by_fold()))

    @property
    def overlap_note(self) -> str | None:
        """A sentence on the test rows that were also trained on, if the record counts any."""
        return overlap_note(overlap_of(self._runs_by_fold()))

    @property
    def description(self) -> str:
        """What the row's name leaves unsaid: the files, network or estimator, and departures."""
        names = filter(self.conditions.get, ("estimator", "network", "vectors", "teacher"))
        changes = {name: self.settings[name] for name in names} | self.conditions["departures"]
        changes |= {"seed": self.conditions["seed"]} if self.conditions["seed"] else {}
        substitute = [f"trained on {self.substitute}, not the official training set"]
        return ", ".join(listed(changes) + substitute * bool(self.substitute))

    def evaluation(self) -> Evaluation:
        """Score the test rows of all runs together.

        Returns:
            The per-class scores and the confusion matrix, for one label a text.
        """
        true, predicted = [], []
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
        folds = [[Answers.unpack(run[kept]) for run in runs] for runs in self._runs_by_fold()]
        return list(map(list, zip(*folds, strict=False)))

    def p_value(self, other: "CellResult") -> float:
        """Test the difference from another cell, by the paired test of `sweep`.

        Args:
            other: A cell of the same data and seed, such as another variant or network.
                Different variants or networks are tested without any n-gram part.

        Returns:
            The two-sided p-value, from the seeds that both have finished.
        """
        if any(self.conditions[name] != other.conditions[name] for name in ("data", "seed")):
            raise InputError("A paired test needs the same folds; give cells of one data and seed.")
        seeds = min(self.seeds, other.seeds)
        alone = len({(x.variant, x.conditions.get("network")) for x in (self, other)}) > 1
        return paired_p_value(*(x.answers(alone=alone)[:seeds] for x in (self, other)))

    def _by_fold(self) -> list[list[float]]:
        return [[run["accuracy"] for run in runs] for runs in self._runs_by_fold()]

    def _runs_by_fold(self) -> list[list[dict[str, Any]]]:
        numbers = sorted({run["fold"] for run in self.folds})
        return [[run for run in self.folds if run["fold"] == number] for number in numbers]

    def write(self, folder: Path) -> None:
        """Write the record into `folder`, with one line for each key and each run."""
        record = asdict(self)
        folds = ",\n  ".join(map(json.dumps, record.pop("folds")))
        lines = [f" {json.dumps(key)}: {json.dumps(value)}," for key, value in record.items()]
        with atomic_file(folder / f"{self.name}.json") as draft:
            draft.write_text(
                "\n".join(["{", *lines, f' "folds": [\n  {folds}\n ]', "}\n"]), "utf-8"
            )


def read_result(path: Path) -> CellResult:
    try:
        record = json.loads(path.read_bytes())
        result = CellResult(**record) if record["version"] <= RESULT_VERSION else None
    except (ValueError, KeyError, TypeError):
        raise InputError(
            f"{path} is not a whole result; move it away and run the cell again."
        ) from None
    if result is None:
        raise InputError(f"{path} is from a newer crepe_kim; upgrade crepe_kim.")
    return result


def read_results(folder: StrPath) -> list[CellResult]:
    """Read what `replicate` has recorded.

    Args:
        folder: Its `out`.

    Returns:
        A result for each file, finished or not, in the order of their names.
    """
    if not (folder := Path(folder).expanduser()).is_dir():
        raise InputError(f"{folder} is not a folder; name one that replicate has written to.")
    paths = (path for model in PUBLISHED for path in folder.glob(f"{model}-*.json"))
    return [read_result(path) for path in sorted(paths)]


def with_spread(cell: CellResult) -> str:
    return f"{cell.accuracy:.1f}" + ("" if cell.spread is None else f" ± {cell.spread:.1f}")


def results_table(cells: Iterable[CellResult]) -> Table:
    """Set cells' accuracies beside the papers'.

    Args:
        cells: From `replicate` or `read_results`.

    Returns:
        A table with a row for each cell, whose `render` gives Markdown or LaTeX. Its caption says
        what departs from the paper, with a number for each set of conditions if there are several.
    """
    cells = list(cells)
    names = Counter((x.dataset, x.variant, x.description) for x in cells)

    def conditions(cell: CellResult) -> str:  # two files or networks may have one name
        is_alike = names[cell.dataset, cell.variant, cell.description] > 1
        return ", ".join(filter(None, [cell.description, f"record {cell.name}" * is_alike]))

    distinct = dict.fromkeys(map(conditions, cells))
    marks = {x: f" [{n}]" for n, x in enumerate(filter(None, distinct), 1) if len(distinct) > 1}
    notes = [f"{marks.get(x, 'Every row:')} {x}.".strip() for x in distinct if x]
    shows_alone = any("accuracy_alone" in cell.folds[0] for cell in cells)

    def row(cell: CellResult) -> list[object]:
        paper = ["-", "-"]
        if cell.published is not None:
            paper = [str(cell.published), f"{cell.accuracy - cell.published:+.1f}"]
        folds = f"{cell.finished_folds}/{cell.total_folds}"
        alone = [100 * run["accuracy_alone"] for run in cell.folds if "accuracy_alone" in run]
        ours = [with_spread(cell), *[f"{np.mean(alone):.1f}" if alone else "-"] * shows_alone]
        name = cell.variant + marks.get(conditions(cell), "")
        return [cell.dataset, name, *ours, *paper, folds, cell.seeds]

    header = ["Data set", "Variant", "Ours", *["Alone"] * shows_alone, "Paper"]
    caption = " ".join(notes + [ALONE] * shows_alone)
    return Table([*header, "Gap", "Folds", "Seeds"], list(map(row, cells)), 2, caption)
