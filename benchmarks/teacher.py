"""Learning from a teacher: accuracy beside the teacher's own, then size, speed and memory.

    python benchmarks/teacher.py [CASE]... [--seeds 0 1 2]
    python benchmarks/teacher.py --cost
    python benchmarks/teacher.py --memory 200000

It reads the folder that CREPE_KIM_DATA names. Results go to data/results/teacher.json, and
benchmarks/tables.py puts them into the manual.
"""

import argparse
import os
import resource
import tempfile
import time
import zlib
from functools import partial
from pathlib import Path

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")

import numpy as np
from corpora import published, read, record
from sklearn.linear_model import LogisticRegression

from crepe_kim import KimClassifier
from crepe_kim.formats.wheel import export_wheel
from crepe_kim.training.data import without
from crepe_kim.training.teachers import open_teacher

TEACHER = "Xenova/all-MiniLM-L6-v2"
NO_TEXTS = np.array([], object)
MEGABYTES = 3


def banking77(seed):
    return read("wild/banking77_train.csv"), NO_TEXTS, read("wild/banking77_test.csv")


def banking77_ten(seed):
    """The published split, which is in lower case."""
    (whole, _, test), few = banking77(seed), read("wild/banking77_10shot.csv")
    labelled = {tuple(text.split()) for text in few.texts}
    return few, [text for text in whole.texts if tuple(text.lower().split()) not in labelled], test


def clinc150_ten(seed):
    few, rest = read("clinc150/train.csv").split(10, seed, of_each_class=True)
    test = read("clinc150/test.csv")
    return few, rest.texts, test.take(test.labels != "oos")


def mr_500(seed):
    test, others = published("mr")[0].split(2_000, seed)
    few, rest = others.split(500, seed)
    return few, rest.texts, test


def ag_news_500(seed):
    train, test = published("ag_news")
    few, rest = train.split(500, seed)
    return few, rest.texts, test


SPLITS = {own.__name__: own for own in (banking77_ten, clinc150_ten, mr_500, ag_news_500)}
CASES = ["banking77", *(name + suffix for name in SPLITS for suffix in ("", "+unlabelled"))]


def fit_both(case, seed):
    name, _, with_unlabelled = case.partition("+")
    train, unlabelled, test = SPLITS.get(name, banking77)(seed)
    unlabelled = without(list(unlabelled), list(test.texts), "test") if with_unlabelled else []
    ours = KimClassifier(teacher=TEACHER, random_state=seed).fit(*train, unlabelled=unlabelled)
    probe = LogisticRegression(C=20, max_iter=300)
    return ours, probe.fit(open_teacher(TEACHER).embed(train.texts), train.labels), test


def accuracy(case, seed):
    ours, probe, test = fit_both(case, seed)
    scores = ours.evaluate(*test)
    return {
        "ours": scores.accuracy_without_threshold or scores.accuracy,
        "teacher": probe.score(open_teacher(TEACHER).embed(test.texts), test.labels),
        "calibration_error": scores.calibration_error,
        "rows": ours.trained_.record.rows,
        "revision": ours.trained_.record.teacher["revision"],
    }


def cost():
    """From strings to labels, in this process. The teacher's cache is not used."""
    from huggingface_hub import hf_hub_download

    ours, probe, test = fit_both("banking77_ten+unlabelled", seed=0)
    with tempfile.TemporaryDirectory() as folder:
        ours.save(Path(folder, "model"))
        wheel = export_wheel(Path(folder, "model"), folder, name="intents", max_size=MEGABYTES)
    files = [
        hf_hub_download(TEACHER, name) for name in ("onnx/model_quantized.onnx", "tokenizer.json")
    ]
    embed = batched_encoder(*files)

    def measured(predict, size):
        seconds = []
        for _ in range(3):
            start = time.perf_counter()
            right = predict(list(test.texts)) == test.labels
            seconds.append(time.perf_counter() - start)
        return {"accuracy": right.mean(), "bytes": size, "rate": len(right) / min(seconds)}

    size = sum(Path(file).stat().st_size for file in files)
    return {
        "wheel": measured(wheel.shipped.predict, wheel.size),
        "teacher": measured(lambda texts: probe.predict(embed(texts)), size),
    }


def batched_encoder(graph, tokenizer):
    """The teacher at its quickest: batches of texts of one length, so that nothing is padded."""
    from onnxruntime import InferenceSession
    from tokenizers import Tokenizer

    session, tokenizer = InferenceSession(graph), Tokenizer.from_file(tokenizer)
    tokenizer.padding = None
    encode = tokenizer.compile().encode

    def embed(texts):
        ids = [np.array(encode(text, add_special_tokens=True).ids, np.int64) for text in texts]
        lengths, embeddings = np.array([*map(len, ids)]), np.empty((len(texts), 384))
        for length in np.unique(lengths):
            same = np.flatnonzero(lengths == length)
            for rows in np.array_split(same, -(-len(same) // 32)):
                batch = np.stack([ids[row] for row in rows])
                given = {"attention_mask": batch * 0 + 1, "token_type_ids": batch * 0}
                embeddings[rows] = session.run(None, given | {"input_ids": batch})[0].mean(axis=1)
        return embeddings / np.linalg.norm(embeddings, axis=1, keepdims=True)

    return embed


class HashedWords:
    """As wide as the real teacher and far quicker, for measuring memory alone."""

    table = np.random.default_rng(0).normal(size=(4096, 384)).astype(np.float32)

    def encode(self, texts):
        rows = ([zlib.crc32(word.encode()) % 4096 for word in text.split()] for text in texts)
        return [self.table[own].sum(axis=0) for own in rows]


def memory(count):
    """Each unlabelled text is the start of one banking77 text and the end of another."""
    few, texts, _ = banking77_ten(seed=0)
    pairs = np.random.default_rng(0).integers(len(texts), size=(count, 2))
    unlabelled = [texts[start][:30] + texts[end][30:] + f" {end}" for start, end in pairs]
    classifier = KimClassifier(teacher=HashedWords(), epochs=2, steps_per_epoch=200)
    classifier.fit(*few, unlabelled=unlabelled)
    return {"megabytes": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("cases", nargs="*", default=CASES, help=", ".join(CASES))
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2])
    parser.add_argument("--cost", action="store_true", help="size and speed, on a quiet machine")
    parser.add_argument("--memory", type=int, metavar="TEXTS", help="peak memory, on Linux")
    given = parser.parse_args()
    if given.cost:
        record("teacher.json", "cost", cost)
    elif given.memory:
        record("teacher.json", f"memory {given.memory}", lambda: memory(given.memory))
    else:
        for seed in given.seeds:
            for case in given.cases:
                record("teacher.json", f"{case} {seed}", partial(accuracy, case, seed))


if __name__ == "__main__":
    main()
