"""ST-T segments: from the J point to the end of T, resampled to 80 points."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ecgwin.analysis.delineation.fiducial_points import compute_median_beat, delineate_beat, select_dominant_beats
from ecgwin.core.array_types import FloatArray
from ecgwin.core.errors import EcgError
from ecgwin.core.lead_names import normalize_lead_name
from ecgwin.core.progress import Progress, ignore_progress
from ecgwin.core.recording import Lead
from ecgwin.explore.qrs import find_qrs_complexes
from ecgwin.explore.sources import Source
from ecgwin.explore.waveforms import sample_waveforms, select_even_indices
from ecgwin.review.corrections import get_adjusted_fiducials

POINT_COUNT = 80
PAPER_LEADS = ("I", "II", "V1", "V2", "V3", "V4", "V5", "V6")
MAX_BEATS = 30
"""Per recording, so that a long recording does not outweigh short ones."""
BEFORE_QRS_S = np.linspace(-0.025, -0.005, 11)
DEFAULT_QRS_START_S = -0.06
MIN_J_POINT_S = -0.1
MAX_SEGMENT_S = 1.0
MAX_RR_S = 2.0


@dataclass(frozen=True)
class SegmentLimits:
    """Times in seconds from the QRS peak or, for a map, from the QRS center."""

    j_s: float
    t_end_s: float
    is_manual: bool = False

    def __post_init__(self) -> None:
        if not MIN_J_POINT_S <= self.j_s < self.t_end_s <= self.j_s + MAX_SEGMENT_S:
            raise EcgError(
                f"the end of T must follow the J point by at most {MAX_SEGMENT_S * 1000:g} ms, and the J point must be "
                f"at least {MIN_J_POINT_S * 1000:g} ms, got J point {self.j_s * 1000:g} ms "
                f"and end of T {self.t_end_s * 1000:g} ms"
            )


@dataclass(frozen=True)
class SegmentOptions:
    leads: tuple[str, ...] = ()
    """Empty selects the paper's leads, or all leads if it has none of them."""
    median: bool = False
    """One segment for each lead, the median of its beats."""


@dataclass(frozen=True, eq=False)
class DelineatedBeats:
    """A source's dominant beats, and the ST-T limits detected on them, common to all its leads."""

    source: Source
    leads: list[Lead]
    time_s: FloatArray
    next_s: FloatArray
    """Time of the following beat if it has the same type, else NaN."""
    qrs_start_s: float
    detected_limits: SegmentLimits | None

    def extract_waveforms(self, lead: Lead, offsets_s: FloatArray) -> FloatArray:
        """Return each beat at `offsets_s`, minus a linear baseline between consecutive PQ segments."""
        level_offsets_s = self.qrs_start_s + BEFORE_QRS_S
        level = sample_waveforms(lead, self.time_s, level_offsets_s).mean(axis=1)
        slope = np.zeros(len(level))
        followed = np.isfinite(self.next_s)
        rise = sample_waveforms(lead, self.next_s[followed], level_offsets_s).mean(axis=1) - level[followed]
        slope[followed] = np.nan_to_num(rise / (self.next_s - self.time_s)[followed])
        baseline = level[:, None] + slope[:, None] * (offsets_s - level_offsets_s.mean())
        corrected: FloatArray = sample_waveforms(lead, self.time_s, offsets_s) - baseline
        return corrected

    def compute_median_beats(self, offsets_s: FloatArray) -> FloatArray:
        """Return a row for each lead, NaN where it has no signal."""
        beats = np.array([self.extract_waveforms(lead, offsets_s) for lead in self.leads])
        absent = np.isnan(beats).all(axis=1)
        return np.where(absent, np.nan, np.nanmedian(np.where(absent[:, None], 0, beats), axis=1))


@dataclass(frozen=True, eq=False)
class Segments:
    """One source's segments: a row each in the arrays."""

    waves: DelineatedBeats
    limits: SegmentLimits
    waveforms: FloatArray
    lead: list[str]
    time_s: FloatArray


