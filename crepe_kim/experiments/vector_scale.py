"""The rule of Kim's protocol for vectors that stand in for word2vec.

Kim draws unknown words from ±0.25 to match word2vec's variance, and his learning rate and norm
cap suit values of that size. Any other table is multiplied by one number to have it too.
"""

import logging

import numpy as np

from crepe_kim.datasets.vectors import WordVectors, load_vectors
from crepe_kim.text.vocabulary import spelled_as_in
from crepe_kim.training.settings import KimSettings, Settings

log = logging.getLogger(__name__)

KIM_DEVIATION = 0.1443  # of values that are uniform in ±0.25
# The GoogleNews table comes in files of many names and forms, and is often cut short.
WORD2VEC_FIRST_WORDS = ("</s>", "in", "for", "that", "is", "on", "##", "The")
WORD2VEC_DIMENSION = 300


def has_stand_in(settings: Settings) -> bool:
    """Return whether the `settings` start Kim's network from a table that is not GoogleNews's."""
    if not isinstance(settings, KimSettings):
        return False
    if settings.vectors is None or settings.variant_in_use == "rand":
        return False
    vectors = load_vectors(settings.vectors)
    first_words = tuple(vectors.words[: len(WORD2VEC_FIRST_WORDS)])
    return first_words != WORD2VEC_FIRST_WORDS or vectors.dimension != WORD2VEC_DIMENSION


def scaled_vectors(settings: KimSettings) -> WordVectors:
    """Return the `settings`' vectors, with Kim's deviation over the words of their vocabulary.

    Those are the rows that the network gets, so the table's other words do not matter.
    """
    vectors = load_vectors(settings.vectors)
    words = spelled_as_in(vectors.words, list(settings.vocabulary or []), settings.word_rules)
    matrix, is_known = vectors.lookup(words)
    values = matrix[is_known]  # [known words, dimension]
    if not values.size or not np.ptp(values):  # no number gives them a deviation
        return vectors
    factor = KIM_DEVIATION / values.std(dtype=np.float64)
    factor = float(f"{factor:.4g}")  # so that every processor finds the same one
    log.info(f"{vectors.name} stands in for word2vec, and is multiplied by {factor}.")
    return vectors.scaled(factor)
