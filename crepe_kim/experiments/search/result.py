"""What a search found."""

from dataclasses import asdict, dataclass
from typing import Any

from matplotlib.figure import Figure

from crepe_kim.classifiers.base import TextClassifier
from crepe_kim.experiments.search.ledger import Trial
from crepe_kim.reports.assessment import Assessment
from crepe_kim.reports.plots import plot_trials


@dataclass(frozen=True)
class SearchResult:
    """The trials' scores are the CNN's alone, on rows that were used for selection."""

    objective: str
    trials: list[Trial]  # the defaults' comes first
    winner: Trial
    best_classifier: TextClassifier
    test: Assessment | None

    @property
    def best_params(self) -> dict[str, Any]:
        """With these set, the searched classifier's `fit` gives `best_classifier` again."""
        shared = ("epochs", "checkpoint_monitor")
        return {name: getattr(self.best_classifier, name) for name in shared} | self.winner.params

    @property
    def beat_defaults(self) -> bool:
        return bool(self.winner.params)

    def plot(self) -> Figure:
        scores, epochs = zip(*((trial.score, trial.epochs) for trial in self.trials), strict=True)
        return plot_trials(scores, epochs, self.trials.index(self.winner), self.objective)

    def to_dict(self) -> dict[str, Any]:
        validation = self.best_classifier.validation_
        return {
            "objective": self.objective,
            "best_params": self.best_params,
            "best_score": self.winner.score,
            "default_score": self.trials[0].score,
            "beat_defaults": self.beat_defaults,
            "trials": [asdict(trial) for trial in self.trials],
            "validation": validation and validation.to_dict(),
            "test": self.test and self.test.to_dict(),
        }
