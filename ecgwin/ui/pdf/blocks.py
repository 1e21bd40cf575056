"""Draws text elements: headings, paragraphs, columns of measurements, and tables."""

from collections.abc import Sequence
from functools import partial

from ecgwin.reporting.document import Columns, Paragraph, Table
from ecgwin.ui.pdf.page_layout import LINE_MM, SMALL_MM, TEXT_MM, Block, Canvas, measure_text_width, wrap_text
from ecgwin.ui.theme import PRINT
from ecgwin.ui.widgets.text import LEFT, RIGHT

_HEADING_MM = 7.5
_GUTTER_MM = 7
_ROW_MM = 4.1
_INDENT_MM = 4
_STYLES = {
    "normal": (TEXT_MM, PRINT.text, False),
    "strong": (TEXT_MM, PRINT.text, True),
    "urgent": (TEXT_MM, PRINT.danger, True),
    "warning": (TEXT_MM, PRINT.warning, False),
    "note": (SMALL_MM, PRINT.muted, False),
}


def create_heading(text: str) -> Block:
    return Block(_HEADING_MM, lambda canvas: _draw_heading(canvas, 0, canvas.width, text), keep_with_next=True)


def create_paragraph(paragraph: Paragraph, width: float) -> list[Block]:
    """Return one block per line, so that a long text can continue on the next page."""
    (size, color, bold), indent = _STYLES[paragraph.style], _INDENT_MM * paragraph.is_bulleted
    line_mm, space_mm = size / TEXT_MM * LINE_MM, 0.6 * (paragraph.is_bulleted or paragraph.style == "note")

    def draw_line(line: str, is_first: bool, canvas: Canvas) -> None:
        if is_first and paragraph.is_bulleted:
            canvas.fill_rect(0.6, space_mm + 1.8, 0.9, 0.9, color)
        canvas.draw_text(indent, space_mm * is_first, width - indent, line, size, color, bold)

    lines = wrap_text(paragraph.text, width - indent, size, bold) if paragraph.text else []
    return [
        Block(line_mm + space_mm * (not index), partial(draw_line, line, not index)) for index, line in enumerate(lines)
    ]


def create_columns(columns: Columns) -> Block:
    groups = columns.groups

    def draw_columns(canvas: Canvas) -> None:
        width = (canvas.width + _GUTTER_MM) / len(groups) - _GUTTER_MM
        for index, group in enumerate(groups):
            x = index * (width + _GUTTER_MM)
            _draw_heading(canvas, x, width, group.title)
            for number, (name, value) in enumerate(group.rows):
                y = _HEADING_MM + number * _ROW_MM
                # A long row shrinks, since eliding its name could leave a number without a meaning.
                size = TEXT_MM * min(1, (width - 2) / (measure_text_width(name) + measure_text_width(value, bold=True)))
                canvas.draw_text(x, y + (TEXT_MM - size), width, name, size, PRINT.muted)
                canvas.draw_text(x, y + (TEXT_MM - size), width, value, size, bold=True, align=RIGHT)

    return Block(_HEADING_MM + _ROW_MM * max(len(group.rows) for group in groups), draw_columns)


def create_table(table: Table, width: float) -> list[Block]:
    """Return a block for each row. The headings repeat on each page."""
    widths = [width * weight / sum(table.weights) for weight in table.weights]

    def create_row(cells: Sequence[str], number: int, header: Block | None) -> Block:
        columns = [
            wrap_text(cell, widths[index] - 1, SMALL_MM, not number) if index < table.text_column_count else [cell]
            for index, cell in enumerate(cells)
        ]
        height = _ROW_MM * max(map(len, columns))

        def draw_row(canvas: Canvas) -> None:
            if number % 2:
                canvas.fill_rect(0, 0, width, height, PRINT.raised)
            for index, lines in enumerate(columns):
                x, align = sum(widths[:index]) + 0.5, LEFT if index < table.text_column_count else RIGHT
                for row, line in enumerate(lines):
                    color = PRINT.muted if line == "0" or not number else PRINT.text
                    canvas.draw_text(
                        x, 0.2 + row * _ROW_MM, widths[index] - 1, line, SMALL_MM, color, not number, align
                    )

        return Block(height, draw_row, keep_with_next=not number, repeated_header=header)

    header = create_row(table.headings, 0, None)
    return [
        Block(0.7, lambda _: None, keep_with_next=True),
        header,
        *(create_row(cells, number, header) for number, cells in enumerate(table.rows, 1)),
    ]


def _draw_heading(canvas: Canvas, x: float, width: float, text: str) -> None:
    canvas.draw_text(x, 2.2, width, text, TEXT_MM, PRINT.accent, bold=True)
    canvas.draw_line(x, _HEADING_MM - 0.8, width)
