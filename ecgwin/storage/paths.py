"""Paths of the user's data."""

import os
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO

from platformdirs import user_data_path

PRIVATE_DIRECTORY_MODE = 0o700
PRIVATE_FILE_MODE = 0o600
CATALOG_FILE_NAME = "catalogue.db"
SIGNALS_DIRECTORY_NAME = "signals"
_PARTIAL_PATH_FILE = "partial-path"
ENCRYPTED_MARKER_NAME = "encrypted"
"""An empty file next to the catalog. It distinguishes an encrypted catalog from a corrupt one."""


def get_data_directory() -> Path:
    """Return the data directory, creating it if needed."""
    return ensure_private_directory(Path(os.environ.get("ECGWIN_HOME") or user_data_path("ECGWin", appauthor=False)))


def ensure_private_directory(directory: Path) -> Path:
    directory.mkdir(PRIVATE_DIRECTORY_MODE, parents=True, exist_ok=True)
    return directory.absolute()


def ensure_private_file(path: Path) -> Path:
    """Make an empty file that only its owner can read, unless it exists. SQLite's journals copy the mode."""
    if not path.exists():
        path.touch(PRIVATE_FILE_MODE)
    return path


def sync_file(file: IO[bytes]) -> None:
    """Flush `file` to permanent storage. On macOS, fsync stops at the drive's volatile cache."""
    file.flush()
    os.fsync(file.fileno())
    if sys.platform == "darwin":
        import fcntl

        # Network file systems do not support it.
        with suppress(OSError):
            fcntl.fcntl(file, fcntl.F_FULLFSYNC)


class DataPaths:
    """Paths under the data directory. No file name contains patient data."""

    def __init__(self, directory: Path) -> None:
        directory = ensure_private_directory(directory)
        self.locks = ensure_private_directory(directory / "locks")
        self.records = directory / "records"
        self.catalog = self.records / CATALOG_FILE_NAME
        self.signals = self.records / SIGNALS_DIRECTORY_NAME
        self.safety_copies = directory / "safety-copies"
        self.restored = directory / "restored"
        """A verified, unpacked backup that replaces `records` at the next start."""
        self.temporary = directory / "scratch"
        self.unpacked = self.temporary / "unpacked"
        """An unpacked backup that awaits the user's confirmation."""

    def make_safety_copy_path(self, reason: str) -> Path:
        """Return an unused path for records that are about to be replaced."""
        name = f"{datetime.now():%Y-%m-%d-%H%M%S-%f}-before-{reason}"
        return ensure_private_directory(self.safety_copies) / name

    def list_safety_copies(self) -> list[Path]:
        return sorted(path for path in self.safety_copies.glob("*") if path.is_dir())

    def remove_safety_copies(self) -> None:
        if self.safety_copies.exists():
            shutil.rmtree(self.safety_copies)

    def register_partial_file(self, temporary_directory: Path, partial_path: Path) -> None:
        """Have `clear_temporary_files` delete `partial_path` if a kill leaves `temporary_directory`."""
        ensure_private_file(temporary_directory / _PARTIAL_PATH_FILE).write_bytes(os.fsencode(partial_path))

    def clear_temporary_files(self) -> None:
        """Delete what killed programs left. No other program may be using the records."""
        for path in self.temporary.glob(f"*/{_PARTIAL_PATH_FILE}"):
            with suppress(OSError):
                partial_path = Path(os.fsdecode(path.read_bytes()))
                if partial_path.suffix == ".partial":
                    partial_path.unlink()
        shutil.rmtree(self.temporary, ignore_errors=True)

    @contextmanager
    def create_temporary_directory(self) -> Iterator[Path]:
        """Yield a temporary directory with the same permissions as the records, unlike the system's."""
        with TemporaryDirectory(dir=ensure_private_directory(self.temporary)) as directory:
            yield Path(directory)
