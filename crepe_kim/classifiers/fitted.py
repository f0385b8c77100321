"""The half of a classifier that uses its trained model."""

from collections.abc import Iterable
from dataclasses import replace
from operator import attrgetter
from pathlib import Path
from typing import Any, Generic, Literal, TypeVar, cast

import keras
import numpy as np
import pandas as pd
from scipy.sparse import csr_matrix
from sklearn.exceptions import NotFittedError

from crepe_kim.formats import saving
from crepe_kim.formats.exports import export_model
from crepe_kim.models.own import own_layers
from crepe_kim.reports.evaluation import Evaluation, evaluate
from crepe_kim.runtime.explanation import Explanation
from crepe_kim.runtime.manifest import MANIFEST, entries
from crepe_kim.runtime.predictor import PerClass, Predictions
from crepe_kim.runtime.tasks import Label
from crepe_kim.runtime.texts import Texts, as_texts
from crepe_kim.storage import StrPath
from crepe_kim.training.engines import Encoder
from crepe_kim.training.parts.base import Part
from crepe_kim.training.settings import declared
from crepe_kim.training.tasks import labelled_rows
from crepe_kim.training.tasks.base import GivenLabels
from crepe_kim.training.trained import Parts, TrainedModel

Value = TypeVar("Value")
Json = dict[str, Any]


class _View(Generic[Value]):
    """An attribute of the trained model. Setting it puts a changed model in that one's place."""

    def __init__(self, path: str, meaning: str) -> None:
        self.path, self.__doc__ = path, meaning

    def __get__(self, classifier: "Fitted | None", kind: type | None = None) -> Value:
        return (
            cast(Value, self) if classifier is None else attrgetter(self.path)(classifier.trained_)
        )

    def __set__(self, classifier: "Fitted", value: Value) -> None:
        classifier._trained = _changed(classifier.trained_, self.path.split("."), value)


def _changed(holder: Any, names: list[str], value: object) -> Any:
    name, *rest = names
    changes = {name: _changed(getattr(holder, name), rest, value) if rest else value}
    if isinstance(holder, Parts):
        return Parts(holder.by_name | cast(dict[str, Part], changes))
    return replace(holder, **changes)


