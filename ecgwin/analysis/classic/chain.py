"""The chain of Özbay and Karlik (2001): 360 Hz, Butterworth, R peaks, 200 samples from R to R, network."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from ecgwin.analysis.classic.network import ClassicNetwork, select_classes
from ecgwin.core.array_types import FloatArray, IntArray
from ecgwin.core.labels import PAPER_CLASSES, Beat, Rhythm
from ecgwin.core.recording import Lead
from ecgwin.core.results import Beats
from ecgwin.dsp.beat_windows import WINDOW_SAMPLES, extract_beat_windows
from ecgwin.dsp.butterworth import Butterworth
from ecgwin.dsp.r_peaks import LATENCY, RATE_HZ, RPeakDetector
from ecgwin.dsp.resample import Resampler

__all__ = [
    "UNKNOWN",
    "BeatSegmenter",
    "ClassicBeats",
    "ClassicChain",
    "ClassicNetwork",
    "convert_to_beats",
    "extract_beat_inputs",
    "iter_beat_windows",
]

CUTOFF_HZ = 28
RESAMPLER_HALF_WIDTH_S = 0.025
MAX_RR_SAMPLES = 6 * RATE_HZ
CACHE_BLOCK_S = 180
WARM_UP_S = 20
LOOK_AHEAD_S = 1
QRS_TOLERANCE_S = 0.15
UNKNOWN = "unknown"
_NORMAL_BEAT_RHYTHMS = ("sinus", "sinus_brady", "sinus_tachy", "sinus_arrhythmia", "afib", "aflutter")
_BEAT_OF_RHYTHM = {**dict.fromkeys(_NORMAL_BEAT_RHYTHMS, Beat.NORMAL), "vt": Beat.PVC, "svt": Beat.APC}


@dataclass(frozen=True, eq=False)
class ClassicBeats:
    """Beats in time order. Each row of `outputs` classifies the RR interval that ends at the beat."""

    time_s: FloatArray
    outputs: FloatArray
    """All zero for a beat with no interval before it: the first, or one after a gap."""
    class_names: tuple[str, ...] = PAPER_CLASSES

    @classmethod
    def concatenate_parts(cls, parts: Sequence[Self]) -> Self:
        time_s, outputs = zip(*((part.time_s, part.outputs) for part in parts), strict=True)
        return cls(np.concatenate(time_s), np.concatenate(outputs), parts[0].class_names)

    def __len__(self) -> int:
        return len(self.time_s)

    def classes(self) -> list[str]:
        names: list[str] = np.array([*self.class_names, UNKNOWN], object)[select_classes(self.outputs)].tolist()
        return names


class BeatSegmenter:
    """The chain up to the network: samples in, beat times and their 200 inputs out."""

    def __init__(self, rate_hz: float) -> None:
        self._resampler = Resampler(rate_hz, RATE_HZ, half_width_s=RESAMPLER_HALF_WIDTH_S)
        self._filter = Butterworth(RATE_HZ, CUTOFF_HZ)
        self._detector = RPeakDetector()
        self._block_size = round(CACHE_BLOCK_S * rate_hz)
        self._recent = np.full(MAX_RR_SAMPLES + LATENCY, np.nan, np.float32)
        self._first_index = self._last_peak = -len(self._recent)

    def push(self, samples: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Return the times and inputs of newly final beats. Inputs are NaN without a preceding interval."""
        starts = range(0, max(len(samples), 1), self._block_size)
        return _concatenate_parts(
            [self._process_block(self._resampler.push(samples[index : index + self._block_size])) for index in starts]
        )

    def finish(self) -> tuple[FloatArray, FloatArray]:
        return self._process_block(np.concatenate([self._resampler.finish(), np.full(LATENCY, np.nan, np.float32)]))

    def _process_block(self, resampled: FloatArray) -> tuple[FloatArray, FloatArray]:
        filtered = self._filter.push(resampled)
        signal = np.concatenate([self._recent, filtered])
        peaks = self._detector.push(filtered)
        inputs = self._build_inputs(signal, peaks) if len(peaks) else np.empty((0, WINDOW_SAMPLES), np.float32)
        self._recent, self._first_index = signal[len(filtered) :], self._first_index + len(filtered)
        return np.maximum(peaks / self._resampler.rate_hz - self._filter.delay_s, 0), inputs

    def _build_inputs(self, signal: FloatArray, peaks: IntArray) -> FloatArray:
        previous = np.concatenate([[self._last_peak], peaks[:-1]])
        self._last_peak = int(peaks[-1])
        # An interval over `MAX_RR_SAMPLES` gets zero length, and so no window.
        starts = np.where(peaks - previous > MAX_RR_SAMPLES, peaks, previous)
        return extract_beat_windows(signal, starts - self._first_index, peaks - self._first_index)


class ClassicChain:
    """Classifies beats within 300 ms of their R peaks. The result is independent of the chunk size."""

    def __init__(self, rate_hz: float, network: ClassicNetwork) -> None:
        self.network = network
        self._segmenter = BeatSegmenter(rate_hz)

    def push(self, samples: FloatArray) -> ClassicBeats:
        return self._classify_beats(*self._segmenter.push(samples))

    def finish(self) -> ClassicBeats:
        return self._classify_beats(*self._segmenter.finish())

    def _classify_beats(self, time_s: FloatArray, inputs: FloatArray) -> ClassicBeats:
        return ClassicBeats(time_s, self.network.compute_outputs(inputs), self.network.class_names)


def convert_to_beats(classic: ClassicBeats) -> Beats:
    """Return the beat type and rhythm that each class implies, or `unknown`.

    `Beats.classes()` of the result loses custom classes; `classic.classes()` keeps them.
    """
    names = [*classic.class_names, UNKNOWN]
    kinds = [_BEAT_OF_RHYTHM.get(name, Beat.__members__.get(name.upper(), Beat.UNKNOWN)) for name in names]
    rhythms = [Rhythm.__members__.get(name.upper(), Rhythm.UNKNOWN) for name in names]
    class_indices = select_classes(classic.outputs)
    beats = Beats.from_labels(classic.time_s, np.array(kinds)[class_indices], np.array(rhythms)[class_indices])
    beats.confidence[:] = classic.outputs.max(axis=1)
    return beats


def iter_beat_windows(lead: Lead) -> Iterator[tuple[FloatArray, FloatArray]]:
    """Yield a whole lead's beat times and inputs, a block at a time."""
    segmenter = BeatSegmenter(lead.rate_hz)
    for block in lead.iter_blocks():
        yield segmenter.push(block)
    yield segmenter.finish()


def extract_beat_inputs(lead: Lead, time_s: float) -> FloatArray | None:
    """Return the 200 inputs of the beat at this time, or None if the chain has no interval ending there."""
    start_s = max(int(time_s) - WARM_UP_S, 0)
    segment = Lead(lead.name, lead.rate_hz, lead.between(start_s, time_s + LOOK_AHEAD_S))
    times_s, inputs = _concatenate_parts(list(iter_beat_windows(segment)))
    distance_s = np.abs(times_s + start_s - time_s)
    if not (distance_s <= QRS_TOLERANCE_S).any():
        return None
    nearest: FloatArray = inputs[distance_s.argmin()]
    return None if np.isnan(nearest).any() else nearest


def _concatenate_parts(parts: list[tuple[FloatArray, FloatArray]]) -> tuple[FloatArray, FloatArray]:
    time_s, inputs = zip(*parts, strict=True)
    return np.concatenate(time_s), np.concatenate(inputs)
