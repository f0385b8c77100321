"""The settings of the classifiers that have a CNN."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal

from pydantic import Field, JsonValue, NonNegativeInt, PositiveInt

from crepe_kim.datasets.vectors import load_vectors
from crepe_kim.errors import InputError
from crepe_kim.storage import sha256
from crepe_kim.text.thesaurus import Thesaurus
from crepe_kim.training.settings.common import Settings
from crepe_kim.training.settings.declaration import (
    FilePath,
    NonNegative,
    Positive,
    Role,
    Share,
    setting,
)

Monitor = Literal["val_accuracy", "val_macro_f1", "val_micro_f1", "val_loss", "accuracy", "loss"]
Schedule = Literal["constant", "halving", "linear", "plateau"]
Activation = Literal[
    "relu", "tanh", "sigmoid", "linear", "elu", "selu", "softplus", "leaky_relu", "gelu", "silu"
]
Percentile = Annotated[str, Field(pattern=r"^(100|[1-9]\d?(\.\d+)?)%$")]


@dataclass(frozen=True)
class Workload:
    """What a recipe depends on, beside the settings.

    Attributes:
        rows: How many the CNN trains on, with any that a teacher has labelled.
        several_labels: Whether a text may have more than one label.
    """

    rows: int = 10_000
    several_labels: bool = False


USUAL_WORKLOAD = Workload()  # it stands in where no rows are at hand


@dataclass(frozen=True)
class RateRecipe:
    """The settings that an optimiser has usual values for."""

    learning_rate: float
    schedule: Schedule
    warmup_fraction: float = 0.0
    weight_decay: float = 0.0


@dataclass(frozen=True, kw_only=True)
class KimRecipe:
    """How Kim's network trains where its settings are None.

    Attributes:
        batch_size: The rows in a step.
        learning_rate: Adam's.
        rows: How many rows training reads, over all its epochs.
        rows_per_class: How many it reads for each class, where that comes to more.
    """

    batch_size: int
    learning_rate: float
    rows: int
    rows_per_class: int = 0

    def epochs(self, rows_in_epoch: int, classes: int) -> int:
        """Return how many epochs read the recipe's rows, from 3 to 25."""
        wanted = max(self.rows, self.rows_per_class * classes)
        return min(max(round(wanted / rows_in_epoch), 3), 25)


KIM_RECIPE = KimRecipe(batch_size=64, learning_rate=0.004, rows=75_000, rows_per_class=1_100)
# The sigmoids of rare labels need more and smaller steps, however many labels there are.
SEVERAL_LABELS_RECIPE = KimRecipe(batch_size=50, learning_rate=0.002, rows=250_000)
# So do filters on a teacher's vectors. Few rows give few steps, which must then be larger.
TAUGHT_RECIPE = KimRecipe(batch_size=50, learning_rate=0.002, rows=75_000, rows_per_class=2_250)
TAUGHT_FEW_ROWS_RECIPE = KimRecipe(batch_size=50, learning_rate=0.004, rows=75_000)
FEW_ROWS = 3_000  # with fewer, every recipe ends at the most epochs


