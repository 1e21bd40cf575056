"""One bed in detail: its layout and its actions."""

from collections.abc import Sequence
from functools import partial

from PySide6.QtCore import Qt
from PySide6.QtGui import QAction, QResizeEvent
from PySide6.QtWidgets import QWidget

from ecgwin.core.formatting import format_duration
from ecgwin.monitoring.alarm_log import LoggedAlarm
from ecgwin.monitoring.handover import describe_disabled_alarms
from ecgwin.monitoring.strips import Strip, load_alarm_strip, load_strip
from ecgwin.ui.context import AppContext
from ecgwin.ui.widgets.basics import (
    GAP,
    Card,
    add_action,
    create_action_button,
    create_column,
    create_label,
    create_row,
    set_role,
)
from ecgwin.ui.widgets.dialogs import ask_text, report_errors
from ecgwin.ui.widgets.output_bars import OutputBars
from ecgwin.ui.workspaces.monitor.admission import PatientMenu
from ecgwin.ui.workspaces.monitor.alarm_list import AlarmList
from ecgwin.ui.workspaces.monitor.controller import StationController
from ecgwin.ui.workspaces.monitor.guidance import GuidanceBar
from ecgwin.ui.workspaces.monitor.limits_dialog import LimitsDialog
from ecgwin.ui.workspaces.monitor.source_menu import SourceMenu
from ecgwin.ui.workspaces.monitor.trace_card import TraceCard
from ecgwin.ui.workspaces.monitor.trends import TrendCard
from ecgwin.ui.workspaces.monitor.vitals import VitalsWidget

SIDE_PX, MIN_LOWER_PX, MIN_ALARM_LOG_PX = 264, 172, 550
PRINTED_S = 10.0
SHOWN_AFTER_ALARM_S = 3.0
"""Most of an alarm's strip precedes it, because its cause does."""
_NO_SIGNAL_TEXT = (
    "No signal was stored at that time. A simulation or replay is kept for an hour, unless it is recorded."
)


