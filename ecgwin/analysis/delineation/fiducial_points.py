"""The median beat, its fiducial points, and the PR, QRS and QT intervals."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ecgwin.analysis.classification.activations import compute_sigmoid, compute_softmax
from ecgwin.analysis.models.networks import load_network
from ecgwin.analysis.preprocessing import compress_amplitude
from ecgwin.core.array_types import FloatArray, IntArray, Mask
from ecgwin.core.labels import CONDUCTED_BEATS, Beat, Rhythm
from ecgwin.core.recording import Lead
from ecgwin.core.results import Intervals, Reading
from ecgwin.dsp.resample import resample_signal
from ecgwin.dsp.rolling import shift_rows

DELINEATION_RATE_HZ = 250
SAMPLES_BEFORE, SAMPLES_AFTER = 128, 192
SAMPLE_COUNT = SAMPLES_BEFORE + SAMPLES_AFTER
FIDUCIAL_COUNT = 5
_QRS = slice(SAMPLES_BEFORE - 20, SAMPLES_BEFORE + 20)
_QRS_AND_ST = slice(SAMPLES_BEFORE - 25, SAMPLES_BEFORE + 40)
_RAMP = np.linspace(-1, 1, SAMPLE_COUNT)
_FLAT_FRACTION = 1e-6
"""Resampling a constant leaves rounding errors of up to this fraction of it."""
_MAX_RELATIVE_NOISE = 0.1
_MAX_SHIFT = 12
"""Maximum alignment shift of a beat, in samples."""
_MAX_BEATS = 48
_MARGIN_S = 1.0
_MAX_RR_S = 3
_MAX_UNCERTAINTY_S = 0.04
_MAX_P_DURATION_S = 0.2
_OTHER_LEADS_WEIGHT = 0.6
"""Total weight of the other leads relative to the primary lead, at equal confidence."""
_UNMEASURABLE_RHYTHMS = (Rhythm.VT, Rhythm.VF, Rhythm.IVR, Rhythm.ASYSTOLE, Rhythm.NOISE, Rhythm.UNKNOWN)
RHYTHMS_WITHOUT_PR = (
    Rhythm.AFIB, Rhythm.AFLUTTER, Rhythm.SVT, Rhythm.WENCKEBACH, Rhythm.AV_BLOCK_3, Rhythm.JUNCTIONAL,
)  # fmt: skip


@dataclass(frozen=True, eq=False)
class MedianBeat:
    samples: FloatArray
    curvature: FloatArray
    """Mean absolute second difference of the beats. It retains pacing spikes, which the median attenuates."""
    noise: float
    """Standard error of `samples` near the QRS."""
    lead_name: str
    calibrated: bool
    rate_hz: float = DELINEATION_RATE_HZ
    peak_s: float = SAMPLES_BEFORE / DELINEATION_RATE_HZ


@dataclass(frozen=True)
class FiducialPoints:
    """Times in seconds from the QRS peak; None for a point that is not detectable."""

    p_start_s: float | None = None
    p_end_s: float | None = None
    qrs_start_s: float | None = None
    qrs_end_s: float | None = None
    t_end_s: float | None = None


@dataclass(frozen=True, eq=False)
class Delineation:
    """The dominant beats' median in each clean lead, and their common fiducial points."""

    medians: list[MedianBeat]
    fiducials: FiducialPoints
    intervals_ms: Intervals


def delineate_dominant_beats(leads: Sequence[Lead], reading: Reading) -> Delineation:
    """Delineate the dominant beats of `reading` in all `leads`, of which the first is the primary lead."""
    times_s, rr_s = select_dominant_beats(reading)
    if not (medians := select_clean_medians(compute_median_beats(leads, times_s))):
        return Delineation([], FiducialPoints(), Intervals())
    fiducials = delineate_beat(*medians)
    rows = np.searchsorted(reading.beats.time_s, times_s)
    beats, next_rr_s = reading.beats[rows], np.diff(reading.beats.time_s, append=np.inf)[rows]
    # In bigeminy the median includes the PVC, whose waves would be taken for the T wave.
    if (fiducials.t_end_s or 0) > np.median(next_rr_s):
        fiducials = replace(fiducials, t_end_s=None)
    if (np.isin(beats.rhythm, RHYTHMS_WITHOUT_PR) | ~np.isin(beats.kind, CONDUCTED_BEATS)).mean() > 0.5:
        fiducials = replace(fiducials, p_start_s=None, p_end_s=None)
    return Delineation(medians, fiducials, compute_intervals(fiducials, rr_s))


