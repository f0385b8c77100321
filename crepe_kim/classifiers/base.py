"""What the two classifiers share: `fit` in three steps, and prediction."""

import difflib
import logging
import os
import secrets
import warnings
from collections.abc import Iterable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, Self

import keras
import numpy as np
from pydantic import PositiveInt
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.utils.validation import check_is_fitted

from crepe_kim.classifiers import saving
from crepe_kim.classifiers.explanations import explain
from crepe_kim.classifiers.export import export
from crepe_kim.classifiers.finishing import finish
from crepe_kim.classifiers.presets import PRESETS
from crepe_kim.classifiers.scoring import Scorer, Scores
from crepe_kim.errors import DataWarning, InputError, require_choice
from crepe_kim.formats import folders
from crepe_kim.reports.assessment import Assessment, Assessor
from crepe_kim.reports.metrics import Evaluation, score
from crepe_kim.runtime.explanation import Explanation
from crepe_kim.runtime.texts import are_among, fingerprints
from crepe_kim.storage import StrPath, locked, sha256
from crepe_kim.text.strings import as_texts
from crepe_kim.text.thesaurus import Thesaurus
from crepe_kim.text.tokenizers import Tokenizer
from crepe_kim.training.checkpoint import Checkpoint, recorded_seed
from crepe_kim.training.data import TrainingData
from crepe_kim.training.devices import placement
from crepe_kim.training.engines import Encoder, choose_engine
from crepe_kim.training.fit import fit_network
from crepe_kim.training.ngram_part import LinearPart
from crepe_kim.training.settings import FilePath, Share, TrainingSettings, builtin

log = logging.getLogger(__name__)

# These say how a run is shown or where it is computed, not what it learns.
INCIDENTAL_SETTINGS = ("verbose", "tensorboard_dir", "engine", "mirrored")


