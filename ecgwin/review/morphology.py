"""Cluster beat waveforms by morphology."""

from collections.abc import Sequence

import numpy as np

from ecgwin.core.array_types import FloatArray, IntArray
from ecgwin.review.waveforms import BLOCK_BEATS, PackedWaveforms

COMPARED_POINTS = slice(8, 48)
"""The QRS and the start of the ST segment. Beyond them, neighboring beats and the rate change the shape."""
SEED_SIMILARITY = 0.93
"""Minimum similarity to seed a cluster; 1 is identical shape and amplitude."""
JOIN_SIMILARITY = 0.87
"""Minimum similarity to join a cluster."""
SPLIT_SIMILARITY = 0.5
"""Below this, two morphologies in a secondary lead divide a cluster. It is low, because that lead may be noisy."""
MIN_CLUSTER_SIZE = 3
MAX_CLUSTERS = 45
ROUND_COUNT, SAMPLE_SIZE = 3, 1200
UNCLUSTERED = -1
"""Cluster ID of the beats that match no cluster."""


def cluster_waveforms(waveforms_by_lead: Sequence[PackedWaveforms]) -> IntArray:
    """Return each beat's cluster ID, or `UNCLUSTERED`.

    The first lead forms the clusters. Each other lead splits off the beats that are unlike most of their cluster.
    """
    groups = _cluster_lead(waveforms_by_lead[0])[0]
    for waveforms in waveforms_by_lead[1:]:
        shapes, centers = _cluster_lead(waveforms)
        rows = np.flatnonzero((groups != UNCLUSTERED) & (shapes != UNCLUSTERED))
        if not len(rows):
            continue
        group_count, pairs = int(groups.max()) + 1, groups[rows] * len(centers) + shapes[rows]
        sizes = np.bincount(pairs, minlength=group_count * len(centers)).reshape(group_count, -1)
        is_unlike = _compute_similarity(centers[sizes.argmax(axis=1)], centers) < SPLIT_SIMILARITY
        is_unlike &= (sizes * is_unlike).sum(axis=1, keepdims=True) >= MIN_CLUSTER_SIZE
        groups[rows[is_unlike.ravel()[pairs]]] += group_count
    return groups


def compute_principal_component(waveforms: FloatArray) -> FloatArray:
    """Return the direction in which the rows of `waveforms` vary most."""
    centered = waveforms - waveforms.mean(axis=0)
    return np.asarray(np.linalg.eigh(centered.T @ centered).eigenvectors[:, -1])


def measure_distances(waveforms: FloatArray, reference: FloatArray) -> FloatArray:
    """Return the distance of each beat's compared points from `reference`. Shape: (beats, leads, points)."""
    return np.asarray(np.linalg.norm(_extract_compared_points(waveforms - reference), axis=(1, 2)))


def split_two_means(values: FloatArray) -> IntArray:
    """Return 0 for each value in the lower of two clusters, and 1 for the others."""
    second = values > values.mean()
    for _ in range(20):
        if second.all() or not second.any():
            break
        second = values > (values[second].mean() + values[~second].mean()) / 2
    return np.asarray(second, np.uint8)


def _cluster_lead(waveforms: PackedWaveforms) -> tuple[IntArray, FloatArray]:
    """Return each beat's cluster ID, or `UNCLUSTERED`, and the clusters' centers.

    Clusters are seeded at the density peaks of a sample. Each later round samples only unassigned beats,
    which finds a morphology that occurs ten times in a million.
    """
    groups = np.full(len(waveforms), UNCLUSTERED, np.int32)
    centers = np.empty((0, COMPARED_POINTS.stop - COMPARED_POINTS.start), np.float32)
    remaining = np.arange(len(waveforms))
    for rounds_left in range(ROUND_COUNT, 0, -1):
        sample = np.random.default_rng(0).choice(remaining, min(SAMPLE_SIZE, len(remaining)), replace=False)
        new_centers = _find_cluster_centers(
            _extract_compared_points(waveforms[sample]), (MAX_CLUSTERS - len(centers)) // rounds_left
        )
        if not len(new_centers):
            break
        for start in range(0, len(remaining), BLOCK_BEATS):
            rows = remaining[start : start + BLOCK_BEATS]
            similarity = _compute_similarity(_extract_compared_points(waveforms[rows]), new_centers)
            best = similarity.argmax(axis=1)
            joins = similarity[np.arange(len(rows)), best] >= JOIN_SIMILARITY
            groups[rows[joins]] = len(centers) + best[joins]
        centers = np.concatenate([centers, new_centers])
        remaining = remaining[groups[remaining] == UNCLUSTERED]
    return groups, centers


def _extract_compared_points(waveforms: FloatArray) -> FloatArray:
    part = waveforms[..., COMPARED_POINTS]
    centered: FloatArray = part - part.mean(axis=-1, keepdims=True)
    return centered


def _compute_similarity(first: FloatArray, second: FloatArray) -> FloatArray:
    """Return a correlation-like similarity that also penalizes amplitude differences."""
    energy = np.einsum("ij,ij->i", first, first)[:, None] + np.einsum("ij,ij->i", second, second)
    similarity: FloatArray = 2 * (first @ second.T) / (energy + 1e-12)
    return similarity


def _find_cluster_centers(sample: FloatArray, max_count: int) -> FloatArray:
    similar = _compute_similarity(sample, sample) >= SEED_SIMILARITY
    unassigned = np.ones(len(sample), bool)
    centers: list[FloatArray] = []
    while len(centers) < max_count and unassigned.any():
        neighbors = np.count_nonzero(similar & unassigned, axis=1) * unassigned
        if neighbors.max() < MIN_CLUSTER_SIZE:
            break
        centers.append(sample[similar[neighbors.argmax()] & unassigned].mean(axis=0))
        unassigned &= _compute_similarity(sample, centers[-1][None])[:, 0] < SEED_SIMILARITY
    return np.array(centers, np.float32)
