"""Crepe's residual layout in NumPy."""

import math

import numpy as np

from .arrays import shaped
from .parts import NumpyPart, PartDescription
from .tokens import Batch, compile_steps

BYTES_AT_ONCE = 4_000


class ResidualNetwork(NumpyPart):
    """The residual layout as a part of a model."""

    def __init__(self, description: PartDescription, classes: int) -> None:
        super().__init__(description, classes)
        config = description.config
        encoder = config["encoder"]
        arrays = description.arrays
        self.steps = description.steps
        self.frame_length = int(encoder["frame_length"])
        self.pool_sizes = [int(size) for size in config["pool_sizes"]]
        self.stride = math.prod(self.pool_sizes)  # bytes for each column of the last layer

        self.embedding = shaped(arrays, "embedding/embeddings", 256, None)
        self.convolutions = []
        depth = self.embedding.shape[1]
        filters = len(shaped(arrays, "convolution_1/bias", None))
        for number in range(1, 7):
            kernel = shaped(arrays, f"convolution_{number}/kernel", None, depth, filters)
            bias = shaped(arrays, f"convolution_{number}/bias", filters)
            self.convolutions.append((kernel, bias))
            depth = filters

        self.dense = []
        size = 3 * filters
        hidden = ["dense_7", "dense_8"] if "dense_7/bias" in arrays else []
        for name in [*hidden, "logits"]:
            kernel = shaped(arrays, f"{name}/kernel", size, classes if name == "logits" else None)
            size = kernel.shape[1]
            self.dense.append((kernel, shaped(arrays, f"{name}/bias", size)))

    def scores(self, batch: Batch) -> tuple[np.ndarray, np.ndarray]:
        """Return the scores, [texts, classes], and whether each text is more than spaces."""
        run_steps = compile_steps(self.steps)  # not kept, since it could not be pickled
        texts = [run_steps(text)[-self.frame_length :].encode() for text in batch.texts]
        order = sorted(range(len(texts)), key=lambda row: -len(texts[row]))
        scores = np.empty((len(texts), len(self.dense[-1][1])), np.float32)
        start = 0
        while start < len(order):
            count = max(BYTES_AT_ONCE // (len(texts[order[start]]) + self.stride), 1)
            rows = order[start : start + count]
            x = self._maxima([texts[row] for row in rows])
            for kernel, bias in self.dense:  # no maximum is negative, so the first ReLU is idle
                x = np.maximum(x, 0) @ kernel + bias
            scores[rows] = x
            start += count
        return scores, np.array([max(text, default=0) > ord(" ") for text in texts])

    def _maxima(self, texts: list[bytes]) -> np.ndarray:
        """Return the maxima over time of layers 1, 2 and 6, [texts, 3 * filters]."""
        longest = max(map(len, texts))
        columns = max(math.ceil(longest / self.stride), 1)
        ids = np.zeros((len(texts), columns * self.stride), np.uint8)
        for row, text in zip(ids, texts, strict=True):
            row[: len(text)] = np.frombuffer(text, np.uint8) + 1

        in_text = ids[..., None] > 0  # a mask, so that padding changes no answer
        x = self.embedding[ids] * in_text  # [texts, columns, depth]
        maxima = []
        for number, (kernel, bias) in enumerate(self.convolutions, 1):
            convolved = np.maximum(_convolve(x, kernel) + bias, 0)
            x = convolved if number == 1 else x + convolved
            size = self.pool_sizes[number - 1]
            if size > 1:
                x = x.reshape(len(x), -1, size, len(bias)).max(axis=2)
                in_text = in_text[:, ::size]
            x *= in_text
            if number in (1, 2, 6):
                maxima.append(x.max(axis=1))
        return np.concatenate(maxima, axis=1)


def _convolve(x: np.ndarray, kernel: np.ndarray) -> np.ndarray:
    """Convolve [texts, columns, depth] with [width, depth, filters], keeping the length."""
    texts, columns, depth = x.shape
    width, _, filters = kernel.shape
    padded = np.zeros((texts, columns + width - 1, depth), np.float32)
    padded[:, width // 2 : width // 2 + columns] = x
    windows = np.concatenate([padded[:, n : n + columns] for n in range(width)], axis=2)
    scores = windows.reshape(texts * columns, -1) @ kernel.reshape(-1, filters)
    return scores.reshape(texts, columns, filters)
