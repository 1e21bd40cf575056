import math

import numpy as np
import pytest

from ecgwin.analysis.hrv import Tachogram, compute_hrv
from ecgwin.analysis.hrv_nonlinear import LONG_SCALES, SHORT_SCALES
from ecgwin.core.labels import Beat, Rhythm
from ecgwin.core.results import Beats, Episode, Reading
from ecgwin.review.hrv_table import compute_segment_rows


def make_reading(time_s, kind=Beat.NORMAL, rhythm=Rhythm.SINUS, gaps=()):
    beats = Beats.from_labels(time_s, np.full(len(time_s), kind), np.full(len(time_s), rhythm))
    return Reading("II", 1000, time_s[-1] + 1, "example", beats, (Episode(rhythm, 0, time_s[-1] + 1),), gaps)


def generate_modulated_beats(seconds, mean_s=0.8, noise_s=0.0):
    """Return beat times, rounded to 1 ms, with RR modulation of 40 ms at 0.1 Hz and 25 ms at 0.25 Hz."""
    time_s, noise = [1.0], np.random.default_rng(0)
    while time_s[-1] < seconds:
        phase = 2 * np.pi * time_s[-1]
        modulation_s = 0.04 * np.sin(0.1 * phase) + 0.025 * np.sin(0.25 * phase) + noise.normal(0, noise_s)
        time_s.append(time_s[-1] + mean_s + modulation_s)
    return np.round(time_s, 3)


@pytest.mark.parametrize("mean_s", [0.5, 0.8, 1.2])
def test_band_powers_match_modulation_at_any_heart_rate(mean_s):
    metrics = compute_hrv(make_reading(generate_modulated_beats(900, mean_s)))
    assert (metrics.lf_ms2, metrics.hf_ms2) == pytest.approx((40**2 / 2, 25**2 / 2), rel=0.06)


def test_hrv_matches_neurokit():
    neurokit = pytest.importorskip("neurokit2")
    time_s = generate_modulated_beats(1800, noise_s=0.015)
    peaks, metrics = np.round(time_s * 1000).astype(int), compute_hrv(make_reading(time_s))
    time = neurokit.hrv_time(peaks, sampling_rate=1000).iloc[0]
    bands = neurokit.hrv_frequency(peaks, sampling_rate=1000, normalize=False, interpolation_rate=4).iloc[0]
    assert (metrics.mean_nn_ms, metrics.sdnn_ms, metrics.rmssd_ms) == pytest.approx(
        (time.HRV_MeanNN, time.HRV_SDNN, time.HRV_RMSSD), rel=1e-6
    )
    assert metrics.pnn50_percent == pytest.approx(time.HRV_pNN50, rel=1e-9)
    assert metrics.sd1_ms == pytest.approx(time.HRV_SDSD / np.sqrt(2), rel=1e-6)
    assert (metrics.sdann_ms, metrics.sdnn_index_ms) == pytest.approx((time.HRV_SDANN5, time.HRV_SDNNI5), abs=0.1)
    assert (metrics.lf_ms2, metrics.hf_ms2) == pytest.approx((bands.HRV_LF, bands.HRV_HF), rel=0.05)
    assert metrics.lf_nu == pytest.approx(100 * bands.HRV_LF / (bands.HRV_LF + bands.HRV_HF), abs=1)
    assert metrics.lf_nu + metrics.hf_nu == pytest.approx(100)
    rr_ms = np.diff(peaks).astype(float)
    for exponent, scales in ((metrics.dfa_alpha1, SHORT_SCALES), (metrics.dfa_alpha2, LONG_SCALES)):
        assert exponent == pytest.approx(neurokit.fractal_dfa(rr_ms, scale=list(scales), overlap=False)[0], rel=1e-4)
    expected_entropy = neurokit.entropy_sample(rr_ms, dimension=2, tolerance=0.2 * rr_ms.std(ddof=1))[0]
    assert metrics.sample_entropy == pytest.approx(expected_entropy, rel=1e-6)


def test_sample_entropy_of_long_white_noise_matches_theory():
    time_s = np.cumsum(np.random.default_rng(0).normal(0.8, 0.03, 20_000))
    metrics = compute_hrv(make_reading(time_s))
    assert metrics.sample_entropy == pytest.approx(-math.log(math.erf(0.1)), rel=0.03)
    assert metrics.dfa_alpha2 == pytest.approx(0.5, abs=0.05)


def test_pnn50_divides_by_all_nn_intervals():
    kind = np.where(np.arange(21) == 10, Beat.PVC, Beat.NORMAL)
    metrics = compute_hrv(make_reading(np.cumsum(np.resize([0.8, 0.9], 21)), kind))
    assert (metrics.nn_count, metrics.pnn50_percent) == (18, pytest.approx(100 * 16 / 18))


def test_hrv_is_withheld_with_reason_only_in_affected_segments():
    reading = make_reading(np.arange(1.0, 1000))
    reading.beats.kind[300:600:3] = Beat.APC
    reading.beats.rhythm[700:730] = Rhythm.WENCKEBACH
    segments = {
        row.start_s: row for row in compute_segment_rows(Tachogram.from_reading(reading), 0, reading.duration_s)
    }
    assert {start_s: segment.withheld_reason for start_s, segment in segments.items()} == {
        0: "",
        300: "only 100 of 300 RR intervals are normal (50% are needed)",
        600: "30 of 300 RR intervals are in AV block (over 5%)",
    }
    assert [segment.metrics is None for segment in segments.values()] == [False, True, True]


def test_hrv_excludes_ectopic_beats_and_gaps():
    time_s, kind = np.arange(1.0, 400), np.zeros(399)
    time_s[100], kind[100] = time_s[100] - 0.3, Beat.PVC
    time_s[200:] += 0.9
    metrics = compute_hrv(make_reading(time_s, kind, gaps=((200.5, 201.5),)))
    assert metrics.nn_count == 398 - 3
    assert (metrics.sdnn_ms, metrics.rmssd_ms, metrics.hf_ms2) == pytest.approx((0, 0, 0), abs=1e-6)


def test_unmeasurable_hrv_metrics_are_none():
    assert compute_hrv(make_reading(generate_modulated_beats(600), rhythm=Rhythm.AFIB)) is None
    assert compute_hrv(make_reading(generate_modulated_beats(600), kind=Beat.PACED)) is None
    strip = compute_hrv(make_reading(generate_modulated_beats(10)))
    assert strip.rmssd_ms > 0
    assert strip.lf_hf is strip.sdann_ms is strip.spectrum is None
