"""The protocol's JSON, for a model with the SavedModel's input and outputs."""

import base64
import json
from typing import Any

import numpy as np

from crepe_kim.errors import InputError
from crepe_kim.runtime.predictor import Predictor
from crepe_kim.runtime.tasks import OneLabel

VERSION = "1"
INPUT = "text"
SIGNATURES = ("serving_default", "serve", "")
STATUS = {
    "model_version_status": [
        {
            "version": VERSION,
            "state": "AVAILABLE",
            "status": {"error_code": "OK", "error_message": ""},
        }
    ]
}
TYPE_NAMES = {"U": "DT_STRING", "O": "DT_STRING", "f": "DT_FLOAT", "b": "DT_BOOL"}


class TooLarge(InputError):
    """A request beyond one of the server's limits."""


def answer(model: Predictor, body: bytes, max_batch: int) -> dict[str, Any]:
    """Answer `instances` with a list of `predictions`, and `inputs` with `outputs` by column."""
    form, texts = read_request(body, text_columns(model), max_batch)
    columns = {name: values.tolist() for name, values in outputs(model, texts).items()}
    if form == "inputs":
        return {"outputs": columns}
    rows = zip(*columns.values(), strict=True)
    return {"predictions": [dict(zip(columns, row, strict=True)) for row in rows]}


def text_columns(model: Predictor) -> list[str]:
    """Return the columns that were joined into each text in training, such as subject and body."""
    return model.record.text_columns or [INPUT]


def read_request(body: bytes, columns: list[str], max_batch: int) -> tuple[str, list[str]]:
    """Return whether the request has `instances` or `inputs`, and its texts."""
    try:
        request = json.loads(body.decode("utf-8-sig"))
    except (ValueError, RecursionError) as error:
        raise InputError(f"The body is not JSON in UTF-8 ({error!s:.100}).") from None
    forms = {"instances", "inputs"} & request.keys() if isinstance(request, dict) else set()
    if len(forms) != 1:
        raise InputError(
            'The body needs either "instances" or "inputs", as in {"instances": ["a text"]}.'
        )
    signature = request.get("signature_name", "")
    if signature not in SIGNATURES:
        raise InputError(f'There is no signature {signature!r:.40}; use "serving_default".')

    (form,) = forms
    rows = request[form]
    by_column = form == "inputs" and isinstance(rows, dict)
    lists = rows.values() if by_column else [rows]
    lengths = {len(cells) if isinstance(cells, list) else 0 for cells in lists}
    if len(lengths) != 1 or lengths == {0}:
        raise InputError(f'"{form}" must hold a list of one text or more, or lists of one length.')
    (count,) = lengths
    if count > max_batch:
        raise TooLarge(
            f"The request has {count:,} texts; send at most {max_batch:,} at a time, or "
            "start the server with a higher --max-batch."
        )
    if by_column:
        rows = [dict(zip(rows, cells, strict=True)) for cells in zip(*rows.values(), strict=True)]
    return form, [_joined(value, columns, row) for row, value in enumerate(rows)]


def _joined(value: object, columns: list[str], row: int) -> str:
    """Return a text, or join an object's `columns` as a file's are. Null is an empty cell."""
    if not isinstance(value, dict) or value.keys() == {"b64"}:
        return _text(value, row)
    if value.keys() == {INPUT}:
        return _text(value[INPUT], row)
    if not value or not value.keys() <= set(columns):
        raise InputError(
            f"A text's keys must be among {json.dumps(columns)}, not {list(value)!r:.60}."
        )
    cells = [_text(value[name], row) for name in columns if value.get(name) is not None]
    return " ".join(filter(None, cells))


def _text(value: object, row: int) -> str:
    """Return a JSON string, or the text that an object `{"b64": ...}` holds."""
    if isinstance(value, str):
        return value
    if not isinstance(value, dict) or value.keys() != {"b64"}:
        raise InputError(f"Text {row} is not a string; send a flat list of strings.")
    try:
        return base64.b64decode(value["b64"], validate=True).decode(errors="replace")
    except (ValueError, TypeError):
        raise InputError(f'Text {row} has a "b64" that is not Base64.') from None


def outputs(model: Predictor, texts: list[str]) -> dict[str, np.ndarray]:
    """Return the answers by column, with an empty string where there is no label."""
    predictions = model.score_texts(texts)
    task = model.task
    names = np.array([str(label) for label in task.classes.tolist()], object)
    if isinstance(task, OneLabel):
        best = names[task.best(predictions.scores)]
        answers = {"label": np.where(predictions.answered, best, "")}
    else:
        chosen = task.chosen(predictions.scores)
        answers = {"labels": np.where(chosen, names, ""), "chosen": chosen}
    return answers | {
        "probabilities": predictions.probabilities,
        "classes": np.broadcast_to(names, predictions.scores.shape),
        "confidence": predictions.confidence,
        "answered": predictions.answered,
        "no_known_token": ~predictions.known,
    }


def metadata(model: Predictor, name: str) -> dict[str, Any]:
    """Describe the `model`'s input and outputs, as TensorFlow Serving does a signature's."""

    def described(tensors: dict[str, np.ndarray]) -> dict[str, Any]:
        return {
            key: {
                "dtype": TYPE_NAMES[values.dtype.kind],
                "tensor_shape": {
                    "dim": [{"size": str(size), "name": ""} for size in (-1, *values.shape[1:])],
                    "unknown_rank": False,
                },
                "name": f"{key}:0",
            }
            for key, values in tensors.items()
        }

    signature = {
        "inputs": described({INPUT: np.array([""])}),
        "outputs": described(outputs(model, [""])),
        "method_name": "tensorflow/serving/predict",
    }
    return {
        "model_spec": {"name": name, "signature_name": "", "version": VERSION},
        "metadata": {"signature_def": {"signature_def": {SIGNATURES[0]: signature}}},
        "text_columns": text_columns(model),
    }
