"""The papers' test accuracies, and how each turns a benchmark into settings and folds."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from crepe_kim.datasets.benchmarks import KIM_BENCHMARKS, ZHANG_BENCHMARKS, Benchmark
from crepe_kim.errors import InputError
from crepe_kim.runtime.rules import WordRules
from crepe_kim.storage import StrPath
from crepe_kim.text.thesaurus import DEBIAN_THESAURUS
from crepe_kim.text.vocabulary import build_vocabulary
from crepe_kim.training.rows.data import TrainingData
from crepe_kim.training.rows.reading import read_rows
from crepe_kim.training.rows.relations import relate
from crepe_kim.training.settings import Settings

# Kim (2014), Table 2.
_KIM_ACCURACY = {
    "rand": (76.1, 45.0, 82.7, 89.6, 91.2, 79.8, 83.4),
    "static": (81.0, 45.5, 86.8, 93.0, 92.8, 84.7, 89.6),
    "non-static": (81.5, 48.0, 87.2, 93.4, 93.6, 84.3, 89.5),
    "multichannel": (81.1, 47.4, 88.1, 93.2, 92.2, 85.0, 89.4),
}
# Zhang, Zhao and LeCun (2015), which gives errors. The shorter rows hold AG News alone.
_ZHANG_ERROR = {
    "small": (15.65, 8.65, 1.98, 6.53, 40.84, 29.84, 40.53, 5.50),
    "large": (12.82, 4.88, 1.73, 5.89, 39.62, 29.55, 41.31, 5.51),
    "small-cased": (11.59,),
    "large-cased": (9.85,),
    "small-thesaurus": (14.80,),
    "large-thesaurus": (13.39,),
    "small-cased-thesaurus": (),
    "large-cased-thesaurus": (),
}


def _accuracies(errors: tuple[float, ...]) -> dict[str, float]:
    """Return a row of Zhang's `errors` as accuracies, by the names of their benchmarks."""
    pairs = zip(ZHANG_BENCHMARKS, errors, strict=False)
    return {name: round(100 - error, 2) for name, error in pairs}


DATASETS = {"kim": KIM_BENCHMARKS, "crepe": ZHANG_BENCHMARKS}
# The accuracy in percent, by paper, variant and data set.
PUBLISHED: dict[str, dict[str, dict[str, float]]] = {
    "kim": {
        variant: dict(zip(KIM_BENCHMARKS, row, strict=True))
        for variant, row in _KIM_ACCURACY.items()
    },
    "crepe": {variant: _accuracies(row) for variant, row in _ZHANG_ERROR.items()},
}
VARIANTS = {"kim": [*_KIM_ACCURACY], "crepe": [*_ZHANG_ERROR], "ngrams": ["ngrams"]}
KIM_FOLDS = 10
# In a larger benchmark, only whole copies are counted, to save memory.
MOST_ROWS_TO_RELATE = 200_000
# Steps in one of Zhang's epochs (the paper's Table 3), where they are not the preset's 5,000.
LONG_EPOCHS = {
    "yahoo_answers": 10_000,
    "amazon_review_full": 30_000,
    "amazon_review_polarity": 30_000,
}

Changes = dict[str, Any]  # values for some settings, by their names


def is_papers(model: str, dataset: StrPath) -> bool:
    """Return whether a data set is one of the paper's, by name. If not, it has to be a file."""
    if dataset not in DATASETS[model] and not Path(dataset).expanduser().exists():
        raise InputError(
            f"The dataset cannot be {str(dataset)!r}; name a labelled file, or choose from "
            f"{', '.join(map(repr, DATASETS[model]))}."
        )
    return dataset in DATASETS[model]


def default_variants(model: str) -> list[str]:
    """Return the rows of a `model`'s table that are run unless others are named."""
    return ["small", "large"] if model == "crepe" else VARIANTS[model]


def row_name(paper: str, model: str, variant: str) -> str:
    """Return what a `model`'s `variant` is called in a `paper`'s table."""
    return variant if model in (paper, variant) else f"{model}-{variant}"


def cell_settings(
    model: str, dataset: str, variant: str, given: Changes | None = None, preset: str = "paper"
) -> Changes:
    """Return what a cell changes in the paper's preset, with the settings that were `given`.

    One command runs many variants, so a file that a variant does not use is left out.
    """
    changes: Changes = {"group_copies": False}
    if model == "crepe" and dataset in LONG_EPOCHS:
        steps = LONG_EPOCHS[dataset]
        changes["halving_steps"] = 3 * steps
        if preset == "paper":  # another preset's epoch is a pass over the rows
            changes["steps_per_epoch"] = steps
    return changes | _CELL_SETTINGS[model](dataset, variant, given or {})


def _kim_cell(dataset: str, variant: str, given: Changes) -> Changes:
    tokenizer = "sst" if dataset in ("sst1", "sst2") else "kim"
    cell = {"variant": variant, "tokenizer": tokenizer, "lowercase": dataset != "trec"}
    cell |= given
    if variant == "rand":
        cell["vectors"] = None
    return cell


def _crepe_cell(dataset: str, variant: str, given: Changes) -> Changes:
    size, *options = variant.split("-")
    cell = {"size": size, "lowercase": "cased" not in options, "thesaurus": DEBIAN_THESAURUS}
    cell |= given
    if "thesaurus" not in options:
        cell["thesaurus"] = None
    return cell


_CELL_SETTINGS: dict[str, Callable[[str, str, Changes], Changes]] = {
    "kim": _kim_cell,
    "crepe": _crepe_cell,
    "ngrams": lambda dataset, variant, given: given,
}


def corpus_vocabulary(benchmark: Benchmark, tokenizer: WordRules) -> list[str]:
    """List the words of every part, as Kim does, so that test-only words keep their vectors."""
    texts: list[str] = []
    for part in (benchmark.train, benchmark.validation, benchmark.test):
        if part is not None:
            texts += part.texts
    return build_vocabulary(texts, tokenizer)


def benchmark_folds(benchmark: Benchmark, seed: int) -> list[TrainingData]:
    """Return the `benchmark`'s own split, or Kim's ten folds, which take no care of copies."""
    as_papers = Settings(group_copies=False)
    data = read_rows(as_papers, *benchmark.train, benchmark.validation, test_data=benchmark.test)
    folds = [data] if benchmark.test else data.k_folds(KIM_FOLDS, seed)
    texts = data.test.texts + data.train.texts + data.validation.texts
    if len(texts) > MOST_ROWS_TO_RELATE:
        return folds
    families = dict(zip(texts, relate(texts, None, by_text=True).family_ids.tolist(), strict=True))
    return [_with_relatives_marked(fold, families) for fold in folds]


def _with_relatives_marked(fold: TrainingData, families: dict[str, int]) -> TrainingData:
    """Mark the test rows whose text's family is trained on, as `sweep` does. No row moves."""
    trained = {families[text] for text in fold.seen.texts}
    is_related = np.array([families[text] in trained for text in fold.test.texts])
    return replace(fold, is_related_test_row=is_related)
