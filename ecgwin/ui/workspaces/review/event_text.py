"""One-line descriptions of Review's events and edits."""

from ecgwin.core.formatting import (
    ALARM_NAMES,
    BEAT_LETTERS,
    RHYTHM_NAMES,
    format_duration,
)
from ecgwin.core.labels import AlarmKind, Beat, Rhythm
from ecgwin.review.events import Event, EventType
from ecgwin.storage.edits import Edit

_TITLES = {
    EventType.FASTEST: "Fastest rate",
    EventType.SLOWEST: "Slowest rate",
    EventType.LONGEST_INTERVAL: "Longest RR",
    EventType.PAUSE: "Pause",
    EventType.VENTRICULAR_RUN: "Ventricular run",
    EventType.SUPRAVENTRICULAR_RUN: "Supraventricular run",
    EventType.VENTRICULAR_COUPLET: "Ventricular couplet",
    EventType.SUPRAVENTRICULAR_COUPLET: "Supraventricular couplet",
    EventType.AF_ONSET: "AF onset",
    EventType.AF_END: "AF end",
    EventType.PINNED: "Strip for the report",
    EventType.UNREADABLE: "Unreadable",
}


def format_event_title(event: Event) -> str:
    match event.subject:
        case AlarmKind() as kind:
            return f"Alarm: {ALARM_NAMES[kind]}"
        case Rhythm() as rhythm:
            return RHYTHM_NAMES[rhythm]
        case Beat() as beat:
            return f"Uncertain beat, classified as {BEAT_LETTERS[beat]}"
        case str() as name if event.event_type == EventType.CUSTOM_EPISODE:
            return name
        case str() as text if event.event_type == EventType.SYMPTOM:
            return f"Symptom: {text}"
        case str() as text:
            return f"Mark: {' '.join(text.split())}" if text.strip() else "Mark"
    return _TITLES[event.event_type]


def format_event_detail(event: Event) -> str:
    """Return the event's one or two measurements, such as `7 beats, 162 /min`."""
    span = event.beat_run
    match event.event_type:
        case EventType.FASTEST | EventType.SLOWEST:
            return f"{span.rate_bpm:.0f} /min"
        case EventType.LONGEST_INTERVAL | EventType.PAUSE:
            return f"{span.duration_s:.2f} s"
        case EventType.VENTRICULAR_RUN | EventType.SUPRAVENTRICULAR_RUN:
            return f"{span.beats} beats, {span.rate_bpm:.0f} /min"
        case EventType.VENTRICULAR_COUPLET | EventType.SUPRAVENTRICULAR_COUPLET:
            return f"{span.rate_bpm:.0f} /min"
        case EventType.AF_ONSET | EventType.EPISODE | EventType.CUSTOM_EPISODE if event.rate_bpm:
            return f"{format_duration(span.duration_s)}, {event.rate_bpm:.0f} /min"
        case EventType.UNCERTAIN:
            return f"{event.confidence:.0%} confidence"
    duration_s = event.duration_s or span.duration_s
    return format_duration(duration_s) if duration_s else ""


def format_edit_author(edit: Edit) -> str:
    """Return the operator and the time of `edit`."""
    return f"{edit.operator}, {edit.made_at:%Y-%m-%d %H:%M}"
