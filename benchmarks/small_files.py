"""The default `KimClassifier` on small files, beside each of its two parts. It has no vectors.

    python benchmarks/small_files.py [FILE]... [--seeds 3 4 5]

It reads the folder that CREPE_KIM_DATA names. Each seed draws other training rows, and up to 2,000
of the remaining rows are the test. Results go to data/results/small_files.json.
"""

import argparse
import os
from functools import partial
from pathlib import Path

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")

from corpora import published, read, record

from crepe_kim import KimClassifier

FILES = {
    "example": (400, partial(read, Path(__file__).parents[1].resolve() / "data" / "example.csv")),
    "trec": (500, lambda: published("trec")[0]),
    "mr": (1_000, lambda: published("mr")[0]),
    "sms_spam": (1_000, partial(read, "wild/sms_spam.csv", encoding="cp1252")),
    "chnsenticorp": (600, partial(read, "wild/chnsenticorp_hotel.csv")),
    "news_category": (1_200, partial(read, "wild/news_category_train.xlsx")),
}


def measure(name, seed):
    size, rows = FILES[name]
    train, rest = rows().split(size, seed)
    scores = KimClassifier(random_state=seed).fit(*train).evaluate(*rest.take(slice(2_000)))
    return {"rows": size, "both": scores.accuracy, **scores.parts}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("files", nargs="*", default=list(FILES), help=", ".join(FILES))
    parser.add_argument("--seeds", nargs="+", type=int, default=[3, 4, 5])
    given = parser.parse_args()
    for seed in given.seeds:
        for name in given.files:
            record("small_files.json", f"{name} {seed}", partial(measure, name, seed))


if __name__ == "__main__":
    main()
