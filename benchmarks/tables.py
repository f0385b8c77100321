"""Rewrites the docs' tables from data/results/.

    python benchmarks/tables.py

A table stands between `<!-- table: NAME -->` and `<!-- end -->`.
"""

import json
import re
from collections import Counter
from pathlib import Path

import numpy as np
import settings_tables
import teacher_tables

from crepe_kim import read_results
from crepe_kim.experiments.protocols import DATASETS, PUBLISHED
from crepe_kim.experiments.results import with_spread
from crepe_kim.experiments.tables import Table

ROOT = Path(__file__).parents[1]
RESULTS = ROOT / "data" / "results"
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"(<!-- table: (\S+) -->\n).*?(<!-- end -->)", re.DOTALL)
GLOVE = "glove-840b-subset.txt.gz"
EARLY_STOPPING = {"stopping_patience": 5}
USER_FILES = ("banking77", "sms_spam", "gnad10k", "chnsenticorp", "news_category")


def markdown(header, rows):
    return Table(header, list(rows)).render()


def gap(cell):
    return cell.accuracy - cell.published


def finished_cells(model):
    def place(cell):
        return DATASETS[model].index(cell.dataset), list(PUBLISHED[model]).index(cell.variant)

    cells = (cell for cell in read_results(RESULTS) if cell.model == model)
    cells = (cell for cell in cells if cell.published and "network" not in cell.conditions)
    return sorted((cell for cell in cells if cell.finished_folds == cell.total_folds), key=place)


def is_in_kims_table(cell):
    return cell.vectors in (None, GLOVE) and cell.conditions["departures"] == EARLY_STOPPING


def kim_table():
    cells = filter(is_in_kims_table, finished_cells("kim"))
    shown = {(c.dataset, c.variant): f"{with_spread(c)} ({c.published:.1f})" for c in cells}
    rows = (
        [dataset, *(shown.get((dataset, variant), "not run") for variant in PUBLISHED["kim"])]
        for dataset in DATASETS["kim"]
    )
    return markdown(["Ours (paper)", *PUBLISHED["kim"]], rows)


def kim_distances():
    def row(title, cells):
        worst = min(cells, key=gap)
        gaps = np.array([gap(cell) for cell in cells])
        below = int((gaps.round(6) < 0).sum())
        where = f"{gap(worst):+.1f} ({worst.dataset} {worst.variant})"
        return [title, len(cells), f"{abs(gaps).mean():.2f}", f"{gaps.mean():+.2f}", below, where]

    cells = list(filter(is_in_kims_table, finished_cells("kim")))
    groups = {
        "All": cells,
        "Without vectors": [cell for cell in cells if not cell.vectors],
        "With GloVe for word2vec": [cell for cell in cells if cell.vectors],
    }
    header = [
        "Kim's cells",
        "Count",
        "Mean distance",
        "Signed mean",
        "Cells below",
        "Furthest below",
    ]
    return markdown(header, (row(*group) for group in groups.items()))


def kim_other_runs():
    def row(cell):
        changes = ", ".join(
            f"{name}={value}"
            for name, value in sorted(cell.conditions["departures"].items())
            if (name, value) not in list(EARLY_STOPPING.items())
        )
        scores = with_spread(cell), f"{cell.published:.1f}"
        return [cell.dataset, cell.variant, cell.vectors or "", changes, *scores]

    cells = [cell for cell in finished_cells("kim") if not is_in_kims_table(cell)]
    cells.sort(key=lambda cell: cell.vectors or "", reverse=True)
    return markdown(["Data", "Variant", "Vectors", "Change", "Ours", "Paper"], map(row, cells))


def kim_scale():
    scores = {
        (cell.dataset, cell.variant, cell.vectors): cell.accuracy
        for cell in finished_cells("kim")
        if cell.conditions["departures"] == EARLY_STOPPING
    }

    def lead(dataset, vectors):
        found = scores[dataset, "multichannel", vectors] - scores[dataset, "non-static", vectors]
        return f"{found:+z.1f}"

    rows = ([name, lead(name, GLOVE), lead(name, "glove-rescaled.bin")] for name in ("mr", "cr"))
    return markdown(["Multichannel minus non-static", "GloVe", "GloVe, rescaled"], rows)


def neutral_phrases():
    seeds = list(json.loads((RESULTS / "neutral_phrases.json").read_bytes()).values())
    classes = ("very negative", "neutral")

    def row(name):
        fits = [seed[name] for seed in seeds]
        answers = (round(np.mean([fit["test_answers"][own] for fit in fits])) for own in classes)
        return [name.capitalize(), percent(fits, "validation"), percent(fits, "test"), *answers]

    truth = ["The test set's true labels", "", "", *map(seeds[0]["test_labels"].get, classes)]
    counts = (f"{own.capitalize()} answers" for own in classes)
    header = ["", "Validation accuracy", "Test accuracy", *counts]
    return markdown(header, [row("as trained"), row("corrected"), truth])


def crepe_table():
    def row(cell):
        fold, settings = cell.folds[0], cell.settings
        recipe = f"{settings['optimizer']}, {settings['epochs']} epochs"
        if settings["steps_per_epoch"]:
            recipe += f" of {settings['steps_per_epoch']} steps"
        validation = fold["history"].get("val_accuracy", [])
        curve = ", ".join(f"{100 * value:.0f}" for value in validation)
        scores = with_spread(cell), f"{fold['macro_f1']:.3f}", cell.published
        return [cell.dataset, cell.variant, recipe, curve, *scores]

    header = ["Data", "Size", "Recipe", "Validation, by epoch", "Ours", "Macro-F1", "Paper"]
    return markdown(header, sorted(map(row, finished_cells("crepe"))))


def zhang_table():
    """The paper's figures. A cell of ours needs its whole recipe and training set."""
    ours = {
        (cell.dataset, cell.variant): with_spread(cell)
        for cell in finished_cells("crepe")
        if not cell.substitute and not cell.conditions["departures"]
    }

    def shown(dataset, size):
        return f"{ours.get((dataset, size), 'not run')} ({PUBLISHED['crepe'][size][dataset]:.2f})"

    rows = ([name, shown(name, "small"), shown(name, "large")] for name in DATASETS["crepe"])
    return markdown(["Ours (paper)", "small", "large"], rows)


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


TABLES = {
    "kim": kim_table,
    "kim-distances": kim_distances,
    "kim-other-runs": kim_other_runs,
    "kim-scale": kim_scale,
    "neutral-phrases": neutral_phrases,
    "crepe": crepe_table,
    "zhang": zhang_table,
    "with-vectors": lambda: defaults_table(("banking77", "ag_news", *DATASETS["kim"]), "+vectors"),
    "without-vectors": lambda: defaults_table(USER_FILES, ""),
    **teacher_tables.TABLES,
    **settings_tables.TABLES,
}


def refreshed(page):
    return BLOCK.sub(
        lambda block: block[1] + TABLES[block[2]]() + block[3], page.read_text("utf-8")
    )


if __name__ == "__main__":
    for page in PAGES:
        page.write_text(refreshed(page), "utf-8")
