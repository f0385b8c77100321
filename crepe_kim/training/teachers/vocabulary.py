"""What a transformer's tokens tell: its whole words, and which writing it has learned."""

import unicodedata
from collections.abc import Iterable, Mapping

import regex

_WORD = regex.compile(r"[\p{L}\p{N}][\p{L}\p{M}\p{N}]*")
_LETTER_PAIR = regex.compile(r"\p{Han}|[^\P{L}\p{Han}]{2}")  # a Han character is a word by itself
# Byte-level BPE spells a visible Latin-1 byte as itself, and the others as U+0100 onwards.
_HIDDEN_BYTES = [*range(0x21), *range(0x7F, 0xA1), 0xAD]
_BYTE_OF = {0x100 + position: byte for position, byte in enumerate(_HIDDEN_BYTES)}


def whole_words(vocabulary: Mapping[str, int]) -> list[str]:
    """In the order of their ids, which in most vocabularies is that of their frequency.

    SentencePiece and byte-level BPE mark only where a word starts, so there a word's first piece
    counts as a word too.
    """
    tokens = sorted(vocabulary, key=vocabulary.__getitem__)
    marked = {
        "##": [token for token in tokens if token.startswith("##")],
        "▁": [token[1:] for token in tokens if token.startswith("▁")],
        "Ġ": [_from_bytes(token[1:]) for token in tokens if token.startswith("Ġ")],
        "</w>": [token[:-4] for token in tokens if token.endswith("</w>")],
    }
    mark = max(marked, key=lambda mark: len(marked[mark]))
    # WordPiece marks what continues a word, and lists its whole alphabet before any word.
    words = sorted(tokens, key=lambda token: len(token) == 1) if mark == "##" else marked[mark]
    return list(dict.fromkeys(filter(_WORD.fullmatch, words)))


def letter_pairs(texts: Iterable[str]) -> list[str]:
    """List the pairs of adjacent letters in `texts`, without case or accents."""
    plain = regex.sub(r"\p{M}", "", unicodedata.normalize("NFKD", " ".join(texts))).lower()
    return _LETTER_PAIR.findall(plain, overlapped=True)


def known_pairs(vocabulary: Mapping[str, int]) -> set[str]:
    """Collect the letter pairs within tokens. A script that is only spelled out has hardly any."""
    is_byte_level = sum(token.startswith("Ġ") for token in vocabulary) > len(vocabulary) / 10
    return set(letter_pairs(map(_from_bytes, vocabulary) if is_byte_level else vocabulary))


def _from_bytes(token: str) -> str:
    return token.translate(_BYTE_OF).encode("latin-1", "replace").decode("utf-8", "replace")