@dataclass(kw_only=True, eq=False, repr=False)
class CnnSettings(Settings):
    """The settings that both networks have."""

    network: str | Callable[..., Any] | None = setting(
        None, "Your own builder: a function, or `FILE.py:FUNCTION`.", external=True
    )
    network_arguments: dict[str, JsonValue] | None = setting(
        None, "Further arguments for that builder. `network__NAME` sets one of them."
    )
    dropout: Share = setting(
        0.5, "The share of its features that the CNN drops in training.", Role.NETWORK
    )

    epochs: PositiveInt | None = setting(None, "Passes over the rows. `None` follows a rule.")
    batch_size: PositiveInt | None = setting(None, "Rows in each step. `None` follows a rule.")
    fill_last_batch: bool = setting(False, "Fill an epoch's last batch with repeats, as Kim does.")
    steps_per_epoch: PositiveInt | None = setting(None, "Steps in an epoch, in place of one pass.")
    balanced_sampling: bool = setting(False, "Draw a class uniformly, then a row of it.")
    group_by_length: bool = setting(False, "Rows of similar length for their class share a batch.")
    thesaurus: FilePath | None = setting(
        None, "A MyThes file. The CNN's rows get new synonyms in each epoch.", external=True
    )

    optimizer: Literal["adadelta", "sgd", "adam", "adamw"] = setting("adam", "The update rule.")
    learning_rate: Positive | None = setting(None, "`None` is the optimiser's usual rate.")
    momentum: Share = setting(0.9, "For SGD.")
    weight_decay: NonNegative | None = setting(None, "Decoupled. `None` is the optimiser's usual.")
    schedule: Schedule | None = setting(
        None, "How the rate falls. `None` is the optimiser's usual."
    )
    warmup_fraction: Share | None = setting(
        None, "The share of steps in which a linear rate rises."
    )
    halving_steps: PositiveInt = setting(15_000, "Steps between two halvings of the rate.")

    checkpoint_monitor: Literal["auto"] | Monitor | None = setting(
        "val_accuracy",
        "Chooses the epoch that is kept. `None` keeps the last. So does `auto` if the rate falls "
        "to zero without early stopping; otherwise it is `val_accuracy`.",
        Role.PROTOCOL,
    )
    stopping_monitor: Monitor = setting("val_accuracy", "What early stopping watches.")
    stopping_patience: PositiveInt | None = setting(None, "Stop after so many epochs without gain.")
    plateau_monitor: Monitor = setting("val_accuracy", "What the plateau schedule watches.")
    plateau_patience: PositiveInt = setting(2, "Epochs without gain before the rate falls.")
    plateau_factor: Annotated[float, Field(gt=0, lt=1)] = setting(0.2, "What it is multiplied by.")

    precision: Literal["float32", "mixed_float16", "mixed_bfloat16"] = setting(
        "float32", "Mixed precision runs on the plain engine."
    )
    engine: Literal["auto", "fast", "plain"] = setting(
        "auto", "Whether the CNN runs through its fast form or its Keras layers.", Role.DISPLAY
    )
    mirrored: bool = setting(False, "Spread one fit over all of a machine's GPUs.", Role.DISPLAY)
    tensorboard_dir: FilePath | None = setting(
        None, "Where TensorBoard's logs go.", Role.DISPLAY, external=True
    )
    weighted_scores: bool = setting(
        False, "Add each epoch's weighted precision, recall and F1 to the history.", Role.DISPLAY
    )

    @property
    def has_own_network(self) -> bool:
        """Whether a user's builder takes the stock one's place."""
        return self.network is not None

    @property
    def stock_network(self) -> str:
        """The name of the network that is built, or whose input a user's own reads."""
        return self.kind

    @property
    def checkpoint_monitor_in_use(self) -> str | None:
        """The score that chooses the epoch, or None if the last is kept."""
        if self.checkpoint_monitor != "auto":
            return self.checkpoint_monitor
        # At a rate of zero the weights have settled. An earlier epoch mostly wins by chance.
        settles = self.rate_recipe().schedule == "linear" and not self.stopping_patience
        return None if settles else "val_accuracy"

    @property
    def stops_on_validation(self) -> bool:
        """Whether early stopping or the plateau schedule is on."""
        return bool(self.stopping_patience) or self.rate_recipe().schedule == "plateau"

    def checksums(self) -> dict[str, str | None]:
        checksum = None
        if self.thesaurus:
            path = Path(self.thesaurus).expanduser()
            if not path.is_file():
                Thesaurus.read(path)  # for its message
            checksum = sha256(path)
        return super().checksums() | {"thesaurus": checksum}

    def batch_size_in_use(self, workload: Workload = USUAL_WORKLOAD) -> int:
        """Return the rows in a step, for a `workload`."""
        return int(self.batch_size or 32)

    def usual_adam(self, workload: Workload) -> RateRecipe:
        """Return what Adam does where the rate's settings are None."""
        raise NotImplementedError

    def rate_recipe(self, workload: Workload = USUAL_WORKLOAD) -> RateRecipe:
        """Return the rate's settings, and the optimiser's usual ones where they are None."""
        usual = {
            "adadelta": RateRecipe(1.0, "constant"),
            "sgd": RateRecipe(0.01, "halving"),
            "adam": self.usual_adam(workload),
            "adamw": RateRecipe(0.001, "linear", warmup_fraction=0.1, weight_decay=0.01),
        }[self.optimizer]
        return RateRecipe(
            float(self.learning_rate or usual.learning_rate),
            self.schedule or usual.schedule,
            float(usual.warmup_fraction if self.warmup_fraction is None else self.warmup_fraction),
            float(usual.weight_decay if self.weight_decay is None else self.weight_decay),
        )


