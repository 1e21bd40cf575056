"""Patient adaptation: reclassify unlabeled beats from a clinician's labels.

The model's scores are the prior. A kernel logistic regression adds a correction, so a label affects only
beats of similar morphology and timing.
"""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np

from ecgwin.analysis.classification.activations import compute_gaussian_kernel, compute_log_softmax, compute_softmax
from ecgwin.analysis.classification.beat_classifier import OUTLINE_PARTS
from ecgwin.analysis.classification.beat_probabilities import select_beat_types
from ecgwin.analysis.models.layout import HIDDEN_SIZE
from ecgwin.core.array_types import FloatArray, IntArray, Mask
from ecgwin.core.labels import Beat
from ecgwin.core.results import FEATURE_COUNT, Beats
from ecgwin.dsp.rolling import shift_rows

_LANDMARK_COUNT = 64
_EXAMPLES_PER_KIND = 600
_ANCHORS_PER_KIND = 80
_ANCHOR_WEIGHTS = (3.0, 2.0)
"""Weight, in labels, of the model's own classification of each beat type, without and with confirmations.

Clinicians mostly label errors, so without anchors a few corrections would override correctly classified
neighbors. Labels that confirm the model show where a correction ends, so with them it can also reach farther.
"""
_KERNEL_VARIANCES = (0.04, 0.5)
_PRIOR_VARIANCES = (5.0, 50.0)
"""The prior variance of the correction, in squared log odds."""
_HALF_CONFIRMATION_COUNT = 40
"""With this many confirming labels, the three settings above are halfway between their values."""
_LABEL_SMOOTHING = 0.02
_BALANCE_EXPONENT = 0.3
"""Labels of a rare beat type weigh more, by this power of the ratio of the label counts."""
_HIDDEN_WEIGHT, _TIMING_WEIGHT, _WAVE_WEIGHTS = 0.35, 0.8, (0.2, 0.7, 0.4)
"""The hidden features are first scaled to a mean square norm of 1, so that these hold for any weights."""
_MIN_SCORE = -3.5
_MIN_SCORE_SHIFT = 0.05
_CONFIDENT_SCORE, _MAX_HARMLESS_SHIFT = -0.05, 1.0
"""A confident beat keeps its type under a smaller opposing shift, so it keeps its scores too."""
_ITERATION_COUNT = 80
_BLOCK_BEATS = 4096
_CANDIDATE_COUNT = 1000
_SCALE_SAMPLE_COUNT = 4000


def adapt_to_patient(beats: Beats, rows: IntArray, kinds: IntArray) -> Beats:
    """Return `beats` with `rows` labeled as `kinds` and the other beats reclassified."""
    if not len(rows):
        return beats
    kind, confidence, scores = beats.kind.copy(), beats.confidence.copy(), beats.scores.copy()
    has_scores = _has_model_scores(beats)
    is_example = has_scores[rows] & (kinds != Beat.UNKNOWN)
    if is_example.any():
        embedder = _BeatEmbedder(beats)
        landmarks, weights, variance = _fit_correction(
            beats, embedder, rows[is_example], kinds[is_example], np.flatnonzero(has_scores)
        )

        def classify_block(start: int) -> None:
            block = start + np.flatnonzero(has_scores[start : start + _BLOCK_BEATS])
            shift = weights.T @ compute_gaussian_kernel(landmarks, embedder(block), variance)
            opposition = shift.max(axis=0) - shift[kind[block], np.arange(len(block))]
            is_settled = (scores[block, kind[block]] > _CONFIDENT_SCORE) & (opposition < _MAX_HARMLESS_SHIFT)
            moved = np.flatnonzero(~is_settled & (np.abs(shift).max(axis=0) > _MIN_SCORE_SHIFT))
            block, shift = block[moved], shift[:, moved]
            # With a row for each type, sums over the types run many times faster.
            rescored = compute_log_softmax((shift + _compute_prior(beats, block).T.copy()).T)
            new_kinds, confidence[block] = select_beat_types(rescored)
            # Keep the rhythm-dependent type where the labels do not change the classification.
            changed = np.flatnonzero(new_kinds != kind[block])
            changed = changed[new_kinds[changed] != select_beat_types(beats.scores[block[changed]])[0]]
            kind[block[changed]], scores[block] = new_kinds[changed], rescored

        with ThreadPoolExecutor(2) as pool:
            list(pool.map(classify_block, range(0, len(beats), _BLOCK_BEATS)))
    kind[rows], confidence[rows] = kinds, 1
    return replace(beats, kind=kind, confidence=confidence, scores=scores)


