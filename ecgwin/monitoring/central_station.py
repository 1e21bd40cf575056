"""Up to 16 beds, without a UI. They share one audio output and three threads: analysis, samples and catalog."""

import shutil
import threading
from collections.abc import Callable
from contextlib import suppress
from itertools import count

from ecgwin.analysis.alarms.limits import AlarmLimits
from ecgwin.analysis.classic.network import ClassicNetwork
from ecgwin.analysis.classification.classifier_head import ClassifierHead
from ecgwin.core.array_types import FloatArray
from ecgwin.core.errors import EcgError
from ecgwin.core.formatting import format_duration
from ecgwin.core.labels import Priority
from ecgwin.devices.source import POLL_INTERVAL_S, PacedSource, SignalSource
from ecgwin.monitoring.acquisition import Acquisition
from ecgwin.monitoring.alarm_manager import AudioPause, get_highest_priority
from ecgwin.monitoring.analysis_host import AnalysisHost
from ecgwin.monitoring.audio_output import AudioOutput
from ecgwin.monitoring.bed import Bed
from ecgwin.monitoring.classic_display import ClassicDisplay
from ecgwin.monitoring.patient_monitor import STALL_TIMEOUT_S, PatientMonitor
from ecgwin.monitoring.status import Fault, FaultKind, Occupancy
from ecgwin.monitoring.stay import Stay
from ecgwin.monitoring.worker import JobQueue, Worker
from ecgwin.storage.store import Store
from ecgwin.storage.unit import BedRecord, validate_name

MAX_BEDS = 16
ANALYSIS_INTERVAL_S, SAVE_INTERVAL_S, CATALOG_INTERVAL_S = 0.1, 0.45, 0.5
TRANSFER_STANDBY_S = 15 * 60
DISK_WARNING_S = 7 * 86400
_BYTES_PER_SAMPLE = 4
"""An upper bound: samples are stored compressed."""
_SLEEP_FAULT = Fault(
    FaultKind.SLEEP, "Sleep could not be prevented: turn off automatic sleep, which would stop monitoring"
)


