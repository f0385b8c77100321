"""What a transformer's tokens tell: its whole words, and which writing it has learned."""

import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

import regex

LEAST_OF_SCRIPT = 0.01  # of the letters; a stray foreign name does not bring in its script
_WORD = regex.compile(r"[\p{L}\p{N}][\p{L}\p{M}\p{N}]*")
_LETTER_PAIR = regex.compile(r"\p{Han}|[^\P{L}\p{Han}]{2}")  # a Han character is a word by itself
# Byte-level BPE spells a visible Latin-1 byte as itself, and the others as U+0100 onwards.
_HIDDEN_BYTES = [*range(0x21), *range(0x7F, 0xA1), 0xAD]
_BYTE_OF = {0x100 + position: byte for position, byte in enumerate(_HIDDEN_BYTES)}


def whole_words(vocabulary: Mapping[str, int]) -> list[str]:
    """List the `vocabulary`'s words by their ids, which mostly follow their frequency.

    SentencePiece and byte-level BPE mark only where a word starts, so there a word's first piece
    counts as a word too.
    """
    tokens = sorted(vocabulary, key=vocabulary.__getitem__)
    marked = {  # each kind of tokeniser has its own mark, so the commonest tells the kind
        "##": [token for token in tokens if token.startswith("##")],
        "▁": [token[1:] for token in tokens if token.startswith("▁")],
        "Ġ": [_from_bytes(token[1:]) for token in tokens if token.startswith("Ġ")],
        "</w>": [token[:-4] for token in tokens if token.endswith("</w>")],
    }
    mark = max(marked, key=lambda mark: len(marked[mark]))
    words = marked[mark]
    if mark == "##":  # WordPiece marks what continues a word, and lists its alphabet first
        words = sorted(tokens, key=lambda token: len(token) == 1)
    return list(dict.fromkeys(filter(_WORD.fullmatch, words)))


def in_scripts_of(asked: Iterable[str], words: Sequence[str]) -> Sequence[str]:
    """Keep those of a multilingual teacher's `words` that are in the scripts of the `asked`."""
    counts = Counter(map(_script, filter(str.isalpha, "".join(asked))))
    least = LEAST_OF_SCRIPT * counts.total()
    foreign = {c for c in set("".join(words)) if c.isalpha() and counts[_script(c)] < least}
    # A teacher of one language has only a few foreign letters, and no foreign words.
    is_multilingual = any(len(word) > 1 and not foreign.isdisjoint(word) for word in words)
    return list(filter(foreign.isdisjoint, words)) if is_multilingual else words


def letter_pairs(texts: Iterable[str]) -> list[str]:
    """List the pairs of adjacent letters in `texts`, without case or accents."""
    plain = regex.sub(r"\p{M}", "", unicodedata.normalize("NFKD", " ".join(texts))).lower()
    return _LETTER_PAIR.findall(plain, overlapped=True)


def known_pairs(vocabulary: Mapping[str, int]) -> set[str]:
    """Collect the letter pairs within tokens. A script that is only spelled out has hardly any."""
    is_byte_level = sum(token.startswith("Ġ") for token in vocabulary) > len(vocabulary) / 10
    return set(letter_pairs(map(_from_bytes, vocabulary) if is_byte_level else vocabulary))


def _script(letter: str) -> str:
    return regex.split("[ -]", unicodedata.name(letter, ""))[0]  # as in CYRILLIC SMALL LETTER A


def _from_bytes(token: str) -> str:
    return token.translate(_BYTE_OF).encode("latin-1", "replace").decode("utf-8", "replace")
