"""Update an analysis result from a clinician's corrections."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ecgwin.analysis import criteria
from ecgwin.analysis.classification.patient_adaptation import adapt_to_patient
from ecgwin.analysis.rhythm.episodes import derive_rhythms
from ecgwin.core.array_types import FloatArray, IntArray
from ecgwin.core.errors import EcgError
from ecgwin.core.labels import CONDUCTED_BEATS, AtrialRhythm, AvConduction, Beat, Rhythm
from ecgwin.core.results import Beats, Episode, Reading, apply_implied_rhythms
from ecgwin.dsp.matching import find_nearest_indices

BEAT_MATCH_TOLERANCE_S = 0.15


def recompute_rhythms(reading: Reading, beats: Beats, marked: Sequence[Episode] = ()) -> Reading:
    """Return `reading` with `beats` and the rhythms derived from them. `marked` episodes take precedence."""
    overlays = [item for item in reading.episodes if item.rhythm in criteria.INVALID_RHYTHMS]
    overlays += [Episode(Rhythm.UNKNOWN, *gap) for gap in reading.gaps]
    beats, episodes = derive_rhythms(_inherit_atrial_and_av(reading.beats, beats), reading.duration_s, overlays, marked)
    if marked:
        is_marked = np.zeros(len(beats), bool)
        for first, stop in np.searchsorted(beats.time_s, [(item.start_s, item.end_s) for item in marked]):
            is_marked[first:stop] = True
        beats = apply_implied_rhythms(beats, is_marked)
    p_waves = criteria.classify_p_waves(reading.p_waves.time_s, beats, episodes)
    return replace(reading, beats=beats, episodes=episodes, p_waves=p_waves)


def apply_labels(reading: Reading, time_s: FloatArray, kind: IntArray) -> Reading:
    """Apply beat labels, add the labeled beats that were missed, and reclassify the others."""
    if len(time_s) and not 0 <= time_s.min() <= time_s.max() <= reading.duration_s:
        raise EcgError(f"the labels reach outside the recording's {reading.duration_s:.1f} s")
    beats = reading.beats
    rows = find_nearest_indices(beats.time_s, time_s, BEAT_MATCH_TOLERANCE_S)
    matched = rows >= 0
    # If two labels match one beat, the more distant one becomes a new beat.
    matched[matched] = find_nearest_indices(time_s, beats.time_s[rows[matched]]) == np.flatnonzero(matched)
    beats = adapt_to_patient(beats, rows[matched], kind[matched])
    beats = Beats.concatenate_parts([beats, Beats.from_labels(time_s[~matched], kind[~matched])])
    return recompute_rhythms(reading, beats[np.argsort(beats.time_s, kind="stable")])


def _inherit_atrial_and_av(original: Beats, beats: Beats) -> Beats:
    """Return `beats` with the atrial rhythm and AV conduction of the nearest original beats."""
    if not len(original):
        return beats
    is_unmoved = np.array_equal(original.time_s, beats.time_s)
    rows = slice(None) if is_unmoved else find_nearest_indices(original.time_s, beats.time_s)
    atrial, av = original.atrial[rows].copy(), original.av[rows].copy()
    # Relabeling an APC or an escape beat as conducted contradicts the rhythm that it belonged to.
    is_conducted = criteria.match_codes(beats.kind, CONDUCTED_BEATS)
    is_ectopic = criteria.match_codes(atrial, (AtrialRhythm.SVT, AtrialRhythm.ECTOPIC))
    atrial[is_conducted & is_ectopic & (original.kind[rows] == Beat.APC)] = AtrialRhythm.SINUS
    av[is_conducted & (av == AvConduction.COMPLETE_BLOCK) & (original.kind[rows] == Beat.ESCAPE)] = AvConduction.NORMAL
    return replace(beats, atrial=atrial, av=av)
