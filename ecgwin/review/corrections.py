"""What a clinician's edits amount to: the latest labels, marked episodes and settings."""

from bisect import bisect_left, bisect_right
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Self

import numpy as np

from ecgwin.analysis import criteria
from ecgwin.analysis.delineation.fiducial_points import FiducialPoints
from ecgwin.analysis.holter import HolterSummary, compute_holter_summary
from ecgwin.analysis.relabeling import BEAT_MATCH_TOLERANCE_S
from ecgwin.core.array_types import FloatArray, IntArray, Mask
from ecgwin.core.results import Beats, Episode, PWaves, Reading
from ecgwin.dsp.matching import find_nearest_indices
from ecgwin.dsp.time_ranges import subtract_ranges
from ecgwin.storage.edits import (
    DELETED,
    Adaptation,
    BeatLabels,
    Edit,
    FiducialAdjustment,
    MarkedEpisodes,
    PauseThreshold,
    PinnedStrips,
    PWaveLabels,
    TemplateGroups,
    TimedLabels,
    collect_changes,
)

DELETION_TOLERANCE_S = 0.05
"""Tighter than the label tolerance, so that a deletion cannot match the true beat next to a false one."""


@dataclass(frozen=True, eq=False)
class ResolvedLabels:
    """The most recent label of each labeled beat, in time order."""

    time_s: FloatArray
    code: IntArray
    edit_id: IntArray

    @classmethod
    def from_labels(cls, edits: Sequence[Edit], start_s: float = -np.inf, end_s: float = np.inf) -> Self:
        return cls.from_changes(
            {edit.id: labels.between(start_s, end_s) for edit in edits if (labels := edit.find_change(BeatLabels))}
        )

    @classmethod
    def from_groups(cls, edits: Sequence[Edit]) -> Self:
        return cls.from_changes({edit.id: groups for edit in edits if (groups := edit.find_change(TemplateGroups))})

    @classmethod
    def from_changes(cls, changes: Mapping[int, TimedLabels]) -> Self:
        """Resolve `changes`, which are keyed by edit ID in ascending order."""
        time_s = np.concatenate([np.empty(0), *(value.time_s for value in changes.values())])
        code = np.concatenate([np.empty(0, np.uint8), *(value.code for value in changes.values())])
        ids = np.repeat(np.array(list(changes), np.int32), [len(value.code) for value in changes.values()])
        order = np.argsort(time_s, kind="stable")
        last = order[np.diff(time_s[order], append=np.inf) > 0]
        return cls(time_s[last], code[last], ids[last])


@dataclass(frozen=True, eq=False)
class CorrectedResult:
    reading: Reading
    original: Reading
    edits: Sequence[Edit]
    label_edit: IntArray
    """For each beat, the id of the edit that labeled it, or 0."""
    original_row: IntArray
    """For each beat, its row in `original`, or -1 if a clinician added it."""
    reclassified_count: int
    """Number of unlabeled beats whose type patient adaptation changed."""
    custom_ranges_s: dict[str, FloatArray]
    """Each user-defined rhythm's rows of start and end. In `reading`, they are `undetermined`."""

    def compute_holter(self, started_at: datetime | None, previous: HolterSummary | None = None) -> HolterSummary:
        """Return the Holter figures, with the stored pause threshold and the user-defined rhythms."""
        pause_s = get_pause_threshold_s(self.edits)
        return compute_holter_summary(self.reading, started_at, pause_s, self.custom_ranges_s, previous)

    @property
    def labeled(self) -> Mask:
        return self.label_edit > 0

    def find_label_edit(self, row: int) -> Edit | None:
        """Return the edit that labeled the beat at `row`, with its operator and time."""
        return next((edit for edit in self.edits if edit.id == self.label_edit[row]), None)


