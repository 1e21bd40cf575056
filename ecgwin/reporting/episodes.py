"""Each arrhythmia's episodes in summary. The conclusion, the tables and the strips all print these."""

from dataclasses import dataclass

import numpy as np

from ecgwin.analysis import criteria
from ecgwin.analysis.holter import RUN_RHYTHMS, HolterSummary
from ecgwin.core.array_types import FloatArray
from ecgwin.core.formatting import RHYTHM_NAMES, format_count, format_duration
from ecgwin.core.labels import Rhythm
from ecgwin.core.results import Reading

CRITICAL_RHYTHMS = (Rhythm.VF, Rhythm.VT, Rhythm.AV_BLOCK_3, Rhythm.AV_BLOCK_2, Rhythm.ASYSTOLE)
ARRHYTHMIAS = (
    *CRITICAL_RHYTHMS,
    Rhythm.AFIB,
    Rhythm.AFLUTTER,
    Rhythm.WENCKEBACH,
    Rhythm.SVT,
    Rhythm.IVR,
    Rhythm.JUNCTIONAL,
    Rhythm.ECTOPIC_ATRIAL,
    Rhythm.BIGEMINY,
    Rhythm.TRIGEMINY,
)
"""By descending urgency."""

_MAX_BEAT_DISTANCE_S = 1.5


@dataclass(frozen=True)
class EpisodeSummary:
    rhythm: Rhythm | None
    """None for a user-defined rhythm."""
    name: str
    count: int
    total_s: float
    burden: float
    """Fraction of the readable time."""
    start_s: float
    end_s: float
    """This and the following fields describe the longest episode."""
    beats: int
    rate_bpm: float | None

    @property
    def length_text(self) -> str:
        """The longest episode's length: in beats for a short run, as the ectopy tables give it."""
        duration_s = self.end_s - self.start_s
        is_run = self.rhythm in RUN_RHYTHMS and self.beats > 1 and duration_s < criteria.SUSTAINED_S
        return format_count(self.beats, "beat") if is_run else format_duration(duration_s)


def summarize_episodes(reading: Reading, holter: HolterSummary) -> list[EpisodeSummary]:
    """Return the arrhythmias that occur, most urgent first. User-defined ones follow the critical ones."""
    time_s = reading.beats.time_s

    def summarize_ranges(rhythm: Rhythm | None, name: str, ranges_s: FloatArray) -> EpisodeSummary:
        if rhythm == Rhythm.ASYSTOLE:
            ranges_s = _extend_to_pauses(ranges_s, holter)
        total_s = float(np.diff(ranges_s).sum())
        ranges_s = holter.af_ranges_s if rhythm == Rhythm.AFIB else ranges_s
        start_s, end_s = ranges_s[holter.find_longest_episode(rhythm, ranges_s)].tolist()
        first, stop = np.searchsorted(time_s, [start_s, end_s]).tolist()
        rate_bpm = np.nan
        if stop - first > 1 and rhythm not in (Rhythm.VF, Rhythm.ASYSTOLE):
            rate_bpm = float(holter.rates.compute_mean_bpm(np.array([[start_s, end_s]]))[0])
            if rhythm in RUN_RHYTHMS:
                start_s = float(time_s[first])
        burden = min(total_s / holter.readable_s, 1) if holter.readable_s else 0
        measured_bpm = None if np.isnan(rate_bpm) else rate_bpm
        return EpisodeSummary(rhythm, name, len(ranges_s), total_s, burden, start_s, end_s, stop - first, measured_bpm)

    sources: list[tuple[Rhythm | None, str, FloatArray]] = [
        (rhythm, RHYTHM_NAMES[rhythm], holter.episode_ranges_s[rhythm]) for rhythm in ARRHYTHMIAS
    ]
    position = len(CRITICAL_RHYTHMS)
    sources[position:position] = [(None, name, ranges_s) for name, ranges_s in holter.custom_ranges_s.items()]
    return [summarize_ranges(*source) for source in sources if len(source[2])]


def _extend_to_pauses(ranges_s: FloatArray, holter: HolterSummary) -> FloatArray:
    """Extend each range within a readable RR interval to its beats. Release 0.1.0 stored an asystole shorter."""
    rates = holter.rates
    following = np.searchsorted(rates.beat_times_s, ranges_s.mean(axis=1))
    end_s = np.append(rates.beat_times_s, np.nan)[following]
    beats_s = np.column_stack([end_s - np.append(rates.rr_s, np.nan)[following], end_s])
    return np.where((np.abs(beats_s - ranges_s) < _MAX_BEAT_DISTANCE_S).all(axis=1, keepdims=True), beats_s, ranges_s)
