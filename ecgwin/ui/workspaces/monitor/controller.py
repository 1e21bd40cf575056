"""The Qt controller of the central station. It lives as long as the window, whichever workspace is active."""

from PySide6.QtCore import QObject, QTimer, Signal

from ecgwin.core.formatting import format_count
from ecgwin.devices.simulator import Simulator
from ecgwin.devices.source import SignalSource
from ecgwin.monitoring.analysis_host import AnalysisHost
from ecgwin.monitoring.audio_output import AudioOutput
from ecgwin.monitoring.bed import Bed
from ecgwin.monitoring.central_station import CentralStation
from ecgwin.monitoring.status import Fault
from ecgwin.ui.context import AppContext
from ecgwin.ui.workspaces.monitor.bed_state import BedState, create_source, format_simulator_device
from ecgwin.ui.workspaces.monitor.device_settings import DeviceSettings

POLL_MS, RESULT_POLL_MS = 50, 2000
SIMULATED_UNIT = ("tour", "sinus", "afib", "pvc", "paced", "sinus_arrhythmia", "lbbb", "bigeminy")


class StationController(QObject):
    """Polls the station, whose threads never block on the GUI thread. `current` is the bed that actions apply to."""

    updated = Signal()
    signal_buffer_changed = Signal()
    """Another bed was selected, or the current bed has a new stream or a new patient."""

    def __init__(
        self, context: AppContext, audio_output: AudioOutput | None, analysis_host: AnalysisHost | None, parent: QObject
    ) -> None:
        super().__init__(parent)
        self._context = context
        self.station = station = CentralStation(context.store, audio_output, create_source, analysis_host)
        station.qrs_beep = context.settings.qrs_beep.get()
        if audio_output:
            audio_output.volume = context.settings.alarm_volume.get()
        self._reload_models()
        station.restore_beds()
        self._is_first_run = not station.beds
        self.states = [BedState(bed) for bed in station.beds or [station.add_bed()]]
        self.current = self.states[0]
        self.faults: list[Fault] = []
        self._prefers_overview, self._displayed_key = True, object()
        self._timer = QTimer(self, interval=POLL_MS)
        self._timer.timeout.connect(self.poll_status)
        self._timer.start()
        self._job_count = 0
        self._result_timer = QTimer(self, interval=RESULT_POLL_MS)
        self._result_timer.timeout.connect(self._report_saved_results)
        self._result_timer.start()
        context.models_changed.connect(self._reload_models)
        context.records_changed.connect(self._load_patients)
        context.closing.connect(self.close)

    @property
    def bed(self) -> Bed:
        return self.current.bed

    @property
    def has_several_beds(self) -> bool:
        return len(self.states) > 1

    @property
    def shows_overview(self) -> bool:
        return self._prefers_overview and self.has_several_beds

    def show_bed(self, bed: Bed | None) -> None:
        """Open a bed's detailed view, or the overview (None)."""
        self.poll_status()
        self._prefers_overview = bed is None
        self.current = next((state for state in self.states if state.bed is bed), self.current)
        self.poll_status()

    def get_stop_warning(self, states: list[BedState] | None = None) -> str:
        """Describe what stopping `states`, by default all beds, would end. Return "" if that is nothing."""
        states = self.states if states is None else states
        if count := sum(state.has_device and state.is_connected and not state.is_empty for state in states):
            patients = "The patient" if count == 1 else format_count(count, "patient")
            return f"{patients} will no longer be monitored or recorded, and no alarm will sound."
        return "The recording will end. Its signal is kept." if any(state.status.recording for state in states) else ""

    def start_first_source(self) -> None:
        """If no beds were saved, connect what release 0.1.0 last used. The first run uses the simulator."""
        if not self._is_first_run:
            return
        last_source = self._context.settings.monitor_source.get("simulator")
        if last_source == "device" and (device := DeviceSettings.load_last(self._context)):
            self.connect_device(device)
        elif last_source == "simulator":
            self.start_simulator("tour")

    def start_simulator(self, scenario: str) -> None:
        """Play a scenario. Simulated signal is never shown under a real patient's name."""
        if isinstance(source := self.bed.source, Simulator):
            source.scenario = scenario
        else:
            self.bed.connect_source(Simulator(scenario), format_simulator_device("tour"))
        self.poll_status()

    def start_simulated_unit(self) -> None:
        """Add simulated beds beside the current one, which is simulated too."""
        self.start_simulator(SIMULATED_UNIT[0])
        for seed in range(len(self.states), len(SIMULATED_UNIT)):
            device = format_simulator_device(SIMULATED_UNIT[seed], seed)
            self.station.add_bed().connect_source(create_source(device), device)
        self.show_bed(None)

    def stop_simulated_unit(self) -> None:
        """Stop every simulator, and remove the beds that `start_simulated_unit` added."""
        for state in self.states:
            if state.is_in_simulated_unit and len(self.station.beds) > 1:
                self.station.remove_bed(state.bed)
            elif state.bed.is_simulated:
                state.bed.disconnect_source()
        self.poll_status()

    def start_replay(self, source: SignalSource) -> None:
        """Replay a file, with no patient until the user admits one."""
        self.bed.connect_source(source)
        self.poll_status()

    def connect_device(self, device: DeviceSettings, same_patient: bool = False) -> None:
        source = device.create_source()
        self._leave_simulation()
        self.bed.connect_source(source, device.to_json(), same_patient=same_patient)
        device.save_as_last(self._context)
        self.poll_status()

    def admit_patient(self, patient_id: int | None, same_person: bool = False) -> None:
        self._leave_simulation()
        self.bed.admit_patient(patient_id, same_person=same_person)
        self.poll_status()

    def poll_status(self) -> None:
        beds = self.station.beds
        if tuple(state.bed for state in self.states) != beds:
            known = {state.bed: state for state in self.states}
            self.states = [known.get(bed) or BedState(bed) for bed in beds]
            self.current = self.current if self.current in self.states else self.states[0]
        are_records_changed = any([state.refresh_status() for state in self.states])  # noqa: C419 - all must refresh
        self.faults = self.station.get_faults()
        self.station.displayed_bed = None if self.shows_overview else self.bed
        if (key := (self.bed, self.bed.stay, self.current.signal_buffer)) != self._displayed_key:
            self._displayed_key = key
            self.signal_buffer_changed.emit()
        if are_records_changed:
            self._context.records_changed.emit()
        self.updated.emit()

    def close(self) -> None:
        self._timer.stop()
        self._result_timer.stop()
        self.station.close()

    def _leave_simulation(self) -> None:
        """End the simulated unit before real use, so that its alarms never mix with a patient's."""
        if any(state.is_in_simulated_unit for state in self.states):
            self.stop_simulated_unit()

    def _report_saved_results(self) -> None:
        job_count = sum(state.bed.stay.jobs.completed_count for state in self.states)
        if job_count != self._job_count:
            self._job_count = job_count
            self._context.live_results_changed.emit()

    def _load_patients(self) -> None:
        for state in self.states:
            state.load_patients()

    def _reload_models(self) -> None:
        self.station.classic, self.station.head = self._context.models.load_classic(), self._context.models.load_head()
