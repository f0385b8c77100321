# type: ignore
"""Earlier names, until classifiers holds a `Predictor`."""

from types import SimpleNamespace

import numpy as np

from crepe_kim.reports.evaluation import Evaluation, evaluation_from_dict
from crepe_kim.reports.scorers.one_label import OneLabelScorer
from crepe_kim.runtime.predictor import Blend, Predictions, Record
from crepe_kim.runtime.tasks import OneLabel


class Assessment(Evaluation):
    from_dict = staticmethod(evaluation_from_dict)


class Assessor:
    def __init__(self, classes):
        self._scorer = OneLabelScorer(OneLabel(np.array(classes)))

    def update(self, texts, true_labels, probabilities, parts):
        none, scores = np.zeros(len(texts), bool), np.log(np.clip(probabilities, 1e-300, 1))
        predictions = Predictions(self._scorer.task, scores, parts, ~none, none)
        self._scorer.add(predictions, texts, true_labels, none)

    def result(self, used_for_selection=False):
        return self._scorer.result(used_for_selection)


def as_predictor(model):
    if hasattr(model, "trained_") or hasattr(model, "record"):
        return getattr(model, "trained_", model)
    task = OneLabel(model.classes_)

    def score_texts(texts):
        found, blank = model.score_texts(texts), np.array([not text.strip() for text in texts])
        return Predictions(task, found.scores, found.parts, found.known, blank)

    record = Record(
        model=model.kind,
        settings=model.settings_,
        architecture=model.architecture_,
        seed=model.seed_,
        history=model.history_,
        best_epoch=model.best_epoch_,
        vectors=model.vectors_,
    )
    return SimpleNamespace(
        task=task,
        classes_=model.classes_,
        blend=Blend(model.part_weights_),
        record=record,
        seen=model.seen_,
        score_texts=score_texts,
        explain=model.explain,
    )
