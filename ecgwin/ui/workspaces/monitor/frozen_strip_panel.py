"""The frozen strip with its controls: scroll, measure, print."""

from functools import partial

from PySide6.QtCore import QSignalBlocker, Qt, Signal
from PySide6.QtWidgets import QScrollBar, QWidget

from ecgwin.monitoring.strips import Strip
from ecgwin.ui.widgets.basics import add_action, create_action_button, create_column, create_label, create_row
from ecgwin.ui.widgets.display_settings import DisplaySettings
from ecgwin.ui.workspaces.monitor.frozen_strip import FrozenStripView

CALIPER_STEP_S = 0.01
_TICKS_PER_S = 10


class FrozenStripPanel(QWidget):
    closed = Signal()

    def __init__(self, view: DisplaySettings) -> None:
        super().__init__()
        self.view = strip = FrozenStripView(view)
        self.title = create_label(role="name")
        self._scroll_bar = QScrollBar(Qt.Orientation.Horizontal)
        self._scroll_bar.setSingleStep(_TICKS_PER_S)
        self._scroll_bar.valueChanged.connect(lambda ticks: strip.scroll_to(ticks / _TICKS_PER_S))
        strip.scrolled.connect(self._sync_scroll_bar)
        for text, keys, seconds in (("Scroll back", "Left", -1), ("Scroll forward", "Right", 1)):
            add_action(self, text, keys, partial(self._scroll_by, seconds))
        add_action(self, "Page back", "PgUp", lambda: self._scroll_by(-strip.trace_paper.duration_s))
        add_action(self, "Page forward", "PgDown", lambda: self._scroll_by(strip.trace_paper.duration_s))
        self.calipers = add_action(
            self, "Calipers", "C", strip.toggle_calipers, "Measure the last RR, or drag on the strip", "calipers"
        )
        for caliper_index, (name, modifier) in enumerate((("Left", "Ctrl"), ("Right", "Shift"))):
            for direction, key, offset_s in (("earlier", "Left", -CALIPER_STEP_S), ("later", "Right", CALIPER_STEP_S)):
                add_action(
                    self,
                    f"{name} caliper {direction}",
                    f"{modifier}+{key}",
                    partial(strip.move_caliper, caliper_index, offset_s),
                )
        close = add_action(self, "Close the frozen strip", "Esc", self.closed.emit, icon="close")
        close.setIconText("Close")
        hint = create_label("Drag to measure. Monitoring continues above.", "muted")
        header = create_row(
            self.title, hint, None, create_action_button(self.calipers, "flat"), create_action_button(close, "flat")
        )
        self.setLayout(create_column(header, strip, self._scroll_bar, spacing=2))
        self.hide()

    def open(self, strip: Strip, end_s: float) -> None:
        name, time_s = (strip.alarm.text, strip.alarm.time_s) if strip.alarm else ("Frozen", end_s)
        self.title.setText(f"{name}, {strip.to_datetime(time_s):%a %d %b %H:%M:%S}")
        self.show()
        self.view.show_strip(strip, end_s)

    def close_strip(self) -> None:
        self.view.show_strip(None)
        self.hide()

    def refresh_strip(self) -> None:
        """Show the signal and beats that have arrived since freezing."""
        self._sync_scroll_bar()
        self.view.update()

    def _scroll_by(self, offset_s: float) -> None:
        self.view.scroll_to(self.view.start_s + offset_s)

    def _sync_scroll_bar(self) -> None:
        with QSignalBlocker(self._scroll_bar):
            self._scroll_bar.setRange(*(round(limit_s * _TICKS_PER_S) for limit_s in self.view.get_scroll_range_s()))
            self._scroll_bar.setPageStep(round(self.view.trace_paper.duration_s * _TICKS_PER_S))
            self._scroll_bar.setValue(round(self.view.start_s * _TICKS_PER_S))
