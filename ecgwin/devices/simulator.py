"""A simulated patient, for the first run, for teaching and for tests."""

import math

import numpy as np

from ecgwin.core.array_types import FloatArray, Mask
from ecgwin.core.errors import EcgError
from ecgwin.core.recording import Lead
from ecgwin.devices.av_conduction import RESPIRATION_PERIOD_S
from ecgwin.devices.scenarios import SCENARIO_LIBRARY, NoiseBand
from ecgwin.devices.source import Chunk, PacedSource, StreamInfo, split_into_chunks
from ecgwin.devices.waveforms import AFTER_S, BEFORE_S, WaveEvent, synthesize_waves

RATE_HZ = 360
TOUR = ("sinus", "pvc", "apc", "sinus_arrhythmia", "rbbb", "lbbb", "paced")
"""Rhythms that raise no alarm, so that a first run is quiet."""
TOUR_STEP_S = 40
SCENARIOS = {"tour": "A tour of rhythms"} | {key: scenario.title for key, scenario in SCENARIO_LIBRARY.items()}

_BLOCK_SAMPLES = 90
_SAMPLES_BEFORE, _SAMPLES_AFTER = round(BEFORE_S * RATE_HZ), round(AFTER_S * RATE_HZ)
_BACKGROUND_NOISE = (NoiseBand(0.2, 0.15, 0.025), NoiseBand(25.0, 35.0, 0.007))
_RATE_VARIATION = 0.08
"""Small enough to keep every scenario on the same side of its rate criterion."""
_AMPLITUDE_VARIATION = {-0.15: 0.25, -0.025: 0.5, 0.0: 0.35, 0.025: 0.8, 0.27: 0.4}
"""Relative variation between patients of the P, Q, R, S and T waves, by their time from the QRS peak."""


