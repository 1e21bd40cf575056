"""Signals that the corpus has too few of, computed from formulas at `MODEL_HZ` with amplitudes near one."""

import numpy as np
from scipy.signal import lfilter

from ecgwin.analysis.models.layout import MODEL_HZ
from ecgwin.core.array_types import FloatArray

_CUTOFF = 42 / MODEL_HZ
"""The resampler's cutoff, in cycles per sample."""


def tile_signal(rng: np.random.Generator, signal: FloatArray, sample_count: int) -> FloatArray:
    """Return `signal` from a random start, with a random sign, mirrored at its ends."""
    period = 2 * len(signal)
    indices = (rng.integers(period) + np.arange(sample_count)) % period
    return np.asarray(signal[np.minimum(indices, period - 1 - indices)], np.float32) * (2 * rng.integers(2) - 1.0)


def render_smooth_noise(rng: np.random.Generator, sample_count: int, step_s: float) -> FloatArray:
    knots = np.arange(0, sample_count + MODEL_HZ * step_s + 1, step_s * MODEL_HZ)
    return np.asarray(np.interp(np.arange(sample_count), knots, rng.standard_normal(len(knots))), np.float32)


def render_colored_noise(rng: np.random.Generator, sample_count: int) -> FloatArray:
    size = 1 << max(sample_count - 1, 63).bit_length()
    frequency_hz = np.fft.rfftfreq(size, 1 / MODEL_HZ)
    spectrum = (frequency_hz + 1) ** -rng.uniform(-0.2, 1.6) / (1 + (frequency_hz / 42) ** 16)
    if rng.random() < 0.5:
        spectrum = np.sqrt(spectrum) / (1 + (frequency_hz / np.exp(rng.uniform(1.6, 3.5))) ** rng.uniform(2, 8))
    weights = rng.standard_normal(len(spectrum)) + 1j * rng.standard_normal(len(spectrum))
    return np.asarray(np.fft.irfft(spectrum * weights)[:sample_count], np.float32)


def render_vf(rng: np.random.Generator, sample_count: int, disorder: float) -> FloatArray:
    """Return waves from ventricular flutter (`disorder` 0) to fibrillation (1)."""

    def draw_variation(step_s: float) -> FloatArray:
        return disorder * render_smooth_noise(rng, sample_count, step_s)

    rate_hz = rng.uniform(4.2 - 0.8 * disorder, 5.2 + 2.3 * disorder) * np.exp(0.17 * draw_variation(0.2))
    phase = 2 * np.pi * rate_hz.cumsum() / MODEL_HZ
    waves = np.sin(phase) + rng.uniform(0, 0.4) * np.sin(2 * phase + rng.uniform(0, 7) + draw_variation(0.5))
    waves += rng.uniform(0, 0.12) * np.sin(3 * phase + draw_variation(0.5))
    return np.asarray(waves * np.exp(0.5 * draw_variation(rng.uniform(0.3, 1))) + 0.25 * draw_variation(0.09))


def render_smooth_vt(rng: np.random.Generator, sample_count: int) -> tuple[FloatArray, FloatArray]:
    """Return a VT whose QRS and T merge into one wave, and its beat times: the sharper peaks, or the upper."""
    rate_hz = rng.uniform(2.0, 3.9) * (1 + 0.025 * render_smooth_noise(rng, sample_count, 0.3))
    cycles = rate_hz.cumsum() / MODEL_HZ + rng.random()
    sharpness, phase = rng.uniform(0, 0.45), 2 * np.pi * cycles
    waves = np.cos(phase) + sharpness * np.cos(2 * phase + rng.normal(0, 0.7))
    for harmonic in (3, 4, 5):
        waves += rng.uniform(0, 0.5) * np.cos(harmonic * phase + rng.uniform(0, 7)) / harmonic
    sign = rng.choice([-1, 1]) if sharpness > 0.25 else 1
    waves *= sign * (1 + 0.08 * render_smooth_noise(rng, sample_count, 0.3))
    return waves, np.flatnonzero(np.diff(np.floor(cycles))) / MODEL_HZ


def render_f_waves(rng: np.random.Generator, sample_count: int) -> FloatArray:
    rate_hz = rng.uniform(4.8, 8.5) * np.exp(0.2 * render_smooth_noise(rng, sample_count, 0.15))
    waves = render_flutter_waves(rng, rate_hz.cumsum() / MODEL_HZ)
    return np.asarray(waves * np.exp(0.45 * render_smooth_noise(rng, sample_count, 0.35)))


