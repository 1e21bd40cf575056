"""A stay's trend in memory, and the accumulation of vitals into its rows."""

import threading
from dataclasses import fields

import numpy as np

from ecgwin.core.array_types import FloatArray
from ecgwin.core.labels import Beat, Rhythm
from ecgwin.core.trend import TREND_STEP_S, Trend, select_rhythms
from ecgwin.monitoring.signal_buffer import SignalBuffer
from ecgwin.monitoring.status import Vitals


class TrendBuffer:
    """Thread-safe. It grows by 0.8 MB a day."""

    def __init__(self) -> None:
        self.row_count = 0
        self._lock = threading.Lock()
        self._rows = np.empty((0, len(fields(Trend))))

    def add_rows(self, rows: FloatArray) -> None:
        with self._lock:
            end_index = self.row_count + len(rows)
            if end_index > len(self._rows):
                self._rows = np.resize(self._rows, (2 * end_index, self._rows.shape[1]))
            self._rows[self.row_count : end_index] = rows
            self.row_count = end_index

    def get_time_range_s(self) -> tuple[float, float]:
        """Return the timestamps of the first and the last row. There must be one."""
        with self._lock:
            timestamps_s = self._rows[: self.row_count, 0]
        return float(timestamps_s.min()), float(timestamps_s.max())

    def get_trend(self, start_timestamp_s: float = -np.inf, end_timestamp_s: float = np.inf) -> Trend:
        """Return the rows that start in a range, in time order."""
        with self._lock:
            rows = self._rows[: self.row_count]
        rows = rows[(start_timestamp_s <= rows[:, 0]) & (rows[:, 0] < end_timestamp_s)]
        return Trend.from_rows(rows[np.argsort(rows[:, 0], kind="stable")])


class TrendAccumulator:
    """Appends a row to `trend` for each `TREND_STEP_S` of one signal buffer."""

    def __init__(self, signal_buffer: SignalBuffer, trend: TrendBuffer) -> None:
        self._signal_buffer, self._trend = signal_buffer, trend
        self._start_s = 0
        self._rates_bpm: list[float] = []
        self._rhythms: list[int] = []
        self._extremes_bpm: list[float] = []

    def add_extreme_rate(self, rate_bpm: float) -> None:
        """Add the rate of a brief event, which the averaged heart rate does not reach."""
        self._extremes_bpm.append(rate_bpm)

    def add_vitals(self, until_s: float, vitals: Vitals) -> None:
        rate_bpm = 0 if vitals.rhythm == Rhythm.ASYSTOLE else vitals.heart_rate_bpm
        self._rates_bpm += [] if rate_bpm is None else [rate_bpm]
        self._rhythms.append(vitals.rhythm)
        if until_s < self._start_s + TREND_STEP_S:
            return
        rates_bpm, intervals = self._rates_bpm or [np.nan], vitals.intervals_ms
        rhythm = select_rhythms(np.bincount(self._rhythms, minlength=len(Rhythm))[None])[0]
        range_bpm = [*rates_bpm, *self._extremes_bpm] if self._rates_bpm else rates_bpm
        self._rates_bpm, self._rhythms, self._extremes_bpm, rows = [], [], [], []
        while until_s >= self._start_s + TREND_STEP_S:
            kinds = self._signal_buffer.get_beats(self._start_s, self._start_s + TREND_STEP_S).kind
            rows.append((
                self._signal_buffer.to_timestamp_s(self._start_s), np.mean(rates_bpm), min(range_bpm), max(range_bpm),
                np.sum(kinds == Beat.PVC), np.sum(kinds == Beat.APC), rhythm,
                intervals.pr, intervals.qrs, intervals.qtc, vitals.st_mv,
            ))  # fmt: skip
            self._start_s += TREND_STEP_S
        self._trend.add_rows(np.array(rows, np.float64))
