"""What a model costs to run: time and memory, by the way it is deployed and by the size of the job.

    python benchmarks/latency.py ways MODEL TRAINING_FILE TEST_FILE [--max-size 3]
    python benchmarks/latency.py load MODEL FILE [--clients 1 8 32] [--requests 4000]
    python benchmarks/latency.py server-memory MODEL
    python benchmarks/latency.py long-text
    python benchmarks/latency.py growth [--rows 12000] [--default-model]

Each job has a process of its own, which may use all cores, and each server is on loopback. It needs
Linux. `ways` also needs a package index for the wheels' environment.
Records go to latency.json.
"""

import compileall
import csv
import http.client
import json
import os
import pickle
import re
import socket
import statistics
import subprocess
import sys
import tempfile
import time
import timeit
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from importlib import metadata
from inspect import signature
from itertools import chain
from pathlib import Path
from string import ascii_lowercase

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")

import numpy as np
from corpora import options, recorder
from packaging.requirements import Requirement

import crepe_kim
from crepe_kim.cli.server.limits import MOST_CONNECTIONS
from crepe_kim.formats.wheel import export_wheel
from crepe_kim.runtime import load
from crepe_kim.runtime.folder import read_description

# Each defines `predict`, from a list of texts to their labels, with the model at `path`.
OPENERS = {
    "runtime": "from crepe_kim.runtime import load; predict = load(path).predict",
    "whole": "import whole; predict = whole.load().predict",
    "small": "import small; predict = small.load().predict",
    "classifier": "import crepe_kim; predict = crepe_kim.load(path).predict",
    "savedmodel": """
import tensorflow as tf
serve = (model := tf.saved_model.load(path)).signatures["serving_default"]
predict = lambda texts: serve(text=tf.constant(texts))["label"].numpy().astype(str)""",
    "svm": "import pickle; predict = pickle.load(open(path, 'rb')).predict",
}
PACKAGES = {  # what a way needs installed, unless it is a wheel of ours
    "runtime": "crepe_kim",
    "classifier": "crepe_kim",
    "savedmodel": "tensorflow",
    "svm": "scikit-learn",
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

PATH = "/v1/models/model:predict"
MOST_BYTES = 4_000_000
COSTLY_TEXTS = {
    "combining marks": "a" + "\u0301\u0323" * 999_000,
    "distinct words": " ".join(f"{n:x}" for n in range(670_000)),
    "one long number": "1" * 2_000_000 + " 1" * 999_000,
    "punctuation": "!?" * 1_999_000,
}

EXAMPLE = Path(__file__).parents[1] / "data" / "example.csv"
VOCABULARY = 50_000
CLASSES = 4
WORDS_A_ROW = 34  # about 200 characters
LONG_TEXT_WORDS = 170_000  # about a million
SMALL_MODEL = ["ngrams=false", "filters=8", "embedding_dim=16", "steps_per_epoch=20"]
# Each answers `texts` in one call. The SavedModel is loaded as TensorFlow Serving loads it.
PREDICTORS = {
    "savedmodel": """
import tensorflow as tf
with tf.compat.v1.Session(graph=tf.Graph()) as session:
    graph = tf.compat.v1.saved_model.loader.load(session, ["serve"], folder + "/export")
    serve = graph.signature_def["serving_default"]
    labels = session.run(serve.outputs["label"].name, {serve.inputs["text"].name: texts})""",
    "classifier": "import crepe_kim; labels = crepe_kim.load(model).predict(texts)",
    "runtime": "from crepe_kim.runtime import load; labels = load(model).predict(texts)",
}
PREDICTION = """
import json, sys
folder, model, texts = sys.argv[1], sys.argv[2], json.load(open(sys.argv[3]))
{predictor}
assert len(labels) == len(texts)
"""
# A child's peak memory starts at its parent's, so a small process stands between.
LAUNCHER = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
usage = resource.getrusage(resource.RUSAGE_CHILDREN)
print([usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024])
"""


def megabytes(path):
    files = [path] if path.is_file() else filter(Path.is_file, path.rglob("*"))
    return sum(file.stat().st_size for file in files) / 1e6


def installed_megabytes(package):
    """Measure a `package` with everything that it requires, as this environment has them."""
    files = {}
    waiting = [package]
    while waiting:
        distribution = metadata.distribution(waiting.pop())
        if distribution.name not in files:
            files[distribution.name] = [Path(file.locate()) for file in distribution.files]
            required = map(Requirement, distribution.requires or [])
            waiting += [r.name for r in required if not r.marker or r.marker.evaluate()]
    return sum(megabytes(path) for paths in files.values() for path in paths if path.is_file())


def measure_way(way, path, rows_file, python=sys.executable):
    """Time a way of predicting, in the folder of `rows_file`, which has no copy of our code."""
    start = time.perf_counter()
    command = [python, "-c", TIMER.format(opener=OPENERS[way]), path.resolve(), rows_file]
    with subprocess.Popen(command, stdout=subprocess.PIPE, cwd=rows_file.parent) as process:
        process.stdout.readline()
        first_answer = time.perf_counter() - start
        figures = json.loads(process.stdout.read())
    return figures | {"first_answer_s": first_answer, "model_mb": megabytes(path)}


def measure_wheels(model, max_size, folder, rows_file):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder], check=True)
    python = folder / "bin" / "python"
    figures = {}
    (packages,) = folder.glob("lib/*/site-packages")

    def pip(*arguments):
        command = [sys.executable, "-m", "pip", "--python", python, "--quiet", *arguments]
        subprocess.run(command, check=True, env=os.environ | {"PYTHONPATH": ""})

    for name, size in {"small": max_size, "whole": None}.items():
        wheel = export_wheel(read_description(model), folder / "wheels", name=name, max_size=size)
        pip("install", "--disable-pip-version-check", wheel.path)
        figures[name] = measure_way(name, wheel.path, rows_file, python)
        figures[name] |= {"model_mb": wheel.size / 1e6, "installed_mb": megabytes(packages)}
        pip("uninstall", "--yes", name)
    return figures


def train_svm(train, folder):
    from accuracy import tfidf_svm

    (folder / "svm").write_bytes(pickle.dumps(tfidf_svm().fit(train.texts, train.labels)))


def ways(model, training_file, test_file, max_size):
    """Time each way of deploying a model, beside an SVM of the same training file."""
    test = crepe_kim.read_labelled(test_file)
    compileall.compile_dir(Path(crepe_kim.__file__).parent, quiet=1)  # as pip does
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        rows_file = Path(name, "rows.json")
        rows_file.write_text(json.dumps([test.texts, test.labels]))
        train_svm(crepe_kim.read_labelled(training_file), folder)
        crepe_kim.load(model).export(folder / "savedmodel")
        figures = measure_wheels(model, max_size, folder / "environment", rows_file)
        for way, package in PACKAGES.items():
            costs = measure_way(way, model if package == "crepe_kim" else folder / way, rows_file)
            figures[way] = costs | {
                "installed_mb": installed_megabytes(package) + costs["model_mb"]
            }
    command = [sys.executable, "-m", "crepe_kim", "predict", model, "--input", test.texts[0]]
    run = partial(subprocess.run, command, check=True, capture_output=True)
    return figures | {"command_seconds": statistics.median(timeit.repeat(run, number=1, repeat=3))}


@contextmanager
def serving(model):
    """Start a server, and give its port and its process's id."""
    command = [sys.executable, "-m", "crepe_kim", "serve", model, "--name=model", "--port=0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            yield int(re.search(r":(\d+)/", server.stderr.readline())[1]), server.pid
        finally:
            server.kill()


def client(port, texts):
    """Send the `texts` one by one, and return the seconds and the label of each."""
    answers = []
    with closing(http.client.HTTPConnection("127.0.0.1", port)) as connection:
        for text in texts:
            start = time.perf_counter()
            body = json.dumps({"instances": [text]}, ensure_ascii=False)
            connection.request("POST", PATH, body.encode())
            [answer] = json.load(connection.getresponse()).get("predictions", [{}])
            answers.append((time.perf_counter() - start, answer.get("label")))
    return answers


def under_load(model, file, clients, requests):
    """Time the server's answers to clients that each send a text once their last is answered."""
    given = crepe_kim.read_labelled(file).texts
    figures = {}
    texts = [given[row % len(given)] for row in range(requests)]
    for count in clients:
        shares = [texts[first::count] for first in range(count)]
        with serving(model) as (port, _), ThreadPoolExecutor(count) as pool:
            start = time.perf_counter()
            by_client = list(pool.map(partial(client, port), shares))
            elapsed = time.perf_counter() - start
        seconds, labels = zip(*(answer for answers in by_client for answer in answers), strict=True)
        expected = load(model).predict([text for share in shares for text in share])
        figures[f"{count} clients"] = {
            "requests_a_second": round(requests / elapsed),
            "median_ms": round(1000 * np.median(seconds), 1),
            "percentile_99_ms": round(1000 * np.percentile(seconds, 99), 1),
            "lost": sum(label != str(right) for label, right in zip(labels, expected, strict=True)),
        }
    return figures


def server_peak(model, text, uploads):
    """Return the server's peak megabytes, while it answers a `text` twice and `uploads` stall."""
    head = f"POST {PATH} HTTP/1.1\r\nHost: a\r\nContent-Length: {MOST_BYTES}\r\n\r\n".encode()
    with ExitStack() as stack:
        port, process = stack.enter_context(serving(model))
        answers = stack.enter_context(ThreadPoolExecutor(2)).map(client, [port] * 2, [[text]] * 2)
        time.sleep(1)
        for _ in range(uploads):
            upload = stack.enter_context(socket.create_connection(("127.0.0.1", port)))
            upload.sendall(head + b" " * (MOST_BYTES - 1))
        assert all(label is not None for [(_, label)] in answers)
        status = Path(f"/proc/{process}/status").read_text()
    return round(int(re.search(r"VmHWM:\s+(\d+)", status)[1]) * 1024 / 1e6)


def server_memory(model):
    """Measure the server's peak memory at its default limits, under the costliest requests."""
    cases = {f"{count} unfinished uploads": ("a", count) for count in (0, MOST_CONNECTIONS - 2)}
    cases |= {f"two of {name}": (text, 0) for name, text in COSTLY_TEXTS.items()}
    return {"peak_mb": {name: server_peak(model, *case) for name, case in cases.items()}}


def text_maker():
    """Return a function that makes a text of so many made-up words, which follow Zipf's law."""
    rng = np.random.default_rng(0)
    letters = list(ascii_lowercase)
    spellings = ["".join(rng.choice(letters, 3 + rank % 5)) for rank in range(VOCABULARY)]
    words = np.array(spellings, object)
    shares = np.cumsum(1 / np.arange(1, VOCABULARY + 1))
    return lambda length: " ".join(words[shares.searchsorted(rng.random(length) * shares[-1])])


def write_rows(path, texts, labels):
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows(chain([("text", "label")], zip(texts, labels, strict=True)))


def cost(*arguments):
    """Run Python with some `arguments`, and return its CPU time and peak memory."""
    command = [sys.executable, "-c", LAUNCHER, sys.executable, *map(str, arguments)]
    run = subprocess.run(command, capture_output=True, text=True, check=False)
    if run.returncode:
        sys.exit(run.stderr)
    seconds, peak = json.loads(run.stdout)
    return {"cpu_seconds": round(seconds, 1), "peak_mb": round(peak / 1e6)}


def long_text():
    """Train on the example file with a row of 1 MB, then predict 1,000 texts and one of 200 KB."""
    rows = crepe_kim.read_labelled(EXAMPLE)
    text = text_maker()(2 * LONG_TEXT_WORDS)
    with tempfile.TemporaryDirectory() as folder:
        file, model, texts = (Path(folder, name) for name in ("rows.csv", "model", "texts.json"))
        write_rows(file, [*rows.texts, text[:1_000_000]], [*rows.labels, rows.labels[0]])
        texts.write_text(json.dumps([*(2 * rows.texts)[:1_000], text[:200_000]]))
        figures = {"train": cost("-m", "crepe_kim", "train", file, "--out", model)}
        cost("-m", "crepe_kim", "export", model, Path(folder, "export"))
        for name, predictor in PREDICTORS.items():
            figures[name] = cost("-c", PREDICTION.format(predictor=predictor), folder, model, texts)
    return figures


def growth(rows, default_model):
    """Measure train, evaluate and predict on made-up files that grow, with a small CNN alone."""
    few = max(rows // 100, 40)
    make_text = text_maker()
    figures = {}
    files = {f"{count} rows": [WORDS_A_ROW] * count for count in (few, rows, 10 * rows)}
    files[f"{few} rows, one long"] = [LONG_TEXT_WORDS] + [WORDS_A_ROW] * (few - 1)
    settings = ["steps_per_epoch=1000"] if default_model else SMALL_MODEL
    with tempfile.TemporaryDirectory() as folder:
        for name, lengths in files.items():
            labels = (f"class{row % CLASSES}" for row in range(len(lengths)))
            write_rows(file := Path(folder, f"{name}.csv"), map(make_text, lengths), labels)
            out = ["--out", Path(folder, name), "--epochs=1", *(f"--set={x}" for x in settings)]
            figures[name] = {"train": cost("-m", "crepe_kim", "train", file, *out)}
        for name in files:  # one model reads every file, so that only the rows differ
            arguments = Path(folder, f"{rows} rows"), Path(folder, f"{name}.csv")
            for verb in "evaluate", "predict":
                figures[name][verb] = cost("-m", "crepe_kim", verb, *arguments)
    return figures


def main():
    parser = options(__doc__)
    jobs = parser.add_subparsers(dest="job", required=True)

    def job(name, measure, *paths):
        added = jobs.add_parser(name, help=measure.__doc__)
        added.set_defaults(measure=measure)
        for path in paths:
            added.add_argument(path, type=Path)
        return added

    deployed = job("ways", ways, "model", "training_file", "test_file")
    deployed.add_argument("--max-size", type=float, default=3)
    loaded = job("load", under_load, "model", "file")
    loaded.add_argument("--clients", type=int, nargs="+", default=[1, 8, 32])
    loaded.add_argument("--requests", type=int, default=4_000)
    job("server-memory", server_memory, "model")
    job("long-text", long_text)
    growing = job("growth", growth)
    growing.add_argument("--rows", type=int, default=12_000, help="the largest has ten times these")
    growing.add_argument("--default-model", action="store_true", help="with its n-gram part")

    given = parser.parse_args()
    arguments = {name: getattr(given, name) for name in signature(given.measure).parameters}
    shown = (f"{name}={getattr(value, 'name', value)}" for name, value in arguments.items())
    key = " ".join([given.job, *shown])
    recorder("latency.json", given)(key, partial(given.measure, **arguments))


if __name__ == "__main__":
    main()
