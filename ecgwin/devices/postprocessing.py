"""Final processing of device samples: saturation detection and resampling."""

import numpy as np

from ecgwin.core.array_types import FloatArray
from ecgwin.devices.source import Chunk, make_gap_chunk, split_into_chunks
from ecgwin.dsp.resample import Resampler
from ecgwin.dsp.rolling import find_runs

MIN_SATURATION_S = 0.4
"""No QRS or T wave stays clipped for this long."""


class SaturationDetector:
    """Converts long runs at an ADC rail into lead-off. Rail samples are buffered until the run is decided."""

    def __init__(self, rate_hz: float) -> None:
        self._min_run_length = round(MIN_SATURATION_S * rate_hz)
        self._pending: FloatArray = np.empty(0, np.float32)
        self._is_saturated = False

    def push(self, chunk: Chunk, rails: tuple[float, ...]) -> list[Chunk]:
        if chunk.is_gap or not any(np.float32(rail) in chunk.samples for rail in rails):
            return [*self.flush(), chunk]
        samples = np.concatenate([self._pending, chunk.samples])
        at_rail = np.isin(samples, np.array(rails, np.float32))
        starts, ends = find_runs(at_rail).T
        is_saturated = np.zeros(len(samples), bool)
        for start, end in zip(starts, ends, strict=True):
            is_saturated[start:end] = end - start >= self._min_run_length or (start == 0 and self._is_saturated)
        self._is_saturated = bool(is_saturated[-1])
        decided_count = starts[-1] if at_rail[-1] and not self._is_saturated else len(samples)
        self._pending = samples[decided_count:]
        return split_into_chunks(samples[:decided_count], is_saturated[:decided_count])

    def flush(self) -> list[Chunk]:
        pending, self._pending, self._is_saturated = self._pending, self._pending[:0], False
        return [Chunk(pending)] if len(pending) else []


class ChunkResampler:
    """Resamples chunks from `from_hz` to `to_hz`, or passes them through if the rates are equal."""

    def __init__(self, from_hz: float, to_hz: float) -> None:
        self.from_hz = from_hz
        self._to_hz = to_hz
        self._resampler: Resampler | None = None
        self._fractional_samples = 0.0

    def push(self, chunk: Chunk) -> list[Chunk]:
        if self.from_hz == self._to_hz:
            return [chunk]
        if chunk.is_gap:
            chunks = self.flush()
            count, self._fractional_samples = divmod(
                self._fractional_samples + len(chunk.samples) * self._to_hz / self.from_hz, 1
            )
            return [*chunks, make_gap_chunk(int(count), lead_off=chunk.lead_off)] if count else chunks
        self._resampler = self._resampler or Resampler(self.from_hz, self._to_hz)
        samples = self._resampler.push(chunk.samples)
        return [Chunk(samples)] if len(samples) else []

    def flush(self) -> list[Chunk]:
        resampler, self._resampler = self._resampler, None
        return [Chunk(samples)] if resampler and len(samples := resampler.finish()) else []
