from dataclasses import replace

import numpy as np
import pytest

from ecgwin.analysis import rhythm_cache
from ecgwin.analysis.relabeling import recompute_rhythms
from ecgwin.analysis.rhythm_cache import RhythmCache
from ecgwin.core.labels import AtrialRhythm, AvConduction, Beat, Rhythm
from ecgwin.core.results import Beats, Episode, PWaves, Reading

BEAT_COUNT, BLOCK_S = 3000, 200
KINDS = [Beat.NORMAL] * 5 + [Beat.PVC, Beat.PVC, Beat.APC, Beat.FUSION, Beat.PACED]


def make_random_reading(rng):
    rr_s = (
        rng.uniform(0.3, 1.2, BEAT_COUNT) + 300 * (rng.random(BEAT_COUNT) < 0.001) + 5 * (rng.random(BEAT_COUNT) < 0.01)
    )
    time_s = rr_s.cumsum()
    atrial, av = (
        rng.choice([0] * 5 + list(item), 100).repeat(30).astype(np.uint8) for item in (AtrialRhythm, AvConduction)
    )
    beats = replace(Beats.from_labels(time_s, rng.choice(KINDS, BEAT_COUNT)), atrial=atrial, av=av)
    overlays = (Episode(Rhythm.NOISE, 390, 410), Episode(Rhythm.VF, 590, 600), Episode(Rhythm.NOISE, 900, 1500))
    p_waves = PWaves(time_s - 0.2, np.ones(BEAT_COUNT, bool))
    reading = Reading("II", 250, time_s[-1] + 1, "", beats, overlays, ((795, 805),), p_waves=p_waves)
    return recompute_rhythms(reading, beats)


@pytest.mark.parametrize("seed", range(4))
def test_blockwise_result_equals_full_recomputation(seed):
    rng = np.random.default_rng(seed)
    original = make_random_reading(rng)
    cache, beats, marked = RhythmCache(original, BLOCK_S), original.beats, []
    for step in range(5):
        beats = beats[np.delete(np.arange(len(beats)), rng.integers(len(beats), size=step % 2))]
        first = np.searchsorted(beats.time_s, BLOCK_S * rng.integers(1, 10)) - 3
        beats.kind[first : first + 6] = rng.choice(KINDS)
        marked += [Episode(Rhythm(rng.integers(12)), 400 * step + 150, 400 * step + 420)] * (step % 2)
        actual, expected = cache.recompute_reading(beats, marked), recompute_rhythms(original, beats, marked)
        assert actual.episodes == expected.episodes
        np.testing.assert_equal(actual.beats.get_columns(), expected.beats.get_columns())
        np.testing.assert_equal(actual.p_waves.get_columns(), expected.p_waves.get_columns())
    assert cache.recompute_reading(original.beats, []).episodes == original.episodes


def test_one_label_recomputes_only_nearby_blocks(monkeypatch):
    original, beat_counts = make_random_reading(np.random.default_rng(0)), []

    def count_beats(reading, beats, marked):
        beat_counts.append(len(beats))
        return recompute_rhythms(reading, beats, marked)

    monkeypatch.setattr(rhythm_cache, "recompute_rhythms", count_beats)
    cache, beats = RhythmCache(original, BLOCK_S), original.beats[np.arange(BEAT_COUNT)]
    beats.kind[0] = Beat.ESCAPE
    for _ in range(2):
        cache.recompute_reading(beats, [])
    assert 0 < sum(beat_counts) < BEAT_COUNT / 4
