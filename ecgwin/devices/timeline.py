"""Aligns a device's samples with the host clock, so that lost time becomes a gap of equal length."""

from collections import deque
from statistics import median

import numpy as np

from ecgwin.core.array_types import FloatArray, Mask
from ecgwin.devices.protocols.decoder import LEAD_OFF
from ecgwin.devices.rate import RateMeter
from ecgwin.devices.source import Chunk, make_gap_chunk, split_into_chunks

MIN_SILENCE_S = 0.25
GAP_TIMEOUT_S = 1.2
"""Duration of silence after which a gap is emitted, although the samples may still arrive."""
CATCH_UP_S = 0.3
"""Time allowed after a silence for late samples to arrive, before the rest count as lost."""
_MIN_LOSS_S = 0.12
_MEASURE_INTERVAL_S = 1.0


class Timeline:
    """Tracks the lag: the arrival time minus the total duration of the received samples.

    A delay raises the lag temporarily, and a loss raises it permanently. No valid sample is dropped.
    """

    def __init__(self, rate_hz: float, now_s: float, *, counter_period: int = 0, is_clocked: bool = True) -> None:
        self.rate_hz = rate_hz
        self.measured_hz: float | None = None
        self._counter_period = counter_period
        self._is_clocked = is_clocked
        self._meter = RateMeter()
        self._measured_at_s = self._arrived_s = self._started_s = now_s
        self._received_count = 0
        self._received_s = 0.0
        self._lags_s = deque([now_s], maxlen=16)
        self._arrival_intervals_s: deque[float] = deque([GAP_TIMEOUT_S / 3], maxlen=15)
        self._pending: list[FloatArray] = []
        self._flush_at_s = self._min_lag_s = 0.0
        self._emitted_gap_count = 0
        self._is_counter_continuous = True

    def restart_counter(self) -> None:
        """Mark the device as restarted, so that its counter is not used to measure the current gap."""
        self._is_counter_continuous = False

    def push(self, now_s: float, samples: FloatArray) -> list[Chunk]:
        """Process the decoded samples of the latest read, which may be empty."""
        chunks = self._process_arrival(now_s, samples) if len(samples) else []
        if self._pending:
            return self.flush() if now_s >= self._flush_at_s else []
        overdue_s = now_s - self._arrived_s - max(GAP_TIMEOUT_S, self._get_silence_threshold_s())
        if (count := int(overdue_s * self.rate_hz) - self._emitted_gap_count) > 0:
            self._emitted_gap_count += count
            return [make_gap_chunk(count)]
        return chunks

    def flush(self) -> list[Chunk]:
        """Return the remainder of a gap, then the samples buffered after it."""
        if not self._pending:
            return []
        samples, self._pending = np.concatenate(self._pending), []
        leading_gap_count = int(np.argmin(np.isnan(samples)))
        lost_s = self._min_lag_s - min(self._lags_s)
        lost_count = round(lost_s * self.rate_hz) if lost_s >= _MIN_LOSS_S else 0
        if self._counter_period and self._is_counter_continuous:
            lost_count = round(lost_count / self._counter_period) * self._counter_period
        if lost_count:
            self._meter.reset_window()
        gap_count, self._emitted_gap_count, self._is_counter_continuous = (
            leading_gap_count + lost_count - self._emitted_gap_count,
            0,
            True,
        )
        self._lags_s.clear()
        self._lags_s.append(self._min_lag_s)
        return ([make_gap_chunk(gap_count)] if gap_count > 0 else []) + _split_at_lead_off(samples[leading_gap_count:])

    def _process_arrival(self, now_s: float, samples: FloatArray) -> list[Chunk]:
        interval_s, self._arrived_s = now_s - self._arrived_s, now_s
        after_silence = interval_s > self._get_silence_threshold_s() or self._emitted_gap_count > 0
        self._arrival_intervals_s.append(min(interval_s, GAP_TIMEOUT_S))
        if not self._is_clocked and LEAD_OFF in samples:
            # An unclocked sketch prints its short lead-off lines faster than it prints samples.
            samples = self._drop_excess_blanks(now_s, samples, samples == LEAD_OFF)
            self._meter.reset_window()
        if len(samples) > GAP_TIMEOUT_S * self.rate_hz and now_s - self._started_s > GAP_TIMEOUT_S:
            # A reset or corrupt counter can report more lost samples than the elapsed time allows.
            samples = self._drop_excess_blanks(now_s, samples, np.isnan(samples))
        self._measure_rate(now_s, len(samples))
        lag_s = now_s - self._received_s
        if after_silence and not self._pending:
            self._flush_at_s, self._min_lag_s = now_s + CATCH_UP_S, lag_s
        elif not self._pending:
            self._lags_s.append(lag_s)
            return _split_at_lead_off(samples)
        self._min_lag_s = min(self._min_lag_s, lag_s)
        self._pending += [samples] * (len(samples) > 0)
        return []

    def _measure_rate(self, now_s: float, count: int) -> None:
        self._received_count += count
        self._received_s += count / (self.measured_hz or self.rate_hz)
        if count:
            self._meter.add_samples(now_s, count)
        if now_s - self._measured_at_s >= _MEASURE_INTERVAL_S and not self._pending:
            self._measured_at_s = now_s
            self.measured_hz = self._meter.estimate_rate_hz() or self.measured_hz

    def _drop_excess_blanks(self, now_s: float, samples: FloatArray, is_blank: Mask) -> FloatArray:
        """Drop those `is_blank` samples that would put the signal ahead of the host clock."""
        if self._is_faster_than_real_time():
            return samples
        max_count = round((now_s - self._received_s - min(self._lags_s)) * self.rate_hz)
        return np.delete(samples, np.flatnonzero(is_blank)[: max(len(samples) - max_count, 0)])

    def _is_faster_than_real_time(self) -> bool:
        """Return whether this is a stored signal, sent much faster than it was sampled."""
        return self._received_count / self.rate_hz > 2 * (self._arrived_s - self._started_s) + 1

    def _get_silence_threshold_s(self) -> float:
        return (
            GAP_TIMEOUT_S
            if self._is_faster_than_real_time()
            else max(MIN_SILENCE_S, 3 * median(self._arrival_intervals_s))
        )


def _split_at_lead_off(samples: FloatArray) -> list[Chunk]:
    return split_into_chunks(samples, samples == LEAD_OFF)
