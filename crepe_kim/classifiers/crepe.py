"""Zhang and LeCun's character CNN as a scikit-learn classifier."""

import logging
import warnings
from dataclasses import dataclass
from typing import Any, ClassVar, Literal

import keras
from pydantic import PositiveInt

from crepe_kim.classifiers.base import TextClassifier
from crepe_kim.errors import DataWarning
from crepe_kim.models.crepe import build_crepe
from crepe_kim.text.characters import CharacterEncoder
from crepe_kim.training.data import TrainingData
from crepe_kim.training.settings import Schedule

log = logging.getLogger(__name__)

ENOUGH_ROWS = 20_000
NETWORK_SETTINGS = ("size", "frame_length", "filters", "dense_units", "pool_size", "dropout")


@dataclass(kw_only=True, eq=False, repr=False)
class CrepeClassifier(TextClassifier):
    """A CNN over characters. `from_preset("paper")` is Zhang, Zhao and LeCun (2015)."""

    size: Literal["small", "large"] = "small"
    filters: PositiveInt | None = None
    dense_units: PositiveInt | None = None
    pool_size: PositiveInt = 3
    alphabet: str | None = None
    frame_length: PositiveInt = 1014

    batch_size: PositiveInt = 128
    stopping_patience: PositiveInt | None = 3

    kind: ClassVar[str] = "crepe"
    encoder_class: ClassVar[type[CharacterEncoder]] = CharacterEncoder
    adam_defaults: ClassVar[tuple[float, Schedule]] = (0.001, "plateau")

    @staticmethod
    def build_network(architecture: dict[str, Any], **start: Any) -> keras.Model:
        return build_crepe(**architecture, **start)

    def _design(
        self, data: TrainingData
    ) -> tuple[CharacterEncoder, dict[str, Any], dict[str, Any]]:
        encoder = CharacterEncoder(
            self.alphabet, frame_length=int(self.frame_length), lowercase=bool(self.lowercase)
        )
        texts = data.train.texts
        if len(texts) < ENOUGH_ROWS:
            warnings.warn(
                f"Crepe needs tens of thousands of rows and has {len(texts):,} to train on; "
                "Kim's model (--model kim, KimClassifier) will do better.",
                DataWarning,
                stacklevel=4,
            )
        if longer := sum(len(text) > self.frame_length for text in texts):
            log.info(
                f"The CNN reads the last {self.frame_length:,} characters of {longer:,} text(s)."
            )
        architecture = {name: self.settings_[name] for name in NETWORK_SETTINGS} | {
            "num_classes": len(data.classes),
            "alphabet_size": len(encoder.alphabet),
            "dtype": self.precision,
        }
        return encoder, architecture, {"seed": self.seed_}

    def _default_epochs(self, data: TrainingData) -> int:
        return 20
