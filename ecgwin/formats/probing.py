"""Estimates a channel's amplitude and similarity to an ECG from a few segments."""

import numpy as np

from ecgwin.core.array_types import FloatArray
from ecgwin.core.recording import Samples
from ecgwin.formats.lazy_samples import get_known_gaps

_PROBE_S = 10
_WINDOW_S = 2
_MAX_STEPS = 12
_SLOW_WAVE_DEGREE = 5
"""Over a window, such a polynomial follows up to about 0.8 Hz: any breathing, and no ventricular rhythm."""
_SLOW_WAVE_RESIDUAL = 0.02


def sample_windows(samples: Samples, rate_hz: float) -> list[FloatArray]:
    """Return two-second windows from the start, middle and end, without their missing samples."""
    gap_starts, gap_stops = get_known_gaps(samples).T
    skipped = np.cumsum(np.append(0, gap_stops - gap_starts))
    present_count = len(samples) - int(skipped[-1])
    span = min(int(_PROBE_S * rate_hz), present_count)
    starts = np.unique((present_count - span) * np.array([1, 3, 5]) // 6)
    starts += skipped[np.searchsorted(gap_starts - skipped[:-1], starts, side="right")]
    windows: list[FloatArray] = []
    for start in starts.tolist():
        segment = samples[start : start + span]
        valid = segment[np.isfinite(segment)].astype(np.float64)
        windows += np.array_split(valid, max(int(span / rate_hz / _WINDOW_S), 1))
    return [window for window in windows if len(window)]


def compute_median_amplitude(windows: list[FloatArray]) -> float:
    """Return the median peak-to-peak amplitude of the windows that are not flat."""
    amplitudes = sorted(amplitude for window in windows if (amplitude := float(window.max() - window.min())))
    return amplitudes[len(amplitudes) // 2] if amplitudes else 0.0


def score_ecg_similarity(windows: list[FloatArray], rate_hz: float) -> float:
    """Return a score from 0 to 1: an ECG has a steep deflection in every window, and is otherwise quiet.

    Counters, switches, slow waves and white noise all score near zero.
    """
    width = max(round(rate_hz / 50), 1)  # Means over 20 ms cancel most of the mains hum.
    scores = []
    for window in windows:
        slopes = np.diff(window[: len(window) // width * width].reshape(-1, width).mean(axis=1))
        if len(slopes) < 8 or len(np.unique(window)) < 8 or slopes.max() <= 0 or slopes.min() >= 0:
            scores.append(0.0)
            continue
        curvatures = np.abs(np.diff(slopes))
        quiescence = 1 - np.quantile(curvatures, 0.6) / curvatures.max()
        # A pulse wave or a wrapping counter is steep in one direction only; a slow wave has low curvature.
        min_slope, max_slope = sorted((float(slopes.max()), -float(slopes.min())))
        scores.append(
            float(quiescence) ** 3 * min(2.5 * min_slope / max_slope, 1) * min(float(curvatures.max()) / max_slope, 1)
        )
    return float(np.mean(scores)) if scores else 0.0


def is_step_signal(windows: list[FloatArray]) -> bool:
    """Return whether the values change, but only a few times a second, as a heart rate or a beat interval does."""
    change_counts = [int(np.count_nonzero(np.diff(window))) for window in windows]
    return bool(change_counts) and min(change_counts[1:] or change_counts) > 0 and max(change_counts) <= _MAX_STEPS


def is_slow_wave(windows: list[FloatArray]) -> bool:
    """Return whether the signal moves, yet a smooth curve explains every window, as in a breathing trace."""
    residual_power = trend_power = 0.0
    for window in windows:
        if len(window) > 8 * _SLOW_WAVE_DEGREE:
            positions = np.linspace(-1, 1, len(window))
            trend = np.polynomial.Legendre.fit(positions, window, _SLOW_WAVE_DEGREE)(positions)
            residual_power, trend_power = (
                residual_power + float(np.var(window - trend)),
                trend_power + float(np.var(trend)),
            )
    return bool(compute_median_amplitude(windows) and residual_power < _SLOW_WAVE_RESIDUAL * trend_power)
