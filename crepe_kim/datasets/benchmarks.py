"""The two papers' benchmarks, by name, and a user's own."""

import hashlib
import json
import logging
import warnings
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple, Self

from crepe_kim.datasets import catalogue
from crepe_kim.datasets.downloads import Download, fetch
from crepe_kim.datasets.files import LabelMatcher, ReadOptions, read_labelled
from crepe_kim.datasets.sentences import Row, read_lines, read_questions, read_trees
from crepe_kim.datasets.zhang import read_zhang
from crepe_kim.errors import DataWarning, InputError, require_choice
from crepe_kim.storage import StrPath, sha256

log = logging.getLogger(__name__)

_CLASS_OF_FILE = {
    "mr": {"rt-polarity.pos": "positive", "rt-polarity.neg": "negative"},
    "subj": {"subj.subjective": "subjective", "subj.objective": "objective"},
    "cr": {"custrev.pos": "positive", "custrev.neg": "negative"},
    "mpqa": {"mpqa.pos": "positive", "mpqa.neg": "negative"},
}
_SST_CLASSES = {
    "sst1": {
        "0": "very negative", "1": "negative", "2": "neutral", "3": "positive", "4": "very positive"
    },
    "sst2": {"0": "negative", "1": "negative", "3": "positive", "4": "positive"},
}  # fmt: skip
_TREC_CLASSES = {
    "ABBR": "abbreviation",
    "DESC": "description",
    "ENTY": "entity",
    "HUM": "human",
    "LOC": "location",
    "NUM": "number",
}


class _ZhangCorpus(NamedTuple):
    train_rows: int
    test_rows: int
    classes: tuple[str, ...]  # in the order of their numbers


_POLARITY = ("negative", "positive")
_STARS = ("1 star", "2 stars", "3 stars", "4 stars", "5 stars")
_SOGOU = ("sports", "finance", "entertainment", "automobile", "technology")
_DBPEDIA = (
    "Company", "EducationalInstitution", "Artist", "Athlete", "OfficeHolder",
    "MeanOfTransportation", "Building", "NaturalPlace", "Village", "Animal", "Plant", "Album",
    "Film", "WrittenWork",
)  # fmt: skip
_YAHOO = (
    "Society & Culture", "Science & Mathematics", "Health", "Education & Reference",
    "Computers & Internet", "Sports", "Business & Finance", "Entertainment & Music",
    "Family & Relationships", "Politics & Government",
)  # fmt: skip
_ZHANG = {
    "ag_news": _ZhangCorpus(120_000, 7_600, ("World", "Sports", "Business", "Sci/Tech")),
    "sogou_news": _ZhangCorpus(450_000, 60_000, _SOGOU),
    "dbpedia": _ZhangCorpus(560_000, 70_000, _DBPEDIA),
    "yelp_review_polarity": _ZhangCorpus(560_000, 38_000, _POLARITY),
    "yelp_review_full": _ZhangCorpus(650_000, 50_000, _STARS),
    "yahoo_answers": _ZhangCorpus(1_400_000, 60_000, _YAHOO),
    "amazon_review_full": _ZhangCorpus(3_000_000, 650_000, _STARS),
    "amazon_review_polarity": _ZhangCorpus(3_600_000, 400_000, _POLARITY),
}

KIM_BENCHMARKS = ("mr", "sst1", "sst2", "subj", "trec", "cr", "mpqa")
ZHANG_BENCHMARKS = tuple(_ZHANG)


class Split(NamedTuple):
    """Some texts, and the label or list of labels of each."""

    texts: list[str]
    labels: list[Any]

    def checksum(self) -> str:
        """Return a SHA-256 of the rows, in their order."""
        digest = hashlib.sha256()
        for row in zip(self.texts, self.labels, strict=True):
            digest.update(json.dumps(row, default=str).encode())
        return digest.hexdigest()


