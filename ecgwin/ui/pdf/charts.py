"""Draws a trend over the length of a recording."""

import numpy as np
from PySide6.QtCore import QRectF
from PySide6.QtGui import QColor, QPen

from ecgwin.core.array_types import FloatArray
from ecgwin.dsp.rolling import find_runs
from ecgwin.dsp.time_ranges import compute_coverage_s
from ecgwin.reporting.document import Series, TrendChart
from ecgwin.ui.pdf.page_layout import PX_PER_MM, SMALL_MM, Block, Canvas
from ecgwin.ui.theme import PRINT
from ecgwin.ui.widgets.paper import create_polygon
from ecgwin.ui.widgets.text import CENTER, RIGHT

_LEFT_MM = 40
"""The same for every chart, so that their time axes align."""
_TOP_MM, _AXIS_MM, _BAND_MM = 2, 5, 3.6


def create_chart_block(chart: TrendChart) -> Block:
    bottom_mm, ticks = _TOP_MM + chart.height_mm, chart.value_ticks

    def draw_chart(canvas: Canvas) -> None:
        width = canvas.width - _LEFT_MM
        for index, value in enumerate(ticks):
            y = bottom_mm - chart.height_mm * index / (len(ticks) - 1)
            canvas.draw_line(_LEFT_MM, y, width, weight=0.1)
            canvas.draw_text(0, y - 1.8, _LEFT_MM - 1.5, f"{value:g}", SMALL_MM, PRINT.muted, align=RIGHT)
        for index, series in enumerate(chart.series):
            color = PRINT.get_series_color(index)
            _draw_series(canvas, canvas.to_device_rect(_LEFT_MM, _TOP_MM, width, chart.height_mm), chart, series, color)
            canvas.draw_text(0, index * _BAND_MM, _LEFT_MM - 10, series.name, SMALL_MM, color, bold=True)
        for time_s, text in chart.time_ticks:
            x = _LEFT_MM + width * time_s / chart.duration_s
            canvas.fill_rect(x - 0.05, bottom_mm, 0.1, 1, PRINT.muted)
            if x < canvas.width - 5:
                canvas.draw_text(x - 12, bottom_mm + 1, 24, text, SMALL_MM, PRINT.muted, align=CENTER)
        for index, band in enumerate(chart.bands):
            y = bottom_mm + _AXIS_MM + index * _BAND_MM
            canvas.draw_text(0, y - 0.4, _LEFT_MM - 1.5, band.name, SMALL_MM, PRINT.muted, align=RIGHT)
            canvas.fill_rect(_LEFT_MM, y, width, _BAND_MM - 0.8, PRINT.raised)
            # Steps of 0.25 mm keep the shortest episode visible and bound the cost of thousands.
            is_covered = compute_coverage_s(band.ranges_s, np.linspace(0, chart.duration_s, int(4 * width) + 1)) > 1e-6
            for first, stop in find_runs(is_covered):
                canvas.fill_rect(
                    _LEFT_MM + first / 4, y, (stop - first) / 4, _BAND_MM - 0.8, PRINT.get_rhythm_color(band.rhythm)
                )

    return Block(bottom_mm + _AXIS_MM + _BAND_MM * len(chart.bands), draw_chart)


def _draw_series(canvas: Canvas, rect: QRectF, chart: TrendChart, series: Series, color: str) -> None:
    painter, edges = canvas.painter, rect.left() + rect.width() * series.edges_s / chart.duration_s

    def build_steps(values: FloatArray, run: slice) -> FloatArray:
        """Return a horizontal step for each bin, so that an isolated bin is visible."""
        ys = np.interp(values[run], (chart.value_ticks[0], chart.value_ticks[-1]), (rect.bottom(), rect.top()))
        xs = np.column_stack([edges[:-1][run], edges[1:][run]]).ravel()
        return np.column_stack([xs, np.repeat(ys, 2)])

    painter.save()
    for first, stop in find_runs(np.isfinite(series.values)):
        run = slice(first, stop)
        if series.bounds:
            painter.setPen(QPen(QColor(PRINT.accent_soft), 0.1 * PX_PER_MM))
            painter.setBrush(QColor(PRINT.accent_soft))
            lower, upper = (build_steps(values, run) for values in series.bounds)
            painter.drawPolygon(create_polygon(np.concatenate([upper, lower[::-1]])))
        painter.setPen(QPen(QColor(color), 0.22 * PX_PER_MM))
        painter.drawPolyline(create_polygon(build_steps(series.values, run)))
    painter.restore()
