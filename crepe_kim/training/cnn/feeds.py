"""The arguments by which Keras's `fit` is given its training and validation rows."""

from typing import Any

import numpy as np
import tensorflow as tf

from crepe_kim.models.fast.common import SharedWeights
from crepe_kim.text.thesaurus import Thesaurus
from crepe_kim.training.cnn.batches import (
    Sampler,
    batches_by_length,
    evaluation_dataset,
    training_dataset,
)
from crepe_kim.training.cnn.part import Cnn
from crepe_kim.training.rows.data import TrainingData
from crepe_kim.training.rows.table import Rows
from crepe_kim.training.settings import CnnSettings


class Feeds:
    """The batches of one run of training.

    Args:
        cnn: What is trained. Its encoder turns the texts into inputs.
        settings: They give the batches' size and order, the class weights and the thesaurus.
        data: The rows.

    Attributes:
        steps: How many batches an epoch has.
        epoch: The epoch whose batches come first, once the training batches are read.
    """

    def __init__(self, cnn: Cnn, settings: CnnSettings, data: TrainingData) -> None:
        train = data.weighted(data.train, settings.class_weight)
        lengths = None
        if settings.group_by_length:
            lengths = np.fromiter(map(len, train.texts), np.int32)
        sampler = Sampler(
            data.task.strata(train.targets),
            settings.batch_size_in_use(data.workload(settings)),
            data.seed,
            settings.steps_per_epoch,
            settings.balanced_sampling,
            lengths,
            settings.fill_last_batch,
        )
        augment = Thesaurus.read(settings.thesaurus).augment if settings.thesaurus else None

        self.steps = sampler.steps
        self.epoch = tf.Variable(0, trainable=False)
        # A fast form reads ids, where Crepe's own layers read one-hot frames.
        self._encode = cnn.encoder.ids if cnn.fast_form else cnn.encoder
        self._endless = training_dataset(
            self._encode,
            train.texts,
            sampler,
            first_epoch=self.epoch,
            augment=augment,
            targets=train.targets,
            row_weights=train.weights,
            perturb=cnn.perturb,
        )

    def training(self, network: SharedWeights) -> dict[str, Any]:
        """Return the arguments that give a compiled `network` its training batches."""
        if network.steps_per_execution == 1:
            return {"x": self._endless, "steps_per_epoch": self.steps}
        # A pass for each epoch, or a call of several steps would overrun the epoch's end.
        known_length = tf.data.experimental.assert_cardinality(self.steps)
        return {"x": self._endless.take(self.steps).apply(known_length)}

    def validation(self, network: SharedWeights, rows: Rows) -> dict[str, Any]:
        """Return the arguments that make a compiled `network` score the `rows` each epoch."""
        batches = batches_by_length(rows.texts, *network.validation_batch)
        one_pass = evaluation_dataset(self._encode, rows.texts, rows.targets, batches)
        if network.steps_per_execution == 1:
            return {"validation_data": one_pass.repeat(), "validation_steps": len(batches)}
        return {"validation_data": one_pass}
