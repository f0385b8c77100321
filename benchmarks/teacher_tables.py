"""The manual's tables about teachers, small files and texts of no class. See tables.py."""

import json
from pathlib import Path
from statistics import fmean

from crepe_kim.experiments.tables import Table

RESULTS = Path(__file__).parents[1] / "data" / "results"
CASES = {
    "banking77_ten": "banking77, 10 rows a class",
    "clinc150_ten": "CLINC150, 10 rows a class",
    "mr_500": "MR, 500 rows",
    "ag_news_500": "AG News, 500 rows",
    "banking77": "banking77, all 10,003 rows",
}


def results(name):
    return json.loads((RESULTS / f"{name}.json").read_bytes())


def seeds_of(found, case):
    return [own for key, own in found.items() if key.rpartition(" ")[0] == case]


def mean(runs, key):
    return f"{100 * fmean(run[key] for run in runs):.1f}" if runs else ""


def teacher_table(cases=CASES):
    found = results("teacher")

    def row(case):
        alone, taught = seeds_of(found, case), seeds_of(found, f"{case}+unlabelled")
        return [CASES[case], mean(alone, "ours"), mean(taught, "ours"), mean(alone, "teacher")]

    header = ["Test accuracy, %", "Ours", "Ours, with unlabelled texts", "The teacher"]
    return Table(header, [*map(row, cases)]).render()


def cost_table():
    found = results("teacher")["cost"]
    rows = [
        [
            title,
            mean([own], "accuracy"),
            f"{own['bytes'] / 1e6:.1f}",
            f"{round(own['rate'], -2):,.0f}",
        ]
        for title, own in (("Our wheel", found["wheel"]), ("The teacher", found["teacher"]))
    ]
    return Table(["Model", "Test accuracy, %", "Megabytes", "Texts a second"], rows).render()


def small_files_table():
    found, scores = results("small_files"), ("both", "cnn", "ngrams")
    files = {name: seeds_of(found, name) for name in (key.split()[0] for key in found)}
    rows = [
        [name, f"{runs[0]['rows']:,}", *(mean(runs, key) for key in scores)]
        for name, runs in files.items()
    ]
    rows.append(["Mean", "", *(mean(found.values(), key) for key in scores)])
    return Table(["Data", "Rows", "Default", "Its CNN", "Its n-grams"], rows).render()


def scope_table():
    rows = [
        [
            name,
            mean([own], "in_scope_accuracy"),
            mean([own], "out_of_scope_recall"),
            f"{own['auroc']:.3f}",
        ]
        for name, own in results("scope").items()
    ]
    return Table(["Vectors or teacher", "In scope, %", "Refused, %", "AUROC"], rows).render()


TABLES = {
    "teacher": teacher_table,
    "teacher-cost": cost_table,
    "headline": lambda: teacher_table(["banking77_ten", "clinc150_ten", "banking77"]),
    "small-files": small_files_table,
    "scope": scope_table,
}
