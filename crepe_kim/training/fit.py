"""The whole fit. It is stacking: the parts are fitted, and held-out rows weigh them."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any, cast

import numpy as np

from crepe_kim.progress import Progress
from crepe_kim.quiet import silenced
from crepe_kim.reports.result import Evaluation
from crepe_kim.runtime.fingerprints import Fingerprints
from crepe_kim.runtime.parts import Part
from crepe_kim.runtime.predictor import Predictor, Record
from crepe_kim.training.calibration.held_out import ScoredRows, calibrate
from crepe_kim.training.part_fitter import PartFitter
from crepe_kim.training.pseudo_labels import teach, teacher_record
from crepe_kim.training.rows.data import SMALL_FILE, TrainingData
from crepe_kim.training.rows.tasks import TrainableTask
from crepe_kim.training.settings import Settings

if TYPE_CHECKING:
    from crepe_kim.training.cnn.part import Cnn

FEW_MISTAKES = 10  # where a target allows a holdout fewer, its promise needs too wide a margin
ROWS_TO_CHECK = 1_000  # training rows, on which the blend must still tell the classes apart

Parts = dict[str, Part]


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class TrainedModel(Predictor):
    """What a fit returns: a predictor that keeps any Keras network and its validation scores."""

    task: TrainableTask
    validation: Evaluation | None = None

    @property
    def cnn(self) -> "Cnn":
        """The part that holds the Keras network."""
        return cast("Cnn", self.parts["cnn"])


def fit_model(
    settings: Settings, data: TrainingData, fitters: Sequence[PartFitter]
) -> TrainedModel:
    """Fit a model.

    Args:
        settings: A classifier's.
        data: The rows, as `prepare_fit` leaves them.
        fitters: One for each of the model's parts.

    Returns:
        The parts, with the blend and the thresholds that held-out rows chose for them.
    """
    splits = choose_splits(settings, data)  # one holdout, or three folds
    with Progress(settings.verbose) as progress, ExitStack() as background:
        teacher = teacher_record(settings, splits, progress)
        all_rows = data.on_all_rows()
        # A teacher labels each one's unlabelled texts. Without a teacher, nothing changes.
        *splits, all_rows = teach(settings, [*splits, all_rows], progress)
        for fitter in fitters:
            background.enter_context(fitter.fit_in_background([*splits, all_rows]))
        if len(splits) == 1:
            parts, held = _fit_with_holdout(fitters, splits[0], all_rows, progress)
        else:
            parts, held = _fit_with_folds(fitters, splits, all_rows, progress)

    # Class weights give the blend offsets, which could drown the parts' scores.
    trained = _score_training_sample(parts, data) if settings.class_weight else None
    calibration = calibrate(settings, data, held, trained)

    # The record counts the rows that any part was trained on.
    learned_all_rows = len(splits) > 1 or any(fitter.is_quick for fitter in fitters)
    fields: dict[str, Any] = {
        "rows": _count_rows(data.on_all_rows() if learned_all_rows else data, held),
        "columns": {"text": list(data.text_columns)} if data.text_columns else None,
        "teacher": teacher,
        "threshold": calibration.threshold,
        "certainty": asdict(calibration.certainty) if calibration.certainty else None,
        "validated_on_suggested": "validation" in data.suggested,
    }
    for fitter in fitters:
        fields |= fitter.record(parts[fitter.name])
    record = Record(
        model=settings.kind,
        settings=settings.portable_settings(),
        seed=data.seed,
        finished=datetime.now(UTC).isoformat(timespec="seconds"),
        **fields,
    )
    return TrainedModel(
        task=calibration.task,
        parts=parts,
        blend=calibration.blend,
        record=record,
        fingerprints=Fingerprints.of(data.seen.fingerprinted_texts),
        validation=calibration.validation,
    )


def choose_splits(settings: Settings, data: TrainingData) -> list[TrainingData]:
    """Return three folds where a holdout is too small for the blend or a target, or the `data`."""
    # Folds cannot serve rows in order of time, nor a CNN that validation rows are to stop or slow.
    if not data.validation_was_drawn or data.is_ordered or settings.stops_on_validation:
        return [data]
    is_small = settings.ngrams and data.workload(settings).rows < SMALL_FILE
    has_strict_target = any(
        data.held_rows_of(target) * (1 - target.share) < FEW_MISTAKES
        for target in data.class_targets(settings)
    )
    if is_small or has_strict_target:
        return data.on_all_rows().inner_folds() or [data]
    return [data]


def _fit_with_holdout(
    fitters: Sequence[PartFitter], split: TrainingData, all_rows: TrainingData, progress: Progress
) -> tuple[Parts, ScoredRows]:
    """Fit the parts and score the held-out rows. Then the quick parts learn those rows too."""
    parts = {fitter.name: fitter.fit(split, progress) for fitter in fitters}
    held = ScoredRows.by(parts, split.held_out, split.task)
    if split.validation_was_drawn:  # validation rows that were given apart are never trained on
        for fitter in fitters:
            if fitter.is_quick:
                parts[fitter.name] = fitter.fit(all_rows, progress)
    return parts, held


def _fit_with_folds(
    fitters: Sequence[PartFitter],
    folds: list[TrainingData],
    all_rows: TrainingData,
    progress: Progress,
) -> tuple[Parts, ScoredRows]:
    """Score each row by parts that were fitted without it. Then all parts start afresh."""
    scored = []
    with silenced():  # the last fit says the same
        for fold in folds:
            parts = {fitter.name: fitter.fit(fold, progress, is_fold=True) for fitter in fitters}
            scored.append(ScoredRows.by(parts, fold.held_out, fold.task))
    parts = {fitter.name: fitter.fit(all_rows, progress) for fitter in fitters}
    return parts, ScoredRows.pooled(scored)


def _score_training_sample(parts: Parts, data: TrainingData) -> ScoredRows:
    order = np.random.default_rng(0).permutation(len(data.train))
    return ScoredRows.by(parts, data.train.take(order[:ROWS_TO_CHECK]), data.task)


def _count_rows(learned: TrainingData, held: ScoredRows) -> dict[str, int]:
    uses = {"training": learned.train, "validation": held.rows, "unlabelled": learned.unlabelled}
    return {use: len(rows) for use, rows in uses.items() if rows}
