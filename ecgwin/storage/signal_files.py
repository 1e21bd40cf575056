"""Creates, opens and removes signal files so that a crash never leaves an untracked file."""

import secrets
import uuid
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from weakref import WeakSet

from ecgwin.core.errors import EcgError
from ecgwin.core.recording import Lead
from ecgwin.storage.database import CorruptDataError, Database, StorageError
from ecgwin.storage.locks import FileLock
from ecgwin.storage.paths import DataPaths
from ecgwin.storage.signal_file import SignalFile

_SQLITE_SUFFIXES = ("", "-journal", "-wal", "-shm")


def generate_file_name() -> str:
    return f"{uuid.uuid4().hex}.db"


def generate_key() -> str:
    """Return a raw key, which unlike a passphrase needs no slow key derivation."""
    return f"x'{secrets.token_hex(32)}'"


def unlink_signal_file(path: Path) -> None:
    for ending in _SQLITE_SUFFIXES:
        path.with_name(f"{path.name}{ending}").unlink(missing_ok=True)


class SignalFileManager:
    def __init__(self, db: Database, paths: DataPaths) -> None:
        self._db = db
        self._paths = paths
        self._open_files: WeakSet[SignalFile] = WeakSet()

    def open(self, recording_id: int) -> SignalFile:
        """Open a recording's file, which stays open as long as something refers to it."""
        with self._db.lock:
            rows = self._db.execute_sql("SELECT file, file_key FROM recordings WHERE id = ?", (recording_id,))
            if not rows:
                raise EcgError(f"there is no recording {recording_id}")
            name, key = rows[0]
            if not (self._paths.signals / name).exists():
                raise CorruptDataError(self._paths.signals / name, "is missing")
            file = SignalFile(self._paths.signals / name, key)
            self._open_files.add(file)
            return file

    @contextmanager
    def create_file(self, leads: Sequence[Lead]) -> Iterator[tuple[SignalFile, FileLock]]:
        """Create and lock a file. It is removed if the `with` block fails or the process crashes in it."""
        name = generate_file_name()
        lock = self.get_lock(name)
        lock.acquire_exclusive()
        file = None
        try:
            with self._db.begin_transaction() as connection:
                connection.execute("INSERT INTO loose_files VALUES (?)", (name,))
                key = generate_key() if self._db.key else None
            file = SignalFile.create_file(self._paths.signals / name, key, leads)
            yield file, lock
        except BaseException:
            if file:
                file.close()
            self.release_lock(lock)
            with suppress(EcgError):
                self.remove_orphans()
            raise

    def get_lock(self, name: str) -> FileLock:
        """Return the lock held by the writer of a file's samples."""
        return FileLock(self._paths.locks / name)

    def release_lock(self, lock: FileLock) -> None:
        lock.close()
        with suppress(OSError):
            lock.path.unlink()

    def is_being_written(self, name: str) -> bool:
        if not (self._paths.locks / name).exists():
            return False
        lock = self.get_lock(name)
        # Shared, so that two processes that check concurrently do not mistake each other for the writer.
        if not lock.acquire_shared(timeout_s=0):
            lock.close()
            return True
        self.release_lock(lock)
        return False

    def has_pending_files(self) -> bool:
        return any(self.is_being_written(name) for (name,) in self._db.execute_sql("SELECT file FROM loose_files"))

    def remove_orphans(self) -> None:
        for (name,) in self._db.execute_sql("SELECT file FROM loose_files"):
            if self.is_being_written(name):
                continue
            # Windows cannot delete an open file; deletion is retried at the next start.
            with suppress(PermissionError), self._db.lock:
                # Its writer may have committed it since the first query.
                if self._db.execute_sql("SELECT 1 FROM loose_files WHERE file = ?", (name,)):
                    # The file goes first: on a full disk, deleting the row needs the space that this frees.
                    self.delete_file(name)
                    with suppress(StorageError):
                        self._db.execute_sql("DELETE FROM loose_files WHERE file = ?", (name,))

    def delete_file(self, name: str) -> None:
        for file in list(self._open_files):
            if file.path.name == name:
                file.close()
        unlink_signal_file(self._paths.signals / name)

    def switch_to_copies(self, renamed: Mapping[str, tuple[str, str | None]]) -> None:
        """Reopen each open file as its replacement, given as (new name, new key) by old name."""
        for file in list(self._open_files):
            with file.lock:
                if file.is_open and file.path.name in renamed:
                    name, key = renamed[file.path.name]
                    file.close()
                    file.path = file.path.with_name(name)
                    file.open(key)

    def close(self) -> None:
        with self._db.lock:
            for file in list(self._open_files):
                file.close()
