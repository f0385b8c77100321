"""Opening a saved model for a verb."""

from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from crepe_kim.runtime.description import Description, NeedsTensorFlow
from crepe_kim.runtime.predictor import Predictor
from crepe_kim.storage import StrPath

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


def open_model(
    saved: Description, network: str | None = None, file: StrPath | None = None
) -> Predictor:
    """Run a `saved` model in NumPy, unless TensorFlow alone runs it or reads a `file` sooner."""
    register_layers(network)
    with suppress(NeedsTensorFlow):
        model = saved.predictor()
        size = Path(file).stat().st_size if file and Path(file).is_file() else 0
        if not any(
            x.is_quicker_in_tensorflow(size, has_started=False) for x in model.parts.values()
        ):
            return model
    from crepe_kim.formats.saving import restore

    return restore(saved)


def register_layers(network: str | None) -> None:
    """Import the file that `--network` names, which registers a user's layers."""
    if network is not None:
        from crepe_kim.models.custom import import_network

        import_network(network)


def reader_of(model: Predictor) -> str:
    """Name the part that decides whether a text has a known token."""
    return "The CNN" if "cnn" in model.parts else "The model"


def trained_on(saved: Description) -> dict[str, Any]:
    """Say how to read a labelled file for a `saved` model, even one that was fitted in Python."""
    return (saved.record.columns or {}) | {"multi_label": not saved.task.is_exclusive}
