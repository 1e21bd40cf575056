"""Event markers: timed text in a recording."""

from collections.abc import Iterable

from ecgwin.core.recording import Note
from ecgwin.storage.database import Database


class EventMarkerRepository:
    def __init__(self, db: Database) -> None:
        self._db = db

    def add_marker(self, recording_id: int, note: Note) -> None:
        self.add_markers(recording_id, [note])

    def add_markers(self, recording_id: int, notes: Iterable[Note]) -> None:
        with self._db.begin_transaction() as connection:
            connection.executemany(
                "INSERT INTO marks (recording_id, time_s, text, duration_s) VALUES (?, ?, ?, ?)",
                ((recording_id, float(note.time_s), note.text, float(note.duration_s)) for note in notes),
            )

    def list_markers(self, recording_id: int) -> list[Note]:
        rows = self._db.execute_sql(
            "SELECT time_s, text, duration_s FROM marks WHERE recording_id = ? ORDER BY time_s, id", (recording_id,)
        )
        return [Note(*row) for row in rows]
