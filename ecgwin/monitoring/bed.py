"""One bed of the central station: its source, its patient and its standby. It is polled, and never blocks on a UI."""

import time
from functools import partial
from typing import TYPE_CHECKING

from ecgwin.analysis.alarms.limits import AlarmLimits
from ecgwin.core.errors import EcgError
from ecgwin.core.labels import Priority
from ecgwin.core.progress import Cancelled
from ecgwin.devices.source import PacedSource, SignalSource, StreamInfo, get_monotonic_s
from ecgwin.monitoring.acquisition import Acquisition
from ecgwin.monitoring.alarm_manager import get_highest_priority
from ecgwin.monitoring.patient_monitor import PatientMonitor
from ecgwin.monitoring.signal_buffer import SignalBuffer
from ecgwin.monitoring.status import NO_VITALS, BedStatus, ConnectionState, Fault, FaultKind, Occupancy
from ecgwin.monitoring.stay import Stay
from ecgwin.storage.unit import BedRecord

if TYPE_CHECKING:
    from ecgwin.monitoring.central_station import CentralStation

LEAD_REMOVAL_S = 60.0
"""After standby or discharge, an ECG that is still present is ignored for this time."""
MAX_STANDBY_S = 8 * 3600
RETRY_INTERVAL_S = 3.0
_MAX_EMPTY_LEAD_IN_S = 10.0
"""If a bed was empty for longer before an ECG appeared, the ECG starts a new recording."""
_ECG_MARGIN_S = 1.0


