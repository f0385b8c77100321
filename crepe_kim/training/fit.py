"""The whole fit. It is stacking: held-out rows weigh the parts, which then learn from all rows."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any, cast

import numpy as np

from crepe_kim.progress import Progress
from crepe_kim.quiet import silenced
from crepe_kim.reports.result import Evaluation
from crepe_kim.runtime.fingerprints import Fingerprints
from crepe_kim.runtime.predictor import Part, Predictor, Record, score_parts
from crepe_kim.training.calibration import HeldOut, calibrate
from crepe_kim.training.ngrams import NgramFitter
from crepe_kim.training.rows.data import SMALL_FILE, TrainingData
from crepe_kim.training.rows.tasks import TrainableTask
from crepe_kim.training.settings import Settings
from crepe_kim.training.teaching import teach, teacher_record

if TYPE_CHECKING:
    from crepe_kim.training.cnn import Cnn

FEW_MISTAKES = 10  # where a target allows a holdout fewer, its promise needs too wide a margin
ROWS_TO_CHECK = 1_000

FitPart = Callable[..., dict[str, Part]]  # takes rows, a `Progress` and `train_cnn`'s options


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
    settings: Settings, data: TrainingData, fit_cnn: FitPart = lambda *_, **__: {}
) -> TrainedModel:
    """Fit a model to the `data`. Without `fit_cnn`, it is the n-gram part alone."""
    progress = Progress(settings.verbose)
    splits = choose_splits(settings, data)  # the given rows, one holdout, or three folds

    def fit_parts(rows: TrainingData, **options: Any) -> dict[str, Part]:
        return fit_cnn(rows, progress, **options) | fit_ngrams(rows)

    with progress:
        teacher = teacher_record(settings, splits, progress)
        *splits, whole = teach(settings, [*splits, data.on_all_rows()], progress)
        with NgramFitter(settings).meanwhile([*splits, whole]) as fit_ngrams:
            if len(splits) == 1:  # the CNN is kept, and only the n-grams learn the held-out rows
                parts = fit_parts(splits[0])
                held = _held_out(parts, splits[0])
                parts |= fit_ngrams(whole)
            else:  # both parts start afresh on all rows
                with silenced():
                    held = HeldOut.pooled(
                        [
                            _held_out(fit_parts(x, is_fold=True, validate=x is splits[0]), x)
                            for x in splits
                        ]
                    )
                parts = fit_parts(whole, curves=held.history)

    trained = _training_sample(parts, data) if settings.class_weight else None
    task, blend, threshold, validation = calibrate(settings, data, held, trained)
    record = _record(settings, data, parts, held, teacher=teacher, threshold=threshold)
    return TrainedModel(
        task=task,
        parts=parts,
        blend=blend,
        record=record,
        fingerprints=Fingerprints.of(data.seen.fingerprinted_texts),
        validation=validation,
    )


def choose_splits(settings: Settings, data: TrainingData) -> list[TrainingData]:
    """Return three folds where a holdout is too small for the blend or a target, else the `data`.

    Folds cannot serve rows in order of time, nor a CNN that validation rows are to stop or slow.
    """
    is_small = settings.ngrams and len(data.texts_to_learn) < SMALL_FILE
    allowed = (data.held_rows_of(x) * (1 - x.share) for x in data.class_targets(settings))
    can_fold = data.is_drawn and not (data.is_ordered or settings.is_steered)
    if can_fold and (is_small or any(mistakes < FEW_MISTAKES for mistakes in allowed)):
        return data.on_all_rows().inner_folds() or [data]
    return [data]


def _held_out(parts: dict[str, Part], split: TrainingData) -> HeldOut:
    scores, known = score_parts(parts, split.held_out.texts, len(split.task.classes))
    return HeldOut(split.held_out, scores, _cnn_record(parts).get("history", {}), known)


def _training_sample(parts: dict[str, Part], data: TrainingData) -> HeldOut:
    sample = data.train.take(np.random.default_rng(0).permutation(len(data.train))[:ROWS_TO_CHECK])
    scores, _ = score_parts(parts, sample.texts, len(data.task.classes))
    return HeldOut(sample, scores)


def _cnn_record(parts: dict[str, Part]) -> dict[str, Any]:
    return cast("Cnn", parts["cnn"]).record if "cnn" in parts else {}


def _record(
    settings: Settings, data: TrainingData, parts: dict[str, Part], held: HeldOut, **fields: Any
) -> Record:
    has_folds = len(held.rows) > len(data.held_out)
    learned = data.on_all_rows() if settings.ngrams or has_folds else data
    uses = {"training": learned.train, "validation": held.rows, "unlabelled": data.unlabelled}
    return Record(
        model=settings.kind,
        settings=settings.portable_settings(),
        seed=data.seed,
        rows={use: len(rows) for use, rows in uses.items() if rows},
        finished=datetime.now(UTC).isoformat(timespec="seconds"),
        **_cnn_record(parts) | fields,
    )
