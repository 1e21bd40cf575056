"""Robustness of the analysis to distorted and degenerate signals."""

import numpy as np
import pytest
from scipy.signal import butter, sosfilt

from ecgwin.analysis.classification import offline_classifier
from ecgwin.analysis.models.layout import Origin
from ecgwin.analysis.models.networks import load_network
from ecgwin.analysis.offline import analyze
from ecgwin.analysis.summary import findings, mean_hr_bpm
from ecgwin.core.labels import AlarmKind, Beat, Rhythm
from ecgwin.dsp.resample import resample_signal
from tests.analysis.signals import count_detection_errors, generate_beat_times, get_rhythms, make_lead, synthesize_ecg

EXPECTED_S = generate_beat_times((72, 39))
CLEAN = synthesize_ecg(EXPECTED_S, 40)
TIME_S = np.arange(len(CLEAN)) / 360
NOISE = np.random.default_rng(1).normal(size=len(CLEAN))
parametrize_live = pytest.mark.parametrize("live", [False, True], ids=["stored", "live"])

SIGNALS = {
    "clean": make_lead(CLEAN),
    "inverted": make_lead(-CLEAN),
    "T taller than R": make_lead(synthesize_ecg(EXPECTED_S, 40, t_mv=1.3)),
    "50 Hz hum": make_lead(CLEAN + np.sin(2 * np.pi * 50 * TIME_S)),
    "60 Hz hum": make_lead(CLEAN + np.sin(2 * np.pi * 60 * TIME_S)),
    "large offset": make_lead(CLEAN + 300),
    "small QRS": make_lead(CLEAN * 0.25),
    "gain jumps": make_lead(CLEAN * np.where(TIME_S < 20, 1, 5)),
    "gain drops": make_lead(CLEAN * np.where(TIME_S < 20, 2, 0.4)),
    "one NaN": make_lead(np.where(np.arange(len(CLEAN)) == round(EXPECTED_S[9] * 360), np.nan, CLEAN)),
    "ADC counts": make_lead(np.round(CLEAN * 150 + 512), calibrated=False),
    "volts": make_lead(CLEAN / 1000, calibrated=False),
    **{f"{hz} Hz": make_lead(synthesize_ecg(EXPECTED_S, 40, hz), hz) for hz in (100, 128, 256.309, 513.625, 2000)},
}


@parametrize_live
@pytest.mark.parametrize("name", SIGNALS)
def test_distorted_signal_yields_all_beats_as_normal(name, live):
    reading = analyze(SIGNALS[name], live=live)
    assert count_detection_errors(reading.beats.time_s, EXPECTED_S, tolerance_s=0.012) == 0
    assert mean_hr_bpm(reading) == pytest.approx(72, abs=0.2)
    assert (reading.beats.kind == Beat.NORMAL).mean() > 0.95
    assert findings(reading)[0] == "sinus"
    assert not reading.alarms


@pytest.mark.parametrize("change", ["inverted", "hum", "counts", "128 Hz"])
def test_real_ecg_result_is_invariant_to_amplifier(real_ecg, change):
    samples = real_ecg.samples[: 90 * 360]
    changed = {
        "inverted": make_lead(-samples),
        "hum": make_lead(samples + np.sin(2 * np.pi * 50 * np.arange(len(samples)) / 360)),
        "counts": make_lead(np.round(samples * 200 + 1024), calibrated=False),
        "128 Hz": make_lead(resample_signal(samples, 360, 128), 128),
    }[change]
    baseline, other = analyze(make_lead(samples)).beats, analyze(changed).beats
    assert count_detection_errors(other.time_s, baseline.time_s, tolerance_s=0.15) <= 2
    assert (other.kind == Beat.PVC).sum() == pytest.approx((baseline.kind == Beat.PVC).sum(), abs=4)


