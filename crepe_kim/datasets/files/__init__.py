"""Read users' files in one way for every verb, check their data, and write predictions."""

from crepe_kim.datasets.files.check import check_data
from crepe_kim.datasets.files.labels import LabelMatcher
from crepe_kim.datasets.files.loading import (
    read_labelled,
    read_labelled_files,
    read_texts,
    read_unlabelled,
)
from crepe_kim.datasets.files.options import ReadOptions
from crepe_kim.datasets.files.output import write_predictions
from crepe_kim.datasets.files.reader import open_labelled, open_texts
from crepe_kim.wording import printable

__all__ = [
    "LabelMatcher",
    "ReadOptions",
    "check_data",
    "open_labelled",
    "open_texts",
    "printable",
    "read_labelled",
    "read_labelled_files",
    "read_texts",
    "read_unlabelled",
    "write_predictions",
]
