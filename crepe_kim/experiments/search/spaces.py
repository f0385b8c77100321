"""What a search may try: for each setting, a list of values or a range."""

import json
import logging
import math
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any

import keras_tuner
from sklearn.base import clone

from crepe_kim.classifiers.cnn import CnnClassifier, require_cnn
from crepe_kim.errors import InputError
from crepe_kim.models.crepe import shortest_frame
from crepe_kim.storage import StrPath
from crepe_kim.training.settings.declaration import Role, builtin, declared

log = logging.getLogger(__name__)

Params = dict[str, Any]  # values for some settings, by their names

DEFAULT_SPACES: dict[str, dict[str, Any]] = {
    "kim": {
        "filter_widths": [[1, 2], [1, 2, 3], [2, 3, 4], [3, 4, 5], [1, 3, 5, 7]],
        "filters": [64, 128, 256, 400],
        "dropout": [0.1, 0.3, 0.5, 0.6],
        "activation": ["relu", "tanh", "elu"],
        "max_norm": [None, 1.0, 3.0],
        "batch_size": [32, 64, 128],
    },
    "crepe": {
        "filters": [128, 256, 384],
        "dense_units": [256, 512, 1024],
        "pool_size": [2, 3, 4],
        "frame_length": [150, 300, 600, 1014],
        "dropout": [0.1, 0.3, 0.5],
    },
    "residual": {
        "filters": [64, 128, 192],
        "pool_size": [2, 3],
        "dropout": [0.1, 0.2, 0.3, 0.5],
        "batch_size": [32, 64],
    },
}
CREPE_SHAPE = ("layout", "pool_size", "frame_length")


def default_space(classifier: CnnClassifier) -> dict[str, Any]:
    """Give the space that `tune` searches unless it is given another.

    Args:
        classifier: The learning rate ranges around its own, whichever optimiser it has.

    Returns:
        For each setting, a list of values or a range with "min", "max" and "log".

    >>> from crepe_kim import KimClassifier
    >>> default_space(KimClassifier())["dropout"]
    [0.1, 0.3, 0.5, 0.6]
    """
    require_cnn(classifier)
    rate = classifier.rate_recipe().learning_rate
    rates = {"min": rate / 4, "max": rate * 4, "log": True}
    return builtin(DEFAULT_SPACES[classifier.stock_network]) | {"learning_rate": rates}


def read_space(path: StrPath) -> dict[str, Any]:
    """Read a space from TOML, which has no null, so that "none" in a list stands for it."""
    try:
        space = tomllib.loads(Path(path).expanduser().read_text("utf-8-sig"))
    except ValueError as error:
        raise InputError(
            f"{path} is not TOML in UTF-8: {error}. Write lines such as filters = [64, 256]."
        ) from None
    for name, given in space.items():
        if isinstance(given, list):
            space[name] = [None if value == "none" else value for value in given]
    return space


@dataclass(frozen=True)
class Choices:
    """Values of one setting, or of several that depend on each other."""

    options: list[Params]

    def draw(self, hp: keras_tuner.HyperParameters) -> Params:
        """Declare the choice in `hp`, and return the option that `hp` holds."""
        codes = self._codes()
        name = ",".join(self.options[0])
        return self.options[codes.index(hp.Choice(name, codes))]

    def _codes(self) -> list[Any]:
        """Return each option as keras-tuner takes it: numbers or strings of one type, or JSON."""
        rows = [list(option.values()) for option in self.options]
        if len(rows[0]) > 1:
            return [json.dumps(row) for row in rows]
        values = [value for [value] in rows]
        if {type(value) for value in values} in ({int}, {float}, {str}):
            return values
        return [json.dumps(value) for value in values]


@dataclass(frozen=True)
class Range:
    """The values of one setting between two bounds: whole numbers, if both bounds are whole."""

    name: str
    min: float
    max: float
    log: bool = False

    def draw(self, hp: keras_tuner.HyperParameters) -> Params:
        """Declare the range in `hp`, and return the value that `hp` holds."""
        bounds = {"min_value": self.min, "max_value": self.max}
        sampling = "log" if self.log else "linear"
        if isinstance(self.min, int) and isinstance(self.max, int):
            return {self.name: hp.Int(self.name, **bounds, sampling=sampling)}
        drawn = hp.Float(self.name, **bounds, sampling=sampling)
        rounded = float(f"{drawn:.3g}")  # short enough to be typed again
        return {self.name: min(max(rounded, self.min), self.max)}


