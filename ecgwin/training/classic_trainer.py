"""Train the classic networks on beats from many patients."""

from dataclasses import dataclass

import numpy as np

from ecgwin.analysis.classic.chain import UNKNOWN
from ecgwin.analysis.classic.network import ClassicNetwork
from ecgwin.core.array_types import FloatArray, IntArray, Mask
from ecgwin.core.labels import PAPER_CLASSES
from ecgwin.dsp.beat_windows import WINDOW_SAMPLES
from ecgwin.training.augmentation import Augmenter
from ecgwin.training.backprop import Backprop, TrainingSettings
from ecgwin.training.comparison import map_labels_to_classes
from ecgwin.training.examples import CONDUCTED, Examples, LabelSource, StringArray, assign_group_ids, sample_rows

BATCH_SIZE = 128
WHITENING_BEATS = 4000
REGULARIZATION = 1.3
"""Strength of the regularization toward the active model. It decreases with the patient count."""
REHEARSAL_EVIDENCE = 200
"""Evidence assigned to the previous network for each class: about ten patients' recordings."""
# Sampling weight of each class, between its prevalence and a uniform weight.
CLASS_WEIGHTS = {
    "sinus": 6, "sinus_brady": 0.7, "sinus_tachy": 0.4, "sinus_arrhythmia": 0.3, "afib": 2, "aflutter": 0.5,
    "lbbb": 2, "rbbb": 1.6, "paced": 1.8, "apc": 1.3, "vt": 1.1, "pvc": 0.4, CONDUCTED: 0.3, UNKNOWN: 0.2,
}  # fmt: skip
# A custom class outweighs the abnormal class that it splits from, whose rehearsal beats compete with it.
CUSTOM_CLASS_WEIGHT, DEFAULT_CLASS_WEIGHT = 2.5, 0.03
FULL_EVIDENCE = 20
FRESH_EVIDENCE_EXPONENT, REFINED_EVIDENCE_EXPONENT = 0.25, 0.5
"""A patient's evidence for a class is this power of its beat count. From random weights, patients matter more."""
SIMILARITY_THRESHOLD = 0.9
_NEVER_CONDUCTED = ("vt", "apc", "paced", "pvc", "fusion", "escape")


def build_targets(labels: StringArray, class_names: tuple[str, ...]) -> tuple[FloatArray, Mask]:
    """Return the target outputs, and a mask of those that each label determines.

    A beat outside `class_names`, such as an isolated PVC, has all-zero targets, which decode to `unknown`.
    """
    names = np.array(class_names, object)
    target_mask = (labels != CONDUCTED)[:, None] | np.isin(names, _NEVER_CONDUCTED)
    return (map_labels_to_classes(labels, class_names)[:, None] == names).astype(np.float32), target_mask


@dataclass(frozen=True)
class ClassicPlan:
    class_names: tuple[str, ...]
    settings: TrainingSettings
    start: ClassicNetwork | None = None


