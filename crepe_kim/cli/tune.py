"""crepe-kim tune"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, cast

from typer import Option

import crepe_kim
from crepe_kim.cli import data
from crepe_kim.cli.options import (
    AsJson,
    FileOptions,
    HeldOutOptions,
    LabelledFiles,
    ModelOptions,
    Unlabelled,
)
from crepe_kim.cli.scores import add_report, say_held_out
from crepe_kim.cli.settings import as_typed
from crepe_kim.cli.terminal import note, percent, say, say_json, say_table
from crepe_kim.cli.verbs import on_interrupt
from crepe_kim.errors import InputError
from crepe_kim.runtime.folder import BEST

if TYPE_CHECKING:
    from crepe_kim.classifiers.cnn import CnnClassifier
    from crepe_kim.experiments.search.result import SearchResult
    from crepe_kim.experiments.search.trials import Trial


def tune(
    files: LabelledFiles,
    *,
    out: Annotated[Path, Option(metavar="DIR", help="Where the trials and the best model go.")],
    tuner: Annotated[
        str, Option(metavar="NAME", help="hyperband, bayesian, random or grid.")
    ] = "hyperband",
    space_file: Annotated[
        Path | None, Option("--space", metavar="FILE", help="The values to try, in TOML.")
    ] = None,
    objective: Annotated[
        str | None,
        Option(metavar="NAME", help="accuracy, macro_f1, micro_f1 or loss, on validation rows."),
    ] = None,
    folds: Annotated[
        int | None, Option(min=2, metavar="N", help="Average each trial over so many folds.")
    ] = None,
    max_trials: Annotated[
        int | None, Option(min=1, metavar="N", help="30, unless --minutes is given.")
    ] = None,
    minutes: Annotated[float | None, Option(metavar="M", help="Stop trying after so long.")] = None,
    unlabelled_files: Unlabelled = None,
    held_out: HeldOutOptions,
    model_options: ModelOptions,
    file_options: FileOptions,
    as_json: AsJson = False,
) -> None:
    """Search for better settings, and save the best model."""
    if space_file is not None and not space_file.expanduser().is_file():
        raise InputError(f"{space_file} is not a file; check the path after --space.")
    if objective is not None:
        objective = objective.replace("-", "_").lower()
    with on_interrupt("Run the same command to go on."):
        classifier, rows, training = data.read_for_training(
            files, held_out, unlabelled_files, file_options.for_reader(), model_options
        )
        # These load TensorFlow, which a mistake in the files should not wait for.
        from crepe_kim.experiments.search.plan import SearchOptions
        from crepe_kim.experiments.search.tuning import tune_rows

        options = SearchOptions(
            tuner=tuner,
            space=space_file or _space_left_by(model_options, classifier),
            objective=objective,
            folds=folds,
            max_trials=max_trials,
            minutes=minutes,
        )
        result = tune_rows(cast("CnnClassifier", classifier), rows, options, out)
        if result is None:
            note("This worker is done. The chief saves the best model.")
            return

        model = result.best_classifier.trained_
        folder = out / BEST
        if model.record.columns is None:  # it was just fitted, and does not know its file yet
            from crepe_kim.formats.saving import save_model

            model = data.with_source(model, training)
            save_model(model, folder, overwrite=True)
        note(f"The best model is in {folder}, and a plot in {out / 'trials.png'}.")
        by_use = {"test": result.test, "validation": model.validation}
        evaluations = {name: scores for name, scores in by_use.items() if scores is not None}
        add_report(folder, model, evaluations)
    if as_json:
        say_json(result.to_dict())
    else:
        _say_trials(result)
        _say_verdict(result)
        say_held_out(evaluations, model)


def _space_left_by(options: ModelOptions, classifier: Any) -> dict[str, Any]:
    """Return the default space without the settings that were typed."""
    typed = options.settings(options.model)
    space = crepe_kim.default_space(classifier)
    return {name: values for name, values in space.items() if name not in typed}


def _score_of(trial: "Trial", objective: str) -> str:
    if trial.score is None:
        return "failed"
    return f"{trial.score:.4f}" if objective == "loss" else percent(trial.score)


def _say_trials(result: "SearchResult") -> None:
    searched: dict[str, Any] = {}  # the settings' names, in the order in which they came up
    for trial in result.trials:
        searched |= trial.params

    rows = []
    for number, trial in enumerate(result.trials, 1):
        title = str(number)
        if trial.params:
            values = [as_typed(trial.params[name]) for name in searched]
        else:
            values = [""] * len(searched)
            title += " defaults"
        if trial == result.winner:
            title += " best"
        score = _score_of(trial, result.objective)
        rows.append([title, score, trial.epochs, round(trial.seconds), *values])
    say(f"The CNN's validation {result.objective} in each trial, used for selection:")
    say_table(["Trial", "Score", "Epochs", "Seconds", *searched], rows)
    say()
    for number, trial in enumerate(result.trials, 1):
        if trial.error:
            say(f"Trial {number} failed: {trial.error}")


def _say_verdict(result: "SearchResult") -> None:
    best = _score_of(result.winner, result.objective)
    defaults = _score_of(result.trials[0], result.objective)
    if result.beat_defaults:
        say(f"The search beat the defaults on these rows: {best} against {defaults}.")
    elif len(result.trials) == 1:
        say("Only the defaults were tried; raise --minutes or --max-trials.")
    else:
        say(f"The search did not beat the defaults ({best}).")
    settings = [f"--set {name}={as_typed(value)}" for name, value in result.best_params.items()]
    say(f"Best settings, to add to those you gave: {' '.join(settings)}")
    say()
