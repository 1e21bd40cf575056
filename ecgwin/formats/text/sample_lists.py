"""Text in which one cell, or one row, holds many consecutive samples."""

import csv
import io
import re
from contextlib import suppress

import numpy as np

from ecgwin.core.array_types import FloatArray
from ecgwin.core.errors import EcgError
from ecgwin.formats.tables.metadata import parse_key_value
from ecgwin.formats.tables.variables import Variables
from ecgwin.formats.text.cells import detect_separator, parse_number, split_cells
from ecgwin.formats.text.table import TextFile
from ecgwin.formats.validation import read_limited_text

MAX_TEXT_MB = 100
MAX_ROW_TEXT_MB = 20

_NUMBER = r"-?\d++(?:\.\d*+)?(?:[eE][-+]?\d+)?"
_LIST = re.compile(rf"\s*(?:\[\s*(?:{_NUMBER}[,;\s]++){{2}}|(?:{_NUMBER}[,;|\s]++){{7}}){_NUMBER}")
_UNQUOTED_LIST = re.compile(r'"[^"]*+"|(\[[^\[\]"]*+\])')
_MAX_HEADER_LINES = 30
_LONG_ROW_CELLS = 500
_MAX_LONG_ROWS = 16

csv.field_size_limit(MAX_TEXT_MB * 1_000_000)


def read_records(file: TextFile) -> tuple[list[Variables], Variables] | None:
    """Return each row's cells by column name, and the facts above the header; or None if no cell holds a list."""
    for first_row, line in enumerate(file.lines[:_MAX_HEADER_LINES]):
        if line.startswith(("#", "%")) or "{" in line:
            continue
        for separator in "\t;,":
            cells = split_cells(_quote_lists(line[:20_000]), separator)
            if len(cells) > 1 and any(map(_LIST.match, cells)):
                return _parse_records(file, first_row, separator)
    return None


def transpose_long_rows(file: TextFile) -> TextFile:
    """Turn a file into columns if each of its few rows holds a whole lead."""
    first = file.lines[0].strip("[] ")
    separator = detect_separator([first])
    if len(first.split(separator)) < _LONG_ROW_CELLS or sum(map(bool, file.lines)) > _MAX_LONG_ROWS:
        return file
    rows = [line.strip("[] ") for line in read_limited_text(file.stream, MAX_ROW_TEXT_MB).split("\n") if line.strip()]
    if len(rows) > _MAX_LONG_ROWS:
        return file
    leads = [split_cells(row, separator) for row in rows]
    return TextFile.from_stream(io.StringIO("\n".join(map(";".join, zip(*leads, strict=False)))))


def _quote_lists(text: str) -> str:
    return _UNQUOTED_LIST.sub(lambda match: f'"{match[1]}"' if match[1] else match[0], text)


def _parse_records(file: TextFile, first_row: int, separator: str) -> tuple[list[Variables], Variables]:
    above = file.lines[:first_row]
    # Of the lines above, the header has the most words and no number.
    word_counts = [
        sum(bool(re.search(r"[^\W\d]", cell)) for cell in cells) * all(parse_number(cell) is None for cell in cells)
        for cells in (split_cells(line.lstrip("#% "), separator) for line in above)
    ]
    names, header_row = [], first_row
    if max(word_counts, default=0) > 1:
        header_row = len(above) - 1 - word_counts[::-1].index(max(word_counts))
        names = split_cells(above[header_row].lstrip("#% "), separator)
    text = read_limited_text(file.stream, MAX_TEXT_MB).split("\n", header_row + bool(names))[-1]
    records = []
    for cells in csv.reader(io.StringIO(_quote_lists(text)), delimiter=separator, skipinitialspace=True):
        # Without a header, the first cell can only be the packet's time or number.
        row_names = names or ["time", *(f"column {number}" for number in range(2, len(cells) + 1))]
        records.append({name: _parse_cell(name, cell.strip()) for name, cell in zip(row_names, cells, strict=False)})
    return records, dict(map(parse_key_value, above[:header_row]))


def _parse_cell(name: str, cell: str) -> FloatArray | float | str:
    if not (_LIST.match(cell) or re.fullmatch(rf"\[{_NUMBER}([, ]+{_NUMBER})?\]", cell)):
        number = parse_number(cell)
        return cell if number is None else number
    items = re.split(r"\s*[,;|]\s*|\s+", cell.strip("[] \n,;"))
    with suppress(ValueError):
        return np.array(["nan" if item in ("", "null", "None") else item for item in items], np.float64)
    invalid = next((item for item in items if item and parse_number(item) is None), "")
    raise EcgError(f"the list in column {name!r} holds {invalid[:40]!r}, which is not a number")
