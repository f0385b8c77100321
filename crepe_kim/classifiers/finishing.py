"""What follows the last epoch: the n-gram part, its weight, and the validation scores."""

import logging
from dataclasses import replace
from typing import TYPE_CHECKING

from crepe_kim.reports.assessment import Assessor
from crepe_kim.training import blending as blend
from crepe_kim.training.data import Rows, TrainingData
from crepe_kim.training.ngram_part import LinearPart

if TYPE_CHECKING:
    from crepe_kim.classifiers.base import TextClassifier

log = logging.getLogger(__name__)


def finish(classifier: "TextClassifier", data: TrainingData) -> None:
    class_weights = data.class_weights(classifier.class_weight)

    def fit_linear(rows: Rows) -> None:
        classifier.linear_ = LinearPart.fit(
            rows,
            classifier.make_tokenizer(),
            max_features=classifier.max_ngrams,
            class_weights=class_weights,
            seed=classifier.seed_,
        )

    if classifier.ngrams:
        log.info(f"Fitting the n-gram part on {len(data.train.texts):,} rows.")
        fit_linear(data.train)
        classifier.part_weights_ = blend.default_weights(len(data.classes))
    if data.validation is None:
        return

    texts, targets = data.validation
    scores = classifier.score_texts(texts)
    if classifier.ngrams:
        classifier.part_weights_ = blend.fit_weights(scores.parts, targets, class_weights)
        scores = replace(scores, scores=blend.join(scores.parts, classifier.part_weights_))
    assessor = Assessor(data.classes)
    assessor.update(texts, data.classes[targets], scores.probabilities, scores.parts)
    classifier.validation_ = assessor.result(used_for_selection=True)

    # Last, so that no score above comes from a model that has seen its rows.
    if classifier.ngrams and data.held_out_of_training:
        log.info("Fitting it again, with the validation rows too.")
        fit_linear(data.train.followed_by(data.validation))
