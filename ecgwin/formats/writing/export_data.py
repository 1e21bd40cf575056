"""The format-independent content of an export."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import timedelta
from functools import partial
from typing import Self

import numpy as np
from numpy.typing import NDArray

from ecgwin.core.array_types import FloatArray
from ecgwin.core.errors import EcgError
from ecgwin.core.progress import Progress
from ecgwin.core.recording import BLOCK_SAMPLES, Lead, Recording
from ecgwin.core.results import Beats, Episode, PWaves
from ecgwin.formats.lazy_samples import LazySamples

DIGITAL_LIMIT = 32_000
_MAX_GAIN_PER_MV = 20_000
_MAX_DIGITAL_OFFSET = 2_000_000_000
"""WFDB stores `offset * gain` as the baseline, a 32-bit integer, and subtracts it from each sample."""
_SCAN_PROGRESS_FRACTION = 0.3


@dataclass(frozen=True)
class DigitalScale:
    """A lead's 16-bit values are `(sample - offset) * gain`."""

    gain: float
    offset: float

    @classmethod
    def from_range(cls, low: float, high: float, calibrated: bool) -> Self:
        """Choose a round gain, which preserves most sources' resolution, such as 5 µV or one count."""

        max_gain = min(_MAX_GAIN_PER_MV if calibrated else 1e7, _MAX_DIGITAL_OFFSET / max(-low, high, 1))

        def choose_gain(peak: float) -> float:
            gain_limit = min(0.99 * DIGITAL_LIMIT / max(peak, 1e-30), max_gain)
            decade = 10.0 ** math.floor(math.log10(gain_limit))
            return max(decade * step for step in (1, 2, 5) if step == 1 or decade * step <= gain_limit)

        zero_offset_gain, centered_gain = choose_gain(max(-low, high)), choose_gain(0.6 * (high - low))
        if centered_gain < 10 * zero_offset_gain or high == low:
            return cls(zero_offset_gain, 0.0)
        # Counts far from zero, as a 24-bit converter gives them.
        offset_step = 1000 / centered_gain
        return cls(centered_gain, round((low + high) / 2 / offset_step) * offset_step)


@dataclass(frozen=True, eq=False)
class ExportData:
    """A recording whose leads share one rate and length, with its labels."""

    recording: Recording
    beats: Beats
    episodes: Sequence[Episode]
    p_waves: PWaves
    progress: Progress

    @classmethod
    def from_recording(
        cls,
        recording: Recording,
        beats: Beats,
        episodes: Sequence[Episode],
        p_waves: PWaves,
        strip_s: tuple[float, float] | None,
        progress: Progress,
    ) -> Self:
        """Crop to `strip_s`, or take the whole recording. Times are relative to the new start."""
        rate_hz = max(lead.rate_hz for lead in recording.leads)
        duration_s = max(lead.duration_s for lead in recording.leads)
        requested_s = strip_s or (0.0, duration_s)
        if any(map(math.isnan, requested_s)):
            raise EcgError(f"strip_s must be two times in seconds, got {requested_s}")
        first, stop = (round(min(max(time_s, 0), duration_s) * rate_hz) for time_s in requested_s)
        if stop <= first:
            raise EcgError(f"there are no samples from {requested_s[0]:g} to {requested_s[1]:g} s")
        start_s, end_s = first / rate_hz, stop / rate_hz
        cropped = replace(
            recording,
            leads=tuple(
                replace(
                    lead,
                    rate_hz=rate_hz,
                    samples=LazySamples(stop - first, partial(_read_at_rate, lead, rate_hz, first)),
                )
                for lead in recording.leads
            ),
            started_at=recording.started_at and recording.started_at + timedelta(seconds=start_s),
            notes=tuple(
                replace(note, time_s=note.time_s - start_s)
                for note in recording.notes
                if start_s <= note.time_s <= end_s
            ),
        )
        episodes = [
            Episode(episode.rhythm, max(episode.start_s, start_s) - start_s, min(episode.end_s, end_s) - start_s)
            for episode in episodes
            if episode.end_s > start_s and episode.start_s < end_s
        ]
        return cls(
            cropped, _crop_table(beats, start_s, end_s), episodes, _crop_table(p_waves, start_s, end_s), progress
        )

    @property
    def rate_hz(self) -> float:
        return self.recording.leads[0].rate_hz

    @property
    def sample_count(self) -> int:
        return len(self.recording.leads[0].samples)

    def iter_blocks(
        self, size: int = BLOCK_SAMPLES, progress_range: tuple[float, float] = (0, 1)
    ) -> Iterator[FloatArray]:
        """Yield blocks of shape (samples, leads), and report progress within `progress_range`."""
        for start in range(0, self.sample_count, size):
            self.progress(progress_range[0] + (progress_range[1] - progress_range[0]) * start / self.sample_count)
            yield np.stack([lead.samples[start : start + size] for lead in self.recording.leads], axis=1)

    def scan_signal(self) -> tuple[list[DigitalScale], list[tuple[int, int]]]:
        """Return each lead's scale, and the start and exclusive end index of the primary lead's gaps."""
        leads = self.recording.leads
        minima, maxima = np.full((2, len(leads)), np.nan)
        edges: list[int] = []
        scanned_count = 0
        for block in self.iter_blocks(progress_range=(0, _SCAN_PROGRESS_FRACTION)):
            minima = np.fmin(minima, [np.fmin.reduce(column) for column in block.T])
            maxima = np.fmax(maxima, [np.fmax.reduce(column) for column in block.T])
            edges += (
                scanned_count + np.flatnonzero(np.diff(np.isnan(block[:, 0]), prepend=len(edges) % 2 == 1))
            ).tolist()
            scanned_count += len(block)
        ranges = zip(np.nan_to_num(minima).tolist(), np.nan_to_num(maxima).tolist(), leads, strict=True)
        scales = [DigitalScale.from_range(low, high, lead.calibrated) for low, high, lead in ranges]
        return scales, list(zip(edges[::2], [*edges[1::2], scanned_count], strict=False))

    def iter_digital_blocks(
        self, scales: list[DigitalScale], missing_value: int, size: int = BLOCK_SAMPLES
    ) -> Iterator[NDArray[np.int16]]:
        gains, offsets = np.array([(scale.gain, scale.offset) for scale in scales]).T
        for block in self.iter_blocks(size, (_SCAN_PROGRESS_FRACTION, 1)):
            values = np.rint((block - offsets) * gains)
            values[~np.isfinite(values)] = missing_value
            yield values.astype("<i2")


def _crop_table[Table: (Beats, PWaves)](table: Table, start_s: float, end_s: float) -> Table:
    table = table[slice(*np.searchsorted(table.time_s, [start_s, end_s]))]
    return replace(table, time_s=table.time_s - start_s)


def _read_at_rate(lead: Lead, rate_hz: float, first: int, start: int, stop: int) -> FloatArray:
    if lead.rate_hz == rate_hz:
        return lead.between((first + start) / rate_hz, (first + stop) / rate_hz)
    # A slower lead of a mixed file is interpolated.
    positions = np.arange(first + start, first + stop) * lead.rate_hz / rate_hz
    low, high = int(positions[0]), min(int(positions[-1]) + 2, len(lead.samples))
    if low >= high:
        return np.full(len(positions), np.nan)
    return np.interp(positions, np.arange(low, high), lead.samples[low:high])
