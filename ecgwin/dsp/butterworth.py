"""The paper's low-pass filter: causal, second-order Butterworth."""

import math

import numpy as np

from ecgwin.core.array_types import FloatArray
from ecgwin.dsp.resample import fill_forward

POLE_TOLERANCE = 1e-9


class Butterworth:
    """Streaming low-pass filter. The output is independent of the chunk size, and gaps stay NaN.

    Multiplying the transfer function's numerator and denominator by the denominator at -z squares the poles.
    After a few iterations they are below float precision, and the recursion becomes a short cascade of three-
    tap FIR filters. That is vectorized, and avoids the 0.5 s import of scipy.signal.
    """

    def __init__(self, rate_hz: float, cutoff_hz: float) -> None:
        warped = math.tan(math.pi * cutoff_hz / rate_hz)
        scale = 1 / (1 + math.sqrt(2) * warped + warped**2)
        self._gain = warped**2 * scale
        a1, a2 = 2 * (warped**2 - 1) * scale, (1 - math.sqrt(2) * warped + warped**2) * scale
        self._stages = [(1, 2.0, 1.0)]
        stride = 1
        while math.sqrt(a2) > POLE_TOLERANCE:
            self._stages.append((stride, -a1, a2))
            stride, a1, a2 = 2 * stride, 2 * a2 - a1**2, a2**2
        self._history_length = sum(2 * stride for stride, _, _ in self._stages)
        self._history = np.empty(0, np.float32)
        self.delay_s = 1 / (math.sqrt(2) * warped * rate_hz)
        """Group delay at low frequencies, in seconds."""

    def push(self, samples: FloatArray) -> FloatArray:
        samples = np.asarray(samples, np.float32)
        missing = ~np.isfinite(samples)
        if not len(self._history):
            if missing.all():
                return np.full(len(samples), np.nan, np.float32)
            # Initialize the history with the first valid sample, so that a DC offset causes no transient.
            self._history = np.full(self._history_length, samples[missing.argmin()], np.float32)
        if missing.any():
            samples = fill_forward(samples, float(self._history[-1]))
        signal = np.concatenate([self._history, samples], dtype=np.float32)
        self._history = signal[-self._history_length :].copy()
        for stride, middle_tap, last_tap in self._stages:
            signal = signal[2 * stride :] + middle_tap * signal[stride:-stride] + last_tap * signal[: -2 * stride]
        signal *= self._gain
        signal[missing] = np.nan
        return signal
