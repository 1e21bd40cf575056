"""Samples that stay on disk until a slice is requested."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ecgwin.core.array_types import FloatArray, IntArray
from ecgwin.core.errors import EcgError
from ecgwin.core.recording import Samples
from ecgwin.formats.validation import convert_decode_errors

_READ_BYTES = 1 << 23


@dataclass(frozen=True)
class LazySamples:
    sample_count: int
    read_samples: Callable[[int, int], FloatArray]
    gaps: IntArray | None = None
    """Sorted index ranges, shape (gap_count, 2), that are known to be NaN without reading them."""

    def __len__(self) -> int:
        return self.sample_count

    def __getitem__(self, span: slice, /) -> FloatArray:
        start, stop, _ = span.indices(self.sample_count)
        if start >= stop:
            return np.empty(0, np.float32)
        with convert_decode_errors("its samples cannot be read"), np.errstate(all="ignore"):
            return np.asarray(self.read_samples(start, stop), np.float32)


@dataclass(frozen=True)
class FrameReader:
    """Reads the fixed-size frames that follow a file's header.

    They are read, not memory-mapped: a mapping counts toward the process's memory, and crashes the process if
    the disk is removed.
    """

    path: Path
    offset: int
    frame_bytes: int

    def count_frames(self) -> int:
        return max(self.path.stat().st_size - self.offset, 0) // self.frame_bytes

    def iter_blocks(self, start: int, stop: int, columns: slice) -> Iterator[NDArray[np.uint8]]:
        step = max(_READ_BYTES // self.frame_bytes, 1)
        with self.path.open("rb") as file:
            file.seek(self.offset + start * self.frame_bytes)
            for first in range(start, stop, step):
                byte_count = min(step, stop - first) * self.frame_bytes
                if len(raw := file.read(byte_count)) < byte_count:
                    raise EcgError("the file has shrunk since it was opened")
                yield np.frombuffer(raw, np.uint8).reshape(-1, self.frame_bytes)[:, columns].copy()

    def read(self, start: int, stop: int, columns: slice) -> NDArray[np.uint8]:
        return np.concatenate(list(self.iter_blocks(start, stop, columns)))


def insert_gaps(samples: Samples, run_starts: IntArray, positions: IntArray) -> Samples:
    """Insert NaN between runs.

    Run i starts at input index `run_starts[i]` and output index `positions[i]`.
    """
    ends = positions + np.diff(run_starts, append=len(samples))

    def read_samples(start: int, stop: int) -> FloatArray:
        segment = np.full(stop - start, np.nan, np.float32)
        runs = slice(np.searchsorted(ends, start, side="right"), np.searchsorted(positions, stop))
        starts, stops = np.maximum(positions[runs], start), np.minimum(ends[runs], stop)
        if len(starts):
            counts = stops - starts
            first = int(run_starts[runs][0] + starts[0] - positions[runs][0])
            values = samples[first : first + int(counts.sum())]
            shifts = starts - start - (np.cumsum(counts) - counts)
            segment[np.arange(len(values)) + np.repeat(shifts, counts)] = values
        return segment

    if len(run_starts) == 1 and run_starts[0] == 0:
        return samples
    return LazySamples(int(ends[-1]), read_samples, np.column_stack([ends[:-1], positions[1:]]))


def get_known_gaps(samples: Samples) -> IntArray:
    """Return the index ranges, shape (gap_count, 2), that need not be read because they are NaN."""
    gaps = samples.gaps if isinstance(samples, LazySamples) else None
    return np.empty((0, 2), np.int64) if gaps is None else gaps


def reverse_samples(samples: Samples) -> Samples:
    count = len(samples)
    gaps = count - get_known_gaps(samples)[::-1, ::-1]
    return LazySamples(count, lambda start, stop: samples[count - stop : count - start][::-1], gaps)