@dataclass(frozen=True)
class Benchmark:
    """Rows to train and to test on. `load_benchmark`, `from_files` and `from_rows` make one.

    Attributes:
        name: What tables call it.
        train: The training rows, or all rows where there is no `test`.
        validation: The rows that choose the epoch, if the benchmark sets some apart.
        test: The test rows, or None where the protocol is ten-fold cross-validation.
        checksums: The SHA-256 of each file that was read, or of each part of your own rows.
        substitute: The name of the file that stood in for the official training file.
    """

    name: str
    train: Split = field(repr=False)
    validation: Split | None = field(repr=False)
    test: Split | None = field(repr=False)
    checksums: dict[str, str]
    substitute: str | None

    @classmethod
    def from_rows(
        cls,
        name: str,
        train: tuple[Sequence[str], Sequence[Any]],
        test: tuple[Sequence[str], Sequence[Any]] | None = None,
    ) -> Self:
        """Make a benchmark of your own rows.

        Args:
            name: What tables call it. A paper's name gets "-own" after it.
            train: Texts, and the label or list of labels of each.
            test: The same for the test rows. Without them, ten folds are used.

        Returns:
            A benchmark for `replicate`.

        >>> Benchmark.from_rows("mine", (["Late again", "Thank you"], ["bad", "good"])).name
        'mine'
        """
        parts = {"train": Split(*map(list, train))}
        if test is not None:
            parts["test"] = Split(*map(list, test))
        if any(len(texts) != len(labels) for texts, labels in parts.values()):
            raise InputError("A benchmark needs a label, or a list of labels, for each text.")
        checksums = {f"{part} rows": rows.checksum() for part, rows in parts.items()}
        if name in KIM_BENCHMARKS + ZHANG_BENCHMARKS:
            name += "-own"
        return cls(name, parts["train"], None, parts.get("test"), checksums, None)

    @classmethod
    def from_files(
        cls, train: StrPath, test: StrPath | None = None, options: ReadOptions | None = None
    ) -> Self:
        """Make a benchmark of your own files, named after the first.

        Args:
            train: A labelled file, in any format that `read_labelled` reads.
            test: A file of test rows. Without one, ten folds are used.
            options: What cannot be found from the files.

        Returns:
            A benchmark for `replicate`.
        """
        first = read_labelled(train, options)
        files = [first]
        doubts = list(first.reading.warnings)
        if test is not None:
            held = read_labelled(test, options, trained_on=first.reading.trained_on)
            files.append(held)
            matcher = LabelMatcher(first.classes)
            held.labels = matcher.match(held.labels)
            doubts += [*held.reading.warnings, *matcher.warnings]
        for file in files:
            log.info(file.reading.describe())
        for doubt in doubts:
            warnings.warn(doubt, DataWarning, stacklevel=2)
        rows = [(file.texts, file.labels) for file in files]
        return cls.from_rows(Path(train).absolute().name, *rows)


_Splits = tuple[Split, Split | None, Split | None]  # training, validation and test


def load_benchmark(name: str, *, train_file: StrPath | None = None) -> Benchmark:
    """Read one of the papers' benchmarks, downloading the files that the data folder lacks.

    Args:
        name: Such as "mr", "trec" or "ag_news"; docs/data.md lists them.
        train_file: Replaces the official training file, and has its format. For the benchmarks
            that keep a file for each class (mr, subj, cr, mpqa), a folder that holds those files.

    Returns:
        The benchmark, whose `train`, `validation` and `test` each hold texts and labels.
    """
    require_choice("The benchmark", name, KIM_BENCHMARKS + ZHANG_BENCHMARKS)
    files = _Files(None if train_file is None else Path(train_file).expanduser().absolute())
    if name in _CLASS_OF_FILE:
        splits = _load_class_files(name, files)
    elif name in _SST_CLASSES:
        splits = _load_sst(name, files)
    elif name == "trec":
        splits = _load_trec(files)
    else:
        splits = _load_zhang(name, files)
    if not splits[0].texts:
        raise InputError(f"{train_file} has no training rows; give a file in {name}'s format.")
    substitute = files.substitute.name if files.substitute else None
    return Benchmark(name, *splits, files.checksums, substitute)


