"""Earlier names, until classifiers and experiments import `evaluation`."""

from crepe_kim.reports.evaluation import Evaluation
from crepe_kim.reports.evaluation import evaluate_labels as score

__all__ = ["Evaluation", "score"]
