"""The whole words among a transformer's tokens."""

from collections.abc import Mapping

import regex

_WORD = regex.compile(r"[\p{L}\p{N}][\p{L}\p{M}\p{N}]*")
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


def _from_bytes(token: str) -> str:
    return token.translate(_BYTE_OF).encode("latin-1", "replace").decode("utf-8", "replace")
