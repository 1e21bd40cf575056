"""Delimited text as a table."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Self, TextIO

from ecgwin.core.array_types import FloatArray
from ecgwin.formats.channel_names import is_ecg_name
from ecgwin.formats.tables.metadata import Metadata, parse_metadata
from ecgwin.formats.tables.table import Column, Table
from ecgwin.formats.tables.timestamps import is_time_column_name
from ecgwin.formats.text.clocks import ClockParser, parse_datetime
from ecgwin.formats.text.layout import TableLayout, TextColumn, detect_layout
from ecgwin.formats.text.rows import RowParser, iter_text_blocks

HEAD_CHARACTERS = 1 << 19


@dataclass(frozen=True, eq=False)
class TextFile:
    """An open file and its first lines."""

    stream: TextIO
    lines: list[str]

    @classmethod
    def from_stream(cls, stream: TextIO) -> Self:
        stream.seek(0)
        head = stream.read(HEAD_CHARACTERS)
        lines = head.split("\n")
        return cls(stream, lines[:-1] if len(head) == HEAD_CHARACTERS and len(lines) > 2 else lines)

    def detect_layout(self, header_line_count: int = 0) -> TableLayout:
        """Return the layout of the columns that hold data. The first `header_line_count` lines are ignored."""
        layout = detect_layout(self.lines[header_line_count:])
        columns = [
            column
            for column in layout.columns
            if column.is_filled or is_ecg_name(column.name) or is_time_column_name(column.name)
        ]
        return replace(layout, first_row=layout.first_row + header_line_count, columns=columns)

    def build_table(self, layout: TableLayout, metadata: Metadata | None = None) -> Table:
        """Return the table. Without `metadata`, the preamble gives it."""
        warnings: list[str] = []

        def iter_blocks(indices: Sequence[int], keep_empty_rows: bool) -> Iterator[FloatArray]:
            parser = RowParser(layout.dialect, [layout.columns[index] for index in indices], keep_empty_rows)
            yield from map(parser.parse_block, iter_text_blocks(self.stream, layout.first_row))
            warnings.extend(parser.check_invalid_cells())

        rows = self.lines[layout.first_row :]
        first_cells = layout.dialect.split_line(rows[0]) if rows else []
        metadata = metadata or parse_metadata(layout.preamble)
        clock_cells = [column.get_cell(first_cells) for column in layout.columns if column.holds_clock_text]
        moments = map(parse_datetime, clock_cells)
        return Table(
            [_describe_column(column, layout, rows) for column in layout.columns],
            RowParser(layout.dialect, layout.columns).parse_block("\n".join(rows)),
            iter_blocks,
            replace(metadata, started_at=metadata.started_at or next(filter(None, moments), None)),
            warnings,
            missing_rate_reason=_describe_invalid_times(layout),
        )


def _describe_column(column: TextColumn, layout: TableLayout, rows: list[str]) -> Column:
    period_s = None
    if column.holds_clock_text:
        cells = (column.get_cell(layout.dialect.split_line(row)) for row in rows)
        period_s = ClockParser().get_period_s(next((cell for cell in cells if ":" in cell), ""))
    return Column(
        column.name, column.unit, is_clock=column.holds_clock_text, clock_period_s=period_s, number=column.index + 1
    )


def _describe_invalid_times(layout: TableLayout) -> str:
    for column in layout.columns:
        if is_time_column_name(column.name) and column.example:
            return f"its column {column.name!r} has times that cannot be read, such as {column.example[:40]!r}"
    return ""
