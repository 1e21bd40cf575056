"""The content of a shift handover: what the monitor saw of one patient in the last hours."""

import time
from dataclasses import dataclass
from datetime import datetime

import numpy as np

from ecgwin.analysis.alarms.annunciation import SLOW_KINDS
from ecgwin.analysis.alarms.limits import AlarmLimits
from ecgwin.core.formatting import ALARM_NAMES, PRIORITY_MARKS, RHYTHM_NAMES, format_duration
from ecgwin.core.labels import AlarmKind, Priority, Rhythm
from ecgwin.core.recording import Note
from ecgwin.core.trend import CRITICAL_RHYTHMS, TREND_STEP_S, Trend
from ecgwin.monitoring.alarm_log import MAX_ENTRIES, LoggedAlarm
from ecgwin.monitoring.measurements import format_st_level
from ecgwin.monitoring.signal_buffer import SignalBuffer
from ecgwin.monitoring.stay import Stay
from ecgwin.monitoring.strips import Strip, load_alarm_strip, load_strip
from ecgwin.reporting.document import MeasurementGroup

HANDOVER_HOURS = (8, 12, 24)
ALARM_HEADINGS = ("Alarm", "Count", "Marked false", "Unacknowledged", "Longest", "Extreme rate", "Latest")
SHOWN_AFTER_ALARM_S = 1.5
"""Most of an alarm's strip precedes it, because its cause does."""
_MAX_ALARM_STRIPS, _MAX_RHYTHMS = 2, 5
_MEASUREMENT_ROWS = 30
"""The first and the latest measurement are each the median of this many trend rows."""
_NOT_MEASURED = "–"


@dataclass(frozen=True, eq=False)
class Handover:
    """Times are POSIX timestamps. Each strip comes with its title and the time in it at which it ends."""

    start_s: float
    end_s: float
    trend: Trend
    limits: AlarmLimits
    groups: list[MeasurementGroup]
    alarm_rows: list[tuple[str, ...]]
    is_log_truncated: bool
    notes: list[Note]
    markers: list[Note]
    strips: list[tuple[str, Strip, float]]


def build_handover(stay: Stay, signal_buffer: SignalBuffer | None, hours: int) -> Handover:
    end_s = max(time.time(), signal_buffer.to_timestamp_s(signal_buffer.end_s) if signal_buffer else 0)
    start_s = end_s - 3600 * hours
    trend = stay.trend.get_trend(start_s)
    entries = [entry for entry in stay.alarm_log.get_entries() if entry.sounded_at.timestamp() >= start_s]
    by_kind = {kind: group for kind in AlarmKind if (group := [item for item in entries if item.alarm.kind == kind])}
    markers = [marker for marker in stay.markers if marker.time_s >= start_s]
    alarm_notes = [
        Note(entry.sounded_at.timestamp(), f"{ALARM_NAMES[entry.alarm.kind]}: {entry.note}")
        for entry in entries
        if entry.note
    ]
    return Handover(
        start_s,
        end_s,
        trend,
        stay.limits,
        [_summarize_rate(trend), _summarize_rhythms(trend), _summarize_measurements(trend)],
        [_format_alarm_row(kind, group) for kind, group in by_kind.items()],
        len(entries) == MAX_ENTRIES,
        sorted([*markers, *alarm_notes], key=lambda note: note.time_s),
        markers,
        _select_strips(stay, signal_buffer, by_kind, trend),
    )


def describe_limits(limits: AlarmLimits) -> str:
    rates = f"{limits.brady_bpm} to {limits.tachy_bpm} /min"
    return f"Rate limits {rates}, extreme {limits.extreme_brady_bpm} and {limits.extreme_tachy_bpm}"


def describe_disabled_alarms(limits: AlarmLimits) -> str:
    names = [ALARM_NAMES[kind] for kind in AlarmKind if kind in limits.disabled]
    return f"Alarms off: {', '.join(names)}" if names else ""


def format_clock_time(timestamp_s: float) -> str:
    return f"{datetime.fromtimestamp(timestamp_s):%H:%M}"


