"""Check labelled texts for what is worth knowing before training on them."""

import shlex
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain, combinations
from typing import Any

import numpy as np

from crepe_kim.datasets.files.cells import count_words
from crepe_kim.runtime.fingerprints import digests
from crepe_kim.runtime.texts import normalize, plain_spelling
from crepe_kim.wording import counted, listing, printable

SMALL_CLASS = 5
EXAMPLES = 5
COMMON_PAIRS = 10
MOST_PAIRED = 50  # of a row's labels, since pairs grow with the square


@dataclass(kw_only=True)
class DataCheck:
    """Hold what `check_data` found. `dataclasses.asdict` gives something that JSON can hold.

    Attributes:
        labels: How many rows have each label, the commonest first.
        words: The texts' length in words, as `min`, `median`, `p95` and `max`.
        characters: The same in characters.
        empty: How many texts are blank.
        duplicates: How many rows have the text of an earlier row.
        conflicts: How many texts are labelled in more than one way.
        similar_labels: Groups of labels that differ only in case or form.
        mostly_unique_labels: Whether the labels look like ids.
        warnings: A sentence for each doubt.
        rare_labels: The labels that have under five rows.
        labels_per_row: With several labels, how many rows have 0, 1, 2 and so on.
        common_pairs: With several labels, the `labels` that share most `rows`.
    """

    rows: int
    labels: dict[str, int]
    words: dict[str, int]
    characters: dict[str, int]
    empty: int
    duplicates: int
    conflicts: int
    conflict_examples: list[dict[str, Any]]
    similar_labels: list[list[str]]
    mostly_unique_labels: bool
    warnings: list[str] = field(default_factory=list)
    rare_labels: list[str] = field(default_factory=list)
    labels_per_row: dict[int, int] = field(default_factory=dict)
    common_pairs: list[dict[str, Any]] = field(default_factory=list)


def check_data(
    texts: Sequence[str], labels: Sequence[Any] | None, *, has_target: bool = False
) -> DataCheck:
    """Count the labels, and look for what would spoil training or flatter a score.

    Args:
        texts: The training texts.
        labels: A label, or a list of labels, for each text; or None to check the texts alone.
        has_target: Whether training has a target for a class, so that none need be advised.

    Returns:
        The counts, and a warning for each doubt.

    >>> check_data(["Late", "Late ", "Broken"], ["delivery", "billing", "quality"]).conflicts
    1
    """
    first = None if labels is None else next(iter(labels), None)
    is_several = isinstance(first, list | tuple | set | frozenset)
    answers: list[Any]  # for each row, its label or the tuple of its labels
    counts: Counter[Any] = Counter()
    if labels is None:
        answers = [None] * len(texts)
    elif is_several:
        answers = [tuple(sorted(set(map(str, row)))) for row in labels]
        counts = Counter(chain.from_iterable(answers))
    else:
        answers = list(labels)
        counts = Counter(answers)
    is_mostly_unique = len(texts) >= 10 and len(counts) > 0.8 * max(counts.total(), len(texts))

    words = np.fromiter(map(count_words, texts), np.int32, len(texts))
    prints = digests(map(plain_spelling, texts))
    duplicates, contested = _repeats(prints, answers)
    check = DataCheck(
        rows=len(texts),
        labels={str(label): count for label, count in counts.most_common()},
        words=_spread(words),
        characters=_spread(np.fromiter(map(len, texts), np.int32, len(texts))),
        empty=int((words == 0).sum()),
        duplicates=duplicates,
        conflicts=len(contested),
        conflict_examples=_conflict_examples(texts, answers, prints, contested),
        similar_labels=_similar([str(label) for label in counts]),
        mostly_unique_labels=is_mostly_unique,
    )
    check.rare_labels = [label for label, count in check.labels.items() if count < SMALL_CLASS]
    if is_several:
        check.labels_per_row = dict(sorted(Counter(map(len, answers)).items()))
        pairs: Counter[tuple[str, str]] = Counter()
        for row in answers:
            pairs.update(combinations(row[:MOST_PAIRED], 2))
        commonest = pairs.most_common(COMMON_PAIRS)
        check.common_pairs = [{"labels": list(pair), "rows": rows} for pair, rows in commonest]
    check.warnings = list(_warnings(check, has_target))
    return check


