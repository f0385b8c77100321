"""Kim's network in ONNX. As in NumPy, each distinct word is multiplied by the filters once."""

import math
from collections.abc import Callable

import numpy as np

from crepe_kim.formats.onnx.graph import Tensor, constant, named, op, vector
from crepe_kim.formats.onnx.texts import Batch, Ragged, Scores
from crepe_kim.formats.onnx.vectors import column, in_blocks, owners, positions, sums_before
from crepe_kim.formats.onnx.vocabulary import word_ids
from crepe_kim.runtime.kim import KimNetwork

WINDOWS_IN_PIECE = 8  # texts are cut into pieces of one size, so none is padded to another's length
PIECES_AT_ONCE = 32

ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {
    "relu": op.Relu,
    "tanh": op.Tanh,
    "sigmoid": op.Sigmoid,
    "linear": op.Identity,
    "elu": op.Elu,
    "selu": op.Selu,
    "softplus": op.Softplus,
    "leaky_relu": lambda x: op.LeakyRelu(x, alpha=0.2),
    "gelu": lambda x: x * (op.Erf(x / math.sqrt(2)) + 1.0) / 2.0,
    "silu": lambda x: x * op.Sigmoid(x),
}


def score_kim(network: KimNetwork, batch: Batch) -> Scores:
    """Add Kim's `network` to the graph, and return what it makes of a `batch`."""
    texts = batch.after(network.description.steps)
    with named("ids"):
        ids, known = word_ids(network.description.config["encoder"], texts)
    with named("products"):
        # The pad's id comes last, so that the position -1 finds it.
        distinct, _, places = op.Unique(op.Pad(ids.values, [0, 1]), outputs=3)
        products = _products(network, distinct)
    with named("pieces"):
        rows, pieces = _pieces(ids.holding(places), network.widest)
    with named("convolutions"):
        features = len(network.biases)
        by_piece = in_blocks(
            op.Size(rows),
            PIECES_AT_ONCE,
            features,
            lambda numbers: _pool(network, products, pieces[numbers]),
        )
        lowest = op.Expand(-math.inf, vector(op.Size(known), features))
        pooled = op.ScatterND(lowest, column(rows), by_piece, reduction="max")
    return op.Gemm(pooled, network.logits_kernel, network.logits_bias), known


def _products(network: KimNetwork, ids: Tensor) -> Tensor:
    """Multiply the `ids`' vectors by each kernel row, into [ids * kernel rows, filters]."""
    vectors = op.Concat(*(constant(channel)[ids] for channel in network.channels), axis=1)
    _, depth, filters = network.kernels.shape
    products = vectors @ network.kernels.transpose(1, 0, 2).reshape(depth, -1)
    of_pad = network.common_products[:, 0].reshape(1, -1)
    return op.Reshape(op.Concat(of_pad, products[1:], axis=0), [-1, filters])  # the pad sorts first


def _pieces(words: Ragged, widest: int) -> tuple[Tensor, Tensor]:
    """Return each piece's text, and the `words` and pads that its windows see, [pieces, length]."""
    windows = words.sizes + widest  # the last of which sees pads alone
    counts = (windows + (WINDOWS_IN_PIECE - 1)) // WINDOWS_IN_PIECE
    rows = owners(counts)
    first_windows = (positions(rows) - sums_before(counts)[rows]) * WINDOWS_IN_PIECE
    in_text = column(first_windows) + np.arange(1 - widest, WINDOWS_IN_PIECE, dtype=np.int64)
    is_word = (in_text >= 0) & (in_text < column(words.sizes[rows]))
    return rows, words.values[op.Where(is_word, in_text + column(words.starts[rows]), -1)]


def _pool(network: KimNetwork, products: Tensor, pieces: Tensor) -> Tensor:
    """Return each filter's maximum in each of the `pieces`, [pieces, widths * filters]."""
    first_products = pieces * len(network.kernels)
    by_width = []
    for first_row, width in zip(network.first_rows, network.widths, strict=True):
        offsets = np.arange(width, dtype=np.int64)[:, None]
        seen = offsets + np.arange(WINDOWS_IN_PIECE) + network.widest - width  # [width, windows]
        entries = op.Gather(first_products, seen, axis=1) + (first_row + offsets)
        by_width.append(op.ReduceSum(products[entries], [1], keepdims=0))
    scores = op.Concat(*by_width, axis=2) + network.biases  # [pieces, windows, widths * filters]
    return op.ReduceMax(ACTIVATIONS[network.activation_name](scores), [1], keepdims=0)
