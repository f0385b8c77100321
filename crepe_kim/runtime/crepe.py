"""Crepe in NumPy. The columns beyond a text's end are all equal, so they are computed once."""

import math
from typing import NamedTuple

import numpy as np

from .arrays import shaped
from .parts import NumpyPart, PartDescription
from .rules import alphabet_ids
from .tokens import Batch, code_points, compile_steps

COLUMNS_AT_ONCE = 4_000
# TensorFlow is quicker on a batch of so many characters, once it has started.
LARGE_BATCH = 20_000
WORK_TO_REPAY_A_START = 1_000_000 * 256**2  # characters times filters squared
TEXTS_AT_ONCE = 256  # in the dense layers


class Convolution(NamedTuple):
    """A convolution layer, with the pooling that follows it."""

    kernel: np.ndarray  # [width, depth, filters]
    bias: np.ndarray
    pool_size: int
    length: int  # after pooling
    blank: np.ndarray  # its column where it sees no character


class CrepeNetwork(NumpyPart):
    """The paper's nine layers as a part of a model."""

    def __init__(self, description: PartDescription, classes: int) -> None:
        super().__init__(description, classes)
        config = description.config
        encoder = config["encoder"]
        arrays = description.arrays
        self.steps = description.steps
        self.id_of_code_point = alphabet_ids(encoder["alphabet"], self.steps)
        self.frame_length = int(encoder["frame_length"])

        self.convolutions = []
        length = self.frame_length
        blank = np.zeros(len(encoder["alphabet"]), np.float32)
        for number, pool_size in enumerate(map(int, config["pool_sizes"]), 1):
            kernel = shaped(arrays, f"convolution_{number}/kernel", None, len(blank), None)
            bias = shaped(arrays, f"convolution_{number}/bias", kernel.shape[2])
            blank = np.maximum(blank @ kernel.sum(axis=0) + bias, 0)
            length = (length - len(kernel) + 1) // pool_size
            self.convolutions.append(Convolution(kernel, bias, pool_size, length, blank))
        self.letters = np.insert(self.convolutions[0].kernel, 0, 0, axis=1)  # id 0 selects nothing

        self.dense = []
        size = length * len(blank)
        for name in ("dense_7", "dense_8", "logits"):
            kernel = shaped(arrays, f"{name}/kernel", size, classes if name == "logits" else None)
            size = kernel.shape[1]
            self.dense.append((kernel, shaped(arrays, f"{name}/bias", size)))
        kernel, bias = self.dense[0]
        self.blank_product = np.tile(blank, length) @ kernel + bias  # an empty text's

    def scores(self, batch: Batch) -> tuple[np.ndarray, np.ndarray]:
        """Return the scores, [texts, classes], and whether each text has a known character."""
        run_steps = compile_steps(self.steps)  # not kept, since it could not be pickled
        ids = [self._ids(run_steps(text)) for text in batch.texts]
        order = sorted(range(len(ids)), key=lambda row: -len(ids[row]))
        scores = np.empty((len(ids), len(self.dense[-1][1])), np.float32)
        for start in range(0, len(order), TEXTS_AT_ONCE):
            rows = order[start : start + TEXTS_AT_ONCE]
            scores[rows] = self._classify([ids[row] for row in rows])
        return scores, np.array([row.any() for row in ids])

    def is_quicker_in_tensorflow(self, characters: int, *, has_started: bool) -> bool:
        # Size alone decides, never a clock, so that the same texts always get the same digits.
        if has_started:
            return characters >= LARGE_BATCH
        return characters * len(self.convolutions[0].bias) ** 2 >= WORK_TO_REPAY_A_START

    def _ids(self, text: str) -> np.ndarray:
        """Return the ids of a text's last characters, the very last one first."""
        backwards = text[-self.frame_length :][::-1]
        return self.id_of_code_point.take(code_points(backwards), mode="clip")

    def _classify(self, ids: list[np.ndarray]) -> np.ndarray:
        """Score texts whose `ids` come longest first."""
        blocks = []  # how the texts' columns differ from blank ones, [texts, columns * filters]
        start = 0
        while start < len(ids):
            count = max(COLUMNS_AT_ONCE // (len(ids[start]) + 50), 1)
            columns = self._convolve(ids[start : start + count]) - self.convolutions[-1].blank
            blocks.append(columns.reshape(len(columns), -1))
            start += count

        used = blocks[0].shape[1]  # beyond the longest text, no difference is left to multiply
        padded = [np.pad(block, [(0, 0), (0, used - block.shape[1])]) for block in blocks]
        first_kernel, _ = self.dense[0]
        x = np.concatenate(padded) @ first_kernel[:used] + self.blank_product
        for kernel, bias in self.dense[1:]:
            x = np.maximum(x, 0) @ kernel + bias
        return x

    def _convolve(self, ids: list[np.ndarray]) -> np.ndarray:
        """Return [texts, columns, filters], as far as a column can differ from the blank one."""
        x = np.zeros((len(ids), max(len(ids[0]), 1)), np.intp)
        for row, text_ids in zip(x, ids, strict=True):
            row[: len(text_ids)] = text_ids
        blank = np.zeros((), np.intp)
        for layer in self.convolutions:
            width, _, filters = layer.kernel.shape
            live = min(math.ceil(x.shape[1] / layer.pool_size), layer.length)  # after pooling
            count = live * layer.pool_size  # before it
            padded = np.full((len(ids), count + width - 1, *x.shape[2:]), blank)
            padded[:, : x.shape[1]] = x[:, : padded.shape[1]]
            if layer is self.convolutions[0]:  # a one-hot column only selects a row of the kernel
                scores = self.letters[0].take(padded[:, :count], axis=0)
                for place in range(1, width):
                    scores += self.letters[place].take(padded[:, place : place + count], axis=0)
            else:
                windows = np.concatenate([padded[:, n : n + count] for n in range(width)], axis=2)
                scores = windows.reshape(len(ids) * count, -1) @ layer.kernel.reshape(-1, filters)
            pooled = scores.reshape(len(ids), live, layer.pool_size, filters).max(axis=2)
            x = np.maximum(pooled + layer.bias, 0)
            blank = layer.blank
        return x
