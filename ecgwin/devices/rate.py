"""Measures a device's sampling rate against this computer's clock."""

from collections import deque

import numpy as np

RATE_TOLERANCE = 0.02
"""Relative difference between the assumed and measured rates above which the user is notified."""
MIN_WINDOW_S, MAX_WINDOW_S = 3.0, 20.0
_MIN_POINT_SPACING_S = 0.04
_MAX_JITTER_S = 0.06
_SNAP_TOLERANCE = 0.011


class RateMeter:
    """Estimates the rate as a median of slopes, since samples arrive with a variable, positive delay."""

    def __init__(self, window_s: float = MAX_WINDOW_S) -> None:
        self._window_s = window_s
        self._points: deque[tuple[float, int]] = deque()
        self._count = 0

    @property
    def span_s(self) -> float:
        return self._points[-1][0] - self._points[0][0] if self._points else 0.0

    def add_samples(self, time_s: float, count: int) -> None:
        self._count += count
        if not self._points or time_s - self._points[-1][0] >= _MIN_POINT_SPACING_S:
            self._points.append((time_s, self._count))
        while len(self._points) > 4 and time_s - self._points[1][0] >= self._window_s:
            self._points.popleft()

    def reset_window(self) -> None:
        self._points.clear()

    def estimate_rate_hz(self, *, require_steady: bool = True) -> float | None:
        """Return None with too little data or, if `require_steady`, while the jitter is too high."""
        if self.span_s < MIN_WINDOW_S or len(self._points) < 4:
            return None
        time_s, count = np.array(self._points).T
        stride = len(count) // 2
        rate_hz = float(np.median((count[stride:] - count[:-stride]) / (time_s[stride:] - time_s[:-stride])))
        early_s, late_s = np.percentile(time_s - count / rate_hz, [5, 75])
        return None if require_steady and late_s - early_s > _MAX_JITTER_S * self.span_s / MIN_WINDOW_S else rate_hz


def snap_to_nominal_rate(measured_hz: float, nominal_rates_hz: tuple[float, ...]) -> float:
    """Return the nominal rate within `_SNAP_TOLERANCE` of `measured_hz`, or else the measured rate."""
    nearest_hz = min(nominal_rates_hz, key=lambda rate_hz: abs(rate_hz - measured_hz), default=0.0)
    return nearest_hz if abs(nearest_hz / measured_hz - 1) <= _SNAP_TOLERANCE else float(f"{measured_hz:.4g}")
