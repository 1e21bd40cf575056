"""The alarm melodies of IEC 60601-1-8, and the QRS beep."""

from functools import cache

import numpy as np

from ecgwin.core.array_types import FloatArray
from ecgwin.core.labels import Priority

RATE_HZ = 48_000
INTERBURST_INTERVAL_S = {Priority.HIGH: 3.0, Priority.MEDIUM: 8.0, Priority.TECHNICAL: 20.0}
"""The silence between bursts."""

_C4, _E4, _G4, _C5, _A5 = 261.63, 329.63, 392.0, 523.25, 880.0
_HARMONICS = (1.0, 0.7, 0.55, 0.45, 0.35, 0.3)
_RAMP_S = 0.02
# Each pulse's pitch, and the silence after it.
_HIGH_MELODY = ((_C4, 0.07), (_E4, 0.07), (_G4, 0.28), (_G4, 0.07), (_C5, 0.6))
_MEDIUM_MELODY = ((_C4, 0.16), (_E4, 0.16), (_G4, 0.0))
# The melody, pulse duration in seconds and amplitude.
_BURSTS = {
    Priority.HIGH: ((*_HIGH_MELODY, *_HIGH_MELODY[:-1], (_C5, 0.0)), 0.14, 0.95),
    Priority.MEDIUM: (_MEDIUM_MELODY, 0.2, 0.7),
    Priority.TECHNICAL: (((_G4, 0.0),), 0.24, 0.5),
}


@cache
def synthesize_alarm_burst(priority: Priority) -> FloatArray:
    melody, pulse_s, amplitude = _BURSTS[priority]
    pulses = [np.pad(_synthesize_pulse(hz, pulse_s, _HARMONICS), (0, round(rest_s * RATE_HZ))) for hz, rest_s in melody]
    return np.asarray(np.concatenate(pulses) * amplitude, np.float32)


@cache
def synthesize_qrs_beep() -> FloatArray:
    """Return a short, quiet sine pulse that cannot be mistaken for an alarm."""
    return _synthesize_pulse(_A5, 0.06, (1.0,)) * np.float32(0.3)


def _synthesize_pulse(pitch_hz: float, duration_s: float, harmonics: tuple[float, ...]) -> FloatArray:
    time_s = np.arange(round(duration_s * RATE_HZ)) / RATE_HZ
    wave = np.array(harmonics) @ np.sin(2 * np.pi * pitch_hz * np.outer(range(1, len(harmonics) + 1), time_s))
    envelope = np.minimum(np.minimum(time_s, duration_s - time_s) / _RAMP_S, 1)
    pulse: FloatArray = (wave * envelope / np.abs(wave).max()).astype(np.float32)
    return pulse
