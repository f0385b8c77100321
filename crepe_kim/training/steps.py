"""From an untrained model to a trained one, step by step."""

import gc
from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime

import keras
import numpy as np
import tensorflow as tf

from crepe_kim.models.heads import with_head
from crepe_kim.quiet import RETRACING, not_logging, unspoken
from crepe_kim.reports.evaluation import evaluate_predictions
from crepe_kim.runtime.predictor import Blend
from crepe_kim.runtime.texts import are_among, fingerprints
from crepe_kim.training.architectures import Architecture
from crepe_kim.training.checkpoint import Checkpoint
from crepe_kim.training.data import TrainingData
from crepe_kim.training.fit import fit_network
from crepe_kim.training.ngram_fits import NgramFits
from crepe_kim.training.parts.cnn import CnnPart
from crepe_kim.training.progress import Progress
from crepe_kim.training.rehearsals import HeldOutScores, folds_of, pooled, rehearse, unwatched
from crepe_kim.training.settings import Settings
from crepe_kim.training.teaching import Labeller, embed_once, teacher_record
from crepe_kim.training.trained import Parts, TrainedModel

LAST_EPOCHS = 0.5  # the CNN's epochs on all rows, as a share of those before
ON_ALL_ROWS = "epochs_on_all_rows"  # how the record names them


def train_model(
    model: TrainedModel,
    settings: Settings,
    data: TrainingData,
    *,
    first_epoch: int = 0,
    last_epoch: int | None = None,
    callbacks: Sequence[keras.callbacks.Callback] = (),
    checkpoint: Checkpoint | None = None,
) -> TrainedModel:
    """The network of `model` is trained in place, and the result holds it."""
    cnn, teacher = model.on_engine(settings.engine).parts.cnn, settings.open_teacher()
    epochs = settings.epochs_for(data)
    # A small file's validation rows are too few to weigh the parts, and too many to spare.
    is_whole_fit = data.held_out_of_training and (last_epoch or epochs) >= epochs
    is_small = is_whole_fit and data.is_small and bool(settings.ngrams)
    trains_on = is_small or (is_whole_fit and teacher is not None)
    ngrams = NgramFits(settings)

    with Progress(settings.verbose) as progress, not_logging(tf.get_logger(), RETRACING):
        stages = [data, data.on_all_rows()] if data.held_out_of_training else [data]
        stages = _taught(cnn.architecture, settings, stages, ngrams, progress)
        if teacher:
            model = model.with_record(teacher=teacher_record(teacher, data))
        out_of_fold = []
        if is_small and not (teacher and data.unlabelled):
            rehearsals = rehearse(
                cnn.architecture, settings, data, folds_of(data), ngrams, progress
            )
            out_of_fold = [rehearsal.scores for rehearsal in rehearsals]
            del rehearsals
            gc.collect()  # their graphs refer to one another, and hold a hundred megabytes

        with ngrams.meanwhile(stages, checkpoint):
            outcome = fit_network(
                cnn,
                stages[0],
                settings,
                epochs=epochs,
                first_epoch=first_epoch,
                last_epoch=last_epoch,
                callbacks=callbacks,
                checkpoint=checkpoint,
                progress=progress,
                prefers_later=trains_on,
            )
        cnn.architecture.review(cnn.model, cnn.encoder, data.train.texts)
        model = replace(model, parts=Parts({"cnn": _on_one_device(cnn, model, settings)}))
        progress.begin("Joining the parts")
        model = ngrams.added_to(model, stages[0], checkpoint)
        model = _validated(model, settings, data, out_of_fold)

        # Last, so that no score above comes from a part that has seen its rows.
        if data.held_out_of_training:
            epochs_run = len(outcome.history["loss"]) if trains_on else 0
            model = _on_all_rows(
                model, settings, stages[1], epochs_run, ngrams, checkpoint, progress
            )
            if settings.ngrams or ON_ALL_ROWS in model.record.resolved:
                rows = len(data.on_all_rows().train.texts)
                model = model.with_record(rows=model.record.rows | {"training": rows})

    return model.with_record(
        history=outcome.history,
        best_epoch=outcome.kept_epoch,
        finished=datetime.now(UTC).isoformat(timespec="seconds"),
    )


def taught_data(model: TrainedModel, settings: Settings, data: TrainingData) -> TrainingData:
    """With the unlabelled texts among the training rows, for several fits to share."""
    with Progress(settings.verbose) as progress:
        ngrams = NgramFits(settings)
        return _taught(model.parts.cnn.architecture, settings, [data], ngrams, progress)[0]


