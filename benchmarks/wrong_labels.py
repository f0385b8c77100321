"""How many labels that were flipped on purpose `cv --predictions` puts at the top.

python benchmarks/wrong_labels.py FILE [--rows 2500] [--share 0.05] [--folds 3] [--vectors FILE]
"""

import argparse
import os

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")

import numpy as np

from crepe_kim import KimClassifier, cross_validate, read_labelled


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("file")
    parser.add_argument("--rows", type=int, default=2_500)
    parser.add_argument("--share", type=float, default=0.05)
    parser.add_argument("--folds", type=int, default=3)
    parser.add_argument("--vectors")
    arguments = parser.parse_args()

    data, rng = read_labelled(arguments.file), np.random.default_rng(0)
    rows = rng.permutation(len(data.texts))[: arguments.rows]
    classes, targets = np.unique(np.array(data.labels)[rows], return_inverse=True)
    flipped = rng.permutation(len(rows))[: round(arguments.share * len(rows))]
    targets[flipped] += rng.integers(1, len(classes), len(flipped))  # to any other class

    texts, labels = [data.texts[row] for row in rows], classes[targets % len(classes)]
    classifier = KimClassifier(vectors=arguments.vectors)
    result = cross_validate(classifier, texts, labels, arguments.folds, predictions=True)
    found = np.isin(flipped, result.label_probabilities.argsort()[: len(flipped)])
    print(
        f"{found.sum()} of the {len(flipped)} flipped labels ({found.mean():.1%}) are among the "
        f"{len(flipped)} least likely of {len(rows):,}."
    )


if __name__ == "__main__":
    main()
