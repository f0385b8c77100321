"""Read users' files in one way for every verb, check their data, and write predictions."""

from crepe_kim.datasets.files.cells import printable
from crepe_kim.datasets.files.check import DataCheck, check_data, count_overlap
from crepe_kim.datasets.files.labels import LabelMatcher, is_no_label
from crepe_kim.datasets.files.loading import (
    Labelled,
    read_labelled,
    read_labelled_files,
    read_texts,
)
from crepe_kim.datasets.files.options import FORMATS, ReadOptions
from crepe_kim.datasets.files.output import check_output, write_predictions
from crepe_kim.datasets.files.reader import Reader, Reading, open_labelled, open_texts

__all__ = [
    "FORMATS",
    "DataCheck",
    "LabelMatcher",
    "Labelled",
    "ReadOptions",
    "Reader",
    "Reading",
    "check_data",
    "check_output",
    "count_overlap",
    "inert",
    "is_no_label",
    "open_labelled",
    "open_texts",
    "printable",
    "read_labelled",
    "read_labelled_files",
    "read_texts",
    "write_predictions",
]

inert = printable  # its name in version 0.1
