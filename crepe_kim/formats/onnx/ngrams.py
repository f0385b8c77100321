"""The n-gram part in ONNX, as docs/format.md describes it."""

import numpy as np

from crepe_kim.formats.onnx.characters import BOUNDARY, take
from crepe_kim.formats.onnx.graph import Tensor, constant, named, op
from crepe_kim.formats.onnx.texts import Batch, Ragged, Scores, is_letter, split_words
from crepe_kim.formats.onnx.vectors import (
    column,
    following,
    look_up,
    owners,
    positions,
    previous,
    sum_by,
)
from crepe_kim.runtime.ngrams import NgramPart
from crepe_kim.runtime.rules import BASE, CHARACTER_ORDERS, LETTER_FACTORS, MODULUS, WORD_ORDERS

UNKNOWN = -1


def score_ngrams(part: NgramPart, batch: Batch) -> Scores:
    """Add the n-gram `part` to the graph, and return what it makes of a `batch`."""
    texts = batch.after(part.description.steps)
    keys = part.index.keys
    with named("words"):
        words = _features(_word_hashes(texts), WORD_ORDERS, keys, parity=0)
        word_scores = words.map_rows(lambda features: _weigh(part, features))
    with named("characters"):
        characters = _features(_spaced(texts), CHARACTER_ORDERS, keys, parity=1)
        character_scores = characters.map_rows(lambda features: _weigh(part, features))
    return word_scores + character_scores + part.bias, words.sizes + characters.sizes > 0


def _word_hashes(texts: Ragged) -> Ragged:
    words = split_words(texts)
    factors = take(np.array(LETTER_FACTORS, np.int64), words.places % len(LETTER_FACTORS))
    sums = sum_by(words.numbers, words.letters * factors % MODULUS, words.total)
    return words.by_text.holding(sums % MODULUS)


def _spaced(texts: Ragged) -> Ragged:
    """Return each text's words joined by spaces, with a space at each end."""
    codes = texts.values
    in_word = is_letter(codes)
    with_boundaries = Ragged(op.Where(in_word, codes, ord(" ")), texts.starts - 1, texts.ends + 1)
    # Of the other spaces, the first after each word stays. An empty text has no run at all.
    opens_text = codes.equals(BOUNDARY) & ~following(codes).equals(BOUNDARY)
    return with_boundaries.where(in_word | previous(in_word) | opens_text)


def _features(items: Ragged, orders: tuple[int, ...], keys: np.ndarray, parity: int) -> Ragged:
    """Return the position among the `keys` of each known run of `items`, of any of the `orders`."""
    # The rolling hash, multiplied out. Its sums stay below 2**63.
    powers = np.zeros((max(orders), len(orders)), np.int64)
    for number, order in enumerate(orders):
        powers[:order, number] = [pow(BASE, power, MODULUS) for power in reversed(range(order))]
    here = column(positions(items.values))
    windows = op.Pad(items.values, [0, max(orders)])[here + list(range(max(orders)))]
    hashes = windows @ powers % MODULUS  # [items, orders]
    is_in_one_text = here + orders <= column(items.ends[owners(items.sizes)])
    runs = op.Reshape(op.Where(is_in_one_text, hashes, UNKNOWN), [-1])

    table = {key // 2: place for place, key in enumerate(keys.tolist()) if key % 2 == parity}
    features = look_up(table | {UNKNOWN: UNKNOWN}, runs, default=UNKNOWN)
    by_text = Ragged(features, items.starts * len(orders), items.ends * len(orders))
    return by_text.where(features > UNKNOWN)


def _weigh(part: NgramPart, features: Tensor) -> Tensor:
    """Multiply the TF-IDF of one text's `features` by the kernel, into [classes]."""
    distinct, _, _, counts = op.Unique(features, outputs=4)
    values = (op.Log(counts.astype(np.float32)) + 1.0) * take(part.idf, distinct)
    return op.LpNormalization(values) @ constant(part.kernel)[distinct]
