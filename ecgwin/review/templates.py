"""Templates: groups of beats with the same morphology, prematurity and label."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from ecgwin.analysis import criteria
from ecgwin.analysis.relabeling import BEAT_MATCH_TOLERANCE_S
from ecgwin.core.array_types import FloatArray, IntArray
from ecgwin.core.labels import CONDUCTED_BEATS, Beat, Rhythm
from ecgwin.core.recording import Lead
from ecgwin.core.results import Reading
from ecgwin.dsp.matching import find_nearest_indices
from ecgwin.review.corrections import CorrectedResult, ResolvedLabels
from ecgwin.review.morphology import (
    UNCLUSTERED,
    cluster_waveforms,
    compute_principal_component,
    measure_distances,
    split_two_means,
)
from ecgwin.review.waveforms import BLOCK_BEATS, POINT_COUNT, PackedWaveforms, extract_waveforms

MAX_EXAMPLES = 40
MAX_UNPACKED_EXAMPLES = 12
"""Fewer in the leads without packed waveforms, because each is read from disk."""


@dataclass(frozen=True, eq=False)
class Template:
    kind: Beat
    time_s: FloatArray
    examples: list[FloatArray]
    """For each lead, the waveforms of a sample of the beats."""
    labeled_count: int
    """How many of its beats carry a clinician's label."""
    is_unclustered: bool
    """Whether these beats match no cluster, and so may differ from each other."""
    is_premature: bool
    """Whether these are supraventricular beats that were set apart for being early."""


