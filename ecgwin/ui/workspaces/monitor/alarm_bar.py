"""The bar above every workspace: the monitored patient or unit, active alarms, the clock and the alarm controls."""

import math
from datetime import datetime

from PySide6.QtCore import QPoint, QRect, Qt
from PySide6.QtWidgets import QApplication, QFrame, QWidget

from ecgwin.core.formatting import format_count, format_elapsed_time
from ecgwin.core.labels import Priority
from ecgwin.monitoring.alarm_manager import get_urgency_key
from ecgwin.monitoring.status import ConnectionState, Occupancy
from ecgwin.ui import theme
from ecgwin.ui.context import AppContext
from ecgwin.ui.widgets.basics import (
    add_action,
    create_action_button,
    create_column,
    create_label,
    create_row,
    set_role,
)
from ecgwin.ui.widgets.text import set_elided_text
from ecgwin.ui.workspaces.monitor.alarm_banner import AlarmBanner
from ecgwin.ui.workspaces.monitor.bed_state import BedState
from ecgwin.ui.workspaces.monitor.controller import StationController

_IDLE_MESSAGES = {
    ConnectionState.IDLE: "Not monitoring",
    ConnectionState.CONNECTING: "Connecting: not monitoring yet",
    ConnectionState.ENDED: "Replay ended: not monitoring",
    ConnectionState.FAILED: "Not connected: not monitoring",
}
_ALARMS_OFF_MESSAGES = {Occupancy.EMPTY: "Empty bed: alarms off", Occupancy.STANDBY: "Standby: alarms off"}
_MAX_FAULTS = 3


