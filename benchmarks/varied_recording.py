"""A varied recording of any length with its analysis result, built without analyzing that length.

Tiles are drawn at random from a few analyzed segments, each with its own time scale and gain.
"""

from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from benchmarks.inputs import make_looped_lead
from ecgwin.analysis.offline import analyze
from ecgwin.analysis.relabeling import recompute_rhythms
from ecgwin.core.recording import Lead
from ecgwin.core.results import Beats, Episode, PWaves, Reading
from ecgwin.devices.simulator import RATE_HZ, Simulator

SOURCE_WEIGHTS = {
    "mitdb": 0.25, "sinus": 0.3, "sinus_arrhythmia": 0.1, "apc": 0.08, "pvc": 0.08, "afib": 0.1, "bigeminy": 0.04,
    "wenckebach": 0.03, "noise": 0.02,
}  # fmt: skip
"""Fractions of the tiles: MIT-BIH 208, in which a third of the beats are ectopic, and simulator scenarios."""
TILE_RANGE_S, TIME_SCALE_RANGE, GAIN_RANGE = (40, 110), (0.8, 1.25), (0.85, 1.15)
P_WAVE_LEAD_S = 0.16


@dataclass(frozen=True)
class Tile:
    samples: np.ndarray
    reading: Reading
    start_s: float
    end_s: float
    time_scale: float
    gain: float

    def map_times(self, source_s):
        return np.minimum(self.start_s + self.time_scale * source_s, self.end_s)


class TiledSamples:
    def __init__(self, tiles: list[Tile]) -> None:
        self._tiles = tiles
        self._edges = np.round([0, *(tile.end_s * RATE_HZ for tile in tiles)]).astype(int)

    def __len__(self) -> int:
        return int(self._edges[-1])

    def __getitem__(self, span: slice) -> np.ndarray:
        start, stop, _ = span.indices(len(self))
        parts = [np.empty(0, np.float32)]
        for index in range(np.searchsorted(self._edges, start, "right") - 1, np.searchsorted(self._edges, stop)):
            tile, (first, last) = self._tiles[index], self._edges[index : index + 2]
            positions = (np.arange(max(first, start), min(last, stop)) - first) / tile.time_scale
            parts.append(tile.samples[np.rint(positions).astype(int)] * np.float32(tile.gain))
        return np.concatenate(parts)


@cache
def _analyze_source(name: str, seed: int) -> tuple[np.ndarray, Reading]:
    if name == "mitdb":
        samples = make_looped_lead(300).between(seed * 75, seed * 75 + 150)
    else:
        samples = Simulator(name, seed=seed).generate_samples(150 * RATE_HZ)
    return samples, analyze(Lead("II", RATE_HZ, samples))


def build_varied_recording(seconds: float) -> tuple[Lead, Reading]:
    rng, tiles, start_s = np.random.default_rng(0), [], 0
    while start_s < seconds:
        name = rng.choice(list(SOURCE_WEIGHTS), p=list(SOURCE_WEIGHTS.values()))
        source = _analyze_source(name, int(rng.integers(3)) if name in ("mitdb", "sinus") else 0)
        end_s = min(start_s + int(rng.integers(*TILE_RANGE_S)), seconds)
        tiles.append(Tile(*source, start_s, end_s, rng.uniform(*TIME_SCALE_RANGE), rng.uniform(*GAIN_RANGE)))
        start_s = end_s
    parts, episodes, alarms = [], [], []
    for tile in tiles:
        source, length_s = tile.reading, (tile.end_s - tile.start_s) / tile.time_scale
        beats = source.beats[slice(*np.searchsorted(source.beats.time_s, [0.2, length_s - 0.2]))]
        features = beats.features * rng.uniform(0.95, 1.05, beats.features.shape[1]).astype(np.float16)
        parts.append(replace(beats, time_s=tile.map_times(beats.time_s), features=features))
        episodes += [
            Episode(item.rhythm, *tile.map_times(np.array([item.start_s, item.end_s])).tolist())
            for item in source.episodes
            if item.start_s < length_s
        ]
        alarms += [
            replace(item, start_s=tile.map_times(item.start_s), end_s=tile.map_times(item.end_s or length_s))
            for item in source.alarms
            if item.start_s < length_s
        ]
    beats = Beats.concatenate_parts(parts)
    p_waves = PWaves(beats.time_s - P_WAVE_LEAD_S, np.ones(len(beats), bool))
    reading = replace(
        tiles[0].reading,
        duration_s=seconds,
        beats=beats,
        episodes=tuple(episodes),
        alarms=tuple(alarms),
        p_waves=p_waves,
    )
    return Lead("II", RATE_HZ, TiledSamples(tiles)), recompute_rhythms(reading, beats)
