"""The audit trail of changes and exports."""

import getpass
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime

from ecgwin.storage.database import Database, get_timestamp


@dataclass(frozen=True)
class AuditEntry:
    at: datetime
    operator: str
    action: str
    patient_id: int | None
    recording_id: int | None
    detail: str


class AuditLog:
    def __init__(self, db: Database) -> None:
        self._db = db
        self.operator = "unknown"
        # In a container the user may have no name.
        with suppress(KeyError, OSError):
            self.operator = getpass.getuser()

    def add_entry(
        self, action: str, detail: str = "", *, patient_id: int | None = None, recording_id: int | None = None
    ) -> None:
        """Log an action. Only `detail` may contain patient data, because it is erased with the patient."""
        self._db.execute_sql(
            """INSERT INTO audit (at, operator, action, patient_id, recording_id, detail)
               VALUES (?1, ?2, ?3,
                       coalesce(?4, (SELECT patient_id FROM recordings WHERE id = ?5)), ?5, ?6)""",
            (get_timestamp(), self.operator, action, patient_id, recording_id, detail),
        )

    def list_entries(self, patient_id: int | None = None, limit: int = 5000) -> list[AuditEntry]:
        """Return the latest entries, newest first: all, or those of a patient and their recordings."""
        patient_condition = """WHERE patient_id IN (SELECT id FROM patients WHERE id = ?2 OR merged_into = ?2)
                        OR recording_id IN (SELECT id FROM recordings WHERE patient_id = ?2)"""
        rows = self._db.execute_sql(
            f"""SELECT at, operator, action, patient_id, recording_id, detail FROM audit
                {"WHERE ?2 IS NULL" if patient_id is None else patient_condition}
                ORDER BY id DESC LIMIT ?1""",
            (limit, patient_id),
        )
        return [AuditEntry(datetime.fromisoformat(timestamp), *columns) for timestamp, *columns in rows]
