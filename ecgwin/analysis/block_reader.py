"""Read stored leads block by block, so that a long recording is never in memory at once."""

from collections.abc import Iterator, Sequence

import numpy as np

from ecgwin.core.array_types import FloatArray
from ecgwin.core.labels import Rhythm
from ecgwin.core.progress import Progress
from ecgwin.core.recording import Lead
from ecgwin.core.results import Episode
from ecgwin.dsp.rolling import find_runs

_BLOCK_S = 1800
_MAX_BLOCK_SAMPLES = 1 << 21
_MIN_GAP_S = 0.05
"""A shorter gap cannot contain a QRS complex."""


class BlockReader:
    """Yields a block of each of `leads`, which share one rate and length, and records where all are missing."""

    def __init__(self, leads: Sequence[Lead], progress: Progress) -> None:
        self._leads, self._progress, self._rate_hz = leads, progress, leads[0].rate_hz
        self._gaps: list[list[int]] = []

    def __iter__(self) -> Iterator[tuple[FloatArray, ...]]:
        start, min_gap_samples = 0, _MIN_GAP_S * self._rate_hz
        size = 2 * min(round(_BLOCK_S * self._rate_hz), _MAX_BLOCK_SAMPLES) // max(len(self._leads), 2)
        for blocks in zip(*(lead.iter_blocks(size) for lead in self._leads), strict=True):
            end = start + len(blocks[0])
            if not np.isfinite(blocks[0]).all():
                for first, last in (find_runs(~np.isfinite(blocks).any(axis=0)) + start).tolist():
                    if self._gaps and self._gaps[-1][1] == first:
                        self._gaps[-1][1] = last
                    elif last - first >= min_gap_samples or last == end or first == start:
                        self._gaps.append([first, last])
            yield blocks
            start = end
            self._progress(end / len(self._leads[0].samples))

    def get_gaps_s(self) -> tuple[tuple[float, float], ...]:
        spans = ((first / self._rate_hz, last / self._rate_hz) for first, last in self._gaps)
        return tuple((start_s, end_s) for start_s, end_s in spans if end_s - start_s >= _MIN_GAP_S)

    def build_gap_episodes(self) -> list[Episode]:
        return [Episode(Rhythm.UNKNOWN, *gap) for gap in self.get_gaps_s()]
