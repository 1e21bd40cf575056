"""Two opposite views of the heart: an isochronal map, pacing sites, or both."""

from collections.abc import Sequence

import numpy as np
from PySide6.QtCore import QPointF, QRectF, QSize, Qt, Signal
from PySide6.QtGui import QColor, QKeyEvent, QMouseEvent, QPainter, QPaintEvent, QPen, QPolygonF
from PySide6.QtWidgets import QWidget

from ecgwin.core.array_types import FloatArray
from ecgwin.explore.activation import Patch, compute_isochrones
from ecgwin.explore.electrode_maps import Surface
from ecgwin.explore.point_cloud import PointCloud
from ecgwin.ui import theme
from ecgwin.ui.widgets.plot import LINE_PX, SMALL_PX, SeriesStyle
from ecgwin.ui.widgets.text import CENTER, draw_text
from ecgwin.ui.workspaces.explore.controls import set_description
from ecgwin.ui.workspaces.explore.projection import DEFAULT_HEART_ANGLES, compute_screen_axes, rotate_angles
from ecgwin.ui.workspaces.explore.scatter import ARROWS, KEY_STEP_PX

SCALE_PX = 34


class HeartView(QWidget):
    rotated = Signal(object)
    """The new view angles."""

    def __init__(self) -> None:
        super().__init__()
        self.title = ""
        self.view_angles = DEFAULT_HEART_ANGLES
        self._patches: list[Patch] = []
        self._nodes: FloatArray = np.empty((0, 3))
        self._centers = self._normals = self._nodes
        self._edges_ms: FloatArray | None = None
        self._earliest: FloatArray | None = None
        self._sites: Sequence[tuple[FloatArray, SeriesStyle]] = ()
        self._drag_position = QPointF()
        self.setMinimumSize(220, 150)
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        set_description(self, "The heart. Drag, or press the arrows, to rotate it")

    def draw_surface(
        self, cloud: PointCloud, surface: Surface | None, name: str, times: tuple[FloatArray, FloatArray] | None
    ) -> None:
        """Show the pacing sites on a surface, gray or with activation times and the edges of their bands."""
        self._sites = get_pacing_sites(cloud)
        self.title = f"Activation (★ earliest): {name}" if times else "Pacing sites"
        if any(source.simulated and source.site is not None for source in cloud.beats.sources):
            self.title += ", simulated"
        self._patches, self._edges_ms, self._earliest = [], None, None
        self._nodes = np.empty((0, 3)) if surface is None else surface.nodes
        if surface is not None and times is not None and np.isfinite(times[0]).any():
            self._patches, self._edges_ms = compute_isochrones(surface, *times), times[1]
            # Use the earliest whole triangle, so that one noisy electrode cannot set the marker.
            latest_ms = np.nan_to_num(times[0], nan=np.inf)[surface.triangles].max(axis=1)
            self._earliest = surface.nodes[surface.triangles[latest_ms.argmin()]].mean(axis=0)
        elif surface is not None:
            self._patches = [Patch(corners, None) for corners in surface.nodes[surface.triangles]]
        self._centers = np.reshape([patch.corners.mean(axis=0) for patch in self._patches], (-1, 3))
        first = np.reshape([patch.corners[:3] for patch in self._patches], (-1, 3, 3))
        normals = np.cross(first[:, 1] - first[:, 0], first[:, 2] - first[:, 0])
        self._normals = normals / np.maximum(np.linalg.norm(normals, axis=1, keepdims=True), 1e-12)
        self.update()

    def sizeHint(self) -> QSize:
        return QSize(330, 240)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self._drag_position = event.position()

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        delta, self._drag_position = event.position() - self._drag_position, event.position()
        self._rotate_by(delta.x(), delta.y())

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if steps := ARROWS.get(Qt.Key(event.key())):
            self._rotate_by(*(KEY_STEP_PX * step for step in steps))
        else:
            event.ignore()

    def paintEvent(self, event: QPaintEvent) -> None:
        colors = theme.get_current()
        with QPainter(self) as painter:
            painter.fillRect(self.rect(), colors.surface)
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            text_color = colors.accent if self.hasFocus() else colors.text
            draw_text(painter, QRectF(4, 0, self.width() - 8, LINE_PX), self.title, text_color, 12, bold=True)
            height = self.height() - LINE_PX - (0 if self._edges_ms is None else SCALE_PX)
            if len(self._nodes) or self._sites:
                for side in range(2):
                    box = QRectF(side * self.width() / 2, LINE_PX, self.width() / 2, height)
                    self._draw_side(
                        painter, box, compute_screen_axes(self.view_angles[0] + side * np.pi, self.view_angles[1])
                    )
            if self._edges_ms is not None:
                self._draw_scale(painter, self._edges_ms)

    def _rotate_by(self, right_px: float, down_px: float) -> None:
        self.view_angles = rotate_angles(self.view_angles, right_px, down_px)
        self.rotated.emit(self.view_angles)
        self.update()

    def _draw_side(self, painter: QPainter, box: QRectF, axes: FloatArray) -> None:
        colors = theme.get_current()
        all_points = np.vstack([self._nodes, *(site for site, _ in self._sites)])
        middle = (all_points.max(axis=0) + all_points.min(axis=0)) / 2
        scale = 0.53 * min(box.width(), box.height()) / (np.linalg.norm(all_points - middle, axis=1).max() or 1)
        to_screen = axes[:2].T * [scale, -scale]
        corner = np.array([box.center().x(), box.center().y()]) - middle @ to_screen
        shading = 0.7 + 0.3 * np.abs(self._normals @ axes[2])
        for row in np.argsort(self._centers @ axes[2]):
            patch = self._patches[row]
            fill = QColor(colors.faint) if patch.band is None else self._get_band_color(patch.band)
            fill = fill.darker(round(100 / shading[row]))
            painter.setPen(QPen(fill, 0.8))
            painter.setBrush(fill)
            corners = (patch.corners @ to_screen + corner).tolist()
            painter.drawConvexPolygon(QPolygonF([QPointF(x, y) for x, y in corners]))
        markers = [*self._sites, *([] if self._earliest is None else [(self._earliest, SeriesStyle("", "#000000", 7))])]
        for site, style in markers:
            behind = len(self._nodes) and (site - middle) @ axes[2] < 0
            position = QPointF(*(site @ to_screen + corner).tolist())
            painter.setOpacity(0.25 if behind else 1)
            SeriesStyle("", colors.surface if style.name else "#ffffff", style.shape).draw_marker(painter, position, 16)
            style.draw_marker(painter, position, 11)
        painter.setOpacity(1)

    def _get_band_color(self, band: int) -> QColor:
        """Blue is early and red is late, as in the paper. Alternate bands are darker, as contours."""
        assert self._edges_ms is not None
        return QColor.fromHsvF(0.62 * (1 - band / max(len(self._edges_ms) - 2, 1)), 0.72, 0.97 - 0.14 * (band % 2))

    def _draw_scale(self, painter: QPainter, edges_ms: FloatArray) -> None:
        muted, top = theme.get_current().muted, self.height() - SCALE_PX + 4
        step = min((self.width() - 90) / (len(edges_ms) - 1), 36)
        left = (self.width() - 40 - step * (len(edges_ms) - 1)) / 2
        for band, edge_ms in enumerate(edges_ms):
            x = left + band * step
            if band < len(edges_ms) - 1:
                painter.fillRect(QRectF(x, top, step, 10), self._get_band_color(band))
            if 0 < band < len(edges_ms) - 1 and (step > 26 or band % 2):
                draw_text(painter, QRectF(x - 20, top + 12, 40, 14), f"{edge_ms:g}", muted, SMALL_PX, CENTER)
        draw_text(painter, QRectF(x + 8, top - 2, 50, 14), "ms", muted, SMALL_PX)


def get_pacing_sites(cloud: PointCloud) -> list[tuple[FloatArray, SeriesStyle]]:
    """Return the known pacing site positions, each with its group's style."""
    groups = cloud.beat_group[np.unique(cloud.beats.source, return_index=True)[1]]
    return [
        (source.site, SeriesStyle.from_index(cloud.groups[group], group))
        for source, group in zip(cloud.beats.sources, groups.tolist(), strict=True)
        if source.site is not None
    ]
