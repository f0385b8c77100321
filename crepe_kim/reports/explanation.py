"""Why a text got its label."""

from dataclasses import asdict, dataclass
from typing import Any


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

    def to_dict(self) -> dict[str, Any]:
        label = self.label.item() if hasattr(self.label, "item") else self.label  # NumPy's scalars
        return asdict(self) | {"label": label, "words": [list(word) for word in self.words]}
