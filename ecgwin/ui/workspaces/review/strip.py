"""The calibrated strip on which beats and P waves are selected, added and moved, and segments are measured."""

import math
from dataclasses import replace

import numpy as np
from PySide6.QtCore import QLineF, QPointF, QRectF, Qt, Signal
from PySide6.QtGui import QColor, QMouseEvent, QPainter, QPen, QResizeEvent
from PySide6.QtWidgets import QApplication

from ecgwin.core.array_types import FloatArray
from ecgwin.core.formatting import RHYTHM_NAMES
from ecgwin.core.labels import Rhythm
from ecgwin.core.recording import Lead
from ecgwin.review.corrections import resolve_marked_episodes
from ecgwin.review.events import EventType
from ecgwin.ui import theme
from ecgwin.ui.widgets.chart import CENTERED
from ecgwin.ui.widgets.display_settings import DisplaySettings, draw_marker
from ecgwin.ui.widgets.ecg_strip import EcgStrip
from ecgwin.ui.widgets.paper import Paper
from ecgwin.ui.widgets.text import CENTER, draw_text
from ecgwin.ui.workspaces.review.controller import ReviewController
from ecgwin.ui.workspaces.review.selection import BeatSelection

HEADER_PX, P_LANE_PX, FOOTER_PX = 24, 14, 16
"""The heights of the beat letters and the P-wave marks above the leads, and of the rhythm band below them."""
HIT_RADIUS_PX, LETTER_WIDTH_PX = 7, 12
TIME_EVERY_MM = 100


