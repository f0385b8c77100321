"""crepe-kim sweep"""

from dataclasses import asdict, replace
from pathlib import Path
from typing import Annotated, Any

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
from crepe_kim.cli.settings import read_settings, split_assignment
from crepe_kim.cli.terminal import note, say_json
from crepe_kim.datasets.files import read_texts
from crepe_kim.errors import InputError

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
    dataset: Annotated[
        str | None, Option(metavar="NAME", help="A paper's benchmark, in place of FILE.")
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
    """Vary one setting, or the model, over seeds, and test each value against the first."""
    if bool(files) == bool(dataset) or (dataset and group):
        raise InputError("Give either a FILE, with any --group, or --dataset NAME.")
    name, typed = _setting_and_values(vary)
    options = replace(file_options.for_reader(), group=group)
    data = None if dataset else read_training_files(files or [], options, model_options)

    if name == "model":
        models = model_options.for_models(typed)
        values = [model.classifier(verbose=workers.verbose) for model in models]
        classifier = values[0]
        uses_unlabelled = any(model.uses_unlabelled for model in values)
    else:
        classifier = model_options.classifier(verbose=workers.verbose)
        values = [read_settings(type(classifier), {name: text})[name] for text in typed]
        uses_unlabelled = classifier.uses_unlabelled or name in DECIDE_ON_UNLABELLED

    if data is None:
        unlabelled = []
        for path in unlabelled_files or []:
            unlabelled += read_texts(path, options)
        rows = _benchmark_rows(str(dataset), folds) | {"unlabelled": unlabelled}
    else:
        rows = row_arguments(data, unlabelled_files, options, uses_unlabelled=uses_unlabelled)

    with workers.running(out):
        swept = crepe_kim.sweep(
            classifier,
            **rows,
            vary={name: values},
            seeds=seeds,
            folds=folds,
            out=out,
            **asdict(workers),
        )
    if out is not None:
        note(f"Wrote the table and the plot to {out / f'sweep-{swept.setting}'}.*")
    if output.as_json:
        say_json(swept.to_dict())
    else:
        heading = "The mean and standard deviation of the runs, in percent:"
        output.show(heading, swept.table(), swept.remarks())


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
    benchmark = crepe_kim.load_benchmark(name)
    if benchmark.test is not None and folds is not None:
        raise InputError(
            f"{name} has a test set, which takes the place of folds; leave out --folds."
        )
    held_out = {"test_data": benchmark.test, "validation_data": benchmark.validation}
    return benchmark.train._asdict() | held_out
