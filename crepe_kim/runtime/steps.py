"""The kinds of text step. A step is plain data, which a saved model carries as JSON.

- `lowercase` lowers the case as Unicode does by default, whatever the locale.
- `normalize` composes accents. Its `form` is always NFC.
- `translate` turns each code point of `from` into the one at the same place in `to`.
- `replace` puts `with` for each match of an RE2 `pattern`, and in `with`, \\0 is the match. If the
  step has an `unless`, a match stays where that second pattern matches all of it.
"""

from functools import lru_cache

Step = dict[str, str]

# For a program that gets the steps with an export.
ABOUT_STEPS = (
    "Apply the steps in order. A pattern is RE2's, and \\0 stands for the match. A match stays if "
    "the step's unless matches all of it. To translate is to turn each code point of from into the "
    "one at the same place in to."
)

STEP_KINDS = ("lowercase", "normalize", "translate", "replace")
LOWERCASE: Step = {"step": "lowercase"}
COMPOSE: Step = {"step": "normalize", "form": "NFC"}


def replace(pattern: str, replacement: str, *, unless: str | None = None) -> Step:
    """Return the step that replaces each match of a `pattern`, `unless` it is of that form."""
    step = {"step": "replace", "pattern": pattern, "with": replacement}
    if unless is not None:
        step["unless"] = unless
    return step


def translate(table: dict[str, str]) -> Step:
    """Return the step that turns each of the `table`'s characters into its one other."""
    return {"step": "translate", "from": "".join(table), "to": "".join(table.values())}


def translated(step: Step, text: str) -> str:
    """Return a `text` after a `step` that `translate` made."""
    if text.isascii() and not _changes_ascii(step["from"]):
        return text
    return text.translate(_table(step["from"], step["to"]))


@lru_cache
def _changes_ascii(sources: str) -> bool:
    return any(map(str.isascii, sources))


@lru_cache
def _table(sources: str, targets: str) -> dict[int, int]:
    return str.maketrans(sources, targets)
