"""Tests of one bed with real threads, analyzer and storage."""

import math
import sys
import threading
import time
from contextlib import closing
from dataclasses import replace
from datetime import datetime, timedelta

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from ecgwin.analysis.classic.network import ClassicNetwork
from ecgwin.analysis.streaming import Analyzer
from ecgwin.core.labels import Priority, Rhythm
from ecgwin.devices import serial_source, source
from ecgwin.devices.replay import ReplaySource
from ecgwin.devices.serial_source import SerialSource
from ecgwin.devices.simulator import Simulator, simulate_lead
from ecgwin.devices.source import Chunk
from ecgwin.monitoring import live_analysis, patient_monitor, signal_buffer
from ecgwin.monitoring.central_station import CentralStation
from ecgwin.monitoring.status import ConnectionState, Occupancy
from ecgwin.storage.patients import PatientKind
from ecgwin.storage.store import Store
from ecgwin.storage.writer import SampleWriter
from tests.devices import fakes
from tests.devices.fakes import FakeBoard, find_offset, to_adc_counts, wait_until
from tests.monitoring.harness import add_example_patient, load_stored_samples

needs_posix = pytest.mark.skipif(sys.platform == "win32", reason="needs pseudo-terminals and limits")


def wait_until_ended(bed):
    wait_until(lambda: bed.get_status().connection_state == ConnectionState.ENDED)


def test_device_is_recorded_from_first_sample_with_beats_markers_and_trend(station, bed, store, real_ecg):
    bed.push_samples(real_ecg.samples[:7200])
    bed.add_marker("Amiodarone 150 mg")
    for _ in range(2):
        bed.push_samples(real_ecg.samples)
    station.close()
    (info,) = store.recordings.list_recordings()
    recording = store.recordings.open_recording(info.id)
    assert_array_equal(recording.lead().samples[:], np.r_[real_ecg.samples[:7200], real_ecg.samples, real_ecg.samples])
    assert [(note.time_s, note.text) for note in recording.notes] == [(20.0, "Amiodarone 150 mg")]
    stored, live = store.live_results.load_beats(info.id, 0, 620), bed.signal_buffer.get_beats(0, 620)
    assert len(live) == info.beat_count == pytest.approx(1040, abs=60)
    assert_array_equal([stored.time_s, stored.kind], [live.time_s, live.kind])
    trend = store.live_results.load_trend(info.id, info.duration_s)
    assert len(trend) in (61, 62)
    assert_array_equal(trend.to_rows(), bed.stay.trend.get_trend().to_rows())


def test_fast_replay_stores_every_sample(station, bed, store, real_ecg):
    bed.connect_source(ReplaySource(real_ecg, "208", math.inf), record=True)
    wait_until_ended(bed)
    station.close()
    assert_array_equal(load_stored_samples(store, bed.get_status().recording_id), real_ecg.samples)
    assert bed.get_status().vitals.heart_rate_bpm is None


def test_simulation_is_recorded_only_on_request_and_never_under_real_patient(station, bed, store):
    bed.admit_patient(patient_id := add_example_patient(store, "1"))
    bed.connect_source(Simulator("lead_off", 20))
    wait_until(bed.get_alarm_kinds)
    assert (store.recordings.list_recordings(), bed.get_status().patient_id) == ([], None)
    bed.add_marker("before the request", 0.5)
    bed.patient_monitor.start_recording()
    station.close()
    (info,) = store.recordings.list_recordings()
    assert store.patients.get_patient(info.patient_id).kind == PatientKind.SIMULATED
    assert [note.text for note in store.markers.list_markers(info.id)] == ["before the request"]
    assert store.alarms.list_alarms(recording_id=info.id)
    assert not store.alarms.list_alarms(patient_id)


def test_vt_alarm_latches_and_is_stored_with_findings_while_recording(station, bed, store):
    for segment in ("sinus", 20), ("vt", 10), ("sinus", 20):
        bed.push_samples(segment)
    assert bed.get_status().vitals.heart_rate_bpm == pytest.approx(72, abs=3)
    assert station.get_audible_priority() == Priority.HIGH
    assert next(displayed for displayed in bed.get_status().alarms if displayed.alarm.kind == "vt").latched
    wait_until(lambda: any("vt" in (info.findings or ()) for info in store.recordings.list_recordings()))
    bed.acknowledge_alarms()
    assert station.get_audible_priority() is None
    station.close()
    logged = next(entry for entry in bed.stay.alarm_log.get_entries() if entry.alarm.kind == "vt")
    assert 20 < logged.alarm.start_s < 25
    assert np.nanmax(bed.stay.trend.get_trend().max_bpm) == pytest.approx(logged.alarm.extreme_bpm, abs=10)
    entry = next(entry for entry in store.alarms.list_alarms(bed.stay.patient_id) if entry.alarm.kind == "vt")
    strip, alarm_at_s = store.alarms.load_strip(entry.id)
    assert (entry.alarm, bool(entry.acknowledged_by), alarm_at_s) == (logged.alarm, True, pytest.approx(12))
    assert_array_equal(
        strip.samples, bed.signal_buffer.get_lead().between(entry.alarm.start_s - 12, entry.alarm.start_s + 4)
    )


