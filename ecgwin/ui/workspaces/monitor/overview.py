"""The overview of all beds, and the row of bed buttons above a bed's detailed view."""

import math
import time

from PySide6.QtCore import QRectF, QSize, Qt, QTimer
from PySide6.QtGui import QColor, QHideEvent, QPainter, QPaintEvent, QPen, QResizeEvent, QShowEvent
from PySide6.QtWidgets import QAbstractButton, QGridLayout, QSizePolicy, QWidget

from ecgwin.core.formatting import format_count
from ecgwin.monitoring.status import ConnectionState, Occupancy
from ecgwin.ui import theme
from ecgwin.ui.context import AppContext
from ecgwin.ui.theme import ALARM_FILL_COLORS, ALARM_TEXT_COLORS
from ecgwin.ui.widgets.basics import escape_tooltip
from ecgwin.ui.widgets.text import CENTER, RIGHT, draw_rounded_rect, draw_text, measure_text_px
from ecgwin.ui.widgets.trend_plot import RHYTHM_ABBREVIATIONS
from ecgwin.ui.workspaces.monitor.alarm_banner import format_alarm, is_flash_on
from ecgwin.ui.workspaces.monitor.bed_state import BedState
from ecgwin.ui.workspaces.monitor.controller import StationController
from ecgwin.ui.workspaces.monitor.sweep import FRAME_MS
from ecgwin.ui.workspaces.monitor.tile_trace import TileTrace
from ecgwin.ui.workspaces.monitor.vitals import count_quality_bars, draw_quality_bars

_HEADER_PX, _PADDING_PX, _RADIUS_PX = 24, 8, 8
_MAX_SINGLE_COLUMN_BEDS, _TALL_TILE_PX = 4, 200


class BedButton(QAbstractButton):
    """A bed's name and rate, in the color of its alarm. A click opens the bed."""

    def __init__(self, controller: StationController, state: BedState) -> None:
        super().__init__()
        self.state, self._controller = state, controller
        self._is_flash_on = False
        self._rendered_key: object = None
        self.setCursor(Qt.CursorShape.PointingHandCursor)
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Ignored)
        self.clicked.connect(lambda: controller.show_bed(state.bed))

    def sizeHint(self) -> QSize:
        return QSize(60, 28)

    def show_status(self, now_s: float) -> None:
        state, alarm = self.state, self.state.top_alarm
        self._is_flash_on = bool(alarm and is_flash_on(alarm, now_s))
        texts = (state.bed.name, *state.describe_patient(), state.heart_rate_text, state.rhythm_text)
        description = ", ".join([*texts, *map(format_alarm, state.status.alarms)])
        if (key := (description, self._is_flash_on, self._get_extra_key())) != self._rendered_key:
            self._rendered_key = key
            self.setAccessibleName(description)
            self.setToolTip(escape_tooltip(f"{texts[0]}: {texts[1]}"))
            self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        colors, state, alarm = theme.get_current(), self.state, self.state.top_alarm
        rect, is_current = QRectF(self.rect()).adjusted(1, 1, -1, -1), state is self._controller.current
        text_color, rate_color = colors.muted if state.is_empty else colors.text, state.heart_rate_color
        with QPainter(self) as painter:
            draw_rounded_rect(painter, rect, colors.accent_soft if is_current else colors.surface, 6)
            if alarm:
                fill = theme.apply_alpha(ALARM_FILL_COLORS[alarm.alarm.priority], 1 if self._is_flash_on else 0.25)
                draw_rounded_rect(painter, rect, fill, 6)
                text_color = rate_color = ALARM_TEXT_COLORS[alarm.alarm.priority] if self._is_flash_on else colors.text
            _draw_border(
                painter, rect, colors.accent if is_current or self.hasFocus() else colors.border, 6, 1 + is_current
            )
            rate_px = 30 * (self.width() >= 92 and not state.is_empty)
            draw_text(painter, rect.adjusted(7, 0, -rate_px - 3, 0), state.bed.name, text_color, 12, bold=True)
            if rate_px:
                draw_text(painter, rect.adjusted(0, 0, -7, 0), state.heart_rate_text, rate_color, 13, RIGHT, bold=True)

    def _get_extra_key(self) -> object:
        return self.state is self._controller.current


