"""How many texts a second this checkout answers, beside earlier commits and fastText.

    python benchmarks/throughput.py [JOB]... [--rounds 15] [--packages FOLDER]

The job `paper` times the estimator's `predict` on MR with the paper's `rand` network. The job
`default` times the default model's runtime on banking77 and on text messages.

Each commit comes from git, and trains, saves and loads a model with its own code. One epoch is
enough, since the weights' values do not change the speed. Each side has a process of its own, which
may use all cores. The sides take turns, and a ratio is the median of the rounds' ratios.

fastText is timed with word pairs, and with our n-grams of characters too. Its Python module must be
installed, and so must pooch, which db027d2 imports. To keep them out of this environment, use
`pip install --no-deps --target FOLDER` and --packages. Records go to throughput.json.
"""

import compileall
import json
import os
import subprocess
import sys
import tarfile
import tempfile
import time
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from statistics import mean, median
from typing import NamedTuple

from corpora import options, published, read, recorder

ROOT = Path(__file__).parents[1]
OURS = "ours"
BASELINES = {"paper": "db027d2", "default": "8430389"}
FASTTEXT_OPTIONS = {
    "fasttext": "wordNgrams=2",
    "fasttext with characters": "wordNgrams=2, minn=2, maxn=5",
}
SINGLE_TEXTS = 200

# Each program runs in a folder that has train.json and test.json, and its model is at `path`.
START = "import json, statistics, sys, time; path = sys.argv[1]\n"
TRAIN_OURS = """
from crepe_kim import KimClassifier
KimClassifier.from_preset({arguments}, epochs=1).fit(*json.load(open("train.json"))).save(path)
"""
TRAIN_FASTTEXT = """
import fasttext
with open("train.txt", "w", encoding="utf-8") as file:
    for text, label in zip(*json.load(open("train.json"))):
        print(f"__label__{{label}}", *text.lower().split(), file=file)
model = fasttext.train_supervised("train.txt", epoch=1, bucket=200_000, verbose=0, {arguments})
model.save_model(path)
"""
OPEN_ESTIMATOR = "import crepe_kim; predict = crepe_kim.load(path).predict"
OPEN_RUNTIME = "from crepe_kim.runtime import load; predict = load(path).predict"
OPEN_FASTTEXT = """
import fasttext
model = fasttext.load_model(path)
predict = lambda texts: model.predict([text.lower().replace("\\n", " ") for text in texts])[0]
"""
FIRST_ANSWER = "\npredict(['Where is my card?'])"
TIMER = f"""
texts = json.load(open("test.json"))

def seconds(texts, clock):
    start = clock()
    assert len(predict(texts)) == len(texts)
    return clock() - start

for _ in sys.stdin:
    cpu_start = time.process_time()
    figures = {{"wall": seconds(texts, time.perf_counter), "cpu": time.process_time() - cpu_start}}
    singles = [seconds([text], time.perf_counter) for text in texts[:{SINGLE_TEXTS}]]
    figures["one_text"] = statistics.median(singles)
    time.sleep(0.2)  # until its idle threads stop spinning, which would slow the next side
    print(json.dumps(figures), flush=True)
"""