def select_dominant_beats(reading: Reading) -> tuple[FloatArray, float | None]:
    """Return the times and mean RR interval of a stable run of dominant beats near their median rate."""
    beats = reading.beats
    measurable = ~np.isin(beats.rhythm, _UNMEASURABLE_RHYTHMS)
    groups = (measurable & np.isin(beats.kind, kinds) for kinds in (CONDUCTED_BEATS, Beat.PACED, Beat.ESCAPE))
    eligible = max(groups, key=np.count_nonzero)
    if eligible.sum() < 2:
        return np.empty(0), None
    rows = select_stable_rows(beats.time_s, eligible, beats.confidence)
    rr_s = beats.time_s[rows] - beats.time_s[np.maximum(rows - 1, 0)]
    rr_s = rr_s[(rr_s > 0) & (rr_s < _MAX_RR_S)]
    return beats.time_s[rows], float(rr_s.mean()) if len(rr_s) else None


def select_stable_rows(time_s: FloatArray, eligible: Mask, confidence: FloatArray) -> IntArray:
    """Return a run of `eligible` beats with high confidence and RR intervals near the median."""
    rr_s = np.diff(time_s, prepend=-np.inf)
    consecutive = eligible & shift_rows(eligible, 1, False) & (rr_s < _MAX_RR_S)
    rows = np.flatnonzero(consecutive if consecutive.sum() >= 3 else eligible)
    if len(rows) <= _MAX_BEATS:
        return rows
    log_rr = np.log(np.clip(rr_s[rows], 0.1, _MAX_RR_S))
    cost = np.abs(log_rr - np.median(log_rr)) - confidence[rows]
    first = np.convolve(cost, np.ones(_MAX_BEATS), "valid").argmin()
    return rows[first : first + _MAX_BEATS]


def compute_median_beat(lead: Lead, beat_times_s: FloatArray) -> MedianBeat | None:
    """Return the median of an even sample of the beats, or None if the lead is flat or missing at all of them."""
    return next(iter(compute_median_beats([lead], beat_times_s)), None)


