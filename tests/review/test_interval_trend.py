from dataclasses import replace

import numpy as np
import pytest

from ecgwin.core.labels import Beat, Rhythm
from ecgwin.core.recording import Lead, Recording
from ecgwin.review import interval_trend
from ecgwin.review.session import ReviewSession


@pytest.fixture
def session(store, make_reading):
    """Return three minutes at 60/min. From the second, the T wave is 80 ms later and the ST segment 0.2 mV lower."""
    reading = make_reading("N" * 179, leads=("II", "V5"))
    time_s = np.arange(180 * 250) / 250
    phase_s, is_late = (time_s + 0.4) % 1 - 0.4, time_s > 59.6
    waves = ((-0.16, 0.025, 0.15), (0, 0.014, 1.2), (0.03, 0.01, -0.2), (0.24 + 0.08 * is_late, 0.05, 0.35))
    samples = sum(height * np.exp(-(((phase_s - peak_s) / width_s) ** 2)) for peak_s, width_s, height in waves)
    samples = (samples - 0.2 * is_late * np.interp(phase_s, [0.02, 0.04, 0.2, 0.28], [0, 1, 1, 0])).astype(np.float32)
    lead = Lead("II", 250, samples)
    recording_id = store.recordings.add_recording(Recording((lead, replace(lead, name="V5", calibrated=False))))
    store.results.save_result(recording_id, reading)
    return ReviewSession(store, recording_id)


def test_trend_follows_qt_and_st_changes_and_omits_noise(session):
    session.mark_episode(119.5, 180, Rhythm.NOISE)
    trend = session.measure_interval_trend()
    assert (trend.bin_s, list(trend.st_mv)) == (60, ["II"])
    assert trend.qtc_ms[1] - trend.qtc_ms[0] == pytest.approx(80, abs=20)
    assert trend.st_mv["II"][:2] == pytest.approx([0, -0.2], abs=0.03)
    assert np.isnan([trend.qt_ms[2], trend.pr_ms[2], trend.st_mv["II"][2]]).all()


def test_edit_remeasures_only_its_bin(session, monkeypatch):
    session.relabel_beats(np.array([5.0]), Beat.NORMAL)
    session.measure_interval_trend()
    first_beats_s = []
    monkeypatch.setattr(interval_trend, "_measure_bin", lambda _, item: first_beats_s.append(item.beats.time_s[0]))
    session.relabel_beats(np.array([90.0]), Beat.PVC)
    session.measure_interval_trend()
    assert first_beats_s == [60]


def test_qtc_is_omitted_where_two_rates_mix(session):
    session.delete_beats(np.arange(2.0, 40, 2))
    trend = session.measure_interval_trend()
    assert np.isfinite([trend.qt_ms[0], trend.qtc_ms[0], trend.qtc_ms[1]]).tolist() == [True, False, True]


def test_qt_is_omitted_if_next_beat_precedes_its_end(session):
    for time_s in np.arange(1.3, 60):
        session.add_beat(time_s, Beat.PVC)
    assert np.isfinite(session.measure_interval_trend().qt_ms).tolist() == [False, True, True]
