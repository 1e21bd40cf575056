"""Normalize a lead of any gain and offset into the trunk network's input."""

from typing import NamedTuple

import numpy as np

from ecgwin.analysis.models.layout import FRAME_SAMPLES, FRAMES_PER_HOP, HOP_SAMPLES, TRUNK_INPUT_CHANNELS
from ecgwin.core.array_types import FloatArray, Mask

_RECENT_HOPS = 16
_MEDIAN_SPAN_COUNT = 7
PREPROCESSING_PAST_HOPS = _RECENT_HOPS * _MEDIAN_SPAN_COUNT + 2
AMPLITUDE_LAG_SAMPLES = 5
"""A difference over 42 ms spans a QRS upstroke or half a P wave."""
_MIN_QRS_MV = 0.1
_RELATIVE_ROUNDING_ERROR = 1e-5
_SLOPE_GAINS = np.array([12, 8], np.float32)[:, None, None]
_MAX_INPUT = 40


class PreprocessedSignal(NamedTuple):
    inputs: FloatArray
    """Shape (`TRUNK_INPUT_CHANNELS`, frames)."""
    slopes: FloatArray
    """First differences, zero where a sample is missing."""
    amplitude: FloatArray
    """The largest change within `AMPLITUDE_LAG_SAMPLES` per hop, NaN in a gap."""


def preprocess_signal(signal: FloatArray, calibrated: bool) -> PreprocessedSignal:
    """Return the trunk's input for whole hops of `signal` at `MODEL_HZ`.

    Slopes are free of offset and baseline wander. They are scaled by the geometric mean of the recent and
    the median amplitude, so that a change of gain is followed at once and a pause still has small values.
    """
    lag = AMPLITUDE_LAG_SAMPLES
    slopes = np.zeros((2, len(signal)), np.float32)
    np.subtract(signal[1:], signal[:-1], out=slopes[0, 1:])
    np.subtract(signal[lag:], signal[:-lag], out=slopes[1, lag:])
    inputs = np.zeros((TRUNK_INPUT_CHANNELS, len(signal) // FRAME_SAMPLES), np.float32)
    is_missing = np.isnan(signal)
    if has_gap := is_missing.any():
        slopes[np.isnan(slopes)] = 0
        inputs[-1] = _fold_array(is_missing, FRAME_SAMPLES).all(axis=0)
    folded = inputs[: 2 * FRAME_SAMPLES].reshape(2, FRAME_SAMPLES, -1)
    folded[:] = slopes.reshape(2, -1, FRAME_SAMPLES).transpose(0, 2, 1)
    amplitude = _fold_array(np.abs(folded[1]).max(axis=0), FRAMES_PER_HOP).max(axis=0)

    rounding_error = np.abs(signal[::HOP_SAMPLES]) * _RELATIVE_ROUNDING_ERROR
    floor = np.fmax(rounding_error, _MIN_QRS_MV / 50 if calibrated else 1e-12)
    recent = np.maximum(_compute_trailing_max(amplitude), floor)
    median = np.maximum(_compute_span_median(recent, recent > floor), _MIN_QRS_MV if calibrated else floor)
    scale = np.sqrt(recent * median)
    previous_scale = np.concatenate([scale[:1], scale[:-1]])
    ratios = np.stack([recent / median, scale / previous_scale, amplitude / scale + 0.02])

    folded *= np.repeat(1 / scale, FRAMES_PER_HOP) * _SLOPE_GAINS
    folded[:] = compress_amplitude(np.clip(folded, -_MAX_INPUT, _MAX_INPUT, out=folded))
    inputs[2 * FRAME_SAMPLES : -1] = np.repeat(np.clip(np.log(ratios), -4, 4) / 2, FRAMES_PER_HOP, axis=1)
    if has_gap:
        amplitude[_fold_array(inputs[-1], FRAMES_PER_HOP).sum(axis=0) > 1] = np.nan
    return PreprocessedSignal(inputs, slopes[0], amplitude)


def compress_amplitude(values: FloatArray) -> FloatArray:
    """Keep small values and reduce large ones to their square root, so that a P wave counts beside a QRS."""
    compressed: FloatArray = values / np.sqrt(1 + np.abs(values))
    return compressed


def _fold_array(values: np.ndarray, width: int) -> np.ndarray:
    # Reducing over a leading axis is many times faster than over a short last one.
    return np.ascontiguousarray(values.reshape(-1, width).T)


def _compute_trailing_max(values: FloatArray) -> FloatArray:
    maximum, lag = values.copy(), 1
    while lag < _RECENT_HOPS:
        maximum[lag:] = np.maximum(maximum[lag:], maximum[:-lag])
        lag *= 2
    return maximum


def _compute_span_median(recent: FloatArray, has_signal: Mask) -> FloatArray:
    """Return the median of `recent` over the last spans, without the flat and missing ones."""
    spans = np.repeat(recent[:, None], _MEDIAN_SPAN_COUNT, axis=1)
    for span in range(1, _MEDIAN_SPAN_COUNT):
        lag = span * _RECENT_HOPS
        np.copyto(spans[lag:, span], recent[:-lag], where=has_signal[:-lag])
    return np.sort(spans, axis=1)[:, _MEDIAN_SPAN_COUNT // 2]
