"""Recording metadata, and access to the samples."""

import json
from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from datetime import datetime
from functools import partial
from typing import Any

import numpy as np

from ecgwin.core.errors import EcgError
from ecgwin.core.labels import AlarmKind
from ecgwin.core.progress import Progress, ignore_progress
from ecgwin.core.recording import Lead, Recording
from ecgwin.core.signal_warnings import SignalWarning
from ecgwin.storage.audit import AuditLog
from ecgwin.storage.database import CorruptDataError, Database, StorageError, get_timestamp, parse_timestamp
from ecgwin.storage.event_markers import EventMarkerRepository
from ecgwin.storage.patients import Patient, PatientKind, PatientRepository
from ecgwin.storage.recording_info import RecordingInfo, RecordingState, StudyStatus
from ecgwin.storage.sample_import import copy_samples
from ecgwin.storage.signal_file import SignalFile
from ecgwin.storage.signal_files import SignalFileManager
from ecgwin.storage.studies import STATUS_SQL
from ecgwin.storage.verification import SignalVerifier, describe_damage
from ecgwin.storage.writer import SampleWriter

_ACTIVE_CONDITION = "r.deleted_at IS NULL AND p.deleted_at IS NULL"
_UNFINISHED_CONDITION = "state = 'recording'"


class DuplicateRecordingError(EcgError):
    def __init__(self, stored: RecordingInfo) -> None:
        super().__init__(f"already stored as recording {stored.id}, under {stored.patient}")
        self.recording_id = stored.id


