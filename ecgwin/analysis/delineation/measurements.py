"""Measurements on a recording's median beats: intervals, ST levels, frontal axis and pre-excitation."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ecgwin.analysis.classification.conduction_classifier import classify_conduction
from ecgwin.analysis.delineation.fiducial_points import (
    Delineation,
    FiducialPoints,
    MedianBeat,
    delineate_dominant_beats,
)
from ecgwin.core.array_types import FloatArray
from ecgwin.core.lead_names import LIMB_LEAD_WEIGHTS, normalize_lead_name
from ecgwin.core.recording import Lead, is_st_measurable
from ecgwin.core.results import Reading

_PQ_OFFSETS_S = np.linspace(-0.024, 0, 7)
"""The isoelectric reference, from the QRS onset."""
_ST_OFFSETS_S = np.linspace(0.05, 0.07, 6)
"""J + 60 ms, averaged over 20 ms to reduce noise and mains hum."""
_EINTHOVEN_VECTORS = np.array([[1, 0], [0.5, np.sqrt(3) / 2]])
"""Directions of leads I and II: 0 and 60 degrees."""
_MIN_AXIS_MV = 0.02
"""Below this mean QRS vector, the axis is indeterminate."""
_PREEXCITATION_THRESHOLD = 0.8
"""Pre-excitation is rare, so a lower threshold would mostly add false findings."""


def measure_recording(leads: Sequence[Lead], reading: Reading) -> Reading:
    """Return `reading` with the measurements of its dominant beats. The first of `leads` is the primary lead."""
    delineation = delineate_dominant_beats(leads, reading)
    levels_mv = {median.lead_name: measure_st_level(median, delineation.fiducials) for median in delineation.medians}
    return replace(
        reading,
        intervals_ms=delineation.intervals_ms,
        st_mv={name: level_mv for name, level_mv in levels_mv.items() if level_mv is not None},
        axis_deg=measure_frontal_axis(delineation.medians, delineation.fiducials),
        preexcitation=_detect_preexcitation(delineation),
    )


def measure_st_level(median: MedianBeat, fiducials: FiducialPoints) -> float | None:
    """Return the level in mV at J + 60 ms against the PQ segment, or None without calibration or QRS limits."""
    if not is_st_measurable(median.lead_name, median.calibrated):
        return None
    if fiducials.qrs_start_s is None or fiducials.qrs_end_s is None:
        return None
    return _measure_level(median, fiducials.qrs_start_s, fiducials.qrs_end_s + _ST_OFFSETS_S)


def measure_frontal_axis(medians: Sequence[MedianBeat], fiducials: FiducialPoints) -> float | None:
    """Return the direction of the mean QRS vector, -180 to 180 degrees, or None without two calibrated limb leads."""
    calibrated = {normalize_lead_name(median.lead_name): median for median in reversed(medians) if median.calibrated}
    names = [name for name in LIMB_LEAD_WEIGHTS if name in calibrated]
    if len(names) < 2 or fiducials.qrs_start_s is None or fiducials.qrs_end_s is None:
        return None
    qrs_times_s = np.linspace(fiducials.qrs_start_s, fiducials.qrs_end_s)
    levels_mv = [_measure_level(calibrated[name], fiducials.qrs_start_s, qrs_times_s) for name in names]
    directions = np.array([LIMB_LEAD_WEIGHTS[name] for name in names]) @ _EINTHOVEN_VECTORS
    x_mv, y_mv = np.linalg.lstsq(directions, levels_mv)[0]
    return float(np.degrees(np.arctan2(y_mv, x_mv))) if np.hypot(x_mv, y_mv) >= _MIN_AXIS_MV else None


def _measure_level(median: MedianBeat, qrs_start_s: float, times_s: FloatArray) -> float:
    """Return the mean level at `times_s` against the PQ segment."""
    sample_times_s = np.arange(len(median.samples)) / median.rate_hz - median.peak_s
    baseline = np.interp(qrs_start_s + _PQ_OFFSETS_S, sample_times_s, median.samples).mean()
    return float(np.interp(times_s, sample_times_s, median.samples).mean() - baseline)


def _detect_preexcitation(delineation: Delineation) -> bool:
    if not delineation.medians:
        return False
    return classify_conduction(delineation.medians).preexcitation_probability > _PREEXCITATION_THRESHOLD
