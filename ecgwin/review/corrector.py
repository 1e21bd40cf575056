"""Apply a clinician's edits to an analysis result, reusing what the latest edit leaves unchanged."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from ecgwin.analysis.classification.patient_adaptation import adapt_to_patient
from ecgwin.analysis.delineation.fiducial_points import RHYTHMS_WITHOUT_PR, compute_intervals, select_dominant_beats
from ecgwin.analysis.rhythm_cache import RhythmCache
from ecgwin.core.array_types import FloatArray, IntArray
from ecgwin.core.labels import Beat
from ecgwin.core.results import Beats, Reading
from ecgwin.dsp.matching import find_nearest_indices
from ecgwin.review.corrections import (
    CorrectedResult,
    ResolvedLabels,
    get_adjusted_fiducials,
    is_adaptation_enabled,
    merge_labels,
    merge_p_wave_labels,
    resolve_custom_ranges,
    resolve_marked_episodes,
)
from ecgwin.storage.edits import BeatLabels, Edit

EXAMPLES_PER_DECISION = 3
"""A template label is one decision and is wrong for some of its beats.

As hundreds of training examples, it would override correctly classified beats near the template.
"""


class Corrector:
    """Not thread-safe."""

    def __init__(self, original: Reading, load_features: Callable[[], FloatArray]) -> None:
        """`load_features` is called once, when adaptation first needs features that `original` lacks."""
        self.original, self._load_features = original, load_features
        self._rhythms = RhythmCache(original)
        self._beats_key: tuple[object, ...] = (False,)
        self._detected = self._merged = self._beats = original.beats
        self._edit_ids: IntArray = np.zeros(len(original.beats), np.int32)
        self._rows: IntArray = np.arange(len(original.beats))

    def apply_labels(self, edits: Sequence[Edit]) -> Beats:
        """Return the corrected beats, with rhythms that are not derived again."""
        is_adapting = is_adaptation_enabled(edits)
        if (key := (is_adapting, *(edit.id for edit in edits if edit.find_change(BeatLabels)))) != self._beats_key:
            self._update_beats(edits, is_adapting)
            self._beats_key = key
        return self._beats

    def apply_edits(self, edits: Sequence[Edit]) -> CorrectedResult:
        original, marked = self.original, resolve_marked_episodes(edits)
        reading = replace(original, beats=self.apply_labels(edits))
        if marked or any(edit.find_change(BeatLabels) for edit in edits):
            reading = self._rhythms.recompute_reading(reading.beats, marked)
        if fiducials := get_adjusted_fiducials(edits):
            reading = replace(reading, intervals_ms=compute_intervals(fiducials, self._measured_beats[1]))
        if marked and len(reading.beats):
            reading = _withhold_outdated_pr(reading, self._measured_beats[0])
        return CorrectedResult(
            replace(reading, p_waves=merge_p_wave_labels(reading.p_waves, edits)),
            original,
            edits,
            self._edit_ids,
            self._rows,
            int(np.count_nonzero(self._beats.kind != self._merged.kind)),
            resolve_custom_ranges(edits, original.gaps),
        )

    @cached_property
    def _measured_beats(self) -> tuple[FloatArray, float | None]:
        return select_dominant_beats(self.original)

    def _update_beats(self, edits: Sequence[Edit], is_adapting: bool) -> None:
        if is_adapting and not self._detected.features.shape[1]:
            self._detected = self._merged = replace(self._detected, features=self._load_features())
            self._rows = np.arange(len(self._detected))
        labels = ResolvedLabels.from_labels(edits)
        merged, edit_ids, rows = merge_labels(self._detected, labels, (self._merged, self._rows))
        beats = _adapt_beats(merged, edit_ids) if is_adapting and edit_ids.any() else merged
        self._merged, self._beats, self._edit_ids, self._rows = merged, beats, edit_ids, rows


def _withhold_outdated_pr(reading: Reading, measured_beats_s: FloatArray) -> Reading:
    """Remove the PR interval if its beats are now marked as a rhythm without one, such as AF."""
    rhythms = reading.beats.rhythm[find_nearest_indices(reading.beats.time_s, measured_beats_s)]
    if 2 * np.isin(rhythms, RHYTHMS_WITHOUT_PR).sum() > len(rhythms):
        return replace(reading, intervals_ms=replace(reading.intervals_ms, pr=None))
    return reading


def _adapt_beats(beats: Beats, edit_ids: IntArray) -> Beats:
    labeled = np.flatnonzero(edit_ids)
    example_rows = labeled[_select_examples(edit_ids[labeled], beats.kind[labeled])]
    adapted = adapt_to_patient(beats, example_rows, beats.kind[example_rows])
    adapted.kind[labeled], adapted.confidence[labeled] = beats.kind[labeled], 1
    return adapted


def _select_examples(edit_ids: IntArray, kinds: IntArray) -> IntArray:
    """Return the indices of a few evenly spaced beats for each (edit, beat type) pair."""
    decisions = edit_ids.astype(np.int64) * len(Beat) + kinds
    order = np.argsort(decisions, kind="stable")
    start_indices = np.flatnonzero(np.diff(decisions[order], prepend=-1))
    sizes = np.diff(start_indices, append=len(order))
    fractions = (np.arange(EXAMPLES_PER_DECISION) + 0.5) / EXAMPLES_PER_DECISION
    return np.unique(order[start_indices[:, None] + (sizes[:, None] * fractions).astype(np.intp)])
