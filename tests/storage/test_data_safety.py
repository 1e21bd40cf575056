import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from ecgwin.cli.main import main
from ecgwin.core.errors import EcgError
from ecgwin.services.importing import ImportedFile, store_file
from ecgwin.storage import encryption
from ecgwin.storage.backup import confirm_restore, create_backup, prepare_restore
from ecgwin.storage.database import PassphraseRequiredError, StorageError
from ecgwin.storage.encryption import set_passphrase
from ecgwin.storage.paths import DataPaths
from ecgwin.storage.patients import Patient
from ecgwin.storage.store import Store

PASSPHRASE = "a long passphrase"
KILLED_BACKUP = """
import os, pathlib, sys
from ecgwin.storage.backup import create_backup
from ecgwin.storage.store import Store
create_backup(Store(), pathlib.Path(sys.argv[1]), progress=lambda _: os._exit(9))
"""


@pytest.fixture
def backup(tmp_path):
    return tmp_path / "all.ecgwin-backup"


def restore_records(home, source, passphrase=None, **options):
    prepare_restore(DataPaths(home), source, passphrase, **options)
    confirm_restore(DataPaths(home))


def assert_samples_equal(store, recording_id, expected):
    np.testing.assert_array_equal(store.recordings.load_leads(recording_id)[0].samples[:], expected.lead().samples)


@pytest.mark.parametrize("old_passphrase", [None, "an older passphrase"])
def test_restoring_an_older_backup_keeps_the_current_passphrase(
    store, populated_patient, make_noise_recording, find_data_leaks, backup, home, old_passphrase
):
    set_passphrase(store, old_passphrase)
    create_backup(store, backup)
    set_passphrase(store, PASSPHRASE)
    store.close()
    with pytest.raises(PassphraseRequiredError):
        prepare_restore(store.paths, backup)
    restore_records(home, backup, old_passphrase, records_passphrase=PASSPHRASE)
    with Store(home, PASSPHRASE) as restored:
        assert restored.encrypted
        assert_samples_equal(restored, populated_patient[1], make_noise_recording())
    assert find_data_leaks(home) == []


def test_plain_records_replaced_by_an_encrypted_backup_become_an_encrypted_safety_copy(
    store, populated_patient, make_noise_recording, find_data_leaks, backup, home, tmp_path
):
    with Store(tmp_path / "other", PASSPHRASE) as other:
        create_backup(other, backup)
    store.close()
    restore_records(home, backup, PASSPHRASE)
    Store(home, PASSPHRASE).close()
    assert find_data_leaks(home) == []
    (safety_copy,) = store.paths.safety_copies.glob("*/catalogue.db")
    restore_records(home, safety_copy, PASSPHRASE)
    with Store(home, PASSPHRASE) as restored:
        assert_samples_equal(restored, populated_patient[1], make_noise_recording())


def test_interrupted_encryption_leaves_no_plain_safety_copy(
    store, populated_patient, find_data_leaks, backup, home, monkeypatch
):
    create_backup(store, backup)
    store.close()
    restore_records(home, backup)
    switch = encryption._replace_catalog

    def switch_and_exit(*arguments):
        switch(*arguments)
        raise SystemExit

    monkeypatch.setattr(encryption, "_replace_catalog", switch_and_exit)
    with Store(home) as restored, pytest.raises(SystemExit):
        set_passphrase(restored, PASSPHRASE)
    assert find_data_leaks(home) == []


def test_next_start_deletes_the_partial_file_of_a_killed_backup(store, populated_patient, home, tmp_path):
    store.close()
    output_directory = tmp_path / "drive"
    output_directory.mkdir()
    subprocess.run([sys.executable, "-c", KILLED_BACKUP, output_directory / "a.ecgwin-backup"], check=False)
    assert [path.suffix for path in output_directory.iterdir()] == [".partial"]
    Store(home).close()
    assert list(output_directory.iterdir()) == []


