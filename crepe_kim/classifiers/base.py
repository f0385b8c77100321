"""What all classifiers share. They hold settings and a trained model, and delegate."""

import difflib
from collections.abc import Iterable, Sequence
from operator import attrgetter
from pathlib import Path
from typing import TYPE_CHECKING, Any, Generic, Self, TypeVar, cast

import numpy as np
import pandas as pd
from scipy.sparse import csr_matrix
from sklearn import config_context
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.exceptions import NotFittedError

from crepe_kim.classifiers.presets import PRESETS
from crepe_kim.errors import InputError, require_choice
from crepe_kim.formats import saving
from crepe_kim.formats.exports import export_model
from crepe_kim.formats.folders import check_outside_models, check_run_folder
from crepe_kim.reports.result import Evaluation
from crepe_kim.reports.scorers import LabelNames, require_rows
from crepe_kim.runtime.explanation import Explanation
from crepe_kim.runtime.folder import description_in, holds_model
from crepe_kim.runtime.predictor import PerClass, Predictions
from crepe_kim.runtime.tasks import Label
from crepe_kim.runtime.texts import Texts
from crepe_kim.storage import StrPath, locked
from crepe_kim.training.cnn.checkpoint import Checkpoint, recorded_identity
from crepe_kim.training.fit import TrainedModel, fit_model
from crepe_kim.training.linear.ngrams import NgramFitter
from crepe_kim.training.part_fitter import PartFitter
from crepe_kim.training.rows.data import TrainingData
from crepe_kim.training.rows.frames import plain_values, texts_to_score
from crepe_kim.training.rows.labels import checked_weights, labelled_rows, plain_labels
from crepe_kim.training.rows.preparation import prepare_fit
from crepe_kim.training.rows.reading import Column, HeldOutData, one_for_each, read_rows
from crepe_kim.training.rows.scoring import evaluate
from crepe_kim.training.rows.table import Rows
from crepe_kim.training.rows.tasks import GivenLabels
from crepe_kim.training.settings import Settings
from crepe_kim.training.settings.declaration import declared
from crepe_kim.training.settings.identity import identity

if TYPE_CHECKING:
    import keras

Callbacks = Sequence["keras.callbacks.Callback"]
Requests = dict[str, dict[str, bool | str]]  # by method, and then by argument
Value = TypeVar("Value")


class View(Generic[Value]):
    """Shows an attribute of the trained model as a classifier's own."""

    def __init__(self, path: str, meaning: str) -> None:
        self.path = path
        self.__doc__ = meaning

    def __get__(self, classifier: "TextClassifier | None", kind: type | None = None) -> Value:
        if classifier is None:  # it is asked of the class, as `help` does
            return cast(Value, self)
        return attrgetter(self.path)(classifier.trained_)


