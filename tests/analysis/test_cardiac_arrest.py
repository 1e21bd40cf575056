"""Asystole stays alarmed, whatever remains of the signal, and only real beats end it."""

import numpy as np
import pytest

from ecgwin.api import Beat, Rhythm, analyze, mean_hr_bpm, read
from tests.analysis.signals import (
    count_detection_errors,
    generate_beat_times,
    get_first_alarm_s,
    make_lead,
    stream_updates,
    synthesize_dissociated_ecg,
    synthesize_ecg,
)

TIME_S = np.arange(600 * 360) / 360
NOISE = np.random.default_rng(0).normal(size=len(TIME_S))
FLAT_COUNTS = {
    "noise": np.round(2 * NOISE),
    "hum": np.round(4 * np.sin(2 * np.pi * 50.02 * TIME_S) + NOISE / 2),
    "coarse steps": 4 * np.round(np.sin(TIME_S / 3) + np.sin(TIME_S * 1.3) / 3 + NOISE / 30),
}


def assert_asystole_lasts(reading, last_beat_s):
    (alarm,) = [alarm for alarm in reading.alarms if alarm.kind == "asystole"]
    assert last_beat_s + 4 <= alarm.start_s <= last_beat_s + 5
    assert alarm.end_s == pytest.approx(reading.duration_s)
    assert reading.beats.time_s[-1] < last_beat_s + 0.1


@pytest.mark.parametrize("live", [False, True], ids=["stored", "live"])
@pytest.mark.parametrize("calibrated", [True, False])
@pytest.mark.parametrize("p_mv", [0.13, 0.33])
def test_ventricular_standstill_alarms_within_5_s_and_stays_alarmed(p_mv, calibrated, live):
    p_times_s = np.arange(0.4, 120, 0.8)
    signal = synthesize_dissociated_ecg(p_times_s, p_times_s[:25] + 0.16, 120, p_mv)
    reading = analyze(make_lead(signal if calibrated else np.round(200 * signal + 512), 360, calibrated), live=live)
    assert_asystole_lasts(reading, p_times_s[24] + 0.16)
    assert reading.episodes[-1].rhythm == Rhythm.ASYSTOLE


@pytest.mark.parametrize("record", ["101", "103"])
def test_real_p_waves_without_qrs_give_asystole_and_no_rate(shared, record):
    samples = read(shared / "data" / "mitdb" / f"{record}.hea").lead().between(0, 200)
    beat_s = analyze(make_lead(samples)).beats.time_s
    for start, stop in (
        np.rint((time_s + np.array([-0.06, 0.48])) * 360).astype(int) for time_s in beat_s[beat_s > 60]
    ):
        span = samples[start:stop]
        span[:] = np.linspace(span[0], span[-1], len(span))
    assert_asystole_lasts(analyze(make_lead(samples), live=True), beat_s[beat_s < 60][-1])
    assert {update.heart_rate_bpm for now_s, update in stream_updates(samples[: 100 * 360]) if now_s > 66} == {None}


@pytest.mark.parametrize("name", FLAT_COUNTS)
def test_asystole_in_adc_counts_has_no_false_beats(name):
    beat_s = generate_beat_times((75, 20))
    counts = np.concatenate([np.round(150 * synthesize_ecg(beat_s, beat_s[-1] + 0.6)), FLAT_COUNTS[name]])
    assert_asystole_lasts(analyze(make_lead(counts + 512, calibrated=False), live=True), beat_s[-1])


@pytest.mark.parametrize("name", FLAT_COUNTS)
def test_connecting_during_asystole_alarms(name):
    reading = analyze(make_lead(FLAT_COUNTS[name][: 120 * 360] + 512, calibrated=False), live=True)
    assert get_first_alarm_s(reading, "asystole") <= 6
    assert mean_hr_bpm(reading) is None


@pytest.mark.parametrize("gain", [0.1, -0.25])
def test_smaller_qrs_after_a_change_of_lead_ends_asystole_within_seconds(gain):
    beat_s = generate_beat_times((75, 20))
    signal = synthesize_ecg(beat_s, 21)
    reading = analyze(
        make_lead(np.concatenate([signal, np.zeros(20 * 360), gain * signal]), calibrated=False), live=True
    )
    (alarm,) = [alarm for alarm in reading.alarms if alarm.kind == "asystole"]
    assert 41 < alarm.end_s < 46
    assert count_detection_errors(reading.beats.time_s[reading.beats.time_s > 45], (beat_s + 41)[beat_s > 4]) == 0


@pytest.mark.parametrize("live", [False, True], ids=["stored", "live"])
def test_vt_whose_complexes_have_two_peaks_is_counted_once(shared, live):
    lead = read(shared / "data" / "vfdb" / "611.hea").lead()
    beats = analyze(make_lead(lead.between(1150, 1240), lead.rate_hz), live=live).beats
    vt = beats[beats.time_s > 55]
    assert 60 / np.diff(vt.time_s).mean() == pytest.approx(137, abs=8)
    assert np.mean(vt.kind == Beat.PVC) > 0.9


def test_normal_rhythm_after_asystole_is_not_extreme_bradycardia():
    beat_s = generate_beat_times((75, 15))
    reading = analyze(make_lead(synthesize_ecg(np.concatenate([beat_s, beat_s + 23]), 39)), live=True)
    assert {alarm.kind for alarm in reading.alarms} == {"pause", "asystole"}


@pytest.mark.parametrize("live", [False, True], ids=["stored", "live"])
@pytest.mark.parametrize(("level_mv", "expected"), [(5, "noise"), (-5, "noise"), (0, "asystole")])
def test_constant_signal_is_asystole_only_near_the_baseline(level_mv, expected, live):
    signal = np.concatenate([synthesize_ecg(generate_beat_times((75, 20)), 21), np.full(40 * 360, level_mv)])
    reading = analyze(make_lead(signal), live=live)
    assert {alarm.kind for alarm in reading.alarms} - {"pause"} == {expected}
    assert get_first_alarm_s(reading, expected) < 27
    assert reading.episodes[-1].rhythm.label == expected


@pytest.mark.parametrize("live", [False, True], ids=["stored", "live"])
@pytest.mark.parametrize(("record", "start_s"), [("422", 1470), ("614", 2040)])
def test_polymorphic_vt_is_not_called_sinus(shared, record, start_s, live):
    lead = read(shared / "data" / "vfdb" / f"{record}.hea").lead()
    reading = analyze(make_lead(lead.between(start_s, start_s + 35), lead.rate_hz), live=live)
    assert not [episode for episode in reading.episodes if episode.end_s > 10 and "sinus" in episode.rhythm.label]


@pytest.mark.parametrize("live", [False, True], ids=["stored", "live"])
@pytest.mark.parametrize("noise_mv", [0.01, 0.025])
def test_beat_that_ends_a_long_pause_is_not_in_noise(noise_mv, live):
    beat_s = generate_beat_times((75, 15))
    signal = synthesize_ecg(np.concatenate([beat_s, beat_s + 21]), 37) + noise_mv * NOISE[: 37 * 360]
    reading = analyze(make_lead(signal), live=live)
    assert not [episode for episode in reading.episodes if episode.rhythm == Rhythm.NOISE]
