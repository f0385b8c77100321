"""Users' files: one reader for every verb, a check of the data, and prediction output."""

from crepe_kim.datasets.files.cells import inert
from crepe_kim.datasets.files.check import DataCheck, check_data, count_overlap
from crepe_kim.datasets.files.labels import LabelMatcher
from crepe_kim.datasets.files.options import FORMATS, ReadOptions
from crepe_kim.datasets.files.output import check_output, write_predictions
from crepe_kim.datasets.files.reader import (
    Labelled,
    Reader,
    open_labelled,
    open_texts,
    read_labelled,
)
from crepe_kim.datasets.files.reading import Reading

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
    "open_labelled",
    "open_texts",
    "read_labelled",
    "write_predictions",
]
