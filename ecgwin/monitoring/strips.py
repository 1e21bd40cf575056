"""Any moment of a stay as a strip: from memory within the last hour, and from the recording before that."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

import numpy as np

from ecgwin.core.formatting import ALARM_NAMES
from ecgwin.core.recording import Lead, Note
from ecgwin.core.results import Alarm, Beats
from ecgwin.monitoring.alarm_log import LoggedAlarm
from ecgwin.monitoring.signal_buffer import SignalBuffer
from ecgwin.monitoring.stay import Stay
from ecgwin.storage.alarm_log import AlarmEntry
from ecgwin.storage.store import Store

_AUTOSCALE_WINDOW_S = 10
_MIN_LEAD_IN_S = 60
"""A moment this close to being overwritten in the signal buffer is read from the recording."""
_STORED_BEATS_S = 1800
"""A stored strip has beat labels this far to each side."""


@dataclass(frozen=True, eq=False)
class Strip:
    """A signal for scrollback. Times are relative to `started_at`, the time of the first sample."""

    lead: Lead
    started_at: datetime
    get_beats: Callable[[float, float], Beats]
    get_markers: Callable[[], Sequence[Note]] = tuple
    earliest_s: float = 0.0
    alarm: Note | None = None
    """The time and name of the alarm for which the strip was opened."""

    @classmethod
    def from_signal_buffer(cls, buffer: SignalBuffer) -> Strip:
        return cls(buffer.get_lead(), buffer.started_at, buffer.get_beats, buffer.get_markers, buffer.start_s)

    def list_annotations(self, start_s: float, end_s: float) -> list[Note]:
        """Return the event markers in a range, and the alarm's onset."""
        onset = [Note(self.alarm.time_s, "Alarm")] if self.alarm else []
        return [note for note in (*self.get_markers(), *onset) if start_s <= note.time_s <= end_s]

    def find_last_beat_range_s(self, before_s: float) -> tuple[float, float]:
        """Return the latest range with beats. Scaling to it keeps an uncalibrated flat line flat."""
        times_s = self.get_beats(self.earliest_s, before_s).time_s
        end_s = float(times_s[-1]) if len(times_s) else min(self.earliest_s + _AUTOSCALE_WINDOW_S, before_s)
        return end_s - _AUTOSCALE_WINDOW_S, end_s

    def to_datetime(self, time_s: float) -> datetime:
        return self.started_at + timedelta(seconds=time_s)


def load_strip(stay: Stay, signal_buffer: SignalBuffer | None, timestamp_s: float) -> tuple[Strip, float] | None:
    """Return the strip that covers a POSIX time, and that time within it. Return None if no signal is kept."""
    if signal_buffer:
        time_s, start_s = timestamp_s - signal_buffer.to_timestamp_s(0), signal_buffer.start_s
        if start_s + _MIN_LEAD_IN_S * (start_s > 0) <= time_s <= signal_buffer.end_s + 1:
            return Strip.from_signal_buffer(signal_buffer), time_s
    if not (span := stay.find_recording(timestamp_s)):
        return None
    started_at = datetime.fromtimestamp(span.start_timestamp_s).astimezone()
    time_s = timestamp_s - span.start_timestamp_s
    return _load_recorded_strip(stay.store, span.recording_id, started_at, time_s), time_s


def load_alarm_strip(stay: Stay, signal_buffer: SignalBuffer | None, entry: LoggedAlarm) -> Strip | None:
    if found := load_strip(stay, signal_buffer, entry.sounded_at.timestamp()):
        return replace(found[0], alarm=Note(found[1], ALARM_NAMES[entry.alarm.kind]))
    return _load_alarm_excerpt(stay.store, entry.id, entry.alarm, entry.sounded_at) if entry.id else None


def load_stored_alarm_strip(store: Store, entry: AlarmEntry) -> Strip | None:
    if not entry.recording_id:
        return _load_alarm_excerpt(store, entry.id, entry.alarm, entry.sounded_at)
    time_s = entry.alarm.start_s
    strip = _load_recorded_strip(store, entry.recording_id, entry.sounded_at - timedelta(seconds=time_s), time_s)
    return replace(strip, alarm=Note(time_s, ALARM_NAMES[entry.alarm.kind]))


def _load_recorded_strip(store: Store, recording_id: int, started_at: datetime, time_s: float) -> Strip:
    beats = store.live_results.load_beats(recording_id, time_s - _STORED_BEATS_S, time_s + _STORED_BEATS_S)
    markers = store.markers.list_markers(recording_id)
    return Strip(
        store.recordings.load_leads(recording_id)[0],
        started_at,
        lambda start_s, end_s: beats[slice(*np.searchsorted(beats.time_s, [start_s, end_s]))],
        lambda: markers,
    )


def _load_alarm_excerpt(store: Store, alarm_id: int, alarm: Alarm, sounded_at: datetime) -> Strip | None:
    """Return the signal around an alarm without beats, which is all that release 0.1.0 kept of an unrecorded one."""
    if not (stored := store.alarms.load_strip(alarm_id)):
        return None
    lead, time_s = stored
    started_at = sounded_at - timedelta(seconds=time_s)
    return Strip(lead, started_at, lambda *_: Beats.create_empty(), alarm=Note(time_s, ALARM_NAMES[alarm.kind]))
