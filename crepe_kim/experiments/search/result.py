"""What `tune` returns."""

from dataclasses import asdict, dataclass
from typing import Any

from matplotlib.figure import Figure

from crepe_kim.classifiers.cnn import CnnClassifier
from crepe_kim.experiments.search.trials import Trial
from crepe_kim.reports.plots import plot_trials
from crepe_kim.reports.result import Evaluation


@dataclass(frozen=True)
class SearchResult:
    """What a search found. A trial's score is the CNN's alone, on rows used for selection.

    Attributes:
        objective: The name of that score.
        trials: The trial of the classifier's own settings, and then the others as they ended.
        winner: The best of them.
        best_classifier: The winner, finished with its other parts and fitted.
        test: Its scores on the test rows, if there were any.
    """

    objective: str
    trials: list[Trial]
    winner: Trial
    best_classifier: CnnClassifier
    test: Evaluation | None

    @property
    def best_params(self) -> dict[str, Any]:
        """With these set, the searched classifier's `fit` gives `best_classifier` again."""
        shared = ("epochs", "checkpoint_monitor")
        return {name: getattr(self.best_classifier, name) for name in shared} | self.winner.params

    @property
    def beat_defaults(self) -> bool:
        """Whether another trial beat the classifier's own settings."""
        return bool(self.winner.params)

    def plot(self) -> Figure:
        """Return a figure of each trial's score."""
        scores = [trial.score for trial in self.trials]
        epochs = [trial.epochs for trial in self.trials]
        return plot_trials(scores, epochs, self.trials.index(self.winner), self.objective)

    def to_dict(self) -> dict[str, Any]:
        """Return the result as JSON holds it."""
        validation = self.best_classifier.validation_
        return {
            "objective": self.objective,
            "best_params": self.best_params,
            "best_score": self.winner.score,
            "default_score": self.trials[0].score,
            "beat_defaults": self.beat_defaults,
            "trials": [asdict(trial) for trial in self.trials],
            "validation": None if validation is None else validation.to_dict(),
            "test": None if self.test is None else self.test.to_dict(),
        }
