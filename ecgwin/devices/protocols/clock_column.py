"""A text column of milliseconds, microseconds or frame numbers, whose jumps show lost lines."""

import math
import re
from itertools import pairwise
from statistics import fmean, median

MAX_JUMP_SAMPLES = 20_000
"""A jump of more samples than this means that the clock was reset or is corrupt."""
_COUNTER_NAME = re.compile(r"n$|count|index|seq|frame", re.IGNORECASE)
_MILLIS_SKIP_INTERVAL = 50
"""An Arduino's millis() skips a number about every 42, though no sample is lost."""


def is_clock_column(column: tuple[float, ...]) -> bool:
    """Return whether a column increases, allowing for one wraparound and for repeated values."""
    steps = [later - earlier for earlier, later in pairwise(column)]
    rising = [step for step in steps if 0 <= step < math.inf]
    return len(rising) >= len(steps) - 1 and sum(step > 0 for step in rising) > len(steps) / 5


class ClockColumn:
    def __init__(self, index: int, name: str, ticks: tuple[float, ...]) -> None:
        self._index = index
        steps = [later - earlier for earlier, later in pairwise(ticks) if 0 <= later - earlier < math.inf]
        median_step = median(step for step in steps if step)
        self._is_counter = median_step == 1 and 0 not in steps
        self._is_exact = bool(_COUNTER_NAME.match(name))
        self._step = 1.0 if self._is_counter else fmean(step for step in steps if step <= 1.5 * median_step + 1)
        self._last_tick: float | None = None
        self._lines_since_skip = 0

    def reset_tick(self) -> None:
        self._last_tick = None

    def count_lost_lines(self, values: tuple[float, ...]) -> int:
        """Return how many lines were lost before this one."""
        last_tick, self._last_tick = self._last_tick, values[self._index]
        if last_tick is None:
            return 0
        elapsed = self._last_tick - last_tick
        if elapsed < 0 and self._is_counter:
            elapsed %= 256 if last_tick < 256 else 65536
        if not 0 <= elapsed < MAX_JUMP_SAMPLES * self._step:
            self.reset_tick()
            return 0
        if self._is_counter:
            is_millis_skip = elapsed == 2 and not self._is_exact and self._lines_since_skip < _MILLIS_SKIP_INTERVAL
            self._lines_since_skip = 0 if elapsed == 2 else self._lines_since_skip + 1
            return 0 if is_millis_skip else max(round(elapsed) - 1, 0)
        # Whole milliseconds are rounded, so two of their steps may differ by one.
        if elapsed <= 1.5 * self._step + elapsed.is_integer():
            self._step += (elapsed - self._step) / 200
            return 0
        return round(elapsed / self._step) - 1
