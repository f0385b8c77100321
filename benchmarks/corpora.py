"""The labelled texts that several benchmarks share, from the folder that CREPE_KIM_DATA names."""

import json
import os
from pathlib import Path
from typing import NamedTuple

import numpy as np

from crepe_kim import ReadOptions, load_benchmark, read_labelled
from crepe_kim.storage import atomic_file

RESULTS = Path(__file__).parents[1] / "data" / "results"


class Rows(NamedTuple):
    texts: np.ndarray
    labels: np.ndarray

    def take(self, rows):
        return Rows(self.texts[rows], self.labels[rows])

    def split(self, size, seed, *, of_each_class=False):
        """A random sample, and the rest."""
        order = np.random.default_rng(seed).permutation(len(self.texts))
        chosen = order[:size]
        if of_each_class:
            groups = (order[self.labels[order] == name] for name in np.unique(self.labels))
            chosen = np.concatenate([group[:size] for group in groups])
        return self.take(chosen), self.take(order[~np.isin(order, chosen)])


def as_rows(texts, labels):
    return Rows(np.array(texts, object), np.array(labels, object))


def read(name, **options):
    found = read_labelled(Path(os.environ["CREPE_KIM_DATA"], name), ReadOptions(**options))
    return as_rows(found.texts, found.labels)


def published(name):
    """A benchmark's training rows, and its test rows if it has any."""
    own = Path(os.environ["CREPE_KIM_DATA"], "ag_news", "train-62k.csv")
    found = load_benchmark(name, train_file=own if name == "ag_news" else None)
    return [part and as_rows(*part) for part in (found.train, found.test)]


def record(file_name, key, measure):
    """Measures what data/results/ does not hold yet. Delete an entry to measure it anew."""
    path = RESULTS / file_name

    def saved():
        return json.loads(path.read_bytes()) if path.exists() else {}

    if key not in saved():
        found = measure()
        with atomic_file(path) as draft:
            draft.write_text(json.dumps(saved() | {key: found}, indent=1, sort_keys=True) + "\n")
    print(key, saved()[key], flush=True)