def compute_median_beats(leads: Sequence[Lead], beat_times_s: FloatArray) -> list[MedianBeat]:
    """Return the median beats of simultaneous leads, on one time axis. Flat and missing leads are omitted."""
    if not len(beat_times_s):
        return []
    selected_s = beat_times_s[:: max(len(beat_times_s) // _MAX_BEATS, 1)]
    windows = np.stack([_extract_windows(lead, selected_s) for lead in leads])
    is_valid = np.isfinite(windows).all(axis=2)
    windows[~is_valid] = 0
    is_valid &= np.ptp(windows, axis=2) > _FLAT_FRACTION * np.abs(windows[:, :, 0])
    return [
        _reduce_beats(lead, beats[valid])
        for lead, beats, valid in zip(leads, _align_beats(windows), is_valid, strict=True)
        if valid.any()
    ]


def select_clean_medians(medians: Sequence[MedianBeat]) -> list[MedianBeat]:
    """Return the medians whose QRS exceeds their noise, or the first median if there is none."""
    clean = [median for median in medians if median.noise < _MAX_RELATIVE_NOISE * np.ptp(median.samples[_QRS])]
    return clean or list(medians[:1])


def _extract_windows(lead: Lead, beat_times_s: FloatArray) -> FloatArray:
    windows = []
    for group_s in np.split(beat_times_s, 1 + np.flatnonzero(np.diff(beat_times_s) > 4 * _MARGIN_S)):
        start_s = round((group_s[0] - _MARGIN_S) * lead.rate_hz) / lead.rate_hz
        signal = lead.between(start_s, group_s[-1] + _MARGIN_S)
        if lead.rate_hz != DELINEATION_RATE_HZ:
            signal = resample_signal(signal, lead.rate_hz, DELINEATION_RATE_HZ)
        starts = np.rint((group_s - start_s) * DELINEATION_RATE_HZ).astype(int) - SAMPLES_BEFORE - _MAX_SHIFT
        windows.append(signal[starts[:, None] + np.arange(SAMPLE_COUNT + 2 * _MAX_SHIFT)])
    return np.concatenate(windows, dtype=np.float64)


def _align_beats(windows: FloatArray) -> FloatArray:
    """Shift each beat of `windows` (leads, beats, samples) by the same offset in all leads."""
    slopes = np.diff(windows[:, :, _QRS.start : _QRS.stop + 2 * _MAX_SHIFT])
    # With unit norm, a lead's weight depends on its repeatability and not on its gain.
    slopes /= np.linalg.norm(slopes, axis=2, keepdims=True) + 1e-20
    shifted = sliding_window_view(slopes, _QRS.stop - _QRS.start - 1, axis=2)
    offsets = np.einsum("lbos,ls->bo", shifted, _compute_median(shifted[:, :, _MAX_SHIFT], axis=1)).argmax(axis=1)
    return np.asarray(sliding_window_view(windows, SAMPLE_COUNT, axis=2)[:, np.arange(len(offsets)), offsets])


def _reduce_beats(lead: Lead, beats: FloatArray) -> MedianBeat:
    # Baseline wander adds a different slope to each beat; removing it sharpens the median.
    slopes = beats @ _RAMP / (_RAMP @ _RAMP)
    beats = beats - beats.mean(axis=1, keepdims=True) - np.outer(slopes - _compute_median(slopes), _RAMP)
    median = _compute_median(beats)
    noise = _compute_median((beats - median)[:, _QRS_AND_ST].std(axis=1)) / np.sqrt(len(beats))
    curvature = np.zeros(SAMPLE_COUNT, np.float32)
    curvature[1:-1] = np.abs(np.diff(beats, 2)).mean(axis=0)
    samples = (median - _compute_median(median)).astype(np.float32)
    return MedianBeat(samples, curvature, float(noise), lead.name, lead.calibrated)


def _compute_median(values: FloatArray, axis: int = 0) -> FloatArray:
    """Return np.median's result, several times faster for short axes."""
    ordered, count = np.sort(values, axis), values.shape[axis]
    return np.asarray((ordered.take(count // 2, axis) + ordered.take((count - 1) // 2, axis)) / 2)


def measure_qrs_amplitudes(beats: FloatArray) -> FloatArray:
    """Return the peak-to-peak QRS amplitude of each row of `beats`, which is never zero."""
    return np.asarray(np.ptp(beats[:, _QRS], axis=1) + 1e-20)


def build_delineation_inputs(beats: FloatArray) -> FloatArray:
    """Return the network inputs for median beats, with shape (beats, channels, 1, samples)."""
    level = (beats - _compute_median(beats, axis=1)[:, None]) / measure_qrs_amplitudes(beats)[:, None]
    position = np.broadcast_to(np.tanh((np.arange(SAMPLE_COUNT) - SAMPLES_BEFORE) / 60), level.shape)
    channels = [compress_amplitude(10 * level), compress_amplitude(80 * np.gradient(level, axis=1)), position]
    return np.stack(channels, axis=1, dtype=np.float32)[:, :, None]


def delineate_beat(*medians: MedianBeat) -> FiducialPoints:
    """Return the fiducial points of one or more simultaneous median beats, of which the first is the primary lead's."""
    samples = np.stack([median.samples for median in medians])
    # Averaging over each beat and its inverse makes the result independent of polarity.
    positions, presence = load_network("waves")(build_delineation_inputs(np.concatenate([samples, -samples])))
    cdfs = compute_softmax(positions).reshape(2, len(medians), FIDUCIAL_COUNT, -1).mean(axis=0).cumsum(axis=2)
    presence = compute_sigmoid(presence).reshape(2, len(medians), -1).mean(axis=0)
    # A lead's weight for a point grows with its confidence that the point exists, and with its precision.
    weights = (presence + 1e-6) / (1 + ((cdfs > 0.25) & (cdfs < 0.75)).sum(axis=2))
    weights[1:] *= _OTHER_LEADS_WEIGHT / max(len(medians) - 1, 1)
    weights /= weights.sum(axis=0)
    time_s = (np.arange(SAMPLE_COUNT) + 0.5 - SAMPLES_BEFORE) / DELINEATION_RATE_HZ
    points_s: list[float | None] = []
    for cdf, probability in zip(np.einsum("lp,lps->ps", weights, cdfs), (weights * presence).sum(axis=0), strict=True):
        early_s, middle_s, late_s = np.interp([0.25, 0.5, 0.75], cdf, time_s)
        points_s.append(float(middle_s) if probability > 0.5 and late_s - early_s < 2 * _MAX_UNCERTAINTY_S else None)
    p_start_s, p_end_s = points_s[:2]
    if p_start_s is None or p_end_s is None or not 0 < p_end_s - p_start_s < _MAX_P_DURATION_S:
        points_s[:2] = None, None
    return FiducialPoints(*points_s)


def compute_intervals(fiducials: FiducialPoints, rr_s: float | None) -> Intervals:
    def compute_duration_ms(start_s: float | None, end_s: float | None) -> float | None:
        return None if start_s is None or end_s is None or end_s <= start_s else 1000 * (end_s - start_s)

    qt = compute_duration_ms(fiducials.qrs_start_s, fiducials.t_end_s)
    return Intervals(
        compute_duration_ms(fiducials.p_start_s, fiducials.qrs_start_s),
        compute_duration_ms(fiducials.qrs_start_s, fiducials.qrs_end_s),
        qt,
        qt / rr_s ** (1 / 3) if qt and rr_s else None,
    )