class CentralStation:
    """With `create_source`, which turns a bed's `device` into a source, beds are saved and failed devices retried."""

    def __init__(
        self,
        store: Store,
        audio_output: AudioOutput | None = None,
        create_source: Callable[[str], SignalSource] | None = None,
        analysis_host: AnalysisHost | None = None,
    ) -> None:
        self.store, self.audio_output, self.create_source = store, audio_output, create_source
        self.analysis_host = analysis_host or AnalysisHost()
        self.beds: tuple[Bed, ...] = ()
        self.lock = threading.RLock()
        self.audio_pause = AudioPause()
        self.default_limits = store.unit.get_active_profile()[1]
        self.head: ClassifierHead | None = None
        self.classic: ClassicNetwork | None = None
        self.displayed_bed: Bed | None = None
        """The bed on which `classic` runs, and whose beats beep if `qrs_beep` is set."""
        self.qrs_beep, self.is_simulation_audible = False, True
        self._classic_display: ClassicDisplay | None = None
        self._monitors: tuple[PatientMonitor, ...] = ()
        self._stays: set[Stay] = set()
        self._removed_acquisitions: list[Acquisition] = []
        self._jobs, self._saved_records = JobQueue(), store.unit.list_beds()
        self._disk_fault: Fault | None = None
        self._is_closed = False
        self._workers = (
            Worker("analysis", ANALYSIS_INTERVAL_S, self._analyze_beds),
            Worker("samples", SAVE_INTERVAL_S, self._save_signals),
            Worker("catalog", CATALOG_INTERVAL_S, self._save_catalog),
        )
        for worker in self._workers:
            worker.start()
        if audio_output:
            audio_output.start(self.get_audible_priority)

    def add_bed(self, name: str | None = None) -> Bed:
        with self.lock:
            if len(self.beds) >= MAX_BEDS:
                raise EcgError(f"a station has at most {MAX_BEDS} beds, got {len(self.beds) + 1}")
            bed = Bed(self, self._validate_bed_name(self.suggest_bed_name() if name is None else name, None))
            self.beds += (bed,)
            return bed

    def suggest_bed_name(self) -> str:
        names = {bed.name.casefold() for bed in self.beds}
        return next(f"Bed {number}" for number in count(1) if f"bed {number}" not in names)

    def rename_bed(self, bed: Bed, name: str) -> None:
        bed.name = self._validate_bed_name(name, bed)

    def remove_bed(self, bed: Bed) -> None:
        with self.lock:
            if bed.to_record().is_occupied:
                raise EcgError(f"{bed.name} has a patient; discharge or transfer them first")
            bed.disconnect_source()
            self._removed_acquisitions += filter(None, [bed.acquisition])
            self.beds = tuple(other for other in self.beds if other is not bed)

    def restore_beds(self) -> None:
        """Recreate the beds of the last run, and reconnect their sources."""
        assert self.create_source
        with self.lock:
            for record in self._saved_records:
                bed = self.add_bed(record.name)
                if record.is_occupied:
                    bed.restore_patient(record)
                if record.device:
                    try:
                        bed.connect_source(self.create_source(record.device), record.device, same_patient=True)
                    except EcgError as error:
                        bed.source_error = str(error)

    def transfer_patient(self, origin: Bed, destination: Bed, *, with_device: bool, same_person: bool = False) -> None:
        """Move a patient, with their history, alarms and limits, to an empty bed.

        With the device, monitoring is not interrupted, and the destination's device goes to `origin`. Without it,
        the destination is on standby until an ECG appears there. If `same_person`, the patient is already on the
        destination's device as an unidentified patient, whose signal becomes theirs.
        """
        with self.lock:
            if origin.occupancy == Occupancy.EMPTY:
                raise EcgError(f"{origin.name} has no patient to transfer")
            if (destination.occupancy != Occupancy.EMPTY) != same_person:
                raise EcgError(f"{destination.name} is occupied; discharge or transfer its patient first")
            if origin.patient_monitor:
                origin.add_marker(f"Transferred from {origin.name} to {destination.name}")
            if same_person:
                self._merge_into_bed(origin, destination)
            elif with_device or isinstance(origin.source, PacedSource):
                swapped = {origin: destination, destination: origin}
                origin.name, destination.name = destination.name, origin.name
                self.beds = tuple(swapped.get(bed, bed) for bed in self.beds)
            else:
                stay = origin.stay
                origin.discharge_patient()
                destination.start_stay(stay, Occupancy.STANDBY)
                destination.start_standby(TRANSFER_STANDBY_S)

    def check_not_admitted(self, patient_id: int | None, own_bed: Bed) -> None:
        for bed in self.beds:
            if patient_id and bed is not own_bed and patient_id == bed.to_record().patient_id:
                label = self.store.patients.get_patient(patient_id).label
                raise EcgError(f"{label} is already in {bed.name}; transfer or discharge them there")

    def set_default_limits(self, limits: AlarmLimits) -> None:
        """Set the limits of future patients. Those who are being monitored keep theirs."""
        with self.lock:
            self.default_limits = limits
            for bed in self.beds:
                if bed.occupancy == Occupancy.EMPTY:
                    bed.stay.limits = limits

    def get_audible_priority(self) -> Priority | None:
        beds = [bed for bed in self.beds if self.is_simulation_audible or not bed.is_simulated]
        priority = get_highest_priority([bed.get_audible_priority() for bed in beds])
        return None if self.audio_pause.remaining_s else priority

    def get_faults(self) -> list[Fault]:
        """Return the faults that belong to no bed."""
        bed_stays = {bed.stay for bed in self.beds if bed.patient_monitor}
        errors = [self._jobs.error, *(stay.jobs.error for stay in self._stays - bed_stays)]
        errors += [recorder.error for monitor in self._monitors if monitor.is_ended for recorder in monitor.recorders]
        faults = [Fault(FaultKind.STORAGE, f"Not saving: {error}") for error in dict.fromkeys(errors) if error]
        if self.audio_output and self.audio_output.fault:
            faults.append(Fault(FaultKind.AUDIO, self.audio_output.fault))
        if any(bed.acquisition and bed.acquisition.sleep_inhibitor_failed for bed in self.beds):
            faults.append(_SLEEP_FAULT)
        return [*faults, *filter(None, [self._disk_fault])]

    def measure_analysis_lag_s(self) -> float:
        """Return the longest duration of signal that is waiting for analysis in any bed."""
        lags_s = (
            monitor.signal_buffer.end_s - monitor.analysis.position / monitor.signal_buffer.stream_info.rate_hz
            for monitor in self._monitors
        )
        return max(lags_s, default=0.0)

    def get_classic_outputs(self, bed: Bed) -> FloatArray | None:
        display = self._classic_display
        return display.get_outputs() if display and display.signal_buffer is bed.signal_buffer else None

    def get_poll_interval_s(self, bed: Bed) -> float:
        """Return the interval between reads of a bed's source. With many beds, reads would dominate the CPU time."""
        return POLL_INTERVAL_S * (1 if bed is self.displayed_bed else min(max(len(self.beds) / 2.5, 1), 6))

    def create_stay(self) -> Stay:
        return Stay(self.store, self.default_limits, self.audio_pause)

    def register_stay(self, stay: Stay) -> None:
        with self.lock:
            self._stays = self._stays | {stay}

    def register_monitor(self, monitor: PatientMonitor) -> None:
        with self.lock:
            self._monitors += (monitor,)
            self.register_stay(monitor.stay)

    def request_work(self) -> None:
        for worker in self._workers:
            worker.request_round()

    def close(self) -> None:
        """Stop, and block until the last sample is stored. The beds stay saved as they were."""
        with self.lock:
            if self._is_closed:
                return
            self._queue_bed_records()
            self._is_closed = True
            acquisitions = [*self._removed_acquisitions, *(bed.acquisition for bed in self.beds if bed.acquisition)]
            for acquisition in acquisitions:
                acquisition.stop()
        for acquisition in acquisitions:
            acquisition.wait_until_stopped()
        analysis, samples, catalog = self._workers
        analysis.stop(STALL_TIMEOUT_S)
        self.analysis_host.close()
        # Jobs create the recordings that the samples need, and then close them.
        catalog.stop()
        samples.stop()
        for monitor in self._monitors:
            for recorder in monitor.recorders:
                recorder.close()
        self._save_catalog()
        if self.audio_output:
            self.audio_output.close()

    def _merge_into_bed(self, origin: Bed, destination: Bed) -> None:
        stay = origin.stay
        if stay.unconfirmed_patient_id or not stay.patient_id:
            raise EcgError(f"confirm or admit the patient in {origin.name} before this transfer")
        destination.stay.identify_patient(stay.patient_id)
        destination.stay.set_limits(stay.limits)
        origin.discharge_patient()

    def _validate_bed_name(self, name: str, own_bed: Bed | None) -> str:
        name = validate_name("bed name", name)
        if any(bed.name.casefold() == name.casefold() for bed in self.beds if bed is not own_bed):
            raise EcgError(f"the bed name {name!r} is already in use")
        return name

    def _analyze_beds(self) -> bool:
        has_backlog = False
        for monitor in self._monitors:
            has_backlog |= monitor.analysis.process_pending(monitor.stay.limits, self.head, monitor.is_ended)
        with self.lock:
            for bed in () if self._is_closed else self.beds:
                bed.update_state()
        self._run_classic_display()
        return has_backlog

    def _run_classic_display(self) -> None:
        monitor, display = self.displayed_bed and self.displayed_bed.patient_monitor, self._classic_display
        if not monitor or not self.classic or monitor.analysis.error_message:
            self._classic_display = None
            return
        if not display or display.signal_buffer is not monitor.signal_buffer or display.network is not self.classic:
            display = self._classic_display = ClassicDisplay(monitor.signal_buffer, self.classic)
        is_audible = self.is_simulation_audible or not monitor.signal_buffer.stream_info.simulated
        for delay_s in display.process_pending():
            if self.qrs_beep and is_audible and self.audio_output and monitor.analysis.get_vitals().heart_rate_bpm:
                self.audio_output.schedule_beep(delay_s)

    def _save_signals(self) -> bool:
        for monitor in self._monitors:
            monitor.save_pending()
        return False

    def _save_catalog(self) -> bool:
        for stay in self._stays:
            stay.jobs.run_pending()
        with self.lock:
            self._queue_bed_records()
            self._monitors = tuple(monitor for monitor in self._monitors if not monitor.is_finished)
            in_use = {*(bed.stay for bed in self.beds), *(monitor.stay for monitor in self._monitors)}
            self._stays = in_use | {stay for stay in self._stays if not stay.jobs.is_empty}
        self._jobs.run_pending()
        self._check_disk_space()
        return False

    def _queue_bed_records(self) -> None:
        if not self.create_source or self._is_closed or not self.beds:
            return
        records: list[BedRecord] = [bed.to_record() for bed in self.beds]
        if records != self._saved_records:
            self._saved_records = records
            self._jobs.submit_job(lambda: self.store.unit.save_beds(records), key="beds")

    def _check_disk_space(self) -> None:
        buffers = [monitor.signal_buffer for monitor in self._monitors if monitor.active_recorder]
        bytes_per_s = _BYTES_PER_SAMPLE * sum(signal_buffer.stream_info.rate_hz for signal_buffer in buffers)
        fault = None
        with suppress(OSError):
            free_bytes = shutil.disk_usage(self.store.directory).free
            if free_bytes < bytes_per_s * DISK_WARNING_S:
                remaining = format_duration(max(free_bytes / bytes_per_s // 3600, 1) * 3600)
                text = f"Low disk space: {free_bytes / 1e9:.1f} GB is free, for about {remaining} of recording"
                fault = Fault(FaultKind.DISK_SPACE, text)
        self._disk_fault = fault