@dataclass(kw_only=True, eq=False, repr=False)
class KimSettings(CnnSettings):
    """The settings of Kim's network."""

    variant: Literal["auto", "rand", "static", "non-static", "multichannel"] = setting(
        "auto",
        "Whether word vectors are pretrained, and whether they train. `auto` is `static` if there "
        "are vectors, else `rand`.",
    )
    vectors: Any = setting(
        None, "A vector file, a gensim-data name or a `KeyedVectors`.", Role.PROTOCOL, external=True
    )
    word2vec: bool = setting(
        True,
        "With no vectors, teacher or variant, learn vectors from any unlabelled texts.",
        Role.PROTOCOL,
    )
    embedding_dim: PositiveInt = setting(
        128, "The length of a word's vector in the `rand` variant, or from `word2vec`."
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
    checkpoint_monitor: Literal["auto"] | Monitor | None = "auto"

    def recipe(self, workload: Workload) -> KimRecipe:
        """Return the usual batch, rate and length of training, for a `workload`."""
        if self.teacher is not None and workload.rows < FEW_ROWS:
            return TAUGHT_FEW_ROWS_RECIPE
        if workload.several_labels:
            return SEVERAL_LABELS_RECIPE
        return KIM_RECIPE if self.teacher is None else TAUGHT_RECIPE

    def batch_size_in_use(self, workload: Workload = USUAL_WORKLOAD) -> int:
        return int(self.batch_size or self.recipe(workload).batch_size)

    def usual_adam(self, workload: Workload) -> RateRecipe:
        return RateRecipe(self.recipe(workload).learning_rate, "linear")

    @property
    def variant_in_use(self) -> str:
        """The variant that `auto` stands for, unless word2vec gives the fit vectors."""
        if self.variant != "auto":
            return self.variant
        return "rand" if self.vectors is None and self.teacher is None else "static"

    @property
    def learns_vectors(self) -> bool:
        """Whether word2vec makes the word vectors, if there are unlabelled texts."""
        has_other_source = self.vectors is not None or self.teacher is not None
        return self.word2vec and self.variant == "auto" and not has_other_source

    @property
    def uses_unlabelled(self) -> bool:
        """Whether a teacher labels such texts, or word2vec reads them."""
        return super().uses_unlabelled or self.learns_vectors

    def checksums(self) -> dict[str, str | None]:
        is_used = self.vectors is not None and self.variant_in_use != "rand"
        vectors = load_vectors(self.vectors).checksum if is_used else None
        return super().checksums() | {"vectors": vectors}

    def check_settings(self) -> None:
        super().check_settings()
        if self.vectors is None and self.teacher is None and self.variant_in_use != "rand":
            raise InputError(
                f"The {self.variant} variant needs pretrained vectors; name a file with "
                "--vectors (vectors= in Python), give a teacher, or use the rand variant."
            )


@dataclass(kw_only=True, eq=False, repr=False)
class CrepeSettings(CnnSettings):
    """The settings of Crepe."""

    if_unrecorded: ClassVar[dict[str, Any]] = {"layout": "paper"}

    layout: Literal["residual", "paper"] = setting(
        "residual", "Bytes, residual sums and maxima over time, or the paper's nine layers."
    )
    size: Literal["small", "large"] = setting(
        "small",
        "128 or 256 filters. The paper's layout has 256 filters and 1,024 dense units, or 1,024 "
        "filters and 2,048 units.",
        Role.NETWORK,
    )
    filters: PositiveInt | None = setting(None, "Filters, in place of the size's.", Role.NETWORK)
    dense_units: PositiveInt | None = setting(
        None, "Units in two hidden layers, which the residual layout otherwise lacks.", Role.NETWORK
    )
    pool_size: PositiveInt = setting(3, "Columns that each pooling merges.", Role.NETWORK)
    alphabet: str | None = setting(
        None, "The characters that are read. `None` is all, or ASCII's in the paper's layout."
    )
    frame_length: PositiveInt = setting(
        1014, "The CNN reads so many of a text's last characters.", Role.NETWORK
    )
    tokenizer: Literal["masked", "normalized", "unicode"] = setting(
        "masked", "How accents, addresses and numbers are read, as for Kim's model."
    )
    dropout: Share = 0.2
    group_by_length: bool = True

    @property
    def stock_network(self) -> str:
        """The layout's name. A user's network reads the paper's frames."""
        return self.kind if self.layout == "paper" or self.has_own_network else self.layout

    def usual_adam(self, workload: Workload) -> RateRecipe:
        # Without residual sums, the layers bear only a lower rate.
        rate = 0.003 if self.stock_network == "residual" else 0.001
        return RateRecipe(rate, "linear", warmup_fraction=0.05)

    @property
    def variant_in_use(self) -> str:
        """Crepe's size, small or large, which is what its paper varies."""
        return self.size
