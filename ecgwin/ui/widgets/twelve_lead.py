"""Draws the standard resting ECG page, on screen and in print."""

from dataclasses import replace

import numpy as np
from PySide6.QtCore import QLineF, QRectF
from PySide6.QtGui import QColor, QPainter, QPaintEvent, QPen
from PySide6.QtWidgets import QWidget

from ecgwin.core.results import Beats
from ecgwin.reporting.twelve_lead import PAGE_S, ROW_COUNT, SCOPE_NOTICE, TwelveLeadPage
from ecgwin.ui import theme
from ecgwin.ui.widgets.paper import TRACE_MM, Paper
from ecgwin.ui.widgets.text import draw_text

GUTTER_MM = 10
WIDTH_MM = GUTTER_MM + 25 * PAGE_S
_LABEL_MM = 3.0
_MIN_HEIGHT_MM, _MAX_HEIGHT_MM = 90, 160
_CAPTION_PX = 20
_BASELINE_FRACTION = 7 / 12


def draw_twelve_lead_page(
    painter: QPainter,
    rect: QRectF,
    page: TwelveLeadPage,
    colors: theme.Theme,
    beats: Beats | None = None,
    trace_mm: float = TRACE_MM,
) -> None:
    """Draw `page` in `rect`, whose width stands for `WIDTH_MM`. `beats` label the rhythm strip."""
    px_per_mm = rect.width() / WIDTH_MM
    rows_rect = _fit_rows(rect, page, px_per_mm)
    row_px = rows_rect.height() / ROW_COUNT
    Paper(rect, 0, px_per_mm).draw_grid(painter, colors)
    paper = Paper(rect, page.start_s - GUTTER_MM / 25, px_per_mm)
    for cell in page.cells:
        band = QRectF(rect.left(), rows_rect.top() + cell.row * row_px, rect.width(), row_px)
        x, baseline_y = paper.map_time_to_x(cell.start_s), band.top() + _BASELINE_FRACTION * row_px
        if cell.start_s > page.start_s:
            painter.setPen(QPen(QColor(colors.trace), 0.3 * px_per_mm))
            painter.drawLine(QLineF(x, baseline_y - 3 * px_per_mm, x, baseline_y + 3 * px_per_mm))
        elif page.mm_per_mv:
            pulse_band = band.translated(0, baseline_y - band.center().y() - page.mm_per_mv * px_per_mm / 2)
            replace(paper, rect=pulse_band, mm_per_mv=page.mm_per_mv).draw_calibration(painter, colors.trace)
        if len(cell.samples):
            # Tall complexes overlap the next row, as on paper, rather than being clipped.
            center_mv = (baseline_y - rect.center().y()) / (cell.mm_per_unit * px_per_mm)
            trace_paper = replace(paper, mm_per_mv=cell.mm_per_unit, center_mv=center_mv)
            trace_paper.draw_trace(painter, cell.samples, cell.rate_hz, cell.start_s, colors.trace, trace_mm)
        label_rect = QRectF(x + px_per_mm, band.top() + 4.5 * px_per_mm, 60 * px_per_mm, 1.5 * _LABEL_MM * px_per_mm)
        draw_text(painter, label_rect, cell.label, colors.text, _LABEL_MM * px_per_mm, bold=True)
    if beats is not None:
        visible = beats[(beats.time_s >= page.start_s) & (beats.time_s <= page.start_s + PAGE_S)]
        letters = replace(paper, rect=rows_rect.adjusted(0, (ROW_COUNT - 1) * row_px, 0, 0))
        letters = replace(letters, px_per_mm=0.75 * px_per_mm, mm_per_s=25 / 0.75)
        letters.draw_beats(painter, visible.time_s, visible.kind, colors)


def _fit_rows(rect: QRectF, page: TwelveLeadPage, px_per_mm: float) -> QRectF:
    """Return the area of the rows, inset so that the paper's edges clip no complex of the first or last row."""
    insets_px = []
    for row, sign, fraction in ((0, 1, _BASELINE_FRACTION), (ROW_COUNT - 1, -1, 1 - _BASELINE_FRACTION)):
        peak_mm = max(
            np.nanmax(sign * cell.samples, initial=0) * cell.mm_per_unit for cell in page.cells if cell.row == row
        )
        excess_px = (float(peak_mm) + 1) * px_per_mm - fraction * rect.height() / ROW_COUNT
        insets_px.append(min(max(excess_px / (1 - fraction / ROW_COUNT), 0), rect.height() / 5))
    return rect.adjusted(0, insets_px[0], 0, -insets_px[1])


class TwelveLeadView(QWidget):
    """Shows a page scaled to fit, above its caption."""

    def __init__(self) -> None:
        super().__init__()
        self.page: TwelveLeadPage | None = None
        self._beats: Beats | None = None
        self.setAccessibleName("12-lead ECG")

    def show_page(self, page: TwelveLeadPage | None, beats: Beats | None = None) -> None:
        self.page, self._beats = page, beats
        self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        height = self.height() - _CAPTION_PX
        if self.page is None or height <= 0:
            return
        colors, px_per_mm = theme.get_current(), min(self.width() / WIDTH_MM, height / _MIN_HEIGHT_MM)
        width = WIDTH_MM * px_per_mm
        rect = QRectF((self.width() - width) / 2, 0, width, min(height, _MAX_HEIGHT_MM * px_per_mm))
        with QPainter(self) as painter:
            draw_twelve_lead_page(painter, rect, self.page, colors, self._beats)
            caption_rect = QRectF(rect.left(), rect.bottom(), self.width() - rect.left(), _CAPTION_PX)
            draw_text(painter, caption_rect, f"{SCOPE_NOTICE}  {self.page.caption}", colors.muted, 12)
