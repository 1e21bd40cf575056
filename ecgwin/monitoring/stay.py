"""One patient's time on the station. It outlives changes of device and of bed."""

import math
import time
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

from ecgwin.analysis.alarms.limits import AlarmLimits
from ecgwin.core.errors import EcgError
from ecgwin.core.recording import Note
from ecgwin.monitoring.alarm_log import MAX_ENTRIES, AlarmLog, LoggedAlarm
from ecgwin.monitoring.alarm_manager import AlarmManager, AudioPause
from ecgwin.monitoring.trend_buffer import TrendBuffer
from ecgwin.monitoring.worker import JobQueue
from ecgwin.storage.patients import PatientKind
from ecgwin.storage.store import Store

HISTORY_S = 30 * 86400
"""An admitted patient's earlier monitoring is loaded this far back."""
MAX_NOTE_LENGTH = 500


@dataclass
class RecordingRange:
    recording_id: int
    start_timestamp_s: float
    end_timestamp_s: float = math.inf


class Stay:
    """Times in `trend`, `markers` and `recordings` are POSIX timestamps. Catalog writes go through `jobs`."""

    def __init__(self, store: Store, limits: AlarmLimits, audio_pause: AudioPause) -> None:
        self.store, self.limits = store, limits
        self.unconfirmed_patient_id: int | None = None
        self.record_id: int | None = None
        """The patient under whom recordings are stored. Only jobs change it."""
        self.has_signal = False
        self.alarm_manager, self.alarm_log = AlarmManager(audio_pause), AlarmLog()
        self.trend, self.jobs = TrendBuffer(), JobQueue()
        self.markers: list[Note] = []
        self.recordings: list[RecordingRange] = []
        self._admitted_id: int | None = None
        self._has_edited_limits = False

    @property
    def patient_id(self) -> int | None:
        return self._admitted_id or self.record_id

    def identify_patient(self, patient_id: int) -> None:
        """Assign the stay and what it has recorded to `patient_id`, and load that patient's history."""
        patients = self.store.patients
        if self.patient_id and (current := patients.get_patient(self.patient_id)).kind != PatientKind.UNIDENTIFIED:
            raise EcgError(f"this signal already belongs to {current.label}")
        if not self._has_edited_limits:
            self.limits = patients.get_limits(patient_id, self.limits)
        self._admitted_id, self.unconfirmed_patient_id = patient_id, None
        self.jobs.submit_job(partial(self._move_recordings, patient_id))
        # Limits that were set at the bed were meant for this patient, so they replace the stored ones.
        if self._has_edited_limits:
            self.set_limits(self.limits)
        self.jobs.submit_job(partial(self._load_history, patient_id))

    def set_limits(self, limits: AlarmLimits) -> None:
        def save_limits() -> None:
            if self.record_id:
                self.store.patients.set_limits(self.record_id, limits)

        self.limits, self._has_edited_limits = limits, True
        self.jobs.submit_job(save_limits)

    def get_active_record_id(self) -> int | None:
        """Return the patient for a new recording, or None if there is none or they have been deleted."""
        with suppress(EcgError):
            if self.record_id and self.store.patients.is_active(self.store.patients.get_patient(self.record_id).id):
                return self.record_id
        return None

    def set_record_id(self, patient_id: int) -> None:
        """Note the patient under whom a recording was stored. A deleted patient is replaced by an unidentified one."""
        if self.record_id and self.record_id == self._admitted_id:
            self._admitted_id = patient_id
        self.record_id = patient_id

    def acknowledge_alarms(self) -> None:
        kinds = {alarm.kind for alarm in self.alarm_manager.acknowledge_alarms()}
        entries = self.alarm_log.acknowledge_kinds(kinds)
        self.jobs.submit_job(lambda: self.store.alarms.acknowledge_alarms([entry.id for entry in entries if entry.id]))

    def annotate_alarm(self, entry: LoggedAlarm, note: str, is_false: bool) -> None:
        if len(note) > MAX_NOTE_LENGTH:
            raise EcgError(f"an alarm's note must have at most {MAX_NOTE_LENGTH} characters, got {len(note)}")
        entry.note, entry.is_false = note, is_false
        self.alarm_log.revision += 1
        self.jobs.submit_job(lambda: self.store.alarms.annotate_alarm(entry.id, note, is_false) if entry.id else None)

    def find_recording(self, timestamp_s: float) -> RecordingRange | None:
        matches = (span for span in self.recordings if span.start_timestamp_s <= timestamp_s <= span.end_timestamp_s)
        return max(matches, key=lambda span: span.start_timestamp_s, default=None)

    def _move_recordings(self, patient_id: int) -> None:
        store = self.store
        if self.record_id and store.patients.get_patient(self.record_id).kind == PatientKind.UNIDENTIFIED:
            for info in store.recordings.list_recordings(self.record_id):
                store.recordings.move_recording(info.id, patient_id)
        self.record_id = patient_id

    def _load_history(self, patient_id: int) -> None:
        store, known_ids = self.store, {span.recording_id for span in self.recordings}
        for info in store.recordings.list_recordings(patient_id):
            start_s = info.started_at.timestamp() if info.started_at else -math.inf
            if info.id in known_ids or start_s + info.duration_s < time.time() - HISTORY_S:
                continue
            # An imported recording has no live trend, and is not part of a stay.
            if len(trend := store.live_results.load_trend(info.id, info.duration_s)):
                markers = store.markers.list_markers(info.id)
                self.markers += [replace(marker, time_s=start_s + marker.time_s) for marker in markers]
                self.trend.add_rows(trend.to_rows())
                self.recordings.append(RecordingRange(info.id, start_s, start_s + info.duration_s))
        self.alarm_log.add_stored_entries(store.alarms.list_alarms(patient_id, limit=MAX_ENTRIES))