def _repeats(prints: np.ndarray, answers: list[Any]) -> tuple[int, np.ndarray]:
    """Count the rows that repeat a text, and fingerprint the texts whose labels differ."""
    codes = {answer: code for code, answer in enumerate(dict.fromkeys(answers))}
    classes = np.fromiter((codes[answer] for answer in answers), np.int32, len(answers))
    order = np.lexsort((classes, prints))  # equal texts become neighbours
    same_text = np.diff(prints[order]) == 0  # [rows - 1], each against the one before it
    other_label = np.diff(classes[order]) != 0
    contested = np.unique(prints[order][1:][same_text & other_label])
    return int(same_text.sum()), contested


def _conflict_examples(
    texts: Sequence[str], answers: list[Any], prints: np.ndarray, contested: np.ndarray
) -> list[dict[str, Any]]:
    """Return the first few `contested` texts, each with the labels that its copies have."""

    def named(answer: object) -> str:
        if not isinstance(answer, tuple):
            return str(answer)
        return ", ".join(answer) if answer else "no label"

    in_file_order = dict.fromkeys(prints[np.isin(prints, contested)].tolist())
    examples = []
    for fingerprint in list(in_file_order)[:EXAMPLES]:
        copies = np.flatnonzero(prints == fingerprint).tolist()
        names = sorted({named(answers[copy]) for copy in copies})
        examples.append({"text": texts[copies[0]], "labels": names})
    return examples


def _spread(lengths: np.ndarray) -> dict[str, int]:
    points = np.percentile(lengths, [0, 50, 95, 100], method="nearest") if len(lengths) else [0] * 4
    return dict(zip(["min", "median", "p95", "max"], map(int, points), strict=True))


def _similar(labels: list[str]) -> list[list[str]]:
    """Group the labels that differ only in case, spacing, width or a final full stop."""
    groups = defaultdict(list)
    for label in labels:
        form = normalize(label, "NFKC").casefold()
        groups[" ".join(form.split()).rstrip(".")].append(label)
    return [sorted(group) for group in groups.values() if len(group) > 1]


def _minority_class(check: DataCheck) -> str | None:
    """Return the smallest class that can be learned, if a large class has five times its rows."""
    counts = {label: rows for label, rows in check.labels.items() if rows >= SMALL_CLASS}
    if not counts or check.labels_per_row:
        return None
    smallest = min(counts, key=counts.__getitem__)
    most = max(counts.values())
    return smallest if 5 * counts[smallest] <= most and 5 * most >= check.rows else None


def _warnings(check: DataCheck, has_target: bool) -> Iterator[str]:
    if check.mostly_unique_labels:
        yield (
            f"Nearly every row has its own label ({len(check.labels):,} labels on "
            f"{check.rows:,} rows); name the right column with --label."
        )
    elif len(check.labels) == 1:
        rows = "The file has only" if check.labels_per_row else "Every row has"
        yield f"{rows} the label {listing(list(check.labels))}; training needs two."
    elif check.rare_labels:
        yield (
            f"Too few rows (under {SMALL_CLASS}) to learn and score {listing(check.rare_labels)} "
            "reliably; add more if you can."
        )
    for group in map(listing, check.similar_labels[:EXAMPLES]):
        yield f"The labels {group} differ only in case or form, and count as separate classes."
    label = _minority_class(check)
    if label and not has_target:
        target = shlex.quote(f"{printable(label)}=0.9")
        yield (
            f"The class {listing([label])} is rare, with {check.labels[label]:,} of {check.rows:,} "
            "rows, so a model can score well and still miss it. To catch it, train with "
            f"--target-recall {target}, --target-precision {target} or --set class_weight=balanced."
        )
    if check.empty:
        yield f"Found {counted(check.empty, 'row')} with no text."
    if check.duplicates:
        yield f"Found {counted(check.duplicates, 'duplicate row')}, with an earlier one's text."
    if check.conflicts:
        example = check.conflict_examples[0]
        labels = "set of labels" if check.labels_per_row else "label"
        yield (
            f"Found {counted(check.conflicts, 'text')} under more than one {labels}, such as "
            f"'{printable(example['text'], 60)}' under {listing(example['labels'])}."
        )
