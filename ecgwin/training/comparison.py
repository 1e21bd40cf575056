"""Compare a new model with the active one on held-out patients."""

import numpy as np

from ecgwin.analysis.classic.chain import UNKNOWN
from ecgwin.core.array_types import FloatArray, Mask
from ecgwin.core.labels import PAPER_CLASSES
from ecgwin.services.model_comparison import ModelComparison
from ecgwin.training.examples import CONDUCTED, Examples, LabelSource, StringArray

MIN_PATIENTS = 3
MIN_BEATS = 20
MAX_CLASS_LOSS, MAX_PATIENT_LOSS, MAX_UNCORRECTED_LOSS = 0.05, 0.05, 0.02
"""Accuracy decreases above which the comparison warns."""


def map_labels_to_classes(labels: StringArray, class_names: tuple[str, ...]) -> StringArray:
    """Return the expected prediction for each label; `unknown` for one outside `class_names`."""
    if "sinus_tachy" not in class_names:
        labels = np.where(labels == "sinus_tachy", "sinus", labels)
    known = set(class_names)
    return np.array([label if label in known else UNKNOWN for label in labels], object)


def has_ground_truth(examples: Examples) -> Mask:
    """Return a mask of the examples with a complete manual label."""
    mask: Mask = (examples.label_source == LabelSource.MANUAL) & (examples.labels != CONDUCTED)
    return mask


def compare_models(
    examples: Examples, class_names: tuple[str, ...], old: StringArray, new: StringArray, tested: Mask
) -> ModelComparison:
    """Compare two models' predictions. `tested` marks the examples of held-out patients."""
    names = tuple(dict.fromkeys((*class_names, *sorted(set(old)), UNKNOWN)))
    truth, manual = map_labels_to_classes(examples.labels, class_names), has_ground_truth(examples) & tested
    weight = examples.weight
    gain = ((new == truth).astype(float) - (old == truth)) * weight

    def build_confusion(predictions: StringArray) -> FloatArray:
        matrix = np.zeros((len(names), len(names)))
        cells = tuple([names.index(name) for name in column[manual]] for column in (truth, predictions))
        np.add.at(matrix, cells, weight[manual])
        return matrix

    def compute_loss(rows: Mask) -> float:
        return float(-gain[rows].sum() / weight[rows].sum()) if weight[rows].sum() >= MIN_BEATS else 0.0

    patients = set(examples.patients[manual])
    warnings = []
    if len(patients) < MIN_PATIENTS:
        warnings.append(f"Labels from fewer than {MIN_PATIENTS} patients can't show how it classifies others.")
    elif weight[manual].sum() < MIN_BEATS:
        warnings.append(f"Fewer than {MIN_BEATS} labeled beats can't show that it is better.")
    if manual.any() and gain[manual].sum() <= 0:
        warnings.append("It is no better than the model in use on held-out patients.")
    evidence_warning_count = len(warnings)
    if regressed_classes := [name for name in names if compute_loss(manual & (truth == name)) > MAX_CLASS_LOSS]:
        warnings.append(f"It misses more beats of {_format_class_names(regressed_classes)}.")
    if regressed_count := _count_regressed_patients(examples.patients[manual], gain[manual], weight[manual]):
        warnings.append(f"It is worse on {regressed_count} of the {len(patients)} patients.")
    uncorrected = tested & (examples.label_source == LabelSource.AUTOMATIC) & (examples.labels != CONDUCTED)
    if (lost := compute_loss(uncorrected)) > MAX_UNCORRECTED_LOSS:
        warnings.append(f"It departs from the current analysis in {lost:.0%} more of the beats that nobody corrected.")
    elif regressed_count := _count_regressed_patients(
        examples.patients[uncorrected], gain[uncorrected], weight[uncorrected]
    ):
        warnings.append(f"It changes many beats that nobody corrected, in {regressed_count} of the patients.")
    has_regression = len(warnings) > evidence_warning_count or bool(gain[manual].sum() < 0)
    counts = examples.count_by_class()
    if single_patient_classes := [
        name for name in class_names if name in counts and counts[name][1] == 1 < len(patients)
    ]:
        warnings.append(
            f"Only one patient shows {_format_class_names(single_patient_classes)}, so validation cannot test that."
        )
    # A classifier head is a small correction, but a whole network can forget absent classes.
    if class_names[: len(PAPER_CLASSES)] == PAPER_CLASSES and manual.any():
        present = set(truth[manual])
        if absent := [name for name in class_names if name not in present and not name.startswith("sinus_")]:
            warnings.append(f"No labeled beat shows how it now classifies {_format_class_names(absent)}.")
    return ModelComparison(
        names, build_confusion(old), build_confusion(new), len(patients), tuple(warnings), has_regression
    )


def _format_class_names(names: list[str]) -> str:
    return ", ".join("no class" if name == UNKNOWN else f"`{name}`" for name in names)


def _count_regressed_patients(patients: StringArray, gain: FloatArray, weight: FloatArray) -> int:
    _, patient = np.unique(patients.astype(str), return_inverse=True)
    beats = np.bincount(patient, weight)
    return int(np.sum((beats >= MIN_BEATS) & (np.bincount(patient, gain) < -MAX_PATIENT_LOSS * beats)))
