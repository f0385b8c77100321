"""A search on TREC against the defaults, and the process's memory after each trial.

python benchmarks/search.py --vectors glove.txt.gz [--minutes 20]
"""

import argparse
import logging
import os
import statistics

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")

import psutil

from crepe_kim import KimClassifier, load_benchmark, tune


class MemoryAfterTrials(logging.Handler):
    def __init__(self):
        super().__init__()
        self.megabytes = []

    def emit(self, record):
        if record.getMessage().startswith("Trial "):
            self.megabytes.append(psutil.Process().memory_info().rss / 2**20)
            print(f"{self.megabytes[-1]:.0f} MB after {record.getMessage()}", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--vectors")
    parser.add_argument("--minutes", type=float, default=20)
    parser.add_argument("--out", help="keeps the search's folder")
    arguments = parser.parse_args()
    log = logging.getLogger("crepe_kim")
    log.setLevel(logging.INFO)
    log.addHandler(memory := MemoryAfterTrials())

    trec, defaults = load_benchmark("trec"), KimClassifier(vectors=arguments.vectors)
    result = tune(
        defaults, *trec.train, minutes=arguments.minutes, out=arguments.out, test_data=trec.test
    )
    print(f"\n{len(result.trials)} trials. Best: {result.best_params}")
    contenders = {
        "defaults": (result.trials[0], defaults.fit(*trec.train).evaluate(*trec.test)),
        "search": (result.winner, result.test),
    }
    for name, (trial, test) in contenders.items():
        low, high = test.accuracy_interval
        print(
            f"{name}: the CNN's validation {trial.score:.1%} and test {test.parts['cnn']:.1%}; "
            f"the whole model's test {test.accuracy:.1%} ({low:.1%} to {high:.1%})"
        )
    tens = [memory.megabytes[start : start + 10] for start in range(0, len(memory.megabytes), 10)]
    medians = [statistics.median(ten) for ten in tens]
    ratios = ", ".join(f"{median / medians[0]:.2f}" for median in medians)
    print(f"Median memory of each ten trials, over the first's {medians[0]:.0f} MB: {ratios}")


if __name__ == "__main__":
    main()
