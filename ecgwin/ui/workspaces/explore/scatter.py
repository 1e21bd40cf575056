"""A 2D or rotatable 3D scatter plot of any size."""

from collections.abc import Sequence

import numpy as np
from PySide6.QtCore import QPointF, QRectF, Qt, Signal
from PySide6.QtGui import QColor, QKeyEvent, QMouseEvent, QPainter, QPen, QPolygonF, QWheelEvent

from ecgwin.core.array_types import FloatArray, IntArray, Mask
from ecgwin.ui import theme
from ecgwin.ui.widgets.paper import create_polygon
from ecgwin.ui.widgets.plot import SMALL_PX, Plot, SeriesStyle, compute_padded_range
from ecgwin.ui.widgets.text import CENTER, draw_text
from ecgwin.ui.workspaces.explore.point_layers import PointLayer, draw_points
from ecgwin.ui.workspaces.explore.projection import (
    DEFAULT_VIEW_ANGLES,
    compute_screen_axes,
    find_points_in_polygon,
    rotate_angles,
)

MAX_CONNECTED_POINTS = 8000
MAX_OUTLINED_POINTS = 500
PICK_PX = 14
MIN_DRAG_PX = 5
ZOOM_PER_WHEEL_UNIT = 0.9976
# Pixels per unit; beyond these, zooming would overflow float32 or empty the ranges.
MIN_SCALE, MAX_SCALE = 1e-9, 1e12
KEY_STEP_PX = 20
ARROWS = {Qt.Key.Key_Left: (-1, 0), Qt.Key.Key_Right: (1, 0), Qt.Key.Key_Up: (0, -1), Qt.Key.Key_Down: (0, 1)}
_STEPS = {Qt.Key.Key_PageUp: -1, Qt.Key.Key_PageDown: 1}
_ZOOMS = {Qt.Key.Key_Plus: 0.8, Qt.Key.Key_Equal: 0.8, Qt.Key.Key_Minus: 1.25}
KEYBOARD_HELP = "Page Up and Down step through points, Space selects ever more around one, + and − zoom, Home resets."


