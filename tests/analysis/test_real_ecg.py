"""Accuracy floors on the five minutes of MIT-BIH 208 that sleepecg ships.

The wheel has no annotations, so the reference is independent of our models: sleepecg's Pan-Tompkins detector gives
the beats, and the width of each R wave at half its height separates ventricular from conducted beats.
"""

import numpy as np
import pytest
from scipy.ndimage import median_filter
from sleepecg import detect_heartbeats

from ecgwin.api import AlarmKind, Beat, Lead, analyze, findings, mean_hr_bpm, read
from ecgwin.dsp.matching import find_nearest_indices

MATCH_TOLERANCE_S = 0.15
MAX_NARROW_WIDTH_MS, MIN_WIDE_WIDTH_MS = 25, 55


@pytest.fixture(scope="module")
def reference(real_ecg):
    """The time in seconds and the half-height width in milliseconds of each R wave."""
    samples, rate_hz = real_ecg.samples.astype(float), round(real_ecg.rate_hz)
    peaks = detect_heartbeats(samples, rate_hz)
    detrended = np.pad(samples - median_filter(samples, round(0.6 * rate_hz)), rate_hz // 10)
    waves = np.lib.stride_tricks.sliding_window_view(detrended, rate_hz // 5 + 1)[peaks]
    return peaks / rate_hz, (waves > waves.max(axis=1, keepdims=True) / 2).sum(axis=1) * 1000 / rate_hz


@pytest.fixture(scope="module", params=[False, True], ids=["offline", "live"])
def reading(request, real_ecg):
    return analyze(real_ecg, live=request.param)


def test_detected_beats_match_independent_detector(reading, reference):
    reference_s, _ = reference
    matched_count = (find_nearest_indices(reading.beats.time_s, reference_s, MATCH_TOLERANCE_S) >= 0).sum()
    assert matched_count >= 0.95 * len(reference_s)
    # The reference detector misses some beats, in noise and among the ventricular ones.
    assert matched_count >= 0.90 * len(reading.beats)


def test_wide_beats_are_pvcs_and_narrow_beats_are_not(reading, reference):
    reference_s, width_ms = reference
    rows = find_nearest_indices(reading.beats.time_s, reference_s, MATCH_TOLERANCE_S)
    is_pvc = (rows >= 0) & (reading.beats.kind[rows] == Beat.PVC)
    is_wide, is_narrow = width_ms >= MIN_WIDE_WIDTH_MS, width_ms < MAX_NARROW_WIDTH_MS
    assert min(is_wide.sum(), is_narrow.sum()) > 50
    # Some of the wide beats are fusion beats.
    assert is_pvc[is_wide].mean() >= 0.75
    assert is_pvc[is_narrow].mean() <= 0.02


def test_mean_rate_matches_independent_detector(reading, reference):
    assert mean_hr_bpm(reading) == pytest.approx(60 / np.median(np.diff(reference[0])), rel=0.08)


def test_frequent_pvcs_are_reported_without_sustained_ventricular_alarm(reading):
    alarm_kinds = {alarm.kind for alarm in reading.alarms}
    assert "pvc" in findings(reading)
    assert AlarmKind.PVC_RATE in alarm_kinds
    assert not alarm_kinds & {AlarmKind.VT, AlarmKind.VF}


@pytest.mark.parametrize(("record", "expected"), [("109", Beat.LBBB), ("118", Beat.RBBB)])
@pytest.mark.parametrize("lead_name", ["MLII", "V1"])
def test_side_of_a_bundle_branch_block_is_named_live_in_any_standard_lead(shared, record, expected, lead_name):
    lead = read(shared / "data" / "mitdb" / f"{record}.hea").lead(lead_name)
    beats = analyze(Lead(lead.name, lead.rate_hz, lead.between(0, 60)), live=True).beats
    assert np.mean(beats.kind == expected) > 0.8
