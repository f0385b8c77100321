"""Making a model smaller, by fewer words, weights and bits, and measuring what that changes."""

import math
import string
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from crepe_kim.errors import InputError
from crepe_kim.runtime.arrays import Arrays
from crepe_kim.runtime.loading import CODES, GAPS, SCALES, Contents
from crepe_kim.runtime.predictor import Predictor

# How many steps a weight has on each side of zero: 8, 6 and 4 bits.
FINE, USUAL, COARSE = 127, 31, 7
LEAST_ROOM = 50_000
BYTES_PER_NGRAM = 12  # its key and idf, and room for its weights
SEARCH_STEPS = 7
PROBES = 1_000
TELLING_WORDS = 3_000
WORDS_OF_CLASS, OTHER_WORDS = 4, 6


class Plan(NamedTuple):
    levels: int
    room: float  # about the bytes that the word vectors get, and the n-grams as many again


def shrink_to(contents: Contents, limit: float, size_of: Callable[[Contents], int]) -> Contents:
    """Return the least changed model that fits, with its arrays in their stored form.

    Args:
        contents: The whole model.
        limit: The most bytes.
        size_of: Measures a candidate.
    """
    if _may_fit_whole(contents, limit):
        for levels in FINE, USUAL:
            candidate = shrink(contents, Plan(levels, math.inf))
            if size_of(candidate) <= limit:
                return candidate
    for levels in USUAL, COARSE:
        best = shrink(contents, Plan(levels, LEAST_ROOM))
        if (least := size_of(best)) <= limit:
            break
    else:
        raise InputError(
            f"--max-size cannot be {limit / 1e6:g}; the least that this model can be made is "
            f"{math.ceil(least / 1e4) / 100:g} MB."
        )
    fits, too_much = float(LEAST_ROOM), 4.0 * max(limit, LEAST_ROOM)
    for _ in range(SEARCH_STEPS):
        room = math.sqrt(fits * too_much)
        candidate = shrink(contents, Plan(levels, room))
        if size_of(candidate) <= limit:
            fits, best = room, candidate
        else:
            too_much = room
    return best


def _may_fit_whole(contents: Contents, limit: float) -> bool:
    """Guess whether all weights may fit at half a byte each, which saves compressing them."""
    return sum(array.size for array in contents.network.values()) / 2 < limit


def shrink(contents: Contents, plan: Plan) -> Contents:
    encoder, network = dict(contents.encoder), dict(contents.network)
    tables = [name for name in network if name.endswith("/embeddings")]
    if "vocabulary" in encoder:
        # The vocabulary is by frequency: the training texts' words, then the vector file's.
        bytes_per_weight = math.log2(plan.levels + 1) / 8
        bytes_per_word = 12 + bytes_per_weight * sum(network[name].shape[1] for name in tables)
        vocabulary = encoder["vocabulary"]
        words = math.ceil(min(plan.room / bytes_per_word, len(vocabulary)))
        encoder["vocabulary"] = vocabulary[:words]
        for name in tables:
            network[name] = network[name][: len(network[name]) - len(vocabulary) + words]

    stored: Arrays = {}
    for name, array in network.items():
        if array.ndim == 1:
            stored[name] = array
        else:  # a scale for each word, or for each output
            axes = (1,) if name in tables else tuple(range(array.ndim - 1))
            stored |= _coded(name, array, np.abs(array).max(axes, keepdims=True) / plan.levels)
    ngrams = contents.ngrams and _shrink_ngrams(contents.ngrams, plan)
    return contents._replace(encoder=encoder, network=stored, ngrams=ngrams)


def _shrink_ngrams(ngrams: Arrays, plan: Plan) -> Arrays:
    """Round each weight as coarsely as its n-gram is rare, so that most become zero."""
    idf, kernel = ngrams["idf"], ngrams["kernel"]
    # An error in a weight adds this much, squared, to the scores of all texts together.
    reach = (idf * np.exp(-idf / 2))[:, None]  # an n-gram's share of the texts is exp(1 - idf)
    effects = np.abs(kernel) * reach
    count = math.ceil(min(plan.room / BYTES_PER_NGRAM, len(idf)))
    kept = np.sort(np.argsort(-np.square(effects).sum(axis=1))[:count])
    effects, kernel, reach = effects[kept].ravel(), kernel[kept], reach[kept]

    # A weight that is not zero takes about a byte.
    zeros = int(max(len(effects) - plan.room / 2, 0))
    least = np.partition(effects, zeros)[zeros] if zeros else 0.0
    steps = np.maximum(2 * least / reach, np.abs(kernel).max(axis=1, keepdims=True) / plan.levels)
    steps = np.exp2(np.ceil(2 * np.log2(steps + 1e-30)) / 2)  # few distinct values compress well
    others = {name: array for name, array in ngrams.items() if name not in ("keys", "kernel")}
    gaps = np.diff(ngrams["keys"][kept], prepend=0)
    return others | {"idf": idf[kept], "keys" + GAPS: gaps} | _coded("kernel", kernel, steps)


def _coded(name: str, array: np.ndarray, steps: np.ndarray) -> Arrays:
    codes = np.rint(array / np.where(steps > 0, steps, 1)).astype(np.int8)
    return {name + CODES: codes, name + SCALES: steps.astype(np.float32)}


def agreement(first: Predictor, second: Predictor, texts: list[str]) -> float:
    """Return the share of the `texts` that get the same answer from both."""
    pairs = zip(first.predict(texts), second.predict(texts), strict=True)
    return sum(bool(one == other) for one, other in pairs) / len(texts)


def made_up_texts(model: Predictor, encoder: dict[str, list[str]]) -> list[str]:
    """Make up stand-ins for real texts, of which a saved model holds none.

    Each has a few words that speak for one class, among others. All are drawn by their frequency.
    """
    rng = np.random.default_rng(0)
    if "vocabulary" not in encoder:
        alphabet = encoder["alphabet"] or string.ascii_lowercase
        letters = [*alphabet, *" " * (len(alphabet) // 5)]
        return ["".join(rng.choice(letters, 60)) for _ in range(PROBES)]
    words = encoder["vocabulary"]
    frequencies = 1 / np.arange(1, len(words) + 1) ** 1.3  # Zipf's law, as short texts follow it
    chances = model.predict_proba(words[:TELLING_WORDS]) ** 2 * frequencies[:TELLING_WORDS, None]
    chances += 1e-30
    others = rng.choice(len(words), (PROBES, OTHER_WORDS), p=frequencies / frequencies.sum())
    texts = []
    for row, position in enumerate(rng.integers(len(model.classes_), size=PROBES)):
        of_class = chances[:, position] / chances[:, position].sum()
        chosen = [*rng.choice(len(of_class), WORDS_OF_CLASS, p=of_class), *others[row]]
        texts.append(" ".join(words[number] for number in rng.permutation(chosen)))
    return texts
