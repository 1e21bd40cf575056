"""The one definition of each clinical criterion. None depends on a patient's alarm limits.

`rr_s` is the interval before each beat, or NaN if it is invalid. Without `offline`, no later beat affects a result.
"""

from collections.abc import Sequence

import numpy as np

from ecgwin.core.array_types import FloatArray, IntArray, Mask
from ecgwin.core.labels import CONDUCTED_BEATS, AtrialRhythm, AvConduction, Beat, IntervalFinding, Rhythm
from ecgwin.core.results import Beats, Episode, Intervals, PWaves, Reading
from ecgwin.dsp.rolling import compute_latch_state, compute_rolling_mean, compute_run_lengths, shift_rows

BRADY_BPM, TACHY_BPM = 60, 100
"""A rhythm is slow under the first rate and fast over the second. The second also separates VT from IVR."""
MIN_RUN_BEATS = 3
PATTERN_CYCLES = 3
PREMATURE_RR_RATIO = 0.85
"""A beat is premature if its interval is under this fraction of the mean of the preceding ones."""
_PRECEDING_INTERVALS = 8
PVC_PATTERN_PERIODS = {Rhythm.BIGEMINY: 2, Rhythm.TRIGEMINY: 3}
PAUSE_S, URGENT_PAUSE_S, ASYSTOLE_S = 2.5, 3.0, 4.0
SUSTAINED_S = 30
SALVO_RHYTHMS = (Rhythm.VT, Rhythm.VF)
MAX_SALVO_GAP_S = 6.0
"""Salvos of VT or VF this close belong to one arrhythmia, so the beats between them do not establish sinus rhythm."""
MAX_NORMAL_PR_MS, MIN_LONG_QTC_MS, MIN_WIDE_QRS_MS = 200, 480, 120
MIN_ST_DEVIATION_MV = 0.1
CONDUCTION_RANGE_S = (0.08, 0.6)
"""From the peak of a conducted P wave to its QRS peak."""
BLOCK_EVIDENCE_BEATS = 6
_CERTAIN_CONFIDENCE = 0.9
_HIDDEN_P_S, _MAX_EXPECTED_P_TO_QRS_S = 0.05, 0.42

INVALID_RHYTHMS = (Rhythm.NOISE, Rhythm.VF)
"""Beats and RR intervals in these rhythms, and in gaps, count toward nothing."""
_RHYTHMS_WITHOUT_P_WAVES = (*INVALID_RHYTHMS, Rhythm.UNKNOWN, Rhythm.AFIB, Rhythm.AFLUTTER)


def match_codes(codes: IntArray, members: Sequence[int]) -> Mask:
    """Return `np.isin(codes, members)` for label codes, several times faster."""
    table = np.zeros(256, bool)
    table[list(members)] = True
    return table[codes]


def find_valid_beats(beats: Beats) -> Mask:
    return ~match_codes(beats.rhythm, INVALID_RHYTHMS)


def compute_rr_intervals(time_s: FloatArray, invalid_ranges_s: Sequence[tuple[float, float]]) -> FloatArray:
    """Return the RR interval before each beat of sorted `time_s`, or NaN if it overlaps `invalid_ranges_s`."""
    rr_s = np.full(len(time_s), np.nan)
    np.subtract(time_s[1:], time_s[:-1], out=rr_s[1:])
    for first, last in np.searchsorted(time_s, np.reshape(invalid_ranges_s, (-1, 2))).tolist():
        rr_s[first : last + 1] = np.nan
    return rr_s


def compute_valid_rr_intervals(reading: Reading) -> FloatArray:
    """Return the RR interval before each beat, or NaN if it overlaps a gap, noise or VF."""
    return compute_rr_intervals(reading.beats.time_s, list_invalid_ranges(reading))


def list_invalid_ranges(reading: Reading) -> list[tuple[float, float]]:
    return [*((item.start_s, item.end_s) for item in reading.episodes if item.rhythm in INVALID_RHYTHMS), *reading.gaps]


def compute_readable_s(reading: Reading) -> float:
    """Return the time outside gaps and noise. VF is readable, although it has no valid beats."""
    return max(reading.duration_s - sum(end_s - start_s for start_s, end_s in reading.unreadable), 0.0)


