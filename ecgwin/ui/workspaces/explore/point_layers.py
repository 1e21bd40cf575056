"""The markers of a scatter plot, rasterized with NumPy so that any number needs no OpenGL."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
from PySide6.QtCore import QPointF, QRectF
from PySide6.QtGui import QImage, QPainter

from ecgwin.core.array_types import FloatArray, IntArray
from ecgwin.ui import theme
from ecgwin.ui.widgets.plot import SeriesStyle
from ecgwin.ui.widgets.raster import Raster

DENSE_POINTS = 20_000
BACKGROUND_OPACITY = 0.35
MAX_VECTOR_POINTS = 2000
"""An SVG or PDF embeds more points than these as an image, to stay small enough to edit."""
VECTOR_PIXEL_RATIO = 3


@dataclass(frozen=True, eq=False)
class PointLayer:
    style: SeriesStyle
    rows: IntArray
    highlighted: bool


def draw_points(
    painter: QPainter,
    positions: FloatArray,
    layers: Sequence[PointLayer],
    box: QRectF,
    pixel_ratio: float,
    is_vector_output: bool,
) -> None:
    """Draw the layers' columns of `positions`, which has shape (2, n)."""
    point_count = sum(len(layer.rows) for layer in layers)
    size = float(np.clip(np.sqrt(box.width() * box.height() / point_count) / 2.2, 3, 7))
    sizes = {layer: 2 if len(layer.rows) > DENSE_POINTS else size - (not layer.highlighted) for layer in layers}
    if not is_vector_output or point_count > MAX_VECTOR_POINTS:
        _rasterize_points(painter, positions, sizes, box, VECTOR_PIXEL_RATIO if is_vector_output else pixel_ratio)
        return
    for layer in layers:
        painter.setOpacity(1 if layer.highlighted else BACKGROUND_OPACITY)
        layer.style.draw_markers(painter, positions[:, layer.rows].T, sizes[layer])
    painter.setOpacity(1)


def _rasterize_points(
    painter: QPainter, positions: FloatArray, sizes: dict[PointLayer, float], box: QRectF, pixel_ratio: float
) -> None:
    raster = Raster(box.size(), pixel_ratio)
    height, width = raster.pixels.shape
    pixels, color_indices = raster.pixels.ravel(), dict[str, int]()
    corner = np.array([[box.left()], [box.top()]], np.float32)
    for layer, logical_size in sizes.items():
        size = round(logical_size * pixel_ratio)
        x, y = (positions.take(layer.rows, axis=1) - corner) * pixel_ratio - size / 2
        visible = (x >= 0) & (x < width - size) & (y >= 0) & (y < height - size)
        corners = y[visible].astype(np.intp) * width + x[visible].astype(np.intp)
        color = layer.style.color
        if color not in color_indices:
            opacity = 1 if layer.highlighted else BACKGROUND_OPACITY
            color_indices[color] = raster.add_color(theme.apply_alpha(color, opacity))
        for down, across in _render_marker(layer.style.shape, size):
            pixels[down * width + across :][corners] = color_indices[color]
    raster.draw_image(painter, box.topLeft())


@cache
def _render_marker(shape: int, size: int) -> list[list[int]]:
    """Return the pixels of a marker, as rows and columns from its corner."""
    image = QImage(size, size, QImage.Format.Format_Grayscale8)
    image.fill(0)
    with QPainter(image) as painter:
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        SeriesStyle("", "#ffffff", shape).draw_marker(painter, QPointF(size / 2, size / 2), size)
    gray = np.frombuffer(image.constBits(), np.uint8).reshape(size, -1)[:, :size]
    pixels: list[list[int]] = np.argwhere(gray > (120 if size > 3 else 30)).tolist()
    return pixels
