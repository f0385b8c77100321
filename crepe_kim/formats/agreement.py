"""How often a shrunken model answers as the whole one does."""

import numpy as np

from crepe_kim.runtime.model import NumpyModel
from crepe_kim.runtime.predictor import Predictor

PROBES = 1_000
TELLING_WORDS = 3_000
WORDS_OF_CLASS, OTHER_WORDS = 4, 6


def agreement(first: Predictor, second: Predictor, texts: list[str]) -> float:
    """The share of the texts that get the same answer from both."""
    pairs = zip(first.predict(texts), second.predict(texts), strict=True)
    return sum(bool(one == other) for one, other in pairs) / len(texts)


def made_up_texts(model: NumpyModel, encoder: dict[str, list[str]]) -> list[str]:
    """Stand-ins for real texts, of which a saved model holds none.

    Each has a few words that speak for one class, among others. All are drawn by their frequency.
    """
    rng = np.random.default_rng(0)
    if "vocabulary" not in encoder:
        letters = [*encoder["alphabet"], *" " * (len(encoder["alphabet"]) // 5)]
        return ["".join(rng.choice(letters, 60)) for _ in range(PROBES)]
    words = encoder["vocabulary"]
    frequencies = 1 / np.arange(1, len(words) + 1) ** 1.3  # Zipf's law, as short texts follow it
    chances = model.predict_proba(words[:TELLING_WORDS]) ** 2 * frequencies[:TELLING_WORDS, None]
    chances += 1e-30
    others = rng.choice(len(words), (PROBES, OTHER_WORDS), p=frequencies / frequencies.sum())
    texts = []
    for row, position in enumerate(rng.integers(len(model.classes_), size=PROBES)):
        of_class = chances[:, position] / chances[:, position].sum()
        chosen = [*rng.choice(len(of_class), WORDS_OF_CLASS, p=of_class), *others[row]]
        texts.append(" ".join(words[number] for number in rng.permutation(chosen)))
    return texts
