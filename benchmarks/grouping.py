"""Accuracy with and without `group_by_length`, also where length gives the label away.

    python benchmarks/grouping.py

The second data set is MR with most of its long negative and short positive sentences removed.
"""

import os

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")

import numpy as np

from crepe_kim import KimClassifier, cross_validate, load_benchmark


def main():
    texts, labels = map(np.array, load_benchmark("mr").train)
    lengths = np.char.str_len(texts)
    agrees = (lengths > np.median(lengths)) == (labels == "positive")
    draws = np.random.default_rng(0).random(len(texts))
    for name, rows in {
        "MR, half": draws < 0.5,
        "MR by length": draws < np.where(agrees, 0.85, 0.15),
    }.items():
        accuracies = {}
        for grouped in (False, True):
            classifier = KimClassifier(
                ngrams=False, embedding_dim=32, filters=32, epochs=5, group_by_length=grouped
            )
            result = cross_validate(classifier, texts[rows].tolist(), labels[rows], folds=5)
            accuracies[grouped] = np.array([100 * fold.test.accuracy for fold in result.folds])
        gains = accuracies[True] - accuracies[False]
        print(
            f"{name} ({rows.sum():,} rows; length alone {agrees[rows].mean():.0%}): "
            f"{accuracies[False].mean():.1f} shuffled, {accuracies[True].mean():.1f} grouped; "
            f"difference {gains.mean():+.1f}, standard error {gains.std(ddof=1) / 5**0.5:.1f}"
        )


if __name__ == "__main__":
    main()
