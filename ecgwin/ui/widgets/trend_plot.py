"""Draws a monitored patient's trend, on screen and in print."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

import numpy as np
from PySide6.QtCore import QLineF, QRectF, Qt
from PySide6.QtGui import QColor, QPainter, QPen

from ecgwin.analysis.alarms.limits import AlarmLimits
from ecgwin.core.array_types import FloatArray
from ecgwin.core.formatting import RHYTHM_NAMES
from ecgwin.core.labels import Beat, Rhythm
from ecgwin.core.trend import CRITICAL_RHYTHMS, TREND_STEP_S, Trend
from ecgwin.ui.theme import Theme, apply_alpha, get_font
from ecgwin.ui.widgets.text import CENTER, RIGHT, draw_text

AXIS_PX = 52
PARAMETERS = {"HR": "Heart rate", "PR": "PR interval", "QRS": "QRS duration", "QTc": "QTc", "ST": "ST level"}
RHYTHM_ABBREVIATIONS = {
    Rhythm.SINUS: "Sinus",
    Rhythm.SINUS_BRADY: "Brady",
    Rhythm.SINUS_TACHY: "Tachy",
    Rhythm.SINUS_ARRHYTHMIA: "Sinus arr.",
    Rhythm.AFIB: "AF",
    Rhythm.AFLUTTER: "Flutter",
    Rhythm.SVT: "SVT",
    Rhythm.VT: "VT",
    Rhythm.VF: "VF",
    Rhythm.UNKNOWN: "No signal",
    Rhythm.WENCKEBACH: "Wenckebach",
    Rhythm.AV_BLOCK_2: "2° block",
    Rhythm.AV_BLOCK_3: "3° block",
    Rhythm.JUNCTIONAL: "Junctional",
    Rhythm.IVR: "IVR",
    Rhythm.ECTOPIC_ATRIAL: "Ectopic atrial",
    Rhythm.BIGEMINY: "Bigeminy",
    Rhythm.TRIGEMINY: "Trigeminy",
    Rhythm.UNDETERMINED: "Undetermined",
}
_ECTOPY_PX, _BAND_PX, _TIMES_PX, _FONT_PX = 20, 16, 16, 11
_MIN_STEP_PX, _BAR_COUNT, _MIN_TICK_SPACING_PX = 2, 60, 70
_TICKS_S = (60, 120, 300, 600, 900, 1800, 3600, 7200, 14_400, 21_600, 43_200, 86_400, 172_800, 604_800)


def get_parameter_columns(trend: Trend, parameter: str) -> tuple[FloatArray, FloatArray, FloatArray]:
    """Return the minimum, mean and maximum of a key of `PARAMETERS`. Only the rate has extremes."""
    if parameter == "HR":
        return trend.min_bpm, trend.mean_bpm, trend.max_bpm
    values = {"PR": trend.pr_ms, "QRS": trend.qrs_ms, "QTc": trend.qtc_ms, "ST": trend.st_mv}[parameter]
    return values, values, values


@dataclass(frozen=True, eq=False)
class TrendPlot:
    """A plot from the origin to (`width`, `height`). `start_s` and `marker_times_s` are POSIX timestamps."""

    trend: Trend
    start_s: float
    span_s: float
    width: float
    height: float
    limits: AlarmLimits
    marker_times_s: Sequence[float]
    parameter: str = "HR"

    @property
    def step_s(self) -> float:
        """The duration of one drawn step: a multiple of the trend's, and at least `_MIN_STEP_PX` wide."""
        return TREND_STEP_S * math.ceil(_MIN_STEP_PX / self._px_per_s / TREND_STEP_S)

    @property
    def _px_per_s(self) -> float:
        return (self.width - AXIS_PX) / self.span_s

    def map_x_to_time(self, x: float) -> float:
        return self.start_s + (x - AXIS_PX) / self._px_per_s

    def draw(self, painter: QPainter, colors: Theme) -> None:
        steps = self.trend.aggregate_rows(self.start_s, self.step_s)
        band = QRectF(AXIS_PX, self.height - _TIMES_PX - _BAND_PX, self.width - AXIS_PX, _BAND_PX)
        ectopy = QRectF(AXIS_PX, band.top() - _ECTOPY_PX - 3, band.width(), _ECTOPY_PX)
        self._draw_times(painter, colors, band.bottom())
        for time_s in self.marker_times_s:
            if time_s >= self.start_s:
                x = AXIS_PX + (time_s - self.start_s) * self._px_per_s
                painter.fillRect(QRectF(x, 0, 1, band.top()), apply_alpha(colors.accent, 0.6))
                painter.fillRect(QRectF(x, 0, 6, 5), QColor(colors.accent))
        self._draw_values(painter, colors, steps, ectopy.top() - 3)
        self._draw_ectopy(painter, colors, ectopy)
        self._draw_rhythm(painter, colors, steps, band)

    def _map_times_to_x(self, times_s: FloatArray) -> FloatArray:
        return np.minimum(AXIS_PX + (times_s - self.start_s) * self._px_per_s, self.width)

    def _draw_times(self, painter: QPainter, colors: Theme, top: float) -> None:
        tick_s = next((tick for tick in _TICKS_S if tick * self._px_per_s >= _MIN_TICK_SPACING_PX), _TICKS_S[-1])
        midnight_s = datetime.fromtimestamp(self.start_s).replace(hour=0, minute=0, second=0, microsecond=0).timestamp()
        times_s = np.arange(self.start_s + (midnight_s - self.start_s) % tick_s, self.start_s + self.span_s, tick_s)
        time_format = "%a %d" if tick_s >= 86_400 else "%a %H:%M" if self.span_s > 86_400 else "%H:%M"
        for time_s, x in zip(times_s.tolist(), self._map_times_to_x(times_s).tolist(), strict=True):
            painter.fillRect(QRectF(x, 0, 0.6, top), QColor(colors.border))
            if x < self.width - 16:
                text = f"{datetime.fromtimestamp(round(time_s)):{time_format}}"
                draw_text(painter, QRectF(x - 40, top, 80, _TIMES_PX), text, colors.muted, _FONT_PX, CENTER)

    def _draw_values(self, painter: QPainter, colors: Theme, steps: Trend, height: float) -> None:
        minimum, mean, maximum = get_parameter_columns(steps, self.parameter)
        is_known, is_rate = np.isfinite(mean), self.parameter == "HR"
        draw_text(painter, QRectF(0, 0, AXIS_PX, height), self.parameter, colors.muted, _FONT_PX)
        if not is_known.any():
            draw_text(
                painter, QRectF(AXIS_PX, 0, self.width - AXIS_PX, height), "Not measured", colors.muted, 12, CENTER
            )
            return
        unit = 0.1 if self.parameter == "ST" else 20
        lines = [unit * math.floor(np.nanmin(minimum) / unit), unit * (math.floor(np.nanmax(maximum) / unit) + 1)]
        if is_rate:
            lines = [self.limits.brady_bpm, self.limits.tachy_bpm, *([0] if np.nanmin(minimum) < 10 else [])]
        low, high = min(np.nanmin(minimum), *lines), max(np.nanmax(maximum), *lines)
        px_per_unit = (height - 12) / (high - low)
        for value in lines:
            y = float(6 + (high - value) * px_per_unit)
            painter.setPen(QPen(QColor(colors.faint), 1, Qt.PenStyle.DotLine))
            painter.drawLine(QLineF(AXIS_PX, y, self.width, y))
            draw_text(painter, QRectF(0, y - 6, AXIS_PX - 5, 12), f"{value:zg}", colors.muted, _FONT_PX, RIGHT)
        times_s = steps.timestamp_s[is_known]
        xs = [self._map_times_to_x(times_s + offset_s).tolist() for offset_s in (0, self.step_s)]
        ys = [(6 + (high - values[is_known]) * px_per_unit).tolist() for values in (maximum, mean, minimum)]
        color, ranges, means, previous = colors.good if colors.dark else colors.accent, [], [], (-1.0, 0.0)
        for left, right, top, middle, bottom in zip(*xs, *ys, strict=True):
            ranges.append(QRectF(left, top, right - left, bottom - top))
            means.append(QLineF(left, middle, right, middle))
            if abs(previous[0] - left) < 0.5:
                means.append(QLineF(left, previous[1], left, middle))
            previous = right, middle
        painter.setPen(Qt.PenStyle.NoPen)
        painter.setBrush(apply_alpha(color, 0.35))
        painter.drawRects(ranges)
        painter.setPen(QPen(QColor(color), 1.4))
        painter.drawLines(means)

    def _draw_ectopy(self, painter: QPainter, colors: Theme, rect: QRectF) -> None:
        bars = ((self.trend.timestamp_s - self.start_s) * _BAR_COUNT // self.span_s).clip(0, _BAR_COUNT - 1).astype(int)
        pvcs, apcs = (np.bincount(bars, counts, _BAR_COUNT) for counts in (self.trend.pvc_count, self.trend.apc_count))
        unit, width = rect.height() / max((pvcs + apcs).max(), 4), rect.width() / _BAR_COUNT
        for bar, (pvc, apc) in enumerate(zip(pvcs.tolist(), apcs.tolist(), strict=True)):
            left, top = rect.left() + bar * width, rect.bottom() - pvc * unit
            if pvc:
                painter.fillRect(QRectF(left, top, width - 2, pvc * unit), QColor(colors.get_beat_color(Beat.PVC)))
            if apc:
                narrow = QRectF(left + width / 4, top - apc * unit, width / 2 - 2, apc * unit)
                painter.fillRect(narrow, QColor(colors.get_beat_color(Beat.APC)))
        for left, text, kind in (0, "V■", Beat.PVC), (25, "S▮", Beat.APC):
            draw_text(painter, QRectF(left, rect.top(), 26, rect.height()), text, colors.get_beat_color(kind), _FONT_PX)

    def _draw_rhythm(self, painter: QPainter, colors: Theme, steps: Trend, rect: QRectF) -> None:
        draw_text(painter, QRectF(0, rect.top(), AXIS_PX, rect.height()), "Rhythm", colors.muted, _FONT_PX)
        painter.fillRect(rect, QColor(colors.raised))
        is_gap = np.diff(steps.timestamp_s, prepend=-np.inf) > 1.5 * self.step_s
        starts = np.flatnonzero(is_gap | (np.diff(steps.rhythm, prepend=-1) != 0))
        lefts = self._map_times_to_x(steps.timestamp_s[starts]).tolist()
        rights = self._map_times_to_x(steps.timestamp_s[np.roll(starts, -1) - 1] + self.step_s).tolist()
        runs = zip(lefts, rights, map(Rhythm, steps.rhythm[starts].astype(int)), strict=True)
        painter.setFont(get_font(_FONT_PX))
        # Critical rhythms are drawn last, so that even brief episodes are never covered.
        for left, right, rhythm in sorted(runs, key=lambda run: run[2] in CRITICAL_RHYTHMS):
            if rhythm == Rhythm.UNKNOWN:
                continue
            box = QRectF(left, rect.top(), max(right - left, _MIN_STEP_PX), rect.height())
            painter.fillRect(box, QColor(colors.get_rhythm_color(rhythm)))
            names = (RHYTHM_NAMES[rhythm], RHYTHM_ABBREVIATIONS.get(rhythm, "")) if box.width() > 18 else ()
            for name in [name for name in names if painter.fontMetrics().horizontalAdvance(name) < box.width() - 5][:1]:
                draw_text(painter, box.adjusted(3, 0, 0, 0), name, colors.on_accent, _FONT_PX)
