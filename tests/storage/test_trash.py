from dataclasses import replace

import pytest

from ecgwin.core.errors import EcgError
from ecgwin.storage.paths import CATALOG_FILE_NAME, ensure_private_directory
from ecgwin.storage.patients import Patient


def test_restore_patient_restores_recordings(store, populated_patient):
    patient, recording_id = populated_patient
    store.trash.delete_patient(patient.id)
    assert store.patients.search_patients() == store.recordings.list_recordings() == []
    assert store.trash.list_patients() == [patient]
    store.trash.restore_patient(patient.id)
    assert [info.id for info in store.recordings.list_recordings(patient.id)] == [recording_id]


def test_restore_recording_restores_patient(store, populated_patient):
    patient, recording_id = populated_patient
    store.trash.delete_recording(recording_id)
    store.trash.delete_patient(patient.id)
    store.trash.restore_recording(recording_id)
    assert store.trash.list_patients() == store.trash.list_recordings() == []


def test_restore_rejects_duplicate_record_number(store, populated_patient):
    store.trash.delete_patient(populated_patient[0].id)
    store.patients.add_patient(Patient(populated_patient[0].record_number, "Example Newcomer"))
    with pytest.raises(EcgError, match="Example Newcomer"):
        store.trash.restore_patient(populated_patient[0].id)


def test_erase_all_removes_only_deleted_data_from_disk(
    store, populated_patient, make_noise_recording, find_data_leaks, home
):
    patient, _ = populated_patient
    duplicate_patient = store.patients.add_patient(Patient("twin", patient.name))
    store.patients.update_patient(replace(duplicate_patient, notes=patient.notes))
    store.patients.merge_patients(patient.id, duplicate_patient.id)
    kept_id = store.recordings.add_recording(make_noise_recording(seed=9))
    store.db.write_snapshot(ensure_private_directory(store.paths.make_safety_copy_path("update")) / CATALOG_FILE_NAME)
    store.trash.delete_patient(patient.id)
    assert len(find_data_leaks(home)) == 3
    store.trash.erase_all()
    assert find_data_leaks(home) == []
    assert len(store.recordings.open_recording(kept_id).lead().samples[:]) == 7200
    assert {"erased patient", "erased recording"} <= {entry.action for entry in store.audit.list_entries()}
    assert store.recordings.add_recording(make_noise_recording()) > kept_id
