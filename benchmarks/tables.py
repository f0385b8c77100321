"""Rewrites the docs' tables from data/results/.

    python benchmarks/tables.py

A table stands between `<!-- table: NAME -->` and `<!-- end -->`.
"""

import json
import re
from collections import Counter
from pathlib import Path

import numpy as np

from crepe_kim import read_results
from crepe_kim.experiments.published import DATASETS, PUBLISHED

ROOT = Path(__file__).parents[1]
RESULTS = ROOT / "data" / "results"
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"(<!-- table: (\S+) -->\n).*?(<!-- end -->)", re.DOTALL)
USER_FILES = ("banking77", "sms_spam", "gnad10k", "chnsenticorp", "news_category")


def markdown(header, rows):
    lines = [header, ["---"] * len(header), *rows]
    return "".join(f"| {' | '.join(map(str, line))} |\n" for line in lines)


def cells_table(model):
    def row(cell):
        ours = f"{cell.accuracy:.1f}" + (f" ± {cell.spread:.1f}" if cell.spread else "")
        paper = [f"{cell.published:g}", f"{cell.accuracy - cell.published:+.1f}"]
        folds = f"{len(cell.folds)}/{cell.total_folds}"
        return [
            cell.dataset,
            cell.variant,
            ours,
            *paper,
            folds,
            cell.vectors or cell.substitute or "",
        ]

    def place(cell):
        return DATASETS[model].index(cell.dataset), list(PUBLISHED[model]).index(cell.variant)

    cells = sorted((cell for cell in read_results(RESULTS) if cell.model == model), key=place)
    source = "Vectors" if model == "kim" else "Training file"
    return markdown(["Data", "Variant", "Ours", "Paper", "Gap", "Folds", source], map(row, cells))


def splits_of(task):
    path = RESULTS / "defaults" / f"{task}.json"
    return json.loads(path.read_bytes()) if path.exists() else []


def percent(splits, key):
    if not splits or any(key not in split for split in splits):
        return "not run"
    return f"{100 * np.mean([split[key] for split in splits]):.1f}"


def calibration_error(splits):
    """Over the pooled rows of all splits."""
    gaps = Counter()
    for split in splits:
        for found in split["calibration_bins"]:
            gaps[found["low"]] += found["rows"] * (found["confidence"] - found["accuracy"])
    return sum(map(abs, gaps.values())) / sum(split["rows"] for split in splits)


def defaults_table(names, suffix):
    def row(name):
        splits = splits_of(name + suffix)
        scores = [percent(splits, key) for key in ("both", "cnn", "ngrams", "svm", "fasttext")]
        if not splits:
            scores[1:] = [""] * 4
        published = [row[name] for row in PUBLISHED["kim"].values() if name in row]
        best = [max(published, default="")] if suffix else []
        error = f"{calibration_error(splits):.3f}" if splits else ""
        return [name, len(splits), *scores, *best, error]

    header = ["Data", "Splits", "Default", "Its CNN", "Its n-grams", "TF-IDF SVM", "fastText"]
    return markdown([*header, *(["Kim's best"] if suffix else []), "ECE"], map(row, names))


def headline_table():
    tasks = {
        "MR, 10 folds": "mr+vectors",
        "banking77": "banking77+vectors",
        "AG News, 62,413 training rows": "ag_news+vectors",
    }
    rows = (
        [title, *(percent(splits_of(task), key) for key in ("both", "cnn", "ngrams", "svm"))]
        for title, task in tasks.items()
    )
    return markdown(["Test accuracy, %", "Default", "Its CNN", "Its n-grams", "TF-IDF SVM"], rows)


TABLES = {
    "kim": lambda: cells_table("kim"),
    "crepe": lambda: cells_table("crepe"),
    "with-vectors": lambda: defaults_table(("banking77", "ag_news", *DATASETS["kim"]), "+vectors"),
    "without-vectors": lambda: defaults_table(USER_FILES, ""),
    "headline": headline_table,
}


def refreshed(page):
    return BLOCK.sub(
        lambda block: block[1] + TABLES[block[2]]() + block[3], page.read_text("utf-8")
    )


if __name__ == "__main__":
    for page in PAGES:
        page.write_text(refreshed(page), "utf-8")
