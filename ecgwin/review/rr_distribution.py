"""RR interval histogram and Poincaré plot counts, with lookup of the beats in a bin."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ecgwin.analysis.criteria import compute_valid_rr_intervals
from ecgwin.core.array_types import FloatArray, IntArray, Mask
from ecgwin.core.labels import Beat
from ecgwin.core.results import Reading

BIN_MS = 10
MAX_RR_MS = 3000
"""Upper limit of the charts. Longer intervals go in the last bin, so that pauses stay visible."""


@dataclass(frozen=True, eq=False)
class RrDistribution:
    """A beat belongs to the histogram by the interval that it ends, and to the plot by the two around it."""

    time_s: FloatArray
    before: IntArray
    after: IntArray
    """The bins of the intervals on either side of each beat; `after` is -1 where that one is unreadable."""
    histogram: IntArray
    """Counts by beat type and bin."""
    density: IntArray
    """Counts by bin after and bin before."""
    dominant_kind: IntArray
    """The most frequent beat type in each cell of `density`."""

    @classmethod
    def from_reading(cls, reading: Reading, kind: Beat | None = None) -> Self:
        beats, readable = reading.beats, np.isfinite(compute_valid_rr_intervals(reading)[1:])
        rr_ms = (np.diff(beats.time_s) * 1000).round(3)
        percentile_ms = np.percentile(rr_ms[readable], 99.8) if readable.any() else 0
        bin_count = int(np.ceil(np.clip(1.15 * percentile_ms, 1000, MAX_RR_MS) / 200) * 200 // BIN_MS)
        bins = np.where(readable, np.minimum(rr_ms, MAX_RR_MS - 1) / BIN_MS, -1).astype(np.int32)
        rows = np.flatnonzero(readable if kind is None else readable & (beats.kind[1:] == kind))
        kinds = beats.kind[1:][rows].astype(np.int32)
        before, after = (
            bins[rows].clip(max=bin_count - 1),
            np.concatenate((bins[1:], [-1]), dtype=np.int64)[rows].clip(max=bin_count - 1),
        )
        histogram = np.bincount(kinds * bin_count + before, minlength=len(Beat) * bin_count).reshape(-1, bin_count)
        cells = ((kinds * bin_count + after) * bin_count + before)[after >= 0]
        counts = np.bincount(cells, minlength=len(Beat) * bin_count**2).reshape(-1, bin_count, bin_count)
        density, dominant_kind = counts.sum(axis=0), counts.argmax(axis=0)
        return cls(beats.time_s[1:][rows], bins[rows], after, histogram, density, dominant_kind)

    @property
    def max_rr_ms(self) -> int:
        return len(self.density) * BIN_MS

    def select_in_range(self, from_ms: float, to_ms: float) -> FloatArray:
        """Return the beats that end an interval of at least `from_ms` and under `to_ms`."""
        return self.time_s[(self.before >= from_ms // BIN_MS) & (self.before < to_ms // BIN_MS)]

    def select_in_cells(self, cells: Mask) -> FloatArray:
        """Return the beats in those cells of `density` that are marked."""
        inside: Mask = cells[self.after, self.before.clip(max=len(cells) - 1)]
        return self.time_s[inside & (self.after >= 0)]
