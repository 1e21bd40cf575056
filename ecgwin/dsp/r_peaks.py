"""A streaming R-peak detector for the low-passed 360 Hz signal.

As in Pan and Tompkins (1985), a QRS is a peak of a band-passed envelope above an adaptive threshold. Their
search-back would report a missed beat late, so here the threshold decays as the next beat becomes due. Only
ratios are compared, so the result is independent of gain and polarity.
"""

from collections import deque
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ecgwin.core.array_types import FloatArray, IntArray, Mask

RATE_HZ = 360

# Lengths, in samples.
LATENCY = 93
"""Samples between a peak and its detection. Resampling and filtering use the rest of 300 ms."""
MAINS_PERIODS = (6, 7)
CURVATURE_SPAN = 11
SLOPE_SPAN = 4
ENVELOPE_SPAN = 34
PEAK_SEARCH_RADIUS = 22
LOOK_BACK = 92
TRAILING_SLOPE_SPAN = 26
NOISE_DIFFERENCE_SPAN = 2
BACKGROUND_SPAN, BACKGROUND_STEP = 512, 8
REFRACTORY = 64
T_WAVE_WINDOW = 170
BEAT_TIMEOUT = 3 * RATE_HZ
SMOOTHING_LAG = sum(period - 1 for period in MAINS_PERIODS)
ENVELOPE_LAG = SMOOTHING_LAG + 2 * CURVATURE_SPAN + ENVELOPE_SPAN - 1
LOOK_AHEAD = LATENCY - PEAK_SEARCH_RADIUS - (ENVELOPE_LAG + 1) // 2
HISTORY = BACKGROUND_SPAN + ENVELOPE_LAG + PEAK_SEARCH_RADIUS + LATENCY

# The threshold is a fraction of the recent QRS height. It decays with the elapsed time, in median RRs.
EARLY_RR_RATIO, DUE_RR_RATIO, OVERDUE_RR_RATIO = 0.3, 0.8, 1.8
EARLY_THRESHOLD, DUE_THRESHOLD, OVERDUE_THRESHOLD = 0.5, 0.3, 0.2
T_WAVE_THRESHOLD = 0.3
NOISE_WEIGHT = 0.5
# White noise gives envelope peaks of up to 35 times its noise floor. Tracked beats need a lower ratio.
INITIAL_MIN_SNR, TRACKING_MIN_SNR = 36, 16
MIN_SHARPNESS = 650
MIN_RELATIVE_AMPLITUDE = 2e-5
"""A smaller deflection, relative to the baseline, is float32 rounding error."""
MONOPHASIC_POLARITY = 0.5
NOISE_FLOOR_PERCENTILE = 60
"""Low enough to exclude the QRS complexes in the background window."""
SIGNAL_LEVEL_PERCENTILE = 40
"""Below the median, so that tall ectopic beats do not mask the normal ones."""
HEIGHT_HISTORY_BEATS, RR_HISTORY_BEATS = 9, 7
AVERAGING_BEATS = 8
"""Time constant of the running noise level and polarity."""
INITIAL_RR_S = 0.8
TIMEOUT_DECAY_EXPONENT = 4
"""After `BEAT_TIMEOUT`, the threshold falls fast enough to follow a sudden loss of amplitude."""
WIDE_QRS_MIN_HEIGHT_RATIO = 0.5
WIDE_QRS_MAX_INTERVAL = RATE_HZ // 2


class QrsCandidates(NamedTuple):
    """Local maxima of the envelope, each a possible QRS."""

    max_index: IntArray
    min_index: IntArray
    polarity: FloatArray
    """From -1 (entirely negative deflection) to 1 (entirely positive)."""
    height: FloatArray
    noise_floor: FloatArray
    sharpness: FloatArray


class RPeakDetector:
    """Streaming R-peak detector. The output is independent of the chunk size."""

    def __init__(self) -> None:
        self._signal = np.full(HISTORY, np.nan, np.float32)
        self._start_index = -HISTORY
        self._selector = _PeakSelector()

    def push(self, filtered: FloatArray) -> IntArray:
        """Return the sample indices of the newly detected peaks. Push `LATENCY` NaNs to flush."""
        signal = np.concatenate([self._signal, filtered], dtype=np.float32)
        peaks = self._selector.select_peaks(_find_qrs_candidates(signal, self._start_index))
        self._signal, self._start_index = signal[-HISTORY:].copy(), self._start_index + len(filtered)
        return peaks


