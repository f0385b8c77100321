"""One description of each network: its encoder, its builder, its fast form and its NumPy form."""

import logging
import math
import warnings
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, TypeVar

import keras
import numpy as np

from crepe_kim.errors import DataWarning, InputError
from crepe_kim.models.crepe import SIZES, build_crepe, build_residual_crepe
from crepe_kim.models.fast.common import FastForm
from crepe_kim.models.fast.crepe import FastCrepe
from crepe_kim.models.fast.kim import FastKim
from crepe_kim.models.kim import build_kim_cnn
from crepe_kim.runtime.rules import character_steps
from crepe_kim.runtime.tokens import compile_steps
from crepe_kim.text.characters import ByteEncoder, CharacterEncoder
from crepe_kim.text.words import WordEncoder
from crepe_kim.training.cnn.word_vectors import Perturbation, choose_words, word_dropout
from crepe_kim.training.rows.data import TrainingData
from crepe_kim.training.rows.preparation import even_sample
from crepe_kim.training.settings import CnnSettings, CrepeSettings, KimSettings
from crepe_kim.training.settings.declaration import Role, builtin, declared

log = logging.getLogger(__name__)

Arguments = dict[str, Any]  # a builder's, as JSON holds them
Encoder = WordEncoder | CharacterEncoder | ByteEncoder
CrepeEncoder = TypeVar("CrepeEncoder", CharacterEncoder, ByteEncoder)
WORD2VEC_VARIANT = "static"
RESIDUAL_FILTERS = {"small": 128, "large": 256}
MOST_MISSED = 0.5  # of the characters, by a fixed alphabet
CREPE_ROWS = 20_000  # with fewer, the paper's network learns little


@dataclass(frozen=True)
class Inputs:
    """What a network makes of the training texts before it is built."""

    encoder: Encoder
    arguments: Arguments = field(default_factory=dict)  # those that follow from the texts
    start: Arguments = field(default_factory=dict)  # those that only say how the weights start
    resolved: Arguments = field(default_factory=dict)  # settings that were left to a rule
    vectors: dict[str, Any] | None = None  # what is recorded of them
    perturb: Perturbation | None = None


@dataclass(frozen=True, kw_only=True)
class NetworkSpec:
    """A kind of network. A custom one is a stock one with another builder and neither form.

    Attributes:
        name: The stock network's kind in a saved model.
        builder: Makes the uncompiled Keras model, which is the truth that both forms must equal.
        encoder: The class that turns texts into its input.
        arguments: Gives the builder's arguments, as far as the settings tell them.
        inputs: Makes the encoder for some settings and data.
        usual_epochs: The rule for epochs, given the settings and data.
        suits: Says whether a saved encoder fits the saved arguments.
        least_weights: Bounds the size of an unbuilt network, so that a folder cannot ask too much.
        fast_form: What trains in the model's place on a CPU.
        describe: Tells the runtime what it needs of a model to make its NumPy form.
        custom: The name of a user's builder.
    """

    name: str
    builder: Callable[..., keras.Model]
    encoder: type[Encoder]
    arguments: Callable[[Any], Arguments]
    inputs: Callable[[Any, TrainingData], Inputs]
    usual_epochs: Callable[[Any, TrainingData], int]
    suits: Callable[[Any, Arguments], bool]
    least_weights: Callable[[Arguments], int]
    fast_form: type[FastForm] | None
    describe: Callable[[keras.Model], dict[str, Any]] | None
    custom: str | None = None

    def epochs(self, settings: CnnSettings, data: TrainingData) -> int:
        """Return how many epochs a fit on the `data` takes."""
        return int(settings.epochs or self.usual_epochs(settings, data))

    def build(self, arguments: Arguments, **start: Any) -> keras.Model:
        """Return an uncompiled model of these `arguments`, with the first weights of `start`."""
        arguments = arguments | start
        arguments.pop("layout", None)
        shape = arguments.pop("embedding_shape", None)
        if shape:
            arguments.setdefault("embedding_matrix", np.zeros(shape, np.float32))
        return self.builder(**arguments)


def _network_settings(settings: CnnSettings) -> Arguments:
    names = [name for name, entry in declared(settings).items() if entry.role is Role.NETWORK]
    arguments = {name: builtin(getattr(settings, name)) for name in names}
    return arguments | {"dtype": settings.precision}