class Simulator(PacedSource):
    """`scenario` may be changed while it runs. A seed gives the same signal at any speed.

    Seed 0 is a textbook patient. Any other seed varies the heart rate and the amplitude of each wave.
    """

    def __init__(self, scenario: str = "sinus", speed: float = 1.0, seed: int = 0) -> None:
        super().__init__(StreamInfo("Simulator", RATE_HZ, calibrated=True, simulated=True, lead="II"), speed)
        self.scenario = scenario
        self._rng = np.random.default_rng(seed)
        variation = (
            self._rng.uniform(-1, 1, 1 + len(_AMPLITUDE_VARIATION)) if seed else np.zeros(1 + len(_AMPLITUDE_VARIATION))
        )
        self._time_scale = 1 + _RATE_VARIATION * float(variation[0])
        self._wave_gains = 1 + variation[1:] * list(_AMPLITUDE_VARIATION.values())
        self._active_scenario = ""
        self._generated_count = 0
        self._last_event_s = 0.0
        self._next_event = WaveEvent(0.0, ())
        self._wave_buffer = np.zeros(_BLOCK_SAMPLES + _SAMPLES_BEFORE + _SAMPLES_AFTER + 1)
        self._background = [_BandNoise(noise_band, self._rng) for noise_band in _BACKGROUND_NOISE]
        self._pending: FloatArray = np.empty(0, np.float32)

    @property
    def scenario(self) -> str:
        return self._scenario

    @scenario.setter
    def scenario(self, key: str) -> None:
        if key not in SCENARIOS:
            raise EcgError(f"scenario must be one of {', '.join(SCENARIOS)}, got {key!r}")
        self._scenario = key

    def generate_samples(self, count: int) -> FloatArray:
        """Return the next samples, in millivolts, with NaN while a lead is off."""
        blocks = [self._generate_block() for _ in range(math.ceil((count - len(self._pending)) / _BLOCK_SAMPLES))]
        samples, self._pending = np.split(np.concatenate([self._pending, *blocks], dtype=np.float32), [count])
        return samples

    def _read_chunks(self, count: int) -> list[Chunk]:
        samples = self.generate_samples(count)
        lead_off: Mask = np.isnan(samples)
        return split_into_chunks(samples, lead_off)

    def _generate_block(self) -> FloatArray:
        now_s = self._generated_count / RATE_HZ
        key = TOUR[int(now_s // TOUR_STEP_S) % len(TOUR)] if self.scenario == "tour" else self.scenario
        if key != self._active_scenario:
            self._start_scenario(key, now_s)
        while (peak_s := self._last_event_s + self._next_event.delay_s) < now_s + _BLOCK_SAMPLES / RATE_HZ + BEFORE_S:
            self._add_event(self._next_event, peak_s)
            self._last_event_s, self._next_event = peak_s, next(self._events)
        block: FloatArray = self._wave_buffer[:_BLOCK_SAMPLES] + sum(
            noise.generate_block() for noise in self._background + self._scenario_noise
        )
        self._wave_buffer = np.concatenate([self._wave_buffer[_BLOCK_SAMPLES:], np.zeros(_BLOCK_SAMPLES)])
        self._generated_count += _BLOCK_SAMPLES
        return np.full(_BLOCK_SAMPLES, np.nan) if SCENARIO_LIBRARY[key].lead_off else block

    def _start_scenario(self, key: str, now_s: float) -> None:
        self._active_scenario = key
        events = SCENARIO_LIBRARY[key].generate_events(self._rng)
        self._events = (WaveEvent(delay_s * self._time_scale, waves) for delay_s, waves in events)
        self._scenario_noise = [_BandNoise(noise_band, self._rng) for noise_band in SCENARIO_LIBRARY[key].noise_bands]
        self._next_event = next(self._events)
        self._last_event_s = max(self._last_event_s, now_s + BEFORE_S - self._next_event.delay_s)

    def _add_event(self, event: WaveEvent, peak_s: float) -> None:
        if not event.waves:
            return
        first = max(math.floor(peak_s * RATE_HZ) - _SAMPLES_BEFORE - self._generated_count, 0)
        span = self._wave_buffer[first : first + _SAMPLES_BEFORE + _SAMPLES_AFTER]
        time_s = (self._generated_count + first + np.arange(len(span))) / RATE_HZ - peak_s
        gain = 1 + 0.04 * math.sin(2 * math.pi * peak_s / RESPIRATION_PERIOD_S) + self._rng.normal(0, 0.012)
        wave_gains = np.interp([wave.peak_s for wave in event.waves], list(_AMPLITUDE_VARIATION), self._wave_gains)
        span += gain * synthesize_waves(event.waves, time_s, wave_gains)


class _BandNoise:
    """White noise through a Gaussian band-pass, which starts from silence."""

    def __init__(self, noise_band: NoiseBand, rng: np.random.Generator) -> None:
        sigma_s = 1 / (2 * math.pi * noise_band.bandwidth_hz)
        half_width = math.ceil(3.5 * sigma_s * RATE_HZ)
        time_s = np.arange(-half_width, half_width + 1) / RATE_HZ
        taps = np.exp(-0.5 * (time_s / sigma_s) ** 2) * np.cos(2 * np.pi * noise_band.center_hz * time_s)
        self._taps = taps * noise_band.rms_mv / np.linalg.norm(taps)
        self._white_noise: FloatArray = np.concatenate([np.zeros(half_width), rng.standard_normal(half_width)])
        self._rng = rng

    def generate_block(self) -> FloatArray:
        white = np.concatenate([self._white_noise, self._rng.standard_normal(_BLOCK_SAMPLES)])
        self._white_noise = white[_BLOCK_SAMPLES:]
        return np.convolve(white, self._taps, "valid")


def simulate_lead(scenario: str, duration_s: float, seed: int = 0) -> Lead:
    """Return `duration_s` of a scenario as a lead."""
    return Lead("II", RATE_HZ, Simulator(scenario, seed=seed).generate_samples(round(duration_s * RATE_HZ)))
