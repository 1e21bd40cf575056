from dataclasses import replace

import numpy as np
import pytest

from ecgwin.analysis.delineation.measurements import measure_recording
from ecgwin.core.labels import Beat, Rhythm
from ecgwin.core.recording import Lead
from ecgwin.core.results import Beats, Intervals, Reading
from tests.analysis.signals import WAVES, generate_beat_times, synthesize_ecg

RATE_HZ = 360.0
TIMES_S = generate_beat_times((60, 9))
SIGNAL = synthesize_ecg(TIMES_S, 10)
OFFSETS_S = np.arange(len(SIGNAL))[:, None] / RATE_HZ - TIMES_S
P_CENTER_S, P_WIDTH_S, P_MV = WAVES[0]


def synthesize_p_waves(delay_s=0.0):
    return P_MV * np.exp(-0.5 * ((OFFSETS_S - P_CENTER_S + delay_s) / P_WIDTH_S) ** 2).sum(axis=1)


def measure_signals(signals, kind=Beat.NORMAL, rhythm=Rhythm.SINUS, uncalibrated=()):
    leads = [Lead(name, RATE_HZ, np.float32(samples), name not in uncalibrated) for name, samples in signals.items()]
    beats = Beats.from_labels(TIMES_S, np.full(len(TIMES_S), kind), np.full(len(TIMES_S), rhythm))
    return measure_recording(leads, Reading(leads[0].name, RATE_HZ, 10, "test", beats, ()))


@pytest.mark.parametrize("level_mv", [-0.2, 0.15])
def test_st_level_follows_st_deviation_in_calibrated_leads_only(level_mv):
    deviation = np.interp(OFFSETS_S, [0.02, 0.05, 0.25, 0.38], [0, level_mv, level_mv, 0]).sum(axis=1)
    st_mv = measure_signals({"II": SIGNAL + 5, "V2": SIGNAL + deviation, "V3": SIGNAL}, uncalibrated={"V3"}).st_mv
    assert st_mv == pytest.approx({"II": 0, "V2": level_mv}, abs=0.025)


@pytest.mark.parametrize("axis_deg", [-120, -45, 0, 60, 135])
@pytest.mark.parametrize("names", [("II", "I"), ("ECG III", "aVL"), ("aVF", "aVR", "I")])
def test_axis_matches_dipole_direction(axis_deg, names):
    angles_deg = {"I": 0, "II": 60, "ECG III": 120, "aVR": -150, "aVL": -30, "aVF": 90}
    gains = {name: np.cos(np.radians(axis_deg - angles_deg[name])) * (0.866 if "aV" in name else 1) for name in names}
    signals = {name: gain * SIGNAL for name, gain in gains.items()}
    assert measure_signals(signals).axis_deg == pytest.approx(axis_deg, abs=1)


def test_axis_needs_two_calibrated_limb_leads():
    assert measure_signals({"II": SIGNAL, "MLII": SIGNAL, "V1": SIGNAL}).axis_deg is None
    assert measure_signals({"II": SIGNAL, "I": SIGNAL}, uncalibrated={"I"}).axis_deg is None


def test_flat_missing_and_noisy_leads_are_ignored():
    unusable = {"I": SIGNAL * 0 + 3, "III": SIGNAL * np.nan, "aVF": np.random.default_rng(1).normal(size=len(SIGNAL))}
    expected, result = measure_signals({"II": SIGNAL}), measure_signals({"II": SIGNAL, **unusable})
    assert (list(result.st_mv), result.axis_deg) == (["II"], None)
    assert vars(result.intervals_ms) == pytest.approx(vars(expected.intervals_ms), abs=2)


def test_flat_recording_has_no_measurements():
    result = measure_signals({"II": SIGNAL * 0})
    assert (result.intervals_ms, result.st_mv, result.axis_deg, result.preexcitation) == (Intervals(), {}, None, False)


def test_pr_comes_from_other_leads_if_primary_has_no_p_wave():
    result = measure_signals({"II": SIGNAL - synthesize_p_waves(), "I": SIGNAL, "V5": SIGNAL})
    assert result.intervals_ms.pr == pytest.approx(measure_signals({"II": SIGNAL}).intervals_ms.pr, abs=10)


@pytest.mark.parametrize(
    ("kind", "rhythm"),
    [
        *((Beat.NORMAL, rhythm) for rhythm in (Rhythm.AFIB, Rhythm.AFLUTTER, Rhythm.WENCKEBACH, Rhythm.JUNCTIONAL)),
        (Beat.ESCAPE, Rhythm.AV_BLOCK_3),
        (Beat.PACED, Rhythm.PACED),
    ],
)
def test_rhythm_without_conducted_p_waves_has_no_pr(kind, rhythm):
    expected = replace(measure_signals({"II": SIGNAL}).intervals_ms, pr=None)
    assert measure_signals({"II": SIGNAL}, kind, rhythm).intervals_ms == expected != Intervals()


def test_t_wave_end_after_the_next_beat_is_not_reported():
    time_s = np.sort(np.concatenate([TIMES_S, TIMES_S[:-1] + 0.25]))
    beats = Beats.from_labels(
        time_s, np.resize([Beat.NORMAL, Beat.PVC], len(time_s)), np.full(len(time_s), Rhythm.BIGEMINY)
    )
    intervals = measure_recording(
        [Lead("II", RATE_HZ, SIGNAL)], Reading("II", RATE_HZ, 10, "test", beats, ())
    ).intervals_ms
    assert intervals.qrs == pytest.approx(measure_signals({"II": SIGNAL}).intervals_ms.qrs, abs=2)
    assert intervals.qt is None
