"""What Kim's network has learned: the phrases that its filters find, and how its words moved."""

import difflib
from collections.abc import Sequence
from numbers import Integral
from typing import cast

import keras
import numpy as np
import pandas as pd
import tensorflow as tf
from numpy.lib.stride_tricks import sliding_window_view
from sklearn.preprocessing import normalize

from crepe_kim.classifiers.kim import KimClassifier
from crepe_kim.errors import InputError
from crepe_kim.runtime.texts import Texts, as_texts
from crepe_kim.text.words import WordEncoder
from crepe_kim.training.cnn.word_vectors import words_as_chosen
from crepe_kim.training.devices import refuse_forked_child

SPECIAL_WORDS = ["<pad>", "<unknown>"]  # the ids before the vocabulary's
TEXTS_AT_ONCE = 1_000
WINDOWS_AT_ONCE = 4_000


def filter_phrases(classifier: KimClassifier, texts: Texts, count: int = 5) -> pd.DataFrame:
    """Find the phrases that most excite each filter of Kim's network.

    Args:
        classifier: Fitted or loaded, with the stock network.
        texts: Where the phrases are sought.
        count: The most phrases for a filter. They are distinct, and each lifts it above zero.

    Returns:
        A row for each filter and phrase, a filter's strongest phrase first. `filter` is the
        filter's column in `embed`, and `width` its number of words. `label` is the class that it
        votes for, and `vote` what a unit of `activation` adds to that class's score. `phrase` has
        the words as the network reads them, and `row` is the first of the texts that holds it.
    """
    encoder = _stock_encoder(classifier, "filter_phrases", count)
    ids = _ids_of(encoder, as_texts(texts))
    spellings = np.array(SPECIAL_WORDS[: encoder.first_known_id] + encoder.vocabulary, object)
    votes = _votes(classifier)  # [filters, classes]
    tables = []
    first_filter = 0  # the filters of all widths are numbered in one row
    for width in classifier.architecture_["filter_widths"]:
        windows, rows = _distinct_windows(ids, width)
        activations, best = _strongest(classifier, windows, count)  # each [filters, count]
        is_excited = activations > 0
        filters = first_filter + np.nonzero(is_excited)[0]  # [phrases]
        best = best[is_excited]
        columns = {
            "filter": filters,
            "width": width,
            "label": classifier.classes_[votes[filters].argmax(axis=1)],
            "vote": votes[filters].max(axis=1),
            "phrase": np.array([" ".join(words) for words in spellings[windows[best]]], object),
            "activation": activations[is_excited],
            "row": rows[best],
        }
        tables.append(pd.DataFrame(columns))
        first_filter += len(activations)
    return pd.concat(tables, ignore_index=True)


def word_neighbours(
    classifier: KimClassifier, words: str | Sequence[str], count: int = 4
) -> pd.DataFrame:
    """Find words' nearest neighbours before and after fine-tuning, as in Kim's table 3.

    Args:
        classifier: Fitted or loaded, with the stock network. A `non-static` one does not keep the
            vectors that it started from, so its `vectors` or `teacher` must still lead to them.
        words: One or more words of its vocabulary.
        count: How many neighbours to find for each, among the other words of the vocabulary.

    Returns:
        A row for each `word` and `rank`, from 1. `before` and `after` are the neighbours, and
        `cosine_before` and `cosine_after` their similarity to the word.
    """
    encoder = _stock_encoder(classifier, "word_neighbours", count)
    vocabulary = np.array(encoder.vocabulary, object)
    if isinstance(words, str):
        words = [words]
    asked = [_position(encoder, word) for word in words]
    count = min(count, len(vocabulary) - 1)
    columns = {
        "word": np.repeat(vocabulary[asked], count),
        "rank": np.tile(np.arange(1, count + 1), len(asked)),
    }
    matrices = {
        "before": _starting_vectors(classifier, encoder),
        "after": _vectors(classifier, "embedding"),
    }
    for when, matrix in matrices.items():
        nearest, cosines = _nearest(matrix[encoder.first_known_id :], asked, count)
        columns[when] = vocabulary[nearest.ravel()]
        columns[f"cosine_{when}"] = cosines.ravel()
    return pd.DataFrame(columns)


