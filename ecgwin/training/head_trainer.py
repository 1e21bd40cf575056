"""Retrain the classifier head, a linear correction to the model's beat scores and rhythm logits."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from ecgwin.analysis.classification.activations import compute_softmax
from ecgwin.analysis.classification.beat_probabilities import select_beat_types
from ecgwin.analysis.classification.classifier_head import ClassifierHead
from ecgwin.analysis.classification.rhythm_decoding import compute_rhythm_probabilities
from ecgwin.core.array_types import FloatArray, Mask
from ecgwin.core.labels import AtrialRhythm, AvConduction, Beat
from ecgwin.core.results import FEATURE_COUNT, infer_atrial_and_av
from ecgwin.training.backprop import TrainingSettings
from ecgwin.training.examples import Examples, LabelSource, StringArray, assign_group_ids, sample_rows
from ecgwin.training.head_examples import (
    ATRIAL_RHYTHMS,
    BEAT_NAMES,
    FEATURES,
    HEAD_RHYTHMS,
    RHYTHM_LOGITS,
    RHYTHM_NAMES,
    SCORES,
    is_rhythm_example,
)

BATCH_SIZE = 128
REGULARIZATION = 8.0
"""Strength of the regularization toward the active model, relative to one labeled beat."""
DAMPING = 0.1
STEP_SIZE = 0.1
HEAD_CLASSES = (*BEAT_NAMES[:-1], *RHYTHM_NAMES, BEAT_NAMES[-1])
BUNDLED_HEAD = ClassifierHead(
    "shipped", np.zeros((FEATURE_COUNT, len(Beat)), np.float32), np.zeros(len(Beat), np.float32)
)
_ATRIAL, _AV = infer_atrial_and_av(np.zeros(len(HEAD_RHYTHMS), np.uint8), np.array(HEAD_RHYTHMS))
_TARGETS = {
    **dict(zip(BEAT_NAMES, np.eye(len(Beat)), strict=True)),
    **dict(
        zip(
            RHYTHM_NAMES, np.hstack([np.eye(len(ATRIAL_RHYTHMS))[_ATRIAL], np.eye(len(AvConduction))[_AV]]), strict=True
        )
    ),
}


def predict_head_labels(head: ClassifierHead, examples: Examples) -> StringArray:
    """Return a beat type or a rhythm, whichever each example is labeled with. Rhythms are not smoothed over beats."""
    inputs = examples.inputs
    kind, _ = select_beat_types(head.adjust_scores(inputs[:, SCORES], inputs[:, FEATURES]))
    probabilities = compute_rhythm_probabilities(
        head.adjust_rhythm_logits(inputs[:, RHYTHM_LOGITS], inputs[:, FEATURES])
    )
    atrial, av = (part.argmax(axis=1) for part in np.hsplit(probabilities, [len(ATRIAL_RHYTHMS)]))
    is_blocked = (av != AvConduction.NORMAL) & ~np.isin(atrial, (AtrialRhythm.AFIB, AtrialRhythm.AFLUTTER))
    rhythms = np.array(RHYTHM_NAMES, object)[np.where(is_blocked, len(ATRIAL_RHYTHMS) + av - 1, atrial)]
    labels: StringArray = np.where(is_rhythm_example(examples), rhythms, np.array(BEAT_NAMES, object)[kind])
    return labels


class HeadTrainer:
    """Trains the corrections of the beat scores and of the rhythm logits independently."""

    def __init__(self, examples: Examples, train_mask: Mask, settings: TrainingSettings, start: ClassifierHead) -> None:
        self._start, is_rhythm = start, is_rhythm_example(examples)
        beats, rhythms = examples[train_mask & ~is_rhythm], examples[train_mask & is_rhythm]
        scores = start.adjust_scores(beats.inputs[:, SCORES], beats.inputs[:, FEATURES])
        logits = start.adjust_rhythm_logits(rhythms.inputs[:, RHYTHM_LOGITS], rhythms.inputs[:, FEATURES])
        self._trainers = (
            _CorrectionTrainer(beats, scores, compute_softmax, settings),
            _CorrectionTrainer(rhythms, logits, compute_rhythm_probabilities, settings),
        )

    def run_iterations(self, iterations: int) -> None:
        for trainer in self._trainers:
            trainer.run_iterations(iterations)

    def build_model(self) -> ClassifierHead:
        start, (beat_delta, rhythm_delta) = self._start, (trainer.get_delta() for trainer in self._trainers)
        return replace(
            start,
            name="new",
            weights=start.weights + beat_delta[:-1],
            bias=start.bias + beat_delta[-1],
            rhythm_weights=start.rhythm_weights + rhythm_delta[:-1],
            rhythm_bias=start.rhythm_bias + rhythm_delta[-1],
        )


class _CorrectionTrainer:
    """Gradient descent with momentum on the cross-entropy.

    Uncorrected beats have the initial probabilities as targets. Clinicians mostly label errors, and training on
    those alone would bias the head.
    """

    def __init__(
        self,
        examples: Examples,
        logits: FloatArray,
        compute_probabilities: Callable[[FloatArray], FloatArray],
        settings: TrainingSettings,
    ) -> None:
        self._settings, self._logits, self._compute_probabilities = settings, logits, compute_probabilities
        self._delta = np.zeros((FEATURE_COUNT + 1, logits.shape[1]), np.float32)
        self._velocity, self._iteration, self._scale = np.zeros_like(self._delta), 0, 1.0
        is_labeled = examples.label_source != LabelSource.AUTOMATIC
        self._has_labels = bool(is_labeled.any())
        if not self._has_labels:
            return
        self._rng = np.random.default_rng(settings.seed)
        self._targets = compute_probabilities(logits)
        self._targets[is_labeled] = [_TARGETS[label] for label in examples.labels[is_labeled]]
        # A patient's beats are highly correlated, so they count as the square root of their number.
        group = assign_group_ids(examples.patients, examples.label_source)
        weights = examples.weight / np.sqrt(np.bincount(group, examples.weight))[group]
        self._cumulative_weights, self._regularization = np.cumsum(weights), np.float32(REGULARIZATION / weights.sum())
        self._features = np.column_stack([examples.inputs[:, FEATURES], np.ones(len(examples))]).astype(np.float32)
        self._scale = float(np.sqrt(np.mean(self._features**2)))
        self._features /= self._scale
        moments = self._features.T @ self._features / len(examples)
        damping = (DAMPING + self._regularization) * np.eye(len(moments))
        self._whitening = np.linalg.inv(moments + damping).astype(np.float32)

    def run_iterations(self, iterations: int) -> None:
        for _ in range(iterations * self._has_labels):
            rows = sample_rows(self._rng, self._cumulative_weights, BATCH_SIZE)
            features = self._features[rows]
            error = self._targets[rows] - self._compute_probabilities(self._logits[rows] + features @ self._delta)
            gradient = self._whitening @ (features.T @ error / BATCH_SIZE - self._regularization * self._delta)
            rate = STEP_SIZE * self._settings.rate * (1 - self._iteration / self._settings.iterations)
            self._velocity = rate * gradient + self._settings.momentum * self._velocity
            self._delta += self._velocity
            self._iteration += 1

    def get_delta(self) -> FloatArray:
        """Return the change of the weights, with that of the bias in the last row."""
        return self._delta / self._scale
