"""Labels as a file spells them, and as a model knows them."""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from typing import Any

from crepe_kim.datasets.files.cells import NUMBER, cell_text, counted, listing
from crepe_kim.errors import InputError

_WHOLE_NUMBER = re.compile(r"(-?\d+)\.0+")
_QUOTED_LIST = re.compile(r"""\[(['"]).*\1, ?['"].*\]""")


def clean_label(cell: object) -> str:
    """Trimmed, with accents composed, so that labels that look the same are the same."""
    return unicodedata.normalize("NFC", cell_text(cell).strip())


def plain_form(label: str) -> str:
    """What is left of a label after a spreadsheet's respelling: `1.0` is `1`, `TRUE` is `True`."""
    if label.lower() in ("true", "false"):
        return label.capitalize()
    whole = _WHOLE_NUMBER.fullmatch(label)
    return whole[1] if whole else label


def several_labels(where: str, labels: Sequence[object]) -> InputError:
    return InputError(
        f"{where} has several labels ({listing(labels)}), and only one label a row is supported; "
        "keep one, or train a classifier for each label."
    )


def joined_labels(label: str, all_labels: Collection[str]) -> list[str]:
    """The parts of a label such as `a|b` or `['a', 'b']`, if it is really several; else none."""
    if _QUOTED_LIST.fullmatch(label):
        return [part.strip(" '\"") for part in label[1:-1].split(",")]
    parts = [part.strip() for part in re.split("[,;|]", label)]
    is_several = parts[1:] and not NUMBER.fullmatch(label) and all(p in all_labels for p in parts)
    return parts if is_several else []


class LabelMatcher:
    """Turns a file's labels into a model's classes, which may be strings, numbers or booleans."""

    def __init__(self, classes: Iterable[Any]) -> None:
        self.classes = list(classes)
        self.unseen: Counter[str] = Counter()
        exact = {clean_label(str(value)): index for index, value in enumerate(self.classes)}
        self._index = {plain_form(form): index for form, index in exact.items()} | exact

    def indices(self, labels: Iterable[str]) -> list[int]:
        """Positions in `classes`. A label that the model never saw gets -1 and is counted."""
        indices = []
        for label in labels:
            index = self._index.get(label)
            if index is None:
                index = self._index.get(plain_form(clean_label(label)), -1)
            if index < 0:
                self.unseen[label] += 1
            indices.append(index)
        return indices

    def match(self, labels: Sequence[str]) -> list[Any]:
        """The classes themselves. A label that the model never saw stays as it is."""
        pairs = zip(labels, self.indices(labels), strict=True)
        return [label if index < 0 else self.classes[index] for label, index in pairs]

    @property
    def warnings(self) -> list[str]:
        if not self.unseen:
            return []
        return [
            f"Counted as errors: {counted(self.unseen.total(), 'row')} with a label that the "
            f"model never saw ({listing(list(self.unseen))})."
        ]
