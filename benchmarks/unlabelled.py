"""The default `KimClassifier` on a few labelled rows, with and without word2vec from the others.

    python benchmarks/unlabelled.py [DATA]... [--seeds 0 1 2]

The test rows are the published ones, or else 2,000 that are the same for every seed. No setting was
chosen on them. Records go to unlabelled.json, under "DATA SEED" and "DATA+unlabelled SEED".
"""

import os
from functools import partial
from itertools import product

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")

from accuracy import timed
from corpora import options, published, read, recorder

from crepe_kim import KimClassifier
from crepe_kim.training.rows.reading import read_rows

LABELLED = 300
TEST_SEED = 100


def ag_news(seed):
    """Take 12,000 of the training rows."""
    train, test = published("ag_news")
    train, _ = train.split(12_000, TEST_SEED)
    return *train.split(LABELLED, seed), test


def banking77(seed):
    """Label five rows of each class."""
    train = read("wild/banking77_train.csv")
    return *train.split(5, seed, of_each_class=True), read("wild/banking77_test.csv")


def mr(seed):
    test, train = published("mr")[0].split(2_000, TEST_SEED)
    return *train.split(LABELLED, seed), test


def chnsenticorp(seed):
    test, train = read("wild/chnsenticorp_hotel.csv").split(2_000, TEST_SEED)
    return *train.split(LABELLED, seed), test


SPLITS = {split.__name__: split for split in (ag_news, banking77, mr, chnsenticorp)}


def measure(name, seed, *, with_pile):
    labelled, others, test = SPLITS[name](seed)
    classifier = KimClassifier(random_state=seed)
    pile = others.texts if with_pile else None
    # As with `train --test`, the test rows' relatives are taken out of the pile.
    data = read_rows(classifier, *labelled, test_data=test, unlabelled=pile)
    with timed() as times:
        classifier.fit_rows(data)
    scores = classifier.evaluate(*test)
    sizes = {"labelled": len(labelled.texts), "unlabelled": len(pile) if with_pile else 0}
    learned = {"rows": classifier.trained_.record.rows}
    return sizes | learned | {"both": scores.accuracy, **scores.parts, **times}


def main():
    parser = options(__doc__)
    parser.add_argument("names", nargs="*", default=list(SPLITS), help=", ".join(SPLITS))
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2])
    given = parser.parse_args()
    record = recorder("unlabelled.json", given)
    for seed, name in product(given.seeds, given.names):
        record(f"{name} {seed}", partial(measure, name, seed, with_pile=False))
        record(f"{name}+unlabelled {seed}", partial(measure, name, seed, with_pile=True))


if __name__ == "__main__":
    main()
