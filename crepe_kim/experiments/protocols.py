"""How each paper turns a benchmark into settings and folds."""

from collections.abc import Callable
from typing import Any

from crepe_kim.datasets.benchmarks import Benchmark
from crepe_kim.experiments.folds import Fold, stratified_folds
from crepe_kim.text.thesaurus import DEBIAN_THESAURUS
from crepe_kim.text.tokenizers import Tokenizer
from crepe_kim.text.vocabulary import build_vocabulary

KIM_FOLDS = 10

Settings = dict[str, Any]


def cell_settings(
    model: str, dataset: str, variant: str, given: Settings | None = None
) -> Settings:
    """What a cell of the table changes in the paper's preset, with the settings that were given.

    One command runs many variants, so a file that a variant does not use is left out.
    """
    return {"group_copies": False} | _CELL_SETTINGS[model](dataset, variant, given or {})


def _kim_cell(dataset: str, variant: str, given: Settings) -> Settings:
    tokenizer = "sst" if dataset in ("sst1", "sst2") else "kim"
    own = {"variant": variant, "tokenizer": tokenizer, "lowercase": dataset != "trec"}
    return own | given | ({"vectors": None} if variant == "rand" else {})


def _crepe_cell(dataset: str, variant: str, given: Settings) -> Settings:
    size, *options = variant.split("-")
    own = {"size": size, "lowercase": "cased" not in options, "thesaurus": DEBIAN_THESAURUS}
    return own | given | ({} if "thesaurus" in options else {"thesaurus": None})


_CELL_SETTINGS: dict[str, Callable[[str, str, Settings], Settings]] = {
    "kim": _kim_cell,
    "crepe": _crepe_cell,
}


def corpus_vocabulary(benchmark: Benchmark, tokenizer: Tokenizer) -> list[str]:
    """Kim takes the words of every part, so test-only words keep their pretrained vectors."""
    parts = filter(None, (benchmark.train, benchmark.validation, benchmark.test))
    return build_vocabulary([text for part in parts for text in part.texts], tokenizer)


def benchmark_folds(benchmark: Benchmark, seed: int) -> list[Fold]:
    if benchmark.test is None:
        return stratified_folds(*benchmark.train, KIM_FOLDS, seed)
    return [Fold(benchmark.train, benchmark.test, benchmark.validation)]
