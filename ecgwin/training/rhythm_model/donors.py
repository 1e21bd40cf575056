"""Cut real P waves, QRS-T complexes, residual signals and beat sequences out of records, for synthesis."""

from collections.abc import Iterator
from dataclasses import dataclass, field, fields
from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np
from scipy.ndimage import uniform_filter1d

from ecgwin.analysis.models.layout import FRAME_HZ, MODEL_HZ, BundleConduction, Origin
from ecgwin.core.array_types import FloatArray, IntArray
from ecgwin.training.rhythm_model import strips as bits
from ecgwin.training.rhythm_model.record_labels import ORIGIN_BY_SYMBOL, LabeledRecord
from ecgwin.training.rhythm_model.records import Annotations, Segment
from ecgwin.training.rhythm_model.strips import OVERSAMPLED_HZ, Strip, Track, interpolate_rows, to_frames

WAVE_TIME_S = np.arange(-0.15 * OVERSAMPLED_HZ, 0.6 * OVERSAMPLED_HZ) / OVERSAMPLED_HZ
"""The time axis of every wave, relative to the QRS center or the P peak."""
_MAX_MEDIAN_BEATS = 24
_MAX_SEGMENTS_PER_RECORD = 4
_MAX_PVCS_PER_RECORD = 12
_RESIDUAL_S = 20
_VF_S, _MAX_VF_PER_RECORD = 10, 16
_TAPER_S = 0.02


class Complex(NamedTuple):
    """A QRS-T complex of shape (leads, `WAVE_TIME_S`)."""

    wave: FloatArray
    qrs_start_s: float
    qrs_end_s: float
    rr_s: float
    """The RR interval to which its ST-T is adapted."""
    bundle: int = bits.ANY_BUNDLE


class Heart(NamedTuple):
    """One patient's waves, all in the same leads."""

    dominant: Complex
    p_wave: FloatArray | None
    p_to_qrs_s: float
    pvcs: list[Complex]
    lead_groups: IntArray


class BeatSequence(NamedTuple):
    time_s: FloatArray
    origin: IntArray
    is_afib: IntArray


@dataclass
class Donors:
    hearts: list[Heart] = field(default_factory=list)
    paced: list[Complex] = field(default_factory=list)
    residuals: list[FloatArray] = field(default_factory=list)
    """What remains of a sinus rhythm without its waves, at `MODEL_HZ`, in units of its QRS amplitude."""
    f_waves: list[FloatArray] = field(default_factory=list)
    """The same for atrial fibrillation, without baseline wander."""
    vf: list[FloatArray] = field(default_factory=list)
    """Ventricular fibrillation, without baseline wander, with an RMS of one."""
    noise: list[FloatArray] = field(default_factory=list)
    sequences: list[BeatSequence] = field(default_factory=list)

    def extend(self, other: Self) -> None:
        for column in fields(self):
            getattr(self, column.name).extend(getattr(other, column.name))


