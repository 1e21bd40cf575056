"""Derive a record's label sets. What a record teaches follows from its labels, not its database's name."""

from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
from scipy.ndimage import median_filter
from scipy.signal import resample_poly

from ecgwin.analysis.models.layout import FRAME_HZ, MODEL_HZ, BundleConduction, Origin, get_lead_group
from ecgwin.core.array_types import FloatArray, IntArray, Mask
from ecgwin.training.rhythm_model import strips as bits
from ecgwin.training.rhythm_model.records import Annotations, LabelKind, PreparedRecord
from ecgwin.training.rhythm_model.strips import OVERSAMPLED_HZ, Strip, Track, create_tracks, to_bits, to_frames

ORIGIN_BY_SYMBOL = {
    **dict.fromkeys("NLRB", bits.CONDUCTED),
    **dict.fromkeys("AaJS", bits.APC),
    **dict.fromkeys("ejn", bits.ESCAPE),
    **dict.fromkeys("Vr", bits.PVC),
    **dict.fromkeys("/f", bits.PACED),
    **dict.fromkeys("Q?", bits.ANY_ORIGIN),
    "E": bits.ESCAPE | bits.PVC,
    "F": bits.FUSION,
}
_BUNDLE_BY_SYMBOL = dict(zip("NLR", map(to_bits, BundleConduction), strict=True))
_NOT_FIBRILLATING = bits.ANY_ATRIAL - bits.AFIB - bits.AFLUTTER
_READABLE = bits.ORGANIZED | bits.VT
_SINUS_LABELS = (bits.ORGANIZED, bits.SINUS, bits.AV_NORMAL)
# The allowed signal classes, atrial rhythms and AV conduction of each WFDB rhythm note.
_LABELS_BY_NOTE = {
    **dict.fromkeys(("(N", "(B", "(T", "(AB", "(SBR", "(PREX", "(BI"), _SINUS_LABELS),
    **dict.fromkeys(("(P", "(PM", "(IVR", "(VER"), (bits.ORGANIZED, bits.ANY_ATRIAL, bits.ANY_AV)),
    **dict.fromkeys(("(VF", "(VFIB", "(VFL"), (bits.VF, bits.ANY_ATRIAL, bits.ANY_AV)),
    "(AFIB": (bits.ORGANIZED, bits.AFIB, bits.AV_NORMAL),
    "(AFL": (bits.ORGANIZED, bits.AFLUTTER, bits.AV_NORMAL),
    "(SVTA": (bits.ORGANIZED, bits.SVT, bits.AV_NORMAL),
    "(NOD": (bits.ORGANIZED, bits.JUNCTIONAL, bits.AV_NORMAL),
    "(BII": (bits.ORGANIZED, bits.SINUS, bits.WENCKEBACH | bits.MOBITZ_2),
    "(VT": (bits.VT, bits.ANY_ATRIAL, bits.ANY_AV),
    "(HGEA": (_READABLE, bits.ANY_ATRIAL, bits.ANY_AV),
    "(ASYS": (bits.ORGANIZED | bits.NOISE, bits.ANY_ATRIAL, bits.ANY_AV),
}
_UNLABELED = (bits.ANY_SIGNAL, bits.ANY_ATRIAL, bits.ANY_AV)
_RHYTHM_TRACKS = slice(Track.SIGNAL, Track.AV + 1)
_SINUS_FINDINGS = {"sinus", "sinus_brady", "sinus_tachy", "sinus_arrhythmia", "healthy"}
_ALARM_WINDOW_S = 16
_MIN_LABEL_CONFIDENCE = 0.5
_IRREGULAR_LOG_RR_STEP = 0.09
_MIN_QRS_SLOPE_RATIO = 0.3


@dataclass(frozen=True, eq=False)
class LabeledRecord:
    record: PreparedRecord
    kind: LabelKind
    strip: Strip


