"""The alarms of one stay, with their acknowledgments and annotations."""

import threading
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime

from ecgwin.core.labels import AlarmKind
from ecgwin.core.results import Alarm
from ecgwin.storage.alarm_log import AlarmEntry

MAX_ENTRIES = 2000
"""Older alarms remain available in storage."""


@dataclass(eq=False)
class LoggedAlarm:
    """`id` is None until the alarm is stored."""

    alarm: Alarm
    sounded_at: datetime
    is_active: bool = False
    is_acknowledged: bool = False
    note: str = ""
    is_false: bool = False
    id: int | None = None


class AlarmLog:
    """Thread-safe. `revision` increases with each change, so that a view knows when to refresh."""

    def __init__(self) -> None:
        self.revision = 0
        self._lock = threading.Lock()
        self._entries: list[LoggedAlarm] = []

    def add_entry(self, entry: LoggedAlarm) -> None:
        with self._lock:
            self._entries = [entry, *self._entries[: MAX_ENTRIES - 1]]
        self.revision += 1

    def add_stored_entries(self, stored: Iterable[AlarmEntry]) -> None:
        with self._lock:
            known_ids = {entry.id for entry in self._entries}
            entries = [
                LoggedAlarm(row.alarm, row.sounded_at, False, bool(row.acknowledged_at), row.note, row.is_false, row.id)
                for row in stored
                if row.id not in known_ids
            ]
            entries = sorted([*self._entries, *entries], key=lambda entry: entry.sounded_at, reverse=True)
            self._entries = entries[:MAX_ENTRIES]
        self.revision += 1

    def acknowledge_kinds(self, kinds: set[AlarmKind]) -> list[LoggedAlarm]:
        """Acknowledge every alarm of `kinds`, earlier repeats included, and return those that changed."""
        entries = [entry for entry in self._entries if entry.alarm.kind in kinds and not entry.is_acknowledged]
        for entry in entries:
            entry.is_acknowledged = True
        self.revision += 1
        return entries

    def get_entries(self) -> list[LoggedAlarm]:
        """Return the alarms, newest first. The list is never modified."""
        return self._entries
