"""The live trace with its settings, and under it the frozen strip when there is one."""

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QSizePolicy, QStackedWidget, QWidget

from ecgwin.monitoring.status import BedStatus, ConnectionState
from ecgwin.monitoring.strips import Strip
from ecgwin.ui.context import AppContext
from ecgwin.ui.widgets.basics import Card, EmptyState, create_label, set_role
from ecgwin.ui.widgets.display_controls import DisplayControls
from ecgwin.ui.widgets.text import set_elided_text
from ecgwin.ui.workspaces.monitor.bed_state import CONNECTION_TEXTS
from ecgwin.ui.workspaces.monitor.controller import StationController
from ecgwin.ui.workspaces.monitor.frozen_strip_panel import FrozenStripPanel
from ecgwin.ui.workspaces.monitor.sweep import SweepWidget

_MAX_NAME_PX = 380
_START_HINT = "Connect a device to monitor a patient, or try the monitor on the simulator."


def format_signal_status(status: BedStatus) -> str:
    """Return the source's name and sampling rate, or else the connection's status message."""
    if status.connection_state != ConnectionState.LIVE or status.stream_info is None:
        return status.message
    measured = f", measured {status.measured_hz:.1f}" if status.measured_hz else ""
    return f"{status.stream_info.name}  ·  {status.stream_info.rate_hz:.5g} Hz{measured}"


class TraceCard(Card):
    frozen_changed = Signal(bool)

    def __init__(self, context: AppContext, controller: StationController, *start_buttons: QWidget) -> None:
        super().__init__()
        self._controller = controller
        self._last_refresh_s = 0
        self.controls = DisplayControls(context)
        self.sweep, self.frozen_panel = SweepWidget(self.controls.view), FrozenStripPanel(self.controls.view)
        self.lead, self.badge, self.connection_label = (
            create_label(role="name"),
            create_label("SIMULATED", "badge"),
            create_label(role="muted"),
        )
        self.patient, self.recording = create_label(role="name"), create_label("● REC", "danger")
        self.notices = create_label(role="warning", wrap=True)
        self.connection_label.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
        self.empty = EmptyState("", "", *start_buttons)
        self._pages = QStackedWidget()
        self._pages.addWidget(self.empty)
        self._pages.addWidget(self.sweep)
        self.empty.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Ignored)
        for widget in (self.patient, self.lead, self.badge, self.recording, self.connection_label, self.controls):
            self.header.addWidget(widget, int(widget is self.connection_label))
        self.body.addWidget(self.notices)
        self.body.addWidget(self._pages, 2)
        self.body.addWidget(self.frozen_panel, 3)
        self.body.setSpacing(4)
        if layout := self.layout():
            layout.setContentsMargins(10, 5, 10, 10)
            layout.setSpacing(4)
        self.controls.changed.connect(self._apply_view)
        context.theme_changed.connect(self.sweep.invalidate_grid)
        self.sweep.clicked.connect(self.freeze_strip)
        self.sweep.setToolTip("Click to freeze a strip")
        self.frozen_panel.closed.connect(self.close_frozen_strip)

    @property
    def frozen(self) -> bool:
        return not self.frozen_panel.isHidden()

    def freeze_strip(self) -> None:
        if signal_buffer := self._controller.current.signal_buffer:
            self.open_strip(Strip.from_signal_buffer(signal_buffer), signal_buffer.end_s)

    def open_strip(self, strip: Strip, end_s: float) -> None:
        self.frozen_changed.emit(True)
        self.frozen_panel.open(strip, end_s)

    def close_frozen_strip(self) -> None:
        self.frozen_panel.close_strip()
        self.frozen_changed.emit(False)

    def reset_trace(self) -> None:
        signal_buffer = self._controller.current.signal_buffer
        self.close_frozen_strip()
        self.sweep.set_signal_buffer(signal_buffer)
        self.controls.set_calibrated(signal_buffer is None or signal_buffer.stream_info.calibrated)
        self.lead.setText(f"Lead {signal_buffer.stream_info.lead}".replace("Lead ECG", "ECG") if signal_buffer else "")

    def show_status(self) -> None:
        state, has_several_beds = self._controller.current, self._controller.has_several_beds
        status, signal_buffer = state.status, state.signal_buffer
        # With several beds the alarm bar belongs to the unit, so the patient is named here.
        name, details = state.describe_patient()
        parts = [state.bed.name, *[name] * (not state.bed.is_simulated), *[details] * state.is_identified]
        set_elided_text(self.patient, "  ·  ".join(filter(None, parts)), _MAX_NAME_PX)
        self.patient.setVisible(has_several_beds)
        set_role(self.lead, "muted" if has_several_beds else "name")
        self.recording.setVisible(has_several_beds and status.recording)
        self.badge.setVisible(state.bed.is_simulated)
        self.sweep.set_message(state.trace_message)
        set_elided_text(self.connection_label, format_signal_status(status) if signal_buffer else "")
        set_role(self.connection_label, "muted" if status.connection_state == ConnectionState.LIVE else "warning")
        self.notices.setText("  ".join(notice.text for notice in status.notices))
        self.notices.setVisible(bool(status.notices))
        is_live = signal_buffer and status.connection_state in (ConnectionState.LIVE, ConnectionState.RECONNECTING)
        # A static trace could be mistaken for a live one, so it is hidden when the source stops.
        self._pages.setCurrentWidget(self.sweep if is_live else self.empty)
        is_idle = is_live or status.connection_state == ConnectionState.IDLE
        self.empty.title.setText(
            "Nothing is being monitored" if is_idle else CONNECTION_TEXTS.get(status.connection_state, "")
        )
        self.empty.hint.setText(status.message or _START_HINT)
        if self.frozen and signal_buffer and int(signal_buffer.end_s) != self._last_refresh_s:
            self._last_refresh_s = int(signal_buffer.end_s)
            self.frozen_panel.refresh_strip()

    def _apply_view(self) -> None:
        self.sweep.set_view(self.controls.view)
        self.frozen_panel.view.set_view(self.controls.view)
