"""The settings of Kim's network and of Crepe."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar, Literal

from pydantic import Field, NonNegativeInt, PositiveInt

from crepe_kim.errors import InputError
from crepe_kim.text.tokenizers import Tokenizer
from crepe_kim.training.data import TrainingData
from crepe_kim.training.settings.common import Schedule, Settings
from crepe_kim.training.settings.declaration import NonNegative, Positive, Role, Share, setting

Activation = Literal[
    "relu", "tanh", "sigmoid", "linear", "elu", "selu", "softplus", "leaky_relu", "gelu", "silu"
]
Percentile = Annotated[str, Field(pattern=r"^(100|[1-9]\d?(\.\d+)?)%$")]


@dataclass(kw_only=True, eq=False, repr=False)
class KimSettings(Settings):
    variant: Literal["auto", "rand", "static", "non-static", "multichannel"] = setting(
        "auto",
        "Whether word vectors train. `auto` is `static` if there are any, else `rand`.",
    )
    vectors: Any = setting(
        None, "A vector file, a gensim-data name or a `KeyedVectors`.", Role.PROTOCOL, external=True
    )
    embedding_dim: PositiveInt = setting(
        128, "The length of a word's vector in the `rand` variant."
    )
    filter_widths: Sequence[PositiveInt] = setting((1, 2, 3), "Words in a window.", Role.NETWORK)
    filters: PositiveInt = setting(128, "Filters of each width.", Role.NETWORK)
    activation: Activation = setting("relu", "What follows the filters.", Role.NETWORK)
    inverted_dropout: bool = setting(
        True, "Scale up to train, as Keras does. Kim scales down to predict.", Role.NETWORK
    )
    embedding_dropout: Share = setting(
        0.3, "Dropout on the vectors. A word keeps one mask throughout a batch.", Role.NETWORK
    )
    max_norm: Positive | None = setting(None, "A cap on each class's output weights.", Role.NETWORK)
    l2: NonNegative = setting(0.0, "A penalty on the output weights.", Role.NETWORK)
    mark_padding: bool = setting(False, "Add a dimension that is 1 for the pad.", Role.NETWORK)
    initializer: Literal["paper", "glorot"] = setting(
        "glorot", "`paper` starts the filters in ±0.01 and the output at zero.", Role.NETWORK
    )

    tokenizer: Literal["masked", "normalized", "unicode", "kim", "sst"] = setting(
        "masked", "How a text is cut into words."
    )
    replace_urls: bool = setting(False, "Turn every web address into one word.")
    strip_punctuation: bool = setting(False, "Drop punctuation.")
    vocabulary: Sequence[str] | None = setting(
        None, "A fixed word list, in place of the next three."
    )
    min_count: PositiveInt = setting(1, "How often a training word must occur to get an id.")
    max_words: PositiveInt | None = setting(50_000, "The most training words that get an id.")
    extra_words: NonNegativeInt = setting(60_000, "So many of the vectors' first words join them.")
    unknown_words: Literal["drop", "vector"] = setting(
        "drop", "Other words are dropped, or share a vector that rare words help to train."
    )
    max_length: PositiveInt | Percentile | None = setting(
        2_000, 'The CNN reads so many of a text\'s first words. It may be a percentile, as `"95%"`.'
    )
    ngrams: bool = True

    adam_defaults: ClassVar[tuple[float, Schedule]] = (0.002, "linear")

    @property
    def variant_in_use(self) -> str:
        """The variant that `auto` stands for."""
        if self.variant != "auto":
            return self.variant
        return "rand" if self.vectors is None and self.teacher is None else "static"

    def make_tokenizer(self) -> Tokenizer:
        switches = self.lowercase, self.replace_urls, self.strip_punctuation
        return Tokenizer(self.tokenizer, *map(bool, switches))

    def _usual_epochs(self, data: TrainingData) -> int:
        """As many passes as make enough steps."""
        steps = self.steps_per_epoch or math.ceil(len(data.texts_to_learn) / self.batch_size)
        return min(max(round(data.task.steps_to_learn / steps), 3), 25)

    def check_settings(self) -> None:
        """Raise an `InputError` for the first setting that cannot be used."""
        super().check_settings()
        if self.vectors is None and self.teacher is None and self.variant_in_use != "rand":
            raise InputError(
                f"The {self.variant} variant needs pretrained vectors; name a file with "
                "--vectors (vectors= in Python), give a teacher, or use the rand variant."
            )


@dataclass(kw_only=True, eq=False, repr=False)
class CrepeSettings(Settings):
    size: Literal["small", "large"] = setting(
        "small", "256 filters and 1,024 units, or 1,024 and 2,048.", Role.NETWORK
    )
    filters: PositiveInt | None = setting(None, "Filters, in place of the size's.", Role.NETWORK)
    dense_units: PositiveInt | None = setting(None, "Units, in place of the size's.", Role.NETWORK)
    pool_size: PositiveInt = setting(3, "Columns that each pooling merges.", Role.NETWORK)
    alphabet: str | None = setting(None, "`None` is ASCII's letters, digits and punctuation.")
    frame_length: PositiveInt = setting(
        1014, "The CNN reads so many of a text's last characters.", Role.NETWORK
    )
    tokenizer: Literal["masked", "normalized", "unicode"] = setting(
        "masked", "How accents, addresses and numbers are read, as for Kim's model."
    )
    batch_size: PositiveInt = 128
    stopping_patience: PositiveInt | None = 3

    adam_defaults: ClassVar[tuple[float, Schedule]] = (0.001, "plateau")

    @property
    def variant_in_use(self) -> str:
        """The size."""
        return self.size

    def make_tokenizer(self) -> Tokenizer:
        return Tokenizer(self.tokenizer, lowercase=bool(self.lowercase))

    def _usual_epochs(self, data: TrainingData) -> int:
        return 20
