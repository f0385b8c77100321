"""The classifiers that a sweep compares, and the names that its table gives them."""

import json
from collections.abc import Sequence
from typing import Any

from sklearn.base import BaseEstimator, clone

from crepe_kim.classifiers.base import TextClassifier
from crepe_kim.classifiers.loading import classifier_class
from crepe_kim.classifiers.presets import PRESETS
from crepe_kim.experiments.estimators import as_classifier
from crepe_kim.experiments.tables import listed, shown
from crepe_kim.training.settings.declaration import Role, builtin, declared


def candidates_of(
    classifier: TextClassifier, name: str, given: Sequence[Any]
) -> tuple[dict[str, TextClassifier], dict[str, Any]]:
    """Make and check a classifier for each value of a setting.

    Args:
        classifier: It holds the other settings.
        name: The setting, or "model".
        given: Its values.

    Returns:
        The classifiers, and the values as JSON holds them. Both are keyed by NAME=VALUE.
    """
    candidates = {}
    values = {}
    for value in given:
        if is_whole_model(classifier, name):
            candidate = _model(classifier, value)
            value = model_name(candidate)
        else:
            candidate = clone(classifier).set_params(**{name: value})
            as_json = json.loads(json.dumps(builtin(value), default=repr))
            value = candidate.portable_settings().get(name, as_json)
        candidate.check_settings()
        candidate.checksums()  # every file is found before the first fit
        while f"{name}={shown(value)}" in candidates:
            value = f"{shown(value)}+"  # two files or functions may have one name
        title = f"{name}={shown(value)}"
        candidates[title] = candidate
        values[title] = value
    return candidates, values


def is_whole_model(classifier: TextClassifier, name: str) -> bool:
    """Return whether `name` stands for the whole model, and not for a pipeline's step."""
    return name == "model" and "estimator__model" not in classifier.get_params()


def model_name(classifier: TextClassifier, without: str = "") -> str:
    """Name a `classifier` by its nearest preset and its changes, except the setting `without`."""
    if classifier.kind not in PRESETS:
        return classifier.portable_settings()["estimator"]
    preset, changes = _nearest_preset(classifier)
    changes.pop(without, None)
    is_stock = type(classifier) is classifier_class(classifier.kind)
    phrases = [classifier.kind if is_stock else type(classifier).__name__]
    if preset != "default":
        phrases.append(f"preset {preset}")
    return ", ".join(phrases + listed(changes))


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
