"""Clients of ONNX exports, which know only what an export's own files say."""

import json
import unicodedata
from functools import partial

import numpy as np
import onnxruntime
import re2


def open_session(model):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(model, options)


def inputs_of(texts):
    encoded = [text.encode(errors="surrogatepass") for text in texts]
    return {
        "bytes": np.frombuffer(b"".join(encoded), np.uint8),
        "lengths": np.array([len(text) for text in encoded], np.int64),
    }


def ask(session, texts):
    """All outputs of a whole model, by name."""
    names = [output.name for output in session.get_outputs()]
    return dict(zip(names, session.run(names, inputs_of(texts)), strict=True))


def run_onnx(folder, texts):
    return ask(open_session(folder / "model.onnx"), texts)["probabilities"]


def replacement(step, match):
    if "unless" in step and re2.fullmatch(step["unless"], match[0]):
        return match[0]
    return step["with"].replace(r"\0", match[0])


def ids_from_the_description(folder, text):
    tokenizer, vocabulary = (
        json.loads((folder / name).read_bytes()) for name in ("tokenizer.json", "vocabulary.json")
    )
    for step in tokenizer["steps"]:
        if step["step"] == "lowercase":
            text = text.lower()
        elif step["step"] == "normalize":
            text = unicodedata.normalize(step["form"], text)
        elif step["step"] == "translate":
            text = text.translate(str.maketrans(step["from"], step["to"]))
        else:
            text = re2.sub(step["pattern"], partial(replacement, step), text)
    if tokenizer["tokens"] == "bytes":
        ids = [vocabulary[f"{byte:02x}"] for byte in text[-tokenizer["max_length"] :].encode()]
        return ids + [0] * (tokenizer["min_length"] - len(ids))
    is_words = tokenizer["tokens"] == "words"
    tokens = text.split() if is_words else reversed(text)
    ids = [vocabulary.get(token, tokenizer["unknown_id"]) for token in tokens]
    ids = [number for number in ids if number is not None][: tokenizer["max_length"]]
    return ids + [0] * (tokenizer["min_length" if is_words else "max_length"] - len(ids))


def run_cnn_only(folder, texts):
    rows = [ids_from_the_description(folder, text) for text in texts]
    ids = np.array([row + [0] * (max(map(len, rows)) - len(row)) for row in rows], np.int32)
    session = open_session(folder / "model.onnx")
    return session.run(["probabilities"], {"ids": ids})[0]
