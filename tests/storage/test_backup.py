import zipfile

import numpy as np
import pytest

from ecgwin.core.errors import EcgError
from ecgwin.core.progress import Cancelled
from ecgwin.formats import OutputExistsError
from ecgwin.storage.backup import confirm_restore, create_backup, prepare_restore
from ecgwin.storage.database import PassphraseRequiredError
from ecgwin.storage.encryption import set_passphrase
from ecgwin.storage.paths import DataPaths
from ecgwin.storage.recording_info import RecordingState
from ecgwin.storage.store import Store

PASSPHRASE = "it's a long pässphrase"


@pytest.fixture
def backup_path(tmp_path):
    return tmp_path / "all.ecgwin-backup"


def restore_backup(directory, source, passphrase=None):
    prepare_restore(DataPaths(directory), source, passphrase)
    confirm_restore(DataPaths(directory))
    return Store(directory, passphrase)


def assert_data_intact(store, chart, noise):
    patient, recording_id = chart
    assert store.patients.get_patient(patient.id) == patient
    np.testing.assert_array_equal(
        store.recordings.open_recording(recording_id).lead().samples[:], noise().lead().samples
    )
    assert len(store.results.load_result(recording_id).beats) == 25
    assert store.reports.load_pdf(store.reports.list_signed(recording_id)[0].id)


def test_backup_during_recording_restores_in_other_directory(
    store, populated_patient, make_noise_recording, backup_path, tmp_path
):
    with store.recordings.start_recording(None, 360.0) as writer:
        create_backup(store, backup_path, progress=lambda _: writer.append_samples(np.ones(90)))
        writer.append_samples(np.ones(90))
    assert store.recordings.get_info(writer.recording_id).duration_s == writer.duration_s
    with restore_backup(tmp_path / "other", backup_path) as other:
        assert_data_intact(other, populated_patient, make_noise_recording)
        running = other.recordings.get_info(writer.recording_id)
        assert running.state == RecordingState.INTERRUPTED
        assert 0.5 <= running.duration_s < writer.duration_s


def test_restore_is_reversible(store, populated_patient, make_noise_recording, backup_path, home):
    create_backup(store, backup_path)
    later = store.recordings.add_recording(make_noise_recording(seed=5))
    store.close()
    with restore_backup(home, backup_path) as earlier:
        assert later not in [info.id for info in earlier.recordings.list_recordings()]
    (safety_copy,) = store.paths.safety_copies.glob("*/catalogue.db")
    with restore_backup(home, safety_copy) as again:
        assert len(again.recordings.open_recording(later).lead().samples[:]) == 7200


def test_unconfirmed_restore_changes_nothing(store, backup_path, home):
    create_backup(store, backup_path)
    patient = store.patients.get_or_create("1")
    prepare_restore(store.paths, backup_path)
    store.close()
    with Store(home) as reopened:
        assert reopened.patients.search_patients() == [patient]
    assert not store.paths.temporary.exists()


def test_restore_waits_for_other_processes(store, backup_path, home):
    create_backup(store, backup_path)
    with pytest.raises(EcgError, match="close every other copy"):
        restore_backup(home, backup_path)
    assert store.patients.get_or_create("1")


@pytest.mark.parametrize("fault", ["cut", "flipped", "other zip", "text"])
def test_invalid_backup_is_rejected_with_file_name(store, populated_patient, backup_path, fault):
    create_backup(store, backup_path)
    content = bytearray(backup_path.read_bytes())
    content[-9000] ^= 1
    backup_path.write_bytes({"cut": content[:-100], "flipped": content}.get(fault, b"hello"))
    if fault == "other zip":
        with zipfile.ZipFile(backup_path, "w") as archive:
            archive.writestr("hello", "")
    with pytest.raises(EcgError, match=r"all\.ecgwin-backup is"):
        prepare_restore(store.paths, backup_path)
    assert not list(store.paths.temporary.iterdir())


def test_backup_does_not_overwrite_by_default(store, backup_path):
    backup_path.write_text("precious")
    with pytest.raises(OutputExistsError):
        create_backup(store, backup_path)
    assert backup_path.read_text() == "precious"


def test_backup_continues_past_corrupt_recording(store, populated_patient, make_noise_recording, backup_path):
    damaged = store.recordings.add_recording(make_noise_recording(seed=3))
    store.files.open(damaged).path.write_bytes(b"x" * 9999)
    assert create_backup(store, backup_path).unreadable_ids == (damaged,)


def test_passphrase_encrypts_records_and_backups(
    store, populated_patient, make_noise_recording, find_data_leaks, backup_path, home, tmp_path
):
    in_use = store.recordings.open_recording(populated_patient[1]).lead()
    set_passphrase(store, PASSPHRASE)
    np.testing.assert_array_equal(in_use.samples[:], make_noise_recording().lead().samples)
    with store.recordings.start_recording(populated_patient[0].id, 360.0) as writer:
        writer.append_samples(make_noise_recording().lead().samples)
        create_backup(store, backup_path)
        assert find_data_leaks(home) == find_data_leaks(backup_path) == []
    store.close()
    for wrong in (None, "another passphrase"):
        with pytest.raises(PassphraseRequiredError):
            Store(home, wrong)
    with pytest.raises(PassphraseRequiredError):
        prepare_restore(DataPaths(tmp_path / "other"), backup_path)
    with restore_backup(tmp_path / "other", backup_path, PASSPHRASE) as other:
        assert_data_intact(other, populated_patient, make_noise_recording)


def test_passphrase_can_be_changed_and_removed(store, populated_patient, make_noise_recording, home):
    erased = store.recordings.add_recording(make_noise_recording(seed=1))
    store.trash.delete_recording(erased)
    store.trash.erase_all()
    set_passphrase(store, "the first passphrase")
    set_passphrase(store, PASSPHRASE)
    store.close()
    with Store(home, PASSPHRASE) as changed:
        set_passphrase(changed, None)
    with Store(home) as plain:
        assert_data_intact(plain, populated_patient, make_noise_recording)
        assert len(list(plain.paths.signals.iterdir())) == 1
        assert plain.recordings.add_recording(make_noise_recording(seed=2)) > erased


def test_changes_during_encryption_are_preserved(store, populated_patient, make_noise_recording, analysis_result):
    second, added = store.recordings.add_recording(make_noise_recording(seed=1)), []

    def modify_store(fraction):
        if fraction:
            store.results.save_reference(populated_patient[1], analysis_result.beats, ())
            added.append(store.recordings.add_recording(make_noise_recording(seed=2)))

    set_passphrase(store, PASSPHRASE, modify_store)
    assert store.results.load_reference(populated_patient[1])
    assert all(store.files.open(checked_id).key for checked_id in (second, *added))
    assert len(list(store.paths.signals.iterdir())) == 3


def test_canceled_encryption_changes_nothing(store, populated_patient, make_noise_recording):
    store.recordings.add_recording(make_noise_recording(seed=1))
    before = set(store.paths.signals.iterdir())

    def cancel(fraction):
        if fraction:
            raise Cancelled

    with pytest.raises(Cancelled):
        set_passphrase(store, PASSPHRASE, cancel)
    assert (store.encrypted, set(store.paths.signals.iterdir())) == (False, before)
    assert_data_intact(store, populated_patient, make_noise_recording)


def test_encryption_is_rejected_during_recording_or_other_process(store, home):
    with store.recordings.start_recording(None, 360.0), pytest.raises(EcgError, match="is running"):
        set_passphrase(store, PASSPHRASE)
    with Store(home), pytest.raises(EcgError, match="another copy"):
        set_passphrase(store, PASSPHRASE)
