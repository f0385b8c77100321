"""The classifiers that a sweep compares, and the names that its table gives them."""

import json
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from sklearn.base import BaseEstimator, clone

from crepe_kim.classifiers.base import TextClassifier
from crepe_kim.classifiers.loading import classifier_class
from crepe_kim.classifiers.presets import PRESETS
from crepe_kim.experiments.estimators import as_classifier
from crepe_kim.experiments.learning_curves import ROWS
from crepe_kim.experiments.tables import listed, shown
from crepe_kim.training.settings.declaration import OWN_ARGUMENT, Role, builtin, declared

Values = Sequence[Any] | Mapping[str, Any]  # of one setting, perhaps by their names
LONGEST_NAME = 30  # characters, for a model that was given none


class Candidate(NamedTuple):
    """A `classifier` with one `value` of the setting, as JSON holds it, and its `name`."""

    classifier: TextClassifier
    value: Any
    name: str


def candidates_of(classifier: TextClassifier, setting: str, given: Values) -> list[Candidate]:
    """Make and check a classifier for each value of a setting.

    Args:
        classifier: It holds the other settings.
        setting: Its name, or "model" or "rows".
        given: Its values, with or without names.

    Returns:
        The candidates, no two of which have one name.
    """
    classifiers = []
    values = []
    for entry in given.values() if isinstance(given, Mapping) else given:
        changed, value = _with_value(classifier, setting, entry)
        changed.check_settings()
        changed.checksums()  # every file is found before the first fit
        classifiers.append(changed)
        values.append(value)

    if isinstance(given, Mapping):
        names = list(map(str, given))
    elif is_whole_model(classifier, setting):
        names = _short_names(classifiers)
    elif setting == "network":
        names = [shown(value or "stock") for value in values]
    else:
        names = list(map(shown, values))

    candidates: dict[str, Candidate] = {}
    for changed, value, name in zip(classifiers, values, names, strict=True):
        while name in candidates:
            name += "+"  # two files or functions may have one name
        candidates[name] = Candidate(changed, value, name)
    return list(candidates.values())


def _short_names(models: list[TextClassifier]) -> list[str]:
    """Name each of the `models` by what sets it apart, or else by its number, to fit in a row."""
    described = [_phrases(model) for model in models]
    names = []
    for number, (kind, *changes) in enumerate(described, 1):
        alike = [set(phrases) for phrases in described if phrases[0] == kind]
        shared = set.intersection(*alike) if len(alike) > 1 else set()
        own = [change for change in changes if change not in shared]
        name = ", ".join([kind, *own])
        if len(name) > LONGEST_NAME:
            name = f"{kind.partition('(')[0]} {number}"  # an estimator's class, without arguments
        names.append(name)
    return names


def _with_value(classifier: TextClassifier, setting: str, value: Any) -> tuple[TextClassifier, Any]:
    """Return the `classifier` with a `value` of the `setting`, and that as JSON holds it."""
    if is_whole_model(classifier, setting):
        model = _model(classifier, value)
        return model, model_name(model)
    as_json = json.loads(json.dumps(builtin(value), default=repr))
    if setting == ROWS:
        return classifier, as_json
    changed = clone(classifier).set_params(**{setting: value})
    return changed, changed.portable_settings().get(setting, as_json)


def is_whole_model(classifier: TextClassifier, name: str) -> bool:
    """Return whether `name` stands for the whole model, and not for a pipeline's step."""
    return name == "model" and "estimator__model" not in classifier.get_params()


def model_name(classifier: TextClassifier, without: str = "") -> str:
    """Name a `classifier` by its nearest preset and its changes, except the setting `without`."""
    return ", ".join(_phrases(classifier, without))


def _phrases(classifier: TextClassifier, without: str = "") -> list[str]:
    """Return the parts of a `classifier`'s name, of which the first is its kind."""
    if classifier.kind not in PRESETS:
        return [classifier.portable_settings()["estimator"]]
    preset, changes = _nearest_preset(classifier)
    changes.pop(without, None)
    for name, value in (changes.pop("network_arguments", None) or {}).items():
        if OWN_ARGUMENT + name != without:
            changes[OWN_ARGUMENT + name] = value
    is_stock = type(classifier) is classifier_class(classifier.kind)
    phrases = [classifier.kind if is_stock else type(classifier).__name__]
    if preset != "default":
        phrases.append(f"preset {preset}")
    return phrases + listed(changes)


def _model(classifier: TextClassifier, model: str | BaseEstimator) -> TextClassifier:
    """Return a `model`. One that is named takes those of the `classifier`'s changes that it has."""
    if not isinstance(model, str):
        return as_classifier(model)
    if model == classifier.kind:
        return classifier
    kind = classifier_class(model)
    if classifier.kind not in PRESETS:
        return kind.from_preset("default")
    preset, changes = _nearest_preset(classifier)
    if preset not in PRESETS[model]:
        preset = "default"
    shared = {name: getattr(classifier, name) for name in changes if name in declared(kind)}
    return kind.from_preset(preset, **shared)


def _nearest_preset(classifier: TextClassifier) -> tuple[str, dict[str, Any]]:
    """Return the preset that the `classifier` is most like, and what it changes in that."""
    changes = {}
    for preset in PRESETS[classifier.kind]:
        changes[preset] = _changes(classifier, classifier.from_preset(preset))
    nearest = min(changes, key=lambda preset: len(changes[preset]))
    return nearest, changes[nearest]


def _changes(classifier: TextClassifier, start: TextClassifier) -> dict[str, Any]:
    """Return the settings that shape the `classifier`'s results and are not those of `start`."""
    usual = start.portable_settings()
    known = declared(classifier)
    return {
        name: value
        for name, value in classifier.portable_settings().items()
        if value != usual[name] and known[name].role is not Role.DISPLAY
    }
