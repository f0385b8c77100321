"""The default `KimClassifier` beside its two parts, a TF-IDF SVM and fastText, on the same splits.

    python benchmarks/accuracy.py --vectors glove.txt.gz [TASK]...
    python benchmarks/accuracy.py --small [FILE]...
    python benchmarks/accuracy.py sms_spam --peers --max-folds 2 --set min_groups=1

Records go to accuracy.json, under "TASK [SETTING=VALUE]... FOLD" and, for a peer, "TASK PEER FOLD".
The peer `fasttext` needs that program. A peak of memory is the whole process's, so name one task
to measure its own.

With --small, each of three seeds draws a few training rows, and up to 2,000 of the others are the
test. There are no vectors and no peers, and records go to small_files.json.
"""

import os
import random
import re
import resource
import subprocess
import tempfile
import time
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import NamedTuple

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")

import numpy as np
import tensorflow as tf
from corpora import options, published, read, recorder
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline, make_union
from sklearn.svm import LinearSVC

from crepe_kim import KimClassifier, ReadOptions, Tokenizer, load_benchmark, read_labelled
from crepe_kim.cli.settings import read_settings, split_assignment
from crepe_kim.datasets.benchmarks import KIM_BENCHMARKS
from crepe_kim.experiments.protocols import KIM_FOLDS
from crepe_kim.reports.evaluation import evaluate_predictions
from crepe_kim.runtime.predictor import Predictions
from crepe_kim.runtime.tasks import SeveralLabels
from crepe_kim.training.rows.preparation import prepare_fit
from crepe_kim.training.rows.reading import read_rows
from crepe_kim.training.rows.splitting import shuffled_k_fold

FILES = {
    "sms_spam": ("sms_spam.csv", "cp1252"),
    "gnad10k": ("gnad10k_test.csv", "utf-8"),
    "chnsenticorp": ("chnsenticorp_hotel.csv", "utf-8"),
    "news_category": ("news_category_train.xlsx", "utf-8"),
}
WITH_VECTORS = ("banking77", "ag_news", *KIM_BENCHMARKS, "goemotions", "cooking")
TASKS = [*(f"{name}+vectors" for name in WITH_VECTORS), "banking77", *FILES]
SMALL_FILES = {
    "example": (400, partial(read, Path(__file__).parents[1].resolve() / "data" / "example.csv")),
    "trec": (500, lambda: published("trec")[0]),
    "mr": (1_000, lambda: published("mr")[0]),
    "sms_spam": (1_000, partial(read, "wild/sms_spam.csv", encoding="cp1252")),
    "chnsenticorp": (600, partial(read, "wild/chnsenticorp_hotel.csv")),
    "news_category": (1_200, partial(read, "wild/news_category_train.xlsx")),
}
SMALL_SEEDS = (3, 4, 5)  # the defaults were chosen with others
PEERS = ("svm", "fasttext")
THREADS = int(os.environ.get("TF_NUM_INTRAOP_THREADS", os.cpu_count()))
COOKING_TRAINING_ROWS = 12_404
FASTTEXT_OPTIONS = ("epoch", "lr", "dim", "wordNgrams", "minn", "maxn", "bucket", "loss")


class Fold(NamedTuple):
    """Pairs of texts and labels."""

    train: tuple
    test: tuple
    validation: tuple | None = None


def plain_folds(texts, labels, folds):
    texts, labels = np.array(texts, object), np.array(labels, object)
    fold_of = shuffled_k_fold(np.unique(labels, return_inverse=True)[1], folds, seed=0)

    def pair(mask):
        return texts[mask].tolist(), labels[mask].tolist()

    return [Fold(pair(fold_of != fold), pair(fold_of == fold)) for fold in range(folds)]


def prepared(fold):
    """Return a fold's rows as our default fit splits them, so that the peers get the same."""
    return prepare_fit(KimClassifier(), read_rows(KimClassifier(), *fold.train, fold.validation))


