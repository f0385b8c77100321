import numpy as np
import tensorflow as tf
from sklearn.feature_extraction.text import TfidfVectorizer

from crepe_kim import Tokenizer
from crepe_kim.text.ngrams import find_ngrams
from crepe_kim.text.tfidf import TfidfEncoder

TEXTS = ["the cat sat on the cat", "", "a dog, a cat", "酒店很好 very good", "x"]


def test_the_features_are_scikit_learns():
    joined = [b" ".join(words).decode() for words in Tokenizer()(TEXTS).to_list()]
    words = TfidfVectorizer(token_pattern=r"\S+", ngram_range=(1, 2), sublinear_tf=True)
    characters = TfidfVectorizer(analyzer="char", ngram_range=(2, 5), sublinear_tf=True)
    expected = np.hstack(
        [
            words.fit_transform(joined).toarray(),
            characters.fit_transform([f" {text} " for text in joined]).toarray(),
        ]
    )
    ours = TfidfEncoder.fit(TEXTS, Tokenizer(), 10_000).matrix(TEXTS).toarray()
    assert ours.shape == expected.shape
    np.testing.assert_allclose(ours @ ours.T, expected @ expected.T, atol=1e-6)  # in any order


def test_the_cap_keeps_the_ngrams_of_the_most_texts():
    encoder = TfidfEncoder.fit(["ab cd", "ab ef", "ab gh"], Tokenizer(), 7)
    assert len(encoder.keys) == 7  # ab; " a", "ab", "b ", " ab", "ab ", " ab "
    assert encoder.matrix(["ab", "cd"]).getnnz(axis=1).tolist() == [7, 0]


def test_an_ngram_knows_the_words_that_it_touches():
    found = find_ngrams(tf.ragged.constant([["a"], [], ["b", "c"]]))
    columns = (found.keys % 2, found.rows, found.first, found.last)
    spans = sorted(zip(*(column.numpy().tolist() for column in columns), strict=True))
    words = [(0, 0, 0, 0), (0, 2, 1, 1), (0, 2, 1, 2), (0, 2, 2, 2)]
    characters = 3 * [(1, 0, 0, 0)] + 3 * [(1, 2, 1, 1)] + 4 * [(1, 2, 1, 2)] + 3 * [(1, 2, 2, 2)]
    assert spans == words + characters
