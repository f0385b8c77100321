"""How soon, how fast and how small each way of deploying a model is, beside fastText and an SVM.

    python benchmarks/latency.py MODEL TRAINING_FILE TEST_FILE [--max-size 3]

MODEL was trained on TRAINING_FILE. This needs `pip install fasttext`, and a package index for the
wheels' fresh environment. Every way runs in processes of its own, which may use all cores.
"""

import argparse
import json
import os
import pickle
import platform
import random
import re
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")

import fasttext
from accuracy import make_svm
from serving import measure_server
from tables import RESULTS, deployment_table, server_table

import crepe_kim
from crepe_kim.formats.wheel import export_wheel
from crepe_kim.storage import atomic_file

FASTTEXT = {"epoch": 50, "lr": 0.5, "wordNgrams": 2, "minn": 3, "maxn": 5, "bucket": 200_000}
FASTTEXT_WORDS = r"\w+|[^\w\s]"
# Each defines `predict`, from a list of texts to their labels, with the model at `path`.
OPENERS = {
    "runtime": "from crepe_kim.runtime import load; predict = load(path).predict",
    "whole": "import whole; predict = whole.load().predict",
    "small": "import small; predict = small.load().predict",
    "tensorflow": "import crepe_kim; predict = crepe_kim.load(path).predict",
    "savedmodel": """
import tensorflow as tf
serve = (model := tf.saved_model.load(path)).signatures["serving_default"]
predict = lambda texts: serve(text=tf.constant(texts))["label"].numpy().astype(str)""",
    "fasttext": f"""
import fasttext, re
model, words = fasttext.load_model(path), re.compile({FASTTEXT_WORDS!r}).findall
predict = lambda texts: [
    label[9:] for (label,) in model.predict([" ".join(words(text.lower())) for text in texts])[0]
]""",
    "svm": "import pickle; predict = pickle.load(open(path, 'rb')).predict",
}
TIMER = r"""
import json, re, statistics, sys, time
path, (texts, labels) = sys.argv[1], json.load(open(sys.argv[2]))
{opener}
predict(texts[:1])
print(flush=True)

def seconds(texts):
    start = time.perf_counter()
    predict(texts)
    return time.perf_counter() - start

print(json.dumps({{
    "accuracy": statistics.mean(str(a) == b for a, b in zip(predict(texts), labels)),
    "one_text_ms": 1000 * statistics.median(seconds([text]) for text in texts[::6]),
    "texts_a_second": len(texts) / statistics.median(seconds(texts) for _ in range(5)),
    # Linux's own figure, since getrusage counts the parent's memory too.
    "peak_mb": int(re.search(r"VmHWM:\s+(\d+)", open("/proc/self/status").read())[1]) * 1024 / 1e6,
}}))
"""


def megabytes(path):
    files = [path] if path.is_file() else [found for found in path.rglob("*") if found.is_file()]
    return sum(file.stat().st_size for file in files) / 1e6


def measure(way, path, rows_file, python=sys.executable):
    start = time.perf_counter()
    command = [python, "-c", TIMER.format(opener=OPENERS[way]), path, rows_file]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        first_answer = time.perf_counter() - start
        figures = json.loads(process.stdout.read())
    return figures | {"first_answer_s": first_answer, "model_mb": megabytes(path)}


def command_seconds(model, text):
    def once():
        start = time.perf_counter()
        command = [sys.executable, "-m", "crepe_kim", "predict", model, "--input", text]
        subprocess.run(command, check=True, capture_output=True)
        return time.perf_counter() - start

    return statistics.median(once() for _ in range(5))


def measure_wheels(model, max_size, folder, rows_file):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder], check=True)
    python, ways = folder / "bin" / "python", {}
    (packages,) = folder.glob("lib/*/site-packages")
    for name, size in {"small": max_size, "whole": None}.items():
        wheel = export_wheel(model, folder / "wheels", name=name, max_size=size)
        pip = [sys.executable, "-m", "pip", "--python", python, "--quiet"]
        subprocess.run(
            [*pip, "install", wheel.path], check=True, env=os.environ | {"PYTHONPATH": ""}
        )
        ways[name] = measure(name, wheel.path, rows_file, python)
        ways[name] |= {"model_mb": wheel.size / 1e6, "installed_mb": megabytes(packages)}
        subprocess.run([*pip, "uninstall", "--yes", name], check=True)
    return ways


def train_peers(train, folder):
    (folder / "svm").write_bytes(pickle.dumps(make_svm().fit(train.texts, train.labels)))
    lines = [
        f"__label__{label} {' '.join(re.findall(FASTTEXT_WORDS, text.lower()))}\n"
        for text, label in zip(train.texts, train.labels, strict=True)
    ]
    random.Random(0).shuffle(lines)  # fastText does not shuffle
    (folder / "lines").write_text("".join(lines), "utf-8")
    trained = fasttext.train_supervised(str(folder / "lines"), thread=1, verbose=0, **FASTTEXT)
    trained.save_model(str(folder / "fasttext"))


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    for name in "model", "training_file", "test_file":
        parser.add_argument(name, type=Path)
    parser.add_argument("--max-size", type=float, default=3)
    parser.add_argument("--out", type=Path, default=RESULTS / "deployment.json")
    given = parser.parse_args()
    test = crepe_kim.read_labelled(given.test_file)

    with tempfile.TemporaryDirectory() as name:
        folder, rows_file = Path(name), Path(name, "rows.json")
        rows_file.write_text(json.dumps([test.texts, test.labels]))
        train_peers(crepe_kim.read_labelled(given.training_file), folder)
        crepe_kim.load(given.model).export(folder / "savedmodel")
        ways = measure_wheels(given.model, given.max_size, folder / "environment", rows_file)
        for way in "runtime", "tensorflow":
            ways[way] = measure(way, given.model, rows_file)
        for way in "savedmodel", "fasttext", "svm":
            ways[way] = measure(way, folder / way, rows_file)

    processor = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    results = {
        "processor": processor[1] if processor else platform.machine(),
        "cores": os.cpu_count(),
        "max_size": given.max_size,
        "test_rows": len(test.texts),
        "ways": ways,
        "predict_command_s": command_seconds(given.model, test.texts[0]),
        "server": measure_server(given.model, test.texts),
    }
    with atomic_file(given.out) as draft:
        draft.write_text(json.dumps(results, indent=1) + "\n")
    print(deployment_table(results), server_table(results), sep="\n")


if __name__ == "__main__":
    main()
