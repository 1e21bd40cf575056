"""Run the interpretation on beat tables, without the networks."""

from dataclasses import replace
from itertools import pairwise

import numpy as np

from ecgwin.analysis.alarms.annunciation import HOP_S
from ecgwin.analysis.alarms.limits import DEFAULT_LIMITS
from ecgwin.analysis.causal_pipeline import CausalPipeline
from ecgwin.analysis.detection.signal_quality import SignalQualityFrames
from ecgwin.analysis.models.layout import MODEL_HZ
from ecgwin.analysis.rhythm.episodes import build_episodes, interpret_beats
from ecgwin.core.labels import AtrialRhythm, AvConduction, Beat, Rhythm
from ecgwin.core.results import Beats, Episode, Reading

KINDS = dict(zip("NLRSVFEP?", Beat, strict=True))


def make_segment(letters, rr_s=0.8, atrial=AtrialRhythm.SINUS, av=AvConduction.NORMAL):
    return [(KINDS[letter], rr_s, atrial, av) for letter in letters]


def make_beats(rows):
    kind, rr_s, atrial, av = np.array(rows).T
    beats = Beats.from_labels(rr_s.cumsum(), kind)
    beats.scores[:] = np.where(np.arange(len(Beat)) == kind[:, None], 0, -14)
    return replace(beats, atrial=atrial.astype(np.uint8), av=av.astype(np.uint8))


def interpret_offline(rows, overlays=(), **fields):
    beats = make_beats(rows)
    duration_s = beats.time_s[-1] + 0.5
    gaps = tuple((item.start_s, item.end_s) for item in overlays if item.rhythm == Rhythm.UNKNOWN)
    return Reading("II", 360, duration_s, "", *interpret_beats(beats, duration_s, overlays), gaps, **fields)


def iter_live_results(rows, chunk_hops, limits=DEFAULT_LIMITS, noise_hops=(0, 0)):
    """Yield the pipeline and its result after each chunk, and at last with the alarms that `finish` ends."""
    beats, pipeline = make_beats(rows), CausalPipeline(MODEL_HZ, 0, True, None)
    beat_hops = (beats.time_s / HOP_S).astype(int)
    hop_count = beat_hops[-1] + 4
    for first, stop in pairwise([*range(0, hop_count, chunk_hops), hop_count]):
        noisy = np.isin(np.arange(first, stop), range(*noise_hops))
        hops = SignalQualityFrames(
            first, noisy & False, noisy, noisy & False, ~noisy, np.ones(len(noisy)), noisy & False
        )
        selected = (beat_hops >= first) & (beat_hops < stop)
        result = pipeline.push_beats(hops, beats[selected], beat_hops[selected] - first, limits, np.inf)
        if stop == hop_count:
            result.alarms.extend(pipeline.finish(hop_count * HOP_S + 1))
        yield pipeline, result


def interpret_live(rows, chunk_hops=100_000, limits=DEFAULT_LIMITS, noise_hops=(0, 0)):
    results = [result for _, result in iter_live_results(rows, chunk_hops, limits, noise_hops)]
    beats = Beats.concatenate_parts([result.beats for result in results])
    alarms = tuple(alarm for result in results for alarm in result.alarms if alarm.end_s)
    duration_s = beats.time_s[-1] + 0.5
    overlays = [Episode(Rhythm.NOISE, *np.multiply(noise_hops, HOP_S))] * (noise_hops[1] > noise_hops[0])
    return Reading("II", 360, duration_s, "", *build_episodes(beats, duration_s, overlays), alarms=alarms)
