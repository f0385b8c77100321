"""What a saved folder may hold, and opening one without TensorFlow."""

from pathlib import Path

from ..errors import InputError
from ..storage import StrPath, read_folder
from .description import DESCRIPTION, WEIGHTS, Description, Files
from .kinds import KERAS_FILE
from .predictor import Predictor
from .upgrade import FORMER_FILES, MANIFEST, upgrade

REPORT = "report.html"
CHECKPOINT = "checkpoint.npz"
MODEL_FILES = {DESCRIPTION, WEIGHTS, KERAS_FILE, *FORMER_FILES}
OUR_FILES = {*MODEL_FILES, REPORT, CHECKPOINT}
SEARCH = "search.json"
BEST = "best"  # the folder of a search's model


def load(folder: StrPath) -> Predictor:
    """Open a saved classifier, to predict with NumPy alone.

    Args:
        folder: What `train`, `tune` or `save` wrote.

    Returns:
        A model with `predict`, `predict_proba`, `score_texts`, `explain` and `classes_`.

    Raises:
        NeedsTensorFlow: If the network is your own, or the first release saved the folder.
        InputError: If the folder is missing or damaged.

    >>> from crepe_kim import NgramClassifier, read_labelled
    >>> data = read_labelled("data/example.csv")
    >>> NgramClassifier().fit(data.texts, data.labels).save("support")
    >>> load("support").predict(["I was charged twice"]).tolist()
    ['billing']
    """
    return read_description(folder).predictor()


def read_description(folder: StrPath) -> Description:
    """Read the model in a saved `folder` or a finished search, of any format, or raise."""
    folder = Path(folder)
    if (folder / SEARCH).is_file():
        files = read_folder(folder / BEST, MODEL_FILES)
        if not files:
            raise InputError(
                f"{folder} holds an unfinished search; run the same tune command again."
            )
        return description_in(files, str(folder / BEST))

    files = read_folder(folder, MODEL_FILES)
    if files.keys() & {DESCRIPTION, MANIFEST}:
        return description_in(files, str(folder))
    if CHECKPOINT in entries(folder):
        raise InputError(f"{folder} holds an unfinished run; finish it with train --resume.")
    problem = f"has no {DESCRIPTION}" if folder.exists() else "does not exist"
    raise InputError(f"{folder} {problem}; name a folder that train or save wrote.")


def description_in(files: Files, origin: str) -> Description:
    """Read the model in a folder's `files`, of any format. An error names its `origin`."""
    if MANIFEST in files and DESCRIPTION not in files:
        return upgrade(files, origin)
    return Description.from_files(files, origin)


def entries(folder: Path) -> set[str]:
    """List a `folder`, without the drafts of a killed run and what file managers drop there."""
    names = {entry.name for entry in folder.iterdir()} if folder.is_dir() else set()
    return {name for name in names if not name.startswith(".partial-")} - {".DS_Store", "Thumbs.db"}


def holds_model(folder: Path) -> bool:
    """Return whether a `folder` holds a model of ours, whole or not."""
    if (folder / MANIFEST).is_file():
        return True
    if not (folder / DESCRIPTION).is_file():
        return False
    with (folder / DESCRIPTION).open("rb") as file:  # other tools write a model.json too
        return b'"crepe_kim"' in file.read(100)
