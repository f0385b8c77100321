"""Opening a saved model for a verb."""

from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from crepe_kim import runtime
from crepe_kim.runtime.crepe import CrepeNetwork
from crepe_kim.runtime.predictor import Predictor
from crepe_kim.runtime.tasks import SeveralLabels
from crepe_kim.storage import StrPath

LARGE_CREPE_JOB = (
    1_000_000 * 256**2
)  # characters times filters squared that repay TensorFlow's start

NetworkFile = Annotated[
    str | None,
    Option(
        "--network",
        metavar="FILE.py",
        help="A file to import first, because it registers the layers of your own network.",
    ),
]
MinConfidence = Annotated[
    float | None,
    Option(
        metavar="P", help="Give no label below this confidence, whatever the model's own limit."
    ),
]


def open_model(folder: Path, network: str | None = None, file: StrPath | None = None) -> Predictor:
    """Open a model in the runtime, unless TensorFlow alone runs it or reads a `file` sooner."""
    register_layers(network)
    with suppress(runtime.NeedsTensorFlow):
        model = runtime.load(folder)
        # Size alone decides, never a clock, so that a file always gets the same digits.
        size = Path(file).stat().st_size if file and Path(file).is_file() else 0
        cnn = model.parts.get("cnn")
        filters = len(cnn.convolutions[0].bias) if isinstance(cnn, CrepeNetwork) else 0
        if size * filters**2 < LARGE_CREPE_JOB:
            return model
    from crepe_kim.formats.saving import read_model

    return read_model(folder)


def register_layers(network: str | None) -> None:
    """Import the file that `--network` names, which registers a user's layers."""
    if network is not None:
        from crepe_kim.models.custom import import_network

        import_network(network)


def reader_of(model: Predictor) -> str:
    """Name the part that decides whether a text has a known token."""
    return "The CNN" if "cnn" in model.parts else "The model"


def trained_on(manifest: dict[str, Any]) -> dict[str, Any]:
    """Say how to read a labelled file for this model, even one that was fitted in Python."""
    has_several = manifest.get("task", {}).get("name") == SeveralLabels.name
    return (manifest["columns"] or {}) | {"multi_label": has_several}
