"""The time of training and prediction, each as a ratio to a baseline in the same run.

    python benchmarks/speed.py fit --vectors glove.txt.gz
    python benchmarks/speed.py kim crepe scaling [--against NAME...]
    python benchmarks/speed.py ngrams layouts copies
    python benchmarks/speed.py small predict --checkout FOLDER

`fit` sets a default fit beside an SVM, and `ngrams` a whole command beside a script with that SVM.
`layouts` times and profiles Crepe's two layouts. `copies` times the search for near-copies on two
sizes of file. `small` and `predict` set a fit of the example file, and `predict`, beside those of
another checkout.

The baselines of `kim` and `crepe` are `plain` (our own engine="plain"), `stock` (Keras alone, at
the papers' fixed lengths), `padded` (Keras alone, padded to each batch; Kim only) and `torch`, if
installed. Each has a process of its own, so that its peak memory is its own. Training is timed
after an epoch of warm-up, and prediction on later calls, so tracing is left out for everyone.

Records go to speed.json.
"""

import importlib.util
import json
import multiprocessing
import os
import resource
import subprocess
import sys
import tempfile
import time
import timeit
import warnings
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from functools import partial
from pathlib import Path

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")

import numpy as np
from corpora import options, published, read, recorder

import crepe_kim

warnings.simplefilter("ignore", crepe_kim.DataWarning)

REPEATS = 3  # the best one counts, for everyone
# (steps in a repeat, rows to predict): slower implementations get fewer.
EFFORT = {
    "kim": {
        "fast": (213, None),
        "plain": (48, None),
        "stock": (32, None),
        "padded": (32, None),
        "torch": (30, None),
    },
    "crepe": {"fast": (6, 2048), "plain": (1, 384), "stock": (1, 384), "torch": (1, 384)},
}
ROOT = Path(__file__).parents[1].resolve()
SVM_SCRIPT = """
import csv, pickle, sys
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.pipeline import make_pipeline, make_union
from sklearn.svm import LinearSVC
_, *rows = csv.reader(open(sys.argv[1], encoding="utf-8", newline=""))
words = TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True)
characters = TfidfVectorizer(analyzer="char_wb", ngram_range=(2, 5), sublinear_tf=True)
svm = make_pipeline(make_union(words, characters), LinearSVC(C=0.5)).fit(*map(list, zip(*rows)))
pickle.dump(svm, open(sys.argv[2], "wb"))
"""
SMALL_FIT = """
import os, time, tensorflow, keras, crepe_kim
assert crepe_kim.__file__.startswith(os.getcwd()), crepe_kim.__file__
rows, classifier = crepe_kim.read_labelled("data/example.csv"), crepe_kim.KimClassifier()
start = time.perf_counter()
classifier.fit(rows.texts, rows.labels)
print(time.perf_counter() - start)
"""
PREDICT_TURNS = 5
# (texts in a call, calls in a turn, whether the user has taken the Keras model)
PREDICT_CASES = {
    "one text": (1, 20, False),
    "100 texts": (100, 1, False),
    "1,000 texts": (1_000, 1, False),
    "one text, after model_": (1, 10, True),
}
# It runs in a checkout's folder, and uses only names that every release has.
PREDICTOR = """
import json, sys, time, warnings
import crepe_kim
warnings.simplefilter("ignore", crepe_kim.DataWarning)
brief, rows = {"epochs": 1, "steps_per_epoch": 1, "batch_size": 8}, json.loads(input())
models = {
    "kim": crepe_kim.KimClassifier(**brief).fit(*rows),
    "crepe": crepe_kim.CrepeClassifier.from_preset("paper", validation_fraction=0, **brief),
}
models["crepe"].fit(*rows)
print(json.dumps(crepe_kim.__file__), flush=True)
for name, batches, weights_exposed in map(json.loads, sys.stdin):
    network, start = weights_exposed and models[name].model_, time.process_time()
    for texts in batches:
        models[name].predict(texts)
    print((time.process_time() - start) / len(batches), flush=True)
"""


