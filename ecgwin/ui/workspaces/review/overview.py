"""An overview of the whole recording: rate, rhythm, ectopy, alarms, markers, symptoms and unreadable segments."""

import numpy as np
from PySide6.QtCore import QEvent, QLineF, QPointF, QRectF, Qt, Signal
from PySide6.QtGui import QColor, QHelpEvent, QMouseEvent, QPainter, QPaintEvent, QPen, QPixmap, QWheelEvent
from PySide6.QtWidgets import QWidget

from ecgwin.core.array_types import FloatArray
from ecgwin.core.formatting import RHYTHM_NAMES
from ecgwin.core.labels import SINUS_RHYTHMS, Beat, Priority, Rhythm
from ecgwin.dsp.time_ranges import compute_coverage_s
from ecgwin.review.events import EventType
from ecgwin.ui import theme
from ecgwin.ui.widgets.basics import escape_tooltip
from ecgwin.ui.widgets.chart import CENTERED, RIGHT, compute_ticks
from ecgwin.ui.widgets.raster import Raster, connect_column_ranges
from ecgwin.ui.workspaces.review.controller import ReviewController
from ecgwin.ui.workspaces.review.selection import BeatSelection
from ecgwin.ui.workspaces.review.time_plot import compute_time_ticks

GUTTER, MARGIN, AXIS = 62, 6, 15
LANES = {"Rhythm": 13, "V": 12, "S": 12, "Alarms": 11}
MIN_SPAN_S = 30.0
# Drawn in this order over each pixel's dominant rhythm, so that even the briefest episode is visible.
_PRIORITY_RHYTHMS = (
    Rhythm.AFLUTTER, Rhythm.AFIB, Rhythm.SVT, Rhythm.IVR, Rhythm.WENCKEBACH, Rhythm.AV_BLOCK_2, Rhythm.AV_BLOCK_3,
    Rhythm.VT, Rhythm.VF, Rhythm.ASYSTOLE,
)  # fmt: skip


