"""Why a text got its label."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable
from dataclasses import asdict, dataclass
from typing import Any, NamedTuple

import numpy as np

OCCLUDED_WORDS = 500
UNSPACED = "\u0e00-\u0eff\u3000-\u30ff\u3400-\u9fff\uff00-\uffef"
SPACE_BETWEEN_UNSPACED = re.compile(f"(?<=[{UNSPACED}]) (?=[{UNSPACED}])")


@dataclass(frozen=True)
class Phrase:
    text: str
    weight: float  # positive speaks for the label, negative against it
    source: str  # "cnn", "ngrams" or, for an estimate, "occlusion"


@dataclass(frozen=True)
class Explanation:
    label: Any  # one of the model's classes
    confidence: float
    exact: bool  # the phrases' weights and the bias add up to the score
    score: float
    bias: float
    phrases: list[Phrase]  # by falling absolute weight
    words: list[tuple[str, float]]  # the text's tokens in order, with their share of the weights
    known: bool = True  # whether the CNN knows any of the text's tokens

    def to_dict(self) -> dict[str, Any]:
        label = self.label.item() if hasattr(self.label, "item") else self.label  # NumPy's scalars
        return asdict(self) | {"label": label, "words": [list(word) for word in self.words]}


class Term(NamedTuple):
    """A share of a score, and the positions of the words that it belongs to: none for a bias."""

    words: tuple[int, ...]
    weight: float
    source: str


def occlusion_terms(
    text: str, score_of: Callable[[list[str]], np.ndarray], score: float
) -> tuple[list[str], list[Term]]:
    """What the score loses when a word is blanked. Crepe reads a text's end, so the last words."""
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
    """The bias, the phrases, and each word's share."""
    words = [unicodedata.normalize("NFC", word) for word in words]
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
