"""A model's files from Hugging Face or, where that cannot be reached, from its cache."""

import logging
from contextlib import suppress
from pathlib import Path

import huggingface_hub
from huggingface_hub.errors import HFValidationError

from crepe_kim.errors import InputError
from crepe_kim.training.teachers.model_files import EXAMPLE, ModelFiles, choose_graph, needed

logger = logging.getLogger(__name__)

SECONDS_TO_ANSWER = 10


def fetch(name: str, revision: str | None) -> ModelFiles:
    """Get the model `name` at a `revision`, in a folder that is named after the commit."""
    try:
        return _download(name, revision)
    except InputError:
        raise
    except Exception as error:  # the hub's client passes on its HTTP library's own errors
        is_malformed = isinstance(error, HFValidationError)
        files = None if is_malformed else _cached(name, revision)
        if files:
            return files
        raise InputError(_refusal(name, revision, error)) from error


def _download(name: str, revision: str | None) -> ModelFiles:
    model = huggingface_hub.model_info(name, revision=revision, timeout=SECONDS_TO_ANSWER)
    names = [file.rfilename for file in model.siblings or ()]
    graph = choose_graph(names, name)
    wanted = needed(names, graph)
    files = _cached(name, revision)
    if files and files.folder.name == model.sha:
        is_whole = all((files.folder / file).exists() for file in wanted)
        if is_whole:
            return ModelFiles(files.folder, graph)
    logger.info("Downloading the teacher %s from Hugging Face", name)
    # By branch, not by commit, so that the cache records where the branch points, for offline use.
    paths = [huggingface_hub.hf_hub_download(name, file, revision=revision) for file in wanted]
    folder = paths[0].removesuffix(str(Path(wanted[0])))
    return ModelFiles(Path(folder), graph)


def _cached(name: str, revision: str | None) -> ModelFiles | None:
    for file in ("tokenizer.json", "config.json"):
        path = huggingface_hub.try_to_load_from_cache(name, file, revision=revision)
        if isinstance(path, str):
            with suppress(InputError):
                return ModelFiles.find(Path(path).parent, name)
    return None


def _refusal(name: str, revision: str | None, error: Exception) -> str:
    """Return the message, with its remedy, for an `error` of the hub's client."""
    status = getattr(getattr(error, "response", None), "status_code", None)
    if isinstance(error, HFValidationError) or status in (401, 403, 404):
        asked = f"{name}@{revision}" if revision else name
        return (
            f"The teacher {asked!r} is neither a folder nor a Hugging Face model that you may "
            f"read; check the name, which looks like {EXAMPLE}, or set HF_TOKEN if the model is "
            "private or gated."
        )
    if isinstance(error, OSError) and error.errno and not isinstance(error, ConnectionError):
        return (
            f"Cannot save the teacher {name} ({error.strerror}); "
            "free some space, or set HF_HOME to a folder that you may write to."
        )
    cause = f"it answered {status}" if status else "no connection, or HF_HUB_OFFLINE is set"
    return (
        f"Cannot get the teacher {name} from Hugging Face ({cause}); try again with a connection, "
        "or copy the model's folder from another machine and give its path."
    )