class Overview(QWidget):
    time_clicked = Signal(float)

    def __init__(self, controller: ReviewController, selection: BeatSelection) -> None:
        super().__init__()
        self._controller, self._selection = controller, selection
        self.start_s, self.span_s = 0.0, max(controller.snapshot.reading.duration_s, 1e-3)
        self._strip_range_s = (0.0, 0.0)
        self._cached_pixmap = QPixmap()
        self._cached_state: object = None
        self.setMinimumHeight(112)
        self.setAccessibleName("Overview of the recording")
        controller.snapshot_changed.connect(self.update)
        selection.changed.connect(self.update)

    def show_span(self, start_s: float, end_s: float) -> None:
        """Highlight the strip's time range, and scroll to keep it visible."""
        self._strip_range_s = start_s, end_s
        if end_s < self.start_s or start_s > self.start_s + self.span_s:
            self._set_view(start_s - self.span_s / 2, self.span_s)
        self.update()

    def zoom_by(self, factor: float, anchor_s: float | None = None) -> None:
        anchor_s = sum(self._strip_range_s) / 2 if anchor_s is None else anchor_s
        span_s = max(self.span_s * factor, MIN_SPAN_S)
        self._set_view(anchor_s - (anchor_s - self.start_s) * span_s / self.span_s, span_s)

    def _set_view(self, start_s: float, span_s: float) -> None:
        duration_s = max(self._controller.snapshot.reading.duration_s, 1e-3)
        self.span_s = min(span_s, duration_s)
        self.start_s = min(max(start_s, 0), duration_s - self.span_s)
        self.update()

    @property
    def _plot_rect(self) -> QRectF:
        return QRectF(self.rect()).adjusted(GUTTER, 2, -MARGIN, -AXIS)

    def _map_time_to_x(self, time_s: float) -> float:
        return GUTTER + (time_s - self.start_s) / self.span_s * self._plot_rect.width()

    def _map_x_to_time(self, x: float) -> float:
        return self.start_s + (x - GUTTER) / self._plot_rect.width() * self.span_s

    def event(self, event: QEvent) -> bool:
        if isinstance(event, QHelpEvent):
            time_s = max(self._map_x_to_time(event.x()), 0)
            rhythm_name = self._controller.snapshot.get_rhythm_name(time_s)
            description = f"{self._controller.format_time(time_s, with_day=True)}  ·  {rhythm_name}"
            self.setToolTip(
                escape_tooltip(f"{description}\nClick to go there, Shift-drag to select a segment, and scroll to zoom.")
            )
        return super().event(event)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self._pressed_s = self._map_x_to_time(event.position().x())
        self.mouseMoveEvent(event)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        time_s = self._map_x_to_time(event.position().x())
        if event.modifiers() & Qt.KeyboardModifier.ShiftModifier:
            self._selection.select_segment(self._pressed_s, time_s, reveal=True)
        else:
            self.time_clicked.emit(time_s)

    def wheelEvent(self, event: QWheelEvent) -> None:
        wheel_delta = event.angleDelta()
        self._set_view(self.start_s - wheel_delta.x() / 1200 * self.span_s, self.span_s)
        self.zoom_by(0.7 ** (wheel_delta.y() / 120), self._map_x_to_time(event.position().x()))

    def paintEvent(self, event: QPaintEvent) -> None:
        colors, plot, pixel_ratio = theme.get_current(), self._plot_rect, self.devicePixelRatioF()
        state = (self._controller.snapshot, self.start_s, self.span_s, self.size(), pixel_ratio, colors)
        if state != self._cached_state:
            self._cached_pixmap, self._cached_state = QPixmap(self.size() * pixel_ratio), state
            self._cached_pixmap.setDevicePixelRatio(pixel_ratio)
            self._cached_pixmap.fill(QColor(colors.surface))
            with QPainter(self._cached_pixmap) as painter:
                self._draw_overview(painter, colors)
        with QPainter(self) as painter:
            painter.drawPixmap(0, 0, self._cached_pixmap)
            painter.setClipRect(plot.adjusted(-1, -1, 1, 1))
            if segment := self._selection.segment:
                painter.fillRect(self._compute_range_rect(*sorted(segment)), theme.apply_alpha(colors.accent, 0.25))
            painter.setPen(QPen(QColor(colors.accent), 1))
            painter.setBrush(theme.apply_alpha(colors.accent, 0.15))
            painter.drawRect(self._compute_range_rect(*self._strip_range_s))

    def _compute_range_rect(self, start_s: float, end_s: float) -> QRectF:
        left, right = max(self._map_time_to_x(start_s), 0), min(self._map_time_to_x(end_s), self.width())
        return QRectF(left - 1, self._plot_rect.top(), max(right - left, 0) + 2, self._plot_rect.height())

    def _draw_overview(self, painter: QPainter, colors: theme.Theme) -> None:
        plot = self._plot_rect
        raster = Raster(plot.size(), self.devicePixelRatioF())
        edges_s = np.linspace(self.start_s, self.start_s + self.span_s, raster.columns + 1)
        rate_height = bottom = plot.height() - sum(LANES.values()) - 2
        lanes = {}
        painter.setFont(theme.get_font(10))
        painter.setPen(QColor(colors.muted))
        for name, height in LANES.items():
            top, bottom = bottom + 2, bottom + height
            lanes[name] = top, bottom
            painter.drawText(QPointF(MARGIN, plot.top() + bottom), name)
            painter.fillRect(QRectF(GUTTER, plot.top() + top, plot.width(), height - 1), QColor(colors.raised))
        painter.drawText(QPointF(MARGIN, plot.top() + 10), "Rate")
        self._draw_time_axis(painter, colors)
        self._fill_rate(painter, raster, edges_s, rate_height, colors)
        self._fill_rhythm(raster, edges_s, lanes["Rhythm"], colors)
        for name, kind in (("V", Beat.PVC), ("S", Beat.APC)):
            counts = np.diff(np.searchsorted(self._controller.snapshot.ectopic_times_s[kind], edges_s))
            top, bottom = lanes[name]
            heights = 2 + (bottom - top - 2) * counts / max(int(counts.max()), 1)
            raster.fill_columns(bottom - heights, bottom, raster.add_color(colors.get_beat_color(kind)) * (counts > 0))
        self._fill_alarms(raster, edges_s, lanes["Alarms"], colors)
        raster.draw_image(painter, plot.topLeft())
        self._draw_rhythm_names(painter, plot.top() + sum(lanes["Rhythm"]) / 2, colors)
        self._draw_marks(painter, edges_s, colors)

    def _fill_rate(
        self, painter: QPainter, raster: Raster, edges_s: FloatArray, height: float, colors: theme.Theme
    ) -> None:
        snapshot = self._controller.snapshot
        holter = snapshot.holter
        unreadable = compute_coverage_s(snapshot.holter.unreadable, edges_s) / (edges_s[1] - edges_s[0])
        for threshold, alpha in ((1e-6, 0.2), (0.5, 0.5)):
            raster.fill_columns(
                0, height, raster.add_color(theme.apply_alpha(colors.faint, alpha)) * (unreadable > threshold)
            )
        if not (holter.slowest and holter.fastest):
            return
        low, high = holter.slowest.rate_bpm - 8, holter.fastest.rate_bpm + 8

        def map_rate_to_y(rate_bpm: FloatArray) -> FloatArray:
            return (high - rate_bpm) / (high - low) * height

        for rate_bpm in compute_ticks(low + 4, high - 4, height / 12).tolist():
            tick_y = self._plot_rect.top() + float(map_rate_to_y(rate_bpm))
            painter.setPen(QColor(colors.muted))
            painter.drawText(QRectF(GUTTER - 4, tick_y, 0, 0), RIGHT, f"{rate_bpm:.0f}")
            painter.setPen(QColor(colors.raised))
            painter.drawLine(QLineF(GUTTER, tick_y, self._plot_rect.right(), tick_y))
        min_bpm, max_bpm = holter.rates.compute_range_bpm(edges_s)
        top, bottom = connect_column_ranges(map_rate_to_y(max_bpm), map_rate_to_y(min_bpm))
        raster.fill_columns(top - 0.3, bottom + 0.3, raster.add_color(colors.text))

    def _fill_rhythm(self, raster: Raster, edges_s: FloatArray, lane: tuple[float, float], colors: theme.Theme) -> None:
        coverage_s = {
            rhythm: compute_coverage_s(rows, edges_s)
            for rhythm, rows in self._controller.snapshot.holter.episode_ranges_s.items()
        }
        color_indices = {
            rhythm: raster.add_color(
                theme.apply_alpha(colors.get_rhythm_color(rhythm), 0.55 if rhythm in SINUS_RHYTHMS else 1)
            )
            for rhythm in coverage_s
        }
        color_index = np.array(list(color_indices.values()))[np.argmax(list(coverage_s.values()), axis=0)]
        for rhythm in _PRIORITY_RHYTHMS:
            color_index[coverage_s[rhythm] > 1e-6] = color_indices[rhythm]
        for rows in self._controller.snapshot.holter.custom_ranges_s.values():
            color_index[compute_coverage_s(rows, edges_s) > 1e-6] = raster.add_color(colors.accent)
        raster.fill_columns(*lane, color_index)

    def _fill_alarms(self, raster: Raster, edges_s: FloatArray, lane: tuple[float, float], colors: theme.Theme) -> None:
        """The higher the priority, the taller the bar."""
        top, bottom = lane
        for rank, priority in enumerate((Priority.TECHNICAL, Priority.MEDIUM, Priority.HIGH), 1):
            starts_s, ends_s = self._controller.snapshot.alarms.times_s[priority]
            sounding = np.searchsorted(starts_s, edges_s[1:]) > np.searchsorted(ends_s, edges_s[:-1])
            raster.fill_columns(
                bottom - (bottom - top) * rank / 3,
                bottom,
                raster.add_color(colors.get_priority_color(priority)) * sounding,
            )

    def _draw_rhythm_names(self, painter: QPainter, y: float, colors: theme.Theme) -> None:
        holter = self._controller.snapshot.holter
        ranges_s: list[tuple[Rhythm | str, FloatArray]] = [*holter.episode_ranges_s.items()]
        ranges_s += holter.custom_ranges_s.items()
        for rhythm, rows in ranges_s:
            name = rhythm if isinstance(rhythm, str) else RHYTHM_NAMES[rhythm]
            spans = (rows.clip(self.start_s, self.start_s + self.span_s) - self.start_s) / self.span_s
            spans = GUTTER + spans * self._plot_rect.width()
            has_space = spans[:, 1] - spans[:, 0] > painter.fontMetrics().horizontalAdvance(name) + 6
            painter.setPen(QColor(colors.text if rhythm in SINUS_RHYTHMS else colors.surface))
            for x in spans[has_space].mean(axis=1).tolist():
                painter.drawText(QRectF(x, y, 0, 0), CENTERED, name)

    def _draw_marks(self, painter: QPainter, edges_s: FloatArray, colors: theme.Theme) -> None:
        for event_type, symbol, color in (
            (EventType.MARK, "▼", colors.accent),
            (EventType.SYMPTOM, "◆", colors.warning),
        ):
            marks_s = np.sort([event.start_s for event in self._controller.snapshot.events[event_type]])
            painter.setPen(QColor(color))
            for time_s in edges_s[::6][:-1][np.diff(np.searchsorted(marks_s, edges_s[::6])) > 0].tolist():
                painter.drawText(
                    QRectF(self._map_time_to_x(time_s) + 3, self._plot_rect.top() + 4, 0, 0), CENTERED, symbol
                )

    def _draw_time_axis(self, painter: QPainter, colors: theme.Theme) -> None:
        plot = self._plot_rect
        for time_s, text in compute_time_ticks(self._controller, self.start_s, self.span_s, plot.width()).items():
            x = self._map_time_to_x(time_s)
            painter.setPen(QColor(colors.raised))
            painter.drawLine(QLineF(x, plot.top(), x, plot.bottom()))
            painter.setPen(QColor(colors.muted))
            if x < plot.right() - 24:
                painter.drawText(QRectF(x, plot.bottom() + AXIS / 2, 0, 0), CENTERED, text)
