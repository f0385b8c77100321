"""Kim's network in NumPy. Each distinct word is multiplied by the filters once."""

import math
import os
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import accumulate, chain, repeat
from typing import NamedTuple

import numpy as np

from .arrays import shaped
from .explanation import Term, Terms
from .parts import NumpyPart, PartDescription
from .rules import WordRules
from .tasks import sigmoid
from .tokens import Batch

WINDOWS_AT_ONCE = 1_024  # so that their scores stay in the processor's cache
WORDS_AT_ONCE = 2_048  # that are multiplied by the filters
PRODUCTS_KEPT = 2_000_000  # 8 MB, for the commonest words, with which the vocabulary begins
SUMS_FOR_THREADS = 100_000_000  # with fewer, threads cost more than they save
MOST_THREADS = 4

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


class Words(NamedTuple):
    """Some texts' words end to end, each as its place among the products."""

    products: np.ndarray  # [kernel rows, places, filters]; the pad has place 0
    places: np.ndarray  # [words + 1], of which the last is a pad
    starts: np.ndarray  # [texts]
    lengths: np.ndarray  # [texts]


class KimNetwork(NumpyPart):
    """Kim's network as a part of a model.

    A filter of width 3 has three *kernel rows*, one for each word of its window. A word's
    *products* are its vector times every kernel row, and a window's score is a sum of products.
    """

    def __init__(self, description: PartDescription, classes: int) -> None:
        super().__init__(description, classes)
        config = description.config
        encoder = config["encoder"]
        arrays = description.arrays
        self.rules = WordRules(steps=description.steps)
        self.unknown_id = int(encoder["unknown_words"] == "vector")  # as 0, the word is dropped
        self.ids = {word: n for n, word in enumerate(encoder["vocabulary"], self.unknown_id + 1)}
        self.max_length = int(encoder["max_length"]) if encoder["max_length"] else None

        num_ids = self.unknown_id + 1 + len(encoder["vocabulary"])
        self.channels = [
            shaped(arrays, f"{name}/embeddings", num_ids, None) for name in config["channels"]
        ]
        self.widths = [int(width) for width in config["widths"]]
        if len(set(self.widths)) < len(self.widths) or len(self.channels) > 2:
            raise ValueError("a layer is repeated")
        self.widest = max(self.widths)
        self.first_rows = list(accumulate(self.widths[:-1], initial=0))  # of each width's kernel

        kernels = [shaped(arrays, f"convolution_{n}/kernel", n, 1, None, None) for n in self.widths]
        biases = [shaped(arrays, f"convolution_{n}/bias", None) for n in self.widths]
        self.biases = np.concatenate(biases)
        self.filters = kernels[0].shape[-1]
        dimension = self.channels[0].shape[1]
        # [kernel rows, depth, channels, filters]. A depth beyond the vectors' marks a pad.
        rows = np.concatenate(kernels)
        rows = rows.reshape(sum(self.widths), -1, len(self.channels), self.filters)
        by_channel = [rows[:, :dimension, channel] for channel in range(len(self.channels))]
        self.kernels = np.concatenate(by_channel, axis=1)  # [kernel rows, all dimensions, filters]

        common = min(PRODUCTS_KEPT // (len(rows) * self.filters) + 1, num_ids)
        self.common_products = self._vectors(np.arange(common)) @ self.kernels
        self.common_products[:, 0] = rows[:, dimension:].sum(axis=(1, 2))  # the pad's

        self.activation_name = config["activation"]  # a lambda could not be pickled
        self.is_dipping = config["activation"] in DIPPING
        kernel = shaped(arrays, "logits/kernel", len(self.biases), classes)
        self.logits_kernel = kernel * np.float32(config["keep_rate"])
        self.logits_bias = shaped(arrays, "logits/bias", classes)

    def activation(self, scores: np.ndarray) -> np.ndarray:
        """Return the convolutions' activation of some `scores`."""
        return ACTIVATIONS[self.activation_name](scores)

    def scores(self, batch: Batch) -> tuple[np.ndarray, np.ndarray]:
        """Return the scores, [texts, classes], and whether each text has a known word."""
        ids, lengths = self._ids(batch.spaced(self.rules))
        words = self._words(ids, lengths)
        scores = np.empty((len(lengths), len(self.logits_bias)), np.float32)

        def score(block: tuple[np.ndarray, np.ndarray]) -> None:
            rows, padded = block
            features = self.activation(self._pool(words.products, padded, np.maximum))
            if self.is_dipping:
                lowest = self._pool(words.products, padded, np.minimum)
                features = np.maximum(features, self.activation(lowest))
            scores[rows] = features @ self.logits_kernel

        if len(ids) * sum(self.widths) * self.filters < SUMS_FOR_THREADS:
            for block in self._blocks(words):
                score(block)
        else:  # NumPy lets go of the interpreter while it gathers and adds
            with ThreadPoolExecutor(min(os.cpu_count() or 1, MOST_THREADS)) as pool:
                list(pool.map(score, self._blocks(words)))
        scores += self.logits_bias

        if not self.unknown_id:
            return scores, lengths > 0
        known_before = np.concatenate([[0], ids > self.unknown_id]).cumsum()
        return scores, known_before[words.starts + lengths] > known_before[words.starts]

    def _ids(self, spaced: list[str]) -> tuple[np.ndarray, np.ndarray]:
        """Return the ids of the words that are read, end to end, and each text's number of them."""
        if len(spaced) == 1:  # the usual request, for which NumPy's calls would cost more
            found = map(self.ids.get, spaced[0].split(), repeat(self.unknown_id))
            read = list(filter(None, found))[: self.max_length]
            return np.array(read, np.intp), np.array([len(read)])

        tokens = chain.from_iterable(map(str.split, spaced))
        ids = np.fromiter(map(self.ids.get, tokens, repeat(self.unknown_id)), np.intp)
        token_counts = np.fromiter(map(str.count, spaced, repeat(" ")), np.intp) - 1
        rows = np.arange(len(spaced)).repeat(token_counts)
        (kept,) = ids.nonzero()
        ids = ids[kept]
        rows = rows[kept]
        lengths = np.bincount(rows, minlength=len(spaced))
        if self.max_length is None or lengths.max(initial=0) <= self.max_length:
            return ids, lengths
        positions = np.arange(len(ids)) - (lengths.cumsum() - lengths)[rows]
        return ids[positions < self.max_length], np.minimum(lengths, self.max_length)

    def _words(self, ids: np.ndarray, lengths: np.ndarray) -> Words:
        """Find the products of some texts' `ids`, and compute those that are not kept."""
        starts = lengths.cumsum() - lengths
        flat = np.concatenate([ids, [0]])
        common = self.common_products.shape[1]
        last_id = flat.max()
        if last_id < common:
            return Words(self.common_products, flat, starts, lengths)

        is_used = np.zeros(last_id + 1, bool)
        is_used[flat] = True
        (distinct,) = is_used.nonzero()
        place_of_id = np.empty(len(is_used), np.intp)
        place_of_id[distinct] = np.arange(len(distinct))

        products = np.empty((len(self.kernels), len(distinct), self.filters), np.float32)
        first_rare = distinct.searchsorted(common)
        products[:, :first_rare] = self.common_products.take(distinct[:first_rare], axis=1)
        for start in range(first_rare, len(distinct), WORDS_AT_ONCE):
            some = slice(start, start + WORDS_AT_ONCE)
            np.matmul(self._vectors(distinct[some]), self.kernels, out=products[:, some])
        return Words(products, place_of_id.take(flat), starts, lengths)

    def _vectors(self, ids: np.ndarray) -> np.ndarray:
        """Return the channels' vectors side by side, [ids, all dimensions]."""
        return np.concatenate([channel.take(ids, axis=0) for channel in self.channels], axis=1)

    def _blocks(self, words: Words) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Yield rows of similar length, and their words' places [length, rows] between pads."""
        if len(words.lengths) == 1:  # the usual request, which needs no sorting
            padded = np.zeros(len(words.places) + 2 * (self.widest - 1), np.intp)
            padded[self.widest - 1 :][: len(words.places)] = words.places
            yield np.zeros(1, np.intp), padded[:, None]
            return

        order = (-words.lengths).argsort(kind="stable")
        done = 0
        while done < len(order):
            windows = int(words.lengths[order[done]]) + self.widest
            rows = order[done : done + max(WINDOWS_AT_ONCE // windows, 1)]
            positions = np.arange(1 - self.widest, windows)[:, None]  # from each text's first word
            is_word = (positions >= 0) & (positions < words.lengths[rows])
            yield rows, words.places.take(np.where(is_word, words.starts[rows] + positions, -1))
            done += len(rows)

    def _windows(self, products: np.ndarray, padded: np.ndarray) -> Iterator[np.ndarray]:
        """Yield each width's scores before the bias, [windows, rows, filters]."""
        count = len(padded) - self.widest + 1
        for first_row, width in zip(self.first_rows, self.widths, strict=True):
            # All widths' windows end at the same places, the last of which sees pads alone.
            places = padded[self.widest - width :]
            windows = products[first_row].take(places[:count], axis=0)
            for offset in range(1, width):
                shifted = places[offset : offset + count]
                windows += products[first_row + offset].take(shifted, axis=0)
            yield windows

    def _pool(self, products: np.ndarray, padded: np.ndarray, pick: np.ufunc) -> np.ndarray:
        """Return the score that `pick` prefers among all windows, [rows, widths * filters]."""
        overlap = self.widest - 1
        best = None
        for start in range(0, len(padded) - overlap, WINDOWS_AT_ONCE):  # a long text in pieces
            piece = padded[start : start + WINDOWS_AT_ONCE + overlap]
            by_width = [pick.reduce(windows) for windows in self._windows(products, piece)]
            pooled = np.concatenate(by_width, axis=1)
            best = pooled if best is None else pick(best, pooled)
        return best + self.biases

    def terms(self, batch: Batch, contrast: np.ndarray) -> Terms:
        """Give each filter's contribution to its best window, which is all that it passes on."""
        (spaced,) = batch.spaced(self.rules)
        tokens = spaced.split()
        read = [n for n, token in enumerate(tokens) if self.unknown_id or token in self.ids]
        read = read[: self.max_length]
        words = self._words(*self._ids([spaced]))
        ((_, padded),) = self._blocks(words)

        terms = [Term((), self.logits_bias @ contrast, "cnn")]
        for width, windows, bias, weights in zip(
            self.widths,
            self._windows(words.products, padded),
            np.split(self.biases, len(self.widths)),
            np.split(self.logits_kernel @ contrast, len(self.widths)),
            strict=True,
        ):
            maps = self.activation(windows[:, 0] + bias)  # [windows, filters]
            ends = maps.argmax(axis=0) + 1
            contributions = maps.max(axis=0) * weights
            for end, contribution in zip(ends, contributions, strict=True):
                window = read[max(end - width, 0) : end]
                terms.append(Term(tuple(window), contribution, "cnn"))
        return tokens, terms
