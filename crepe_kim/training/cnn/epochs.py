"""Training a CNN from one epoch to another, through Keras's `fit`."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf

from crepe_kim.errors import InputError
from crepe_kim.models.fast.common import SharedWeights
from crepe_kim.models.heads import with_head
from crepe_kim.progress import Progress
from crepe_kim.quiet import RETRACING, not_logging
from crepe_kim.text.thesaurus import Thesaurus
from crepe_kim.training.cnn import callbacks, optimizers
from crepe_kim.training.cnn.batches import (
    Sampler,
    batches_by_length,
    evaluation_dataset,
    training_dataset,
)
from crepe_kim.training.cnn.callbacks import (
    BestModel,
    History,
    SeedDropout,
    ShowEpochs,
    StopOnNaN,
    changing_weights,
)
from crepe_kim.training.cnn.checkpoint import Checkpoint
from crepe_kim.training.cnn.custom_network import review
from crepe_kim.training.cnn.objectives import loss_and_metrics
from crepe_kim.training.cnn.part import Cnn
from crepe_kim.training.rows.data import TrainingData
from crepe_kim.training.settings import CnnSettings

log = logging.getLogger(__name__)

STEPS_TO_REPAY_A_LOOP = 1_500  # a graph of several steps takes longer to trace


def train_cnn(
    cnn: Cnn,
    settings: CnnSettings,
    data: TrainingData,
    epochs: int,
    progress: Progress,
    *,
    span: tuple[int, int | None] = (0, None),
    callbacks: Sequence[keras.callbacks.Callback] = (),
    checkpoint: Checkpoint | None = None,
    curves: dict[str, list[float]] | None = None,
    is_fold: bool = False,
    validate: bool = True,
) -> Cnn:
    """Train a CNN's Keras model in place.

    Args:
        cnn: What `build_cnn` made for the same `settings` and `data`.
        settings: They give the optimiser, the batches and what watches the epochs.
        data: The rows to train on, and any to validate on.
        epochs: How many the learning rate's schedule spans.
        progress: Where to show it.
        span: How many epochs are done, and the last one to run now, if not all.
        callbacks: Further Keras callbacks.
        checkpoint: What saves each epoch, and restores the last one.
        curves: Validation scores for each epoch, from a fold, to report as this CNN's own.
        is_fold: Whether to keep the last epoch whatever the validation rows say, and write no log.
        validate: Whether to score the validation rows after each epoch.

    Returns:
        The CNN, with its history and the epoch that was kept.
    """
    setters = keras.callbacks.ReduceLROnPlateau, keras.callbacks.LearningRateScheduler
    schedule = settings.rate_recipe().schedule
    if schedule in ("linear", "halving") and any(isinstance(x, setters) for x in callbacks):
        raise InputError(f"A callback cannot change a {schedule} rate; set schedule='constant'.")
    train, held = data.weighted(data.train, settings.class_weight), data.validation
    sampler = Sampler(
        data.task.strata(train.targets),
        settings.batch_size_in_use,
        data.seed,
        settings.steps_per_epoch,
        settings.balanced_sampling,
        np.fromiter(map(len, train.texts), np.int32) if settings.group_by_length else None,
        settings.fill_last_batch,
    )
    # Outside the scope, or Keras averages the devices' shares of a batch, which may differ in size.
    network = (cnn.fast_form or SharedWeights)(cnn.model)
    scope = cnn.model.distribute_strategy.scope
    is_long = epochs * sampler.steps >= STEPS_TO_REPAY_A_LOOP
    at_once = network.steps_at_once if is_long and not any(map(_sees_batches, callbacks)) else 1
    with scope():
        network.compile(
            optimizer := _optimizer(settings, total_steps=epochs * sampler.steps),
            **loss_and_metrics(data.task, settings),
            steps_per_execution=at_once,
            jit_compile=False,
        )
        optimizer.build(network.trainable_weights)
        optimizer.iterations.assign(span[0] * sampler.steps)
        _build_metrics(network, data)

    first, last = span[0], span[1] or epochs
    if checkpoint and checkpoint.epochs_done:
        log.info("Resuming after epoch %d.", checkpoint.epochs_done)
        first = last if checkpoint.stopped_early else checkpoint.epochs_done
    current, history = tf.Variable(first, trainable=False), History()
    feed = keras.callbacks.LambdaCallback(
        on_epoch_begin=lambda epoch, _: current.assign(epoch),
        on_epoch_end=lambda epoch, logs: logs.update(
            {k: v[epoch] for k, v in (curves or {}).items()}
        ),
    )
    standard = [] if is_fold else _callbacks(settings, data)
    chosen = [feed, SeedDropout(data.seed), StopOnNaN(), *standard, history, *callbacks]
    if checkpoint:  # last, since it restores callbacks that reset themselves
        variables, watched = [*changing_weights(network), *optimizer.variables], chosen[:]
        chosen.append(
            keras.callbacks.LambdaCallback(
                on_train_begin=lambda _: checkpoint.restore(variables, watched),
                on_epoch_end=lambda n, _: checkpoint.save(
                    variables, watched, n, network.stop_training
                ),
            )
        )

    encode = cnn.encoder.ids if cnn.fast_form else cnn.encoder
    endless = training_dataset(
        encode,
        train.texts,
        sampler,
        first_epoch=current,
        augment=Thesaurus.read(settings.thesaurus).augment if settings.thesaurus else None,
        targets=train.targets,
        row_weights=train.weights,
        perturb=cnn.perturb,
    )
    feeds = {"x": endless, "steps_per_epoch": sampler.steps}
    if at_once > 1:  # a pass for each epoch, or a call of several steps would overrun its end
        length = tf.data.experimental.assert_cardinality(sampler.steps)
        feeds = {"x": endless.take(sampler.steps).apply(length)}
    if held and validate:
        batches = batches_by_length(held.texts, *network.validation_batch)
        once = evaluation_dataset(encode, held.texts, held.targets, batches)
        feeds["validation_data"] = once if at_once > 1 else once.repeat()
        feeds["validation_steps"] = None if at_once > 1 else len(batches)
    with scope(), not_logging(tf.get_logger(), RETRACING):
        network.fit(
            **feeds,
            initial_epoch=first,
            epochs=last,
            callbacks=[*chosen, ShowEpochs(progress, "Weighing the parts" if is_fold else None)],
            shuffle=False,
            verbose=0,
        )

    model = cnn.model
    if cnn.spec.custom:
        review(cnn.spec.custom, model, cnn.encoder, train.texts)
    if settings.mirrored:  # prediction and export need one copy of the weights
        model = with_head(cnn.spec.build(cnn.record["architecture"]), data.task.activation)
        model.set_weights(cnn.model.get_weights())
    best = next((keeper.best_epoch for keeper in standard if isinstance(keeper, BestModel)), None)
    outcome = {
        "history": history.history,
        "best_epoch": history.epochs_done if best is None else best + 1,
        "resolved": cnn.record["resolved"] | {"epochs": epochs},
    }
    return replace(cnn, model=model, record=cnn.record | outcome)


def _build_metrics(network: keras.Model, data: TrainingData) -> None:
    """Make the metrics' variables now, since a step that makes any is traced twice."""
    scores = np.zeros((1, len(data.task.classes)), np.float32)
    network.compute_metrics(None, np.zeros(1) if data.task.is_exclusive else scores, scores)


