"""Rewrite the docs' tables from data/results and from the settings' declarations.

    python benchmarks/tables.py

A table stands between `<!-- table: NAME -->` and `<!-- end -->`.
"""

import re
from collections import Counter
from pathlib import Path
from typing import Literal, get_args, get_origin

import numpy as np
from corpora import RESULTS, records

from crepe_kim import read_results
from crepe_kim.experiments.protocols import DATASETS, PUBLISHED
from crepe_kim.experiments.results import with_spread
from crepe_kim.experiments.tables import Table
from crepe_kim.training.declaration import declared
from crepe_kim.training.settings import CnnSettings, CrepeSettings, KimSettings, Monitor

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"(<!-- table: (\S+) -->\n).*?(<!-- end -->)", re.DOTALL)
GLOVE = "glove-840b-subset.txt.gz"
EARLY_STOPPING = {"stopping_patience": 5}
PARTS = ("both", "cnn", "ngrams")
USER_FILES = ("banking77", "sms_spam", "gnad10k", "chnsenticorp", "news_category")
TEACHER_CASES = {
    "banking77_ten": "banking77, 10 rows a class",
    "clinc150_ten": "CLINC150, 10 rows a class",
    "mr_500": "MR, 500 rows",
    "ag_news_500": "AG News, 500 rows",
    "banking77": "banking77, all 10,003 rows",
}
COMMON, KIM, CREPE = map(declared, (CnnSettings, KimSettings, CrepeSettings))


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
        points = scores[dataset, "multichannel", vectors] - scores[dataset, "non-static", vectors]
        return f"{points:+z.1f}"

    rows = ([name, lead(name, GLOVE), lead(name, "glove-rescaled.bin")] for name in ("mr", "cr"))
    return markdown(["Multichannel minus non-static", "GloVe", "GloVe, rescaled"], rows)


def neutral_phrases():
    seeds = list(records("neutral_phrases.json").values())
    classes = ("very negative", "neutral")

    def row(name):
        fits = [seed[name] for seed in seeds]
        answers = (round(np.mean([fit["test_answers"][x] for fit in fits])) for x in classes)
        return [name.capitalize(), percent(fits, "validation"), percent(fits, "test"), *answers]

    truth = ["The test set's true labels", "", "", *map(seeds[0]["test_labels"].get, classes)]
    counts = (f"{name.capitalize()} answers" for name in classes)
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
    """Show the paper's figures. A cell of ours needs its whole recipe and training set."""
    ours = {
        (cell.dataset, cell.variant): with_spread(cell)
        for cell in finished_cells("crepe")
        if not cell.substitute and not cell.conditions["departures"]
    }

    def shown(dataset, size):
        return f"{ours.get((dataset, size), 'not run')} ({PUBLISHED['crepe'][size][dataset]:.2f})"

    rows = ([name, shown(name, "small"), shown(name, "large")] for name in DATASETS["crepe"])
    return markdown(["Ours (paper)", "small", "large"], rows)


def runs_of(file_name, case):
    """Return the records whose key is the `case` and then the number of a fold or seed."""
    return [run for key, run in records(file_name).items() if key.rpartition(" ")[0] == case]


def percent(splits, key):
    if not splits or any(key not in split for split in splits):
        return "not run"
    return f"{100 * np.mean([split[key] for split in splits]):.1f}"


def calibration_error(splits):
    """Return the expected calibration error over the pooled rows of all `splits`."""
    gaps = Counter()
    for split in splits:
        for band in split["calibration_bins"]:
            gaps[band["low"]] += band["rows"] * (band["confidence"] - band["accuracy"])
    return sum(map(abs, gaps.values())) / sum(split["rows"] for split in splits)


def defaults_table(names, suffix):
    def row(name):
        splits = runs_of("accuracy.json", name + suffix)
        peers = [runs_of("accuracy.json", f"{name}{suffix} {peer}") for peer in ("svm", "fasttext")]
        scores = [percent(splits, key) for key in PARTS]
        scores += [percent(runs if len(runs) == len(splits) else [], "accuracy") for runs in peers]
        if not splits:
            scores[1:] = [""] * 4
        published = [row[name] for row in PUBLISHED["kim"].values() if name in row]
        best = [max(published, default="")] if suffix else []
        error = f"{calibration_error(splits):.3f}" if splits else ""
        return [name, len(splits), *scores, *best, error]

    header = ["Data", "Splits", "Default", "Its CNN", "Its n-grams", "TF-IDF SVM", "fastText"]
    return markdown([*header, *(["Kim's best"] if suffix else []), "ECE"], map(row, names))


