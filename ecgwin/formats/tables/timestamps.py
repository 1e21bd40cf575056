"""A column of time stamps or sample numbers: the sampling rate that it shows, and where the gaps are."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from ecgwin.core.array_types import FloatArray, IntArray
from ecgwin.formats.channel_names import split_words
from ecgwin.formats.contents import RATE_TOLERANCE
from ecgwin.formats.validation import MIN_RATE_HZ, check_count

_SECONDS = {
    **dict.fromkeys(("s", "sec", "secs", "second", "seconds", "sekunden", "seg", "sn", "secondes"), 1.0),
    **dict.fromkeys(("ms", "msec", "millisec", "millis", "millisecond", "milliseconds"), 1e-3),
    **dict.fromkeys(("us", "μs", "usec", "microsec", "micros", "microsecond", "microseconds"), 1e-6),
    **dict.fromkeys(("ns", "nanos", "nanosecond", "nanoseconds"), 1e-9),
    **dict.fromkeys(("min", "minutes"), 60.0),
    **dict.fromkeys(("h", "hr", "hrs", "hours"), 3600.0),
}
_TIME_WORDS = ("time", "zeit", "temps", "tempo", "tiempo", "zaman", "elapsed", "millis", "micros", "时间")
_TIME_NAMES = (["t"], ["ts"], ["t", "s"], ["t", "ms"], ["t", "us"])
_COUNTER_WORDS = {"index", "idx", "point", "n", "no", "nr", "number", "count", "counter", "seq", "nseq", "id"}
_MAX_INFERRED_HZ = 12_000
_MAX_STATED_HZ = 50_000
_MAX_BURST_S = 1.1
_MIN_RUN_ROWS = 3
_CATCH_UP_STAMPS = 64
_MAX_RUNS = 1_000_000
_MAX_HEAD_STAMPS = 50_000
_MAX_STATED_BURST_S = 5.0
_HOUR_S = 3600
_DAY_S = 86_400


def is_time_column_name(name: str) -> bool:
    return any(word in name.casefold() for word in _TIME_WORDS) or split_words(name) in _TIME_NAMES


@dataclass(frozen=True)
class Timing:
    """Run i starts at row `run_starts[i]` and belongs at sample `positions[i]`. Rows from `stop` on are stray."""

    rate_hz: float | None
    run_starts: IntArray
    positions: IntArray
    stop: int
    rate_uncertainty: float
    """The relative error that the stamps' jitter allows in `rate_hz`."""
    warnings: tuple[str, ...]

    def get_position(self, row: int) -> int:
        """Return the index of a row's sample, gaps included."""
        run = max(int(np.searchsorted(self.run_starts, row, side="right")) - 1, 0)
        return int(self.positions[run] + row - self.run_starts[run])


