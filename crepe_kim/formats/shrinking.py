"""Making a model smaller, by fewer words, weights and bits, and measuring what that changes."""

import math
import string
from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from crepe_kim.errors import InputError
from crepe_kim.runtime.arrays import CODES, GAPS, SCALES, Arrays, expand
from crepe_kim.runtime.description import Description
from crepe_kim.runtime.kinds import KINDS
from crepe_kim.runtime.parts import PartDescription
from crepe_kim.runtime.predictor import Predictor

# How many steps a weight has on each side of zero: 8, 6 and 4 bits.
FINE = 127
USUAL = 31
COARSE = 7
LEAST_ROOM = 50_000
BYTES_PER_WORD = 12  # its spelling, and its vector's scale
BYTES_PER_NGRAM = 12  # its key and idf, and room for its weights
SEARCH_STEPS = 7

PROBES = 1_000  # made-up texts
TELLING_WORDS = 3_000
WORDS_OF_CLASS = 4
OTHER_WORDS = 6


class Plan(NamedTuple):
    """How far each part is shrunk."""

    levels: int
    room: float  # about the bytes that a part's words or n-grams get


def shrink_to(
    model: Description, limit: float, size_of: Callable[[Description], int]
) -> Description:
    """Return the least changed model that fits, with its arrays in their stored form.

    Args:
        model: The whole model.
        limit: The most bytes.
        size_of: Measures a candidate.

    Returns:
        The smaller model.
    """
    # Rounding alone may do. If the weights cannot fit at half a byte each, it is not worth a try.
    weights = sum(array.size for part in model.parts.values() for array in part.arrays.values())
    if weights / 2 < limit:
        for levels in FINE, USUAL:
            candidate = shrink(model, Plan(levels, math.inf))
            if size_of(candidate) <= limit:
                return candidate

    for levels in USUAL, COARSE:
        best = shrink(model, Plan(levels, LEAST_ROOM))
        least = size_of(best)
        if least <= limit:
            break
    else:
        raise InputError(
            f"--max-size cannot be {limit / 1e6:g}; the least that this model can be made is "
            f"{math.ceil(least / 1e4) / 100:g} MB."
        )

    # Bisect for the most room that fits, on a scale of logarithms.
    fits = float(LEAST_ROOM)
    too_much = 4.0 * max(limit, LEAST_ROOM)
    for _ in range(SEARCH_STEPS):
        room = math.sqrt(fits * too_much)
        candidate = shrink(model, Plan(levels, room))
        if size_of(candidate) <= limit:
            fits = room
            best = candidate
        else:
            too_much = room
    return best


def shrink(model: Description, plan: Plan) -> Description:
    """Shrink each part of a `model` by the `plan`. One whose kind cannot be shrunk stays whole."""
    parts = {}
    for name, part in model.parts.items():
        shrink_part = KINDS[part.kind].exporter("shrunk")
        parts[name] = shrink_part(part, plan) if shrink_part else part
    return replace(model, parts=parts)


def shrink_network(part: PartDescription, plan: Plan) -> PartDescription:
    """Drop a network's rarest words, if it has words, and round its matrices."""
    encoder = dict(part.config["encoder"])
    arrays = dict(part.arrays)
    tables = [name for name in arrays if name.endswith("/embeddings")]
    if "vocabulary" in encoder:
        # The vocabulary is by frequency: the training texts' words, then the vector file's.
        vocabulary = encoder["vocabulary"]
        dimensions = sum(arrays[name].shape[1] for name in tables)
        bytes_per_word = BYTES_PER_WORD + dimensions * math.log2(plan.levels + 1) / 8
        kept = math.ceil(min(plan.room / bytes_per_word, len(vocabulary)))
        encoder["vocabulary"] = vocabulary[:kept]
        for name in tables:
            special_ids = len(arrays[name]) - len(vocabulary)
            arrays[name] = arrays[name][: special_ids + kept]

    stored: Arrays = {}
    for name, array in arrays.items():
        if array.ndim == 1:
            stored[name] = array
        else:  # a scale for each word, or for each output
            axes = (1,) if name in tables else tuple(range(array.ndim - 1))
            stored |= _coded(name, array, np.abs(array).max(axes, keepdims=True) / plan.levels)
    return replace(part, config=part.config | {"encoder": encoder}, arrays=stored)


