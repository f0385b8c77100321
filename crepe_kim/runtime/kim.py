"""Kim's network in NumPy. Each distinct word is multiplied by the filters once."""

import math
from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from itertools import accumulate, repeat
from typing import Any

import numpy as np

from .arrays import Arrays, shaped
from .explanation import Term, Terms
from .rules import WordRules
from .tasks import sigmoid
from .tokens import Batch

WINDOWS_AT_ONCE = 512  # so that their scores stay in the processor's cache
PRODUCTS_KEPT = 2_000_000  # 8 MB, for the commonest words, with which the vocabulary begins

_erf = np.vectorize(math.erf, otypes=[np.float32])
ACTIVATIONS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "relu": lambda x: np.maximum(x, 0),
    "tanh": np.tanh,
    "sigmoid": sigmoid,
    "linear": lambda x: x,
    "elu": lambda x: np.maximum(x, 0) + np.expm1(np.minimum(x, 0)),
    "selu": lambda x: 1.05070098 * (np.maximum(x, 0) + 1.67326324 * np.expm1(np.minimum(x, 0))),
    "softplus": lambda x: np.logaddexp(x, 0),
    "leaky_relu": lambda x: np.maximum(x, 0.2 * x),
    "gelu": lambda x: x * (1 + _erf(x / math.sqrt(2))) / 2,
    "silu": lambda x: x * sigmoid(x),
}
# These fall before they rise, so the lowest window may win. The others only rise.
DIPPING = ("gelu", "silu")


