"""Recipes for the default `KimClassifier`, scored on rows held out from the training rows.

    python benchmarks/recipes.py RECIPE... --vectors glove.txt.gz [--tasks TASK...]

A recipe is BATCH/RATE/ROWS/PER_CLASS/KEPT: the four values of a `KimRecipe`, and the epoch that is
kept, `last` or `best`. The usual one is 64/0.004/75000/1100/last. No test row is read. Records go
to recipes.json, under "RECIPE TASK".
"""

import os
from ast import literal_eval
from functools import partial

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")

from accuracy import SMALL_FILES, load_folds, timed
from corpora import as_rows, options, recorder
from teacher import TEACHER

from crepe_kim import KimClassifier
from crepe_kim.training.settings.cnn import KimRecipe

LARGE = "banking77+vectors", "mr+vectors", "trec+vectors", "cr+vectors", "subj+vectors", "banking77"
OTHERS = "banking77+ten", "banking77+teacher", "banking77+pile", "mr+teacher", "cooking+vectors"
TASKS = [*LARGE, *(f"{name}+small" for name in SMALL_FILES), *OTHERS]


def measure(recipe, task, vectors):
    name, _, kind = task.partition("+")
    pile = None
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
    if kind == "pile":
        train, others = train.split(10, seed=1, of_each_class=True)
        pile = others.texts
    if kind in ("small", "ten", "teacher"):
        held = held.take(slice(2_000))

    *values, kept = recipe.split("/")
    batch, rate, rows, per_class = map(literal_eval, values)
    usual = KimRecipe(batch_size=batch, learning_rate=rate, rows=rows, rows_per_class=per_class)

    class WithRecipe(KimClassifier):
        def recipe(self, workload):
            return usual

    classifier = WithRecipe(
        vectors=vectors if kind == "vectors" else None,
        teacher=TEACHER if kind in ("teacher", "pile") else None,
        checkpoint_monitor={"last": None, "best": "val_accuracy"}[kept],
    )
    with timed() as times:
        classifier.fit(*train, unlabelled=pile)
    scores = classifier.evaluate(*held)
    both = scores.micro_f1 or scores.accuracy
    return {"epochs": len(classifier.history_["loss"]), "both": both, **scores.parts, **times}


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
