"""Scoring a model on labelled rows, and saying which of them it was trained on."""

import warnings
from collections.abc import Iterable
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from crepe_kim.errors import DataWarning
from crepe_kim.reports.evaluation import SCORERS, Labels
from crepe_kim.reports.result import Evaluation
from crepe_kim.runtime.fingerprints import digests, words_of
from crepe_kim.runtime.predictor import Predictor
from crepe_kim.runtime.texts import Texts, as_texts

if TYPE_CHECKING:  # a saved model is scored without the slow imports that rows need
    from crepe_kim.training.rows.data import TrainingData

ROWS_AT_ONCE = 4_096
Chunk = tuple[Texts, Labels] | tuple[Texts, Labels, Iterable[Any] | None]  # and groups


def was_trained_on(
    model: Predictor, texts: list[str], data: "TrainingData | None" = None
) -> np.ndarray:
    """Say whether a model was trained or validated on each text, or on a relative of it.

    Args:
        model: Any trained model. It knows a text again by its wording alone.
        texts: The texts.
        data: The rows of its fit, if the `texts` are their test rows. Shared passages and groups
            then count too.

    Returns:
        A mask of the texts.
    """
    is_known = model.fingerprints.match(texts)
    if data is None:
        return is_known
    return is_known | data.is_related_test_row


def unchecked_note(*, has_groups: bool) -> str:
    """Return a sentence on what `was_trained_on` cannot see without the rows of the fit."""
    groups = "whether these groups were in training, " if has_groups else ""
    return (
        f"A saved model knows only whole texts, so it could not check {groups}whether a row "
        "quotes a training text, or whether it repeats a standing message."
    )


def evaluate(model: Predictor, chunks: Iterable[Chunk]) -> Evaluation:
    """Score a model on a stream of labelled rows, holding one chunk at a time.

    Args:
        model: Any trained model.
        chunks: Texts, their true labels and perhaps their groups, which widen the intervals.

    Returns:
        The scores. If the model was trained on some of the rows, a `DataWarning` says how many,
        and gives the score on the others.
    """
    scorer = SCORERS[model.task.name](model.task)
    for texts, labels, *groups in chunks:
        texts = as_texts(texts)
        group_ids = _group_ids(texts, *groups)
        is_seen = was_trained_on(model, texts)
        scorer.add(model.score_texts(texts), texts, labels, is_seen, group_ids)
    evaluation = scorer.result(used_for_selection=False)
    if evaluation.overlap_note:
        warnings.warn(evaluation.overlap_note, DataWarning, stacklevel=2)
    return evaluation


def _group_ids(texts: list[str], groups: Iterable[Any] | None = None) -> np.ndarray:
    """Number rows by their group, or else by their words, alike in every chunk."""
    names = [None] * len(texts) if groups is None else groups
    return digests(
        " ".join(words_of(text)) if name is None or name == "" else f"\n{name}"
        for text, name in zip(texts, names, strict=True)
    )


def score_test_rows(model: Predictor, data: "TrainingData") -> Evaluation:
    """Score a `model` on the test rows of the `data` that it was fitted on."""
    scorer = SCORERS[model.task.name](model.task)
    is_seen = was_trained_on(model, data.test.texts, data)
    for start in range(0, len(data.test), ROWS_AT_ONCE):
        chunk = np.arange(start, min(start + ROWS_AT_ONCE, len(data.test)))
        rows = data.test.take(chunk)
        assert rows.labels is not None
        predictions = model.score_texts(rows.texts)
        scorer.add(predictions, rows.texts, rows.labels.tolist(), is_seen[chunk], rows.group_ids)
    evaluation = scorer.result(used_for_selection=False)
    if "test" in data.suggested:
        evaluation = replace(evaluation, are_suggested=True)
    # Rows that mostly have relatives count as no fair test, but the latest rows always are one.
    if data.test.times is not None:
        return replace(evaluation, used_for_selection=False, are_latest=True)
    return evaluation
