"""Kim's word CNN as a scikit-learn classifier."""

from dataclasses import dataclass
from typing import ClassVar

from crepe_kim.classifiers.cnn import CnnClassifier
from crepe_kim.training.settings import KimSettings
from crepe_kim.training.settings.declaration import with_settings_in_docstring


@with_settings_in_docstring
@dataclass(kw_only=True, eq=False, repr=False)
class KimClassifier(KimSettings, CnnClassifier):
    """A CNN over word vectors, beside a linear model. `from_preset("paper")` is Kim (2014).

    >>> from crepe_kim import read_labelled
    >>> data = read_labelled("data/example.csv")
    >>> classifier = KimClassifier(epochs=2, validation_fraction=0).fit(data.texts, data.labels)
    >>> classifier.predict(["I was charged twice for one order"]).tolist()
    ['billing']
    """

    kind: ClassVar[str] = "kim"
