"""How each paper turns a benchmark into settings and folds."""

from typing import Any

from crepe_kim.datasets.benchmarks import Benchmark
from crepe_kim.experiments.folds import Fold, stratified_folds
from crepe_kim.text.thesaurus import DEBIAN_THESAURUS
from crepe_kim.text.tokenizers import Tokenizer
from crepe_kim.text.vocabulary import build_vocabulary

KIM_FOLDS = 10


def cell_settings(model: str, dataset: str, variant: str) -> dict[str, Any]:
    """What a cell of the table changes in the paper's preset."""
    if model == "kim":
        tokenizer = "sst" if dataset.startswith("sst") else "kim"
        return {"variant": variant, "tokenizer": tokenizer, "lowercase": dataset != "trec"}
    size, *options = variant.split("-")
    thesaurus = DEBIAN_THESAURUS if "thesaurus" in options else None
    return {"size": size, "lowercase": "cased" not in options, "thesaurus": thesaurus}


def corpus_vocabulary(benchmark: Benchmark, tokenizer: Tokenizer) -> list[str]:
    """Kim takes the words of every part, so test-only words keep their pretrained vectors."""
    parts = filter(None, (benchmark.train, benchmark.validation, benchmark.test))
    return build_vocabulary([text for part in parts for text in part.texts], tokenizer)


def benchmark_folds(benchmark: Benchmark, seed: int) -> list[Fold]:
    if benchmark.test is None:
        return stratified_folds(*benchmark.train, KIM_FOLDS, seed)
    return [Fold(benchmark.train, benchmark.test, benchmark.validation)]
