"""From the networks' logits to a beat's type and confidence."""

import numpy as np

from ecgwin.analysis.classification.activations import compute_softmax
from ecgwin.analysis.classification.classifier_head import ClassifierHead
from ecgwin.analysis.models.layout import BUNDLE_CONDUCTION, ORIGIN, Origin
from ecgwin.core.array_types import FloatArray, IntArray
from ecgwin.core.labels import CONDUCTED_BEATS, Beat
from ecgwin.core.results import Beats

_CONDUCTED = len(CONDUCTED_BEATS)
_MIN_PROBABILITY = 1e-6
_MIN_ORIGIN_PROBABILITY = 0.36
_PRIOR = np.float32(0.6) * (np.arange(Origin.ARTIFACT) == Origin.APC)
"""Without it, validation patients lose more APCs than they gain false ones."""


def compute_artifact_probability(logits: FloatArray) -> FloatArray:
    return compute_softmax(logits[:, ORIGIN])[:, Origin.ARTIFACT]


def compute_beat_scores(logits: FloatArray) -> FloatArray:
    """Return the log-probability of each `Beat` code, given that this is a beat."""
    origin = compute_softmax(logits[:, : Origin.ARTIFACT] + _PRIOR)
    probabilities = np.zeros((len(logits), len(Beat)), np.float32)
    probabilities[:, :_CONDUCTED] = origin[:, [Origin.CONDUCTED]] * compute_softmax(logits[:, BUNDLE_CONDUCTION])
    probabilities[:, _CONDUCTED : Beat.UNKNOWN] = origin[:, Origin.APC :]
    scores: FloatArray = np.log(probabilities + _MIN_PROBABILITY)
    return scores


def build_classified_beats(
    time_s: FloatArray,
    scores: FloatArray,
    artifact_probability: FloatArray,
    features: FloatArray,
    head: ClassifierHead | None,
) -> Beats:
    """Return beats with their types, and no rhythm yet."""
    if head is not None:
        scores = head.adjust_scores(scores, features)
    kind, confidence = select_beat_types(scores)
    rhythm, atrial, av = np.zeros((3, len(kind)), np.uint8)
    return Beats(
        time_s, kind, rhythm, confidence * (1 - artifact_probability), scores.astype(np.float16), features, atrial, av
    )


def select_beat_types(scores: FloatArray) -> tuple[IntArray, FloatArray]:
    """Return each beat's type and its probability.

    The origin is selected first, so that uncertainty about bundle branch block cannot make a beat ectopic.
    """
    probabilities = compute_softmax(scores.astype(np.float32))
    origins = probabilities[:, _CONDUCTED - 1 :].copy("K")
    origins[:, 0] += probabilities[:, Beat.NORMAL] + probabilities[:, Beat.LBBB]
    origin = origins.argmax(axis=1)
    kind = np.where(origin == 0, probabilities[:, :_CONDUCTED].argmax(axis=1), origin + _CONDUCTED - 1)
    confidence = probabilities[np.arange(len(kind)), kind]
    return np.where(origins.max(axis=1) < _MIN_ORIGIN_PROBABILITY, Beat.UNKNOWN, kind).astype(np.uint8), confidence
