"""A teacher small enough to build in a test. Each token has a vector, whatever its context."""

import json
import string

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

DIMENSION = 16
SPECIAL = ["[PAD]", "[UNK]", "[CLS]", "[SEP]"]
ALPHABET = string.ascii_lowercase + string.digits + string.punctuation
TOPICS = [["good", "great", "fine"], ["bad", "awful", "poor"]]


def token_vectors(topics=TOPICS, seed=0):
    """The words of a topic lie close together. Other ASCII words are split into small pieces."""
    rng = np.random.default_rng(seed)
    pieces = [*SPECIAL, *ALPHABET, *(f"##{letter}" for letter in ALPHABET)]
    vectors = {piece: 0.1 * rng.normal(size=DIMENSION) for piece in pieces}
    for words in topics:
        centre = rng.normal(size=DIMENSION)
        vectors |= {word: centre + 0.3 * rng.normal(size=DIMENSION) for word in words}
    pairs = (f"##{first}{second}" for first in "aeinortw" for second in string.ascii_lowercase)
    return vectors | {pair: 0.1 * rng.normal(size=DIMENSION) for pair in pairs}


def build(folder, topics=TOPICS, *, seed=0, quantised=False, output="last_hidden_state", **files):
    """Write a model's folder and return it. `files` are further JSON files, by name."""
    vectors = token_vectors(topics, seed)
    (folder / "onnx").mkdir(parents=True, exist_ok=True)
    onnx.save(_graph(list(vectors.values()), quantised, output), folder / "onnx" / "model.onnx")
    for name, settings in {"tokenizer.json": _tokenizer(vectors), **files}.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(json.dumps(settings))
    return folder


def _tokenizer(tokens):
    """In the format that the hub's models have, padding included."""
    cleaning = {"clean_text": True, "handle_chinese_chars": True, "strip_accents": None}
    pad = {"pad_id": 0, "pad_type_id": 0, "pad_token": "[PAD]", "pad_to_multiple_of": None}
    return {
        "version": "1.0",
        "padding": {"strategy": {"Fixed": 32}, "direction": "Right", **pad},
        "added_tokens": [],
        "normalizer": {"type": "BertNormalizer", "lowercase": True, **cleaning},
        "pre_tokenizer": {"type": "BertPreTokenizer"},
        "post_processor": {"type": "BertProcessing", "cls": ["[CLS]", 2], "sep": ["[SEP]", 3]},
        "model": {
            "type": "WordPiece",
            "unk_token": "[UNK]",
            "continuing_subword_prefix": "##",
            "max_input_chars_per_word": 100,
            "vocab": {token: id_ for id_, token in enumerate(tokens)},
        },
    }


def _graph(vectors, quantised, output):
    nodes = [helper.make_node("Gather", ["table", "input_ids"], ["raw" if quantised else output])]
    if quantised:
        parts = ["bytes", "scale", "zero"]
        nodes.append(helper.make_node("DynamicQuantizeLinear", ["raw"], parts))
        nodes.append(helper.make_node("DequantizeLinear", parts, [output]))
    graph = helper.make_graph(
        nodes,
        "tiny",
        [
            helper.make_tensor_value_info(name, TensorProto.INT64, ["texts", "tokens"])
            for name in ("input_ids", "attention_mask")
        ],
        [helper.make_tensor_value_info(output, TensorProto.FLOAT, ["texts", "tokens", DIMENSION])],
        [numpy_helper.from_array(np.array(vectors, np.float32), "table")],
    )
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)


class Encoder:
    """An object teacher with no vocabulary. `asked` lists every text that it has embedded."""

    def __init__(self, topics=TOPICS, seed=0):
        self.vectors = token_vectors(topics, seed)
        self.asked = []

    def encode(self, texts):
        self.asked += texts
        return [
            sum(map(self._vector, text.lower().split()), self.vectors["[CLS]"]) for text in texts
        ]

    def _vector(self, word):
        spelled = (self.vectors.get(letter, self.vectors["[UNK]"]) for letter in word)
        return self.vectors[word] if word in self.vectors else sum(spelled) / len(word)
