import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ecgwin.dsp.resample import Resampler, resample_signal

RATES = [100, 128, 250, 256.309, 360, 513.625, 2000]


@pytest.mark.parametrize("rate_hz", RATES)
def test_resampling_preserves_sine_amplitude_and_phase(rate_hz):
    resampler = Resampler(rate_hz, 360)
    sine = np.sin(2 * np.pi * 10 * np.arange(round(20 * rate_hz)) / rate_hz)
    output = np.concatenate([resampler.push(sine), resampler.finish()])
    expected = np.sin(2 * np.pi * 10 * np.arange(len(output)) / resampler.rate_hz)
    assert len(output) == pytest.approx(20 * 360, abs=3)
    assert np.abs(output - expected)[100:-100].max() < 0.01


def test_resampling_preserves_gap_position_and_length():
    signal = np.ones(1000)
    signal[250:500] = np.nan
    output = resample_signal(signal, 250, 500)
    assert np.flatnonzero(np.isnan(output)).tolist() == list(range(500, 1000))
    assert np.nanmax(np.abs(output - 1)) < 1e-5


@given(st.sampled_from(RATES), st.lists(st.integers(0, 1500), max_size=12), st.integers(0, 1500))
def test_resampler_output_is_independent_of_chunk_size(rate_hz, split_indices, gap):
    signal = np.random.default_rng(0).normal(size=1500).astype(np.float32)
    signal[gap : gap + 40] = np.nan
    resampler = Resampler(rate_hz, 120)
    chunks = [*map(resampler.push, np.split(signal, sorted(split_indices))), resampler.finish()]
    np.testing.assert_array_equal(np.concatenate(chunks), resample_signal(signal, rate_hz, 120))


def test_high_fractional_rate_is_resampled_in_bounded_memory():
    sine = np.sin(2 * np.pi * 10 * np.arange(200_000) / 199_999.7)
    tracemalloc.start()
    resampler = Resampler(199_999.7, 120, cutoff_hz=42, half_width_s=0.1)
    output = np.concatenate([resampler.push(sine), resampler.finish()])
    _, peak_bytes = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak_bytes < 150e6
    assert np.abs(output - np.sin(2 * np.pi * 10 * np.arange(len(output)) / 120))[15:-15].max() < 0.01


@pytest.mark.parametrize("rate_hz", [100, 513.625, 19_999.7])
def test_chunks_inside_gap_match_whole_signal(rate_hz):
    signal = np.random.default_rng(0).normal(size=round(3 * rate_hz)).astype(np.float32)
    signal[len(signal) // 3 : 2 * len(signal) // 3] = np.nan
    whole, chunked = (Resampler(rate_hz, 120, half_width_s=0.1) for _ in range(2))
    actual = [*map(chunked.push, np.array_split(signal, 50)), chunked.finish()]
    np.testing.assert_array_equal(np.concatenate(actual), np.concatenate([whole.push(signal), whole.finish()]))
