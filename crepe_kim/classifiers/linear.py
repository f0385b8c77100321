"""The n-gram part: a linear SVM on TF-IDF, which stands beside the CNN."""

import json
import warnings
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Self

import numpy as np
import tensorflow as tf
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import SGDClassifier
from sklearn.svm import LinearSVC

from crepe_kim.text.tfidf import TfidfEncoder
from crepe_kim.text.tokenizers import Tokenizer
from crepe_kim.training.data import Rows

# Up to both of these the SVM sees all rows at once. Beyond, it is fitted batch by batch.
ROWS_AT_ONCE = 100_000
CHARACTERS_AT_ONCE = 25_000_000
ROWS_IN_BATCH = 5_000
PASSES = 2
MAX_WEIGHTS = 15_000_000  # features times classes: 60 MB
C = 0.5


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

        if fitting >= len(rows.texts):
            encoder = TfidfEncoder.fit(rows.texts, tokenizer, max_features)
            svm = LinearSVC(C=C, class_weight=weights, dual=True, tol=0.01, random_state=seed)
            with warnings.catch_warnings():  # about options that our users do not have
                warnings.simplefilter("ignore", ConvergenceWarning)
                svm.fit(encoder.matrix(rows.texts), rows.targets)
        else:
            sample = rows.take(rng.permutation(len(rows.texts))[:fitting])
            encoder = TfidfEncoder.fit(sample.texts, tokenizer, max_features)
            svm = SGDClassifier(
                "modified_huber",  # the squared hinge, made safe against outliers
                alpha=1 / (C * len(rows.texts)),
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
                    svm.partial_fit(encoder.matrix(texts), targets, np.arange(num_classes))

        kernel, bias = svm.coef_.T.astype(np.float32), svm.intercept_.astype(np.float32)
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
