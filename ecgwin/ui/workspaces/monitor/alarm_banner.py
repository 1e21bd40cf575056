"""The flashing display of active alarms."""

import time
from bisect import bisect
from itertools import accumulate

from PySide6.QtCore import QRectF, Signal
from PySide6.QtGui import QMouseEvent, QPainter, QPaintEvent
from PySide6.QtWidgets import QSizePolicy, QWidget

from ecgwin.core.formatting import PRIORITY_MARKS
from ecgwin.core.labels import Priority
from ecgwin.monitoring.alarm_manager import FLASH_HZ, DisplayedAlarm
from ecgwin.ui import theme
from ecgwin.ui.theme import ALARM_FILL_COLORS, ALARM_TEXT_COLORS
from ecgwin.ui.widgets.basics import (
    escape_tooltip,
)
from ecgwin.ui.widgets.text import CENTER, draw_rounded_rect, draw_text, measure_text_px

_PRIMARY_FONT_PX, _SECONDARY_FONT_PX, _OVERFLOW_WIDTH_PX = 17, 12, 44


def is_flash_on(shown: DisplayedAlarm, now_s: float) -> bool:
    """Return whether an alarm is in the bright half of its flash cycle. Acknowledged alarms stay on."""
    return shown.acknowledged or now_s * FLASH_HZ[shown.alarm.priority] % 1 < 0.5


def format_alarm(shown: DisplayedAlarm, bed_name: str = "") -> str:
    state = "  ✓" if shown.acknowledged else " (earlier)" if shown.latched else ""
    return f"{PRIORITY_MARKS[shown.alarm.priority]}  {bed_name and f'{bed_name}: '}{shown.text}{state}"


class AlarmBanner(QWidget):
    """The most urgent alarm, flashing, and beside it as many others as fit."""

    clicked = Signal(int)
    """Emitted with the index of the alarm under the pointer."""

    def __init__(self) -> None:
        super().__init__()
        self.alarms: list[tuple[str, Priority, bool]] = []
        self._idle_text = ""
        self.setMinimumSize(300, 38)
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Fixed)

    def show_alarms(self, named_alarms: list[tuple[str, DisplayedAlarm]], idle_text: str) -> None:
        """Each alarm comes with its bed's name, which is empty if there is one bed."""
        now_s = time.monotonic()
        alarms = [
            (format_alarm(shown, bed_name), shown.alarm.priority, is_flash_on(shown, now_s))
            for bed_name, shown in named_alarms
        ]
        if (alarms, idle_text) != (self.alarms, self._idle_text):
            self.alarms, self._idle_text = alarms, idle_text
            alarm_lines = "\n".join(text for text, _, _ in alarms)
            self.setAccessibleName(alarm_lines or idle_text)
            self.setToolTip(escape_tooltip(alarm_lines))
            self.update()

    def mousePressEvent(self, event: QMouseEvent) -> None:
        edges = list(accumulate(self._compute_widths())) if self.alarms else []
        self.clicked.emit(bisect(edges, event.position().x()))

    def paintEvent(self, event: QPaintEvent) -> None:
        colors, available_rect = theme.get_current(), QRectF(self.rect())
        with QPainter(self) as painter:
            if not self.alarms:
                draw_rounded_rect(painter, available_rect, colors.window, 8)
                draw_text(painter, available_rect, self._idle_text, colors.muted, 14, CENTER)
                return
            widths = self._compute_widths()
            hidden_count = len(self.alarms) - len(widths)
            if hidden_count:
                overflow_rect = available_rect.adjusted(available_rect.width() - _OVERFLOW_WIDTH_PX, 0, 0, 0)
                draw_text(painter, overflow_rect, f"+{hidden_count}", colors.text, 15, CENTER, bold=True)
            left = 0.0
            for index, ((text, priority, flash_on), width) in enumerate(zip(self.alarms, widths, strict=False)):
                box = QRectF(left, 0, width - 4, available_rect.height())
                draw_rounded_rect(
                    painter, box, theme.apply_alpha(ALARM_FILL_COLORS[priority], 1 if flash_on else 0.25), 8
                )
                color = ALARM_TEXT_COLORS[priority] if flash_on else colors.text
                draw_text(
                    painter, box, text, color, _SECONDARY_FONT_PX if index else _PRIMARY_FONT_PX, CENTER, bold=True
                )
                left += width

    def _compute_widths(self) -> list[float]:
        widths: list[float] = [
            measure_text_px(text, _SECONDARY_FONT_PX if index else _PRIMARY_FONT_PX, bold=True) + 22
            for index, (text, _, _) in enumerate(self.alarms)
        ]
        available_width = self.width()
        while len(widths) > 1 and sum(widths) > available_width:
            widths.pop()
            available_width = self.width() - _OVERFLOW_WIDTH_PX
        return [available_width - sum(widths[1:]), *widths[1:]]
