"""Display filters. They never affect stored or analyzed samples."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from ecgwin.core.array_types import FloatArray
from ecgwin.core.recording import Lead
from ecgwin.dsp.butterworth import Butterworth
from ecgwin.dsp.resample import fill_forward

LOW_PASS_HZ = 28.0
MIN_LOW_PASS_RATE_HZ = 2.2 * LOW_PASS_HZ
"""The cutoff must stay clear of the Nyquist frequency."""
HIGH_PASS_HZ = 0.5
MAINS_HZ = (50, 60)
NOTCH_WIDTH_HZ = 3.0
SETTLING_TIME_S = 2.5
"""Margin that the filters need around a segment for identical output in every view."""


@dataclass(frozen=True)
class DisplayFilters:
    low_pass: bool = True
    wander: bool = False
    mains_hz: int | None = None

    @property
    def name(self) -> str:
        parts = [
            f"{HIGH_PASS_HZ:g} Hz high-pass" if self.wander else "",
            f"{LOW_PASS_HZ:g} Hz low-pass" if self.low_pass else "",
            f"{self.mains_hz} Hz notch" if self.mains_hz else "",
        ]
        return ", ".join(filter(None, parts)) or "unfiltered"

    def filter_segment(self, lead: Lead, start_s: float, end_s: float, live: bool = False) -> tuple[FloatArray, float]:
        """Return a filtered segment of `lead`, and the exact time of its first sample."""
        rate_hz, margin = lead.rate_hz, round(SETTLING_TIME_S * lead.rate_hz)
        first, last = round(start_s * rate_hz), round(end_s * rate_hz)
        raw = lead.between((first - margin) / rate_hz, (last + (0 if live else margin)) / rate_hz)
        return self.filter_samples(raw, rate_hz, live)[margin : margin + last - first], first / rate_hz

    def filter_samples(self, samples: FloatArray, rate_hz: float, live: bool = False) -> FloatArray:
        """Filter a segment, preserving its gaps.

        Baseline wander is removed with zero phase, which preserves the ST segment. A `live` trace has no
        future samples, so it uses a bedside monitor's causal one-pole filter, and drawn samples never change.
        """
        is_valid = np.isfinite(samples)
        if not is_valid.any():
            return samples
        filtered = fill_forward(np.asarray(samples, np.float32), float(samples[is_valid.argmax()]))
        if self.wander or self.mains_hz:
            margin, samples_per_second = round(SETTLING_TIME_S * rate_hz), round(rate_hz)
            fft_size = 1 << (len(filtered) + 2 * margin).bit_length()
            edge_values = (np.median(filtered[:samples_per_second]), np.median(filtered[-samples_per_second:]))
            padded = np.pad(
                filtered.astype(float), (margin, fft_size - len(filtered) - margin), constant_values=edge_values
            )
            spectrum = np.fft.rfft(padded) * _compute_frequency_response(
                self.wander, self.mains_hz, live, fft_size, rate_hz
            )
            filtered = np.fft.irfft(spectrum)[margin : margin + len(filtered)].astype(np.float32)
        if self.low_pass and rate_hz > MIN_LOW_PASS_RATE_HZ:
            filtered = Butterworth(rate_hz, LOW_PASS_HZ).push(filtered)
        filtered[~is_valid] = np.nan
        return filtered


@lru_cache(maxsize=4)
def _compute_frequency_response(
    wander: bool, mains_hz: int | None, live: bool, fft_size: int, rate_hz: float
) -> NDArray[np.complex128]:
    frequency_hz = np.fft.rfftfreq(fft_size, 1 / rate_hz)
    delay = np.exp(-2j * np.pi * frequency_hz / rate_hz)
    response = np.ones(len(frequency_hz), np.complex128)
    if wander and live:
        pole = np.exp(-2 * np.pi * HIGH_PASS_HZ / rate_hz)
        response *= (1 + pole) / 2 * (1 - delay) / (1 - pole * delay)
    elif wander:
        response *= frequency_hz**4 / (frequency_hz**4 + HIGH_PASS_HZ**4 * (np.sqrt(2) - 1))
    if mains_hz and rate_hz > 2 * mains_hz:
        notch_coefficient = 2 * np.cos(2 * np.pi * mains_hz / rate_hz)
        gain = 1 / (1 + np.tan(np.pi * NOTCH_WIDTH_HZ / rate_hz))
        response *= (
            gain
            * (1 - notch_coefficient * delay + delay**2)
            / (1 - gain * notch_coefficient * delay + (2 * gain - 1) * delay**2)
        )
    return response
