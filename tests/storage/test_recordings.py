import os
import stat
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import fields, replace
from datetime import datetime

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from ecgwin.core.errors import EcgError
from ecgwin.core.progress import Cancelled
from ecgwin.core.recording import Lead, Note, Recording
from ecgwin.core.results import Beats
from ecgwin.storage import writer as writer_module
from ecgwin.storage.database import StorageError
from ecgwin.storage.recording_info import RecordingState
from ecgwin.storage.recordings import DuplicateRecordingError
from ecgwin.storage.store import Store

RECORDER_SCRIPT = """
import numpy as np, sys
from ecgwin.storage.store import Store
writer, count = Store().recordings.start_recording(None, 360.0), 0
while True:
    writer.append_samples(np.arange(count, count + 90))
    count += 90
    print(count, flush=True)
"""


def load_stored_samples(store, recording_id):
    return store.recordings.open_recording(recording_id).lead().samples[:]


def test_leads_round_trip_with_gaps_and_calibration(store):
    with_gap = np.random.default_rng(0).normal(size=300_000).astype(np.float32)
    with_gap[10_000:70_000] = with_gap[-40_000:] = np.nan
    leads = (Lead("II", 500.0, with_gap), Lead("V1", 128.5, with_gap[:777] * 2, calibrated=False))
    recording = Recording(leads, datetime(2025, 1, 2, 3, 4), notes=(Note(2.0, "dizzy", 1.0),), warnings=("cut",))
    opened = store.recordings.open_recording(store.recordings.add_recording(recording))
    assert (opened.started_at, opened.notes, opened.warnings) == (recording.started_at, recording.notes, ("cut",))
    for lead, round_tripped in zip(leads, opened.leads, strict=True):
        assert (round_tripped.name, round_tripped.rate_hz, round_tripped.calibrated) == (
            lead.name,
            lead.rate_hz,
            lead.calibrated,
        )
        np.testing.assert_array_equal(round_tripped.samples[:], lead.samples)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=15)
@given(st.lists(st.tuples(st.integers(0, 20_000), st.booleans()), max_size=8), st.integers(0, 60_000))
def test_appended_samples_round_trip_for_any_slice(store, blocks, start):
    parts = [np.arange(size, dtype=np.float32) + (np.nan if gap else size) for size, gap in blocks]
    whole = np.concatenate([np.empty(0, np.float32), *parts])
    with store.recordings.start_recording(None, 360.0) as writer:
        for part in parts:
            writer.append_samples(part)
        live = store.recordings.open_recording(writer.recording_id).lead()
        np.testing.assert_array_equal(live.samples[start : start + 20_000], whole[start : start + 20_000])
    np.testing.assert_array_equal(load_stored_samples(store, writer.recording_id), whole)


def test_killed_writer_loses_no_appended_samples(store):
    with subprocess.Popen([sys.executable, "-c", RECORDER_SCRIPT], stdout=subprocess.PIPE) as recorder:
        try:
            while int(recorder.stdout.readline()) < 20_000:
                pass
            (info,) = store.recordings.list_recordings()
            assert info.state == RecordingState.RECORDING
        finally:
            recorder.kill()
        appended = int([b"20000", *recorder.stdout.read().split()][-1])
    (info,) = store.recordings.list_recordings()
    samples = load_stored_samples(store, info.id)
    assert info.state == RecordingState.INTERRUPTED
    assert info.duration_s * 360 == pytest.approx(len(samples))
    assert len(samples) >= appended
    np.testing.assert_array_equal(samples, np.arange(len(samples)))


def test_second_store_does_not_interrupt_active_recording(store, home):
    with store.recordings.start_recording(None, 360.0) as writer:
        writer.append_samples(np.ones(360))
        with Store(home) as second:
            (info,) = second.recordings.list_in_progress()
            assert info.duration_s == 1
            with pytest.raises(EcgError, match="being recorded"):
                second.trash.delete_patient(info.patient_id)
        writer.append_samples(np.ones(360))
    info = store.recordings.get_info(info.id)
    assert (info.state, info.duration_s, info.rate_hz) == (RecordingState.COMPLETE, 2, 360)


@pytest.mark.parametrize(("backlog_s", "lost"), [(600, False), (20, True)])
def test_full_disk_preserves_stored_samples_and_timing(store, monkeypatch, backlog_s, lost):
    monkeypatch.setattr(writer_module, "MAX_BACKLOG_S", backlog_s)
    signal = np.random.default_rng(0).normal(size=36 * 1800).astype(np.float32)  # Incompressible.
    *early, last = np.split(signal, 36)
    failures = 0
    with store.recordings.start_recording(None, 360.0) as writer:
        writer._file.execute_sql(f"PRAGMA max_page_count = {writer._file.query_value('PRAGMA page_count') + 3}")
        for part in early:
            try:
                writer.append_samples(part)
            except StorageError as error:
                failures += "full" in str(error)
        stored_so_far = load_stored_samples(store, writer.recording_id)
        np.testing.assert_array_equal(stored_so_far, signal[: len(stored_so_far)])
        writer._file.execute_sql("PRAGMA max_page_count = 100000")
        writer.append_samples(last)
    samples = load_stored_samples(store, writer.recording_id)
    present = np.isfinite(samples)
    assert failures > 10
    assert present[: len(stored_so_far)].all()
    assert present.all() != lost
    np.testing.assert_array_equal(samples[present], signal[present])