def merge_labels(
    beats: Beats, labels: ResolvedLabels, previous: tuple[Beats, IntArray] | None = None
) -> tuple[Beats, IntArray, IntArray]:
    """Return the beats with `labels` applied, and each beat's edit ID and row in `beats`.

    `previous` holds an earlier call's beats and rows. If the rows are the same, its large arrays are shared.
    """
    is_deleted = labels.code == DELETED
    time_s, kind = labels.time_s[~is_deleted], labels.code[~is_deleted]
    matched = find_nearest_indices(beats.time_s, time_s, BEAT_MATCH_TOLERANCE_S)
    removed = find_nearest_indices(beats.time_s, labels.time_s[is_deleted], DELETION_TOLERANCE_S)
    untouched = np.ones(len(beats) + 1, bool)
    untouched[matched] = untouched[removed] = untouched[-1] = False
    later_rows = np.searchsorted(beats.time_s, time_s)
    index = later_rows - np.searchsorted(np.flatnonzero(~untouched), later_rows)
    rows, labeled = np.insert(np.flatnonzero(untouched), index, matched), index + np.arange(len(index))
    edit_ids = np.zeros(len(rows), np.int32)
    edit_ids[labeled] = labels.edit_id[~is_deleted]
    if not len(beats):
        return Beats.from_labels(time_s, kind), edit_ids, rows
    if previous and np.array_equal(rows, previous[1]):
        merged = replace(
            previous[0], time_s=beats.time_s[rows], kind=beats.kind[rows], confidence=beats.confidence[rows]
        )
    else:
        merged = beats[rows]
        merged.scores[rows < 0] = merged.features[rows < 0] = 0
    merged.time_s[labeled], merged.kind[labeled], merged.confidence[labeled] = time_s, kind, 1
    return merged, edit_ids, rows


def resolve_marked_episodes(edits: Sequence[Edit]) -> list[Episode]:
    """Return the marked episodes in time order, each trimmed where a later edit overlaps it."""
    segments: list[Episode] = []
    for new in (segment for change in collect_changes(edits, MarkedEpisodes) for segment in change.episodes):
        first = bisect_right(segments, new.start_s, key=lambda old: old.end_s)
        last = bisect_left(segments, new.end_s, key=lambda old: old.start_s)
        before = [replace(old, end_s=new.start_s) for old in segments[first:last][:1]]
        after = [replace(old, start_s=new.end_s) for old in segments[first:last][-1:]]
        segments[first:last] = [item for item in (*before, new, *after) if item.duration_s > 0]
    return segments


def resolve_custom_ranges(edits: Sequence[Edit], gaps: Sequence[tuple[float, float]]) -> dict[str, FloatArray]:
    """Return each user-defined rhythm's rows of start and end, without gaps and what later edits overlap."""
    ranges_s: dict[str, FloatArray] = {}
    for change in collect_changes(edits, MarkedEpisodes):
        new_s = np.reshape([(item.start_s, item.end_s) for item in change.episodes], (-1, 2))
        ranges_s = {name: subtract_ranges(rows, new_s) for name, rows in ranges_s.items()}
        if name := change.custom_name:
            ranges_s[name] = np.sort(np.concatenate([ranges_s.get(name, new_s[:0]), new_s]), axis=0)
    ranges_s = {name: subtract_ranges(rows, np.reshape(gaps, (-1, 2))) for name, rows in ranges_s.items()}
    return {name: rows for name, rows in ranges_s.items() if len(rows)}


def merge_p_wave_labels(p_waves: PWaves, edits: Sequence[Edit]) -> PWaves:
    """Return `p_waves` with each label in place of the detected wave within `DELETION_TOLERANCE_S` of it."""
    changes = {edit.id: change for edit in edits if (change := edit.find_change(PWaveLabels))}
    if not changes:
        return p_waves
    labels = ResolvedLabels.from_changes(changes)
    replaced = find_nearest_indices(p_waves.time_s, labels.time_s, DELETION_TOLERANCE_S)
    time_s, conducted = (np.delete(column, replaced[replaced >= 0]) for column in p_waves.get_columns())
    added_s, codes = labels.time_s[labels.code != DELETED], labels.code[labels.code != DELETED]
    index = np.searchsorted(time_s, added_s)
    return PWaves(np.insert(time_s, index, added_s), np.insert(conducted, index, codes))


def get_pause_threshold_s(edits: Sequence[Edit]) -> float:
    return changes[-1].pause_s if (changes := collect_changes(edits, PauseThreshold)) else criteria.PAUSE_S


def is_adaptation_enabled(edits: Sequence[Edit]) -> bool:
    return collect_changes(edits, Adaptation)[-1:] == [Adaptation(True)]


def get_adjusted_fiducials(edits: Sequence[Edit]) -> FiducialPoints | None:
    return changes[-1].points if (changes := collect_changes(edits, FiducialAdjustment)) else None


def get_pinned_strips(edits: Sequence[Edit]) -> list[float]:
    return changes[-1].starts_s if (changes := collect_changes(edits, PinnedStrips)) else []
