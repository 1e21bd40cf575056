"""ECG paper: the one painter of grids and traces, on screen and in print."""

import math
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any, Self, cast

import numpy as np
from PySide6.QtCore import QLineF, QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QPainter, QPen, QPolygonF
from shiboken6 import Shiboken

from ecgwin.core.array_types import FloatArray, IntArray
from ecgwin.core.formatting import BEAT_LETTERS
from ecgwin.core.labels import Beat
from ecgwin.dsp.rolling import find_runs
from ecgwin.ui.theme import Theme, apply_alpha, get_font

SPEEDS_MM_PER_S = (6.25, 12.5, 25.0, 50.0)
GAINS_MM_PER_MV = (2.5, 5.0, 10.0, 20.0, 40.0)
TRACE_MM = 0.38
CALIBRATION_S = 0.2
# Qt's cost of stroking a wide antialiased polyline is quadratic in its length, so polylines are split.
_POINTS_PER_STROKE = 24
_CENTERED = Qt.AlignmentFlag.AlignCenter | Qt.TextFlag.TextDontClip


@dataclass(frozen=True)
class Paper:
    """An ECG grid area whose left edge is at `start_s` and whose vertical center is at `center_mv`."""

    rect: QRectF
    start_s: float
    px_per_mm: float
    mm_per_s: float = 25.0
    mm_per_mv: float = 10.0
    center_mv: float = 0.0

    @property
    def px_per_s(self) -> float:
        return self.px_per_mm * self.mm_per_s

    @property
    def px_per_mv(self) -> float:
        return self.px_per_mm * self.mm_per_mv

    @property
    def duration_s(self) -> float:
        return self.rect.width() / self.px_per_s

    @property
    def end_s(self) -> float:
        return self.start_s + self.duration_s

    def map_time_to_x(self, time_s: float) -> float:
        return self.rect.left() + (time_s - self.start_s) * self.px_per_s

    def map_mv_to_y(self, value_mv: float) -> float:
        return self.rect.center().y() - (value_mv - self.center_mv) * self.px_per_mv

    def map_x_to_time(self, x: float) -> float:
        return self.start_s + (x - self.rect.left()) / self.px_per_s

    def map_y_to_mv(self, y: float) -> float:
        return self.center_mv + (self.rect.center().y() - y) / self.px_per_mv

    def fit_to_signal(self, samples: FloatArray, calibrated: bool = True) -> Self:
        """Return a copy centered on `samples`. An uncalibrated signal is scaled to half the height."""
        finite_samples = samples[np.isfinite(samples)]
        if not len(finite_samples):
            return self
        low, middle, high = np.percentile(finite_samples, (0.5, 50, 99.5)).tolist()
        centered = replace(self, center_mv=(middle + (low + high) / 2) / 2)
        if calibrated or high <= low:
            return centered
        return replace(centered, mm_per_mv=self.rect.height() / self.px_per_mm / 2 / (high - low))

    def draw_grid(self, painter: QPainter, theme: Theme) -> None:
        """Draw the background and the 1 mm and 5 mm grid lines, which move with `start_s`."""
        rect = self.rect
        painter.save()
        painter.setRenderHint(QPainter.RenderHint.Antialiasing, False)
        painter.fillRect(rect, QColor(theme.paper))
        for step_mm, color, width_mm in ((1, theme.grid_minor, 0.08), (5, theme.grid_major, 0.16)):
            step = step_mm * self.px_per_mm
            if step < 2.5:
                continue
            grid_x = np.arange(rect.left() + (self.map_time_to_x(0) - rect.left()) % step, rect.right(), step)
            grid_y = np.arange(rect.top() + rect.height() / 2 % step, rect.bottom(), step)
            width = width_mm * self.px_per_mm
            painter.setPen(QPen(QColor(color), width if width > 1 else 0))
            painter.drawLines([QLineF(x, rect.top(), x, rect.bottom()) for x in grid_x.tolist()])
            painter.drawLines([QLineF(rect.left(), y, rect.right(), y) for y in grid_y.tolist()])
        painter.restore()

    def draw_trace(
        self,
        painter: QPainter,
        samples: FloatArray,
        rate_hz: float,
        first_s: float,
        color: str | QColor,
        width_mm: float = TRACE_MM,
    ) -> None:
        """Draw `samples`, starting at `first_s`. Gaps stay blank, and downsampling preserves spikes."""
        px_per_sample = self.px_per_s / rate_hz
        indices, values = _resample_min_max(samples, int(0.5 / px_per_sample))
        points = np.empty((len(values), 2))
        points[:, 0] = self.map_time_to_x(first_s) + indices * px_per_sample
        points[:, 1] = self.map_mv_to_y(0) - values.astype(np.float64) * self.px_per_mv
        # Points far outside the clip rectangle are invisible but slow to draw.
        np.clip(points[:, 1], self.rect.top() - 20, self.rect.bottom() + 20, out=points[:, 1])
        line = create_polygon(points)
        painter.save()
        painter.setClipRect(self.rect, Qt.ClipOperation.IntersectClip)
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        painter.setPen(self._create_pen(color, width_mm))
        for start, stop in find_runs(np.isfinite(values)).tolist():
            for first in range(start, stop - 1, _POINTS_PER_STROKE):
                painter.drawPolyline(line.mid(first, min(_POINTS_PER_STROKE + 1, stop - first)))
        painter.restore()

    def draw_calibration(self, painter: QPainter, color: str | QColor) -> None:
        """Draw a pulse of 1 mV and 200 ms at the left edge. Only for a calibrated signal."""
        rise_x = self.rect.left() + 1.5 * self.px_per_mm
        fall_x = rise_x + CALIBRATION_S * self.px_per_s
        baseline_y = self.rect.center().y() + self.px_per_mv / 2
        top = baseline_y - self.px_per_mv
        corners = [
            (self.rect.left(), baseline_y),
            (rise_x, baseline_y),
            (rise_x, top),
            (fall_x, top),
            (fall_x, baseline_y),
        ]
        corners.append((fall_x + 1.5 * self.px_per_mm, baseline_y))
        painter.save()
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        painter.setPen(self._create_pen(color, TRACE_MM))
        painter.drawLines([QLineF(*start, *end) for start, end in pairwise(corners)])
        painter.restore()

    def draw_beats(self, painter: QPainter, times_s: FloatArray, kinds: IntArray, theme: Theme) -> None:
        """Draw each beat's type letter along the top edge, above a tick at its peak."""
        px_per_mm, top = self.px_per_mm, self.rect.top()
        painter.save()
        for time_s, kind in zip(times_s.tolist(), kinds.tolist(), strict=True):
            if self.start_s <= time_s <= self.end_s:
                x = self.map_time_to_x(time_s)
                painter.setPen(QPen(QColor(theme.get_beat_color(kind)), 0.25 * px_per_mm))
                painter.setFont(get_font(3.3 * px_per_mm, bold=kind != Beat.NORMAL))
                painter.drawText(QRectF(x, top + 3 * px_per_mm, 0, 0), _CENTERED, BEAT_LETTERS[Beat(kind)])
                painter.drawLine(QLineF(x, top + 5.2 * px_per_mm, x, top + 6.4 * px_per_mm))
        painter.restore()

    def draw_calipers(
        self, painter: QPainter, from_s: float, to_s: float, theme: Theme, height_mv: float | None = None
    ) -> None:
        """Draw an interval's duration, its rate as an RR interval, and `height_mv` if given."""
        left, right = sorted((self.map_time_to_x(from_s), self.map_time_to_x(to_s)))
        span_s = abs(to_s - from_s)
        text = f"{span_s * 1000:.0f} ms"
        if span_s >= 0.15:
            text += f"  ·  {60 / span_s:.0f} /min"
        if height_mv is not None and math.isfinite(height_mv):
            text += f"  ·  {height_mv:+.2f} mV"
        top, bottom = self.rect.top(), self.rect.bottom()
        painter.save()
        painter.fillRect(QRectF(left, top, right - left, bottom - top), apply_alpha(theme.accent, 0.12))
        painter.setPen(QPen(QColor(theme.accent), 1))
        painter.drawLines([QLineF(x, top, x, bottom) for x in (left, right)])
        painter.setFont(get_font(3.3 * self.px_per_mm, bold=True))
        label_rect = QRectF(0, 0, painter.fontMetrics().horizontalAdvance(text) + 14, 5.5 * self.px_per_mm)
        half = label_rect.width() / 2
        middle = min(max((left + right) / 2, self.rect.left() + half), self.rect.right() - half)
        label_rect.moveCenter(QPointF(middle, bottom - label_rect.height()))
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        painter.setBrush(QColor(theme.accent))
        painter.drawRoundedRect(label_rect, 4, 4)
        painter.setPen(QColor(theme.on_accent))
        painter.drawText(label_rect, _CENTERED, text)
        painter.restore()

    def _create_pen(self, color: str | QColor, width_mm: float) -> QPen:
        pen = QPen(QColor(color), width_mm * self.px_per_mm)
        pen.setCapStyle(Qt.PenCapStyle.RoundCap)
        pen.setJoinStyle(Qt.PenJoinStyle.BevelJoin)
        return pen


def _resample_min_max(samples: FloatArray, group_size: int) -> tuple[IntArray, FloatArray]:
    """Return indices and values of each group's minimum and maximum in order, or all for small groups."""
    if group_size < 3 or not len(samples):
        return np.arange(len(samples)), samples
    groups = np.pad(samples, (0, -len(samples) % group_size), "edge").reshape(-1, group_size)
    indices = np.sort(np.stack([groups.argmin(axis=1), groups.argmax(axis=1)], axis=1), axis=1)
    indices = np.minimum((indices + np.arange(len(groups))[:, None] * group_size).ravel(), len(samples) - 1)
    return indices, samples[indices]


def create_polygon(points: FloatArray) -> QPolygonF:
    """Copy (n, 2) `points` into a polygon in one step; a QPointF per point is 100 times slower."""
    polygon = QPolygonF()
    if len(points):
        polygon.resize(len(points))
        # PySide's stubs lack this form of VoidPtr.
        memory = cast(Any, Shiboken.VoidPtr)(polygon.data(), points.nbytes, True)
        np.frombuffer(memory, np.float64)[:] = points.ravel()
    return polygon