def delineate_source(source: Source, options: SegmentOptions, progress: Progress = ignore_progress) -> DelineatedBeats:
    leads = _select_leads(source, options.leads)
    if source.is_map:
        return _delineate_from_fiducials(source, leads)
    reading = source.get_reading(progress)
    dominant_s, _ = select_dominant_beats(reading)
    if not len(dominant_s):
        raise EcgError("no valid beats were detected")
    time_s = dominant_s[select_even_indices(len(dominant_s), MAX_BEATS)]
    beats = reading.beats
    rows = np.searchsorted(beats.time_s, time_s)
    following = np.minimum(rows + 1, len(beats) - 1)
    rr_s = beats.time_s[following] - time_s
    same_kind = (beats.kind[following] == beats.kind[rows]) & (rr_s > 0) & (rr_s < MAX_RR_S)

    limits = [delineate_beat(median) for lead in leads if (median := compute_median_beat(lead, dominant_s))]
    start_s = _compute_median([points.qrs_start_s for points in limits])
    j_s = _compute_median([points.qrs_end_s for points in limits])
    t_end_s = _compute_median([points.t_end_s for points in limits])
    detected_limits = _make_limits(j_s, t_end_s)
    if source.session and (reviewed := get_adjusted_fiducials(source.session.edits)):
        detected_limits = _make_limits(reviewed.qrs_end_s, reviewed.t_end_s, is_manual=True) or detected_limits
    next_s = np.where(same_kind, time_s + rr_s, np.nan)
    return DelineatedBeats(source, leads, time_s, next_s, start_s or DEFAULT_QRS_START_S, detected_limits)


def extract_segments(
    waves: DelineatedBeats, options: SegmentOptions, manual_limits: SegmentLimits | None = None
) -> Segments:
    limits = manual_limits or waves.detected_limits
    if limits is None:
        raise EcgError("the J point or the end of T was not detected; set them manually")
    offsets_s = np.linspace(limits.j_s, limits.t_end_s, POINT_COUNT)
    if options.median:
        waveforms, time_s = waves.compute_median_beats(offsets_s), waves.time_s[[len(waves.time_s) // 2]]
    else:
        waveforms, time_s = (
            np.vstack([waves.extract_waveforms(lead, offsets_s) for lead in waves.leads]),
            waves.time_s,
        )
    valid = np.isfinite(waveforms).all(axis=1) & (np.ptp(waveforms, axis=1) > 0)
    if not valid.any():
        raise EcgError("every ST-T segment is flat or has a gap")
    names = np.repeat([lead.name for lead in waves.leads], len(time_s))
    return Segments(waves, limits, waveforms[valid], names[valid].tolist(), np.tile(time_s, len(waves.leads))[valid])


def _select_leads(source: Source, names: Sequence[str]) -> list[Lead]:
    requested = [normalize_lead_name(name) for name in names or PAPER_LEADS]
    leads = [lead for lead in source.leads if normalize_lead_name(lead.name) in requested]
    if names and not leads:
        raise EcgError(f"none of the requested leads was found: {', '.join(names)}")
    leads.sort(key=lambda lead: requested.index(normalize_lead_name(lead.name)))
    return leads or source.leads


def _delineate_from_fiducials(source: Source, leads: list[Lead]) -> DelineatedBeats:
    complexes = find_qrs_complexes(source, ignore_progress)
    time_s = complexes.time_s
    if not len(time_s):
        raise EcgError("no QRS complex was detected")
    pairs = zip(source.fiducials, time_s, strict=False)
    t_end_s = _compute_median([marks.t_end_s and marks.t_end_s - center_s for marks, center_s in pairs])
    detected_limits = _make_limits(float(np.median(complexes.end_s - time_s)), t_end_s)
    rows = select_even_indices(len(time_s), MAX_BEATS)
    start_s = float(np.median(complexes.start_s - time_s))
    return DelineatedBeats(source, leads, time_s[rows], np.append(time_s[1:], np.nan)[rows], start_s, detected_limits)


def _make_limits(j_s: float | None, t_end_s: float | None, is_manual: bool = False) -> SegmentLimits | None:
    try:
        return None if j_s is None or t_end_s is None else SegmentLimits(j_s, t_end_s, is_manual)
    except EcgError:
        return None


def _compute_median(values: Sequence[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return float(np.median(known)) if known else None