class Side(NamedTuple):
    """One of the compared programs: where its `code` is, and how it trains and opens a model."""

    name: str
    code: list[Path]
    train: str
    opener: str

    def start(self, program, folder, **pipes):
        """Start a `program` with this side's code on its path."""
        command = [sys.executable, "-c", START + program, self.name]
        path = os.pathsep.join(str(place.resolve()) for place in self.code)
        environment = os.environ | {"PYTHONPATH": path, "TF_CPP_MIN_LOG_LEVEL": "3"}
        return subprocess.Popen(command, cwd=folder, env=environment, text=True, **pipes)

    def run(self, program, folder):
        """Run a `program` to its end, and return the seconds that it took."""
        start = time.perf_counter()
        process = self.start(program, folder, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
        output, _ = process.communicate()
        if process.returncode:
            sys.exit(f"{self.name} failed:\n{output}")
        return time.perf_counter() - start


def our_sides(commit, folder, packages, preset, opener):
    """Return this checkout's side, and that of a `commit`, which is unpacked into `folder`."""
    archive = folder / "code.tar"
    subprocess.run(["git", "archive", "-o", archive, commit, "crepe_kim"], cwd=ROOT, check=True)
    with tarfile.open(archive) as files:
        files.extractall(folder, filter="data")
    for code in ROOT, folder:
        compileall.compile_dir(code / "crepe_kim", quiet=1)  # as pip does
    train = TRAIN_OURS.format(arguments=preset)
    return [Side(OURS, [ROOT], train, opener), Side(commit, [folder, packages], train, opener)]


def take_turns(sides, folder, rounds):
    """Return each side's seconds in each round, after one round to warm up."""
    seconds = {side.name: [] for side in sides}
    with ExitStack() as stack:
        timers = {}
        for side in sides:
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
            timers[side.name] = stack.enter_context(
                side.start(side.opener + TIMER, folder, **pipes)
            )
        for _ in range(rounds + 1):
            for name, timer in timers.items():
                print(file=timer.stdin, flush=True)
                seconds[name].append(json.loads(timer.stdout.readline()))
    return {name: by_round[1:] for name, by_round in seconds.items()}


def compare(sides, train, texts, rounds, *, first_answers):
    """Train each of the `sides`, and return its figures on the `texts`."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        labels = [str(label) for label in train.labels]
        (folder / "train.json").write_text(json.dumps([list(train.texts), labels]))
        (folder / "test.json").write_text(json.dumps(list(texts)))
        for side in sides:
            side.run(side.train, folder)
        seconds = take_turns(sides, folder, rounds)
        starts = {side.name: [] for side in sides}
        for _ in range(first_answers):
            for side in sides:
                starts[side.name].append(side.run(side.opener + FIRST_ANSWER, folder))

    figures = {}
    for name, theirs in seconds.items():
        pairs = list(zip(theirs, seconds[OURS], strict=True))
        figures[name] = {
            "texts_a_second": round(len(texts) / median(x["wall"] for x in theirs)),
            "texts_a_cpu_second": round(len(texts) / median(x["cpu"] for x in theirs)),
            "one_text_ms": round(1000 * median(x["one_text"] for x in theirs), 3),
            "first_answer_s": round(median(starts[name]), 3),
            "our_speedup": round(median(a["wall"] / b["wall"] for a, b in pairs), 2),
            "our_cpu_speedup": round(median(a["cpu"] / b["cpu"] for a, b in pairs), 2),
        }
    return figures


def paper(given):
    """Compare the estimators on MR."""
    rows, _ = published("mr")
    with tempfile.TemporaryDirectory() as code:
        preset = '"paper", variant="rand"'
        sides = our_sides(BASELINES["paper"], Path(code), given.packages, preset, OPEN_ESTIMATOR)
        return {"mr": compare(sides, rows, rows.texts, given.rounds, first_answers=1)}


def default(given):
    """Compare the runtimes and fastText, on texts that they were not trained on."""
    messages = read("wild/sms_spam.csv", encoding="windows-1252")
    corpora = {
        "banking77": (read("wild/banking77_train.csv"), read("wild/banking77_test.csv")),
        "sms_spam": messages.split(len(messages.texts) // 2, seed=0),
    }
    commit = BASELINES["default"]
    figures = {}
    with tempfile.TemporaryDirectory() as code:
        sides = our_sides(commit, Path(code), given.packages, '"default"', OPEN_RUNTIME)
        for name, arguments in FASTTEXT_OPTIONS.items():
            train = TRAIN_FASTTEXT.format(arguments=arguments)
            sides.append(Side(name, [given.packages], train, OPEN_FASTTEXT))
        for name, (train, test) in corpora.items():
            figures[name] = compare(sides, train, test.texts, given.rounds, first_answers=7)
    speedup = mean(by_side[commit]["our_speedup"] for by_side in figures.values())
    return figures | {"mean_speedup": round(speedup, 2)}


def main():
    jobs = {"paper": paper, "default": default}
    parser = options(__doc__)
    parser.add_argument("jobs", nargs="*", default=list(jobs), metavar="JOB")
    parser.add_argument("--rounds", type=int, default=15)
    parser.add_argument("--packages", type=Path, default=Path(), help="holds fastText and pooch")
    given = parser.parse_args()
    for job in given.jobs:
        recorder("throughput.json", given)(job, partial(jobs[job], given))


if __name__ == "__main__":
    main()
