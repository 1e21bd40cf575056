"""Calibration of beat confidence: `python -m benchmarks.confidence CORPUS`."""

import sys
from itertools import pairwise
from pathlib import Path

import numpy as np

from benchmarks.reference import iter_matched_beats

BIN_EDGES = (0, 0.5, 0.7, 0.9, 0.99, 1)


def main(corpus: Path) -> None:
    # Only mitdb labels bundle branch blocks, so only there is the whole type known.
    records = [(beats.confidence, beats.kind == truth) for beats, truth in iter_matched_beats(corpus, "mitdb")]
    confidence, correct = map(np.concatenate, zip(*records, strict=True))
    for low, high in pairwise(BIN_EDGES):
        rows = (confidence > low) & (confidence <= high)
        predicted, observed = confidence[rows].mean(), correct[rows].mean()
        print(f"{low} to {high}: {rows.sum():,} beats, {predicted:.1%} stated, {observed:.1%} right")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
