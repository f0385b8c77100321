"""From a file's labels to a model's classes."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

from crepe_kim.datasets.files.cells import counted, listing
from crepe_kim.datasets.files.label_lists import listed, unprinted
from crepe_kim.datasets.files.labels import ClassName, clean_label, plain_form


class LabelMatcher:
    """Turns a file's labels into a model's classes, by their string form.

    Args:
        classes: The model's classes, which may be strings, numbers or booleans.

    Attributes:
        unseen: How often each label that is not among the classes has been met.

    >>> LabelMatcher([1, 2]).match(["2.0", "1", "3"])
    [2, 1, '3']
    """

    def __init__(self, classes: Iterable[Any]) -> None:
        self.classes = list(classes)
        self.unseen: Counter[str] = Counter()
        self._has_met_lists = False
        self._by_number: dict[tuple[str, ...], bool] = {}
        exact = {str(value): index for index, value in enumerate(self.classes)}
        loose = {_loose_form(form): index for form, index in exact.items()}
        self._index = loose | {clean_label(form): index for form, index in exact.items()} | exact

    def indices(self, labels: Iterable[str]) -> list[int]:
        """Find labels among the classes.

        Args:
            labels: Single labels.

        Returns:
            Positions in `classes`. A label that the model never saw gets -1 and is counted.
        """
        indices = []
        for label in labels:
            if isinstance(label, ClassName) and self._knows_numbers(label.names):
                index = self._find(str(label.number))
            else:
                index = self._find(label)
            if index < 0:
                self.unseen[label] += 1
            indices.append(index)
        return indices

    def match(self, labels: Sequence[str | list[str]]) -> list[Any]:
        """Replace labels with the classes themselves.

        Args:
            labels: A label, or a list of labels, for each row.

        Returns:
            The same shape. A label that the model never saw stays as it is, and is counted.
        """
        return [self._match_row(row) for row in labels]

    @property
    def warnings(self) -> list[str]:
        """A sentence that names the unseen labels, if there were any."""
        if not self.unseen:
            return []
        total = self.unseen.total()
        what = (
            counted(total, "use") + " of"
            if self._has_met_lists
            else counted(total, "row") + " with"
        )
        return [
            f"Counted as errors: {what} a label that the model never saw "
            f"({listing(list(self.unseen))})."
        ]

    def _match_row(self, row: str | list[str]) -> Any:
        if isinstance(row, list):
            self._has_met_lists = True
            return list(dict.fromkeys(self.match(row)))
        [index] = self.indices([row])
        return row if index < 0 else self.classes[index]

    def _find(self, label: str) -> int:
        index = self._index.get(label)
        return self._index.get(plain_form(clean_label(label)), -1) if index is None else index

    def _knows_numbers(self, names: tuple[str, ...]) -> bool:
        """Decided for all the classes at once, since the class named "1" may have the number 0."""
        if names not in self._by_number:
            numbers = sum(self._find(str(number)) >= 0 for number in range(len(names)))
            self._by_number[names] = numbers > sum(self._find(name) >= 0 for name in names)
        return self._by_number[names]


def _loose_form(name: str) -> str:
    """A model may have learnt `['a']`, kept whole, where the file now gives `a`."""
    items = listed(unprinted(name)) or []
    return plain_form(clean_label(items[0] if len(items) == 1 else name))
