"""A text cut into pieces, each as strongly marked as its words weigh."""

from typing import NamedTuple

from crepe_kim.runtime.explanation import Explanation

EXCERPT_LENGTH = 500  # characters

Span = tuple[int, int, float]  # start, end, weight


class Piece(NamedTuple):
    text: str
    strength: float = 0.0  # from -1, the most against the label, to 1, the most for it


def highlight(text: str, explanation: Explanation) -> list[Piece]:
    """Of a long text, only the part around its heaviest word."""
    spans = _locate(explanation.words, text)
    if spans is None:  # the tokenizer rewrote the text, so show what the model read
        text, spans = _join(explanation.words)
    peak, _, heaviest = max(spans, key=lambda span: abs(span[2]), default=(0, 0, 0.0))
    first = max(min(peak - EXCERPT_LENGTH // 2, len(text) - EXCERPT_LENGTH), 0) if heaviest else 0
    last = first + EXCERPT_LENGTH

    pieces, done = [Piece("… " if first else "")], first
    for start, end, weight in spans:
        start, end = max(start, first), min(end, last)
        if weight and start < end:
            pieces += [Piece(text[done:start]), Piece(text[start:end], weight / abs(heaviest))]
            done = end
    pieces += [Piece(text[done:last]), Piece(" …" if last < len(text) else "")]
    return [piece for piece in pieces if piece.text]


def _locate(words: list[tuple[str, float]], text: str) -> list[Span] | None:
    lowered = text.lower()
    if len(lowered) != len(text):  # as with İ; positions in one are not positions in the other
        return None
    spans, end = [], 0
    for word, weight in words:
        start = lowered.find(word.lower(), end)
        if start < 0:
            return None
        end = start + len(word)
        spans.append((start, end, weight))
    return spans


def _join(words: list[tuple[str, float]]) -> tuple[str, list[Span]]:
    spans, start = [], 0
    for word, weight in words:
        spans.append((start, start + len(word), weight))
        start += len(word) + 1
    return " ".join(word for word, _ in words), spans
