"""The base of every chart: two axes and a title, drawn with QPainter."""

import math

import numpy as np
from PySide6.QtCore import QLineF, QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QPainter, QPaintEvent, QPen, QPolygonF
from PySide6.QtWidgets import QWidget

from ecgwin.core.array_types import FloatArray, IntArray
from ecgwin.ui import theme
from ecgwin.ui.widgets.paper import create_polygon
from ecgwin.ui.widgets.text import draw_text

CENTERED = Qt.AlignmentFlag.AlignCenter | Qt.TextFlag.TextDontClip
RIGHT = Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter | Qt.TextFlag.TextDontClip
LEFT = Qt.AlignmentFlag.AlignLeft | Qt.AlignmentFlag.AlignVCenter | Qt.TextFlag.TextDontClip


def compute_ticks(low: float, high: float, max_count: float) -> FloatArray:
    """Return up to `max_count` round values from `low` to `high`."""
    min_step = max(high - low, 1e-30) / max(max_count, 1)
    power = 10 ** math.floor(math.log10(min_step))
    step = next(power * multiplier for multiplier in (1, 2, 2.5, 5, 10) if power * multiplier >= min_step)
    values: FloatArray = np.arange(math.ceil(low / step), math.floor(high / step) + 1) * step
    return values


def compute_log_ticks(highest_power: float) -> dict[float, str]:
    """Return the ticks of a logarithmic axis that starts at 1."""
    powers = range(int(highest_power) + 1)
    return {power: f"{10 ** (power % 3)}{('', 'k', 'M', 'G')[power // 3]}" for power in powers}


class Chart(QWidget):
    """Axes and a title. If `placeholder_text` is set, it is drawn instead of the data."""

    def __init__(self, title: str) -> None:
        super().__init__()
        self.title, self.placeholder_text = title, " "
        self.x_range = self.y_range = (0.0, 1.0)
        self.x_label = self.y_label = ""
        self.x_ticks: dict[float, str] | None = None
        self.y_ticks: dict[float, str] | None = None
        """Labels by value, replacing the automatic ticks."""
        self.has_frame = self.has_ticks = True
        self.setAccessibleName(title)
        self.setMinimumSize(150, 110)

    @property
    def plot_rect(self) -> QRectF:
        return QRectF(self.rect()).adjusted(40, 22, -16, -18)

    def map_to_pixels(self, x: FloatArray | IntArray | list[float], y: FloatArray | list[float]) -> FloatArray:
        """Return rows of pixel positions."""
        plot = self.plot_rect
        (left, right), (bottom, top) = self.x_range, self.y_range
        x_px = plot.left() + (np.asarray(x) - left) / (right - left) * plot.width()
        y_px = plot.bottom() - (np.asarray(y) - bottom) / (top - bottom) * plot.height()
        return np.column_stack(np.broadcast_arrays(x_px, y_px)).astype(np.float64)

    def map_to_polygon(self, x: FloatArray | IntArray | list[float], y: FloatArray | list[float]) -> QPolygonF:
        return create_polygon(self.map_to_pixels(x, y))

    def map_to_values(self, position: QPointF) -> tuple[float, float]:
        plot = self.plot_rect
        x = np.interp(position.x(), (plot.left(), plot.right()), self.x_range)
        y = np.interp(-position.y(), (-plot.bottom(), -plot.top()), self.y_range)
        return float(x), float(y)

    def compute_y_ticks(self) -> dict[float, str]:
        return self.y_ticks or _label_ticks(self.y_range, self.plot_rect.height() / 28)

    def draw_data(self, painter: QPainter, colors: theme.Theme) -> None:
        raise NotImplementedError

    def draw_labels(self, painter: QPainter, colors: theme.Theme) -> None:
        """Draw outside `plot_rect`, after the data."""

    def paintEvent(self, event: QPaintEvent) -> None:
        colors, plot = theme.get_current(), self.plot_rect
        with QPainter(self) as painter:
            draw_text(painter, QRectF(2, 0, self.width() - 4, 18), self.title, colors.muted, 12, bold=True)
            if self.placeholder_text:
                painter.setFont(theme.get_font(12))
                painter.drawText(plot, Qt.AlignmentFlag.AlignCenter | Qt.TextFlag.TextWordWrap, self.placeholder_text)
                return
            if self.has_ticks:
                self._draw_ticks(painter, plot, colors)
            if self.has_frame:
                painter.setPen(QPen(QColor(colors.border), 0))
                painter.drawRect(plot)
            painter.setClipRect(plot)
            self.draw_data(painter, colors)
            painter.setClipping(False)
            self.draw_labels(painter, colors)

    def _draw_ticks(self, painter: QPainter, plot: QRectF, colors: theme.Theme) -> None:
        x_ticks, y_ticks = self.x_ticks or _label_ticks(self.x_range, plot.width() / 45), self.compute_y_ticks()
        painter.setFont(theme.get_font(10))
        grid = []
        for x, text in zip(self.map_to_pixels(list(x_ticks), [0])[:, 0].tolist(), x_ticks.values(), strict=True):
            if plot.left() - 1 <= x <= plot.right() + 1:
                grid.append(QLineF(x, plot.top(), x, plot.bottom()))
                painter.drawText(QRectF(x, plot.bottom() + 10, 0, 0), CENTERED, text)
        for y, text in zip(self.map_to_pixels([0], list(y_ticks))[:, 1].tolist(), y_ticks.values(), strict=True):
            if plot.top() - 1 <= y <= plot.bottom() + 1:
                grid.append(QLineF(plot.left(), y, plot.right(), y))
                painter.drawText(QRectF(plot.left() - 4, y, 0, 0), RIGHT, text)
        painter.setPen(QPen(QColor(colors.raised), 0))
        painter.drawLines(grid)


def _label_ticks(value_range: tuple[float, float], max_count: float) -> dict[float, str]:
    return {value: f"{value:g}" for value in compute_ticks(*value_range, max_count).tolist()}