def get_counted_kinds(beats: Beats) -> IntArray:
    """Return the beat types as they count: `unknown` in noise and VF, and no APC in AF, which has no cycle."""
    kind = np.where((beats.kind == Beat.APC) & (beats.rhythm == Rhythm.AFIB), np.uint8(Beat.NORMAL), beats.kind)
    return np.where(find_valid_beats(beats), kind, np.uint8(Beat.UNKNOWN))


def compute_rate_bpm(rr_s: FloatArray, interval_count: int) -> FloatArray:
    """Return the rate over the `interval_count` intervals that end at each beat."""
    total_s = sum((shift_rows(rr_s, lag) for lag in range(1, interval_count)), rr_s)
    # Round, so that floating-point error does not decide a rate of exactly 100/min.
    return np.round(60 * interval_count / np.maximum(total_s, 1e-3), 6)


def compute_rr_ratios(rr_s: FloatArray) -> FloatArray:
    """Return each interval over the mean of the preceding valid ones, or 1 if either is unknown."""
    is_valid = np.isfinite(rr_s)
    mean_s = shift_rows(compute_rolling_mean(np.where(is_valid, rr_s, 0), 1.0 * is_valid, _PRECEDING_INTERVALS), 1, 0)
    return np.asarray(np.divide(rr_s, mean_s, out=np.ones(len(rr_s)), where=is_valid & (mean_s > 0)))


def link_ventricular_beats(kind: IntArray, rr_s: FloatArray, offline: bool) -> Mask:
    """Return a mask of the beats that continue a ventricular sequence: PVCs, and fusion beats between PVCs."""
    is_pvc, is_fusion, is_valid = kind == Beat.PVC, kind == Beat.FUSION, np.isfinite(rr_s)
    members = compute_latch_state(is_pvc, ~(is_fusion & is_valid))
    if offline:
        members &= compute_latch_state(is_pvc[::-1], ~(is_fusion & shift_rows(is_valid, -1, False))[::-1])[::-1]
    return link_beats(members, rr_s)


def link_supraventricular_beats(kind: IntArray, atrial: IntArray, rr_s: FloatArray) -> Mask:
    """Return a mask of the beats that continue a sequence of APCs, or of beats conducted from an ectopic focus."""
    is_ectopic = match_codes(kind, CONDUCTED_BEATS) & match_codes(atrial, (AtrialRhythm.SVT, AtrialRhythm.ECTOPIC))
    return link_beats(is_ectopic | (kind == Beat.APC) & (atrial != AtrialRhythm.AFIB), rr_s)


def link_beats(members: Mask, rr_s: FloatArray) -> Mask:
    """Return a mask of the members that follow another member across a valid interval."""
    return members & shift_rows(members, 1, False) & np.isfinite(rr_s)


def find_run_beats(links: Mask, offline: bool) -> Mask:
    """Return a mask of the beats in runs. Live, a run is known only from its third beat."""
    return _extend_backward(compute_run_lengths(links) >= MIN_RUN_BEATS - 1, MIN_RUN_BEATS - 1 if offline else 0)


def split_runs_by_rate(links: Mask, rr_s: FloatArray, offline: bool) -> tuple[Mask, Mask]:
    """Return masks of the run beats over `TACHY_BPM`, and of the others. A slow part is itself a run."""
    link_counts, is_fast = compute_run_lengths(links), np.zeros(len(links), bool)
    # Every run divides into windows of two and three intervals, so a run with a fast mean has a fast window.
    for count in (2, 3):
        is_fast_window = (link_counts >= count) & (compute_rate_bpm(rr_s, count) > TACHY_BPM)
        is_fast |= _extend_backward(is_fast_window, count if offline else 0)
    is_slow = find_run_beats(links & link_beats(~is_fast, rr_s), offline)
    return find_run_beats(links, offline) & ~is_slow, is_slow


def find_pvc_pattern(kind: IntArray, rr_s: FloatArray, period: int, offline: bool) -> Mask:
    """Return a mask of all beats of the cycles in which every `period`th beat, and no other, is a PVC."""
    is_pvc, beat_count = kind == Beat.PVC, period * PATTERN_CYCLES
    matches = compute_run_lengths(np.isfinite(rr_s)) >= beat_count - 1
    for lag in range(beat_count):
        matches &= shift_rows(is_pvc, lag, False) == (lag % period == 0)
    if offline:
        return _extend_backward(matches, beat_count - 1)
    # The pattern holds until its next PVC is due.
    return matches | _extend_backward(matches[::-1], period - 1)[::-1] & ~is_pvc


