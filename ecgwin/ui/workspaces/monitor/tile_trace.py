"""The sweep of one tile in the overview. Its gain fits the tile, so it is not to scale."""

import math
from dataclasses import replace

import numpy as np
from PySide6.QtCore import QRect, QRectF, Qt
from PySide6.QtGui import QColor, QPainter, QPaintEvent, QPixmap, QResizeEvent
from PySide6.QtWidgets import QWidget

from ecgwin.dsp.display_filters import DisplayFilters
from ecgwin.monitoring.signal_buffer import SignalBuffer
from ecgwin.ui import theme
from ecgwin.ui.widgets.display_settings import DEFAULT_GAIN, DisplaySettings
from ecgwin.ui.widgets.paper import Paper
from ecgwin.ui.workspaces.monitor.sweep import CURSOR_PX, SweepHead, draw_trace_message

_GAP_PX = 26
_MAX_RENDER_PX = 160
"""A new gain is drawn over several frames, since a whole trace takes half a frame's time."""
_TRACE_MM = 0.33
_FILL_FRACTION = 0.8
_AUTOSCALE_INTERVAL_S, _AUTOSCALE_WINDOW_S = 2.0, 4.0


class TileTrace(QWidget):
    """New samples are drawn into a pixmap a little ahead of the head, so that a frame only copies pixels."""

    def __init__(self, px_per_mm: float, parent: QWidget) -> None:
        super().__init__(parent)
        self.head = SweepHead(min_glide_s=0.25)
        self.message = ""
        self._view = DisplaySettings(px_per_mm, filters=DisplayFilters(wander=True))
        self._px_per_s = px_per_mm * self._view.mm_per_s
        self._signal_buffer: SignalBuffer | None = None
        self._paper: Paper | None = None
        self._pixmap = QPixmap()
        self._head_px = self._rendered_px = 0
        """Positions in pixels since time zero, before wrapping."""
        self._fitted_s = 0.0
        self.setAttribute(Qt.WidgetAttribute.WA_OpaquePaintEvent)
        self.setAttribute(Qt.WidgetAttribute.WA_TransparentForMouseEvents)

    def show_signal(self, signal_buffer: SignalBuffer | None, message: str) -> None:
        if signal_buffer is not self._signal_buffer:
            self._signal_buffer, self._paper, self._head_px = signal_buffer, None, 0
            self.head.reset()
            self._clear_pixmap()
        if message != self.message:
            self.message = message
            self.update()

    def update_frame(self, now_s: float) -> None:
        if not (signal_buffer := self._signal_buffer):
            return
        previous_px, head_px = self._head_px, int(self.head.advance(signal_buffer.end_s, now_s) * self._px_per_s)
        self._head_px, width = head_px, self.width()
        if self.head.time_s - self._fitted_s >= _AUTOSCALE_INTERVAL_S or not self._paper:
            self._update_autoscale(signal_buffer)
        if head_px > self._rendered_px:
            end_px = min(int(signal_buffer.end_s * self._px_per_s), head_px + _GAP_PX)
            start_px, max_px = max(self._rendered_px, end_px - width), _MAX_RENDER_PX + max(head_px - previous_px, 0)
            self._render_columns(signal_buffer, start_px, min(end_px, start_px + max_px))
            if start_px < previous_px:
                self.update()
        if head_px != previous_px:
            left, extent = previous_px % width, min(head_px - previous_px + _GAP_PX, width)
            self.update(left, 0, extent, self.height())
            if left + extent > width:
                self.update(0, 0, left + extent - width, self.height())

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._paper = None
        self._clear_pixmap()

    def paintEvent(self, event: QPaintEvent) -> None:
        colors, width, height = theme.get_current(), self.width(), self.height()
        with QPainter(self) as painter:
            painter.drawPixmap(0, 0, self._pixmap)
            if self._signal_buffer:
                x, background = self._head_px % width, QColor(colors.paper)
                painter.fillRect(x, 0, _GAP_PX, height, background)
                if x + _GAP_PX > width:
                    painter.fillRect(x - width, 0, _GAP_PX, height, background)
                painter.fillRect(x + 2, 0, CURSOR_PX, height, QColor(colors.faint))
            if self.message:
                draw_trace_message(painter, QRectF(self.rect()), self.message, 12)

    def _clear_pixmap(self) -> None:
        self._pixmap = QPixmap(self.size() * self.devicePixelRatioF())
        self._pixmap.setDevicePixelRatio(self.devicePixelRatioF())
        self._pixmap.fill(QColor(theme.get_current().paper))
        self._rendered_px = 0
        self.update()

    def _render_columns(self, signal_buffer: SignalBuffer, start_px: int, end_px: int) -> None:
        colors, width, lead = theme.get_current(), self.width(), signal_buffer.get_lead()
        self._rendered_px = end_px
        start_s, end_s = (start_px - 3) / self._px_per_s, (end_px + 3) / self._px_per_s
        samples, first_s = self._view.filter_segment(lead, start_s, end_s, live=True)
        with QPainter(self._pixmap) as painter:
            for page_px in range(start_px - start_px % width, end_px, width):
                columns = QRect(start_px - page_px, 0, end_px - start_px, self.height())
                painter.setClipRect(columns)
                painter.fillRect(columns, QColor(colors.paper))
                if self._paper:
                    paper = replace(self._paper, start_s=page_px / self._px_per_s)
                    paper.draw_trace(painter, samples, lead.rate_hz, first_s, colors.trace, _TRACE_MM)

    def _update_autoscale(self, signal_buffer: SignalBuffer) -> None:
        """Change the gain only when the trace is clearly too large, or too small and has beats."""
        end_s, paper = signal_buffer.end_s, self._paper
        self._fitted_s = self.head.time_s
        samples, _ = self._view.filter_segment(signal_buffer.get_lead(), end_s - _AUTOSCALE_WINDOW_S, end_s, live=True)
        if not len(samples := samples[np.isfinite(samples)]):
            return
        low, high = float(samples.min()), float(samples.max())
        gain = _FILL_FRACTION * self.height() / self._view.px_per_mm / max(high - low, 1e-9)
        gain = min(gain, DEFAULT_GAIN if signal_buffer.stream_info.calibrated else math.inf)
        if paper:
            # Enlarging a flat line would make its noise look like fibrillation.
            has_beats = len(signal_buffer.get_beats(end_s - _AUTOSCALE_WINDOW_S + 0.5, end_s)) >= 2
            is_clipped = paper.map_mv_to_y(high) < -2 or paper.map_mv_to_y(low) > self.height() + 2
            if not (gain > 1.7 * paper.mm_per_mv and has_beats):
                if not is_clipped:
                    return
                gain = min(gain, paper.mm_per_mv)
        self._paper = replace(self._view.create_paper(QRectF(self.rect())), mm_per_mv=gain, center_mv=(low + high) / 2)
        self._rendered_px = 0
