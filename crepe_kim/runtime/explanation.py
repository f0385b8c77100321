"""Why a text got its label."""

import re
from collections import defaultdict
from collections.abc import Callable
from dataclasses import asdict, dataclass
from typing import Any, NamedTuple

import numpy as np

from .texts import normalize

OCCLUDED_WORDS = 500
UNSPACED = "\u0e00-\u0eff\u3000-\u30ff\u3400-\u9fff\uff00-\uffef"
SPACE_BETWEEN_UNSPACED = re.compile(f"(?<=[{UNSPACED}]) (?=[{UNSPACED}])")


@dataclass(frozen=True)
class Phrase:
    """Some words of a text, and what they add to a label's score.

    Attributes:
        text: The words.
        weight: Positive speaks for the label, and negative against it.
        source: "cnn", "ngrams" or, for an estimate, "occlusion".
    """

    text: str
    weight: float
    source: str


@dataclass(frozen=True)
class Explanation:
    """A label's score for one text, divided among its phrases.

    Attributes:
        label: One of the model's classes.
        confidence: Its probability.
        exact: Whether the phrases' weights and the bias add up to the score.
        score: What is divided.
        bias: The share that belongs to no word.
        phrases: The strongest first.
        words: The text's tokens in order, each with its share of the weights.
        known: Whether the CNN knows any of the tokens.
        answered: False if the model's threshold leaves the text with no label.
    """

    label: str | int | float | bool
    confidence: float
    exact: bool
    score: float
    bias: float
    phrases: list[Phrase]
    words: list[tuple[str, float]]
    known: bool = True
    answered: bool = True

    def to_dict(self) -> dict[str, Any]:
        """Return the attributes as JSON holds them."""
        label = self.label.item() if hasattr(self.label, "item") else self.label  # NumPy's scalars
        return asdict(self) | {"label": label, "words": [list(word) for word in self.words]}


class Term(NamedTuple):
    """A share of a score, and the positions of the words that it belongs to: none for a bias."""

    words: tuple[int, ...]
    weight: float
    source: str


Terms = tuple[list[str], list[Term]]  # a text's words, and the shares of its score


def occlusion_terms(text: str, score_of: Callable[[list[str]], np.ndarray], score: float) -> Terms:
    """Measure what the `score` loses when each of the last words, which Crepe reads, is blank."""
    spans = list(re.finditer(r"\S+", text))
    tried = range(len(spans))[-OCCLUDED_WORDS:]
    blanked = [
        text[: spans[n].start()] + " " * len(spans[n][0]) + text[spans[n].end() :] for n in tried
    ]
    without = score_of([*blanked, ""])
    terms = [Term((n,), score - rest, "occlusion") for n, rest in zip(tried, without, strict=False)]
    return [span[0] for span in spans], [*terms, Term((), without[-1], "occlusion")]


def gather_terms(
    words: list[str], terms: list[Term]
) -> tuple[float, list[Phrase], list[tuple[str, float]]]:
    """Sum the `terms` into the bias, the phrases, and the share of each of the `words`."""
    words = [normalize(word) for word in words]
    phrases: dict[tuple[str, str], float] = defaultdict(float)
    shares = np.zeros(len(words))
    for positions, weight, source in terms:
        if positions and weight:
            phrase = " ".join(words[positions[0] : positions[-1] + 1])
            phrases[SPACE_BETWEEN_UNSPACED.sub("", phrase), source] += weight
            shares[list(positions)] += weight / len(positions)
    ranked = sorted(phrases.items(), key=lambda item: -abs(item[1]))
    return (
        float(sum(term.weight for term in terms if not term.words)),
        [Phrase(phrase, float(weight), source) for (phrase, source), weight in ranked],
        list(zip(words, shares.tolist(), strict=True)),
    )
