"""Blocks that flow down the pages of a vector PDF, under a letterhead. Sizes are millimeters."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from PySide6.QtCore import QBuffer, QIODevice, QLineF, QMarginsF, QRectF, Qt
from PySide6.QtGui import (
    QColor,
    QFontMetricsF,
    QPageLayout,
    QPageSize,
    QPainter,
    QPdfWriter,
    QPen,
    QTextLayout,
    QTextOption,
)

from ecgwin.core.progress import Progress
from ecgwin.reporting.document import Letterhead
from ecgwin.reporting.page_text import FOOTER, format_page_number
from ecgwin.ui.theme import PRINT, get_font
from ecgwin.ui.widgets.text import LEFT, RIGHT, draw_text

PX_PER_MM = 20
TEXT_MM = 2.9
SMALL_MM = 2.4
LINE_MM = 4.3

_PORTRAIT_WIDTH_MM = 185
_LANDSCAPE_WIDTH_MM = 260
_TOP_MM = 10
_FOOTER_MM = 14
_NAME_MM = 4.6
_CLINIC_MM, _ADDRESS_LINE_MM = 3.4, 3.4
_STATUS_WIDTH_MM = 56


class Canvas:
    """A part of a page, measured in millimeters from its top left corner."""

    def __init__(self, painter: QPainter, left: float, top: float, width: float) -> None:
        self.painter, self.width = painter, width
        self._left, self._top = left, top

    def to_device_rect(self, x: float, y: float, width: float, height: float) -> QRectF:
        return QRectF(*(size * PX_PER_MM for size in (self._left + x, self._top + y, width, height)))

    def draw_text(
        self,
        x: float,
        y: float,
        width: float,
        text: str,
        size: float = TEXT_MM,
        color: str = PRINT.text,
        bold: bool = False,
        align: Qt.AlignmentFlag = LEFT,
    ) -> None:
        """Draw one line of text in a box 1.5 times as high as `size`."""
        box = self.to_device_rect(x, y, width, 1.5 * size)
        draw_text(self.painter, box, " ".join(text.splitlines()), color, size * PX_PER_MM, align, bold)

    def draw_line(self, x: float, y: float, width: float, color: str = PRINT.border, weight: float = 0.15) -> None:
        box = self.to_device_rect(x, y, width, 0)
        self.painter.setPen(QPen(QColor(color), weight * PX_PER_MM))
        self.painter.drawLine(QLineF(box.topLeft(), box.topRight()))

    def fill_rect(self, x: float, y: float, width: float, height: float, color: str) -> None:
        self.painter.fillRect(self.to_device_rect(x, y, width, height), QColor(color))


@dataclass(frozen=True)
class Block:
    """A layout element that is never split between pages."""

    height: float
    draw: Callable[[Canvas], object]
    keep_with_next: bool = False
    repeated_header: Block | None = None
    """The block drawn above this one when it starts a page, such as a table's headings."""