def _kim_arguments(settings: KimSettings) -> Arguments:
    # Four ids stand in for the vocabulary, which the texts decide.
    words = {"variant": settings.variant_in_use, "embedding_shape": [4, settings.embedding_dim]}
    return _network_settings(settings) | words


def _kim_inputs(settings: KimSettings, data: TrainingData) -> Inputs:
    words = choose_words(settings, data)
    dimension = words.dimension or int(settings.embedding_dim)
    matrix = words.starting_matrix(dimension, data.seed)  # [ids, dimension]
    variant = settings.variant_in_use
    if settings.learns_vectors and words.vectors is not None:
        variant = WORD2VEC_VARIANT
    perturb = None
    if settings.unknown_words == "vector":
        perturb = word_dropout(words.encoder, data)
    return Inputs(
        words.encoder,
        arguments={"variant": variant, "embedding_shape": list(matrix.shape)},
        start={"embedding_matrix": matrix},
        resolved={"variant": variant, "embedding_dim": dimension},
        vectors=words.coverage,
        perturb=perturb,
    )


def _kim_epochs(settings: KimSettings, data: TrainingData) -> int:
    """Return how many epochs it takes to read the rows that the recipe asks for."""
    workload = data.workload(settings)
    rows_in_epoch = workload.rows
    if settings.steps_per_epoch:
        rows_in_epoch = settings.steps_per_epoch * settings.batch_size_in_use(workload)
    return settings.recipe(workload).epochs(rows_in_epoch, len(data.task.classes))


def _kim_weights(arguments: Arguments) -> int:
    ids, dimension = arguments["embedding_shape"]
    filters = arguments["filters"]
    convolutions = dimension * sum(arguments["filter_widths"]) * filters
    return ids * dimension + convolutions + filters * arguments["num_classes"]


def _describe_kim(model: keras.Model) -> dict[str, Any]:
    layers = {layer.name: layer for layer in model.layers}
    convolutions = [layer for layer in model.layers if isinstance(layer, keras.layers.Conv2D)]
    return {
        "channels": [name for name in ("embedding", "frozen_embedding") if name in layers],
        "widths": [layer.kernel_size[0] for layer in convolutions],
        "activation": convolutions[0].activation.__name__,
        "keep_rate": float(layers["keep_rate"].scale) if "keep_rate" in layers else 1.0,
    }


KIM = NetworkSpec(
    name="kim",
    builder=build_kim_cnn,
    encoder=WordEncoder,
    arguments=_kim_arguments,
    inputs=_kim_inputs,
    usual_epochs=_kim_epochs,
    suits=lambda encoder, arguments: encoder.num_ids == arguments["embedding_shape"][0],
    least_weights=_kim_weights,
    fast_form=FastKim,
    describe=_describe_kim,
)


def _encoder_of(kind: type[CrepeEncoder], settings: CrepeSettings) -> CrepeEncoder:
    return kind(
        settings.alphabet,
        frame_length=int(settings.frame_length),
        lowercase=bool(settings.lowercase),
        normalized=settings.tokenizer != "unicode",
        masked=settings.tokenizer == "masked",
    )


def _check_reading(encoder: CharacterEncoder | ByteEncoder, texts: list[str]) -> None:
    """Refuse `texts` that the alphabet mostly misses, and say how many the frame cuts."""
    if encoder.alphabet is not None:
        options = encoder.get_config() | {"steps": None}  # its own steps may blank what is missed
        spell = compile_steps(character_steps(options))
        sample = (spell(text[-encoder.frame_length :]) for text in even_sample(texts))
        words = " ".join(sample).split()
        counts = Counter("".join(words))
        missed = sum(counts[letter] for letter in counts.keys() - set(encoder.alphabet))
        if missed > MOST_MISSED * counts.total():
            raise InputError(
                f"Crepe's alphabet lacks {missed / counts.total():.0%} of the texts' characters; "
                "set alphabet to their script's, or use the residual layout without an alphabet."
            )
    longer = sum(len(text) > encoder.frame_length for text in texts)
    if longer:
        log.info(
            f"The CNN reads the last {encoder.frame_length:,} characters of {longer:,} text(s)."
        )


def _crepe_widths(arguments: Arguments) -> dict[str, int]:
    size = SIZES[arguments["size"]]
    return {name: arguments[name] or getattr(size, name) for name in ("filters", "dense_units")}


