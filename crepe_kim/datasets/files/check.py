"""What is worth knowing about labelled texts before training on them."""

import unicodedata
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from crepe_kim.datasets.files.cells import count_words, counted, inert, listing

SMALL_CLASS = 5
EXAMPLES = 5


@dataclass(kw_only=True)
class DataCheck:
    """Plain data: `dataclasses.asdict` gives something that JSON can hold."""

    rows: int
    labels: dict[str, int]  # commonest first
    words: dict[str, int]  # a text's length: min, median, p95, max
    characters: dict[str, int]
    empty: int
    duplicates: int  # rows whose text an earlier row has
    conflicts: int  # texts under more than one label
    conflict_examples: list[dict[str, Any]]
    similar_labels: list[list[str]]
    mostly_unique_labels: bool
    overlap: int | None  # test rows whose text is also a training row's
    warnings: list[str]


def check_data(
    texts: Sequence[str], labels: Sequence[Any], *, test_texts: Sequence[str] | None = None
) -> DataCheck:
    counts = Counter(labels)
    codes = {label: code for code, label in enumerate(counts)}
    classes = np.fromiter((codes[label] for label in labels), np.int32, len(labels))
    words = np.fromiter(map(count_words, texts), np.int32, len(texts))
    hashes = _hashes(texts)

    order = np.lexsort((classes, hashes))  # equal texts become neighbours
    same_text = np.diff(hashes[order]) == 0
    contested = np.unique(hashes[order[1:][same_text & (np.diff(classes[order]) != 0)]])
    examples: dict[int, dict[str, Any]] = {}
    for row in np.flatnonzero(np.isin(hashes, contested)).tolist():
        if len(examples) == EXAMPLES:
            break
        if hashes[row] not in examples:
            copies = np.flatnonzero(hashes == hashes[row]).tolist()
            names = sorted({str(labels[copy]) for copy in copies})
            examples[hashes[row]] = {"text": texts[row], "labels": names}

    check = DataCheck(
        rows=len(texts),
        labels={str(label): count for label, count in counts.most_common()},
        words=_spread(words),
        characters=_spread(np.fromiter(map(len, texts), np.int32, len(texts))),
        empty=int((words == 0).sum()),
        duplicates=int(same_text.sum()),
        conflicts=len(contested),
        conflict_examples=list(examples.values()),
        similar_labels=_similar([str(label) for label in counts]),
        mostly_unique_labels=len(texts) >= 10 and len(counts) > 0.8 * len(texts),
        overlap=None if test_texts is None else int(np.isin(_hashes(test_texts), hashes).sum()),
        warnings=[],
    )
    check.warnings = _warnings(check)
    return check


def count_overlap(training_texts: Sequence[str], test_texts: Sequence[str]) -> int:
    return int(np.isin(_hashes(test_texts), _hashes(training_texts)).sum())


def _hashes(texts: Sequence[str]) -> np.ndarray:
    # Eight bytes a text; among a million texts, the chance of a collision is 1 in 37 million.
    return np.fromiter((hash(text.strip()) for text in texts), np.int64, len(texts))


def _spread(lengths: np.ndarray) -> dict[str, int]:
    points = np.percentile(lengths, [0, 50, 95, 100], method="nearest") if len(lengths) else [0] * 4
    return dict(zip(["min", "median", "p95", "max"], map(int, points), strict=True))


def _similar(labels: list[str]) -> list[list[str]]:
    groups = defaultdict(list)
    for label in labels:
        form = unicodedata.normalize("NFKC", label).casefold()
        groups[" ".join(form.split()).rstrip(".")].append(label)
    return [sorted(group) for group in groups.values() if len(group) > 1]


def _warnings(check: DataCheck) -> list[str]:
    found = []
    small = [label for label, count in check.labels.items() if count < SMALL_CLASS]
    if check.mostly_unique_labels:
        found.append(
            f"Nearly every row has its own label ({len(check.labels):,} labels on "
            f"{check.rows:,} rows); name the right column with --label."
        )
    elif len(check.labels) == 1:
        found.append(f"Every row has the label {listing(list(check.labels))}; training needs two.")
    elif small:
        found.append(f"Too few rows (under {SMALL_CLASS}) to learn and score {listing(small)}.")
    found += [
        f"The labels {listing(group)} differ only in case or form, and count as separate classes."
        for group in check.similar_labels[:EXAMPLES]
    ]
    if check.empty:
        found.append(f"Found {counted(check.empty, 'row')} with no text.")
    if check.duplicates:
        found.append(
            f"Found {counted(check.duplicates, 'duplicate row')}, with the text of an earlier "
            "one; copies on both sides of a split flatter the score."
        )
    if check.conflicts:
        example = check.conflict_examples[0]
        found.append(
            f"Found {counted(check.conflicts, 'text')} under more than one label, such as "
            f"'{inert(example['text'], 60)}' under {listing(example['labels'])}."
        )
    if check.overlap:
        found.append(
            f"The training data also holds the text of {counted(check.overlap, 'test row')}, "
            "which flatters the test score."
        )
    return found
