"""Refusing texts of no class, on CLINC150. Its validation rows choose the threshold.

    python benchmarks/scope.py --vectors glove.txt.gz
    python benchmarks/scope.py --teacher Xenova/all-MiniLM-L6-v2

It reads the folder that CREPE_KIM_DATA names. Results go to data/results/scope.json.
"""

import argparse
import os
from pathlib import Path

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")

from corpora import read, record

from crepe_kim import KimClassifier

SCORES = ("in_scope_accuracy", "out_of_scope_recall", "auroc")


def measure(classifier):
    classifier.fit(*read("clinc150/train.csv"), read("clinc150/validation.csv"))
    scores = classifier.evaluate(*read("clinc150/test.csv"))
    signal = classifier.trained_.record.threshold["signal"]
    return {name: getattr(scores, name) for name in SCORES} | {"signal": signal}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    source = parser.add_mutually_exclusive_group(required=True)
    source.add_argument("--vectors")
    source.add_argument("--teacher")
    given = parser.parse_args()
    classifier = KimClassifier(out_of_scope="oos", **vars(given))
    key = given.teacher or Path(given.vectors).name
    record("scope.json", key, lambda: measure(classifier))


if __name__ == "__main__":
    main()
