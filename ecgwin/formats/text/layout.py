"""Where the table in a text file starts, and what its columns are."""

import re
import unicodedata
from collections import Counter
from dataclasses import dataclass, replace

from ecgwin.core.errors import EcgError
from ecgwin.formats.channel_names import get_mv_per_unit
from ecgwin.formats.tables.timestamps import is_time_column_name
from ecgwin.formats.text.cells import (
    ONE_COLUMN,
    detect_separator,
    is_comment,
    parse_number,
    split_cells,
)
from ecgwin.formats.text.clocks import is_clock_text, is_date_text
from ecgwin.formats.validation import MAX_CHANNELS, NoEcgError, check_count

_BODY_LINES = 400
_DIGIT = re.compile(r"\d")
_ABSENT = re.compile(r"(n/?a|null|none|#.*|-+|!)?", re.IGNORECASE)
_UNIT = re.compile(r"[(\[]?([\d.]+ ?)?(\S{1,2}|\w{0,5}sec\w*|\w*volts?|samples?|mmhg|h+:m.*)[)\]]?", re.IGNORECASE)
_UNIT_IN_NAME = re.compile(r"(.*?)\s*(?:[(\[]\s*(.*?)\s*[)\]]|(?:[ _/]|\bin )([mµμun]v|\w*volts?))", re.IGNORECASE)
_PLOTTER_LABEL = re.compile(r"(?<![\w:.-])>?([A-Za-z][\w ]{0,30}?) ?[:=] ?(?=-?\d++(?!:))")
_MONITOR_ARROW = re.compile(r"(?<=\d) ?-> ?")
_DECIMAL = re.compile(r"[-+]?(?![1-9]\d{0,2}[.,]\d{3}$)\d*([.,])\d+")
"""A number whose mark cannot be a thousands separator."""
_PADDED_FRACTION = re.compile(r",0\d|(?<!\d)-0,")


@dataclass(frozen=True)
class TextColumn:
    index: int
    name: str
    unit: str
    holds_clock_text: bool
    is_filled: bool
    """Whether most of the first rows have a number or a time in it."""
    example: str
    """A cell that is neither a number nor a time."""
    thousands_separator: str
    date_index: int | None = None
    """The neighboring column that holds the dates of this column's times."""

    def get_cell(self, row: list[str]) -> str:
        cell = row[self.index] if self.index < len(row) else ""
        return (
            f"{row[self.date_index]} {cell}"
            if cell and self.date_index is not None and self.date_index < len(row)
            else cell
        )


@dataclass(frozen=True)
class Dialect:
    """How a file's rows are spelled."""

    separator: str | None
    has_arrows: bool = False
    """The Arduino serial monitor's time stamps: "12:00:00.123 -> 512"."""
    has_labels: bool = False
    """The Arduino serial plotter's names: "ECG:512"."""

    def normalize_text(self, text: str) -> str:
        if self.has_arrows:
            text = _MONITOR_ARROW.sub(self.separator or " ", text)
        return _PLOTTER_LABEL.sub("", text) if self.has_labels else text

    def split_line(self, line: str) -> list[str]:
        return split_cells(self.normalize_text(line), self.separator)


@dataclass(frozen=True)
class TableLayout:
    dialect: Dialect
    first_row: int
    """The index of the first line of data."""
    preamble: list[str]
    columns: list[TextColumn]


