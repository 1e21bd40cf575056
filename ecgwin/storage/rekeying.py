"""Encrypting a directory of records that is not in use: an unpacked backup or a safety copy."""

from contextlib import closing
from pathlib import Path

from ecgwin.core.progress import Progress, ignore_progress
from ecgwin.storage.catalog import configure_catalog, mark_encrypted
from ecgwin.storage.database import CorruptDataError, Database
from ecgwin.storage.paths import CATALOG_FILE_NAME, SIGNALS_DIRECTORY_NAME, ensure_private_directory
from ecgwin.storage.signal_file import SignalFile
from ecgwin.storage.signal_files import generate_key


def write_encrypted_copy(
    catalog: Database, output_directory: Path, passphrase: str, progress: Progress = ignore_progress
) -> list[int]:
    """Copy `catalog`, and the plain signal files beside it, encrypted under `passphrase`.

    Return the ids of the recordings whose files were too damaged to copy.
    """
    ensure_private_directory(output_directory)
    output_signals = ensure_private_directory(output_directory / SIGNALS_DIRECTORY_NAME)
    catalog.export_with_key(output_directory / CATALOG_FILE_NAME, passphrase)
    mark_encrypted(output_directory, True)
    damaged_ids = []
    with (
        closing(configure_catalog(Database(output_directory / CATALOG_FILE_NAME, passphrase))) as copy,
        copy.begin_transaction(),
    ):
        plain_files = copy.execute_sql("SELECT id, file FROM recordings WHERE file_key IS NULL")
        for index, (recording_id, name) in enumerate(plain_files):
            progress(index / len(plain_files))
            path, key = catalog.path.parent / SIGNALS_DIRECTORY_NAME / name, generate_key()
            if not path.exists():
                continue
            try:
                with closing(SignalFile(path)) as file:
                    file.export_with_key(output_signals / path.name, key)
            except CorruptDataError:
                (output_signals / path.name).unlink(missing_ok=True)
                damaged_ids.append(recording_id)
            else:
                copy.execute_sql("UPDATE recordings SET file_key = ? WHERE id = ?", (key, recording_id))
    return damaged_ids
