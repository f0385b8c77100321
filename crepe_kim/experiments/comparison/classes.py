"""One name for each class, where two models and the rows spell, merge or rename them."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from crepe_kim.datasets.files import LabelMatcher
from crepe_kim.errors import InputError
from crepe_kim.runtime.predictor import Predictor
from crepe_kim.runtime.tasks import Label
from crepe_kim.wording import listing

ClassMap = Mapping[Label, Label]  # each key is read as its value, in both models and in the rows


class SharedClasses:
    """The names under which an old and a new model's answers are compared.

    Args:
        models: The old model and the new one.
        labels: The labels that the rows have, if any.
        class_map: The classes that were merged or renamed.

    Attributes:
        names: For each model, the shared name of each of its classes.
    """

    def __init__(
        self, models: Sequence[Predictor], labels: Iterable[Label], class_map: ClassMap | None
    ) -> None:
        distinct = list(dict.fromkeys(map(_spelling, labels)))
        old, new = (_spelled_like(model.classes_.tolist(), distinct) for model in models)
        only_new = sorted(set(new) - set(old))
        as_in_old = _spelled_like(only_new, sorted(set(old) - set(new)))
        respelled = dict(zip(only_new, as_in_old, strict=True))
        new = [respelled.get(name, name) for name in new]
        own = (getattr(model.task, "out_of_scope", None) for model in models)
        no_class = [str(label) for label in own if label is not None]

        self._map = _checked(class_map or {}, [*old, *new, *no_class, *distinct])
        self._no_class = LabelMatcher(self.of_row(no_class))
        self.names = [np.array(list(map(self._name, own)), object) for own in (old, new)]
        self._targeted = {
            names[position]
            for model, names in zip(models, self.names, strict=True)
            for position in model.task.targeted
        }

    def of_row(self, labels: Iterable[Label]) -> list[str]:
        """Return the shared names of a row's `labels`, each once."""
        return list(dict.fromkeys(map(self._name, labels)))

    def are_out_of_scope(self, names: Iterable[str]) -> np.ndarray:
        """Tell which of the `names` either model has for texts of no class."""
        return np.array(self._no_class.indices(names)) >= 0

    def are_targeted(self, names: Iterable[str]) -> np.ndarray:
        """Tell which of the `names` has a target precision or recall in either model."""
        return np.array([name in self._targeted for name in names])

    @property
    def difference(self) -> str | None:
        """A sentence on the classes that only one model has and the map does not explain."""
        old, new = (set(names[~self.are_out_of_scope(names)]) for names in self.names)
        kept_apart = {name for name, read_as in self._map.items() if name == read_as}
        clauses = []
        for which, own in ("old", old - new - kept_apart), ("new", new - old - kept_apart):
            if own:
                clauses.append(f"only the {which} one has {listing(sorted(own))}")
        if not clauses:
            return None
        return f"The models' classes differ: {', and '.join(clauses)}."

    def _name(self, label: Label) -> str:
        spelling = _spelling(label)
        return self._map.get(spelling, spelling)


def _spelling(label: Label) -> str:
    """Spell a label. A string is kept as it is, since a file's may carry its class's number."""
    return label if isinstance(label, str) else str(label)


def _spelled_like(classes: list[Label] | list[str], spellings: list[str]) -> list[str]:
    """Spell the `classes`, taking one of the `spellings` where it means one, as "2.0" means 2."""
    spelling_of = dict(zip(LabelMatcher(classes).match(spellings), spellings, strict=True))
    return [spelling_of.get(label, _spelling(label)) for label in classes]


def _checked(class_map: ClassMap, known: list[str]) -> dict[str, str]:
    """Return the `class_map` in the spelling of the `known` names, if it can be followed."""
    if not isinstance(class_map, Mapping):
        raise InputError("class_map must be a dict, such as {'refund': 'billing'}.")
    matcher = LabelMatcher(dict.fromkeys(known))
    sources = matcher.match(list(map(str, class_map.keys())))
    if matcher.unseen:
        raise InputError(
            f"The map names {listing(list(matcher.unseen))}, which neither model nor any row has; "
            "check the spelling."
        )
    targets = matcher.match(list(map(str, class_map.values())))
    names = dict(zip(sources, targets, strict=True))
    chained = [name for name in dict.fromkeys(targets) if names.get(name, name) != name]
    if chained:
        raise InputError(
            f"The map both replaces and gives {listing(chained)}, so a row with that label could "
            "mean either class; map each class straight to a name that stays."
        )
    return names
