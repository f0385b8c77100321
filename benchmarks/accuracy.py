"""The default `KimClassifier` beside a TF-IDF SVM and fastText, on the same splits.

    python benchmarks/accuracy.py --vectors glove.txt.gz [TASK]...

It reads the folder that CREPE_KIM_DATA names, and needs the `fasttext` program. Each finished split
is written to --out and is not run again; delete a task's file to measure it anew.
"""

import argparse
import json
import os
import random
import re
import subprocess
import tempfile
import time
from pathlib import Path

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")

import tensorflow as tf
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.pipeline import make_pipeline, make_union
from sklearn.svm import LinearSVC

from crepe_kim import (
    KimClassifier,
    ReadOptions,
    Tokenizer,
    load_benchmark,
    load_vectors,
    read_labelled,
)
from crepe_kim.datasets.benchmarks import KIM_BENCHMARKS
from crepe_kim.experiments.folds import Fold, stratified_folds
from crepe_kim.experiments.protocols import benchmark_folds
from crepe_kim.storage import atomic_file
from crepe_kim.training.data import TrainingData

FILES = {
    "sms_spam": ("sms_spam.csv", "cp1252"),
    "gnad10k": ("gnad10k_test.csv", "utf-8"),
    "chnsenticorp": ("chnsenticorp_hotel.csv", "utf-8"),
    "news_category": ("news_category_train.xlsx", "utf-8"),
}
WITH_VECTORS = [f"{name}+vectors" for name in ("banking77", "ag_news", *KIM_BENCHMARKS)]
TASKS = [*WITH_VECTORS, "banking77", *FILES]
FASTTEXT_OPTIONS = ("epoch", "lr", "dim", "wordNgrams", "minn", "maxn", "bucket", "loss")
SCORES = ("both", "cnn", "ngrams", "svm", "fasttext")


def load_folds(name, data):
    def read(file_name, encoding="utf-8"):
        rows = read_labelled(data / "wild" / file_name, ReadOptions(encoding=encoding))
        return rows.texts, rows.labels

    if name == "banking77":
        return [Fold(read("banking77_train.csv"), read("banking77_test.csv"))]
    if name in FILES:
        return stratified_folds(*read(*FILES[name]), folds=5, seed=0)
    train_file = data / "ag_news" / "train-62k.csv" if name == "ag_news" else None
    return benchmark_folds(load_benchmark(name, train_file=train_file), seed=0)


def measure_ours(fold, vectors):
    start = time.perf_counter()
    classifier = KimClassifier(vectors=vectors).fit(*fold.train, fold.validation)
    seconds = time.perf_counter() - start
    assessment = classifier.assess([fold.test])
    with tempfile.TemporaryDirectory() as folder:
        classifier.save(Path(folder, "model"))
        size = sum(path.stat().st_size for path in Path(folder, "model").iterdir())
    return {
        "rows": assessment.evaluation.rows,
        "both": assessment.evaluation.accuracy,
        **assessment.parts,
        "weights": classifier.part_weights_,
        "calibration_bins": assessment.to_dict()["calibration_bins"],
        "vectors": classifier.vectors_ and classifier.vectors_["name"],
        "seconds": round(seconds, 1),
        "megabytes": round(size / 1e6, 1),
    }


def measure_svm(fold):
    features = make_union(
        TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True),
        TfidfVectorizer(analyzer="char_wb", ngram_range=(2, 5), sublinear_tf=True),
    )
    svm = make_pipeline(features, LinearSVC(C=0.5, random_state=0))
    return svm.fit(*fold.train).score(*fold.test)


def best_options(log):
    """Of the trials that fastText's autotune finished."""
    trials = [dict(re.findall(r"^(\w+) = (\S+)$", text, re.M)) for text in log.split("Trial = ")]
    scored = [trial for trial in trials if trial.get("currentScore", "NaN") != "NaN"]
    if not scored:
        return ""  # its defaults
    best = max(scored, key=lambda trial: float(trial["currentScore"]))
    return " ".join(f"-{name} {best[name]}" for name in FASTTEXT_OPTIONS)


def measure_fasttext(fold, seconds, threads):
    """It gets our tokens and our validation rows, and searches for as long as we trained."""
    data = TrainingData.split(
        *fold.train, validation_data=fold.validation, validation_fraction=0.1, seed=0
    )
    number_of = {label: number for number, label in enumerate(data.classes)}
    test = fold.test[0], [number_of[label] for label in fold.test[1]]
    with tempfile.TemporaryDirectory() as folder:
        for name, (texts, targets) in {
            "train": data.train,
            "dev": data.validation,
            "test": test,
        }.items():
            tokens = tf.strings.reduce_join(Tokenizer()(texts), axis=1, separator=" ").numpy()
            lines = [b"__label__%d %s\n" % pair for pair in zip(targets, tokens, strict=True)]
            if name == "train":  # fastText does not shuffle, and some files are sorted by class
                random.Random(0).shuffle(lines)
            Path(folder, name).write_bytes(b"".join(lines))

        def fasttext(command, **options):
            arguments = ["fasttext", *command.split()]
            run = subprocess.run(arguments, cwd=folder, check=True, capture_output=True, **options)
            return run.stdout

        train = f"supervised -input train -output model -thread {threads}"
        search = f"-autotune-validation dev -autotune-duration {round(seconds)} -verbose 3"
        try:  # its own deadline is lost if it falls between two trials, so we keep the time
            log = fasttext(f"{train} {search}", timeout=seconds)
        except subprocess.TimeoutExpired as stopped:
            log = stopped.stdout
        fasttext(f"{train} {best_options(log.decode())}")
        predicted = fasttext("predict model.bin test").split()
    pairs = zip(predicted, test[1], strict=True)
    return sum(label == b"__label__%d" % target for label, target in pairs) / len(predicted)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("tasks", nargs="*", default=TASKS, help=", ".join(TASKS))
    parser.add_argument("--vectors", required=True)
    parser.add_argument("--out", type=Path, default=Path("data/results/defaults"))
    parser.add_argument("--peers", default="svm,fasttext", help="a later run can add the others")
    arguments = parser.parse_args()
    threads = int(os.environ.get("TF_NUM_INTRAOP_THREADS", os.cpu_count()))

    for task in arguments.tasks:
        name, _, with_vectors = task.partition("+")
        path = arguments.out / f"{task}.json"
        records = json.loads(path.read_bytes()) if path.exists() else []
        for number, fold in enumerate(load_folds(name, Path(os.environ["CREPE_KIM_DATA"]))):
            if number == len(records):
                ours = measure_ours(fold, load_vectors(arguments.vectors) if with_vectors else None)
                records.append(ours | {"threads": threads})
            record = records[number]
            if "svm" in arguments.peers and "svm" not in record:
                record["svm"] = measure_svm(fold)
            if "fasttext" in arguments.peers and "fasttext" not in record:
                record["fasttext"] = measure_fasttext(fold, record["seconds"], threads)
            with atomic_file(path) as draft:
                draft.write_text("[\n" + ",\n".join(map(json.dumps, records)) + "\n]\n")
            scores = {key: round(record[key], 4) for key in SCORES if key in record}
            print(task, number + 1, scores, f"{record['seconds']} s", flush=True)


if __name__ == "__main__":
    main()