class PageLayout:
    """The paper, margins and letterhead of one orientation."""

    def __init__(self, letterhead: Letterhead, letter: bool, landscape: bool) -> None:
        self._letterhead = letterhead
        self.qt_layout = QPageLayout(
            QPageSize(QPageSize.PageSizeId.Letter if letter else QPageSize.PageSizeId.A4),
            QPageLayout.Orientation.Landscape if landscape else QPageLayout.Orientation.Portrait,
            QMarginsF(),
        )
        self._size = self.qt_layout.fullRect(QPageLayout.Unit.Millimeter).size()
        self.width = _LANDSCAPE_WIDTH_MM if landscape else _PORTRAIT_WIDTH_MM
        beside_status = self.width - _STATUS_WIDTH_MM - 4
        self._name_lines = wrap_text(letterhead.name, beside_status, _NAME_MM, bold=True)
        self._detail_lines = wrap_text(letterhead.details, beside_status) if letterhead.details else []
        self._clinic_name, *address = letterhead.clinic.splitlines() or [""]
        address_width = self.width - min(measure_text_width(self._clinic_name, _CLINIC_MM, True), self.width / 2) - 6
        self._address_lines = wrap_text("  ·  ".join(filter(None, address)), address_width, SMALL_MM)
        self._clinic_mm = 3.5 + _ADDRESS_LINE_MM * len(self._address_lines) if self._clinic_name else 0
        self._header_mm = (
            self._clinic_mm
            + max(7 + 1.3 * _NAME_MM * len(self._name_lines) + LINE_MM * len(self._detail_lines), 17)
            + 1
        )
        self.height = self._size.height() - _TOP_MM - self._header_mm - _FOOTER_MM
        """The height available for blocks on each page."""

    def draw_page(self, painter: QPainter, blocks: Sequence[Block], page_text: str) -> None:
        left, top = (self._size.width() - self.width) / 2, _TOP_MM + self._header_mm
        self._draw_clinic(Canvas(painter, left, _TOP_MM, self.width))
        self._draw_identity(Canvas(painter, left, _TOP_MM + self._clinic_mm, self.width))
        for block in blocks:
            block.draw(Canvas(painter, left, top, self.width))
            top += block.height
        footer = Canvas(painter, left, self._size.height() - _FOOTER_MM + 2, self.width)
        footer.draw_text(0, 0, self.width, FOOTER, SMALL_MM, PRINT.muted)
        footer.draw_text(0, 0, self.width, page_text, SMALL_MM, PRINT.muted, align=RIGHT)

    def split_pages(self, blocks: Sequence[Block]) -> Iterator[list[Block]]:
        page: list[Block] = []
        for block in blocks:
            if page and sum(page_block.height for page_block in page) + block.height > self.height + 0.01:
                carried: list[Block] = []
                while len(page) > 1 and page[-1].keep_with_next:
                    carried.insert(0, page.pop())
                yield page
                page = carried or ([block.repeated_header] if block.repeated_header else [])
            page.append(block)
        yield page

    def _draw_clinic(self, canvas: Canvas) -> None:
        if self._clinic_name:
            canvas.draw_text(0, -1, self.width / 2 + 1, self._clinic_name, _CLINIC_MM, bold=True)
            for index, line in enumerate(self._address_lines):
                canvas.draw_text(0, index * _ADDRESS_LINE_MM, self.width, line, SMALL_MM, PRINT.muted, align=RIGHT)
            canvas.draw_line(0, self._clinic_mm - 1.8, self.width)

    def _draw_identity(self, canvas: Canvas) -> None:
        letterhead, y = self._letterhead, 4.5
        canvas.draw_text(0, 0, self.width, letterhead.title.upper(), SMALL_MM, PRINT.accent, bold=True)
        for line in self._name_lines:
            canvas.draw_text(0, y - 0.8, self.width, line, _NAME_MM, bold=True)
            y += 1.3 * _NAME_MM
        for line in self._detail_lines:
            canvas.draw_text(0, y, self.width, line, color=PRINT.muted)
            y += LINE_MM
        x, color = self.width - _STATUS_WIDTH_MM, PRINT.good if letterhead.is_confirmed else PRINT.danger
        color = PRINT.text if letterhead.is_neutral else color
        canvas.draw_text(x, 3.7, _STATUS_WIDTH_MM, letterhead.status, _NAME_MM, color, bold=True, align=RIGHT)
        canvas.draw_text(x, 10.4, _STATUS_WIDTH_MM, letterhead.status_detail, SMALL_MM, PRINT.muted, align=RIGHT)
        canvas.draw_line(0, self._header_mm - self._clinic_mm - 2, self.width, PRINT.text, 0.3)


def write_pdf(title: str, pages: Sequence[tuple[PageLayout, Sequence[Block]]], progress: Progress) -> bytes:
    buffer = QBuffer()
    buffer.open(QIODevice.OpenModeFlag.WriteOnly)
    writer = QPdfWriter(buffer)
    writer.setResolution(round(PX_PER_MM * 25.4))
    writer.setPageLayout(pages[0][0].qt_layout)
    writer.setTitle(title)
    writer.setCreator("ECGWin")
    with QPainter(writer) as painter:
        for index, (layout, blocks) in enumerate(pages):
            progress(index / len(pages))
            if index:
                writer.setPageLayout(layout.qt_layout)
                writer.newPage()
            layout.draw_page(painter, blocks, format_page_number(index + 1, len(pages)))
    return bytes(buffer.data().data())


def measure_text_width(text: str, size: float = TEXT_MM, bold: bool = False) -> float:
    return QFontMetricsF(get_font(size * PX_PER_MM, bold)).horizontalAdvance(text) / PX_PER_MM


def wrap_text(text: str, width: float, size: float = TEXT_MM, bold: bool = False) -> list[str]:
    """Break plain text into lines that fit."""
    lines = []
    option = QTextOption()
    option.setWrapMode(QTextOption.WrapMode.WrapAtWordBoundaryOrAnywhere)
    for paragraph in text.expandtabs(4).splitlines() or [""]:
        layout = QTextLayout(paragraph, get_font(size * PX_PER_MM, bold))
        layout.setTextOption(option)
        # Qt counts in UTF-16 units.
        units = paragraph.encode("utf-16-le", "replace")
        layout.beginLayout()
        while (line := layout.createLine()).isValid():
            line.setLineWidth(0.98 * width * PX_PER_MM)
            start = 2 * line.textStart()
            lines.append(units[start : start + 2 * line.textLength()].decode("utf-16-le", "replace").rstrip())
        layout.endLayout()
    return lines
