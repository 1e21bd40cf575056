import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.signal import butter, lfilter

from ecgwin.dsp.butterworth import Butterworth


@pytest.mark.parametrize(("rate_hz", "cutoff_hz"), [(360, 28), (1000, 40)])
def test_butterworth_matches_scipy_causal_second_order(rate_hz, cutoff_hz):
    samples = np.r_[0, np.random.default_rng(0).normal(size=2000)]
    expected = lfilter(*butter(2, cutoff_hz, fs=rate_hz), samples)
    assert Butterworth(rate_hz, cutoff_hz).push(samples) == pytest.approx(expected, abs=1e-5)


def test_butterworth_has_no_transient_for_dc_offset():
    assert Butterworth(360, 28).push(np.full(50, 512.0)) == pytest.approx(512, rel=1e-5)


@given(split_indices=st.lists(st.integers(0, 400), max_size=8), missing=st.lists(st.integers(0, 399), max_size=5))
def test_butterworth_preserves_gaps_for_any_chunk_size(split_indices, missing):
    samples = np.random.default_rng(1).normal(size=400)
    samples[missing] = np.nan
    unchunked, chunked = Butterworth(360, 28).push(samples), Butterworth(360, 28)
    np.testing.assert_array_equal(
        np.concatenate([chunked.push(chunk) for chunk in np.split(samples, sorted(split_indices))]), unchunked
    )
    assert np.array_equal(np.isnan(unchunked), np.isnan(samples))
