"""Replication results on disk: one JSON file for each cell and set of conditions."""

import hashlib
import json
import statistics
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from crepe_kim.errors import InputError
from crepe_kim.experiments.published import PUBLISHED
from crepe_kim.reports.metrics import Evaluation, score
from crepe_kim.storage import StrPath, atomic_file

RESULT_VERSION = 1


@dataclass
class CellResult:
    """`conditions` tells runs apart: the checksums, and the settings that depart from the paper's.

    A setting added later is in the paper's preset at its neutral value, so it is no departure.
    """

    model: str
    dataset: str
    variant: str
    total_folds: int
    conditions: dict[str, Any]
    settings: dict[str, Any]
    vectors: str | None = None
    substitute: str | None = None  # the file that stood in for the official training set
    folds: list[dict[str, Any]] = field(default_factory=list)
    version: int = RESULT_VERSION

    @property
    def name(self) -> str:
        digest = hashlib.sha256(json.dumps(self.conditions, sort_keys=True).encode()).hexdigest()
        return f"{self.model}-{self.dataset}-{self.variant}-{digest[:10]}"

    @property
    def accuracy(self) -> float:
        """In percent, like the papers' tables."""
        return 100 * statistics.fmean(fold["accuracy"] for fold in self.folds)

    @property
    def spread(self) -> float | None:
        """The standard deviation between folds."""
        accuracies = [fold["accuracy"] for fold in self.folds]
        return 100 * statistics.stdev(accuracies) if len(accuracies) > 1 else None

    @property
    def published(self) -> float | None:
        return PUBLISHED[self.model][self.variant].get(self.dataset)

    def evaluation(self) -> Evaluation:
        """The per-class scores and confusion matrix of all folds' test rows together."""
        true, predicted = [], []
        for fold in self.folds:
            for (row, column), count in np.ndenumerate(fold["confusion"]):
                true += [fold["labels"][row]] * count
                predicted += [fold["labels"][column]] * count
        return score(true, predicted, self.folds[0]["labels"])

    def write(self, folder: Path) -> None:
        """One line for each key and each fold."""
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
    paths = (path for model in PUBLISHED for path in Path(folder).glob(f"{model}-*.json"))
    return [read_result(path) for path in sorted(paths)]
