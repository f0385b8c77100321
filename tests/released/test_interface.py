"""A program that was written against the released manual and notebooks keeps working.

interface.json lists the names that they show, and every flag. `=name` is an argument that is given
by keyword only.
"""

import copy
import json
import pkgutil
from inspect import Parameter, signature
from pathlib import Path

import numpy as np
import pytest
import tiny
import typer

from crepe_kim.cli import make_app

RELEASED = json.loads((Path(__file__).parent / "interface.json").read_bytes())


def accepts(function, arguments):
    """Whether the arguments bind, and those that had a position still have it."""
    now = signature(function).parameters
    names = [name for name in now if name != "self"]
    placed = [name for name in arguments if name[0] not in "=*"]
    named = {name.lstrip("=") for name in arguments if name[0] != "*"}
    is_open = any(found.kind == Parameter.VAR_KEYWORD for found in now.values())
    required = {
        name
        for name in names
        if now[name].default is Parameter.empty
        and now[name].kind not in (Parameter.VAR_KEYWORD, Parameter.VAR_POSITIONAL)
    }
    return names[: len(placed)] == placed and (is_open or named <= set(names)) and required <= named


def test_every_name_takes_the_arguments_that_it_took():
    broken = []
    for name, arguments in RELEASED["names"].items():
        try:
            found = pkgutil.resolve_name(name)
        except (AttributeError, ImportError):
            broken.append(name)
            continue
        if arguments is not None and not accepts(found, arguments.split()):
            broken.append(name)
    assert broken == []


def test_every_verb_takes_the_flags_that_it_took():
    verbs = typer.main.get_command(make_app()).commands
    for verb, flags in RELEASED["flags"].items():
        now = {flag for found in verbs[verb].params for flag in found.opts + found.secondary_opts}
        assert set(flags.split()) - now == set()


def test_a_classifier_and_its_results_say_what_the_manual_showed(fitted_kim):
    texts, labels = ["brand new dog", "brand new fig", "qqq"], ["animal", "colour"]
    assert fitted_kim.classes_.tolist() == list(tiny.CUES) and fitted_kim.vectors_ is None
    own = copy.deepcopy(fitted_kim)
    assert own.encoder_.num_ids == own.model_.get_layer("embedding").input_dim
    kept = fitted_kim.history_["val_accuracy"][fitted_kim.best_epoch_ - 1]
    assert kept == pytest.approx(fitted_kim.validation_.accuracy)

    scored = fitted_kim.score_texts(texts)
    assert scored.labels[:2].tolist() == ["animal", "fruit"] and scored.parts == {}
    assert np.array_equal(scored.confidence, scored.probabilities.max(axis=1))
    assert (scored.answered.tolist(), scored.known.tolist()) == ([True] * 3, [True, True, False])
    assert "dog" in fitted_kim.explain(texts[0]).phrases[0].text

    scores = fitted_kim.evaluate(texts[:2], labels)
    assert (scores.rows, scores.accuracy, np.sum(scores.confusion)) == (2, 0.5, 2)
    assert scores.accuracy_interval[0] < scores.macro_f1 < 0.6 < scores.accuracy_interval[1]
