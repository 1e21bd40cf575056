"""A chart of curves, with a legend, that scales its axes to the data."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from PySide6.QtCore import QPointF, QRectF, QSize, Qt
from PySide6.QtGui import QColor, QFontMetricsF, QPainter, QPen
from PySide6.QtWidgets import QSizePolicy

from ecgwin.core.array_types import FloatArray, IntArray
from ecgwin.dsp.rolling import find_runs
from ecgwin.ui import theme
from ecgwin.ui.widgets.chart import Chart
from ecgwin.ui.widgets.paper import create_polygon
from ecgwin.ui.widgets.text import CENTER, LEFT, draw_text

LINE_PX = 18
SMALL_PX = 11
LONG_NAME_PX = 170
LEGEND_LINES = 2
_DASHES = ((), (4, 2), (1, 2), (6, 2, 1, 2), (9, 3), (4, 2, 1, 2, 1, 2))
# Each marker is a polygon: its vertex count, its first vertex's angle in degrees, and a repeating cycle of radii.
_MARKERS = (
    (16, 0, [0.5]),
    (3, -90, [0.62]),
    (4, 45, [0.68]),
    (4, 0, [0.55]),
    (8, 0, [0.6, 0.17]),
    (3, 90, [0.62]),
    (8, 45, [0.68, 0.17]),
    (10, -90, [0.58, 0.25]),
    (5, -90, [0.53]),
)


@dataclass(frozen=True)
class SeriesStyle:
    """The appearance of a series: its color, and its dash pattern or marker."""

    name: str
    color: str
    shape: int = 0

    @classmethod
    def from_index(cls, name: str, index: int) -> SeriesStyle:
        return cls(name, theme.get_current().get_series_color(index), index)

    def create_pen(self, width: float = 1.7) -> QPen:
        pen = QPen(QColor(self.color), width)
        if dashes := _DASHES[self.shape % len(_DASHES)]:
            pen.setDashPattern(dashes)
        return pen

    def draw_marker(self, painter: QPainter, center: QPointF, size: float) -> None:
        self.draw_markers(painter, np.array([center.toTuple()]), size)

    def draw_markers(self, painter: QPainter, centers: FloatArray, size: float) -> None:
        count, first_deg, radii = _MARKERS[self.shape % len(_MARKERS)]
        angles = np.radians(first_deg + np.arange(count) * 360 / count)
        offsets = size * np.resize(radii, count) * [np.cos(angles), np.sin(angles)]
        painter.setPen(Qt.PenStyle.NoPen)
        painter.setBrush(QColor(self.color))
        centers = centers[np.isfinite(centers).all(axis=1)]
        corners = create_polygon((centers[:, None] + offsets.T).reshape(-1, 2))
        for first in range(0, corners.size(), count):
            painter.drawPolygon(corners.mid(first, count))


def compute_padded_range(values: FloatArray | IntArray, padding: float = 0.04) -> tuple[float, float]:
    """Return the range of the finite `values`, widened on each side by the fraction `padding`."""
    finite = values[np.isfinite(values)]
    low, high = (float(finite.min()), float(finite.max())) if len(finite) else (0.0, 1.0)
    margin = padding * (high - low) or 0.5
    return low - margin, high + margin


class Plot(Chart):
    def __init__(self) -> None:
        super().__init__("")
        self.legend_styles: Sequence[SeriesStyle] = ()
        self._legend_has_markers = False
        self.items: list[Callable[[QPainter], object]] = []
        """Drawn in order, clipped to `plot_rect`."""
        self._bounds: FloatArray = np.empty((0, 2))
        self.setMinimumSize(120, 110)
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Expanding)

    @property
    def plot_rect(self) -> QRectF:
        legend_rects = self._compute_legend_rects()
        top = 4 + (legend_rects[-1].bottom() if legend_rects else LINE_PX)
        left, bottom = (48 + 14 * bool(self.y_label), 18 + 16 * bool(self.x_label)) if self.has_ticks else (4, 4)
        return QRectF(left, top, max(self.width() - left - 12, 1), max(self.height() - top - bottom, 1))

    def sizeHint(self) -> QSize:
        """Return a constant size, so that plots share their layout evenly."""
        return QSize(240, 160)

    def reset_plot(self, title: str, x_label: str = "", y_label: str = "") -> None:
        self.title, self.x_label, self.y_label, self.placeholder_text = title, x_label, y_label, ""
        self.items, self._bounds, self.x_ticks, self.y_ticks = [], np.empty((0, 2)), None, None
        self.setAccessibleName(title)
        self.set_legend(())

    def show_message(self, message: str) -> None:
        """Show `message` instead of a plot."""
        self.reset_plot("")
        self.placeholder_text = message

    def set_legend(self, styles: Sequence[SeriesStyle], show_markers: bool = False) -> None:
        self.legend_styles, self._legend_has_markers = styles, show_markers
        self.update()

    def add_curve(
        self, x: FloatArray | IntArray, y: FloatArray, style: SeriesStyle, width: float = 1.7, marker_px: float = 0
    ) -> None:
        """Add a curve with gaps at NaN, and rescale the axes to all curves."""
        self._add_polylines(x, y, style.create_pen(width))
        if marker_px:
            self.items.append(lambda painter: style.draw_markers(painter, self.map_to_pixels(x, y), marker_px))

    def add_overlaid_curves(self, x: FloatArray, rows: FloatArray, color: str, alpha: float) -> None:
        """Draw many waveforms over each other."""
        separated = np.pad(rows, ((0, 0), (0, 1)), constant_values=np.nan).ravel()
        self._add_polylines(
            np.tile(np.append(x, x[-1]), len(rows)), separated, QPen(theme.apply_alpha(color, alpha), 0)
        )

    def add_vertical_line(self, x: float, color: str, width: float = 1) -> None:
        self.items.append(lambda painter: self.draw_vertical_line(painter, x, color, width))

    def draw_vertical_line(self, painter: QPainter, x: float, color: str, width: float, label: str = "") -> None:
        x_px, plot = self.map_to_pixels([x], [0])[0, 0], self.plot_rect
        painter.fillRect(QRectF(x_px - width / 2, plot.top(), width, plot.height()), QColor(color))
        draw_text(painter, QRectF(x_px + 5, plot.top(), LONG_NAME_PX, LINE_PX), label, color, SMALL_PX)

    def draw_data(self, painter: QPainter, colors: theme.Theme) -> None:
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        for draw_item in self.items:
            draw_item(painter)

    def draw_labels(self, painter: QPainter, colors: theme.Theme) -> None:
        plot, legend_rects = self.plot_rect, self._compute_legend_rects()
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        for style, legend_rect in zip(self.legend_styles, legend_rects, strict=False):
            middle = QPointF(legend_rect.left() + 9, legend_rect.center().y())
            if self._legend_has_markers:
                style.draw_marker(painter, middle, 9)
            else:
                painter.setPen(style.create_pen())
                painter.drawLine(middle - QPointF(9, 0), middle + QPointF(9, 0))
            draw_text(painter, legend_rect.adjusted(22, 0, 0, 0), style.name, colors.text, SMALL_PX)
        if hidden_count := len(self.legend_styles) - len(legend_rects):
            last = legend_rects[-1]
            draw_text(painter, last.adjusted(last.width(), 0, 40, 0), f"+{hidden_count}", colors.muted, SMALL_PX, LEFT)
        x_rect = QRectF(0, self.height() - 17, self.width(), 16)
        draw_text(painter, x_rect, self.x_label, colors.muted, SMALL_PX, CENTER)
        painter.rotate(-90)
        y_rect = QRectF(-plot.bottom() - 20, 0, plot.height() + 40, 14)
        draw_text(painter, y_rect, self.y_label, colors.muted, SMALL_PX, CENTER)

    def _add_polylines(self, x: FloatArray | IntArray, y: FloatArray, pen: QPen) -> None:
        def draw_polylines(painter: QPainter) -> None:
            line = self.map_to_polygon(x, y)
            painter.setPen(pen)
            for start, stop in find_runs(finite).tolist():
                painter.drawPolyline(line.mid(start, stop - start))

        finite = np.isfinite(y)
        if finite.any():
            points = np.column_stack([x, y])[finite]
            self._bounds = np.vstack([self._bounds, points.min(axis=0), points.max(axis=0)])
        self.x_range, self.y_range = map(compute_padded_range, self._bounds.T)
        self.items.append(draw_polylines)
        self.update()

    def _compute_legend_rects(self) -> list[QRectF]:
        metrics = QFontMetricsF(theme.get_font(SMALL_PX))
        legend_rects: list[QRectF] = []
        x, line = 4.0, 1
        max_name_width = max(
            self.width() * LEGEND_LINES / max(len(self.legend_styles), LEGEND_LINES) - 64, LONG_NAME_PX
        )
        for style in self.legend_styles:
            width = 32 + min(metrics.horizontalAdvance(style.name), max_name_width)
            if legend_rects and x + width > self.width() - (24 if line == LEGEND_LINES else 0):
                x, line = 4.0, line + 1
            if line > LEGEND_LINES:
                break
            legend_rects.append(QRectF(x, line * LINE_PX, width, LINE_PX))
            x += width
        return legend_rects
