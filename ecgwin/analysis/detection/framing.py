"""Resample streams of leads to the model's rate, and cut them into windows that can be analyzed alone."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ecgwin.analysis.models import layout
from ecgwin.analysis.models.layout import FRAMES_PER_HOP, HOP_SAMPLES, MODEL_HZ
from ecgwin.analysis.preprocessing import PREPROCESSING_PAST_HOPS
from ecgwin.core.array_types import FloatArray
from ecgwin.core.errors import EcgError
from ecgwin.dsp.resample import Resampler

MIN_RATE_HZ, MAX_RATE_HZ = 50, 200_000
LOOKAHEAD_HOPS = layout.TRUNK_FUTURE_HOPS + 1
"""A hop is final once this many more have arrived. The last lets a peak be compared with what follows."""
HISTORY_HOPS = layout.P_TRACK_FRAMES // FRAMES_PER_HOP + 1
"""The beat network's inputs reach this far back into the trunk's outputs."""
_CONTEXT_HOPS = PREPROCESSING_PAST_HOPS + layout.TRUNK_PAST_HOPS + HISTORY_HOPS
_MAX_ABS_SAMPLE = 1e15


@dataclass(frozen=True, eq=False)
class SignalWindow:
    """Whole hops of signal, with the context that gives the same result as the stream in one piece."""

    leads: FloatArray
    """Shape (leads, samples)."""
    first_hop: int
    """The index in the stream of the first hop to analyze."""
    past_hops: int

    @property
    def hop_count(self) -> int:
        return int(self.leads.shape[1] // HOP_SAMPLES - self.past_hops - LOOKAHEAD_HOPS)


def create_model_resampler(rate_hz: float) -> Resampler:
    """Return a resampler to `MODEL_HZ` whose stop band begins just under the mains frequencies."""
    if not MIN_RATE_HZ <= rate_hz <= MAX_RATE_HZ:
        raise EcgError(f"rate_hz must be {MIN_RATE_HZ} to {MAX_RATE_HZ} Hz, got {rate_hz:g}")
    return Resampler(rate_hz, MODEL_HZ, 42, 0.1)


class Framer:
    def __init__(self, rates_hz: Sequence[float]) -> None:
        self._resamplers = [create_model_resampler(rate_hz) for rate_hz in rates_hz]
        self._buffers = [np.empty(0, np.float32) for _ in rates_hz]
        self._next_hop = 0
        self.rate_hz, self.delay_s = self._resamplers[0].rate_hz, self._resamplers[0].half_width_s

    def push(self, leads: Sequence[FloatArray]) -> SignalWindow | None:
        """Add each lead's next samples. Returns the hops that have become complete, if any."""
        pairs = zip(self._resamplers, leads, strict=True)
        return self._cut_window([resampler.push(_mask_invalid_samples(samples)) for resampler, samples in pairs])

    def finish(self) -> SignalWindow | None:
        tails = [resampler.finish() for resampler in self._resamplers]
        lengths = [len(buffer) + len(tail) for buffer, tail in zip(self._buffers, tails, strict=True)]
        end = (-(-max(lengths) // HOP_SAMPLES) + LOOKAHEAD_HOPS) * HOP_SAMPLES
        pairs = zip(tails, lengths, strict=True)
        return self._cut_window([np.pad(tail, (0, end - length), constant_values=np.nan) for tail, length in pairs])

    def _cut_window(self, leads: list[FloatArray]) -> SignalWindow | None:
        buffers = [np.concatenate(parts, dtype=np.float32) for parts in zip(self._buffers, leads, strict=True)]
        past_hops, total_hops = min(self._next_hop, _CONTEXT_HOPS), min(map(len, buffers)) // HOP_SAMPLES
        self._buffers = buffers
        if total_hops <= past_hops + LOOKAHEAD_HOPS:
            return None
        window = SignalWindow(
            np.stack([lead[: total_hops * HOP_SAMPLES] for lead in buffers]), self._next_hop, past_hops
        )
        self._next_hop += window.hop_count
        start = max(past_hops + window.hop_count - _CONTEXT_HOPS, 0) * HOP_SAMPLES
        self._buffers = [buffer[start:] for buffer in buffers]
        return window


def _mask_invalid_samples(samples: FloatArray) -> FloatArray:
    samples = np.asarray(samples)
    if samples.ndim != 1:
        raise EcgError(f"samples must be one lead in one dimension, got shape {samples.shape}")
    if len(samples) and not -_MAX_ABS_SAMPLE < samples.min() <= samples.max() < _MAX_ABS_SAMPLE:
        return np.where(np.abs(samples) < _MAX_ABS_SAMPLE, samples, np.nan)
    return samples
