"""What the benchmarks share: texts from the folder that CREPE_KIM_DATA names, and their records.

A file in data/results holds records by key, each with its commit and processor. What is recorded
is not measured again, so a benchmark that was stopped goes on where it was.
"""

import argparse
import json
import os
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from crepe_kim import ReadOptions, load_benchmark, read_labelled
from crepe_kim.experiments.provenance import provenance
from crepe_kim.storage import atomic_file

RESULTS = Path(__file__).parents[1] / "data" / "results"


class Rows(NamedTuple):
    texts: np.ndarray
    labels: np.ndarray

    def take(self, rows):
        return Rows(self.texts[rows], self.labels[rows])

    def split(self, size, seed, *, of_each_class=False):
        """Return a random sample, and the rest."""
        order = np.random.default_rng(seed).permutation(len(self.texts))
        chosen = order[:size]
        if of_each_class:
            groups = (order[self.labels[order] == name] for name in np.unique(self.labels))
            chosen = np.concatenate([group[:size] for group in groups])
        return self.take(chosen), self.take(order[~np.isin(order, chosen)])


def as_rows(texts, labels):
    return Rows(np.array(texts, object), np.array(labels, object))


def read(name, **reading):
    rows = read_labelled(Path(os.environ["CREPE_KIM_DATA"], name), ReadOptions(**reading))
    return as_rows(rows.texts, rows.labels)


def published(name):
    """Return a benchmark's training rows, and its test rows if it has any."""
    ag_news = Path(os.environ["CREPE_KIM_DATA"], "ag_news", "train-62k.csv")
    benchmark = load_benchmark(name, train_file=ag_news if name == "ag_news" else None)
    return [part and as_rows(*part) for part in (benchmark.train, benchmark.test)]


def options(docstring):
    """Return a parser of the options that every benchmark has. Pass its result to `recorder`."""
    parser = argparse.ArgumentParser(
        description=docstring, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--out", type=Path, default=RESULTS, help="the folder of the records")
    parser.add_argument("--again", action="store_true", help="replace other commits' records")
    return parser


def recorder(file_name, given):
    """Return `record` for one file, under the `given` options."""
    return partial(record, file_name, folder=given.out, again=given.again)


def records(file_name, folder=RESULTS):
    """Return a file's records by their keys."""
    path = folder / file_name
    return json.loads(path.read_bytes()) if path.exists() else {}


def write_records(path, by_key):
    """Write a line for each record, so that a change to one is a change to one line."""
    lines = (f"{json.dumps(key)}: {json.dumps(by_key[key])}" for key in sorted(by_key))
    with atomic_file(path) as draft:
        draft.write_text("{\n" + ",\n".join(lines) + "\n}\n", "utf-8")


def record(file_name, key, measure, *, folder=RESULTS, again=False):
    """Return the record of a `key`. If there is none, keep what `measure` returns as that.

    That is a dict of figures, or a list of them, which is kept under "runs".
    """
    commit = provenance()["commit"]
    entry = records(file_name, folder).get(key)
    if entry is None or (again and entry.get("commit") != commit):
        figures = measure()
        entry = ({"runs": figures} if isinstance(figures, list) else figures) | provenance()
        write_records(folder / file_name, records(file_name, folder) | {key: entry})
    hidden = ("finished", "processor", "instruction_set", "versions", "calibration_bins")
    print(key, json.dumps({name: entry[name] for name in entry if name not in hidden}), flush=True)
    return entry