class ScatterPlot(Plot):
    point_selected = Signal(int)
    points_selected = Signal(object)
    """The rows of the points inside."""
    rotated = Signal(object)
    """The new view angles."""

    def __init__(self, rotatable: bool = False) -> None:
        super().__init__()
        self.rotatable = rotatable
        self.lasso_enabled = not rotatable
        self.view_angles = DEFAULT_VIEW_ANGLES
        self.is_vector_output = False
        self.axis_names: Sequence[str] = ()
        self._points: FloatArray = np.empty((0, 3 if rotatable else 2), np.float32)
        self._layers: list[PointLayer] = []
        self._track: IntArray | None = None
        self._cursor: int | None = None
        self._expansion_count = 0
        self._lasso: list[QPointF] = []
        self._press_position = self._last_position = QPointF()
        self._is_dragging = False
        self.has_frame = self.has_ticks = not rotatable
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        drag = "Drag or press the arrows to rotate. Shift-drag draws" if rotatable else "Drag to draw"
        self.setToolTip(
            f"{drag} a lasso. Click a point to see it.\nThe wheel zooms, and the right button pans.\n{KEYBOARD_HELP}"
        )

    def set_points(self, points: FloatArray, track: IntArray | None = None) -> None:
        """Show points of two columns, or three if rotatable. Those of one track are joined in order."""
        # Column-major, so that the reductions and projections run over contiguous values.
        self._points, self._track = points.astype(np.float32, order="F"), track
        if self.rotatable:
            self._points -= (self._points.max(axis=0) + self._points.min(axis=0)) / 2
            self._points /= np.linalg.norm(self._points, axis=1).max() or 1
        self._layers = []
        self.fit_view()

    def set_styles(self, styles: Sequence[SeriesStyle], category: IntArray, highlighted: Mask | None = None) -> None:
        """Style each point by its `category`. Points outside `highlighted` become translucent."""
        counts = np.bincount(category)
        by_frequency = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)].tolist()
        masks = (
            [(np.ones(len(category), bool), True)]
            if highlighted is None
            else [(~highlighted, False), (highlighted, True)]
        )
        self._layers = [
            PointLayer(styles[number], rows, is_highlighted)
            for mask, is_highlighted in masks
            for number in by_frequency
            if len(rows := np.flatnonzero(mask & (category == number)))
        ]
        self.update()

    def set_cursor(self, row: int | None) -> None:
        self._cursor, self._expansion_count = row, 0
        self.update()

    def fit_view(self) -> None:
        if self.rotatable:
            self.x_range = self.y_range = (-1.02, 1.02)
        elif len(self._points):
            self.x_range, self.y_range = (compute_padded_range(values, 0.06) for values in self._points.T)
        self.update()

    def rotate_by(self, right_px: float, down_px: float) -> None:
        self.view_angles = rotate_angles(self.view_angles, right_px, down_px)
        self.rotated.emit(self.view_angles)
        self.update()

    def project_points(self, points: FloatArray | None = None) -> FloatArray:
        """Return the points' widget coordinates, with shape (2, n)."""
        scale, corner = self._compute_transform()
        axes = scale * (compute_screen_axes(*self.view_angles)[:2] if self.rotatable else np.eye(2))
        positions: FloatArray = axes.astype(np.float32) @ (self._points if points is None else points).T
        positions += corner.astype(np.float32)
        return positions

    def _compute_transform(self) -> tuple[FloatArray, FloatArray]:
        """Return the scale and offset from values to pixels, each of shape (2, 1). A 3D view has equal scales."""
        box, ranges = self.plot_rect, np.array([self.x_range, self.y_range])
        scale = np.array([[box.width()], [box.height()]]) / np.diff(ranges)
        scale = (scale.min() if self.rotatable else scale) * np.array([[1], [-1]])
        return scale, [[box.center().x()], [box.center().y()]] - scale * ranges.mean(axis=1, keepdims=True)

    def _transform_view(self, factor: float, anchor: QPointF, shift: QPointF) -> None:
        """Scale the ranges by `factor` about the pixel `anchor`, and move the points by `shift` pixels."""
        (scale, offset), ranges = self._compute_transform(), np.array([self.x_range, self.y_range])
        if abs(scale).min() / factor > MIN_SCALE and abs(scale).max() / factor < MAX_SCALE:
            fixed = ([[anchor.x()], [anchor.y()]] - offset) / scale
            ranges = fixed + (ranges - fixed) * factor - [[shift.x()], [shift.y()]] / scale
            self.x_range, self.y_range = map(tuple, ranges.tolist())
            self.update()

    def wheelEvent(self, event: QWheelEvent) -> None:
        self._transform_view(ZOOM_PER_WHEEL_UNIT ** event.angleDelta().y(), event.position(), QPointF())

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self._press_position = self._last_position = event.position()
        self._is_dragging = False
        is_lasso = self.lasso_enabled or event.modifiers() & Qt.KeyboardModifier.ShiftModifier
        self._lasso = [event.position()] if is_lasso and event.button() == Qt.MouseButton.LeftButton else []

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        position = event.position()
        self._is_dragging |= (position - self._press_position).manhattanLength() >= MIN_DRAG_PX
        if not self._is_dragging:
            return
        delta, self._last_position = position - self._last_position, position
        if self._lasso:
            self._lasso.append(position)
            self.update()
        elif event.buttons() & Qt.MouseButton.LeftButton:
            self.rotate_by(delta.x(), delta.y())
        else:
            self._transform_view(1, position, delta)

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        outline, self._lasso = np.array([(vertex.x(), vertex.y()) for vertex in self._lasso]), []
        if not self._is_dragging:
            self.select_at(event.position())
        elif len(outline):
            self.points_selected.emit(np.flatnonzero(find_points_in_polygon(self.project_points(), outline)))
        self.update()

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        self._is_dragging = True  # The release that follows must not select.
        self._last_position = event.position()
        self.fit_view()

    def select_at(self, position: QPointF) -> None:
        distances = np.hypot(*(self.project_points() - [[position.x()], [position.y()]]))
        if len(distances) and distances.min() < PICK_PX:
            self.point_selected.emit(int(distances.argmin()))
        else:
            self.points_selected.emit(np.empty(0, np.intp))

    def keyPressEvent(self, event: QKeyEvent) -> None:
        key, row = Qt.Key(event.key()), self._cursor or 0
        if not len(self._points):
            event.ignore()
        elif key in ARROWS and self.rotatable:
            self.rotate_by(*(KEY_STEP_PX * step for step in ARROWS[key]))
        elif key in ARROWS:
            self.point_selected.emit(self._find_neighbor(row, ARROWS[key]))
        elif key in _STEPS:
            self.point_selected.emit((row + _STEPS[key]) % len(self._points))
        elif key in _ZOOMS:
            self._transform_view(_ZOOMS[key], self.plot_rect.center(), QPointF())
        elif key == Qt.Key.Key_Space:
            positions, self._expansion_count = (
                self.project_points(),
                min(2 * self._expansion_count or 1, len(self._points)),
            )
            nearest = np.argsort(np.hypot(*(positions - positions[:, [row]])), kind="stable")
            self.points_selected.emit(np.sort(nearest[: self._expansion_count]))
        elif key == Qt.Key.Key_Home:
            self.view_angles = DEFAULT_VIEW_ANGLES
            self.rotated.emit(self.view_angles)
            self.fit_view()
        else:
            event.ignore()

    def draw_labels(self, painter: QPainter, colors: theme.Theme) -> None:
        if self.hasFocus():
            painter.setPen(QPen(QColor(colors.accent), 0))
            painter.setBrush(Qt.BrushStyle.NoBrush)
            painter.drawRoundedRect(QRectF(self.rect()).adjusted(0.5, 0.5, -0.5, -0.5), 4, 4)
        super().draw_labels(painter, colors)

    def draw_data(self, painter: QPainter, colors: theme.Theme) -> None:
        box, positions = self.plot_rect, self.project_points()
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        if self.rotatable:
            self._draw_axes(painter)
        for highlighted in (False, True):
            if layers := [layer for layer in self._layers if layer.highlighted == highlighted]:
                self._draw_tracks(painter, positions, layers)
                draw_points(painter, positions, layers, box, self.devicePixelRatioF(), self.is_vector_output)
        painter.setPen(QPen(QColor(colors.text), 1.5))
        painter.setBrush(theme.apply_alpha(colors.accent, 0.15))
        if self._cursor is not None and self._cursor < len(self._points):
            painter.drawEllipse(QPointF(*positions[:, self._cursor].tolist()), 7, 7)
        painter.drawPolygon(QPolygonF(self._lasso))

    def _find_neighbor(self, row: int, direction: tuple[int, int]) -> int:
        """Return the nearest point beyond a minimum step in `direction`, to exit dense clusters quickly."""
        positions = self.project_points()
        offsets = positions - positions[:, [row]]
        ahead, distances = direction @ offsets, np.hypot(*offsets)
        costs = np.where(ahead > KEY_STEP_PX / 2, 3 * distances - 2 * ahead, np.inf)
        return int(costs.argmin()) if np.isfinite(costs.min()) else row

    def _draw_axes(self, painter: QPainter) -> None:
        colors = theme.get_current()
        for name, axis in zip(self.axis_names, np.eye(3, dtype=np.float32), strict=False):
            ends = self.project_points(np.outer([-0.8, 0.8, 0.88], axis)).T.tolist()
            painter.setPen(QPen(QColor(colors.border), 0))
            painter.drawLine(QPointF(*ends[0]), QPointF(*ends[1]))
            draw_text(painter, QRectF(ends[2][0] - 20, ends[2][1] - 8, 40, 16), name, colors.muted, SMALL_PX, CENTER)

    def _draw_tracks(self, painter: QPainter, positions: FloatArray, layers: list[PointLayer]) -> None:
        if self._track is None or sum(len(layer.rows) for layer in layers) > MAX_CONNECTED_POINTS:
            return
        width = int(self.is_vector_output)  # Width 0 is fastest on screen, but a hairline in a PDF.
        for layer in layers:
            pen = QPen(theme.apply_alpha(layer.style.color, 0.75 if layer.highlighted else 0.22), width)
            if layer.highlighted and len(layer.rows) < min(MAX_OUTLINED_POINTS, len(self._points) / 10):
                pen = QPen(QColor(theme.get_current().text), 2)
            painter.setPen(pen)
            starts = layer.rows[:-1][np.diff(self._track[layer.rows]) == 0]
            if len(starts):
                # One call with a pointer to all end points, since a call per track costs more than its drawing.
                ends = create_polygon(positions.T[np.column_stack([starts, starts + 1]).ravel()].astype(np.float64))
                painter.drawLines(ends.data(), len(starts))
