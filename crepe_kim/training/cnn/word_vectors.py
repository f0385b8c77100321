"""Which words Kim's network knows, and the vectors that they start from."""

import logging
import math
import warnings
from collections import Counter
from collections.abc import Callable
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import tensorflow as tf

from crepe_kim.datasets.vectors import WordVectors, load_vectors
from crepe_kim.errors import DataWarning, InputError
from crepe_kim.models.seeds import Stream, generator
from crepe_kim.progress import Progress
from crepe_kim.runtime.texts import normalize
from crepe_kim.text.vocabulary import (
    count_words,
    frequent_words,
    reachable_words,
    shared_words,
    spelled_as_in,
)
from crepe_kim.text.words import Tokenizer, WordEncoder
from crepe_kim.training.cnn import word2vec
from crepe_kim.training.rows.data import TrainingData
from crepe_kim.training.settings import KimSettings

log = logging.getLogger(__name__)

PLACEHOLDER = "_number_"  # a word that reveals nothing, for a vocabulary that would be empty

FEW_COVERED = 0.25  # vectors that have a smaller share of the words draw a warning
WORD_DROPOUT_ALPHA = 0.25  # a word that occurs n times is unknown with the chance a / (a + n)

Perturbation = Callable[[tf.Tensor, tf.Tensor], tf.Tensor]  # of a batch's inputs, given the step


@dataclass(frozen=True)
class Words:
    """An encoder, with any pretrained vectors for its words and what is recorded of those."""

    encoder: WordEncoder
    vectors: WordVectors | None = None
    coverage: dict[str, Any] | None = None

    @property
    def dimension(self) -> int | None:
        """The length of a pretrained vector, if there are any."""
        return self.vectors.dimension if self.vectors else None

    def starting_matrix(self, dimension: int, seed: int) -> np.ndarray:
        """Return each id's pretrained vector, or else one that is uniform in ±0.25."""
        rng = generator(seed, Stream.WORD_VECTORS)
        if self.vectors is None:
            return _random_vectors(self.encoder.num_ids, dimension, rng)
        specials = self.encoder.first_known_id
        words = _as_in(self.vectors, self.encoder.vocabulary, self.encoder.tokenizer)
        matrix, has_vector = self.vectors.lookup([""] * specials + words)
        has_vector[:specials] = False
        missing = np.flatnonzero(~has_vector)  # these come early, so few rows need drawing
        matrix[missing] = _random_vectors(missing[-1] + 1, dimension, rng)[missing]
        return matrix


def choose_words(settings: KimSettings, data: TrainingData) -> Words:
    """Choose the vocabulary for the `data`, and find its vectors."""
    tokenizer = Tokenizer(**asdict(settings.word_rules))
    learned = None
    if settings.learns_vectors and data.unlabelled:
        learned = word2vec.learn_vectors(settings, data)

    # A word that the CNN never reads in training would keep its random vector.
    starts_random = learned is None and settings.variant_in_use == "rand"
    words_read = None
    if starts_random and isinstance(settings.max_length, int):
        words_read = settings.max_length
    counts, lengths = count_words(data.texts_to_learn, tokenizer, words_read)
    if settings.vocabulary is None:
        words = _training_words(settings, data, tokenizer, counts)
    else:
        words = list(settings.vocabulary)

    vectors = learned or _vectors(settings, words, tokenizer)
    coverage = None
    if learned is not None and words:  # its other words are too rare to be shipped
        coverage = _coverage(words, learned)
    elif vectors is not None and words:
        as_in_table = _as_in(vectors, list(counts), tokenizer)
        vectors.check_coverage(dict(zip(as_in_table, counts.values(), strict=True)))
        coverage = _coverage(_as_in(vectors, words, tokenizer), vectors)
        if settings.vocabulary is None:
            first = settings.extra_words
            if settings.vectors is None:  # a teacher's table starts with the training words
                first += len(words)
            words += reachable_words(vectors.words[:first], tokenizer)

    limit = _length_limit(settings.max_length, lengths)
    encoder = WordEncoder(words, tokenizer, unknown_words=settings.unknown_words, max_length=limit)
    return Words(encoder, vectors, coverage)


def _training_words(
    settings: KimSettings, data: TrainingData, tokenizer: Tokenizer, counts: Counter[str]
) -> list[str]:
    """Return those of the `counts`' words that occur often enough, and in enough groups."""
    kept = counts
    if settings.min_groups > 1:
        groups = np.append(data.train.group_ids, data.unlabelled.group_ids)
        shared = shared_words(data.texts_to_learn, groups, tokenizer, settings.min_groups)
        kept = Counter({word: count for word, count in counts.items() if word in shared})
    words = frequent_words(kept, min_count=settings.min_count, max_words=settings.max_words)
    if len(words) < len(counts):
        log.info(f"The vocabulary keeps {len(words):,} of {len(counts):,} distinct words.")
    if settings.ngrams and not words:  # as in a list of names, which the n-grams can learn
        return [PLACEHOLDER]
    return words


