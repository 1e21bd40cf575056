"""The menu that selects the monitor's source: a device, a replayed file, or the simulator."""

from functools import partial
from pathlib import Path

from PySide6.QtCore import QObject
from PySide6.QtWidgets import QFileDialog, QMenu, QWidget

from ecgwin.core.errors import EcgError
from ecgwin.core.recording import Lead
from ecgwin.devices.replay import ReplaySource
from ecgwin.devices.simulator import SCENARIOS, Simulator
from ecgwin.ui.context import AppContext
from ecgwin.ui.widgets.basics import add_action, add_option, create_menu_button
from ecgwin.ui.widgets.dialogs import ask_confirmation
from ecgwin.ui.workspaces.monitor.admission import SignalOwnerDialog
from ecgwin.ui.workspaces.monitor.controller import StationController
from ecgwin.ui.workspaces.monitor.device_settings import DeviceSettings

REPLAY_SPEEDS = (2, 5, 10)


class SourceMenu(QObject):
    def __init__(self, context: AppContext, controller: StationController, view: QWidget) -> None:
        super().__init__(view)
        self._context, self._controller, self._view = context, controller, view
        self.button = create_menu_button(
            self._populate_menu, "Choose the source: a device, a file or the simulator  (Ctrl+E)"
        )
        self.device = add_action(view, "Connect a device…", "Ctrl+D", self._connect_device, icon="plug")
        self.replay = add_action(view, "Replay a file…", "Ctrl+O", self._select_file, icon="play")
        self.simulator = add_action(view, "Start the simulator", None, partial(self.start_simulator, "tour"))
        self.stop = add_action(view, "Disconnect", "Ctrl+Shift+D", self._disconnect_source, icon="close")
        add_action(view, "Choose the source", "Ctrl+E", self.button.showMenu)

    def show_status(self) -> None:
        state = self._controller.current
        self.button.setText("Device" if state.has_device else "Connect")
        self.stop.setEnabled(state.bed.source is not None)

    def start_simulator(self, scenario: str) -> None:
        if isinstance(self._controller.bed.source, Simulator) or self._confirm_stop(
            "Switch to the simulator?", discharges=True
        ):
            self._controller.start_simulator(scenario)

    def replay_file(self, path: Path, speed: float = 1) -> None:
        bed = self._controller.bed

        def start_replay(lead: Lead) -> None:
            if bed is self._controller.bed and self._confirm_stop("Replay this file instead?", discharges=True):
                self._controller.start_replay(ReplaySource(lead, path.name, speed))

        self._context.tasks.start("Opening the file", lambda _: _read_primary_lead(path), start_replay)

    def _populate_menu(self, menu: QMenu) -> None:
        source = self._controller.bed.source
        menu.addActions([self.device, self.replay])
        speed_menu = QMenu("Replay a file faster", menu)
        for speed in REPLAY_SPEEDS:
            speed_menu.addAction(f"{speed} times real time…", partial(self._select_file, speed))
        scenarios = QMenu("Simulator", menu)
        for key, title in SCENARIOS.items():
            playing = isinstance(source, Simulator) and source.scenario == key
            add_option(scenarios, title, playing, partial(self.start_simulator, key))
        for submenu in (speed_menu, scenarios):
            menu.addMenu(submenu)
        menu.addSeparator()
        menu.addAction(self.stop)

    def _connect_device(self) -> None:
        from ecgwin.ui.workspaces.monitor.connect_dialog import ConnectDialog

        controller, state = self._controller, self._controller.current
        devices = {bed.name: DeviceSettings.from_json(bed.device) for bed in controller.station.beds}
        if not state.is_connected:
            del devices[state.bed.name]
        bed_names = {device.address: name for name, device in devices.items() if device}
        dialog = ConnectDialog(self._context, state.bed.name, bed_names, self._view)
        if not (device := dialog.get_device_settings() if dialog.run_modal() else None):
            return
        same_patient = True
        if state.bed.needs_identity_check:
            name = patient.label if (patient := state.unconfirmed_patient or state.patient) else "the same patient"
            owner_dialog = SignalOwnerDialog(
                f"Is this device on {name}, who is in {state.bed.name}?",
                "its signal and alarms join their record.",
                f"{name} is discharged from this bed, and the new signal is recorded under an unidentified patient.",
                self._view,
            )
            if not owner_dialog.run_modal():
                return
            same_patient = owner_dialog.same_person
        controller.show_bed(state.bed)
        if not same_patient:
            state.bed.disconnect_source()
            state.bed.admit_patient(None)
        controller.connect_device(device, same_patient=True)

    def _select_file(self, speed: float = 1) -> None:
        from ecgwin.formats import OPEN_PATTERNS

        kinds = f"ECG files ({' '.join(OPEN_PATTERNS)});;All files (*)"
        name, _ = QFileDialog.getOpenFileName(self._view, "Replay a file", "", kinds)
        if name:
            self.replay_file(Path(name), speed)

    def _disconnect_source(self) -> None:
        if self._confirm_stop("Disconnect?"):
            self._controller.bed.disconnect_source()
            self._controller.poll_status()

    def _confirm_stop(self, question: str, discharges: bool = False) -> bool:
        state = self._controller.current
        warning = self._controller.get_stop_warning([state])
        if discharges and state.bed.to_record().is_occupied and (patient := state.unconfirmed_patient or state.patient):
            warning = f"{warning} {patient.label} will be discharged from {state.bed.name}.".strip()
        return not warning or ask_confirmation(self._view, question, "Stop monitoring", warning)


def _read_primary_lead(path: Path) -> Lead:
    from ecgwin import formats

    try:
        return formats.read(path).lead()
    except EcgError as error:
        raise EcgError(f"{path.name}: {error}") from None
