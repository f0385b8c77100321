"""Zhang and LeCun's character CNN."""

import logging
import warnings
from typing import Any

from crepe_kim.errors import DataWarning
from crepe_kim.models.crepe import SIZES, build_crepe
from crepe_kim.text.characters import CharacterEncoder
from crepe_kim.training.architectures.base import (
    Architecture,
    Arguments,
    Client,
    Design,
    network_settings,
)
from crepe_kim.training.data import TrainingData
from crepe_kim.training.engines import CharacterEngine, FastCrepeEngine
from crepe_kim.training.settings import CrepeSettings

log = logging.getLogger(__name__)

ENOUGH_ROWS = 20_000


class Crepe(Architecture[CrepeSettings, CharacterEncoder]):
    """Frames of one-hot characters, read by `build_crepe`'s network."""

    kind = "crepe"
    builder = staticmethod(build_crepe)
    leading_arguments = ("num_classes",)
    plain_engine = own_engine = CharacterEngine
    fast_engine = FastCrepeEngine

    def design(self, settings: CrepeSettings, data: TrainingData) -> Design:
        texts, frame_length = data.train.texts, settings.frame_length
        if len(texts) < ENOUGH_ROWS:
            warnings.warn(
                f"Crepe needs tens of thousands of rows and has {len(texts):,} to train on; "
                "Kim's model (--model kim, KimClassifier) will do better.",
                DataWarning,
                stacklevel=2,
            )
        if longer := sum(len(text) > frame_length for text in texts):
            log.info(f"The CNN reads the last {frame_length:,} characters of {longer:,} text(s).")
        encoder, arguments = _encoder(settings), self.arguments(settings, len(data.classes))
        resolved = _widths(arguments) | {"alphabet": encoder.alphabet}
        return Design(encoder, arguments, {"seed": data.seed}, resolved=resolved)

    def arguments(self, settings: CrepeSettings, num_classes: int) -> Arguments:
        alphabet = _encoder(settings).alphabet
        return network_settings(settings, num_classes) | {"alphabet_size": len(alphabet)}

    def encoder_from(self, config: dict[str, Any]) -> CharacterEncoder:
        return CharacterEncoder.from_config(config)

    def suits(self, encoder: CharacterEncoder, arguments: Arguments) -> bool:
        shape = arguments["frame_length"], arguments["alphabet_size"]
        return shape == (encoder.frame_length, len(encoder.alphabet))

    def client(self, encoder: CharacterEncoder) -> Client:
        rules = {
            "tokens": "characters",
            "unknown_id": 0,
            "max_length": encoder.frame_length,
            "about": (
                "Apply the steps in order. Reverse the text's code points. One that the vocabulary "
                "lacks gets unknown_id. Keep the first max_length ids. Pad with 0 to max_length."
            ),
        }
        return Client(list(encoder.alphabet), rules, encoder.frames)

    def least_weights(self, arguments: Arguments) -> int:
        filters, units = _widths(arguments).values()
        columns = max(arguments["frame_length"] // arguments["pool_size"] ** 3 - 30, 1)
        convolutions = filters * (7 * arguments["alphabet_size"] + 19 * filters)
        return convolutions + units * (columns * filters + units + arguments["num_classes"])


def _encoder(settings: CrepeSettings) -> CharacterEncoder:
    return CharacterEncoder(
        settings.alphabet,
        frame_length=int(settings.frame_length),
        lowercase=bool(settings.lowercase),
        normalized=settings.tokenizer != "unicode",
        masked=settings.tokenizer == "masked",
    )


def _widths(arguments: Arguments) -> dict[str, int]:
    size = SIZES[arguments["size"]]
    return {name: arguments[name] or getattr(size, name) for name in ("filters", "dense_units")}