class BedView(QWidget):
    def __init__(
        self, context: AppContext, controller: StationController, menus: Sequence[QWidget], simulated_unit: QAction
    ) -> None:
        super().__init__()
        self._context, self.controller = context, controller
        self.sources, self.patients = SourceMenu(context, controller, self), PatientMenu(context, controller, self)
        self.guidance = GuidanceBar(controller, self.sources, self.patients, simulated_unit)
        start_buttons = (
            create_action_button(self.sources.device, "primary"),
            create_action_button(self.sources.simulator),
        )
        self.trace = TraceCard(context, controller, *start_buttons)
        self.vitals, self.outputs = VitalsWidget(), OutputBars(compact=True)
        self.trends, self.alarms = TrendCard(context), AlarmList()
        self.disabled_label = create_label(role="fault", wrap=True)
        self._classic_decision_label = create_label(role="heading")
        self._add_actions()
        self._build_layout(menus)
        self.setFocusPolicy(Qt.FocusPolicy.ClickFocus)
        self.trace.frozen_changed.connect(self._show_frozen)
        self.trends.chart.time_selected.connect(self._open_time)
        self.alarms.opened.connect(self._open_alarm)
        self.alarms.print_requested.connect(self._print_alarm)
        controller.signal_buffer_changed.connect(self.trace.reset_trace)
        self.trace.reset_trace()

    def show_status(self) -> None:
        state, classic = self.controller.current, self.controller.station.classic
        status, has_signal = state.status, state.signal_buffer is not None
        for part in (self.sources, self.patients, self.guidance, self.trace):
            part.show_status()
        self.vitals.show_status(state)
        self.disabled_label.setText(describe_disabled_alarms(status.limits))
        self.disabled_label.setVisible(bool(status.limits.disabled))
        if classic:
            self.outputs.show_outputs(classic.class_names, status.classic_outputs)
        self._classic_decision_label.setText("no class" if self.outputs.undecided else "")
        self.trends.show_stay(state.bed.stay, state.describe_patient()[0])
        self.alarms.show_stay(state.bed.stay)
        is_optional = state.bed.source is not None and not state.has_device
        # One is hidden before the other is shown, or the window would grow to fit both.
        (self._handover_button if is_optional else self._record_button).hide()
        (self._record_button if is_optional else self._handover_button).show()
        self.record.setEnabled(has_signal and state.is_connected)
        self.record.setIconText("■ Stop" if status.recording else "● Record")
        set_role(self._record_button, "danger" if status.recording else None)
        self.review.setEnabled(status.recording_id is not None)
        self.mark.setEnabled(has_signal)
        for action in (self.freeze, self.print):
            action.setEnabled(has_signal or self.trace.frozen)

    def resizeEvent(self, event: QResizeEvent) -> None:
        for card in (self.trends, self.alarms):
            card.setFixedHeight(max(MIN_LOWER_PX, round(0.28 * self.height())) if self.height() > 700 else MIN_LOWER_PX)

    def _add_actions(self) -> None:
        create_action = partial(add_action, self)
        self.record = create_action("Record", "Ctrl+R", self._toggle_recording, "Record a simulation or a replay")
        self.review = create_action("Review the recording", "Ctrl+Shift+R", self._open_review, icon="review")
        self.review.setIconText("Review")
        self.limits = create_action("Limits…", "Ctrl+L", self._edit_limits, "This patient's alarm limits", "bell")
        self.freeze = create_action("Freeze", "F", self._toggle_freeze, "Freeze a strip to measure", "pause", True)
        self.mark = create_action("Mark…", "M", self._add_event_marker, "Mark this moment, with a note", "flag")
        self.print = create_action(
            "Print…", "Ctrl+P", self._print_strip, "Print the frozen strip, or the last 10 s", "print"
        )
        create_action("Open the latest alarm", "A", self.alarms.open_latest)

    def _build_layout(self, menus: Sequence[QWidget]) -> None:
        self._record_button, self._handover_button = map(create_action_button, (self.record, self.patients.handover))
        self._record_button.setMinimumWidth(92)
        self._record_button.hide()
        tools = create_row(self.sources.button, self.patients.button, create_action_button(self.limits), *menus, None)
        tools.addLayout(create_row(*map(create_action_button, (self.freeze, self.mark, self.print, self.review))))
        tools.addLayout(create_row(self._handover_button, self._record_button))
        lower = create_row(spacing=GAP)
        for card in (self.trends, self.alarms):
            card.setFixedHeight(MIN_LOWER_PX)
            lower.addWidget(card, 1)
        self.alarms.setMinimumWidth(MIN_ALARM_LOG_PX)
        vitals_card, network_card = Card(), Card("Classic 200:15:10")
        vitals_card.body.addWidget(self.vitals, 1)
        vitals_card.body.addWidget(self.disabled_label)
        network_card.header.addWidget(self._classic_decision_label)
        network_card.body.addWidget(create_label("The 2001 network. It drives no alarm.", "caption"))
        network_card.body.addWidget(self.outputs, 1)
        network_card.body.setSpacing(4)
        left, side = create_column(tools, self.guidance, spacing=10), create_column(spacing=GAP)
        left.addWidget(self.trace, 1)
        left.addLayout(lower)
        for side_card, height_factor in (vitals_card, 5), (network_card, 3):
            side_card.setFixedWidth(SIDE_PX)
            side.addWidget(side_card, height_factor)
        self.setLayout(create_row(left, side, spacing=GAP))

    def _toggle_recording(self) -> None:
        state, monitor = self.controller.current, self.controller.bed.patient_monitor
        if state.has_device:
            self._context.notify("A device is always recorded, from the moment that it connects.")
        elif monitor and state.status.recording:
            monitor.stop_recording()
            self._context.notify(
                f"Recording stopped after {format_duration(state.status.recorded_s)}. Review opens it."
            )
        elif monitor:
            monitor.start_recording()
        self.controller.poll_status()

    def _open_review(self) -> None:
        if (recording_id := self.controller.current.status.recording_id) is not None:
            self._context.open_recording(recording_id)

    def _edit_limits(self) -> None:
        state, station = self.controller.current, self.controller.station
        stay = state.bed.stay
        scope_text = f"{state.bed.name}: " + (
            f"saved with {state.describe_patient()[0]}."
            if state.is_identified
            else "kept until this patient is discharged or replaced."
        )
        dialog = LimitsDialog(stay.limits, station.default_limits, scope_text, self)
        if dialog.run_modal():
            state.bed.set_limits(dialog.limits)

    def _toggle_freeze(self) -> None:
        if self.trace.frozen:
            self.trace.close_frozen_strip()
        else:
            self.trace.freeze_strip()

    def _show_frozen(self, frozen: bool) -> None:
        self.freeze.setChecked(frozen)

    def _open_time(self, timestamp_s: float) -> None:
        with report_errors(self):
            if found := load_strip(self.controller.bed.stay, self.controller.current.signal_buffer, timestamp_s):
                self.trace.open_strip(found[0], found[1] + PRINTED_S / 2)
            else:
                self._context.notify(_NO_SIGNAL_TEXT)

    def _load_alarm_strip(self, entry: LoggedAlarm) -> Strip | None:
        with report_errors(self):
            if strip := load_alarm_strip(self.controller.bed.stay, self.controller.current.signal_buffer, entry):
                return strip
            self._context.notify(_NO_SIGNAL_TEXT)
        return None

    def _open_alarm(self, entry: LoggedAlarm) -> None:
        if (strip := self._load_alarm_strip(entry)) and strip.alarm:
            self.trace.open_strip(strip, strip.alarm.time_s + SHOWN_AFTER_ALARM_S)

    def _print_alarm(self, entry: LoggedAlarm) -> None:
        from ecgwin.ui.pdf.monitor_strip import print_alarm_strip

        if strip := self._load_alarm_strip(entry):
            state, filters = self.controller.current, self.trace.controls.view.filters
            print_alarm_strip(self, state.document_patient.subject, state.bed.name, filters, strip)

    def _add_event_marker(self) -> None:
        if not (monitor := self.controller.bed.patient_monitor):
            return
        # The marker gets the time and the patient of the key press, however long the note takes to type.
        time_s = monitor.signal_buffer.end_s
        text = ask_text(self, "Mark this moment", "A note, such as a symptom or a drug given")
        if text is not None:
            monitor.add_marker(text.strip() or "Event", time_s)
            self.controller.station.register_stay(monitor.stay)
            self.trace.sweep.update()

    def _print_strip(self) -> None:
        frozen = self.trace.frozen_panel.view
        if frozen.strip:
            # Whole rows of 10 s that cover what is on screen.
            duration_s = PRINTED_S * -(-(frozen.trace_paper.duration_s - 0.5) // PRINTED_S)
            self._print_range(frozen.strip, frozen.end_s - duration_s, frozen.end_s, frozen.calipers_s)
        elif signal_buffer := self.controller.current.signal_buffer:
            end_s = signal_buffer.end_s
            self._print_range(Strip.from_signal_buffer(signal_buffer), end_s - PRINTED_S, end_s)

    def _print_range(
        self, strip: Strip, start_s: float, end_s: float, calipers_s: tuple[float, float] | None = None
    ) -> None:
        from ecgwin.ui.pdf.monitor_strip import print_strip

        state, filters = self.controller.current, self.trace.controls.view.filters
        print_strip(self, state.document_patient.subject, state.bed.name, filters, strip, (start_s, end_s), calipers_s)
