import numpy as np
import pytest

from ecgwin.storage import schema
from ecgwin.storage.backup import confirm_restore, prepare_restore
from ecgwin.storage.database import CorruptDataError, StorageError
from ecgwin.storage.encryption import set_passphrase
from ecgwin.storage.store import Store

REBUILD_MARKS_MIGRATION = """
CREATE TABLE new_marks (id INTEGER PRIMARY KEY, recording_id, time_s, text, duration_s, colour DEFAULT 'a;b');
INSERT INTO new_marks (id, recording_id, time_s, text, duration_s) SELECT * FROM marks;
DROP TABLE marks;
ALTER TABLE new_marks RENAME TO marks;
"""


def read_store_files(store):
    return {path: path.read_bytes() for path in store.paths.records.rglob("*") if path.is_file()}


@pytest.mark.parametrize("passphrase", [None, "a long passphrase"])
def test_migration_preserves_data_and_writes_restorable_safety_copy(
    store, populated_patient, make_noise_recording, home, monkeypatch, passphrase
):
    set_passphrase(store, passphrase)
    store.close()
    with monkeypatch.context() as newer:
        newer.setattr(schema, "MIGRATIONS", (*schema.MIGRATIONS, REBUILD_MARKS_MIGRATION))
        with Store(home, passphrase) as updated:
            assert updated.db.execute_sql("SELECT time_s, colour FROM marks") == [(1.0, "a;b")]
    (copy,) = store.paths.safety_copies.glob("*-before-update/catalogue.db")
    prepare_restore(store.paths, copy, passphrase)
    confirm_restore(store.paths)
    with Store(home, passphrase) as older:
        np.testing.assert_array_equal(
            older.recordings.load_leads(populated_patient[1])[0].samples[:], make_noise_recording().lead().samples
        )


@pytest.mark.parametrize("invalid_migration", ["SELECT nonsense;", "DELETE FROM patients;"])
def test_failed_migration_changes_nothing(store, populated_patient, home, monkeypatch, invalid_migration):
    store.close()
    before = read_store_files(store)
    monkeypatch.setattr(schema, "MIGRATIONS", (*schema.MIGRATIONS, REBUILD_MARKS_MIGRATION, invalid_migration))
    with pytest.raises(StorageError):
        Store(home)
    assert read_store_files(store) == before


def test_newer_schema_is_rejected_unmodified(store, populated_patient, home):
    store.db.execute_sql(f"PRAGMA user_version = {len(schema.MIGRATIONS) + 1}")
    store.close()
    before = read_store_files(store)
    with pytest.raises(StorageError, match="newer ECGWin"):
        Store(home)
    assert read_store_files(store) == before


@pytest.mark.parametrize(
    ("fault", "passphrase"),
    [("header", None), ("page", None), ("cut", None), ("empty", None), ("page", "a long passphrase")],
)
def test_corrupt_catalog_is_rejected_unmodified(store, populated_patient, home, fault, passphrase):
    set_passphrase(store, passphrase)
    store.close()
    content = store.paths.catalog.read_bytes()
    damaged = {
        "header": b"x" * 100 + content[100:],
        "page": content[:4096] + b"x" * 4096 + content[8192:],
        "cut": content[:-5000],
        "empty": b"",
    }
    store.paths.catalog.write_bytes(damaged[fault])
    before = read_store_files(store)
    with pytest.raises(CorruptDataError, match="restore a backup"):
        Store(home, passphrase)
    assert read_store_files(store) == before
