"""Collects the timing problems of one live recording, to be stored as its warnings."""

import math
from collections.abc import Callable

import numpy as np

from ecgwin.core.signal_warnings import SignalWarning
from ecgwin.devices.source import NoticeKind, get_monotonic_s
from ecgwin.monitoring.signal_buffer import SignalBuffer

UPDATE_INTERVAL_S = 10.0
"""How often changed figures are rewritten. A new kind of warning is stored immediately."""


class RecordingWarnings:
    def __init__(self, signal_buffer: SignalBuffer, start_index: int) -> None:
        self._signal_buffer, self._start_index = signal_buffer, start_index
        self._notice_texts: dict[NoticeKind, str] = {}
        self._lost_sample_count = 0
        self._saved_warnings: list[str] = []
        self._saved_at_s = -math.inf

    def count_lost_samples(self, start_index: int, end_index: int) -> None:
        """Add the missing samples in a range of the signal buffer. Lead-off is not a loss."""
        self._lost_sample_count += sum(
            int(np.isnan(chunk.samples).sum())
            for chunk in self._signal_buffer.get_chunks(start_index, end_index)
            if not chunk.lead_off
        )

    def save_changes(self, write_warnings: Callable[[list[str]], None], end_index: int | None) -> None:
        """`end_index` is where the recording ends in the signal buffer, or None while it runs."""
        for notice in self._signal_buffer.list_notices(self._start_index, end_index):
            self._notice_texts[notice.kind] = f"{notice.text}."
        warnings = list(self._notice_texts.values())
        if self._lost_sample_count:
            lost_s = round(self._lost_sample_count / self._signal_buffer.stream_info.rate_hz, 3)
            warnings.append(SignalWarning.LOST_SAMPLES.format(self._lost_sample_count, lost_s))
        is_due = (
            end_index is not None
            or len(warnings) > len(self._saved_warnings)
            or get_monotonic_s() - self._saved_at_s >= UPDATE_INTERVAL_S
        )
        if is_due and warnings != self._saved_warnings:
            write_warnings(warnings)
            self._saved_warnings, self._saved_at_s = warnings, get_monotonic_s()