class BedTile(BedButton):
    """A bed's sector: its patient, alarm, live trace, rate, rhythm and signal quality."""

    def __init__(self, controller: StationController, state: BedState, px_per_mm: float) -> None:
        super().__init__(controller, state)
        self.trace = TileTrace(px_per_mm, self)
        self.setAttribute(Qt.WidgetAttribute.WA_OpaquePaintEvent)

    def show_status(self, now_s: float) -> None:
        state = self.state
        is_live = state.status.connection_state in (ConnectionState.LIVE, ConnectionState.RECONNECTING)
        self.trace.show_signal(state.signal_buffer if is_live else None, state.trace_message)
        super().show_status(now_s)

    def resizeEvent(self, event: QResizeEvent) -> None:
        top = _HEADER_PX + 2
        self.trace.setGeometry(5, top, self.width() - self._numerics_px - 5, self.height() - top - 5)

    def paintEvent(self, event: QPaintEvent) -> None:
        colors, alarm, rect = theme.get_current(), self.state.top_alarm, QRectF(self.rect()).adjusted(1, 1, -1, -1)
        with QPainter(self) as painter:
            painter.fillRect(self.rect(), QColor(colors.window))
            draw_rounded_rect(painter, rect, colors.surface, _RADIUS_PX)
            is_alarming = alarm is not None and not alarm.acknowledged
            border = ALARM_FILL_COLORS[alarm.alarm.priority] if alarm and is_alarming else colors.border
            _draw_border(painter, rect, colors.accent if self.hasFocus() else border, _RADIUS_PX, 1 + is_alarming)
            self._draw_header(painter, QRectF(_PADDING_PX + 2, 2, self.trace.width() - 5, _HEADER_PX))
            self._draw_numerics(painter, rect.adjusted(self.width() - self._numerics_px + 4, 2, -_PADDING_PX, -3))

    @property
    def _numerics_px(self) -> int:
        return round(min(max(0.9 * self.height(), 136), 180))

    def _get_extra_key(self) -> object:
        status = self.state.status
        return count_quality_bars(status.vitals), status.limits, status.faults, self.state.heart_rate_color

    def _draw_header(self, painter: QPainter, rect: QRectF) -> None:
        colors, state, status = theme.get_current(), self.state, self.state.status
        if alarm := state.top_alarm:
            text = format_alarm(alarm) + (f"  +{len(status.alarms) - 1}" if len(status.alarms) > 1 else "")
            width = min(measure_text_px(text, 12, bold=True) + 18, 0.62 * rect.width())
            box = QRectF(rect.right() - width, rect.top() + 3, width, rect.height() - 5)
            fill = theme.apply_alpha(ALARM_FILL_COLORS[alarm.alarm.priority], 1 if self._is_flash_on else 0.25)
            draw_rounded_rect(painter, box, fill, 5)
            color = ALARM_TEXT_COLORS[alarm.alarm.priority] if self._is_flash_on else colors.text
            draw_text(painter, box, text, color, 12, CENTER, bold=True)
            rect.setRight(box.left() - 6)
        if count := len(status.limits.disabled):
            text = f"{count} off" if alarm else f"{format_count(count, 'alarm')} off"
            draw_text(painter, rect, text, colors.warning, 11, RIGHT, bold=True)
            rect.setRight(rect.right() - measure_text_px(text, 11, bold=True) - 6)
        name, details = state.describe_patient()
        name_color = colors.warning if state.unconfirmed_patient else colors.muted if state.is_empty else colors.text
        parts = [(state.bed.name, colors.accent, 13, True), (name, name_color, 13, not state.is_empty)]
        parts += [(f"⚠ {fault.text}", colors.warning, 11, True) for fault in status.faults[:1]]
        for text, color, font_px, bold in [*parts, (details * (not state.is_empty), colors.muted, 11, False)]:
            if rect.width() > 24:
                draw_text(painter, rect, text, color, font_px, bold=bold)
            rect.setLeft(rect.left() + measure_text_px(text, font_px, bold) + 10)

    def _draw_numerics(self, painter: QPainter, rect: QRectF) -> None:
        colors, state, status = theme.get_current(), self.state, self.state.status
        if state.is_empty:
            return
        vitals, limits, rhythm_text = status.vitals, status.limits, state.rhythm_text
        rate_rect = rect.adjusted(26, 0, 0, -17)
        rate_px = min(0.95 * rate_rect.height(), rate_rect.width() / 2.15)
        draw_text(painter, rate_rect, state.heart_rate_text, state.heart_rate_color, rate_px, RIGHT, bold=True)
        for row, limit in enumerate((limits.tachy_bpm, limits.brady_bpm)):
            draw_text(painter, QRectF(rect.left() + 2, rect.top() + 4 + 12 * row, 26, 12), str(limit), colors.muted, 10)
        draw_quality_bars(painter, QRectF(rect.left() + 2, rect.bottom() - 14, 22, 11), count_quality_bars(vitals))
        rhythm_rect = QRectF(rect.left() + 28, rect.bottom() - 18, rect.width() - 28, 18)
        font_px = 12 if self.height() < _TALL_TILE_PX else 15
        if (
            status.occupancy == Occupancy.MONITORED
            and measure_text_px(rhythm_text, font_px, True) > rhythm_rect.width()
        ):
            rhythm_text = RHYTHM_ABBREVIATIONS.get(vitals.rhythm, rhythm_text)
        draw_text(painter, rhythm_rect, rhythm_text, colors.get_rhythm_color(vitals.rhythm), font_px, RIGHT, bold=True)


