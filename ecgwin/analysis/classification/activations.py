"""Activation functions. Importing them from scipy.special takes longer than analyzing a strip."""

import numpy as np

from ecgwin.core.array_types import FloatArray


def compute_sigmoid(logits: FloatArray) -> FloatArray:
    probability: FloatArray = 0.5 + 0.5 * np.tanh(0.5 * logits)
    return probability


def compute_softmax(logits: FloatArray, axis: int = -1) -> FloatArray:
    odds = np.exp(logits - logits.max(axis=axis, keepdims=True))
    probabilities: FloatArray = odds / odds.sum(axis=axis, keepdims=True)
    return probabilities


def compute_log_softmax(logits: FloatArray) -> FloatArray:
    shifted = logits - logits.max(axis=-1, keepdims=True)
    normalized: FloatArray = shifted - np.log(np.exp(shifted).sum(axis=-1, keepdims=True))
    return normalized


def compute_gaussian_kernel(points: FloatArray, others: FloatArray, variance: float) -> FloatArray:
    """Return the Gaussian similarity, from 0 to 1, of each row of `points` to each row of `others`."""
    similarity: FloatArray = (points / np.float32(variance)) @ others.T
    similarity -= np.vecdot(points, points)[:, None] / np.float32(2 * variance)
    similarity -= np.vecdot(others, others) / np.float32(2 * variance)
    # Smaller results would be subnormal numbers, which are very slow.
    np.exp(np.clip(similarity, -30, 0, out=similarity), out=similarity)
    return similarity