def test_passphrase_variable_encrypts_a_new_data_directory(home, monkeypatch):
    monkeypatch.setenv("ECGWIN_PASSPHRASE", PASSPHRASE)
    assert main(["list"]) == 0
    with pytest.raises(PassphraseRequiredError):
        Store(home).close()


def test_passphrase_variable_encrypts_a_new_data_directory_in_the_window(monkeypatch):
    from ecgwin.ui.workspaces.patients.unlock import open_store

    monkeypatch.setenv("ECGWIN_PASSPHRASE", PASSPHRASE)
    with open_store() as store:
        assert store.encrypted


def test_passphrase_variable_warns_of_plain_records(store, monkeypatch, capsys):
    monkeypatch.setenv("ECGWIN_PASSPHRASE", PASSPHRASE)
    assert main(["list"]) == 0
    assert "not encrypted" in capsys.readouterr().err


def test_emptying_the_trash_keeps_other_patients_in_safety_copies(
    store, populated_patient, make_noise_recording, find_data_leaks, backup, home
):
    create_backup(store, backup)
    other = store.patients.get_or_create("other")
    only_copy_id = store.recordings.add_recording(make_noise_recording(seed=5), other.id)
    store.close()
    restore_records(home, backup)
    with Store(home) as restored:
        newcomer = restored.patients.get_or_create("newcomer")
        assert (newcomer.id, restored.recordings.add_recording(make_noise_recording(seed=6), newcomer.id)) == (
            other.id,
            only_copy_id,
        )
        restored.trash.delete_patient(newcomer.id)
        restored.trash.delete_patient(populated_patient[0].id)
        restored.trash.erase_all()
    assert find_data_leaks(home) == []
    (safety_copy,) = store.paths.safety_copies.glob("*/catalogue.db")
    assert len(list(safety_copy.parent.glob("signals/*"))) == 1
    restore_records(home, safety_copy)
    with Store(home) as restored:
        assert restored.patients.search_patients() == [other]
        assert_samples_equal(restored, only_copy_id, make_noise_recording(seed=5))


def test_emptying_the_trash_reports_and_keeps_an_unreadable_safety_copy(store, populated_patient):
    directory = store.paths.make_safety_copy_path("restore")
    directory.mkdir()
    (directory / "catalogue.db").write_bytes(b"x" * 9999)
    store.trash.delete_patient(populated_patient[0].id)
    assert store.trash.erase_all() == [directory]
    assert (directory / "catalogue.db").read_bytes() == b"x" * 9999


def test_failed_import_is_removed_although_the_catalog_is_unwritable(store, make_noise_recording):
    def fill_disk(fraction):
        if fraction:
            store.db.execute_sql("PRAGMA query_only = ON")
            raise StorageError("the disk is full")

    with pytest.raises(StorageError, match="full"):
        store.recordings.add_recording(make_noise_recording(seconds=800), progress=fill_disk)
    assert list(store.paths.signals.iterdir()) == []


def test_imports_that_both_found_a_record_number_new_share_the_patient(store, make_noise_recording):
    patient = Patient("new-1", "Example One")
    for seed in range(2):
        store_file(store, ImportedFile(Path("a.edf"), make_noise_recording(seed), None), patient)
    assert len(store.recordings.list_recordings(store.patients.find_by_record_number("new-1").id)) == 2
    with pytest.raises(EcgError, match="already belongs"):
        store_file(
            store, ImportedFile(Path("a.edf"), make_noise_recording(3), None), replace(patient, name="Someone Else")
        )


def test_simultaneous_first_starts_create_one_encrypted_catalog(home):
    def add_patient(record_number):
        with Store(home, PASSPHRASE) as store:
            return store.patients.get_or_create(record_number).id

    with ThreadPoolExecutor(3) as pool:
        assert sorted(pool.map(add_patient, "abc")) == [1, 2, 3]


def test_every_database_uses_fullfsync(store, populated_patient):
    with closing(store.files.open(populated_patient[1])) as file:
        assert [db.query_value("PRAGMA fullfsync") for db in (store.db, file)] == [1, 1]