def sample_evenly(time_s: FloatArray, max_count: int = MAX_EXAMPLES) -> FloatArray:
    """Return at most `max_count` evenly spaced elements of `time_s`."""
    return time_s[:: max(-(-len(time_s) // max_count), 1)]


def measure_median_amplitude(lead: Lead, time_s: FloatArray) -> float | None:
    """Return the median peak-to-peak amplitude of the beats, or None if none is measurable."""
    amplitudes = np.ptp(extract_waveforms(lead, sample_evenly(time_s)), axis=1)
    return float(np.median(amplitudes[amplitudes > 0])) if amplitudes.any() else None


class MorphologyClusters:
    """A fixed partition of the detected beats by morphology, automatic type and prematurity.

    Built once, so that templates update quickly and keep their positions after edits.
    """

    def __init__(self, leads: Sequence[Lead], original: Reading, waveforms: Mapping[int, PackedWaveforms]) -> None:
        """`waveforms` holds those of the beats of `original` in some of `leads`, by index, the primary one first."""
        self.original, self._leads, self._waveforms, beats = original, leads, waveforms, original.beats
        self.lead_names = [lead.name for lead in leads]
        self._example_cache: dict[float, FloatArray] = {}
        clusters = cluster_waveforms(list(waveforms.values())) - UNCLUSTERED
        is_premature = _compute_rr_ratios(original) < criteria.PREMATURE_RR_RATIO
        is_premature &= criteria.match_codes(beats.kind, (*CONDUCTED_BEATS, Beat.APC)) & (beats.rhythm != Rhythm.AFIB)
        keys = (clusters * len(Beat) + beats.kind) * 2 + is_premature
        sizes, cluster_sizes = np.bincount(keys), np.bincount(clusters)
        present = np.flatnonzero(sizes)
        cluster = present // (2 * len(Beat))
        present = present[np.lexsort([-sizes[present], cluster, -cluster_sizes[cluster], cluster == 0])]
        ranks = np.zeros(len(sizes), np.int32)
        ranks[present] = np.arange(len(present))
        # Row -1 denotes a manually added beat. These form the last part.
        self._parts = np.append(ranks[keys], np.int32(len(present)))
        self._is_unclustered = np.append(present < 2 * len(Beat), True)
        self._is_premature = np.append(present % 2 == 1, False)

    def build_templates(self, corrected: CorrectedResult) -> list[Template]:
        """Return a template for each part's most frequent label, then those of its other labels in order of editing."""
        beats, parts = corrected.reading.beats, self._parts[corrected.original_row]
        groups, regrouped = parts.copy(), ResolvedLabels.from_groups(corrected.edits)
        rows = find_nearest_indices(beats.time_s, regrouped.time_s, BEAT_MATCH_TOLERANCE_S)
        own_groups = np.unique(2 * regrouped.edit_id + regrouped.code, return_inverse=True)[1]
        groups[rows[rows >= 0]] = len(self._is_premature) + own_groups[rows >= 0]
        keys = groups * len(Beat) + beats.kind
        # NumPy sorts integers of up to 16 bits in linear time.
        order = np.argsort(keys.astype(np.min_scalar_type(keys.max(initial=0))), kind="stable")
        sizes = np.bincount(keys, minlength=(groups.max(initial=0) + 1) * len(Beat))
        majority_kinds, stops = sizes.reshape(-1, len(Beat)).argmax(axis=1), sizes.cumsum()
        positions: dict[Template, tuple[float, int, int]] = {}
        for key in np.flatnonzero(sizes).tolist():
            members, (group, kind) = order[stops[key] - sizes[key] : stops[key]], divmod(key, len(Beat))
            member_parts, edit_ids = parts[members], corrected.label_edit[members]
            time_s, edit_ids = beats.time_s[members], edit_ids[edit_ids > 0]
            template = Template(
                Beat(kind),
                time_s,
                self._get_examples(time_s),
                len(edit_ids),
                group < len(self._is_unclustered) and bool(self._is_unclustered[group]),
                bool(self._is_premature[member_parts].all()),
            )
            first_edit = 0 if kind == majority_kinds[group] else edit_ids.min() if len(edit_ids) else np.inf
            positions[template] = (first_edit, int(member_parts.min()), -len(members))
        return sorted(positions, key=positions.__getitem__)

    def read_all_leads(self, time_s: FloatArray) -> FloatArray:
        """Return the waveforms at `time_s`, in any order, with shape (beats, leads, points)."""
        sorted_s, rows = np.unique(time_s, return_inverse=True)
        return self._get_waveforms(sorted_s, range(len(self._leads)))[rows]

    def sort_outliers_first(self, time_s: FloatArray) -> FloatArray:
        """Return sorted `time_s` by descending distance from the beats' median waveform."""
        median = np.median(self._get_packed(sample_evenly(time_s, BLOCK_BEATS)), axis=0)
        return time_s[np.argsort(-self._map_waveforms(time_s, lambda block: measure_distances(block, median)))]

    def split_by_shape(self, time_s: FloatArray) -> IntArray:
        """Return a 0 or 1 per beat, splitting along the largest morphology difference."""
        sample = self._get_packed(sample_evenly(time_s, BLOCK_BEATS))
        component = compute_principal_component(sample.reshape(len(sample), -1))
        return split_two_means(self._map_waveforms(time_s, lambda block: block.reshape(len(block), -1) @ component))

    def _map_waveforms(self, time_s: FloatArray, measure: Callable[[FloatArray], FloatArray]) -> FloatArray:
        blocks = np.split(time_s, range(BLOCK_BEATS, len(time_s), BLOCK_BEATS))
        return np.concatenate([measure(self._get_packed(block)) for block in blocks])

    def _get_packed(self, time_s: FloatArray) -> FloatArray:
        return self._get_waveforms(time_s, list(self._waveforms))

    def _get_waveforms(self, time_s: FloatArray, lead_indices: Sequence[int]) -> FloatArray:
        """Return shape (beats, leads, points) for sorted `time_s`. Only what is not packed is read from disk."""
        rows = find_nearest_indices(self.original.beats.time_s, time_s, 0)
        waveforms = np.empty((len(time_s), len(lead_indices), POINT_COUNT), np.float32)
        for column, index in enumerate(lead_indices):
            is_packed = (rows >= 0) & (index in self._waveforms)
            if is_packed.any():
                waveforms[is_packed, column] = self._waveforms[index][rows[is_packed]]
            if not is_packed.all():
                waveforms[~is_packed, column] = extract_waveforms(self._leads[index], time_s[~is_packed])
        return waveforms

    def _get_examples(self, time_s: FloatArray) -> list[FloatArray]:
        examples = dict(zip(self._waveforms, self._get_packed(sample_evenly(time_s)).swapaxes(0, 1), strict=True))
        if len(examples) < len(self._leads):
            # Relabeling one beat barely changes the first beats after fixed times, so most are cached.
            targets_s = np.linspace(time_s[0], time_s[-1], MAX_UNPACKED_EXAMPLES)
            selected_s = time_s[np.unique(np.searchsorted(time_s, targets_s).clip(max=len(time_s) - 1))].tolist()
            if missing_s := [item for item in selected_s if item not in self._example_cache]:
                self._example_cache.update(zip(missing_s, self.read_all_leads(np.array(missing_s)), strict=True))
            examples = dict(enumerate(np.stack([self._example_cache[item] for item in selected_s], axis=1))) | examples
        return list(examples.values())


def get_rr_ratios(reading: Reading, time_s: FloatArray) -> FloatArray:
    """Return `criteria.compute_rr_ratios` of the beats at `time_s`."""
    return _compute_rr_ratios(reading)[find_nearest_indices(reading.beats.time_s, time_s)]


def split_by_prematurity(reading: Reading, time_s: FloatArray) -> IntArray:
    """Return 0 for the earlier beats and 1 for the others. Ratios are capped, so that pauses do not form a part."""
    return split_two_means(np.minimum(get_rr_ratios(reading, time_s), 1).round(3))


def _compute_rr_ratios(reading: Reading) -> FloatArray:
    return criteria.compute_rr_ratios(criteria.compute_valid_rr_intervals(reading))
