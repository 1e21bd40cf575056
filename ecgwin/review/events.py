"""Events of a recording that a clinician should review."""

import math
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from itertools import chain
from typing import NamedTuple, Self, overload

import numpy as np

from ecgwin.analysis import criteria
from ecgwin.analysis.holter import HolterSummary
from ecgwin.analysis.rate_trend import BeatRun
from ecgwin.core.array_types import FloatArray, IntArray, Mask
from ecgwin.core.labels import SINUS_RHYTHMS, AlarmKind, Beat, Priority, Rhythm
from ecgwin.core.recording import Note
from ecgwin.core.results import Alarm, Beats, Reading

MAX_UNCERTAIN_EVENTS = 100
CONFIDENCE_THRESHOLD = 0.9
_RHYTHMS_WITHOUT_EPISODE_EVENT = (*SINUS_RHYTHMS, Rhythm.AFIB, Rhythm.NOISE, Rhythm.UNKNOWN, Rhythm.UNDETERMINED)
_SEVERITY_ORDER = (
    Rhythm.VF,
    AlarmKind.VF,
    Rhythm.ASYSTOLE,
    AlarmKind.ASYSTOLE,
    Rhythm.VT,
    AlarmKind.VT,
    Rhythm.AV_BLOCK_3,
    AlarmKind.COMPLETE_BLOCK,
    Rhythm.AV_BLOCK_2,
)
_PAUSE_PROBE_S = 1.5
"""This long before a pause or asystole alarm sounds, the signal is inside the pause for any limit."""
_LOWER_PRIORITY_ALARMS = {kind for kind in AlarmKind if kind.priority != Priority.HIGH}


class EventType(StrEnum):
    FASTEST = "fastest"
    SLOWEST = "slowest"
    LONGEST_INTERVAL = "longest_interval"
    PAUSE = "pause"
    VENTRICULAR_RUN = "ventricular_run"
    SUPRAVENTRICULAR_RUN = "supraventricular_run"
    VENTRICULAR_COUPLET = "ventricular_couplet"
    SUPRAVENTRICULAR_COUPLET = "supraventricular_couplet"
    AF_ONSET = "af_onset"
    AF_END = "af_end"
    EPISODE = "episode"
    CUSTOM_EPISODE = "custom_episode"
    ALARM = "alarm"
    MARK = "mark"
    SYMPTOM = "symptom"
    PINNED = "pinned"
    UNREADABLE = "unreadable"
    UNCERTAIN = "unsure"


_NON_KEY_TYPES = {
    EventType.PAUSE, EventType.AF_END, EventType.MARK, EventType.UNREADABLE, EventType.VENTRICULAR_COUPLET,
    EventType.SUPRAVENTRICULAR_COUPLET,
}  # fmt: skip


type EventSubject = Rhythm | AlarmKind | Beat | str | None


class Event(NamedTuple):
    event_type: EventType
    start_s: float
    end_s: float
    beats: int = 0
    subject: EventSubject = None
    """An episode's rhythm or user-defined name, an alarm's kind, an uncertain beat's type, or a note's text."""
    confidence: float = 1.0
    duration_s: float | None = None
    """For an alarm, the duration of the event that raised it, if that is known."""
    rate_bpm: float | None = None
    """An episode's or couplet's mean ventricular rate, if it contains a valid RR interval."""

    @property
    def beat_run(self) -> BeatRun:
        return BeatRun(self.start_s, self.end_s, self.beats)


@dataclass(frozen=True, eq=False)
class EventTable(Sequence[Event]):
    """Events of one type in time order, stored as arrays because a long recording has too many for objects."""

    event_type: EventType
    holter: HolterSummary
    ranges_s: FloatArray
    subjects: Sequence[EventSubject]
    subject_indices: IntArray
    beats: int = 0

    @classmethod
    def from_ranges[Subject: EventSubject](
        cls, event_type: EventType, holter: HolterSummary, ranges_s: Mapping[Subject, FloatArray], beats: int = 0
    ) -> Self:
        """`ranges_s` has each subject's rows of start and end."""
        rows = np.concatenate([np.empty((0, 2)), *ranges_s.values()])
        subject_indices = np.repeat(np.arange(len(ranges_s)), [len(item) for item in ranges_s.values()])
        order = np.argsort(rows[:, 0], kind="stable")
        return cls(event_type, holter, rows[order], list(ranges_s), subject_indices[order], beats)

    def __len__(self) -> int:
        return len(self.ranges_s)

    @overload
    def __getitem__(self, row: int) -> Event: ...
    @overload
    def __getitem__(self, row: slice) -> list[Event]: ...
    def __getitem__(self, row: int | slice) -> Event | list[Event]:
        if not isinstance(row, slice):
            return self._create_events(np.array([row]))[0]
        return self._create_events(np.arange(*row.indices(len(self))))

    def select_subjects(self, subjects: Collection[EventSubject]) -> Self:
        rows = np.array([item in subjects for item in self.subjects], bool)[self.subject_indices]
        return replace(self, ranges_s=self.ranges_s[rows], subject_indices=self.subject_indices[rows])

    def select_longest(self) -> list[Event]:
        """Return each subject's longest event."""
        rows = []
        for index, subject in enumerate(self.subjects):
            if len(own_rows := np.flatnonzero(self.subject_indices == index)):
                rows.append(own_rows[self.holter.find_longest_episode(subject, self.ranges_s[own_rows])])
        return self._create_events(np.sort(np.array(rows, int)))

    def _create_events(self, rows: IntArray) -> list[Event]:
        ranges_s = self.ranges_s[rows]
        rates_bpm = 60 / np.diff(ranges_s)[:, 0] if self.beats == 2 else self.holter.rates.compute_mean_bpm(ranges_s)
        return [
            Event(
                self.event_type,
                start_s,
                end_s,
                self.beats,
                self.subjects[index],
                rate_bpm=None if math.isnan(bpm) else bpm,
            )
            for (start_s, end_s), index, bpm in zip(
                ranges_s.tolist(), self.subject_indices[rows], rates_bpm.tolist(), strict=True
            )
        ]


