"""The classifiers as `HyperModel`s, for keras-tuner's own tuners."""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

import keras
import keras_tuner
from sklearn.base import clone

from crepe_kim.classifiers.base import TextClassifier
from crepe_kim.classifiers.crepe import CrepeClassifier
from crepe_kim.classifiers.kim import KimClassifier
from crepe_kim.errors import InputError
from crepe_kim.experiments.search.spaces import Space
from crepe_kim.storage import StrPath


class TextHyperModel(keras_tuner.HyperModel):
    """It takes the rows, because the vocabulary is part of the model. `search()` needs none.

    `classifier` holds the settings that the space leaves alone. Give Hyperband `self.epochs`.
    """

    classifier_class: ClassVar[type[TextClassifier]]

    def __init__(
        self,
        texts: Any,
        labels: Any,
        validation_data: tuple[Any, Any] | None = None,
        *,
        classifier: TextClassifier | None = None,
        space: Mapping[str, Any] | StrPath | None = None,
    ) -> None:
        super().__init__(self.classifier_class.kind)
        self.base = self.classifier_class() if classifier is None else clone(classifier)
        if not isinstance(self.base, self.classifier_class):
            raise InputError(f"{type(self).__name__} takes a {self.classifier_class.__name__}.")
        self.space = Space(self.base, space)
        self.data = self.base.prepare(texts, labels, validation_data)
        self.epochs = self.base.epochs_for(self.data)

    def classifier(self, hp: keras_tuner.HyperParameters) -> TextClassifier:
        """Unfitted, with a trial's settings. `fit` it for a model that takes raw text."""
        settings = {"epochs": self.epochs, "random_state": self.data.seed} | self.space.draw(hp)
        return clone(self.base).set_params(**settings)

    def build(self, hp: keras_tuner.HyperParameters) -> keras.Model:
        self._built = self.classifier(hp).set_params(ngrams=False)
        return self._built.build(self.data)

    def fit(
        self,
        hp: keras_tuner.HyperParameters,
        model: keras.Model,
        *,
        callbacks: Sequence[keras.callbacks.Callback] = (),
        epochs: int | None = None,
        initial_epoch: int = 0,
        verbose: int = 0,  # the tuner's own
    ) -> keras.callbacks.History:
        """Trains the model that `build` returned last, into which Hyperband may have loaded."""
        if "tuner/epochs" not in hp.values:
            self._built.set_params(epochs=epochs or self._built.epochs)
        elif epochs and epochs > self.epochs:
            raise keras_tuner.errors.FatalValueError(
                f"The learning rate's schedule spans {self.epochs} epochs, not {epochs}; pass "
                "max_epochs=hypermodel.epochs, or set epochs on the hypermodel's classifier."
            )
        history = keras.callbacks.History()
        self._built.train(self.data, initial_epoch, epochs, callbacks=[*callbacks, history])
        return history


class KimHyperModel(TextHyperModel):
    classifier_class = KimClassifier


class CrepeHyperModel(TextHyperModel):
    classifier_class = CrepeClassifier