class Fitted:
    """The methods and attributes that `fit` or `load` make usable."""

    engine: Literal["auto", "fast", "plain"]
    _trained: TrainedModel
    _pickled: dict[str, Any]

    classes_ = _View[np.ndarray]("task.classes", "The labels, in the order of the probabilities.")
    encoder_ = _View[Encoder]("parts.cnn.encoder", "What turns texts into the CNN's input.")
    part_weights_ = _View[dict[str, PerClass]]("blend.weights", "What each part counts for.")
    validation_ = _View[Evaluation | None]("validation", "The scores on the validation rows.")
    seen_ = _View[np.ndarray]("fingerprints", "Fingerprints of the training and validation texts.")
    history_ = _View[dict[str, list[float]]]("record.history", "Each epoch's scores.")
    best_epoch_ = _View[int]("record.best_epoch", "The epoch that was kept, counted from 1.")
    settings_ = _View[Json]("record.settings", "The settings that it was fitted with.")
    architecture_ = _View[Json]("record.architecture", "The builder's arguments.")
    seed_ = _View[int]("record.seed", "The seed that it was fitted with.")
    columns_ = _View[Json | None]("record.columns", "The training file's columns.")
    source_ = _View[str | None]("record.source", "The training files' names, for the report.")
    vectors_ = _View[Json | None]("record.vectors", "The vectors' name, checksum and coverage.")
    run_ = _View[Json | None]("record.run", "What a resumed run had to repeat.")

    @property
    def trained_(self) -> TrainedModel:
        """The trained model. Setting an attribute such as `classes_` puts another in its place."""
        if "_pickled" in vars(self):  # opened late, so that an error reaches a pool's caller
            self._hold(saving.from_bytes(self._pickled["saved"], self._pickled.get("layers", {})))
        if "_trained" not in vars(self):
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet; call fit first.")
        return self._trained

    @property
    def model_(self) -> keras.Model:
        """The plain Keras CNN. Another that is put in its place counts as your own network."""
        return self.trained_.parts.cnn.model

    @model_.setter
    def model_(self, network: keras.Model) -> None:
        self._trained = self.trained_.with_network(network)

    @property
    def linear_(self) -> Part | None:
        """The n-gram part, or None."""
        return self.trained_.parts.by_name.get("ngrams")

    def scorer(self) -> TrainedModel:
        """Return the trained model, on the engine that the settings name."""
        self._trained = self.trained_.on_engine(self.engine)
        return self._trained

    def score_texts(self, texts: Texts) -> Predictions:
        """Say everything that the model makes of some texts.

        Args:
            texts: A list, array or Series of strings.

        Returns:
            The `labels`, `probabilities`, `confidence`, `answered` and each of the `parts`' scores.
        """
        return self.scorer().score_texts(texts)

    def predict(
        self, texts: Texts
    ) -> np.ndarray | list[list[Label]] | list[set[Label]] | pd.DataFrame | csr_matrix:
        """Label some texts. Every text gets an answer; `score_texts` obeys `min_confidence`.

        Args:
            texts: A list, array or Series of strings.

        Returns:
            The labels, in the type and form that `fit` was given.
        """
        return self.trained_.task.as_given(self.score_texts(texts))

    def predict_proba(self, texts: Texts) -> np.ndarray:
        """Return the probabilities of the `texts`, [texts, classes], in the order of `classes_`."""
        return self.score_texts(texts).probabilities

    def decision_function(self, texts: Texts) -> np.ndarray:
        """Return the scores of the `texts`, [texts, classes]; for two classes, the log odds."""
        return self.trained_.task.decision(self.score_texts(texts).scores)

    def embed(self, texts: Texts) -> np.ndarray:
        """Turn texts into the CNN's features, for clustering or for finding similar texts.

        Args:
            texts: A list, array or Series of strings.

        Returns:
            What the CNN's output layer reads, [texts, features].
        """
        return self.trained_.parts.cnn.embed(as_texts(texts))

    def evaluate(self, texts: Texts, labels: GivenLabels) -> Evaluation:
        """Score the model on labelled rows.

        Args:
            texts: A list, array or Series of strings.
            labels: Their true labels, in any form that `fit` takes.

        Returns:
            Accuracy with its interval, F1, the confusion matrix, calibration and more. If the
            model was trained on some of the rows, a warning gives the score on the others.
        """
        return self.assess([(texts, labels)])

    def assess(self, chunks: Iterable[tuple[Texts, GivenLabels]]) -> Evaluation:
        """Return what `evaluate` does, for `chunks` of (texts, labels) that come one at a time."""
        model = self.scorer()
        return evaluate(model, (labelled_rows(model.task, *chunk) for chunk in chunks))

    def explain(self, text: str, label: Label | None = None) -> Explanation:
        """Find the phrases that speak for and against a label.

        Args:
            text: One string.
            label: One of the classes. By default, the likeliest.

        Returns:
            The phrases with their weights, which are exact for Kim's network and else an estimate.
        """
        return self.scorer().explain(text, label)

    def save(self, folder: StrPath, *, overwrite: bool = False) -> None:
        """Write a folder that `load` opens. It appears whole or not at all.

        Args:
            folder: A new folder, or the `run_dir` of the fit.
            overwrite: Whether to replace an earlier model.
        """
        model, path = self.trained_, Path(folder)
        is_own_run = self.run_dir_ == path.resolve() and MANIFEST not in entries(path)
        saving.save_model(model, path, overwrite=overwrite or is_own_run)

    def export(
        self,
        folder: StrPath,
        *,
        format: str = "savedmodel",
        cnn_only: bool = False,
        overwrite: bool = False,
        min_confidence: float | None = None,
        name: str | None = None,
        max_size: float | None = None,
    ) -> None:
        """Write the model in a form that runs without crepe_kim.

        Args:
            folder: Where to write it.
            format: "savedmodel" or "wheel", which take raw strings, or "onnx", which takes ids.
            cnn_only: Whether to leave the n-gram part out, as ONNX must.
            overwrite: Whether to replace an earlier export.
            min_confidence: A threshold in place of the model's own. Zero answers every text.
            name: The wheel's package name.
            max_size: The megabytes that the wheel's model is shrunk to.
        """
        export_model(
            self.trained_,
            Path(folder),
            format,
            cnn_only=cnn_only,
            overwrite=overwrite,
            min_confidence=min_confidence,
            name=name,
            max_size=max_size,
        )

    def _hold(self, trained: TrainedModel, run_dir: Path | None = None) -> None:
        vars(self).pop("_pickled", None)
        self._trained, self.run_dir_ = trained, run_dir

    def __sklearn_is_fitted__(self) -> bool:
        return bool(vars(self).keys() & {"_trained", "_pickled"})

    def __getstate__(self) -> dict[str, Any]:
        state = vars(self).get("_pickled", {"saved": None})
        if "_trained" in vars(self):
            state = {"saved": saving.to_bytes(self._trained), "layers": own_layers(self.model_)}
        return state | {"settings": {name: getattr(self, name) for name in declared(self)}}

    def __setstate__(self, state: dict[str, Any]) -> None:
        defaults = {name: found.default for name, found in declared(self).items()}
        vars(self).update(defaults | state["settings"])
        if state["saved"] is not None:
            self._pickled, self.run_dir_ = state, None
