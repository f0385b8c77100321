"""The classifiers as `HyperModel`s, for keras-tuner's own tuners."""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

import keras
import keras_tuner
from sklearn.base import clone

from crepe_kim.classifiers.cnn import CnnClassifier
from crepe_kim.classifiers.crepe import CrepeClassifier
from crepe_kim.classifiers.kim import KimClassifier
from crepe_kim.errors import InputError
from crepe_kim.experiments.search.spaces import Space
from crepe_kim.experiments.search.trial_cnn import TrialCnn, rows_for_trials
from crepe_kim.reports.evaluation import Labels
from crepe_kim.runtime.texts import Texts
from crepe_kim.storage import StrPath
from crepe_kim.training.cnn.networks import Encoder
from crepe_kim.training.rows.preparation import prepare_fit
from crepe_kim.training.rows.reading import read_rows
from crepe_kim.training.settings.identity import key_of


class TextHyperModel(keras_tuner.HyperModel):
    """A classifier as keras-tuner's tuners take it.

    Attributes:
        epochs: How many the learning rate's schedule spans, which is Hyperband's `max_epochs`.
    """

    classifier_class: ClassVar[type[CnnClassifier]]

    def __init__(
        self,
        texts: Texts,
        labels: Labels,
        validation_data: tuple[Texts, Labels] | None = None,
        *,
        classifier: CnnClassifier | None = None,
        space: Mapping[str, Any] | StrPath | None = None,
    ) -> None:
        super().__init__(self.classifier_class.kind)
        self.base = self.classifier_class() if classifier is None else clone(classifier)
        if not isinstance(self.base, self.classifier_class):
            raise InputError(f"{type(self).__name__} takes a {self.classifier_class.__name__}.")
        self.space = Space(self.base, space)
        data = prepare_fit(self.base, read_rows(self.base, texts, labels, validation_data))
        self.data = rows_for_trials(self.base, data)
        self.epochs = self.base.network_spec().epochs(self.base, self.data)

    def classifier(self, hp: keras_tuner.HyperParameters) -> CnnClassifier:
        """Make the classifier of a trial.

        Args:
            hp: The trial's values, such as those of `get_best_hyperparameters`.

        Returns:
            An unfitted classifier. Fit it for a model that takes raw text.
        """
        settings = {"epochs": self.epochs, "random_state": self.data.seed} | self.space.draw(hp)
        return clone(self.base).set_params(**settings)

    def encoder(self, hp: keras_tuner.HyperParameters) -> Encoder:
        """Make the encoder of a trial, for the models that `get_best_models` returns.

        Args:
            hp: The trial's values.

        Returns:
            A function from texts to the input of that trial's network.
        """
        return self._new_trial(hp).cnn.encoder

    def build(self, hp: keras_tuner.HyperParameters) -> keras.Model:
        """Build a trial's CNN. The tuner calls this.

        Args:
            hp: The trial's values.

        Returns:
            The untrained network, which takes ids.
        """
        self._trial = self._new_trial(hp)
        model = self._trial.cnn.model
        model.optimizer = None  # a tuner reads it to compile the model, which `fit` then refuses
        return model

    def fit(
        self,
        hp: keras_tuner.HyperParameters,
        model: keras.Model,
        *rows: object,
        callbacks: Sequence[keras.callbacks.Callback] = (),
        epochs: int | None = None,
        initial_epoch: int = 0,
        verbose: int = 0,
        **others: object,
    ) -> keras.callbacks.History:
        """Train a trial's CNN. The tuner calls this with the arguments of `search`.

        Args:
            hp: The trial's values.
            model: What `build` returned last, into which Hyperband may have loaded weights.
            callbacks: Keras callbacks.
            epochs: The last epoch to train.
            initial_epoch: How many were trained before.
            verbose: The tuner's own; the classifier has another.

        Returns:
            The loss and the scores after each epoch.
        """
        if rows or others:
            raise keras_tuner.errors.FatalTypeError(
                f"search() cannot take {', '.join(others) or 'rows'} here; give the rows to "
                f"{type(self).__name__}, and put a setting such as batch_size on its classifier= "
                "or in its space=."
            )
        if model.compiled:
            raise keras_tuner.errors.FatalValueError(
                "The classifier compiles its own network, so the tuner cannot take metrics=, "
                "loss= or optimizer=; set the optimizer on the classifier, and take val_accuracy, "
                "val_macro_f1 or val_loss as the objective."
            )
        schedule_epochs = self._trial.settings.epochs or self.epochs
        if "tuner/epochs" not in hp.values:  # only Hyperband trains a part of the schedule
            schedule_epochs = epochs or schedule_epochs
        elif epochs and epochs > self.epochs:
            raise keras_tuner.errors.FatalValueError(
                f"The learning rate's schedule spans {self.epochs} epochs, not {epochs}; pass "
                "max_epochs=hypermodel.epochs, or set epochs on the hypermodel's classifier."
            )
        history = keras.callbacks.History()
        span = (initial_epoch, epochs)
        self._trial.train(span, [*callbacks, history], schedule_epochs=schedule_epochs)
        return history

    def _new_trial(self, hp: keras_tuner.HyperParameters) -> TrialCnn:
        name = key_of(self.space.draw(hp), 12)
        return TrialCnn(self.classifier(hp), self.data, name)


class KimHyperModel(TextHyperModel):
    """Kim's CNN for keras-tuner.

    It holds the rows, because the vocabulary is part of the model, so `search()` takes none.

    Args:
        texts: A list, array or Series of strings.
        labels: Their labels, in any form that `fit` takes.
        validation_data: The texts and labels that score the trials, in place of a share of those.
        classifier: It holds the settings that the space leaves alone.
        space: What to try, as for `tune`.
    """

    classifier_class = KimClassifier


class CrepeHyperModel(TextHyperModel):
    """Crepe for keras-tuner.

    It holds the rows, because the vocabulary is part of the model, so `search()` takes none.

    Args:
        texts: A list, array or Series of strings.
        labels: Their labels, in any form that `fit` takes.
        validation_data: The texts and labels that score the trials, in place of a share of those.
        classifier: It holds the settings that the space leaves alone.
        space: What to try, as for `tune`.
    """

    classifier_class = CrepeClassifier
