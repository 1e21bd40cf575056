import numpy as np
import pytest

from ecgwin.api import Beat, Lead, Recording, analyze, analyze_recording
from tests.analysis.signals import count_detection_errors, get_rhythms

SAMPLE_COUNT = 60 * 360
BAD_LEADS = {
    "noise": np.random.default_rng(0).normal(size=SAMPLE_COUNT),
    "flat": np.zeros(SAMPLE_COUNT),
    "missing": np.full(SAMPLE_COUNT, np.nan),
}


def make_recording(**samples_by_name):
    return Recording(tuple(Lead(name, 360.0, np.asarray(s, np.float32)) for name, s in samples_by_name.items()))


@pytest.fixture(scope="module")
def samples(real_ecg):
    return real_ecg.samples[120 * 360 :][:SAMPLE_COUNT]


@pytest.fixture(scope="module")
def expected_beats(samples):
    return analyze(Lead("V5", 360.0, samples)).beats


@pytest.mark.parametrize("name", BAD_LEADS)
def test_unusable_lead_ii_is_outvoted_and_is_not_primary(samples, expected_beats, name):
    reading = analyze_recording(make_recording(II=BAD_LEADS[name], V5=samples))
    assert (reading.lead, reading.leads) == ("V5", ("V5", "II"))
    assert count_detection_errors(reading.beats.time_s, expected_beats.time_s, 0.15) <= 2
    assert np.sum(reading.beats.kind == Beat.PVC) == pytest.approx(np.sum(expected_beats.kind == Beat.PVC), abs=3)
    assert not get_rhythms(reading) & {"noise", "asystole", "unknown", "vf"}


@pytest.mark.parametrize("name", BAD_LEADS)
def test_second_lead_covers_a_short_failure_of_the_primary(samples, expected_beats, name):
    failing = samples.copy()
    failing[20 * 360 : 28 * 360] = BAD_LEADS[name][: 8 * 360]
    reading = analyze_recording(make_recording(II=failing, V5=-0.6 * samples))
    assert reading.lead == "II"
    assert count_detection_errors(reading.beats.time_s, expected_beats.time_s, 0.15) <= 2
    assert not get_rhythms(reading) & {"noise", "asystole", "unknown", "vf"}


def test_live_analysis_uses_only_the_primary_lead(samples):
    reading = analyze_recording(make_recording(II=samples, V5=-samples), live=True)
    assert reading.leads == ("II",)
    np.testing.assert_array_equal(reading.beats.time_s, analyze(Lead("II", 360.0, samples), live=True).beats.time_s)