def load_rows(model):
    texts, labels = published("mr" if model == "kim" else "ag_news")[0]
    order = np.random.default_rng(0).permutation(len(texts))
    return [texts[row] for row in order], np.unique(labels, return_inverse=True)[1][order]


def seconds_a_step(fit, steps):
    """Time a step of `fit(steps, epochs, callbacks)`. The first epoch only warms up."""
    import keras

    times = []
    clock = keras.callbacks.LambdaCallback(
        on_epoch_end=lambda epoch, logs: times.append(time.perf_counter())
    )
    fit(steps, 1 + REPEATS, [clock])
    return min(np.diff(times)) / steps


def prediction_rate(predict, texts):
    predict(texts[:128])
    return len(texts) / min(timeit.repeat(lambda: predict(texts), number=1, repeat=REPEATS))


def paper_classifier(model, texts, variant):
    if model == "crepe":
        return crepe_kim.CrepeClassifier.from_preset("adam", validation_fraction=0)
    from gensim.models import KeyedVectors

    words = crepe_kim.build_vocabulary(texts, crepe_kim.Tokenizer("kim"))
    vectors = KeyedVectors(300)  # a vector's values do not change the time that it takes
    vectors.add_vectors(words, np.random.default_rng(0).uniform(-0.25, 0.25, (len(words), 300)))
    return crepe_kim.KimClassifier.from_preset(
        "paper", variant=variant, vectors=vectors, validation_fraction=0
    )


def fit_steps(classifier, texts, targets):
    def fit(steps, epochs, callbacks):
        classifier.set_params(epochs=epochs, steps_per_epoch=steps)
        classifier.fit(texts, targets, callbacks=callbacks)

    return fit


def measure_engine(engine, model, variant, texts, targets, steps):
    classifier = paper_classifier(model, texts, variant).set_params(engine=engine)
    seconds = seconds_a_step(fit_steps(classifier, texts, targets), steps)
    return classifier.batch_size / seconds, classifier.predict


def measure_stock(length, model, variant, texts, targets, steps):
    import keras_peers as peers

    size = paper_classifier(model, texts, variant).batch_size
    if model == "kim":
        tokenizer = crepe_kim.Tokenizer("kim")
        encoder = crepe_kim.WordEncoder(crepe_kim.build_vocabulary(texts, tokenizer), tokenizer)
        network = peers.kim(encoder.num_ids, variant == "static")
        encode = peers.padded(encoder, length)
    else:
        network = peers.compiled(crepe_kim.build_crepe(4, size="small"), "adam")
        encode = crepe_kim.CharacterEncoder()

    def fit(steps, epochs, callbacks):
        rows = slice(steps * size)
        peers.fit(network, encode, texts[rows], targets[rows], size, epochs, callbacks)

    return size / seconds_a_step(fit, steps), partial(peers.predict, network, encode)


def measure_torch(model, variant, texts, targets, steps):
    import torch_peers as peers

    network = peers.Kim(texts, variant == "static") if model == "kim" else peers.Crepe()
    rate = max(peers.training_rate(network, texts, targets, steps) for _ in range(1 + REPEATS))
    return rate, lambda batch: peers.predict(network, batch)


MEASURES = {
    "fast": partial(measure_engine, "fast"),
    "plain": partial(measure_engine, "plain"),
    "stock": partial(measure_stock, 64),
    "padded": partial(measure_stock, None),
    "torch": measure_torch,
}


