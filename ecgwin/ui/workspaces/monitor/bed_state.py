"""What the window knows of one bed at the last poll, and the words for it."""

import json
import math
from contextlib import suppress
from datetime import date

from ecgwin.analysis.criteria import BRADY_BPM, TACHY_BPM
from ecgwin.core.errors import EcgError
from ecgwin.core.formatting import RHYTHM_NAMES, format_duration
from ecgwin.core.labels import AlarmKind, Priority, Rhythm
from ecgwin.devices.simulator import Simulator
from ecgwin.devices.source import PacedSource, SignalSource
from ecgwin.monitoring.alarm_manager import DisplayedAlarm
from ecgwin.monitoring.bed import Bed
from ecgwin.monitoring.status import ConnectionState, Occupancy
from ecgwin.storage.patients import SIMULATED_NAME, Patient, PatientKind
from ecgwin.ui import theme
from ecgwin.ui.widgets.output_bars import NO_VALUE
from ecgwin.ui.workspaces.monitor.device_settings import DeviceSettings

_BLANK_TRACE_MESSAGES = {
    AlarmKind.LEAD_OFF: "Lead off: check the electrodes",
    AlarmKind.NO_DATA: "No data from the device",
}
CONNECTION_TEXTS = {
    ConnectionState.IDLE: "No device",
    ConnectionState.CONNECTING: "Connecting…",
    ConnectionState.RECONNECTING: "Device disconnected: reconnecting…",
    ConnectionState.ENDED: "The replay has ended",
    ConnectionState.FAILED: "Could not connect",
}


def format_simulator_device(scenario: str, seed: int = 0) -> str:
    """Return a bed's `device` for the simulator. Only the beds of the simulated unit have a nonzero `seed`."""
    return json.dumps({"simulator": scenario, "seed": seed})


def create_source(device: str) -> SignalSource:
    values = json.loads(device)
    if "simulator" in values:
        return Simulator(values["simulator"], seed=values["seed"])
    if settings := DeviceSettings.from_json(device):
        return settings.create_source()
    raise EcgError("the bed's saved device settings cannot be read; connect the device again")


class BedState:
    def __init__(self, bed: Bed) -> None:
        self.bed = bed
        self.status, self.signal_buffer = bed.get_status(), bed.signal_buffer
        self.patient: Patient | None = None
        self.unconfirmed_patient: Patient | None = None
        self.load_patients()

    def refresh_status(self) -> bool:
        """Read the bed's status, and return whether its patient or its recording changed."""
        previous, self.status, self.signal_buffer = self.status, self.bed.get_status(), self.bed.signal_buffer
        previous_key, key = (
            (status.patient_id, status.unconfirmed_patient_id, status.recording, status.recording_id)
            for status in (previous, self.status)
        )
        if key[:2] != previous_key[:2]:
            self.patient = self.unconfirmed_patient = None
            self.load_patients()
        return key != previous_key

    def load_patients(self) -> None:
        patients, status = self.bed.stay.store.patients, self.status
        # A patient whose record has been erased is still on the monitor.
        with suppress(EcgError):
            if status.patient_id:
                self.patient = patients.get_patient(status.patient_id)
            if status.unconfirmed_patient_id:
                self.unconfirmed_patient = patients.get_patient(status.unconfirmed_patient_id)

    @property
    def is_connected(self) -> bool:
        return self.status.connection_state.is_running

    @property
    def has_device(self) -> bool:
        return self.bed.source is not None and not isinstance(self.bed.source, PacedSource)

    @property
    def is_identified(self) -> bool:
        return self.patient is not None and self.patient.kind == PatientKind.PERSON

    @property
    def is_empty(self) -> bool:
        return self.status.occupancy == Occupancy.EMPTY

    @property
    def is_in_simulated_unit(self) -> bool:
        return self.bed.is_simulated and bool(json.loads(self.bed.device or "{}").get("seed"))

    @property
    def document_patient(self) -> Patient:
        """The patient whose name goes on a printout."""
        return Patient(name=SIMULATED_NAME) if self.bed.is_simulated else self.patient or Patient(name="Unidentified")

    @property
    def heart_rate_text(self) -> str:
        vitals = self.status.vitals
        if vitals.rhythm == Rhythm.ASYSTOLE:
            return "0"
        return NO_VALUE if vitals.heart_rate_bpm is None else f"{vitals.heart_rate_bpm:.0f}"

    @property
    def heart_rate_color(self) -> str:
        """The color of the most urgent active arrhythmia alarm, or green without one."""
        colors = theme.get_current()
        for shown in self.status.alarms:
            if not shown.latched and shown.alarm.kind.priority != Priority.TECHNICAL:
                return colors.get_priority_color(shown.alarm.priority)
        return colors.muted if self.status.vitals.heart_rate_bpm is None else colors.good

    @property
    def rhythm_text(self) -> str:
        status = self.status
        if status.occupancy == Occupancy.STANDBY:
            return "Standby"
        if self.is_empty or status.connection_state not in (ConnectionState.LIVE, ConnectionState.RECONNECTING):
            return "Not monitoring"
        rhythm, rate_bpm = status.vitals.rhythm, status.vitals.heart_rate_bpm
        if rhythm == Rhythm.UNDETERMINED and rate_bpm and not BRADY_BPM <= round(rate_bpm) <= TACHY_BPM:
            return f"{'Bradycardia' if rate_bpm < BRADY_BPM else 'Tachycardia'}, rhythm undetermined"
        return "No signal" if rhythm == Rhythm.UNKNOWN else RHYTHM_NAMES[rhythm]

    @property
    def trace_message(self) -> str:
        """The reason why the trace is blank or is not monitored, or "" if it is."""
        status = self.status
        if status.occupancy == Occupancy.STANDBY:
            return f"Standby, {format_duration(math.ceil(status.standby_remaining_s / 60) * 60)} left: alarms off"
        if status.connection_state != ConnectionState.LIVE:
            return CONNECTION_TEXTS[status.connection_state]
        if self.is_empty:
            return "Waiting for an ECG: alarms off"
        kinds = (shown.alarm.kind for shown in status.alarms if not shown.latched)
        return next((_BLANK_TRACE_MESSAGES[kind] for kind in kinds if kind in _BLANK_TRACE_MESSAGES), "")

    @property
    def top_alarm(self) -> DisplayedAlarm | None:
        return self.status.alarms[0] if self.status.alarms else None

    @property
    def needs_acknowledgment(self) -> bool:
        return self.status.has_unacknowledged_fault or any(not shown.acknowledged for shown in self.status.alarms)

    def describe_patient(self) -> tuple[str, str]:
        """Return the name and the details to show."""
        patient = self.patient
        if self.bed.is_simulated:
            return SIMULATED_NAME, "Not a real patient"
        if self.unconfirmed_patient:
            return "Confirm the patient", f"Last: {self.unconfirmed_patient.label}"
        if self.is_empty:
            return "No patient", "Empty bed"
        if not (patient and self.is_identified):
            return patient.label if patient else "Unidentified patient", "Not admitted"
        age = patient.compute_age(date.today())
        parts = [patient.record_number, "" if age is None else f"{age} y", patient.sex[:1].upper()]
        return patient.label, " · ".join(filter(None, [*parts, "paced" * patient.pacemaker]))
