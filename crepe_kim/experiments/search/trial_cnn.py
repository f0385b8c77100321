"""The CNN of one trial, for `tune` and for keras-tuner's own tuners. No other part is fitted."""

from collections.abc import Sequence
from pathlib import Path

import keras

from crepe_kim.classifiers.cnn import CnnClassifier
from crepe_kim.experiments.fold_runs import portable_clone
from crepe_kim.progress import Progress
from crepe_kim.training.cnn.checkpoint import Checkpoint
from crepe_kim.training.cnn.fitter import CnnFitter
from crepe_kim.training.cnn.part import build_cnn
from crepe_kim.training.pseudo_labels import teach
from crepe_kim.training.rows.data import TrainingData
from crepe_kim.training.settings.identity import identity


def rows_for_trials(base: CnnClassifier, split: TrainingData) -> TrainingData:
    """Return a `split` whose unlabelled texts the teacher has labelled, once for all trials."""
    [taught] = teach(base, [split], Progress(0))
    return taught


class TrialCnn:
    """A CNN with fresh weights, which may be trained a few epochs at a time.

    Args:
        candidate: The trial's settings.
        data: What `rows_for_trials` returned.
        name: Of its folder among any TensorBoard logs.
    """

    def __init__(self, candidate: CnnClassifier, data: TrainingData, name: str) -> None:
        self.settings = portable_clone(candidate, name)
        self.data = data
        self.cnn = build_cnn(self.settings.network_spec(), self.settings, data)

    def train(
        self,
        span: tuple[int, int | None],
        callbacks: Sequence[keras.callbacks.Callback],
        *,
        schedule_epochs: int | None = None,
        run_dir: Path | None = None,
    ) -> dict[str, list[float]]:
        """Train the CNN in place.

        Args:
            span: How many epochs are done, and the last one to run now, if not all.
            callbacks: Further Keras callbacks.
            schedule_epochs: How many the learning rate's schedule spans, if not the settings' own.
            run_dir: A folder whose checkpoint is resumed from, and replaced after each epoch.

        Returns:
            The loss and the scores after each epoch, with those that the checkpoint had.
        """
        checkpoint = None
        if run_dir is not None:
            run = identity(self.settings) | self.data.identity()
            checkpoint = Checkpoint(run_dir, run, resume=True)
        epochs = schedule_epochs or self.cnn.spec.epochs(self.settings, self.data)
        fitter = CnnFitter(self.cnn.spec, self.settings, epochs, callbacks, checkpoint)
        with Progress(self.settings.verbose) as progress:
            trained = fitter.train(self.cnn, self.data, progress, span=span)
        return trained.record["history"]
