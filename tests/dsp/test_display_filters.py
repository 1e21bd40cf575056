import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ecgwin.dsp.display_filters import SETTLING_TIME_S, DisplayFilters

RATE_HZ = 360
TIME_S = np.arange(20 * RATE_HZ) / RATE_HZ


def measure_gain(filters, frequency_hz, live=False):
    wave = np.sin(2 * np.pi * frequency_hz * TIME_S).astype(np.float32)
    middle = slice(5 * RATE_HZ, 15 * RATE_HZ)
    return filters.filter_samples(wave, RATE_HZ, live)[middle].std() / wave[middle].std()


def test_default_filter_is_28_hz_low_pass():
    assert DisplayFilters().name == "28 Hz low-pass"
    assert measure_gain(DisplayFilters(), 28) == pytest.approx(0.707, abs=0.01)


@pytest.mark.parametrize("live", [False, True])
def test_wander_filter_has_stated_cutoff(live):
    wander = DisplayFilters(low_pass=False, wander=True)
    assert measure_gain(wander, 0.5, live) == pytest.approx(0.707, abs=0.02)
    assert measure_gain(wander, 5, live) == pytest.approx(1, abs=0.01)


@pytest.mark.parametrize("mains_hz", [50, 60])
def test_notch_attenuates_only_mains_frequency(mains_hz):
    notch = DisplayFilters(low_pass=False, mains_hz=mains_hz)
    assert measure_gain(notch, mains_hz) < 0.01
    assert measure_gain(notch, 110 - mains_hz) > 0.95


def test_filters_preserve_gap_length(real_ecg):
    samples = real_ecg.between(-1, 10)
    samples[1000:1100] = np.nan
    filtered = DisplayFilters(True, True, 50).filter_samples(samples, RATE_HZ)
    assert np.array_equal(np.isnan(filtered), np.isnan(samples))


def test_filters_do_not_modify_input(real_ecg):
    samples = real_ecg.between(0, 10)
    assert np.array_equal(DisplayFilters(low_pass=False).filter_samples(samples, RATE_HZ), samples)
    DisplayFilters(True, True, 60).filter_samples(samples, RATE_HZ)
    assert np.array_equal(samples, real_ecg.between(0, 10))


@given(end_s=st.integers(10, 250))
def test_live_filter_output_is_causal(real_ecg, end_s):
    filters = DisplayFilters(True, True, 60)
    short_segment = filters.filter_samples(real_ecg.between(end_s - SETTLING_TIME_S - 0.1, end_s), RATE_HZ, live=True)
    later = filters.filter_samples(real_ecg.between(end_s - 8, end_s + 1), RATE_HZ, live=True)
    assert short_segment[-36:] == pytest.approx(later[-RATE_HZ - 36 : -RATE_HZ], abs=0.005)


def test_filters_above_nyquist_are_skipped():
    samples = np.sin(np.arange(500, dtype=np.float32))
    assert DisplayFilters(True, False, 50).filter_samples(samples, 50) == pytest.approx(samples, abs=1e-5)
