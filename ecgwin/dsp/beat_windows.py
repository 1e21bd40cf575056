"""The 2001 paper's input pattern: one RR interval resampled to 200 samples and scaled from 0 to 1."""

import numpy as np

from ecgwin.core.array_types import FloatArray, IntArray

WINDOW_SAMPLES = 200
_SAMPLE_POSITIONS = np.linspace(0, 1, WINDOW_SAMPLES, dtype=np.float32)


def extract_beat_windows(signal: FloatArray, starts: IntArray, ends: IntArray) -> FloatArray:
    """Return shape (beats, 200), from `starts` to `ends` inclusive.

    A row over a gap or a flat line is NaN.
    """
    offsets = (ends - starts).astype(np.float32)[:, None] * _SAMPLE_POSITIONS
    integer_offsets = np.floor(offsets)
    indices = integer_offsets.astype(np.intp) + starts[:, None]
    windows = signal.take(indices)
    windows += (offsets - integer_offsets) * (signal[1:].take(indices, mode="clip") - windows)
    return scale_windows(windows)


def scale_windows(windows: FloatArray) -> FloatArray:
    """Min-max normalize each row to the range 0 to 1."""
    shifted = windows - windows.min(axis=1, keepdims=True)
    with np.errstate(invalid="ignore"):
        scaled: FloatArray = shifted / shifted.max(axis=1, keepdims=True)
    return scaled