def test_acknowledgment_covers_earlier_repeats_and_annotation_is_stored(station, bed, store):
    for _ in range(2):
        bed.push_samples(("sinus", 15))
        bed.push_flat_line(8)
    bed.acknowledge_alarms()
    first, _ = [entry for entry in reversed(bed.stay.alarm_log.get_entries()) if entry.alarm.kind == "asystole"]
    bed.stay.annotate_alarm(first, "Electrode off", is_false=True)
    station.close()
    stored = [entry for entry in store.alarms.list_alarms() if entry.alarm.kind == "asystole"]
    assert [bool(entry.acknowledged_at) for entry in stored] == [True, True]
    assert [(entry.id, entry.note) for entry in store.alarms.list_false_alarms()] == [(first.id, "Electrode off")]


def test_trend_shows_asystole_as_zero_and_measures_intervals(bed):
    bed.push_samples(("sinus", 40))
    intervals = bed.get_status().vitals.intervals_ms
    assert (intervals.pr, intervals.qrs, intervals.qtc) == pytest.approx((160, 90, 410), abs=45)
    bed.push_flat_line(25)
    trend = bed.stay.trend.get_trend()
    assert (trend.min_bpm[-1], trend.max_bpm[-1], trend.rhythm[-1]) == (0, 0, Rhythm.ASYSTOLE)
    assert trend.qrs_ms[2] == pytest.approx(90, abs=25)
    assert bed.get_status().vitals.intervals_ms.qrs is None


def test_lead_off_clears_heart_rate_and_escalates(station, bed):
    bed.push_samples(("sinus", 15))
    bed.push_samples(("sinus", 5), lead_off=True)
    assert (bed.get_alarm_kinds(), bed.get_status().vitals.heart_rate_bpm) == (["lead_off"], None)
    assert station.get_audible_priority() == Priority.TECHNICAL
    bed.push_samples(("sinus", 30), lead_off=True)
    assert station.get_audible_priority() == Priority.MEDIUM


def test_displayed_bed_runs_classic_network_and_beeps_once_per_beat(station, bed):
    station.classic, station.displayed_bed = ClassicNetwork.load_bundled(), bed
    samples = simulate_lead("sinus", 14).samples
    bed.push_samples(samples[:3600])
    assert len(wait_until(lambda: (outputs := bed.get_status().classic_outputs) is not None and list(outputs))) == 10
    station.qrs_beep = True
    for part in np.split(samples[3600:], 10):
        bed.push_samples(part)
    assert station.audio_output.beep_count in (4, 5)


def test_standby_silences_alarms_until_ecg_appears(station, bed, store):
    bed.push_samples(("sinus", 15))
    bed.start_standby(3600)
    bed.push_samples(("sinus", 10))
    bed.push_flat_line(40)
    assert (bed.occupancy, bed.get_logged_kinds(), station.get_audible_priority()) == (Occupancy.STANDBY, [], None)
    bed.push_samples(("sinus", 15))
    assert bed.occupancy == Occupancy.MONITORED
    assert np.nanmin(bed.stay.trend.get_trend().min_bpm) > 0
    station.close()
    (info,) = store.recordings.list_recordings()
    assert (info.duration_s, "asystole" in info.findings) == (80, False)
    assert [note.text for note in store.markers.list_markers(info.id)] == ["Standby", "Standby ended"]


def test_standby_ends_if_leads_are_never_removed(bed):
    bed.push_samples(("sinus", 10))
    bed.start_standby(3600)
    bed.push_samples(("sinus", 65))
    assert bed.occupancy == Occupancy.MONITORED


def test_standby_timeout_raises_alarm_whose_condition_is_active(bed):
    bed.push_samples(("sinus", 10))
    bed.start_standby(3600)
    bed.push_flat_line(10)
    bed.start_standby(0.01)
    assert wait_until(bed.get_alarm_kinds) == ["asystole"]
    assert [entry.alarm.start_s for entry in bed.stay.alarm_log.get_entries()] == [20]


