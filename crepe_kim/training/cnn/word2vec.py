"""Word vectors from a user's own texts: the skip-gram model of Mikolov et al. (2013), in gensim."""

from collections.abc import Iterator, Sequence
from copy import deepcopy
from dataclasses import replace
from functools import lru_cache
from typing import TYPE_CHECKING

from sklearn.preprocessing import normalize

from crepe_kim.datasets.vectors import WordVectors, load_vectors
from crepe_kim.models.seeds import Stream, generator
from crepe_kim.progress import Progress
from crepe_kim.runtime.rules import WordRules
from crepe_kim.text.vocabulary import split_words
from crepe_kim.training.rows.data import TrainingData
from crepe_kim.training.settings import KimSettings

if TYPE_CHECKING:
    from gensim.models import Word2Vec

NAME = "word2vec"  # of these vectors, in a model's record
WORDS_TO_READ = 2_000_000  # over all passes, unless that makes too few or too many of them
LEAST_PASSES = 3
MOST_PASSES = 30
FIRST_RATE = 0.05  # it falls steadily, through the next two
LAST_PASS_RATE = 0.01
FINAL_RATE = 0.0001
LONGEST_SENTENCE = 10_000  # gensim ignores any further words
DEVIATION = 0.3  # of the vectors' values, about as in GloVe, on which the recipe was chosen


class Sentences:
    """The words of some `texts`, which are cut anew in each pass so that they take no memory."""

    def __init__(self, texts: Sequence[str], rules: WordRules) -> None:
        self.texts = texts
        self.rules = rules

    def __iter__(self) -> Iterator[list[str]]:
        for words in split_words(self.texts, self.rules):
            for start in range(0, len(words), LONGEST_SENTENCE):
                yield words[start : start + LONGEST_SENTENCE]


def learn_vectors(settings: KimSettings, data: TrainingData) -> WordVectors | None:
    """Train word2vec on the unlabelled and the training texts of one split.

    All passes but the last read only the unlabelled texts that no labelled row is related to.
    Those are the same in each fold of a fit and each trial of a search, which so share that work.

    Args:
        settings: They say how texts are cut into words, and how long a vector is.
        data: The split. Its held-out rows are not read.

    Returns:
        A vector for each word that occurs twice, or None if the unlabelled texts have none.
    """
    rules = settings.word_rules
    is_related = data.unlabelled.have_relatives_in(data.train)
    unrelated = tuple(data.unlabelled.where(~is_related).texts)
    seed = int(generator(data.seed, Stream.WORD2VEC).integers(2**31))
    with Progress(settings.verbose) as progress:
        progress.begin("Learning word vectors")
        begun = _first_passes(unrelated, rules, int(settings.embedding_dim), seed)
        if begun is None:
            return None
        model = deepcopy(begun)
        sentences = Sentences(data.texts_to_learn, rules)
        model.build_vocab(sentences, update=True)
        model.train(
            sentences,
            total_words=model.corpus_total_words,
            epochs=1,
            start_alpha=LAST_PASS_RATE,
            end_alpha=FINAL_RATE,
        )

    # Skip-gram vectors all lean one way, and their lengths mostly tell how common a word is.
    matrix = model.wv.vectors  # [words, dimension]
    directions = normalize(matrix - matrix.mean(axis=0))
    model.wv.vectors = directions * (DEVIATION * model.vector_size**0.5)
    return replace(load_vectors(model.wv), name=NAME)


@lru_cache(maxsize=1)
def _first_passes(
    texts: tuple[str, ...], rules: WordRules, dimension: int, seed: int
) -> "Word2Vec | None":
    """Return a model that has read the `texts`, or None if no word of theirs occurs twice."""
    from gensim.models import Word2Vec

    # A second worker would make the result depend on the threads' timing.
    model = Word2Vec(
        vector_size=dimension, sg=1, min_count=2, alpha=FIRST_RATE, workers=1, seed=seed
    )
    sentences = Sentences(texts, rules)
    model.build_vocab(sentences)
    if not len(model.wv):
        return None
    words = model.corpus_total_words
    passes = min(max(round(WORDS_TO_READ / words), LEAST_PASSES), MOST_PASSES)
    model.train(sentences, total_words=words, epochs=passes - 1, end_alpha=LAST_PASS_RATE)
    return model
