"""The n-gram part in ONNX, as docs/format.md describes it."""

import numpy as np

from crepe_kim.formats.onnx.characters import BOUNDARY, take
from crepe_kim.formats.onnx.graph import Tensor, constant, for_each, named, op
from crepe_kim.formats.onnx.texts import Batch, Ragged, Scores, is_letter, split_words
from crepe_kim.formats.onnx.vectors import (
    column,
    count_by,
    distinct,
    following,
    look_up,
    owners,
    positions,
    previous,
    sum_by,
    sums_before,
)
from crepe_kim.runtime.ngrams import NgramPart
from crepe_kim.runtime.rules import BASE, CHARACTER_ORDERS, LETTER_FACTORS, MODULUS, WORD_ORDERS

UNKNOWN = -1


def score_ngrams(part: NgramPart, batch: Batch) -> Scores:
    """Add the n-gram `part` to the graph, and return what it makes of a `batch`."""
    texts = batch.after(part.description.steps)
    keys = part.index.keys
    with named("words"):
        words = _cells(_word_hashes(texts), WORD_ORDERS, keys, parity=0)
    with named("characters"):
        characters = _cells(_spaced(texts), CHARACTER_ORDERS, keys, parity=1)

    half_count = op.Size(texts.starts) * 2
    with named("tf-idf"):
        cells, counts = distinct(op.Concat(words, characters, axis=0))
        sizes = count_by(cells // len(keys), half_count)
        features = Ragged(cells % len(keys), sums_before(sizes), op.CumSum(sizes, 0))
        term_frequencies = op.Log(counts.astype(np.float32)) + 1.0
        values = features.holding(term_frequencies * take(part.idf, features.values))

    def score(half: Tensor) -> Tensor:
        return op.LpNormalization(values.row(half)) @ constant(part.kernel)[features.row(half)]

    def by_text(by_half: Tensor, *shape: int) -> Tensor:
        return op.ReduceSum(op.Reshape(by_half, [2, -1, *shape]), [0], keepdims=0)

    return by_text(for_each(half_count, score), len(part.bias)) + part.bias, by_text(sizes) > 0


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


def _cells(items: Ragged, orders: tuple[int, ...], keys: np.ndarray, parity: int) -> Tensor:
    """Return a *cell* for each known run of `items`, of any of the `orders`.

    That is a run's *half* and its position among the `keys`, in one number. The first halves are
    the texts' words, and the later ones their characters.
    """
    # The rolling hash, multiplied out. Its sums stay below 2**63.
    powers = np.zeros((max(orders), len(orders)), np.int64)
    for number, order in enumerate(orders):
        powers[:order, number] = [pow(BASE, power, MODULUS) for power in reversed(range(order))]
    here = column(positions(items.values))
    windows = op.Pad(items.values, [0, max(orders)])[here + list(range(max(orders)))]
    hashes = windows @ powers % MODULUS  # [items, orders]

    table = {key // 2: place for place, key in enumerate(keys.tolist()) if key % 2 == parity}
    features = look_up(table | {UNKNOWN: UNKNOWN}, hashes, default=UNKNOWN)
    rows = column(owners(items.sizes))
    is_known = (features > UNKNOWN) & (here + orders <= items.ends[rows])  # and within one text
    halves = rows + op.Size(items.starts) * parity
    return op.Compress(halves * len(keys) + features, op.Reshape(is_known, [-1]))
