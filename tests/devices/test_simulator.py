from collections import Counter
from itertools import islice

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy.signal import find_peaks

from ecgwin.analysis.offline import analyze
from ecgwin.core.errors import EcgError
from ecgwin.core.labels import PAPER_CLASSES, IntervalFinding, Rhythm
from ecgwin.devices import waveforms
from ecgwin.devices.scenarios import SCENARIO_LIBRARY
from ecgwin.devices.simulator import SCENARIOS, TOUR, TOUR_STEP_S, Simulator, simulate_lead


def generate_wave_times(scenario):
    """Return the times of the sinus P waves and of the QRS complexes, for a scenario with separate timelines."""
    delays_s, waves = zip(
        *islice(SCENARIO_LIBRARY[scenario].generate_events(np.random.default_rng(0)), 200), strict=True
    )
    time_s, is_p_wave = np.cumsum(delays_s), np.array([item == waveforms.SINUS_P for item in waves])
    return time_s[is_p_wave] - waveforms.SINUS_PR_S, time_s[~is_p_wave & list(map(bool, waves))]


def test_scenarios_include_every_class_rhythm_and_interval_finding():
    rhythms = {rhythm.label for rhythm in Rhythm} - {"unknown", "undetermined"}
    assert {*PAPER_CLASSES, *rhythms, *IntervalFinding} <= set(SCENARIOS)


@pytest.mark.parametrize(
    ("scenario", "expected_pr_ms", "expected_conducted_fraction"),
    [
        ("av_block_1", [280] * 5, 1),
        ("wenckebach", [190, 280, 320, 340, 190], 4 / 5),
        ("av_block_2", [180] * 5, 5 / 7),
        ("av_block_2_to_1", [180] * 5, 1 / 2),
        ("standstill", [], 0),
    ],
)
def test_av_block_has_regular_p_waves_and_expected_conduction(scenario, expected_pr_ms, expected_conducted_fraction):
    p_s, qrs_s = generate_wave_times(scenario)
    assert np.ptp(np.diff(p_s)) < 0.1
    assert np.rint(1000 * (qrs_s - p_s[np.searchsorted(p_s, qrs_s) - 1]))[:5].tolist() == expected_pr_ms
    assert len(qrs_s) / len(p_s) == pytest.approx(expected_conducted_fraction, abs=0.02)


def test_complete_block_has_regular_escape_and_no_fixed_pr():
    p_s, qrs_s = generate_wave_times("av_block_3")
    assert np.diff(qrs_s) == pytest.approx(60 / 35, rel=0.02)
    assert np.std(qrs_s - p_s[np.searchsorted(p_s, qrs_s) - 1]) > 0.15


def test_seeds_vary_rate_and_amplitude_within_normal_range():
    rates_bpm, amplitudes_mv = [], []
    for seed in range(8):
        samples = simulate_lead("sinus", 20, seed).samples
        rates_bpm.append(60 * 360 / np.diff(find_peaks(samples, 0.6)[0]).mean())
        amplitudes_mv.append(samples.max())
    assert 60 < min(rates_bpm) < max(rates_bpm) - 5 < 95
    assert np.ptp(amplitudes_mv) > 0.3


def test_same_seed_gives_same_signal_for_any_read_size():
    simulator = Simulator("afib", seed=3)
    chunks = [simulator.generate_samples(count) for count in (1, 89, 0, 1000, 2510)]
    assert_array_equal(np.concatenate(chunks), simulate_lead("afib", 10, seed=3).samples)


def test_simulator_is_flagged_simulated_and_reports_lead_off():
    simulator = Simulator("lead_off", speed=float("inf"))
    assert simulator.open(print).simulated
    assert [chunk.lead_off for chunk in simulator.read()] == [True]


def test_unknown_scenario_is_rejected():
    with pytest.raises(EcgError, match=r"scenario must be one of .*, got 'polka'"):
        Simulator("polka")


@pytest.mark.parametrize("name", ["sinus", "sinus_brady", "sinus_tachy", "rbbb", "lbbb", "paced", "afib", "vt"])
def test_simulated_rhythm_is_classified_correctly(name):
    assert Counter(analyze(simulate_lead(name, 60), live=True).beats.classes()).most_common(1)[0][0] == name


@pytest.mark.parametrize("name", ["apc", "pvc"])
def test_simulated_ectopic_beats_are_classified_correctly(name):
    assert 4 <= analyze(simulate_lead(name, 60), live=True).beats.classes().count(name) <= 12


@pytest.mark.parametrize("name", ["vt", "vf", "asystole", "noise", "bigeminy"])
def test_emergency_scenario_raises_matching_alarm(name):
    assert name in [alarm.kind for alarm in analyze(simulate_lead(name, 30), live=True).alarms]


def test_tour_scenario_raises_no_alarm():
    assert analyze(simulate_lead("tour", (len(TOUR) + 1) * TOUR_STEP_S), live=True).alarms == ()
