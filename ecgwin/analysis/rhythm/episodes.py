"""Build contiguous rhythm episodes that are consistent with the beats' rhythms.

Overlays are the episodes that the signal itself determines: noise, VF and gaps (`unknown`). Later ones take precedence.
"""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np

from ecgwin.analysis import criteria
from ecgwin.analysis.criteria import match_codes
from ecgwin.analysis.rhythm.classification import classify_rhythms, resolve_beat_types
from ecgwin.core.array_types import FloatArray, IntArray
from ecgwin.core.labels import CONDUCTED_BEATS, SINUS_RHYTHMS, Beat, Rhythm
from ecgwin.core.results import Beats, Episode, create_episodes

_LEAD_IN_S = 0.2
"""How long before its first beat an episode starts."""
_ASYSTOLE_OFFSET_S = 0.001
"""Asystole lasts from beat to beat, as a pause does, but contains neither beat."""
_MIN_FLAT_S = 2.0
"""Between VF episodes, this long without VF or a beat is a flat line."""
_MASKING_RHYTHMS = (*criteria.INVALID_RHYTHMS, Rhythm.UNKNOWN)


def interpret_beats(beats: Beats, duration_s: float, overlays: Sequence[Episode]) -> tuple[Beats, tuple[Episode, ...]]:
    """Return the final beats and episodes of the offline pass, given the model's `kind`, `atrial` and `av`."""
    overlays = [*find_vf_interruptions(overlays, beats), *overlays]
    rr_s = criteria.compute_rr_intervals(beats.time_s, [(item.start_s, item.end_s) for item in overlays])
    return derive_rhythms(replace(beats, kind=resolve_beat_types(beats, rr_s)), duration_s, overlays)


def derive_rhythms(
    beats: Beats, duration_s: float, overlays: Sequence[Episode], marked: Sequence[Episode] = ()
) -> tuple[Beats, tuple[Episode, ...]]:
    """Return the beats with their offline rhythms, and their episodes. `marked` overrides everything but gaps."""
    marked = [*marked, *(item for item in overlays if item.rhythm == Rhythm.UNKNOWN)]
    edges_s, codes = _apply_layers(np.array([0, duration_s]), np.array([Rhythm.SINUS]), [*overlays, *marked])
    rows = np.flatnonzero(match_codes(codes, _MASKING_RHYTHMS))
    masking = create_episodes(codes[rows], edges_s[rows], edges_s[rows + 1])
    rr_s = criteria.compute_rr_intervals(beats.time_s, [(item.start_s, item.end_s) for item in masking])
    beats = replace(beats, rhythm=classify_rhythms(rr_s, beats.kind, beats.atrial, beats.av, offline=True))
    edges_s, codes = _build_segments(beats, duration_s, masking)
    salvo_rows = np.flatnonzero(match_codes(codes, criteria.SALVO_RHYTHMS))
    is_close = edges_s[salvo_rows[1:]] - edges_s[salvo_rows[:-1] + 1] <= criteria.MAX_SALVO_GAP_S
    is_between = np.concatenate([[False], is_close, [False]])[np.searchsorted(salvo_rows, np.arange(len(codes)))]
    codes[is_between & match_codes(codes, SINUS_RHYTHMS)] = Rhythm.UNDETERMINED
    return _convert_segments(beats, *_apply_layers(edges_s, codes, marked))


def build_episodes(beats: Beats, duration_s: float, overlays: Sequence[Episode]) -> tuple[Beats, tuple[Episode, ...]]:
    """Return beats that already have rhythms, with `overlays` applied, and episodes that cover the recording."""
    return _convert_segments(beats, *_build_segments(beats, duration_s, overlays))


def find_vf_interruptions(overlays: Sequence[Episode], beats: Beats) -> list[Episode]:
    """Return the short intervals between VF episodes that contain neither a conducted rhythm nor a flat line."""
    interruptions = []
    for before, after in pairwise(overlay for overlay in overlays if overlay.rhythm == Rhythm.VF):
        rows = slice(*np.searchsorted(beats.time_s, [before.end_s, after.start_s]))
        if (
            after.start_s - before.end_s < criteria.MAX_SALVO_GAP_S
            and match_codes(beats.kind[rows], (*CONDUCTED_BEATS, Beat.APC)).sum() <= 1
            and np.diff([before.end_s, *beats.time_s[rows], after.start_s]).max() < _MIN_FLAT_S
        ):
            interruptions.append(Episode(Rhythm.VF, before.end_s, after.start_s))
    return interruptions


