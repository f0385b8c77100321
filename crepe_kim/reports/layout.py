"""Laying out the report's two drawings: the confusion matrix, and a text with its words marked."""

import unicodedata
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from crepe_kim.reports.result import Evaluation
from crepe_kim.runtime.explanation import Explanation

MOST_CLASSES = 100
MOST_CLASSES_WITH_LARGE_CELLS = 20
MOST_CLASSES_WITH_LEVEL_NAMES = 6
NAME_LENGTH = 34
EXCERPT_LENGTH = 500  # characters

Span = tuple[int, int, float]  # start, end, weight


class Cell(NamedTuple):
    """A cell of the confusion matrix that holds rows."""

    true: int  # a position among the matrix's labels
    predicted: int
    rows: int
    shade: float


@dataclass(frozen=True)
class Matrix:
    """A confusion matrix as it is drawn. Lengths are in pixels, at full size."""

    labels: list[str]
    names: list[str]  # the labels, shortened
    cells: list[Cell]  # those that hold rows
    font_size: int
    cell_width: int
    cell_height: int
    left: int  # the room for the names
    top: int
    has_level_names: bool  # above the columns; else they are turned


def lay_out_matrix(evaluation: Evaluation) -> Matrix:
    """Lay out a confusion matrix. Of too many classes, keep those in the most errors."""
    true, predicted, rows = np.array(evaluation.confusion_cells).T
    size = len(evaluation.labels)
    wrong = np.where(true != predicted, rows, 0)
    errors = np.bincount(true, wrong, size) + np.bincount(predicted, wrong, size)
    kept = np.sort(np.argsort(-errors, kind="stable")[:MOST_CLASSES])
    counts = csr_array((rows, (true, predicted)), (size, size))[kept].toarray()  # [kept, labels]
    # The square root brings out rare confusions.
    shades = np.sqrt(counts / counts.sum(axis=1, keepdims=True).clip(1))[:, kept]
    counts = counts[:, kept]

    labels = [evaluation.labels[position] for position in kept]
    names = [shorten(label, NAME_LENGTH) for label in labels]
    has_large_cells = len(kept) <= MOST_CLASSES_WITH_LARGE_CELLS
    font_size = 13 if has_large_cells else 10
    side = 32 if has_large_cells else 12
    room = round(font_size * max(map(_width, names))) + 8
    has_level_names = len(kept) <= MOST_CLASSES_WITH_LEVEL_NAMES and room <= 90
    return Matrix(
        labels=labels,
        names=names,
        cells=[Cell(i, j, int(counts[i, j]), float(shades[i, j])) for i, j in np.argwhere(counts)],
        font_size=font_size,
        cell_width=max(room, 64) if has_level_names else round(side * 1.1),
        cell_height=side,
        left=room,
        top=22 if has_level_names else room,
        has_level_names=has_level_names,
    )


def shorten(name: str, length: int) -> str:
    """Cut the middle out of a long `name`, because long labels often share their start."""
    half = length // 2
    return name if len(name) <= length else f"{name[: half - 1]}…{name[-half:]}"


def _width(name: str) -> float:
    """Guess a name's width generously, in units of the font's size."""
    return sum(map(_character_width, name))


def _character_width(character: str) -> float:
    if unicodedata.east_asian_width(character) in "WF":  # wide, or full-width
        return 1.0
    return 0.75 if character.isupper() else 0.57


class Piece(NamedTuple):
    """A stretch of a text, and how strongly it is marked."""

    text: str
    strength: float = 0.0  # from -1, the most against the label, to 1, the most for it


def highlight(text: str, explanation: Explanation) -> list[Piece]:
    """Cut a `text`, or its part around the heaviest word, into pieces marked by their weight."""
    spans = _locate(explanation.words, text)
    if spans is None:  # the tokenizer rewrote the text, so show what the model read
        text, spans = _join(explanation.words)
    peak, _, heaviest = max(spans, key=lambda span: abs(span[2]), default=(0, 0, 0.0))
    first = 0
    if heaviest:  # centre the excerpt on it, as far as the text's ends allow
        first = max(min(peak - EXCERPT_LENGTH // 2, len(text) - EXCERPT_LENGTH), 0)
    last = first + EXCERPT_LENGTH

    pieces = [Piece("… " if first else "")]
    done = first
    for start, end, weight in spans:
        start = max(start, first)
        end = min(end, last)
        if weight and start < end:
            pieces += [Piece(text[done:start]), Piece(text[start:end], weight / abs(heaviest))]
            done = end
    pieces += [Piece(text[done:last]), Piece(" …" if last < len(text) else "")]
    return [piece for piece in pieces if piece.text]


def _locate(words: list[tuple[str, float]], text: str) -> list[Span] | None:
    """Find the `words` in the `text`, in order, or return None if one is not there."""
    lowered = text.lower()
    if len(lowered) != len(text):  # as with İ; positions in one are not positions in the other
        return None
    spans = []
    end = 0
    for word, weight in words:
        start = lowered.find(word.lower(), end)
        if start < 0:
            return None
        end = start + len(word)
        spans.append((start, end, weight))
    return spans


def _join(words: list[tuple[str, float]]) -> tuple[str, list[Span]]:
    """Join the `words` with spaces, and return that text and where each word is in it."""
    spans = []
    start = 0
    for word, weight in words:
        spans.append((start, start + len(word), weight))
        start += len(word) + 1
    return " ".join(word for word, _ in words), spans
