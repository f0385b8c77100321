"""The CNN in ONNX, from ids, with what a client needs to make the ids."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

from crepe_kim.errors import require_extra
from crepe_kim.storage import atomic_folder
from crepe_kim.text.characters import CharacterEncoder
from crepe_kim.text.words import WordEncoder
from crepe_kim.training.engines import Engine

ONNX_ENTRIES = {"model.onnx", "vocabulary.json", "labels.json", "tokenizer.json"}
OPSET = 17


def for_onnx(architecture: dict[str, Any]) -> dict[str, Any]:
    """The same network in what ONNX Runtime has: float32, and no erfc, which Keras's GELU uses."""
    changes: dict[str, Any] = {"dtype": "float32"}
    if architecture.get("activation") == "gelu":
        changes["activation"] = lambda x: x * (1 + tf.math.erf(x / 2**0.5)) / 2
    return architecture | changes


def export_onnx(engine: Engine, classes: np.ndarray, folder: Path, *, overwrite: bool) -> None:
    require_extra("onnx", "An ONNX export", "tf2onnx")
    import onnx
    import tf2onnx

    encoder = engine.encoder
    signature = [tf.TensorSpec([None, engine.model.input_shape[1]], tf.int32, name="ids")]
    answer = tf.function(lambda ids: {"probabilities": tf.nn.softmax(engine.logits(ids))})
    if isinstance(encoder, WordEncoder):
        tokens, tokenizer = encoder.vocabulary, _words(encoder)
    else:
        tokens, tokenizer = list(encoder.alphabet), _characters(encoder)
    descriptions = {
        "vocabulary.json": {token: n for n, token in enumerate(tokens, encoder.first_known_id)},
        "labels.json": classes.tolist(),
        "tokenizer.json": tokenizer,
    }
    with atomic_folder(folder, overwrite=overwrite, is_ours=is_onnx_export) as draft:
        graph, _ = tf2onnx.convert.from_function(answer, signature, opset=OPSET)
        onnx.checker.check_model(graph)  # tf2onnx only logs an op that it cannot convert
        (draft / "model.onnx").write_bytes(graph.SerializeToString())
        for name, contents in descriptions.items():
            (draft / name).write_text(json.dumps(contents, indent=1) + "\n", encoding="utf-8")


def is_onnx_export(folder: Path) -> bool:
    return {entry.name for entry in folder.iterdir()} == ONNX_ENTRIES


def _words(encoder: WordEncoder) -> dict[str, Any]:
    tokenizer = encoder.tokenizer
    steps: list[dict[str, Any]] = [
        {"step": "replace", "pattern": pattern, "with": replacement}
        for pattern, replacement in tokenizer.replacements
    ]
    if tokenizer.lowercase:
        steps.insert(0 if tokenizer.lowers_first else len(steps), {"step": "lowercase"})
    return {
        "steps": steps,
        "tokens": "words",
        "unknown_id": 1 if encoder.unknown_words == "vector" else None,
        "max_length": encoder.max_length,
        "about": (
            "Apply the steps in order. A pattern is RE2's, and \\0 stands for the match. Split at "
            "spaces. A word that the vocabulary lacks gets unknown_id, or is dropped if that is "
            "null. Keep the first max_length ids. Pad with 0 on the right, to at least one id."
        ),
    }


def _characters(encoder: CharacterEncoder) -> dict[str, Any]:
    return {
        "steps": [{"step": "lowercase"}] if encoder.lowercase else [],
        "tokens": "characters",
        "unknown_id": 0,
        "max_length": encoder.frame_length,
        "about": (
            "Apply the steps in order. Reverse the text's code points. One that the vocabulary "
            "lacks gets unknown_id. Keep the first max_length ids. Pad with 0 to max_length."
        ),
    }
