"""Nonlinear HRV measures: detrended fluctuation analysis (DFA) and sample entropy."""

from collections.abc import Sequence

import numpy as np

from ecgwin.core.array_types import FloatArray

SHORT_SCALES, LONG_SCALES = range(4, 17), range(16, 65, 4)
"""Box sizes in beats of the exponents alpha 1 and alpha 2 (Peng et al., Chaos 1995)."""
MIN_BOX_COUNT = 4
MIN_ENTROPY_TEMPLATES, MAX_ENTROPY_TEMPLATES = 100, 2500
"""The cost is quadratic, so a longer series is represented by evenly spaced templates."""
_MIN_FLUCTUATION_MS = 1e-3


def compute_dfa_exponent(nn_ms: FloatArray, scales: Sequence[int]) -> float | None:
    """Return the slope of log fluctuation against log box size, with non-overlapping, linearly detrended boxes."""
    if len(nn_ms) < MIN_BOX_COUNT * scales[-1]:
        return None
    profile, fluctuations = np.cumsum(nn_ms - nn_ms.mean()), []
    for size in scales:
        boxes = profile[: len(profile) // size * size].reshape(-1, size)
        boxes, ramp = boxes - boxes.mean(axis=1, keepdims=True), np.arange(size) - (size - 1) / 2
        trends = boxes @ ramp
        fluctuations.append(np.sqrt(max(np.vdot(boxes, boxes) - trends @ trends / (ramp @ ramp), 0) / boxes.size))
    if min(fluctuations) < _MIN_FLUCTUATION_MS:
        return None
    return float(np.polyfit(np.log(scales), np.log(fluctuations), 1)[0])


def compute_sample_entropy(triples_ms: FloatArray, tolerance_ms: float) -> float | None:
    """Return the sample entropy with m = 2 (Richman and Moorman, 2000) of rows of three consecutive intervals."""
    if len(triples_ms) < MIN_ENTROPY_TEMPLATES:
        return None
    rows = np.linspace(0, len(triples_ms) - 1, min(len(triples_ms), MAX_ENTROPY_TEMPLATES)).round().astype(int)
    first, second, third = (np.abs(item - item[:, None]) <= tolerance_ms for item in triples_ms[rows].T.astype("f4"))
    pair_count, triple_count = (np.count_nonzero(item) - len(rows) for item in (first & second, first & second & third))
    return float(np.log(pair_count / triple_count)) if triple_count else None
