"""The n-gram part: a linear SVM on TF-IDF, which stands beside the CNN."""

import json
import warnings
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Self

import numpy as np
import tensorflow as tf
from scipy.sparse import csr_matrix
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import SGDClassifier
from sklearn.svm import LinearSVC
from sklearn.utils.sparsefuncs import inplace_column_scale

from crepe_kim.text.tfidf import TfidfEncoder
from crepe_kim.text.tokenizers import Tokenizer
from crepe_kim.training.data import Rows

# Up to both of these the SVM sees all rows at once. Beyond, it is fitted batch by batch.
ROWS_AT_ONCE = 200_000
CHARACTERS_AT_ONCE = 25_000_000
ROWS_IN_BATCH = 5_000
PASSES = 2
MAX_WEIGHTS = 15_000_000  # features times classes: 60 MB


@dataclass(frozen=True, eq=False)
class LinearPart:
    encoder: TfidfEncoder
    kernel: tf.Variable  # [features, classes]
    bias: np.ndarray  # [classes]

    @classmethod
    def fit(
        cls,
        rows: Rows,
        tokenizer: Tokenizer,
        *,
        max_features: int,
        class_weights: np.ndarray | None,
        seed: int,
    ) -> Self:
        num_classes = int(rows.targets.max()) + 1
        max_features = min(max_features, MAX_WEIGHTS // num_classes)
        weights = None if class_weights is None else dict(enumerate(class_weights))
        rng = np.random.default_rng([seed, 0, 4])
        characters = max(sum(map(len, rows.texts)), 1)
        fitting = min(ROWS_AT_ONCE, max(len(rows.texts) * CHARACTERS_AT_ONCE // characters, 1))

        # Each class stands against the rest, so more classes mean fewer positives to fit.
        cost = min(num_classes / 8, 1.0)

        if fitting >= len(rows.texts):
            encoder = TfidfEncoder.fit(rows.texts, tokenizer, max_features)
            features = encoder.matrix(rows.texts)
            scale = informativeness(features, rows.targets, num_classes)
            svm = LinearSVC(C=cost, class_weight=weights, dual=True, tol=0.05, random_state=seed)
            with warnings.catch_warnings():  # about options that our users do not have
                warnings.simplefilter("ignore", ConvergenceWarning)
                svm.fit(_scaled(features, scale), rows.targets)
        else:
            sample = rows.take(rng.permutation(len(rows.texts))[:fitting])
            encoder = TfidfEncoder.fit(sample.texts, tokenizer, max_features)
            scale = informativeness(encoder.matrix(sample.texts), sample.targets, num_classes)
            svm = SGDClassifier(
                "modified_huber",  # the squared hinge, made safe against outliers
                alpha=1 / (cost * len(rows.texts)),
                learning_rate="constant",
                eta0=0.05,
                average=True,
                class_weight=weights,
                random_state=seed,
            )
            batches = -(-len(rows.texts) // min(ROWS_IN_BATCH, fitting))
            for _ in range(PASSES):
                for chosen in np.array_split(rng.permutation(len(rows.texts)), batches):
                    texts, targets = rows.take(chosen)
                    features = _scaled(encoder.matrix(texts), scale)
                    svm.partial_fit(features, targets, np.arange(num_classes))

        kernel = np.ascontiguousarray((svm.coef_ * scale).T, np.float32)
        bias = svm.intercept_.astype(np.float32)
        if num_classes == 2:  # scikit-learn keeps the second class's side alone
            kernel, bias = np.hstack([-kernel, kernel]), np.hstack([-bias, bias])
        return cls(encoder, tf.Variable(kernel, trainable=False), bias)

    def __call__(self, texts: tf.Tensor) -> tf.Tensor:
        """[batch] strings -> [batch, classes] margins."""
        return tf.sparse.sparse_dense_matmul(self.encoder(texts), self.kernel) + self.bias

    def save(self, path: Path) -> None:
        np.savez(
            path,
            tokenizer=json.dumps(asdict(self.encoder.tokenizer)),
            keys=self.encoder.keys,
            idf=self.encoder.idf,
            kernel=self.kernel.numpy(),
            bias=self.bias,
        )

    @classmethod
    def load(cls, path: Path) -> Self:
        with np.load(path, allow_pickle=False) as saved:
            tokenizer = Tokenizer(**json.loads(str(saved["tokenizer"])))
            encoder = TfidfEncoder(tokenizer, saved["keys"], saved["idf"])
            return cls(encoder, tf.Variable(saved["kernel"], trainable=False), saved["bias"])


def informativeness(features: csr_matrix, targets: np.ndarray, num_classes: int) -> np.ndarray:
    """A scale for each feature, which lets the SVM lean on those that tell classes apart.

    It is the root of the naive Bayes log ratio (Wang and Manning 2012) of the most telling class.
    """
    members = csr_matrix(
        (np.ones(len(targets), np.float32), (targets, np.arange(len(targets)))),
        (num_classes, len(targets)),
    )
    inside = (members @ features.sign()).toarray() + np.float32(1e-6)  # [classes, features]
    outside = inside.sum(axis=0) - inside
    share = inside.sum(axis=1, keepdims=True) / inside.sum()
    ratios = np.log(inside / share + 2) - np.log(outside / np.maximum(1 - share, 1e-6) + 2)
    scale = np.sqrt(np.abs(ratios).max(axis=0))
    # Rows keep their mean squared length of two: one for words, one for characters.
    mean_square = (features.power(2) @ scale**2).mean()
    return scale * np.sqrt(2 / mean_square) if mean_square else np.ones_like(scale)


def _scaled(features: csr_matrix, scale: np.ndarray) -> csr_matrix:
    inplace_column_scale(features, scale)
    return features
