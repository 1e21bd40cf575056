"""The central station's beds, and the unit profiles that hold its default alarm limits."""

import json
from collections.abc import Sequence
from dataclasses import dataclass

from ecgwin.analysis.alarms.limits import DEFAULT_LIMITS, AlarmLimits
from ecgwin.core.errors import EcgError
from ecgwin.storage.audit import AuditLog
from ecgwin.storage.database import Database
from ecgwin.storage.serializers import deserialize_alarm_limits, serialize_alarm_limits

MAX_NAME_LENGTH = 24


@dataclass(frozen=True)
class BedRecord:
    name: str
    device: str
    """The settings that reconnect the bed's source, or "" if it has none."""
    is_occupied: bool
    patient_id: int | None
    limits: AlarmLimits
    standby_until_s: float | None
    """POSIX time at which standby ends."""


def validate_name(field: str, name: str) -> str:
    name = " ".join(name.split())
    if not 1 <= len(name) <= MAX_NAME_LENGTH:
        raise EcgError(f"the {field} must have 1 to {MAX_NAME_LENGTH} characters, got {len(name)}")
    return name


class UnitRepository:
    def __init__(self, db: Database, audit: AuditLog) -> None:
        self._db = db
        self._audit = audit

    def list_beds(self) -> list[BedRecord]:
        rows = self._db.execute_sql(
            "SELECT name, device, occupied, patient_id, alarm_limits, standby_until_s FROM beds ORDER BY position"
        )
        return [
            BedRecord(name, device, bool(occupied), patient_id, _parse_limits(limits), standby_until_s)
            for name, device, occupied, patient_id, limits, standby_until_s in rows
        ]

    def save_beds(self, beds: Sequence[BedRecord]) -> None:
        rows = [
            (bed.name, bed.device, bed.is_occupied, bed.patient_id, _format_limits(bed.limits), bed.standby_until_s)
            for bed in beds
        ]
        with self._db.begin_transaction() as connection:
            connection.execute("DELETE FROM beds")
            # The subquery yields NULL for a patient who has been erased.
            connection.executemany(
                "INSERT INTO beds VALUES (NULL, ?, ?, ?, (SELECT id FROM patients WHERE id = ?), ?, ?)", rows
            )

    def list_profiles(self) -> dict[str, AlarmLimits]:
        rows = self._db.execute_sql("SELECT name, alarm_limits FROM unit_profiles ORDER BY name")
        return {name: _parse_limits(limits) for name, limits in rows}

    def get_active_profile(self) -> tuple[str | None, AlarmLimits]:
        """Return the active profile's name and limits, or None and the shipped limits."""
        rows = self._db.execute_sql("SELECT name, alarm_limits FROM unit_profiles WHERE active")
        return (rows[0][0], _parse_limits(rows[0][1])) if rows else (None, DEFAULT_LIMITS)

    def save_profile(self, name: str, limits: AlarmLimits) -> str:
        """Add or replace a profile, and return its normalized name."""
        name, stored_limits = validate_name("profile name", name), _format_limits(limits)
        with self._db.begin_transaction() as connection:
            connection.execute(
                "INSERT INTO unit_profiles VALUES (?1, ?2, 0) ON CONFLICT DO UPDATE SET alarm_limits = ?2",
                (name, stored_limits),
            )
            self._audit.add_entry("saved unit profile", f"{name}: {stored_limits}")
        return name

    def activate_profile(self, name: str | None) -> None:
        """Make a profile the default for new patients. None selects the shipped limits."""
        with self._db.begin_transaction() as connection:
            connection.execute("UPDATE unit_profiles SET active = name IS ?", (name,))
            self._audit.add_entry("selected unit profile", name or "shipped limits")

    def delete_profile(self, name: str) -> None:
        with self._db.begin_transaction() as connection:
            connection.execute("DELETE FROM unit_profiles WHERE name = ?", (name,))
            self._audit.add_entry("deleted unit profile", name)


def _format_limits(limits: AlarmLimits) -> str:
    return json.dumps(serialize_alarm_limits(limits))


def _parse_limits(text: str) -> AlarmLimits:
    return deserialize_alarm_limits(json.loads(text))
