"""Zhang and LeCun's character CNN as a scikit-learn classifier."""

from dataclasses import dataclass
from typing import ClassVar

from crepe_kim.classifiers.cnn import CnnClassifier
from crepe_kim.training.settings import CrepeSettings
from crepe_kim.training.settings.declaration import with_settings_in_docstring


@with_settings_in_docstring
@dataclass(kw_only=True, eq=False, repr=False)
class CrepeClassifier(CrepeSettings, CnnClassifier):
    """A CNN over the bytes of any script. `from_preset("paper")` is Zhang, Zhao and LeCun (2015).

    >>> CrepeClassifier.from_preset("paper", size="large").optimizer
    'sgd'
    """

    kind: ClassVar[str] = "crepe"