class TextClassifier(Settings, ClassifierMixin, BaseEstimator):
    """A scikit-learn classifier of texts, whose settings say how it is fitted."""

    _trained: TrainedModel
    _pickled: dict[str, Any]

    classes_ = View[np.ndarray]("task.classes", "The labels, in the order of the probabilities.")
    part_weights_ = View[dict[str, PerClass]]("blend.weights", "What each part counts for.")
    validation_ = View[Evaluation | None]("validation", "The scores on the validation rows.")
    seed_ = View[int]("record.seed", "The seed that it was fitted with.")

    @classmethod
    def from_preset(cls, preset: str, **overrides: Any) -> Self:
        """Start from a named set of settings.

        Args:
            preset: "default"; for a CNN, "paper"; or for Crepe, "adam".
            **overrides: Settings that take the place of the preset's.

        Returns:
            An unfitted classifier.
        """
        require_choice("preset", preset, PRESETS[cls.kind])
        return cls().set_params(**PRESETS[cls.kind][preset] | overrides)

    def set_params(self, **params: Any) -> Self:
        """Change the settings that `params` names, and return the classifier."""
        known = declared(self)
        for name in params.keys() - known.keys():
            close = difflib.get_close_matches(name, known, n=1)
            hint = f"did you mean {close[0]}?" if close else f"choose from {', '.join(known)}."
            raise InputError(f"{type(self).__name__} has no setting {name!r}; {hint}")
        return super().set_params(**params)

    def fit(
        self,
        texts: Texts | None = None,
        labels: GivenLabels | None = None,
        validation_data: HeldOutData | None = None,
        callbacks: Callbacks = (),
        run_dir: StrPath | None = None,
        resume: bool = False,
        *,
        overwrite: bool = False,
        unlabelled: Texts | None = None,
        sample_weight: Column | None = None,
        groups: Column | None = None,
        times: Column | None = None,
        X: Texts | None = None,
        y: GivenLabels | None = None,
    ) -> Self:
        """Train from fresh weights. A fit that fails leaves the classifier as it was.

        Args:
            texts: Strings, in a list, an array or a column of pandas, polars or Arrow. The
                columns of a frame are joined.
            labels: A label for each text; or, for several, a list or set for each, or a 0/1
                matrix. A row whose label is missing joins `unlabelled`, or else is left out.
            validation_data: Texts, labels and perhaps groups, which choose the epoch and the
                parts' weights. Without them, `validation_fraction` of the rows are held out.
            callbacks: Keras callbacks for the CNN's training.
            run_dir: A folder in which every epoch leaves a checkpoint.
            resume: Whether to go on from the checkpoint in `run_dir`.
            overwrite: Whether `run_dir` may hold an earlier run or model.
            unlabelled: More texts of the same kind, for the `teacher` to label or, in Kim's
                model with no teacher and no vectors, for word2vec to learn word vectors from.
            sample_weight: What each row counts for. A row of weight zero is left out.
            groups: A value for each row, such as its author. Rows of one value stay on one side
                of every split, as the copies of a text always do.
            times: A number or date for each row. The latest rows are then the validation rows.
            X: scikit-learn's name for `texts`.
            y: scikit-learn's name for `labels`.

        Returns:
            The classifier.
        """
        if (texts is None) == (X is None) or not (labels is None or y is None):
            raise InputError("Give the texts once (texts or X), and the labels once (labels or y).")
        self.check_settings()
        check_outside_models(run_dir, is_own_folder=True)
        data = read_rows(
            self,
            cast(Texts, X if texts is None else texts),
            y if labels is None else labels,
            validation_data,
            unlabelled=unlabelled,
            sample_weight=sample_weight,
            groups=groups,
            times=times,
        )
        return self.fit_rows(data, callbacks, run_dir, resume=resume, overwrite=overwrite)

    def fit_rows(
        self,
        data: TrainingData,
        callbacks: Callbacks = (),
        run_dir: StrPath | None = None,
        *,
        resume: bool = False,
        overwrite: bool = False,
    ) -> Self:
        """Do what `fit` does, with the `data` that `read_rows` has made of its arguments."""
        settings = clone(self)
        if run_dir is None:
            if resume:
                raise InputError("resume=True needs the run_dir of the run to go on with.")
            self._hold(settings._fit(prepare_fit(settings, data), callbacks, None))
            return self

        folder = Path(run_dir)
        with locked(folder):
            check_run_folder(folder, resume=resume, overwrite=overwrite)
            if resume and not isinstance(self.random_state, int | np.integer):
                # The run drew a seed when it began.
                began_with = recorded_identity(folder)
                settings.random_state = began_with.get("random_state", self.random_state)
            data = prepare_fit(settings, data)
            run = identity(settings) | data.identity()
            model = settings._fit(data, callbacks, Checkpoint(folder, run, resume=resume))
        self._hold(model.with_record(run=run), folder.resolve())
        return self

    def _fit(
        self, data: TrainingData, callbacks: Callbacks, checkpoint: Checkpoint | None
    ) -> TrainedModel:
        return fit_model(self, data, self._fitters(data, callbacks, checkpoint))

    def _fitters(
        self, data: TrainingData, callbacks: Callbacks, checkpoint: Checkpoint | None
    ) -> list[PartFitter]:
        """List what fits each of the model's parts."""
        if callbacks:
            raise InputError("Callbacks watch a CNN's epochs, and this model has none; omit them.")
        return [NgramFitter(self)]

    @property
    def trained_(self) -> TrainedModel:
        """The trained model."""
        if "_pickled" in vars(self):  # opened late, so that an error reaches a pool's caller
            description = description_in(self._pickled["saved"], "The pickled model")
            self._hold(saving.restore(description, self._pickled.get("layers")))
        if "_trained" not in vars(self):
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet; call fit first.")
        return self._trained

    def score_texts(self, texts: Texts) -> Predictions:
        """Say everything that the model makes of some texts.

        Args:
            texts: A list, array or Series of strings.

        Returns:
            The `labels`, `probabilities`, `confidence`, `answered` and each of the `parts`' scores.
            `pandas.DataFrame` makes a table of it.
        """
        return self.trained_.score_texts(texts)

    def predict(
        self, texts: Texts
    ) -> np.ndarray | list[list[Label]] | list[set[Label]] | pd.DataFrame | csr_matrix:
        """Label some texts.

        Args:
            texts: A list, array or Series of strings.

        Returns:
            The labels, in the type and form that `fit` was given. If the model has a threshold,
            a text below it gets None.
        """
        return self.trained_.task.as_given(self.score_texts(texts))

    def predict_proba(self, texts: Texts) -> np.ndarray:
        """Return the probabilities of the `texts`, [texts, classes], in the order of `classes_`."""
        return self.score_texts(texts).probabilities

    def decision_function(self, texts: Texts) -> np.ndarray:
        """Return the scores of the `texts`, [texts, classes]; for two classes, the log odds."""
        scores = self.score_texts(texts).scores
        is_binary = self.trained_.task.is_exclusive and scores.shape[1] == 2
        return scores[:, 1] - scores[:, 0] if is_binary else scores

    def score(self, X: Texts, y: GivenLabels, sample_weight: Column | None = None) -> float:
        """Measure accuracy, as scikit-learn's searches do.

        Args:
            X: The texts.
            y: Their true labels, in any form that `fit` takes.
            sample_weight: What each row counts for.

        Returns:
            The share of rows whose predicted labels are exactly the true ones. A row with no
            label is left out, and a refusal is right only for a row that is out of scope.
        """
        task = self.trained_.task
        texts = texts_to_score(X, y, self.trained_.record.text_columns)
        labels, kept = plain_labels(task, y, len(texts))
        require_rows(len(kept))
        predictions = self.score_texts([texts[row] for row in kept])
        named = LabelNames(task.known_labels)
        no_class = task.known_labels[len(task.classes) :]
        is_right = []
        for true, chosen, is_answered in zip(
            labels.tolist(), task.chosen(predictions.scores), predictions.answered, strict=True
        ):
            given = task.classes[chosen].tolist() if is_answered else no_class
            is_right.append(
                set(named(true if isinstance(true, list) else [true])) == set(named(given))
            )
        weights = None
        if sample_weight is not None:
            weights = checked_weights(plain_values(sample_weight), len(texts))[kept]
        return float(np.average(is_right, weights=weights))

    def evaluate(
        self, texts: Texts, labels: GivenLabels, *, groups: Column | None = None
    ) -> Evaluation:
        """Score the model on labelled rows.

        Args:
            texts: A list, array or Series of strings.
            labels: Their true labels, in any form that `fit` takes.
            groups: A value for each row, such as its author. Rows of one value widen the interval.

        Returns:
            Accuracy with its interval, F1, the confusion matrix, calibration and more. If the
            model was trained on some of the rows, a warning gives the score on the others.
        """
        texts = texts_to_score(texts, labels, self.trained_.record.text_columns)
        plain, kept = plain_labels(self.trained_.task, labels, len(texts))
        rows = Rows(texts, groups=one_for_each("groups", groups, len(texts))).take(kept)
        return evaluate(self.trained_, [(rows.texts, plain, rows.groups)])

    def assess(self, chunks: Iterable[tuple[Texts, GivenLabels]]) -> Evaluation:
        """Return what `evaluate` does, for `chunks` of (texts, labels) that come one at a time."""
        model = self.trained_
        columns = model.record.text_columns
        joined = ((texts_to_score(texts, labels, columns), labels) for texts, labels in chunks)
        return evaluate(model, (labelled_rows(model.task, *chunk) for chunk in joined))

    def explain(self, text: str, label: Label | None = None) -> Explanation:
        """Find the phrases that speak for and against a label.

        Args:
            text: One string.
            label: One of the classes. By default, the likeliest.

        Returns:
            The phrases with their weights: an estimate for Crepe or your own network, else exact.
        """
        return self.trained_.explain(text, label)

    def save(self, folder: StrPath, *, overwrite: bool = False) -> None:
        """Write a folder that `load` opens. It appears whole or not at all.

        Args:
            folder: A new folder, or the `run_dir` of the fit.
            overwrite: Whether to replace an earlier model.
        """
        model = self.trained_
        path = Path(folder)
        check_outside_models(path, is_own_folder=True)
        is_own_run = self.run_dir_ == path.resolve() and not holds_model(path)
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
            format: "savedmodel", "wheel", "npm" or "onnx".
            cnn_only: Whether to leave the n-gram part out. An ONNX export then takes ids.
            overwrite: Whether to replace an earlier export.
            min_confidence: A threshold in place of the model's own. Zero answers every text.
            name: The name of a wheel or an npm package.
            max_size: The megabytes that such a package is shrunk to.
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
        self.__dict__.pop("_pickled", None)
        self._trained = trained
        self.run_dir_ = run_dir

    def __sklearn_clone__(self) -> Self:
        # Settings are never changed in place, so clones share them: a vector table may be huge.
        copy = type(self)(**self.get_params(deep=False))
        copy._set_requests(self._requests())
        return copy

    def _requests(self) -> Requests:
        """Return what `set_fit_request` and `set_score_request` were told, as plain data."""
        routing = self.get_metadata_routing()
        requests = {}
        for method in "fit", "score":
            aliases = getattr(routing, method).requests
            asked = {name: alias for name, alias in aliases.items() if alias is not None}
            if asked:
                requests[method] = asked
        return requests

    def _set_requests(self, requests: Requests) -> None:
        with config_context(enable_metadata_routing=True):  # it may be off where a pickle opens
            for method, asked in requests.items():
                getattr(self, f"set_{method}_request")(**asked)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.string = True
        tags.input_tags.two_d_array = False
        tags.classifier_tags.multi_label = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return bool(vars(self).keys() & {"_trained", "_pickled"})

    def __getstate__(self) -> dict[str, Any]:
        state = vars(self).get("_pickled", {"saved": None})
        if "_trained" in vars(self):
            state = {"saved": saving.to_files(self._trained)}
        settings = {name: getattr(self, name) for name in declared(self)}
        return state | {"settings": settings, "requests": self._requests()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        defaults = {name: entry.default for name, entry in declared(self).items()}
        self.__dict__.update(defaults | self.if_unrecorded | state["settings"])
        self._set_requests(state.get("requests", {}))
        if state["saved"] is not None:
            self._pickled = state
            self.run_dir_ = None
