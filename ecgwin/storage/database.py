"""A thread-safe SQLite connection, optionally encrypted. SQLite errors become `StorageError`."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import Any, Protocol

import sqlcipher3

from ecgwin.core.errors import EcgError
from ecgwin.core.progress import Progress, ignore_progress
from ecgwin.storage.paths import ensure_private_file

BUSY_TIMEOUT_S = 30
COPY_STEP_PAGES = 2048


class StorageError(EcgError):
    """The records could not be read or written."""


class CorruptDataError(StorageError):
    def __init__(self, path: Path, problem: str = "is damaged") -> None:
        super().__init__(f"{path} {problem}; restore a backup")


class PassphraseRequiredError(StorageError):
    """The records are encrypted, and the passphrase is missing or wrong."""


class Connection(Protocol):
    def execute(self, sql: str, parameters: Sequence[object] = ..., /) -> Any: ...

    def executemany(self, sql: str, rows: Any, /) -> Any: ...


def get_timestamp(timespec: str = "seconds") -> str:
    """Return the current local time in the stored format: ISO 8601 with a UTC offset."""
    return datetime.now().astimezone().isoformat(timespec=timespec)


def parse_timestamp(timestamp: str | None) -> datetime | None:
    return None if timestamp is None else datetime.fromisoformat(timestamp)


class Database:
    """Opens an existing file. `key` is a passphrase, a raw SQLCipher key, or None for no encryption."""

    CIPHER_SETTINGS: tuple[str, ...] = ()

    def __init__(self, path: Path, key: str | None = None) -> None:
        self.path = path.absolute()
        self.lock = threading.RLock()
        self.open(key)

    def open(self, key: str | None) -> None:
        self.key = key
        self.is_open = True
        with self._lock_connection():
            self._connection = sqlcipher3.connect(
                f"{self.path.as_uri()}?mode=rw",
                timeout=BUSY_TIMEOUT_S,
                isolation_level=None,
                check_same_thread=False,
                uri=True,
            )
            # A later SQLCipher will have other defaults, under which today's files would not open.
            self._connection.execute("PRAGMA cipher_default_compatibility = 4")
            if key:
                self._connection.execute("PRAGMA cipher_log_level = NONE")
                self._connection.set_key(key)
                for setting in self.CIPHER_SETTINGS:
                    self._connection.execute(f"PRAGMA {setting}")
            # On macOS, a plain fsync leaves a commit in the drive's volatile cache.
            self._connection.execute("PRAGMA fullfsync = ON")
            self._connection.execute("PRAGMA foreign_keys = ON")
            self._connection.execute("PRAGMA temp_store = MEMORY")

    def close(self) -> None:
        with self.lock:
            self.is_open = False
            self._connection.close()

    def execute_sql(self, sql: str, parameters: Sequence[object] = ()) -> list[Any]:
        with self._lock_connection():
            rows: list[Any] = self._connection.execute(sql, parameters).fetchall()
            return rows

    def query_value(self, sql: str, parameters: Sequence[object] = ()) -> Any:
        """Return the first column of the first row, or None if there is no row."""
        rows = self.execute_sql(sql, parameters)
        return rows[0][0] if rows else None

    @contextmanager
    def begin_transaction(self, *, writable: bool = True) -> Iterator[Connection]:
        """Run an atomic write or a consistent read. A nested transaction joins the outer one."""
        with self._lock_connection():
            if self._connection.in_transaction:
                yield self._connection
                return
            self._connection.execute("BEGIN IMMEDIATE" if writable else "BEGIN")
            try:
                yield self._connection
                self._connection.execute("COMMIT")
            finally:
                self._connection.rollback()

    def write_snapshot(self, path: Path, progress: Progress = ignore_progress) -> None:
        """Write a consistent copy under the same key, even during concurrent writes."""
        copy = type(self)(ensure_private_file(path), self.key)
        try:
            copy.execute_sql("PRAGMA journal_mode = OFF")
            with self.begin_transaction(writable=False):
                self.execute_sql("SELECT count(*) FROM sqlite_schema")
                self._connection.backup(
                    copy._connection,
                    pages=COPY_STEP_PAGES,
                    progress=lambda _, remaining, total: progress(1 - remaining / max(total, 1)),
                )
        finally:
            copy.close()

    def export_with_key(self, path: Path, key: str | None) -> None:
        """Write everything to a new file under another key."""
        with self.lock:
            self.execute_sql("ATTACH ? AS copy KEY ?", (str(ensure_private_file(path)), key or ""))
            try:
                for setting in self.CIPHER_SETTINGS if key else ():
                    self.execute_sql(f"PRAGMA copy.{setting}")
                self.execute_sql("SELECT sqlcipher_export('copy')")
                for pragma in ("user_version", "application_id"):
                    self.execute_sql(f"PRAGMA copy.{pragma} = {self.query_value(f'PRAGMA main.{pragma}')}")
            finally:
                self.execute_sql("DETACH copy")

    @contextmanager
    def _lock_connection(self) -> Iterator[None]:
        with self.lock:
            try:
                yield
            except sqlcipher3.Error as error:
                raise _convert_error(error, self.path) from error


def _convert_error(error: Exception, path: Path) -> StorageError:
    name = getattr(error, "sqlite_errorname", "")
    if name == "SQLITE_FULL":
        return StorageError(f"the disk that holds {path.parent} is full")
    if name.startswith("SQLITE_IOERR"):
        return StorageError(f"the disk that holds {path.parent} is full or failing")
    if name.startswith("SQLITE_BUSY"):
        return StorageError("the records are kept busy by another copy of ECGWin; try again")
    if name.startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB")):
        return CorruptDataError(path)
    return StorageError(f"{path}: {error}")
