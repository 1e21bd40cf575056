"""Trends of a monitored patient's rate, ectopy, rhythm and measurements."""

from dataclasses import dataclass, fields
from typing import Self

import numpy as np

from ecgwin.core.array_types import FloatArray, IntArray
from ecgwin.core.column_table import ColumnTable
from ecgwin.core.labels import Rhythm

TREND_STEP_S = 10
CRITICAL_RHYTHMS = (Rhythm.VF, Rhythm.ASYSTOLE, Rhythm.VT, Rhythm.AV_BLOCK_3)
"""In order of precedence. A row shows one of these if it occurred at all, and otherwise its dominant rhythm."""


@dataclass(frozen=True, eq=False)
class Trend(ColumnTable):
    """One row per time step. An unknown value is NaN, and the rate in asystole is zero.

    The order of the fields is the order of the stored columns.
    """

    timestamp_s: FloatArray
    """POSIX time of the start of the step."""
    mean_bpm: FloatArray
    min_bpm: FloatArray
    max_bpm: FloatArray
    pvc_count: FloatArray
    apc_count: FloatArray
    rhythm: FloatArray
    pr_ms: FloatArray
    qrs_ms: FloatArray
    qtc_ms: FloatArray
    st_mv: FloatArray

    @classmethod
    def from_rows(cls, rows: FloatArray) -> Self:
        return cls(*rows.reshape(-1, len(fields(cls))).T)

    def to_rows(self) -> FloatArray:
        return np.stack(self.get_columns(), axis=1)

    def aggregate_rows(self, start_timestamp_s: float, step_s: float) -> Trend:
        """Merge the rows into steps of `step_s`, keeping extreme rates and critical rhythms. Omit empty steps."""
        if not len(self):
            return self
        steps, groups = np.unique((self.timestamp_s - start_timestamp_s) // step_s, return_inverse=True)

        def compute_mean(values: FloatArray) -> FloatArray:
            counts = np.bincount(groups, np.isfinite(values))
            return np.bincount(groups, np.nan_to_num(values)) / np.where(counts, counts, np.nan)

        minimum, maximum = np.full((2, len(steps)), np.nan)
        np.fmin.at(minimum, groups, self.min_bpm)
        np.fmax.at(maximum, groups, self.max_bpm)
        rhythm_counts = np.bincount(groups * len(Rhythm) + self.rhythm.astype(int), minlength=len(steps) * len(Rhythm))
        return Trend(
            start_timestamp_s + steps * step_s,
            compute_mean(self.mean_bpm),
            minimum,
            maximum,
            np.bincount(groups, self.pvc_count).astype(np.float64),
            np.bincount(groups, self.apc_count).astype(np.float64),
            select_rhythms(rhythm_counts.reshape(-1, len(Rhythm))).astype(np.float64),
            *map(compute_mean, (self.pr_ms, self.qrs_ms, self.qtc_ms, self.st_mv)),
        )


def select_rhythms(counts: IntArray) -> IntArray:
    """Return the rhythm to show for each row of `counts`, which has one column per `Rhythm` code."""
    rhythms: IntArray = counts.argmax(axis=1)
    for rhythm in reversed(CRITICAL_RHYTHMS):
        rhythms[counts[:, rhythm] > 0] = rhythm
    return rhythms
