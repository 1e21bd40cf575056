"""Timing problems of a live source are stored as the recording's warnings."""

from contextlib import closing

import numpy as np
import pytest

from ecgwin.devices import serial_source
from ecgwin.devices.serial_source import SerialSource
from ecgwin.devices.source import Notice, NoticeKind
from ecgwin.formats.anonymization import anonymize_recording
from tests.devices import fakes
from tests.devices.fakes import FakeBoard, to_adc_counts, wait_until

ONE_SECOND = np.zeros(360, np.float32)


def list_warnings(store):
    return [info.warnings for info in sorted(store.recordings.list_recordings(), key=lambda info: info.id)]


def assert_warnings_survive_anonymization(store):
    recording = store.recordings.open_recording(store.recordings.list_recordings()[0].id)
    assert anonymize_recording(recording).warnings == recording.warnings


def test_lost_samples_are_stored_while_recording_and_exclude_lead_off(station, bed, store):
    bed.push_samples(ONE_SECOND)
    bed.push_samples(np.full(180, np.nan))
    bed.push_samples(ONE_SECOND, lead_off=True)
    wait_until(lambda: list_warnings(store) == [("Lost samples: 180 (0.5 s), stored as gaps.",)])
    bed.push_samples(np.full(360, np.nan))
    station.close()
    assert list_warnings(store) == [("Lost samples: 540 (1.5 s), stored as gaps.",)]
    assert_warnings_survive_anonymization(store)


def test_notice_is_stored_only_with_recordings_that_it_overlaps(station, bed, store):
    bed.push_samples(ONE_SECOND)
    bed.signal_buffer.add_notices([Notice(NoticeKind.WRONG_RATE, "The rate is wrong")])
    bed.admit_patient(None)
    bed.push_samples(ONE_SECOND)
    station.close()
    assert list_warnings(store) == [("The rate is wrong.",), ()]


def test_clock_drift_within_rate_tolerance_is_stored(station, bed, store, tmp_path, real_ecg, monkeypatch):
    monkeypatch.setattr(serial_source, "MAX_DRIFT_S", 0.01)
    monkeypatch.setattr("ecgwin.devices.rate.RATE_TOLERANCE", 0.2)
    with (
        FakeBoard(tmp_path, fakes.encode_olimex, to_adc_counts(real_ecg.samples), 275) as board,
        closing(station),
    ):
        bed.connect_source(SerialSource(board.port, "olimex", rate_hz=250))
        wait_until(lambda: bed.get_status().notices)
    assert any("clock drifts" in warning and "fast" in warning for warning in list_warnings(store)[0])
    assert_warnings_survive_anonymization(store)


@pytest.mark.parametrize(("stated_hz", "expected"), [(250, "not the stated 250"), (None, "rate changed")])
def test_rate_error_is_stored_and_kept_in_anonymous_output(
    station, bed, store, tmp_path, monkeypatch, stated_hz, expected
):
    monkeypatch.setattr("ecgwin.devices.rate.MIN_WINDOW_S", 1.0)
    monkeypatch.setattr("ecgwin.devices.rate.snap_to_nominal_rate", lambda *_: 250.0)
    with FakeBoard(tmp_path, fakes.encode_olimex, [512] * 30_000, 360) as board, closing(station):
        bed.connect_source(SerialSource(board.port, "olimex", rate_hz=stated_hz))
        wait_until(lambda: bed.get_status().notices)
    assert any(expected in warning for warning in list_warnings(store)[0])
    assert_warnings_survive_anonymization(store)
