"""PR, QRS, QT, QTc and ST over a recording, from one median beat per time bin."""

import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ecgwin.analysis.delineation.fiducial_points import delineate_dominant_beats, select_dominant_beats
from ecgwin.analysis.delineation.measurements import measure_st_level
from ecgwin.core.array_types import FloatArray
from ecgwin.core.progress import Progress, ignore_progress
from ecgwin.core.recording import Lead
from ecgwin.core.results import Reading

BIN_LENGTHS_S = (60, 300, 900, 3600)
MAX_BIN_COUNT = 100
"""A recording gets the shortest bin length that needs no more bins, or else the longest."""
MIN_MEDIAN_BEATS = 8
MAX_RR_SPREAD = 1.4
"""The 90th over the 10th percentile of RR. Above it, the median QT and the mean RR belong to different rates."""
_INTERVAL_COUNT = 4


@dataclass(frozen=True, eq=False)
class IntervalTrend:
    """One value per bin, or NaN where it is not measurable. `time_s` is the middle of the measured beats."""

    bin_s: int
    time_s: FloatArray
    pr_ms: FloatArray
    qrs_ms: FloatArray
    qt_ms: FloatArray
    qtc_ms: FloatArray
    st_mv: Mapping[str, FloatArray]
    """The level at J + 60 ms of each lead that supports ST measurement."""


class IntervalTrendCache:
    """Measures one recording's trend. After an edit, only the bins whose beats changed are measured again."""

    def __init__(self) -> None:
        self._rows: dict[tuple[object, ...], list[float | None]] = {}

    def measure_trend(
        self, leads: Sequence[Lead], reading: Reading, progress: Progress = ignore_progress
    ) -> IntervalTrend:
        """The first of `leads` is the primary lead."""
        bin_s = next((item for item in BIN_LENGTHS_S if reading.duration_s <= item * MAX_BIN_COUNT), BIN_LENGTHS_S[-1])
        starts_s = np.arange(0, max(reading.duration_s, 1), bin_s)
        edges = np.searchsorted(reading.beats.time_s, np.append(starts_s, np.inf))
        rows = np.full((len(starts_s), 1 + _INTERVAL_COUNT + len(leads)), np.nan)
        rows[:, 0] = starts_s
        for index in range(len(starts_s)):
            progress(index / len(starts_s))
            beats = reading.beats[edges[index] : edges[index + 1]]
            checksums = (zlib.crc32(column.tobytes()) for column in (beats.time_s, beats.kind, beats.rhythm))
            if (key := (index, *checksums, *(lead.name for lead in leads))) not in self._rows:
                self._rows[key] = _measure_bin(leads, replace(reading, beats=beats))
            if self._rows[key]:
                rows[index] = self._rows[key]
        time_s, pr_ms, qrs_ms, qt_ms, qtc_ms, *levels_mv = rows.T
        st_mv = {lead.name: column for lead, column in zip(leads, levels_mv, strict=True) if lead.supports_st}
        return IntervalTrend(bin_s, time_s, pr_ms, qrs_ms, qt_ms, qtc_ms, st_mv)


def _measure_bin(leads: Sequence[Lead], reading: Reading) -> list[float | None]:
    """Return the time, the intervals and each lead's ST level, or nothing with under `MIN_MEDIAN_BEATS` beats."""
    times_s = select_dominant_beats(reading)[0]
    if len(times_s) < MIN_MEDIAN_BEATS:
        return []
    result = delineate_dominant_beats(leads, reading)
    levels_mv = {median.lead_name: measure_st_level(median, result.fiducials) for median in result.medians}
    rows = np.searchsorted(reading.beats.time_s, times_s)
    rr_s = np.diff(reading.beats.time_s, prepend=np.nan, append=np.nan)
    short_s, long_s = np.nanpercentile(rr_s[rows], [10, 90])
    intervals = result.intervals_ms if long_s <= MAX_RR_SPREAD * short_s else replace(result.intervals_ms, qtc=None)
    # In bigeminy, the median beat includes the PVC, whose end would be taken for that of the T wave.
    if intervals.qt and intervals.qt > 1000 * np.nanmedian(rr_s[rows + 1]):
        intervals = replace(intervals, qt=None, qtc=None)
    middle_s = float(times_s[len(times_s) // 2])
    return [
        middle_s,
        intervals.pr,
        intervals.qrs,
        intervals.qt,
        intervals.qtc,
        *(levels_mv.get(item.name) for item in leads),
    ]
