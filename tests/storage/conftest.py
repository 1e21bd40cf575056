from datetime import date, datetime

import numpy as np
import pytest

from ecgwin.core.labels import AlarmKind, Beat, Priority, Rhythm
from ecgwin.core.recording import Lead, Note, Recording
from ecgwin.core.results import Alarm, Beats, Episode, Intervals, PWaves, Reading
from ecgwin.storage.block_codec import encode_block
from ecgwin.storage.patients import Patient
from ecgwin.storage.reports import ReportDraft
from ecgwin.storage.store import Store
from ecgwin.storage.studies import Study, Symptom

SECRET = "Zyxwvu"
"""A marker in every detail of `populated_patient`, so that a search of the disk can find leaks."""


@pytest.fixture
def store(home):
    with Store(home) as opened:
        yield opened


@pytest.fixture
def make_noise_recording():
    """Return a factory of random recordings that differ by seed."""

    def make_recording(seed=0, seconds=20, **details):
        samples = np.random.default_rng(seed).normal(size=seconds * 360).astype(np.float32)
        return Recording((Lead("II", 360.0, samples),), **details)

    return make_recording


@pytest.fixture
def analysis_result():
    time_s = np.arange(0.5, 20, 0.8)
    beats = Beats.from_labels(time_s, np.full(len(time_s), Beat.NORMAL), np.full(len(time_s), Rhythm.SINUS))
    beats.features[:] = np.random.default_rng(1).normal(size=beats.features.shape)
    alarms = (Alarm(AlarmKind.PAUSE, Priority.MEDIUM, 3.0, 4.0), Alarm(AlarmKind.VT, Priority.HIGH, 19.0))
    episodes = (Episode(Rhythm.SINUS, 0, 18), Episode(Rhythm.UNKNOWN, 18, 20))
    return Reading(
        "II",
        360.0,
        20.0,
        "test",
        beats,
        episodes,
        ((18.0, 20.0),),
        alarms,
        Intervals(qrs=90.0),
        p_waves=PWaves(np.array([0.3, 0.9]), np.array([True, False])),
        leads=("II", "V1"),
        calibrated=True,
        st_mv={"II": -0.04},
        axis_deg=45.0,
        preexcitation=True,
    )


@pytest.fixture
def populated_patient(store, make_noise_recording, analysis_result):
    """A patient with every kind of stored data. Returns the patient and the recording id."""
    patient = Patient(f"{SECRET}-1", f"Example {SECRET}", date(1960, 1, 2), "female", True, SECRET, SECRET)
    patient = store.patients.add_patient(patient)
    recording = make_noise_recording(started_at=datetime(2025, 1, 2, 3, 4), notes=(Note(1.0, SECRET),))
    recording_id = store.recordings.add_recording(recording, patient.id, source=f"{SECRET}.edf")
    store.results.save_result(recording_id, analysis_result)
    store.studies.save_study(recording_id, Study(SECRET, SECRET, SECRET, symptoms=(Symptom(2, SECRET),)))
    store.reports.save_draft(recording_id, ReportDraft(SECRET, {"fastest": SECRET}))
    state = store.reports.get_state(recording_id)
    store.reports.sign_report(recording_id, "Example Doctor", SECRET, SECRET.encode() * 3000, state)
    alarm_id = store.alarms.add_alarm(patient.id, analysis_result.alarms[0], datetime(2025, 1, 2, 3, 4), recording_id)
    store.alarms.annotate_alarm(alarm_id, SECRET, is_false=True)
    return patient, recording_id


@pytest.fixture
def find_data_leaks(make_noise_recording, analysis_result):
    """Return a function that lists the files that expose any data of `populated_patient`."""
    leak_patterns = (
        SECRET.encode(),
        SECRET.lower().encode(),
        make_noise_recording().lead().samples[5000:5008].tobytes(),
        encode_block(make_noise_recording().lead().samples)[1000:1032],
        analysis_result.beats.features[3, :16].tobytes(),
    )

    def find_leaks(path):
        files = [file_path for file_path in (path, *path.rglob("*")) if file_path.is_file()]
        return [
            file_path
            for file_path in files
            if any(part in file_path.read_bytes() + bytes(file_path) for part in leak_patterns)
        ]

    return find_leaks
