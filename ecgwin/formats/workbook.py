"""Workbooks (XLSX, XLS and ODS). Each sheet is parsed like the text that a spreadsheet would save."""

import io
import re
from collections.abc import Iterable
from datetime import timedelta
from typing import IO, BinaryIO
from xml.parsers import expat
from zipfile import ZipFile, is_zipfile

from python_calamine import CalamineWorkbook, PasswordError, SheetTypeEnum

from ecgwin.core.errors import EcgError
from ecgwin.formats.contents import Parts
from ecgwin.formats.text import signals
from ecgwin.formats.validation import check_count, check_decompressed_size

MAX_CELLS = 16_000_000
"""In the rectangle around a sheet's values, all of which calamine allocates."""
MAX_SHEETS = 256

_CELL_REFERENCE = re.compile(r"([A-Za-z]{0,7})(\d{1,12})")


def read_stream(stream: BinaryIO) -> Parts:
    if is_zipfile(stream):
        with ZipFile(stream) as archive:
            check_decompressed_size(sum(member.file_size for member in archive.infolist()))
            for member in archive.infolist():
                if member.filename.casefold().endswith(".bin") and "sheets/" in member.filename:
                    raise EcgError("it is a binary workbook (XLSB); save it as XLSX")
                with archive.open(member) as file:
                    is_xml = file.read(64).lstrip(b"\xef\xbb\xbf \r\n").startswith(b"<")
                    if is_xml and "media/" not in member.filename:
                        file.seek(0)
                        _check_extent(file)
    stream.seek(0)
    try:
        workbook = CalamineWorkbook.from_filelike(stream)
    except PasswordError:
        raise EcgError("it is protected by a password; save a copy without one") from None
    parts: Parts = []
    with workbook:
        check_count(len(workbook.sheets_metadata), MAX_SHEETS, "sheets")
        for metadata in workbook.sheets_metadata:
            if metadata.typ == SheetTypeEnum.WorkSheet:
                sheet = workbook.get_sheet_by_name(metadata.name, load_merged_cells=False)
                text = io.StringIO("\n".join(map(_format_row, sheet.iter_rows())) if sheet.height else "")
                try:
                    parts += [(f"{metadata.name} {name}".strip(), part) for name, part in signals.read_stream(text)]
                except EcgError as error:
                    parts.append((metadata.name, error))
    return parts


def _format_row(cells: Iterable[object]) -> str:
    return "\t".join(repr(cell) if isinstance(cell, float) else _format_cell(cell) for cell in cells).rstrip("\t")


def _format_cell(cell: object) -> str:
    if isinstance(cell, timedelta):
        return repr(cell.total_seconds())
    return " ".join(str(cell).split())


def _check_extent(file: IO[bytes]) -> None:
    """Reject a sheet whose values lie so far apart that its rectangle would exhaust memory."""
    row = column = max_row = max_column = 0

    def on_start_element(tag: str, attributes: dict[str, str]) -> None:
        nonlocal row, column, max_row, max_column
        tag = tag.rpartition(":")[2]
        if tag in ("row", "table-row"):
            row, column = int(attributes.get("r") or row + int(attributes.get("table:number-rows-repeated", 1))), 0
        elif tag in ("c", "table-cell", "covered-table-cell"):
            column += int(attributes.get("table:number-columns-repeated", 1))
            if (reference := _CELL_REFERENCE.match(attributes.get("r", ""))) and reference[1]:
                row, column = int(reference[2]), 0
                for letter in reference[1].upper():
                    column = 26 * column + ord(letter) - ord("A") + 1
        elif tag == "table":
            row = max_row = max_column = 0
        if tag in ("v", "is", "f") or "office:value-type" in attributes:
            max_row, max_column = max(max_row, row), max(max_column, column)
            check_count(max_row * max_column, MAX_CELLS, "or more cells in one sheet")

    def on_entity_declaration(*_: object) -> None:
        raise EcgError("its XML declares entities, which no workbook needs")

    parser = expat.ParserCreate()
    parser.StartElementHandler, parser.EntityDeclHandler = on_start_element, on_entity_declaration
    parser.ParseFile(file)