class TimestampTracker:
    """Learns the pace and jitter from the first stamps, then follows them all in bounded memory.

    Stamps may be rounded, repeated, late or missing. Rows are taken as evenly spaced, except where the clock
    jumps by more than its own jitter and does not catch up.
    """

    def __init__(
        self,
        step: float,
        jitter: float,
        unit_s: float | None,
        period: float | None,
        partial_tick: float,
        is_bursty: bool,
        is_wall_clock: bool,
    ) -> None:
        self.unit_s = unit_s
        self.relative_jitter = jitter / step
        self.is_counter = unit_s is None and period is not None
        self._step = step
        self._jitter = jitter
        self._period = period
        self._is_bursty = is_bursty
        self._is_wall_clock = is_wall_clock
        self._has_clock_change = False
        self._rows = 0
        self._latest = partial_tick
        self._latest_kept = np.nan
        # First row, first stamp, last row and last stamp of each segment in which the clock keeps pace.
        self._runs: list[list[float]] = []

    @classmethod
    def from_column(
        cls,
        name: str,
        unit: str,
        stamps: FloatArray,
        period: float | None = None,
        stated_hz: float | None = None,
        is_wall_clock: bool = False,
    ) -> Self | None:
        """Return a clock if these first values of a column keep time. `period` is where it wraps."""
        stamps = np.asarray(stamps[:_MAX_HEAD_STAMPS], np.float64)
        period = period or _detect_counter_period(stamps)
        row_count = np.isfinite(stamps).sum()
        rows, stamps = _find_changes(stamps, np.nan)
        partial_tick = np.nan
        if len(rows) > 3 and np.median(np.diff(rows)) > 1:
            # The recording began part of the way through a coarse clock's first tick.
            partial_tick, rows, stamps = stamps[0], rows[1:], stamps[1:]
        steps, spans = _unwrap_steps(np.diff(stamps), period), np.diff(rows)
        forward = steps > 0
        # With no name to go by, a column that seldom rises may be counting beats.
        min_step_count, min_forward_fraction = (1, 0.8) if is_time_column_name(name) else (max(10, row_count / 4), 0.98)
        if forward.sum() < min_step_count or forward.mean() < min_forward_fraction:
            return None
        steps, spans = steps[forward], spans[forward]
        ordinary = np.argsort(steps)[: max(len(steps) - 8, (len(steps) + 1) // 2)]
        mean_step = float(steps[ordinary].sum() / spans[ordinary].sum())
        unit_s = _infer_unit_s(name, unit, stamps, mean_step)
        if stated_hz and (burst_unit_s := _match_bursts(steps, spans, stated_hz, unit_s)):
            step = 1 / stated_hz / burst_unit_s
            jitter = float(steps[steps * burst_unit_s <= _MAX_STATED_BURST_S].max())
            return cls(step, jitter, burst_unit_s, period, partial_tick, True, is_wall_clock)
        # Where samples arrive in bursts, a few long steps hold most of the time.
        brief = np.sort(steps[ordinary][steps[ordinary] * (unit_s or 0) <= _MAX_BURST_S])
        burst = brief[np.searchsorted(np.cumsum(brief), brief.sum() / 2)] if len(brief) and unit_s else 0
        shortest, longest = np.quantile(steps[ordinary], [0.01, 0.99])
        typical = (steps >= shortest / 1.5) & (steps <= 1.5 * max(longest, burst))
        step = float(steps[typical].sum() / spans[typical].sum())
        errors = steps[typical] - spans[typical] * step
        jitter = max(np.ptp(np.quantile(errors, [0.01, 0.99])), burst - step * np.median(spans))
        is_bursty = bool(np.median(steps / spans) < step / 3 and (steps > 2 * step * spans).sum() >= 4)
        return cls(step, float(jitter), unit_s, period, partial_tick, is_bursty, is_wall_clock)

    def add_timestamps(self, stamps: FloatArray) -> None:
        """Take the stamps of the next rows; NaN where a row has none."""
        rows, changed = _find_changes(np.asarray(stamps, np.float64), self._latest)
        rows += self._rows
        self._rows += len(stamps)
        if not len(rows):
            return
        previous, self._latest = self._latest, changed[-1]
        if self._is_bursty:
            # The first stamps of bursts share a phase, so the pace between them has no bias.
            is_first = np.abs(np.diff(changed, prepend=previous)) > 2 * self._step
            rows, changed = rows[is_first], changed[is_first]
            if not len(rows):
                return
        if self._runs:
            rows, changed = np.append(self._runs[-1][2], rows), np.append(self._latest_kept, changed)
        else:
            self._runs.append([rows[0], changed[0]] * 2)
        self._latest_kept = changed[-1]
        if self._period or self._is_wall_clock:
            steps = self._remove_clock_changes(changed) if self._is_wall_clock else np.diff(changed)
            changed = self._runs[-1][3] + np.cumsum(np.append(0, _unwrap_steps(steps, self._period)))
        lag = changed - rows * self._step
        jumps = np.diff(lag)
        for at in np.flatnonzero(np.abs(jumps) > self._get_tolerance()).tolist():
            before, after = lag[max(at - _CATCH_UP_STAMPS, 0)], lag[min(at + _CATCH_UP_STAMPS, len(lag) - 1)]
            is_stall = abs(after - before) < max(self._get_tolerance(), abs(jumps[at]) / 2)
            if not is_stall:
                self._runs[-1][2:] = rows[at], changed[at]
                self._runs.append([rows[at + 1], changed[at + 1]] * 2)
        self._runs[-1][2:] = rows[-1], changed[-1]
        check_count(len(self._runs), _MAX_RUNS, "or more jumps in its times")

    def compute_timing(self, stated_hz: Sequence[float] = ()) -> Timing:
        """Gaps are measured in samples of the rate in `stated_hz` that the stamps agree with, if there is one."""
        runs = np.array(self._runs)
        # A lone stamp that fits neither neighbor is a torn line or a row of totals.
        steady = runs[runs[:, 2] - runs[:, 0] >= min(_MIN_RUN_ROWS - 1, (runs[:, 2] - runs[:, 0]).max())]
        first_row, first_stamp, last_row, last_stamp = steady.T
        elapsed = (last_stamp - first_stamp).sum()
        step = elapsed / (last_row - first_row).sum() if elapsed > 0 else self._step
        rate_hz = self._estimate_rate_hz(step, elapsed)
        uncertainty = min(float(self._jitter * len(steady) / elapsed), 0.5) if elapsed > 0 else 0.5
        if rate_hz and self.unit_s:
            closest_hz = min(stated_hz, key=lambda candidate_hz: abs(candidate_hz - (rate_hz or 0)), default=rate_hz)
            if abs(rate_hz / closest_hz - 1) <= RATE_TOLERANCE + uncertainty:
                rate_hz = closest_hz
            step = 1 / rate_hz / self.unit_s
        jumps = first_stamp[1:] - last_stamp[:-1] - (first_row[1:] - last_row[:-1]) * step
        is_gap = jumps > self._get_tolerance()
        missing = np.minimum(np.round(jumps[is_gap] / step), 1e15).astype(np.int64)
        start = 0 if steady[0, 0] == runs[0, 0] else first_row[0]
        first_indices = np.append(start, first_row[1:][is_gap]).astype(np.int64)
        goes_back = (first_stamp[1:] < last_stamp[:-1] - self._get_tolerance()).any()
        warnings = {
            "its clock goes back; the rows were kept in the file's order": goes_back,
            "its clock changes by exactly an hour, which is read as daylight saving time": self._has_clock_change,
        }
        return Timing(
            rate_hz,
            first_indices,
            first_indices
            - first_indices[0]
            + np.append(0, np.cumsum(missing, dtype=float).clip(max=1e15)).astype(np.int64),
            self._rows if steady[-1, 2] == runs[-1, 2] else int(last_row[-1]) + 1,
            uncertainty,
            tuple(text for text, applies in warnings.items() if applies),
        )

    def _remove_clock_changes(self, stamps: FloatArray) -> FloatArray:
        """Return the steps between wall-clock times, without the shifts of daylight saving and 12-hour clocks."""
        steps = np.diff(stamps)
        if self._period == _HOUR_S:
            return steps
        slack_s = self._get_tolerance() + self._step
        is_night_hour = (np.abs(stamps[1:]) + slack_s) % _HOUR_S < 2 * slack_s + 1
        is_night_hour &= (np.abs(stamps[1:]) + slack_s) % _DAY_S < 5 * _HOUR_S
        for shift_s in (_HOUR_S, -_HOUR_S, -12 * _HOUR_S):
            is_shift = is_night_hour & (np.abs(steps - shift_s) < slack_s + 1)
            steps[is_shift] -= shift_s
            self._has_clock_change |= abs(shift_s) == _HOUR_S and bool(is_shift.any())
        return steps

    def _get_tolerance(self) -> float:
        return self._step / 2 + 4 * self._jitter

    def _estimate_rate_hz(self, step: float, elapsed: float) -> float | None:
        if self.unit_s is None:
            return None
        rate_hz = float(1 / (step * self.unit_s))
        if rate_hz > _MAX_STATED_HZ:  # A heading that says milliseconds above seconds.
            return None
        # Stamps rounded to a millisecond cannot tell 360.01 from 360.
        uncertainty = min(max(self._jitter / elapsed if elapsed else 0, 2e-6), 1e-3)
        return float(round(rate_hz)) if abs(rate_hz - round(rate_hz)) <= uncertainty * rate_hz else round(rate_hz, 6)


def _find_changes(stamps: FloatArray, previous: float) -> tuple[IntArray, FloatArray]:
    """Keep the rows at which the stamp changes: only those say when a coarse clock ticked."""
    rows = np.flatnonzero(np.isfinite(stamps))
    rows = rows[np.diff(stamps[rows], prepend=previous) != 0]
    return rows, stamps[rows]


def _unwrap_steps(steps: FloatArray, period: float | None) -> FloatArray:
    if not period:
        return steps
    # Under a hundredth of a turn backwards is jitter, not a wrap.
    return np.where(steps < period, (steps + period / 100) % period - period / 100, steps)


def _match_bursts(steps: FloatArray, spans: IntArray, stated_hz: float, unit_s: float | None) -> float | None:
    """Return the stamps' unit if they are arrival times, in bursts, that keep pace with `stated_hz`."""
    for candidate_s in [unit_s] if unit_s else (1, 1e-3, 1e-6, 1e-9):
        steps_s = steps * candidate_s
        is_brief = steps_s <= _MAX_STATED_BURST_S
        waits_s = steps_s[is_brief & (steps_s > 4 * spans / stated_hz)]
        if len(waits_s) >= 3 and np.median(steps_s / spans) < 0.5 / stated_hz:
            expected_s = spans[is_brief].sum() / stated_hz
            if abs(steps_s[is_brief].sum() - expected_s) <= 0.02 * expected_s + 1.5 * np.median(waits_s):
                return candidate_s
    return None


def _detect_counter_period(values: FloatArray) -> float | None:
    """Recognize a packet counter, which counts up to a power of two and starts again."""
    steps = np.diff(values[np.isfinite(values)])
    if len(steps) < 32 or (steps == 1).mean() < 0.9 or not (steps < 0).any():
        return None
    period = float(np.nanmax(values)) + 1
    return period if period in (16, 32, 64, 128, 256, 65_536) else None


def _infer_unit_s(name: str, unit: str, stamps: FloatArray, step: float) -> float | None:
    """The length of one unit of the column, or None if it only counts samples."""
    interval = re.fullmatch(r"(\d*\.?\d+) ?(\w+)", unit)  # As rdsamp writes it: "0.00277778 sec".
    if interval and interval[2] in _SECONDS:
        return float(interval[1]) * _SECONDS[interval[2]]
    spelled = re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", f"{name} {unit}").casefold())
    for word in reversed(spelled):
        if word in _SECONDS:
            return _SECONDS[word]
    is_epoch = np.median(stamps) > 1e12
    counts = abs(step - 1) < 0.02 and (stamps == np.round(stamps)).all() and not is_epoch
    if counts or (not is_time_column_name(name) and _COUNTER_WORDS.intersection(spelled)):
        return None
    # Spreadsheets count days. The units are so far apart that at most one gives the rate of an ECG.
    fitting = (
        candidate_unit_s
        for candidate_unit_s in (1, 1e-3, 1e-6, 1e-9, _DAY_S)
        if MIN_RATE_HZ <= 1 / step / candidate_unit_s <= _MAX_INFERRED_HZ
    )
    return next(fitting, None)
