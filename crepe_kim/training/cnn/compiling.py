"""Making a CNN ready for Keras's `fit`: its optimiser, its loss and its metrics."""

import keras
import numpy as np

from crepe_kim.models.fast.common import SharedWeights
from crepe_kim.training.cnn import optimizers
from crepe_kim.training.cnn.objectives import loss_and_metrics
from crepe_kim.training.cnn.part import Cnn
from crepe_kim.training.rows.data import TrainingData
from crepe_kim.training.rows.tasks import TrainableTask
from crepe_kim.training.settings import CnnSettings
from crepe_kim.training.settings.cnn import USUAL_WORKLOAD, Workload

STEPS_TO_REPAY_A_LOOP = 1_500  # a graph of several steps takes longer to trace


def compile_network(
    cnn: Cnn,
    settings: CnnSettings,
    data: TrainingData,
    *,
    total_steps: int,
    steps_done: int,
    one_step_a_call: bool,
) -> SharedWeights:
    """Return a compiled network that trains the CNN's weights, and leaves its model uncompiled.

    Args:
        cnn: What is to be trained.
        settings: They give the optimiser and the metrics.
        data: Its task gives the loss, and its size may set the rate.
        total_steps: How many steps the learning rate's schedule spans.
        steps_done: Where in that schedule training begins.
        one_step_a_call: Whether Python must get control back after every batch.
    """
    # Outside the scope, or Keras averages the devices' shares of a batch, which may differ in size.
    network = (cnn.fast_form or SharedWeights)(cnn.model)

    steps_per_execution = 1
    if total_steps >= STEPS_TO_REPAY_A_LOOP and not one_step_a_call:
        steps_per_execution = network.steps_at_once

    with cnn.model.distribute_strategy.scope():
        optimizer = make_optimizer(settings, total_steps, data.workload(settings))
        network.compile(
            optimizer,
            **loss_and_metrics(data.task, settings),
            steps_per_execution=steps_per_execution,
            jit_compile=False,
        )
        optimizer.build(network.trainable_weights)
        optimizer.iterations.assign(steps_done)
        _build_metrics(network, data.task)
    return network


def make_optimizer(
    settings: CnnSettings, total_steps: int, workload: Workload = USUAL_WORKLOAD
) -> keras.optimizers.Optimizer:
    """Return the optimiser that the `settings` describe, for a run of `total_steps`."""
    recipe = settings.rate_recipe(workload)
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


def _build_metrics(network: keras.Model, task: TrainableTask) -> None:
    """Make the metrics' variables now, since a step that makes any is traced twice."""
    scores = np.zeros((1, len(task.classes)), np.float32)
    targets = np.zeros(1) if task.is_exclusive else scores
    network.compute_metrics(None, targets, scores)
