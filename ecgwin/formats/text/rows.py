"""The rows of a text table as numbers, block by block."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import groupby, islice
from typing import Any, TextIO

import numpy as np

from ecgwin.core.array_types import FloatArray
from ecgwin.core.errors import EcgError
from ecgwin.formats.text.cells import is_comment, parse_number, split_cells
from ecgwin.formats.text.clocks import ClockParser
from ecgwin.formats.text.layout import Dialect, TextColumn

BLOCK_CHARACTERS = 1 << 19
_MAX_LINE_CHARACTERS = 1 << 19
_MIN_EMPTY_RUN = 8
"""Fewer empty rows in a run are formatting. More are a spreadsheet's missing samples."""
_MAX_INVALID_FRACTION = 0.02
_SUMMARY = re.compile(r"\W*(grand total|total|summe?|mean|average|median|min|max|count)\b(?!\s*[:=]\S)", re.IGNORECASE)
_FILLED_LINE = re.compile(r"[^\s,;|\"]")


def iter_text_blocks(file: TextIO, first_row: int) -> Iterator[str]:
    """Yield the text from line `first_row` on, in blocks that end with a line that is not empty."""
    file.seek(0)
    for _ in islice(iter(file.readline, ""), first_row):
        pass
    for block in iter(partial(file.read, BLOCK_CHARACTERS), ""):
        lines = []
        for line in islice(iter(partial(file.readline, _MAX_LINE_CHARACTERS), ""), BLOCK_CHARACTERS):
            if len(line) == _MAX_LINE_CHARACTERS:
                raise EcgError(f"it has a line of over {_MAX_LINE_CHARACTERS:,} characters, which is the limit")
            lines.append(line)
            if _FILLED_LINE.search(line):
                break
        yield block + "".join(lines)


class RowParser:
    """Parses the selected columns. A cell that holds no number is NaN."""

    def __init__(self, dialect: Dialect, columns: Sequence[TextColumn], keep_empty_rows: bool = False) -> None:
        self._dialect = dialect
        self._columns = columns
        self._keep_empty_rows = keep_empty_rows
        self._converters = [_make_converter(column) for column in columns]
        self._row_count = 0
        # By column: how many cells had digits yet were no number, and the first of them.
        self._invalid_counts = Counter[TextColumn]()
        self._invalid_examples: dict[TextColumn, str] = {}

    def parse_block(self, block: str) -> FloatArray:
        text = self._dialect.normalize_text(block).removesuffix("\n")
        values = self._parse_clean_text(text)
        if values is None:
            values = self._parse_lines(text.split("\n"))
        self._row_count += len(values)
        return values

    def check_invalid_cells(self) -> list[str]:
        """Return a warning for each column with a few cells that are no numbers, and reject one with many."""
        warnings = []
        for column, count in self._invalid_counts.items():
            title = repr(column.name) if column.name else column.index + 1
            problem = (
                f"of {self._row_count:,} values, column {title} has {count:,} that are not plain numbers, "
                f"such as {self._invalid_examples[column]!r}"
            )
            if count > max(_MAX_INVALID_FRACTION * self._row_count, 5):
                raise EcgError(problem)
            warnings.append(f"{problem}; they are left as gaps")
        return warnings

    def _parse_clean_text(self, text: str) -> FloatArray | None:
        """Parse in NumPy's C code, or return None if any line needs a closer look."""
        separator = self._dialect.separator
        if "#" in text or "\0" in text or not text.strip():
            return None
        converters: dict[int, Any] = {
            column.index: convert
            for column, convert in zip(self._columns, self._converters, strict=True)
            if column.holds_clock_text
        }
        thousands_separators = {column.thousands_separator for column in self._columns}
        if "." in thousands_separators or any(column.date_index is not None for column in self._columns):
            return None
        if separator != "," and "," not in thousands_separators:
            text = text.replace(",", ".")
        lines = text.split("\n")
        indices = [column.index for column in self._columns]
        try:
            values = np.loadtxt(
                lines,
                delimiter=separator,
                comments=None,
                quotechar='"',
                usecols=indices,
                converters=converters,
                ndmin=2,
            )
        except ValueError, TypeError:
            return None
        # A stray quote swallows lines, and empty lines are skipped.
        is_complete = len(values) == len(lines) and not (converters and np.isnan(values).any())
        return values if is_complete else None

    def _parse_lines(self, lines: list[str]) -> FloatArray:
        separator, values = self._dialect.separator, []
        rows = (
            (line, split_cells(line, separator)) for line in lines if not (is_comment(line) or _SUMMARY.match(line))
        )
        # A lone pair of quotes is how pandas writes a missing sample.
        for is_filled, run in groupby(rows, lambda row: any(row[1]) or row[0] == '""'):
            run_cells = [cells for _, cells in run]
            if is_filled or (self._keep_empty_rows and len(run_cells) >= _MIN_EMPTY_RUN):
                values += [self._parse_cells(cells) for cells in run_cells]
        return np.array(values, np.float64).reshape(-1, len(self._columns))

    def _parse_cells(self, cells: list[str]) -> list[float | None]:
        values = []
        for column, convert in zip(self._columns, self._converters, strict=True):
            cell = column.get_cell(cells)
            values.append(value := convert(cell) if cell else None)
            if value is None and cell and re.search(r"\d", cell) and not cell.startswith("#"):
                self._invalid_counts[column] += 1
                self._invalid_examples.setdefault(column, cell[:40])
        return values


def _make_converter(column: TextColumn) -> Callable[[str], float | None]:
    if column.holds_clock_text:
        return ClockParser().parse_time_s
    return partial(parse_number, thousands_separator=column.thousands_separator)
