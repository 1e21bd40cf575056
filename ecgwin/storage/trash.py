"""The trash: deleted items can be restored until it is emptied, which erases them permanently."""

from pathlib import Path

from ecgwin.core.errors import EcgError
from ecgwin.storage.audit import AuditLog
from ecgwin.storage.database import Database, StorageError, get_timestamp
from ecgwin.storage.erasure import PATIENT_KEY, RECORDING_KEY, ErasureKeys, delete_rows, erase_from_safety_copy
from ecgwin.storage.paths import DataPaths
from ecgwin.storage.patients import Patient, PatientRepository
from ecgwin.storage.recording_info import RecordingInfo, RecordingState
from ecgwin.storage.recordings import RecordingRepository
from ecgwin.storage.signal_files import SignalFileManager

_DELETED_PATIENTS_SQL = "SELECT id FROM patients WHERE deleted_at IS NOT NULL"


class Trash:
    def __init__(
        self,
        db: Database,
        audit: AuditLog,
        patients: PatientRepository,
        recordings: RecordingRepository,
        files: SignalFileManager,
        paths: DataPaths,
    ) -> None:
        self._db = db
        self._audit = audit
        self._patients = patients
        self._recordings = recordings
        self._files = files
        self._paths = paths

    def list_patients(self) -> list[Patient]:
        """Return the deleted patients. Their recordings are deleted with them."""
        rows = self._db.execute_sql(f"{_DELETED_PATIENTS_SQL} ORDER BY deleted_at DESC")
        return [self._patients.get_patient(patient_id) for (patient_id,) in rows]

    def list_recordings(self) -> list[RecordingInfo]:
        """Return the individually deleted recordings."""
        return self._recordings.query_recordings("r.deleted_at IS NOT NULL")

    def delete_patient(self, patient_id: int) -> None:
        with self._db.begin_transaction():
            patient_id = self._patients.get_patient(patient_id).id
            _check_finished(self._recordings.list_recordings(patient_id))
            self._set_deleted_at("patients", patient_id, get_timestamp())
            self._audit.add_entry("deleted patient", patient_id=patient_id)

    def delete_recording(self, recording_id: int) -> None:
        with self._db.begin_transaction():
            _check_finished([self._recordings.get_info(recording_id)])
            self._set_deleted_at("recordings", recording_id, get_timestamp())
            self._audit.add_entry("deleted recording", recording_id=recording_id)

    def restore_patient(self, patient_id: int) -> None:
        with self._db.begin_transaction():
            if not self._db.execute_sql(f"{_DELETED_PATIENTS_SQL} AND id = ?", (patient_id,)):
                return
            record_number = self._patients.get_patient(patient_id).record_number
            if existing_patient := self._patients.find_by_record_number(record_number):
                raise EcgError(
                    f"record number {record_number} now belongs to {existing_patient.label}; change theirs first"
                )
            self._set_deleted_at("patients", patient_id, None)
            self._audit.add_entry("restored patient", patient_id=patient_id)

    def restore_recording(self, recording_id: int) -> None:
        """Restore a recording, and its patient if they are in the trash too."""
        with self._db.begin_transaction():
            self.restore_patient(self._recordings.get_info(recording_id).patient_id)
            self._set_deleted_at("recordings", recording_id, None)
            self._audit.add_entry("restored recording", recording_id=recording_id)

    def erase_all(self) -> list[Path]:
        """Erase what is in the trash, here and in the safety copies, and what the audit trail says of it.

        Return the safety copies that could not be edited. They are kept: they may hold others' only records.
        """
        keys = self._find_erasure_keys()
        if not keys.patients and not keys.recordings:
            return []
        # The safety copies go first: after a kill the trash is still full, and emptying it again finishes.
        skipped_copies = []
        for directory in self._paths.list_safety_copies():
            try:
                erase_from_safety_copy(directory, self._db.key, keys)
            except StorageError, OSError:
                skipped_copies.append(directory)
        with self._db.begin_transaction():
            if self._find_erasure_keys() != keys:
                raise EcgError("the trash changed while it was being emptied; empty it again")
            patient_ids = [key[0] for key in keys.patients]
            recording_ids = [key[0] for key in keys.recordings]
            for recording_id in recording_ids:
                self._audit.add_entry("erased recording", recording_id=recording_id)
            for patient_id in patient_ids:
                self._audit.add_entry("erased patient", patient_id=patient_id)
            delete_rows(self._db, patient_ids, recording_ids)
        self._files.remove_orphans()
        # Deleting zeroes a row, but not the copies of it that SQLite left behind when it moved it.
        self._db.execute_sql("VACUUM")
        return skipped_copies

    def _find_erasure_keys(self) -> ErasureKeys:
        with self._db.begin_transaction(writable=False):
            return ErasureKeys(
                self._db.execute_sql(
                    f"""SELECT {PATIENT_KEY} FROM patients
                        WHERE deleted_at NOT NULL OR merged_into IN ({_DELETED_PATIENTS_SQL}) ORDER BY id"""
                ),
                self._db.execute_sql(
                    f"""SELECT {RECORDING_KEY} FROM recordings
                        WHERE deleted_at NOT NULL OR patient_id IN ({_DELETED_PATIENTS_SQL}) ORDER BY id"""
                ),
            )

    def _set_deleted_at(self, table: str, row_id: int, deleted_at: str | None) -> None:
        self._db.execute_sql(f"UPDATE {table} SET deleted_at = ? WHERE id = ?", (deleted_at, row_id))


def _check_finished(recordings: list[RecordingInfo]) -> None:
    for info in recordings:
        if info.state == RecordingState.RECORDING:
            raise EcgError(f"{info.patient} is being recorded; discharge them or disconnect the device first")
