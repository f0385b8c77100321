"""The rows of a pile that are most worth labelling next."""

import os
import warnings
from dataclasses import dataclass, field, replace
from numbers import Integral
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from crepe_kim.errors import DataWarning, InputError
from crepe_kim.experiments.labelling.clusters import central_texts
from crepe_kim.progress import Progress
from crepe_kim.reports.drift import Certainty, Drift, check_drift
from crepe_kim.runtime.predictor import Predictor
from crepe_kim.runtime.texts import Texts, as_texts
from crepe_kim.storage import StrPath
from crepe_kim.training.rows.relations import relate
from crepe_kim.training.rows.scoring import ROWS_AT_ONCE, was_trained_on
from crepe_kim.training.rows.table import Rows
from crepe_kim.training.teachers.opening import TeacherSource, open_teacher
from crepe_kim.wording import counted

if TYPE_CHECKING:
    from crepe_kim.classifiers.base import TextClassifier

SURE = 0.7  # the confidence below which a text is doubtful
LEAST_DOUBTFUL = 3  # texts for each one that is asked for


@dataclass(frozen=True)
class Suggestions:
    """The rows to label next, the largest cluster first.

    Attributes:
        rows: Their positions in the pile, from 0.
        texts: Their texts.
        stands_for: How many of the pile's texts are in the cluster of each. None for random rows.
        guesses: The model's likeliest label, or list of labels, for each. None without a model,
            and for random rows, because a guess would sway whoever labels a test.
        drift: With a model, whether it is less sure of the pile than of its validation rows.
    """

    rows: list[int]
    texts: list[str] = field(repr=False)
    stands_for: list[int] | None = None
    guesses: list[Any] | None = None
    drift: Drift | None = None


def suggest(
    pile: Texts,
    count: int,
    model: "TextClassifier | Predictor | StrPath | None" = None,
    labelled: Texts | None = None,
    teacher: TeacherSource | None = None,
    *,
    held_out: Texts | None = None,
    random: bool = False,
    random_state: int = 0,
    verbose: int = 0,
) -> Suggestions:
    """Choose the texts to label next: the one nearest the centre of each cluster.

    Such texts are unlike the rest, so a score on them is no estimate. Validate and test on
    `random` ones.

    Args:
        pile: A list, array or Series of strings. Of a text's copies, only the first is chosen.
        count: How many to choose.
        model: A fitted classifier, a loaded model, or the folder of a saved one. Only the texts
            that it doubts are then clustered.
        labelled: Texts that have a label. They, their copies and their clusters are avoided.
        teacher: A sentence encoder, whose embeddings are clustered in place of TF-IDF.
        held_out: Validation and test texts. They and their relatives are left out, but they
            teach a model nothing, so their clusters are not avoided.
        random: Whether to draw the texts at random instead, for a fair test.
        random_state: The seed.
        verbose: 1 shows a progress bar.

    Returns:
        The rows, and with a model its guesses and whether its confidence has fallen.

    >>> pile = ["card lost", "parcel late", "lost card, help", "Card lost!", "parcel very late"]
    >>> chosen = suggest(pile, 2)
    >>> chosen.texts, chosen.stands_for
    (['card lost', 'parcel late'], [3, 2])
    """
    if not isinstance(count, Integral) or count < 1:
        raise InputError(f"count cannot be {count!r}; give a whole number, such as 200.")
    predictor = None if model is None else _as_predictor(model)
    with Progress(verbose) as progress:
        progress.begin("Looking for copies")
        rows, known, held = _related_rows(pile, labelled, held_out)
        copies = np.bincount(rows.copy_ids)
        rows = rows.take(np.unique(rows.first_copies()))
        rows = rows.where(np.array([bool(text.strip()) for text in rows.texts], bool))
        is_taken = np.isin(rows.copy_ids, known.copy_ids) | rows.have_relatives_in(held)
        if random:  # a relative in training would spoil a test row
            is_taken |= rows.have_relatives_in(known)

        drift = None
        if predictor is not None:
            is_seen = was_trained_on(predictor, rows.texts)
            confidence, answered = _certainty(predictor, rows.texts, progress)
            drift = _drift(predictor, rows, confidence, answered, ~is_seen)
            # A model that had unlabelled texts cannot tell them from those with a label.
            if random or not predictor.record.rows.get("unlabelled"):
                is_taken |= is_seen
            if not random:
                is_taken |= ~_are_doubtful(confidence, answered, is_taken, count)
                known = known.where(~was_trained_on(predictor, known.texts))  # doubt knows the rest
        rows = rows.where(~is_taken)
        if not rows:
            raise InputError(
                "Every text of the pile is blank, labelled or trained on; give a pile of new texts."
            )

        if random:
            drawn = np.random.default_rng(random_state).permutation(len(rows))[:count]
            return _as_suggestions(rows.take(drawn), count, drift)
        encoder = None if teacher is None else open_teacher(teacher)
        if encoder is not None:
            encoder.check_coverage(rows.texts)
        centres, sizes = central_texts(
            rows.texts,
            copies[rows.copy_ids],
            count,
            labelled=known.texts,
            teacher=encoder,
            seed=random_state,
            progress=progress,
        )
    chosen = _as_suggestions(rows.take(centres), count, drift)
    guesses = None if predictor is None else _guesses(predictor, chosen.texts)
    return replace(chosen, stands_for=sizes.tolist(), guesses=guesses)


