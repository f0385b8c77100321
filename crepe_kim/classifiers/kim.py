"""Kim's word CNN as a scikit-learn classifier."""

import logging
import math
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar, Literal

import keras
import numpy as np
from pydantic import Field, NonNegativeInt, PositiveInt

from crepe_kim.classifiers.base import TextClassifier
from crepe_kim.datasets.vectors import WordVectors, load_vectors
from crepe_kim.errors import DataWarning, InputError
from crepe_kim.models.kim import Variant, build_kim_cnn
from crepe_kim.text.tokenizers import Tokenizer, TokenizerName
from crepe_kim.text.vocabulary import count_words, frequent_words, reachable_words
from crepe_kim.text.words import UnknownWords, WordEncoder
from crepe_kim.training.data import TrainingData
from crepe_kim.training.settings import NonNegative, Positive, Schedule, Share

log = logging.getLogger(__name__)

Activation = Literal[
    "relu", "tanh", "sigmoid", "linear", "elu", "selu", "softplus", "leaky_relu", "gelu", "silu"
]
Percentile = Annotated[str, Field(pattern=r"^(100|[1-9]\d?(\.\d+)?)%$")]
FEW_COVERED = 0.25
NETWORK_SETTINGS = (
    *("filter_widths", "filters", "activation", "dropout", "inverted_dropout"),
    *("embedding_dropout", "max_norm", "l2", "mark_padding", "initializer"),
)


@dataclass(kw_only=True, eq=False, repr=False)
class KimClassifier(TextClassifier):
    """A CNN over word vectors. `from_preset("paper")` is Kim (2014); see docs/settings.md."""

    variant: Literal["auto", Variant] = "auto"
    vectors: Any = None
    embedding_dim: PositiveInt = 128
    filter_widths: Sequence[PositiveInt] = (1, 2, 3)
    filters: PositiveInt = 128
    activation: Activation = "relu"
    inverted_dropout: bool = True
    embedding_dropout: Share = 0.3
    max_norm: Positive | None = None
    l2: NonNegative = 0.0
    mark_padding: bool = False
    initializer: Literal["paper", "glorot"] = "glorot"

    tokenizer: TokenizerName = "unicode"
    replace_urls: bool = False
    strip_punctuation: bool = False
    vocabulary: Sequence[str] | None = None
    min_count: PositiveInt = 1
    max_words: PositiveInt | None = 50_000
    extra_words: NonNegativeInt = 60_000
    unknown_words: UnknownWords = "drop"
    max_length: PositiveInt | Percentile | None = 2_000
    ngrams: bool = True

    kind: ClassVar[str] = "kim"
    encoder_class: ClassVar[type[WordEncoder]] = WordEncoder
    adam_defaults: ClassVar[tuple[float, Schedule]] = (0.002, "linear")

    @property
    def variant_in_use(self) -> Variant:
        if self.variant != "auto":
            return self.variant
        return "rand" if self.vectors is None else "static"

    def check_settings(self) -> None:
        super().check_settings()
        if self.vectors is None and self.variant_in_use != "rand":
            raise InputError(
                f"The {self.variant} variant needs pretrained vectors; name a file with "
                "--vectors (vectors= in Python), or use the rand variant."
            )

    def make_tokenizer(self) -> Tokenizer:
        switches = self.lowercase, self.replace_urls, self.strip_punctuation
        return Tokenizer(self.tokenizer, *map(bool, switches))

    @staticmethod
    def build_network(architecture: dict[str, Any], **start: Any) -> keras.Model:
        arguments = architecture | start
        arguments.setdefault("inverted_dropout", True)  # an older folder lacks it
        arguments.setdefault("embedding_matrix", np.zeros(arguments.pop("embedding_shape"), "f"))
        return build_kim_cnn(**arguments)

    def _design(self, data: TrainingData) -> tuple[WordEncoder, dict[str, Any], dict[str, Any]]:
        vectors = None if self.variant_in_use == "rand" else load_vectors(self.vectors)
        if vectors is None and self.vectors is not None:
            log.info("The rand variant does not use the vectors.")
        encoder = self._make_encoder(data.train.texts, vectors)

        shape = encoder.num_ids, vectors.dimension if vectors else int(self.embedding_dim)
        matrix = np.random.default_rng([self.seed_, 0, 3]).random(shape, np.float32) / 2 - 0.25
        if vectors is not None:
            pretrained, found = vectors.lookup(encoder.vocabulary)
            matrix[encoder.first_known_id :][found] = pretrained[found]

        architecture = {name: self.settings_[name] for name in NETWORK_SETTINGS} | {
            "num_classes": len(data.classes),
            "variant": self.variant_in_use,
            "embedding_shape": list(shape),
            "dtype": self.precision,
        }
        return encoder, architecture, {"embedding_matrix": matrix, "seed": self.seed_}

    def _make_encoder(self, texts: list[str], vectors: WordVectors | None) -> WordEncoder:
        tokenizer = self.make_tokenizer()
        counts, lengths = count_words(texts, tokenizer)
        if self.vocabulary is not None:
            words = list(self.vocabulary)
        else:
            words = frequent_words(counts, min_count=self.min_count, max_words=self.max_words)
            if len(words) < len(counts):
                log.info(f"The vocabulary keeps {len(words):,} of {len(counts):,} distinct words.")
        if vectors is not None and words:
            self.vectors_ = _coverage(words, vectors)
            if self.vocabulary is None:
                words += reachable_words(vectors.words[: self.extra_words], tokenizer)

        if isinstance(self.max_length, str):
            limit = max(math.ceil(np.percentile(lengths, float(self.max_length[:-1]))), 1)
        else:
            limit = self.max_length and int(self.max_length)
        if limit and (longer := int((lengths > limit).sum())):
            log.info(f"The CNN reads the first {limit:,} words of {longer:,} longer text(s).")
        return WordEncoder(words, tokenizer, unknown_words=self.unknown_words, max_length=limit)

    def _default_epochs(self, data: TrainingData) -> int:
        """As many passes as make enough steps, of which more classes need more."""
        steps = self.steps_per_epoch or math.ceil(len(data.train.texts) / self.batch_size)
        return min(max(round((1500 + 25 * len(data.classes)) / steps), 3), 25)

    def identity(self, data: TrainingData) -> dict[str, Any]:
        pretrained = self.variant_in_use != "rand"
        checksum = load_vectors(self.vectors).checksum if pretrained else None
        return super().identity(data) | {"vectors": checksum}


def _coverage(words: list[str], vectors: WordVectors) -> dict[str, Any]:
    covered = sum(word in vectors for word in words)
    if not covered:
        raise InputError(f"{vectors.name} has none of the texts' words; check the file's language.")
    if covered < FEW_COVERED * len(words):
        message = (
            f"{vectors.name} lacks most of the texts' words; other vectors, or none, may do better."
        )
        warnings.warn(message, DataWarning, stacklevel=2)
    log.info(
        f"{vectors.name} covers {covered:,} of {len(words):,} words ({covered / len(words):.0%})."
    )
    return {
        "name": vectors.name,
        "checksum": vectors.checksum,
        "covered": covered,
        "words": len(words),
    }