class BedGrid[Button: BedButton](QWidget):
    """One button per bed, rebuilt when the beds change."""

    def __init__(self, controller: StationController, spacing: int) -> None:
        super().__init__()
        self.buttons: list[Button] = []
        self._controller, self._grid = controller, QGridLayout(self)
        self._grid.setContentsMargins(0, 0, 0, 0)
        self._grid.setSpacing(spacing)

    def show_status(self) -> None:
        states, now_s = self._controller.states, time.monotonic()
        if [button.state for button in self.buttons] != states:
            self.remove_buttons()
            self.buttons = [self._create_button(state) for state in states]
            row_count = self._count_rows(len(states))
            for index, button in enumerate(self.buttons):
                self._grid.addWidget(button, index % row_count, index // row_count)
        for button in self.buttons:
            button.show_status(now_s)

    def remove_buttons(self) -> None:
        for button in self.buttons:
            self._grid.removeWidget(button)
            button.hide()
            button.deleteLater()
        self.buttons = []

    def _create_button(self, state: BedState) -> Button:
        raise NotImplementedError

    def _count_rows(self, bed_count: int) -> int:
        return 1


class BedSelector(BedGrid[BedButton]):
    def __init__(self, controller: StationController) -> None:
        super().__init__(controller, 4)
        self.setFixedHeight(30)

    def _create_button(self, state: BedState) -> BedButton:
        return BedButton(self._controller, state)


class Overview(BedGrid[BedTile]):
    def __init__(self, context: AppContext, controller: StationController) -> None:
        super().__init__(controller, 6)
        self._context = context
        self.frame_timer = QTimer(self, interval=FRAME_MS, timerType=Qt.TimerType.PreciseTimer)
        self.frame_timer.timeout.connect(self._update_frame)
        context.theme_changed.connect(self.remove_buttons)
        context.scale_changed.connect(self.remove_buttons)

    def showEvent(self, event: QShowEvent) -> None:
        self.frame_timer.start()

    def hideEvent(self, event: QHideEvent) -> None:
        self.frame_timer.stop()

    def _update_frame(self) -> None:
        now_s = time.perf_counter()
        for tile in self.buttons:
            tile.trace.update_frame(now_s)

    def _create_button(self, state: BedState) -> BedTile:
        return BedTile(self._controller, state, self._context.px_per_mm)

    def _count_rows(self, bed_count: int) -> int:
        return bed_count if bed_count <= _MAX_SINGLE_COLUMN_BEDS else math.ceil(bed_count / 2)


def _draw_border(painter: QPainter, rect: QRectF, color: str, radius: float, width: float) -> None:
    painter.setPen(QPen(QColor(color), width))
    painter.setBrush(Qt.BrushStyle.NoBrush)
    painter.drawRoundedRect(rect, radius, radius)
