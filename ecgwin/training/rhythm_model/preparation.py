"""Read a corpus's records, and let the installed model label the beats and waves that the references omit."""

from collections.abc import Sequence
from dataclasses import astuple
from itertools import pairwise
from pathlib import Path

import numpy as np
import wfdb

from ecgwin import formats
from ecgwin.analysis.delineation.fiducial_points import compute_median_beat, delineate_beat
from ecgwin.analysis.detection.framing import create_model_resampler
from ecgwin.analysis.models.layout import MODEL_HZ, Origin
from ecgwin.analysis.offline import analyze
from ecgwin.core.array_types import FloatArray, IntArray
from ecgwin.core.errors import EcgError
from ecgwin.core.labels import Beat, Rhythm
from ecgwin.core.recording import Lead
from ecgwin.formats.corpus import CorpusEntry
from ecgwin.training.rhythm_model import strips as bits
from ecgwin.training.rhythm_model.record_labels import ORIGIN_BY_SYMBOL
from ecgwin.training.rhythm_model.records import Annotations, ModelLabels, PreparedRecord, Segment

_ORIGIN_BY_KIND = np.array([Origin.__members__.get(kind.name, Origin.CONDUCTED) for kind in Beat])
_P_WAVE_ANNOTATORS = ("pwave", "ii", "q1c")
_SEGMENT_S, _MEDIAN_BEAT_COUNT = 60, 20
_QRS_REACH, _MAX_CENTER_SHIFT = 12, 8


def prepare_record(entry: CorpusEntry) -> PreparedRecord:
    try:
        leads = _read_leads(entry.header)
    except (OSError, ValueError) as error:
        raise EcgError(f"{entry.header}: {error}") from error
    signals = np.stack([_resample_lead(lead) for lead in leads])
    reading = analyze(leads[0])
    unreadable = [
        (e.start_s, e.end_s) for e in reading.episodes if e.rhythm in (Rhythm.NOISE, Rhythm.VF, Rhythm.UNKNOWN)
    ]
    beat_s, origin = _center_beats(signals, reading.beats.time_s), _ORIGIN_BY_KIND[reading.beats.kind]
    model_labels = ModelLabels(beat_s, origin, reading.beats.confidence, np.reshape(unreadable, (-1, 2)))
    origin_bits, annotations, p_wave_s = 1 << origin, None, np.empty(0)
    if path := entry.find_annotations():
        annotations = read_annotations(path, leads[0].rate_hz)
        is_beat = np.isin(annotations.symbols, list(ORIGIN_BY_SYMBOL))
        annotations.time_s[is_beat] = _center_beats(signals, annotations.time_s[is_beat])
        reference = np.array([ORIGIN_BY_SYMBOL[symbol] for symbol in np.compress(is_beat, annotations.symbols)], int)
        if (reference != bits.ANY_ORIGIN).any():
            beat_s, origin_bits = annotations.time_s[is_beat], reference
    for path in filter(None, map(entry.find_annotations, _P_WAVE_ANNOTATORS)):
        waves = read_annotations(path, leads[0].rate_hz)
        p_wave_s = waves.time_s[np.array(waves.symbols) == "p"]
    segments = _delineate_segments(leads[0], beat_s, origin_bits)
    names = tuple(lead.name for lead in leads)
    return PreparedRecord(
        entry.db, entry.patient, entry.labels, names, signals, annotations, p_wave_s, model_labels, segments
    )


def read_annotations(path: Path, default_rate_hz: float) -> Annotations:
    annotations = wfdb.read_annotations(path)
    notes = [note.strip("\0 ") for note in annotations.aux_note]
    return Annotations(annotations.sample / (annotations.fs or default_rate_hz), list(annotations.symbol), notes)


def read_beat_timings(corpus: Path) -> list[Annotations]:
    """Return the annotations in `corpus` that have no record, and state their own sampling rate."""
    paths = [path for path in sorted(corpus.glob("*/*.atr")) if not path.with_suffix(".hea").exists()]
    timings = [read_annotations(path, np.nan) for path in paths]
    return [annotations for annotations in timings if np.isfinite(annotations.time_s).all()]


def _read_leads(header: Path) -> Sequence[Lead]:
    return [Lead(lead.name, lead.rate_hz, lead.samples[:], lead.calibrated) for lead in formats.read(header).leads]


def _resample_lead(lead: Lead) -> FloatArray:
    """Return the lead at `MODEL_HZ`. One of unknown scale gets a QRS of about 1 mV."""
    resampler = create_model_resampler(lead.rate_hz)
    signal = np.concatenate([resampler.push(lead.samples[:]), resampler.finish()])
    return signal if lead.calibrated else signal / (np.nanquantile(np.abs(signal[5:] - signal[:-5]), 0.99) + 1e-9)


def _center_beats(leads: FloatArray, time_s: FloatArray) -> FloatArray:
    """Move beats to their center of slope energy, which unlike the peak does not jump between R and S."""
    slopes = np.nan_to_num(np.gradient(leads, axis=1))
    energy = np.square(slopes / (np.quantile(np.abs(slopes), 0.99, axis=1, keepdims=True) + 1e-6)).sum(axis=0)
    samples, offsets = np.rint(time_s * MODEL_HZ).astype(int), np.arange(-_QRS_REACH - 5, _QRS_REACH + 6)
    windows, shift = energy.take(samples[:, None] + offsets, mode="clip"), np.zeros(len(samples))
    for _ in range(2):
        weights = windows * np.clip(1 - ((offsets - shift[:, None]) / _QRS_REACH) ** 4, 0, 1)
        shift = (weights @ offsets) / (weights.sum(axis=1) + 1e-30)
    centers = samples + np.clip(shift, -_MAX_CENTER_SHIFT, _MAX_CENTER_SHIFT)
    return np.asarray(np.maximum.accumulate(centers) / MODEL_HZ)


def _delineate_segments(lead: Lead, beat_s: FloatArray, origin_bits: IntArray) -> list[Segment]:
    segments = []
    for start_s, end_s in pairwise(np.linspace(0, lead.duration_s, max(round(lead.duration_s / _SEGMENT_S), 1) + 1)):
        is_inside = (beat_s > start_s) & (beat_s < end_s)
        dominant = max(bits.CONDUCTED, bits.PACED, key=lambda origin: np.sum(origin_bits[is_inside] == origin))
        time_s = beat_s[is_inside & (origin_bits == dominant) & (np.roll(origin_bits, 1) == dominant)]
        if len(time_s) >= 3 and (
            median := compute_median_beat(lead, time_s[:: max(len(time_s) // _MEDIAN_BEAT_COUNT, 1)])
        ):
            limits_s = (np.nan if limit_s is None else limit_s for limit_s in astuple(delineate_beat(median)))
            segments.append(Segment(start_s, end_s, *limits_s))
    return segments
