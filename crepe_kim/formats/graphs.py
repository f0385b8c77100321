"""The n-gram part and the tasks' answers in TensorFlow ops, which only the exports need."""

from collections.abc import Iterator
from dataclasses import asdict

import tensorflow as tf
from scipy.special import logit

from crepe_kim.runtime.description import Description
from crepe_kim.runtime.ngrams import NgramPart
from crepe_kim.runtime.parts import PartDescription
from crepe_kim.runtime.rules import BASE, CHARACTER_ORDERS, LETTER_FACTORS, MODULUS, WORD_ORDERS
from crepe_kim.runtime.tasks import OneLabel, SeveralLabels, Task
from crepe_kim.text.ragged import row_ids
from crepe_kim.text.strings import lookup_table
from crepe_kim.text.words import Tokenizer

Occurrences = tuple[tf.Tensor, tf.Tensor]  # the keys of one order's n-grams, and the row of each


class NgramGraph:
    """Computes what the runtime's n-gram `part` does, from its `table` and `kernel`."""

    def __init__(self, part: NgramPart) -> None:
        self.part = part
        self.kernel = tf.Variable(part.kernel, trainable=False)
        self.table = lookup_table(part.index.keys, 0, tf.int64, named=True)

    def __call__(self, texts: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """Return the scores, [batch, classes], and whether each text has a known n-gram."""
        part = self.part
        batch = tf.size(texts, tf.int64)
        size = len(part.idf)

        # Order by order, so that a long text's occurrences are never all held at once.
        tallies = []
        for keys, rows in self._ngrams(Tokenizer(**asdict(part.rules))(texts)):
            features = self.table.lookup(keys)  # -1 for an unknown n-gram
            cells, _, counts = tf.unique_with_counts((rows * size + features)[features >= 0])
            tallies.append((cells // size, cells % size, counts))
        rows, features, counts = (tf.concat(list(x), 0) for x in zip(*tallies, strict=True))

        # A text's word n-grams and its character n-grams are each scaled to unit length.
        values = (1 + tf.math.log(tf.cast(counts, tf.float32))) * tf.gather(part.idf, features)
        halves = rows * 2 + tf.cast(tf.gather(part.is_characters > 0, features), tf.int64)
        squares = tf.math.unsorted_segment_sum(tf.square(values), halves, 2 * batch)
        values *= tf.gather(tf.math.rsqrt(squares), halves)

        tfidf = tf.SparseTensor(tf.stack([rows, features], axis=1), values, [batch, size])
        scores = tf.sparse.sparse_dense_matmul(tfidf, self.kernel) + part.bias
        known = tf.math.unsorted_segment_sum(counts, rows, batch) > 0
        return scores, known

    def _ngrams(self, words: tf.RaggedTensor) -> Iterator[Occurrences]:
        """Yield the n-grams of some texts' `words`, order by order."""
        rows = row_ids(words)
        word_hash = farmhash if self.part.word_hash else _sum_of_letters
        yield from _runs(word_hash(words.values), rows, WORD_ORDERS, parity=0)
        # Word by word, since joining a ragged tensor's rows pads them all to the longest.
        is_first = tf.range(tf.size(rows, tf.int64)) == tf.gather(words.row_starts(), rows)
        spaced = tf.strings.join([tf.where(is_first, " ", ""), words.values, " "])
        codes = tf.strings.unicode_decode(spaced, "UTF-8")
        rows = tf.gather(rows, row_ids(codes))
        yield from _runs(tf.cast(codes.values, tf.int64), rows, CHARACTER_ORDERS, parity=1)


def farmhash(words: tf.Tensor | list[str]) -> tf.Tensor:
    """Hash `words` by FarmHash, which NumPy cannot."""
    return tf.strings.to_hash_bucket_fast(tf.convert_to_tensor(words, tf.string), MODULUS)


def restore_farmhash_ngrams(part: PartDescription, model: Description, _: object) -> NgramPart:
    """Return the n-gram `part` of a `model` whose words are hashed by `farmhash`."""
    return NgramPart(part, len(model.task.classes), lambda words: farmhash(words).numpy())


def _sum_of_letters(words: tf.Tensor) -> tf.Tensor:
    """Hash each of the `words`: its code points times the `LETTER_FACTORS`, summed."""
    letters = tf.strings.unicode_decode(words, "UTF-8")
    places = tf.ragged.range(letters.row_lengths()).values % len(LETTER_FACTORS)
    factors = tf.gather(tf.constant(LETTER_FACTORS, tf.int64), places)
    terms = tf.cast(letters.values, tf.int64) * factors % MODULUS
    return tf.math.unsorted_segment_sum(terms, row_ids(letters), letters.nrows()) % MODULUS


def _runs(
    items: tf.Tensor, rows: tf.Tensor, orders: tuple[int, ...], parity: int
) -> Iterator[Occurrences]:
    """Yield the keys of each of the `orders`' runs of `items` that lie within one row."""
    hashes = items
    for order in range(1, max(orders) + 1):
        if order > 1:
            hashes = (hashes[:-1] * BASE + items[order - 1 :]) % MODULUS
        if order in orders:
            starts = tf.where(rows[: tf.size(hashes)] == rows[order - 1 :])[:, 0]
            yield tf.gather(hashes, starts) * 2 + parity, tf.gather(rows, starts)


def probabilities_of(task: Task, scores: tf.Tensor) -> dict[str, tf.Tensor]:
    """Return the `scores`' "probabilities", and the first answer's "position" and "confidence"."""
    if isinstance(task, SeveralLabels):
        probabilities = tf.sigmoid(task.log_odds(scores, tf.clip_by_value))
    else:
        probabilities = tf.nn.softmax(scores)

    # The answer is the first targeted class that reaches its limit, or else the best of the others.
    targeted = task.targeted if task.is_exclusive else ()
    is_targeted = [position in targeted for position in range(len(task.classes))]
    best = tf.argmax(tf.where(is_targeted, scores.dtype.min, scores), axis=1)
    for position in reversed(targeted):
        reached = probabilities[:, position] >= float(task.limits[position])
        best = tf.where(reached, tf.constant(position, best.dtype), best)

    confidence = tf.reduce_sum(probabilities * tf.one_hot(best, len(task.classes)), axis=1)
    if isinstance(task, OneLabel) and task.score_curve is not None:
        slope, intercept = task.score_curve
        top = tf.reduce_max(scores, axis=1)
        if task.is_centred:
            top -= tf.reduce_mean(scores, axis=1)
        confidence = tf.sigmoid(slope * top + intercept)
    return {"probabilities": probabilities, "position": best, "confidence": confidence}


def answers_of(
    task: Task, scores: tf.Tensor, unreadable: tf.Tensor, names: tf.Tensor
) -> dict[str, tf.Tensor]:
    """Return what `Predictions` says of the `scores`, with the classes' `names` as labels."""
    answers = probabilities_of(task, scores)
    answers["answered"] = tf.ones_like(unreadable)
    best = tf.gather(names, answers.pop("position"))
    if isinstance(task, SeveralLabels):  # outputs cannot be ragged, so an absent label is empty
        limits = tf.constant(logit(task.limits), tf.float32)
        chosen = task.log_odds(scores, tf.clip_by_value) >= limits
        return answers | {"chosen": chosen, "labels": tf.where(chosen, names, "")}
    if task.min_confidence:
        answers["answered"] = (answers["confidence"] >= task.min_confidence) & ~unreadable
    return answers | {"label": tf.where(answers["answered"], best, "")}
