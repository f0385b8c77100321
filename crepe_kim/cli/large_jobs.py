"""Leaving a job to TensorFlow where its speed repays the seconds that it takes to start.

The choice depends on sizes alone, never on a clock, so a file always gets the same digits.
"""

from dataclasses import dataclass, fields
from functools import cached_property
from pathlib import Path

import numpy as np

from crepe_kim.runtime.crepe import CrepeNetwork
from crepe_kim.runtime.model import NumpyModel
from crepe_kim.runtime.predictor import Predictor

# Each errs towards TensorFlow, which gains with every core. benchmarks/crossover.py checks them.
KIM_CHARACTERS = 30_000_000
KIM_TEXT_LENGTH = 200  # on shorter texts NumPy is the quicker, however many there are
CREPE_CHARACTERS = 1_000_000  # at the small size; the work grows with the square of the filters
SMALL_FILTERS = 256


def in_tensorflow(folder: Path) -> Predictor:
    from crepe_kim.formats.saving import read_model

    return read_model(folder)


@dataclass
class Job:
    """Its size is the file's, or, for a stream or a compressed file, what has been read so far."""

    folder: Path
    file_size: int
    least_characters: float
    least_text_length: int
    characters: int = 0
    texts: int = 0

    def is_large_with(self, texts: list[str]) -> bool:
        self.characters += sum(map(len, texts))
        self.texts += len(texts)
        is_large = max(self.file_size, self.characters) >= self.least_characters
        return is_large and self.characters >= self.least_text_length * self.texts

    @cached_property
    def tensorflow(self) -> Predictor:
        return in_tensorflow(self.folder)


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class ModelForJob(NumpyModel):
    job: Job

    def score_parts(self, texts: list[str]) -> tuple[dict[str, np.ndarray], np.ndarray]:
        if self.job.is_large_with(texts):
            return self.job.tensorflow.score_parts(texts)
        return super().score_parts(texts)


def for_job(model: NumpyModel, folder: Path, file: Path) -> ModelForJob:
    size = file.stat().st_size if file.is_file() else 0
    if isinstance(model.network, CrepeNetwork):
        filters = len(model.network.convolutions[0].bias)
        job = Job(folder, size, CREPE_CHARACTERS * (SMALL_FILTERS / filters) ** 2, 0)
    else:
        job = Job(folder, size, KIM_CHARACTERS, KIM_TEXT_LENGTH)
    shared = {field.name: getattr(model, field.name) for field in fields(model)}
    return ModelForJob(**shared, job=job)
