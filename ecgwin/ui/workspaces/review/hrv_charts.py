"""The tachogram and the NN spectrum."""

from collections.abc import Sequence

import numpy as np
from PySide6.QtCore import QRectF, Qt, Signal
from PySide6.QtGui import QColor, QMouseEvent, QPainter, QPen
from PySide6.QtWidgets import QApplication

from ecgwin.analysis.hrv import BANDS_HZ, Spectrum
from ecgwin.core.array_types import FloatArray
from ecgwin.review.hrv_table import HrvRow
from ecgwin.ui import theme
from ecgwin.ui.widgets.chart import CENTERED, Chart, compute_log_ticks
from ecgwin.ui.widgets.plot import SeriesStyle
from ecgwin.ui.workspaces.review.controller import ReviewController
from ecgwin.ui.workspaces.review.selection import BeatSelection
from ecgwin.ui.workspaces.review.time_plot import TimePlot

MAX_TACHOGRAM_POINTS = 1200


class TachogramPlot(TimePlot):
    window_selected = Signal(float, float)

    def __init__(self, controller: ReviewController, selection: BeatSelection) -> None:
        super().__init__(controller, selection)
        self._drag_x: tuple[float, float] | None = None
        self.setCursor(Qt.CursorShape.CrossCursor)
        self.setToolTip("Drag to select a window, or click to go there.")

    def show_curves(self, window: HrvRow, curves: Sequence[tuple[FloatArray, FloatArray]]) -> None:
        """`curves` are the times and values of the excluded intervals, then of the NN intervals."""
        colors = theme.get_current()
        styles = (SeriesStyle("Excluded", colors.faint), SeriesStyle("NN", colors.get_series_color(0)))
        self.reset_plot("Tachogram: RR, ms")
        for (time_s, rr_ms), style in zip(curves, styles, strict=True):
            self.add_curve(time_s, rr_ms, style, 0)
        self.set_legend(styles[::-1])
        self.x_range = (window.start_s, max(window.end_s, window.start_s + 1))

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self._drag_x = (event.position().x(), event.position().x())

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        self._drag_x = self._drag_x and (self._drag_x[0], event.position().x())
        self.update()

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        drag_x, self._drag_x, plot = self._drag_x, None, self.plot_rect
        if drag_x and abs(drag_x[1] - drag_x[0]) >= QApplication.startDragDistance():
            self.window_selected.emit(*np.interp(sorted(drag_x), (plot.left(), plot.right()), self.x_range).tolist())
            self.update()
        else:
            super().mouseReleaseEvent(event)

    def draw_data(self, painter: QPainter, colors: theme.Theme) -> None:
        super().draw_data(painter, colors)
        if self._drag_x:
            left, right = sorted(self._drag_x)
            painter.fillRect(QRectF(left, 0, right - left, self.height()), theme.apply_alpha(colors.accent, 0.25))


class SpectrumChart(Chart):
    def __init__(self) -> None:
        super().__init__("NN spectrum: ms²/Hz by Hz")
        self.x_range = (0, BANDS_HZ["hf"][1])

    def show_spectrum(self, spectrum: Spectrum | None) -> None:
        self.placeholder_text = (
            "" if spectrum else "A spectrum needs at least two minutes of mostly normal sinus beats."
        )
        if spectrum:
            self._frequency_hz, self._power = (spectrum.frequency_hz, np.log10(spectrum.power_ms2_per_hz.clip(1)))
            self.y_range = (0, float(self._power.max()) + 0.6)
        self.update()

    def compute_y_ticks(self) -> dict[float, str]:
        return compute_log_ticks(self.y_range[1])

    def draw_data(self, painter: QPainter, colors: theme.Theme) -> None:
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        for index, (band, (low_hz, high_hz)) in enumerate(BANDS_HZ.items()):
            inside_hz = np.linspace(low_hz, high_hz, 100)
            outline = self.map_to_polygon(
                [low_hz, *inside_hz, high_hz], [-1, *np.interp(inside_hz, self._frequency_hz, self._power), -1]
            )
            painter.setPen(QPen(QColor(colors.get_series_color(index)), 1))
            painter.setBrush(theme.apply_alpha(colors.get_series_color(index), 0.3))
            painter.drawPolygon(outline)
            label_rect = QRectF(outline.boundingRect().center().x(), self.plot_rect.top() + 9, 0, 0)
            painter.drawText(label_rect, CENTERED, band.upper())


def reduce_curve(time_s: FloatArray, values: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Return at most `MAX_TACHOGRAM_POINTS` points: the minimum and maximum of each group of values."""
    if len(values) <= MAX_TACHOGRAM_POINTS:
        return time_s, values
    starts = np.linspace(0, len(values), MAX_TACHOGRAM_POINTS // 2, endpoint=False).astype(int)
    extremes = np.column_stack([np.fmin.reduceat(values, starts), np.fmax.reduceat(values, starts)])
    return time_s[starts].repeat(2), extremes.ravel().astype(float, copy=False)
