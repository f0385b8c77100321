"""Suggested rows against random ones, with the true labels standing in for a person.

    python benchmarks/labelling.py [DATA]... [--seeds 0 1 2]
    python benchmarks/labelling.py --scale
    python benchmarks/labelling.py --picture

It reads the folder that CREPE_KIM_DATA names. Results go to data/results/labelling.json, and
benchmarks/tables.py puts them into the manual.
"""

import resource
import time
import warnings
from functools import cache, partial
from itertools import product
from pathlib import Path

import numpy as np
from corpora import options, published, read, recorder, records
from matplotlib.figure import Figure

from crepe_kim import DataWarning, NgramClassifier, suggest

TEACHER = "Xenova/all-MiniLM-L6-v2"
DATA = ("banking77", "clinc150", "ag_news", "mr")
SOURCE = 6_000  # training rows from which every seed draws its pile, so that fewer are embedded
PILE = 4_000
LABELS = 200
CURVE = (50, 100, 200, 400)  # labels, on banking77
PICTURE = Path(__file__).parents[1] / "docs" / "labelling.png"


@cache
def source_and_test(name):
    if name == "banking77":
        train = read("wild/banking77_train.csv")
        test = read("wild/banking77_test.csv")
    elif name == "clinc150":
        train = read("clinc150/train.csv")
        test = read("clinc150/test.csv", skip_labels=["oos"])
    else:
        train, test = published(name)
    source, others = train.split(SOURCE, seed=0)
    return source, others if test is None else test


def accuracies(name, teacher, count, seed):
    """Label so many rows in each way. A teacher also labels the rest of the pile."""
    source, test = source_and_test(name)
    pile, _ = source.split(PILE, seed)
    scores = {}
    for way in "suggested", "random":
        chosen = suggest(
            pile.texts, count, teacher=teacher, random=way == "random", random_state=seed
        )
        classifier = NgramClassifier(teacher=teacher, random_state=seed)
        classifier.fit(*pile.take(chosen.rows), unlabelled=pile.texts if teacher else None)
        scores[way] = float(np.mean(classifier.predict(test.texts) == test.labels))
    return scores


def scale():
    """Choose 200 of 100,000 distinct texts by TF-IDF. The peak is the whole process's."""
    files = "wild/banking77_train.csv", "clinc150/train.csv", "wild/cooking.stackexchange.txt"
    texts = list(published("ag_news")[0].texts)
    for file in files:
        texts += list(read(file).texts)
    texts = list(dict.fromkeys(texts))[:100_000]
    start = time.process_time()
    chosen = suggest(texts, LABELS, verbose=1)
    return {
        "texts": len(texts),
        "chosen": len(chosen.rows),
        "cpu_seconds": round(time.process_time() - start, 1),
        "peak_megabytes": round(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e6),
    }


def draw_picture():
    """Draw banking77's test accuracy against labels, with a band for the range of the seeds."""
    recorded = records("labelling.json")
    figure = Figure(figsize=(8, 3.2), layout="constrained")
    panels = figure.subplots(1, 2, sharey=True)
    titles = {"teacher": "With a teacher and the pile", "alone": "With neither"}
    for axes, (case, title) in zip(panels, titles.items(), strict=True):
        for way, colour in {"suggested": "#2563a8", "random": "#d9662b"}.items():
            scores = []  # [counts, seeds]
            for count in CURVE:
                prefix = f"banking77 {case} {count} "
                scores.append([run[way] for key, run in recorded.items() if key.startswith(prefix)])
            scores = 100 * np.array(scores)
            axes.plot(CURVE, scores.mean(axis=1), "o-", color=colour, label=f"{way} rows")
            axes.fill_between(CURVE, scores.min(1), scores.max(1), color=colour, alpha=0.2, lw=0)
        axes.set(title=title, xlabel="Labelled rows", xticks=CURVE)
        axes.spines[["top", "right"]].set_visible(False)
        axes.grid(axis="y", alpha=0.3)
    panels[0].set(ylabel="Test accuracy on banking77, %", ylim=(0, 90))
    panels[0].legend(frameon=False, loc="lower right")
    figure.savefig(PICTURE, dpi=100)


def main():
    parser = options(__doc__)
    parser.add_argument("data", nargs="*", default=DATA, help=", ".join(DATA))
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2])
    parser.add_argument("--scale", action="store_true", help="time and memory on a large pile")
    parser.add_argument("--picture", action="store_true", help="draw the manual's from the records")
    given = parser.parse_args()
    warnings.simplefilter("ignore", DataWarning)  # of classes with a single row
    record = recorder("labelling.json", given)
    if given.picture:
        draw_picture()
    elif given.scale:
        record("scale", scale)
    else:
        cases = [(name, LABELS) for name in given.data]
        if "banking77" in given.data:
            cases += [("banking77", count) for count in reversed(CURVE) if count != LABELS]
        for (name, count), teacher, seed in product(cases, (TEACHER, None), given.seeds):
            key = f"{name} {'teacher' if teacher else 'alone'} {count} {seed}"
            record(key, partial(accuracies, name, teacher, count, seed))


if __name__ == "__main__":
    main()
