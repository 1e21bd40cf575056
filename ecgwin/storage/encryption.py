"""Setting, changing and removing the passphrase.

The passphrase unlocks the catalog, which holds a random key for each signal file. Everything is copied
before anything is replaced, and one rename makes the switch: a crash leaves all the old or all the new.
"""

from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from ecgwin.core.errors import EcgError
from ecgwin.core.progress import Progress, ignore_progress
from ecgwin.storage.catalog import configure_catalog, mark_encrypted, validate_passphrase
from ecgwin.storage.database import Database
from ecgwin.storage.paths import CATALOG_FILE_NAME
from ecgwin.storage.signal_files import generate_file_name, generate_key
from ecgwin.storage.store import Store


@dataclass(frozen=True)
class _SignalFileCopy:
    name: str
    key: str | None
    last_result_id: int
    """Latest analysis result at copy time. Nothing else can change in a finished recording's file."""


def set_passphrase(store: Store, passphrase: str | None, progress: Progress = ignore_progress) -> None:
    """Encrypt everything under a passphrase, or with None decrypt it. The store stays in use meanwhile."""
    if passphrase is not None:
        validate_passphrase(passphrase)
    action = "removed" if passphrase is None else "changed" if store.encrypted else "set"
    copies: dict[str, _SignalFileCopy] = {}
    with store.lock_exclusive(), store.paths.create_temporary_directory() as temporary_directory:
        try:
            _copy_signals(store, passphrase is not None, copies, progress)
            with store.db.lock:
                # Quick: only what was added or analyzed during the first pass is copied now.
                _copy_signals(store, passphrase is not None, copies, ignore_progress)
                _write_catalog(store, temporary_directory / CATALOG_FILE_NAME, passphrase, copies)
                if passphrase is not None:
                    # Before the switch, so that a kill cannot leave them plain beside encrypted records.
                    store.paths.remove_safety_copies()
                _replace_catalog(store, temporary_directory / CATALOG_FILE_NAME, passphrase)
                store.files.switch_to_copies({old_name: (copy.name, copy.key) for old_name, copy in copies.items()})
        finally:
            store.files.remove_orphans()
    store.audit.add_entry(f"{action} passphrase")


def _copy_signals(store: Store, encrypt: bool, copies: dict[str, _SignalFileCopy], progress: Progress) -> None:
    if store.recordings.list_in_progress() or store.files.has_pending_files():
        raise EcgError("a recording or an import is running; disconnect the devices or let it finish first")
    files = store.db.execute_sql("SELECT id, file FROM recordings WHERE (file_key IS NULL) = ?", (encrypt,))
    for index, (recording_id, name) in enumerate(files):
        progress(index / len(files))
        if not (store.paths.signals / name).exists():
            continue
        with closing(store.files.open(recording_id)) as file:
            last_result_id = file.query_value("SELECT coalesce(max(id), 0) FROM readings")
            if name not in copies or copies[name].last_result_id != last_result_id:
                copy = copies[name] = _SignalFileCopy(
                    generate_file_name(), generate_key() if encrypt else None, last_result_id
                )
                store.db.execute_sql("INSERT INTO loose_files VALUES (?)", (copy.name,))
                file.export_with_key(store.paths.signals / copy.name, copy.key)


def _write_catalog(store: Store, path: Path, passphrase: str | None, copies: dict[str, _SignalFileCopy]) -> None:
    store.db.export_with_key(path, passphrase)
    with closing(configure_catalog(Database(path, passphrase))) as catalog, catalog.begin_transaction() as connection:
        for old_name, copy in copies.items():
            update_sql = "UPDATE recordings SET file = ?, file_key = ? WHERE file = ?"
            if connection.execute(update_sql, (copy.name, copy.key, old_name)).rowcount:
                connection.execute("UPDATE loose_files SET file = ? WHERE file = ?", (old_name, copy.name))


def _replace_catalog(store: Store, catalog_path: Path, passphrase: str | None) -> None:
    key = store.db.key
    mark_encrypted(store.paths.records, True)
    store.db.close()
    try:
        catalog_path.replace(store.paths.catalog)
        key = passphrase
    finally:
        store.db.open(key)
        configure_catalog(store.db)
        mark_encrypted(store.paths.records, key is not None)
