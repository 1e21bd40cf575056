"""The decoder interface, and frame counter tracking."""

import math
from abc import ABC, abstractmethod

import numpy as np

from ecgwin.core.array_types import FloatArray

LOST_SAMPLE = math.nan
"""Marks a sample that the board acquired but the link lost."""
LEAD_OFF = math.inf
"""Marks a sample that the board flags as lead-off."""


class Decoder(ABC):
    """The output is independent of how the bytes are chunked, and no input raises an exception."""

    rates_hz: tuple[float, ...] = ()
    """The board's nominal sampling rates."""
    calibrated = False
    counter_period = 0
    """Period of the frame counter in samples, or 0 if none. A loss of whole periods is invisible to it."""
    is_clocked = True
    """Whether the sampling rate stays constant while a lead is off."""
    rails: tuple[float, ...] = ()
    """The values that the board outputs when saturated."""
    ambiguity = ""
    """Why the data may not be an ECG. If set, the user must select the board explicitly."""

    def decode_bytes(self, data: bytes) -> FloatArray:
        """Return the samples that `data` completes, including `LOST_SAMPLE` and `LEAD_OFF` markers."""
        return np.asarray(self._decode_samples(data), np.float32)

    @abstractmethod
    def _decode_samples(self, data: bytes) -> list[float] | FloatArray: ...


class FrameCounter:
    """Converts jumps of a frame counter into gaps.

    A jump is accepted only when the next frame confirms it, since one corrupt counter value would otherwise
    add a whole period.
    """

    def __init__(self, period: int) -> None:
        self._period = period
        self._last_count: int | None = None
        self._unconfirmed_frame: tuple[int, float] | None = None

    def add_frame(self, count: int, value: float) -> list[float]:
        samples = []
        if self._unconfirmed_frame and self._count_skipped(self._unconfirmed_frame[0]) < self._count_skipped(count):
            samples = self._accept_frame(*self._unconfirmed_frame)
        if self._count_skipped(count):
            self._unconfirmed_frame = count, value
            return samples
        return samples + self._accept_frame(count, value)

    def _count_skipped(self, count: int) -> int:
        return 0 if self._last_count is None else (count - self._last_count - 1) % self._period

    def _accept_frame(self, count: int, value: float) -> list[float]:
        samples = [LOST_SAMPLE] * self._count_skipped(count) + [value]
        self._last_count, self._unconfirmed_frame = count, None
        return samples
