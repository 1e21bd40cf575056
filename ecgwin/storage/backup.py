"""Backups: one zip file of all the records, encrypted if they are."""

import re
import shutil
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from ecgwin.core.errors import EcgError
from ecgwin.core.progress import Progress, ignore_progress, make_partial_progress
from ecgwin.formats import write_atomically
from ecgwin.storage import schema
from ecgwin.storage.catalog import mark_encrypted, open_catalog, validate_passphrase
from ecgwin.storage.database import CorruptDataError, Database, PassphraseRequiredError
from ecgwin.storage.paths import (
    CATALOG_FILE_NAME,
    ENCRYPTED_MARKER_NAME,
    SIGNALS_DIRECTORY_NAME,
    DataPaths,
    ensure_private_directory,
    ensure_private_file,
    sync_file,
)
from ecgwin.storage.patients import Patient
from ecgwin.storage.rekeying import write_encrypted_copy
from ecgwin.storage.signal_file import SignalFile
from ecgwin.storage.signal_files import unlink_signal_file
from ecgwin.storage.store import Store

BACKUP_SUFFIX = ".ecgwin-backup"
_COPY_BYTES = 1 << 22
_SIGNAL_NAME = re.compile(r"[0-9a-f]{32}\.db")


class _DamagedMember(Exception):
    """A signal file fails the archive's own CRC. The argument is the recording's label."""


@dataclass(frozen=True)
class BackupSummary:
    patient_count: int
    recording_count: int
    unreadable_ids: tuple[int, ...]
    """Recordings with missing or corrupt samples. They never prevent saving the others."""
    unreadable_labels: tuple[str, ...]
    """For each of `unreadable_ids`, its id, patient and date."""


def create_backup(
    store: Store, path: Path, overwrite: bool = False, progress: Progress = ignore_progress
) -> BackupSummary:
    """Write a backup while the store stays in use. An active recording is included up to its last sample."""
    with (
        write_atomically([path.absolute()], overwrite) as (partial_path,),
        store.paths.create_temporary_directory() as temporary_directory,
        ensure_private_file(partial_path).open("wb") as output,
    ):
        store.paths.register_partial_file(temporary_directory, partial_path)
        with zipfile.ZipFile(output, "w") as archive:
            store.db.write_snapshot(temporary_directory / CATALOG_FILE_NAME)
            archive.write(temporary_directory / CATALOG_FILE_NAME, CATALOG_FILE_NAME)
            if store.encrypted:
                archive.writestr(ENCRYPTED_MARKER_NAME, "")
            with closing(Database(temporary_directory / CATALOG_FILE_NAME, store.db.key)) as catalog:
                files = _list_signal_files(catalog)
                unreadable_ids = [
                    recording_id
                    for index, (recording_id, name) in enumerate(files)
                    if not _archive_signal(
                        store,
                        recording_id,
                        archive,
                        temporary_directory / name,
                        make_partial_progress(progress, index, len(files)),
                    )
                ]
                contents = _describe_contents(catalog, unreadable_ids)
        sync_file(output)
    store.audit.add_entry("backed up")
    return contents


def prepare_restore(
    paths: DataPaths,
    source: Path,
    passphrase: str | None = None,
    progress: Progress = ignore_progress,
    records_passphrase: str | None = None,
) -> BackupSummary:
    """Unpack and verify a backup, or a safety copy's catalog, leaving the records as they are.

    `passphrase` opens `source`. Encrypted records stay encrypted: under `records_passphrase`, or without it
    under `passphrase`.
    """
    output_passphrase = None
    if (paths.records / ENCRYPTED_MARKER_NAME).exists():
        output_passphrase = records_passphrase or passphrase
        if not output_passphrase:
            raise PassphraseRequiredError("the records are encrypted, so restoring needs a passphrase")
        validate_passphrase(output_passphrase)
    with paths.create_temporary_directory() as temporary_directory, _open_backup(source) as root:
        staged = ensure_private_directory(temporary_directory / "records")
        _copy_file(root / CATALOG_FILE_NAME, staged / CATALOG_FILE_NAME, lambda: progress(0))
        mark_encrypted(staged, (root / ENCRYPTED_MARKER_NAME).exists())
        with closing(open_catalog(staged, passphrase or output_passphrase)) as catalog:
            if not schema.validate_version(catalog):
                raise CorruptDataError(source)
            needs_rekeying = output_passphrase not in (None, catalog.key)
            unreadable_ids = _unpack_signals(
                paths, root, catalog, make_partial_progress(progress, 0, 1 + needs_rekeying)
            )
            if output_passphrase and needs_rekeying:
                rekeyed = temporary_directory / "rekeyed"
                unreadable_ids += write_encrypted_copy(
                    catalog, rekeyed, output_passphrase, make_partial_progress(progress, 1, 2)
                )
                for (name,) in catalog.execute_sql("SELECT file FROM recordings WHERE file_key NOT NULL"):
                    for path in list((staged / SIGNALS_DIRECTORY_NAME).glob(f"{name}*")):
                        path.rename(rekeyed / SIGNALS_DIRECTORY_NAME / path.name)
                staged = rekeyed
            contents = _describe_contents(catalog, unreadable_ids)
        progress(1)
        cancel_restore(paths)
        staged.rename(paths.unpacked)
    return contents


