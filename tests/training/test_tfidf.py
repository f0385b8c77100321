import numpy as np
import tensorflow as tf
import tiny
from sklearn.feature_extraction.text import TfidfVectorizer

from crepe_kim import Tokenizer, WordEncoder
from crepe_kim.formats.graphs import NgramGraph
from crepe_kim.runtime.tokens import Batch
from crepe_kim.text.strings import trace
from crepe_kim.training.linear import ngrams

TEXTS = ["the cat sat on the cat", "", "a dog, a cat", "酒店很好 very good", "x"]


def prepared(texts):
    return tiny.prepared(tiny.kim(validation_fraction=0), texts, np.arange(len(texts)) % 2)


def fit_part(texts, **settings):
    return ngrams.NgramFitter(tiny.kim(**settings)).solve(prepared(texts))


def features(part, texts):
    return ngrams.count_ngrams(texts, part.rules).features(part.index.keys, part.idf)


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
    ours = features(fit_part(TEXTS), TEXTS).toarray()
    assert ours.shape == expected.shape
    np.testing.assert_allclose(ours @ ours.T, expected @ expected.T, atol=1e-6)  # in any order


def test_the_cap_keeps_the_ngrams_of_the_most_texts():
    part = fit_part(["ab cd", "ab ef", "ab gh"], max_ngrams=7)
    assert len(part.idf) == 7  # ab; " a", "ab", "b ", " ab", "ab ", " ab "
    assert features(part, ["ab", "cd"]).getnnz(axis=1).tolist() == [7, 0]


def test_an_ngram_knows_the_words_that_it_touches():
    _, terms = fit_part(["a", "b c"]).terms(Batch(["b c"]), np.array([1.0, 0.0]))
    bias, words, characters = [()], [(0,), (0, 1), (1,)], 3 * [(0,), (1,)] + 4 * [(0, 1)]
    assert sorted(touched for touched, *_ in terms) == sorted(bias + words + characters)


def test_training_the_runtime_and_the_graph_weigh_ngrams_alike(monkeypatch):
    monkeypatch.setattr(ngrams, "CHARACTERS_COUNTED_AT_ONCE", 20)
    texts = [*TEXTS, "", "ha " * 300, TEXTS[0]]
    part = fit_part(texts)
    expected = features(part, texts) @ part.kernel + part.bias
    assert np.ptp(expected[:, 0]) > 0.1
    np.testing.assert_allclose(part.scores(Batch(texts))[0], expected, atol=1e-5)
    np.testing.assert_allclose(NgramGraph(part)(tf.constant(texts))[0], expected, atol=1e-5)


def test_a_text_is_counted_once_and_leaves_no_trace_in_a_fit_without_it(monkeypatch):
    expected, read, count = fit_part(TEXTS[1:]), [], ngrams.count_ngrams
    monkeypatch.setattr(
        ngrams, "count_ngrams", lambda texts, rules: read.extend(texts) or count(texts, rules)
    )
    fitter = ngrams.NgramFitter(tiny.kim())
    fitter.solve(prepared(["zebra quiz", *TEXTS[:2]]))
    np.testing.assert_equal(fitter.solve(prepared(TEXTS[1:])).arrays, expected.arrays)
    assert read == ["zebra quiz", *TEXTS]


def test_nothing_is_padded_to_the_longest_text():
    for call in NgramGraph(fit_part(TEXTS, tokenizer="normalized")), WordEncoder(["a"]).ragged_ids:
        graph = str(trace(call.__call__).graph.as_graph_def())
        assert "StringSplitV2" in graph
        assert "RaggedTensorToTensor" not in graph