def select_beat_to_label(beats: Beats, labeled_rows: IntArray) -> int | None:
    """Return the row of the unlabeled beat that represents the most uncertainty far from any label."""
    unlabeled = _has_model_scores(beats)
    unlabeled[labeled_rows] = False
    unlabeled_rows = np.flatnonzero(unlabeled)
    if not len(unlabeled_rows):
        return None
    # Sampling is proportional to error probability, so dense regions hold the most errors.
    error_probability = np.cumsum(_compute_error_probability(beats, unlabeled_rows), dtype=np.float64)
    sampled_rows = unlabeled_rows[
        np.searchsorted(
            error_probability, (np.arange(_CANDIDATE_COUNT) + 0.5) * error_probability[-1] / _CANDIDATE_COUNT
        )
    ]
    sampled_rows, sample_counts = np.unique(sampled_rows, return_counts=True)
    embedder = _BeatEmbedder(beats)
    points = embedder(sampled_rows)
    labeled_points = embedder(labeled_rows[-_CANDIDATE_COUNT:])
    novelty = 1.05 - compute_gaussian_kernel(points, labeled_points, _KERNEL_VARIANCES[0]).max(axis=1, initial=0)
    density = compute_gaussian_kernel(points, points, _KERNEL_VARIANCES[0]) ** 2 @ (sample_counts * novelty)
    return int(sampled_rows[np.argmax(density * novelty * _compute_error_probability(beats, sampled_rows))])


def _has_model_scores(beats: Beats) -> Mask:
    """Return a mask of model-scored beats.

    Added beats have all-zero scores, which log-probabilities cannot.
    """
    has_scores: Mask = (beats.scores[:, 0] != 0) | (beats.scores[:, 1] != 0)
    return has_scores


def _compute_error_probability(beats: Beats, rows: IntArray) -> FloatArray:
    """Return the probability that each beat's type is wrong, with less weight on conduction errors."""
    conducted = np.exp(beats.scores[rows, : Beat.APC].astype(np.float32)).sum(axis=1)
    origin_probability = np.where(beats.kind[rows] < Beat.APC, conducted, beats.confidence[rows])
    error_probability: FloatArray = np.maximum(
        0.9 * (1 - origin_probability) + 0.1 * (1 - beats.confidence[rows]), 1e-6
    )
    return error_probability


