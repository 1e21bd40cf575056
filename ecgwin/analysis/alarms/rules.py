"""Onset and offset conditions of the beat-based alarms."""

from dataclasses import dataclass

import numpy as np

from ecgwin.analysis import criteria
from ecgwin.analysis.alarms.limits import AlarmLimits
from ecgwin.analysis.criteria import compute_rate_bpm, match_codes
from ecgwin.core.array_types import FloatArray, IntArray, Mask
from ecgwin.core.column_table import ColumnTable
from ecgwin.core.labels import AlarmKind, AtrialRhythm, Beat, Rhythm
from ecgwin.dsp.rolling import compute_rolling_quantiles, compute_rolling_sum, compute_run_lengths, shift_rows

PAST_BEATS = 400
"""One minute of beats at the maximum heart rate."""
_MAX_LOOKBACK_BEATS = 64
"""An event's start is sought this far back: within `PAST_BEATS`, so that it is independent of the chunk size."""
_EXTREME_BRADY_INTERVALS, _EXTREME_TACHY_INTERVALS = 4, 12
_MAX_BRADY_RR_S = 3.2
"""Four intervals of this length are under the lowest limit for extreme bradycardia, 20/min."""
_MEDIAN_INTERVALS, _MIN_VALID_INTERVALS = 8, 6
_HYSTERESIS_BPM, _VT_HYSTERESIS_BPM = 4, 10
_RATE_ONSET_BEATS, _BLOCK_ONSET_BEATS, _AF_ONSET_BEATS = 4, 2, 24
_RUN_OFFSET_BEATS, _RATE_OFFSET_BEATS, _PATTERN_OFFSET_BEATS, _AF_OFFSET_BEATS = 3, 8, 16, 60
_PVC_RATE_OFFSET_FRACTION = 0.8
_POSSIBLE_PVC_PROBABILITY, _RUN_MEAN_PROBABILITY = 0.05, 0.45


@dataclass(frozen=True, eq=False)
class RecentBeats(ColumnTable):
    """One row per beat. An RR interval that spans a gap, noise or VF is NaN."""

    time_s: FloatArray
    rr_s: FloatArray
    pvc_probability: FloatArray
    kind: IntArray
    atrial: IntArray
    av: IntArray
    rhythm: IntArray

    def find_probable_runs(self, beat_count: int) -> Mask:
        """Return a mask of the beats that end `beat_count` beats that are ventricular on average."""
        window = [shift_rows(self.pvc_probability, lag, 0) for lag in range(beat_count)]
        is_possible: Mask = np.min(window, axis=0) > _POSSIBLE_PVC_PROBABILITY
        return is_possible & (sum(window[1:], window[0]) > _RUN_MEAN_PROBABILITY * beat_count)


@dataclass(frozen=True, eq=False)
class BeatCondition(ColumnTable):
    """One alarm's condition at each beat."""

    onset: Mask
    offset: Mask
    event_beats: IntArray
    """The number of consecutive beats of the event that end at this one; 0 outside the event."""
    bpm: FloatArray

    def get_event_starts_s(self, time_s: FloatArray) -> FloatArray:
        """Return the time of the event's first beat, or NaN outside the event."""
        rows = np.arange(len(time_s)) + 1 - self.event_beats.clip(1, _MAX_LOOKBACK_BEATS)
        return np.asarray(np.where(self.event_beats > 0, time_s[rows], np.nan))


