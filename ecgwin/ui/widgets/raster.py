"""An indexed image filled by column with NumPy, at a cost independent of its content."""

import numpy as np
from PySide6.QtCore import QPointF, QSizeF
from PySide6.QtGui import QColor, QImage, QPainter

from ecgwin.core.array_types import FloatArray, IntArray


class Raster:
    """Up to 255 colors on a transparent background. Heights are logical pixels, columns device pixels."""

    def __init__(self, size: QSizeF, pixel_ratio: float) -> None:
        self._pixel_ratio = pixel_ratio
        self.columns = max(round(size.width() * pixel_ratio), 1)
        self.pixels = np.zeros((max(round(size.height() * pixel_ratio), 1), self.columns), np.uint8)
        self._palette = [0]

    def add_color(self, color: str | QColor) -> int:
        self._palette.append(QColor(color).rgba())
        return len(self._palette) - 1

    def fill_columns(self, top: FloatArray | float, bottom: FloatArray | float, color_index: IntArray | int) -> None:
        """Fill each column from `top` to `bottom`, at least one pixel. NaN or color index 0 skips it."""
        tops, bottoms, color_indices = np.broadcast_arrays(top, bottom, color_index, np.empty(self.columns))[:3]
        drawn = np.isfinite(tops + bottoms) & (color_indices > 0)
        if not drawn.any():
            return
        last_row = len(self.pixels) - 1
        first = np.where(drawn, (tops * self._pixel_ratio).clip(0, last_row), last_row + 1).astype(np.int16)
        last = np.where(drawn, (bottoms * self._pixel_ratio).clip(0, last_row), -1).astype(np.int16)
        rows = np.arange(first.min(), last.max() + 1, dtype=np.int16)[:, None]
        band = self.pixels[first.min() : last.max() + 1]
        np.copyto(band, color_indices.astype(np.uint8), where=(rows >= first) & (rows <= last))

    def draw_image(self, painter: QPainter, corner: QPointF) -> None:
        height, width = self.pixels.shape
        image = QImage(self.pixels.data, width, height, width, QImage.Format.Format_Indexed8)
        image.setColorTable(self._palette)
        image.setDevicePixelRatio(self._pixel_ratio)
        painter.drawImage(corner, image)


def connect_column_ranges(low: FloatArray, high: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Extend each column's range to touch the previous one, so that a steep line has no gaps."""
    before_low, before_high = np.append(low[:1], low[:-1]), np.append(high[:1], high[:-1])
    return np.where(before_high < low, before_high, low), np.where(before_low > high, before_low, high)
