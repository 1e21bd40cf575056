"""One-line descriptions of patients and recordings, for the window's lists and dialogs."""

from datetime import date

from ecgwin.core.formatting import (
    ALARM_NAMES,
    format_count,
    format_duration,
    get_display_name,
)
from ecgwin.core.labels import SINUS_RHYTHMS, Priority
from ecgwin.reporting.episodes import ARRHYTHMIAS
from ecgwin.storage.patients import Patient
from ecgwin.storage.recording_info import RecordingInfo, RecordingState, StudyStatus

STATUS_NAMES = {
    StudyStatus.NEW: "New",
    StudyStatus.IN_REVIEW: "In review",
    StudyStatus.TO_SIGN: "To sign",
    StudyStatus.SIGNED: "Signed",
    StudyStatus.AMENDED: "Amended",
    StudyStatus.CHANGED: "Changed since signing",
}
_FINDING_RANKS = {rhythm.label: rank for rank, rhythm in enumerate(ARRHYTHMIAS)} | {
    rhythm.label: len(ARRHYTHMIAS) + 1 for rhythm in SINUS_RHYTHMS
}
"""Arrhythmias first and sinus rhythms last, so that an elided list keeps what matters."""


def format_demographics(patient: Patient, brief: bool = False) -> str:
    """Return the record number, birth date and sex, which distinguish patients with the same name."""
    number = patient.name and patient.record_number and f"No. {patient.record_number}"
    if brief:
        return "  ·  ".join(filter(None, (number, str(patient.birth_date or ""), patient.sex)))
    born = f"born {patient.birth_date} (age {patient.compute_age(date.today())})" if patient.birth_date else ""
    return "  ·  ".join(filter(None, (number, born, patient.sex)))


def format_start_time(info: RecordingInfo) -> str:
    if info.started_at is None:
        return f"Undated (added {info.stored_at:%Y-%m-%d})"
    return f"{info.started_at:%Y-%m-%d  %H:%M}"


def format_headline(info: RecordingInfo) -> str:
    return f"{format_start_time(info)}  ·  {format_duration(info.duration_s)}"


def sort_findings(info: RecordingInfo) -> list[str]:
    return sorted(info.findings or (), key=lambda label: _FINDING_RANKS.get(label, len(ARRHYTHMIAS)))


def format_findings(info: RecordingInfo) -> str:
    if info.state == RecordingState.RECORDING:
        alarms = [f"{ALARM_NAMES[kind]} alarm" for kind in info.live_alarms if kind.priority != Priority.TECHNICAL]
        findings = [get_display_name(label) for label in info.findings or () if label not in info.live_alarms]
        return f"Recording now: {', '.join(alarms + findings)}" if alarms or findings else "Being recorded now"
    if info.findings is None:
        return "Not analyzed yet"
    return ", ".join(map(get_display_name, sort_findings(info))) or "No findings"


def format_source(info: RecordingInfo) -> str:
    leads = info.leads[0] if len(info.leads) == 1 else format_count(len(info.leads), "lead")
    return "  ·  ".join(filter(None, (info.source, leads, f"{info.rate_hz:.5g} Hz", f"recording {info.id}")))


def format_statistics(info: RecordingInfo) -> str:
    rate = f"mean {info.mean_hr_bpm:.0f} /min" if info.mean_hr_bpm else ""
    return "  ·  ".join(filter(None, (STATUS_NAMES[info.status], rate)))
