"""One stream's last hour of samples and beats, in memory."""

import threading
from collections import deque
from collections.abc import Iterable
from datetime import datetime, timedelta
from itertools import takewhile

import numpy as np

from ecgwin.core.array_types import FloatArray, IntArray
from ecgwin.core.labels import Beat
from ecgwin.core.recording import Lead, Note
from ecgwin.core.results import Beats
from ecgwin.devices.source import Chunk, Notice, NoticeKind, StreamInfo, split_into_chunks

BUFFER_DURATION_S = 3600
_BEATS_PER_PAGE = 64


class SignalBuffer:
    """Written by acquisition; read independently by analysis, storage and the window."""

    def __init__(self, stream_info: StreamInfo, started_at: datetime | None = None) -> None:
        self.stream_info = stream_info
        self.started_at = started_at or datetime.now().astimezone()
        self.sample_count = 0
        self._lock = threading.Lock()
        self._capacity = round(BUFFER_DURATION_S * stream_info.rate_hz)
        self._ring_buffer = np.empty(self._capacity, np.float32)
        self._lead_off = np.zeros(self._capacity, bool)
        self._beat_pages: deque[Beats] = deque()
        self._markers: list[Note] = []
        self._notices: dict[NoticeKind, tuple[Notice, int, int]] = {}
        """The latest notice of each kind, and the first and last `sample_count` at which that kind applied."""

    @property
    def oldest_index(self) -> int:
        return max(self.sample_count - self._capacity, 0)

    @property
    def start_s(self) -> float:
        return self.oldest_index / self.stream_info.rate_hz

    @property
    def end_s(self) -> float:
        return self.sample_count / self.stream_info.rate_hz

    def to_datetime(self, time_s: float) -> datetime:
        return self.started_at + timedelta(seconds=time_s)

    def to_timestamp_s(self, time_s: float) -> float:
        return self.started_at.timestamp() + time_s

    def append_chunk(self, chunk: Chunk) -> None:
        with self._lock:
            indices = self._get_ring_indices(self.sample_count, self.sample_count + len(chunk.samples))
            self._ring_buffer[indices] = chunk.samples
            self._lead_off[indices] = chunk.lead_off
            self.sample_count += len(chunk.samples)

    def copy_samples(self, other: SignalBuffer, start_s: float) -> None:
        """Begin this empty buffer with the samples of `other` since `start_s`."""
        start_index = round(start_s * self.stream_info.rate_hz)
        self.started_at = other.to_datetime(start_index / self.stream_info.rate_hz)
        for chunk in other.get_chunks(start_index, other.sample_count):
            self.append_chunk(chunk)

    def get_samples(self, start_index: int, end_index: int) -> FloatArray:
        """Return raw samples by index, with NaN for those that are overwritten or not yet received."""
        segment = np.full(max(end_index - start_index, 0), np.nan, np.float32)
        with self._lock:
            start, stop = max(start_index, self.oldest_index), min(end_index, self.sample_count)
            if start < stop:
                indices = self._get_ring_indices(start, stop)
                segment[start - start_index : stop - start_index] = self._ring_buffer[indices]
        return segment

    def get_chunks(self, start_index: int, end_index: int) -> list[Chunk]:
        """Return received samples as chunks with their lead-off flags."""
        lead_off = self._lead_off[self._get_ring_indices(start_index, end_index)]
        return split_into_chunks(self.get_samples(start_index, end_index), lead_off)

    def get_lead(self) -> Lead:
        """Return a view that grows with the buffer."""
        return Lead(self.stream_info.lead, self.stream_info.rate_hz, _BufferView(self), self.stream_info.calibrated)

    def add_notices(self, notices: Iterable[Notice]) -> None:
        """Record that `notices` apply at the current sample index."""
        with self._lock:
            for notice in notices:
                first_index = self._notices[notice.kind][1] if notice.kind in self._notices else self.sample_count
                self._notices[notice.kind] = notice, first_index, self.sample_count

    def list_notices(self, start_index: int, end_index: int | None) -> list[Notice]:
        """Return the notices that overlap a range of samples, which is open if `end_index` is None."""
        with self._lock:
            return [
                notice
                for notice, first_index, last_index in self._notices.values()
                if last_index >= start_index and (end_index is None or first_index <= end_index)
            ]

    def add_beats(self, beats: Beats) -> None:
        if not len(beats):
            return
        with self._lock:
            if self._beat_pages and len(self._beat_pages[-1]) < _BEATS_PER_PAGE:
                beats = Beats.concatenate_parts([self._beat_pages.pop(), beats])
            self._beat_pages.append(beats)
            while len(self._beat_pages) > 1 and self._beat_pages[0].time_s[-1] < self.start_s:
                self._beat_pages.popleft()

    def get_beats(self, start_s: float, end_s: float) -> Beats:
        pages = []
        with self._lock:
            for page in reversed(self._beat_pages):
                if page.time_s[-1] < start_s:
                    break
                if page.time_s[0] < end_s:
                    pages.append(page)
        beats = pages[0] if len(pages) == 1 else Beats.concatenate_parts(pages[::-1])
        return beats[slice(*np.searchsorted(beats.time_s, [start_s, end_s]))]

    def count_beats(self, kind: Beat, start_s: float) -> int:
        """Return the number of beats of one type since `start_s`."""
        with self._lock:
            pages = list(takewhile(lambda page: page.time_s[-1] >= start_s, reversed(self._beat_pages)))
        return sum(int(np.count_nonzero((page.kind == kind) & (page.time_s >= start_s))) for page in pages)

    def add_marker(self, marker: Note) -> None:
        self._markers.append(marker)

    def get_markers(self) -> tuple[Note, ...]:
        return tuple(self._markers)

    def _get_ring_indices(self, start_index: int, end_index: int) -> slice | IntArray:
        start = start_index % self._capacity
        stop = start + end_index - start_index
        return slice(start, stop) if stop <= self._capacity else np.arange(start, stop) % self._capacity


class _BufferView:
    def __init__(self, signal_buffer: SignalBuffer) -> None:
        self._signal_buffer = signal_buffer

    def __len__(self) -> int:
        return self._signal_buffer.sample_count

    def __getitem__(self, span: slice, /) -> FloatArray:
        return self._signal_buffer.get_samples(*span.indices(len(self))[:2])