def find_dropped_p_waves(time_s: FloatArray, previous_s: FloatArray, p_time_s: FloatArray) -> Mask:
    """Return a mask of the beats whose RR interval, from `previous_s`, holds a P wave too early to be theirs."""
    first, stop = np.searchsorted(p_time_s, [previous_s - _HIDDEN_P_S, time_s - _MAX_EXPECTED_P_TO_QRS_S])
    has_dropped: Mask = stop > first
    return has_dropped


def confirm_av_block(av: IntArray, has_dropped_p: Mask, offline: bool) -> IntArray:
    """Return `av` without the blocks that have no dropped P wave nearby: pauses alone are no evidence of block."""
    is_near = _extend_backward(has_dropped_p[::-1], BLOCK_EVIDENCE_BEATS)[::-1]
    if offline:
        is_near = is_near | _extend_backward(has_dropped_p, BLOCK_EVIDENCE_BEATS)
    return np.where(is_near, av, np.uint8(AvConduction.NORMAL))


def confirm_sinus(beats: Beats, may_be_ventricular: Mask) -> IntArray:
    """Return `beats.atrial` without sinus rhythm at the uncertain beats whose signal resembles VT or VF."""
    is_guess = may_be_ventricular & (beats.confidence < _CERTAIN_CONFIDENCE) & (beats.atrial == AtrialRhythm.SINUS)
    return np.where(is_guess, np.uint8(AtrialRhythm.UNDETERMINED), beats.atrial)


def classify_p_waves(p_time_s: FloatArray, beats: Beats, episodes: Sequence[Episode]) -> PWaves:
    """Return the P waves of sorted `p_time_s` outside AF, flutter, VF, noise and gaps, marked as conducted or not."""
    is_excluded = np.array([False, *(episode.rhythm in _RHYTHMS_WITHOUT_P_WAVES for episode in episodes)])
    p_time_s = p_time_s[~is_excluded[np.searchsorted([episode.start_s for episode in episodes], p_time_s, "right")]]
    is_conducted = match_codes(beats.kind, (*CONDUCTED_BEATS, Beat.APC, Beat.FUSION))
    is_conducted &= (beats.av != AvConduction.COMPLETE_BLOCK) & (beats.atrial != AtrialRhythm.JUNCTIONAL)
    qrs_s, (min_delay_s, max_delay_s) = beats.time_s[is_conducted], CONDUCTION_RANGE_S
    # Each QRS has at most one conducted P wave: the last one that is early enough.
    first, stop = np.searchsorted(p_time_s, [qrs_s - max_delay_s, qrs_s - min_delay_s])
    conducted = np.zeros(len(p_time_s), bool)
    conducted[stop[stop > first] - 1] = True
    # The QRS of a P wave just before noise, a gap or the recording's end may be out of view.
    ends_s = [item.start_s for item in episodes if item.rhythm in (*INVALID_RHYTHMS, Rhythm.UNKNOWN)]
    ends_s += [*(item.end_s for item in episodes[-1:]), np.inf]
    is_in_view = np.take(ends_s, np.searchsorted(ends_s, p_time_s)) - p_time_s > _MAX_EXPECTED_P_TO_QRS_S
    return PWaves(p_time_s, conducted)[conducted | is_in_view]


def find_interval_findings(intervals: Intervals, has_conducted_p_waves: bool) -> list[IntervalFinding]:
    is_narrow = intervals.qrs is not None and intervals.qrs < MIN_WIDE_QRS_MS
    criteria = {
        IntervalFinding.AV_BLOCK_1: has_conducted_p_waves and (intervals.pr or 0) > MAX_NORMAL_PR_MS,
        IntervalFinding.LONG_QT: is_narrow and (intervals.qtc or 0) >= MIN_LONG_QTC_MS,
    }
    return [finding for finding, is_met in criteria.items() if is_met]


def _extend_backward(mask: Mask, row_count: int) -> Mask:
    extended = mask.copy()
    for lag in range(1, row_count + 1):
        extended[:-lag] |= mask[lag:]
    return extended
