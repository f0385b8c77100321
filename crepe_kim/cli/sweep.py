"""crepe-kim sweep"""

from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

import crepe_kim
from crepe_kim.cli.data import read_training_files, row_arguments
from crepe_kim.cli.options import (
    FileOptions,
    Group,
    ModelOptions,
    RunFolder,
    Seeds,
    TableOptions,
    Unlabelled,
    WorkerOptions,
)
from crepe_kim.cli.settings import read_settings, read_value, split_assignment
from crepe_kim.cli.terminal import note, say, say_json
from crepe_kim.datasets.files import read_texts
from crepe_kim.errors import InputError

if TYPE_CHECKING:
    from crepe_kim.classifiers.base import TextClassifier
    from crepe_kim.experiments.sweeps import Sweep

# Some value of one of these settings may use unlabelled texts, where the given one does not.
DECIDE_ON_UNLABELLED = ("teacher", "vectors", "variant", "word2vec")


def sweep(
    files: Annotated[
        list[Path] | None, Argument(metavar="[FILE]...", help="Texts with their labels.")
    ] = None,
    *,
    vary: Annotated[
        list[str], Option(metavar="SETTING=VALUE", help="A value to try. Give it once for each.")
    ],
    names: Annotated[
        list[str] | None,
        Option("--name", metavar="TEXT", help="What to call a value. Give it once for each."),
    ] = None,
    datasets: Annotated[
        list[str] | None,
        Option("--dataset", metavar="NAME", help="A benchmark, in place of FILE. Repeatable."),
    ] = None,
    folds: Annotated[
        int | None, Option(min=2, metavar="N", help="10, unless the benchmark has a test set.")
    ] = None,
    group: Group = None,
    seeds: Seeds = 3,
    out: RunFolder = None,
    unlabelled_files: Unlabelled = None,
    workers: WorkerOptions,
    model_options: ModelOptions,
    file_options: FileOptions,
    output: TableOptions,
) -> None:
    """Vary one setting, the model or the rows, and test each value against the first."""
    if bool(files) == bool(datasets) or (datasets and group):
        raise InputError("Give either a FILE, with any --group, or --dataset NAME.")
    setting, typed = _setting_and_values(vary)
    if names and not len(names) == len(set(names)) == len(typed):
        raise InputError("Give --name once for each --vary, in their order, and no name twice.")
    options = replace(file_options.for_reader(), group=group)
    data = None if datasets else read_training_files(files or [], options, model_options)
    classifier, values = _classifier_and_values(setting, typed, model_options, workers.verbose)

    rows_of = {}  # by the data set's name
    if data is None:
        unlabelled = []
        for path in unlabelled_files or []:
            unlabelled += read_texts(path, options)
        for dataset in datasets or []:
            rows_of[dataset] = _benchmark_rows(dataset, folds) | {"unlabelled": unlabelled}
        if folds is not None and all(rows["folds"] is None for rows in rows_of.values()):
            raise InputError(
                f"{dataset} has a test set, which takes the place of folds; leave out --folds."
            )
    else:
        models = values if setting == "model" else [classifier]
        uses_unlabelled = any(model.uses_unlabelled for model in models)
        uses_unlabelled |= setting in DECIDE_ON_UNLABELLED
        rows = row_arguments(data, unlabelled_files, options, uses_unlabelled=uses_unlabelled)
        rows_of[""] = rows | {"folds": folds}

    named = dict(zip(names, values, strict=True)) if names else values
    has_several = len(rows_of) > 1
    sweeps = {}
    with workers.running(out):
        for dataset, rows in rows_of.items():
            folder = out / dataset if out and has_several else out
            sweeps[dataset] = crepe_kim.sweep(
                classifier,
                **rows,
                vary={setting: named},
                seeds=seeds,
                out=folder,
                **asdict(workers),
            )
            if folder is not None:
                note(f"Wrote the table and the plot to {folder / f'sweep-{setting}'}.*")
    if out is not None and has_several:
        from crepe_kim.experiments.sweep_plots import write_figure

        write_figure(crepe_kim.plot_sweeps(sweeps), out / f"sweep-{setting}")
        note(f"Wrote the plot of all data sets to {out / f'sweep-{setting}'}.*")
    _show(sweeps, output)


def _classifier_and_values(
    setting: str, typed: list[str], options: ModelOptions, verbose: int
) -> tuple["TextClassifier", list[Any]]:
    """Return the classifier that holds the other settings, and what the `typed` values mean."""
    if setting == "model":
        models = [model.classifier(verbose=verbose) for model in options.for_models(typed)]
        return models[0], models
    classifier = options.classifier(verbose=verbose)
    if setting == "rows":
        return classifier, [read_value(text, int) for text in typed]
    return classifier, [read_settings(type(classifier), {setting: text})[setting] for text in typed]


def _show(sweeps: dict[str, "Sweep"], output: TableOptions) -> None:
    """Print each data set's table. In JSON, several sweeps are keyed by their data sets."""
    if output.as_json:
        documents = {dataset: swept.to_dict() for dataset, swept in sweeps.items()}
        say_json(documents if len(sweeps) > 1 else next(iter(documents.values())))
        return
    for position, (dataset, swept) in enumerate(sweeps.items()):
        table = swept.table()
        if dataset:
            table = table._replace(caption=f"Data set: {dataset}. {table.caption}")
        if position:
            say()
        output.show("The mean of the runs, in percent:", table, swept.remarks())


def _setting_and_values(vary: list[str]) -> tuple[str, list[str]]:
    """Return the one setting that all of `--vary` name, and its values as they were typed."""
    assignments = [split_assignment(text) for text in vary]
    names = {name for name, _ in assignments}
    if len(names) > 1 or len(assignments) < 2:
        raise InputError(
            "Give --vary once for each value of one setting, as in --vary dropout=0.5 "
            "--vary dropout=0.1."
        )
    return names.pop(), [typed for _, typed in assignments]


def _benchmark_rows(name: str, folds: int | None) -> dict[str, Any]:
    """Return a benchmark as arguments of `sweep`, with `folds` only if it has no test set."""
    benchmark = crepe_kim.load_benchmark(name)
    held_out = {
        "test_data": benchmark.test,
        "validation_data": benchmark.validation,
        "folds": folds if benchmark.test is None else None,
    }
    return benchmark.train._asdict() | held_out
