"""The file formats of Kim's benchmarks: a sentence a line, TREC's questions and SST's trees."""

import re
from pathlib import Path

from crepe_kim.errors import InputError

Row = tuple[str, str]  # a text and its class, as the file writes it

# Only an ASCII space ends a leaf: some hold a no-break space, as in "8 1/2".
_TREE_TOKEN = re.compile(r"\((?P<label>[0-4]) |(?P<close>\))|(?P<leaf>[^ ()]+)|\(")


def read_lines(path: Path, encoding: str = "windows-1252") -> list[str]:
    """Return every line of a file, empty ones included."""
    try:
        with path.open(encoding=encoding) as file:
            return [line.strip() for line in file]
    except UnicodeDecodeError as error:
        name = encoding.removesuffix("-sig")
        raise InputError(f"{path} is not {name} text; save it in that encoding.") from error
    except OSError as error:
        raise InputError(f"Cannot read {path} ({error.strerror}); check the path.") from error


def read_questions(path: Path) -> list[Row]:
    """Return each of TREC's questions with its coarse class, such as NUM."""
    questions = []
    for number, line in enumerate(read_lines(path), 1):
        match = re.fullmatch(r"(?P<label>[A-Z]+):\S* +(?P<text>.*)", line)
        if match:
            questions.append((match["text"], match["label"]))
        elif line:
            raise InputError(
                f"Line {number} of {path} is not in TREC's format; "
                "write it like 'NUM:dist How far is it ?'."
            )
    return questions


def read_trees(path: Path) -> list[list[Row]]:
    """Return the phrases of each tree, of which the whole sentence is the last."""
    trees = []
    for number, line in enumerate(read_lines(path, "utf-8-sig"), 1):
        phrases = _phrases(line)
        if phrases:
            trees.append(phrases)
        elif line:
            raise InputError(
                f"Line {number} of {path} is not a sentiment tree; "
                "write it like '(3 (2 A) (4 gem))'."
            )
    return trees


def _phrases(tree: str) -> list[Row]:
    """Return a tree's phrases, or none at all if it is malformed."""
    words: list[str] = []
    open_nodes: list[tuple[str, int]] = []  # a label, and the position of its first word
    phrases: list[Row] = []
    for token in _TREE_TOKEN.finditer(tree):
        if token["label"] and (open_nodes or not phrases):
            open_nodes.append((token["label"], len(words)))
        elif token["close"] and open_nodes:
            label, start = open_nodes.pop()
            phrases.append((" ".join(words[start:]), label))
        elif token["leaf"] and open_nodes:
            words.append(token["leaf"])
        else:
            return []
    return [] if open_nodes else phrases
