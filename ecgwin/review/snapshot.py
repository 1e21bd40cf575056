"""Precomputed display data for one state of a review session."""

from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from ecgwin.analysis.criteria import get_counted_kinds
from ecgwin.analysis.holter import HolterSummary
from ecgwin.core.array_types import FloatArray
from ecgwin.core.formatting import RHYTHM_NAMES
from ecgwin.core.labels import Beat, Priority
from ecgwin.core.recording import Lead, Recording
from ecgwin.core.results import Beats, Episode, PWaves, Reading
from ecgwin.review.corrections import CorrectedResult, get_pinned_strips
from ecgwin.review.events import (
    Event,
    EventType,
    build_alarm_events,
    build_marker_events,
    build_rhythm_events,
    find_uncertain_events,
    select_highlights,
    select_key_events,
)
from ecgwin.review.session import ReviewSession


@dataclass(frozen=True, eq=False)
class AlarmEvents:
    """Computed once, because edits do not change alarms."""

    events: list[Event]
    key_events: list[Event]
    times_s: dict[Priority, FloatArray]
    """A sorted row of starts, and a sorted row of ends."""

    @classmethod
    def from_reading(cls, reading: Reading) -> Self:
        events = build_alarm_events(reading)
        spans_s = np.array([[item.start_s for item in events], [item.end_s for item in events]])
        priorities = np.array([item.priority for item in reading.alarms], object)
        return cls(
            events, select_key_events(events), {item: np.sort(spans_s[:, priorities == item]) for item in Priority}
        )


@dataclass(frozen=True, eq=False)
class ReviewSnapshot:
    recording: Recording
    leads: list[Lead]
    """The analyzed leads, the primary one first."""
    corrected: CorrectedResult
    holter: HolterSummary
    alarms: AlarmEvents
    events: dict[EventType, Sequence[Event]]
    highlights: list[Event]
    ectopic_times_s: dict[Beat, FloatArray]

    @classmethod
    def from_session(cls, session: ReviewSession, previous: Self | None = None) -> Self:
        corrected, recording = session.get_corrected(), session.recording
        reading = corrected.reading
        holter = corrected.compute_holter(recording.started_at, previous.holter if previous else None)
        alarms = (
            previous.alarms
            if previous and previous.reading.alarms is reading.alarms
            else AlarmEvents.from_reading(reading)
        )
        events, marks = build_rhythm_events(holter), build_marker_events(recording.notes)
        diary = session.store.studies.get_study(session.recording_id).symptoms
        symptoms = [Event(EventType.SYMPTOM, entry.time_s, entry.time_s, subject=entry.text) for entry in diary]
        highlights = select_highlights([*events.values(), alarms.key_events]) + symptoms + marks
        events |= {
            EventType.ALARM: alarms.events,
            EventType.MARK: marks,
            EventType.SYMPTOM: symptoms,
            EventType.PINNED: [Event(EventType.PINNED, strip, strip) for strip in get_pinned_strips(corrected.edits)],
            EventType.UNCERTAIN: find_uncertain_events(reading.beats, corrected.labeled),
        }
        kinds = get_counted_kinds(reading.beats)
        ectopic_s = {kind: reading.beats.time_s[kinds == kind] for kind in (Beat.PVC, Beat.APC)}
        return cls(recording, session.analyzed_leads, corrected, holter, alarms, events, highlights, ectopic_s)

    @property
    def lead(self) -> Lead:
        return self.leads[0]

    @property
    def reading(self) -> Reading:
        return self.corrected.reading

    @property
    def beats(self) -> Beats:
        return self.reading.beats

    def preview_counts(self, session: ReviewSession) -> HolterSummary | None:
        """Return the figures after beats changed only their types, with the rhythms not yet derived again."""
        beats = session.get_relabeled_beats()
        if np.array_equal(beats.kind, self.beats.kind) or not np.array_equal(beats.time_s, self.beats.time_s):
            return None
        reading = replace(self.reading, beats=replace(self.beats, kind=beats.kind))
        return replace(self.corrected, reading=reading).compute_holter(None, self.holter)

    def find_beat_rows(self, start_s: float, end_s: float) -> slice:
        return _find_rows(self.beats.time_s, start_s, end_s)

    def find_p_waves(self, start_s: float, end_s: float) -> PWaves:
        return self.reading.p_waves[_find_rows(self.reading.p_waves.time_s, start_s, end_s)]

    def find_custom_episodes(self, start_s: float, end_s: float) -> list[tuple[str, float, float]]:
        """Return the name, start and end of the user-defined rhythms that overlap a time range."""
        return [
            (name, first_s, last_s)
            for name, rows in self.holter.custom_ranges_s.items()
            for first_s, last_s in rows[(rows[:, 0] <= end_s) & (rows[:, 1] > start_s)].tolist()
        ]

    def get_rhythm_name(self, time_s: float) -> str:
        names = [name for name, _, _ in self.find_custom_episodes(time_s, time_s)]
        names += [RHYTHM_NAMES[episode.rhythm] for episode in self.find_episodes(time_s, time_s)]
        return next(iter(names), "Outside the recording")

    def find_episodes(self, start_s: float, end_s: float) -> tuple[Episode, ...]:
        episodes = self.reading.episodes
        first = bisect_right(episodes, start_s, key=lambda item: item.end_s)
        return episodes[first : bisect_right(episodes, end_s, key=lambda item: item.start_s)]


def _find_rows(time_s: FloatArray, start_s: float, end_s: float) -> slice:
    return slice(int(np.searchsorted(time_s, start_s)), int(np.searchsorted(time_s, end_s, "right")))
