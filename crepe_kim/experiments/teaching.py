"""A teacher over many fits: which texts each may learn from, and one embedding of each text."""

import logging
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import chain

import numpy as np
from sklearn.base import clone

from crepe_kim.classifiers.base import TextClassifier
from crepe_kim.datasets.copies import have_copies
from crepe_kim.datasets.files.cells import counted
from crepe_kim.experiments.folds import Fold
from crepe_kim.runtime.texts import Texts, as_texts
from crepe_kim.training.progress import Progress

log = logging.getLogger(__name__)

TEXTS_AT_A_TIME = 4_096


def with_unlabelled(folds: list[Fold], *sources: Texts | None) -> list[Fold]:
    """Each fold gets the unlabelled texts that are not among its test texts."""
    texts = [text for source in sources if source is not None for text in as_texts(source)]
    if not texts:
        return folds
    given = []
    for fold in folds:
        others = np.flatnonzero(~have_copies(texts, fold.test[0]))
        given.append(replace(fold, unlabelled=[texts[row] for row in others]))
    if any(removed := [len(texts) - len(fold.unlabelled or ()) for fold in given]):
        each = f", fold by fold: {', '.join(map(str, removed))}" if len(folds) > 1 else ""
        log.info(f"Removed {counted(sum(removed), 'test text')} from the unlabelled ones{each}.")
    return given


def sharing_embeddings(classifier: TextClassifier, folds: Iterable[Fold]) -> TextClassifier:
    """A clone whose teacher has cached the folds' texts, which each job would else embed anew."""
    if (teacher := classifier.open_teacher()) is None:
        return classifier
    texts = list(dict.fromkeys(chain.from_iterable(map(_learned_from, folds))))
    teacher.check_coverage(texts)
    with Progress(1) as progress:
        progress.begin("Embedding the texts", len(texts))
        for start in range(0, len(texts), TEXTS_AT_A_TIME):
            teacher.embed(texts[start : start + TEXTS_AT_A_TIME], progress.advance)
    return clone(classifier).set_params(teacher=teacher)


def _learned_from(fold: Fold) -> Sequence[str]:
    return [*fold.train[0], *(fold.validation or [()])[0], *(fold.unlabelled or ())]
