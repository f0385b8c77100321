"""What the two classifiers with a CNN add: its network, its epochs and its features."""

from collections.abc import Callable
from dataclasses import replace
from inspect import getattr_static
from typing import Any, Self

import keras
import numpy as np

from crepe_kim.classifiers.base import Callbacks, TextClassifier, View
from crepe_kim.errors import InputError
from crepe_kim.models.custom import custom_layers, fingerprint
from crepe_kim.runtime.texts import Texts, as_texts
from crepe_kim.training.cnn.checkpoint import Checkpoint
from crepe_kim.training.cnn.custom_network import custom_network, find_builder
from crepe_kim.training.cnn.fitter import CnnFitter
from crepe_kim.training.cnn.networks import SPECS, Encoder, NetworkSpec, stock_spec
from crepe_kim.training.fit import TrainedModel
from crepe_kim.training.linear.ngrams import NgramFitter
from crepe_kim.training.part_fitter import PartFitter
from crepe_kim.training.rows.data import TrainingData
from crepe_kim.training.settings import CnnSettings
from crepe_kim.training.settings.declaration import OWN_ARGUMENT, builtin

Json = dict[str, Any]


class CnnClassifier(CnnSettings, TextClassifier):
    """A classifier that trains a Keras network, alone or beside the n-grams."""

    encoder_ = View[Encoder]("cnn.encoder", "What turns texts into the CNN's input.")
    history_ = View[dict[str, list[float]]]("record.history", "Each epoch's scores.")
    best_epoch_ = View[int]("record.best_epoch", "The epoch that was kept, counted from 1.")
    architecture_ = View[Json]("record.architecture", "The builder's arguments.")
    vectors_ = View[Json | None]("record.vectors", "The vectors' name, checksum and coverage.")

    def set_params(self, **params: Any) -> Self:
        """Change the settings that `params` names. `network__NAME` is the builder's argument."""
        own = {}
        for name in list(params):
            if name.startswith(OWN_ARGUMENT):
                own[name.removeprefix(OWN_ARGUMENT)] = params.pop(name)
        super().set_params(**params)
        if own:
            self.network_arguments = (self.network_arguments or {}) | own
        return self

    def check_settings(self) -> None:
        super().check_settings()
        if self.network_arguments:
            if self.network is None:
                raise InputError(
                    f"{OWN_ARGUMENT}{min(self.network_arguments)} is for a builder of your own; "
                    "name one with --network (network= in Python)."
                )
            self.network_spec()  # refuses an argument that the builder does not have

    def _fitters(
        self, data: TrainingData, callbacks: Callbacks, checkpoint: Checkpoint | None
    ) -> list[PartFitter]:
        spec = self.network_spec()
        cnn = CnnFitter(spec, self, spec.epochs(self, data), callbacks, checkpoint)
        return [cnn, NgramFitter(self)] if self.ngrams else [cnn]

    @classmethod
    def build_network(cls, architecture: dict[str, Any], **start: Any) -> keras.Model:
        """Build the network. A subclass may override this, as `network=` replaces it.

        Args:
            architecture: The builder's arguments.
            **start: Those that only say how the weights start, such as `seed`.

        Returns:
            An uncompiled model.
        """
        return stock_spec(cls.kind, architecture).build(architecture, **start)

    def network_spec(self) -> NetworkSpec:
        """Return the description of the stock network, or of the user's own."""
        stock = SPECS[self.stock_network]
        builder = self._custom_builder()
        if builder is None:
            return stock
        if self.network is not None:
            name = self.portable_settings()["network"]
            return custom_network(stock, name, builder, builtin(self.network_arguments))

        def overridden(**arguments: Any) -> keras.Model:
            start = {"seed": arguments.pop("seed", None)}
            matrix = arguments.pop("embedding_matrix", None)
            if matrix is not None:
                start["embedding_matrix"] = matrix
                arguments["embedding_shape"] = list(matrix.shape)
            return builder(arguments, **start)

        return custom_network(stock, f"{type(self).__name__}.build_network", overridden)

    def checksums(self) -> dict[str, str | None]:
        builder = self._custom_builder()
        if builder is None:
            return super().checksums()
        spec = self.network_spec()
        sample = spec.build(spec.arguments(self) | {"num_classes": 3}, seed=0)
        return super().checksums() | {"network": fingerprint(sample, builder)}

    @property
    def has_own_network(self) -> bool:
        return self.network is not None or self._overrides_builder

    @property
    def _overrides_builder(self) -> bool:
        return getattr_static(self, "build_network") is not vars(CnnClassifier)["build_network"]

    def _custom_builder(self) -> Callable[..., keras.Model] | None:
        if not self._overrides_builder:
            return None if self.network is None else find_builder(self.network)
        if self.network is not None:
            raise InputError("network= and an overridden build_network both name one; keep one.")
        return self.build_network

    @property
    def trained_(self) -> TrainedModel:
        """The trained model, on the engine that the settings name."""
        if super().trained_.cnn.engine != self.engine:
            self._change_cnn(engine=self.engine)
        return self._trained

    @property
    def model_(self) -> keras.Model:
        """The plain Keras CNN. If you change its weights, the classifier's answers follow."""
        if not self.trained_.cnn.weights_exposed:
            self._change_cnn(weights_exposed=True)
        return self._trained.cnn.model

    def _change_cnn(self, **fields: Any) -> None:
        parts = {**self._trained.parts, "cnn": replace(self._trained.cnn, **fields)}
        self._trained = replace(self._trained, parts=parts)

    def embed(self, texts: Texts) -> np.ndarray:
        """Turn texts into the CNN's features, for clustering or for finding similar texts.

        Args:
            texts: A list, array or Series of strings.

        Returns:
            What the CNN's output layer reads, [texts, features].
        """
        return self.trained_.cnn.embed(as_texts(texts, self.trained_.record.text_columns))

    def __getstate__(self) -> dict[str, Any]:
        trained = vars(self).get("_trained")
        layers = {"layers": custom_layers(trained.cnn.model)} if trained else {}
        return super().__getstate__() | layers


def require_cnn(classifier: Any) -> None:
    """Refuse to search the settings of a `classifier` that has no CNN."""
    if not isinstance(classifier, CnnClassifier):
        raise InputError(
            f"A search trains a CNN for each trial, and {type(classifier).__name__} has none; "
            "try its settings with sweep."
        )
