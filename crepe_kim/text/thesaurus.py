"""Zhang, Zhao and LeCun's augmentation: a few words give way to synonyms from a MyThes file."""

import codecs
import re
import sys
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import Self

import numpy as np

from crepe_kim.errors import InputError
from crepe_kim.storage import StrPath

DEBIAN_THESAURUS = Path("/usr/share/mythes/th_en_US_v2.dat")  # from the package mythes-en-us

_WORD = re.compile(r"\w+(?:['’-]\w+)*")
_NOTE = re.compile(r"\([^()]*\)|\[[^][]*\]|\{[^{}]*\}")
_ANTONYM = re.compile(r"[(\[{][^)\]}]*\bant[oóô]n[iy]m", re.IGNORECASE)
_RATIO = 0.5  # the paper's p and q


@dataclass(frozen=True)
class Thesaurus:
    """Synonyms for augmenting texts. `Thesaurus.read` makes one from a file.

    Args:
        synonyms: Each lower-case word's synonyms, the closest first.

    >>> Thesaurus({"film": ["movie"]}).augment("A good film", np.random.default_rng(0))
    'A good movie'
    """

    synonyms: Mapping[str, Sequence[str]] = field(repr=False)

    @classmethod
    def read(cls, path: StrPath) -> Self:
        """Read a thesaurus of LibreOffice's, without its antonyms and its notes in brackets.

        Args:
            path: A MyThes `.dat` file, whose first line names its encoding.

        Returns:
            The thesaurus.
        """
        try:
            synonyms = _read_synonyms(Path(path).expanduser())
        except OSError as error:
            raise InputError(
                f"Cannot read the thesaurus {path} ({error.strerror}); give a MyThes .dat file, "
                f"such as {DEBIAN_THESAURUS} from Debian's package mythes-en-us."
            ) from error
        except (LookupError, ValueError) as error:
            raise InputError(
                f"{path} is not a whole MyThes thesaurus; "
                "give its .dat file, in the encoding that its first line names."
            ) from error
        return cls(synonyms)

    def augment(self, text: str, rng: np.random.Generator) -> str:
        """Replace r words, each by its synonym of rank s, with P(r) ∝ 0.5^r and P(s) ∝ 0.5^s.

        Both count from 0, so about half of all texts come back as they are.

        Args:
            text: Any text.
            rng: The source of the random choices.

        Returns:
            The text with its replacements.
        """
        words = [word for word in _WORD.finditer(text) if word[0].lower() in self.synonyms]
        count = _geometric(len(words) + 1, rng)
        # From the end, so that the positions still to come stay valid.
        for index in sorted(rng.choice(len(words), count, replace=False), reverse=True):
            word = words[index]
            ranked = self.synonyms[word[0].lower()]
            synonym = ranked[_geometric(len(ranked), rng)]
            if word[0][0].isupper():
                synonym = synonym[0].upper() + synonym[1:]
            text = text[: word.start()] + synonym + text[word.end() :]
        return text


def _geometric(stop: int, rng: np.random.Generator) -> int:
    # A geometric number has no memory, so its remainder is geometric too, cut off at `stop`.
    return (int(rng.geometric(1 - _RATIO)) - 1) % stop


def _read_synonyms(path: Path) -> dict[str, tuple[str, ...]]:
    with path.open("rb") as file:
        encoding = file.readline(100).removeprefix(codecs.BOM_UTF8).decode("ascii").strip()
    synonyms: dict[str, tuple[str, ...]] = {}
    with path.open(encoding=encoding.removeprefix("microsoft-")) as lines:
        next(lines)
        for word, terms in _entries(line.strip() for line in lines if line.strip()):
            others = [term for term in terms if term.lower() != word]
            if others:
                synonyms[word] = tuple(dict.fromkeys([*synonyms.get(word, ()), *others]))
    if not synonyms:
        raise ValueError("no synonyms")
    return synonyms


def _entries(lines: Iterator[str]) -> Iterator[tuple[str, list[str]]]:
    """Read entries of "word|N", each followed by N meanings such as "(adj)|fine|nice"."""
    for heading in lines:
        word, count = heading.rsplit("|", 1)
        meanings = list(islice(lines, int(count)))
        if len(meanings) != int(count) or not all("|" in meaning for meaning in meanings):
            raise ValueError(f"the entry for {word!r} is incomplete")
        terms = [term for meaning in meanings for term in meaning.split("|")[1:]]
        kept = [_without_notes(term) for term in terms if not _ANTONYM.search(term)]
        yield _without_notes(word).lower(), [sys.intern(term) for term in kept if term]


def _without_notes(term: str) -> str:
    """Remove notes, which may stand inside one another: "(sich) freuen (ugs. (regional))"."""
    removed = 1
    while removed:
        term, removed = _NOTE.subn("", term)
    return " ".join(term.split())
