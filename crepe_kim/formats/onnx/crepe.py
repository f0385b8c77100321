"""Crepe's two layouts in ONNX. They read one text at a time, as [1, depth, columns]."""

import numpy as np

from crepe_kim.formats.onnx import utf8
from crepe_kim.formats.onnx.characters import take
from crepe_kim.formats.onnx.graph import END, Tensor, constant, op
from crepe_kim.formats.onnx.texts import Batch, Ragged, Scores
from crepe_kim.formats.onnx.vectors import pad_to
from crepe_kim.runtime.crepe import CrepeNetwork
from crepe_kim.runtime.residual import ResidualNetwork


def character_ids(table: np.ndarray, frame_length: int, texts: Ragged) -> tuple[Ragged, Tensor]:
    """Return the ids of the `texts`' last characters by a `table`, and which texts have any."""
    entries = op.Min(texts.values, len(table) - 1)
    ids = texts.holding(take(table.astype(np.int64), entries)).last(frame_length)
    return ids, ids.has_any(ids.values > 0)


def frame_of(ids: Tensor, frame_length: int) -> Tensor:
    """Return one text's character `ids` backwards, and padded to the frame."""
    return pad_to(op.Slice(ids, [-1], [-END], [0], [-1]), frame_length)


def score_crepe(network: CrepeNetwork, batch: Batch) -> Scores:
    """Add the paper's `network` to the graph, and return what it makes of a `batch`."""
    texts = batch.after(network.description.steps)
    letters = network.convolutions[0].kernel.shape[1]
    alphabet = np.arange(1, letters + 1, dtype=np.int64).reshape(1, -1, 1)

    def score(ids: Tensor) -> Tensor:
        x = frame_of(ids, network.frame_length).equals(alphabet).astype(np.float32)
        for layer in network.convolutions:
            x = _pool(op.Relu(op.Conv(x, layer.kernel.T, layer.bias)), layer.pool_size)
        return op.Reshape(op.Transpose(x), [-1])  # column by column

    ids, known = character_ids(network.id_of_code_point, network.frame_length, texts)
    return _classify(ids.map_rows(score), network.dense), known


def score_residual(network: ResidualNetwork, batch: Batch) -> Scores:
    """Add a residual `network` to the graph, and return what it makes of a `batch`."""
    texts = batch.after(network.description.steps)
    stride = network.stride

    def maxima_of(codes: Tensor) -> Tensor:
        ids = utf8.encode(codes) + 1
        ids = pad_to(ids, op.Max((op.Size(ids) + (stride - 1)) // stride, 1) * stride)
        in_text = op.Reshape((ids > 0).astype(np.float32), [1, 1, -1])
        x = op.Transpose(constant(network.embedding)[ids]) * in_text
        maxima = []
        for number, (kernel, bias) in enumerate(network.convolutions, 1):
            width = len(kernel)
            convolved = op.Relu(op.Conv(x, kernel.T, bias, pads=[width // 2, (width - 1) // 2]))
            x = convolved if number == 1 else x + convolved
            in_text = _pool(in_text, network.pool_sizes[number - 1])
            x = _pool(x, network.pool_sizes[number - 1]) * in_text
            if number in (1, 2, 6):
                maxima.append(op.ReduceMax(x, [0, 2], keepdims=0))
        return op.Concat(*maxima, axis=0)

    read = texts.last(network.frame_length)
    known = read.has_any(read.values > ord(" "))
    return _classify(read.map_rows(maxima_of), network.dense), known


def _pool(x: Tensor, size: int) -> Tensor:
    return x if size == 1 else op.MaxPool(x, kernel_shape=[size], strides=[size])


def _classify(x: Tensor, layers: list[tuple[np.ndarray, np.ndarray]]) -> Tensor:
    """Apply some dense `layers` to [texts, features], with ReLU between them."""
    for kernel, bias in layers[:-1]:
        x = op.Relu(op.Gemm(x, kernel, bias))
    return op.Gemm(x, *layers[-1])