class Bed:
    """A bed always has a stay. While it is empty, that stay records the device under an unidentified patient."""

    def __init__(self, station: CentralStation, name: str) -> None:
        self.name = name
        self.device = ""
        """Settings from which the station's `create_source` recreates the source, or "" if it cannot."""
        self.source_error = ""
        self.stay = station.create_stay()
        self.occupancy = Occupancy.EMPTY
        self.patient_monitor: PatientMonitor | None = None
        self.acquisition: Acquisition | None = None
        self._station, self._lock = station, station.lock
        self._standby_until_s = self._retry_at_s = 0.0
        self._is_recorded = True
        self._acknowledged_faults: set[Fault] = set()

    @property
    def signal_buffer(self) -> SignalBuffer | None:
        """Replaced with each new connection and each new patient."""
        return monitor.signal_buffer if (monitor := self.patient_monitor) else None

    @property
    def source(self) -> SignalSource | None:
        return acquisition.source if (acquisition := self.acquisition) and not acquisition.stopped else None

    @property
    def is_simulated(self) -> bool:
        return isinstance(source := self.source, PacedSource) and source.stream_info.simulated

    @property
    def needs_identity_check(self) -> bool:
        """Whether another device's signal could be mistaken for that of the bed's patient."""
        is_occupied = self.occupancy != Occupancy.EMPTY and not isinstance(self.source, PacedSource)
        return is_occupied and (self.stay.has_signal or self.stay.unconfirmed_patient_id is not None)

    def connect_source(
        self,
        source: SignalSource,
        device: str = "",
        *,
        same_patient: bool = False,
        record: bool = False,
        max_duration_s: float | None = None,
    ) -> None:
        """Start acquisition, for up to `max_duration_s`. A device is always recorded; any other source if `record`.

        Unless `same_patient` is set, a device that replaces another is recorded under an unidentified patient until
        `confirm_patient`. A simulation or replay discharges the patient.
        """
        with self._lock:
            needs_confirmation = self.needs_identity_check and not same_patient
            self.disconnect_source()
            if isinstance(source, PacedSource):
                self.start_stay(self._station.create_stay(), Occupancy.MONITORED)
            elif needs_confirmation:
                self.restore_patient(self.to_record())
            self.device, self._is_recorded = device, record or not isinstance(source, PacedSource)
            self._start_acquisition(source, max_duration_s)

    def disconnect_source(self) -> None:
        """Release the source and end the recording. A real patient stays admitted."""
        with self._lock:
            was_paced = isinstance(self.source, PacedSource)
            self.device = self.source_error = ""
            if self.acquisition:
                self.acquisition.stop()
            if was_paced:
                self.discharge_patient()

    def admit_patient(self, patient_id: int | None, *, same_person: bool = False) -> None:
        """Admit a patient, or an unidentified one (None). If `same_person`, the signal so far becomes theirs."""
        self._station.check_not_admitted(patient_id, self)
        is_same_stay = same_person and self.occupancy != Occupancy.EMPTY and not self.is_simulated
        stay = self.stay if is_same_stay else self._station.create_stay()
        if patient_id is not None:
            stay.identify_patient(patient_id)
        with self._lock:
            if self.is_simulated:
                self.disconnect_source()
            if not is_same_stay:
                self.start_stay(stay, Occupancy.MONITORED)
        self._station.request_work()

    def confirm_patient(self) -> None:
        if (patient_id := self.stay.unconfirmed_patient_id) is not None:
            self.admit_patient(patient_id, same_person=True)

    def reject_patient(self) -> None:
        """Keep the signal under an unidentified patient, with the unit's limits."""
        self.stay.unconfirmed_patient_id, self.stay.limits = None, self._station.default_limits
        self._station.request_work()

    def discharge_patient(self) -> None:
        with self._lock:
            if isinstance(self.source, PacedSource):
                self.disconnect_source()
            else:
                self.start_stay(self._station.create_stay(), Occupancy.EMPTY)

    def start_standby(self, duration_s: float) -> None:
        """Turn alarms off for `duration_s`, or until an ECG appears. Recording continues."""
        if not 0 < duration_s <= MAX_STANDBY_S:
            raise EcgError(f"standby must last over 0 and at most {MAX_STANDBY_S} s, got {duration_s:g}")
        with self._lock:
            if self.occupancy == Occupancy.EMPTY:
                raise EcgError(f"{self.name} is empty, so it cannot be put on standby")
            self.occupancy, self._standby_until_s = Occupancy.STANDBY, time.time() + duration_s
            if monitor := self.patient_monitor:
                monitor.suspend_alarms(LEAD_REMOVAL_S)
                monitor.add_marker("Standby")
        self._station.request_work()

    def end_standby(self) -> None:
        with self._lock:
            if self.occupancy == Occupancy.STANDBY:
                self.occupancy = Occupancy.MONITORED
                if monitor := self.patient_monitor:
                    monitor.resume_alarms()
                    monitor.add_marker("Standby ended")
                if not self.source:
                    self.source_error = "standby has ended, and no device is connected"

    def set_limits(self, limits: AlarmLimits) -> None:
        self.stay.set_limits(limits)
        self._station.request_work()

    def add_marker(self, text: str, time_s: float | None = None) -> None:
        """Add an event marker at `time_s` in the signal buffer, or now."""
        if not (monitor := self.patient_monitor):
            raise EcgError(f"{self.name} has no signal to mark; connect a device first")
        monitor.add_marker(text, time_s)
        self._station.request_work()

    def acknowledge_alarms(self) -> None:
        self._acknowledged_faults = set(self._get_faults())
        self.stay.acknowledge_alarms()
        if monitor := self.patient_monitor:
            monitor.analysis.acknowledge_error()

    def get_audible_priority(self) -> Priority | None:
        fault_priority = Priority.MEDIUM if self._has_unacknowledged_fault(self._get_faults()) else None
        return get_highest_priority((fault_priority, self.stay.alarm_manager.get_audible_priority()))

    def get_status(self) -> BedStatus:
        acquisition, monitor, stay, faults = self.acquisition, self.patient_monitor, self.stay, self._get_faults()
        recorder = monitor.recorders[-1] if monitor and monitor.recorders else None
        vitals = monitor.analysis.get_vitals() if monitor and self.occupancy == Occupancy.MONITORED else None
        return BedStatus(
            occupancy=self.occupancy,
            connection_state=acquisition.connection_state if acquisition else ConnectionState.IDLE,
            message=acquisition.message if acquisition else "",
            stream_info=monitor.signal_buffer.stream_info if monitor else None,
            measured_hz=acquisition.source.measured_hz if acquisition else None,
            patient_id=stay.patient_id if self.occupancy != Occupancy.EMPTY else None,
            unconfirmed_patient_id=stay.unconfirmed_patient_id,
            standby_remaining_s=max(self._standby_until_s - time.time(), 0) * (self.occupancy == Occupancy.STANDBY),
            limits=stay.limits,
            vitals=vitals or NO_VITALS,
            classic_outputs=self._station.get_classic_outputs(self) if vitals and vitals.heart_rate_bpm else None,
            alarms=stay.alarm_manager.get_visible_alarms(),
            faults=tuple(faults),
            has_unacknowledged_fault=self._has_unacknowledged_fault(faults),
            notices=acquisition.source.notices if acquisition else (),
            recording=bool(recorder and recorder.end_index is None),
            recording_id=recorder.writer.recording_id if recorder and recorder.writer else None,
            recorded_s=recorder.duration_s if recorder else 0.0,
        )

    def to_record(self) -> BedRecord:
        """Return what a restart needs. A simulation or replay has no patient to restore."""
        stay, is_occupied = self.stay, self.occupancy != Occupancy.EMPTY and not isinstance(self.source, PacedSource)
        patient_id = (stay.unconfirmed_patient_id or stay.patient_id) if is_occupied else None
        standby_until_s = self._standby_until_s if self.occupancy == Occupancy.STANDBY else None
        return BedRecord(self.name, self.device, is_occupied, patient_id, stay.limits, standby_until_s)

    def restore_patient(self, record: BedRecord) -> None:
        """Monitor with the limits of `record`, under an unidentified patient until the user confirms theirs."""
        stay = self._station.create_stay()
        stay.limits, stay.unconfirmed_patient_id = record.limits, record.patient_id
        self._standby_until_s = record.standby_until_s or 0.0
        self.start_stay(stay, Occupancy.STANDBY if self._standby_until_s > time.time() else Occupancy.MONITORED)

    def start_stay(self, stay: Stay, occupancy: Occupancy, ecg_start_s: float | None = None) -> None:
        """Switch the source's samples to `stay`, which also gets those since `ecg_start_s`."""
        with self._lock:
            self.stay, self.occupancy, self._acknowledged_faults = stay, occupancy, set()
            self._station.register_stay(stay)
            self.patient_monitor = None
            if not self.source:
                self.source_error = ""
            if acquisition := self.acquisition:
                with acquisition.lock:
                    if acquisition.is_streaming and (previous := acquisition.receiver):
                        seed = None if ecg_start_s is None else (previous.signal_buffer, ecg_start_s)
                        self._start_monitor(acquisition, previous.signal_buffer.stream_info, LEAD_REMOVAL_S, seed)
                        previous.end_stream()
        self._station.request_work()

    def update_state(self) -> None:
        """End standby, notice a patient on an empty bed, and retry a failed device. The analysis thread calls it."""
        with self._lock:
            monitor, acquisition = self.patient_monitor, self.acquisition
            has_ecg = self.occupancy != Occupancy.MONITORED and monitor and monitor.detect_new_ecg()
            if self.occupancy == Occupancy.STANDBY and (has_ecg or time.time() >= self._standby_until_s):
                self.end_standby()
            elif self.occupancy == Occupancy.EMPTY and has_ecg and monitor:
                self._monitor_new_ecg(monitor)
            if acquisition and not acquisition.stopped and acquisition.connection_state == ConnectionState.FAILED:
                self.source_error = acquisition.message
                if self.device and self._station.create_source and get_monotonic_s() >= self._retry_at_s:
                    self._start_acquisition(self._station.create_source(self.device), None)

    def _monitor_new_ecg(self, monitor: PatientMonitor) -> None:
        start_s = monitor.analysis.ecg_start_s or 0.0
        if start_s <= _MAX_EMPTY_LEAD_IN_S:
            self.occupancy = Occupancy.MONITORED
            monitor.resume_alarms()
        else:
            # What came before is a flat line, or the end of the previous patient's ECG.
            stay = self._station.create_stay()
            stay.limits = self.stay.limits
            self.start_stay(stay, Occupancy.MONITORED, start_s - _ECG_MARGIN_S)

    def _start_acquisition(self, source: SignalSource, max_duration_s: float | None) -> None:
        self._retry_at_s = get_monotonic_s() + RETRY_INTERVAL_S
        get_poll_interval_s = partial(self._station.get_poll_interval_s, self)
        self.acquisition = Acquisition(source, self._on_open, get_poll_interval_s, self.acquisition, max_duration_s)
        self.acquisition.start()
        self._station.request_work()

    def _on_open(self, acquisition: Acquisition, stream_info: StreamInfo) -> None:
        with self._lock:
            if acquisition.stopped:
                raise Cancelled
            self.source_error = ""
            self._start_monitor(acquisition, stream_info, 0.0, None)

    def _start_monitor(
        self,
        acquisition: Acquisition,
        stream_info: StreamInfo,
        ignore_ecg_s: float,
        seed: tuple[SignalBuffer, float] | None,
    ) -> None:
        monitor = PatientMonitor(self.stay, stream_info, self._station.analysis_host, self._station.request_work)
        if seed:
            monitor.signal_buffer.copy_samples(*seed)
        if self.occupancy != Occupancy.MONITORED:
            monitor.suspend_alarms(ignore_ecg_s)
        if self._is_recorded:
            monitor.start_recording()
        self.stay.has_signal = True
        self.patient_monitor = acquisition.receiver = monitor
        self._station.register_monitor(monitor)

    def _get_faults(self) -> list[Fault]:
        faults = monitor.get_faults() if (monitor := self.patient_monitor) else []
        if self.source_error and self.occupancy == Occupancy.MONITORED:
            faults.insert(0, Fault(FaultKind.SOURCE, f"Not monitoring: {self.source_error}"))
        return faults

    def _has_unacknowledged_fault(self, faults: list[Fault]) -> bool:
        self._acknowledged_faults = self._acknowledged_faults.intersection(faults)
        return any(fault.is_audible and fault not in self._acknowledged_faults for fault in faults)
