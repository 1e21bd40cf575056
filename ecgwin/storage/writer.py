"""Incremental writing of a live recording."""

import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Self

import numpy as np

from ecgwin.core.array_types import FloatArray
from ecgwin.core.results import Beats
from ecgwin.core.trend import Trend
from ecgwin.storage.database import StorageError
from ecgwin.storage.live_results import write_live_page
from ecgwin.storage.signal_file import BLOCK_SAMPLES, SignalFile

MAX_BACKLOG_S = 600
_CACHE_KIB = 256
"""A writer revisits few pages. The default of 8 MB would fill over eight hours, in each of 16 beds."""


class SampleWriter:
    """Each `append_samples` is durable when it returns, even across a crash or power loss."""

    def __init__(
        self, file: SignalFile, recording_id: int, patient_id: int, rate_hz: float, on_close: Callable[[], None]
    ) -> None:
        self.recording_id = recording_id
        self.patient_id = patient_id
        self._file = file
        file.execute_sql(f"PRAGMA cache_size = -{_CACHE_KIB}")
        self._rate_hz = rate_hz
        self._on_close = on_close
        self._lock = threading.RLock()
        self._closed = False
        self._tail = np.empty(0, np.float32)
        """The samples since the last full block, which starts at `_tail_start`."""
        self._tail_start = 0
        self._written_count = 0
        """Number of tail samples that are on disk."""

    @property
    def duration_s(self) -> float:
        return (self._tail_start + len(self._tail)) / self._rate_hz

    def append_samples(self, samples: FloatArray) -> None:
        """Store samples. If that fails they are kept, and go to disk with the next ones."""
        with self._lock:
            self._tail = np.concatenate([self._tail, samples], dtype=np.float32)
            try:
                self._write_tail()
            except StorageError:
                self._trim_backlog()
                raise

    def write_live_page(self, page_index: int, beats: Beats, trend: Trend) -> None:
        with self._lock:
            write_live_page(self._file, page_index, beats, trend)

    def close(self) -> None:
        with self._lock:
            if self._closed:
                return
            self._closed = True
            try:
                self._write_tail(as_one_block=True)
            finally:
                # This fails while a reader has the file open; the WAL file is then kept.
                with suppress(StorageError):
                    self._file.execute_sql("PRAGMA busy_timeout = 0")
                    self._file.execute_sql("PRAGMA journal_mode = DELETE")
                self._file.close()
                self._on_close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _write_tail(self, as_one_block: bool = False) -> None:
        # Small blocks are cheap to write. They are merged into full blocks, which are faster to read.
        if as_one_block or len(self._tail) >= BLOCK_SAMPLES:
            self._file.write_samples(0, self._tail_start, self._tail)
            self._drop_samples(len(self._tail))
        elif self._written_count < len(self._tail):
            self._file.write_samples(0, self._tail_start + self._written_count, self._tail[self._written_count :])
            self._written_count = len(self._tail)

    def _trim_backlog(self) -> None:
        """Bound memory use while the disk stays full. Dropped samples become a gap of the same length."""
        excess = len(self._tail) - round(MAX_BACKLOG_S * self._rate_hz)
        if excess > self._written_count:
            self._drop_samples(excess)

    def _drop_samples(self, count: int) -> None:
        self._tail_start += count
        self._tail = self._tail[count:]
        self._written_count = 0
