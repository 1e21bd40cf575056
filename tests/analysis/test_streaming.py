from dataclasses import fields

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ecgwin.analysis.classic.network import ClassicNetwork
from ecgwin.api import Analyzer, Beats, EcgError, Rhythm, analyze
from ecgwin.core.results import PWaves
from ecgwin.devices.simulator import simulate_lead
from tests.analysis.signals import make_lead, stream_updates


@pytest.fixture(scope="module")
def mixed_signal(real_ecg):
    """Real ectopy, then a gap, a flat line, noise and VF."""
    noise = np.random.default_rng(0).normal(size=6 * 360)
    vf = simulate_lead("vf", 8).samples[:]
    parts = [real_ecg.samples[: 70 * 360], np.full(900, np.nan), np.zeros(6 * 360), noise, vf]
    return np.concatenate([*parts, real_ecg.samples[: 10 * 360]], dtype=np.float32)


def analyze_chunks(chunks, **options):
    analyzer = Analyzer(360, **options)
    updates = [*map(analyzer.push, chunks), analyzer.finish()]
    return (
        Beats.concatenate_parts([update.beats for update in updates]),
        [a for update in updates for a in update.alarms],
        updates,
    )


def assert_beats_equal(beats, others):
    for field in fields(Beats):
        np.testing.assert_array_equal(getattr(beats, field.name), getattr(others, field.name))


@settings(max_examples=10)
@given(st.lists(st.integers(0, 37_000), max_size=60))
def test_analyzer_result_is_independent_of_chunk_size(mixed_signal, cuts):
    classic = ClassicNetwork.load_bundled()
    whole, whole_alarms, whole_updates = analyze_chunks([mixed_signal], classic=classic)
    beats, alarms, updates = analyze_chunks(np.split(mixed_signal, sorted(cuts)), classic=classic)
    assert_beats_equal(beats, whole)
    assert alarms == whole_alarms
    p_waves, whole_p_waves = (PWaves.concatenate_parts([u.p_waves for u in run]) for run in (updates, whole_updates))
    assert len(whole_p_waves) > 30
    np.testing.assert_array_equal(p_waves.get_columns(), whole_p_waves.get_columns())
    assert len({alarm.kind for alarm in alarms}) >= 4
    assert [name for update in updates for name in update.classic.classes()] == [
        name for update in whole_updates for name in update.classic.classes()
    ]


def test_live_analysis_matches_streaming_result(mixed_signal):
    beats, alarms, _ = analyze_chunks(np.array_split(mixed_signal, 1000), lead_name="II")
    reading = analyze(make_lead(mixed_signal), live=True)
    np.testing.assert_array_equal(reading.beats.time_s, beats.time_s)
    np.testing.assert_array_equal(reading.beats.kind, beats.kind)
    # These episodes are confirmed seconds after their onset, so a Reading relabels beats that were already streamed.
    is_final = ~np.isin(reading.beats.rhythm, [Rhythm.NOISE, Rhythm.VF, Rhythm.ASYSTOLE, Rhythm.UNKNOWN])
    assert is_final.mean() > 0.8
    assert_beats_equal(reading.beats[is_final], beats[is_final])
    assert set(reading.alarms) == {alarm for alarm in alarms if alarm.end_s is not None}


def test_beat_latency_is_at_most_1250_ms(real_ecg):
    delays_s = [
        now_s - time_s for now_s, update in stream_updates(real_ecg.samples[:7200]) for time_s in update.beats.time_s
    ]
    assert len(delays_s) > 25
    assert max(delays_s) <= 1.25


def test_alarm_start_matches_emission_time(mixed_signal):
    delays_s = [
        now_s - alarm.start_s
        for now_s, update in stream_updates(mixed_signal[65 * 360 :])
        for alarm in update.alarms
        if alarm.end_s is None
    ]
    assert delays_s
    assert all(0 <= item < 0.11 for item in delays_s)


def test_out_of_range_samples_are_treated_as_missing():
    beats, alarms, _ = analyze_chunks([np.tile([np.inf, 1e38, -np.inf], 1200)])
    assert len(beats) == 0
    assert alarms[0].kind == "no_data"


@pytest.mark.parametrize("rate_hz", [0, 10, 1e7, float("nan")])
def test_analyzer_rejects_invalid_rate(rate_hz):
    with pytest.raises(EcgError, match="rate_hz must be 50 to 200000 Hz"):
        Analyzer(rate_hz)


def test_push_rejects_multiple_leads():
    with pytest.raises(EcgError, match="one lead"):
        Analyzer(360).push(np.zeros((100, 2)))
