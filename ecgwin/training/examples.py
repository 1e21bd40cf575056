"""Labeled beats as training examples."""

from dataclasses import dataclass, replace
from enum import IntEnum
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from ecgwin.core.array_types import FloatArray, IntArray
from ecgwin.core.column_table import ColumnTable

type StringArray = NDArray[Any]
"""An array of strings."""

MAX_PER_CLASS = 500
UNLABELED = ""
CONDUCTED = "conducted"
"""Label of a non-premature beat whose source gives no rhythm or conduction."""


class LabelSource(IntEnum):
    """The origin of a label. Only manual labels are ground truth in validation."""

    MANUAL = 0
    OTHER_LEAD = 1
    """A manual label applied to another lead, or to the causal pass of the primary lead."""
    AUTOMATIC = 2
    """An uncorrected automatic label, used to measure what a new model changes."""
    REHEARSAL = 3
    """A synthetic beat with the previous model's prediction, which limits forgetting."""
    ADAPTED = 4
    """A beat type that patient adaptation derived from manual labels."""


@dataclass(frozen=True, eq=False)
class Examples(ColumnTable):
    """One row per beat in every array."""

    inputs: FloatArray
    labels: StringArray
    patients: StringArray
    label_source: IntArray
    weight: FloatArray
    """Number of beats that each row represents after subsampling."""

    @classmethod
    def from_patient(
        cls,
        inputs: FloatArray,
        labels: StringArray,
        patient: str,
        label_source: IntArray | LabelSource = LabelSource.MANUAL,
    ) -> Self:
        """Return one patient's examples, without those that lack a label or finite inputs."""
        count = len(labels)
        patients, label_sources = np.full(count, patient, object), np.full(count, label_source, np.uint8)
        examples = cls(inputs.astype(np.float16, copy=False), labels, patients, label_sources, np.ones(count))
        return examples[(labels != UNLABELED) & np.isfinite(inputs).all(axis=1)]

    def sample_per_class(self, max_count: int = MAX_PER_CLASS) -> Self:
        """Return at most `max_count` evenly spaced examples per class; more from one recording add little."""
        group = assign_group_ids(self.labels, self.label_source)
        weight = np.zeros(len(self))
        for rows in (np.flatnonzero(group == group_id) for group_id in np.unique(group)):
            retained = rows[np.linspace(0, len(rows) - 1, min(len(rows), max_count)).round().astype(int)]
            weight[retained] = self.weight[rows].sum() / len(retained)
        return replace(self, weight=weight)[weight > 0]

    def count_by_class(self) -> dict[str, tuple[int, int]]:
        """Return the manually labeled beat count and the patient count of each class."""
        manual = self.label_source == LabelSource.MANUAL
        masks = {label: manual & (self.labels == label) for label in set(self.labels[manual])}
        return {
            label: (round(self.weight[mask].sum()), len(set(self.patients[mask])))
            for label, mask in sorted(masks.items())
        }


def assign_group_ids(*columns: StringArray) -> IntArray:
    """Return an ID per row, equal for rows that match in every column."""
    group_ids: dict[tuple[object, ...], int] = {}
    rows = zip(*(column.tolist() for column in columns), strict=True)
    return np.array([group_ids.setdefault(row, len(group_ids)) for row in rows], np.int64)


def sample_rows(rng: np.random.Generator, cumulative_weights: FloatArray, count: int) -> IntArray:
    """Return `count` rows sampled by weight. Cumulative weights allow a binary search."""
    rows: IntArray = np.searchsorted(cumulative_weights, rng.random(count) * cumulative_weights[-1], "right")
    return rows
