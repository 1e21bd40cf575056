"""ADInstruments LabChart's text and MATLAB exports.

In text, each block of a recording starts with `Key=` lines. Date and time columns are optional, and a comment
follows the last channel.
"""

import re
from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta
from itertools import takewhile

import numpy as np

from ecgwin.core.array_types import FloatArray
from ecgwin.core.errors import EcgError
from ecgwin.formats.channel_names import get_mv_per_unit
from ecgwin.formats.contents import Channel, FileContents, Parts
from ecgwin.formats.tables.metadata import Metadata, parse_metadata
from ecgwin.formats.tables.table import Column, Table
from ecgwin.formats.tables.variables import Variables
from ecgwin.formats.text.cells import parse_number, split_cells
from ecgwin.formats.text.layout import TableLayout
from ecgwin.formats.text.rows import RowParser, iter_text_blocks
from ecgwin.formats.text.table import TextFile
from ecgwin.formats.validation import MAX_CHANNELS, MAX_NOTES, check_count

_HEADER_LINE = re.compile(r'^"?([A-Za-z]+)="?([\t,;]?)(.*)\n?', re.MULTILINE)
_COMMENT = re.compile(r"[ \t]*#(?:\*|\d+) +")
_EXCEL_EPOCH = datetime(1899, 12, 30)
_MAX_EXCEL_DAYS = 100_000

type _Header = dict[str, list[str]]


def read_table(file: TextFile) -> Table | None:
    matches = list(takewhile(bool, map(_HEADER_LINE.match, file.lines)))
    header = {match[1]: split_cells(match[3], match[2] or "\t") for match in matches if match}
    if "Interval" not in header or "ChannelTitle" not in header:
        return None
    titles = _get_titles(header)
    layout = file.detect_layout(len(matches))
    if len(layout.columns) < len(titles):
        raise EcgError(f"its header lists {len(titles)} channels, but its rows have {len(layout.columns)} columns")
    rates_hz = parse_metadata([f"Interval: {header['Interval'][0]}"]).rates_hz
    if not rates_hz:
        raise EcgError(f"its Interval must be a time of 0.04 s or less, got {header['Interval'][0][:40]!r}")
    days = _get_excel_days(header)
    metadata = Metadata(rates_hz, started_at=_EXCEL_EPOCH + timedelta(days) if days else None)
    reader = _BlockReader(file, layout, header, rates_hz[0])
    return Table(
        [Column("time", "s", is_signal=False), *map(Column, titles, _get_units(header), strict=True)],
        next(reader.iter_blocks(range(len(titles) + 1), False)),
        reader.iter_blocks,
        metadata,
        reader.warnings,
        reader.row_notes,
    )


def read_matlab_parts(variables: Variables) -> Parts | None:
    """Return each block of a MATLAB export, whose `data` holds all channels end to end; None for another file."""
    if not {"data", "datastart", "dataend", "samplerate", "titles"}.issubset(variables):
        return None
    titles, units = (np.atleast_1d(variables.get(name, "")).tolist() for name in ("titles", "unittext"))
    check_count(np.size(variables["datastart"]), MAX_CHANNELS, "blocks of channels")
    starts, stops, rates_hz, unit_numbers = (
        np.reshape(variables.get(name, np.zeros_like(variables["datastart"])), (len(titles), -1)).T
        for name in ("datastart", "dataend", "samplerate", "unittextmap")
    )
    parts: Parts = []
    for number, block in enumerate(zip(starts, stops, rates_hz, unit_numbers, strict=True), 1):
        channels = [
            Channel(
                title.strip(),
                units[int(unit_number) - 1].strip() if unit_number > 0 else "",
                float(rate_hz),
                variables["data"][int(start) - 1 : int(stop)],
            )
            for title, start, stop, rate_hz, unit_number in zip(titles, *block, strict=True)
            if start > 0
        ]
        parts.append((f"block {number}", FileContents(channels)))
    return parts


class _BlockReader:
    """Joins the blocks: their times become one clock, and their units those of the first."""

    def __init__(self, file: TextFile, layout: TableLayout, header: _Header, rate_hz: float) -> None:
        self._file, self._layout, self._first_header, self._rate_hz = file, layout, header, rate_hz
        self.warnings: list[str] = []
        self.row_notes: list[tuple[int, str]] = []

    def iter_blocks(self, indices: Sequence[int], _: bool) -> Iterator[FloatArray]:
        channel_count = len(_get_titles(self._first_header))
        has_time = len(self._layout.columns) > channel_count
        parser = RowParser(self._layout.dialect, self._layout.columns[-channel_count - has_time :])
        header, row_count, block_start_row = dict(self._first_header), 0, 0
        self.row_notes.clear()
        for text in iter_text_blocks(self._file.stream, self._layout.first_row):
            *parts, last = _HEADER_LINE.split(text) if "=" in text else [text]
            for index, data in enumerate([*parts[::4], last]):
                if data.strip():
                    values = parser.parse_block(self._remove_comments(data, row_count))
                    rows = np.arange(len(values)) + row_count - block_start_row
                    times_s = (values[:, 0] if has_time else rows / self._rate_hz) + self._get_offset_s(
                        header, has_time
                    )
                    row_count += len(values)
                    yield np.column_stack([times_s, values[:, has_time:] * self._get_gains(header)])[:, indices]
                if 4 * index < len(parts):
                    key, separator, cells = parts[4 * index + 1 : 4 * index + 4]
                    header[key], block_start_row = split_cells(cells, separator or "\t"), row_count
        self.warnings += parser.check_invalid_cells()

    def _remove_comments(self, text: str, first_row: int) -> str:
        if "#" not in text:
            return text
        lines = [line for line in text.split("\n") if line.strip()]
        for row, line in enumerate(lines):
            if "#" in line:
                lines[row], *comments = _COMMENT.split(line)
                self.row_notes += [(first_row + row, comment.strip()) for comment in comments]
        del self.row_notes[MAX_NOTES:]
        return "\n".join(lines)

    def _get_offset_s(self, header: _Header, has_time: bool) -> float:
        if has_time and header.get("TimeFormat", [""])[0] not in ("StartOfBlock", ""):
            return 0
        return (_get_excel_days(header) - _get_excel_days(self._first_header)) * 86_400

    def _get_gains(self, header: _Header) -> list[float]:
        for key in ("Interval", "ChannelTitle"):
            first, current = (" ".join(item[key]).strip()[:80] for item in (self._first_header, header))
            if first != current:
                raise EcgError(f"its blocks differ in {key}, {first!r} and {current!r}; export them one at a time")
        units = zip(_get_units(header), _get_units(self._first_header), strict=True)
        return [(get_mv_per_unit(unit) or 1) / (get_mv_per_unit(first) or 1) for unit, first in units]


def _get_titles(header: _Header) -> list[str]:
    return "\t".join(header["ChannelTitle"]).rstrip("\t").split("\t")


def _get_units(header: _Header) -> list[str]:
    """`UnitName` is "*" for a channel without a conversion, which is in the unit of its `Range`."""
    count = len(_get_titles(header))
    names, ranges = ((header.get(key, []) + [""] * count)[:count] for key in ("UnitName", "Range"))
    return [name.strip("*") or span.lstrip("-+0123456789., ") for name, span in zip(names, ranges, strict=True)]


def _get_excel_days(header: _Header) -> float:
    days = parse_number(header.get("ExcelDateTime", [""])[0]) or 0
    return days if 0 < days < _MAX_EXCEL_DAYS else 0
