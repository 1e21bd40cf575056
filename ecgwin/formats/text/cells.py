"""Lines into cells, and cells into numbers."""

import csv
import io
import math
import re
import unicodedata
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import BinaryIO, TextIO

ONE_COLUMN = ";"
"""A separator that leaves a lone number whole, whatever commas and spaces it has."""

_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
"""What spreadsheets and editors write, by priority. A table has too few words for the library to rank code pages."""
_ENCODING_PROBE_BYTES = 1 << 16
_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}([ ,.'])\d{3}(?:\1\d{3})*(?:(?!\1)[.,]\d+)?")
_SPREADSHEET_ERROR = re.compile(r"#(N/A|[A-Z/0]+[!?])")
_AROUND_A_CELL = " \t\r\n\u00a0'\""
_SEPARATORS = "\t;|,"
_SPACED_DECIMAL_COMMAS = re.compile(r"\s*-?\d+(,\d+)?( +-?\d+(,\d+)?)+\s*")


def open_text(path: Path) -> TextIO:
    return decode_stream(path.open("rb"))


def decode_stream(stream: BinaryIO) -> TextIO:
    from charset_normalizer import from_bytes

    # The probe must not end inside a UTF-8 character.
    probe = stream.read(_ENCODING_PROBE_BYTES)
    probe = probe.rstrip(bytes(range(128, 256))) if len(probe) == _ENCODING_PROBE_BYTES else probe
    stream.seek(0)
    matches = from_bytes(probe, cp_isolation=_ENCODINGS, threshold=math.inf, preemptive_behaviour=False)
    encoding = min((match.encoding for match in matches), key=_ENCODINGS.index, default="utf_8")
    return io.TextIOWrapper(stream, encoding.replace("utf_8", "utf_8_sig"), errors="replace")


def detect_separator(lines: Sequence[str]) -> str | None:
    """Return what separates the cells of these rows, or None for white space."""
    for separator in _SEPARATORS:
        if sum(separator in line for line in lines) > len(lines) / 2:
            is_decimal = separator == "," and all(_SPACED_DECIMAL_COMMAS.fullmatch(line) for line in lines)
            return None if is_decimal else separator
    return None if sum(" " in line.strip() for line in lines) > len(lines) / 2 else ONE_COLUMN


def split_cells(line: str, separator: str | None) -> list[str]:
    if separator and '"' in line:
        cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
    else:
        cells = line.split(separator)
    return [cell.strip(_AROUND_A_CELL) for cell in cells]


def find_header(lines: Sequence[str], names: Collection[str]) -> tuple[int, str | None] | None:
    """Return the index and the separator of the first line that has all `names`, in any order and letter case."""
    for index, line in enumerate(lines):
        separator = detect_separator([line])
        if set(names) <= {cell.casefold() for cell in split_cells(line, separator)}:
            return index, separator
    return None


def is_comment(line: str) -> bool:
    return line.startswith(("#", "```")) and not _SPREADSHEET_ERROR.match(line)


def parse_number(cell: str, thousands_separator: str = "") -> float | None:
    """Read a number with a decimal point or comma. "1,024" is a fraction unless `thousands_separator` is a comma."""
    if thousands_separator and (grouped := _GROUPED.fullmatch(cell)) and grouped[1] == thousands_separator:
        cell = cell.replace(thousands_separator, "")
    try:
        return float(cell.replace(",", "."))
    except ValueError:
        if not cell.isascii():
            return parse_number(
                unicodedata.normalize("NFKC", cell).replace("−", "-").encode("ascii", "replace").decode()
            )
        grouped = _GROUPED.fullmatch(cell)
        return float(cell.replace(grouped[1], "").replace(",", ".")) if grouped else None
