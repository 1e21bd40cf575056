"""Erasing patients and recordings from a catalog, and from the safety copies that also hold them."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ecgwin.storage import schema
from ecgwin.storage.catalog import open_catalog
from ecgwin.storage.database import CorruptDataError, Database
from ecgwin.storage.paths import CATALOG_FILE_NAME, SIGNALS_DIRECTORY_NAME
from ecgwin.storage.signal_files import unlink_signal_file

# An id alone is ambiguous: after a restore, the ids that were assigned since the backup are assigned again.
PATIENT_KEY = "id, created_at"
RECORDING_KEY = "id, stored_at, started_at, fingerprint"


@dataclass(frozen=True)
class ErasureKeys:
    """Rows of the `PATIENT_KEY` and `RECORDING_KEY` columns."""

    patients: Sequence[tuple[Any, ...]]
    recordings: Sequence[tuple[Any, ...]]


def delete_rows(catalog: Database, patient_ids: Sequence[int], recording_ids: Sequence[int]) -> None:
    """Delete patients and recordings, with all dependent rows and their details in the audit trail."""
    with catalog.begin_transaction() as connection:
        for table, column, ids in (
            ("recordings", "recording_id", recording_ids),
            ("patients", "patient_id", patient_ids),
        ):
            parameters = [(row_id,) for row_id in ids]
            connection.executemany(f"UPDATE audit SET detail = '' WHERE {column} = ?", parameters)
            connection.executemany(f"DELETE FROM {table} WHERE id = ?", parameters)


def erase_from_safety_copy(directory: Path, passphrase: str | None, keys: ErasureKeys) -> None:
    """Erase the rows of `keys` and their signal files. Raise StorageError if the copy cannot be opened."""
    path = directory / CATALOG_FILE_NAME
    if not path.exists() or not path.stat().st_size:
        raise CorruptDataError(path, "is missing or empty")
    with closing(open_catalog(directory, passphrase)) as catalog:
        schema.validate_version(catalog)
        patient_ids = _find_ids(catalog, "patients", PATIENT_KEY, keys.patients)
        patient_ids += _find_ids(catalog, "patients", "merged_into", [(row_id,) for row_id in patient_ids])
        recording_ids = _find_ids(catalog, "recordings", RECORDING_KEY, keys.recordings)
        recording_ids += _find_ids(catalog, "recordings", "patient_id", [(row_id,) for row_id in patient_ids])
        delete_rows(catalog, patient_ids, recording_ids)
        # A trigger has listed the deleted recordings' files. The rows stay until the VACUUM has succeeded.
        loose_files = catalog.execute_sql("SELECT file FROM loose_files")
        for (name,) in loose_files:
            unlink_signal_file(directory / SIGNALS_DIRECTORY_NAME / Path(name).name)
        if patient_ids or loose_files:
            catalog.execute_sql("VACUUM")
            catalog.execute_sql("DELETE FROM loose_files")


def _find_ids(catalog: Database, table: str, columns: str, keys: Sequence[tuple[Any, ...]]) -> list[int]:
    condition = " AND ".join(f"{column} IS ?" for column in columns.split(", "))
    return [
        row_id for key in keys for (row_id,) in catalog.execute_sql(f"SELECT id FROM {table} WHERE {condition}", key)
    ]
