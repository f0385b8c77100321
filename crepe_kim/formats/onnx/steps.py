"""A model's text steps, done to a vector of code points."""

from functools import reduce

import numpy as np

from crepe_kim.errors import InputError
from crepe_kim.formats.onnx.characters import BOUNDARY, as_codes, is_in
from crepe_kim.formats.onnx.graph import Tensor, named, op, when
from crepe_kim.formats.onnx.matching import find_all, match_ends
from crepe_kim.formats.onnx.patterns import Anchor, Chain, NoOnnxForm, needed_characters, parse
from crepe_kim.formats.onnx.spelling import compose, lowercase, translate
from crepe_kim.formats.onnx.vectors import (
    column,
    count_by,
    holds_anywhere,
    interleave,
    ranges,
    select,
    sums_before,
    zeros,
)
from crepe_kim.runtime.steps import COMPOSE, LOWERCASE, Step

NOTHING = -1  # in the place of a code point
REMEDY = "pass --cnn-only (cnn_only=True in Python) to export a CNN that takes ids"


def run_steps(steps: list[Step], codes: Tensor) -> Tensor:
    """Return the `codes` after the `steps`, or raise an `InputError` that names a step."""
    for number, step in enumerate(steps, 1):
        try:
            with named(f"step {number}, {step['step']}"):
                codes = _run_step(step, codes)
        except NoOnnxForm as cause:
            name = f"{step['step']} {step['pattern']!r}" if "pattern" in step else step["step"]
            raise InputError(
                f"Text step {number} ({name}) has no ONNX form, since it has {cause}; {REMEDY}."
            ) from None
    return codes


def _run_step(step: Step, codes: Tensor) -> Tensor:
    if chr(BOUNDARY) in step.get("to", "") + step.get("with", ""):
        raise NoOnnxForm("a NUL in its result")
    if step == LOWERCASE:
        return lowercase(codes)
    if step == COMPOSE:
        return compose(codes)
    if step["step"] == "translate":
        return translate(str.maketrans(step["from"], step["to"]), codes)
    if step["step"] == "replace":
        return _replace(step, codes)
    raise NoOnnxForm("a form that this version does not know")


def _replace(step: Step, codes: Tensor) -> Tensor:
    pattern = parse(step["pattern"])
    needed = needed_characters(pattern)
    if not needed:
        raise NoOnnxForm("a match that may be empty")
    if "\\" in step["with"].replace(r"\0", "", 1):
        raise NoOnnxForm("an escape other than one \\0 in its result")

    def replaced() -> Tensor:
        starts, ends = find_all(pattern, codes)

        def rewritten() -> Tensor:
            if "unless" not in step:
                return _splice(step["with"], codes, starts, ends)
            with named("unless"):
                is_replaced = ~_matches_whole(step["unless"], codes, starts, ends)
            chosen = select(starts, is_replaced), select(ends, is_replaced)
            return _splice(step["with"], codes, *chosen)

        return when(op.Size(starts) > 0, rewritten, codes)

    # Most texts have nothing that most steps look for.
    is_needed = reduce(op.Or, [is_in(character, codes) for character in needed])
    return when(holds_anywhere(is_needed), replaced, codes)


def _matches_whole(pattern: str, codes: Tensor, starts: Tensor, ends: Tensor) -> Tensor:
    """Return whether a `pattern` matches all of each span, which it sees as a text of its own."""
    sizes = ends - starts
    boundaries = zeros(op.Size(starts))  # the position of one
    ones = boundaries + 1
    spans = codes[ranges(interleave(boundaries, starts, boundaries), interleave(ones, sizes, ones))]
    whole = Chain((parse(pattern), Anchor("$")))
    return match_ends(whole, spans)[sums_before(sizes + 2) + 1].astype(np.bool_)


def _splice(template: str, codes: Tensor, starts: Tensor, ends: Tensor) -> Tensor:
    """Put a `template` in the place of each span. In it, \\0 stands for the span."""
    before, own_text, after = template.partition(r"\0")
    opens = count_by(starts, op.Size(codes))
    closes = count_by(ends, op.Size(codes))
    if not own_text:
        is_inside = op.CumSum(opens - closes, 0) > 0
        codes = op.Where(is_inside, NOTHING, codes)

    # Each position gives a row: what follows a span, what precedes one, and its own code point.
    cells = [
        op.Where(column(marks > 0), as_codes(text), NOTHING)
        for marks, text in [(closes, after), (opens, before)]
        if text
    ]
    spliced = op.Reshape(op.Concat(*cells, column(codes), axis=1), [-1])
    return select(spliced, spliced > NOTHING)
