"""Augment beat windows to simulate other patients and limit overfitting."""

import numpy as np

from ecgwin.analysis.classic.chain import ClassicBeats, ClassicNetwork, iter_beat_windows
from ecgwin.core.array_types import FloatArray, IntArray
from ecgwin.core.labels import PAPER_CLASSES
from ecgwin.devices.simulator import simulate_lead
from ecgwin.dsp.beat_windows import WINDOW_SAMPLES, scale_windows
from ecgwin.training.examples import Examples, LabelSource

POOL_SIZE = 2048
# Standard deviations of three harmonics. The second scales both QRS halves equally, like a rate change.
WARP_STD = (0.05, 0.15, 0.05)
WANDER_STD = (0.05, 0.025, 0.017)
NOISE_STD = 0.01
MAX_BLEND = 0.6
REHEARSED_BEATS = 20_000
SIMULATED_S = 30


class Augmenter:
    def __init__(self, rng: np.random.Generator) -> None:
        self._rng = rng
        position, frequencies = np.linspace(0, 1, WINDOW_SAMPLES), np.pi * np.arange(1, 4)[:, None]
        displacements = rng.normal(0, WARP_STD, (POOL_SIZE, 3)) @ (np.sin(frequencies * position) / frequencies)
        self._warps = ((position + displacements).clip(0, 1) * (WINDOW_SAMPLES - 1)).round().astype(np.uint8)
        drifts = rng.normal(0, WANDER_STD, (POOL_SIZE, 3)) @ np.cos(frequencies * position)
        drifts += rng.normal(0, NOISE_STD, drifts.shape)
        self._drifts = (drifts * rng.uniform(0, 1.5, (POOL_SIZE, 1))).astype(np.float32)

    def augment_windows(self, windows: FloatArray, kinds: IntArray) -> FloatArray:
        """Warp each window in time, blend it with another of its kind and polarity, and add a baseline."""
        count = len(windows)
        warp, drift = self._rng.integers(POOL_SIZE, size=(2, count))
        warped = windows.take(self._warps[warp] + np.arange(count)[:, None] * WINDOW_SAMPLES)
        group = kinds * 2 + (warped[:, -1] > 0.5)
        order = np.argsort(group, kind="stable")
        partner, blend = np.arange(count), np.zeros((count, 1), np.float32)
        partner[order[:-1]] = order[1:]
        blend[order[:-1], 0] = (np.diff(group[order]) == 0) * self._rng.uniform(0, MAX_BLEND, count - 1)
        warped += blend * (warped[partner] - warped)
        warped += self._drifts[drift]
        return scale_windows(warped)


def generate_rehearsal_examples(network: ClassicNetwork, seed: int) -> Examples:
    """Return synthetic beats labeled by `network`, which limit forgetting when it is retrained."""
    rng = np.random.default_rng(seed)
    leads = (simulate_lead(scenario, SIMULATED_S, seed) for scenario in (*PAPER_CLASSES, "pvc"))
    windows = np.concatenate([inputs for lead in leads for _, inputs in iter_beat_windows(lead)])
    windows = windows[np.isfinite(windows).all(axis=1)]
    centered = windows - np.median(windows, axis=1, keepdims=True)
    # Sums and differences of beats cover far more shapes than the simulator has.
    rows = rng.integers(len(windows), size=(3, REHEARSED_BEATS))
    parts = rng.normal([[1], [0], [0]], 0.5, rows.shape).astype(np.float32)
    mixed = scale_windows(np.einsum("pb,pbi->bi", parts, centered[rows]))
    inputs = Augmenter(rng).augment_windows(mixed, np.arange(REHEARSED_BEATS))
    predictions = ClassicBeats(np.zeros(len(inputs)), network.compute_outputs(inputs), network.class_names).classes()
    return Examples.from_patient(inputs, np.array(predictions, object), "", LabelSource.REHEARSAL)
