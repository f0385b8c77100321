"""From rows to a trained model: the network is built, it trains, and the other parts join it."""

import logging
from collections.abc import Sequence
from dataclasses import asdict, replace
from datetime import UTC, datetime

import keras
import numpy as np

from crepe_kim.models.heads import output_layer, with_head
from crepe_kim.reports.evaluation import evaluate_predictions
from crepe_kim.runtime.predictor import Blend, Record
from crepe_kim.runtime.texts import fingerprints
from crepe_kim.training.architectures import Architecture
from crepe_kim.training.checkpoint import Checkpoint
from crepe_kim.training.data import TrainingData
from crepe_kim.training.devices import placement, refuse_forked_child
from crepe_kim.training.examples import Examples
from crepe_kim.training.fit import fit_network
from crepe_kim.training.parts.cnn import CnnPart
from crepe_kim.training.parts.ngrams import NgramPart
from crepe_kim.training.progress import Progress
from crepe_kim.training.recipe import rate_recipe
from crepe_kim.training.settings import Settings
from crepe_kim.training.trained import Parts, TrainedModel

log = logging.getLogger(__name__)


def epochs_for(architecture: Architecture, settings: Settings, data: TrainingData) -> int:
    return int(settings.epochs or architecture.default_epochs(settings, data))


def untrained_model(
    architecture: Architecture, settings: Settings, data: TrainingData
) -> TrainedModel:
    refuse_forked_child()
    design = architecture.design(settings, data)
    with placement(mirrored=bool(settings.mirrored)):
        network = with_head(
            architecture.build(design.arguments, **design.start), data.task.activation
        )
        data.task.start(output_layer(network), data.train.targets)
    encoder = architecture.fit_encoder(design.encoder, network, data.train.texts)

    known = {"training": data.train, "validation": data.validation}
    texts = {name: rows.texts for name, rows in known.items() if rows is not None}
    epochs = epochs_for(architecture, settings, data)
    record = Record(
        model=architecture.kind,
        network=architecture.own_name,
        settings=settings.portable_settings(),
        resolved=design.resolved
        | asdict(rate_recipe(settings))
        | {"epochs": epochs, "random_state": data.seed},
        architecture=design.arguments,
        seed=data.seed,
        vectors=design.vectors,
        rows={name: len(found) for name, found in texts.items()},
    )
    return TrainedModel(
        task=data.task,
        parts=Parts({"cnn": CnnPart(architecture, network, encoder, settings.engine)}),
        blend=Blend(),
        record=record,
        seen=np.unique(fingerprints(text for found in texts.values() for text in found)),
    )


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
    cnn = model.on_engine(settings.engine).parts.cnn
    with Progress(settings.verbose) as progress:
        outcome = fit_network(
            cnn,
            data,
            settings,
            epochs=epochs_for(cnn.architecture, settings, data),
            first_epoch=first_epoch,
            last_epoch=last_epoch,
            callbacks=callbacks,
            checkpoint=checkpoint,
            progress=progress,
        )
        if settings.mirrored:  # prediction and export need one copy of the weights
            single = with_head(
                cnn.architecture.build(model.record.architecture), data.task.activation
            )
            single.set_weights(cnn.model.get_weights())
            cnn = replace(cnn, model=single)
        cnn.architecture.review(cnn.model, cnn.encoder, data.train.texts)
        model = _complete(
            replace(model, parts=Parts({"cnn": cnn}), blend=Blend()), settings, data, progress
        )
    finished = datetime.now(UTC).isoformat(timespec="seconds")
    return model.with_record(
        history=outcome.history, best_epoch=outcome.kept_epoch, finished=finished
    )


def _complete(
    model: TrainedModel, settings: Settings, data: TrainingData, progress: Progress
) -> TrainedModel:
    """The n-gram part, the blend and the validation scores."""
    task, class_weights = data.task, data.class_weights(settings.class_weight)

    def with_ngrams(model: TrainedModel, examples: Examples, title: str) -> TrainedModel:
        progress.begin(title)
        part = NgramPart.fit(
            task.weighted(examples, class_weights),
            task,
            model.parts.cnn.architecture.tokenizer(settings),
            max_features=settings.max_ngrams,
            seed=data.seed,
        )
        return model.with_parts(ngrams=part)

    held = data.validation or data.train.take(np.arange(0))
    if settings.ngrams:
        model = with_ngrams(model, data.train, "Fitting the n-gram part")
    parts, known = model.score_parts(held.texts)
    if settings.ngrams:
        blend = task.fit_blend(
            parts, task.weighted(held, class_weights), task.counts(data.train.targets)
        )
        model = replace(model, blend=blend)
    task, _ = task.fit_thresholds(model.predictions(held.texts, parts, known), held, None)
    model = replace(model, task=task)
    if held.texts:
        predictions = model.predictions(held.texts, parts, known)
        labels = task.labels_of(held.targets)
        scores = evaluate_predictions(predictions, held.texts, labels, used_for_selection=True)
        model = replace(model, validation=scores)

    # Last, so that no score above comes from a part that has seen its rows.
    if settings.ngrams and data.held_out_of_training:
        model = with_ngrams(model, data.train.followed_by(held), "Fitting it again, on all rows")
    return model
