"""Studies: each recording's request, symptom diary and progress toward a signed report."""

import json
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime

from ecgwin.core.errors import EcgError
from ecgwin.storage.audit import AuditLog
from ecgwin.storage.database import Database, StorageError, parse_timestamp
from ecgwin.storage.recording_info import StudyStatus

MAX_TEXT_LENGTH = 500
MAX_SYMPTOMS = 1000

LAST_EDIT_SQL = "(SELECT coalesce(max(id), 0) FROM edits WHERE recording_id = r.id AND state = 'standing')"
"""Applied edits form a stack, so the last id identifies them all, and an undo restores the signed state."""
STATUS_SQL = f"""coalesce(
    (SELECT CASE WHEN revision != s.revision OR edit_id != {LAST_EDIT_SQL} THEN 'changed'
                 WHEN version > 1 THEN 'amended' ELSE 'signed' END
     FROM reports INDEXED BY reports_by_study WHERE recording_id = r.id AND patient_id = r.patient_id
     ORDER BY version DESC LIMIT 1),
    CASE WHEN stage = 'new' AND {LAST_EDIT_SQL} THEN 'in_review' ELSE stage END)"""
"""The `StudyStatus` of recording `r` and study `s`."""


@dataclass(frozen=True, order=True)
class Symptom:
    time_s: float
    """From the start of the recording. A diary entry may lie outside it."""
    text: str


@dataclass(frozen=True)
class Study:
    indication: str = ""
    referrer: str = ""
    technician: str = ""
    hooked_up_at: datetime | None = None
    """The clock time of the first sample. It overrides the start time that the file or device gave."""
    symptoms: tuple[Symptom, ...] = ()


class StudyRepository:
    def __init__(self, db: Database, audit: AuditLog) -> None:
        self._db = db
        self._audit = audit

    def get_study(self, recording_id: int) -> Study:
        rows = self._db.execute_sql(
            "SELECT indication, referrer, technician, hooked_up_at, symptoms FROM studies WHERE recording_id = ?",
            (recording_id,),
        )
        if not rows:
            raise EcgError(f"there is no recording {recording_id}")
        indication, referrer, technician, hooked_up_at, symptoms = rows[0]
        diary = tuple(Symptom(*entry) for entry in json.loads(symptoms))
        return Study(indication, referrer, technician, parse_timestamp(hooked_up_at), diary)

    def save_study(self, recording_id: int, study: Study) -> None:
        """Save the details and the diary. A change counts as a change since signing."""
        study = _normalize_study(study)
        with self._db.begin_transaction() as connection:
            if study == self.get_study(recording_id):
                return
            connection.execute(
                """UPDATE studies SET (indication, referrer, technician, hooked_up_at, symptoms) = (?, ?, ?, ?, ?),
                   revision = revision + 1, search_text = NULL WHERE recording_id = ?""",
                (
                    study.indication,
                    study.referrer,
                    study.technician,
                    study.hooked_up_at and study.hooked_up_at.isoformat(),
                    json.dumps([[symptom.time_s, symptom.text] for symptom in study.symptoms]),
                    recording_id,
                ),
            )
            self._audit.add_entry("edited study", recording_id=recording_id)

    def mark_opened(self, recording_id: int) -> None:
        """Move a new study to "in review". A full disk must not prevent reading it."""
        with suppress(StorageError):
            self._db.execute_sql(
                "UPDATE studies SET stage = 'in_review' WHERE recording_id = ? AND stage = 'new'", (recording_id,)
            )

    def set_ready_to_sign(self, recording_id: int, is_ready: bool) -> None:
        stage = StudyStatus.TO_SIGN if is_ready else StudyStatus.IN_REVIEW
        with self._db.begin_transaction() as connection:
            connection.execute("UPDATE studies SET stage = ? WHERE recording_id = ?", (stage.value, recording_id))
            self._audit.add_entry("marked to sign" if is_ready else "returned to review", recording_id=recording_id)


def _normalize_study(study: Study) -> Study:
    def normalize_text(field: str, text: str) -> str:
        if len(text := " ".join(text.split())) > MAX_TEXT_LENGTH:
            raise EcgError(f"the {field} has {len(text):,} characters; the limit is {MAX_TEXT_LENGTH}")
        return text

    if len(study.symptoms) > MAX_SYMPTOMS:
        raise EcgError(f"the diary has {len(study.symptoms):,} entries; the limit is {MAX_SYMPTOMS:,}")
    return Study(
        normalize_text("indication", study.indication),
        normalize_text("referrer", study.referrer),
        normalize_text("technician", study.technician),
        study.hooked_up_at,
        tuple(sorted(Symptom(float(entry.time_s), normalize_text("symptom", entry.text)) for entry in study.symptoms)),
    )