class ClassicTrainer:
    """Trains one network on the examples in `train_mask`, with a new random batch per iteration."""

    def __init__(self, examples: Examples, train_mask: Mask, plan: ClassicPlan) -> None:
        self._settings = plan.settings
        self._rng = np.random.default_rng(plan.settings.seed)
        self._inputs, self._kinds = examples.inputs, assign_group_ids(examples.labels)
        if plan.start:
            added = [name for name in plan.class_names if name not in plan.start.class_names]
            train_mask = train_mask & ~_find_outdated_rehearsals(
                examples, examples[train_mask & np.isin(examples.labels, added)]
            )
        self._cumulative_weights = np.cumsum(_compute_sampling_weights(examples, train_mask, plan.class_names))
        self._targets, self._target_mask = build_targets(examples.labels, plan.class_names)
        self._backprop = Backprop(plan.class_names, plan.settings, self._rng)
        self._augmenter = None if plan.settings.plain else Augmenter(self._rng)
        self._iteration = 0
        if plan.start:
            labeled_patients = set(examples.patients[train_mask & (examples.label_source == LabelSource.MANUAL)])
            parents = [_find_parent_output(plan.start, name, examples, train_mask) for name in plan.class_names]
            self._backprop.initialize_from(plan.start, REGULARIZATION / (len(labeled_patients) + 1), parents)
        if self._augmenter:
            self._backprop.fit_whitening(self._prepare_inputs(self._sample_batch(WHITENING_BEATS)))

    def run_iterations(self, iterations: int) -> None:
        for _ in range(iterations):
            rows = self._sample_batch(BATCH_SIZE)
            rate_scale = 1 - self._iteration / self._settings.iterations if self._augmenter else 1
            weights = self._target_mask[rows] / np.float32(BATCH_SIZE)
            self._backprop.update_weights(self._prepare_inputs(rows), self._targets[rows], weights, rate_scale)
            self._iteration += 1

    def build_model(self) -> ClassicNetwork:
        return self._backprop.build_network()

    def _sample_batch(self, count: int) -> IntArray:
        return sample_rows(self._rng, self._cumulative_weights, count)

    def _prepare_inputs(self, rows: IntArray) -> FloatArray:
        windows = self._inputs[rows].astype(np.float32)
        return self._augmenter.augment_windows(windows, self._kinds[rows]) if self._augmenter else windows


def _find_parent_output(network: ClassicNetwork, name: str, examples: Examples, train_mask: Mask) -> int:
    """Return the index of a class's output in `network` or, for a new class, the most active output."""
    if name in network.class_names:
        return network.class_names.index(name)
    inputs = examples.inputs[train_mask & (examples.labels == name)].astype(np.float32)
    return int(network.compute_outputs(inputs).sum(axis=0).argmax())


def _find_outdated_rehearsals(examples: Examples, new_class_examples: Examples) -> Mask:
    """Return a mask of rehearsal beats that resemble a new class, and so carry an obsolete label."""
    outdated: Mask = examples.label_source == LabelSource.REHEARSAL
    patient = assign_group_ids(new_class_examples.labels, new_class_examples.patients)
    typical = [np.median(new_class_examples.inputs[patient == group_id], axis=0) for group_id in np.unique(patient)]
    similarity = (
        _normalize_rows(examples.inputs[outdated]) @ _normalize_rows(np.reshape(typical, (-1, WINDOW_SAMPLES))).T
    )
    outdated[outdated] = (similarity > SIMILARITY_THRESHOLD).any(axis=1)
    return outdated


def _normalize_rows(windows: FloatArray) -> FloatArray:
    centered = windows - windows.mean(axis=1, keepdims=True, dtype=np.float32)
    unit: FloatArray = centered / np.linalg.norm(centered, axis=1, keepdims=True)
    return unit


def _compute_sampling_weights(examples: Examples, train_mask: Mask, class_names: tuple[str, ...]) -> FloatArray:
    """Return sampling weights under which neither a long recording nor a common class dominates.

    Rehearsal examples fill the classes that have few patients.
    """
    rehearsed = examples.label_source == LabelSource.REHEARSAL
    group = assign_group_ids(examples.labels, examples.patients, examples.label_source >= LabelSource.AUTOMATIC)
    exponent = REFINED_EVIDENCE_EXPONENT if rehearsed.any() else FRESH_EVIDENCE_EXPONENT
    weights: FloatArray = train_mask * ~rehearsed * np.bincount(group)[group] ** (exponent - 1)
    for label in set(examples.labels):
        rows = examples.labels == label
        is_custom = label in class_names and label not in PAPER_CLASSES
        class_weight = CUSTOM_CLASS_WEIGHT if is_custom else CLASS_WEIGHTS.get(label, DEFAULT_CLASS_WEIGHT)
        evidence, rehearsal_rows = weights[rows].sum(), rows & rehearsed & train_mask
        if rehearsal_rows.any():
            weights[rehearsal_rows] = REHEARSAL_EVIDENCE / rehearsal_rows.sum()
            evidence += REHEARSAL_EVIDENCE
        weights[rows] *= class_weight / max(evidence, 1 if is_custom else FULL_EVIDENCE)
    weights /= weights.sum()
    return weights
