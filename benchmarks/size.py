"""CPU time and peak memory of train, evaluate and predict as a file grows tenfold.

    python benchmarks/size.py [--rows 120000] [--train-only]
    python benchmarks/size.py --defaults

Each command runs in its own process, on made-up rows, with a small CNN and no n-gram part. A run on
a small file is the base: its time and memory are taken off before anything is compared.
`--defaults` trains the default model instead, n-gram part and all, for 1,000 steps.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

import numpy as np

MEGABYTE = 2**20
VOCABULARY = 50_000
WORDS_A_ROW = 34  # about 200 characters
CLASSES = 4
LONG_TEXT_WORDS = 170_000  # about a million characters
SETTINGS = {"ngrams": "false", "filters": 8, "embedding_dim": 16, "steps_per_epoch": 20}


class Cost(NamedTuple):
    seconds: float  # of CPU, which other work on the machine disturbs less than the clock
    peak: int  # resident bytes


def write_rows(path: Path, rows: int, *, with_long_text: bool = False) -> int:
    """Words follow Zipf's law. Returns the texts' size in bytes."""
    rng = np.random.default_rng(0)
    letters = list("abcdefghijklmnopqrstuvwxyz")
    spellings = ["".join(rng.choice(letters, 3 + rank % 5)) for rank in range(VOCABULARY)]
    words = np.array(spellings, object)
    shares = np.cumsum(1 / np.arange(1, VOCABULARY + 1))
    size = 0
    with path.open("w", encoding="ascii") as file:
        file.write("text,label\n")
        for row in range(rows):
            length = LONG_TEXT_WORDS if with_long_text and row == rows // 2 else WORDS_A_ROW
            text = " ".join(words[shares.searchsorted(rng.random(length) * shares[-1])])
            file.write(f"{text},class{row % CLASSES}\n")
            size += len(text)
    return size


def measure(*arguments: object) -> Cost:
    command = [sys.executable, "-m", "crepe_kim", *map(str, arguments)]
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


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument(
        "--rows", type=int, default=120_000, help="the large file has ten times as many"
    )
    parser.add_argument("--train-only", action="store_true")
    parser.add_argument("--defaults", action="store_true")
    arguments = parser.parse_args()
    medium = arguments.rows
    if arguments.defaults:
        train_defaults(10 * medium)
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
