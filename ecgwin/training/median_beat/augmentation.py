"""Random variations of median beats."""

import numpy as np

from ecgwin.analysis.delineation.fiducial_points import (
    DELINEATION_RATE_HZ,
    SAMPLE_COUNT,
    SAMPLES_BEFORE,
    measure_qrs_amplitudes,
)
from ecgwin.core.array_types import FloatArray

INDICES = np.arange(SAMPLE_COUNT, dtype=np.float64)
_FREQUENCIES_HZ = np.fft.rfftfreq(SAMPLE_COUNT, 1 / DELINEATION_RATE_HZ)
_WARP_KNOTS = SAMPLES_BEFORE + np.array([-256, -40, -15, 0, 20, 60, 384])
_RR_RANGE_S, _PR_RANGE_S = (0.42, 1.3), (0.1, 0.38)


def draw_log_uniform(rng: np.random.Generator, low: float, high: float, count: int, chance: float = 1) -> FloatArray:
    """Return a column of `count` values. Each is log-uniform with probability `chance`, and otherwise zero."""
    return np.asarray(np.exp(rng.uniform(np.log(low), np.log(high), (count, 1))) * (rng.random((count, 1)) < chance))


def degrade_beats(
    beats: FloatArray, high_pass_hz: FloatArray, rng: np.random.Generator
) -> tuple[FloatArray, FloatArray]:
    """Filter each row of `beats`, and add noise, wander and mains hum. Also return each row's gain at 60 Hz."""
    count = len(beats)
    smoothing_s = draw_log_uniform(rng, 0.0015, 0.0055, count, 0.3)
    low_pass = np.exp(-0.5 * (2 * np.pi * _FREQUENCIES_HZ * smoothing_s) ** 2)
    response = low_pass * (1j * _FREQUENCIES_HZ + 1e-9) / (1j * _FREQUENCIES_HZ + 1e-9 + high_pass_hz)
    # The transform is circular, so both ends must have the same level.
    trend = (beats[:, -1:] - beats[:, :1]) * INDICES / SAMPLE_COUNT
    beats = np.fft.irfft(np.fft.rfft(beats - trend) * response) + trend * (high_pass_hz == 0)
    spectrum = rng.standard_normal((count, 2 * len(_FREQUENCIES_HZ))).view(complex)
    noise = np.fft.irfft(spectrum / (1 + (_FREQUENCIES_HZ / draw_log_uniform(rng, 5, 120, count)) ** 2))
    noise *= draw_log_uniform(rng, 5e-4, 0.015, count) / noise.std(axis=1, keepdims=True)
    for (low_hz, high_hz), amplitude, chance in (((0.1, 0.8), 0.08, 0.8), ((49, 61), 0.08, 0.1)):
        phase = 2 * np.pi * (draw_log_uniform(rng, low_hz, high_hz, count) * INDICES / DELINEATION_RATE_HZ)
        wave = np.sin(phase + rng.uniform(0, 2 * np.pi, (count, 1)), dtype=np.float32)
        noise += wave * draw_log_uniform(rng, amplitude / 20, amplitude, count, chance)
    gain = np.abs(response[:, np.searchsorted(_FREQUENCIES_HZ, 60), None])
    return beats + noise * measure_qrs_amplitudes(beats)[:, None], gain


def warp_beat(samples: FloatArray, points: FloatArray, rng: np.random.Generator) -> tuple[FloatArray, FloatArray]:
    """Stretch and scale each wave separately. Return the samples and the new indices of `points`."""
    spans = np.diff(_WARP_KNOTS) * np.exp(rng.normal(0, 0.1) + rng.normal(0, 0.13, len(_WARP_KNOTS) - 1))
    knots = np.concatenate([[0], spans.cumsum()])
    # In a wide or paced complex, the detector may mark another peak than the annotator did.
    knots += SAMPLES_BEFORE - knots[3] + rng.normal(0, rng.choice([3, 8]))
    gain = np.interp(INDICES, _WARP_KNOTS, np.exp(rng.normal(0, 0.3, len(knots))))
    warped = np.interp(np.interp(INDICES, knots, _WARP_KNOTS), INDICES, samples * gain)
    return warped, np.interp(points, _WARP_KNOTS, knots)


def retime_beat(samples: FloatArray, points: FloatArray, rng: np.random.Generator) -> tuple[FloatArray, FloatArray]:
    """Repeat a beat's P wave and QRS-T complex at random PR and RR intervals, so that P may overlap the previous T.

    All five `points` must be finite. Return the samples and the new points.
    """
    p_start, p_end, qrs_start, _, t_end = points
    first, middle, last = p_start - 4, (p_end + qrs_start) / 2, t_end + 16
    beat = samples - np.interp(INDICES, [first, last], np.interp([first, last], INDICES, samples))
    atrial = beat * np.interp(INDICES, [first - 6, first, middle - 5, middle + 3], [0, 1, 1, 0])
    ventricular = beat * np.interp(INDICES, [middle - 5, middle + 3, last, last + 12], [0, 1, 1, 0])
    p_shift = qrs_start - max(rng.uniform(*_PR_RANGE_S) * DELINEATION_RATE_HZ, p_end - p_start) - p_start
    # The P wave starts at most 80 ms before the end of the previous T wave.
    min_rr = t_end - (p_start + p_shift) - 0.08 * DELINEATION_RATE_HZ
    rr = max(draw_log_uniform(rng, *_RR_RANGE_S, 1).item() * DELINEATION_RATE_HZ, min_rr * rng.uniform(1, 1.15))
    positions = INDICES + rr * np.array([[-1], [0], [1]])
    p_waves = np.interp(positions - p_shift, INDICES, atrial, 0, 0) * np.exp(rng.normal(-0.1, 0.3))
    retimed = (p_waves + np.interp(positions, INDICES, ventricular, 0, 0)).sum(axis=0)
    return retimed, points + np.array([p_shift, p_shift, 0, 0, 0])
