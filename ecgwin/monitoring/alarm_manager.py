"""Visual and audible alarm state: latching, acknowledgment and the audio pause."""

import threading
from collections.abc import Callable, Collection
from dataclasses import dataclass

from ecgwin.analysis.alarms.annunciation import is_suppressed
from ecgwin.core.formatting import ALARM_NAMES
from ecgwin.core.labels import AlarmKind, Priority
from ecgwin.core.results import Alarm
from ecgwin.devices.source import get_monotonic_s

AUDIO_PAUSE_S = 120.0
REMINDER_S = 120.0
"""An acknowledged high-priority alarm sounds again after this time if its condition persists."""
MIN_ANNUNCIATION_S = 6.0
"""Minimum display time of a medium-priority alarm, and the duration of the AF tone."""

FLASH_HZ = {Priority.HIGH: 2.0, Priority.MEDIUM: 0.6, Priority.TECHNICAL: 0.0}


@dataclass(frozen=True)
class DisplayedAlarm:
    alarm: Alarm
    acknowledged: bool = False

    @property
    def text(self) -> str:
        return ALARM_NAMES[self.alarm.kind]

    @property
    def latched(self) -> bool:
        """Whether the alarm condition has ended."""
        return self.alarm.end_s is not None


@dataclass
class _AlarmState:
    alarm: Alarm
    raised_at_s: float
    acknowledged_at_s: float | None = None

    def is_acknowledged(self, now_s: float) -> bool:
        if self.acknowledged_at_s is None:
            return False
        is_active_high = self.alarm.priority == Priority.HIGH and self.alarm.end_s is None
        return not (is_active_high and now_s - self.acknowledged_at_s >= REMINDER_S)

    def is_visible(self, now_s: float) -> bool:
        if self.alarm.end_s is None:
            return True
        if self.is_acknowledged(now_s):
            return False
        is_within_hold = self.alarm.kind.priority == Priority.MEDIUM and now_s - self.raised_at_s < MIN_ANNUNCIATION_S
        return is_within_hold or self.alarm.priority == Priority.HIGH

    def is_audible(self, now_s: float) -> bool:
        is_tone_expired = self.alarm.kind == AlarmKind.AFIB and now_s - self.raised_at_s >= MIN_ANNUNCIATION_S
        return not self.is_acknowledged(now_s) and not is_tone_expired


class AudioPause:
    """The station's time-limited audio pause."""

    def __init__(self, clock: Callable[[], float] = get_monotonic_s) -> None:
        self._clock = clock
        self._until_s = float("-inf")

    @property
    def remaining_s(self) -> float:
        return max(self._until_s - self._clock(), 0.0)

    def start(self) -> None:
        self._until_s = self._clock() + AUDIO_PAUSE_S

    def cancel(self) -> None:
        self._until_s = float("-inf")


class AlarmManager:
    """Holds the latest alarm of each kind. Thread-safe."""

    def __init__(self, audio_pause: AudioPause, clock: Callable[[], float] = get_monotonic_s) -> None:
        self._audio_pause, self._clock = audio_pause, clock
        self._lock = threading.Lock()
        self._entries: dict[AlarmKind, _AlarmState] = {}

    def update_alarm(self, alarm: Alarm) -> None:
        """Register an alarm that started, changed priority or ended. Its times are POSIX timestamps."""
        with self._lock:
            now_s, entry = self._clock(), self._entries.get(alarm.kind)
            if entry and (entry.alarm.start_s, entry.alarm.priority) == (alarm.start_s, alarm.priority):
                if not entry.is_acknowledged(now_s):
                    entry.acknowledged_at_s = None
                entry.alarm = alarm
            elif entry is None or alarm.end_s is None or alarm.start_s >= entry.alarm.start_s:
                self._entries[alarm.kind] = _AlarmState(alarm, now_s)
                if alarm.priority == Priority.HIGH:
                    self._audio_pause.cancel()

    def acknowledge_alarms(self) -> list[Alarm]:
        """Acknowledge the visible alarms, and return those that were unacknowledged."""
        with self._lock:
            now_s = self._clock()
            unacknowledged = [
                state
                for state in self._entries.values()
                if state.is_visible(now_s) and not state.is_acknowledged(now_s)
            ]
            for entry in unacknowledged:
                entry.acknowledged_at_s = now_s
            return [entry.alarm for entry in unacknowledged]

    def get_visible_alarms(self) -> tuple[DisplayedAlarm, ...]:
        """Return the visible alarms, most urgent first."""
        with self._lock:
            now_s = self._clock()
            alarms = [
                DisplayedAlarm(entry.alarm, entry.is_acknowledged(now_s)) for entry in self._list_visible_states(now_s)
            ]
        return tuple(sorted(alarms, key=get_urgency_key))

    def get_audible_priority(self) -> Priority | None:
        """Return the priority of the tone to play unless audio is paused, or None for silence."""
        with self._lock:
            now_s = self._clock()
            priorities = {entry.alarm.priority for entry in self._list_visible_states(now_s) if entry.is_audible(now_s)}
        return get_highest_priority(priorities)

    def _list_visible_states(self, now_s: float) -> list[_AlarmState]:
        """Leave out a medium alarm that an active one explains, such as a pause that has become asystole."""
        active_kinds = {kind for kind, entry in self._entries.items() if entry.alarm.end_s is None}
        return [
            entry
            for kind, entry in self._entries.items()
            if entry.is_visible(now_s) and (kind.priority == Priority.HIGH or not is_suppressed(kind, active_kinds))
        ]


def get_highest_priority(priorities: Collection[Priority | None]) -> Priority | None:
    return next((priority for priority in Priority if priority in priorities), None)


def get_urgency_key(displayed: DisplayedAlarm) -> tuple[int, bool, bool, int]:
    alarm = displayed.alarm
    return (
        list(Priority).index(alarm.priority),
        displayed.latched,
        displayed.acknowledged,
        list(AlarmKind).index(alarm.kind),
    )
