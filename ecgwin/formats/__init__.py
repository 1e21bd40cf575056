"""Reads and writes ECG files. Each format's library is imported only when it is needed."""

from ecgwin.formats.contents import ReadOptions
from ecgwin.formats.detection import OPEN_PATTERNS
from ecgwin.formats.reading import (
    EcgSource,
    find_annotation_file,
    open_sources,
    read,
    read_all,
    read_annotations,
    read_labels,
)
from ecgwin.formats.validation import AmbiguousFileError, RateRequiredError
from ecgwin.formats.writing.atomic_write import OutputExistsError, write_atomically
from ecgwin.formats.writing.csv_table import escape_cell
from ecgwin.formats.writing.dispatch import WRITE_FORMATS, write, write_beats

__all__ = [
    "OPEN_PATTERNS",
    "WRITE_FORMATS",
    "AmbiguousFileError",
    "EcgSource",
    "OutputExistsError",
    "RateRequiredError",
    "ReadOptions",
    "escape_cell",
    "find_annotation_file",
    "open_sources",
    "read",
    "read_all",
    "read_annotations",
    "read_labels",
    "write",
    "write_atomically",
    "write_beats",
]