def small_files_table():
    names = [key.split()[0] for key in records("small_files.json") if len(key.split()) == 2]
    files = {name: runs_of("small_files.json", name) for name in names}
    rows = [
        [name, f"{runs[0]['rows']:,}", *(percent(runs, key) for key in PARTS)]
        for name, runs in files.items()
    ]
    everything = [run for runs in files.values() for run in runs]
    rows.append(["Mean", "", *(percent(everything, key) for key in PARTS)])
    return markdown(["Data", "Rows", "Default", "Its CNN", "Its n-grams"], rows)


def several_labels_table(name):
    [ours], [svm], [fasttext] = (
        runs_of("accuracy.json", f"{name}+vectors{peer}") for peer in ("", " svm", " fasttext")
    )

    def row(title, run):
        scores = (run[key] for key in ("micro_f1", "macro_f1", "precision_at_1"))
        return [title, *(f"{score:.3f}" for score in scores), round(run["cpu_seconds"])]

    rows = [
        [*row("The default", ours), f"{ours['peak_megabytes']:,}"],
        ["Its CNN", "", "", f"{ours['cnn']:.3f}", "", ""],
        ["Its n-grams", "", "", f"{ours['ngrams']:.3f}", "", ""],
        [*row("TF-IDF SVM", svm), ""],
        [*row("fastText", fasttext), ""],
    ]
    header = ["", "Micro-F1", "Macro-F1", "Precision at 1", "Training, CPU s", "Peak memory, MB"]
    return markdown(header, rows)


def teacher_table():
    def row(case, title):
        alone, taught = (runs_of("teacher.json", case + suffix) for suffix in ("", "+unlabelled"))
        with_texts = percent(taught, "ours") if taught else ""
        return [title, percent(alone, "ours"), with_texts, percent(alone, "teacher")]

    header = ["Test accuracy, %", "Ours", "Ours, with unlabelled texts", "The teacher"]
    return markdown(header, (row(*case) for case in TEACHER_CASES.items()))


def teacher_cost_table():
    def row(title, run):
        size, rate = f"{run['bytes'] / 1e6:.1f}", f"{round(run['rate'], -2):,.0f}"
        return [title, percent([run], "accuracy"), size, rate]

    cost = records("teacher.json")["cost"]
    rows = row("Our wheel", cost["wheel"]), row("The teacher", cost["teacher"])
    return markdown(["Model", "Test accuracy, %", "Megabytes", "Texts a second"], rows)


def scope_table():
    def row(name, run):
        shares = (percent([run], key) for key in ("in_scope_accuracy", "out_of_scope_recall"))
        return [name, *shares, f"{run['auroc']:.3f}"]

    rows = (row(*entry) for entry in records("scope.json").items())
    return markdown(["Vectors or teacher", "In scope, %", "Refused, %", "AUROC"], rows)


def choices(annotation):
    if annotation == Monitor:  # they are listed once, below the table
        return []
    if get_origin(annotation) is Literal:
        return list(get_args(annotation))
    return [choice for member in get_args(annotation) for choice in choices(member)]


def settings_table(settings, default_of):
    lines = ["| Setting | Default | Meaning |", "| --- | --- | --- |"]
    for name, setting in settings.items():
        listed = [f"`{choice}`" for choice in choices(setting.annotation)]
        among = f" One of {', '.join(listed)}." if len(listed) > 1 else ""
        lines.append(f"| `{name}` | {default_of(name)} | {setting.meaning}{among} |")
    return "".join(f"{line}\n" for line in lines)


def common_default(name):
    kim, crepe = KIM[name].default, CREPE[name].default
    return f"`{kim}`" if kim == crepe else f"Kim: `{kim}`. Crepe: `{crepe}`"


def particular_settings_table(settings):
    others = {name: setting for name, setting in settings.items() if name not in COMMON}
    return settings_table(others, lambda name: f"`{others[name].default}`")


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
    "small-files": small_files_table,
    "goemotions": lambda: several_labels_table("goemotions"),
    "cooking": lambda: several_labels_table("cooking"),
    "teacher": teacher_table,
    "teacher-cost": teacher_cost_table,
    "scope": scope_table,
    "settings": lambda: settings_table(COMMON, common_default),
    "kim-settings": lambda: particular_settings_table(KIM),
    "crepe-settings": lambda: particular_settings_table(CREPE),
}


def refreshed(page):
    return BLOCK.sub(
        lambda block: block[1] + TABLES[block[2]]() + block[3], page.read_text("utf-8")
    )


if __name__ == "__main__":
    for page in PAGES:
        page.write_text(refreshed(page), "utf-8")
