"""The interface and data types shared by all live signal sources."""

import sys
import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum, auto

import numpy as np

from ecgwin.core.array_types import FloatArray, Mask
from ecgwin.core.errors import EcgError
from ecgwin.core.recording import is_st_measurable

POLL_INTERVAL_S = 0.025
"""Interval between reads of a source, short enough for a smooth sweep."""
MIN_RATE_HZ, MAX_RATE_HZ = 15.0, 50_000.0
_MAX_CHUNK_S = 10.0


def get_monotonic_s() -> float:
    """Return seconds on a monotonic clock that includes system sleep."""
    if sys.platform == "win32":
        return time.perf_counter()
    elif sys.platform == "linux":  # noqa: RET505 - the form in which mypy follows platforms
        return time.clock_gettime(time.CLOCK_BOOTTIME)
    else:
        return time.clock_gettime(time.CLOCK_MONOTONIC)


def validate_rate(rate_hz: float) -> float:
    if not MIN_RATE_HZ <= rate_hz <= MAX_RATE_HZ:
        raise EcgError(f"sampling rate must be {MIN_RATE_HZ:g} to {MAX_RATE_HZ:g} Hz, got {rate_hz:g}")
    return rate_hz


@dataclass(frozen=True)
class StreamInfo:
    """The format of an open source's samples. `name` describes the source."""

    name: str
    rate_hz: float
    calibrated: bool
    simulated: bool = False
    lead: str = "ECG"

    @property
    def supports_st(self) -> bool:
        return is_st_measurable(self.lead, self.calibrated)


@dataclass(frozen=True, eq=False)
class Chunk:
    """Consecutive samples. They are NaN where no data arrived, and all NaN if `lead_off` is set."""

    samples: FloatArray
    lead_off: bool = False
    is_gap: bool = False
    """Whether every sample is known to be NaN, without scanning them."""


def make_gap_chunk(count: int, *, lead_off: bool = False) -> Chunk:
    """Return a gap of `count` samples. It is a broadcast view, so a long system sleep uses no memory."""
    return Chunk(np.broadcast_to(np.float32(np.nan), count), lead_off, is_gap=True)


def split_into_chunks(samples: FloatArray, lead_off: Mask) -> list[Chunk]:
    """Split samples at each change of `lead_off`."""
    if not lead_off.any():
        return [Chunk(samples)] if len(samples) else []
    boundaries = np.flatnonzero(np.diff(lead_off)) + 1
    return [
        make_gap_chunk(len(part), lead_off=True) if part_lead_off[0] else Chunk(part)
        for part, part_lead_off in zip(np.split(samples, boundaries), np.split(lead_off, boundaries), strict=True)
    ]


class NoticeKind(Enum):
    LEAD_OFF = auto()
    """The sampling rate can't be measured until the electrodes are attached."""
    WRONG_RATE = auto()
    RATE_CHANGED = auto()
    CLOCK_DRIFT = auto()


@dataclass(frozen=True)
class Notice:
    """A problem with a source's timing. Code compares `kind`; `text` is for display."""

    kind: NoticeKind
    text: str


class SignalSource(ABC):
    """Construction is cheap. One thread then opens it, reads it every `POLL_INTERVAL_S` and closes it."""

    connection_error = ""
    """The cause of the disconnection, while the source is reconnecting."""
    notices: tuple[Notice, ...] = ()
    measured_hz: float | None = None
    ended = False
    has_backlog = False
    """Whether more samples are ready, so that the caller can read again without waiting."""

    @abstractmethod
    def open(self, report: Callable[[str], None]) -> StreamInfo:
        """Connect, which may take seconds. `report` is called at each step, and may raise `Cancelled`."""

    @abstractmethod
    def read(self) -> list[Chunk]:
        """Return the chunks since the last call, without blocking. Time with no data becomes a gap."""

    def close(self) -> None:  # noqa: B027 - most sources hold nothing
        """Release the device."""

    def flush(self) -> list[Chunk]:
        """Return the samples still buffered when reading stopped."""
        return []


class PacedSource(SignalSource):
    """A source of always-available samples, delivered at `speed` times real time."""

    def __init__(self, stream_info: StreamInfo, speed: float) -> None:
        if not speed > 0:
            raise EcgError(f"speed must be greater than 0, got {speed:g}")
        self.stream_info = stream_info
        self._speed = speed
        self._read_at_s = 0.0
        self._samples_due = 0.0

    def open(self, report: Callable[[str], None]) -> StreamInfo:
        self._read_at_s = get_monotonic_s()
        return self.stream_info

    def read(self) -> list[Chunk]:
        now_s, max_samples = get_monotonic_s(), _MAX_CHUNK_S * self.stream_info.rate_hz
        elapsed_s, self._read_at_s = max(now_s - self._read_at_s, 1e-9), now_s
        self._samples_due = min(self._samples_due + elapsed_s * self._speed * self.stream_info.rate_hz, max_samples)
        self.has_backlog = self._samples_due == max_samples
        count = int(self._samples_due)
        self._samples_due -= count
        return self._read_chunks(count) if count else []

    @abstractmethod
    def _read_chunks(self, count: int) -> list[Chunk]: ...