def sample_codes(time_s: FloatArray, changes_s: FloatArray, codes: IntArray) -> IntArray:
    """Return the code that holds at each sorted time. There is one more code than there are changes."""
    counts = np.diff(np.searchsorted(time_s, changes_s), prepend=0, append=len(time_s))
    return np.repeat(codes.astype(np.uint8), counts)


def _build_segments(beats: Beats, duration_s: float, overlays: Sequence[Episode]) -> tuple[FloatArray, IntArray]:
    """Return the edges and the rhythms of segments that cover the recording."""
    time_s = beats.time_s
    changes = 1 + np.flatnonzero(np.diff(beats.rhythm))
    starts_s = np.maximum(time_s[changes] - _LEAD_IN_S, (time_s[changes] + time_s[changes - 1]) / 2)
    edges_s, codes = _apply_layers(
        np.concatenate([[0], starts_s.clip(0, duration_s), [duration_s]]),
        beats.rhythm[np.append(0, changes)] if len(beats) else np.array([Rhythm.UNDETERMINED]),
        [*_find_asystole_episodes(time_s, duration_s, overlays), *overlays],
    )
    # A rhythm does not resume after VF, noise or a gap without a beat.
    is_empty = np.diff(np.searchsorted(time_s, edges_s)) == 0
    previous = np.append(Rhythm.SINUS, codes[:-1])[: len(codes)]
    is_resumed = is_empty & match_codes(previous, _MASKING_RHYTHMS)
    is_resumed &= ~match_codes(codes, (*_MASKING_RHYTHMS, Rhythm.ASYSTOLE))
    is_noise_margin = (previous == Rhythm.NOISE) & (np.diff(edges_s) < _LEAD_IN_S)
    codes[is_resumed] = np.where(is_noise_margin, Rhythm.NOISE, Rhythm.UNDETERMINED)[is_resumed]
    return edges_s, codes


def _apply_layers(edges_s: FloatArray, codes: IntArray, layers: Sequence[Episode]) -> tuple[FloatArray, IntArray]:
    """Return the segments with `layers` written over them in order, and equal neighbors merged."""
    spans_s = np.clip(np.reshape([(item.start_s, item.end_s) for item in layers], (-1, 2)), 0, edges_s[-1])
    new_edges_s = np.unique(np.concatenate([edges_s, spans_s.ravel()]))
    codes = codes[np.searchsorted(edges_s, new_edges_s[:-1], "right") - 1]
    for layer, (first, stop) in zip(layers, np.searchsorted(new_edges_s, spans_s), strict=True):
        codes[first:stop] = layer.rhythm
    rows = np.flatnonzero(np.diff(codes, prepend=-1))
    return np.append(new_edges_s[rows], edges_s[-1]), codes[rows]


def _convert_segments(beats: Beats, edges_s: FloatArray, codes: IntArray) -> tuple[Beats, tuple[Episode, ...]]:
    edges_s, codes = _apply_layers(edges_s, codes, ())
    if not len(codes):
        return beats, ()
    rhythm = sample_codes(beats.time_s, edges_s[1:-1], codes)
    return replace(beats, rhythm=rhythm), create_episodes(codes, edges_s[:-1], edges_s[1:])


def _find_asystole_episodes(time_s: FloatArray, duration_s: float, overlays: Sequence[Episode]) -> list[Episode]:
    masked_edges_s = [edge_s for overlay in overlays for edge_s in (overlay.start_s, overlay.end_s)]
    boundaries_s = np.sort(np.concatenate([[0, duration_s], time_s, masked_edges_s]))
    rows = np.flatnonzero(np.diff(boundaries_s) >= criteria.ASYSTOLE_S)
    starts_s = boundaries_s[rows] + _ASYSTOLE_OFFSET_S * np.isin(boundaries_s[rows], time_s)
    return list(create_episodes(np.full(len(rows), Rhythm.ASYSTOLE), starts_s, boundaries_s[rows + 1]))