@dataclass
class _Files:
    """Finds a benchmark's files, and notes the checksum of each."""

    substitute: Path | None
    checksums: dict[str, str] = field(default_factory=dict)

    def official(self, folder: str, name: str, download: Download) -> Path:
        """Return the path of a published file, downloading it if need be."""
        path = fetch(folder, name, download)
        key = f"{folder}/{name}" if name in self.checksums else name  # a substitute's namesake
        self.checksums[key] = sha256(path)
        return path

    def training(self, folder: str, name: str, download: Download) -> Path:
        """Return the user's substitute for the training file, or else the published one."""
        if self.substitute:
            return self.given(self.substitute)
        return self.official(folder, name, download)

    def given(self, path: Path) -> Path:
        """Note the checksum of a file of the user's, and return its path."""
        try:
            self.checksums[path.name] = sha256(path)
        except OSError as error:
            raise InputError(f"Cannot read {path} ({error.strerror}); check the path.") from error
        return path


def _load_class_files(name: str, files: _Files) -> _Splits:
    if files.substitute and not files.substitute.is_dir():
        expected = " and ".join(_CLASS_OF_FILE[name])
        raise InputError(f"{name} has a file for each class; give a folder that holds {expected}.")
    train = Split([], [])
    for file_name, label in _CLASS_OF_FILE[name].items():
        if files.substitute:
            path = files.given(files.substitute / file_name)
        else:
            path = files.official(name, file_name, catalogue.SENTENCE_FILES[file_name])
        texts = read_lines(path)
        train.texts.extend(texts)
        train.labels.extend([label] * len(texts))
    return train, None, None


def _load_sst(name: str, files: _Files) -> _Splits:
    classes = _SST_CLASSES[name]

    def split(rows: Iterable[Row], path: Path) -> Split:
        return _named((row for row in rows if row[1] in classes), classes, path)

    def sentences(file_name: str) -> Split:
        path = files.official("sst", file_name, catalogue.SST)
        return split((tree[-1] for tree in read_trees(path)), path)

    path = files.training("sst", "train.txt", catalogue.SST)
    phrases = dict.fromkeys(chain.from_iterable(read_trees(path)))  # each one once
    return split(phrases, path), sentences("dev.txt"), sentences("test.txt")


def _load_trec(files: _Files) -> _Splits:
    path = files.training("trec", "TREC.train", catalogue.SENTENCE_FILES["TREC.train"])
    train = _named(read_questions(path), _TREC_CLASSES, path)
    path = files.official("trec", "TREC.test", catalogue.SENTENCE_FILES["TREC.test"])
    return train, None, _named(read_questions(path), _TREC_CLASSES, path)


def _load_zhang(name: str, files: _Files) -> _Splits:
    corpus = _ZHANG[name]
    classes = {str(number): label for number, label in enumerate(corpus.classes, 1)}

    def read(path: Path, published_rows: int) -> Split:
        texts, numbers = read_zhang(path)
        # Only the archives have published checksums, so a cut-off file is caught by its length.
        if path != files.substitute and len(texts) != published_rows:
            raise InputError(
                f"{path} has {len(texts):,} rows, not the published {published_rows:,}; "
                "delete it, and it will be downloaded again."
            )
        return _named(zip(texts, numbers, strict=True), classes, path)

    path = files.training(name, "train.csv", catalogue.zhang_download(name, "train.csv"))
    train = read(path, corpus.train_rows)
    path = files.official(name, "test.csv", catalogue.zhang_download(name, "test.csv"))
    return train, None, read(path, corpus.test_rows)


def _named(rows: Iterable[Row], classes: Mapping[str, str], path: Path) -> Split:
    """Replace each row's class, as its file writes it, with the class's name."""
    split = Split([], [])
    for text, code in rows:
        if code not in classes:
            raise InputError(f"{path} has the class {code!r}; use only {', '.join(classes)}.")
        split.texts.append(text)
        split.labels.append(classes[code])
    return split
