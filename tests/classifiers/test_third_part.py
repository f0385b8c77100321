"""A new kind of part needs its own code and an entry in one table, and no other edit."""

import pickle

import numpy as np
import pytest
import tiny

from crepe_kim import InputError, KimClassifier, load, runtime
from crepe_kim.runtime.explanation import Term
from crepe_kim.runtime.kinds import KINDS, DefaultWeight, PartKind
from crepe_kim.runtime.parts import NumpyPart, PartDescription
from crepe_kim.runtime.rules import WordRules
from crepe_kim.training.part_fitter import PartFitter


class Exclamations(NumpyPart):
    """Gives each class a score for every exclamation mark."""

    def scores(self, batch):
        counts = np.array([text.count("!") for text in batch.texts], np.float32)
        return np.outer(counts, self.description.arrays["score"]), counts > 0

    def terms(self, batch, contrast):
        words = batch.spaced(WordRules(steps=self.description.steps))[0].split()
        share = self.description.arrays["score"] @ contrast
        return words, [Term((n,), share, "marks") for n, word in enumerate(words) if word == "!"]


class ExclamationsFitter(PartFitter):
    name = "marks"

    def fit(self, data, progress, *, is_fold=False):
        counts = [text.count("!") for text in data.train.texts]
        score = np.log1p(np.bincount(data.train.targets, counts)).astype(np.float32)
        description = PartDescription("exclamations", WordRules().steps, {}, {"score": score})
        return Exclamations(description, len(score))


class Excited(KimClassifier):
    def _fitters(self, *arguments):
        return [*super()._fitters(*arguments), ExclamationsFitter()]


def test_a_third_part_is_fitted_saved_loaded_and_explained(monkeypatch, tmp_path):
    kind = PartKind("exclamation marks", Exclamations, DefaultWeight(0.5))
    monkeypatch.setitem(KINDS, "exclamations", kind)
    texts, labels = tiny.rows()
    texts = [
        f"{text}!" if label == "fruit" else text for text, label in zip(texts, labels, strict=True)
    ]
    classifier = Excited(**tiny.default(engine="plain").get_params())
    classifier.fit(texts, labels, tiny.rows(12, seed=2)).save(tmp_path / "model")
    assert list(classifier.part_weights_) == ["cnn", "ngrams", "marks"]

    asked = ["the old cat", "the old one!!"]
    expected = classifier.predict_proba(asked)
    copies = load(tmp_path / "model"), runtime.load(tmp_path / "model")
    for model in *copies, pickle.loads(pickle.dumps(classifier)):
        np.testing.assert_allclose(model.predict_proba(asked), expected, atol=1e-5)
        explanation = model.explain(asked[1], "fruit")
        weights = {phrase.source: 0 for phrase in explanation.phrases}
        for phrase in explanation.phrases:
            weights[phrase.source] += phrase.weight
        assert explanation.exact and weights["marks"] > 1
        assert explanation.bias + sum(weights.values()) == pytest.approx(explanation.score, 1e-4)

    with pytest.raises(InputError, match="exclamation marks, which a SavedModel cannot hold"):
        classifier.export(tmp_path / "serving")
