"""Verifying stored signals, and keeping the result in the catalog."""

import json
from collections.abc import Sequence
from contextlib import closing, suppress

from ecgwin.core.progress import Progress, ignore_progress
from ecgwin.core.signal_warnings import SignalWarning
from ecgwin.storage.database import Database, StorageError
from ecgwin.storage.signal_files import SignalFileManager

MAX_LISTED_RANGES = 3


class SignalVerifier:
    def __init__(self, db: Database, files: SignalFileManager) -> None:
        self._db = db
        self._files = files
        self._intact_versions: dict[int, tuple[int, int]] = {}
        """By recording id, the size and modification time at which its file last verified as intact."""

    def verify_recording(self, recording_id: int, progress: Progress = ignore_progress) -> tuple[str, ...]:
        """Return the warnings about a recording's damaged samples, and store them for listings."""
        with closing(self._files.open(recording_id)) as file:
            status = file.path.stat()
            version = (status.st_size, status.st_mtime_ns)
            if self._intact_versions.get(recording_id) == version:
                return ()
            ranges_s = file.find_damaged_ranges(progress)
        if not ranges_s:
            self._intact_versions[recording_id] = version
        self._save_damaged_ranges(recording_id, ranges_s)
        return describe_damage(ranges_s)

    def list_warnings(self, recording_id: int) -> tuple[str, ...]:
        """Return the result of the last verification, without reading the signal."""
        serialized = self._db.query_value("SELECT damaged_ranges FROM recordings WHERE id = ?", (recording_id,))
        return describe_damage(json.loads(serialized or "[]"))

    def invalidate_result(self, recording_id: int) -> None:
        self._intact_versions.pop(recording_id, None)

    def _save_damaged_ranges(self, recording_id: int, ranges_s: Sequence[Sequence[float]]) -> None:
        serialized = json.dumps(ranges_s)
        if serialized != self._db.query_value("SELECT damaged_ranges FROM recordings WHERE id = ?", (recording_id,)):
            # A full disk must not keep the recording from opening.
            with suppress(StorageError):
                self._db.execute_sql(
                    "UPDATE recordings SET damaged_ranges = ? WHERE id = ?", (serialized, recording_id)
                )


def describe_damage(ranges_s: Sequence[Sequence[float]]) -> tuple[str, ...]:
    """Return the warnings about `ranges_s`. They omit lead names, which may be personal."""
    listed, unlisted_count = ranges_s[:MAX_LISTED_RANGES], len(ranges_s) - MAX_LISTED_RANGES
    further = [SignalWarning.FURTHER_DAMAGE.format(unlisted_count)] if unlisted_count > 0 else []
    return (*(SignalWarning.DAMAGED.format(*range_s) for range_s in listed), *further)
