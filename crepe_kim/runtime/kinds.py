"""The one table of the kinds of part. Fitting, loading and exporting know a part through it."""

import math
from collections.abc import Callable, Mapping
from pkgutil import resolve_name
from types import MappingProxyType
from typing import Any, NamedTuple

from .crepe import CrepeNetwork
from .kim import KimNetwork
from .ngrams import NgramPart
from .parts import Part, PartDescription
from .residual import ResidualNetwork


class DefaultWeight(NamedTuple):
    """What a part counts for in a blend, before held-out rows move it.

    Attributes:
        weight: With one label a text, beside other parts.
        per_log_classes: What is added to that for each step in the logarithm of the classes.
        several_labels: With several labels, the weight and the offset of a part that stands alone.
        is_log_odds: Whether the part's scores are log odds, so that alone it has the weight 1.
    """

    weight: float
    per_log_classes: float = 0.0
    several_labels: tuple[float, float] = (1.0, 0.0)
    is_log_odds: bool = False

    def for_one_label(self, classes: int, *, is_alone: bool) -> float:
        """Return the weight among so many `classes`, for a part that `is_alone` or not."""
        if is_alone and self.is_log_odds:
            return 1.0
        return self.weight + self.per_log_classes * math.log(classes)

    def scaled(self, factor: float) -> "DefaultWeight":
        """Return this with its weight for one label multiplied by a `factor`."""
        return self._replace(
            weight=factor * self.weight, per_log_classes=factor * self.per_log_classes
        )


class PartKind(NamedTuple):
    """What can be done with parts of one kind.

    Code that needs more than NumPy is given as "module:function", and is imported when it is used.
    Such a name only ever comes from this table, and never from a model's files.

    Attributes:
        title: What a message says that a model with such a part has.
        numpy_form: Makes the part from its description and the number of classes, if NumPy can.
        default_weight: What the part counts for, before held-out rows move that.
        restorer: Makes the part as a fit returns it, if that is not its NumPy form.
        exporters: By format, what puts the part into that format.
        runs_in_javascript: Whether the module of an npm package can run it.
    """

    title: str
    numpy_form: Callable[[PartDescription, int], Part] | None
    default_weight: DefaultWeight
    restorer: str | None = None
    exporters: Mapping[str, str] = MappingProxyType({})
    runs_in_javascript: bool = False

    def exporter(self, format: str) -> Callable[..., Any] | None:
        """Return the function that puts such a part into a `format`, or None if there is none."""
        name = self.exporters.get(format)
        return resolve_name(name) if name else None


CNN_WEIGHT = DefaultWeight(0.4, is_log_odds=True)
# An SVM's margins stay near ±1, so they need more weight to stand out among more classes.
SVM_WEIGHT = DefaultWeight(0.3, per_log_classes=0.8, several_labels=(5.0, 0.7))
KERAS_FILE = "model.keras"

_STOCK_NETWORK = "crepe_kim.training.cnn.restoring:restore_stock"
_NETWORK_EXPORTERS = {
    "savedmodel": "crepe_kim.formats.saved_model:track_cnn",
    "shrunk": "crepe_kim.formats.shrinking:shrink_network",
}
_NGRAM_EXPORTERS = {
    "savedmodel": "crepe_kim.formats.saved_model:track_ngrams",
    "shrunk": "crepe_kim.formats.shrinking:shrink_ngrams",
    "onnx": "crepe_kim.formats.onnx.ngrams:score_ngrams",
}

KINDS = {
    "kim": PartKind(
        title="Kim's network",
        numpy_form=KimNetwork,
        runs_in_javascript=True,
        default_weight=CNN_WEIGHT,
        restorer=_STOCK_NETWORK,
        exporters=_NETWORK_EXPORTERS | {"onnx": "crepe_kim.formats.onnx.kim:score_kim"},
    ),
    "crepe": PartKind(
        title="Crepe in the paper's layout",
        numpy_form=CrepeNetwork,
        default_weight=CNN_WEIGHT,
        restorer=_STOCK_NETWORK,
        exporters=_NETWORK_EXPORTERS | {"onnx": "crepe_kim.formats.onnx.crepe:score_crepe"},
    ),
    "residual": PartKind(
        title="Crepe in the residual layout",
        numpy_form=ResidualNetwork,
        runs_in_javascript=True,
        default_weight=CNN_WEIGHT,
        restorer=_STOCK_NETWORK,
        exporters=_NETWORK_EXPORTERS | {"onnx": "crepe_kim.formats.onnx.crepe:score_residual"},
    ),
    "keras": PartKind(
        title="its own network, or one that an early release saved",
        numpy_form=None,
        default_weight=CNN_WEIGHT,
        restorer="crepe_kim.training.cnn.restoring:restore_keras",
        exporters={
            "savedmodel": _NETWORK_EXPORTERS["savedmodel"],
            "onnx": "crepe_kim.formats.onnx.own_network:score_own_network",
        },
    ),
    "ngrams": PartKind(
        title="n-grams",
        numpy_form=NgramPart,
        runs_in_javascript=True,
        default_weight=SVM_WEIGHT,
        exporters=_NGRAM_EXPORTERS,
    ),
    "farmhash_ngrams": PartKind(
        title="n-grams whose words are hashed by FarmHash",
        numpy_form=None,
        default_weight=SVM_WEIGHT,
        restorer="crepe_kim.formats.graphs:restore_farmhash_ngrams",
        exporters={"savedmodel": _NGRAM_EXPORTERS["savedmodel"]},
    ),
}