@parametrize_live
def test_missing_minute_is_gap_not_pause(live):
    reading = analyze(make_lead(np.concatenate([CLEAN, np.full(60 * 360, np.nan), CLEAN])), live=live)
    assert count_detection_errors(reading.beats.time_s, np.concatenate([EXPECTED_S, EXPECTED_S + 100])) == 0
    assert reading.gaps == ((40, 100),)
    assert mean_hr_bpm(reading) == pytest.approx(72, abs=0.2)
    assert [alarm.kind for alarm in reading.alarms] == [AlarmKind.NO_DATA]
    assert "asystole" not in findings(reading)


@parametrize_live
@pytest.mark.parametrize(("start_s", "end_s"), [(0, 15.1), (10.1, 25.1)])
def test_detection_resumes_immediately_after_flat_line(start_s, end_s, live):
    reading = analyze(make_lead(np.where((start_s <= TIME_S) & (end_s > TIME_S), 0, CLEAN)), live=live)
    assert count_detection_errors(reading.beats.time_s, EXPECTED_S[(start_s > EXPECTED_S) | (end_s < EXPECTED_S)]) == 0
    assert Rhythm.ASYSTOLE in [episode.rhythm for episode in reading.episodes]


@parametrize_live
@pytest.mark.parametrize("calibrated", [True, False])
@pytest.mark.parametrize("level", [0, 512.3])
def test_flat_line_has_no_beats_and_raises_asystole(level, calibrated, live):
    reading = analyze(make_lead(np.full(5000, level), 250, calibrated), live=live)
    assert len(reading.beats) == 0
    assert mean_hr_bpm(reading) is None
    assert AlarmKind.ASYSTOLE in [alarm.kind for alarm in reading.alarms]


@parametrize_live
@pytest.mark.parametrize("noise", [NOISE, NOISE.cumsum() / 10], ids=["white", "brown"])
def test_pure_noise_has_no_beats_and_is_classified_as_noise(noise, live):
    reading = analyze(make_lead(noise), live=live)
    assert len(reading.beats) == 0
    assert mean_hr_bpm(reading) is None
    assert findings(reading) == ["noise"]
    assert [alarm.kind for alarm in reading.alarms] == [AlarmKind.NOISE]


@parametrize_live
def test_heart_rate_is_measured_from_3_s(live):
    reading = analyze(make_lead(CLEAN[72 : 72 + 3 * 360]), live=live)
    assert count_detection_errors(reading.beats.time_s, EXPECTED_S[:4] - 0.2) == 0
    assert mean_hr_bpm(reading) == pytest.approx(72, abs=0.5)


@pytest.mark.parametrize("length", [0, 1, 50])
def test_very_short_signal_has_no_beats_or_findings(length):
    reading = analyze(make_lead(CLEAN[:length]))
    assert len(reading.beats) == 0
    assert findings(reading) == []


@parametrize_live
@pytest.mark.parametrize("spike_mv", [1, 3, -8])
def test_pacing_spikes_without_capture_are_not_beats(spike_mv, live):
    signal = synthesize_ecg(EXPECTED_S[:12], 40)
    signal[np.rint(EXPECTED_S[12:] * 360).astype(int)] += spike_mv
    reading = analyze(make_lead(signal), live=live)
    assert count_detection_errors(reading.beats.time_s, EXPECTED_S[:12]) == 0
    assert AlarmKind.ASYSTOLE in [alarm.kind for alarm in reading.alarms]


def test_calibration_pulses_are_neither_beats_nor_asystole():
    pulses = np.convolve(TIME_S % 1.2 < 0.6, np.ones(4) / 4, "same") + NOISE / 200
    reading = analyze(make_lead(np.concatenate([pulses, CLEAN])), live=True)
    assert count_detection_errors(reading.beats.time_s, EXPECTED_S + 40) == 0
    assert {alarm.kind for alarm in reading.alarms} == {AlarmKind.NOISE}