def confirm_restore(paths: DataPaths) -> None:
    """Schedule the prepared backup to replace the records at the next start. They become a safety copy."""
    paths.unpacked.rename(paths.restored)


def cancel_restore(paths: DataPaths) -> None:
    shutil.rmtree(paths.unpacked, ignore_errors=True)


@contextmanager
def _open_backup(source: Path) -> Iterator[Path | zipfile.Path]:
    """Yield the root of a backup, and convert read failures into errors that name the file."""
    try:
        if source.name == CATALOG_FILE_NAME:
            yield source.parent
        else:
            with zipfile.ZipFile(source) as archive:
                if CATALOG_FILE_NAME not in archive.namelist():
                    raise EcgError(f"{source.name} is not an ECGWin backup")
                yield zipfile.Path(archive)
    except (zipfile.BadZipFile, zlib.error, EOFError, CorruptDataError) as error:
        raise EcgError(f"{source.name} is damaged, or is not an ECGWin backup") from error
    except _DamagedMember as error:
        raise EcgError(f"{source.name} is damaged in the samples of {error}") from error
    except schema.NewerSchemaError as error:
        raise schema.NewerSchemaError(source) from error


def _list_signal_files(catalog: Database) -> list[tuple[int, str]]:
    files = catalog.execute_sql("SELECT id, file FROM recordings ORDER BY id")
    if not all(_SIGNAL_NAME.fullmatch(name) for _, name in files):
        raise CorruptDataError(catalog.path)
    return files


def _archive_signal(
    store: Store, recording_id: int, archive: zipfile.ZipFile, temporary_path: Path, progress: Progress
) -> bool:
    """Add a recording's file to `archive`, even if it is damaged, and return whether the copy is intact."""
    progress(0)
    member_name = f"{SIGNALS_DIRECTORY_NAME}/{temporary_path.name}"
    try:
        with closing(store.files.open(recording_id)) as file:
            file.write_snapshot(temporary_path, make_partial_progress(progress, 0, 2))
        archive.write(temporary_path, member_name)
        return _is_intact(temporary_path, file.key, make_partial_progress(progress, 1, 2))
    except CorruptDataError:
        # SQLite cannot copy a page that fails decryption, but the other pages are still worth saving.
        if (original := store.paths.signals / temporary_path.name).exists():
            archive.write(original, member_name)
        return False
    finally:
        unlink_signal_file(temporary_path)


def _unpack_signals(layout: DataPaths, root: Path | zipfile.Path, catalog: Database, progress: Progress) -> list[int]:
    """Copy the signal files to the directory of `catalog`. Return the ids of those missing or damaged."""
    output_directory = ensure_private_directory(catalog.path.parent / SIGNALS_DIRECTORY_NAME)
    files, damaged_ids = _list_signal_files(catalog), []
    for index, (recording_id, name) in enumerate(files):
        file_progress = make_partial_progress(progress, index, len(files))
        # A pre-migration safety copy has no signal files, since migrations do not change them.
        directory = root / SIGNALS_DIRECTORY_NAME if (root / SIGNALS_DIRECTORY_NAME / name).exists() else layout.signals
        # After a crash, the last samples are in SQLite's WAL or journal file.
        for file_name in (name, f"{name}-wal", f"{name}-journal"):
            if (directory / file_name).exists():
                try:
                    _copy_file(directory / file_name, output_directory / file_name, partial(file_progress, 0))
                except zipfile.BadZipFile as error:
                    raise _DamagedMember(_label_recording(catalog, recording_id)) from error
        key = catalog.query_value("SELECT file_key FROM recordings WHERE id = ?", (recording_id,))
        if not _is_intact(output_directory / name, key, file_progress):
            damaged_ids.append(recording_id)
    return damaged_ids


def _is_intact(path: Path, key: str | None, progress: Progress) -> bool:
    if not path.exists():
        return False
    try:
        with closing(SignalFile(path, key)) as file:
            return not file.find_damaged_ranges(progress) and file.query_value("PRAGMA quick_check(1)") == "ok"
    except CorruptDataError:
        return False


def _describe_contents(catalog: Database, damaged_ids: list[int]) -> BackupSummary:
    unreadable = tuple(sorted(set(damaged_ids)))
    return BackupSummary(
        catalog.query_value("SELECT count(*) FROM patients WHERE merged_into IS NULL"),
        catalog.query_value("SELECT count(*) FROM recordings"),
        unreadable,
        tuple(_label_recording(catalog, recording_id) for recording_id in unreadable),
    )


def _label_recording(catalog: Database, recording_id: int) -> str:
    ((patient_id, record_number, name, date),) = catalog.execute_sql(
        """SELECT p.id, record_number, name, substr(coalesce(started_at, stored_at), 1, 10)
           FROM recordings r JOIN patients p ON p.id = patient_id WHERE r.id = ?""",
        (recording_id,),
    )
    return f"recording {recording_id} ({Patient(record_number, name, id=patient_id).label}, {date})"


def _copy_file(source: Path | zipfile.Path, target: Path, on_block: Callable[[], None]) -> None:
    with source.open("rb") as reader, ensure_private_file(target).open("wb") as writer:
        while block := reader.read(_COPY_BYTES):
            on_block()
            writer.write(block)
        sync_file(writer)