def render_flutter_waves(rng: np.random.Generator, cycles: FloatArray) -> FloatArray:
    """Return a periodic wave between a sine, a sawtooth and separate humps, at the phases `cycles`."""
    phase = 2 * np.pi * np.arange(65) / 64 + rng.uniform(0, 7)
    cycle = np.sin(phase)
    for harmonic in (2, 3, 4):
        cycle += rng.uniform(0.1, 1.3) * harmonic**-1.4 * np.sin(harmonic * phase + rng.uniform(0, 7))
    return np.asarray(np.interp(cycles % 1 * 64, np.arange(65), cycle), np.float32)


def render_electrode_pops(rng: np.random.Generator, sample_count: int) -> FloatArray:
    impulses = np.zeros(sample_count)
    count = 1 + rng.poisson(sample_count / MODEL_HZ / 5)
    impulses[rng.integers(sample_count, size=count)] = rng.normal(0, 1, count) * np.exp(rng.uniform(-1, 1.5))
    return _apply_decay(impulses, rng.choice([0, 0.9, 0.98, 0.999]))


def render_electrode_motion(rng: np.random.Generator, sample_count: int) -> FloatArray:
    """Return irregular steps and swings of a few shapes, many of which resemble a wide QRS."""
    noise, rate_hz = render_colored_noise(rng, sample_count), np.exp(rng.uniform(-0.2, 1.2))
    noise *= rng.uniform(0.05, 0.3) / noise.std()
    lags = np.arange(MODEL_HZ)
    for _ in range(4):
        is_event = rng.random(sample_count) < rate_hz / MODEL_HZ
        impulses = is_event * rng.laplace(rng.normal(0, 0.5), 0.6, sample_count)
        rise, decay = np.exp(rng.uniform([0, 1], [2.3, 3.3]))
        ringing = np.cos(lags * rng.uniform(0, 0.5) * rng.random() + rng.uniform(-1, 1))
        pulse = -np.expm1(-((lags / rise) ** 2)) * np.exp(-lags / decay) * ringing
        noise += np.convolve(impulses, pulse[:: 2 * rng.integers(2) - 1] / np.abs(pulse).max(), "full")[:sample_count]
    return noise


def render_pacing_spikes(rng: np.random.Generator, time_s: FloatArray, sample_count: int) -> FloatArray:
    """Return impulses as the resampler passes them, each with the decay of its afterpotential."""
    positions = time_s[:, None] * MODEL_HZ
    samples = np.rint(positions).astype(int) + np.arange(-8, 9)
    pulses = np.sinc(2 * _CUTOFF * (samples - positions)) * np.cos((samples - positions) / 6) ** 2
    spikes = np.bincount(np.clip(samples, -1, sample_count).ravel() + 1, pulses.ravel(), sample_count + 2)[1:-1]
    afterpotential = lfilter([0, rng.uniform(-0.15, 0.15) * rng.integers(2)], [1, -rng.uniform(0.3, 0.9)], spikes)
    return np.asarray((spikes + afterpotential) * rng.choice([-1, 1]) * np.exp(rng.uniform(-2, 1.8)), np.float32)


def render_calibration_pulses(rng: np.random.Generator, sample_count: int) -> FloatArray:
    cycles = np.arange(sample_count) / (MODEL_HZ * rng.uniform(0.5, 2.2)) + rng.random()
    square = (cycles % 1 < rng.choice([0.5, rng.uniform(0.25, 0.75)])) * rng.choice([-1.0, 1.0])
    edges = lfilter([1.0], [1, -rng.uniform(0, 0.45)], np.diff(square, prepend=square[0]))
    return _apply_decay(edges, rng.uniform(0.975, 1))


def render_quantization_steps(rng: np.random.Generator, sample_count: int) -> FloatArray:
    """Return a nearly flat input as a coarse converter reports it, in steps of one."""
    wander = render_smooth_noise(rng, sample_count, rng.uniform(0.5, 4)) * np.exp(rng.uniform(-2, 1))
    counts = np.round(wander + rng.random() + rng.standard_normal(sample_count) * np.exp(rng.uniform(-4, 0)))
    return _apply_decay(counts, 0)


def _apply_decay(impulses: FloatArray, decay: float) -> FloatArray:
    return np.asarray(lfilter([0.15, 0.7, 0.15], [1, -decay], impulses), np.float32)
