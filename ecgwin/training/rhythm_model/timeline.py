"""Separate event lists for the atria and the ventricles, and the sinus node that drives them."""

import math
from enum import IntEnum
from random import Random

from ecgwin.training.rhythm_model import strips as bits


class AtrialWave(IntEnum):
    SINUS = 0
    ECTOPIC = 1
    SECOND_ECTOPIC = 2
    RETROGRADE = 3


class VentricularWave(IntEnum):
    DOMINANT = 0
    PVC = 1
    SECOND_PVC = 2
    ABERRANT = 3
    FUSION = 4
    JUNCTIONAL = 5
    PACED = 6
    TORSADE = 7


class Timeline:
    """Rhythm generators append events from `time_s`, the time of the last QRS, onward."""

    def __init__(self, random: Random, p_to_qrs_s: float, duration_s: float) -> None:
        self.random, self.duration_s = random, duration_s
        self.time_s = -random.uniform(0.5, 3)
        self.p_waves: list[tuple[float, int]] = []
        self.beats: list[tuple[float, int, int, int, int, int]] = []
        """Time, `VentricularWave`, and the bit masks of origin, atrial rhythm, AV conduction and signal."""
        self.fibrillation_s: list[tuple[float, float]] = []
        self.flutter_s: list[tuple[float, float, float]] = []
        """Start, end and cycle length."""
        self.spikes_s: list[float] = []
        self.unknown_p_s: list[tuple[float, float]] = []
        self.has_atrial_ectopy = random.random() < 0.3
        self.has_ventricular_ectopy = random.random() < 0.3

        heart_rate_bpm = random.lognormvariate(math.log(74), 0.23)
        if random.random() < 0.2:
            heart_rate_bpm = random.choice([random.uniform(95, 175), random.uniform(95, 150), random.uniform(32, 55)])
        self.cycle_s = 60 / min(max(heart_rate_bpm, 30), 180)
        self.native_p_to_qrs_s = min(p_to_qrs_s, 0.2) * random.uniform(0.9, 1.12)
        if random.random() < 0.12:
            self.native_p_to_qrs_s = random.uniform(0.2, 0.38)
        # Respiratory sinus arrhythmia is large in the young at rest, and vanishes in tachycardia.
        depth = 0.24 if random.random() < 0.15 else 0.06
        self._arrhythmia_depth = random.uniform(0, depth) * min(self.cycle_s / 0.8, 1) ** 3
        self._breath_rad_s = 2 * math.pi * random.uniform(0.1, 0.35)
        self._breath_phase = random.uniform(0, 2 * math.pi)
        self._jitter = 0.002 + 0.2 * self._arrhythmia_depth * random.random() + 0.01 * random.random()
        self._drift, self._drift_step = 0.0, random.uniform(0.002, 0.025)
        self.next_p_s = self.time_s + self.cycle_s - self.p_to_qrs_s

    @property
    def p_to_qrs_s(self) -> float:
        """The delay from P peak to QRS center, which shortens in tachycardia."""
        return min(self.native_p_to_qrs_s * min(self.cycle_s / 0.7, 1) ** 0.35, 0.55 * self.cycle_s)

    def draw_cycle_s(self) -> float:
        random = self.random
        self._drift = 0.95 * self._drift + random.gauss(0, self._drift_step)
        self._breath_phase += self._breath_rad_s * self.cycle_s * random.uniform(0.7, 1.3)
        modulation = self._arrhythmia_depth * math.sin(self._breath_phase)
        return self.cycle_s * math.exp(modulation + self._drift + random.gauss(0, self._jitter))

    def emit_sinus_p(self) -> float:
        """Add the next sinus P wave, and return its time."""
        time_s = self.next_p_s
        self.p_waves.append((time_s, AtrialWave.SINUS))
        self.next_p_s += self.draw_cycle_s()
        return time_s

    def emit_dissociated_p(self, until_s: float) -> None:
        while self.next_p_s < until_s:
            self.emit_sinus_p()

    def reset_sinus_node(self, time_s: float, max_delay: float = 1.25) -> None:
        self.next_p_s = time_s + self.draw_cycle_s() * self.random.uniform(1, max_delay)

    def add_beat(
        self,
        time_s: float,
        wave: int = VentricularWave.DOMINANT,
        origin: int = bits.CONDUCTED,
        atrial: int = bits.SINUS,
        av: int = bits.AV_NORMAL,
        signal: int = bits.ORGANIZED,
    ) -> None:
        self.beats.append((time_s, wave, origin, atrial, av, signal))
        self.time_s = time_s

    def draw_coupling_s(self, cycle_s: float) -> float:
        """Return the interval before a premature beat."""
        return max(cycle_s * self.random.uniform(0.5, 0.88) * min(0.9 / cycle_s, 1) ** 0.6, 0.29)