def measure(model, implementation):
    texts, targets = load_rows(model)
    steps, rows = EFFORT[model][implementation]
    rates = {}
    for variant in ("non-static", "static") if model == "kim" else ("small",):
        rates[f"{variant} training"], predict = MEASURES[implementation](
            model, variant, texts, targets, steps
        )
    rates["prediction"] = prediction_rate(predict, texts[:rows])
    return rates, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def dense_flops(model):
    """Count a text's operations in the fast engine's forward dense products."""
    texts, _ = load_rows(model)
    if model == "kim":
        words = crepe_kim.Tokenizer("kim")(texts).to_list()
        batches = (words[start : start + 50] for start in range(0, len(words), 50))
        distinct = sum(len(set().union(*batch)) for batch in batches)
        return 2 * 300 * 1200 * distinct / len(words), None  # it predicts in NumPy
    second = np.ceil(np.minimum(list(map(len, texts)), 1014) / 9)  # columns after two poolings
    convolutions = 2 * 256 * 256 * np.mean(7 * (3 * second + 6) + 4 * 3 * (second + 2))
    hidden = 2 * 1024 * 1024
    return (
        convolutions + 2 * 34 * 256 * 1024 + hidden,
        convolutions + 2 * np.mean(np.ceil(second / 3)) * 256 * 1024 + hidden,
    )


def product_rate():
    import tensorflow as tf

    tall = tf.ones([8192, 1792])
    wide = tf.ones([1792, 256])
    columns = tf.ones([1, 8198, 256])
    kernel = tf.ones([7, 256, 256])  # the same product
    products = (lambda: tall @ wide, lambda: tf.nn.conv1d(columns, kernel, 1, "VALID"))
    seconds = min(min(timeit.repeat(product, number=1, repeat=40)) for product in products)
    return 2 * 8192 * 1792 * 256 / seconds