def _crepe_arguments(settings: CrepeSettings) -> Arguments:
    alphabet = _encoder_of(CharacterEncoder, settings).alphabet
    return _network_settings(settings) | {"alphabet_size": len(alphabet)}


def _crepe_inputs(settings: CrepeSettings, data: TrainingData) -> Inputs:
    texts = data.train.texts
    encoder = _encoder_of(CharacterEncoder, settings)
    _check_reading(encoder, texts)
    if len(texts) < CREPE_ROWS:
        warnings.warn(
            f"Crepe needs tens of thousands of rows in the paper's layout, and has {len(texts):,}; "
            "its residual layout or Kim's model will do better.",
            DataWarning,
            stacklevel=2,
        )
    resolved = _crepe_widths(_crepe_arguments(settings)) | {"alphabet": encoder.alphabet}
    return Inputs(encoder, resolved=resolved)


def _crepe_suits(encoder: CharacterEncoder, arguments: Arguments) -> bool:
    shape = arguments["frame_length"], arguments["alphabet_size"]
    return shape == (encoder.frame_length, len(encoder.alphabet))


def _crepe_weights(arguments: Arguments) -> int:
    widths = _crepe_widths(arguments)
    filters = widths["filters"]
    units = widths["dense_units"]
    # Three poolings shorten the frame, and the convolutions take under 30 more columns off it.
    columns = max(arguments["frame_length"] // arguments["pool_size"] ** 3 - 30, 1)
    # The first kernel is 7 wide, and the other five are 19 wide together.
    convolutions = filters * (7 * arguments["alphabet_size"] + 19 * filters)
    return convolutions + units * (columns * filters + units + arguments["num_classes"])


def _describe_crepe(model: keras.Model) -> dict[str, Any]:
    layers = {layer.name: layer for layer in model.layers}
    count = sum(isinstance(layer, keras.layers.Conv1D) for layer in model.layers)
    sizes = []  # after each convolution
    for number in range(1, count + 1):
        pool = layers.get(f"pool_{number}")
        sizes.append(1 if pool is None else pool.pool_size[0])
    return {"pool_sizes": sizes}


CREPE = NetworkSpec(
    name="crepe",
    builder=build_crepe,
    encoder=CharacterEncoder,
    arguments=_crepe_arguments,
    inputs=_crepe_inputs,
    usual_epochs=lambda settings, data: 20,
    suits=_crepe_suits,
    least_weights=_crepe_weights,
    fast_form=FastCrepe,
    describe=_describe_crepe,
)


def _residual_arguments(settings: CrepeSettings) -> Arguments:
    arguments = _network_settings(settings)
    filters = arguments["filters"] or RESIDUAL_FILTERS[settings.size]
    del arguments["size"], arguments["frame_length"]
    return arguments | {"layout": "residual", "filters": filters}


def _residual_inputs(settings: CrepeSettings, data: TrainingData) -> Inputs:
    encoder = _encoder_of(ByteEncoder, settings)
    _check_reading(encoder, data.train.texts)
    return Inputs(encoder, resolved={"filters": _residual_arguments(settings)["filters"]})


def _residual_epochs(settings: CrepeSettings, data: TrainingData) -> int:
    """Take half the epochs for four times the text."""
    frames = (text[-settings.frame_length :] for text in data.texts_to_learn)
    total_bytes = sum(len(frame.encode(errors="replace")) for frame in frames)
    epochs = round(15_000 / math.sqrt(total_bytes + 1))
    return min(max(epochs, 8), 30)


def _residual_weights(arguments: Arguments) -> int:
    filters = arguments["filters"]
    units = arguments["dense_units"] or 0
    features = units or filters  # the least that the output layer reads
    return 19 * filters**2 + units**2 + features * arguments["num_classes"]


RESIDUAL = NetworkSpec(
    name="residual",
    builder=build_residual_crepe,
    encoder=ByteEncoder,
    arguments=_residual_arguments,
    inputs=_residual_inputs,
    usual_epochs=_residual_epochs,
    suits=lambda encoder, arguments: 1 <= arguments["pool_size"] <= 1_000,
    least_weights=_residual_weights,
    fast_form=None,
    describe=_describe_crepe,
)

SPECS = {spec.name: spec for spec in (KIM, CREPE, RESIDUAL)}


def stock_spec(model: str, arguments: Arguments) -> NetworkSpec:
    """Return the description of the network that a `model` of these `arguments` has."""
    return SPECS[arguments.get("layout", model)]
