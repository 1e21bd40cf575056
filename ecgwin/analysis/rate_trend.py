"""The heart rate over time, from readable intervals only."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ecgwin.analysis.criteria import compute_rr_intervals
from ecgwin.core.array_types import FloatArray
from ecgwin.dsp.rolling import find_runs

RATE_INTERVALS = 8
"""Minimum and maximum rates average this many consecutive RR intervals, so no single beat sets them."""
_RATE_TOLERANCE_BPM = 1e-6


@dataclass(frozen=True, slots=True)
class BeatRun:
    """Consecutive beats, from the first to the last. A pause is a run of two."""

    start_s: float
    end_s: float
    beats: int

    @property
    def duration_s(self) -> float:
        return self.end_s - self.start_s

    @property
    def rate_bpm(self) -> float:
        return 60 * (self.beats - 1) / self.duration_s


@dataclass(frozen=True, eq=False)
class RateTrend:
    """The rate in bins between `edges_s`; NaN where there is none."""

    edges_s: FloatArray
    min_bpm: FloatArray
    mean_bpm: FloatArray
    max_bpm: FloatArray


@dataclass(frozen=True, eq=False)
class RateSeries:
    """The readable RR intervals, and the running rate, in a form that is quick to bin."""

    beat_times_s: FloatArray
    invalid_ranges_s: Sequence[tuple[float, float]]
    rr_s: FloatArray
    """The interval before each beat, or NaN if it overlaps `invalid_ranges_s`."""
    interval_end_s: FloatArray
    elapsed_s: FloatArray
    """Zero, then the running sum of the readable intervals."""
    window_start_s: FloatArray
    window_end_s: FloatArray
    window_bpm: FloatArray
    window_beats: int

    def compute_trend(self, edges_s: FloatArray) -> RateTrend:
        first = np.searchsorted(self.interval_end_s, edges_s)
        with np.errstate(invalid="ignore"):
            mean_bpm = 60 * np.diff(first) / np.diff(self.elapsed_s[first])
        min_bpm, max_bpm = self._compute_extremes(edges_s)
        # The mean includes intervals that are in no full window, so it can lie outside the windows' range.
        return RateTrend(edges_s, np.minimum(min_bpm, mean_bpm), mean_bpm, np.maximum(max_bpm, mean_bpm))

    def compute_mean_bpm(self, ranges_s: FloatArray) -> FloatArray:
        """Return the mean rate between the beats inside each row of start and end; NaN without an interval."""
        first, stop = np.searchsorted(self.interval_end_s, ranges_s).T
        first = np.minimum(first + 1, stop)  # The first beat's interval starts before the range.
        with np.errstate(invalid="ignore"):
            return np.asarray(60 * (stop - first) / (self.elapsed_s[stop] - self.elapsed_s[first]))

    def compute_range_bpm(self, edges_s: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Return each bin's lowest and highest rate, for bins that may be shorter than a beat."""
        min_bpm, max_bpm = self._compute_extremes(edges_s)
        rows = np.searchsorted(self.window_end_s, edges_s[:-1]).clip(max=len(self.window_end_s) - 1)
        between = np.isnan(min_bpm) & (self.window_start_s[rows] < edges_s[1:])
        between &= self.window_end_s[rows] >= edges_s[:-1]
        min_bpm[between] = max_bpm[between] = self.window_bpm[rows[between]]
        return min_bpm, max_bpm

    def _compute_extremes(self, edges_s: FloatArray) -> tuple[FloatArray, FloatArray]:
        min_bpm, max_bpm = np.full((2, len(edges_s) - 1), np.nan)
        first = np.searchsorted(self.window_end_s, edges_s)
        filled = np.diff(first) > 0
        if filled.any():
            inside, starts = self.window_bpm[: first[-1]], first[:-1][filled]
            min_bpm[filled] = np.minimum.reduceat(inside, starts)
            max_bpm[filled] = np.maximum.reduceat(inside, starts)
        return min_bpm, max_bpm

    @property
    def mean_bpm(self) -> float | None:
        return float(60 * len(self.interval_end_s) / self.elapsed_s[-1]) if self.elapsed_s[-1] else None

    def get_interval(self, row: int) -> BeatRun:
        """Return the interval before the beat at `row`."""
        return BeatRun(float(self.beat_times_s[row - 1]), float(self.beat_times_s[row]), 2)

    @cached_property
    def longest_interval(self) -> BeatRun | None:
        if not len(self.interval_end_s):
            return None
        return self.get_interval(int((self.rr_s == np.fmax.reduce(self.rr_s)).argmax()))

    def find_extreme_rate(self, sign: int) -> BeatRun | None:
        """Return the beats with the highest rate, or with the lowest if `sign` is -1."""
        if (mean_bpm := self.mean_bpm) is None or not len(self.window_bpm):
            return None
        row, time_s = self.window_bpm.argmax() if sign > 0 else self.window_bpm.argmin(), self.beat_times_s
        window = BeatRun(float(self.window_start_s[row]), float(self.window_end_s[row]), self.window_beats)
        if sign * (window.rate_bpm - mean_bpm) >= -_RATE_TOLERANCE_BPM:
            return window
        # No window reaches the mean, but some unbroken sequence of intervals must. Take the longest.
        rows = find_runs(np.isfinite(self.rr_s[1:])).tolist()
        sequences = (BeatRun(time_s[first], time_s[last], last - first + 1) for first, last in rows)
        beyond_mean = (run for run in sequences if sign * (run.rate_bpm - mean_bpm) >= -_RATE_TOLERANCE_BPM)
        return max(beyond_mean, key=lambda run: run.beats)


def compute_rate_series(
    time_s: FloatArray, invalid_ranges_s: Sequence[tuple[float, float]], previous: RateSeries | None = None
) -> RateSeries:
    """Return the series of the beats at `time_s`, or `previous` if it has the same inputs."""
    if previous and previous.invalid_ranges_s == invalid_ranges_s and np.array_equal(previous.beat_times_s, time_s):
        return previous
    rr_s = compute_rr_intervals(time_s, invalid_ranges_s)
    is_valid = np.isfinite(rr_s)
    size = max(min(RATE_INTERVALS, len(time_s) - 1), 1)
    is_window = np.logical_and.reduce([is_valid[1 + lag : len(time_s) - size + 1 + lag] for lag in range(size)])
    start_s, end_s = time_s[:-size][is_window], time_s[size:][is_window]
    elapsed_s = np.zeros(np.count_nonzero(is_valid) + 1)
    np.cumsum(rr_s[is_valid], out=elapsed_s[1:])
    window_bpm = np.divide(60 * size, end_s - start_s, dtype=np.float32)
    return RateSeries(time_s, invalid_ranges_s, rr_s, time_s[is_valid], elapsed_s, start_s, end_s, window_bpm, size + 1)
