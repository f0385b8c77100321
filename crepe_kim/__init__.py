"""Kim's word CNN and Zhang and LeCun's character CNN for text classification."""

from importlib import import_module
from typing import Any

__version__ = "0.4.0"

# Imported on first use, because TensorFlow takes seconds to load.
_EXPORTS = {
    "classifiers.crepe": ["CrepeClassifier"],
    "classifiers.kim": ["KimClassifier"],
    "classifiers.loading": ["load"],
    "classifiers.ngrams": ["NgramClassifier"],
    "datasets.benchmarks": ["Benchmark", "load_benchmark"],
    "datasets.files": ["ReadOptions", "read_labelled"],
    "datasets.vectors": ["load_vectors"],
    "errors": ["DataWarning", "InputError"],
    "experiments.comparison.comparing": ["compare"],
    "experiments.cross_validation": ["cross_validate"],
    "experiments.inside": ["filter_phrases", "word_neighbours"],
    "experiments.labelling.suggestions": ["suggest"],
    "experiments.replication": ["replicate"],
    "experiments.result_tables": ["results_table"],
    "experiments.results": ["read_results"],
    "experiments.search.hypermodels": ["CrepeHyperModel", "KimHyperModel"],
    "experiments.search.spaces": ["default_space"],
    "experiments.search.tuning": ["tune"],
    "experiments.sweeps": ["plot_sweeps", "sweep"],
    "models.crepe": ["build_crepe", "build_residual_crepe", "crepe_output"],
    "models.kim": ["build_kim_cnn", "kim_output"],
    "reports.plots": ["plot_confusion", "plot_frame", "plot_learning_curves"],
    "text.characters": ["ByteEncoder", "CharacterEncoder"],
    "text.vocabulary": ["build_vocabulary"],
    "text.words": ["Tokenizer", "WordEncoder"],
    "training.cnn.callbacks": ["BestModel", "EarlyStopping", "ReduceLROnPlateau", "SlowStart"],
    "training.cnn.optimizers": ["SGD", "Adadelta", "Adam", "WarmupLinearDecay", "halving"],
    "training.cnn.batches": ["Sampler", "evaluation_dataset", "training_dataset"],
}
_MODULE_OF = {name: module for module, names in _EXPORTS.items() for name in names}
__all__ = sorted(_MODULE_OF)


def __getattr__(name: str) -> Any:
    if name not in _MODULE_OF:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULE_OF[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