def test_analysis_crash_raises_fault_and_loses_no_sample(station, bed, store, monkeypatch):
    bed.push_samples(("sinus", 10))
    with monkeypatch.context() as patch:
        patch.setattr(Analyzer, "push", lambda *_, **__: 1 / 0)
        bed.push_samples(("sinus", 5))
    status = bed.get_status()
    assert "Analysis stopped" in status.faults[0].text
    assert (status.vitals.heart_rate_bpm, station.get_audible_priority()) == (None, Priority.MEDIUM)
    bed.push_samples(("sinus", 15))
    assert bed.get_status().vitals.heart_rate_bpm == pytest.approx(72, abs=3)
    assert bed.signal_buffer.get_beats(0, 30).time_s[-1] > 27
    bed.acknowledge_alarms()
    assert (bed.get_status().faults, station.get_audible_priority()) == ((), None)
    station.close()
    assert store.recordings.list_recordings()[0].duration_s == 30


def test_low_sampling_rate_raises_fault_and_is_recorded(station, bed, store, real_ecg):
    bed.connect_source(
        ReplaySource(replace(real_ecg, rate_hz=20.0, samples=np.ones(400)), "slow", math.inf), record=True
    )
    wait_until(lambda: bed.get_status().connection_state == ConnectionState.ENDED)
    station.close()
    assert "there are no alarms" in bed.get_status().faults[0].text
    assert store.recordings.list_recordings()[0].duration_s == 20


def test_stalled_analysis_raises_fault_and_clears_heart_rate(station, bed, monkeypatch):
    bed.push_samples(("sinus", 10))
    push, release = Analyzer.push, threading.Event()
    monkeypatch.setattr(Analyzer, "push", lambda *args, **kwargs: release.wait() and push(*args, **kwargs))
    monkeypatch.setattr(patient_monitor, "STALL_TIMEOUT_S", 0.3)
    monkeypatch.setattr(live_analysis, "STALE_S", 0.3)
    bed.source.queue.append(Chunk(np.zeros(100, np.float32)))
    try:
        wait_until(lambda: any("not being monitored" in fault.text for fault in bed.get_status().faults))
        assert (bed.get_status().vitals.heart_rate_bpm, station.get_audible_priority()) == (None, Priority.MEDIUM)
    finally:
        release.set()
        monkeypatch.undo()


def test_fast_replay_waits_for_stalled_storage_and_loses_no_sample(station, bed, store, real_ecg, monkeypatch):
    append_samples, release = SampleWriter.append_samples, threading.Event()
    monkeypatch.setattr(SampleWriter, "append_samples", lambda *args: release.wait() and append_samples(*args))
    monkeypatch.setattr(signal_buffer, "BUFFER_DURATION_S", 90)
    lead = replace(real_ecg, samples=real_ecg.samples[: 150 * 360])
    try:
        with monkeypatch.context() as patch:
            patch.setattr(patient_monitor, "STALL_TIMEOUT_S", 0.05)
            bed.connect_source(ReplaySource(lead, "fast", math.inf), record=True)
            wait_until(lambda: bed.signal_buffer and bed.patient_monitor.analysis.until_s > 65)
    finally:
        release.set()
    wait_until(lambda: bed.get_status().connection_state == ConnectionState.ENDED)
    station.close()
    assert_array_equal(load_stored_samples(store, bed.get_status().recording_id), lead.samples)


def test_source_failure_raises_fault_and_closes_recording(station, bed, store):
    bed.push_samples(("sinus", 5))
    bed.source.queue.append(None)
    wait_until(lambda: bed.get_status().connection_state == ConnectionState.FAILED)
    assert "Not monitoring" in wait_until(lambda: bed.get_status().faults)[0].text
    assert station.get_audible_priority() == Priority.MEDIUM
    station.close()
    assert store.recordings.list_recordings()[0].duration_s == 5


@needs_posix
def test_full_disk_raises_alarm_and_loses_no_sample(station, bed, store):
    import resource

    samples = simulate_lead("sinus", 40).samples
    bed.push_samples(samples[:3600])
    recording_id = wait_until(lambda: bed.get_status().recording_id)
    wait_until(lambda: len(load_stored_samples(store, recording_id)) == 3600)
    allowed = resource.getrlimit(resource.RLIMIT_FSIZE)
    # The kernel now rejects every file write, as on a full disk.
    resource.setrlimit(resource.RLIMIT_FSIZE, (0, allowed[1]))
    try:
        bed.push_samples(samples[3600:7200])
        wait_until(lambda: "storage" in bed.get_alarm_kinds())
        bed.add_marker("while full")
        bed.push_samples(samples[7200:])
        status = bed.get_status()
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, allowed)
    assert status.vitals.heart_rate_bpm == pytest.approx(72, abs=3)
    assert status.faults[0].text.startswith("Not saving")
    wait_until(lambda: not bed.get_alarm_kinds())
    station.close()
    assert_array_equal(load_stored_samples(store, recording_id), samples)
    assert [note.text for note in store.markers.list_markers(recording_id)] == ["while full"]
    assert [entry.alarm.kind for entry in store.alarms.list_alarms()] == ["storage"]


