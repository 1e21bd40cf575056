"""Run the causal beat network, which classifies each QRS candidate from the candidates before it."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ecgwin.analysis.detection.detector import BeatInputs, Detections, interpolate_peak
from ecgwin.analysis.models import layout
from ecgwin.analysis.models.layout import MODEL_HZ, WINDOW_CENTER
from ecgwin.analysis.models.networks import Network
from ecgwin.core.array_types import FloatArray, IntArray
from ecgwin.core.results import FEATURE_COUNT
from ecgwin.dsp.rolling import compute_rolling_sum

OUTLINE_QRS = slice(12, 21)
OUTLINE_PARTS = (slice(0, 12), OUTLINE_QRS, slice(21, 32))
"""The P wave, the QRS and the ST-T in a beat's outline, the last 32 of its features."""
_OUTLINE = slice(WINDOW_CENTER - 32, WINDOW_CENTER + 32, 2)
_ALIGNMENT = 16
"""Vector instructions round differently from the scalar loop at an array's end. Starting and ending each run
at a multiple of this many candidates keeps results independent of the chunk size."""
_PEAK_REACH = 8
_POLARITY_BEATS = 32
_MIN_RELATIVE_AMPLITUDE = 1e-3


@dataclass(frozen=True, eq=False)
class BeatEncodings:
    """The causal network's outputs. Arrays have a row per candidate, or shape (leads, candidates, channels)."""

    peak: FloatArray
    """The position of the QRS peak in the primary lead."""
    amplitude: FloatArray
    """Peak to peak, summed over the leads."""
    rr_s: FloatArray
    logits: FloatArray
    """Averaged over the leads that are not flat or missing."""
    outline: FloatArray
    hidden: FloatArray
    embedding: FloatArray
    windows: FloatArray
    """The detrended signal around each candidate, in the units of the lead."""

    @property
    def features(self) -> FloatArray:
        return np.concatenate([self.hidden[0], self.outline], axis=1).astype(np.float16)


@dataclass(frozen=True, eq=False)
class BeatContext:
    """The inputs of `new_count` new candidates, after those of the earlier ones that they depend on."""

    position: FloatArray
    inputs: BeatInputs | None = None
    new_count: int = 0
    total_count: int = 0

    def append_detections(self, detections: Detections) -> Self:
        new_count, inputs = len(detections.position), detections.inputs
        if self.inputs is None:
            return type(self)(detections.position, inputs, new_count, new_count)
        if not new_count:
            return type(self)(self.position, self.inputs, 0, self.total_count)
        start = max(len(self.position) - layout.BEAT_CONTEXT_COUNT - self.total_count % _ALIGNMENT, 0)
        parts = (np.concatenate([old[:, start:], new], axis=1) for old, new in zip(self.inputs, inputs, strict=True))
        position = np.concatenate([self.position[start:], detections.position])
        return type(self)(position, BeatInputs(*parts), new_count, self.total_count + new_count)


def encode_beats(network: Network, context: BeatContext, lead_groups: IntArray) -> BeatEncodings:
    assert context.inputs is not None
    lead_count, count = context.inputs.slopes.shape[:2]
    if not context.new_count:
        rows, columns = np.empty(0, np.float32), np.empty((lead_count, 0, layout.HIDDEN_SIZE), np.float32)
        no_logits, outline = (
            np.empty((0, size), np.float32) for size in (layout.LOGIT_COUNT, FEATURE_COUNT - layout.HIDDEN_SIZE)
        )
        return BeatEncodings(np.empty(0), rows, rows, no_logits, outline, columns, columns, columns)
    rr_s = (np.diff(context.position, prepend=context.position[0]) / MODEL_HZ).astype(np.float32)
    padded = np.minimum(np.arange(count + -count % _ALIGNMENT), count - 1)
    inputs = (*context.inputs, np.broadcast_to(rr_s[:, None], (lead_count, count, 1)))
    outputs = network(*(array.take(padded, axis=1) for array in inputs), lead_groups[:lead_count])
    logits, hidden, embedding, waveform, amplitude = outputs
    new = slice(count - context.new_count, count)
    has_signal = amplitude[:, new] >= _MIN_RELATIVE_AMPLITUDE * amplitude[:, new].max(axis=0)
    return BeatEncodings(
        (context.position + _locate_peaks(waveform[0, :count]))[new],
        amplitude[:, new, 0].sum(axis=0),
        rr_s[new],
        (logits[:, new] * has_signal).sum(axis=0) / has_signal.sum(axis=0, dtype=np.float32),
        waveform[0, new, _OUTLINE],
        hidden[:, new],
        embedding[:, new],
        waveform[:, new] * amplitude[:, new],
    )


def _locate_peaks(waveforms: FloatArray) -> FloatArray:
    """Return each QRS peak's offset from the center of its window, in samples."""
    start = WINDOW_CENTER - _PEAK_REACH - 1
    baseline = (waveforms[:, start - 2] + waveforms[:, start - 1]) / 2
    qrs = waveforms[:, start : start + 2 * _PEAK_REACH + 3] - baseline[:, None]
    polarity = qrs[:, 1:-1].max(axis=1) + qrs[:, 1:-1].min(axis=1)
    # Where R and S are nearly equal, stay with the one that recent beats favor.
    recent_polarity = np.sign(compute_rolling_sum(polarity + np.float32(0.1), _POLARITY_BEATS))
    qrs *= np.where(polarity + 0.3 * recent_polarity >= 0, 1, -1).astype(np.float32)[:, None]
    top = qrs[:, 1:-1].argmax(axis=1) + 1
    fraction = interpolate_peak(*(qrs[np.arange(len(qrs)), top + step] for step in (-1, 0, 1)))
    offsets: FloatArray = top + fraction.astype(np.float64) + (start - WINDOW_CENTER)
    return offsets