class _BeatEmbedder:
    """Embeds beats in a space of model features and RR timing."""

    def __init__(self, beats: Beats) -> None:
        self._features = beats.features
        hidden = beats.features[:: len(beats) // _SCALE_SAMPLE_COUNT + 1, :HIDDEN_SIZE].astype(np.float32)
        self._column_weights = np.ones(FEATURE_COUNT + 3, np.float32)
        self._column_weights[:HIDDEN_SIZE] = _HIDDEN_WEIGHT / (np.sqrt(np.vecdot(hidden, hidden).mean()) or 1)
        rr_s = np.diff(beats.time_s, prepend=beats.time_s[0] - 0.8)
        log_rr = np.log(np.clip(rr_s, 0.2, 3)).astype(np.float32)
        changes = [log_rr - shift_rows(log_rr, rows, log_rr[0]) for rows in (1, -1)]
        self._timing = _TIMING_WEIGHT * np.stack([log_rr, *changes], axis=1)
        self._wave_weights = np.zeros((FEATURE_COUNT - HIDDEN_SIZE,) * 2, np.float32)
        for weight, wave in zip(_WAVE_WEIGHTS, OUTLINE_PARTS, strict=True):
            # Subtract each wave's mean, so that the baseline has no effect.
            points = wave.stop - wave.start
            self._wave_weights[wave, wave] = weight * (np.eye(points) - 1 / points)

    def __call__(self, rows: IntArray) -> FloatArray:
        points = np.concatenate(
            [_convert_float16(self._features.take(rows, axis=0)), self._timing.take(rows, axis=0)], axis=1
        )
        points *= self._column_weights
        points[:, HIDDEN_SIZE:FEATURE_COUNT] = points[:, HIDDEN_SIZE:FEATURE_COUNT] @ self._wave_weights
        return points


def _convert_float16(values: FloatArray) -> FloatArray:
    """Return finite float16 `values` as float32, exactly, and several times faster than `astype`."""
    bits = values.astype(np.float16, copy=False).view(np.int16).astype(np.int32)
    # Align the exponent and the mantissa, clear the sign's extension, and correct the exponent's bias.
    bits <<= 13
    bits &= ~0x70000000
    converted = bits.view(np.float32)
    converted *= 2.0**112
    return converted


def _compute_prior(beats: Beats, rows: IntArray) -> FloatArray:
    # The floor lets a label override even a confident classification.
    return np.maximum(_convert_float16(beats.scores.take(rows, axis=0)), _MIN_SCORE)


def _sample_per_kind(kinds: IntArray, max_count: int) -> IntArray:
    """Return the indices of at most `max_count` evenly spaced beats of each kind."""
    groups = (np.flatnonzero(kinds == kind) for kind in np.flatnonzero(np.bincount(kinds)))
    return np.concatenate([group[:: -(-len(group) // max_count)] for group in groups])


def _fit_correction(
    beats: Beats, embedder: _BeatEmbedder, rows: IntArray, kinds: IntArray, has_scores: IntArray
) -> tuple[FloatArray, FloatArray, float]:
    """Return landmarks, their weights and the kernel's variance, by accelerated descent on a convex loss."""
    retained = _sample_per_kind(kinds, _EXAMPLES_PER_KIND)
    rows, kinds = rows[retained], kinds[retained]
    confirmation_count = np.sum(select_beat_types(beats.scores[rows])[0] == kinds)
    fraction = confirmation_count / (confirmation_count + _HALF_CONFIRMATION_COUNT)
    anchor_weight, variance, prior_variance = (
        float(np.interp(fraction, (0, 1), ends)) for ends in (_ANCHOR_WEIGHTS, _KERNEL_VARIANCES, _PRIOR_VARIANCES)
    )
    # Landmarks are densest where the model's error is largest.
    rows_by_error = rows[np.argsort(beats.scores[rows, kinds], kind="stable")]
    indices = np.arange(_LANDMARK_COUNT) + np.linspace(0, 1, _LANDMARK_COUNT) ** 4 * max(len(rows) - _LANDMARK_COUNT, 0)
    landmarks = embedder(rows_by_error[indices[: len(rows)].astype(int)])

    anchors = has_scores[_sample_per_kind(beats.kind[has_scores], _ANCHORS_PER_KIND)]
    examples = np.concatenate([rows, anchors])
    prior = _compute_prior(beats, examples)
    targets = compute_softmax(prior)
    targets[: len(rows)] = _LABEL_SMOOTHING * targets[: len(rows)] + (1 - _LABEL_SMOOTHING) * np.eye(len(Beat))[kinds]
    label_counts = np.bincount(kinds)
    label_weights = (label_counts.max() / label_counts[kinds]) ** _BALANCE_EXPONENT
    example_weights = np.append(label_weights, np.full(len(anchors), anchor_weight / _ANCHORS_PER_KIND))[:, None]
    similarity = compute_gaussian_kernel(embedder(examples), landmarks, variance).astype(np.float64)
    penalty = (compute_gaussian_kernel(landmarks, landmarks, variance) + 1e-3 * np.eye(len(landmarks))) / prior_variance
    preconditioner = np.linalg.inv(0.5 * similarity.T @ (example_weights * similarity) + penalty)
    weights = previous = np.zeros((len(landmarks), len(Beat)))
    for iteration in range(_ITERATION_COUNT):
        lookahead = weights + iteration / (iteration + 3) * (weights - previous)
        gradient = (
            similarity.T @ (example_weights * (compute_softmax(prior + similarity @ lookahead) - targets))
            + penalty @ lookahead
        )
        previous, weights = weights, lookahead - preconditioner @ gradient
    return landmarks, weights.astype(np.float32), variance