def scaling():
    """Time a step of Kim's network, for two sizes of vocabulary and two numbers of rows."""
    texts, targets = load_rows("kim")
    words = crepe_kim.build_vocabulary(texts, crepe_kim.Tokenizer("kim"))
    classifier = crepe_kim.KimClassifier.from_preset("paper", validation_fraction=0)
    cases = [(20_000, 10_000), (200_000, 10_000), (20_000, 2_500)]
    seconds = {case: [] for case in cases}
    for size, rows in 2 * cases:  # in turns, so that a slow spell of the machine hits them all
        classifier.vocabulary = words + [f"unused{n}" for n in range(size - len(words))]
        fit = fit_steps(classifier, texts[:rows], targets[:rows])
        seconds[size, rows].append(seconds_a_step(fit, rows // classifier.batch_size))
    return {
        f"{size} words, {rows} rows": {"step_ms": [round(1e3 * step, 1) for step in steps]}
        for (size, rows), steps in seconds.items()
    }


def isolated(function, *arguments):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def compare(model, baselines):
    """Time the fast engine and the `baselines`. A child inherits our peak memory, so stay light."""
    peak = isolated(product_rate)
    names = ["fast", *(x for x in baselines if x in EFFORT[model])]
    results = {name: isolated(measure, model, name) for name in names}
    training_flops, prediction_flops = isolated(dense_flops, model)
    figures = {"gflops": round(peak / 1e9), "cores": os.cpu_count()}
    for task, rate in results["fast"][0].items():
        flops = prediction_flops if task == "prediction" else training_flops
        if model == "crepe" and task != "prediction":
            flops *= 3  # an upper bound: some gradients are sparse products
        figures[task] = {
            "texts_a_second": round(rate),
            "against": {name: round(rate / results[name][0][task], 1) for name in names[1:]},
            "share_of_product_rate": flops and round(rate * flops / peak, 2),
        }
    return figures | {"peak_mib": {name: round(results[name][1]) for name in names}}


def whole_fits(vector_file):
    """Time two models on banking77 in turns. A first fit counts too, with all that it traces."""
    from accuracy import tfidf_svm

    train = read("wild/banking77_train.csv")
    test = read("wild/banking77_test.csv")
    vectors = crepe_kim.load_vectors(vector_file)
    fits = {
        "svm": lambda *rows: tfidf_svm().fit(*rows).predict,
        "ours": lambda *rows: crepe_kim.KimClassifier(vectors=vectors).fit(*rows).predict,
    }
    seconds = {name: [] for name in fits}
    accuracy = {}
    for name, fit in REPEATS * list(fits.items()):
        start = time.perf_counter()
        predict = fit(*train)
        seconds[name].append(round(time.perf_counter() - start, 1))
        accuracy[name] = np.mean(predict(test.texts) == test.labels)
    ratios = {name: round(min(seconds[name]) / min(seconds["svm"]), 1) for name in fits}
    return {"seconds": seconds, "times_the_svms": ratios, "accuracy": accuracy}


def in_turns(ours, baseline):
    """Call two functions that give their own seconds, in turns, and compare the best of each."""
    seconds = np.array([[ours(), baseline()] for _ in range(REPEATS)]).T
    best = seconds.min(axis=1)
    return {"seconds": seconds.round(1).tolist(), "ratio": round(best[0] / best[1], 2)}


def small_fits(checkout):
    """Time the first fit of a process, on the example file, here and in another `checkout`."""

    def seconds(folder):
        return float(subprocess.check_output([sys.executable, "-c", SMALL_FIT], cwd=folder))

    return in_turns(partial(seconds, ROOT), partial(seconds, checkout))


def ngram_commands():
    """Time `train --model ngrams` on banking77 and the SVM's script, each from start to exit."""
    file = Path(os.environ["CREPE_KIM_DATA"], "wild", "banking77_train.csv")

    def seconds(*arguments):
        with tempfile.TemporaryDirectory() as folder:
            command = [sys.executable, *arguments, f"{folder}/model"]
            start = time.perf_counter()
            subprocess.run(command, check=True, capture_output=True)
            return time.perf_counter() - start

    ours = partial(seconds, "-m", "crepe_kim", "train", file, "--model=ngrams", "--out")
    return in_turns(ours, partial(seconds, "-c", SVM_SCRIPT, file))


def busiest_ops(run):
    """Return the shares of TensorFlow's time that the five busiest kinds of op take in `run`."""
    import tensorflow as tf
    from tensorflow.tsl.profiler.protobuf.xplane_pb2 import XSpace

    with tempfile.TemporaryDirectory() as folder:
        run(partial(tf.profiler.experimental.start, folder))
        tf.profiler.experimental.stop()
        [trace] = Path(folder).rglob("*.xplane.pb")
        planes = XSpace.FromString(trace.read_bytes()).planes
        spent = Counter()
    for plane in planes:
        for event in (event for line in plane.lines for event in line.events):
            name, _, kind = plane.event_metadata[event.metadata_id].name.rpartition(":")
            if "/" in name and not name.endswith(":"):  # a graph's op is "scope/name:Kind"
                spent[kind] += event.duration_ps
    return {kind: round(time / spent.total(), 2) for kind, time in spent.most_common(5)}


def layout(name):
    """Time and profile one of Crepe's layouts on AG News, each at its quickest usual batch."""
    import keras

    texts, targets = load_rows("crepe")
    preset, steps = {"residual": ("default", 48), "paper": ("adam", 6)}[name]
    classifier = crepe_kim.CrepeClassifier.from_preset(preset, validation_fraction=0)
    fit = fit_steps(classifier, texts[:8_000], targets[:8_000])

    def second_epoch(start):
        fit(steps, 2, [keras.callbacks.LambdaCallback(on_epoch_begin=lambda n, _: n and start())])

    return {
        "training": round(classifier.batch_size_in_use() / seconds_a_step(fit, steps)),
        "prediction": round(prediction_rate(classifier.predict, texts[:1_024])),
        "busiest_ops": busiest_ops(second_epoch),
        "weights": classifier.model_.count_params(),
    }


def copies():
    """Time `relate` on AG News's articles, each also quoted in part by a reply. Count the pairs."""
    from crepe_kim.training.rows.relations import relate

    articles = load_rows("crepe")[0]
    figures = {}
    for rows in 10_000, 100_000:
        originals = articles[: rows // 2]
        replies = [f"Thanks, Sam\n> {text[: len(text) * 7 // 10]}" for text in originals]
        start = time.process_time()
        original, reply = relate(originals + replies, None, by_text=True).group_ids.reshape(2, -1)
        figures[f"{rows} rows"] = {
            "cpu_seconds": round(time.process_time() - start, 2),
            "pairs_joined": np.mean(original == reply),
            "groups": len({*original, *reply}),
        }
    few, many = (size["cpu_seconds"] for size in figures.values())

    train = read("wild/banking77_train.csv")
    start = time.process_time()
    relate(list(train.texts), None, by_text=True)
    search = time.process_time() - start
    classifier = crepe_kim.KimClassifier()
    start = time.process_time()
    classifier.fit(*train)
    share = search / (time.process_time() - start)
    return figures | {"ratio": round(many / few, 1), "share_of_fit": round(share, 3)}


def predict_beside(checkout):
    """Time `predict` in a process for each checkout. They take turns, and the median counts."""
    train, test = read("wild/banking77_train.csv").split(2_500, seed=0)
    folders = {"this": ROOT, "other": checkout}
    figures = {}

    def ask(worker, *request):
        print(json.dumps(request), file=worker.stdin, flush=True)
        return json.loads(worker.stdout.readline())

    with ExitStack() as stack:
        command = [sys.executable, "-c", PREDICTOR]
        pipes = dict.fromkeys(["stdin", "stdout"], subprocess.PIPE)
        workers = {
            name: stack.enter_context(subprocess.Popen(command, cwd=folder, text=True, **pipes))
            for name, folder in folders.items()
        }
        for name, worker in workers.items():
            package = ask(worker, train.texts.tolist(), train.labels.tolist())
            assert Path(package).parents[1].samefile(folders[name]), package
        for model in "kim", "crepe":
            for case, (size, calls, weights_exposed) in PREDICT_CASES.items():
                batches = test.texts[: size * calls].reshape(calls, size).tolist()
                turns = [
                    [ask(worker, model, batches, weights_exposed) for worker in workers.values()]
                    for _ in range(1 + PREDICT_TURNS)
                ]
                this, other = np.median(turns[1:], axis=0) * 1e3  # the first turn traces
                times = {"cpu_ms": this, "other_cpu_ms": other, "ratio": this / other}
                figures[f"{model}, {case}"] = {name: round(x, 2) for name, x in times.items()}
    return figures | {"threads": os.environ.get("TF_NUM_INTRAOP_THREADS")}


def main():
    measures = {
        "fit": lambda: isolated(whole_fits, given.vectors),
        "small": lambda: small_fits(given.checkout),
        "ngrams": ngram_commands,
        "kim": lambda: compare("kim", given.against),
        "crepe": lambda: compare("crepe", given.against),
        "layouts": lambda: {name: isolated(layout, name) for name in ("residual", "paper")},
        "scaling": partial(isolated, scaling),
        "copies": partial(isolated, copies),
        "predict": lambda: predict_beside(given.checkout),
    }
    parser = options(__doc__)
    parser.add_argument("parts", nargs="+", choices=measures)
    installed = ["plain", "stock", "padded", *["torch"] * bool(importlib.util.find_spec("torch"))]
    parser.add_argument("--against", nargs="+", choices=installed, default=installed)
    parser.add_argument("--vectors", help="the word vectors of the whole fit")
    parser.add_argument("--checkout", type=Path, help="a clone at another commit")
    given = parser.parse_args()
    needs = {"fit": "vectors", "small": "checkout", "predict": "checkout"}
    for part, option in needs.items():
        if part in given.parts and not getattr(given, option):
            parser.error(f"{part} needs --{option}")
    for part in given.parts:
        key = part
        if needs.get(part) == "checkout":
            command = ["git", "describe", "--always", "--dirty=+changes"]
            key += " against " + subprocess.check_output(command, cwd=given.checkout, text=True)
        recorder("speed.json", given)(key.strip(), measures[part])


if __name__ == "__main__":
    main()
