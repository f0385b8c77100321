"""Quicker recipes for the default `KimClassifier`, scored on rows held out from the training rows.

    python benchmarks/recipes.py RECIPE... --vectors glove.txt.gz [--tasks TASK...]

A recipe is BATCH/RATE/SHARE/MOST: the batch size, Adam's rate, the share of 75,000 rows plus
1,250 for each class (250,000 with several labels) that training reads, and the most epochs. No test
row is read. Records go to recipes.json, under "RECIPE TASK".
"""

import os
from functools import partial

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")

from accuracy import SMALL_FILES, load_folds, timed
from corpora import as_rows, options, recorder
from teacher import TEACHER

from crepe_kim import KimClassifier

LARGE = "banking77+vectors", "mr+vectors", "trec+vectors", "cr+vectors", "subj+vectors", "banking77"
OTHERS = "banking77+ten", "banking77+teacher", "mr+teacher", "cooking+vectors"
TASKS = [*LARGE, *(f"{name}+small" for name in SMALL_FILES), *OTHERS]


def measure(recipe, task, vectors):
    name, _, kind = task.partition("+")
    if kind == "small":
        size, rows = SMALL_FILES[name]
        # The draws of accuracy.py --small come from other seeds.
        train, held = rows().split(size, seed=0)
    elif kind in ("ten", "teacher"):
        size = 10 if name == "banking77" else 250
        train, held = as_rows(*load_folds(name)[0].train).split(size, seed=9, of_each_class=True)
    else:
        rows = as_rows(*load_folds(name)[0].train)
        held, train = rows.split(len(rows.texts) // 4, seed=0)
    held = held.take(slice(2_000)) if kind in ("small", "ten", "teacher") else held
    batch, rate, share, most = map(float, recipe.split("/"))
    wanted = share * (250_000 if name == "cooking" else 75_000 + 1_250 * len(set(train.labels)))
    classifier = KimClassifier(
        vectors=vectors if kind == "vectors" else None,
        teacher=TEACHER if kind == "teacher" else None,
        batch_size=int(batch),
        learning_rate=rate,
        epochs=int(min(max(round(wanted / (0.9 * len(train.texts))), 3), most)),
    )
    with timed() as times:
        classifier.fit(*train)
    scores = classifier.evaluate(*held)
    both = scores.micro_f1 or scores.accuracy
    return {"epochs": classifier.epochs, "both": both, **scores.parts, **times}


def main():
    parser = options(__doc__)
    parser.add_argument("recipes", nargs="+")
    parser.add_argument("--vectors", required=True)
    parser.add_argument("--tasks", nargs="+", choices=TASKS, default=TASKS)
    given = parser.parse_args()
    for recipe in given.recipes:
        for task in given.tasks:
            run = partial(measure, recipe, task, given.vectors)
            recorder("recipes.json", given)(f"{recipe} {task}", run)


if __name__ == "__main__":
    main()