def load_folds(name):
    """Return a task's published split, or stratified folds that take no care of copies."""
    data = Path(os.environ["CREPE_KIM_DATA"])

    def read(file_name, **reading):
        rows = read_labelled(data / file_name, ReadOptions(**reading))
        return rows.texts, rows.labels

    if name == "banking77":
        return [Fold(read("wild/banking77_train.csv"), read("wild/banking77_test.csv"))]
    if name == "goemotions":
        reading = {"text": "1", "label": "2", "header": False, "label_separator": ","}
        parts = (f"goemotions/{part}.tsv" for part in ("train", "test", "dev"))
        return [Fold(*(read(part, **reading) for part in parts))]
    if name == "cooking":
        (texts, labels) = read("wild/cooking.stackexchange.txt")
        cut = COOKING_TRAINING_ROWS
        return [Fold((texts[:cut], labels[:cut]), (texts[cut:], labels[cut:]))]
    if name in FILES:
        file_name, encoding = FILES[name]
        return plain_folds(*read(f"wild/{file_name}", encoding=encoding), 5)
    train_file = data / "ag_news" / "train-62k.csv" if name == "ag_news" else None
    benchmark = load_benchmark(name, train_file=train_file)
    if benchmark.test is None:
        return plain_folds(*benchmark.train, KIM_FOLDS)
    return [Fold(benchmark.train, benchmark.test, benchmark.validation)]


@contextmanager
def timed():
    """Fill in the wall time, and the CPU time of this process and the programs that it ran."""
    times = {"threads": THREADS}
    wall = time.perf_counter()
    cpu = sum(os.times()[:4])
    yield times
    times["seconds"] = round(time.perf_counter() - wall, 1)
    times["cpu_seconds"] = round(sum(os.times()[:4]) - cpu, 1)


def several_scores(evaluation):
    return {name: getattr(evaluation, name) for name in ("micro_f1", "macro_f1", "precision_at_1")}


def measure_ours(fold, settings):
    with timed() as times:
        classifier = KimClassifier(**settings).fit(*fold.train, fold.validation)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
    scores = classifier.evaluate(*fold.test)
    with tempfile.TemporaryDirectory() as folder:
        classifier.save(Path(folder, "model"))
        size = sum(path.stat().st_size for path in Path(folder, "model").iterdir())
    has_several = scores.micro_f1 is not None
    return {
        "rows": scores.rows,
        "both": scores.precision_at_1 if has_several else scores.accuracy,
        **scores.parts,
        **(several_scores(scores) if has_several else {"weights": classifier.part_weights_}),
        "calibration_bins": scores.to_dict()["calibration_bins"],
        "vectors": classifier.vectors_ and classifier.vectors_["name"],
        **times,
        "peak_megabytes": round(peak / 1e6),
        "megabytes": round(size / 1e6, 1),
    }


def measure_small(name, seed, settings):
    size, rows = SMALL_FILES[name]
    train, rest = rows().split(size, seed)
    with timed() as times:
        classifier = KimClassifier(**{"random_state": seed} | settings).fit(*train)
    scores = classifier.evaluate(*rest.take(slice(2_000)))
    return {"rows": size, "both": scores.accuracy, **scores.parts, **times}


def score_peer(fold, data, on_validation, on_test):
    """Score a peer's [rows, classes]. Several labels share the threshold of the best micro-F1."""
    if not isinstance(data.task, SeveralLabels):
        predicted = data.task.classes[on_test.argmax(axis=1)]
        return {"accuracy": float(np.mean(predicted == np.array(fold.test[1], object)))}
    order = np.argsort(-on_validation, axis=None)
    truth = data.validation.targets.toarray().ravel()[order]
    f1 = 2 * np.cumsum(truth) / (np.arange(1, len(truth) + 1) + truth.sum())
    scores = on_test - on_validation.flat[order[f1.argmax()]]
    none = np.zeros(len(on_test), bool)
    predictions = Predictions(SeveralLabels(data.task.classes), scores, {}, ~none, none)
    return several_scores(evaluate_predictions(predictions, *fold.test))


def tfidf_svm(has_several=False):
    features = make_union(
        TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True),
        TfidfVectorizer(analyzer="char_wb", ngram_range=(2, 5), sublinear_tf=True),
    )
    svm = LinearSVC(C=0.5, random_state=0)
    return make_pipeline(features, OneVsRestClassifier(svm) if has_several else svm)


def measure_svm(fold):
    """Fit it on all training rows. A second fit, which is not timed, finds a threshold."""
    data = prepared(fold)
    has_several = isinstance(data.task, SeveralLabels)

    def fitted(texts, targets):
        return tfidf_svm(has_several).fit(texts, targets)

    def scores(svm, texts):
        margins = svm.decision_function(texts)
        return np.column_stack([-margins, margins]) if margins.ndim == 1 else margins

    targets = data.task.targets_of(data.task.rows_of(fold.train[1])[0])
    with timed() as times:
        svm = fitted(fold.train[0], targets)
    on_test = scores(svm, fold.test[0])
    if has_several and data.validation_was_drawn:
        del svm
        svm = fitted(data.train.texts, data.train.targets)
    return score_peer(fold, data, scores(svm, data.validation.texts), on_test) | times


