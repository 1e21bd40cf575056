"""Locate the QRS peak of a manually added beat."""

import numpy as np

from ecgwin.core.recording import Lead

SLOPE_S = 0.02
PEAK_RADIUS_S = 0.06
BASELINE_RADIUS_S = 0.3


def find_nearest_peak(lead: Lead, time_s: float) -> float:
    """Return the time of the largest deflection close to a click."""
    baseline_window = lead.between(time_s - BASELINE_RADIUS_S, time_s + BASELINE_RADIUS_S)
    peak_window = lead.between(time_s - PEAK_RADIUS_S, time_s + PEAK_RADIUS_S)
    if not np.isfinite(peak_window).any():
        return time_s
    index = int(np.nanargmax(np.abs(peak_window - np.nanmedian(baseline_window))))
    return (round((time_s - PEAK_RADIUS_S) * lead.rate_hz) + index) / lead.rate_hz


def find_steepest_peak(lead: Lead, start_s: float, end_s: float) -> float:
    """Return the peak next to the steepest slope in a time range, which is rarely a T wave."""
    samples, lag = lead.between(start_s, end_s), max(round(SLOPE_S * lead.rate_hz), 1)
    slopes = np.abs(samples[lag:] - samples[:-lag])
    if not np.isfinite(slopes).any():
        return (start_s + end_s) / 2
    return find_nearest_peak(lead, start_s + (int(np.nanargmax(slopes)) + lag / 2) / lead.rate_hz)