def extract_donors(labeled: LabeledRecord) -> Donors:
    donors, strip, segments = Donors(), labeled.strip, labeled.record.segments
    pvc_s = _find_isolated_pvcs(labeled)
    for segment in segments[:: -(-len(segments) // _MAX_SEGMENTS_PER_RECORD) or 1]:
        if np.isfinite([segment.qrs_start_s, segment.qrs_end_s, segment.t_end_s]).all():
            _extract_segment(strip, segment, pvc_s, donors)
    donors.vf += _cut_vf(strip)
    return donors


def parse_beat_sequence(annotations: Annotations) -> BeatSequence:
    """Return the timing and origin of annotated beats, for records that come without a signal."""
    rows, is_afib = [], False
    for time_s, symbol, note in zip(*annotations, strict=True):
        if symbol == "+":
            is_afib = note == "(AFIB"
        elif symbol in ORIGIN_BY_SYMBOL:
            rows.append((time_s, ORIGIN_BY_SYMBOL[symbol], is_afib))
    table = np.reshape(rows, (-1, 3))
    return BeatSequence(table[:, 0], table[:, 1].astype(np.uint8), table[:, 2].astype(np.uint8))


def render_waves(
    wave: FloatArray,
    time_s: FloatArray,
    sample_count: int,
    gain: FloatArray | float = 1.0,
    qrs_end_s: float = 0.0,
    st_t_scale: FloatArray | float = 1.0,
    end_s: float = 0.7,
) -> FloatArray:
    """Return the sum of copies of `wave` at `time_s`, at `MODEL_HZ`, each scaled in time after `qrs_end_s`."""
    offsets = np.arange(int(WAVE_TIME_S[0] * MODEL_HZ), int(end_s * MODEL_HZ))
    samples = np.rint(time_s * MODEL_HZ).astype(np.intp)[:, None] + offsets
    lag_s = samples / MODEL_HZ - time_s[:, None]
    lag_s += np.maximum(lag_s - qrs_end_s, 0) * (1 / np.reshape(st_t_scale, (-1, 1)) - 1)
    values = interpolate_rows(wave.astype(np.float32), (lag_s - WAVE_TIME_S[0]) * OVERSAMPLED_HZ)
    values *= np.reshape(gain, (-1, 1)).astype(np.float32)
    bins = np.clip(samples, -1, sample_count).ravel() + 1
    sums = [np.bincount(bins, lead.ravel(), sample_count + 2)[1:-1] for lead in values]
    return np.array(sums, np.float32)


def _extract_segment(strip: Strip, segment: Segment, pvc_s: FloatArray, donors: Donors) -> None:
    rows = slice(*np.searchsorted(strip.beat_s, [segment.start_s, segment.end_s]))
    beat_s, origin = strip.beat_s[rows], strip.origin[rows]
    is_paced = bool((origin == bits.PACED).sum() > len(origin) / 2)
    is_dominant = origin == bits.PACED if is_paced else (origin & bits.CONDUCTED > 0)
    is_dominant &= (origin & bits.PACED == 0) | is_paced
    is_dominant &= ~np.isin(np.round(beat_s, 2), np.round(pvc_s, 2))
    is_steady = is_dominant[1:-1] & is_dominant[:-2] & is_dominant[2:]
    template_s = beat_s[1:-1][is_steady][:_MAX_MEDIAN_BEATS]
    if len(template_s) < 4 or (rr_s := float(np.median(np.diff(beat_s)))) < 0.5:
        return
    cuts = _cut_waves(strip, template_s)
    end_s = min(segment.t_end_s + 0.08, rr_s + np.nan_to_num(segment.p_start_s, nan=-0.2), WAVE_TIME_S[-2])
    if end_s < segment.t_end_s - 0.02:
        return
    wave = _isolate_wave(np.median(cuts, axis=1), segment.qrs_start_s - 0.025, end_s)
    amplitude = np.ptp(wave, axis=1)
    if np.median(np.abs(cuts[0] - np.median(cuts[0], axis=0))) > 0.08 * amplitude[0] or amplitude.min() < 1e-3:
        return
    bundle = int(np.median(strip.bundle[rows][1:-1][is_steady]))
    dominant = Complex(wave, segment.qrs_start_s, segment.qrs_end_s, rr_s, bundle)
    if is_paced:
        donors.paced.append(dominant)
        return

    atrial = int(np.median(strip.tracks[Track.ATRIAL, to_frames(segment.start_s, segment.end_s)]))
    p_wave, p_peak_s = None, (segment.p_start_s + segment.p_end_s) / 2
    if atrial & bits.SINUS and not atrial & bits.AFLUTTER and np.isfinite(p_peak_s):
        p_end_s = min(segment.p_end_s + 0.025, segment.qrs_start_s - 0.005)
        median = np.median(_cut_waves(strip, template_s + p_peak_s), axis=1)
        p_wave = _isolate_wave(median, segment.p_start_s - p_peak_s - 0.02, p_end_s - p_peak_s)
    # The nearest PVCs, so that their leads match this segment's.
    nearest_s = pvc_s[np.argsort(np.abs(pvc_s - beat_s[0]))[: 2 * _MAX_PVCS_PER_RECORD : 2]]
    pvcs = [_cut_pvc(strip, time_s, dominant) for time_s in nearest_s]
    donors.hearts.append(Heart(dominant, p_wave, -p_peak_s, pvcs, strip.lead_groups))

    if is_dominant.all() and (p_wave is not None or atrial == bits.AFIB):
        residual = _subtract_waves(strip, beat_s, dominant, p_wave, p_peak_s) / np.float32(amplitude[0])
        if p_wave is None:
            residual -= uniform_filter1d(residual, MODEL_HZ // 4)
            donors.f_waves.append(residual.astype(np.float16))
        elif np.ptp(rr := np.diff(beat_s)) < 0.35 * rr.mean():
            donors.residuals.append(residual.astype(np.float16))


def _cut_vf(strip: Strip) -> Iterator[FloatArray]:
    """Yield excerpts that are labeled VF throughout, and have a steady amplitude and little else in their band."""
    is_vf = strip.tracks[Track.SIGNAL] == bits.VF
    starts_s = [s for s in range(0, int(strip.duration_s) - _VF_S, _VF_S) if is_vf[to_frames(s, s + _VF_S)].all()]
    for start_s in starts_s[:: len(starts_s) // _MAX_VF_PER_RECORD + 1]:
        for lead in strip.leads[:, start_s * OVERSAMPLED_HZ : (start_s + _VF_S) * OVERSAMPLED_HZ : 2]:
            waves = lead.astype(np.float32) - uniform_filter1d(lead.astype(np.float32), MODEL_HZ)
            rms = waves.reshape(_VF_S, -1).std(axis=1)
            if rms.min() > 0.3 * rms.max() and np.diff(waves).std() < 0.55 * rms.mean():
                yield waves / rms.mean()


def _find_isolated_pvcs(labeled: LabeledRecord) -> FloatArray:
    strip, labels = labeled.strip, labeled.record.model_labels
    time_s, is_pvc = strip.beat_s, strip.origin == bits.PVC
    if strip.required_origins & bits.PVC:
        time_s, is_pvc = labels.time_s, (labels.origin == Origin.PVC) & (labels.confidence > 0.7)
    intervals_s = np.diff(time_s)
    is_isolated = is_pvc[1:-1] & ~is_pvc[:-2] & ~is_pvc[2:] & (intervals_s[1:] > 0.68) & (intervals_s[:-1] > 0.4)
    frames = np.minimum((time_s[1:-1] * FRAME_HZ).astype(int), strip.tracks.shape[1] - 1)
    return np.asarray(time_s[1:-1][is_isolated & (strip.tracks[Track.SIGNAL, frames] == bits.ORGANIZED)])


def _cut_waves(strip: Strip, time_s: FloatArray) -> FloatArray:
    """Return shape (leads, len(time_s), `WAVE_TIME_S`), each cut without its mean."""
    cuts = interpolate_rows(strip.leads, (time_s[:, None] + WAVE_TIME_S) * OVERSAMPLED_HZ).astype(np.float32)
    centered: FloatArray = cuts - cuts.mean(axis=2, keepdims=True)
    return centered


def _isolate_wave(cut: FloatArray, start_s: float, end_s: float) -> FloatArray:
    """Remove the line between the levels at `start_s` and `end_s`, and everything outside them."""
    start_s = max(start_s, WAVE_TIME_S[1])
    start, end = (cut[:, np.abs(WAVE_TIME_S - time_s) < 0.008].mean(axis=1) for time_s in (start_s, end_s))
    baseline = start[:, None] + np.outer(end - start, (WAVE_TIME_S - start_s) / max(end_s - start_s, 0.01))
    taper = np.clip(np.minimum(WAVE_TIME_S - start_s, end_s - WAVE_TIME_S) / _TAPER_S, 0, 1)
    return np.asarray((cut - baseline) * taper, np.float32)


def _cut_pvc(strip: Strip, time_s: float, dominant: Complex) -> Complex:
    cut = _cut_waves(strip, np.array([time_s]))[:, 0]
    # The previous beat's T wave reaches into the cut.
    coupling_s = time_s - strip.beat_s[max(int(np.searchsorted(strip.beat_s, time_s - 0.2)) - 1, 0)]
    cut -= interpolate_rows(dominant.wave, np.arange(len(WAVE_TIME_S)) + coupling_s * OVERSAMPLED_HZ)
    return Complex(_isolate_wave(cut, -0.115, 0.47), -0.08, 0.08, dominant.rr_s)


def _subtract_waves(
    strip: Strip, beat_s: FloatArray, dominant: Complex, p_wave: FloatArray | None, p_peak_s: float
) -> FloatArray:
    first = round(beat_s[0] * MODEL_HZ)
    count = min(round(beat_s[-1] * MODEL_HZ) - first, _RESIDUAL_S * MODEL_HZ)
    time_s = beat_s - first / MODEL_HZ
    residual = strip.leads[0, 2 * first : 2 * (first + count) : 2].astype(np.float32)
    residual -= render_waves(dominant.wave[:1], time_s, count)[0]
    if p_wave is not None:
        residual -= render_waves(p_wave[:1], time_s + p_peak_s, count, end_s=0.15)[0]
    # Beat-to-beat changes of the QRS would remain as false complexes.
    is_kept = np.ones(count, bool)
    for start_s, end_s in (pair for t in time_s for pair in pairwise(t + np.array(dominant[1:3]))):
        is_kept[max(round(start_s * MODEL_HZ) - 1, 0) : round(end_s * MODEL_HZ) + 2] = False
    residual = np.interp(np.arange(count), np.flatnonzero(is_kept), residual[is_kept]).astype(np.float32)
    return residual - residual.mean()


def has_bundle_block(complex_: Complex) -> bool:
    return not complex_.bundle & bits.to_bits(BundleConduction.NORMAL)


def is_narrow(complex_: Complex) -> bool:
    return complex_.qrs_end_s - complex_.qrs_start_s < 0.115 and not has_bundle_block(complex_)
