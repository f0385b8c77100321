"""The linear model on n-grams as a scikit-learn classifier. It does not import TensorFlow."""

from dataclasses import dataclass
from typing import ClassVar

from crepe_kim.classifiers.base import TextClassifier
from crepe_kim.training.settings import NgramSettings
from crepe_kim.training.settings.declaration import with_settings_in_docstring


@with_settings_in_docstring
@dataclass(kw_only=True, eq=False, repr=False)
class NgramClassifier(NgramSettings, TextClassifier):
    """A calibrated linear SVM on TF-IDF of word and character n-grams, with no CNN.

    >>> from crepe_kim import read_labelled
    >>> data = read_labelled("data/example.csv")
    >>> NgramClassifier().fit(data.texts, data.labels).predict(["I was charged twice"]).tolist()
    ['billing']
    """

    kind: ClassVar[str] = "ngrams"
