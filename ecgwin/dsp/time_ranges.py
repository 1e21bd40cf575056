"""Operations on disjoint time ranges, given as rows of start and end in time order."""

import numpy as np

from ecgwin.core.array_types import FloatArray
from ecgwin.dsp.rolling import find_runs


def compute_coverage_s(ranges_s: FloatArray, edges_s: FloatArray) -> FloatArray:
    """Return how much of each bin `ranges_s` cover."""
    if not len(ranges_s):
        return np.zeros(len(edges_s) - 1)
    lengths_s = ranges_s[:, 1] - ranges_s[:, 0]
    total_s = np.cumsum(lengths_s)
    cumulative_s = np.column_stack([total_s - lengths_s, total_s])
    return np.asarray(np.diff(np.interp(edges_s, ranges_s.ravel(), cumulative_s.ravel())), float)


def subtract_ranges(ranges_s: FloatArray, removed_s: FloatArray) -> FloatArray:
    """Return the parts of `ranges_s` outside `removed_s`."""
    edges_s = np.union1d(ranges_s, removed_s)
    is_inside, is_removed = (np.searchsorted(item.ravel(), edges_s, "right") % 2 == 1 for item in (ranges_s, removed_s))
    return np.asarray(edges_s[find_runs(is_inside & ~is_removed)])