def detect_layout(lines: list[str]) -> TableLayout:
    """Work the layout out from a file's first lines."""
    with_digits = [line for line in filter(_DIGIT.search, lines) if not is_comment(line)]
    body = with_digits[len(with_digits) // 2 :][:_BODY_LINES]
    layout = _build_layout(lines, body, _detect_dialect(body))
    if layout.dialect.separator == "," and _has_decimal_commas(layout, body, with_digits):
        return _build_layout(lines, body, Dialect(ONE_COLUMN))
    return layout


def _detect_dialect(body: list[str]) -> Dialect:
    def is_in_most_lines(pattern: re.Pattern[str]) -> bool:
        return sum(bool(pattern.search(line)) for line in body) > len(body) / 2

    marks = is_in_most_lines(_MONITOR_ARROW), is_in_most_lines(_PLOTTER_LABEL)
    return Dialect(detect_separator([Dialect(None, *marks).normalize_text(line) for line in body]), *marks)


def _has_decimal_commas(layout: TableLayout, body: list[str], rows: list[str]) -> bool:
    """Tell the one number "-66,502" from the two numbers "4012,512"."""
    if len(layout.columns) != 2 or any(parse_number(line.strip().rstrip(",")) is None for line in body):
        return False
    first, second = layout.columns
    if layout.preamble and second.unit and not second.name and not is_time_column_name(first.name):
        return True  # Apple's last line above the samples, such as "Einheit,µV", looks like a header.
    if first.name or second.name:
        return False
    # Only a fraction starts with a zero, or follows a minus zero.
    return any(_PADDED_FRACTION.search(row) for row in rows[len(layout.preamble) :])


def _build_layout(lines: list[str], body: list[str], dialect: Dialect) -> TableLayout:
    rows = [dialect.split_line(line) for line in body]
    check_count(len(rows[0]) if rows else 0, MAX_CHANNELS, "columns")
    counts = Counter(index for row in rows for index, cell in enumerate(row) if _is_value(cell))
    filled = sorted(index for index, count in counts.items() if count > len(rows) / 2)
    if not filled:
        example = f"; a line reads {body[0].strip()[:60]!r}" if body else ""
        raise NoEcgError(f"it is text with no column of numbers{example}")
    first_row = _find_first_row(lines, dialect, filled)
    while first_row and _is_damaged_row(lines[first_row - 1], dialect, filled):
        first_row -= 1
    above = [line for line in lines[:first_row] if line.strip(" \t,;|\"'")]
    width = max(filled) + 1
    names, units, header_lines = _parse_header(above, dialect, width, body)
    if dialect.has_labels:
        labels = _PLOTTER_LABEL.findall(body[0])
        names = [""] * (len(rows[0]) - len(labels)) + labels
    data_lines = lines[first_row:]
    spread_lines = data_lines[:_BODY_LINES] + data_lines[_BODY_LINES :: len(data_lines) // _BODY_LINES + 1]
    spread_rows = [dialect.split_line(line) for line in spread_lines]
    decimal_marks = {match[1] for row in spread_rows for cell in row if (match := _DECIMAL.fullmatch(cell))}
    columns = []
    for index in range(min(max(width, len(names)), MAX_CHANNELS)):
        name, unit = split_name_and_unit(names[index] if index < len(names) else "")
        cells = [row[index] for row in rows if index < len(row) and row[index]]
        clocks = sum(map(is_clock_text, cells))
        spread_cells = [row[index] for row in spread_rows if index < len(row)]
        thousands_separator = _detect_thousands_separator(spread_cells, decimal_marks, is_time_column_name(name))
        if thousands_separator and any(thousands_separator in cell for cell in spread_cells):
            decimal_marks.add("." if thousands_separator == "," else ",")
        unit = unit or (units[index].strip("()[]") if index < len(units) else "")
        example = next((cell for cell in cells if not _is_value(cell)), "")
        columns.append(
            TextColumn(index, name, unit, clocks > len(cells) / 2, index in filled, example, thousands_separator)
        )
    columns = [_attach_dates(column, rows[0]) if column.holds_clock_text else column for column in columns]
    return TableLayout(dialect, first_row, above[: len(above) - header_lines], columns)


def _attach_dates(column: TextColumn, row: list[str]) -> TextColumn:
    neighbors = (index for index in (column.index - 1, column.index + 1) if 0 <= index < len(row))
    return replace(column, date_index=next((index for index in neighbors if is_date_text(row[index])), None))


def _is_value(cell: str) -> bool:
    return parse_number(cell) is not None or is_clock_text(cell)


def _find_first_row(lines: list[str], dialect: Dialect, filled: list[int]) -> int:
    """Find the first line that has the table's values, and is followed by more of them than not."""

    def is_data(line: str) -> bool:
        row = dialect.split_line(line)
        cells = [row[index] if index < len(row) else "" for index in filled]
        values = sum(map(_is_value, cells))
        if row[1:] == [str(each) for each in range(len(row) - 1)] and row[0] == "":
            return False  # The column numbers that pandas writes.
        others = sum(not _is_value(cell) and not _ABSENT.fullmatch(cell) for cell in cells)
        is_fact = dialect.separator is None and len(row) > max(filled) + 1 and not _is_value(row[0])
        return values > 0 and others < values and not is_fact and not is_comment(line.lstrip())

    numbered = [(index, line) for index, line in enumerate(lines) if line.strip()]
    verdicts = []
    for position, (_, line) in enumerate(numbered):
        verdicts.append(bool(dialect.split_line(line)) and is_data(line))
        if verdicts[-3:] == [True] * 3:
            return numbered[position - 2][0]
    return numbered[verdicts.index(True)][0] if True in verdicts else len(lines)


def _is_damaged_row(line: str, dialect: Dialect, filled: list[int]) -> bool:
    """Return whether a line above the first clean row belongs to the table: pandas' missing sample, or a typo."""
    row = dialect.split_line(line)
    has_digits = len(row) > max(filled) > 0 and all(_DIGIT.search(row[index]) for index in filled)
    return line == '""' or (has_digits and _is_value(row[0]) and not is_comment(line))


def _parse_header(above: list[str], dialect: Dialect, width: int, body: list[str]) -> tuple[list[str], list[str], int]:
    """Return the columns' names, their units, and how many lines they take."""

    def split_line(line: str) -> list[str]:
        line = line.lstrip("#% ")
        if dialect.separator is None:
            line = re.sub(r" +(?=[(\[])", "", line) if not line.startswith(("(", "[")) else line
        return split_cells(line, dialect.separator)

    if not above or above[-1].startswith("```"):
        return [], [], 0
    last = split_line(above[-1])
    is_fact = any(parse_number(cell) is not None for cell in last[1:]) and last[0] != ""
    if not any(any(dialect.split_line(line)[1:]) for line in body):
        is_fact = bool(re.search(r"[,;:=\t]\s*\S", above[-1]))
    is_unit_line = width == 1 and len(last) > 1 and get_mv_per_unit(last[1])
    if is_fact or is_unit_line:
        return [], [], 0
    if len(last) < width:
        if dialect.separator == "," and len(last) > 1 and any(map(_PADDED_FRACTION.search, body)):
            raise EcgError(
                f"commas both separate its {len(last)} columns and mark decimals, as in {body[0].strip()!r}; "
                "save it with semicolons between the columns"
            )
        return [], [], 0
    if len(above) > 1 and len(split_line(above[-2])) >= width and _is_unit_row(last):
        return split_line(above[-2]), last, 2
    return last, [], 1


def _is_unit_row(cells: list[str]) -> bool:
    stated = [cell for cell in cells if cell.strip("-")]
    has_unit = any(
        (get_mv_per_unit(cell.strip("()[]")) and cell != "v") or re.search(r"sec|^\W?m?s\W?$|^\W*h+:m|^[(\[]", cell)
        for cell in stated
    )
    unit_count = sum(bool(_UNIT.fullmatch(cell)) or cell[0] in "([" for cell in stated)
    return not stated or (has_unit and 2 * unit_count > len(stated))


def split_name_and_unit(heading: str) -> tuple[str, str]:
    heading = unicodedata.normalize("NFKC", heading[:200])
    if get_mv_per_unit(heading) and len(heading) > 1:
        return "", heading
    match = _UNIT_IN_NAME.fullmatch(heading)
    if match and match[2] and match[2].isdigit():  # An index, as in "sample[3]".
        return heading, ""
    return (match[1].removesuffix(" in"), match[2] or match[3] or "") if match else (heading, "")


def _detect_thousands_separator(cells: list[str], decimal_marks: set[str], is_time: bool) -> str:
    """Return the mark in a column's "1,024" if it groups thousands. `decimal_marks` are those of the whole table."""
    if any(map(_DECIMAL.fullmatch, cells)):
        return ""
    marked = [cell for cell in cells if re.fullmatch(r"[-+]?\d+[.,]\d{3}", cell)]
    whole = [int(cell) for cell in cells if re.fullmatch(r"[-+]?\d{1,3}", cell)]
    has_hundreds = max(map(abs, whole), default=0) > 500 and len(whole) > len(cells) / 40
    if not marked:
        return "," if has_hundreds and "," not in decimal_marks else ""
    mark = marked[0][-4]
    has_other_decimal_mark = bool(decimal_marks) and mark not in decimal_marks
    is_monotonic = len(whole) > 20 and whole in (sorted(whole), sorted(whole, reverse=True))
    if (has_other_decimal_mark and (has_hundreds or is_time)) or (has_hundreds and is_monotonic):
        return mark
    if has_hundreds:
        raise EcgError(f"{marked[0]!r} may be a decimal or thousands; save it without thousands separators")
    return ""