def evaluate_beat_alarms(beats: RecentBeats, limits: AlarmLimits) -> dict[AlarmKind, BeatCondition]:
    """Return each alarm's condition. Rhythm alarms follow `beats.rhythm`, so each has its episode."""
    rr_s, rhythm = beats.rr_s, beats.rhythm
    # Intervals count in pairs, so that bigeminy gives a stable rate.
    median_bpm = 60 / compute_rolling_quantiles((rr_s + shift_rows(rr_s, 1)) / 2, _MEDIAN_INTERVALS, (0.5,))[0]
    has_rate = compute_rolling_sum(np.isfinite(rr_s).astype(float), _MEDIAN_INTERVALS) >= _MIN_VALID_INTERVALS
    # An asystole has had its own alarm, and alone would make the next beats an extreme bradycardia.
    slow_bpm = compute_rate_bpm(np.minimum(rr_s, _MAX_BRADY_RR_S), _EXTREME_BRADY_INTERVALS)
    slow_bpm = np.where(slow_bpm < limits.extreme_brady_bpm, compute_rate_bpm(rr_s, _EXTREME_BRADY_INTERVALS), slow_bpm)
    fast_bpm = compute_rate_bpm(rr_s, _EXTREME_TACHY_INTERVALS)

    def debounce_condition(
        holds: Mask, onset_beats: int, offset_beats: int, clears: Mask | None = None, bpm: FloatArray = median_bpm
    ) -> BeatCondition:
        lengths, clear_lengths = compute_run_lengths(holds), compute_run_lengths(~holds if clears is None else clears)
        return BeatCondition(lengths >= onset_beats, clear_lengths >= offset_beats, lengths, bpm)

    def build_run_condition(onset: Mask, offset: Mask, lengths: IntArray) -> BeatCondition:
        in_run = lengths >= criteria.MIN_RUN_BEATS
        return BeatCondition(onset, offset, lengths * in_run, compute_rate_bpm(rr_s, criteria.MIN_RUN_BEATS - 1))

    def find_fast_run(lengths: IntArray, beat_count: int, limit_bpm: int) -> Mask:
        return (lengths >= beat_count) & (compute_rate_bpm(rr_s, beat_count - 1) > limit_bpm)

    def find_run_end(ended: Mask) -> Mask:
        return compute_run_lengths(ended) >= _RUN_OFFSET_BEATS

    v_lengths = 1 + compute_run_lengths(criteria.link_ventricular_beats(beats.kind, rr_s, offline=False))
    s_lengths = 1 + compute_run_lengths(criteria.link_supraventricular_beats(beats.kind, beats.atrial, rr_s))
    in_vt, in_ivr, is_pvc = rhythm == Rhythm.VT, rhythm == Rhythm.IVR, beats.kind == Beat.PVC
    # A patient's VT limit may be below the rate that defines VT.
    vt = in_vt | in_ivr & (limits.vt_bpm < criteria.TACHY_BPM)
    # Favor sensitivity: the first beats of a run are final before it is recognized, and may have another type.
    probable_lengths = np.maximum(v_lengths, limits.vt_beats * beats.find_probable_runs(limits.vt_beats))
    vt &= find_fast_run(probable_lengths, limits.vt_beats, limits.vt_bpm)
    outside_vt = ~match_codes(beats.kind, (Beat.PVC, Beat.FUSION)) | (rr_s > 60 / (limits.vt_bpm - _VT_HYSTERESIS_BPM))
    svt = (rhythm == Rhythm.SVT) & find_fast_run(s_lengths, limits.svt_beats, limits.svt_bpm)
    # Exclude runs: they have their own alarm, and would keep this one active for another minute.
    pvc_counts = np.append(0, (is_pvc & ~in_vt & ~in_ivr).cumsum())
    pvcs_per_minute = pvc_counts[1:] - pvc_counts[np.searchsorted(beats.time_s, beats.time_s - 60)]
    release_bpm = limits.extreme_tachy_bpm - 2 * _HYSTERESIS_BPM
    has_slowed = (median_bpm < release_bpm) | (compute_run_lengths(rr_s > 60 / release_bpm) >= _RATE_ONSET_BEATS)
    af = debounce_condition(
        match_codes(beats.atrial, (AtrialRhythm.AFIB, AtrialRhythm.AFLUTTER)), _AF_ONSET_BEATS, _AF_OFFSET_BEATS
    )
    af.onset[~match_codes(rhythm, (Rhythm.AFIB, Rhythm.AFLUTTER))] = False
    return {
        AlarmKind.VT: build_run_condition(vt, find_run_end(outside_vt), v_lengths * (in_vt | in_ivr)),
        AlarmKind.COMPLETE_BLOCK: debounce_condition(
            rhythm == Rhythm.AV_BLOCK_3, _BLOCK_ONSET_BEATS, _RATE_OFFSET_BEATS, bpm=compute_rate_bpm(rr_s, 2)
        ),
        AlarmKind.EXTREME_BRADY: debounce_condition(
            slow_bpm < limits.extreme_brady_bpm, 1, 1, slow_bpm > limits.extreme_brady_bpm + _HYSTERESIS_BPM, slow_bpm
        ),
        AlarmKind.EXTREME_TACHY: debounce_condition(fast_bpm > limits.extreme_tachy_bpm, 1, 1, has_slowed, fast_bpm),
        AlarmKind.AV_BLOCK: debounce_condition(
            match_codes(rhythm, (Rhythm.WENCKEBACH, Rhythm.AV_BLOCK_2)), _BLOCK_ONSET_BEATS, _PATTERN_OFFSET_BEATS
        ),
        AlarmKind.IVR: build_run_condition(in_ivr, find_run_end(~in_ivr), v_lengths * in_ivr),
        AlarmKind.PVC_RUN: build_run_condition(in_vt, ~in_vt, v_lengths * in_vt),
        AlarmKind.SVT: build_run_condition(svt, find_run_end(~svt), s_lengths * (rhythm == Rhythm.SVT)),
        AlarmKind.BRADY: debounce_condition(
            has_rate & (median_bpm.round() < limits.brady_bpm),
            _RATE_ONSET_BEATS,
            _RATE_OFFSET_BEATS,
            median_bpm >= limits.brady_bpm + _HYSTERESIS_BPM,
        ),
        AlarmKind.TACHY: debounce_condition(
            has_rate & (median_bpm.round() > limits.tachy_bpm),
            _RATE_ONSET_BEATS,
            _RATE_OFFSET_BEATS,
            median_bpm <= limits.tachy_bpm - _HYSTERESIS_BPM,
        ),
        AlarmKind.AFIB: af,
        AlarmKind.BIGEMINY: debounce_condition(rhythm == Rhythm.BIGEMINY, 1, _PATTERN_OFFSET_BEATS),
        AlarmKind.TRIGEMINY: debounce_condition(rhythm == Rhythm.TRIGEMINY, 1, _PATTERN_OFFSET_BEATS),
        AlarmKind.PVC_RATE: debounce_condition(
            pvcs_per_minute > limits.pvc_per_minute,
            1,
            1,
            pvcs_per_minute < _PVC_RATE_OFFSET_FRACTION * limits.pvc_per_minute,
        ),
    }