def _length_limit(max_length: int | str | None, lengths: np.ndarray) -> int | None:
    """Return the setting `max_length` in words. It may be a percentile of the texts' `lengths`."""
    if max_length is None:
        return None
    if isinstance(max_length, str):
        percentile = float(max_length.removesuffix("%"))
        limit = max(math.ceil(np.percentile(lengths, percentile)), 1)
    else:
        limit = int(max_length)
    longer = int((lengths > limit).sum())
    if longer:
        log.info(f"The CNN reads the first {limit:,} words of {longer:,} longer text(s).")
    return limit


def words_as_chosen(
    settings: KimSettings, encoder: WordEncoder, coverage: dict[str, Any] | None
) -> Words:
    """Repeat what `choose_words` gave a fitted model. The settings must lead to its vectors."""
    if coverage is None:
        return Words(encoder)
    remedy = (
        f"The model started from the vectors {coverage['name']!r}, and keeps only the fine-tuned "
        "ones; use set_params to give it the same vectors or teacher again."
    )
    if settings.vectors is None and settings.teacher is None:
        raise InputError(remedy)
    given = settings.vocabulary
    words = encoder.vocabulary[: coverage["words"]] if given is None else list(given)
    try:
        vectors = _vectors(settings, words, encoder.tokenizer)
    except InputError as error:
        raise InputError(f"{remedy} {error}") from None
    if vectors is None or vectors.checksum != coverage["checksum"]:
        raise InputError(f"{remedy} Those that its settings name now are others.")
    return Words(encoder, vectors, coverage)


def word_dropout(encoder: WordEncoder, data: TrainingData) -> Perturbation:
    """Read a rare word as unknown now and then, so that the unknown word's vector trains."""
    counts, _ = count_words(data.train.texts, encoder.tokenizer)
    by_word = [
        WORD_DROPOUT_ALPHA / (WORD_DROPOUT_ALPHA + counts[word]) for word in encoder.vocabulary
    ]
    chances = np.array([0.0] * encoder.first_known_id + by_word, np.float32)
    seed = generator(data.seed, Stream.UNKNOWN_WORDS).integers(2**31)

    def forget(ids: tf.Tensor, step: tf.Tensor) -> tf.Tensor:
        unknown_id = encoder.first_known_id - 1
        draws = tf.random.stateless_uniform(tf.shape(ids), tf.stack([step, seed]))
        return tf.where(draws < tf.gather(chances, ids), unknown_id, ids)

    return forget


def _random_vectors(count: int, dimension: int, rng: np.random.Generator) -> np.ndarray:
    """Draw vectors that are uniform in ±0.25, as Kim does."""
    return rng.random((count, dimension), np.float32) / 2 - 0.25


def _vectors(settings: KimSettings, words: list[str], tokenizer: Tokenizer) -> WordVectors | None:
    """Return the variant's pretrained vectors: a file's, or else a teacher's for the `words`."""
    if settings.variant_in_use == "rand":
        if settings.vectors is not None:
            log.info("The rand variant does not use the vectors.")
        return None
    teacher = settings.open_teacher() if settings.vectors is None else None
    if teacher is None:
        return load_vectors(settings.vectors)
    words = spelled_as_in(teacher.whole_words, words, tokenizer)
    extra = settings.extra_words
    with Progress(settings.verbose) as progress:
        progress.begin("The teacher is making word vectors", len(teacher.table_words(words, extra)))
        return teacher.word_vectors(words, extra, progress.advance)


def _as_in(vectors: WordVectors, words: list[str], tokenizer: Tokenizer) -> list[str]:
    """Spell the `words` as the `vectors` do: with letters that we fold, or decomposed accents."""
    words = spelled_as_in(vectors.words, words, tokenizer)
    return [word if word in vectors else normalize(word, "NFD") for word in words]


def _coverage(words: list[str], vectors: WordVectors) -> dict[str, Any]:
    """Return the record of how many `words` the `vectors` have, and warn if they are few."""
    name = vectors.name
    covered = sum(word in vectors for word in words)
    if covered < FEW_COVERED * len(words):
        message = f"{name} lacks most of the texts' words; other vectors, or none, may do better."
        warnings.warn(message, DataWarning, stacklevel=2)
    log.info(f"{name} covers {covered:,} of {len(words):,} words ({covered / len(words):.0%}).")
    return {"name": name, "checksum": vectors.checksum, "covered": covered, "words": len(words)}
