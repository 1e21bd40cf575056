"""Extract waveforms from a lead of any length, block by block."""

from enum import StrEnum
from itertools import pairwise

import numpy as np

from ecgwin.core.array_types import FloatArray, IntArray
from ecgwin.core.progress import Progress, ignore_progress
from ecgwin.core.recording import BLOCK_SAMPLES, Lead


class BeatWindow(StrEnum):
    QRS = "qrs"
    ALL = "all"


BLOCK_BEATS = 4096
BEAT_OFFSETS_S = {BeatWindow.QRS: np.linspace(-0.09, 0.11, 80), BeatWindow.ALL: np.linspace(-0.25, 0.45, 160)}
"""Sampling offsets in seconds from the QRS peak, for beat comparison."""


def sample_lead(lead: Lead, positions: FloatArray | IntArray) -> FloatArray:
    """Return the signal at sample positions, NaN outside it. Rows ascend, and so do positions in a row."""
    values = np.empty(positions.shape, np.float32)
    if not positions.size:
        return values
    table, out = positions.reshape(len(positions), -1), values.reshape(len(positions), -1)
    edges = [0, *np.flatnonzero(np.diff(table[:, 0] // BLOCK_SAMPLES)) + 1, len(table)]
    for start, stop in pairwise(edges):
        first, last = int(np.floor(table[start:stop].min())), int(table[start:stop].max()) + 2
        segment = lead.between(first / lead.rate_hz, last / lead.rate_hz)
        offsets = table[start:stop] - first
        if offsets.dtype.kind == "f":
            out[start:stop] = np.interp(offsets, np.arange(len(segment)), segment)
        else:
            out[start:stop] = segment[offsets.astype(np.intp, copy=False)]
    return values


def sample_waveforms(
    lead: Lead, times_s: FloatArray, offsets_s: FloatArray, progress: Progress = ignore_progress
) -> FloatArray:
    """Return a row for each time, in order: the signal at these offsets from it."""
    rows = np.empty((len(times_s), len(offsets_s)), np.float32)
    for start in range(0, len(rows), BLOCK_BEATS):
        progress(start / len(rows))
        span = slice(start, start + BLOCK_BEATS)
        rows[span] = sample_lead(lead, np.add.outer(times_s[span] * lead.rate_hz, offsets_s * lead.rate_hz))
    return rows


def extract_beat_waveforms(
    lead: Lead, times_s: FloatArray, window: BeatWindow, progress: Progress = ignore_progress
) -> FloatArray:
    """Return each beat less its baseline, the level just before its QRS. A gap leaves NaN in its row."""
    offsets_s = BEAT_OFFSETS_S[window]
    waveforms = sample_waveforms(lead, times_s, offsets_s, progress)
    waveforms -= waveforms[:, (offsets_s > -0.095) & (offsets_s < -0.07)].mean(axis=1, keepdims=True)
    return waveforms


def select_even_indices(count: int, max_count: int) -> IntArray:
    """Return at most `max_count` evenly spaced indices below `count`."""
    return np.linspace(0, count - 1, min(count, max_count)).round().astype(np.intp)