def _nearest(vectors: np.ndarray, asked: list[int], count: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the `asked` vectors' nearest others and their cosines, each [asked, count]."""
    directions = normalize(vectors)
    nearest = np.empty((len(asked), count), int)
    cosines = np.empty((len(asked), count))
    for row, position in enumerate(asked):
        to_word = directions @ directions[position]  # [words]
        to_word[position] = -np.inf
        nearest[row] = np.argsort(-to_word, kind="stable")[:count]
        cosines[row] = to_word[nearest[row]]
    return nearest, cosines


def _stock_encoder(classifier: KimClassifier, function: str, count: int) -> WordEncoder:
    if not isinstance(classifier, KimClassifier):
        raise InputError(
            f"{function} reads Kim's word network, and cannot serve a {type(classifier).__name__}; "
            "give a KimClassifier, such as crepe_kim.load returns, or use explain."
        )
    custom = classifier.trained_.record.network
    if custom is not None:
        raise InputError(
            f"{function} knows only the stock network's layers, not those of {custom!r}; use "
            "explain, or read the layers of model_."
        )
    if not isinstance(count, Integral) or count < 1:
        raise InputError(f"count cannot be {count!r:.60}; use one or more.")
    refuse_forked_child()
    return cast(WordEncoder, classifier.encoder_)


def _ids_of(encoder: WordEncoder, texts: list[str]) -> list[np.ndarray]:
    ids: list[np.ndarray] = []
    for start in range(0, len(texts), TEXTS_AT_ONCE):
        ragged = encoder.ragged_ids(texts[start : start + TEXTS_AT_ONCE])
        ids += np.split(ragged.values.numpy(), ragged.row_splits.numpy()[1:-1])
    return ids


def _distinct_windows(ids: list[np.ndarray], width: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the windows that hold a word, [windows, width], and the first text that has each."""
    pads = np.zeros(width, np.int32)  # between texts, so that no window reaches into the next
    pieces = [pads]
    for text in ids:
        pieces += [text, pads]
    joined = np.concatenate(pieces)
    windows, starts = np.unique(sliding_window_view(joined, width), axis=0, return_index=True)
    ends = np.cumsum([len(text) + width for text in ids])
    rows = np.searchsorted(ends, starts)
    has_word = windows.any(axis=1)
    return windows[has_word], rows[has_word]


def _strongest(
    classifier: KimClassifier, windows: np.ndarray, count: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return each filter's highest activations, and the numbers of their windows."""
    model = classifier.trained_.cnn.model
    width = windows.shape[1]
    to_words = keras.Model(model.input, model.get_layer("words").output)
    convolution = model.get_layer(f"convolution_{width}")
    left_pads = max(classifier.architecture_["filter_widths"]) - 1
    highest = np.empty((convolution.filters, 0), np.float32)
    best = np.empty(highest.shape, int)
    for start in range(0, len(windows), WINDOWS_AT_ONCE):
        chunk = windows[start : start + WINDOWS_AT_ONCE]
        # The windows go through the network end to end, as one text, and are cut apart again.
        words = to_words(chunk.reshape(1, -1))[0, left_pads : left_pads + chunk.size]
        maps = convolution(tf.reshape(words, [len(chunk), width, 1, -1]))  # [chunk, 1, 1, filters]
        new_activations = np.asarray(maps, np.float32)[:, 0, 0].T  # [filters, chunk]
        new_numbers = np.tile(start + np.arange(len(chunk)), (len(best), 1))

        # They compete with the best of the earlier chunks.
        activations = np.hstack([highest, new_activations])
        numbers = np.hstack([best, new_numbers])
        top = tf.math.top_k(activations, min(count, numbers.shape[1]))
        highest = top.values.numpy()
        best = np.take_along_axis(numbers, top.indices.numpy(), axis=1)
    return highest, best


def _votes(classifier: KimClassifier) -> np.ndarray:
    """Return what a unit of each filter adds to each class's score, [filters, classes]."""
    votes = classifier.trained_.cnn.model.get_layer("logits").get_weights()[0]
    for layer in classifier.trained_.cnn.model.layers:
        if isinstance(layer, keras.layers.Rescaling):
            votes = votes * layer.scale
    if classifier.trained_.task.activation == "softmax":  # which ignores what all classes get
        votes = votes - votes.mean(axis=1, keepdims=True)
    return votes


def _position(encoder: WordEncoder, word: str) -> int:
    """Find a word in the vocabulary, as it stands or as the tokeniser reads it."""
    if not isinstance(word, str):
        raise InputError(f"A word cannot be {word!r:.60}; give a string.")
    read = word
    if word not in encoder.vocabulary:
        read = b" ".join(encoder.tokenizer([word]).values.numpy()).decode()
    if read in encoder.vocabulary:
        return encoder.vocabulary.index(read)
    close = difflib.get_close_matches(read, encoder.vocabulary, n=1)
    hint = f"did you mean {close[0]!r}?" if close else "choose from encoder_.vocabulary."
    raise InputError(f"The model has no vector for {word!r:.60}; {hint}")


def _vectors(classifier: KimClassifier, layer: str) -> np.ndarray:
    return classifier.trained_.cnn.model.get_layer(layer).get_weights()[0]


def _starting_vectors(classifier: KimClassifier, encoder: WordEncoder) -> np.ndarray:
    """Take the vectors of a channel that did not train, or else make them again as the fit did."""
    frozen = {"static": "embedding", "multichannel": "frozen_embedding"}
    variant = classifier.architecture_["variant"]
    if variant in frozen:
        return _vectors(classifier, frozen[variant])
    _, dimension = classifier.architecture_["embedding_shape"]
    words = words_as_chosen(classifier, encoder, classifier.vectors_)
    return words.starting_matrix(dimension, classifier.seed_)
