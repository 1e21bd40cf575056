"""Builds a continuous signal from a Polar sensor's frames, using their timestamps."""

from collections import deque
from statistics import median

import numpy as np

from ecgwin.core.array_types import FloatArray
from ecgwin.devices.protocols.polar import NOMINAL_RATE_HZ, EcgFrame

SILENCE_TIMEOUT_S = 1.8
"""Three frames. A longer silence is emitted as a gap without waiting for the next timestamp."""
MAX_RATE_ERROR = 0.06
"""Polar specifies 130 Hz ± 5% over the whole temperature range, so a longer timestamp step is a loss."""
MAX_CLOCK_JUMP_S = 5.0
"""A timestamp step that exceeds the host's elapsed time by more than this is a clock change."""
_RATE_WINDOW_FRAMES = 31
_MIN_RATE_FRAMES = 2


class PolarTimeline:
    """Frames have no sequence number. Lost time becomes NaN samples; received samples are never stretched."""

    def __init__(self) -> None:
        self._rates_hz: deque[float] = deque(maxlen=_RATE_WINDOW_FRAMES)
        self._timestamp_ns: int | None = None
        self._arrived_s: float | None = None
        self._emitted_gap_count = 0

    @property
    def measured_hz(self) -> float | None:
        return median(self._rates_hz) if len(self._rates_hz) >= _MIN_RATE_FRAMES else None

    def restart_clock(self) -> None:
        """Measure the next gap on the host's clock, since the sensor's may have been reset."""
        self._timestamp_ns = None

    def push(self, arrived_s: float, frame: EcgFrame) -> FloatArray:
        """Return the rest of the gap before `frame`, then its samples."""
        if frame.timestamp_ns == self._timestamp_ns:
            return np.empty(0, np.float32)
        gap_count = max(self._count_lost_samples(arrived_s, frame) - self._emitted_gap_count, 0)
        self._timestamp_ns, self._arrived_s, self._emitted_gap_count = frame.timestamp_ns, arrived_s, 0
        return np.concatenate([np.full(gap_count, np.nan, np.float32), frame.samples_mv])

    def extend_gap(self, now_s: float) -> FloatArray:
        """Return the NaN samples that the current silence has added since the last call."""
        overdue_s = 0 if self._arrived_s is None else now_s - self._arrived_s - SILENCE_TIMEOUT_S
        count = max(self._to_sample_count(overdue_s) - self._emitted_gap_count, 0)
        self._emitted_gap_count += count
        return np.full(count, np.nan, np.float32)

    def _count_lost_samples(self, arrived_s: float, frame: EcgFrame) -> int:
        if self._arrived_s is None:
            return 0
        count, elapsed_s = len(frame.samples_mv), arrived_s - self._arrived_s
        step_s = 0 if self._timestamp_ns is None else (frame.timestamp_ns - self._timestamp_ns) / 1e9
        step_ratio = step_s * NOMINAL_RATE_HZ / count
        if abs(step_ratio - 1) <= MAX_RATE_ERROR:
            self._rates_hz.append(count / step_s)
            return 0
        is_clock_valid = step_ratio > 1 and step_s < elapsed_s + MAX_CLOCK_JUMP_S
        # Continuity is unknown after a clock change, so at least one sample marks it.
        return max(self._to_sample_count(step_s if is_clock_valid else elapsed_s) - count, 1)

    def _to_sample_count(self, duration_s: float) -> int:
        return round(duration_s * (self.measured_hz or NOMINAL_RATE_HZ))
