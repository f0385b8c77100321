"""Opening a saved model for a verb."""

from pathlib import Path
from typing import Annotated

from typer import Option

from crepe_kim.runtime.predictor import Predictor

NetworkFile = Annotated[
    str | None,
    Option(
        "--network",
        metavar="FILE.py",
        help="A file to import first, because it registers the layers of your own network.",
    ),
]


def open_model(folder: Path, network: str | None = None) -> Predictor:
    from crepe_kim.formats.saving import read_model
    from crepe_kim.models.own import import_network

    if network is not None:
        import_network(network)
    return read_model(folder)
