"""The retrainable classifier head."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from ecgwin.analysis.classification.activations import compute_log_softmax
from ecgwin.analysis.models.layout import ATRIAL_RHYTHM, AV_CONDUCTION
from ecgwin.core.array_types import FloatArray
from ecgwin.core.results import FEATURE_COUNT

RHYTHM_LOGIT_COUNT = AV_CONDUCTION.stop - ATRIAL_RHYTHM.start


@dataclass(frozen=True)
class HeadRecipe:
    """What is needed to train a head again on the features of later weights."""

    sources: tuple[int | Path, ...]
    """IDs of stored recordings, and paths of annotated records or databases."""
    settings: dict[str, float]


@dataclass(frozen=True, eq=False)
class ClassifierHead:
    """A linear correction to the model's beat scores and rhythm logits. All-zero parameters leave them unchanged."""

    name: str
    weights: FloatArray
    """Features by `Beat` codes."""
    bias: FloatArray
    rhythm_weights: FloatArray = field(
        default_factory=lambda: np.zeros((FEATURE_COUNT, RHYTHM_LOGIT_COUNT), np.float32)
    )
    rhythm_bias: FloatArray = field(default_factory=lambda: np.zeros(RHYTHM_LOGIT_COUNT, np.float32))
    base_model: str | None = None
    """The name of the weights whose features it takes. None until it is saved, which means the current ones."""
    recipe: HeadRecipe | None = None

    def adjust_scores(self, scores: FloatArray, features: FloatArray) -> FloatArray:
        """Return corrected log-probabilities."""
        return compute_log_softmax(_add_correction(scores, features, self.weights, self.bias))

    def adjust_rhythm_logits(self, logits: FloatArray, features: FloatArray) -> FloatArray:
        return _add_correction(logits, features, self.rhythm_weights, self.rhythm_bias)


def _add_correction(logits: FloatArray, features: FloatArray, weights: FloatArray, bias: FloatArray) -> FloatArray:
    # Unlike BLAS, einsum gives the same result for any batch size.
    corrected: FloatArray = (
        logits.astype(np.float32) + np.einsum("bf,fk->bk", features.astype(np.float32), weights) + bias
    )
    return corrected