def build_rhythm_events(holter: HolterSummary) -> dict[EventType, Sequence[Event]]:
    """Return the events that follow from the beats and episodes, and so change with them."""
    runs = {
        EventType.FASTEST: [holter.fastest],
        EventType.SLOWEST: [holter.slowest],
        EventType.LONGEST_INTERVAL: [holter.longest_interval],
        EventType.PAUSE: holter.pauses,
        EventType.VENTRICULAR_RUN: holter.ventricular.runs,
        EventType.SUPRAVENTRICULAR_RUN: holter.supraventricular.runs,
    }
    episodes_s = {
        key: rows for key, rows in holter.episode_ranges_s.items() if key not in _RHYTHMS_WITHOUT_EPISODE_EVENT
    }
    af_ends_s = holter.af_ranges_s[holter.af_ranges_s[:, 1] < holter.duration_s][:, [1, 1]]
    tables = (
        EventTable.from_ranges(EventType.VENTRICULAR_COUPLET, holter, {None: holter.ventricular.couplet_ranges_s}, 2),
        EventTable.from_ranges(
            EventType.SUPRAVENTRICULAR_COUPLET, holter, {None: holter.supraventricular.couplet_ranges_s}, 2
        ),
        EventTable.from_ranges(EventType.AF_ONSET, holter, {None: holter.af_ranges_s}),
        EventTable.from_ranges(EventType.AF_END, holter, {None: af_ends_s}),
        EventTable.from_ranges(EventType.EPISODE, holter, episodes_s),
        EventTable.from_ranges(EventType.CUSTOM_EPISODE, holter, holter.custom_ranges_s),
        EventTable.from_ranges(EventType.UNREADABLE, holter, {None: holter.unreadable}),
    )
    return {
        **{key: [Event(key, run.start_s, run.end_s, run.beats) for run in runs[key] if run] for key in runs},
        **{table.event_type: table for table in tables},
    }


def build_alarm_events(reading: Reading) -> list[Event]:
    """Return the alarms as events. A pause has the duration of its RR interval, as in the list of pauses."""
    rr_s = np.append(criteria.compute_valid_rr_intervals(reading), np.nan)

    def get_duration_s(alarm: Alarm) -> float | None:
        if alarm.kind in (AlarmKind.PAUSE, AlarmKind.ASYSTOLE):
            pause_s = float(rr_s[np.searchsorted(reading.beats.time_s, alarm.start_s - _PAUSE_PROBE_S)])
            if pause_s >= _PAUSE_PROBE_S:
                return pause_s
        return alarm.event_duration_s

    return [
        Event(
            EventType.ALARM, alarm.start_s, alarm.end_s or reading.duration_s, 0, alarm.kind, 1.0, get_duration_s(alarm)
        )
        for alarm in reading.alarms
    ]


def build_marker_events(notes: Sequence[Note]) -> list[Event]:
    return [Event(EventType.MARK, note.time_s, note.time_s + note.duration_s, subject=note.text) for note in notes]


def select_key_events(events: Iterable[Event]) -> list[Event]:
    """Return the longest event of each type and subject, by descending severity."""
    longest: dict[tuple[EventType, object], Event] = {}
    for event in events:
        if event.event_type in _NON_KEY_TYPES or event.subject in _LOWER_PRIORITY_ALARMS:
            continue
        best = longest.setdefault((event.event_type, event.subject), event)
        longest[event.event_type, event.subject] = max(best, event, key=_measure_length)
    return sorted(longest.values(), key=lambda event: (*_SEVERITY_ORDER, event.subject).index(event.subject))


def _measure_length(event: Event) -> tuple[int, float]:
    """Order runs as `Ectopy.longest_run` does, and other events by their duration."""
    duration_s = event.end_s - event.start_s
    return event.beats, -duration_s if event.beats else duration_s


def select_highlights(events_by_type: Iterable[Sequence[Event]]) -> list[Event]:
    """Return `select_key_events` of all the events, without creating those of a table."""
    candidates = (events.select_longest() if isinstance(events, EventTable) else events for events in events_by_type)
    return select_key_events(chain.from_iterable(candidates))


def find_uncertain_events(beats: Beats, labeled: Mask) -> list[Event]:
    """Return the unlabeled low-confidence beats, by ascending confidence."""
    rows = np.flatnonzero((beats.confidence < CONFIDENCE_THRESHOLD) & criteria.find_valid_beats(beats) & ~labeled)
    if len(rows) > MAX_UNCERTAIN_EVENTS:
        rows = np.sort(rows[np.argpartition(beats.confidence[rows], MAX_UNCERTAIN_EVENTS)[:MAX_UNCERTAIN_EVENTS]])
    uncertain = beats[rows[np.argsort(beats.confidence[rows], kind="stable")]]
    return [
        Event(EventType.UNCERTAIN, time_s, time_s, 1, Beat(kind), confidence)
        for time_s, kind, confidence in zip(
            uncertain.time_s.tolist(), uncertain.kind, uncertain.confidence.tolist(), strict=True
        )
    ]
