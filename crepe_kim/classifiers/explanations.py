"""Which phrases speak for and against a label.

A label's score is taken relative to the mean over all classes, which leaves the probabilities as
they are and gives "for" and "against" their meaning.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import keras
import numpy as np
import tensorflow as tf

from crepe_kim.classifiers.scoring import Scorer
from crepe_kim.runtime.explanation import Explanation, Phrase
from crepe_kim.text.ngrams import find_ngrams
from crepe_kim.text.words import WordEncoder
from crepe_kim.training.ngram_part import LinearPart

OCCLUDED_WORDS = 500
UNSPACED = "\u0e00-\u0eff\u3000-\u30ff\u3400-\u9fff\uff00-\uffef"
SPACE_BETWEEN_UNSPACED = re.compile(f"(?<=[{UNSPACED}]) (?=[{UNSPACED}])")


class Term(NamedTuple):
    """A share of the score, and the words that it belongs to: none for the bias."""

    words: tuple[int, ...]
    weight: float
    source: str


def explain(scorer: Scorer, text: str, classes: np.ndarray, target: int | None) -> Explanation:
    scored = scorer.score([text])
    target = int(scored.scores.argmax()) if target is None else target
    contrast = np.eye(1, len(classes), target)[0] - 1 / len(classes)
    score = float(scored.scores[0] @ contrast)

    encoder = scorer.engine.encoder
    if isinstance(encoder, WordEncoder):
        tokens = encoder.tokenizer([text])
        words = [word.decode() for word in tokens.values.numpy()]
        weights = scorer.weights
        terms = [*_window_terms(scorer.engine.model, encoder, tokens, weights["cnn"] * contrast)]
        if scorer.linear is not None:
            terms += _ngram_terms(scorer.linear, tokens, weights["ngrams"] * contrast)
    else:
        words, terms = _occlusion_terms(scorer, text, contrast, score)

    phrases: dict[tuple[str, str], float] = defaultdict(float)
    shares = np.zeros(len(words))
    for positions, weight, source in terms:
        if positions and weight:
            phrase = " ".join(words[positions[0] : positions[-1] + 1])
            phrases[SPACE_BETWEEN_UNSPACED.sub("", phrase), source] += weight
            shares[list(positions)] += weight / len(positions)
    ranked = sorted(phrases.items(), key=lambda item: -abs(item[1]))
    return Explanation(
        label=classes.tolist()[target],
        confidence=float(scored.probabilities[0, target]),
        exact=isinstance(encoder, WordEncoder),
        score=score,
        bias=float(sum(term.weight for term in terms if not term.words)),
        phrases=[Phrase(phrase, float(weight), source) for (phrase, source), weight in ranked],
        words=list(zip(words, shares.tolist(), strict=True)),
    )


def _window_terms(
    model: keras.Model, encoder: WordEncoder, tokens: tf.RaggedTensor, contrast: np.ndarray
) -> Iterator[Term]:
    """A filter passes on its best window alone, so its whole contribution belongs there."""
    all_ids = encoder.table.lookup(tokens.values).numpy()
    read = np.flatnonzero(all_ids)[: encoder.max_length].tolist()
    convolutions = [layer for layer in model.layers if isinstance(layer, keras.layers.Conv2D)]
    to_maps = keras.Model(model.input, {layer.name: layer.output for layer in convolutions})
    maps = to_maps(np.append(all_ids[read], 0)[None].astype(np.int32))

    kernel, bias = model.get_layer("logits").get_weights()
    for layer in model.layers:
        if isinstance(layer, keras.layers.Rescaling):
            kernel = kernel * layer.scale
    left_pads = max(layer.kernel_size[0] for layer in convolutions) - 1
    yield Term((), bias @ contrast, "cnn")
    by_branch = np.split(kernel @ contrast, len(convolutions))
    for layer, filter_weights in zip(convolutions, by_branch, strict=True):
        windows = tf.cast(maps[layer.name][0, :, 0], tf.float32).numpy()  # [windows, filters]
        starts = windows.argmax(axis=0) - left_pads
        for start, weight in zip(starts, windows.max(axis=0) * filter_weights, strict=True):
            end = start + layer.kernel_size[0]
            yield Term(tuple(read[max(start, 0) : max(end, 0)]), weight, "cnn")


def _ngram_terms(
    linear: LinearPart, tokens: tf.RaggedTensor, contrast: np.ndarray
) -> Iterator[Term]:
    """An n-gram's term is shared among its occurrences, and goes to the words that they touch."""
    found = find_ngrams(tokens)
    tfidf = linear.encoder.weigh(found, batch=1)
    present = tfidf.indices[:, 1].numpy()
    weights = tfidf.values.numpy() * (tf.gather(linear.kernel, present).numpy() @ contrast)
    term_of = dict(zip(present, weights, strict=True))

    features = linear.encoder.table.lookup(found.keys).numpy()
    occurrences = Counter(features)
    yield Term((), linear.bias @ contrast, "ngrams")
    for feature, first, last in zip(features, found.first.numpy(), found.last.numpy(), strict=True):
        if feature >= 0:
            yield Term(
                tuple(range(first, last + 1)), term_of[feature] / occurrences[feature], "ngrams"
            )


def _occlusion_terms(
    scorer: Scorer, text: str, contrast: np.ndarray, score: float
) -> tuple[list[str], list[Term]]:
    """What the score loses when a word is blanked. Crepe reads a text's end, so the last words."""
    spans = list(re.finditer(r"\S+", text))
    tried = range(len(spans))[-OCCLUDED_WORDS:]
    blanked = [
        text[: spans[n].start()] + " " * len(spans[n][0]) + text[spans[n].end() :] for n in tried
    ]
    without = scorer.score([*blanked, ""]).scores @ contrast
    terms = [Term((n,), score - rest, "occlusion") for n, rest in zip(tried, without, strict=False)]
    return [span[0] for span in spans], [*terms, Term((), without[-1], "occlusion")]
