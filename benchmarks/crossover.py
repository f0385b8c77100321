"""The size of job from which TensorFlow's speed repays its start, which cli/large_jobs.py uses.

    python benchmarks/crossover.py MODEL FILE

MODEL is a saved Kim classifier. Longer texts are FILE's, joined. Crepe is trained for one step,
since its speed does not depend on its weights.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
import warnings

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")

import crepe_kim
from crepe_kim import runtime
from crepe_kim.experiments.tables import Table

TEXTS_JOINED = (1, 5, 20, 100)
CHARACTERS = {"Kim": 1_000_000, "Crepe": 100_000}
START = "import crepe_kim, sys; crepe_kim.load(sys.argv[1]).predict([''])"


def seconds(function, *arguments, **options):
    start = time.perf_counter()
    function(*arguments, **options)
    return time.perf_counter() - start


def joined(texts, count, characters):
    mean_length = count * (sum(map(len, texts)) / len(texts) + 1)
    return [
        " ".join(texts[(row * count + place) % len(texts)] for place in range(count))
        for row in range(round(characters / mean_length))
    ]


def measure(name, folder, texts):
    start = seconds(subprocess.run, [sys.executable, "-c", START, folder], check=True)
    models = runtime.load(folder), crepe_kim.load(folder)
    for count in TEXTS_JOINED:
        job = joined(texts, count, CHARACTERS[name])
        size = sum(map(len, job)) / 1e6
        numpy, tensorflow = (min(seconds(m.predict, job) for _ in range(3)) / size for m in models)
        repaid = f"{start / (numpy - tensorflow):,.1f}" if tensorflow < numpy else "never"
        yield [name, f"{1e6 * size / len(job):,.0f}", f"{numpy:.2f}", f"{tensorflow:.2f}", repaid]


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("model")
    parser.add_argument("file")
    given = parser.parse_args()
    texts = crepe_kim.read_labelled(given.file).texts
    rows = list(measure("Kim", given.model, texts))
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):
        crepe = crepe_kim.CrepeClassifier(epochs=1, steps_per_epoch=1, batch_size=4)
        crepe.fit(texts[:24], 12 * ["a", "b"]).save(folder)
        rows += measure("Crepe", folder, texts)
    header = [
        "Model",
        "Characters a text",
        "NumPy, s a MB",
        "TensorFlow, s a MB",
        "Repaid at, MB",
    ]
    print(Table(header, rows).render(), end="")


if __name__ == "__main__":
    main()
