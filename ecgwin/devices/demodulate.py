"""Recovers an ECG from a frequency-modulated tone, as Kardia and transtelephonic recorders send it."""

from dataclasses import dataclass

import numpy as np

from ecgwin.core.array_types import FloatArray
from ecgwin.core.errors import EcgError
from ecgwin.devices.protocols.decoder import LEAD_OFF
from ecgwin.dsp.resample import Resampler

_BASEBAND_HZ = 3000
MIN_CARRIER_HZ, MAX_CARRIER_HZ = 800, 22_000
MIN_HZ_PER_MV, MAX_HZ_PER_MV = 10, 500
_RANGE_MV = 5.0
_BLOCK_SAMPLES = 120
_MAX_AMPLITUDE_VARIATION = 0.33
"""Limit on a tone's coefficient of variation of amplitude within a block. That of noise is 0.52."""
_MIN_AMPLITUDE = 1e-5


@dataclass(frozen=True)
class Modulation:
    carrier_hz: float
    hz_per_mv: float

    def __post_init__(self) -> None:
        if not MIN_CARRIER_HZ <= self.carrier_hz <= MAX_CARRIER_HZ:
            raise EcgError(f"FM carrier must be {MIN_CARRIER_HZ} to {MAX_CARRIER_HZ} Hz, got {self.carrier_hz:g}")
        if not MIN_HZ_PER_MV <= self.hz_per_mv <= MAX_HZ_PER_MV:
            raise EcgError(f"FM scale must be {MIN_HZ_PER_MV} to {MAX_HZ_PER_MV} Hz/mV, got {self.hz_per_mv:g}")


KARDIA = Modulation(19_000, 200)
TRANSTELEPHONIC = Modulation(1900, 100)


class Demodulator:
    """FM demodulator. Outputs mV at `rate_hz`, and `LEAD_OFF` where there is no carrier."""

    def __init__(self, modulation: Modulation, audio_hz: float) -> None:
        bandwidth_hz = max(_RANGE_MV * modulation.hz_per_mv, 400)
        if audio_hz < (min_audio_hz := 2 * (modulation.carrier_hz + bandwidth_hz)):
            raise EcgError(
                f"audio sampling rate must be at least {min_audio_hz:g} Hz for a {modulation.carrier_hz:g} Hz carrier, "
                f"got {audio_hz:g}"
            )
        self._cycles_per_sample = modulation.carrier_hz / audio_hz
        self._phase_cycles = 0.0
        self.rate_hz = audio_hz / round(audio_hz / _BASEBAND_HZ)
        self._filters = [Resampler(audio_hz, self.rate_hz, bandwidth_hz) for _ in range(2)]
        self._mv_per_radian = self.rate_hz / (2 * np.pi * modulation.hz_per_mv)
        self._baseband = np.empty(0, np.complex64)
        self._had_tone = False

    def push(self, audio: FloatArray) -> FloatArray:
        phase = 2 * np.pi * (self._phase_cycles + self._cycles_per_sample * np.arange(len(audio)))
        self._phase_cycles = (self._phase_cycles + self._cycles_per_sample * len(audio)) % 1
        real, imaginary = (self._filters[0].push(audio * np.cos(phase)), self._filters[1].push(-audio * np.sin(phase)))
        baseband = np.concatenate([self._baseband, real + 1j * imaginary])
        count = max(len(baseband) - 1, 0) // _BLOCK_SAMPLES * _BLOCK_SAMPLES
        self._baseband = baseband[count:]
        millivolts = np.angle(baseband[1 : count + 1] * baseband[:count].conj()) * self._mv_per_radian
        amplitude = np.abs(baseband[:count]).reshape(-1, _BLOCK_SAMPLES)
        mean = amplitude.mean(axis=1)
        has_tone = np.append(
            self._had_tone, (mean > _MIN_AMPLITUDE) & (amplitude.std(axis=1) < _MAX_AMPLITUDE_VARIATION * mean)
        )
        self._had_tone = bool(has_tone[-1])
        # The first block of a tone contains the filters' transient.
        is_valid = np.repeat(has_tone[1:] & has_tone[:-1], _BLOCK_SAMPLES)
        return np.asarray(np.where(is_valid, millivolts, LEAD_OFF), np.float32)
