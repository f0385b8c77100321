"""What runs a teacher: an object of the user's, sentence-transformers, or onnxruntime.

The optional libraries are imported where they are first needed.
"""

import hashlib
import json
import logging
import mmap
import os
from collections import defaultdict
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, Protocol

import joblib
import numpy as np
from numpy.typing import ArrayLike

from crepe_kim.errors import InputError
from crepe_kim.training.teachers.model_files import (
    EXAMPLE,
    INSTALL,
    MODULES,
    POOLING,
    PROMPTS,
    SENTENCES,
    TOKENIZER,
    ModelFiles,
)

logger = logging.getLogger(__name__)

TOKENS_AT_ONCE = 1_024
_PROBES = ["The quick brown fox is good.", "Why was I charged 2 times for a bad order?"]
_GUESS = (
    f"The teacher %s names no pooling in {POOLING}, so the pooling is a guess. "
    "If its model card names another than the mean, add that file to a copy of its folder."
)
# This copy leaves out its original's pooling file, which names the mean.
_KNOWN_TO_AVERAGE = {EXAMPLE}
_OUTPUTS = ("sentence_embedding", "last_hidden_state", "token_embeddings")  # the best first
# [texts, tokens, dimension] -> [texts, dimension]. A batch has texts of one length, so no padding.
_POOLS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "cls": lambda states: states[:, 0],
    "max": lambda states: states.max(axis=1),
    "mean": lambda states: states.mean(axis=1),
    "mean_sqrt_len": lambda states: states.sum(axis=1) / np.sqrt(states.shape[1]),
    "weightedmean": lambda states: np.average(states, 1, np.arange(states.shape[1]) + 1),
    "lasttoken": lambda states: states[:, -1],
}


class Encodes(Protocol):
    """Anything that gives a row of numbers for each text."""

    def encode(self, texts: list[str], /) -> ArrayLike: ...


class ObjectEncoder:
    """Runs any object that has `encode`, such as a `SentenceTransformer`."""

    def __init__(self, source: Encodes) -> None:
        self.source = source
        self.name = type(source).__name__
        probes = self.encode(_PROBES)
        self.dimension = probes.shape[1]
        # An object has no revision, but further training shows in what it answers.
        rounded = probes.round(2) + 0.0  # the sum turns -0.0, whose bytes differ, into 0.0
        self.fingerprint = hashlib.sha256(rounded.tobytes()).hexdigest()

    def encode(self, texts: list[str]) -> np.ndarray:
        """Return the embeddings, [texts, dimension]."""
        answer = self.source.encode(list(texts))
        try:
            embeddings = np.asarray(answer, np.float32)
        except (TypeError, ValueError):
            embeddings = np.empty(0, np.float32)
        if embeddings.ndim != 2 or len(embeddings) != len(texts) or not embeddings.size:
            raise InputError(
                f"{self.name}.encode gave {answer!r:.60} for {len(texts)} texts; "
                "make it return an array with a row of numbers for each text."
            )
        return embeddings

    def vocabulary(self) -> Mapping[str, int]:
        """Return each token's id, or nothing if the object shows no tokeniser."""
        tokenizer: Any = getattr(self.source, "tokenizer", None)
        return tokenizer.get_vocab() if hasattr(tokenizer, "get_vocab") else {}

    def reads(self, word: str) -> bool:
        """Take every `word` as readable, since an object does not tell of unknown tokens."""
        return True


def sentence_transformer(files: ModelFiles, name: str) -> ObjectEncoder:
    """Load the `files` of the teacher `name` with sentence-transformers, running none as code."""
    from sentence_transformers import SentenceTransformer

    if not files.settings(MODULES, list):
        logger.warning(_GUESS, name)
    return ObjectEncoder(SentenceTransformer(str(files.folder), device="cpu"))


