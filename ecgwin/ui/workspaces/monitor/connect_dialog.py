"""The dialog that selects a device's port and previews its signal before connecting."""

from collections.abc import Mapping
from dataclasses import replace

from PySide6.QtCore import Qt, QTimer
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import QLineEdit, QListWidget, QListWidgetItem, QWidget

from ecgwin.core.errors import EcgError
from ecgwin.devices.bluetooth import BluetoothDevice
from ecgwin.devices.polar_source import POLAR_KIND, POLAR_NAME_PREFIX, scan_polar_sensors
from ecgwin.devices.port import list_ports
from ecgwin.devices.serial_source import SerialSource
from ecgwin.devices.source import SignalSource
from ecgwin.monitoring.preview import SourcePreview
from ecgwin.monitoring.status import ConnectionState
from ecgwin.ui.context import AppContext
from ecgwin.ui.tasks import TaskQueue
from ecgwin.ui.widgets.basics import (
    add_action,
    create_action_button,
    create_button,
    create_column,
    create_label,
    create_row,
    set_accessible_name,
    set_role,
)
from ecgwin.ui.widgets.dialogs import FormDialog
from ecgwin.ui.widgets.display_settings import DisplaySettings
from ecgwin.ui.workspaces.monitor.controller import POLL_MS
from ecgwin.ui.workspaces.monitor.device_forms import SerialForm, SoundForm
from ecgwin.ui.workspaces.monitor.device_settings import DeviceSettings
from ecgwin.ui.workspaces.monitor.sweep import SweepWidget
from ecgwin.ui.workspaces.monitor.trace_card import format_signal_status

ISOLATION_WARNING = "Connect a person only through an isolated, battery-powered front end."
_POLAR_NOTE = "A Polar H10 needs no settings. Its filter distorts the ST segment, so no ST levels are reported."
_DEBOUNCE_MS = 400
_PORT_ROLE = Qt.ItemDataRole.UserRole


