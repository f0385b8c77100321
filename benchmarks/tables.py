"""Rewrite the docs' tables from data/results and from the settings' declarations.

    python benchmarks/tables.py

A table stands between `<!-- table: NAME -->` and `<!-- end -->`.
"""

import re
from collections import Counter
from functools import cache
from pathlib import Path
from typing import Literal, get_args, get_origin

import numpy as np
from corpora import RESULTS, records

from crepe_kim import read_results
from crepe_kim.experiments.protocols import DATASETS, PUBLISHED
from crepe_kim.experiments.result_tables import with_spread
from crepe_kim.experiments.tables import Table
from crepe_kim.training.settings import CnnSettings, CrepeSettings, KimSettings
from crepe_kim.training.settings.cnn import Monitor
from crepe_kim.training.settings.declaration import declared

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"(<!-- table: (\S+) -->\n).*?(<!-- end -->)", re.DOTALL)
GLOVE = "glove-840b-subset.txt.gz"
SEEDS_ON_A_TEST_SET = 3
PARTS = ("both", "cnn", "ngrams")
USER_FILES = ("banking77", "sms_spam", "gnad10k", "chnsenticorp", "news_category")
TEACHER_CASES = {"banking77_ten": "banking77, 10 rows a class", "mr_500": "MR, 500 rows"}
PILES = {
    "ag_news": "AG News",
    "banking77": "banking77",
    "mr": "MR",
    "chnsenticorp": "Chinese hotel reviews",
}
CHARACTER_MODELS = {"crepe": "Crepe", "kim": "Kim's CNN", "svm": "TF-IDF SVM"}
LANGUAGES = {
    "wheel": "Wheel",
    "npm": "npm package",
    "small npm": "npm package of at most 3 MB",
    "onnx": "ONNX",
}
WAYS = {
    "small": "Wheel of at most 3 MB",
    "whole": "Wheel",
    "savedmodel": "SavedModel",
    "svm": "scikit-learn's TF-IDF SVM",
}
COMMON, KIM, CREPE = map(declared, (CnnSettings, KimSettings, CrepeSettings))


def markdown(header, rows):
    return Table(header, list(rows)).render()


def gap(cell):
    return cell.accuracy - cell.published


@cache
def recorded_cells(model):
    return [cell for cell in read_results(RESULTS) if cell.model == model]


def finished_cells(model):
    cells = (x for x in recorded_cells(model) if x.published and "network" not in x.conditions)
    return [cell for cell in cells if cell.finished_folds == cell.total_folds]


def kim_cells(*, scaled):
    """Return the cells of Kim's table that have all their fits, with GloVe scaled or as it is."""
    cells = []
    for cell in finished_cells("kim"):
        is_as_published = not cell.conditions["departures"] and cell.conditions["seed"] == 0
        has_glove = cell.vectors == GLOVE and cell.has_scaled_vectors == scaled
        has_its_seeds = cell.total_folds > 1 or cell.seeds >= SEEDS_ON_A_TEST_SET
        if is_as_published and has_its_seeds and (has_glove or cell.vectors is None):
            cells.append(cell)
    return cells


def baseline(model, dataset):
    """Show the n-gram part's score on a paper's benchmark."""
    cells = (cell for cell in recorded_cells(model) if cell.dataset == dataset)
    return next((with_spread(cell) for cell in cells if cell.variant == "ngrams"), "not run")


def kim_table():
    cells = kim_cells(scaled=True)
    shown = {(c.dataset, c.variant): f"{with_spread(c)} ({c.published:.1f})" for c in cells}
    rows = (
        [name, *(shown[name, variant] for variant in PUBLISHED["kim"]), baseline("kim", name)]
        for name in DATASETS["kim"]
    )
    return markdown(["Ours (paper)", *PUBLISHED["kim"], "n-grams"], rows)


