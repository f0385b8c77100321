"""The default `CrepeClassifier`, alone, beside Kim's CNN and a TF-IDF SVM on the same rows.

    python benchmarks/characters.py [TASK]... [--models crepe kim svm]
    python benchmarks/characters.py [TASK]... --models crepe --validation --set dropout=0.3

Records go to characters.json, under "TASK MODEL SEED". Each has the accuracy on the test rows, and
on the same rows with typos. `words` is the language of single English and German words, and
`clauses` is the verdict of the Chinese review that a clause of 2 to 20 characters comes from.

To choose a recipe, --validation scores on a fifth of the training rows, with one seed, and
records go to recipes.json.
"""

import os
import re
import string
import tempfile
from functools import partial
from pathlib import Path

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")

import numpy as np
from accuracy import tfidf_svm, timed
from corpora import as_rows, options, published, read, recorder
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

from crepe_kim import CrepeClassifier, KimClassifier
from crepe_kim.cli.settings import read_settings, split_assignment

STRINGS_TO_TRAIN = 3_000
TYPO_RATES = (0.05, 0.1)


def pieces(pattern, texts_by_label):
    """Split the distinct matches that only one label has, with as many for each label."""
    found = {
        label: {piece for text in texts for piece in re.findall(pattern, text.lower())}
        for label, texts in texts_by_label.items()
    }
    shared = set.intersection(*found.values())
    rng = np.random.default_rng(0)
    drawn = {label: rng.permutation(sorted(x - shared))[:3_500] for label, x in found.items()}
    pairs = [(str(piece), label) for label in drawn for piece in drawn[label]]
    return as_rows(*zip(*pairs, strict=True)).split(STRINGS_TO_TRAIN, seed=0)


def words():
    texts = {"en": published("ag_news")[1].texts, "de": read("wild/gnad10k_test.csv").texts}
    return pieces(r"\b[^\W\d_]{2,20}\b", texts)


def clauses():
    texts, labels = read("wild/chnsenticorp_hotel.csv")
    return pieces(r"\b[\u4e00-\u9fff]{2,20}\b", {x: texts[labels == x] for x in np.unique(labels)})


def hotel():
    rows = read("wild/chnsenticorp_hotel.csv")
    numbers = np.arange(len(rows.texts))
    parts = train_test_split(numbers, test_size=0.2, stratify=rows.labels, random_state=0)
    return [rows.take(part) for part in parts]


def banking77():
    return [read(f"wild/banking77_{part}.csv") for part in ("train", "test")]


TASKS = {  # the rows, and how many seeds
    "words": (words, 3),
    "clauses": (clauses, 3),
    "banking77": (banking77, 3),
    "hotel": (hotel, 1),
    "ag_news": (partial(published, "ag_news"), 1),
}


def svm(task, seed):
    if task not in ("words", "clauses"):
        return tfidf_svm()
    characters = TfidfVectorizer(analyzer="char_wb", ngram_range=(1, 5), sublinear_tf=True)
    return make_pipeline(characters, LinearSVC(C=0.5, random_state=seed))


MODELS = {
    "crepe": lambda task, seed: CrepeClassifier(random_state=seed),
    "kim": lambda task, seed: KimClassifier(ngrams=False, random_state=seed),
    "svm": svm,
}


def with_typos(texts, rate):
    """Drop, double or replace this share of the ASCII letters, a third each."""
    rng = np.random.default_rng(0)

    def mistype(match):
        if rng.random() >= rate:
            return match[0]
        return rng.choice(["", match[0] * 2, rng.choice([*string.ascii_lowercase])])

    return [re.sub("[A-Za-z]", mistype, text) for text in texts]


def measure(model, train, test):
    with timed() as times:
        model.fit(*train)
    figures = {"rows": len(train.texts), "accuracy": model.score(*test), **times}
    for rate in TYPO_RATES:
        figures[f"typos {rate}"] = model.score(with_typos(test.texts, rate), test.labels)
    if hasattr(model, "save"):
        with tempfile.TemporaryDirectory() as folder:
            model.save(Path(folder, "model"))
            size = sum(path.stat().st_size for path in Path(folder, "model").iterdir())
        figures |= {"epochs": len(model.history_["loss"]), "megabytes": round(size / 1e6, 1)}
    return figures


def main():
    parser = options(__doc__)
    parser.add_argument("tasks", nargs="*", help=", ".join(TASKS))
    parser.add_argument("--models", nargs="+", choices=MODELS, default=[*MODELS])
    parser.add_argument("--validation", action="store_true")
    parser.add_argument("--set", action="append", default=[], metavar="NAME=VALUE", help="Crepe's")
    given = parser.parse_args()
    record = recorder("recipes.json" if given.validation else "characters.json", given)
    settings = read_settings(CrepeClassifier, dict(map(split_assignment, given.set)))
    for task in given.tasks or TASKS:
        load, seeds = TASKS[task]
        train, test = load()
        if given.validation:
            (test, train) = train.split(len(train.texts) // 5, seed=0)
            seeds = 1
        for name in given.models:
            if (task, name) == ("words", "kim"):  # no test word is in its vocabulary
                continue
            for seed in range(seeds if name == "crepe" else 1):
                model = MODELS[name](task, seed)
                changes = given.set if name == "crepe" else []
                model.set_params(**settings if changes else {})
                key = " ".join([task, name, *changes, str(seed)])
                record(key, partial(measure, model, train, test))


if __name__ == "__main__":
    main()
