"""Simulated rhythms in which the atria and the ventricles have separate timelines."""

import heapq
import math
from collections.abc import Iterator
from itertools import accumulate, chain, cycle, pairwise, repeat, tee
from operator import itemgetter

from numpy.random import Generator

from ecgwin.devices import waveforms
from ecgwin.devices.waveforms import BeatMorphology, WaveEvent, WaveEvents, Waves

RESPIRATION_PERIOD_S = 4.6

type _Timeline = Iterator[tuple[float, Waves]]


def generate_sinus_intervals(rng: Generator, bpm: float, respiratory_amplitude: float = 0.018) -> Iterator[float]:
    """Yield the sinus node's cycle lengths in seconds."""
    time_s = 0.0
    while True:
        respiratory_modulation = respiratory_amplitude * math.sin(2 * math.pi * time_s / RESPIRATION_PERIOD_S)
        interval_s = 60 / bpm * (1 + respiratory_modulation + 0.012 * math.sin(0.6 * time_s) + rng.normal(0, 0.005))
        time_s += interval_s
        yield interval_s


def generate_conducted(
    rng: Generator, bpm: float, pr_cycle_s: tuple[float | None, ...], beat: BeatMorphology = waveforms.NARROW_QRS
) -> WaveEvents:
    """Conduct consecutive sinus P waves with the repeating PR intervals `pr_cycle_s`. None is a blocked P wave.

    An interval is measured to the onset of a narrow QRS, so a delta wave shortens it.
    """
    atria, impulses = tee(_generate_atria(rng, bpm))
    mean_rr_s = 60 / bpm * len(pr_cycle_s) / max(len(pr_cycle_s) - pr_cycle_s.count(None), 1)
    waves = beat.get_waves(mean_rr_s)
    ventricles = (
        (time_s, ()) if pr_s is None else (time_s + pr_s - waveforms.SINUS_PR_S, waves)
        for (time_s, _), pr_s in zip(impulses, cycle(pr_cycle_s))
    )
    return _merge_timelines(atria, ventricles)


def generate_dissociated(rng: Generator, atrial_bpm: float, escape_bpm: float, beat: BeatMorphology) -> WaveEvents:
    """Yield sinus P waves and an independent, regular escape rhythm."""
    waves = beat.get_waves(60 / escape_bpm)
    escape_intervals_s = (60 / escape_bpm * (1 + rng.normal(0, 0.004)) for _ in repeat(None))
    return _merge_timelines(_generate_atria(rng, atrial_bpm), zip(accumulate(escape_intervals_s), repeat(waves)))


def _generate_atria(rng: Generator, bpm: float) -> _Timeline:
    return zip(accumulate(generate_sinus_intervals(rng, bpm)), repeat(waveforms.SINUS_P))


def _merge_timelines(atria: _Timeline, ventricles: _Timeline) -> WaveEvents:
    merged = chain([(0.0, ())], heapq.merge(atria, ventricles, key=itemgetter(0)))
    return (WaveEvent(time_s - previous_s, waves) for (previous_s, _), (time_s, waves) in pairwise(merged))