def _taught(
    architecture: Architecture,
    settings: Settings,
    stages: list[TrainingData],
    ngrams: NgramFits,
    progress: Progress,
) -> list[TrainingData]:
    """Each stage with any unlabelled texts among its rows. The first weighs the teacher."""
    data = stages[0]
    if (teacher := settings.open_teacher()) is None:
        return stages
    embed_once(teacher, data, progress)
    if not data.unlabelled:
        return stages
    splits = folds_of(data) if data.is_small or data.validation is None else []
    splits = splits or [(data.train, data.validation or data.train.take(np.arange(0)))]
    rehearsals = rehearse(architecture, settings, data, splits, ngrams, progress)
    progress.begin("Weighing the teacher")
    return Labeller.fit(teacher, data, rehearsals).with_taught_rows(stages, progress)


def _on_one_device(cnn: CnnPart, model: TrainedModel, settings: Settings) -> CnnPart:
    """Prediction and export need one copy of the weights."""
    if not settings.mirrored:
        return cnn
    single = with_head(cnn.architecture.build(model.record.architecture), model.task.activation)
    single.set_weights(cnn.model.get_weights())
    return replace(cnn, model=single)


def _validated(
    model: TrainedModel, settings: Settings, data: TrainingData, out_of_fold: list[HeldOutScores]
) -> TrainedModel:
    """With the blend and thresholds that held-out rows choose, and its score on validation rows."""
    task, held = data.task, data.held_out
    parts, known = model.parts.score(held.texts, once=True)
    evidence = pooled([HeldOutScores(held, parts), *out_of_fold])

    blend = Blend()
    if len(parts) > 1 or task.needs_calibration or settings.target_accuracy:
        inside = evidence.take(task.rows_in_scope(evidence.examples.targets))
        examples = data.weighted(inside.examples, settings.class_weight)
        examples = replace(examples, weights=examples.weights_or_ones * examples.shares)
        blend = task.fit_blend(inside.parts, examples, task.counts(data.train.targets))
    model = replace(model, task=task, blend=blend)

    texts, shown = evidence.examples.texts, data.rows_to_score()
    predictions = model.predictions(texts, evidence.parts, np.ones(len(texts), bool))
    examples = data.in_proportion(evidence.examples)
    task, threshold = task.fit_thresholds(predictions, examples, settings.target_accuracy, shown)
    model = replace(model, task=task, validation=None).with_record(threshold=threshold)
    if data.validation is None:
        return model

    scored = HeldOutScores(held, parts).take(shown)
    texts = scored.examples.texts
    # An earlier call of `train` may have ended with epochs on the validation rows.
    is_learned = ON_ALL_ROWS in model.record.resolved
    scores = evaluate_predictions(
        model.predictions(texts, scored.parts, known[shown]),
        texts,
        task.labels_of(scored.examples.targets),
        used_for_selection=True,
        was_trained_on=are_among(texts, np.sort(fingerprints(data.train.texts))) | is_learned,
        groups=scored.examples.groups,
    )
    return replace(model, validation=scores)


def _on_all_rows(
    model: TrainedModel,
    settings: Settings,
    data: TrainingData,
    epochs_run: int,
    ngrams: NgramFits,
    checkpoint: Checkpoint | None,
    progress: Progress,
) -> TrainedModel:
    """Once it has learned the validation rows too. With no `epochs_run`, the CNN stays as it is."""
    # More epochs make the CNN surer, and would spoil a threshold that was chosen for it.
    if epochs_run and not settings.target_accuracy and data.out_of_scope is None:
        model = _trained_on(model, settings, data, epochs_run, progress)
    progress.begin("Learning from all rows")
    return ngrams.added_to(model, data, checkpoint)


def _trained_on(
    model: TrainedModel, settings: Settings, data: TrainingData, epochs_run: int, progress: Progress
) -> TrainedModel:
    """After more epochs, at a rate that falls to nothing."""
    falling = unwatched(settings, schedule="linear", warmup_fraction=0.0)
    epochs, title = max(round(LAST_EPOCHS * epochs_run), 1), "Learning from all rows"
    with unspoken():
        fit_network(model.parts.cnn, data, falling, epochs=epochs, progress=progress, title=title)
    if model.record.vectors is None and settings.teacher is None:
        model = replace(model, blend=model.task.discounted(model.blend))
    return model.with_record(resolved=model.record.resolved | {ON_ALL_ROWS: epochs})