def _as_predictor(model: "TextClassifier | Predictor | StrPath") -> Predictor:
    if isinstance(model, str | os.PathLike):
        from crepe_kim.formats.saving import read_model  # it may need TensorFlow

        return read_model(Path(model).expanduser())
    trained = getattr(model, "trained_", model)
    if not isinstance(trained, Predictor):
        raise InputError(f"model cannot be {model!r:.60}; give a fitted classifier or its folder.")
    return trained


def _related_rows(*lists: Texts | None) -> list[Rows]:
    """Return each of some lists of texts as a selection of one table, which knows relatives."""
    parts = [[] if texts is None else as_texts(texts) for texts in lists]
    texts = [text for part in parts for text in part]
    if not any(map(str.strip, parts[0])):
        raise InputError("The pile has no text; give the texts that you could label.")
    table = Rows(
        texts, positions=np.arange(len(texts)), relations=relate(texts, None, by_text=True)
    )
    part_of = np.repeat(np.arange(len(parts)), list(map(len, parts)))
    return [table.where(part_of == number) for number in range(len(parts))]


def _certainty(
    model: Predictor, texts: list[str], progress: Progress
) -> tuple[np.ndarray, np.ndarray]:
    """Return the `model`'s confidence in each of the `texts`, and whether it answers it."""
    progress.begin("The model is reading", len(texts))
    confidence = np.empty(len(texts))
    answered = np.empty(len(texts), bool)
    for start in range(0, len(texts), ROWS_AT_ONCE):
        chunk = slice(start, start + ROWS_AT_ONCE)
        predictions = model.score_texts(texts[chunk])
        confidence[chunk] = predictions.confidence
        answered[chunk] = predictions.answered
        progress.advance(len(predictions.scores))
    return confidence, answered


def _drift(
    model: Predictor, rows: Rows, confidence: np.ndarray, answered: np.ndarray, is_new: np.ndarray
) -> Drift:
    if not is_new.any():
        return check_drift(model, None)
    threshold = model.task.min_confidence
    pile = Certainty.of(confidence[is_new], answered[is_new], rows.group_ids[is_new], threshold)
    return check_drift(model, pile)


def _are_doubtful(
    confidence: np.ndarray, answered: np.ndarray, is_taken: np.ndarray, count: int
) -> np.ndarray:
    """Mark the texts that get no answer or an unsure one, and always enough of the least sure."""
    is_doubtful = (confidence < SURE) | ~answered
    least_sure_first = np.lexsort([confidence, is_taken])
    is_doubtful[least_sure_first[: LEAST_DOUBTFUL * count]] = True
    return is_doubtful


def _guesses(model: Predictor, texts: list[str]) -> list[Any]:
    """Return the `model`'s answer to each of the `texts`, even where it would withhold it."""
    labels = model.task.labels(model.score_texts(texts).scores, np.ones(len(texts), bool))
    return labels if isinstance(labels, list) else labels.tolist()


def _as_suggestions(rows: Rows, count: int, drift: Drift | None) -> Suggestions:
    if len(rows) < count:
        message = f"The pile has only {counted(len(rows), 'distinct text')} left to label."
        warnings.warn(message, DataWarning, stacklevel=3)
    assert rows.positions is not None
    return Suggestions(rows.positions.tolist(), rows.texts, drift=drift)