def _reduce_rolling(operation: np.ufunc, values: FloatArray, span: int) -> FloatArray:
    """Reduce each window of `span` values by doubling, so that the summation order is shift-invariant."""
    if span == 1:
        return values
    half = _reduce_rolling(operation, values, span // 2)
    paired: FloatArray = operation(half[span // 2 :], half[: -(span // 2)])
    return operation(paired[:-1], values[span - 1 :]) if span % 2 else paired


def _compute_difference(values: FloatArray, span: int) -> FloatArray:
    return values[span:] - values[:-span]


def _find_qrs_candidates(signal: FloatArray, start_index: int) -> QrsCandidates:
    """Return the candidates whose `LATENCY` expires after the first `HISTORY` samples."""
    smoothed = signal
    for period in MAINS_PERIODS:
        smoothed = _reduce_rolling(np.add, smoothed, period)
    curvature = np.asarray(
        np.fmax(np.abs(_compute_difference(_compute_difference(smoothed, CURVATURE_SPAN), CURVATURE_SPAN)), 0)
    )
    envelope = _reduce_rolling(np.add, curvature, ENVELOPE_SPAN)
    search_envelope = envelope[BACKGROUND_SPAN:-LOOK_AHEAD]
    before = _reduce_rolling(np.maximum, envelope[BACKGROUND_SPAN - LOOK_BACK : -LOOK_AHEAD - 1], LOOK_BACK)
    after = _reduce_rolling(np.maximum, envelope[BACKGROUND_SPAN + 1 :], LOOK_AHEAD)
    indices = np.flatnonzero((search_envelope > before) & (search_envelope >= after)) + BACKGROUND_SPAN

    starts = indices + ENVELOPE_LAG // 2 - PEAK_SEARCH_RADIUS
    waves = sliding_window_view(signal, 2 * PEAK_SEARCH_RADIUS + 1)[starts]
    max_index, min_index = starts + waves.argmax(axis=1), starts + waves.argmin(axis=1)
    amplitude, baseline = signal[max_index] - signal[min_index], (waves[:, 0] + waves[:, -1]) / 2
    with np.errstate(invalid="ignore", divide="ignore"):
        polarity = (signal[max_index] + signal[min_index] - 2 * baseline) / amplitude
    earliest = np.where(
        np.abs(polarity) > MONOPHASIC_POLARITY,
        np.where(polarity > 0, max_index, min_index),
        np.minimum(max_index, min_index),
    )
    decision_indices = earliest + LATENCY
    rows = np.flatnonzero(
        (decision_indices >= HISTORY)
        & (decision_indices < len(signal))
        & (amplitude > MIN_RELATIVE_AMPLITUDE * np.abs(baseline))
    )
    rows = rows[np.argsort(decision_indices[rows], kind="stable")]
    rows = rows[~_mask_p_waves(smoothed, starts[rows], decision_indices[rows])]

    height, noise_floor = envelope[indices[rows]], _estimate_noise_floor(smoothed, decision_indices[rows])
    return QrsCandidates(
        max_index[rows] + start_index,
        min_index[rows] + start_index,
        polarity[rows],
        height,
        noise_floor,
        height / amplitude[rows],
    )


def _estimate_noise_floor(smoothed: FloatArray, decision_indices: IntArray) -> FloatArray:
    """Return the noise floor between beats over the last 1.5 s."""
    indices = (
        decision_indices[:, None] - SMOOTHING_LAG - np.arange(NOISE_DIFFERENCE_SPAN, BACKGROUND_SPAN, BACKGROUND_STEP)
    )
    second_differences = np.sort(
        np.abs(
            smoothed[indices - NOISE_DIFFERENCE_SPAN]
            - 2 * smoothed[indices]
            + smoothed[indices + NOISE_DIFFERENCE_SPAN]
        ),
        axis=1,
    )
    valid_counts = np.isfinite(second_differences).sum(axis=1)
    ranks = valid_counts * NOISE_FLOOR_PERCENTILE // 100
    noise_floor: FloatArray = second_differences[np.arange(len(indices)), ranks] * ENVELOPE_SPAN
    return noise_floor


def _mask_p_waves(smoothed: FloatArray, starts: IntArray, decision_indices: IntArray) -> Mask:
    """Return a mask of the waves that are followed by a steeper one at the end of the latency window."""
    lag = SMOOTHING_LAG + SLOPE_SPAN
    slope = np.fmax(np.abs(_compute_difference(smoothed, SLOPE_SPAN)), 0)
    wave_slope = sliding_window_view(slope, 2 * PEAK_SEARCH_RADIUS + 1)[starts - lag // 2].max(axis=1)
    following_slope = sliding_window_view(slope, TRAILING_SLOPE_SPAN)[
        decision_indices - lag - TRAILING_SLOPE_SPAN + 1
    ].max(axis=1)
    is_p_wave: Mask = wave_slope < following_slope
    return is_p_wave


class _PeakSelector:
    """Accepts or rejects QRS candidates in time order."""

    def __init__(self) -> None:
        self._heights: deque[float] = deque(maxlen=HEIGHT_HISTORY_BEATS)
        self._intervals: deque[int] = deque(maxlen=RR_HISTORY_BEATS)
        self._last_peak = self._last_wide_peak = -BEAT_TIMEOUT
        self._signal_level = self._noise_level = self._polarity = self._wide_peak_height = 0.0
        self._median_rr = INITIAL_RR_S * RATE_HZ

    def select_peaks(self, candidates: QrsCandidates) -> IntArray:
        peaks = []
        for max_index, min_index, polarity, height, noise_floor, sharpness in zip(
            *(column.tolist() for column in candidates), strict=True
        ):
            # For a biphasic complex, mark the peak with the polarity of the previous beats.
            peak = max_index if polarity + self._polarity / 2 > 0 else min_index
            elapsed = peak - self._last_peak
            if elapsed < REFRACTORY:
                continue
            if height <= self._compute_threshold(elapsed, noise_floor):
                self._noise_level += (height - self._noise_level) / AVERAGING_BEATS
            elif elapsed < BEAT_TIMEOUT or sharpness >= MIN_SHARPNESS or self._confirm_wide_qrs(peak, height):
                self._record_beat(peak, elapsed, height, polarity)
                peaks.append(peak)
        return np.array(peaks, np.int64)

    def _confirm_wide_qrs(self, peak: int, height: float) -> bool:
        """Return whether a low-sharpness wave with no recent beat is a wide QRS, not a P or T wave.

        It is if it repeats, either at a high rate or at the height of the last detected beats.
        """
        elapsed = peak - self._last_wide_peak
        if elapsed < BEAT_TIMEOUT and height < WIDE_QRS_MIN_HEIGHT_RATIO * self._wide_peak_height:
            return False
        self._last_wide_peak, self._wide_peak_height = peak, height
        return elapsed < WIDE_QRS_MAX_INTERVAL or (
            elapsed < BEAT_TIMEOUT and height > OVERDUE_THRESHOLD * self._signal_level
        )

    def _compute_threshold(self, elapsed: int, noise_floor: float) -> float:
        if elapsed >= BEAT_TIMEOUT:
            return max(
                INITIAL_MIN_SNR * noise_floor,
                OVERDUE_THRESHOLD * self._signal_level * (BEAT_TIMEOUT / elapsed) ** TIMEOUT_DECAY_EXPONENT,
            )
        rr_ratio = elapsed / self._median_rr
        if rr_ratio < DUE_RR_RATIO:
            fraction = EARLY_THRESHOLD + (DUE_THRESHOLD - EARLY_THRESHOLD) * max(rr_ratio - EARLY_RR_RATIO, 0) / (
                DUE_RR_RATIO - EARLY_RR_RATIO
            )
        else:
            fraction = DUE_THRESHOLD + (OVERDUE_THRESHOLD - DUE_THRESHOLD) * min(
                (rr_ratio - DUE_RR_RATIO) / (OVERDUE_RR_RATIO - DUE_RR_RATIO), 1
            )
        threshold = max(
            fraction * (self._signal_level + NOISE_WEIGHT * self._noise_level), TRACKING_MIN_SNR * noise_floor
        )
        return max(threshold, T_WAVE_THRESHOLD * self._heights[-1]) if elapsed < T_WAVE_WINDOW else threshold

    def _record_beat(self, peak: int, elapsed: int, height: float, polarity: float) -> None:
        if elapsed >= BEAT_TIMEOUT:
            self._heights.clear()
            self._noise_level = 0.0
        else:
            self._intervals.append(elapsed)
            self._median_rr = sorted(self._intervals)[len(self._intervals) // 2]
        self._heights.append(height)
        self._signal_level = sorted(self._heights)[len(self._heights) * SIGNAL_LEVEL_PERCENTILE // 100]
        self._polarity += (polarity - self._polarity) / AVERAGING_BEATS
        self._last_peak = peak
