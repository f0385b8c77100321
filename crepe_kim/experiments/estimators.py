"""Anyone's scikit-learn estimator as a classifier, so that every experiment takes it."""

from dataclasses import dataclass, replace
from typing import Any, ClassVar, NoReturn, Self, cast

import joblib
import numpy as np
from sklearn.base import BaseEstimator, clone
from sklearn.pipeline import Pipeline

from crepe_kim.classifiers.base import TextClassifier
from crepe_kim.errors import InputError
from crepe_kim.models.custom import user_source
from crepe_kim.reports.result import Evaluation
from crepe_kim.runtime.fingerprints import Fingerprints
from crepe_kim.runtime.parts import Part
from crepe_kim.runtime.predictor import Blend, Record
from crepe_kim.runtime.texts import Texts
from crepe_kim.runtime.tokens import Batch
from crepe_kim.training.fit import TrainedModel
from crepe_kim.training.rows.data import TrainingData
from crepe_kim.training.rows.tasks import TrainableTask
from crepe_kim.training.settings.declaration import Share, setting
from crepe_kim.training.settings.identity import key_of

# The wrapper's own settings, which the experiments read. Any other is the estimator's.
SETTINGS = ("random_state", "group_copies", "verbose")


@dataclass(frozen=True)
class EstimatorPart(Part):
    """A fitted `estimator` as the only part of a model. Its `predict` decides, and nothing else."""

    estimator: Any
    task: TrainableTask

    def describe(self) -> NoReturn:
        raise InputError("Another library's estimator is not saved here; pickle it.")

    def scores(self, batch: Batch) -> tuple[np.ndarray, np.ndarray]:
        """Return 1 for each label that is predicted and -1 for the others, and no unknown text."""
        predicted = self.estimator.predict(batch.texts)
        if self.task.is_exclusive:
            predicted = np.ravel(predicted).astype(object)[:, None] == self.task.classes
            if not predicted.any(axis=1).all():
                raise InputError("The estimator predicts what is not a class; give a classifier.")
        chosen = predicted.toarray() if hasattr(predicted, "toarray") else predicted
        return np.where(chosen, 1.0, -1.0), np.ones(len(batch.texts), bool)

    def model(self, seed: int = 0, texts: list[str] | None = None) -> TrainedModel:
        """Return the model of this part alone, which was fitted on the `texts`, if known."""
        return TrainedModel(
            task=self.task,
            parts={"estimator": self},
            blend=Blend({"estimator": 1.0}),
            record=Record(model=ForeignClassifier.kind, settings={}, seed=seed),
            fingerprints=Fingerprints.of(texts or []),
        )


@dataclass(kw_only=True, eq=False, repr=False)
class ForeignClassifier(TextClassifier):
    """Fits an estimator to raw texts, with a 0/1 matrix as its labels where a text has several."""

    kind: ClassVar[str] = "estimator"

    estimator: Any = setting(None, "What is cloned and fitted.", external=True)
    validation_fraction: Share = 0.0
    merge_copies: bool = False

    @property
    def variant_in_use(self) -> str:
        """The name of the estimator's class, or of its last step's."""
        last = self.estimator[-1] if isinstance(self.estimator, Pipeline) else self.estimator
        return type(last).__name__

    def set_params(self, **params: Any) -> Self:
        """Change the `SETTINGS` that `params` names, and pass the others on to the estimator."""
        for name in params.keys() & SETTINGS:
            setattr(self, name, params.pop(name))
        self.estimator = clone(self.estimator).set_params(**params)
        return self

    def portable_settings(self) -> dict[str, Any]:
        shown = " ".join(BaseEstimator.__repr__(self.estimator, N_CHAR_MAX=2_000).split())
        return {"estimator": shown, "random_state": self.random_state}

    def checksums(self) -> dict[str, str | None]:
        return {"estimator": key_of(_described(self.estimator))}

    def predict_proba(self, texts: Texts) -> np.ndarray:
        part = cast(EstimatorPart, self.trained_.parts["estimator"])
        chances = part.estimator.predict_proba(texts)
        if isinstance(chances, list):  # an array [texts, absent or present] for each label
            return np.column_stack([of_label[:, -1] for of_label in chances])
        return chances

    def _fit(self, data: TrainingData, *watchers: Any) -> TrainedModel:
        task = data.task
        rows = data.train
        seeds = {}  # the run's seed is added to that of every step, unless it has a generator
        for name, seed in self.estimator.get_params().items():
            is_seed = name.rpartition("__")[2] == "random_state"
            if is_seed and not isinstance(seed, np.random.RandomState):
                seeds[name] = (seed or 0) + data.seed
        fitted = clone(self.estimator).set_params(**seeds)
        if task.is_exclusive:
            fitted.fit(rows.texts, task.classes[rows.targets])
        else:
            fitted.fit(rows.texts, task.members(rows.targets).astype(np.int8).toarray())
        return EstimatorPart(fitted, task).model(data.seed, rows.fingerprinted_texts)


def as_classifier(estimator: Any) -> TextClassifier:
    """Return a classifier of ours as it is, and wrap any other `estimator`."""
    if isinstance(estimator, TextClassifier):
        return estimator
    if not (isinstance(estimator, BaseEstimator) and hasattr(estimator, "predict")):
        raise InputError(
            f"{estimator!r:.60} is not a classifier; give one of ours, or a scikit-learn estimator "
            "that takes raw texts, such as make_pipeline(TfidfVectorizer(), LinearSVC())."
        )
    return ForeignClassifier(estimator=clone(estimator))


def from_labels_alone(scores: Evaluation) -> Evaluation:
    """Return the `scores` without those that rest on probabilities, which `predict` lacks."""
    lists = "calibration_bins", "coverage", "mistakes", "misses", "false_alarms"
    empty: dict[str, Any] = {name: [] for name in lists}
    return replace(scores, loss=None, calibration_error=None, precision_at_1=None, **empty)


def _described(value: Any) -> Any:
    """Return what tells an estimator or a parameter from others, with any code of the user's."""
    if isinstance(value, BaseEstimator):
        return _described([type(value), vars(value)])
    if isinstance(value, dict):
        return {str(name): _described(item) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_described, value))
    code = getattr(value, "__code__", None)
    if code is not None:  # a lambda has no name, and may have no source
        return _described([user_source([value]), code.co_code, code.co_names, code.co_consts])
    if isinstance(value, type):
        return [value.__module__, value.__qualname__, user_source([value])]
    try:
        return [user_source([value]), joblib.hash(value)]
    except Exception:  # pickling fails in many ways. A repr with an address matches no record
        return repr(value)
