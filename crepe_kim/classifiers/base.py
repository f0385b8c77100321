"""What the two classifiers share: `fit` in three steps, and prediction."""

import difflib
import logging
import os
import secrets
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, Self

import keras
import numpy as np
from scipy.special import softmax
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.utils.validation import check_is_fitted

from crepe_kim.classifiers import folders, saving
from crepe_kim.classifiers.export import export_saved_model
from crepe_kim.classifiers.presets import PRESETS
from crepe_kim.classifiers.scoring import Scorer
from crepe_kim.errors import InputError, require_choice
from crepe_kim.reports.metrics import Evaluation, score
from crepe_kim.storage import StrPath, locked
from crepe_kim.text.strings import as_texts
from crepe_kim.text.thesaurus import Thesaurus
from crepe_kim.training.checkpoint import Checkpoint
from crepe_kim.training.data import TrainingData
from crepe_kim.training.engines import Encoder, choose_engine
from crepe_kim.training.fit import fit_network
from crepe_kim.training.settings import FilePath, Share, TrainingSettings, builtin

log = logging.getLogger(__name__)

# These say how a run is shown or where it is computed, not what it learns.
INCIDENTAL_SETTINGS = ("verbose", "tensorboard_dir", "engine")


@dataclass(kw_only=True, eq=False, repr=False)
class TextClassifier(ClassifierMixin, TrainingSettings, BaseEstimator):
    """A subclass declares its settings, and says how to encode texts and build the network."""

    dropout: Share = 0.5
    lowercase: bool = True
    thesaurus: FilePath | None = None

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
        with nullcontext() if run_dir is None else locked(run_dir):
            if run_dir is not None:
                folders.check_run_folder(Path(run_dir), resume=resume, overwrite=overwrite)
            data = fresh.prepare(texts, labels, validation_data)
            checkpoint = None
            if run_dir is not None:
                fresh.run_dir_ = Path(run_dir).resolve()
                checkpoint = Checkpoint(Path(run_dir), fresh._identity(data), resume=resume)
            fresh.build(data)
            fresh.train(data, callbacks=callbacks, checkpoint=checkpoint)
        settings = self.get_params()
        vars(self).clear()
        vars(self).update(vars(fresh) | settings)
        return self

    def prepare(
        self, texts: Any, labels: Any, validation_data: tuple[Any, Any] | None = None
    ) -> TrainingData:
        """Step one of `fit`: check the settings, number the classes and hold out some rows."""
        self.check_settings()
        self.seed_ = secrets.randbits(31) if self.random_state is None else int(self.random_state)
        return TrainingData.split(
            texts,
            labels,
            validation_data=validation_data,
            validation_fraction=self.validation_fraction,
            seed=self.seed_,
        )

    def build(self, data: TrainingData) -> keras.Model:
        """Step two: the encoder, and a network with untrained weights."""
        self.classes_ = data.classes
        self.settings_ = self.portable_settings()
        self.columns_: dict[str, Any] | None = None
        self.vectors_: dict[str, Any] | None = None
        self.encoder_, self.architecture_, start = self._design(data)
        self.model_ = self.build_network(self.architecture_, **start)
        self._scorer: Scorer | None = None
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
            epochs=self.epochs or self._default_epochs(len(data.train.texts)),
            first_epoch=first_epoch,
            last_epoch=last_epoch,
            callbacks=callbacks,
            checkpoint=checkpoint,
            augment=None if self.thesaurus is None else Thesaurus.read(self.thesaurus).augment,
        )
        self.history_, self.best_epoch_ = outcome.history, outcome.kept_epoch
        self.validation_: Evaluation | None = None
        if data.validation is not None:
            texts, targets = data.validation
            self.validation_ = self.evaluate(texts, self.classes_[targets], used_for_selection=True)

    def predict_proba(self, texts: Any) -> np.ndarray:
        """[texts, classes], in the order of `classes_`."""
        return softmax(self.scorer().scores(as_texts(texts)).astype(np.float64), axis=1)

    def predict(self, texts: Any) -> np.ndarray:
        best = self.predict_proba(texts).argmax(axis=1)
        return self.classes_[best]

    def evaluate(self, texts: Any, labels: Any, *, used_for_selection: bool = False) -> Evaluation:
        predicted = self.predict(texts)
        return score(labels, predicted, self.classes_, used_for_selection=used_for_selection)

    def save(self, folder: StrPath, *, overwrite: bool = False) -> None:
        check_is_fitted(self)
        saving.save(self, Path(folder), overwrite=overwrite)

    def export(self, folder: StrPath, *, overwrite: bool = False) -> None:
        """Write a SavedModel that takes raw strings and needs TensorFlow alone."""
        check_is_fitted(self)
        export_saved_model(self.scorer("plain"), self.classes_, Path(folder), overwrite=overwrite)

    def scorer(self, engine: str | None = None) -> Scorer:
        """The function from strings to scores. It is traced once, and reads the live weights."""
        check_is_fitted(self)
        chosen = choose_engine(engine or self.engine, self.model_, self.encoder_)
        known = self._scorer
        if known is None or (known.engine.name, known.engine.model) != (chosen.name, chosen.model):
            self._scorer = known = Scorer(chosen)
        return known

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

    def _default_epochs(self, rows: int) -> int:
        raise NotImplementedError

    def _identity(self, data: TrainingData) -> dict[str, Any]:
        settings = self.portable_settings()
        return {name: settings[name] for name in settings if name not in INCIDENTAL_SETTINGS} | {
            "random_state": self.seed_,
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
        vars(self).update(type(self)().get_params() | state["settings"])
        if state["saved"] is not None:
            saving.restore_from_bytes(self, state["saved"])
