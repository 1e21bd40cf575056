"""Display names of clinical terms, and formatting of values."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import TYPE_CHECKING

from ecgwin.core.labels import PAPER_CLASSES, AlarmKind, Beat, IntervalFinding, Priority, Rhythm

if TYPE_CHECKING:
    from ecgwin.core.results import Alarm

DEVICE_NOTICE = "ECGWin is not a certified medical device."
NOT_MEASURED = "–"

BEAT_NAMES = {
    Beat.NORMAL: "Normal",
    Beat.LBBB: "Left bundle branch block",
    Beat.RBBB: "Right bundle branch block",
    Beat.APC: "Supraventricular ectopic",
    Beat.PVC: "Ventricular ectopic",
    Beat.FUSION: "Fusion",
    Beat.ESCAPE: "Escape",
    Beat.PACED: "Paced",
    Beat.UNKNOWN: "Unknown",
}
BEAT_LETTERS = dict(zip(Beat, "NLRSVFEP?", strict=True))
RHYTHM_NAMES = {
    Rhythm.SINUS: "Sinus rhythm",
    Rhythm.SINUS_BRADY: "Sinus bradycardia",
    Rhythm.SINUS_TACHY: "Sinus tachycardia",
    Rhythm.SINUS_ARRHYTHMIA: "Sinus arrhythmia",
    Rhythm.AFIB: "Atrial fibrillation",
    Rhythm.AFLUTTER: "Atrial flutter",
    Rhythm.SVT: "Supraventricular tachycardia",
    Rhythm.VT: "Ventricular tachycardia",
    Rhythm.VF: "Ventricular fibrillation",
    Rhythm.PACED: "Paced",
    Rhythm.ASYSTOLE: "Asystole",
    Rhythm.NOISE: "Noise",
    Rhythm.UNKNOWN: "Unknown",
    Rhythm.WENCKEBACH: "Wenckebach AV block",
    Rhythm.AV_BLOCK_2: "Second-degree AV block",
    Rhythm.AV_BLOCK_3: "Complete heart block",
    Rhythm.JUNCTIONAL: "Junctional rhythm",
    Rhythm.IVR: "Idioventricular rhythm",
    Rhythm.ECTOPIC_ATRIAL: "Ectopic atrial rhythm",
    Rhythm.BIGEMINY: "Ventricular bigeminy",
    Rhythm.TRIGEMINY: "Ventricular trigeminy",
    Rhythm.UNDETERMINED: "Rhythm undetermined",
}
ALARM_NAMES = {
    AlarmKind.ASYSTOLE: "Asystole or lead off",
    AlarmKind.VF: "Ventricular fibrillation",
    AlarmKind.VT: "Ventricular tachycardia",
    AlarmKind.COMPLETE_BLOCK: "Complete heart block",
    AlarmKind.EXTREME_BRADY: "Extreme bradycardia",
    AlarmKind.EXTREME_TACHY: "Extreme tachycardia",
    AlarmKind.AV_BLOCK: "Second-degree AV block",
    AlarmKind.IVR: "Idioventricular rhythm",
    AlarmKind.BRADY: "Bradycardia",
    AlarmKind.TACHY: "Tachycardia",
    AlarmKind.PAUSE: "Pause",
    AlarmKind.AFIB: "Atrial fibrillation",
    AlarmKind.SVT: "Supraventricular tachycardia",
    AlarmKind.PVC_RUN: "Run of PVCs",
    AlarmKind.BIGEMINY: "Ventricular bigeminy",
    AlarmKind.TRIGEMINY: "Ventricular trigeminy",
    AlarmKind.PVC_RATE: "Frequent PVCs",
    AlarmKind.LEAD_OFF: "Lead off or saturated",
    AlarmKind.NOISE: "Signal too noisy to read",
    AlarmKind.NO_DATA: "No data from the device",
    AlarmKind.STORAGE: "Recording is not being saved",
}
INTERVAL_FINDING_NAMES = {
    IntervalFinding.AV_BLOCK_1: "First-degree AV block",
    IntervalFinding.LONG_QT: "Long QT",
    IntervalFinding.WPW: "Pre-excitation (WPW pattern)",
}
PAPER_CLASS_HEADINGS = dict(
    zip(PAPER_CLASSES, ("N", "Br", "VT", "SA", "APC", "P", "R", "L", "AFib", "AFl"), strict=True)
)
PRIORITY_MARKS = {Priority.HIGH: "!!!", Priority.MEDIUM: "!!", Priority.TECHNICAL: "!"}
_DISPLAY_NAMES = {
    **{kind.value: name for kind, name in ALARM_NAMES.items()},
    **{finding.value: name for finding, name in INTERVAL_FINDING_NAMES.items()},
    **{beat.label: name for beat, name in BEAT_NAMES.items()},
    **{rhythm.label: name for rhythm, name in RHYTHM_NAMES.items()},
}


def get_display_name(label: str) -> str:
    """Return the display name of a class or finding such as `afib`. A custom class is returned as is."""
    return _DISPLAY_NAMES.get(label, label)


def format_elapsed_time(seconds: float) -> str:
    """Format a time within a recording as `4:07` or `26:04:07`."""
    minutes, second = divmod(int(max(seconds, 0)), 60)
    hour, minute = divmod(minutes, 60)
    return f"{hour}:{minute:02}:{second:02}" if hour else f"{minute}:{second:02}"


def format_time_offset(seconds: float) -> str:
    """Format a time from the start as `+0:23:02`, which reads neither as a time of day nor as hours and minutes."""
    minutes, second = divmod(int(max(seconds, 0)), 60)
    return f"+{minutes // 60}:{minutes % 60:02}:{second:02}"


def format_duration(seconds: float) -> str:
    """Format a duration in its two largest units, as `3.2 s`, `5 min 2 s` or `1 d 4 h`."""
    if seconds < 10:
        return f"{round(seconds, 1):g} s"
    parts: list[str] = []
    remaining_s = round(seconds)
    for unit, unit_s in (("d", 86400), ("h", 3600), ("min", 60), ("s", 1)):
        count, remaining_s = divmod(remaining_s, unit_s)
        if count or parts:
            parts.append(f"{count} {unit}" if count else "")
    return " ".join(parts[:2]).strip()


def format_alarm_event(alarm: Alarm) -> str:
    """Format the event's own duration and extreme rate. A technical alarm's event is the alarm itself."""
    duration_s = alarm.event_duration_s
    if duration_s is None and alarm.end_s is not None and alarm.kind.priority == Priority.TECHNICAL:
        duration_s = alarm.end_s - alarm.start_s
    parts = duration_s and format_duration(duration_s), alarm.extreme_bpm and f"{alarm.extreme_bpm:.0f} /min"
    return ", ".join(part for part in parts if part)


def format_measurement(value: float | None, unit: str = "", decimals: int = 0) -> str:
    if value is None:
        return NOT_MEASURED
    return f"{value:z,.{decimals}f}{' ' * (unit not in ('', '°'))}{unit}"


def format_count(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def format_amplitude(value: float, unit: str) -> str:
    return f"{1000 * value:.0f} µV" if unit == "mV" else f"{value:.2g} {unit}"


def format_recording_time(time_s: float, started_at: datetime | None, with_day: bool = False) -> str:
    """Format `time_s` as a clock time, or as elapsed time if `started_at` is unknown."""
    if started_at is None:
        return format_elapsed_time(time_s)
    return f"{started_at + timedelta(seconds=max(time_s, 0)):{'%a ' * with_day}%H:%M:%S}"


def format_percentage(fraction: float) -> str:
    """Format a fraction from 0 to 1 as a percentage. Only none rounds to 0%, and only all to 100%."""
    return "<0.1%" if 0 < fraction < 0.001 else ">99.9%" if 0.999 < fraction < 1 - 1e-9 else f"{fraction:.1%}"


def format_beat_count(count: int) -> str:
    return format_count(count, "beat")


def lowercase_first(name: str) -> str:
    """Return a display name as it is written inside a sentence."""
    return name if name.startswith("Wenckebach") else name[:1].lower() + name[1:]


def join_words(words: Sequence[str]) -> str:
    """Return a list such as `PR, QRS and QT`."""
    return f"{', '.join(words[:-1])} and {words[-1]}" if len(words) > 1 else "".join(words)


def format_sentence(message: object) -> str:
    text = str(message).rstrip(".")
    return f"{text[:1].upper()}{text[1:]}."