class AlarmBar(QFrame):
    def __init__(self, context: AppContext, controller: StationController, window: QWidget) -> None:
        super().__init__(window)
        self._context, self._controller = context, controller
        self._alerted = False
        self._at_monitor = True
        self._alarm_states: list[BedState] = []
        self._acknowledgment_target: BedState | None = None
        self.name, self.details = create_label(role="name"), create_label(role="muted")
        self.rate, self.recording = create_label(role="title"), create_label(role="danger")
        self.clock, self.faults = create_label(role="title"), create_label(role="fault", wrap=True)
        self.banner = AlarmBanner()
        self.banner.clicked.connect(self._open_bed)
        self.acknowledge = add_action(
            window, "Acknowledge", "F8", self._acknowledge_alarms, "Acknowledge one bed's alarms", "check"
        )
        pause_tooltip = "Silence all alarms for two minutes. A new high alarm still sounds."
        self.pause = add_action(window, "Pause audio", "F9", self._toggle_pause, pause_tooltip, "bell_off", True)
        self._acknowledge_button, self._pause_button = map(create_action_button, (self.acknowledge, self.pause))
        self._pause_button.setMinimumWidth(128)
        for text in (self.name, self.details):
            text.setFixedWidth(200)
        self.rate.setMinimumWidth(84)
        self.rate.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self.clock.setContentsMargins(6, 0, 0, 0)
        self.clock.setFont(theme.get_font())
        line = create_row(create_column(self.name, self.details, spacing=0), self.banner, self.rate, self.recording)
        line.addLayout(create_row(self._acknowledge_button, self._pause_button, self.clock))
        line.setContentsMargins(12, 6, 12, 6)
        self.setProperty("role", "bar")
        self.setLayout(create_column(line, self.faults, spacing=0))
        controller.updated.connect(self._show_status)
        app = QApplication.instance()
        assert isinstance(app, QApplication)
        app.focusWindowChanged.connect(self._prepare_dialogs)
        self._show_status()

    def set_at_monitor(self, at_monitor: bool) -> None:
        """Outside Monitor, real patients' records are shown, so simulated beds are hidden and silent."""
        self._at_monitor = self._controller.station.is_simulation_audible = at_monitor
        self._show_status()

    def _prepare_dialogs(self) -> None:
        """Keep the alarm shortcuts active, and the alarms in sight, while a dialog is open."""
        for dialog in (QApplication.activeModalWidget(), QApplication.activeWindow()):
            if dialog and dialog.parent() and self.acknowledge not in dialog.actions():
                dialog.addActions([self.acknowledge, self.pause])
                self._move_below_banner(dialog)

    def _move_below_banner(self, dialog: QWidget) -> None:
        """Move a dialog that covers the banner, and shorten it, if its minimum height fits on the screen there."""
        banner_rect, frame = QRect(self.banner.mapToGlobal(QPoint()), self.banner.size()), dialog.frameGeometry()
        top = banner_rect.bottom() + 2
        max_height = dialog.screen().availableGeometry().bottom() - top - (frame.height() - dialog.height())
        if self.isVisible() and frame.intersects(banner_rect) and max_height >= dialog.minimumHeight():
            dialog.resize(dialog.width(), min(dialog.height(), max_height))
            dialog.move(frame.left(), top)

    def _open_bed(self, alarm_index: int) -> None:
        states = self._alarm_states
        self._context.show_workspace("monitor")
        self._controller.show_bed(states[alarm_index].bed if alarm_index < len(states) else None)

    def _acknowledge_alarms(self) -> None:
        if state := self._acknowledgment_target:
            state.bed.acknowledge_alarms()
            self._controller.poll_status()

    def _toggle_pause(self) -> None:
        audio_pause = self._controller.station.audio_pause
        (audio_pause.cancel if audio_pause.remaining_s else audio_pause.start)()
        self._show_status()

    def _show_status(self) -> None:
        controller, is_unit = self._controller, self._controller.has_several_beds
        states = [state for state in controller.states if self._at_monitor or not state.bed.is_simulated]
        is_active = any(state.bed.source or state.status.alarms or state.status.faults for state in states)
        self.setVisible(self._at_monitor or is_active)
        alarms = [(state, shown) for state in states for shown in state.status.alarms]
        # Among several beds, an acknowledged alarm must not push a new one out of sight.
        alarms.sort(key=lambda item: (is_unit and item[1].acknowledged, get_urgency_key(item[1])))
        self._alarm_states = [state for state, _ in alarms]
        self.banner.show_alarms(
            [(state.bed.name * is_unit, shown) for state, shown in alarms], self._get_idle_text(states)
        )
        self._show_identity(states)
        self._show_faults(states)
        self._show_controls(states)
        self.clock.setText(f"{datetime.now():%H:%M:%S}")
        is_urgent = any(shown.alarm.priority == Priority.HIGH and not shown.acknowledged for _, shown in alarms)
        if is_urgent and not self._alerted:
            QApplication.alert(self.window())
        self._alerted = is_urgent

    def _get_idle_text(self, states: list[BedState]) -> str:
        if self._controller.has_several_beds:
            return "No alarms" if any(map(_is_monitored, states)) else "Not monitoring"
        status = self._controller.current.status
        return _IDLE_MESSAGES.get(status.connection_state) or _ALARMS_OFF_MESSAGES.get(status.occupancy, "No alarms")

    def _show_identity(self, states: list[BedState]) -> None:
        state, is_unit = self._controller.current, self._controller.has_several_beds
        name, details = state.describe_patient()
        if is_unit:
            is_simulated = all(state.bed.is_simulated for state in states)
            name = "SIMULATED unit" if is_simulated else "Central station"
            details = f"{sum(map(_is_monitored, states))} of {len(self._controller.states)} beds monitored"
        elif not self._at_monitor:
            details = "On the monitor"
        set_elided_text(self.name, name)
        set_elided_text(self.details, details)
        self.rate.setText(f"♥ {state.heart_rate_text}")
        self.rate.setVisible(state.is_connected and not is_unit)
        self.recording.setText(f"● REC {format_elapsed_time(state.status.recorded_s)}")
        self.recording.setVisible(state.status.recording and not is_unit)

    def _show_faults(self, states: list[BedState]) -> None:
        is_unit = self._controller.has_several_beds
        texts = [fault.text for fault in self._controller.faults]
        names = [state.bed.name for state in states if state.unconfirmed_patient]
        if names and (is_unit or not self._at_monitor):
            texts.append(f"Confirm the patient in {', '.join(names)}")
        bed_texts = [f"{state.bed.name}: " * is_unit + fault.text for state in states for fault in state.status.faults]
        if len(bed_texts) > _MAX_FAULTS:
            bed_texts[_MAX_FAULTS - 1 :] = [format_count(len(bed_texts) - _MAX_FAULTS + 1, "more fault")]
        self.faults.setText("   ".join(f"⚠  {text}" for text in [*bed_texts, *texts]))
        self.faults.setVisible(bool(self.faults.text()))

    def _show_controls(self, states: list[BedState]) -> None:
        """Acknowledge applies to the open bed if it has something new, and otherwise to the most urgent bed."""
        controller = self._controller
        is_open = self._at_monitor and not controller.shows_overview
        candidates = [*[controller.current] * is_open, *self._alarm_states, *states]
        target = next((state for state in candidates if state.needs_acknowledgment), None)
        self._acknowledgment_target = target = target or next((state for state in states if state.status.faults), None)
        self.acknowledge.setEnabled(target is not None)
        bed_name = target.bed.name.replace("&", "&&") if target and controller.has_several_beds else ""
        self.acknowledge.setIconText(f"Acknowledge {bed_name}".strip())
        paused_s = controller.station.audio_pause.remaining_s
        self.pause.setEnabled(bool(paused_s) or any(state.signal_buffer or state.status.faults for state in states))
        self.pause.setChecked(bool(paused_s))
        self.pause.setIconText(f"Paused {format_elapsed_time(math.ceil(paused_s))}" if paused_s else "Pause audio")
        set_role(self._pause_button, "caution" if paused_s else None)


def _is_monitored(state: BedState) -> bool:
    return state.status.occupancy == Occupancy.MONITORED and state.status.connection_state == ConnectionState.LIVE
