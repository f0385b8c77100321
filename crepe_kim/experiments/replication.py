"""Cells of the papers' tables, under the papers' protocols."""

import logging
import platform
import shutil
from collections.abc import Sequence
from contextlib import nullcontext
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from typing import Any

import tensorflow as tf
from sklearn.base import clone

from crepe_kim.classifiers.base import INCIDENTAL_SETTINGS, TextClassifier
from crepe_kim.classifiers.kim import KimClassifier
from crepe_kim.classifiers.loading import CLASSIFIERS
from crepe_kim.datasets.benchmarks import Benchmark, load_benchmark
from crepe_kim.datasets.vectors import load_vectors
from crepe_kim.errors import InputError, require_choice
from crepe_kim.experiments.folds import FoldResult, run_fold
from crepe_kim.experiments.protocols import benchmark_folds, cell_settings, corpus_vocabulary
from crepe_kim.experiments.published import DATASETS, PUBLISHED
from crepe_kim.experiments.results import CellResult, read_result
from crepe_kim.storage import StrPath, locked, sha256
from crepe_kim.text.thesaurus import Thesaurus

log = logging.getLogger(__name__)

DEFAULT_VARIANTS = {"kim": tuple(PUBLISHED["kim"]), "crepe": ("small", "large")}


def replicate(
    model: str,
    datasets: Sequence[str] | None = None,
    variants: Sequence[str] | None = None,
    *,
    out: StrPath | None = None,
    preset: str = "paper",
    train_file: StrPath | None = None,
    max_folds: int | None = None,
    **settings: Any,
) -> list[CellResult]:
    """Run the chosen cells, or all. Each fold is written to `out` at once, and is never run twice.

    `settings` override the preset's, and are recorded as departures from the paper.
    """
    require_choice("model", model, CLASSIFIERS)
    datasets = _names("dataset", datasets or DATASETS[model], DATASETS[model])
    variants = _names("variant", variants or DEFAULT_VARIANTS[model], tuple(PUBLISHED[model]))
    if train_file is not None and len(datasets) > 1:
        raise InputError("A substitute training file fits one data set; name it with --dataset.")
    if max_folds is not None and max_folds < 1:
        raise InputError(f"max_folds cannot be {max_folds}; use one or more.")
    # Every cell is checked before the first one trains.
    cells = {
        (dataset, variant): _classifier(model, dataset, variant, preset, settings)
        for dataset in datasets
        for variant in variants
    }
    results = []
    for dataset in datasets:
        benchmark = load_benchmark(dataset, train_file=train_file)
        for variant in variants:
            folder = None if out is None else Path(out)
            results.append(
                _run_cell(cells[dataset, variant], benchmark, variant, folder, max_folds)
            )
    return results


def _names(what: str, chosen: Sequence[str], allowed: Sequence[str]) -> list[str]:
    names = [chosen] if isinstance(chosen, str) else list(dict.fromkeys(chosen))
    for name in names:
        require_choice(what, name, allowed)
    return names


def _classifier(
    model: str, dataset: str, variant: str, preset: str, overrides: dict[str, Any]
) -> TextClassifier:
    settings = cell_settings(model, dataset, variant) | overrides
    if variant == "rand":
        settings["vectors"] = None
    if model == "crepe" and "thesaurus" not in variant:
        settings["thesaurus"] = None
    classifier = CLASSIFIERS[model].from_preset(preset, **settings)
    classifier.check_settings()
    if classifier.random_state is None:
        raise InputError("A replication is repeatable; give random_state a number.")
    if (vectors := getattr(classifier, "vectors", None)) is not None:
        load_vectors(vectors)
    if classifier.thesaurus is not None:
        Thesaurus.read(classifier.thesaurus)
    return classifier


def _run_cell(
    classifier: TextClassifier,
    benchmark: Benchmark,
    variant: str,
    out: Path | None,
    max_folds: int | None,
) -> CellResult:
    seed = classifier.random_state or 0
    folds = benchmark_folds(benchmark, seed)
    result = _describe(classifier, benchmark, variant, len(folds))
    if isinstance(classifier, KimClassifier) and classifier.vocabulary is None:
        classifier.vocabulary = corpus_vocabulary(benchmark, classifier.make_tokenizer())

    with nullcontext() if out is None else locked(out / result.name):
        if out is not None and (path := out / f"{result.name}.json").exists():
            result = read_result(path)
        done = {record["fold"] for record in result.folds}
        for number, fold in enumerate(folds[:max_folds], 1):
            if number in done:
                continue
            # A cell with one fold is one long fit, so that resumes by the epoch.
            run_dir = out / f"{result.name}.run" if out is not None and len(folds) == 1 else None
            fold_seed = seed + number - 1
            outcome = run_fold(clone(classifier).set_params(random_state=fold_seed), fold, run_dir)
            result.folds.append(_record(number, fold_seed, outcome))
            if out is not None:
                result.write(out)
            if run_dir is not None:
                shutil.rmtree(run_dir)
            accuracy = outcome.test.accuracy
            log.info(f"{benchmark.name} {variant}, fold {number}/{len(folds)}: {accuracy:.1%}")
    return result


def _describe(
    classifier: TextClassifier, benchmark: Benchmark, variant: str, folds: int
) -> CellResult:
    settings = classifier.portable_settings()
    papers = _classifier_of_paper(classifier, benchmark.name, variant).portable_settings()
    source = getattr(classifier, "vectors", None)
    vectors = None if source is None else load_vectors(source)
    recorded_apart = (*INCIDENTAL_SETTINGS, "vectors", "thesaurus", "random_state")
    conditions = {
        "departures": {
            name: value
            for name, value in settings.items()
            if value != papers[name] and name not in recorded_apart
        },
        "seed": classifier.random_state,
        "data": benchmark.checksums,
        "vectors": vectors and vectors.checksum,
        "thesaurus": classifier.thesaurus and sha256(Path(classifier.thesaurus).expanduser()),
    }
    return CellResult(
        classifier.kind,
        benchmark.name,
        variant,
        folds,
        conditions,
        settings,
        vectors=vectors.name if vectors else None,
        substitute=benchmark.substitute,
    )


def _classifier_of_paper(like: TextClassifier, dataset: str, variant: str) -> TextClassifier:
    return like.from_preset("paper", **cell_settings(like.kind, dataset, variant))


def _record(number: int, seed: int, outcome: FoldResult) -> dict[str, Any]:
    libraries = {name: version(name) for name in ("crepe_kim", "keras", "numpy", "scikit-learn")}
    return {
        "fold": number,
        "seed": seed,
        "accuracy": outcome.test.accuracy,
        "macro_f1": outcome.test.macro_f1,
        "labels": outcome.test.labels,
        "confusion": outcome.test.confusion,
        "best_epoch": outcome.best_epoch,
        "history": {
            name: [round(value, 4) for value in values]
            for name, values in outcome.history.items()
            if name != "learning_rate"
        },
        "seconds": round(outcome.seconds, 1),
        "finished": datetime.now(UTC).isoformat(timespec="seconds"),
        "versions": {
            "python": platform.python_version(),
            "tensorflow": tf.__version__,
            **libraries,
        },
    }
