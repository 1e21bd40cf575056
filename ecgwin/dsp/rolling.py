"""Trailing-window statistics. Each row's result is bit-identical wherever the array starts."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ecgwin.core.array_types import FloatArray, IntArray, Mask

_WEIGHT_EPSILON = 1e-20


def compute_rolling_sum[Numbers: (FloatArray, IntArray)](values: Numbers, window_size: int) -> Numbers:
    """Return the sum over a trailing window. `window_size` must be a power of two."""
    total, stride = values, 1
    while stride < window_size:
        total = np.concatenate([total[:stride], total[stride:] + total[:-stride]])
        stride *= 2
    return total


def compute_rolling_mean(values: FloatArray, weights: FloatArray, window_size: int) -> FloatArray:
    """Return the weighted mean over a trailing window, or zero where the weights sum to zero."""
    weights = weights.reshape(-1, *[1] * (values.ndim - 1))
    mean: FloatArray = compute_rolling_sum(values * weights, window_size) / (
        compute_rolling_sum(weights, window_size) + _WEIGHT_EPSILON
    )
    return mean


def compute_rolling_quantiles(values: FloatArray, window_size: int, quantiles: tuple[float, ...]) -> list[FloatArray]:
    """Return quantiles over a trailing window, ignoring NaN."""
    if not len(values):
        return [values for _ in quantiles]
    padded = np.concatenate([np.full(window_size - 1, np.nan, values.dtype), values])
    ordered = np.sort(sliding_window_view(padded, window_size), axis=1)
    valid_counts = np.convolve(np.isfinite(values), np.ones(window_size))[: len(values)]
    rows = np.arange(len(values))
    return [ordered[rows, np.rint(quantile * np.maximum(valid_counts - 1, 0)).astype(int)] for quantile in quantiles]


def shift_rows[Array: (FloatArray, IntArray, Mask)](values: Array, offset: int, fill: float = np.nan) -> Array:
    """Shift rows later by `offset`, or earlier if it is negative."""
    shifted = np.full_like(values, fill)
    if offset >= 0:
        shifted[offset:] = values[: max(len(values) - offset, 0)]
    else:
        shifted[:offset] = values[-offset:]
    return shifted


def compute_run_lengths(mask: Mask) -> IntArray:
    """Return the number of consecutive true values that end at each index."""
    return count_since_reset(mask, ~mask, 0)


def compute_latch_state(set_mask: Mask, reset_mask: Mask, initial: bool = False) -> Mask:
    """Return the state of a set-reset latch. `set_mask` takes precedence."""
    last_event_indices = np.maximum.accumulate(np.where(set_mask | reset_mask, np.arange(1, len(set_mask) + 1), 0))
    state: Mask = np.concatenate([[initial], set_mask])[last_event_indices]
    return state


def find_runs(mask: Mask) -> IntArray:
    """Return the start and exclusive end index of each run of true values, shape (runs, 2)."""
    return np.flatnonzero(np.diff(mask, prepend=False, append=False)).reshape(-1, 2)


def count_since_reset(counted: Mask, reset: Mask, initial: int) -> IntArray:
    """Count the true values of `counted` since the last `reset`, starting from `initial`."""
    total = initial + counted.cumsum()
    counts: IntArray = total - np.maximum.accumulate(np.where(reset, total, 0))
    return counts
