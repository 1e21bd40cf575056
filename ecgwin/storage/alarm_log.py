"""Every alarm that sounded, with its acknowledgment and annotation."""

from collections.abc import Iterable
from contextlib import closing
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any

import numpy as np

from ecgwin.core.labels import AlarmKind, Priority
from ecgwin.core.recording import Lead
from ecgwin.core.results import Alarm
from ecgwin.storage.audit import AuditLog
from ecgwin.storage.block_codec import SAMPLE_DTYPE
from ecgwin.storage.database import Database, get_timestamp, parse_timestamp
from ecgwin.storage.signal_files import SignalFileManager

STRIP_BEFORE_S, STRIP_AFTER_S = 12.0, 4.0
_STATE_COLUMNS = "priority, start_s, end_s, event_duration_s, extreme_bpm"
_PATIENT_ID_SQL = """coalesce((SELECT patient_id FROM recordings WHERE id = ?2),
                     (SELECT coalesce(merged_into, id) FROM patients WHERE id = ?1))"""


@dataclass(frozen=True)
class AlarmEntry:
    id: int
    patient_id: int | None
    recording_id: int | None
    acknowledged_by: str | None
    acknowledged_at: datetime | None
    sounded_at: datetime
    alarm: Alarm
    note: str
    is_false: bool


class AlarmRepository:
    def __init__(self, db: Database, audit: AuditLog, files: SignalFileManager) -> None:
        self._db = db
        self._audit = audit
        self._files = files

    def add_alarm(
        self, patient_id: int | None, alarm: Alarm, sounded_at: datetime, recording_id: int | None = None
    ) -> int:
        """Log an alarm. If it sounded during a recording, its times and its patient are the recording's."""
        alarm_id: int = self._db.query_value(
            f"""INSERT INTO alarms (patient_id, recording_id, kind, sounded_at, {_STATE_COLUMNS})
                VALUES ({_PATIENT_ID_SQL}, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9) RETURNING id""",
            (patient_id, recording_id, alarm.kind.value, sounded_at.isoformat(), *_serialize_state(alarm)),
        )
        return alarm_id

    def update_alarm(self, alarm_id: int, alarm: Alarm) -> None:
        self._db.execute_sql(
            f"UPDATE alarms SET ({_STATE_COLUMNS}) = (?, ?, ?, ?, ?) WHERE id = ?", (*_serialize_state(alarm), alarm_id)
        )

    def acknowledge_alarms(self, alarm_ids: Iterable[int]) -> None:
        with self._db.begin_transaction() as connection:
            connection.executemany(
                "UPDATE alarms SET acknowledged_by = ?, acknowledged_at = ? WHERE id = ? AND acknowledged_at IS NULL",
                [(self._audit.operator, get_timestamp(), alarm_id) for alarm_id in alarm_ids],
            )

    def annotate_alarm(self, alarm_id: int, note: str, is_false: bool) -> None:
        with self._db.begin_transaction():
            for patient_id, recording_id, kind, sounded_at in self._db.execute_sql(
                """UPDATE alarms SET note = ?, is_false = ? WHERE id = ?
                   RETURNING patient_id, recording_id, kind, sounded_at""",
                (note, is_false, alarm_id),
            ):
                detail = f"{kind} at {sounded_at}{', marked false' * is_false}: {note}"
                self._audit.add_entry("annotated alarm", detail, patient_id=patient_id, recording_id=recording_id)

    def load_strip(self, alarm_id: int) -> tuple[Lead, float] | None:
        """Return an alarm's strip, and the time in it at which the alarm sounded.

        Release 0.1.0 stored strips in the catalog. Later ones are read from the recording.
        """
        for name, rate_hz, samples, calibrated, alarm_at_s in self._db.execute_sql(
            "SELECT lead, rate_hz, samples, calibrated, alarm_at_s FROM alarm_strips WHERE alarm_id = ?", (alarm_id,)
        ):
            return Lead(name, rate_hz, np.frombuffer(samples, SAMPLE_DTYPE), bool(calibrated)), alarm_at_s
        for entry in self._query_alarms("id = ?", alarm_id):
            if entry.recording_id:
                with closing(self._files.open(entry.recording_id)) as file:
                    lead, alarm_s = file.load_leads()[0], entry.alarm.start_s
                    start_s, end_s = max(alarm_s - STRIP_BEFORE_S, 0), min(alarm_s + STRIP_AFTER_S, lead.duration_s)
                    return replace(lead, samples=lead.between(start_s, end_s)), alarm_s - start_s
        return None

    def list_alarms(
        self, patient_id: int | None = None, recording_id: int | None = None, limit: int = -1
    ) -> list[AlarmEntry]:
        """Return the alarms of a patient, of a recording or of everyone, newest first."""
        arguments = {"patient_id": patient_id, "recording_id": recording_id}
        filters = {column: value for column, value in arguments.items() if value is not None}
        condition = " AND ".join(f"{column} = ?" for column in filters) or "1"
        return self._query_alarms(condition, *filters.values(), limit=limit)

    def list_false_alarms(self) -> list[AlarmEntry]:
        """Return the alarms that were marked false in real recordings outside the trash, newest first."""
        return self._query_alarms(
            """is_false AND EXISTS (
                   SELECT 1 FROM recordings r JOIN patients p ON p.id = r.patient_id
                   WHERE r.id = recording_id AND NOT simulated AND r.deleted_at IS NULL AND p.deleted_at IS NULL)"""
        )

    def _query_alarms(self, condition: str, *parameters: object, limit: int = -1) -> list[AlarmEntry]:
        rows = self._db.execute_sql(
            f"""SELECT id, patient_id, recording_id, acknowledged_by, acknowledged_at, sounded_at, note, is_false,
                       kind, {_STATE_COLUMNS}
                FROM alarms WHERE {condition} ORDER BY id DESC LIMIT ?""",
            [*parameters, limit],
        )
        return [_deserialize_entry(row) for row in rows]


def _deserialize_entry(row: tuple[Any, ...]) -> AlarmEntry:
    alarm_id, patient_id, recording_id, operator, acknowledged_at, sounded_at, note, is_false, *alarm_columns = row
    kind, priority, *times_and_rate = alarm_columns
    alarm = Alarm(AlarmKind(kind), Priority(priority), *times_and_rate)
    times = parse_timestamp(acknowledged_at), datetime.fromisoformat(sounded_at)
    return AlarmEntry(alarm_id, patient_id, recording_id, operator, *times, alarm, note, bool(is_false))


def _serialize_state(alarm: Alarm) -> tuple[object, ...]:
    values = alarm.start_s, alarm.end_s, alarm.event_duration_s, alarm.extreme_bpm
    return alarm.priority.value, *(None if value is None else float(value) for value in values)