def label_record(record: PreparedRecord, vocabulary: set[str]) -> LabeledRecord:
    """`vocabulary` holds the symbols and notes of the record's whole database."""
    filled = np.nan_to_num(record.leads - np.nanmedian(record.leads, axis=1, keepdims=True))
    leads = resample_poly(filled, OVERSAMPLED_HZ // MODEL_HZ, 1, axis=1, padtype="edge").astype(np.float16)
    lead_groups = np.array([get_lead_group(name) for name in record.lead_names])
    strip = Strip(leads, OVERSAMPLED_HZ, create_tracks(filled.shape[1] / MODEL_HZ), lead_groups)
    findings = record.findings
    if record.annotations:
        kind, strip = _label_from_annotations(strip, record, record.annotations, vocabulary)
    elif all(name.startswith("noise") for name in record.lead_names):
        return LabeledRecord(record, LabelKind.NOISE, strip)
    elif any(finding.endswith(("_true", "_false")) for finding in findings):
        kind, strip = LabelKind.ALARM, _add_model_beats(_label_alarm(strip, min(findings)), record)
    elif findings:
        kind = LabelKind.RESTING if len(leads) > 1 else LabelKind.SINGLE_RHYTHM
        strip = _label_findings(strip, record, kind)
    else:
        kind, strip = LabelKind.UNLABELED, _add_model_beats(strip, record)
    is_missing = np.isnan(record.leads[:, :: MODEL_HZ // FRAME_HZ]).any(axis=0)[: strip.tracks.shape[1]]
    is_missing = median_filter(is_missing, 3)
    strip.tracks[:, : len(is_missing)][:, is_missing] = create_tracks(1)[:, :1]
    return LabeledRecord(record, kind, _add_p_waves(strip, record))


def _label_from_annotations(
    strip: Strip, record: PreparedRecord, annotations: Annotations, vocabulary: set[str]
) -> tuple[LabelKind, Strip]:
    tracks, (time_s, symbols, notes) = strip.tracks, annotations
    changes = [(time_s[i], notes[i]) for i, symbol in enumerate(symbols) if symbol == "+"]
    for (start_s, note), (end_s, _) in pairwise([*changes, (strip.duration_s, "")]):
        tracks[_RHYTHM_TRACKS, to_frames(start_s, end_s)] = np.c_[[*_LABELS_BY_NOTE.get(note, _UNLABELED)]]
    beat_symbols = [symbol for symbol in symbols if symbol in ORIGIN_BY_SYMBOL]
    if not beat_symbols:
        # Without beat labels, the supraventricular rhythms are told apart only loosely.
        tracks[Track.ATRIAL, tracks[Track.ATRIAL] != bits.AFIB] |= _NOT_FIBRILLATING | bits.AFLUTTER
        tracks[Track.AV] = bits.ANY_AV
        tracks[Track.ORIGIN, tracks[Track.SIGNAL] == bits.VT] = bits.PVC
        tracks[Track.SIGNAL, tracks[Track.SIGNAL] == bits.ORGANIZED] |= bits.NOISE
        return LabelKind.RHYTHMS, _add_model_beats(strip, record)

    beat_s = time_s[[symbol in ORIGIN_BY_SYMBOL for symbol in symbols]]
    origin = np.array([ORIGIN_BY_SYMBOL[symbol] for symbol in beat_symbols], np.uint8)
    bundles = _BUNDLE_BY_SYMBOL if {"L", "R"} <= vocabulary else {}
    bundle = np.array([bundles.get(symbol, bits.ANY_BUNDLE) for symbol in beat_symbols], np.uint8)
    tracks[Track.QRS_KNOWN, to_frames(beat_s[0] - 0.3, beat_s[-1] + 0.3)] = 1
    if (origin == bits.ANY_ORIGIN).all():
        kind = LabelKind.UNTYPED_BEATS
        tracks[Track.SIGNAL] = bits.ANY_SIGNAL - bits.VF
        # Such references may continue from another signal where the ECG is lost.
        for start_s, end_s in record.model_labels.unreadable_s:
            tracks[Track.QRS_KNOWN, to_frames(start_s - 1, end_s + 1)] = 0
        for gap in np.flatnonzero(np.diff(model_s := record.model_labels.time_s) > 2.5):
            tracks[Track.QRS_KNOWN, to_frames(model_s[gap] + 0.2, model_s[gap + 1] - 0.2)] = 0
    else:
        kind = LabelKind.BEATS_AND_RHYTHMS if changes else LabelKind.BEATS
        if not changes:
            _infer_rhythm_from_beats(tracks, beat_s, origin)
        _relax_labels_around_runs(tracks, beat_s, origin, names_svt="(SVTA" in vocabulary)
    limits_s = [time_s[i] for i, symbol in enumerate(symbols) if symbol in "[]"]
    for start_s, end_s in zip(limits_s[::2], [*limits_s[1::2], strip.duration_s], strict=False):
        tracks[Track.SIGNAL, to_frames(start_s - 3, end_s + 2)] |= bits.VF | bits.VT
        tracks[Track.SIGNAL, to_frames(start_s + 1, end_s - 1)] = bits.VF
        tracks[Track.QRS_KNOWN, to_frames(start_s, end_s)] = 0
        tracks[Track.ORIGIN, to_frames(start_s + 1, end_s - 1)] = bits.PVC
    has_qrs = ~_find_blocked_apcs(record, beat_s, origin)
    for blocked_s in beat_s[~has_qrs]:
        tracks[Track.AV, to_frames(blocked_s - 2, blocked_s + 2)] = bits.AV_NORMAL
    return kind, replace(strip, beat_s=beat_s[has_qrs], origin=origin[has_qrs], bundle=bundle[has_qrs])


def _find_blocked_apcs(record: PreparedRecord, beat_s: FloatArray, origin: IntArray) -> Mask:
    """Return which annotated APCs have a QRS in no lead. Some sources mark a blocked APC as a beat."""
    samples = np.rint(beat_s * MODEL_HZ).astype(int)[:, None] + np.arange(-6, 7)
    slopes = np.abs(np.nan_to_num(np.diff(record.leads.take(samples, axis=1, mode="clip")))).max(axis=2)
    is_small: Mask = (slopes < _MIN_QRS_SLOPE_RATIO * np.median(slopes, axis=1, keepdims=True)).all(axis=0)
    return is_small & (origin == bits.APC)


def _infer_rhythm_from_beats(tracks: IntArray, beat_s: FloatArray, origin: IntArray) -> None:
    """Assume no fibrillation, except around irregular normal beats: such sources label AF beats as normal."""
    tracks[_RHYTHM_TRACKS] = np.c_[[bits.ORGANIZED, _NOT_FIBRILLATING, bits.AV_NORMAL]]
    is_normal = np.convolve(origin == bits.CONDUCTED, np.ones(3), "valid") == 3
    rr_s = np.maximum(np.diff(beat_s), 0.1)
    steps = np.abs(np.diff(np.log(rr_s)))
    for middle_s in beat_s[1:-1][is_normal][median_filter(steps[is_normal], 9) > _IRREGULAR_LOG_RR_STEP]:
        tracks[Track.ATRIAL, to_frames(middle_s - 6, middle_s + 6)] = bits.ANY_ATRIAL
    for middle_s in beat_s[1:][rr_s > 1.3]:
        tracks[Track.AV, to_frames(middle_s - 3, middle_s + 3)] = bits.ANY_AV


def _relax_labels_around_runs(tracks: IntArray, beat_s: FloatArray, origin: IntArray, names_svt: bool) -> None:
    """Allow the rhythms that a run of ectopic beats may be, which few sources name."""
    has_rhythms = bool((tracks[Track.ATRIAL] == bits.SINUS).any())
    if not names_svt:
        tracks[Track.ATRIAL, tracks[Track.ATRIAL] == bits.SINUS] = _NOT_FIBRILLATING
    atrial_runs = _NOT_FIBRILLATING if has_rhythms else bits.ANY_ATRIAL
    for ectopic, count, track, allowed, margin_s in (
        (bits.APC, 3, Track.ATRIAL, _NOT_FIBRILLATING, 0.4),
        (bits.APC, 6, Track.ATRIAL, atrial_runs, 3),
        (bits.ESCAPE, 2, Track.ATRIAL, _NOT_FIBRILLATING, 0.4),
        (bits.PVC, 3, Track.SIGNAL, _READABLE, 0.6),
    ):
        for first in np.flatnonzero(np.convolve(origin == ectopic, np.ones(count), "valid") == count):
            frames = to_frames(beat_s[first] - margin_s, beat_s[first + count - 1] + margin_s)
            labels = tracks[track, frames]
            labels[(track == Track.SIGNAL) | (labels & bits.SINUS > 0)] |= allowed


def _label_alarm(strip: Strip, outcome: str) -> Strip:
    """Label the signal before a bedside monitor's alarm, which would have sounded for VF first."""
    signal = strip.tracks[Track.SIGNAL]
    signal[:] = _READABLE | bits.NOISE
    last = signal[-_ALARM_WINDOW_S * FRAME_HZ :]
    if outcome == "ventricular_flutter_fib_true":
        signal[:] = bits.ANY_SIGNAL
        last[-4 * FRAME_HZ :] = bits.VF | bits.VT
    elif outcome == "ventricular_tachycardia_true":
        last[:] = _READABLE | bits.VF
        return replace(strip, has_vt=True)
    elif outcome.endswith("_true"):
        last[:] = _READABLE
    elif outcome != "ventricular_flutter_fib_false":
        signal[:] = bits.ORGANIZED | bits.NOISE
        return replace(strip, has_vt=False)
    return strip


def _label_findings(strip: Strip, record: PreparedRecord, kind: LabelKind) -> Strip:
    findings = record.findings

    def combine_bits(**bits_by_finding: int) -> int:
        return sum({mask for finding, mask in bits_by_finding.items() if finding in findings})

    atrial = combine_bits(afib=bits.AFIB, aflutter=bits.AFLUTTER, svt=bits.SVT)
    if not atrial and findings & _SINUS_FINDINGS:
        atrial = bits.SINUS
    elif not atrial:
        atrial = bits.ANY_ATRIAL if findings & {"paced", "noise"} else bits.ANY_ATRIAL - bits.AFIB
    av = combine_bits(av_block_2=bits.WENCKEBACH | bits.MOBITZ_2, av_block_3=bits.COMPLETE_BLOCK)
    if findings & {"av_block_unspecified", "paced", "other", "noise"}:
        av = bits.ANY_AV
    required, bundle = combine_bits(apc=bits.APC, pvc=bits.PVC, paced=bits.PACED), bits.ANY_BUNDLE
    origin = bits.CONDUCTED | required | combine_bits(svt=bits.APC) | combine_bits(pvc=bits.FUSION)
    if av or atrial & bits.JUNCTIONAL:
        origin |= bits.ESCAPE | (bits.PVC if av else 0)
    if findings & {"other", "noise"}:
        origin = bits.ANY_ORIGIN
    elif kind == LabelKind.SINGLE_RHYTHM:
        origin |= bits.PVC | (bits.APC if atrial == bits.SINUS else 0)
        bundle = to_bits(BundleConduction.NORMAL) if atrial == bits.SINUS else bundle
    elif not findings & {"incomplete_bbb", "paced"}:
        blocks = combine_bits(lbbb=to_bits(BundleConduction.LBBB), rbbb=to_bits(BundleConduction.RBBB))
        bundle = blocks or to_bits(BundleConduction.NORMAL)
    signal = bits.NOISE if "noise" in findings else bits.ORGANIZED
    strip.tracks[: Track.ORIGIN + 1] = np.c_[[signal, atrial, av or bits.AV_NORMAL, origin]]
    if signal == bits.ORGANIZED:
        for start_s, end_s in record.model_labels.unreadable_s:
            strip.tracks[Track.SIGNAL, to_frames(start_s - 1, end_s + 1)] |= bits.NOISE
    strip = _add_model_beats(replace(strip, required_origins=required), record)
    return replace(strip, bundle=np.full(len(strip.beat_s), bundle, np.uint8))


def _add_model_beats(strip: Strip, record: PreparedRecord) -> Strip:
    """Use the model-labelled beats, with the origins that the reference labels allow."""
    tracks, labels = strip.tracks, record.model_labels
    frames = np.minimum((labels.time_s * FRAME_HZ).astype(int), tracks.shape[1] - 1)
    signal = tracks[Track.SIGNAL]
    is_vt = signal == bits.VT
    tracks[Track.QRS_KNOWN] = (signal & bits.VF == 0) & (signal != bits.NOISE) & ~is_vt | (signal == bits.VF)
    for start_s, end_s in labels.unreadable_s:
        span = to_frames(start_s - 0.5, end_s + 0.5)
        tracks[Track.QRS_KNOWN, span] = signal[span] == bits.VF
    rr_s = np.diff(labels.time_s)
    # A long interval may hide a missed beat, and a short one a false beat.
    ratio = rr_s / median_filter(rr_s, 9, mode="mirror") if len(rr_s) else rr_s
    for index in np.flatnonzero((ratio > 1.6) | (ratio < 0.5) | (rr_s > 2.5)):
        tracks[Track.QRS_KNOWN, to_frames(labels.time_s[index] + 0.15, labels.time_s[index + 1] - 0.15)] = 0
    is_used = (labels.confidence > _MIN_LABEL_CONFIDENCE) & (tracks[Track.QRS_KNOWN, frames] > 0)
    is_used &= signal[frames] != bits.VF
    for time_s in labels.time_s[~is_used & (signal[frames] != bits.VF)]:
        tracks[Track.QRS_KNOWN, to_frames(time_s - 0.15, time_s + 0.15)] = 0
    for index in np.flatnonzero(_find_periodic_intervals(record, is_vt[frames[1:]])):
        is_used[index : index + 2] = True
        tracks[Track.QRS_KNOWN, to_frames(labels.time_s[index], labels.time_s[index + 1])] = 1
    origin = tracks[Track.ORIGIN, frames]
    # Where the model is certain and the reference agrees, its label narrows the set.
    model_origin = (1 << labels.origin).astype(np.uint8)
    is_narrowed = (labels.confidence > 0.9) & (origin & model_origin > 0) & (origin != bits.ANY_ORIGIN)
    is_narrowed &= (labels.origin == Origin.CONDUCTED) | (model_origin & strip.required_origins > 0)
    is_narrowed &= origin & bits.PACED == model_origin & bits.PACED
    origin = np.where(is_narrowed, model_origin, origin)[is_used]
    return replace(strip, beat_s=labels.time_s[is_used], origin=origin, bundle=np.full_like(origin, bits.ANY_BUNDLE))


def _find_periodic_intervals(record: PreparedRecord, is_selected: Mask) -> Mask:
    """Return which selected RR intervals span one whole cycle, which a doubly counted VT's do not."""
    slopes, samples = np.nan_to_num(np.diff(record.leads[0])), record.model_labels.time_s * MODEL_HZ
    is_periodic = np.zeros(len(is_selected), bool)
    for index in np.flatnonzero(is_selected):
        start, length = round(samples[index]), round(samples[index + 1] - samples[index])
        cycles = slopes[max(start - length // 2, 0) :][: 2 * length]
        if 0 < length < 0.7 * MODEL_HZ and len(cycles) == 2 * length:
            first, second = cycles.reshape(2, -1)
            is_periodic[index] = first @ second > 0.7 * np.sqrt((first @ first) * (second @ second))
    return is_periodic


def _add_p_waves(strip: Strip, record: PreparedRecord) -> Strip:
    """Use reference P waves where there are any, and else the median beat's between regular sinus beats."""
    tracks, beat_s = strip.tracks, strip.beat_s
    is_known = tracks[Track.P_KNOWN]
    is_known[(tracks[Track.ATRIAL] == bits.AFIB) | (tracks[Track.SIGNAL] == bits.VF)] = 1
    if len(record.p_wave_s) > 2:
        intervals_s = np.diff(record.p_wave_s)
        for index in np.flatnonzero(intervals_s < 1.5 * np.median(intervals_s)):
            is_known[to_frames(record.p_wave_s[index] - 0.1, record.p_wave_s[index + 1] + 0.1)] = 1
    frames = np.minimum((beat_s * FRAME_HZ).astype(int), len(is_known) - 1)
    is_sinus = (strip.origin == bits.CONDUCTED) & (tracks[Track.AV, frames] == bits.AV_NORMAL)
    is_sinus &= np.isin(tracks[Track.ATRIAL, frames], (bits.SINUS, _NOT_FIBRILLATING))
    is_sinus &= is_known[np.maximum(frames - 5, 0)] == 0
    rr_s, p_wave_s = np.diff(beat_s, prepend=-np.inf), [record.p_wave_s]
    for segment in record.segments:
        offset_s = (segment.p_start_s + segment.p_end_s) / 2
        indices = np.arange(*np.searchsorted(beat_s, [segment.start_s, segment.end_s]))
        if np.isfinite(offset_s) and len(indices := indices[is_sinus[indices]]) > 2:
            ratio = rr_s[indices] / np.median(rr_s[indices])
            indices = indices[(ratio > 0.7) & (ratio < 1.3) & is_sinus[indices - 1]]
            p_wave_s.append(beat_s[indices] + offset_s)
            for index in indices:
                is_known[to_frames(beat_s[index - 1], beat_s[index])] = 1
    return replace(strip, p_wave_s=np.sort(np.concatenate(p_wave_s)))
