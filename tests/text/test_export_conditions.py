"""An exported graph answers alike in any locale, and in memory that is linear in its input."""

import json
import os
import subprocess
import sys

import numpy as np
import tensorflow as tf

from crepe_kim import ByteEncoder, CharacterEncoder, Tokenizer, WordEncoder
from crepe_kim.formats.graphs import NgramGraph
from crepe_kim.runtime.ngrams import NgramPart
from crepe_kim.runtime.parts import PartDescription
from crepe_kim.text.strings import STRINGS

LOWER = """
import json, sys
import tensorflow as tf
from crepe_kim.runtime.steps import LOWERCASE
from crepe_kim.text.strings import run_steps
texts = json.load(sys.stdin)
lowered = tf.strings.lower(texts, encoding="utf-8"), run_steps(texts, [LOWERCASE])
json.dump([[text.decode() for text in way.numpy()] for way in lowered], sys.stdout)
"""


def lower_in_locale(locale, texts):
    """Return the texts as TensorFlow's own op lowers them, and as our step does."""
    run = subprocess.run(
        [sys.executable, "-c", LOWER],
        input=json.dumps(texts),
        env=os.environ | {"LC_ALL": locale, "LANG": locale, "PYTHONCOERCECLOCALE": "0"},
        capture_output=True,
        text=True,
        check=True,
    )
    return json.loads(run.stdout)


def test_the_case_is_lowered_alike_in_a_turkish_locale():
    capitals = [letter for letter in map(chr, range(0x2000)) if letter.isupper()]
    texts = [f"{letter} {letter}\u0307 {letter}\u0301 {letter}Σ" for letter in capitals]
    by_tensorflow, ours = lower_in_locale("tr_TR.UTF-8", ["I", *texts])
    assert by_tensorflow[0] == "ı"  # so the locale is in force
    assert ours == ["i", *map(str.lower, texts)]


def test_no_op_pads_words_or_texts_to_the_longest():
    tokenizer = Tokenizer("masked")
    arrays = {
        "keys": np.array([0]),
        "idf": np.ones(1, "f"),
        "kernel": np.ones((1, 2), "f"),
        "bias": np.ones(2, "f"),
    }
    readers = [WordEncoder(["a"], tokenizer), ByteEncoder(), CharacterEncoder()]
    ngrams = NgramGraph(NgramPart(PartDescription("ngrams", tokenizer.steps, {}, arrays), 2))

    def read(texts):
        return ngrams(texts), [reader.ragged_ids(texts).values for reader in readers]

    graph = tf.function(read, autograph=False).get_concrete_function(STRINGS).graph.as_graph_def()
    branches = [node for function in graph.library.function for node in function.node_def]
    ops = {node.op for node in [*graph.node, *branches]}
    assert "UnicodeEncode" in ops  # so the branch that composes accents was seen
    assert not ops & {"Tile", "RaggedTensorToTensor", "SparseToDense"}