def test_detection_recovers_after_hour_of_artifact():
    rng = np.random.default_rng(2)
    artifact = rng.normal(size=3600 * 360) * np.repeat(rng.lognormal(0, 1, 3600), 360)
    reading = analyze(make_lead(np.concatenate([artifact, CLEAN])))
    time_s = reading.beats.time_s - 3600
    assert (time_s < 0).sum() < 10
    assert count_detection_errors(time_s[time_s > 2.5], EXPECTED_S[EXPECTED_S > 2.5]) == 0


@parametrize_live
def test_an_hour_of_noise_has_no_beats_and_no_vf(live):
    rng = np.random.default_rng(3)
    noise = np.convolve(rng.normal(size=3600 * 360), np.hanning(15), "same") / 10
    reading = analyze(make_lead(noise), live=live)
    assert len(reading.beats) == 0
    assert {alarm.kind for alarm in reading.alarms} == {AlarmKind.NOISE}


@parametrize_live
def test_qrs_spikes_through_a_25_hz_high_pass_are_beats(real_ecg, live):
    samples = real_ecg.samples[120 * 360 : 160 * 360]
    filtered = sosfilt(butter(2, 25, "high", fs=360, output="sos"), samples - samples[0])
    reading, expected = analyze(make_lead(filtered, calibrated=False), live=live), analyze(make_lead(samples)).beats
    conducted_s = expected.time_s[expected.kind == Beat.NORMAL]
    assert np.mean(np.abs(np.subtract.outer(conducted_s, reading.beats.time_s)).min(axis=1) < 0.1) > 0.9
    assert AlarmKind.ASYSTOLE not in [alarm.kind for alarm in reading.alarms]


@parametrize_live
def test_sinus_tachycardia_after_exercise_is_not_flutter(live):
    rng, beat_s = np.random.default_rng(0), [0.5]
    while beat_s[-1] < 59:
        beat_s.append(beat_s[-1] + 60 / (100 + 50 * np.exp(-beat_s[-1] / 45)) * rng.normal(1, 0.008))
    reading = analyze(make_lead(synthesize_ecg(np.array(beat_s), 60)), live=live)
    assert not get_rhythms(reading) & {"aflutter", "afib", "svt"}
    assert "sinus_tachy" in findings(reading)


@parametrize_live
def test_regular_sinus_tachycardia_with_p_on_t_is_not_flutter(live):
    rates = [(bpm, 5) for bpm in range(150, 110, -5)]
    reading = analyze(make_lead(synthesize_ecg(generate_beat_times(*rates), 40)), live=live)
    assert not get_rhythms(reading) & {"aflutter", "afib"}
    assert "sinus_tachy" in findings(reading)


@parametrize_live
def test_sinus_arrhythmia_is_not_svt(live):
    beat_s = [0.5]
    while beat_s[-1] < 59:
        beat_s.append(beat_s[-1] + 0.72 * np.exp(0.2 * np.sin(beat_s[-1])))
    reading = analyze(make_lead(synthesize_ecg(np.array(beat_s), 60)), live=live)
    assert not get_rhythms(reading) & {"svt", "afib"}
    assert "sinus_arrhythmia" in findings(reading)


def test_offline_pass_keeps_a_rhythm_that_only_its_network_rejects(monkeypatch):
    network = load_network("offline")

    def reject_all(*inputs):
        logits, hidden = network(*inputs)
        logits[..., Origin.ARTIFACT] += 50
        return logits, hidden

    monkeypatch.setattr(offline_classifier, "load_network", lambda name: reject_all)
    reading = analyze(make_lead(CLEAN))
    assert count_detection_errors(reading.beats.time_s, EXPECTED_S) == 0
    assert "asystole" not in get_rhythms(reading)


def test_asystole_does_not_make_the_tachycardia_before_it_a_bradycardia():
    beat_s = generate_beat_times((120, 20))
    reading = analyze(make_lead(synthesize_ecg(np.concatenate([beat_s, beat_s + 45]), 66)))
    assert "asystole" in get_rhythms(reading)
    assert not get_rhythms(reading) & {"sinus_brady", "sinus"}