def _sees_batches(callback: keras.callbacks.Callback) -> bool:
    hooks = (name for name in dir(keras.callbacks.Callback) if "_batch_" in name)
    return any(
        getattr(getattr(callback, name), "__func__", None)
        is not getattr(keras.callbacks.Callback, name)
        for name in hooks
    )


def _optimizer(settings: CnnSettings, total_steps: int) -> keras.optimizers.Optimizer:
    """Return the optimiser that the `settings` describe, for a run of `total_steps`."""
    recipe = settings.rate_recipe()
    rate: optimizers.Rate = recipe.learning_rate
    if recipe.schedule == "halving":
        rate = optimizers.halving(recipe.learning_rate, settings.halving_steps)
    elif recipe.schedule == "linear":
        warmup_steps = round(recipe.warmup_fraction * total_steps)
        rate = optimizers.WarmupLinearDecay(recipe.learning_rate, total_steps, warmup_steps)

    decay = recipe.weight_decay or None
    optimizer: keras.optimizers.Optimizer
    if settings.optimizer == "adadelta":
        optimizer = optimizers.Adadelta(rate, weight_decay=decay)
    elif settings.optimizer == "sgd":
        optimizer = optimizers.SGD(rate, float(settings.momentum), weight_decay=decay)
    else:
        optimizer = optimizers.Adam(rate, weight_decay=decay)
    if settings.precision == "mixed_float16":
        return keras.optimizers.LossScaleOptimizer(optimizer)
    return optimizer


def _callbacks(settings: CnnSettings, data: TrainingData) -> list[keras.callbacks.Callback]:
    """Return the callbacks that the `settings` ask for and the `data` can feed, in their order."""
    validated = bool(data.validation)
    majority_share = data.task.majority_share((data.validation or data.train).targets)

    def available(monitor: str) -> bool:
        return validated or not monitor.startswith("val_")

    monitor = "val_accuracy" if validated else "accuracy"
    is_for_rare = settings.class_weight or settings.target_precision or settings.target_recall
    slow_start = callbacks.SlowStart(majority_share, monitor, warn=not is_for_rare)
    chosen: list[keras.callbacks.Callback] = [slow_start]
    if settings.checkpoint_monitor and available(settings.checkpoint_monitor):
        chosen.append(callbacks.BestModel(settings.checkpoint_monitor))
    if settings.rate_recipe().schedule == "plateau" and available(settings.plateau_monitor):
        chosen.append(
            callbacks.ReduceLROnPlateau(
                settings.plateau_monitor,
                factor=settings.plateau_factor,
                patience=settings.plateau_patience,
                slow_start=slow_start,
            )
        )
    if settings.stopping_patience and available(settings.stopping_monitor):
        chosen.append(
            callbacks.EarlyStopping(
                settings.stopping_monitor,
                patience=settings.stopping_patience,
                slow_start=slow_start,
            )
        )
    if settings.tensorboard_dir is not None:
        chosen.append(
            keras.callbacks.TensorBoard(
                str(Path(settings.tensorboard_dir).expanduser()), write_graph=False
            )
        )
    return chosen