class OnnxEncoder:
    """Runs a transformer's ONNX file and its tokeniser."""

    def __init__(self, files: ModelFiles, name: str) -> None:
        self._load_tokenizer(files)
        self._load_graph(files.folder / files.graph)
        self._choose_pooling(files, name)
        self.dimension = self._run([self._ids(_PROBES[0])]).shape[1]

    def encode(self, texts: list[str]) -> np.ndarray:
        """Return the embeddings, [texts, dimension]. A text with no token gets zeros."""
        ids = [self._ids(self._prompt + text) for text in texts]
        by_length = defaultdict(list)
        for row, tokens in enumerate(ids):
            by_length[len(tokens)].append(row)
        by_length.pop(0, None)
        batches = []
        for length, rows in by_length.items():
            size = 1 if self._one_at_a_time else max(TOKENS_AT_ONCE // length, 1)
            batches += [rows[start : start + size] for start in range(0, len(rows), size)]
        embeddings = np.zeros((len(texts), self.dimension), np.float32)
        with ThreadPoolExecutor(_cores()) as pool:
            results = pool.map(self._run, ([ids[row] for row in rows] for rows in batches))
            for rows, result in zip(batches, results, strict=True):
                embeddings[rows] = result
        return embeddings

    def vocabulary(self) -> Mapping[str, int]:
        """Return each token's id."""
        return self._tokenizer.get_vocab()

    def reads(self, word: str) -> bool:
        """Tell whether the tokeniser can spell the `word` without its unknown token."""
        ids = self._ids(word.encode(errors="replace").decode(), add_special_tokens=False)
        return bool(ids) and self._unknown not in ids

    def _load_tokenizer(self, files: ModelFiles) -> None:
        import tokenizers

        # Versions 0.2x and 1 of tokenizers read the same JSON, but have other setters.
        cut = {"max_length": files.max_tokens(), "strategy": "LongestFirst", "stride": 0}
        settings = files.settings(TOKENIZER)
        settings |= {"padding": None, "truncation": cut | {"direction": "Right"}}
        tokenizer: Any = tokenizers.Tokenizer.from_str(json.dumps(settings))
        self._tokenizer = tokenizer.compile() if hasattr(tokenizer, "compile") else tokenizer
        model = settings["model"]
        unknown = model.get("unk_token")
        self._unknown = self._tokenizer.token_to_id(unknown) if unknown else model.get("unk_id")
        self._lowercase = files.settings(SENTENCES).get("do_lower_case", False)
        self._prompt = files.prompt()

    def _load_graph(self, graph: Path) -> None:
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1  # batches run side by side instead
        options.log_severity_level = 4  # errors are raised too
        self._session = onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"])
        self._inputs = self._session.get_inputs()
        outputs = [output.name for output in self._session.get_outputs()]
        self._output = next(name for name in (*_OUTPUTS, *outputs) if name in outputs)
        if self._output == "logits":
            raise ValueError("it gives logits, not embeddings")
        # Dynamic quantisation takes one scale from the whole batch, so that a text's embedding
        # would depend on its neighbours, and a result on what happened to be cached.
        with graph.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as raw:
            is_quantised = any(raw.find(op) >= 0 for op in (b"DynamicQuantize", b"MatMulInteger"))
        self._one_at_a_time = is_quantised or self._inputs[0].shape[0] == 1

    def _choose_pooling(self, files: ModelFiles, name: str) -> None:
        self._kept = slice(files.settings(PROMPTS).get("truncate_dim"))
        is_pooled = self._states([self._ids(_PROBES[0])]).ndim == 2
        # An export by sentence-transformers holds all the model's layers.
        lacking = [] if self._output == "sentence_embedding" else files.further_layers()
        if self._prompt and not files.settings(POOLING).get("include_prompt", True):
            raise ValueError("its pooling skips the prompt, so pass it as a SentenceTransformer")
        if lacking:
            raise InputError(
                f"The ONNX file of the teacher {name} lacks part of the model "
                f"({', '.join(lacking)}); {INSTALL}, and give the model's folder or name."
            )
        modes = [mode.removesuffix("_tokens").removesuffix("_token") for mode in files.pooling()]
        strange = set(modes) - _POOLS.keys()
        if strange:
            raise ValueError(f"its pooling, {', '.join(strange)}, is unknown")
        if not (modes or is_pooled or name in _KNOWN_TO_AVERAGE):
            logger.warning(_GUESS, name)
        self._pools = [_POOLS[mode] for mode in modes or ["mean"]]

    def _ids(self, text: str, add_special_tokens: bool = True) -> list[int]:
        if self._lowercase:
            text = text.lower()
        text = text.strip()
        return list(self._tokenizer.encode(text, add_special_tokens=add_special_tokens).ids)

    def _run(self, batch: list[list[int]]) -> np.ndarray:
        """Return the embeddings of a `batch` of texts' ids, which are all of one length."""
        states = self._states(batch)
        if states.ndim == 3:  # the graph leaves the pooling to us
            states = np.hstack([pool(states) for pool in self._pools])
        return states[:, self._kept]

    def _states(self, batch: list[list[int]]) -> np.ndarray:
        ids = np.array(batch)  # [texts, tokens]
        values = {
            "input_ids": ids,
            "attention_mask": np.ones_like(ids),
            "token_type_ids": np.zeros_like(ids),
            "position_ids": np.indices(ids.shape)[1],
        }
        feed = {
            wanted.name: values[wanted.name].astype("i4" if "int32" in wanted.type else "i8")
            for wanted in self._inputs
            if wanted.name in values
        }
        return self._session.run([self._output], feed)[0].astype(np.float32)


def _cores() -> int:
    """Return how many cores to use. joblib tells each worker its share in OMP_NUM_THREADS."""
    share = os.environ.get("OMP_NUM_THREADS", "")
    return max(int(share), 1) if share.isdecimal() else joblib.cpu_count()