class ReviewStrip(EcgStrip):
    beat_add_requested = Signal(float)
    p_wave_add_requested = Signal(float)
    dragged = Signal(float)
    """The beat or P wave at the cursor was dragged to this time."""

    def __init__(self, controller: ReviewController, selection: BeatSelection) -> None:
        super().__init__(DisplaySettings(controller.context.px_per_mm), HEADER_PX + P_LANE_PX // 2, FOOTER_PX)
        self._controller, self._selection = controller, selection
        self.underlays += [self._draw_cursor, self._draw_p_waves]
        self.overlays += [
            self._draw_beats,
            self._draw_rhythms,
            self._draw_times,
            self._draw_notes,
            self._draw_selection,
        ]
        self._press_position = QPointF()
        self._is_dragging = False
        self._dragged_s: float | None = None
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.setAccessibleName("ECG strip")
        self.setAttribute(Qt.WidgetAttribute.WA_OpaquePaintEvent)
        for signal in (controller.snapshot_changed, controller.edited, selection.changed):
            signal.connect(self.update)
        controller.leads_changed.connect(self._show_leads)
        self._show_leads()
        selection.cursor_moved.connect(self._scroll_to_cursor)

    def _show_leads(self) -> None:
        self.set_leads(self._controller.leads)

    def set_view(self, view: DisplaySettings) -> None:
        """Apply `view`, zooming about the cursor if it is visible, or else about the center."""
        paper, anchor_s = self.paper, self._selection.cursor_s
        if not paper.start_s <= anchor_s <= paper.end_s:
            anchor_s = (paper.start_s + paper.end_s) / 2
        self.view = view
        self.scroll_to(anchor_s - (anchor_s - paper.start_s) * paper.px_per_s / self.paper.px_per_s)

    def scroll_pages(self, pages: float) -> None:
        """Scroll by `pages` and move the cursor equally, so that it stays in the visible range."""
        step_s = pages * self.paper.duration_s
        self.scroll_to(self.start_s + step_s)
        self._selection.move_cursor(self._selection.cursor_s + step_s, self.paper.duration_s / 10)

    def _scroll_to_cursor(self) -> None:
        span_s, cursor_s = self.paper.duration_s, self._selection.cursor_s
        if not self.view.gutter_px + 20 <= self.paper.map_time_to_x(cursor_s) <= 0.9 * self.width():
            self.scroll_to(cursor_s - 0.4 * span_s)

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        if event.oldSize().width() != event.size().width():
            self._scroll_to_cursor()

    def mousePressEvent(self, event: QMouseEvent) -> None:
        paper, selection, position = self.paper, self._selection, event.position()
        time_s, tolerance_s = paper.map_x_to_time(position.x()), HIT_RADIUS_PX / paper.px_per_s
        self._press_position, self._is_dragging = position, False
        caliper_times_s = [caliper_s for caliper_s in selection.segment or () if abs(caliper_s - time_s) <= tolerance_s]
        if event.button() != Qt.MouseButton.LeftButton:
            if not selection.targets_group:
                selection.move_cursor(time_s, reveal=False)
        elif event.modifiers() & Qt.KeyboardModifier.ShiftModifier:
            selection.extend_segment(time_s, reveal=False)
        elif selection.segment and caliper_times_s:
            selection.select_segment(sum(selection.segment) - caliper_times_s[-1], caliper_times_s[-1])
        elif _is_in_p_lane(position):
            nearby_s = self._controller.snapshot.find_p_waves(time_s - tolerance_s, time_s + tolerance_s).time_s
            selection.move_cursor(min(nearby_s.tolist(), key=lambda at_s: abs(at_s - time_s), default=time_s), 0, False)
            self._is_dragging = selection.on_p_wave
        else:
            selection.move_cursor(time_s, max(2 * tolerance_s, 0.15), reveal=False)
            self._is_dragging = selection.on_beat and position.y() < HEADER_PX

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        paper, selection = self.paper, self._selection
        time_s = paper.map_x_to_time(event.position().x())
        is_drag = abs(event.position().x() - self._press_position.x()) >= QApplication.startDragDistance() / 2
        if not event.buttons() & Qt.MouseButton.LeftButton:
            return
        if self._is_dragging:
            self._dragged_s = time_s if is_drag or self._dragged_s is not None else None
            self.update()
        elif selection.segment:
            selection.extend_segment(time_s, reveal=False)
        elif is_drag:
            selection.select_segment(paper.map_x_to_time(self._press_position.x()), time_s)

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        dragged_s, self._dragged_s = self._dragged_s, None
        if dragged_s is not None:
            self.dragged.emit(dragged_s)
            self.update()

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        self.mousePressEvent(event)
        if (
            not self._selection.on_beat
            and not self._selection.on_p_wave
            and event.button() == Qt.MouseButton.LeftButton
        ):
            signal = self.p_wave_add_requested if _is_in_p_lane(event.position()) else self.beat_add_requested
            signal.emit(self.paper.map_x_to_time(event.position().x()))

    def fit_lead(self, band: Paper, lead: Lead, samples: FloatArray) -> Paper:
        amplitude = None if lead.calibrated else self._controller.get_beat_amplitude(lead)
        return super().fit_lead(band, lead, np.array([0, amplitude]) if amplitude else samples).fit_to_signal(samples)

    def _draw_notes(self, painter: QPainter, paper: Paper, colors: theme.Theme) -> None:
        events, below_p_lane = (
            self._controller.snapshot.events,
            replace(paper, rect=paper.rect.adjusted(0, P_LANE_PX, 0, 0)),
        )
        for event_type, color in ((EventType.MARK, colors.accent), (EventType.SYMPTOM, colors.warning)):
            for event in events[event_type]:
                if paper.start_s <= event.start_s <= paper.end_s:
                    draw_marker(painter, below_p_lane, event.start_s, " ".join(str(event.subject).split()), color)

    def _draw_p_waves(self, painter: QPainter, paper: Paper, colors: theme.Theme) -> None:
        """Draw a conducted P wave as `p`, and a non-conducted one as a circled `p` with a dotted line."""
        p_waves = self._controller.snapshot.find_p_waves(paper.map_x_to_time(self.view.gutter_px), paper.end_s)
        painter.save()
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        for time_s, conducted in zip(p_waves.time_s.tolist(), p_waves.conducted.tolist(), strict=True):
            box = QRectF(paper.map_time_to_x(time_s) - P_LANE_PX / 2, HEADER_PX, P_LANE_PX, P_LANE_PX)
            color = colors.muted if conducted else colors.warning
            if not conducted:
                painter.setPen(QColor(color))
                painter.drawEllipse(box)
                painter.setPen(QPen(QColor(color), 1, Qt.PenStyle.DotLine))
                painter.drawLine(QLineF(box.center().x(), box.bottom(), box.center().x(), self.height() - FOOTER_PX))
            draw_text(painter, box.translated(0, -2), "p", color, 11, CENTER, bold=not conducted)
        painter.restore()

    def _draw_selection(self, painter: QPainter, paper: Paper, colors: theme.Theme) -> None:
        if segment := self._selection.segment:
            above_band = replace(paper, rect=paper.rect.adjusted(0, 0, 0, -FOOTER_PX / 2))
            above_band.draw_calipers(painter, *segment, colors, self._measure_amplitude_difference_mv(*segment))
        if self.hasFocus():
            painter.setPen(QPen(QColor(colors.accent), 1))
            painter.setBrush(Qt.BrushStyle.NoBrush)
            painter.drawRect(paper.rect.adjusted(0, 0, -1, -1))

    def _measure_amplitude_difference_mv(self, from_s: float, to_s: float) -> float | None:
        """Return the top lead's amplitude at `to_s` minus that at `from_s`, or None if uncalibrated."""
        lead = self._controller.leads[0]
        first, second = (self.view.filter_segment(lead, at_s, at_s + 2 / lead.rate_hz)[0][0] for at_s in (from_s, to_s))
        return float(second - first) if lead.calibrated else None

    def _draw_cursor(self, painter: QPainter, paper: Paper, colors: theme.Theme) -> None:
        selection = self._selection
        painter.save()
        painter.setClipRect(paper.rect.adjusted(self.view.gutter_px, 0, 0, 0))
        half_width = min(0.09 * paper.px_per_s, 14) + 1
        if selection.group and not selection.segment:
            tint = theme.apply_alpha(colors.accent, 0.16 if selection.targets_group else 0.07)
            group_s = selection.group.time_s
            for time_s in group_s[slice(*np.searchsorted(group_s, [paper.start_s - 1, paper.end_s + 1]))].tolist():
                painter.fillRect(
                    QRectF(paper.map_time_to_x(time_s) - half_width, 0, 2 * half_width, self.height()), tint
                )
        x = paper.map_time_to_x(selection.cursor_s if self._dragged_s is None else self._dragged_s)
        painter.setPen(QPen(QColor(colors.accent), 1))
        if selection.on_beat:
            painter.fillRect(
                QRectF(x - half_width, 0, 2 * half_width, self.height()), theme.apply_alpha(colors.accent, 0.2)
            )
            painter.drawRect(QRectF(x - half_width, 1, 2 * half_width, HEADER_PX + 1))
        else:
            painter.drawLine(QLineF(x, 0, x, self.height()))
        painter.restore()

    def _draw_beats(self, painter: QPainter, paper: Paper, colors: theme.Theme) -> None:
        beats, labeled = self._controller.get_beats_between(paper.start_s - 5, paper.end_s + 5)
        painter.save()
        painter.setClipRect(paper.rect.adjusted(self.view.gutter_px, 0, 0, 0))
        backdrop = theme.apply_alpha(colors.paper, 0.85)  # A tall R wave would hide its letter.
        for x in map(paper.map_time_to_x, beats.time_s.tolist()):
            painter.fillRect(QRectF(x - LETTER_WIDTH_PX / 2, 3, LETTER_WIDTH_PX, HEADER_PX - 6), backdrop)
        paper.draw_beats(painter, beats.time_s, beats.kind, colors)
        painter.setPen(QPen(QColor(colors.text), 2))
        underline_y = 5.2 * paper.px_per_mm
        painter.drawLines(
            [
                QLineF(beat_x - 4, underline_y, beat_x + 4, underline_y)
                for beat_x in map(paper.map_time_to_x, beats.time_s[labeled])
            ]
        )
        self._draw_intervals(painter, paper, beats.time_s, colors)
        painter.restore()

    def _draw_intervals(self, painter: QPainter, paper: Paper, time_s: FloatArray, colors: theme.Theme) -> None:
        painter.setFont(theme.get_font(10))
        painter.setPen(QColor(colors.muted))
        unreadable = self._controller.snapshot.holter.unreadable
        measured = np.searchsorted(unreadable[:, 0], time_s[1:]) == np.searchsorted(unreadable[:, 1], time_s[:-1])
        has_space = np.diff(time_s) * paper.px_per_s >= 42
        has_space &= (time_s[:-1] + time_s[1:]) / 2 > paper.map_x_to_time(self.view.gutter_px + 14)
        for row in np.flatnonzero(measured & has_space).tolist():
            middle = QRectF(paper.map_time_to_x(float(time_s[row : row + 2].mean())), 3 * paper.px_per_mm, 0, 0)
            painter.drawText(middle, CENTERED, f"{(time_s[row + 1] - time_s[row]) * 1000:.0f}")

    def _draw_times(self, painter: QPainter, paper: Paper, colors: theme.Theme) -> None:
        step_s = round(TIME_EVERY_MM / paper.mm_per_s)
        first = max(math.ceil(paper.map_x_to_time(2 * self.view.gutter_px) / step_s), 0)
        for time_s in range(
            first * step_s, int(min(paper.end_s, self._controller.snapshot.reading.duration_s)), step_s
        ):
            tick = QRectF(paper.map_time_to_x(time_s), self.height() - FOOTER_PX - 12, 1, 12)
            painter.fillRect(tick, QColor(colors.muted))
            draw_text(painter, tick.adjusted(4, 0, 80, 0), self._controller.format_time(time_s), colors.muted, 10)

    def _draw_rhythms(self, painter: QPainter, paper: Paper, colors: theme.Theme) -> None:
        snapshot, top = self._controller.snapshot, self.height() - FOOTER_PX
        marked = resolve_marked_episodes(snapshot.corrected.edits)
        painter.fillRect(QRectF(0, top, self.width(), FOOTER_PX), QColor(colors.paper))
        for episode in snapshot.find_episodes(paper.start_s, paper.end_s):
            left, right = (
                max(paper.map_time_to_x(episode.start_s), 0),
                min(paper.map_time_to_x(episode.end_s), self.width()),
            )
            band, color = QRectF(left, top, right - left, FOOTER_PX), colors.get_rhythm_color(episode.rhythm)
            painter.fillRect(band, theme.apply_alpha(color, 0.2))
            if episode.rhythm == Rhythm.NOISE:
                painter.fillRect(QRectF(left, 0, right - left, top), theme.apply_alpha(color, 0.15))
            start_s, end_s = max(episode.start_s, paper.start_s), min(episode.end_s, paper.end_s)
            is_marked = any(
                marked_segment.start_s < end_s and start_s < marked_segment.end_s for marked_segment in marked
            )
            name = RHYTHM_NAMES[episode.rhythm] + (", as marked" if is_marked else "")
            draw_text(painter, band.adjusted(4, 0, -2, 0), name, colors.text, 11)
        for name, *range_s in snapshot.find_custom_episodes(paper.start_s, paper.end_s):
            left, right = np.clip([paper.map_time_to_x(time_s) for time_s in range_s], 0, self.width()).tolist()
            band = QRectF(left, top, right - left, FOOTER_PX)
            painter.fillRect(band, QColor(colors.accent_soft))
            draw_text(painter, band.adjusted(4, 0, -2, 0), f"{name}, as marked", colors.text, 11)


def _is_in_p_lane(position: QPointF) -> bool:
    return HEADER_PX <= position.y() < HEADER_PX + P_LANE_PX
