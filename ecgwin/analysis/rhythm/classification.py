"""Derive each beat's public rhythm from its type, atrial rhythm, AV conduction and RR interval."""

import numpy as np

from ecgwin.analysis import criteria
from ecgwin.analysis.criteria import match_codes
from ecgwin.core.array_types import FloatArray, IntArray, Mask
from ecgwin.core.labels import CONDUCTED_BEATS, AtrialRhythm, AvConduction, Beat, Rhythm
from ecgwin.core.results import Beats
from ecgwin.dsp.rolling import compute_latch_state, compute_rolling_sum, shift_rows

_IRREGULAR_LOG_RR_SD = 0.07
"""The standard deviation of the log of normal-to-normal intervals in sinus arrhythmia."""
_LIVE_WINDOW_BEATS, _OFFLINE_WINDOW_BEATS = 8, 32
_MIN_RR_S = 0.1
_MIN_ESCAPE_RR_S = 1.0
"""In complete block, a ventricular beat after a shorter interval is premature."""


def resolve_beat_types(beats: Beats, rr_s: FloatArray) -> IntArray:
    """Return the model's beat types, made consistent with its atrial rhythm and AV conduction."""
    kind = beats.kind.copy()
    is_apc_in_af = (kind == Beat.APC) & (beats.atrial == AtrialRhythm.AFIB)
    kind[is_apc_in_af] = np.take(CONDUCTED_BEATS, beats.scores[is_apc_in_af][:, CONDUCTED_BEATS].argmax(axis=1))
    # In a sustained SVT no beat is early, yet each is ectopic.
    kind[match_codes(kind, CONDUCTED_BEATS) & (beats.atrial == AtrialRhythm.SVT)] = Beat.APC
    is_escape = match_codes(kind, (*CONDUCTED_BEATS, Beat.APC)) | (kind == Beat.PVC) & (rr_s >= _MIN_ESCAPE_RR_S)
    kind[is_escape & (beats.av == AvConduction.COMPLETE_BLOCK)] = Beat.ESCAPE
    return kind


def classify_rhythms(rr_s: FloatArray, kind: IntArray, atrial: IntArray, av: IntArray, offline: bool) -> IntArray:
    """Return each beat's rhythm. `rr_s` is the interval before it, or NaN. Live, no later beat affects it."""
    ventricular_links = criteria.link_ventricular_beats(kind, rr_s, offline)
    vt, ivr = criteria.split_runs_by_rate(ventricular_links, rr_s, offline)
    if not offline:
        # Fusion beats belong to a run only if a PVC follows, so they cannot establish one.
        is_established = compute_latch_state((vt | ivr) & (kind == Beat.PVC), ~ventricular_links)
        vt, ivr = vt & is_established, ivr & is_established
    svt, ectopic = criteria.split_runs_by_rate(criteria.link_supraventricular_beats(kind, atrial, rr_s), rr_s, offline)
    is_paced = kind == Beat.PACED
    is_paced |= ~match_codes(kind, CONDUCTED_BEATS) & (shift_rows(is_paced, 1, False) | shift_rows(is_paced, 2, False))
    is_sinus = atrial == AtrialRhythm.SINUS
    # A run or an asystole does not change the rate of the sinus rhythm around it.
    in_run = vt | ivr | svt | ectopic
    is_sinus_rr = is_sinus & (rr_s < criteria.ASYSTOLE_S) & ~(in_run | ventricular_links | shift_rows(in_run, 1, False))
    sinus_bpm = np.round(60 / np.maximum(_compute_local_mean(rr_s, is_sinus_rr, offline), _MIN_RR_S))
    # The first rule that holds applies.
    rules = {
        Rhythm.VT: vt,
        Rhythm.AV_BLOCK_3: (av == AvConduction.COMPLETE_BLOCK) & ~is_paced,
        Rhythm.IVR: ivr,
        Rhythm.AFIB: atrial == AtrialRhythm.AFIB,
        Rhythm.AFLUTTER: atrial == AtrialRhythm.AFLUTTER,
        Rhythm.PACED: is_paced,
        Rhythm.AV_BLOCK_2: av == AvConduction.MOBITZ_2,
        Rhythm.WENCKEBACH: av == AvConduction.WENCKEBACH,
        Rhythm.SVT: svt,
        Rhythm.ECTOPIC_ATRIAL: ectopic,
        Rhythm.JUNCTIONAL: atrial == AtrialRhythm.JUNCTIONAL,
        **{
            rhythm: criteria.find_pvc_pattern(kind, rr_s, period, offline)
            for rhythm, period in criteria.PVC_PATTERN_PERIODS.items()
        },
        Rhythm.UNDETERMINED: ~is_sinus
        | criteria.find_run_beats(criteria.link_beats(kind == Beat.ESCAPE, rr_s), offline),
        Rhythm.SINUS_BRADY: sinus_bpm < criteria.BRADY_BPM,
        Rhythm.SINUS_TACHY: sinus_bpm > criteria.TACHY_BPM,
        Rhythm.SINUS_ARRHYTHMIA: detect_irregular_rr(np.where(is_sinus_rr, rr_s, np.nan), kind, offline),
        Rhythm.SINUS: np.isfinite(sinus_bpm),
    }
    return np.select(list(rules.values()), list(np.array(list(rules), np.uint8)), np.uint8(Rhythm.UNDETERMINED))


def detect_irregular_rr(rr_s: FloatArray, kind: IntArray, offline: bool) -> Mask:
    """Return a mask of the beats around which the intervals between conducted beats vary as in sinus arrhythmia."""
    is_normal = criteria.link_beats(match_codes(kind, CONDUCTED_BEATS), rr_s) & (rr_s < criteria.PAUSE_S)
    log_rr = np.log(np.maximum(rr_s, _MIN_RR_S))
    mean = _compute_local_mean(log_rr, is_normal, offline)
    return _compute_local_mean(log_rr**2, is_normal, offline) - mean**2 > _IRREGULAR_LOG_RR_SD**2


def _compute_local_mean(values: FloatArray, included: Mask, offline: bool) -> FloatArray:
    size, lookahead = (_OFFLINE_WINDOW_BEATS, _OFFLINE_WINDOW_BEATS // 2) if offline else (_LIVE_WINDOW_BEATS, 0)
    total, count = (
        compute_rolling_sum(np.concatenate([column, np.zeros(lookahead)]), size)[lookahead:]
        for column in (np.where(included, values, 0), included)
    )
    mean: FloatArray = np.divide(total, count, out=np.full(len(total), np.nan), where=count > 0)
    return mean
