"""QRS onsets and offsets of a source."""

from dataclasses import dataclass

import numpy as np

from ecgwin.analysis.delineation.fiducial_points import compute_median_beat, delineate_beat
from ecgwin.core.array_types import FloatArray
from ecgwin.core.labels import Rhythm
from ecgwin.core.progress import Progress
from ecgwin.core.recording import Lead
from ecgwin.explore.sources import Source
from ecgwin.explore.waveforms import select_even_indices

REFRACTORY_S = 0.2
DEFAULT_HALF_QRS_S = 0.06
MAX_DETECTION_ELECTRODES = 48


@dataclass(frozen=True, eq=False)
class QrsComplexes:
    time_s: FloatArray
    start_s: FloatArray
    end_s: FloatArray


def find_qrs_complexes(source: Source, progress: Progress) -> QrsComplexes:
    """Return the file's fiducials if present; otherwise detect across a map's leads, or with the model."""
    if source.fiducials:
        start_s, end_s = np.array([(fiducial.qrs_start_s, fiducial.qrs_end_s) for fiducial in source.fiducials]).T
        leads = _sample_leads(source.leads)
        centers_s = [_compute_center_s(leads, *limits) for limits in zip(start_s, end_s, strict=True)]
        return QrsComplexes(np.array(centers_s), start_s, end_s)
    if source.is_map:
        disconnected = find_mains_only_electrodes(source)
        return _detect_across_leads(_sample_leads([lead for lead in source.leads if lead.name not in disconnected]))
    return _detect_with_model(source, progress)


def find_mains_only_electrodes(source: Source) -> frozenset[str]:
    """Return a map's disconnected electrodes: those with a high median slope and no steep peaks."""
    if not source.is_map or source.fiducials:
        return frozenset()
    leads = [lead for lead in source.leads if lead.rate_hz == source.lead.rate_hz]
    slopes = np.abs(_compute_slopes(_build_lead_matrix(leads, 0, min(leads[0].duration_s, 3)), leads[0].rate_hz))
    median_slope, peak_slope = np.percentile(slopes, [50, 99], axis=1)
    # A sine wave's steepest slope is 1.4 times its median one; a QRS's is ten times or more.
    is_mains = (peak_slope < 2 * median_slope) & (median_slope > 5 * np.quantile(median_slope, 0.25))
    return frozenset(lead.name for lead, mains_only in zip(leads, is_mains, strict=True) if mains_only)


def _detect_with_model(source: Source, progress: Progress) -> QrsComplexes:
    beats = source.get_reading(progress).beats
    readable = beats.rhythm != Rhythm.NOISE
    time_s, kinds = beats.time_s[readable], beats.kind[readable]
    start_s, end_s = time_s - DEFAULT_HALF_QRS_S, time_s + DEFAULT_HALF_QRS_S
    for kind in np.unique(kinds):
        matching = kinds == kind
        median = compute_median_beat(source.lead, time_s[matching])
        limits = median and delineate_beat(median)
        if limits and limits.qrs_start_s is not None and limits.qrs_end_s is not None:
            start_s[matching] = time_s[matching] + limits.qrs_start_s
            end_s[matching] = time_s[matching] + limits.qrs_end_s
    return QrsComplexes(time_s, start_s, end_s)


def _detect_across_leads(leads: list[Lead]) -> QrsComplexes:
    """Detect QRS complexes as the segments in which the spatial potential pattern changes fastest."""
    from scipy.ndimage import grey_closing, maximum_filter1d, median_filter, uniform_filter1d

    rate_hz = leads[0].rate_hz

    def to_samples(seconds: float) -> int:
        return max(round(seconds * rate_hz), 1)

    slopes = _compute_slopes(_build_lead_matrix(leads, 0, leads[0].duration_s), rate_hz)
    # Common-mode signal is mains noise or the reference; the temporal median removes pacing spikes.
    activity = np.abs(slopes - slopes.mean(axis=0) if len(leads) > 1 else slopes).mean(axis=0)
    activity = uniform_filter1d(median_filter(activity, to_samples(0.017)), to_samples(0.017))
    activity -= np.quantile(activity, 0.25)
    radius = to_samples(REFRACTORY_S)
    above_threshold = activity > np.maximum(
        0.4 * maximum_filter1d(activity, to_samples(3)), np.quantile(activity, 0.5) * 4
    )
    # Activity dips briefly at the apex of the QRS loop, which is not the QRS offset.
    bridged = grey_closing(activity, to_samples(0.04))
    limits: list[tuple[float, float]] = []
    for peak in np.flatnonzero(above_threshold & (activity == maximum_filter1d(activity, 2 * radius + 1))):
        first = max(int(peak) - radius, 0)
        quiet = first + np.flatnonzero(bridged[first : peak + radius] < 0.08 * activity[peak])
        before, after = quiet[quiet < peak], quiet[quiet > peak]
        if len(before) and len(after) and (not limits or before[-1] / rate_hz > limits[-1][1]):
            limits.append((before[-1] / rate_hz, after[0] / rate_hz))
    start_s, end_s = np.reshape(limits, (-1, 2)).T
    return QrsComplexes(np.array([_compute_center_s(leads, *limit) for limit in limits]), start_s, end_s)


def _compute_center_s(leads: list[Lead], start_s: float, end_s: float) -> float:
    """Return the power centroid of a complex, which varies less between beats than its onset and offset."""
    potentials = _build_lead_matrix(leads, start_s, end_s)
    power = ((potentials - potentials[:, :1]) ** 2).sum(axis=0, dtype=np.float64) + 1e-30
    return start_s + float(np.average(np.arange(len(power)), weights=power)) / leads[0].rate_hz


def _sample_leads(leads: list[Lead]) -> list[Lead]:
    return [leads[row] for row in select_even_indices(len(leads), MAX_DETECTION_ELECTRODES)]


def _build_lead_matrix(leads: list[Lead], start_s: float, end_s: float) -> FloatArray:
    matching = [lead.between(start_s, end_s) for lead in leads if lead.rate_hz == leads[0].rate_hz]
    return np.asarray(np.nan_to_num(np.stack(matching), copy=False))


def _compute_slopes(potentials: FloatArray, rate_hz: float) -> FloatArray:
    """Return the change over the 4 ms around each sample."""
    lag = max(round(0.002 * rate_hz), 1)
    padded = np.pad(potentials, ((0, 0), (lag, lag)), mode="edge")
    slopes: FloatArray = padded[:, 2 * lag :] - padded[:, : -2 * lag]
    return slopes