class Space:
    """A checked space. Every value suits the classifier, and no impossible shape is left in it."""

    def __init__(
        self, classifier: CnnClassifier, space: Mapping[str, Any] | StrPath | None = None
    ) -> None:
        if space is None:
            space = default_space(classifier)
        self.given = builtin(dict(space) if isinstance(space, Mapping) else read_space(space))
        if not self.given:
            raise InputError("The search space is empty; name a setting and its values.")
        dimensions = {name: _dimension(classifier, name, self.given[name]) for name in self.given}
        # A file's path says nothing of what is in it.
        self.checksums = {
            name: _file_checksums(classifier, name, paths)
            for name, paths in self.given.items()
            if name in declared(classifier) and declared(classifier)[name].external
        }
        # The stock Crepe's shape is one dimension, since its settings limit each other.
        shape = []
        has_own_network = "network" in self.given or "network" in classifier.checksums()
        if not has_own_network:
            shape = [dimensions.pop(name) for name in CREPE_SHAPE if name in dimensions]
        self.dimensions = [dimensions[name] for name in sorted(dimensions)]
        if shape:
            self.dimensions.append(_possible_shapes(classifier, shape))

    @property
    def size(self) -> float:
        """The number of its points, which is infinite if it has a range."""
        return math.prod(
            len(dimension.options) if isinstance(dimension, Choices) else math.inf
            for dimension in self.dimensions
        )

    def draw(self, hp: keras_tuner.HyperParameters) -> Params:
        """Declare the space in `hp`, and return the settings that `hp` holds."""
        params: Params = {}
        for dimension in self.dimensions:
            params |= dimension.draw(hp)
        return params


def _file_checksums(classifier: CnnClassifier, name: str, paths: list[Any]) -> list[str | None]:
    candidates = [clone(classifier).set_params(**{name: path}) for path in paths]
    return [candidate.checksums().get(name) for candidate in candidates]


def _dimension(classifier: CnnClassifier, name: str, given: Any) -> Choices | Range:
    """Check the list or range that is `given` for the setting `name`, and return it."""
    setting = declared(classifier).get(name)
    if setting and setting.role in (Role.PROTOCOL, Role.DISPLAY):
        raise InputError(f"{name} is the same for all trials; set it on the classifier (--set).")
    is_range = _is_range(given)
    if not is_range and not (isinstance(given, list) and given):
        raise InputError(
            f"{name} cannot be {given!r:.60} in a search space; give a list of values, or a range "
            "such as {min = 0.001, max = 0.01, log = true}. A range has no other keys, min below "
            "max, and on a log scale min above zero."
        )
    values = [given["min"], given["max"]] if is_range else given
    for value in values:
        clone(classifier).set_params(**{name: value}).check_settings()
        if not isinstance(value, str | int | float | list | dict | None):
            raise InputError(
                f"A search records its values, so {name} takes a file's name as a string, or "
                "'FILE.py:FUNCTION'; to compare functions, use sweep."
            )
    if is_range:
        return Range(name, **given)
    distinct = [value for position, value in enumerate(values) if value not in values[:position]]
    return Choices([{name: value} for value in distinct])


def _is_range(given: Any) -> bool:
    if not isinstance(given, dict) or given.keys() - {"log"} != {"min", "max"}:
        return False
    low = given["min"]
    high = given["max"]
    is_log = given.get("log", False)
    are_numbers = {type(low), type(high)} <= {int, float}
    if not are_numbers or not isinstance(is_log, bool):
        return False
    return low < high and (low > 0 or not is_log)


def _possible_shapes(crepe: CnnClassifier, dimensions: list[Choices | Range]) -> Choices:
    """Join the `dimensions` of Crepe's shape into one, without frames too short to be pooled."""
    lists = [dimension.options for dimension in dimensions if isinstance(dimension, Choices)]
    if len(lists) < len(dimensions):
        raise InputError("pool_size and frame_length cannot be ranges; list their values.")

    def is_possible(shape: Params) -> bool:
        settings = crepe.get_params() | shape
        is_long = settings["frame_length"] >= shortest_frame(settings["pool_size"])
        return is_long or settings["layout"] != "paper"

    shapes: list[Params] = [{}]
    for options in lists:
        shapes = [shape | option for shape, option in product(shapes, options)]
    possible = [shape for shape in shapes if is_possible(shape)]
    if not possible:
        raise InputError("Every frame_length is too short for every pool_size; try longer frames.")
    left_out = len(shapes) - len(possible)
    if left_out:
        log.info(f"Leaving out {left_out} shape(s) whose frame is too short for the pool size.")
    return Choices(possible)