def test_canceled_import_leaves_no_data(store, make_noise_recording):
    def cancel(fraction):
        if fraction:
            raise Cancelled

    with pytest.raises(Cancelled):
        store.recordings.add_recording(make_noise_recording(seconds=2000), progress=cancel)
    assert (
        store.recordings.list_recordings()
        == store.patients.search_patients()
        == list(store.paths.signals.iterdir())
        == []
    )


def test_recovery_removes_only_files_of_crashed_import(store, home):
    with store.files.create_file([]) as (file, lock):
        file.close()
    unrelated_file = store.paths.signals / "unknown.db"
    unrelated_file.touch()
    Store(home).close()
    assert file.path.exists()
    lock.close()
    Store(home).close()
    assert list(store.paths.signals.iterdir()) == [unrelated_file]


def test_duplicate_signal_is_stored_once(store, make_noise_recording):
    first = store.recordings.add_recording(make_noise_recording())
    with pytest.raises(DuplicateRecordingError) as duplicate:
        store.recordings.add_recording(make_noise_recording(), source="renamed.edf")
    assert duplicate.value.recording_id == first
    assert len(store.patients.search_patients()) == len(list(store.paths.signals.iterdir())) == 1


def test_simulated_and_real_recordings_never_share_a_patient(store, populated_patient):
    patient, real_id = populated_patient
    with store.recordings.start_recording(patient.id, 360.0, simulated=True) as writer:
        assert writer.patient_id == store.patients.get_simulated_patient().id
    with pytest.raises(EcgError, match="simulated"):
        store.recordings.move_recording(writer.recording_id, patient.id)
    with pytest.raises(EcgError, match="simulated"):
        store.recordings.move_recording(real_id, writer.patient_id)
    with pytest.raises(EcgError, match="kept apart"):
        store.db.execute_sql("UPDATE recordings SET patient_id = ?", (patient.id,))


def test_move_recording_moves_alarms_but_not_signed_report(store, populated_patient):
    wrong, recording_id = populated_patient
    right = store.patients.get_or_create("2")
    store.recordings.move_recording(recording_id, right.id)
    assert store.recordings.open_recording(recording_id).subject == right.subject
    assert (len(store.alarms.list_alarms(right.id)), store.alarms.list_alarms(wrong.id)) == (1, [])
    assert not store.recordings.get_info(recording_id).signed
    assert not store.reports.list_signed(recording_id)
    store.recordings.move_recording(recording_id, wrong.id)
    assert store.reports.list_signed(recording_id)


def test_moving_only_recording_removes_unidentified_patient(store, make_noise_recording):
    recording_id, owner = (store.recordings.add_recording(make_noise_recording()), store.patients.get_or_create("1"))
    store.recordings.move_recording(recording_id, owner.id)
    assert store.patients.search_patients() == [owner]


def test_signed_report_is_immutable(store, populated_patient):
    with pytest.raises(EcgError, match="cannot be changed"):
        store.db.execute_sql("UPDATE reports SET conclusion = 'other'")


def test_result_round_trips_and_updates_timeline_findings(store, populated_patient, analysis_result):
    _, recording_id = populated_patient
    round_tripped = store.results.load_result(recording_id)
    for field in fields(Beats):
        np.testing.assert_array_equal(
            getattr(round_tripped.beats, field.name), getattr(analysis_result.beats, field.name)
        )
    np.testing.assert_equal(vars(round_tripped.p_waves), vars(analysis_result.p_waves))
    arrays = {"beats": None, "p_waves": None}
    assert vars(round_tripped) | arrays == vars(analysis_result) | arrays
    info = store.recordings.get_info(recording_id)
    assert (info.beat_count, round(info.mean_hr_bpm), info.findings) == (25, 75, ("sinus", "wpw"))


def test_latest_result_is_kept_per_lead(store, populated_patient, analysis_result):
    _, recording_id = populated_patient
    store.results.save_result(
        recording_id, replace(analysis_result, lead="V1", beats=Beats.create_empty(), episodes=(), gaps=())
    )
    assert len(store.results.load_result(recording_id).beats) == 0
    assert len(store.results.load_result(recording_id, "ii").beats) == 25
    assert store.results.load_result(recording_id, "V2") is None


def test_store_is_thread_safe(store, make_noise_recording):
    def run_worker(seed):
        recording_id = store.recordings.add_recording(make_noise_recording(seed), store.patients.get_or_create("1").id)
        return np.array_equal(load_stored_samples(store, recording_id), make_noise_recording(seed).lead().samples)

    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(run_worker, range(12)))
    assert len(store.recordings.list_recordings(store.patients.get_or_create("1").id)) == 12


@pytest.mark.skipif(os.name != "posix", reason="Windows protects the user's directory with ACLs")
def test_records_are_readable_only_by_owner(store, populated_patient, home):
    with store.recordings.start_recording(None, 360.0) as writer:
        writer.append_samples(np.ones(9))
        modes = {stat.S_IMODE(path.stat().st_mode) for path in (home, *home.rglob("*"))}
    assert modes == {0o700, 0o600}


def test_alarm_belongs_to_patient_of_its_recording(store, populated_patient, analysis_result):
    patient, recording_id = populated_patient
    alarm_id = store.alarms.add_alarm(None, analysis_result.alarms[1], datetime(2025, 1, 2), recording_id)
    store.alarms.acknowledge_alarms([alarm_id])
    entry = store.alarms.list_alarms(patient.id)[0]
    assert (entry.alarm, entry.recording_id, entry.acknowledged_by) == (
        analysis_result.alarms[1],
        recording_id,
        store.operator,
    )
