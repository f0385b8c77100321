"""The n-gram part: a linear SVM on TF-IDF, which stands beside the CNN."""

import warnings
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import tensorflow as tf
from scipy.sparse import csr_matrix
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.sparsefuncs import inplace_column_scale

from crepe_kim.models.seeds import Stream, generator
from crepe_kim.runtime.explanation import Term
from crepe_kim.runtime.manifest import NGRAMS
from crepe_kim.text.counting import NgramCounter
from crepe_kim.text.tfidf import TfidfEncoder
from crepe_kim.training.examples import Examples
from crepe_kim.training.tasks import TrainableTask

# Up to both of these the SVM sees all rows at once. Beyond, it is fitted batch by batch.
ROWS_AT_ONCE = 200_000
CHARACTERS_AT_ONCE = 25_000_000
ROWS_IN_BATCH = 5_000
PASSES = 2
MAX_WEIGHTS = 15_000_000  # features times classes: 60 MB


@dataclass(frozen=True, eq=False)
class NgramPart:
    encoder: TfidfEncoder
    kernel: tf.Variable  # [features, classes]
    bias: np.ndarray  # [classes]

    @classmethod
    def fit(
        cls,
        examples: Examples,
        task: TrainableTask,
        counter: NgramCounter,
        *,
        max_features: int,
        min_groups: int,
        seed: int,
    ) -> Self:
        rows, rng = len(examples.texts), generator(seed, Stream.NGRAMS)
        characters = max(sum(map(len, examples.texts)), 1)
        at_once = min(ROWS_AT_ONCE, max(rows * CHARACTERS_AT_ONCE // characters, 1))
        sample = examples if at_once >= rows else examples.take(rng.permutation(rows)[:at_once])
        if sample is not examples:  # another fit draws another sample, so none is worth keeping
            counter = NgramCounter(counter.tokenizer)
        encoder, features = _fit_features(sample, task, counter, max_features, min_groups)
        scale = informativeness(features, task.members(sample.targets))

        def batches() -> Iterator[tuple[csr_matrix, Examples]]:
            count = -(-rows // min(ROWS_IN_BATCH, at_once))
            for _ in range(PASSES):
                for batch in map(examples.take, np.array_split(rng.permutation(rows), count)):
                    yield _scaled(encoder.matrix(batch.texts), scale), batch

        with warnings.catch_warnings():  # about options that our users do not have
            warnings.simplefilter("ignore", ConvergenceWarning)
            if sample is examples:
                kernel, bias = task.fit_linear(_scaled(features, scale), examples, seed)
            else:
                del features, counter
                kernel, bias = task.fit_linear_in_batches(batches(), rows, seed)
        kernel = np.ascontiguousarray(kernel * scale[:, None], np.float32)
        return cls(encoder, tf.Variable(kernel, trainable=False), bias.astype(np.float32))

    @classmethod
    def from_arrays(cls, saved: Mapping[str, np.ndarray]) -> Self:
        kernel = tf.Variable(saved["kernel"], trainable=False)
        return cls(TfidfEncoder.from_arrays(saved), kernel, saved["bias"])

    def to_arrays(self) -> dict[str, Any]:
        """Return what `from_arrays` reads."""
        return {"kernel": self.kernel.numpy(), "bias": self.bias} | self.encoder.to_arrays()

    def __call__(self, texts: tf.Tensor) -> dict[str, tf.Tensor]:
        return {
            "ngrams": tf.sparse.sparse_dense_matmul(self.encoder(texts), self.kernel) + self.bias
        }

    def exact_terms(self, text: str, contrast: np.ndarray) -> tuple[list[str], list[Term]]:
        """An n-gram's term is shared among its occurrences, and goes to their words."""
        tokens = self.encoder.tokenizer([text])
        found = self.encoder.find(tokens)
        tfidf = self.encoder.weigh(found, batch=1)
        present = tfidf.indices[:, 1].numpy()
        weights = tfidf.values.numpy() * (tf.gather(self.kernel, present).numpy() @ contrast)
        term_of = dict(zip(present, weights, strict=True))

        features = self.encoder.table.lookup(found.keys).numpy()
        occurrences = Counter(features)
        terms = [
            Term(tuple(range(first, last + 1)), term_of[feature] / occurrences[feature], "ngrams")
            for feature, first, last in zip(
                features, found.first.numpy(), found.last.numpy(), strict=True
            )
            if feature >= 0
        ]
        words = [word.decode() for word in tokens.values.numpy()]
        return words, [Term((), self.bias @ contrast, "ngrams"), *terms]

    def write(self, folder: Path) -> None:
        np.savez(folder / NGRAMS, **self.to_arrays())

    def for_export(self) -> tuple[Self, list[Any]]:
        encoder = self.encoder.for_export()
        return replace(self, encoder=encoder), [self.kernel, *encoder.tables]


def _fit_features(
    sample: Examples, task: TrainableTask, counter: NgramCounter, most: int, min_groups: int
) -> tuple[TfidfEncoder, csr_matrix]:
    """Many classes leave room for few n-grams: the commonest, unless the task ranks them."""
    room, rank = min(most, MAX_WEIGHTS // len(task.classes)), task.rank_ngrams
    counts = counter.count(sample.texts).shared(sample.groups, min_groups)
    encoder = TfidfEncoder.from_counts(counts, counter.tokenizer, most if rank else room)
    if rank is not None and len(encoder.keys) > room:
        kept = np.sort(rank(encoder.weigh_counts(counts), sample.targets)[:room])
        encoder = TfidfEncoder(counter.tokenizer, encoder.keys[kept], encoder.idf[kept])
    return encoder, encoder.weigh_counts(counts)


def informativeness(features: csr_matrix, members: csr_matrix) -> np.ndarray:
    """A scale for each feature, which lets the SVM lean on those that tell classes apart.

    It is the root of the naive Bayes log ratio (Wang and Manning 2012) of the most telling class.
    """
    inside = (members.T @ features.sign()).toarray() + np.float32(1e-6)  # [classes, features]
    outside = inside.sum(axis=0) - inside
    share = inside.sum(axis=1, keepdims=True) / inside.sum()
    ratios = (inside / share + 2) / (outside / np.maximum(1 - share, 1e-6) + 2)
    scale = np.sqrt(np.log(np.maximum(ratios.max(axis=0), 1 / ratios.min(axis=0))))
    # Rows keep their mean squared length of two: one for words, one for characters.
    mean_square = (features.power(2) @ scale**2).mean()
    return scale * np.sqrt(2 / mean_square) if mean_square else np.ones_like(scale)


def _scaled(features: csr_matrix, scale: np.ndarray) -> csr_matrix:
    inplace_column_scale(features, scale)
    return features