def _summarize_rate(trend: Trend) -> MeasurementGroup:
    is_measured = np.isfinite(trend.mean_bpm)
    rows = [("Time with a rate", format_duration(TREND_STEP_S * int(is_measured.sum())))]
    if is_measured.any():
        rows.append(("Mean", f"{np.nanmean(trend.mean_bpm):.0f}"))
        for name, rates_bpm, index in (
            ("Lowest", trend.min_bpm, np.nanargmin(trend.min_bpm)),
            ("Highest", trend.max_bpm, np.nanargmax(trend.max_bpm)),
        ):
            rows.append((f"{name}, at {format_clock_time(trend.timestamp_s[index])}", f"{rates_bpm[index]:.0f}"))
        rows.append(("Ectopic beats, V and S", f"{trend.pvc_count.sum():,.0f} and {trend.apc_count.sum():,.0f}"))
    return MeasurementGroup("Heart rate (/min)", rows)


def _summarize_rhythms(trend: Trend) -> MeasurementGroup:
    counts = np.bincount(trend.rhythm.astype(int), minlength=len(Rhythm))
    rhythms = [Rhythm(int(code)) for code in np.argsort(-counts, kind="stable") if counts[code]]
    rhythms[1:] = sorted(rhythms[1:], key=lambda rhythm: rhythm not in CRITICAL_RHYTHMS)
    names = RHYTHM_NAMES | {Rhythm.UNKNOWN: "No signal or standby"}
    rows = [(names[rhythm], format_duration(TREND_STEP_S * int(counts[rhythm]))) for rhythm in rhythms]
    if len(rows) > _MAX_RHYTHMS:
        rows[_MAX_RHYTHMS - 1 :] = [
            ("Other", format_duration(TREND_STEP_S * int(counts[rhythms[_MAX_RHYTHMS - 1 :]].sum())))
        ]
    return MeasurementGroup(f"Rhythm (in steps of {TREND_STEP_S} s)", rows or [("Not monitored", "")])


def _summarize_measurements(trend: Trend) -> MeasurementGroup:
    rows = []
    for name, values in ("PR", trend.pr_ms), ("QRS", trend.qrs_ms), ("QTc", trend.qtc_ms), ("ST", trend.st_mv):
        measured, text = values[np.isfinite(values)], _NOT_MEASURED
        if len(measured):
            count = min(_MEASUREMENT_ROWS, max(len(measured) // 2, 1))
            ends = float(np.median(measured[:count])), float(np.median(measured[-count:]))
            text = " → ".join(format_st_level(value) if name == "ST" else f"{value:.0f}" for value in ends)
        rows.append((f"{name} ({'mV' if name == 'ST' else 'ms'})", text))
    return MeasurementGroup("First → latest", rows)


def _format_alarm_row(kind: AlarmKind, entries: list[LoggedAlarm]) -> tuple[str, ...]:
    alarms = [entry.alarm for entry in entries if not entry.is_false]
    durations_s = [alarm.event_duration_s for alarm in alarms if alarm.event_duration_s]
    rates_bpm = [alarm.extreme_bpm for alarm in alarms if alarm.extreme_bpm]
    return (
        f"{PRIORITY_MARKS[kind.priority]} {ALARM_NAMES[kind]}",
        str(len(entries)),
        str(sum(entry.is_false for entry in entries)),
        str(sum(not entry.is_acknowledged for entry in entries)),
        format_duration(max(durations_s)) if durations_s else _NOT_MEASURED,
        f"{(min if kind in SLOW_KINDS else max)(rates_bpm):.0f} /min" if rates_bpm else _NOT_MEASURED,
        "ongoing" if entries[0].is_active else f"{entries[0].sounded_at:%H:%M}",
    )


def _select_strips(
    stay: Stay, signal_buffer: SignalBuffer | None, by_kind: dict[AlarmKind, list[LoggedAlarm]], trend: Trend
) -> list[tuple[str, Strip, float]]:
    """Return the latest ECG, then the longest event of each of the most severe alarms that are not marked false."""
    strips = []
    readable_s = trend.timestamp_s[np.isfinite(trend.mean_bpm)]
    if len(readable_s) and (found := load_strip(stay, signal_buffer, readable_s[-1] + TREND_STEP_S - 1)):
        strips.append(("Latest ECG", *found))
    true_groups = [
        true_entries
        for kind, entries in by_kind.items()
        if kind.priority != Priority.TECHNICAL and (true_entries := [item for item in entries if not item.is_false])
    ]
    for entries in true_groups[:_MAX_ALARM_STRIPS]:
        entry = max(entries, key=lambda entry: entry.alarm.event_duration_s or 0)
        if (strip := load_alarm_strip(stay, signal_buffer, entry)) and strip.alarm:
            strips.append((strip.alarm.text, strip, strip.alarm.time_s + SHOWN_AFTER_ALARM_S))
    return strips
