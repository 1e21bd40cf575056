"""Simulated beat morphologies in lead II."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ecgwin.core.array_types import FloatArray


class Wave(NamedTuple):
    """An asymmetric Gaussian. `peak_s` is relative to the QRS peak."""

    peak_s: float
    amplitude_mv: float
    rise_s: float
    fall_s: float


class BeatMorphology(NamedTuple):
    """A QRS complex and its ST-T waves. The ST-T timing is for 60 bpm, and scales with the RR interval."""

    qrs: tuple[Wave, ...]
    st_t: tuple[Wave, ...]

    def get_waves(self, rr_s: float) -> tuple[Wave, ...]:
        # Fridericia's QT correction.
        scale = min(rr_s, 1.4) ** (1 / 3)
        scaled_waves = (
            Wave(wave.peak_s * scale, wave.amplitude_mv, wave.rise_s * scale, wave.fall_s * scale) for wave in self.st_t
        )
        return (*self.qrs, *scaled_waves)


class WaveEvent(NamedTuple):
    """Waves that peak `delay_s` after those of the previous event."""

    delay_s: float
    waves: Waves


type Waves = tuple[Wave, ...]
type WaveEvents = Iterator[WaveEvent]

SINUS_PR_S = 0.165
"""The PR interval of `SINUS_P` and `NARROW_QRS` in the same event."""
SINUS_P: Waves = (Wave(-0.165, 0.10, 0.018, 0.018), Wave(-0.138, 0.09, 0.016, 0.014))
ECTOPIC_P: Waves = (Wave(-0.125, -0.11, 0.018, 0.015),)
FLUTTER_WAVE: Waves = (Wave(0.0, -0.26, 0.052, 0.022), Wave(0.05, 0.07, 0.018, 0.04))

NARROW_QRS = BeatMorphology(
    (Wave(-0.026, -0.10, 0.007, 0.006), Wave(0.0, 1.25, 0.011, 0.008), Wave(0.025, -0.24, 0.007, 0.010)),
    (Wave(0.275, 0.31, 0.060, 0.036),),
)
# In AV nodal reentry the P wave is hidden at the end of the QRS, and the ST segment is depressed.
REENTRANT = BeatMorphology(
    (*NARROW_QRS.qrs, Wave(0.05, -0.1, 0.012, 0.016)), (Wave(0.15, -0.06, 0.04, 0.04), Wave(0.27, 0.2, 0.04, 0.03))
)
# A junctional beat activates the atria backward, so an inverted P wave follows the QRS.
JUNCTIONAL = BeatMorphology((*NARROW_QRS.qrs, Wave(0.085, -0.09, 0.016, 0.016)), NARROW_QRS.st_t)
LONG_QT = BeatMorphology(NARROW_QRS.qrs, (Wave(0.405, 0.27, 0.075, 0.045),))
# The delta wave slurs the upstroke and replaces the PR segment. Abnormal activation inverts the T wave.
PREEXCITED = BeatMorphology(
    (Wave(-0.028, 0.40, 0.024, 0.016), Wave(0.0, 1.15, 0.012, 0.012), Wave(0.032, -0.12, 0.008, 0.010)),
    (Wave(0.200, -0.12, 0.070, 0.040), Wave(0.300, 0.12, 0.035, 0.036)),
)
ESCAPE = BeatMorphology(
    (Wave(-0.052, 0.18, 0.014, 0.012), Wave(0.0, -1.15, 0.022, 0.024), Wave(0.050, -0.35, 0.018, 0.020)),
    (Wave(0.300, 0.48, 0.090, 0.052),),
)
RBBB = BeatMorphology(
    (
        Wave(-0.026, -0.07, 0.007, 0.006),
        Wave(0.0, 0.95, 0.011, 0.009),
        Wave(0.034, -0.42, 0.012, 0.018),
        Wave(0.072, -0.34, 0.018, 0.014),
    ),
    (Wave(0.300, 0.27, 0.065, 0.040),),
)
LBBB = BeatMorphology(
    (Wave(-0.036, 0.62, 0.015, 0.018), Wave(0.002, 0.98, 0.015, 0.020), Wave(0.042, 0.22, 0.014, 0.014)),
    (Wave(0.225, -0.24, 0.085, 0.045), Wave(0.335, 0.10, 0.030, 0.040)),
)
VENTRICULAR = BeatMorphology(
    (Wave(-0.045, 0.30, 0.020, 0.020), Wave(0.0, 1.65, 0.022, 0.026), Wave(0.075, -0.30, 0.020, 0.040)),
    (Wave(0.260, -0.68, 0.080, 0.048),),
)
PACED = BeatMorphology(
    (
        Wave(-0.072, 1.00, 0.0018, 0.0018),
        Wave(-0.064, -0.22, 0.002, 0.012),
        Wave(-0.030, -0.45, 0.014, 0.016),
        Wave(0.004, -1.10, 0.020, 0.028),
        Wave(0.052, -0.35, 0.016, 0.018),
    ),
    (Wave(0.290, 0.55, 0.095, 0.050),),
)

BEFORE_S, AFTER_S = 0.3, 0.6


def synthesize_waves(waves: Waves, time_s: FloatArray, gains: FloatArray) -> FloatArray:
    """Return the sum of `waves`, each times its gain, in mV at `time_s`, which ranges from -`BEFORE_S` to `AFTER_S`."""
    peak_s, amplitude_mv, rise_s, fall_s = np.array(waves).T[:, :, None]
    offset_s = time_s - peak_s
    gaussians = np.exp(-0.5 * (offset_s / np.where(offset_s < 0, rise_s, fall_s)) ** 2)
    total: FloatArray = (gains[:, None] * amplitude_mv * gaussians).sum(axis=0)
    return total
