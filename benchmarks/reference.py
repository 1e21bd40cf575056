"""Detected beats matched with reference annotations, for the accuracy benchmarks."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from ecgwin import formats
from ecgwin.analysis.relabeling import BEAT_MATCH_TOLERANCE_S
from ecgwin.api import Beat, Beats, analyze
from ecgwin.dsp.matching import find_nearest_indices
from ecgwin.formats.corpus import read_index


def iter_matched_beats(corpus: Path, db: str) -> Iterator[tuple[Beats, np.ndarray]]:
    """Yield, for each test record, the detected beats that the reference gives a type, and those types."""
    for entry in read_index(corpus, "test"):
        if entry.db == db:
            beats = analyze(formats.read(entry.header).lead()).beats
            reference, _ = formats.read_annotations(entry.header)
            rows = find_nearest_indices(reference.time_s, beats.time_s, BEAT_MATCH_TOLERANCE_S)
            scored = (rows >= 0) & (reference.kind[rows] != Beat.UNKNOWN)
            yield beats[scored], reference.kind[rows[scored]]
