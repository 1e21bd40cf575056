"""Nearest-neighbor matching of times, such as labels to beats."""

import numpy as np

from ecgwin.core.array_types import FloatArray, IntArray


def find_nearest_indices(times_s: FloatArray, query_times_s: FloatArray, tolerance_s: float = np.inf) -> IntArray:
    """Return the index of the nearest of the sorted `times_s` for each query, or -1 beyond `tolerance_s`."""
    if not len(times_s):
        return np.full(len(query_times_s), -1)
    after = np.searchsorted(times_s, query_times_s).clip(max=len(times_s) - 1)
    before = (after - 1).clip(0)
    indices = np.where(query_times_s - times_s[before] <= times_s[after] - query_times_s, before, after)
    return np.where(np.abs(times_s[indices] - query_times_s) <= tolerance_s, indices, -1)
