"""Classify conduction from the median beats of all leads: normal, bundle branch block, paced or pre-excited.

A median beat has twice the beat network's sampling rate, so it shows slurs and pacing spikes that single beats hide.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from ecgwin.analysis.classification.activations import compute_gaussian_kernel, compute_log_softmax, compute_sigmoid
from ecgwin.analysis.classification.beat_classifier import OUTLINE_QRS
from ecgwin.analysis.delineation.fiducial_points import (
    SAMPLES_BEFORE,
    MedianBeat,
    compute_median_beats,
    measure_qrs_amplitudes,
    select_clean_medians,
    select_stable_rows,
)
from ecgwin.analysis.models.layout import HIDDEN_SIZE
from ecgwin.analysis.models.networks import load_network
from ecgwin.analysis.preprocessing import compress_amplitude
from ecgwin.core.array_types import FloatArray, IntArray
from ecgwin.core.labels import CONDUCTED_BEATS, Beat
from ecgwin.core.lead_names import STANDARD_LEAD_NAMES, normalize_lead_name
from ecgwin.core.recording import Lead

DOMINANT_KINDS = (*CONDUCTED_BEATS, Beat.PACED)
UNKNOWN_LEAD_INDEX = len(STANDARD_LEAD_NAMES)
_INPUT_WINDOW = slice(SAMPLES_BEFORE - 72, SAMPLES_BEFORE + 104)
_QRS_FEATURES = slice(HIDDEN_SIZE + OUTLINE_QRS.start, HIDDEN_SIZE + OUTLINE_QRS.stop)
_QRS_VARIANCE = 0.15
_MIN_SIMILARITY = 0.5
_MAX_MEDOID_CANDIDATES = 256
_MIN_SECOND_COUNT, _MIN_SECOND_FRACTION = 4, 0.1
"""Minimum size of the second morphology, in beats and as a fraction of the eligible beats."""
_BLEND_WEIGHTS = (0.45, 0.5, 0.7, 0.8, 0.9)
"""Weight of this classifier against the beat network, by the number of leads with a standard name."""


class ConductionResult(NamedTuple):
    log_probabilities: FloatArray
    """One for each of `DOMINANT_KINDS`."""
    preexcitation_probability: float


def get_lead_index(lead_name: str) -> int:
    name = normalize_lead_name(lead_name)
    return STANDARD_LEAD_NAMES.index(name) if name in STANDARD_LEAD_NAMES else UNKNOWN_LEAD_INDEX


def build_conduction_inputs(samples: FloatArray, curvature: FloatArray) -> FloatArray:
    """Return the network inputs for the fields of median beats, with shape (leads, channels, 1, samples)."""
    channels = np.stack([10 * (samples - samples.mean(axis=1, keepdims=True)), 80 * np.gradient(samples, axis=1)], 1)
    channels = np.concatenate([channels, 40 * curvature[:, None]], axis=1, dtype=np.float32)[:, :, None, _INPUT_WINDOW]
    return compress_amplitude(channels / measure_qrs_amplitudes(samples)[:, None, None, None]).astype(np.float32)


def classify_conduction(medians: Sequence[MedianBeat]) -> ConductionResult:
    """Classify one or more simultaneous median beats."""
    inputs = build_conduction_inputs(
        np.stack([median.samples for median in medians]), np.stack([median.curvature for median in medians])
    )
    lead_indices = np.array([get_lead_index(median.lead_name) for median in medians], np.int64)
    (logits,) = load_network("conduction")(inputs, lead_indices)
    return ConductionResult(compute_log_softmax(logits[:-1]), float(compute_sigmoid(logits[-1])))


def apply_conduction_classifier(
    leads: Sequence[Lead], time_s: FloatArray, scores: FloatArray, features: FloatArray
) -> None:
    """Blend each frequent morphology's conduction class into the `scores` of its beats, in place.

    The total probability of `DOMINANT_KINDS` does not change.
    """
    dominant_scores = scores[:, DOMINANT_KINDS]
    probability = np.exp(dominant_scores).sum(axis=1)
    qrs = features[:, _QRS_FEATURES].astype(np.float32)
    qrs -= qrs.mean(axis=1, keepdims=True)
    weights, targets = np.zeros(len(scores), np.float32), np.zeros_like(dominant_scores)
    best_similarity = np.zeros(len(scores), np.float32)
    for rows in _find_morphologies(time_s, qrs, probability):
        if medians := select_clean_medians(compute_median_beats(leads, time_s[rows])):
            named_count = len({get_lead_index(median.lead_name) for median in medians} - {UNKNOWN_LEAD_INDEX})
            similarity = _compute_similarity(qrs, np.median(qrs[rows], axis=0))
            nearest = similarity > best_similarity
            best_similarity[nearest], targets[nearest] = similarity[nearest], classify_conduction(medians)[0]
            weight = _BLEND_WEIGHTS[min(named_count, len(_BLEND_WEIGHTS) - 1)]
            weights[nearest] = weight * np.minimum(similarity[nearest] / _MIN_SIMILARITY, 1)
    blended = compute_log_softmax(dominant_scores + weights[:, None] * (targets - dominant_scores))
    scores[:, DOMINANT_KINDS] = blended + np.log(probability + 1e-30)[:, None]


def _find_morphologies(time_s: FloatArray, qrs: FloatArray, probability: FloatArray) -> Iterator[IntArray]:
    """Yield representative rows of the most frequent QRS morphology, and of a second one if it is frequent."""
    remaining = probability > 0.5
    second_count = max(_MIN_SECOND_COUNT, _MIN_SECOND_FRACTION * remaining.sum())
    for min_count in (1, second_count):
        if (count := remaining.sum()) < min_count:
            return
        candidates = qrs[np.flatnonzero(remaining)[:: count // _MAX_MEDOID_CANDIDATES + 1]]
        medoid = candidates[compute_gaussian_kernel(candidates, candidates, _QRS_VARIANCE).sum(axis=1).argmax()]
        members = remaining & (_compute_similarity(qrs, medoid) > _MIN_SIMILARITY)
        if members.sum() >= min_count:
            yield select_stable_rows(time_s, members, probability)
        remaining &= ~members


def _compute_similarity(qrs: FloatArray, template: FloatArray) -> FloatArray:
    return compute_gaussian_kernel(qrs, template[None], _QRS_VARIANCE)[:, 0]
