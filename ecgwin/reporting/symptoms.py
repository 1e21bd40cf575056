"""Matches each entry of a symptom diary to the rhythm at its time."""

from bisect import bisect_right
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from ecgwin.analysis import criteria
from ecgwin.core.formatting import RHYTHM_NAMES, format_count, lowercase_first
from ecgwin.core.labels import Beat, Rhythm
from ecgwin.core.results import Reading
from ecgwin.reporting.episodes import ARRHYTHMIAS
from ecgwin.storage.studies import Symptom

BEFORE_S, AFTER_S = 120, 60
"""The range searched around an entry. A patient notes a symptom after it, and to the minute."""
_RATE_RADIUS_S = 10


@dataclass(frozen=True)
class SymptomMatch:
    symptom: Symptom
    description: str
    """The rhythm and rate at the entry, then the arrhythmias and ectopic beats around it."""
    arrhythmia: str = ""
    """The name of the most urgent arrhythmia or pause around the entry, if there is one."""
    focus_s: float | None = None
    """The time to show: that arrhythmia's, or the entry's. None if the entry is outside the recording."""
    is_readable: bool = False


def match_symptoms(symptoms: Iterable[Symptom], reading: Reading) -> list[SymptomMatch]:
    if not (symptoms := list(symptoms)):
        return []
    time_s, kinds = reading.beats.time_s, criteria.get_counted_kinds(reading.beats)
    rr_s, episodes = criteria.compute_valid_rr_intervals(reading), reading.episodes

    def match_symptom(symptom: Symptom) -> SymptomMatch:
        entry_s = symptom.time_s
        # A diary has no seconds, so an entry of the first minute may precede the first sample.
        if not (episodes and -AFTER_S < entry_s <= reading.duration_s):
            return SymptomMatch(symptom, "Outside the recording")
        entry_s = max(entry_s, 0)

        def find_episode_index(at_s: float) -> int:
            return max(bisect_right(episodes, at_s, key=lambda episode: episode.start_s) - 1, 0)

        rhythm = episodes[find_episode_index(entry_s)].rhythm
        is_readable = rhythm not in (Rhythm.NOISE, Rhythm.UNKNOWN)
        near_rr_s = rr_s[slice(*np.searchsorted(time_s, [entry_s - _RATE_RADIUS_S, entry_s + _RATE_RADIUS_S]))]
        current = RHYTHM_NAMES[rhythm] if is_readable else "Unreadable"
        if is_readable and rhythm not in (Rhythm.VF, Rhythm.ASYSTOLE) and np.isfinite(near_rr_s).any():
            current += f", {60 / np.nanmean(near_rr_s):.0f} /min"

        nearby = episodes[find_episode_index(entry_s - BEFORE_S) : find_episode_index(entry_s + AFTER_S) + 1]
        events_s = {
            RHYTHM_NAMES[kind]: entry_s if kind == rhythm else min(starts_s, key=lambda at_s: abs(at_s - entry_s))
            for kind in ARRHYTHMIAS
            if (starts_s := [max(item.start_s, entry_s - BEFORE_S) for item in nearby if item.rhythm == kind])
        }
        rows = slice(*np.searchsorted(time_s, [entry_s - BEFORE_S, entry_s + AFTER_S]))
        if (longest_s := np.nanmax(rr_s[rows], initial=0)) >= criteria.PAUSE_S:
            events_s[f"Pause of {longest_s:.1f} s"] = float(time_s[rows][np.nanargmax(rr_s[rows])] - longest_s)
        others = [lowercase_first(name) for name in events_s if name != RHYTHM_NAMES[rhythm]]
        for kind, letter in ((Beat.PVC, "V"), (Beat.APC, "S")):
            if count := int(np.sum(kinds[rows] == kind)):
                others.append(format_count(count, f"{letter} beat"))
        arrhythmia, focus_s = next(iter(events_s.items()), ("", entry_s))
        description = f"{current}; nearby: {', '.join(others)}" if others else current
        return SymptomMatch(symptom, description, arrhythmia, focus_s, is_readable)

    return list(map(match_symptom, symptoms))