@dataclass(kw_only=True, eq=False, repr=False)
class TextClassifier(ClassifierMixin, TrainingSettings, BaseEstimator):
    """A subclass declares its settings, and says how to encode texts and build the network."""

    dropout: Share = 0.5
    lowercase: bool = True
    thesaurus: FilePath | None = None
    ngrams: bool = False
    max_ngrams: PositiveInt = 300_000

    kind: ClassVar[str]
    encoder_class: ClassVar[type[Encoder]]

    @classmethod
    def from_preset(cls, preset: str, **overrides: Any) -> Self:
        require_choice("preset", preset, PRESETS[cls.kind])
        return cls().set_params(**PRESETS[cls.kind][preset] | overrides)

    def set_params(self, **params: Any) -> Self:
        known = self.get_params()
        for name in params.keys() - known.keys():
            close = difflib.get_close_matches(name, known, n=1)
            hint = f"did you mean {close[0]}?" if close else f"choose from {', '.join(known)}."
            raise InputError(f"{type(self).__name__} has no setting {name!r}; {hint}")
        return super().set_params(**params)

    def fit(
        self,
        texts: Any,
        labels: Any,
        validation_data: tuple[Any, Any] | None = None,
        callbacks: Sequence[keras.callbacks.Callback] = (),
        run_dir: StrPath | None = None,
        resume: bool = False,
        *,
        overwrite: bool = False,
    ) -> Self:
        """Train from fresh weights. With `run_dir`, every epoch leaves a checkpoint to `resume`."""
        if resume and run_dir is None:
            raise InputError("resume=True needs the run_dir of the run to go on with.")
        fresh = clone(self)  # a fit that fails leaves this one as it was
        folder = None if run_dir is None else Path(run_dir)
        with nullcontext() if folder is None else locked(folder):
            if folder is not None:
                folders.check_run_folder(folder, resume=resume, overwrite=overwrite)
                if resume and self.random_state is None:
                    fresh.random_state = recorded_seed(folder)
            data = fresh.prepare(texts, labels, validation_data)
            checkpoint = folder and Checkpoint(folder, fresh.identity(data), resume=resume)
            fresh.build(data)
            fresh.train(data, callbacks=callbacks, checkpoint=checkpoint)
        fresh.run_dir_ = folder and folder.resolve()
        fresh.run_ = checkpoint.identity if checkpoint else None
        self.__dict__.update(vars(fresh) | self.get_params())
        return self

    def prepare(
        self, texts: Any, labels: Any, validation_data: tuple[Any, Any] | None = None
    ) -> TrainingData:
        """Step one of `fit`: check the settings, number the classes and hold out some rows."""
        self.check_settings()
        return TrainingData.split(
            texts,
            labels,
            validation_data=validation_data,
            validation_fraction=self.validation_fraction,
            seed=secrets.randbits(31) if self.random_state is None else int(self.random_state),
        )

    def build(self, data: TrainingData) -> keras.Model:
        """Step two: the encoder, and a network with untrained weights."""
        self.classes_, self.seed_ = data.classes, data.seed
        parts = filter(None, (data.train, data.validation))
        self.seen_ = np.unique(fingerprints(text for part in parts for text in part.texts))
        self.settings_ = self.portable_settings()
        self.columns_: dict[str, Any] | None = None
        self.vectors_: dict[str, Any] | None = None
        self.encoder_, self.architecture_, start = self._design(data)
        with placement(mirrored=bool(self.mirrored)):
            self.model_ = self.build_network(self.architecture_, **start)
        self.linear_: LinearPart | None = None
        self.part_weights_ = {"cnn": 1.0}
        self.validation_: Assessment | None = None
        self.run_dir_: Path | None = None
        self.run_: dict[str, Any] | None = None
        self._scorer: tuple[tuple, Scorer] | None = None
        return self.model_

    def train(
        self,
        data: TrainingData,
        first_epoch: int = 0,
        last_epoch: int | None = None,
        *,
        callbacks: Sequence[keras.callbacks.Callback] = (),
        checkpoint: Checkpoint | None = None,
    ) -> None:
        """Step three: the epochs after `first_epoch`, up to `last_epoch` or to the end."""
        if checkpoint is not None and checkpoint.epochs_done:
            log.info("Resuming after epoch %d.", checkpoint.epochs_done)
        outcome = fit_network(
            choose_engine(self.engine, self.model_, self.encoder_),
            data,
            self,
            seed=self.seed_,
            epochs=self.epochs_for(data),
            first_epoch=first_epoch,
            last_epoch=last_epoch,
            callbacks=callbacks,
            checkpoint=checkpoint,
            augment=None if self.thesaurus is None else Thesaurus.read(self.thesaurus).augment,
        )
        self.history_, self.best_epoch_ = outcome.history, outcome.kept_epoch
        if self.mirrored:  # prediction and export need one copy of the weights
            weights, self.model_ = self.model_.get_weights(), self.build_network(self.architecture_)
            self.model_.set_weights(weights)
        finish(self, data)

    def epochs_for(self, data: TrainingData) -> int:
        return int(self.epochs or self._default_epochs(data))

    def score_texts(self, texts: Any) -> Scores:
        return self.scorer().score(as_texts(texts))

    def predict_proba(self, texts: Any) -> np.ndarray:
        """[texts, classes], in the order of `classes_`."""
        return self.score_texts(texts).probabilities

    def predict(self, texts: Any) -> np.ndarray:
        best = self.score_texts(texts).scores.argmax(axis=1)
        return self.classes_[best]

    def evaluate(self, texts: Any, labels: Any) -> Evaluation:
        texts = as_texts(texts)
        predicted = self.predict(texts)
        is_old = bool(are_among(texts, self.seen_).sum() > len(texts) / 2)
        return score(labels, predicted, self.classes_, used_for_selection=is_old)

    def assess(self, chunks: Iterable[tuple[Any, Any]]) -> Assessment:
        """`evaluate` over a stream of (texts, labels), with calibration and each part's score."""
        check_is_fitted(self)
        assessor, rows, seen = Assessor(self.classes_), 0, 0
        for texts, labels in chunks:
            texts = as_texts(texts)
            scores = self.score_texts(texts)
            assessor.update(texts, list(labels), scores.probabilities, scores.parts)
            rows, seen = rows + len(texts), seen + int(are_among(texts, self.seen_).sum())
        if seen:
            message = f"{seen:,} of the {rows:,} texts were training or validation texts too."
            warnings.warn(message, DataWarning, stacklevel=2)
        return assessor.result(used_for_selection=seen > rows / 2)

    def explain(self, text: str, label: Any = None) -> Explanation:
        """The phrases for and against `label`, or the predicted one."""
        scorer, names = self.scorer(), [str(name) for name in self.classes_]
        if label is not None:
            require_choice("label", str(label), names)
        target = None if label is None else names.index(str(label))
        return explain(scorer, as_texts([text])[0], self.classes_, target)

    def save(self, folder: StrPath, *, overwrite: bool = False) -> None:
        check_is_fitted(self)
        saving.save(self, Path(folder), overwrite=overwrite)

    def export(
        self,
        folder: StrPath,
        *,
        format: str = "savedmodel",
        cnn_only: bool = False,
        overwrite: bool = False,
    ) -> None:
        """A SavedModel that takes raw strings, or with format="onnx" the CNN, which takes ids."""
        check_is_fitted(self)
        export(self, Path(folder), format, cnn_only=cnn_only, overwrite=overwrite)

    def scorer(self) -> Scorer:
        """The function from strings to scores. It is traced once, and reads the live weights."""
        check_is_fitted(self)
        chosen = choose_engine(self.engine, self.model_, self.encoder_)
        parts = chosen.name, self.model_, self.linear_, dict(self.part_weights_)
        if self._scorer is None or self._scorer[0] != parts:
            self._scorer = parts, Scorer(chosen, *parts[2:])
        return self._scorer[1]

    def make_tokenizer(self) -> Tokenizer:
        return Tokenizer(lowercase=bool(self.lowercase))

    def portable_settings(self) -> dict[str, Any]:
        """The settings as JSON holds them, with files reduced to their names."""
        settings = {name: builtin(value) for name, value in self.get_params().items()}
        for name in ("thesaurus", "tensorboard_dir", "vectors"):
            if isinstance(value := settings.get(name), str | os.PathLike):
                settings[name] = Path(value).name
            elif value is not None:
                settings[name] = getattr(value, "name", type(value).__name__)
        return settings

    @staticmethod
    def build_network(architecture: dict[str, Any], **start: Any) -> keras.Model:
        raise NotImplementedError

    def _design(self, data: TrainingData) -> tuple[Encoder, dict[str, Any], dict[str, Any]]:
        """The encoder, the builder's arguments as JSON holds them, and any starting weights."""
        raise NotImplementedError

    def _default_epochs(self, data: TrainingData) -> int:
        raise NotImplementedError

    def identity(self, data: TrainingData) -> dict[str, Any]:
        """What must be the same for a run to be resumed."""
        settings = self.portable_settings()
        return {name: settings[name] for name in settings if name not in INCIDENTAL_SETTINGS} | {
            "random_state": data.seed,
            "thesaurus": self.thesaurus and sha256(self.thesaurus),
            "labels": data.classes.tolist(),
            "training rows": data.train.checksum(),
            "validation rows": data.validation and data.validation.checksum(),
        }

    def __sklearn_clone__(self) -> Self:
        # Settings are never changed in place, so clones share them: a vector table may be huge.
        return type(self)(**self.get_params())

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "model_")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.string, tags.input_tags.two_d_array = True, False
        return tags

    def __getstate__(self) -> dict[str, Any]:
        saved = saving.to_bytes(self) if self.__sklearn_is_fitted__() else None
        return {"settings": self.get_params(), "saved": saved}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(type(self)().get_params() | state["settings"])
        if state["saved"] is not None:
            saving.restore_from_bytes(self, state["saved"])
