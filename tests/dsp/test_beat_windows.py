import numpy as np
import pytest

from ecgwin.dsp.beat_windows import extract_beat_windows


def test_beat_window_of_any_interval_has_200_normalized_samples():
    windows = extract_beat_windows(np.arange(1000, dtype=np.float32) * 3 - 7, np.array([0, 90]), np.array([90, 999]))
    assert windows == pytest.approx(np.tile(np.linspace(0, 1, 200), (2, 1)), abs=1e-5)


def test_beat_window_is_nan_for_flat_line_or_gap():
    signal = np.r_[np.ones(100), np.arange(50), np.nan, np.arange(50)].astype(np.float32)
    assert np.isnan(extract_beat_windows(signal, np.array([0, 110]), np.array([90, 190]))).all()
