"""Finding the wordings that fill in a template with a few words, such as a name or a month.

Short replies that quote one mail look much the same, so most of this tells the two apart.
"""

from collections import Counter, defaultdict

import numpy as np

from crepe_kim.training.rows.passages import Runs, Words

MOST_SLOT_WORDS = 6  # that fill in a template,
MOST_SLOT_SHARE = 0.4  # and their share of its text
USUAL = 0.75  # the share of a template's texts that have each fixed word, and that fit it
WORDINGS_SAMPLED = 24


def fill_templates(
    words: Words, phrases: Runs, uses: np.ndarray, has_lines: np.ndarray, least: int
) -> np.ndarray:
    """Say which wordings fill in a template.

    Args:
        words: The wordings' words.
        phrases: Their shared runs of a few words.
        uses: How often each wording counts as used.
        has_lines: Whether each wording came from a text of several lines.
        least: How many uses it takes to show a template.

    Returns:
        A mask of the wordings.
    """
    uses_of_phrase = np.bincount(phrases.numbers, uses[phrases.wordings])[phrases.numbers]
    is_common = (uses_of_phrase >= least) & (phrases.holders > 1)
    common = phrases.where(is_common)
    # Templates may share some phrases, so a wording is judged among the holders of its rarest.
    rarest_first = common.where(np.argsort(uses_of_phrase[is_common], kind="stable"))
    _, first = np.unique(rarest_first.wordings, return_index=True)
    rarest = rarest_first.where(first)
    judged_by = defaultdict(list)
    for phrase, wording in zip(rarest.numbers, rarest.wordings, strict=True):
        judged_by[phrase].append(wording)

    fits = np.zeros(len(uses), bool)
    is_in_thread = np.zeros(len(uses), bool)
    for phrase, judged in judged_by.items():
        start, end = common.numbers.searchsorted([phrase, phrase + 1])
        holders = common.wordings[start:end]
        sample = holders[:: len(holders) // WORDINGS_SAMPLED + 1]
        worded = [words.wordings[wording].split() for wording in sample]
        fixed = _usual_words(worded)
        if np.average([_fits(wording, fixed) for wording in worded], weights=uses[sample]) < USUAL:
            continue
        fits[judged] = [_fits(words.wordings[wording].split(), fixed) for wording in judged]

        # A text with no slot is a mail that the others quote.
        shortest = holders[words.counts[holders].argmin()]
        has_mail = uses[shortest] == 1 and fixed.issuperset(words.wordings[shortest].split())
        # A reply's own words stand on top, so texts of several lines must open alike.
        opens_alike = bool(_usual_words([wording[:1] for wording in worded]))
        if has_mail or (has_lines[sample].all() and not opens_alike):
            is_in_thread[holders] = True
    return fits & ~is_in_thread


def _usual_words(wordings: list[list[str]]) -> set[str]:
    holders = Counter(word for wording in wordings for word in set(wording))
    return {word for word, count in holders.items() if count >= USUAL * len(wordings)}


def _fits(wording: list[str], fixed: set[str]) -> bool:
    in_slots = sum(word not in fixed for word in wording)
    return in_slots <= min(MOST_SLOT_WORDS, MOST_SLOT_SHARE * len(wording))