class ConnectDialog(FormDialog):
    """`bed_names` maps the `address` of each device in use to its bed. Only `bed_name`'s own can be selected again.

    Autodetection writes to the port, so a port is not opened merely for being typed or highlighted.
    """

    def __init__(self, context: AppContext, bed_name: str, bed_names: Mapping[str, str], parent: QWidget) -> None:
        top, state = create_row(spacing=16), create_label(wrap=True)
        sweep, warning = SweepWidget(DisplaySettings(context.px_per_mm)), create_label(ISOLATION_WARNING, "warning")
        super().__init__(parent, f"Connect a device to {bed_name}", top, sweep, state, warning, action_text="Connect")
        self.sweep, self.state = sweep, state
        self._bed_name, self._bed_names = bed_name, bed_names
        self._last_device = last_device = DeviceSettings.load_last(context) or DeviceSettings()
        self._scan_queue = TaskQueue(context.tasks, self)
        self._sensors: list[BluetoothDevice] = []
        self._preview = SourcePreview()
        self._source: SignalSource | None = None
        self._previewed_device: DeviceSettings | None = None
        self._confirmed_device: DeviceSettings | None = None
        self._signal_buffer = self._preview.signal_buffer
        self._debounce_timer = QTimer(self, singleShot=True, interval=_DEBOUNCE_MS)
        self._debounce_timer.timeout.connect(self._start_preview)
        self._poll_timer = QTimer(self, interval=POLL_MS)
        self._poll_timer.timeout.connect(self._show_preview)
        self.ports = set_accessible_name(QListWidget(), "Ports")
        self.ports.setFixedHeight(140)
        self.port = set_accessible_name(QLineEdit(placeholderText="or type a port's name"), "Port")
        self.preview = create_button("Preview", self._confirm_port, tooltip="Open this port and show its signal")
        self.serial_form, self.sound_form = SerialForm(last_device), SoundForm(last_device)
        self._polar = create_label(_POLAR_NOTE, wrap=True)
        self.scan = create_button("Scan for Polar H10", self._scan_sensors, "small", tooltip="Search over Bluetooth")
        refresh = add_action(self, "Refresh", "F5", self._list_ports, "Look for ports again")
        heading = create_row(create_label("Port", "heading"), None, self.scan, create_action_button(refresh, "small"))
        top.addLayout(create_column(heading, self.ports, create_row(self.port, self.preview)), 1)
        forms = (self.serial_form, self.sound_form)
        top.addLayout(create_column(create_label("Settings", "heading"), *forms, self._polar, None), 1)
        for form in forms:
            form.changed.connect(self._on_settings_changed)
        sweep.setMinimumSize(760, 150)
        self._list_ports()
        self.ports.itemSelectionChanged.connect(self._on_port_selected)
        self.ports.itemClicked.connect(self._confirm_port)
        self.port.textEdited.connect(self.ports.clearSelection)
        self.port.textChanged.connect(self._on_settings_changed)
        if last_device.port and not self._find_other_bed(last_device):
            self.port.setText(last_device.port)
        self.port.setFocus()
        self.port.selectAll()
        self._on_settings_changed()
        self._poll_timer.start()

    def get_device_settings(self) -> DeviceSettings | None:
        """Return the form's settings, with the port's detected format if it is known."""
        if self._is_sound_input_selected():
            return self.sound_form.get_device_settings()
        port = self.port.text().strip()
        if not port:
            return None
        if port.startswith(POLAR_NAME_PREFIX):
            return DeviceSettings(port, POLAR_KIND)
        device = self.serial_form.get_device_settings(port)
        source, previewed, last_device = self._source, self._previewed_device, self._last_device
        if isinstance(source, SerialSource) and source.kind and previewed and previewed.port == port:
            return replace(device, found_kind=source.kind, found_baud=source.baud)
        if last_device.port == port:
            return replace(device, found_kind=last_device.found_kind, found_baud=last_device.found_baud)
        return device

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if self.port.hasFocus() and event.key() in (Qt.Key.Key_Down, Qt.Key.Key_Up):
            self.ports.setFocus()
            self.ports.setCurrentRow(0)
        else:
            super().keyPressEvent(event)

    def done(self, result: int) -> None:
        self._scan_queue.cancel()
        self._poll_timer.stop()
        self._debounce_timer.stop()
        self._preview.close()
        super().done(result)

    def _list_ports(self) -> None:
        self.ports.clear()
        descriptions = {port.path: port.description for port in list_ports()}
        for port, description in (descriptions | {sensor.name: "" for sensor in self._sensors}).items():
            detail = f"in use in {self._bed_names[port]}" if port in self._bed_names else description
            QListWidgetItem(f"{port}   {detail}".strip(), self.ports).setData(_PORT_ROLE, port)
        QListWidgetItem("Sound card", self.ports)

    def _find_other_bed(self, device: DeviceSettings) -> str | None:
        """Return the name of another bed that uses `device`. Sharing it would file one ECG under two patients."""
        name = self._bed_names.get(device.address)
        return None if name == self._bed_name else name

    def _scan_sensors(self) -> None:
        # A sensor that is being previewed does not advertise.
        self._debounce_timer.stop()
        self._stop_preview()
        self.scan.setEnabled(False)
        self._show_message("Scanning…")
        self._scan_queue.run(lambda _: scan_polar_sensors(), self._show_sensors, on_error=self._show_scan_error)

    def _show_sensors(self, sensors: list[BluetoothDevice]) -> None:
        self.scan.setEnabled(True)
        self._sensors = sensors
        self._list_ports()
        self._show_message(
            "Select the ID that is printed on the patient's sensor."
            if sensors
            else "No Polar H10 was found. It is on only while the moistened strap is worn."
        )

    def _show_scan_error(self, error: Exception) -> None:
        self.scan.setEnabled(True)
        self._show_message(str(error), is_error=True)

    def _is_sound_input_selected(self) -> bool:
        return any(item.data(_PORT_ROLE) is None for item in self.ports.selectedItems())

    def _on_port_selected(self) -> None:
        for item in self.ports.selectedItems():
            self.port.setText(item.data(_PORT_ROLE) or "")
        if self._is_sound_input_selected():
            self.sound_form.load_inputs()
        self._on_settings_changed()

    def _on_settings_changed(self) -> None:
        is_sound = self._is_sound_input_selected()
        is_polar = self.port.text().strip().startswith(POLAR_NAME_PREFIX)
        self.serial_form.setVisible(not is_sound and not is_polar)
        self._polar.setVisible(is_polar)
        self.sound_form.setVisible(is_sound)
        device = self.get_device_settings()
        if device is None or (self._confirmed_device and self._confirmed_device.port != device.port):
            self._confirmed_device = None
        for button in (self.ok, self.preview):
            button.setEnabled(device is not None and not self._find_other_bed(device))
        (self.ok if self._confirmed_device else self.preview).setDefault(True)
        self._debounce_timer.start()

    def _confirm_port(self) -> None:
        self._confirmed_device = self.get_device_settings()
        self._on_settings_changed()

    def _stop_preview(self) -> None:
        self._preview.disconnect_source()
        self._source = self._previewed_device = None

    def _start_preview(self) -> None:
        device = self.get_device_settings()
        self._stop_preview()
        if device is None:
            self._show_message("Pick a port to see its signal. If yours is missing, plug it in and press F5.")
        elif other_bed := self._find_other_bed(device):
            self._show_message(f"This device is in use in {other_bed}. Disconnect it there first.", is_error=True)
        elif self._confirmed_device is None:
            self._show_message("Press Enter to see this port's signal.")
        elif device.address in self._bed_names:
            self._show_message("This device is being monitored now. Connecting again restarts monitoring.")
        else:
            try:
                self._source, self._previewed_device = device.create_source(), device
            except EcgError as error:
                self._show_message(str(error), is_error=True)
            else:
                self._preview.connect_source(self._source)

    def _show_preview(self) -> None:
        status, signal_buffer = (self._preview.get_status(), self._preview.signal_buffer if self._source else None)
        if signal_buffer is not self._signal_buffer:
            self._signal_buffer = signal_buffer
            self.sweep.set_signal_buffer(signal_buffer)
        if self._source:
            rate = f"  ·  heart rate {status.vitals.heart_rate_bpm:.0f}" if status.vitals.heart_rate_bpm else ""
            notice_texts = [notice.text for notice in status.notices]
            self._show_message(
                "  ".join([format_signal_status(status) + rate, *notice_texts]),
                status.connection_state == ConnectionState.FAILED,
            )

    def _show_message(self, text: str, is_error: bool = False) -> None:
        self.state.setText(text)
        set_role(self.state, "danger" if is_error else None)
