"""The text steps in ONNX give each code point that the runtime's give."""

import json
import sys
import unicodedata
from functools import cache

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from onnx import TensorProto, helper
from onnx_client import inputs_of, open_session

from crepe_kim import InputError
from crepe_kim.formats.onnx import utf8
from crepe_kim.formats.onnx.characters import as_text
from crepe_kim.formats.onnx.graph import OPSETS, Scope, Tensor, building, finished
from crepe_kim.formats.onnx.model import INPUTS, IR_VERSION
from crepe_kim.formats.onnx.steps import run_steps
from crepe_kim.runtime import former_steps
from crepe_kim.runtime.rules import WordRules
from crepe_kim.runtime.steps import COMPOSE, LOWERCASE, replace
from crepe_kim.runtime.tokens import compile_steps

STEPS = {
    "default": WordRules("masked").steps,
    "former": former_steps.word_steps({"name": "masked"}),
    "options": WordRules("normalized", False, replace_urls=True, strip_punctuation=True).steps,
    "paper": WordRules("kim").steps,
    "spelling": [LOWERCASE, COMPOSE],
    # Patterns of no tokeniser, in which the first choice is not the longest.
    "strange": [replace("(?:1|12|n)(?:2?3){0,3}|^.|t+$", r"<\0>", unless=r"\d2?|n")],
}
TRICKY = [
    *" '’`_-.,!?\n\t\x00\x85\xa0\xad\u200b\u0301\u0323\u0345\u0307ſKİıIΣσ",
    *"éanNtTsSd123猫ーน４ａｶﾞ\u3000",
    *("n't", "'ll", "'VE", "www.", "HTTPS://", "\u1100", "\u1161", "\u11a8", "가", "\u0b47\u0b3e"),
    *("@", "%40", "jo@mail", ".org", "x" * 31),
]
NUMBERS = [
    *" .-/()+\n0a",
    *("4111", "555-0142", "٤١١", "2024", "2024-01-15", "15.1.24", "10", "19.99", "1 299", "000"),
]


@cache
def graph_of(steps_as_json):
    with building(Scope()) as scope:
        codes = utf8.decode(Tensor("bytes"), Tensor("lengths"))
        result = run_steps(json.loads(steps_as_json), codes)
    inputs = [helper.make_tensor_value_info(name, *form) for name, form in INPUTS.items()]
    output = helper.make_tensor_value_info(result.name, TensorProto.INT64, [None])
    opsets = [helper.make_opsetid(*opset) for opset in OPSETS.items()]
    graph = finished(scope, inputs, [output])
    model = helper.make_model(graph, opset_imports=opsets, ir_version=IR_VERSION)
    return open_session(model.SerializeToString())


def check(steps, texts):
    (codes,) = graph_of(json.dumps(steps)).run(None, inputs_of(texts))
    found = as_text(codes).split("\0")[1::2]
    expected = map(compile_steps(steps), texts)
    assert [text for text, a, b in zip(texts, found, expected, strict=True) if a != b] == []


def random_texts(pieces, count):
    rng = np.random.default_rng(0)
    drawn = (rng.integers(len(pieces), size=size) for size in rng.integers(16, size=count))
    return ["".join(pieces[number] for number in numbers) for numbers in drawn]


@pytest.mark.parametrize("name", STEPS)
def test_texts_of_tricky_pieces(name):
    texts = random_texts(TRICKY, 2_000) + random_texts(NUMBERS, 2_000)
    if name == "strange":  # Python's $ also matches before a last line break, and RE2's does not
        texts = [text.rstrip("\n") for text in texts]
    check(STEPS[name], texts)


@settings(max_examples=100)
@given(st.lists(st.sampled_from(TRICKY + NUMBERS) | st.characters(codec="utf-8")).map("".join))
def test_any_text_alone(text):
    check(STEPS["default"], [text])


def test_every_assigned_character():
    letters = map(chr, range(sys.maxunicode))
    assigned = [x for x in letters if unicodedata.category(x) not in ("Cn", "Co", "Cs")]
    texts = ["".join(assigned[start : start + 8]) for start in range(0, len(assigned), 8)]
    check(STEPS["default"], texts)
    check(STEPS["spelling"], [unicodedata.normalize("NFD", text) for text in texts])


def test_long_runs_and_the_bounds_of_repeats():
    texts = [f"{'a' * n}@{'b' * m}.org" for n in (63, 64, 65) for m in (99, 100, 101)]
    texts += ["2024 " * n for n in range(11, 15)]
    texts += [piece * 5_000 for piece in ("1", "1 ", "a@b.cd", "\u0301\u0323", "'", "Σ")]
    check(STEPS["default"], [f"e{text}" for text in texts] + texts)


@pytest.mark.parametrize("pattern", ["a*", "a+?", "(?=a)b", r"(a)\1", "(?:ab)+c", "(?:a?){2}b"])
def test_a_pattern_that_cannot_be_run_exactly_is_refused(pattern):
    with pytest.raises(InputError, match="has no ONNX form"):
        graph_of(json.dumps([replace(pattern, "")]))