def shrink_ngrams(part: PartDescription, plan: Plan) -> PartDescription:
    """Round each weight as coarsely as its n-gram is rare, so that most become zero."""
    idf = part.arrays["idf"]
    # An error in a weight adds this much, squared, to the scores of all texts together.
    reach = (idf * np.exp(-idf / 2))[:, None]  # an n-gram's share of the texts is exp(1 - idf)
    effects = np.abs(part.arrays["kernel"]) * reach  # [n-grams, classes]
    count = math.ceil(min(plan.room / BYTES_PER_NGRAM, len(idf)))
    kept = np.sort(np.argsort(-np.square(effects).sum(axis=1))[:count])
    kernel = part.arrays["kernel"][kept]

    # A weight that is not zero takes about a byte.
    zeros = int(max(kernel.size - plan.room / 2, 0))
    least_effect = np.partition(effects[kept].ravel(), zeros)[zeros] if zeros else 0.0
    finest = np.abs(kernel).max(axis=1, keepdims=True) / plan.levels
    steps = np.maximum(2 * least_effect / reach[kept], finest)  # [n-grams, 1]
    steps = np.exp2(np.ceil(2 * np.log2(steps + 1e-30)) / 2)  # few distinct values compress well

    stored = {
        "bias": part.arrays["bias"],
        "idf": idf[kept],
        "keys" + GAPS: np.diff(part.arrays["keys"][kept], prepend=0),
    }
    return replace(part, arrays=stored | _coded("kernel", kernel, steps))


def _coded(name: str, array: np.ndarray, steps: np.ndarray) -> Arrays:
    codes = np.rint(array / np.where(steps > 0, steps, 1)).astype(np.int8)
    return {name + CODES: codes, name + SCALES: steps.astype(np.float32)}


def count_contents(model: Description) -> dict[str, int]:
    """Count what shrinking may drop from a `model`, under the name that a message gives it."""
    counts = {}
    for part in model.parts.values():
        if "vocabulary" in part.config.get("encoder", {}):
            counts["words"] = len(part.config["encoder"]["vocabulary"])
        elif "idf" in part.arrays:
            counts["n-gram weights"] = int(np.count_nonzero(expand(part.arrays)["kernel"]))
    return counts


def agreement(first: Predictor, second: Predictor, texts: list[str]) -> float:
    """Return the share of the `texts` that get the same answer from both models."""
    pairs = zip(first.predict(texts), second.predict(texts), strict=True)
    return sum(bool(one == other) for one, other in pairs) / len(texts)


def made_up_texts(model: Predictor) -> list[str]:
    """Make up stand-ins for real texts from a `model`'s words or letters, if it has any."""
    for part in model.parts.values():
        encoder = part.describe().config.get("encoder")
        if encoder is not None:
            return (
                _from_words(model, encoder) if "vocabulary" in encoder else _from_letters(encoder)
            )
    return []


def _from_letters(encoder: dict[str, Any]) -> list[str]:
    rng = np.random.default_rng(0)
    alphabet = encoder["alphabet"] or string.ascii_lowercase
    letters = list(alphabet + " " * (len(alphabet) // 5))
    return ["".join(rng.choice(letters, 60)) for _ in range(PROBES)]


def _from_words(model: Predictor, encoder: dict[str, Any]) -> list[str]:
    """Give each text a few words that speak for one class, among others, all by their frequency."""
    rng = np.random.default_rng(0)
    words = encoder["vocabulary"]
    frequencies = 1 / np.arange(1, len(words) + 1) ** 1.3  # Zipf's law, as short texts follow it
    telling = model.predict_proba(words[:TELLING_WORDS]) ** 2  # [words, classes]
    chances = telling * frequencies[:TELLING_WORDS, None] + 1e-30
    others = rng.choice(len(words), (PROBES, OTHER_WORDS), p=frequencies / frequencies.sum())
    texts = []
    for row, position in enumerate(rng.integers(len(model.classes_), size=PROBES)):
        of_class = chances[:, position] / chances[:, position].sum()
        chosen = [*rng.choice(len(of_class), WORDS_OF_CLASS, p=of_class), *others[row]]
        texts.append(" ".join(words[number] for number in rng.permutation(chosen)))
    return texts