class KimNetwork:
    """The `Part` that a `description` of the layers, an `encoder`'s config and `arrays` make."""

    def __init__(
        self, description: dict[str, Any], encoder: dict[str, Any], arrays: Arrays, classes: int
    ) -> None:
        self.rules = WordRules(**encoder["tokenizer"])
        self.unknown_id = int(encoder["unknown_words"] == "vector")
        self.ids = {word: n for n, word in enumerate(encoder["vocabulary"], self.unknown_id + 1)}
        self.max_length = encoder["max_length"] and int(encoder["max_length"])

        num_ids = self.unknown_id + 1 + len(encoder["vocabulary"])
        self.channels = [
            shaped(arrays, f"{name}/embeddings", num_ids, None) for name in description["channels"]
        ]
        self.widths = [int(width) for width in description["widths"]]
        self.starts = list(accumulate(self.widths, initial=0))  # of each width's kernel rows
        if len(set(self.widths)) < len(self.widths) or len(self.channels) > 2:
            raise ValueError("a layer is repeated")
        kernels = [shaped(arrays, f"convolution_{n}/kernel", n, 1, None, None) for n in self.widths]
        self.biases = np.concatenate(
            [shaped(arrays, f"convolution_{n}/bias", None) for n in self.widths]
        )
        self.filters, dimension = kernels[0].shape[-1], self.channels[0].shape[1]
        # [rows of all kernels, depth, channels, filters]. A depth beyond the vectors' marks a pad.
        rows = np.concatenate(kernels).reshape(
            self.starts[-1], -1, len(self.channels), self.filters
        )
        self.kernels = np.concatenate(list(np.moveaxis(rows[:, :dimension], 2, 0)), axis=1)
        common = min(PRODUCTS_KEPT // (len(rows) * self.filters) + 1, num_ids)
        self.common_products = self._multiply(range(common))
        self.common_products[:, 0] = rows[:, dimension:].sum(axis=(1, 2))  # the pad's

        self.activation_name = description["activation"]  # a lambda could not be pickled
        self.is_dipping = description["activation"] in DIPPING
        kernel = shaped(arrays, "logits/kernel", len(self.biases), classes)
        self.logits_kernel = kernel * np.float32(description["keep_rate"])
        self.logits_bias = shaped(arrays, "logits/bias", classes)

    def activation(self, scores: np.ndarray) -> np.ndarray:
        return ACTIVATIONS[self.activation_name](scores)

    def scores(self, batch: Batch) -> tuple[np.ndarray, np.ndarray]:
        """Return the scores, [texts, classes], and whether each text has a known word."""
        ids = [self._ids(text) for text in batch.spaced(self.rules)]
        products, places = self._products(ids)
        highest = np.empty((len(ids), len(self.biases)), np.float32)
        lowest = np.empty_like(highest) if self.is_dipping else None
        for rows, padded in self._blocks(ids, places):
            highest[rows] = self._extremes(products, padded, np.maximum)
            if lowest is not None:
                lowest[rows] = self._extremes(products, padded, np.minimum)
        highest += self.biases
        features = self.activation(highest)
        if lowest is not None:
            features = np.maximum(features, self.activation(lowest + self.biases))
        scores = features.astype(np.float32, copy=False) @ self.logits_kernel + self.logits_bias
        return scores, np.array([max(row, default=0) > self.unknown_id for row in ids])

    def _ids(self, spaced: str) -> list[int]:
        ids = map(self.ids.get, spaced.split(), repeat(self.unknown_id))
        return list(filter(None, ids))[: self.max_length]

    def _products(self, ids: list[list[int]]) -> tuple[np.ndarray, dict[int, int]]:
        """Return [kernel rows, distinct ids, filters], and each id's place there, the pad's 0."""
        distinct = sorted({0}.union(*ids))
        common = bisect_left(distinct, self.common_products.shape[1])
        products = self.common_products.take(distinct[:common], axis=1)
        if rare := distinct[common:]:
            products = np.concatenate([products, self._multiply(rare)], axis=1)
        return products, dict(zip(distinct, range(len(distinct)), strict=True))

    def _multiply(self, ids: Sequence[int]) -> np.ndarray:
        vectors = [channel.take(ids, axis=0) for channel in self.channels]
        return np.concatenate(vectors, axis=1) @ self.kernels

    def _blocks(
        self, ids: list[list[int]], places: dict[int, int]
    ) -> Iterator[tuple[list[int], np.ndarray]]:
        """Yield rows of similar length, and their words' places [length, rows] between pads."""
        widest = max(self.widths)
        order = sorted(range(len(ids)), key=lambda row: -len(ids[row]))
        start = 0
        while start < len(order):
            length = len(ids[order[start]]) + widest
            rows = order[start : start + max(WINDOWS_AT_ONCE // length, 1)]
            padded: list[int] = []
            for row in rows:
                padded += repeat(0, widest - 1)
                padded += map(places.__getitem__, ids[row])
                padded += repeat(0, length - len(ids[row]))
            yield rows, np.array(padded).reshape(len(rows), -1).T.copy()
            start += len(rows)

    def _windows(self, products: np.ndarray, padded: np.ndarray) -> Iterator[np.ndarray]:
        """Yield each width's scores before the bias, [windows, rows, filters]."""
        count = len(padded) - max(self.widths) + 1
        for start, width in zip(self.starts, self.widths, strict=False):
            # All widths' windows end at the same places, the last of which sees pads alone.
            first = max(self.widths) - width
            windows = products[start].take(padded[first : first + count], axis=0)
            for row in range(1, width):
                windows += products[start + row].take(padded[first + row :][:count], axis=0)
            yield windows

    def _extremes(self, products: np.ndarray, padded: np.ndarray, pick: np.ufunc) -> np.ndarray:
        """Pool over all windows into [rows, widths * filters], a long text piece by piece."""
        overlap, best = max(self.widths) - 1, None
        for start in range(0, len(padded) - overlap, WINDOWS_AT_ONCE):
            widths = self._windows(products, padded[start : start + WINDOWS_AT_ONCE + overlap])
            pooled = np.concatenate([pick.reduce(windows) for windows in widths], axis=1)
            best = pooled if best is None else pick(best, pooled)
        assert best is not None
        return best

    def terms(self, batch: Batch, contrast: np.ndarray) -> Terms:
        """Give each filter's contribution to its best window, which is all that it passes on."""
        terms = [Term((), self.logits_bias @ contrast, "cnn")]
        (spaced,) = batch.spaced(self.rules)
        read = [n for n, word in enumerate(spaced.split()) if self.unknown_id or word in self.ids]
        read, ids = read[: self.max_length], [self._ids(spaced)]
        products, places = self._products(ids)
        ((_, padded),) = self._blocks(ids, places)
        for width, windows, bias, weights in zip(
            self.widths,
            self._windows(products, padded),
            np.split(self.biases, len(self.widths)),
            np.split(self.logits_kernel @ contrast, len(self.widths)),
            strict=True,
        ):
            maps = self.activation(windows[:, 0] + bias)  # [windows, filters]
            for end, weight in zip(
                maps.argmax(axis=0) + 1, maps.max(axis=0) * weights, strict=True
            ):
                terms.append(Term(tuple(read[max(end - width, 0) : end]), weight, "cnn"))
        return spaced.split(), terms
