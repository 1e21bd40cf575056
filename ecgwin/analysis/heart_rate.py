"""The monitor's display heart rate."""

import numpy as np

from ecgwin.analysis.criteria import PAUSE_S
from ecgwin.core.array_types import FloatArray

_SHORT_WINDOW_S, _LONG_WINDOW_S = 2.4, 8.0
_MAX_REGULAR_SPREAD = 0.12
_TIMEOUT_S = 4.5
"""Without a beat for this long there is no rate, and earlier intervals no longer count."""
_MAX_INTERVAL_S = 10.0


def compute_display_hr_bpm(rr_s: FloatArray, since_beat_s: float) -> float | None:
    """Return the heart rate over a short window if the rhythm is regular, else over a long one.

    The short window follows changes quickly. Intervals count in pairs, so that bigeminy gives a stable rate.
    """
    recent = rr_s[np.isfinite(rr_s)][::-1]
    if since_beat_s > _TIMEOUT_S or not len(recent):
        return None
    # An average would hide a pause behind the beats before it.
    if (current_s := max(since_beat_s, recent[0])) >= PAUSE_S:
        return float(60 / current_s) if current_s <= _MAX_INTERVAL_S else None
    recent = recent[np.maximum.accumulate(recent) < _TIMEOUT_S]
    pairs = recent[: len(recent) // 2 * 2].reshape(-1, 2).sum(axis=1)
    if not len(pairs):
        return None
    short_count, long_count = (
        2 * (np.searchsorted(pairs.cumsum(), span_s) + 1) for span_s in (_SHORT_WINDOW_S, _LONG_WINDOW_S)
    )
    regular = np.ptp(recent[:short_count]) < _MAX_REGULAR_SPREAD * recent[:short_count].mean()
    return float(60 / recent[: short_count if regular else long_count].mean())
