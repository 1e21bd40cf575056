"""Download a PhysioNet database into a corpus directory. Nothing else in ECGWin uses the network.

wfdb's `download_records` reports no progress, cannot be canceled, and contacts physionet.org even when a
mirror is set, so this module uses wfdb's remote file objects instead.
"""

import hashlib
import os
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from ecgwin.core.errors import EcgError
from ecgwin.core.progress import Progress, ignore_progress, make_partial_progress
from ecgwin.formats import write_atomically
from ecgwin.formats.corpus import INDEX_NAME, CorpusEntry, read_index, write_index
from ecgwin.formats.wfdb_annotations import P_WAVES_SUFFIX

PHYSIONET_URL = "https://physionet.org/files"
FIRST_VERSION = "1.0.0"
CHUNK_BYTES = 1 << 20
MAX_LIST_BYTES = 50_000_000
MAX_FILE_BYTES = 4_000_000_000
_NAME_PATTERN = re.compile(r"\w[\w.-]*", re.ASCII)


@dataclass(frozen=True)
class Database:
    name: str
    title: str
    contents: str
    same_patient: tuple[str, ...] = ()
    """Records of one patient, which must stay in the same validation fold."""


DATABASE_CATALOG = (
    Database("mitdb", "MIT-BIH Arrhythmia", "48 half-hours; beats and rhythms", ("201", "202")),
    Database("svdb", "MIT-BIH Supraventricular Arrhythmia", "78 half-hours; beats"),
    Database("incartdb", "St Petersburg INCART", "75 half-hours of 12 leads; beats"),
    Database("afdb", "MIT-BIH Atrial Fibrillation", "23 records of ten hours; rhythms"),
    Database("vfdb", "MIT-BIH Malignant Ventricular Ectopy", "22 records of 35 minutes; rhythms"),
)


def get_databases_directory(data_directory: Path) -> Path:
    return data_directory / "databases"


def get_default_server() -> str:
    return os.environ.get("ECGWIN_PHYSIONET") or PHYSIONET_URL


def download_database(
    database: str,
    directory: Path,
    *,
    records: Sequence[str] = (),
    server: str | None = None,
    progress: Progress = ignore_progress,
) -> list[CorpusEntry]:
    """Download `name` or `name/version`, or only `records`, and add them to the index in `directory`.

    Existing files are kept, so an interrupted download resumes.
    """
    name, _, version = database.partition("/")
    url = (
        f"{(server or get_default_server()).rstrip('/')}/{_validate_name(name)}/"
        f"{_validate_name(version or FIRST_VERSION)}"
    )
    if not url.startswith(("https://", "http://")):
        raise EcgError(f"server URL must start with https:// or http://, got {url}")
    fetched: list[CorpusEntry] = []
    try:
        remote = _RemoteDatabase(url, directory / name)
        listed = remote.read_text("RECORDS").split()
        if not listed:
            raise EcgError(f"there is no WFDB database at {url}")
        if unknown := [record for record in records if record not in listed]:
            raise EcgError(f"{name} has no record {unknown[0]}")
        requested = [_validate_name(record) for record in records or listed]
        (directory / name).mkdir(parents=True, exist_ok=True)
        for index, record in enumerate(requested):
            record_progress = make_partial_progress(progress, index, len(requested))
            if (comments := remote.save_record(record, record_progress)) is not None:
                patient = f"{name}-{_infer_patient_id(name, record, comments)}"
                fetched.append(
                    CorpusEntry(name, record, patient, "train", frozenset(), directory / name / f"{record}.hea")
                )
    except OSError as error:
        cause = error.strerror or (f"status {code}" if (code := getattr(error, "status_code", 0)) else "no response")
        raise EcgError(f"could not fetch {name} from {url}: {cause}") from error
    finally:
        _add_to_index(directory, fetched)
    return fetched


