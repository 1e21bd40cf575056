"""The live ECG trace, drawn as a sweep display."""

import math
import time
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from PySide6.QtCore import QRectF, Qt, QTimer, Signal
from PySide6.QtGui import (
    QColor,
    QHideEvent,
    QMouseEvent,
    QPainter,
    QPaintEvent,
    QPixmap,
    QResizeEvent,
    QShowEvent,
)
from PySide6.QtWidgets import QWidget

from ecgwin.monitoring.signal_buffer import SignalBuffer
from ecgwin.ui import theme
from ecgwin.ui.widgets.display_settings import MARKER_WIDTH_PX, DisplaySettings, draw_marker
from ecgwin.ui.widgets.paper import Paper
from ecgwin.ui.widgets.text import CENTER, draw_rounded_rect, draw_text, measure_text_px

FRAME_MS = 16
ROW_MM = 35
ERASE_GAP_MM = 6
CURSOR_PX = 2
_GLIDE_S = 0.06
_GLIDE_PER_BURST, _MAX_BURST_S, _MAX_LAG_S = 1.5, 1.0, 3.0
_OLD_TRACE_ALPHA = 0.4
_AUTOSCALE_INTERVAL_S, _AUTOSCALE_WINDOW_S = 0.5, 5.0
_LABEL_PX = 10


class SweepHead:
    """The time up to which a sweep is drawn. Samples arrive in bursts, so it lags behind them to move evenly."""

    def __init__(self, min_glide_s: float) -> None:
        self._min_glide_s = min_glide_s
        self.reset()

    def reset(self) -> None:
        self.time_s = self._end_s = self._burst_s = self._advanced_at_s = 0.0

    def advance(self, end_s: float, now_s: float) -> float:
        if 0 < (burst_s := end_s - self._end_s) < _MAX_BURST_S:
            self._burst_s += 0.1 * (burst_s - self._burst_s)
        glide_s = max(self._min_glide_s, _GLIDE_PER_BURST * self._burst_s)
        lag_s, elapsed_s = end_s - self.time_s, now_s - self._advanced_at_s
        self.time_s += lag_s * (1 if lag_s > _MAX_LAG_S else min(elapsed_s / glide_s, 1))
        self._end_s, self._advanced_at_s = end_s, now_s
        return self.time_s


def draw_trace_message(painter: QPainter, rect: QRectF, text: str, font_px: int) -> None:
    """Draw the reason for a blank or unmonitored trace in the middle of `rect`."""
    colors = theme.get_current()
    box = QRectF(0, 0, measure_text_px(text, font_px, bold=True) + 2 * font_px, 2 * font_px)
    box.moveCenter(rect.center())
    draw_rounded_rect(painter, box, colors.raised, font_px / 2)
    draw_text(painter, box, text, colors.text, font_px, CENTER, bold=True)


