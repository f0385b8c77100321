"""CPU time and peak memory of train, evaluate and predict as a file or one of its texts grows.

    python benchmarks/size.py [--rows 120000] [--train-only]
    python benchmarks/size.py --long-text
    python benchmarks/size.py --defaults

Each command runs in its own process. There are three measurements; a plain run makes the first two.

- One long text among short ones, with the default settings. `--long-text` runs this alone.
- A file of made-up rows that grows tenfold, with a small CNN and no n-gram part. A run on a small
  file is the base: its time and memory are taken off before anything is compared.
- `--defaults`: the default model, n-gram part and all, for 1,000 steps on the largest file.
"""

import argparse
import csv
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np

MEGABYTE = 2**20
VOCABULARY = 50_000
WORDS_A_ROW = 34  # about 200 characters
CLASSES = 4
LONG_TEXT_WORDS = 170_000  # about a million characters
SETTINGS = {"ngrams": "false", "filters": 8, "embedding_dim": 16, "steps_per_epoch": 20}

EXAMPLE = Path(__file__).parents[1] / "data" / "example.csv"
MOST_BYTES = 1.5e9
# Each answers `texts` in one call. The SavedModel is loaded as TensorFlow Serving loads it.
PREDICTORS = {
    "The SavedModel": """
import tensorflow as tf
with tf.compat.v1.Session(graph=tf.Graph()) as session:
    graph = tf.compat.v1.saved_model.loader.load(session, ["serve"], folder + "/export")
    serve = graph.signature_def["serving_default"]
    labels = session.run(serve.outputs["label"].name, {serve.inputs["text"].name: texts})""",
    "`crepe_kim.load`": "import crepe_kim; labels = crepe_kim.load(model).predict(texts)",
    "The runtime": "from crepe_kim.runtime import load; labels = load(model).predict(texts)",
}
PREDICTION = """
import json, sys
folder, model, texts = sys.argv[1], sys.argv[2], json.load(open(sys.argv[3]))
{predictor}
assert len(labels) == len(texts)
"""


class Cost(NamedTuple):
    seconds: float  # of CPU, which other work on the machine disturbs less than the clock
    peak: int  # resident bytes


def text_maker() -> Callable[[int], str]:
    """Gives texts of a number of made-up words, which follow Zipf's law."""
    rng = np.random.default_rng(0)
    letters = list("abcdefghijklmnopqrstuvwxyz")
    spellings = ["".join(rng.choice(letters, 3 + rank % 5)) for rank in range(VOCABULARY)]
    words = np.array(spellings, object)
    shares = np.cumsum(1 / np.arange(1, VOCABULARY + 1))
    return lambda length: " ".join(words[shares.searchsorted(rng.random(length) * shares[-1])])


def write_rows(path: Path, rows: int, *, with_long_text: bool = False) -> int:
    """Returns the texts' size in bytes."""
    make_text = text_maker()
    size = 0
    with path.open("w", encoding="ascii") as file:
        file.write("text,label\n")
        for row in range(rows):
            length = LONG_TEXT_WORDS if with_long_text and row == rows // 2 else WORDS_A_ROW
            text = make_text(length)
            file.write(f"{text},class{row % CLASSES}\n")
            size += len(text)
    return size


def measure(*arguments: object) -> Cost:
    return measure_python("-m", "crepe_kim", *arguments)


def measure_python(*arguments: object) -> Cost:
    command = [sys.executable, *map(str, arguments)]
    with tempfile.TemporaryFile("w+") as errors:
        process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=errors)
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode:
            errors.seek(0)
            sys.exit(f"{' '.join(command)} failed:\n{errors.read()}")
    unit = 1 if sys.platform == "darwin" else 1024
    return Cost(usage.ru_utime + usage.ru_stime, usage.ru_maxrss * unit)


def run(verb: str, file: Path, model: Path) -> Cost:
    """`evaluate` and `predict` use one model for every file, so that only the rows differ."""
    if verb == "train":
        settings = [f"--set={name}={value}" for name, value in SETTINGS.items()]
        return measure(verb, file, "--out", file.with_suffix(""), "--epochs", 1, *settings)
    return measure(verb, model, file)


