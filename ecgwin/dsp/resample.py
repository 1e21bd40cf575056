"""A streaming polyphase resampler that preserves gaps."""

from fractions import Fraction
from functools import lru_cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ecgwin.core.array_types import FloatArray

MAX_PHASES = 1000
MAX_TAPS = 1 << 20
"""Over all phases. At high input rates, adjacent phases share a filter to stay within it."""
KAISER_BETA = 4.5
"""About 50 dB of stopband attenuation."""
DEFAULT_HALF_WIDTH_SAMPLES = 6
"""Half the kernel's length, at the lower of the two rates."""


class Resampler:
    """Zero-phase streaming resampler. The output is independent of the chunk size.

    Output sample `k` is the signal at `k / rate_hz`, and is available `half_width_s` later. `rate_hz` equals
    `to_hz`, or is within 0.1% of it if the ratio needs over `MAX_PHASES` phases. An output sample is NaN
    where the input sample at that time is NaN.
    """

    def __init__(
        self, from_hz: float, to_hz: float, cutoff_hz: float | None = None, half_width_s: float | None = None
    ) -> None:
        step = Fraction(from_hz / to_hz).limit_denominator(MAX_PHASES)
        self._down, self._up = step.numerator, step.denominator
        self.rate_hz = from_hz * self._up / self._down
        min_rate_hz = min(from_hz, to_hz)
        self._half_width = round((half_width_s or DEFAULT_HALF_WIDTH_SAMPLES / min_rate_hz) * from_hz)
        self.half_width_s = self._half_width / from_hz
        cutoff = min(cutoff_hz or min_rate_hz, min_rate_hz / 2) / from_hz
        filter_count = max(min(self._up, MAX_TAPS // (2 * self._half_width + 1)), 1)
        self._taps = _compute_sinc_taps(filter_count, self._half_width, cutoff)
        self._buffer = np.empty(0, np.float32)
        self._missing = np.zeros(self._half_width, bool)
        self._start_index = -self._half_width
        self._output_count = 0

    def push(self, samples: FloatArray) -> FloatArray:
        if len(samples):
            self._append_samples(np.asarray(samples, np.float32))
        return self._compute_output()

    def finish(self) -> FloatArray:
        """Return the remaining output, padding the input with its last value."""
        return self.push(np.repeat(self._buffer[-1:], self._half_width))

    def _append_samples(self, samples: FloatArray) -> None:
        missing = ~np.isfinite(samples)
        if not len(self._buffer):
            self._buffer = np.full(self._half_width, 0 if missing[0] else samples[0], np.float32)
        if missing.all():
            samples = np.full(len(samples), self._buffer[-1])
        elif missing.any():
            samples = fill_forward(samples, float(self._buffer[-1]))
        self._buffer = np.concatenate([self._buffer, samples], dtype=np.float32)
        self._missing = np.concatenate([self._missing, missing])

    def _compute_output(self) -> FloatArray:
        centers_end = self._start_index + len(self._buffer) - self._half_width
        count = -(-centers_end * self._up // self._down) - self._output_count
        if count <= 0:
            return np.empty(0, np.float32)
        output = np.full(count, np.nan, np.float32)
        windows = sliding_window_view(self._buffer, 2 * self._half_width + 1)
        is_gap = self._missing[self._half_width : len(self._missing) - self._half_width].all()
        for offset in range(0 if is_gap else min(self._up, count)):
            center, phase = divmod((self._output_count + offset) * self._down, self._up)
            start, target = center - self._half_width - self._start_index, output[offset :: self._up]
            # Unlike BLAS, einsum sums a row in the same order however many rows there are.
            taps = self._taps[phase * len(self._taps) // self._up]
            target[:] = np.einsum("ij,j->i", windows[start :: self._down][: len(target)], taps)
            target[self._missing[start + self._half_width :: self._down][: len(target)]] = np.nan
        self._output_count += count
        consumed_count = self._output_count * self._down // self._up - self._half_width - self._start_index
        self._buffer, self._missing = self._buffer[consumed_count:], self._missing[consumed_count:]
        self._start_index += consumed_count
        return output


def resample_signal(samples: FloatArray, from_hz: float, to_hz: float, cutoff_hz: float | None = None) -> FloatArray:
    """Resample a whole signal."""
    resampler = Resampler(from_hz, to_hz, cutoff_hz)
    return np.concatenate([resampler.push(samples), resampler.finish()])


def fill_forward(samples: FloatArray, initial_value: float) -> FloatArray:
    """Replace each NaN by the last valid sample, so that a filter can run through a gap."""
    is_valid = np.concatenate([[True], np.isfinite(samples)])
    last_valid_indices = np.maximum.accumulate(np.where(is_valid, np.arange(len(is_valid)), 0))
    filled: FloatArray = np.concatenate([[initial_value], samples], dtype=samples.dtype)[last_valid_indices[1:]]
    return filled


@lru_cache(maxsize=16)
def _compute_sinc_taps(phase_count: int, half_width: int, cutoff: float) -> FloatArray:
    offsets = np.arange(-half_width, half_width + 1) - np.arange(phase_count)[:, None] / phase_count
    window = np.i0(KAISER_BETA * np.sqrt(1 - (offsets / (half_width + 1)) ** 2))
    taps = np.sinc(2 * cutoff * offsets) * window
    normalized: FloatArray = (taps / taps.sum(axis=1, keepdims=True)).astype(np.float32)
    return normalized
