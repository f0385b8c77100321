"""crepe-kim cv"""

from dataclasses import asdict
from typing import Annotated

from typer import Option

import crepe_kim
from crepe_kim.cli.data import read_training_files
from crepe_kim.cli.experiments.options import WorkerOptions
from crepe_kim.cli.file_options import FileOptions
from crepe_kim.cli.options import AsJson, LabelledFile, ModelOptions
from crepe_kim.cli.terminal import percent, say, say_json, say_table


def cv(
    file: LabelledFile,
    *,
    folds: Annotated[int, Option(min=2, metavar="N", help="Stratified parts of FILE.")] = 10,
    workers: WorkerOptions,
    model_options: ModelOptions,
    file_options: FileOptions,
    as_json: AsJson = False,
) -> None:
    """Cross-validate settings on a labelled file."""
    data = read_training_files([file], file_options.for_reader())
    classifier = model_options.classifier(verbose=workers.verbose)
    with workers.running(None):
        result = crepe_kim.cross_validate(
            classifier, data.texts, data.labels, folds, **asdict(workers)
        )
    summary = result.to_dict()
    if as_json:
        say_json(summary)
        return
    say(f"Mean and standard deviation over {folds} folds:")
    for title, name in (("Accuracy", "accuracy"), ("Macro-F1", "macro_f1")):
        say(f"  {title}  {percent(summary[f'{name}_mean'])} ± {percent(summary[f'{name}_std'])}")
    shares = ("accuracy", "macro_f1", "majority_baseline")
    say_table(
        ["Fold", "Rows", "Accuracy", "Macro-F1", "Majority baseline", "Epoch"],
        [
            (number, f"{fold['rows']:,}", *(percent(fold[n]) for n in shares), fold["best_epoch"])
            for number, fold in enumerate(summary["folds"], 1)
        ],
    )
