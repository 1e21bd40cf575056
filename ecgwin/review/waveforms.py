"""Beat waveforms: their extraction from a lead, and a compact form that holds every beat of a recording."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from ecgwin.core.array_types import FloatArray, IntArray
from ecgwin.core.progress import Progress, ignore_progress, make_partial_progress
from ecgwin.core.recording import Lead

BEFORE_S, AFTER_S, POINT_COUNT = 0.2, 0.4, 72
OFFSETS_S = (np.arange(POINT_COUNT) + 0.5) * (BEFORE_S + AFTER_S) / POINT_COUNT - BEFORE_S
MAX_PACKED_LEADS = 3
BLOCK_BEATS = 1 << 13
_MAX_LEVEL = 127
_BLOCK_SAMPLES = 1 << 19
_MAX_SKIPPED_SAMPLES = 1 << 15
"""Beats further apart are read separately."""


@dataclass(frozen=True, eq=False)
class PackedWaveforms:
    """One lead's waveforms at 8 bits a point, each with its own scale. Indexing returns float32 rows."""

    levels: NDArray[np.int8]
    scales: FloatArray

    @classmethod
    def from_lead(cls, lead: Lead, time_s: FloatArray, progress: Progress = ignore_progress) -> Self:
        packed = cls(np.empty((len(time_s), POINT_COUNT), np.int8), np.empty((len(time_s), 1), np.float32))
        for start in range(0, len(time_s), BLOCK_BEATS):
            progress(start / len(time_s))
            rows = slice(start, start + BLOCK_BEATS)
            waveforms = extract_waveforms(lead, time_s[rows])
            packed.scales[rows] = np.abs(waveforms).max(axis=1, keepdims=True, initial=1e-30) / _MAX_LEVEL
            packed.levels[rows] = np.rint(waveforms / packed.scales[rows])
        return packed

    def __len__(self) -> int:
        return len(self.levels)

    def __getitem__(self, rows: IntArray) -> FloatArray:
        return np.asarray(self.levels.take(rows, axis=0) * self.scales.take(rows, axis=0))


def pack_waveforms(
    leads: Sequence[Lead], time_s: FloatArray, progress: Progress = ignore_progress
) -> dict[int, PackedWaveforms]:
    """Return the waveforms of the first, middle and last of `leads`, by index. Of 12, these are II, V1 and V6."""
    indices = np.unique(np.linspace(0, len(leads) - 1, MAX_PACKED_LEADS).round().astype(int)).tolist()
    return {
        index: PackedWaveforms.from_lead(leads[index], time_s, make_partial_progress(progress, number, len(indices)))
        for number, index in enumerate(indices)
    }


def serialize_waveforms(waveforms: Mapping[int, PackedWaveforms]) -> dict[str, NDArray[Any]]:
    levels = {f"levels_{index}": packed.levels for index, packed in waveforms.items()}
    return levels | {f"scales_{index}": packed.scales for index, packed in waveforms.items()}


def deserialize_waveforms(arrays: Mapping[str, NDArray[Any]]) -> dict[int, PackedWaveforms]:
    indices = sorted({int(name.partition("_")[2]) for name in arrays})
    return {index: PackedWaveforms(arrays[f"levels_{index}"], arrays[f"scales_{index}"]) for index in indices}


def extract_waveforms(lead: Lead, time_s: FloatArray) -> FloatArray:
    """Return baseline-subtracted waveforms at `OFFSETS_S`, one row per beat of sorted `time_s`.

    Missing samples get the beat's mean level.
    """
    width = max(round((BEFORE_S + AFTER_S) * lead.rate_hz), 2)
    averaging = _build_averaging_matrix(width)
    first = np.round((time_s - BEFORE_S) * lead.rate_hz).astype(np.int64)
    waveforms = np.empty((len(time_s), POINT_COUNT), np.float32)
    is_block_start = np.diff(first // _BLOCK_SAMPLES, prepend=-np.inf, append=np.inf) > 0
    rows = np.flatnonzero(is_block_start | (np.diff(first, prepend=0, append=0) > _MAX_SKIPPED_SAMPLES)).tolist()
    for row, end in pairwise(rows):
        block = lead.between(first[row] / lead.rate_hz, (first[end - 1] + width) / lead.rate_hz)
        windows = sliding_window_view(block, width)[first[row:end] - first[row]]
        if np.isnan(block.sum()):
            present = np.isfinite(windows)
            windows = np.where(present, windows, 0)
            level = windows.sum(axis=1) / present.sum(axis=1).clip(1)
            windows = np.where(present, windows, level[:, None])
        waveforms[row:end] = windows @ averaging
    return waveforms


def _build_averaging_matrix(width: int) -> FloatArray:
    """Return the matrix that maps `width` samples to `POINT_COUNT` local means minus the pre-QRS level."""
    centers = (np.arange(POINT_COUNT) + 0.5) * width / POINT_COUNT
    distance = np.abs(np.arange(width)[:, None] - centers) / max(width / POINT_COUNT, 1.001)
    weights = (1 - distance).clip(0)
    weights /= weights.sum(axis=0)
    before_qrs = (OFFSETS_S > -0.16) & (OFFSETS_S < -0.07)
    matrix: FloatArray = (weights - weights[:, before_qrs].mean(axis=1, keepdims=True)).astype(np.float32)
    return matrix
