from contextlib import closing

import numpy as np
import pytest

from ecgwin import formats
from ecgwin.core.errors import EcgError
from ecgwin.core.recording import Lead, Recording
from ecgwin.explore.sources import open_file
from ecgwin.explore.studies import build_study_members, open_study_members
from ecgwin.storage.explore_studies import ExploreStudy, StudyMember
from ecgwin.storage.patients import Patient
from ecgwin.storage.store import Store


def make_recording(seed):
    return Recording((Lead("II", 250.0, np.random.default_rng(seed).normal(size=500).astype(np.float32)),))


def list_names(store):
    return [info.name for info in store.explore_studies.list_studies()]


def test_study_is_replaced_by_name_and_survives_restart(home):
    study = ExploreStudy(
        {"sigma": 1.5}, (StudyMember("b", None, "b.csv", rate_hz=250, site=[1, 2, 3]), StudyMember("a"))
    )
    with closing(Store(home)) as store:
        store.explore_studies.save_study("manifold", "x'; --", ExploreStudy({}, (StudyMember("old"),)))
        store.explore_studies.save_study("manifold", "x'; --", study)
    with closing(Store(home)) as store:
        assert store.explore_studies.load_study("manifold", "x'; --") == study
        assert [info.member_count for info in store.explore_studies.list_studies()] == [2]


@pytest.mark.parametrize(("name", "recording_id", "cause"), [("x" * 101, None, "got 101"), ("a", 7, "no recordings")])
def test_rejected_save_keeps_previous_study(store, name, recording_id, cause):
    store.explore_studies.save_study("groups", "a", ExploreStudy({}, (StudyMember("g"),)))
    with pytest.raises(EcgError, match=cause):
        store.explore_studies.save_study("groups", name, ExploreStudy({}, (StudyMember("g", recording_id),)))
    assert list_names(store) == ["a"]


def test_emptying_trash_erases_patient_from_studies(store, tmp_path):
    formats.write(tmp_path / "Zyxwvu.hea", make_recording(0), "wfdb")
    patient = store.patients.add_patient(Patient(name="Example"))
    erased_id = store.recordings.add_recording(formats.read(tmp_path / "Zyxwvu.hea"), patient.id)
    other = StudyMember("others", store.recordings.add_recording(make_recording(1)))
    own = (StudyMember("Zyxwvu", erased_id), *build_study_members([("a", open_file(tmp_path / "Zyxwvu.hea"))]))
    store.explore_studies.save_study("groups", "mixed", ExploreStudy({}, (*own, other)))
    store.explore_studies.save_study("groups", "Zyxwvu alone", ExploreStudy({}, own))
    store.trash.delete_patient(patient.id)
    opened, errors = open_study_members(store, (*own, other), every_channel=False)
    assert ([group for group, _ in opened], errors) == (["a", "others"], [f"Recording {erased_id}: it is in the trash"])

    store.trash.erase_all()
    assert list_names(store) == ["mixed"]
    assert store.explore_studies.load_study("groups", "mixed").members == (other,)
    assert b"Zyxwvu" not in store.db.path.read_bytes()