def kim_distances():
    def row(title, cells):
        worst = min(cells, key=gap)
        gaps = np.array([gap(cell) for cell in cells])
        below = int((gaps.round(6) < 0).sum())
        where = f"{gap(worst):+.1f} ({worst.dataset} {worst.variant})"
        return [title, len(cells), f"{abs(gaps).mean():.2f}", f"{gaps.mean():+.2f}", below, where]

    scaled = kim_cells(scaled=True)
    unscaled = kim_cells(scaled=False)
    groups = {
        "All, as above": scaled,
        "All, with GloVe unscaled": unscaled,
        "Without vectors": [cell for cell in scaled if not cell.vectors],
        "With scaled GloVe": [cell for cell in scaled if cell.vectors],
        "With unscaled GloVe": [cell for cell in unscaled if cell.vectors],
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


def crepe_table():
    def row(cell):
        recipe = f"Small Crepe: {cell.settings['optimizer']}, {cell.settings['epochs']} epochs"
        steps = cell.settings["steps_per_epoch"]
        if steps:
            recipe += f" of {steps} steps"
        return [recipe, with_spread(cell), cell.published]

    ngrams = ["Our n-gram part", baseline("crepe", "ag_news"), ""]
    header = ["AG News", "Ours", "The paper, with all rows and steps"]
    return markdown(header, [*sorted(map(row, finished_cells("crepe"))), ngrams])


def largest_set_table():
    def row(run):
        return [
            f"{run['rows']:,}",
            f"{run['peak_mb'] / 1000:.1f}",
            f"{run['cpu_seconds_outside_steps']:.0f}",
            f"{run['cpu_seconds_a_step']:.2f}",
            f"{run['estimated_cpu_hours']:.0f}",
        ]

    costs = "Peak memory, GB", "CPU seconds to prepare", "CPU seconds a step"
    header = ["Rows", *costs, "CPU hours for 300,000 steps"]
    return markdown(header, map(row, records("largest_set.json").values()))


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


def several_labels_table():
    def row(name, title, peer):
        [run] = runs_of("accuracy.json", f"{name}+vectors{peer}")
        scores = (run[key] for key in ("micro_f1", "macro_f1", "precision_at_1"))
        return [name, title, *(f"{score:.3f}" for score in scores)]

    models = {"Default": "", "TF-IDF SVM": " svm", "fastText": " fasttext"}
    rows = (row(name, *model) for name in ("goemotions", "cooking") for model in models.items())
    return markdown(["Data", "Model", "Micro-F1", "Macro-F1", "Precision at 1"], rows)


def characters_table():
    def row(task):
        runs = [runs_of("characters.json", f"{task} {model}") for model in CHARACTER_MODELS]
        rows, seconds, size = (
            np.mean([run[key] for run in runs[0]]) for key in ("rows", "cpu_seconds", "megabytes")
        )
        scores = (percent(own, "accuracy") for own in runs)
        return [task, f"{rows:,.0f}", *scores, f"{seconds / 60:.1f}", f"{size:.1f}"]

    tasks = ("words", "clauses", "banking77", "hotel", "ag_news")
    rows = (row(task) for task in tasks if runs_of("characters.json", f"{task} crepe"))
    costs = "Crepe's CPU minutes", "Crepe's MB"
    return markdown(["Data", "Rows", *CHARACTER_MODELS.values(), *costs], rows)


def typos_table():
    def row(model, title):
        runs = runs_of("characters.json", f"banking77 {model}")
        return [title, *(percent(runs, key) for key in ("accuracy", "typos 0.05", "typos 0.1"))]

    rows = (row(*model) for model in CHARACTER_MODELS.items())
    return markdown(["Letters mistyped", "None", "5%", "10%"], rows)


def teacher_table():
    def row(case, title):
        alone, taught = (runs_of("teacher.json", case + suffix) for suffix in ("", "+unlabelled"))
        with_texts = percent(taught, "ours") if taught else ""
        return [title, percent(alone, "ours"), with_texts, percent(alone, "teacher")]

    header = ["Test accuracy, %", "Ours", "Ours, with unlabelled texts", "The teacher"]
    return markdown(header, (row(*case) for case in TEACHER_CASES.items()))


def unlabelled_table():
    def row(name, title):
        alone = runs_of("unlabelled.json", name)
        helped = runs_of("unlabelled.json", f"{name}+unlabelled")
        sizes = [f"{helped[0][rows]:,}" for rows in ("labelled", "unlabelled")]
        return [title, *sizes, percent(alone, "both"), percent(helped, "both")]

    header = ["Data", "Labelled", "Unlabelled", "Without them, %", "With them, %"]
    measured = [
        case for case in PILES.items() if runs_of("unlabelled.json", f"{case[0]}+unlabelled")
    ]
    return markdown(header, (row(*case) for case in measured))


def teacher_cost_table():
    def row(title, run):
        size = f"{run['bytes'] / 1e6:.1f}"
        rate = f"{round(run['rate'], -2):,.0f}"
        return [title, percent([run], "accuracy"), size, rate]

    cost = records("teacher.json")["cost"]
    rows = row("Our wheel", cost["wheel"]), row("The teacher", cost["teacher"])
    return markdown(["Model", "Test accuracy, %", "Megabytes", "Texts a second"], rows)


def labelling_table():
    def row(name):
        cells = []
        for case in "teacher", "alone":
            runs = runs_of("labelling.json", f"{name} {case} 200")
            cells += [percent(runs, "random"), percent(runs, "suggested")]
        return [name, *cells]

    header = ["Test accuracy, %", "Random, teacher", "Suggested, teacher", "Random", "Suggested"]
    return markdown(header, map(row, ("banking77", "clinc150", "ag_news", "mr")))


def labelling_scale():
    run = records("labelling.json")["scale"]
    return (
        f"Without a teacher, choosing {run['chosen']} of {run['texts']:,} texts took "
        f"{run['cpu_seconds']:.0f} CPU seconds and {run['peak_megabytes']} MB on an AMD EPYC.\n"
    )


def thresholds_table(what, title, columns):
    """Show a row for each case of `what`, and the mean of its runs for each of the `columns`."""
    cases = ([*key.split(": "), x["runs"]] for key, x in records("thresholds.json").items())
    rows = (
        [case, *(percent(runs, key) for key in columns)]
        for kind, case, runs in cases
        if kind == what
    )
    return markdown([title, *columns.values()], rows)


def whole_fits_table():
    fit, command = (records("speed.json")[key] for key in ("fit", "ngrams"))
    jobs = {
        "A default fit": (fit["seconds"]["ours"], fit["seconds"]["svm"]),
        "The n-gram part, by the command": command["seconds"],
    }
    best = {title: [*map(min, seconds)] for title, seconds in jobs.items()}
    rows = ([title, ours, svm, f"{ours / svm:.1f}"] for title, (ours, svm) in best.items())
    return markdown(["", "Seconds", "The SVM's seconds", "Ratio"], rows)


def engines_table():
    def row(model, variant):
        figures = records("speed.json")[model][f"{variant} training"]
        against = figures["against"]
        stock = min(against[name] for name in ("stock", "padded") if name in against)
        rate = f"{figures['texts_a_second']:,}"
        return [f"{model.capitalize()}, {variant}", rate, against["plain"], stock]

    rows = row("kim", "non-static"), row("kim", "static"), row("crepe", "small")
    header = ["Training", "Texts a second", "Times the plain engine's", "Times stock Keras's"]
    return markdown(header, rows)


def copies_sentence():
    record = records("speed.json")["copies"]
    few = record["10000 rows"]
    many = record["100000 rows"]
    return (
        f"The search took {few['cpu_seconds']:.1f} CPU seconds for 10,000 rows and "
        f"{many['cpu_seconds']:.1f} for 100,000, and found {many['pairs_joined']:.1%} of the "
        f"replies.\nOn banking77 it is {record['share_of_fit']:.0%} of a default fit.\n"
    )


def throughput_table():
    by_corpus = records("throughput.json")["default"]
    sides = {
        "ours": "The runtime",
        "8430389": "Version 0.3.0's",
        "fasttext": "fastText",
        "fasttext with characters": "With character n-grams",
    }
    rows = (
        [corpus, *(f"{by_corpus[corpus][side]['texts_a_second']:,}" for side in sides)]
        for corpus in ("banking77", "sms_spam")
    )
    return markdown(["Texts a second", *sides.values()], rows)


def ways_table():
    [ways] = (x for key, x in records("latency.json").items() if key.startswith("ways"))
    columns = {
        "accuracy": ("Accuracy", ".1%"),
        "first_answer_s": ("First answer, s", ".2f"),
        "one_text_ms": ("One text, ms", ".2f"),
        "texts_a_second": ("Texts a second", ",.0f"),
        "peak_mb": ("Peak memory, MB", ",.0f"),
        "model_mb": ("Model, MB", ".1f"),
        "installed_mb": ("Installed, MB", ",.0f"),
    }
    rows = (
        [title, *(format(ways[way][key], spec) for key, (_, spec) in columns.items())]
        for way, title in WAYS.items()
    )
    return markdown(["", *(title for title, _ in columns.values())], rows)


def languages_table():
    forms = records("languages.json")["banking77"]["forms"]

    def row(name):
        figures = forms[name]
        return [
            LANGUAGES[name],
            f"{figures['accuracy']:.2%}",
            f"{figures['model_mb']:.1f}",
            f"{figures['first_texts_a_second']:,.0f}",
            f"{figures['texts_a_second']:,.0f}",
            f"{figures['texts_a_second'] / forms['wheel']['texts_a_second']:.2f}",
            f"{figures['one_text_ms']:.2f}",
            f"{max(figures['megabyte_seconds'].values()):.1f}",
        ]

    rates = "Texts a second, first call", "Later calls", "Times the wheel's"
    header = ["", "Accuracy", "Model, MB", *rates, "One text, ms", "A 1 MB text, s"]
    return markdown(header, map(row, forms))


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
    kim = KIM[name].default
    crepe = CREPE[name].default
    return f"`{kim}`" if kim == crepe else f"Kim: `{kim}`. Crepe: `{crepe}`"


def particular_settings_table(settings):
    others = {name: setting for name, setting in settings.items() if name not in COMMON}
    return settings_table(others, lambda name: f"`{others[name].default}`")


TABLES = {
    "kim": kim_table,
    "kim-distances": kim_distances,
    "crepe": crepe_table,
    "largest-set": largest_set_table,
    "with-vectors": lambda: defaults_table(("banking77", "ag_news", *DATASETS["kim"]), "+vectors"),
    "without-vectors": lambda: defaults_table(USER_FILES, ""),
    "small-files": small_files_table,
    "several-labels": several_labels_table,
    "characters": characters_table,
    "typos": typos_table,
    "teacher": teacher_table,
    "unlabelled": unlabelled_table,
    "teacher-cost": teacher_cost_table,
    "labelling": labelling_table,
    "labelling-scale": labelling_scale,
    "scope": lambda: thresholds_table(
        "scope",
        "Vectors or teacher",
        {"in_scope_accuracy": "In scope, %", "out_of_scope_recall": "Refused, %"},
    ),
    "targets": lambda: thresholds_table(
        "target", "Spam's target", {"precision": "Precision, %", "recall": "Recall, %"}
    ),
    "whole-fits": whole_fits_table,
    "engines": engines_table,
    "copies": copies_sentence,
    "throughput": throughput_table,
    "ways": ways_table,
    "languages": languages_table,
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
