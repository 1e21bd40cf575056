"""Storage for parsed rows."""

import tempfile
import threading
import weakref
from functools import partial

import numpy as np

from ecgwin.core.array_types import FloatArray
from ecgwin.core.recording import Samples
from ecgwin.formats.lazy_samples import LazySamples

_KEPT_IN_MEMORY_BYTES = 1 << 26


class Spool:
    """Parsed rows, in memory while few, then in an unnamed temporary file that holds only numbers."""

    def __init__(self, width: int) -> None:
        self._width = width
        self._file = tempfile.SpooledTemporaryFile(_KEPT_IN_MEMORY_BYTES)  # noqa: SIM115 - lives with the leads
        self._lock = threading.Lock()
        weakref.finalize(self, self._file.close)

    def append_rows(self, rows: FloatArray) -> None:
        with np.errstate(over="ignore"):
            self._file.write(rows.astype(np.float32).tobytes())

    def get_column(self, index: int, count: int) -> Samples:
        return LazySamples(count, partial(self._read_samples, index))

    def _read_samples(self, index: int, start: int, stop: int) -> FloatArray:
        with self._lock:
            self._file.seek(4 * self._width * start)
            raw = self._file.read(4 * self._width * (stop - start))
        return np.frombuffer(raw, np.float32)[index :: self._width]
