"""Examples for the classifier head: one for a beat's type, and one for its rhythm.

Their inputs are always computed from the signal. Stored features may come from other weights or another head.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from ecgwin.analysis.classification.classifier_head import RHYTHM_LOGIT_COUNT
from ecgwin.analysis.offline import compute_head_inputs
from ecgwin.analysis.relabeling import BEAT_MATCH_TOLERANCE_S
from ecgwin.core.array_types import FloatArray, IntArray, Mask
from ecgwin.core.labels import AV_BLOCK_RHYTHMS, SINUS_RHYTHMS, Beat, Rhythm
from ecgwin.core.progress import Progress
from ecgwin.core.recording import Lead
from ecgwin.core.results import FEATURE_COUNT, Beats
from ecgwin.dsp.matching import find_nearest_indices
from ecgwin.dsp.rolling import find_runs
from ecgwin.training.examples import MAX_PER_CLASS, UNLABELED, Examples, LabelSource, assign_group_ids

ATRIAL_RHYTHMS = (Rhythm.SINUS, Rhythm.AFIB, Rhythm.AFLUTTER, Rhythm.SVT, Rhythm.JUNCTIONAL, Rhythm.ECTOPIC_ATRIAL)
"""In the order of `AtrialRhythm`."""
HEAD_RHYTHMS = (*ATRIAL_RHYTHMS, *sorted(AV_BLOCK_RHYTHMS.values()))
"""The rhythms that have logits. The others follow from the beat types and the rate."""
BEAT_NAMES = tuple(kind.label for kind in Beat)
RHYTHM_NAMES = tuple(rhythm.label for rhythm in HEAD_RHYTHMS)
SCORES = slice(0, len(Beat))
RHYTHM_LOGITS = slice(SCORES.stop, SCORES.stop + RHYTHM_LOGIT_COUNT)
FEATURES = slice(RHYTHM_LOGITS.stop, RHYTHM_LOGITS.stop + FEATURE_COUNT)

_BLOCK_S, _MAX_EXCERPT_BLOCKS = 120, 15
_CONTEXT_BEFORE_S, _CONTEXT_AFTER_S = 60, 30
_MIN_MANUAL_BLOCKS, _AUTOMATIC_BLOCKS = 24, 4
_KIND_LABELS = np.array([UNLABELED if kind == Beat.UNKNOWN else kind.label for kind in Beat], object)
_RHYTHM_LABELS = np.array(
    ["sinus" if item in SINUS_RHYTHMS else item.label if item in HEAD_RHYTHMS else UNLABELED for item in Rhythm], object
)


def is_rhythm_example(examples: Examples) -> Mask:
    return np.fromiter(map(RHYTHM_NAMES.__contains__, examples.labels), bool, len(examples))


def build_head_examples(
    leads: Sequence[Lead], beats: Beats, patient: str, label_sources: tuple[IntArray, IntArray], progress: Progress
) -> Examples:
    """Return the examples of `beats`. `label_sources` are those of each beat's type and of its rhythm.

    Only the excerpts that they need are analyzed, so that a recording of many days takes seconds.
    """
    codes = np.concatenate([beats.kind, beats.rhythm + len(Beat)])
    labels = np.concatenate([_KIND_LABELS, _RHYTHM_LABELS])[codes]
    has_label = labels != UNLABELED
    labels, sources, time_s = (c[has_label] for c in (labels, np.concatenate(label_sources), np.tile(beats.time_s, 2)))
    blocks, groups = (time_s // _BLOCK_S).astype(np.intp), assign_group_ids(labels, sources)
    is_selected = _select_blocks(blocks, groups, sources)
    weight = np.bincount(groups) / np.bincount(groups, is_selected[blocks])
    parts = [Examples.from_patient(np.empty((0, FEATURES.stop)), labels[:0], patient)]
    for first, stop in _iter_excerpts(is_selected):
        progress(float(is_selected[:first].sum() / is_selected.sum()))
        excerpt_rows = np.flatnonzero((blocks >= first) & (blocks < stop))
        for is_causal, detected_s, inputs in _analyze_excerpt(leads, first * _BLOCK_S, stop * _BLOCK_S):
            matches = find_nearest_indices(detected_s, time_s[excerpt_rows], BEAT_MATCH_TOLERANCE_S)
            rows, matches = excerpt_rows[matches >= 0], matches[matches >= 0]
            patients, row_sources = np.full(len(rows), patient, object), sources[rows]
            # The monitor's features differ from the offline ones, so a head learns both. A label counts once.
            row_sources[is_causal & (row_sources == LabelSource.MANUAL)] = LabelSource.OTHER_LEAD
            parts.append(Examples(inputs[matches], labels[rows], patients, row_sources, weight[groups[rows]]))
    return Examples.concatenate_parts(parts)


def _select_blocks(blocks: IntArray, groups: IntArray, sources: IntArray) -> Mask:
    """Return a mask of evenly spaced blocks that hold enough examples of each group."""
    is_selected = np.zeros(blocks.max(initial=-1) + 1, bool)
    for rows in (np.flatnonzero(groups == group) for group in np.unique(groups)):
        candidates = np.unique(blocks[rows])
        count = _AUTOMATIC_BLOCKS
        if sources[rows[0]] == LabelSource.MANUAL:
            count = max(_MIN_MANUAL_BLOCKS, len(candidates) * MAX_PER_CLASS // len(rows))
        is_selected[
            candidates[np.linspace(0, len(candidates) - 1, min(count, len(candidates))).round().astype(int)]
        ] = True
    return is_selected


def _iter_excerpts(is_selected: Mask) -> Iterator[tuple[int, int]]:
    for start, stop in find_runs(is_selected).tolist():
        for first in range(start, stop, _MAX_EXCERPT_BLOCKS):
            yield first, min(first + _MAX_EXCERPT_BLOCKS, stop)


def _analyze_excerpt(leads: Sequence[Lead], start_s: float, end_s: float) -> list[tuple[bool, FloatArray, FloatArray]]:
    end_s = min(end_s + _CONTEXT_AFTER_S, leads[0].duration_s)
    start_s = min(max(start_s - _CONTEXT_BEFORE_S, 0), end_s)
    passes = compute_head_inputs([replace(lead, samples=lead.between(start_s, end_s)) for lead in leads])
    return [(is_causal, time_s + start_s, inputs) for is_causal, time_s, inputs in passes]
