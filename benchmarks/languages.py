"""One model in each language, on one core: its rate, its latency, and its cost on long texts.

    python benchmarks/languages.py MODEL [--max-size 3]

MODEL was trained on banking77. Each form has a process of its own, and answers the test texts.
Times are CPU time. It needs Linux and Node. Records go to languages.json.
"""

import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
from corpora import options, read, recorder

from crepe_kim.formats.npm import export_npm
from crepe_kim.formats.onnx.export import export_onnx
from crepe_kim.formats.wheel import export_wheel
from crepe_kim.runtime.folder import read_description

LONG_SIZES = (100_000, 1_000_000)  # bytes

# An `opener` defines `predict`, from texts to labels, with the model at `path`.
# languages.js prints the same.
TIMER = r"""
import json, re, sys, time
path = sys.argv[1]
given = json.load(open(sys.argv[2]))
texts = given["texts"]
{opener}

def seconds(some):
    start = time.process_time()
    predict(some)
    return time.process_time() - start

def peak_kilobytes():
    return int(re.search(r"VmHWM:\s+(\d+)", open("/proc/self/status").read())[1])

timings = dict(
    first=seconds(texts),
    all=[seconds(texts) for _ in range(9)],
    each=[seconds([text]) for text in texts],
    long=[],
    peaks=[peak_kilobytes()],
)
for same_size in given["long_texts"]:
    timings["long"].append([seconds([text]) for text in same_size])
    timings["peaks"].append(peak_kilobytes())
print(json.dumps(dict(timings, labels=list(map(str, predict(texts))))))
"""


def python_timer(opener, path):
    return [sys.executable, "-c", TIMER.format(opener=opener), path]


def wheel(model, folder):
    package = export_wheel(model, folder, name="banking")
    opener = "sys.path.append(path); import banking; predict = banking.load().predict"
    return python_timer(opener, package.path), package.size


def npm(model, folder, max_size=None):
    package = export_npm(model, folder, name="banking", max_size=max_size)
    shutil.unpack_archive(package.path, folder, filter="data")
    return ["node", Path(__file__).resolve().with_suffix(".js"), folder / "package"], package.size


ONNX_OPENER = """
import numpy as np, onnxruntime
options = onnxruntime.SessionOptions()
options.intra_op_num_threads = 1
session = onnxruntime.InferenceSession(path, options)

def predict(some):
    encoded = [text.encode() for text in some]
    data = np.frombuffer(b"".join(encoded), np.uint8)
    lengths = np.array([len(text) for text in encoded], np.int64)
    return session.run(["label"], {"bytes": data, "lengths": lengths})[0]
"""


def onnx(model, folder):
    export_onnx(model.predictor(), folder / "onnx", overwrite=False)
    path = folder / "onnx/model.onnx"
    return python_timer(ONNX_OPENER, path), path.stat().st_size


def forms(max_size):
    """Each form exports a model to a folder, and returns a timer's command and the model's size."""
    return {"wheel": wheel, "npm": npm, "small npm": partial(npm, max_size=max_size), "onnx": onnx}


def long_texts(texts, size):
    """Return costly texts of so many bytes, by name."""
    patterns = {
        "prose": " ".join(texts),
        "one word": "a",
        "combining marks": "\u0301\u0323",
        "one number": "1 ",
        "punctuation": "!?",
    }
    repeated = {name: x.encode() * (size // len(x) + 1) for name, x in patterns.items()}
    return {name: text[:size].decode(errors="ignore") for name, text in repeated.items()}


def figures(timings, labels, long_names):
    """Sum up what a timer printed."""
    shorter, longer = timings["long"]
    before, *peaks = timings["peaks"]
    return {
        "accuracy": float(np.mean(np.array(timings["labels"]) == labels)),
        "first_texts_a_second": len(labels) / timings["first"],
        "texts_a_second": len(labels) / min(timings["all"]),
        "one_text_ms": 1000 * statistics.median(timings["each"]),
        "megabyte_seconds": dict(zip(long_names, longer, strict=True)),
        "tenth_of_a_megabyte_seconds": dict(zip(long_names, shorter, strict=True)),
        "peak_mb": before * 1024 / 1e6,
        "long_texts_more_mb": [(peak - before) * 1024 / 1e6 for peak in peaks],
    }


def measure(model_folder, max_size):
    model = read_description(model_folder)
    test = read("wild/banking77_test.csv")
    by_size = [long_texts(test.texts, size) for size in LONG_SIZES]
    given = {"texts": list(test.texts), "long_texts": [list(x.values()) for x in by_size]}
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})  # the timers inherit this

    measured = {}
    for name, form in forms(max_size).items():
        with tempfile.TemporaryDirectory() as folder:
            texts_file = Path(folder, "texts.json")
            texts_file.write_text(json.dumps(given))
            command, size = form(model, Path(folder))
            timings = json.loads(subprocess.check_output([*command, texts_file], cwd=folder))
        measured[name] = figures(timings, test.labels, by_size[0]) | {"model_mb": size / 1e6}
    node = subprocess.check_output(["node", "--version"], text=True).strip()
    return {"forms": measured, "max_size": max_size, "node": node}


if __name__ == "__main__":
    parser = options(__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("--max-size", type=float, default=3.0, help="of the small npm package")
    given = parser.parse_args()
    record = recorder("languages.json", given)
    record("banking77", partial(measure, given.model, given.max_size))
