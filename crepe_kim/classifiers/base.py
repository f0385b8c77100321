"""What the two classifiers share. They hold settings and a trained model, and delegate."""

import difflib
import secrets
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import replace
from inspect import getattr_static
from pathlib import Path
from typing import Any, ClassVar, Self

import keras
import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.metrics import accuracy_score

from crepe_kim.classifiers.fitted import Fitted
from crepe_kim.classifiers.presets import PRESETS
from crepe_kim.errors import InputError, require_choice
from crepe_kim.formats.folders import check_run_folder
from crepe_kim.runtime.texts import Texts, as_texts
from crepe_kim.storage import StrPath, locked
from crepe_kim.training import identity, steps, untrained
from crepe_kim.training.architectures import ARCHITECTURES, Architecture, OwnNetwork
from crepe_kim.training.checkpoint import Checkpoint, recorded_identity
from crepe_kim.training.data import TrainingData
from crepe_kim.training.settings import Settings, builtin, declared
from crepe_kim.training.splitting import Column
from crepe_kim.training.tasks import labelled_rows
from crepe_kim.training.tasks.base import GivenLabels
from crepe_kim.training.teachers.model_files import NEEDS_TEACHER

Callbacks = Sequence[keras.callbacks.Callback]


class TextClassifier(Settings, Fitted, ClassifierMixin, BaseEstimator):
    kind: ClassVar[str]

    @classmethod
    def from_preset(cls, preset: str, **overrides: Any) -> Self:
        """Start from a named set of settings.

        Args:
            preset: "default", "paper" or, for Crepe, "adam".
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
        validation_data: tuple[Texts, GivenLabels] | None = None,
        callbacks: Callbacks = (),
        run_dir: StrPath | None = None,
        resume: bool = False,
        *,
        overwrite: bool = False,
        unlabelled: Texts | None = None,
        sample_weight: Sequence[float] | np.ndarray | None = None,
        groups: Column | None = None,
        times: Column | None = None,
        X: Texts | None = None,
        y: GivenLabels | None = None,
    ) -> Self:
        """Train from fresh weights. A fit that fails leaves the classifier as it was.

        Args:
            texts: A list, array or Series of strings.
            labels: A label for each text; or, for several, a list or set for each, or a 0/1
                matrix. A row whose label is missing is left out, or goes to the teacher.
            validation_data: Texts and labels that choose the epoch and the parts' weights.
                Without them, `validation_fraction` of the rows are held out.
            callbacks: Keras callbacks for the CNN's training.
            run_dir: A folder in which every epoch leaves a checkpoint.
            resume: Whether to go on from the checkpoint in `run_dir`.
            overwrite: Whether `run_dir` may hold an earlier run or model.
            unlabelled: More texts of the same kind, for the `teacher` to label.
            sample_weight: What each row counts for. A row of weight zero is left out.
            groups: A value for each row, such as its author. Rows of one value stay on one side
                of every split, as the copies of a text always do.
            times: A number or date for each row. The latest rows are then the validation rows.
            X: scikit-learn's name for `texts`.
            y: scikit-learn's name for `labels`.

        Returns:
            The classifier.
        """
        if resume and run_dir is None:
            raise InputError("resume=True needs the run_dir of the run to go on with.")
        if (texts is None) == (X is None) or not (labels is None or y is None):
            raise InputError("Give the texts once (texts or X), and the labels once (labels or y).")
        rows = X if texts is None else texts, y if labels is None else labels
        fresh, folder = clone(self), None if run_dir is None else Path(run_dir)
        with nullcontext() if folder is None else locked(folder):
            if folder is not None:
                check_run_folder(folder, resume=resume, overwrite=overwrite)
                if resume and not isinstance(self.random_state, int | np.integer):
                    drawn = recorded_identity(folder).get("random_state", self.random_state)
                    fresh.random_state = drawn
            # A subclass's own `prepare` need not know these.
            extras: dict[str, Any] = {"sample_weight": sample_weight, "unlabelled": unlabelled}
            extras |= {"groups": groups, "times": times}
            extras = {name: value for name, value in extras.items() if value is not None}
            data = fresh.prepare(*rows, validation_data, **extras)
            checkpoint = folder and Checkpoint(folder, fresh.identity(data), resume=resume)
            fresh.build(data)
            fresh.train(data, callbacks=callbacks, checkpoint=checkpoint)
        self.__dict__.pop("_pickled", None)
        self.__dict__.update(vars(fresh) | self.get_params(deep=False))
        return self

    def prepare(
        self,
        texts: Texts,
        labels: GivenLabels,
        validation_data: tuple[Texts, GivenLabels] | None = None,
        *,
        unlabelled: Texts | None = None,
        sample_weight: Sequence[float] | np.ndarray | None = None,
        groups: Column | None = None,
        times: Column | None = None,
    ) -> TrainingData:
        """Step one of `fit`, with its arguments: return the rows, numbered and split."""
        self.check_settings()
        seed = secrets.randbits(31) if self.random_state is None else self.random_state
        if self.teacher is None and unlabelled is not None and as_texts(unlabelled):
            raise InputError(NEEDS_TEACHER)
        if self.teacher is not None and unlabelled is None:
            unlabelled = []
        data = TrainingData.split(
            texts,
            labels,
            validation_data=validation_data,
            validation_fraction=self.validation_fraction,
            seed=int(seed.randint(2**31 - 1) if isinstance(seed, np.random.RandomState) else seed),
            weights=sample_weight,
            out_of_scope=builtin(self.out_of_scope),
            unlabelled=None if self.teacher is None else unlabelled,
            groups=groups,
            times=times,
            group_copies=self.group_copies,
        )
        if teacher := self.open_teacher():
            teacher.check_coverage(data.texts_to_learn)
        data.task.check_target_accuracy(self.target_accuracy)
        if self.target_accuracy and data.validation is None:
            raise InputError(
                "target_accuracy chooses a threshold on validation rows, and there are none; set "
                "validation_fraction, or give validation rows."
            )
        return replace(data, task=data.task.with_min_confidence(self.min_confidence or 0))

    def build(self, data: TrainingData) -> keras.Model:
        """Step two: make the encoder for the prepared `data`, and return the untrained network."""
        self._hold(untrained.untrained_model(self._architecture(), self, data))
        return self.model_

    def train(
        self,
        data: TrainingData,
        first_epoch: int = 0,
        last_epoch: int | None = None,
        *,
        callbacks: Callbacks = (),
        checkpoint: Checkpoint | None = None,
    ) -> None:
        """Step three: train the built network, then fit the other parts.

        Args:
            data: What `prepare` returned.
            first_epoch: How many epochs are done.
            last_epoch: Where to stop, if not at the end.
            callbacks: Keras callbacks.
            checkpoint: What saves and restores the run.
        """
        trained = steps.train_model(
            self.trained_,
            self,
            data,
            first_epoch=first_epoch,
            last_epoch=last_epoch,
            callbacks=callbacks,
            checkpoint=checkpoint,
        )
        run = checkpoint.identity if checkpoint else None
        self._hold(trained.with_record(run=run), checkpoint and checkpoint.path.parent.resolve())

    @classmethod
    def build_network(cls, architecture: dict[str, Any], **start: Any) -> keras.Model:
        """Build the network. A subclass may override this, as `network=` replaces it.

        Args:
            architecture: The builder's arguments.
            **start: Those that only say how the weights start, such as `seed`.

        Returns:
            An uncompiled model.
        """
        return ARCHITECTURES[cls.kind].build(architecture, **start)

    def score(
        self, X: Texts, y: GivenLabels, sample_weight: Sequence[float] | np.ndarray | None = None
    ) -> float:
        """Measure accuracy, as scikit-learn's searches do.

        Args:
            X: The texts.
            y: Their true labels, in any form that `fit` takes.
            sample_weight: What each row counts for.

        Returns:
            The share of rows whose predicted labels are exactly the true ones.
        """
        predicted = self.predict(X := as_texts(X))
        if isinstance(predicted, np.ndarray) and predicted.ndim == 1:
            return float(accuracy_score(y, predicted, sample_weight=sample_weight))
        # Lists and matrices are read as `evaluate` reads them. Numbers stand in for the texts.
        task, numbers = self.trained_.task, [str(row) for row in range(len(X))]
        answers = dict(zip(*labelled_rows(task, numbers, predicted), strict=True))
        kept, labels = labelled_rows(task, numbers, y)
        right = [
            set(np.atleast_1d(answers[row])) == set(np.atleast_1d(true))
            for row, true in zip(kept, labels, strict=True)
        ]
        weights = None if sample_weight is None else np.take(sample_weight, [*map(int, kept)])
        return float(np.average(right, weights=weights))

    def checksums(self) -> dict[str, str | None]:
        """Return a checksum for each file, builder or model that the settings name."""
        return identity.checksums(self._architecture(), self)

    def identity(self, data: TrainingData) -> dict[str, Any]:
        """Return all that must be the same for a run on the prepared `data` to be resumed."""
        return identity.of_run(self._architecture(), self, data)

    def with_absolute_paths(self) -> Self:
        """Return an unfitted clone whose files are found from any working folder."""
        return clone(self).set_params(**identity.absolute_paths(self))

    def _architecture(self) -> Architecture:
        stock = ARCHITECTURES[self.kind]
        is_overridden = (
            getattr_static(self, "build_network") is not vars(TextClassifier)["build_network"]
        )
        if is_overridden and self.network is not None:
            raise InputError("network= and an overridden build_network both name one; keep one.")
        if is_overridden:
            return OwnNetwork(stock, f"{type(self).__name__}.build_network", self.build_network)
        if self.network is None:
            return stock
        return OwnNetwork.from_builder(stock, self.portable_settings()["network"], self.network)

    def __sklearn_clone__(self) -> Self:
        # Settings are never changed in place, so clones share them: a vector table may be huge.
        return type(self)(**self.get_params(deep=False))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.string, tags.input_tags.two_d_array = True, False
        tags.classifier_tags.multi_label = True
        return tags
