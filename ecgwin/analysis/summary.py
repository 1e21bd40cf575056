"""Findings and mean heart rate of an analysis result."""

import numpy as np

from ecgwin.analysis import criteria
from ecgwin.analysis.rhythm.classification import detect_irregular_rr
from ecgwin.core.labels import AV_BLOCK_RHYTHMS, CONDUCTED_BEATS, SINUS_RHYTHMS, Beat, IntervalFinding, Rhythm
from ecgwin.core.results import Reading

_SUSTAINED_FRACTION = 0.4
"""A rhythm is reported if it lasts `criteria.SUSTAINED_S`, or this fraction of a shorter recording."""
_ALWAYS_REPORTED = (Rhythm.SVT, Rhythm.VT, Rhythm.VF, Rhythm.ASYSTOLE, Rhythm.IVR, *AV_BLOCK_RHYTHMS.values())
_CONDUCTING_RHYTHMS = (*SINUS_RHYTHMS, Rhythm.ECTOPIC_ATRIAL, Rhythm.BIGEMINY, Rhythm.TRIGEMINY)
"""The rhythms in which the PR interval is meaningful."""
_MIN_DOMINANT_FRACTION, _MIN_DOMINANT_BEATS = 0.3, 300
"""Bundle branch block or pacing is reported above this fraction or count of the dominant beats."""
_MIN_CONFIDENCE = {
    Beat.LBBB: 0.6,
    Beat.RBBB: 0.5,
    Beat.PACED: 0.0,
    Beat.APC: 0.7,
    Beat.PVC: 0.8,
    Beat.FUSION: 0.6,
    Beat.ESCAPE: 0.6,
}


def mean_hr_bpm(reading: Reading) -> float | None:
    """Compute the mean heart rate over the RR intervals outside gaps, noise and VF.

    Parameters
    ----------
    reading : Reading
        An analysis result.

    Returns
    -------
    float or None
        Beats per minute, or None if there is no valid RR interval.
    """
    rr_s = criteria.compute_valid_rr_intervals(reading)
    rr_s = rr_s[np.isfinite(rr_s)]
    return float(60 / rr_s.mean()) if len(rr_s) and rr_s.any() else None


def findings(reading: Reading) -> list[str]:
    """List the reportable rhythms, beat types and interval findings.

    Parameters
    ----------
    reading : Reading
        An analysis result.

    Returns
    -------
    list of str
        Rhythm labels by descending duration, then beat type labels, then `av_block_1`, `long_qt` and `wpw`.
    """
    labels = [term.label for term in (*_select_rhythm_findings(reading), *_select_beat_findings(reading))]
    return list(dict.fromkeys(labels + [finding.value for finding in _select_interval_findings(reading)]))


def _select_interval_findings(reading: Reading) -> list[IntervalFinding]:
    if reading.predates_av_block:  # A stored result keeps the findings that it had.
        return []
    beats = reading.beats
    is_conducting = (
        2 * criteria.match_codes(beats.rhythm, _CONDUCTING_RHYTHMS).sum() > criteria.find_valid_beats(beats).sum()
    )
    found = criteria.find_interval_findings(reading.intervals_ms, bool(is_conducting))
    return [*found, IntervalFinding.WPW] if reading.preexcitation else found


def _select_rhythm_findings(reading: Reading) -> list[Rhythm]:
    durations_s = dict.fromkeys(Rhythm, 0.0)
    for episode in reading.episodes:
        durations_s[episode.rhythm] += episode.duration_s
    del durations_s[Rhythm.UNKNOWN]
    min_duration_s = dict.fromkeys(
        Rhythm, min(criteria.SUSTAINED_S, _SUSTAINED_FRACTION * criteria.compute_readable_s(reading))
    )
    min_duration_s |= dict.fromkeys(_ALWAYS_REPORTED, 0.0)
    if not len(reading.beats):
        del durations_s[Rhythm.UNDETERMINED]
    min_duration_s[Rhythm.NOISE] = _SUSTAINED_FRACTION * reading.duration_s
    sinus_s = {rhythm: durations_s.pop(rhythm) for rhythm in SINUS_RHYTHMS}
    reported = {rhythm: length_s for rhythm, length_s in durations_s.items() if length_s > min_duration_s[rhythm]}
    if (all_sinus_s := sum(sinus_s.values())) > min_duration_s[Rhythm.SINUS]:
        # An episode has one rhythm, but sinus bradycardia can also be irregular.
        beats = reading.beats
        is_irregular = detect_irregular_rr(criteria.compute_valid_rr_intervals(reading), beats.kind, offline=True)
        slow = beats.rhythm == Rhythm.SINUS_BRADY
        sinus_s[Rhythm.SINUS_ARRHYTHMIA] += (
            sinus_s[Rhythm.SINUS_BRADY] * is_irregular[slow].sum() / max(int(slow.sum()), 1)
        )
        # Long recordings contain every sinus rate, so only a predominant one is a finding.
        predominant = {rhythm: s for rhythm, s in sinus_s.items() if s > _SUSTAINED_FRACTION * all_sinus_s}
        reported |= predominant or {Rhythm.SINUS: all_sinus_s}
    return sorted(reported, key=reported.__getitem__, reverse=True)


def _select_beat_findings(reading: Reading) -> list[Beat]:
    beats = reading.beats
    counted_kinds = criteria.get_counted_kinds(beats)
    dominant = criteria.match_codes(counted_kinds, (*CONDUCTED_BEATS, Beat.PACED))
    min_count = min(_MIN_DOMINANT_FRACTION * dominant.sum(), _MIN_DOMINANT_BEATS)
    return [
        kind
        for kind, confidence in _MIN_CONFIDENCE.items()
        if ((counted_kinds == kind) & (beats.confidence > confidence)).sum()
        > (min_count if kind in (*CONDUCTED_BEATS, Beat.PACED) else 0)
    ]