def best_options(log):
    """Return the options of the best trial that fastText's autotune finished."""
    trials = [dict(re.findall(r"^(\w+) = (\S+)$", text, re.M)) for text in log.split("Trial = ")]
    scored = [trial for trial in trials if trial.get("currentScore", "NaN") != "NaN"]
    if not scored:
        return ""  # its defaults
    best = max(scored, key=lambda trial: float(trial["currentScore"]))
    return " ".join(f"-{name} {best[name]}" for name in FASTTEXT_OPTIONS)


def fasttext_lines(texts, members=None):
    lines = tf.strings.reduce_join(Tokenizer()(texts), axis=1, separator=" ").numpy()
    labels = [[]] * len(lines) if members is None else members.tolil().rows
    return [
        b"".join(b"__label__%d " % label for label in row) + line + b"\n"
        for row, line in zip(labels, lines, strict=True)
    ]


def measure_fasttext(fold, seconds):
    """Give it our tokens and our validation rows, and let it search for so many `seconds`."""
    data = prepared(fold)
    files = {
        name: fasttext_lines(rows.texts, data.task.members(rows.targets))
        for name, rows in {"train": data.train, "dev": data.validation}.items()
    }
    random.Random(0).shuffle(files["train"])  # fastText does not, and some files are sorted
    with tempfile.TemporaryDirectory() as folder:
        for name, lines in (files | {"test": fasttext_lines(fold.test[0])}).items():
            Path(folder, name).write_bytes(b"".join(lines))

        def fasttext(command, **limits):
            arguments = ["fasttext", *command.split()]
            run = subprocess.run(arguments, cwd=folder, check=True, capture_output=True, **limits)
            return run.stdout

        def probabilities(name):
            lines = fasttext(f"predict-prob model.bin {name} -1").splitlines()
            table = np.zeros((len(lines), len(data.task.classes)))
            for row, line in enumerate(lines):
                pairs = np.array(line.replace(b"__label__", b"").split(), float).reshape(-1, 2)
                table[row, pairs[:, 0].astype(int)] = pairs[:, 1]
            return table

        train = f"supervised -input train -output model -thread {THREADS}"
        search = f"-autotune-validation dev -autotune-duration {round(seconds)} -verbose 3"
        with timed() as times:
            try:  # its own deadline is lost if it falls between two trials, so we keep the time
                log = fasttext(f"{train} {search}", timeout=seconds)
            except subprocess.TimeoutExpired as stopped:
                log = stopped.stdout
            fasttext(f"{train} {best_options(log.decode())}")
        return score_peer(fold, data, *map(probabilities, ("dev", "test"))) | times


def main():
    parser = options(__doc__)
    parser.add_argument("tasks", nargs="*", help=", ".join(TASKS))
    parser.add_argument("--small", action="store_true", help=", ".join(SMALL_FILES))
    parser.add_argument("--vectors", help="the file for the tasks that end in +vectors")
    parser.add_argument("--peers", nargs="*", choices=PEERS, default=PEERS, help="bare, for none")
    parser.add_argument("--set", action="append", default=[], metavar="NAME=VALUE")
    parser.add_argument("--max-folds", type=int, help="or, with --small, seeds")
    given = parser.parse_args()
    typed = dict(sorted(map(split_assignment, given.set)))
    settings = read_settings(KimClassifier, typed)
    changes = [*map("=".join, typed.items())]

    if given.small:
        record = recorder("small_files.json", given)
        for seed in SMALL_SEEDS[: given.max_folds]:
            for name in given.tasks or SMALL_FILES:
                key = " ".join([name, *changes, str(seed)])
                record(key, partial(measure_small, name, seed, settings))
        return

    record = recorder("accuracy.json", given)
    tasks = given.tasks or TASKS
    if not given.vectors and any("+" in task for task in tasks):
        parser.error("the tasks that end in +vectors need --vectors")
    for task in tasks:
        name, _, with_vectors = task.partition("+")
        vectors = {"vectors": given.vectors if with_vectors else None}
        for number, fold in enumerate(load_folds(name)[: given.max_folds]):
            key = " ".join([task, *changes, str(number)])
            ours = record(key, partial(measure_ours, fold, vectors | settings))
            if "svm" in given.peers:
                record(f"{task} svm {number}", partial(measure_svm, fold))
            if "fasttext" in given.peers:  # it searches for as long as we trained
                search = partial(measure_fasttext, fold, ours["seconds"])
                record(f"{task} fasttext {number}", search)


if __name__ == "__main__":
    main()
