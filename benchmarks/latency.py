"""The size of each export of a saved Kim model, and the time that it takes for one text.

python benchmarks/latency.py MODEL FILE
"""

import argparse
import os
import statistics
import tempfile
import time
from pathlib import Path

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")

import numpy as np
import onnxruntime
import tensorflow as tf
from scipy.special import softmax

from crepe_kim import load, read_labelled

TEXTS = 500
WARM_UP = 20
EXPORTS = {
    "SavedModel, whole": {},
    "SavedModel, CNN": {"cnn_only": True},
    "ONNX, CNN, from ids": {"cnn_only": True, "format": "onnx"},
}


def saved_model_calls(folder, texts):
    model = tf.saved_model.load(folder)

    def serve(text):
        return model.signatures["serving_default"](text=tf.constant([text]))["probabilities"]

    return [lambda text=text: serve(text) for text in texts]


def onnx_calls(folder, rows_of_ids):
    session = onnxruntime.InferenceSession(folder / "model.onnx")
    return [lambda ids=ids: session.run(None, {"ids": ids})[0] for ids in rows_of_ids]


def timed(calls):
    """The median milliseconds, and the probabilities."""
    answers, seconds = [], []
    for call in calls:
        start = time.perf_counter()
        answers.append(np.asarray(call()))
        seconds.append(time.perf_counter() - start)
    return 1000 * statistics.median(seconds[WARM_UP:]), np.concatenate(answers)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("model")
    parser.add_argument("file")
    arguments = parser.parse_args()
    classifier, texts = load(arguments.model), read_labelled(arguments.file).texts[:TEXTS]
    scores = classifier.score_texts(texts)

    for name, options in EXPORTS.items():
        with tempfile.TemporaryDirectory() as parent:
            classifier.export(folder := Path(parent, "export"), **options)
            size = sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())
            if "format" in options:
                calls = onnx_calls(folder, [classifier.encoder_([text]).numpy() for text in texts])
            else:
                calls = saved_model_calls(folder, texts)
            milliseconds, answers = timed(calls)
        expected = softmax(scores.parts["cnn"], axis=1) if options else scores.probabilities
        difference = np.abs(answers - expected).max()
        print(
            f"{name}: {size / 1e6:.1f} MB, {milliseconds:.2f} ms, off by {difference:.0e} at most"
        )


if __name__ == "__main__":
    main()
