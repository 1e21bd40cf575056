from dataclasses import replace
from datetime import date, datetime

import numpy as np
import pytest

from ecgwin.core.errors import EcgError
from ecgwin.core.labels import Beat, Rhythm
from ecgwin.core.results import Beats, Episode, Reading
from ecgwin.review.session import ReviewSession
from ecgwin.storage.patients import Patient
from ecgwin.storage.recording_info import StudyStatus
from ecgwin.storage.store import Store
from ecgwin.storage.studies import Study, Symptom
from ecgwin.storage.worklist import WorklistQuery


def sign_report(store, recording_id):
    return store.reports.sign_report(recording_id, "Example Doctor", "", b"pdf", store.reports.get_state(recording_id))


def get_status(store, recording_id):
    return store.recordings.get_info(recording_id).status


def list_sources(store, **filters):
    return [entry.info.source for entry in store.worklist.list_entries(WorklistQuery(**filters))[0]]


@pytest.fixture
def add_study(store, make_noise_recording):
    def add_recording(source, rhythm=Rhythm.SINUS, pause_s=1.0, patient_id=None):
        recording = make_noise_recording(len(store.recordings.list_recordings()))
        recording_id = store.recordings.add_recording(recording, patient_id, source=source)
        if rhythm is not None:
            time_s = np.cumsum([1, 1, pause_s, *[1] * 12])
            beats = Beats.from_labels(time_s, np.zeros(15), np.full(15, rhythm))
            store.results.save_result(recording_id, Reading("II", 360, 20, "test", beats, (Episode(rhythm, 0, 20),)))
        return recording_id

    return add_recording


def test_worklist_is_sorted_by_urgency(store, add_study):
    add_study("short pause", pause_s=2.9)
    add_study("unanalyzed", None)
    add_study("af", Rhythm.AFIB)
    add_study("pause", pause_s=3.0)
    for rhythm in (Rhythm.AV_BLOCK_2, Rhythm.VT, Rhythm.VF):
        add_study(rhythm.label, rhythm)
    assert list_sources(store) == ["vf", "vt", "av_block_2", "pause", "af", "unanalyzed", "short pause"]
    assert list_sources(store, urgent_only=True) == ["vf", "vt", "av_block_2", "pause", "af"]
    entries, match_count = store.worklist.list_entries(WorklistQuery(), limit=2)
    assert (len(entries), match_count) == (2, 7)
    assert store.worklist.list_unassessed() == [2]


def test_known_af_is_not_urgent(store, add_study):
    patient_id = store.patients.add_patient(Patient("1")).id
    for source in ("first", "second"):
        add_study(source, Rhythm.AFIB, patient_id=patient_id)
    assert list_sources(store, urgent_only=True) == ["first"]


def test_search_covers_file_name_patient_and_request(store, add_study):
    add_study("Müller_holter.edf")
    recording_id = add_study("213.hea", patient_id=store.patients.add_patient(Patient(name="Example")).id)
    assert list_sources(store, text="MULLER") == ["Müller_holter.edf"]
    assert list_sources(store, text="syncope") == list_sources(store, text="zz' OR 1=1 --") == []
    store.studies.save_study(recording_id, Study("Syncope"))
    assert list_sources(store, text="syncope example 213.hea") == ["213.hea"]
    store.trash.delete_recording(recording_id)
    assert list_sources(store, text="213") == []


def test_status_follows_review_signing_and_amendment(store, add_study):
    recording_id = add_study("file", patient_id=store.patients.add_patient(Patient("1")).id)
    session = ReviewSession(store, recording_id)
    for step, expected in (
        (lambda: None, StudyStatus.NEW),
        (lambda: store.studies.mark_opened(recording_id), StudyStatus.IN_REVIEW),
        (lambda: store.studies.set_ready_to_sign(recording_id, True), StudyStatus.TO_SIGN),
        (lambda: store.studies.mark_opened(recording_id), StudyStatus.TO_SIGN),
        (lambda: sign_report(store, recording_id), StudyStatus.SIGNED),
        (lambda: session.relabel_beats(np.array([2.0]), Beat.PVC), StudyStatus.CHANGED),
        (session.undo, StudyStatus.SIGNED),
        (session.redo, StudyStatus.CHANGED),
        (lambda: sign_report(store, recording_id), StudyStatus.AMENDED),
    ):
        step()
        assert get_status(store, recording_id) == expected
        assert bool(list_sources(store)) == (expected not in (StudyStatus.SIGNED, StudyStatus.AMENDED))
    assert [report.version for report in store.reports.list_signed(recording_id)] == [2, 1]


@pytest.mark.parametrize("change", ["analysis", "diary", "birth_date"])
def test_change_to_report_inputs_outdates_signature(store, populated_patient, analysis_result, change):
    patient, recording_id = populated_patient
    state = store.reports.get_state(recording_id)
    store.studies.save_study(recording_id, store.studies.get_study(recording_id))
    store.patients.update_patient(replace(patient, medication="A later prescription"))
    assert get_status(store, recording_id) == StudyStatus.SIGNED
    match change:
        case "analysis":
            store.results.save_result(recording_id, analysis_result)
        case "diary":
            store.studies.save_study(recording_id, Study(symptoms=(Symptom(5, "Dizzy"),)))
        case _:
            store.patients.update_patient(replace(patient, birth_date=date(1961, 1, 2)))
    assert get_status(store, recording_id) == StudyStatus.CHANGED
    with pytest.raises(EcgError, match="changed after this report"):
        store.reports.sign_report(recording_id, "Example Doctor", "", b"pdf", state)


def test_unidentified_patient_cannot_be_signed(store, add_study):
    with pytest.raises(EcgError, match="needs a name or a record number"):
        sign_report(store, add_study("file"))


def test_hook_up_time_sets_the_clock(store, add_study):
    recording_id, hooked_up_at = add_study("file"), datetime(2025, 1, 2, 8, 30)
    store.studies.save_study(recording_id, Study(hooked_up_at=hooked_up_at))
    assert store.recordings.open_recording(recording_id).started_at == hooked_up_at


def test_reports_of_first_release_get_versions_and_status(extract_golden):
    with Store(extract_golden("plain")) as store:
        (info,) = [info for info in store.recordings.list_recordings() if info.signed]
        assert [report.version for report in store.reports.list_signed(info.id)] == [1]
        assert info.status == StudyStatus.SIGNED
        ReviewSession(store, info.id).undo()
        assert get_status(store, info.id) == StudyStatus.CHANGED
