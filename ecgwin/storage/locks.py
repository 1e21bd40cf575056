"""Interprocess locks, released by the operating system when their process exits.

They use SQLite's file locks, which support shared mode and behave the same on every platform and between
threads.
"""

from pathlib import Path

import sqlcipher3

from ecgwin.storage.paths import ensure_private_file


class FileLock:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._connection = sqlcipher3.connect(
            str(ensure_private_file(path)), timeout=0, isolation_level=None, check_same_thread=False
        )

    def acquire_exclusive(self, timeout_s: float = 0) -> bool:
        """Try to acquire the lock exclusively, without blocking."""
        return self._try_acquire(timeout_s, "PRAGMA journal_mode = OFF", "BEGIN EXCLUSIVE")

    def acquire_shared(self, timeout_s: float) -> bool:
        """Acquire the lock in shared mode, waiting up to `timeout_s` for an exclusive holder."""
        return self._try_acquire(timeout_s, "BEGIN", "SELECT count(*) FROM sqlite_schema")

    def close(self) -> None:
        self._connection.close()

    def _try_acquire(self, timeout_s: float, *statements: str) -> bool:
        self._connection.rollback()
        self._connection.set_busy_timeout(timeout_s)
        try:
            for statement in statements:
                self._connection.execute(statement).fetchall()
        except sqlcipher3.OperationalError:
            return False
        return True
