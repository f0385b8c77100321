"""The n-gram parts of one run: counted once, fitted beside the CNN, and kept for a resume."""

import warnings
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager

from sklearn.exceptions import ConvergenceWarning

from crepe_kim.text.counting import NgramCounter
from crepe_kim.training.checkpoint import Checkpoint
from crepe_kim.training.data import TrainingData
from crepe_kim.training.devices import usable_threads
from crepe_kim.training.examples import Examples
from crepe_kim.training.parts.ngrams import NgramPart
from crepe_kim.training.settings import Settings
from crepe_kim.training.trained import TrainedModel

# A fit in a thread cannot be interrupted, and its memory adds to the CNN's. So only one of a few
# seconds runs there, by the measure of its characters times its classes.
MOST_WORK_BESIDE = 100_000_000
LEAST_CLASSES = 20  # with fewer, counting takes most of the time


class NgramFits:
    """Makes the n-gram parts that the `settings` ask for, if they ask for any."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self._counter = NgramCounter(settings.make_tokenizer())
        self._early: dict[str, Future[NgramPart]] = {}

    @contextmanager
    def meanwhile(
        self, stages: list[TrainingData], checkpoint: Checkpoint | None
    ) -> Iterator[None]:
        """Fit the `stages` while the block trains the CNN, whose short steps leave a core idle.

        A resumed run does not, because its `checkpoint` may hold their parts.
        """
        characters = sum(map(len, stages[-1].train.texts))
        is_short = characters * max(len(stages[-1].classes), LEAST_CLASSES) <= MOST_WORK_BESIDE
        is_resumed = checkpoint is not None and checkpoint.epochs_done > 0
        if not self.settings.ngrams or not is_short or is_resumed or usable_threads() == 1:
            yield
            return
        pool = ThreadPoolExecutor(1)
        # All threads share the filters of warnings, so this one sets them and puts them back.
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            try:
                for data in stages:
                    name, examples = self._named_rows(data)
                    self._early[name] = pool.submit(self._fit, examples, data)
                yield
                pool.shutdown()
            finally:
                pool.shutdown(cancel_futures=True)

    def added_to(
        self, model: TrainedModel, data: TrainingData, checkpoint: Checkpoint | None = None
    ) -> TrainedModel:
        """Give a model its n-gram part.

        Args:
            model: The model, which may have an earlier one.
            data: Its training rows are learned.
            checkpoint: What keeps the part for a resumed run, or has kept it for this one.

        Returns:
            The model with the new part.
        """
        if not self.settings.ngrams:
            return model
        name, examples = self._named_rows(data)
        if checkpoint and (kept := checkpoint.kept(name)):
            return model.with_parts(ngrams=NgramPart.from_arrays(kept))
        early = self._early.pop(name, None)
        part = early.result() if early else self._fit(examples, data)
        if checkpoint:
            checkpoint.keep(name, part.to_arrays())
        return model.with_parts(ngrams=part)

    def _named_rows(self, data: TrainingData) -> tuple[str, Examples]:
        examples = data.weighted(data.train, self.settings.class_weight)
        return f"ngrams-{examples.checksum()}", examples

    def _fit(self, examples: Examples, data: TrainingData) -> NgramPart:
        limits = {"max_features": self.settings.max_ngrams, "min_groups": self.settings.min_groups}
        return NgramPart.fit(examples, data.task, self._counter, **limits, seed=data.seed)