class _RemoteDatabase:
    def __init__(self, url: str, directory: Path) -> None:
        self._url, self._directory = url, directory
        checksum_rows = (line.split() for line in self.read_text("SHA256SUMS.txt").splitlines())
        self._checksums = {fields[1]: fields[0] for fields in checksum_rows if len(fields) == 2}

    def read_text(self, file_name: str) -> str:
        """Return the text of a remote file, or an empty string if it does not exist."""
        try:
            with self._open_remote(file_name, 0) as file:
                return str(file.read(MAX_LIST_BYTES), "utf-8", "replace")
        except FileNotFoundError:
            return ""

    def save_record(self, record: str, progress: Progress) -> str | None:
        """Save a record and its annotations. Return its header's comments, or None if it has no signal."""
        import wfdb

        self._download_file(f"{record}.hea", lambda fraction: progress(0))
        try:
            header = wfdb.read_header(self._directory / f"{record}.hea")
            file_names = sorted({_validate_name(signal.file_name) for signal in header.signals})
        except ValueError, AttributeError, IndexError:
            (self._directory / f"{record}.hea").unlink()
            raise EcgError(f"{record}.hea is not the header of a one-segment WFDB record") from None
        for index, file_name in enumerate(file_names):
            self._download_file(file_name, make_partial_progress(progress, index, len(file_names)))
        with suppress(FileNotFoundError):
            self._download_file(f"{record}.atr", lambda fraction: progress(1))
        if (p_wave_name := f"{record}{P_WAVES_SUFFIX}") in self._checksums:
            self._download_file(p_wave_name, lambda fraction: progress(1))
        return " ".join(header.comments) if file_names else None

    def _open_remote(self, file_name: str, buffering: int) -> BinaryIO:
        from wfdb.io._url import openurl

        file: BinaryIO = openurl(f"{self._url}/{file_name}", "rb", buffering=buffering)
        return file

    def _download_file(self, file_name: str, progress: Progress) -> None:
        path = self._directory / file_name
        progress(0)
        if path.exists():
            return
        digest = hashlib.sha256()
        with self._open_remote(file_name, CHUNK_BYTES) as remote:
            size = remote.seek(0, os.SEEK_END)
            if size > MAX_FILE_BYTES:
                raise EcgError(f"{file_name} must be at most {MAX_FILE_BYTES:,} bytes, got {size:,}")
            remote.seek(0)
            with write_atomically([path], overwrite=True) as (temporary_path,), temporary_path.open("wb") as local:
                while local.tell() < size and (chunk := remote.read(CHUNK_BYTES)):
                    local.write(chunk)
                    digest.update(chunk)
                    progress(min(local.tell() / size, 1))
                if local.tell() != size or self._checksums.get(file_name) not in (None, digest.hexdigest()):
                    raise EcgError(f"{file_name} failed its size or SHA-256 check; fetch it again")


def _validate_name(name: str) -> str:
    """Return `name`, or raise `EcgError` if it could escape the database directory."""
    if not _NAME_PATTERN.fullmatch(name):
        raise EcgError(f"database or file name must match {_NAME_PATTERN.pattern}, got {name!r}")
    return name


def _infer_patient_id(database: str, record: str, comments: str) -> str:
    if named := re.search(r"\bpatient (\d+)", comments, re.IGNORECASE):
        return f"patient-{named[1]}"
    same_patient = next((entry.same_patient for entry in DATABASE_CATALOG if entry.name == database), ())
    return same_patient[0] if record in same_patient else record


def _add_to_index(directory: Path, entries: Sequence[CorpusEntry]) -> None:
    """Append new entries. Existing rows are kept, since the user may have edited their patient or split."""
    known = read_index(directory) if (directory / INDEX_NAME).exists() else []
    listed = {(entry.db, entry.record) for entry in known}
    if new := [entry for entry in entries if (entry.db, entry.record) not in listed]:
        write_index(directory, [*known, *new])
