"""HRV of a window and of its five-minute segments, as a table for the screen and for export."""

import csv
from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path
from typing import NamedTuple, Self

from ecgwin.analysis.hrv import SEGMENT_S, HrvMetrics, Tachogram
from ecgwin.core.progress import Progress, ignore_progress
from ecgwin.formats.writing.atomic_write import write_atomically


class HrvColumn(NamedTuple):
    title: str
    unit: str
    decimals: int


HRV_COLUMNS = {
    "nn_count": HrvColumn("NN count", "", 0),
    "mean_nn_ms": HrvColumn("Mean NN", "ms", 0),
    "sdnn_ms": HrvColumn("SDNN", "ms", 1),
    "sdann_ms": HrvColumn("SDANN", "ms", 1),
    "sdnn_index_ms": HrvColumn("SDNN index", "ms", 1),
    "rmssd_ms": HrvColumn("RMSSD", "ms", 1),
    "pnn50_percent": HrvColumn("pNN50", "%", 1),
    "sd1_ms": HrvColumn("SD1", "ms", 1),
    "sd2_ms": HrvColumn("SD2", "ms", 1),
    "vlf_ms2": HrvColumn("VLF", "ms²", 0),
    "lf_ms2": HrvColumn("LF", "ms²", 0),
    "hf_ms2": HrvColumn("HF", "ms²", 0),
    "lf_nu": HrvColumn("LF, n.u.", "", 1),
    "hf_nu": HrvColumn("HF, n.u.", "", 1),
    "lf_hf": HrvColumn("LF / HF", "", 2),
    "dfa_alpha1": HrvColumn("DFA α1", "", 2),
    "dfa_alpha2": HrvColumn("DFA α2", "", 2),
    "sample_entropy": HrvColumn("SampEn", "", 2),
}
"""Keyed by the exported column names."""


@dataclass(frozen=True, eq=False)
class HrvRow:
    start_s: float
    end_s: float
    metrics: HrvMetrics | None
    withheld_reason: str

    @classmethod
    def from_window(cls, tachogram: Tachogram, start_s: float, end_s: float) -> Self:
        window = tachogram.select_window(start_s, end_s)
        return cls(start_s, end_s, window.compute_metrics(), window.withheld_reason)

    def get_values(self) -> dict[str, float | None]:
        """Return the value of each of `HRV_COLUMNS`."""
        if (item := self.metrics) is None:
            return dict.fromkeys(HRV_COLUMNS)
        values = (
            item.nn_count, item.mean_nn_ms, item.sdnn_ms, item.sdann_ms, item.sdnn_index_ms, item.rmssd_ms,
            item.pnn50_percent, item.sd1_ms, item.sd2_ms, item.vlf_ms2, item.lf_ms2, item.hf_ms2, item.lf_nu,
            item.hf_nu, item.lf_hf, item.dfa_alpha1, item.dfa_alpha2, item.sample_entropy,
        )  # fmt: skip
        return dict(zip(HRV_COLUMNS, values, strict=True))


def compute_segment_rows(
    tachogram: Tachogram, start_s: float, end_s: float, progress: Progress = ignore_progress
) -> list[HrvRow]:
    """Return a row for each complete five-minute segment from `start_s` to `end_s`."""
    rows, count = [], int((end_s - start_s) // SEGMENT_S)
    for index in range(count):
        progress(index / count)
        rows.append(HrvRow.from_window(tachogram, start_s + index * SEGMENT_S, start_s + (index + 1) * SEGMENT_S))
    return rows


def write_hrv_table(path: Path, rows: list[HrvRow], started_at: datetime | None, overwrite: bool = False) -> None:
    with write_atomically([path], overwrite) as (partial,), partial.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(["start_s", "end_s", "started_at", *HRV_COLUMNS, "withheld"])
        for row in rows:
            clock = (started_at + timedelta(seconds=row.start_s)).isoformat(timespec="seconds") if started_at else ""
            values = (None if value is None else round(value, 4) for value in row.get_values().values())
            writer.writerow([round(row.start_s, 3), round(row.end_s, 3), clock, *values, row.withheld_reason])
