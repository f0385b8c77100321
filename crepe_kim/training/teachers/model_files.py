"""Which of a model's files a teacher needs, and what its settings say. All are data, none code."""

import hashlib
import json
import re
from collections.abc import Collection
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path
from typing import Any, Self

from crepe_kim.errors import InputError
from crepe_kim.storage import sha256

EXAMPLE = "Xenova/all-MiniLM-L6-v2"
INSTALL = "run pip install 'sentence-transformers>=6'"  # older ones run code in a model's folder
TOKENIZER = "tokenizer.json"
POOLING = "1_Pooling/config.json"
SENTENCES = "sentence_bert_config.json"
MODULES = "modules.json"
PROMPTS = "config_sentence_transformers.json"
SETTINGS = (TOKENIZER, POOLING, SENTENCES, "tokenizer_config.json", "config.json", MODULES, PROMPTS)
# The quantised file first: it is a quarter of the download.
_USUAL_GRAPHS = ("model_quantized.onnx", "model.onnx")
_MOST_TOKENS = 512  # where the model's own limit is unknown or only a placeholder


@dataclass(frozen=True)
class ModelFiles:
    """A model's folder on this machine, and the graph in it that is to run."""

    folder: Path
    graph: str  # the ONNX file, relative to the folder; empty if sentence-transformers runs it

    @classmethod
    def find(cls, path: Path, name: str) -> Self:
        """Return the files at `path`, which is a model's folder or the ONNX file to use in it."""
        if path.is_dir():
            return cls(path, choose_graph(_names_in(path), name))
        is_nested = path.parent.name == "onnx" and not (path.parent / TOKENIZER).exists()
        folder = path.parent.parent if is_nested else path.parent
        graph = path.relative_to(folder).as_posix()
        return cls(folder, choose_graph({graph, TOKENIZER} & _names_in(folder), name))

    def present(self) -> list[Path]:
        """List the paths of those needed files that the folder has."""
        return [self.folder / name for name in needed(_names_in(self.folder), self.graph)]

    def digest(self) -> str:
        """Compute a sha256 of all that decides the embeddings."""
        skipped = (MODULES, PROMPTS) if self.graph else ()
        checksums = [sha256(path) for path in self.present() if path.name not in skipped]
        applied = f"{self.prompt()}{self.settings(PROMPTS).get('truncate_dim') or ''}"
        return hashlib.sha256((" ".join(checksums) + applied).encode()).hexdigest()

    def settings(self, name: str, kind: type = dict) -> Any:
        """Read the JSON file `name`, which holds a `kind`. A missing file gives an empty one."""
        path = self.folder / name
        try:
            return kind(json.loads(path.read_bytes())) if path.is_file() else kind()
        except (ValueError, TypeError):
            raise InputError(f"{path} is cut short or damaged; fetch the model again.") from None

    def prompt(self) -> str:
        """Return what the model puts before every text by default."""
        settings = self.settings(PROMPTS)
        default = settings.get("default_prompt_name")
        return settings["prompts"][default] if default else ""

    def further_layers(self) -> list[str]:
        """List the modules other than the transformer, the usual pooling and a last scaling."""
        modules = [module["path"] or module["type"] for module in self.settings(MODULES, list)[1:]]
        if modules and modules[-1].endswith("Normalize"):  # every embedding is given length 1
            modules.pop()
        return [module for module in modules if module != "1_Pooling"]

    def max_tokens(self) -> int:
        """Return how many of a text's first tokens the model reads."""
        chosen = self.settings(SENTENCES).get("max_seq_length")
        cut = (self.settings(TOKENIZER).get("truncation") or {}).get("max_length")
        limits = (
            self.settings("tokenizer_config.json").get("model_max_length"),
            self.settings("config.json").get("max_position_embeddings"),
        )
        return int(chosen or cut or min(filter(None, (*limits, _MOST_TOKENS))))

    def pooling(self) -> list[str]:
        """List the pooling modes, which sentence-transformers writes by name or as flags."""
        settings = self.settings(POOLING)
        named = settings.get("pooling_mode")
        if named:
            return [named] if isinstance(named, str) else list(named)
        flags = [
            key for key, is_on in settings.items() if key.startswith("pooling_mode_") and is_on
        ]
        return [flag.removeprefix("pooling_mode_") for flag in flags]


def choose_graph(names: Collection[str], model: str) -> str:
    """Choose the ONNX file among the `names` of the `model`, or none for sentence-transformers."""
    graphs = sorted(name for name in names if name.endswith(".onnx"))
    has_dense = any("_Dense/" in name for name in _weights(names))
    if _weights(names) and (has_dense or not graphs) and _has_sentence_transformers():
        return ""
    if not graphs:
        remedy = f"{INSTALL} to use its weights" if _weights(names) else "fetch it again"
        raise InputError(f"The teacher {model} has no ONNX file; {remedy}, or name another model.")
    if TOKENIZER not in names:
        raise InputError(
            f"The teacher {model} has no {TOKENIZER}; put the model's own beside its ONNX file, "
            f"or name another model, such as {EXAMPLE}."
        )
    usual = [name for file in _USUAL_GRAPHS for name in (f"onnx/{file}", file) if name in graphs]
    if not usual and len(graphs) > 1:
        raise InputError(
            f"The teacher {model} has several ONNX files ({', '.join(graphs)}); "
            "give the path of one of them in a local copy of the model."
        )
    return (usual or graphs)[0]


def needed(names: Collection[str], graph: str) -> list[str]:
    """List the files to download. The weights come last, so a folder with them has the rest."""
    if not graph:
        settings = re.compile(r"(\d+_[\w/]+/)?[\w.-]+\.(json|txt|model)")
        return [*sorted(filter(settings.fullmatch, names)), *_weights(names)]
    # A large graph keeps its weights beside it, as in model.onnx_data.
    weights = [name for name in names if name.startswith((f"{graph}_data", f"{graph}.data"))]
    return [*(name for name in SETTINGS if name in names), *sorted(weights), graph]


def _weights(names: Collection[str]) -> list[str]:
    """List PyTorch's weights, in the older format only where a folder lacks the newer."""
    newer = [name for name in names if name.endswith(".safetensors")]
    older = [name for name in names if name.endswith("pytorch_model.bin")]
    folders = {Path(name).parent for name in newer}
    return sorted(newer + [name for name in older if Path(name).parent not in folders])


def _has_sentence_transformers() -> bool:
    installed = metadata.distributions(name="sentence-transformers")
    return any(int(package.version.partition(".")[0]) >= 6 for package in installed)


def _names_in(folder: Path) -> set[str]:
    paths = [*folder.glob("*"), *folder.glob("onnx/*"), *folder.glob("[0-9]*_*/**/*")]
    return {path.relative_to(folder).as_posix() for path in paths if path.is_file()}