class RecordingRepository:
    def __init__(
        self,
        db: Database,
        audit: AuditLog,
        patients: PatientRepository,
        markers: EventMarkerRepository,
        files: SignalFileManager,
    ) -> None:
        self._db = db
        self._audit = audit
        self._patients = patients
        self._markers = markers
        self._files = files
        self.verifier = SignalVerifier(db, files)

    def get_info(self, recording_id: int) -> RecordingInfo:
        matches = self.query_recordings("r.id = ?", str(recording_id))  # As text, no number is too big to look for.
        if not matches:
            raise EcgError(f"there is no recording {recording_id}")
        return matches[0]

    def query_recordings(self, condition: str, *parameters: object, recover: bool = True) -> list[RecordingInfo]:
        """Return, newest first, the recordings `r` of patients `p` that meet an SQL condition."""
        if recover:
            self.recover_interrupted()
        rows = self._db.execute_sql(
            f"""SELECT r.id, patient_id, coalesce(hooked_up_at, started_at) AS start, stored_at, duration_s, source,
                       simulated, leads, rate_hz, state, {STATUS_SQL},
                       warnings, summary, name, record_number, damaged_ranges
                FROM recordings r CROSS JOIN patients p ON p.id = patient_id
                     CROSS JOIN studies s ON s.recording_id = r.id WHERE {condition}
                ORDER BY coalesce(start, stored_at) DESC, r.id DESC""",
            parameters,
        )
        return [self._deserialize_info(row) for row in rows]

    def open_recording(self, recording_id: int, verify: bool = True) -> Recording:
        """Return a recording whose samples are read on demand. Damaged ones are NaN, with a warning.

        Without `verify`, the warning is that of the last verification, and the signal is not read.
        """
        self.get_info(recording_id)
        damage_warnings = self.verifier.verify_recording(recording_id) if verify else ()
        info = self.get_info(recording_id)
        return Recording(
            self.load_leads(recording_id),
            info.started_at,
            self._patients.get_patient(info.patient_id).subject,
            tuple(self._markers.list_markers(recording_id)),
            tuple(dict.fromkeys(info.warnings + damage_warnings)),
            json.loads(
                self._db.query_value("SELECT device_measurements FROM studies WHERE recording_id = ?", (recording_id,))
            ),
        )

    def load_leads(self, recording_id: int) -> tuple[Lead, ...]:
        file = self._files.open(recording_id)
        file.on_damage = partial(self.verifier.invalidate_result, recording_id)
        return file.load_leads()

    def add_recording(
        self,
        recording: Recording,
        patient: int | Patient | Callable[[], int | Patient] | None = None,
        *,
        source: str = "",
        simulated: bool = False,
        progress: Progress = ignore_progress,
    ) -> int:
        """Store a recording atomically, under a patient id, a new patient or (None) an unidentified one.

        A callable `patient` is evaluated in the transaction that adds the recording.
        """
        with self._files.create_file(recording.leads) as (file, lock):
            # An incomplete file is discarded, so it needs no journal.
            file.execute_sql("PRAGMA journal_mode = OFF")
            fingerprint = copy_samples(recording, file, progress)
            file.close()
            with self._db.begin_transaction():
                for stored in self.query_recordings(f"fingerprint = ? AND {_ACTIVE_CONDITION}", fingerprint):
                    raise DuplicateRecordingError(stored)
                patient = patient() if callable(patient) else patient
                recording_id = self._insert_recording(patient, recording, file, source, simulated, fingerprint)
                self._markers.add_markers(recording_id, recording.notes)
                self._db.execute_sql(
                    "UPDATE studies SET device_measurements = ? WHERE recording_id = ?",
                    (json.dumps(recording.device_measurements), recording_id),
                )
                self._audit.add_entry("imported", source, recording_id=recording_id)
        self._files.release_lock(lock)
        return recording_id

    def start_recording(
        self,
        patient_id: int | None,
        rate_hz: float,
        *,
        lead: str = "ECG",
        calibrated: bool = True,
        source: str = "",
        simulated: bool = False,
        started_at: datetime | None = None,
    ) -> SampleWriter:
        """Begin a live recording."""
        leads = (Lead(lead, rate_hz, np.empty(0, np.float32), calibrated),)
        empty_recording = Recording(leads, started_at or datetime.now().astimezone())
        with self._files.create_file(leads) as (file, lock):
            file.execute_sql("PRAGMA journal_mode = WAL")
            with self._db.begin_transaction():
                recording_id = self._insert_recording(patient_id, empty_recording, file, source, simulated, None)
                self._audit.add_entry("recorded", source, recording_id=recording_id)
                patient_id = self.get_info(recording_id).patient_id

        def finish() -> None:
            try:
                self._finalize_recording(recording_id, RecordingState.COMPLETE)
            finally:
                self._files.release_lock(lock)

        return SampleWriter(file, recording_id, patient_id, rate_hz, finish)

    def set_warnings(self, recording_id: int, warnings: Sequence[str]) -> None:
        with self._db.begin_transaction() as connection:
            connection.execute("UPDATE recordings SET warnings = ? WHERE id = ?", (json.dumps(warnings), recording_id))

    def move_recording(self, recording_id: int, patient_id: int) -> None:
        """Reassign a recording and its alarms to another patient."""
        with self._db.begin_transaction() as connection:
            info = self.get_info(recording_id)
            if info.simulated:
                raise EcgError("a simulated recording cannot be filed under a real patient")
            patient_id = self._resolve_patient_id(patient_id)
            if patient_id == info.patient_id:
                return
            parameters = (patient_id, recording_id)
            connection.execute("UPDATE recordings SET patient_id = ? WHERE id = ?", parameters)
            connection.execute("UPDATE alarms SET patient_id = ? WHERE recording_id = ?", parameters)
            # Each entry names one patient, so that erasing either leaves no trace in the other's audit trail.
            self._audit.add_entry("moved away", patient_id=info.patient_id, recording_id=recording_id)
            self._audit.add_entry("moved here", patient_id=patient_id, recording_id=recording_id)
            self._merge_if_empty(info.patient_id, patient_id)

    def list_in_progress(self) -> Sequence[RecordingInfo]:
        return [info for info in self.query_recordings(_UNFINISHED_CONDITION) if info.state == RecordingState.RECORDING]

    def recover_interrupted(self) -> None:
        """Mark recordings whose writer process has exited as interrupted."""
        for recording_id, name in self._db.execute_sql(
            f"SELECT id, file FROM recordings WHERE {_UNFINISHED_CONDITION}"
        ):
            if not self._files.is_being_written(name):
                # On a full disk it stays as it is for now, and still opens.
                with suppress(StorageError):
                    self._finalize_recording(recording_id, RecordingState.INTERRUPTED)

    def list_recordings(self, patient_id: int | None = None) -> list[RecordingInfo]:
        """Return a patient's recordings, or everyone's, newest first. Those in the trash are left out."""
        if patient_id is None:
            return self.query_recordings(_ACTIVE_CONDITION)
        return self.query_recordings(
            f"patient_id = ? AND {_ACTIVE_CONDITION}", self._patients.get_patient(patient_id).id
        )

    def _finalize_recording(self, recording_id: int, state: RecordingState) -> None:
        with self._db.begin_transaction() as connection:
            with suppress(CorruptDataError):
                lead = self._load_first_lead(recording_id)
                connection.execute(
                    "UPDATE recordings SET duration_s = ?, rate_hz = ? WHERE id = ?",
                    (lead.duration_s, lead.rate_hz, recording_id),
                )
            connection.execute(
                f"UPDATE recordings SET state = ? WHERE id = ? AND {_UNFINISHED_CONDITION}", (state.value, recording_id)
            )

    def _load_first_lead(self, recording_id: int) -> Lead:
        with closing(self._files.open(recording_id)) as file:
            return file.load_leads()[0]

    def _resolve_patient_id(self, patient: int | Patient | None) -> int:
        if patient is None:
            return self._patients.add_unidentified().id
        if isinstance(patient, Patient):
            return self._patients.add_patient(patient).id
        stored_patient = self._patients.get_patient(patient)
        if stored_patient.kind == PatientKind.SIMULATED:
            raise EcgError("a real recording cannot be filed under the simulated patient")
        if not self._patients.is_active(stored_patient.id):
            raise EcgError(f"{stored_patient.label} is in the trash; restore them first")
        return stored_patient.id

    def _merge_if_empty(self, patient_id: int, target_id: int) -> None:
        """Merge an unidentified patient with no recordings left into the patient who received them."""
        remaining = self._db.execute_sql("SELECT 1 FROM recordings WHERE patient_id = ?", (patient_id,))
        if not remaining and self._patients.get_patient(patient_id).kind == PatientKind.UNIDENTIFIED:
            self._patients.merge_patients(target_id, patient_id)

    def _insert_recording(
        self,
        patient: int | Patient | None,
        recording: Recording,
        file: SignalFile,
        source: str,
        simulated: bool,
        fingerprint: str | None,
    ) -> int:
        row = {
            "patient_id": self._patients.get_simulated_patient().id if simulated else self._resolve_patient_id(patient),
            "file": file.path.name,
            "file_key": file.key,
            "state": (RecordingState.COMPLETE if fingerprint else RecordingState.RECORDING).value,
            "simulated": simulated,
            "source": source,
            "started_at": recording.started_at and recording.started_at.isoformat(),
            "stored_at": get_timestamp(),
            "duration_s": max(lead.duration_s for lead in recording.leads),
            "rate_hz": float(recording.lead().rate_hz),
            "leads": json.dumps([lead.name for lead in recording.leads]),
            "warnings": json.dumps(recording.warnings),
            "fingerprint": fingerprint,
        }
        self._db.execute_sql("DELETE FROM loose_files WHERE file = ?", (file.path.name,))
        recording_id: int = self._db.query_value(
            f"INSERT INTO recordings ({', '.join(row)}) VALUES ({', '.join('?' * len(row))}) RETURNING id",
            list(row.values()),
        )
        return recording_id

    def _deserialize_info(self, row: tuple[Any, ...]) -> RecordingInfo:
        recording_id, patient_id, started_at, stored_at, duration_s, source, simulated, *rest = row
        leads, rate_hz, state, status, warnings, summary, name, record_number, damaged_ranges = rest
        if state == RecordingState.RECORDING:
            with suppress(StorageError):
                lead = self._load_first_lead(recording_id)
                duration_s, rate_hz = lead.duration_s, lead.rate_hz
        summary = json.loads(summary or "{}")
        return RecordingInfo(
            id=recording_id,
            patient_id=patient_id,
            patient=Patient(record_number, name, id=patient_id).label,
            record_number=record_number,
            started_at=parse_timestamp(started_at),
            stored_at=datetime.fromisoformat(stored_at),
            duration_s=duration_s,
            source=source,
            simulated=bool(simulated),
            leads=tuple(json.loads(leads)),
            rate_hz=rate_hz,
            state=RecordingState(state),
            status=StudyStatus(status),
            warnings=(
                *json.loads(warnings),
                *[SignalWarning.INTERRUPTED.value] * (state == RecordingState.INTERRUPTED),
                *describe_damage(json.loads(damaged_ranges)),
            ),
            findings=tuple(summary["findings"]) if summary else None,
            beat_count=summary.get("beat_count"),
            mean_hr_bpm=summary.get("mean_hr_bpm"),
            live_alarms=self._list_alarm_kinds(recording_id) if state == RecordingState.RECORDING else (),
        )

    def _list_alarm_kinds(self, recording_id: int) -> tuple[AlarmKind, ...]:
        sql = "SELECT DISTINCT kind FROM alarms WHERE recording_id = ? AND NOT is_false"
        rows = self._db.execute_sql(sql, (recording_id,))
        return tuple(kind for kind in AlarmKind if (kind,) in rows)
