import numpy as np
import tensorflow as tf
import tiny
from crepe_kim.text.ngrams import find_ngrams
from crepe_kim.text.tfidf import TfidfEncoder
from sklearn.feature_extraction.text import TfidfVectorizer

from crepe_kim import Tokenizer, WordEncoder
from crepe_kim.text import counting
from crepe_kim.text.strings import STRINGS, trace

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
    ours = tiny.tfidf(TEXTS, Tokenizer(), 10_000).matrix(TEXTS).toarray()
    assert ours.shape == expected.shape
    np.testing.assert_allclose(ours @ ours.T, expected @ expected.T, atol=1e-6)  # in any order


def test_the_cap_keeps_the_ngrams_of_the_most_texts():
    encoder = tiny.tfidf(["ab cd", "ab ef", "ab gh"], Tokenizer(), 7)
    assert len(encoder.keys) == 7  # ab; " a", "ab", "b ", " ab", "ab ", " ab "
    assert encoder.matrix(["ab", "cd"]).getnnz(axis=1).tolist() == [7, 0]


def test_an_ngram_knows_the_words_that_it_touches():
    found = find_ngrams(tf.ragged.constant([["a"], [], ["b", "c"]]))
    columns = (found.keys % 2, found.rows, found.first, found.last)
    spans = sorted(zip(*(column.numpy().tolist() for column in columns), strict=True))
    words = [(0, 0, 0, 0), (0, 2, 1, 1), (0, 2, 1, 2), (0, 2, 2, 2)]
    characters = 3 * [(1, 0, 0, 0)] + 3 * [(1, 2, 1, 1)] + 4 * [(1, 2, 1, 2)] + 3 * [(1, 2, 2, 2)]
    assert spans == words + characters


def test_counts_give_the_matrix_that_the_graph_gives(monkeypatch):
    monkeypatch.setattr(counting, "CHARACTERS_AT_ONCE", 20)
    texts = [*TEXTS, "", "ha " * 300, TEXTS[0]]
    counts = counting.NgramCounter(Tokenizer()).count(texts)
    encoder = TfidfEncoder.from_counts(counts, Tokenizer(), 10_000)
    expected = encoder.matrix(texts)
    np.testing.assert_allclose(
        encoder.weigh_counts(counts).toarray(), expected.toarray(), atol=1e-6
    )
    again = TfidfEncoder.from_arrays(encoder.to_arrays())
    assert (again.matrix(texts) != expected).nnz == 0


def test_a_text_is_counted_once_and_leaves_no_trace_in_a_fit_without_it(monkeypatch):
    expected, read, count = tiny.tfidf(TEXTS[1:], Tokenizer(), 10_000), [], counting._count
    monkeypatch.setattr(
        counting, "_count", lambda texts, how: read.extend(texts) or count(texts, how)
    )
    counter = counting.NgramCounter(Tokenizer())
    counter.count(["zebra quiz", *TEXTS[:2]])
    counts = counter.count(TEXTS[1:])
    encoder = TfidfEncoder.from_counts(counts, Tokenizer(), 10_000)
    assert read == ["zebra quiz", *TEXTS]
    np.testing.assert_array_equal(encoder.keys, expected.keys)
    np.testing.assert_array_equal(encoder.idf, expected.idf)
    matrix = encoder.weigh_counts(counts).toarray()
    np.testing.assert_allclose(matrix, expected.matrix(TEXTS[1:]).toarray(), atol=1e-6)


def test_nothing_is_padded_to_the_longest_text():
    encoders = tiny.tfidf(TEXTS, Tokenizer("normalized"), 60), WordEncoder(["a"]).ragged_ids
    for encoder in encoders:
        graph = str(trace(encoder.__call__).graph.as_graph_def())
        assert "StringSplitV2" in graph
        assert "RaggedTensorToTensor" not in graph


def test_an_export_answers_in_a_session(tmp_path):
    tokenizer = Tokenizer("normalized")
    words = WordEncoder(["a", "été"], tokenizer).for_export()
    ngrams = tiny.tfidf(["été"], tokenizer, 60).for_export()
    module = tf.Module()
    module.tables = words.tables + ngrams.tables
    serve = tf.function(lambda text: {"ids": words(text), "values": ngrams(text).values})
    tf.saved_model.save(module, tmp_path, serve.get_concrete_function(STRINGS))

    with tf.compat.v1.Session(graph=tf.Graph()) as session:
        loaded = tf.compat.v1.saved_model.loader.load(session, ["serve"], str(tmp_path))
        signature = loaded.signature_def["serving_default"]
        outputs = {name: output.name for name, output in signature.outputs.items()}
        found = session.run(outputs, {signature.inputs["text"].name: ["e\u0301te\u0301"]})
    assert found["ids"].tolist() == [[2]]
    assert len(found["values"]) == len(ngrams.keys)