def compare(verb: str, costs: dict[str, Cost], sizes: dict[str, int]) -> str:
    base, long = costs["base"], costs["long"]
    medium, large = (costs[name].seconds - base.seconds for name in ("medium", "large"))
    ratio = f"{large / medium:.1f} times the time" if min(medium, large) > 1 else "too quick to say"
    extra = {name: costs[name].peak - base.peak for name in ("medium", "large")}
    memory = " and ".join(
        f"{size / MEGABYTE:+.0f} MB"
        + (f" ({size / sizes[name]:.1f} times the text)" if verb == "train" else "")
        for name, size in extra.items()
    )
    return (
        f"{verb}\n  ten times the rows: {ratio}\n  memory over the base: {memory}\n"
        f"  one very long text: {long.seconds - base.seconds:+.1f} s, "
        f"{(long.peak - base.peak) / MEGABYTE:+.0f} MB"
    )


def train_defaults(rows: int) -> None:
    with tempfile.TemporaryDirectory() as folder:
        size = write_rows(file := Path(folder, "rows.csv"), rows)
        steps = "--epochs=1", "--set=steps_per_epoch=1000"
        cost = measure("train", file, "--out", Path(folder, "model"), *steps)
    print(
        f"{rows:,} rows, {size / MEGABYTE:.0f} MB of text: {cost.seconds:.0f} s of CPU, "
        f"peak {cost.peak / MEGABYTE:.0f} MB"
    )


def measure_long_text(folder: Path) -> dict[str, Cost]:
    """The model that has trained on the long row is the one that predicts."""
    with EXAMPLE.open(encoding="utf-8", newline="") as example:
        rows = list(csv.DictReader(example))
    long_text = text_maker()(2 * LONG_TEXT_WORDS)
    file, model, texts = folder / "rows.csv", folder / "model", folder / "texts.json"
    with file.open("w", encoding="utf-8", newline="") as written:
        writer = csv.DictWriter(written, list(rows[0]))
        writer.writeheader()
        writer.writerows([*rows, rows[0] | {"text": long_text[:1_000_000]}])
    short_texts = [rows[row % len(rows)]["text"] for row in range(1_000)]
    texts.write_text(json.dumps([*short_texts, long_text[:200_000]]))

    costs = {
        "`train`: the example file and one row of 1 MB": measure("train", file, "--out", model)
    }
    measure("export", model, folder / "export")
    for name, predictor in PREDICTORS.items():
        program = PREDICTION.format(predictor=predictor)
        job = f"{name}: 1,000 short texts and one of 200 KB"
        costs[job] = measure_python("-c", program, folder, model, texts)
    return costs


def report_long_text() -> None:
    with tempfile.TemporaryDirectory() as folder:
        costs = measure_long_text(Path(folder))
    print("| Job | Peak memory, MB |", "|---|---|", sep="\n")
    for job, cost in costs.items():
        print(f"| {job} | {cost.peak / 1e6:,.0f} |", flush=True)
    if max(cost.peak for cost in costs.values()) > MOST_BYTES:
        sys.exit(f"A job took more than {MOST_BYTES / 1e9} GB.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument(
        "--rows", type=int, default=120_000, help="the large file has ten times as many"
    )
    parser.add_argument("--train-only", action="store_true")
    parser.add_argument("--defaults", action="store_true")
    parser.add_argument("--long-text", action="store_true")
    arguments = parser.parse_args()
    medium = arguments.rows
    if arguments.defaults:
        train_defaults(10 * medium)
        return
    if not arguments.train_only:
        report_long_text()
    if arguments.long_text:
        return
    base = max(medium // 100, 40)
    rows = {"base": base, "long": base, "medium": medium, "large": 10 * medium}

    with tempfile.TemporaryDirectory() as folder:
        files = {name: Path(folder, f"{name}.csv") for name in rows}
        sizes = {
            name: write_rows(files[name], rows[name], with_long_text=name == "long")
            for name in rows
        }
        print(f"{'verb':<10}{'file':<8}{'rows':>10}{'text MB':>9}{'CPU s':>9}{'peak MB':>9}")
        findings = []
        for verb in ["train"] if arguments.train_only else ["train", "evaluate", "predict"]:
            costs = {}
            for name, file in files.items():
                costs[name] = cost = run(verb, file, model=Path(folder, "medium"))
                print(
                    f"{verb:<10}{name:<8}{rows[name]:>10,}{sizes[name] / MEGABYTE:>9.1f}"
                    f"{cost.seconds:>9.1f}{cost.peak / MEGABYTE:>9.0f}",
                    flush=True,
                )
            findings.append(compare(verb, costs, sizes))
    print("", *findings, sep="\n")


if __name__ == "__main__":
    main()