class SweepWidget(QWidget):
    """Draws the signal buffer up to `head_s`. Each frame repaints only the region that changed."""

    clicked = Signal()

    def __init__(self, view: DisplaySettings) -> None:
        super().__init__()
        self.head_s, self.message = 0.0, ""
        self._head = SweepHead(_GLIDE_S)
        self._view = view
        self._signal_buffer: SignalBuffer | None = None
        self._fitted_paper: Paper | None = None
        self._grid: QPixmap | None = None
        self._labeled_s = self._fitted_s = 0.0
        self.frame_timer = QTimer(self, interval=FRAME_MS, timerType=Qt.TimerType.PreciseTimer)
        self.frame_timer.timeout.connect(self.update_frame)
        self.setAttribute(Qt.WidgetAttribute.WA_OpaquePaintEvent)
        self.setMinimumSize(300, 100)
        self.setAccessibleName("Live ECG")

    def set_signal_buffer(self, signal_buffer: SignalBuffer | None) -> None:
        self._signal_buffer, self._fitted_paper = signal_buffer, None
        self.head_s = self._labeled_s = self._fitted_s = 0.0
        self._head.reset()
        self.invalidate_grid()

    def set_message(self, message: str) -> None:
        if message != self.message:
            self.message = message
            self.update()

    def set_view(self, view: DisplaySettings) -> None:
        previous_view, self._view = self._view, view
        if self._fitted_paper and view.filters.wander == previous_view.filters.wander:
            self._fitted_paper = replace(
                self._fitted_paper, mm_per_mv=self._fitted_paper.mm_per_mv * view.mm_per_mv / previous_view.mm_per_mv
            )
        else:
            self._fitted_paper = None
            self._update_autoscale()
        self.invalidate_grid()

    def invalidate_grid(self) -> None:
        self._grid = None
        self.update()

    def update_frame(self) -> None:
        if not (signal_buffer := self._signal_buffer):
            return
        previous_head_s, self.head_s = self.head_s, self._head.advance(signal_buffer.end_s, time.perf_counter())
        if self.head_s - previous_head_s < 1e-4:
            return
        if (
            len(rows := self._compute_rows()) > 1
            and self.head_s // (row_s := rows[0].duration_s) > previous_head_s // row_s
        ):
            self._invalidate_range((self.head_s // row_s - 2) * row_s, (self.head_s // row_s - 1) * row_s - 1e-6)
        self._invalidate_range(previous_head_s, self.head_s + ERASE_GAP_MM / self._view.mm_per_s)
        new_beat_times_s = signal_buffer.get_beats(
            max(self._labeled_s, self.head_s - self._compute_page_duration_s()), self.head_s
        ).time_s
        if len(new_beat_times_s):
            self._invalidate_range(new_beat_times_s[0], new_beat_times_s[-1])
            self._labeled_s = float(new_beat_times_s[-1]) + 1e-3
        if self._fitted_paper is None or self.head_s - self._fitted_s >= _AUTOSCALE_INTERVAL_S:
            self._update_autoscale()

    def paintEvent(self, event: QPaintEvent) -> None:
        if self._grid is None or self._grid.devicePixelRatio() != self.devicePixelRatioF():
            self._grid = self._render_grid()
        with QPainter(self) as painter:
            painter.drawPixmap(0, 0, self._grid)
            if self._signal_buffer is None:
                return
            for paper, from_s, to_s in self._iter_visible_segments():
                exposed = event.region().intersected(_compute_segment_rect(paper, from_s, to_s).toAlignedRect())
                if not exposed.isEmpty():
                    self._draw_segment(painter, self._signal_buffer, paper, QRectF(exposed.boundingRect()), to_s)
            painter.setClipping(False)
            # The last segment ends at the head.
            x = round(paper.map_time_to_x(self.head_s)) + 2
            painter.fillRect(
                QRectF(x, paper.rect.top(), CURSOR_PX, paper.rect.height()), QColor(theme.get_current().text)
            )
            if self.message:
                draw_trace_message(painter, QRectF(self.rect()), self.message, 20)

    def showEvent(self, event: QShowEvent) -> None:
        self.update_frame()
        self.frame_timer.start()

    def hideEvent(self, event: QHideEvent) -> None:
        self.frame_timer.stop()

    def resizeEvent(self, event: QResizeEvent) -> None:
        if self._fitted_paper and self._signal_buffer and not self._signal_buffer.stream_info.calibrated:
            height_ratio = self._compute_rows()[0].rect.height() / self._fitted_paper.rect.height()
            self._fitted_paper = replace(self._compute_rows()[0], mm_per_mv=self._fitted_paper.mm_per_mv * height_ratio)
        self.invalidate_grid()

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self.clicked.emit()

    def _compute_rows(self) -> list[Paper]:
        """Return the rows of one page of the sweep, which starts at time zero."""
        view, fitted_paper = self._view, self._fitted_paper
        count = max(int(self.height() / view.px_per_mm / ROW_MM), 1)
        width, height = self.width() - view.gutter_px, self.height() / count
        row_s = width / view.px_per_mm / view.mm_per_s
        scale = (fitted_paper.mm_per_mv, fitted_paper.center_mv) if fitted_paper else (view.mm_per_mv, 0.0)
        rects = (QRectF(view.gutter_px, index * height, width, height) for index in range(count))
        return [
            Paper(rect, row_index * row_s, view.px_per_mm, view.mm_per_s, *scale)
            for row_index, rect in enumerate(rects)
        ]

    def _compute_page_duration_s(self) -> float:
        return self._compute_rows()[-1].end_s

    def _split_into_rows(self, from_s: float, to_s: float) -> Iterator[tuple[Paper, float, float]]:
        """Split a time range at row boundaries, and yield each segment with its row."""
        rows = self._compute_rows()
        row_s = rows[0].duration_s
        for index in range(math.floor(from_s / row_s), math.floor(to_s / row_s) + 1):
            paper = replace(rows[index % len(rows)], start_s=index * row_s)
            yield paper, max(from_s, paper.start_s), min(to_s, paper.end_s)

    def _iter_visible_segments(self) -> Iterator[tuple[Paper, float, float]]:
        oldest_s = self.head_s - self._compute_page_duration_s() + ERASE_GAP_MM / self._view.mm_per_s
        return self._split_into_rows(max(oldest_s, 0), self.head_s)

    def _invalidate_range(self, from_s: float, to_s: float) -> None:
        for paper, start_s, end_s in self._split_into_rows(max(from_s, to_s - self._compute_page_duration_s()), to_s):
            self.update(
                _compute_segment_rect(paper, start_s, end_s).adjusted(-_LABEL_PX, 0, _LABEL_PX, 0).toAlignedRect()
            )

    def _draw_segment(
        self, painter: QPainter, signal_buffer: SignalBuffer, paper: Paper, exposed: QRectF, to_s: float
    ) -> None:
        colors, lead = theme.get_current(), signal_buffer.get_lead()
        start_s = paper.map_x_to_time(exposed.left() - _LABEL_PX) - 1 / lead.rate_hz
        end_s = paper.map_x_to_time(exposed.right() + _LABEL_PX) + 2 / lead.rate_hz
        samples, first_s = self._view.filter_segment(lead, start_s, end_s, live=True)
        beats = signal_buffer.get_beats(start_s, min(end_s, to_s))
        painter.setClipRect(exposed)
        # Rows before the previous one are dimmed, so that old signal is not mistaken for the present.
        is_old = self.head_s - paper.end_s >= paper.duration_s
        color = _blend_colors(colors.trace, colors.paper, _OLD_TRACE_ALPHA) if is_old else colors.trace
        paper.draw_trace(painter, samples, lead.rate_hz, first_s, color)
        paper.draw_beats(painter, beats.time_s, beats.kind, colors)
        for mark in signal_buffer.get_markers():
            if start_s - MARKER_WIDTH_PX / paper.px_per_s <= mark.time_s <= end_s:
                draw_marker(painter, paper, mark.time_s, mark.text, colors.accent)

    def _render_grid(self) -> QPixmap:
        colors, ratio = theme.get_current(), self.devicePixelRatioF()
        grid = QPixmap(self.size() * ratio)
        grid.setDevicePixelRatio(ratio)
        with QPainter(grid) as painter:
            self._view.create_paper(QRectF(self.rect())).draw_grid(painter, colors)
            if self._signal_buffer and self._signal_buffer.stream_info.calibrated:
                for row_paper in self._compute_rows():
                    gutter = row_paper.rect.adjusted(-self._view.gutter_px, 0, 0, 0)
                    self._view.create_paper(gutter).draw_calibration(painter, colors.muted)
        return grid

    def _update_autoscale(self) -> None:
        """Keep the trace visible, changing its offset or gain only when it is clearly out of range."""
        signal_buffer, fitted_paper = self._signal_buffer, self._fitted_paper
        if signal_buffer is None:
            return
        self._fitted_s = self.head_s
        samples, _ = self._view.filter_segment(
            signal_buffer.get_lead(), self.head_s - _AUTOSCALE_WINDOW_S, self.head_s, live=True
        )
        if np.isnan(samples).all():
            return
        row = self._view.create_paper(self._compute_rows()[0].rect)
        target_paper = self._view.fit_paper(row, samples, signal_buffer.stream_info.calibrated)
        if fitted_paper:
            # Enlarging a flat line would make its noise look like fibrillation.
            has_beats = len(signal_buffer.get_beats(self.head_s - _AUTOSCALE_WINDOW_S + 0.5, self.head_s)) >= 2
            gain_ratio = target_paper.mm_per_mv / fitted_paper.mm_per_mv
            if gain_ratio > 0.7 and not (gain_ratio > 1.6 and has_beats):
                target_paper = replace(target_paper, mm_per_mv=fitted_paper.mm_per_mv)
                if (
                    abs(target_paper.center_mv - fitted_paper.center_mv) * target_paper.px_per_mv
                    < row.rect.height() / 6
                ):
                    return
        self._fitted_paper = target_paper
        self.update()


def _blend_colors(color: str, background: str, alpha: float) -> QColor:
    """Return an opaque mix. A translucent pen would show the joints between polylines."""
    first, second = QColor(color), QColor(background)
    channels = ((first.red(), second.red()), (first.green(), second.green()), (first.blue(), second.blue()))
    red, green, blue = (round(alpha * value + (1 - alpha) * other) for value, other in channels)
    return QColor(red, green, blue)


def _compute_segment_rect(paper: Paper, from_s: float, to_s: float) -> QRectF:
    return QRectF(paper.map_time_to_x(from_s), paper.rect.top(), (to_s - from_s) * paper.px_per_s, paper.rect.height())
