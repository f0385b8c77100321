"""A target for one class, balanced class weights, and refusing texts of no class.

    python benchmarks/thresholds.py target
    python benchmarks/thresholds.py balanced
    python benchmarks/thresholds.py scope --vectors glove-840b-subset.txt.gz
    python benchmarks/thresholds.py scope --teacher Xenova/all-MiniLM-L6-v2

It reads the folder that CREPE_KIM_DATA names. Results go to data/results/thresholds.json.
"""

import os
from functools import partial
from pathlib import Path

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")

import numpy as np
from corpora import as_rows, options, published, read, recorder
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline, make_union

from crepe_kim import KimClassifier
from crepe_kim.training.rows.relations import relate

SPLITS = 5
SEEDS = 3
TARGETS = {
    "precision 0.97": {"target_precision": {"spam": 0.97}},
    "recall 0.97": {"target_recall": {"spam": 0.97}},
}


def sms_spam(seed):
    """Split one text of each group of related rows, with a fifth of them as the test."""
    rows = read("wild/sms_spam.csv", encoding="windows-1252")
    groups = relate(list(rows.texts), None, by_text=True).group_ids
    rows = rows.take(np.unique(groups, return_index=True)[1])
    numbers = np.arange(len(rows.texts))
    sides = train_test_split(numbers, test_size=0.2, stratify=rows.labels, random_state=seed)
    return [rows.take(side) for side in sides]


def rare_business(seed):
    """Make AG News's business articles 3% of 1,000 training rows, and of 2,000 test rows."""
    rows = published("ag_news")[1]
    rng = np.random.default_rng(seed)
    is_rare = rows.labels == "Business"
    rare, others = (rng.permutation(np.flatnonzero(side)) for side in (is_rare, ~is_rare))
    rows = as_rows(rows.texts, np.where(is_rare, "business", "other").tolist())
    return rows.take([*rare[:30], *others[:970]]), rows.take([*rare[30:90], *others[970:2910]])


def emotions(seed):
    """Take GoEmotions's rows of one label: 4,000 for training, and all of its test set's."""

    def single(name):
        rows = read(f"goemotions/{name}.tsv", text=["1"], label=["2"], label_separator="none")
        return rows.take(np.flatnonzero(["," not in label for label in rows.labels]))

    return single("train").split(4_000, seed)[0], single("test")


def fit_and_score(settings, train, test, validation=None):
    classifier = KimClassifier(**settings).fit(*train, validation)
    return classifier.evaluate(*test), classifier.trained_.record.threshold


def target(settings, seed):
    scores, threshold = fit_and_score(settings | {"random_state": seed}, *sms_spam(seed))
    spam = scores.per_class["spam"]
    is_promised = bool(threshold["targets"]["spam"]["confidence_level"])
    return {"precision": spam.precision, "recall": spam.recall, "promised": is_promised}


def balanced(split, seed):
    train, test = split(seed)
    words = TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True)
    characters = TfidfVectorizer(analyzer="char_wb", ngram_range=(2, 5), sublinear_tf=True)
    features = {"words": TfidfVectorizer(), "both": make_union(words, characters)}
    scores, _ = fit_and_score({"class_weight": "balanced", "random_state": seed}, train, test)
    macro_f1 = {"balanced": scores.macro_f1}
    for name, tfidf in features.items():
        peer = make_pipeline(tfidf, LogisticRegression(class_weight="balanced")).fit(*train)
        macro_f1[name] = f1_score(test.labels, peer.predict(test.texts), average="macro")
    return macro_f1


def scope(source, seed):
    rows = [read(f"clinc150/{name}.csv") for name in ("train", "test", "validation")]
    scores, threshold = fit_and_score(source | {"out_of_scope": "oos", "random_state": seed}, *rows)
    names = "in_scope_accuracy", "out_of_scope_recall", "auroc"
    return {name: getattr(scores, name) for name in names} | {"signal": threshold["signal"]}


def main():
    parser = options(__doc__)
    parser.add_argument("what", choices=["target", "balanced", "scope"])
    parser.add_argument("--vectors")
    parser.add_argument("--teacher")
    given = parser.parse_args()
    source = {"vectors": given.vectors, "teacher": given.teacher}
    measure, cases, runs = {
        "target": (target, TARGETS, SPLITS),
        "balanced": (balanced, {x.__name__: x for x in (sms_spam, rare_business, emotions)}, SEEDS),
        "scope": (scope, {given.teacher or Path(given.vectors or "none").name: source}, SEEDS),
    }[given.what]
    for name, case in cases.items():
        fits = map(partial(measure, case), range(runs))
        recorder("thresholds.json", given)(f"{given.what}: {name}", partial(list, fits))


if __name__ == "__main__":
    main()