@pytest.fixture
def serial_board(bed, tmp_path, real_ecg):
    """Recording from the project's own sketch."""
    sent = to_adc_counts(real_ecg.samples)
    with FakeBoard(tmp_path, fakes.encode_sketch, sent, 360) as board:
        bed.connect_source(SerialSource(board.port, rate_hz=360))
        wait_until(lambda: bed.signal_buffer and bed.signal_buffer.end_s > 1)
        yield board, sent


def wait_for_samples(bed, seconds):
    until_s = bed.signal_buffer.end_s + seconds
    wait_until(lambda: bed.signal_buffer.end_s > until_s)


@needs_posix
def test_unplug_raises_alarm_and_recording_resumes_after_gap(station, bed, store, serial_board):
    board, sent = serial_board
    board.disconnect_port()
    last = board.sent
    wait_until(
        lambda: bed.get_status().connection_state == ConnectionState.RECONNECTING and "no_data" in bed.get_alarm_kinds()
    )
    board.connect_port()
    wait_until(lambda: bed.get_status().connection_state == ConnectionState.LIVE and not bed.get_alarm_kinds())
    station.close()
    (info,) = store.recordings.list_recordings()
    samples = load_stored_samples(store, info.id)
    gap = np.flatnonzero(np.isnan(samples))
    before, after = find_offset(sent, samples[: gap[0]]), find_offset(sent, samples[gap[-1] + 1 :])
    assert before + gap[0] == pytest.approx(last, abs=40)
    assert after - before == pytest.approx(gap[-1], abs=0.25 * 360)


@needs_posix
def test_stalled_caller_loses_no_sample(station, bed, store, serial_board):
    until_s = time.monotonic() + 1.5
    while time.monotonic() < until_s:
        sum(range(200_000))
    wait_for_samples(bed, 0.5)
    station.close()
    samples = load_stored_samples(store, bed.get_status().recording_id)
    assert np.isfinite(samples).all()
    find_offset(serial_board[1], samples)


@needs_posix
def test_system_clock_jump_does_not_affect_recording(station, bed, store, serial_board, monkeypatch):
    class ShiftedDatetime(datetime):
        @classmethod
        def now(cls, tz=None):
            return datetime.now(tz) + timedelta(hours=5)

    get_real_time = time.time
    monkeypatch.setattr(time, "time", lambda: get_real_time() + 5 * 3600)
    monkeypatch.setattr(signal_buffer, "datetime", ShiftedDatetime)
    wait_for_samples(bed, 1)
    station.close()
    (info,) = store.recordings.list_recordings()
    find_offset(serial_board[1], load_stored_samples(store, info.id))
    assert info.duration_s < 120
    assert abs(datetime.now().astimezone() - info.started_at) < timedelta(minutes=2)


@needs_posix
def test_system_sleep_leaves_gap_and_monitoring_resumes(station, bed, store, serial_board, monkeypatch):
    monkeypatch.setattr(serial_source, "get_monotonic_s", lambda: source.get_monotonic_s() + 600)
    wait_until(lambda: bed.signal_buffer.end_s > 603)
    wait_until(
        lambda: any(entry.alarm.kind == "no_data" and entry.alarm.end_s for entry in bed.stay.alarm_log.get_entries())
    )
    station.close()
    samples = load_stored_samples(store, bed.get_status().recording_id)
    assert np.isnan(samples).sum() / 360 == pytest.approx(600, abs=0.3)
    find_offset(serial_board[1], samples[np.isfinite(samples)])


@needs_posix
def test_second_instance_cannot_open_port_in_use(station, bed, home, serial_board, real_ecg):
    with Store(home) as other_store, closing(CentralStation(other_store)) as other_station:
        other = other_station.add_bed()
        other.connect_source(SerialSource(serial_board[0].port))
        wait_until(lambda: other.get_status().connection_state == ConnectionState.FAILED)
        assert "busy" in other.get_status().message
        other.connect_source(
            ReplaySource(replace(real_ecg, samples=real_ecg.samples[:720]), "208", math.inf), record=True
        )
        wait_until(lambda: other.get_status().connection_state == ConnectionState.ENDED)
        other_station.close()
        wait_for_samples(bed, 0.5)
        station.close()
        assert len(other_store.recordings.list_recordings()) == 2
        find_offset(serial_board[1], load_stored_samples(other_store, bed.get_status().recording_id))
