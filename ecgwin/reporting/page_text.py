"""The text around a report's measurements: letterhead, request, methods, signature and legend."""

from collections.abc import Iterator
from datetime import datetime, timedelta

from ecgwin.analysis.criteria import TACHY_BPM
from ecgwin.analysis.rate_trend import RATE_INTERVALS
from ecgwin.core.formatting import (
    BEAT_LETTERS,
    BEAT_NAMES,
    DEVICE_NOTICE,
    format_count,
    format_duration,
    format_percentage,
    format_time_offset,
)
from ecgwin.core.recording import Lead, Subject
from ecgwin.core.results import Beats
from ecgwin.reporting.document import Letterhead, Paragraph, StripFigure
from ecgwin.reporting.report_data import MIN_HOLTER_S, ReportData, ReportOptions, Signature
from ecgwin.reporting.symptoms import AFTER_S, BEFORE_S
from ecgwin.storage.patients import Patient

SEPARATOR = "  ·  "
FOOTER = f"{DEVICE_NOTICE} Print at 100% to keep the scale."
NO_SIGNAL = "No signal"
METHODS = (
    f"Lowest and highest rates are means of {RATE_INTERVALS} consecutive intervals. Burden is the fraction of all "
    "beats, or for a rhythm of the readable time. Gaps and noise are excluded from rates and pauses. "
    f"A tachycardia is the part of an ectopic run that exceeds {TACHY_BPM} /min, so it can be faster than the run. "
    "A supraventricular run can include the normal beats of an ectopic atrial rhythm. A dash means not measured."
)
DIARY_METHOD = f"“Nearby” is from {format_duration(BEFORE_S)} before an entry to {format_duration(AFTER_S)} after it."
_MAX_MEDICATION_LENGTH = 600
_MAX_LISTED_LEADS = 4
_UNCONFIRMED = ("Unconfirmed", "No clinician has signed this")


def build_report_letterhead(report_data: ReportData, options: ReportOptions) -> Letterhead:
    patient, history, signature = report_data.patient, report_data.history, options.signature
    title = "ECG report" if report_data.analysis.duration_s < MIN_HOLTER_S else "Holter report"
    if patient is None or history is None:
        return Letterhead(title, "Anonymous", "Details that identify the patient are left out", *_UNCONFIRMED)
    details = _join_parts(
        describe_subject(patient.subject, report_data.recording.started_at), "has a pacemaker" * patient.pacemaker
    )
    status, detail = _UNCONFIRMED
    if signature:
        status = "Amended" if history.latest else "Signed"
        detail = f"Version {history.state.next_version}{SEPARATOR}{signature.signed_at:%Y-%m-%d %H:%M}"
    elif history.latest:
        detail = (
            f"{'Changed since signing' if history.is_outdated else 'Draft to replace'} version {history.latest.version}"
        )
    return Letterhead(title, patient.label, details, status, detail, bool(signature), options.page_setup.clinic.strip())


def build_strip_letterhead(subject: Subject | None, started_at: datetime | None) -> Letterhead:
    name = (subject and (subject.name or subject.record_number)) or "Unidentified patient"
    return Letterhead("Rhythm strip", name, describe_subject(subject or Subject(), started_at), *_UNCONFIRMED)


def describe_study(report_data: ReportData) -> Iterator[Paragraph]:
    started_at, analysis, study = report_data.recording.started_at, report_data.analysis, report_data.study
    start_text = (
        f"{'Hooked up' if study.hooked_up_at else 'Recorded'} {started_at:%Y-%m-%d %H:%M}" if started_at else ""
    )
    hours, minutes = divmod(round(analysis.duration_s / 60), 60)
    duration_text = f"{hours} h {minutes} min" if hours else format_duration(analysis.duration_s)
    yield Paragraph(
        _join_parts(
            "SIMULATED SIGNAL" * report_data.is_simulated,
            start_text or "Date unknown; times count from the start",
            f"{duration_text}, {format_percentage(report_data.holter.readable_fraction)} readable",
            _describe_leads(report_data),
        )
    )
    request = {
        "Indication": study.indication,
        "Referrer": study.referrer,
        "Technician": study.technician,
    }
    if text := _join_parts(
        *(f"{name}: {value}" for name, value in request.items() if value), describe_medication(report_data.patient)
    ):
        yield Paragraph(text)
    for warning in report_data.recording.warnings:
        yield Paragraph(f"Note: {warning}", "warning")


def describe_medication(patient: Patient | None) -> str:
    medication = " ".join(patient.medication.split()) if patient else ""
    truncation_note = "… (see the patient's record)" if len(medication) > _MAX_MEDICATION_LENGTH else ""
    return medication and f"Medication: {medication[:_MAX_MEDICATION_LENGTH]}{truncation_note}"


def describe_measurement(report_data: ReportData) -> str:
    """Say what the intervals were measured on, and by what."""
    analysis, times_s, trend = report_data.analysis, report_data.measured_beats_s, report_data.interval_trend
    sentences = []
    if len(times_s):
        text = f"Intervals, axis and ST (at J + 60 ms) are those of one median of {format_count(len(times_s), 'beat')}"
        if not report_data.is_strip:
            text += f", from {report_data.format_time(times_s[0])} to {report_data.format_time(times_s[-1])}"
        sentences.append(text + "; a clinician adjusted the intervals" * report_data.has_adjusted_intervals)
    if trend:
        sentences.append(f"Ranges and trends are automatic, from one median beat per {format_duration(trend.bin_s)}")
    labeled = f"; a clinician labeled {format_count(report_data.labeled_beats, 'beat')}" * bool(
        report_data.labeled_beats
    )
    return ". ".join([*sentences, f"Sampled at {analysis.rate_hz:.5g} Hz. Model: {analysis.model}{labeled}."])


def describe_signature(report_data: ReportData, signature: Signature) -> str:
    text = f"Signed by {signature.signer} on {signature.signed_at:%Y-%m-%d at %H:%M}."
    if report_data.history and (latest := report_data.history.latest):
        replaced = f"version {latest.version}, signed by {latest.signer} on {latest.signed_at:%Y-%m-%d at %H:%M}"
        text += f" This amendment replaces {replaced}."
    return text


def describe_beat_letters(beats: Beats | None, has_blocked_p_waves: bool = False) -> str:
    kinds = [] if beats is None else [beat for beat in BEAT_LETTERS if (beats.kind == beat).any()]
    entries = [f"{BEAT_LETTERS[beat]}: {BEAT_NAMES[beat].lower()}" for beat in kinds]
    return "    ".join([*entries, *["triangle: non-conducted P wave"] * has_blocked_p_waves])


def describe_scale(strip: StripFigure, mm_per_mv: float) -> str:
    leads = [tracing.lead for tracing in strip.tracings]
    gain = f"{mm_per_mv:g} mm/mV" if any(lead.calibrated for lead in leads) else "amplitude uncalibrated"
    return _join_parts(f"Lead {leads[0].name}" * (len(leads) == 1), "25 mm/s", gain, f"filter: {strip.filter_name}")


def format_lead_label(lead: Lead) -> str:
    return lead.name + ", uncalibrated" * (not lead.calibrated)


def format_page_number(number: int, page_count: int) -> str:
    return f"Page {number} of {page_count}"


def format_timestamp(time_s: float, started_at: datetime | None) -> str:
    if started_at is None:
        return format_time_offset(time_s)
    return f"{started_at + timedelta(seconds=time_s):%Y-%m-%d %H:%M:%S}"


def describe_subject(subject: Subject, reference_time: datetime | None) -> str:
    birth_date, age = subject.birth_date, ""
    if birth_date and reference_time and birth_date <= reference_time.date():
        age = f" ({Patient(birth_date=birth_date).compute_age(reference_time)} years)"
    return _join_parts(
        subject.record_number and f"Record number {subject.record_number}",
        f"born {birth_date.isoformat()}{age}" if birth_date else "",
        subject.sex,
    )


def _describe_leads(report_data: ReportData) -> str:
    analyzed = [lead.name for lead in report_data.leads]
    others = [lead.name for lead in report_data.recording.leads if lead.name not in analyzed]
    text = f"lead{'s' * (len(analyzed) > 1)} {', '.join(analyzed)}"
    if len(analyzed) > _MAX_LISTED_LEADS:
        text = f"{len(analyzed)} leads"
    if others:
        text += f" analyzed; {', '.join(others)} not analyzed{' or in the strips' * (not report_data.is_strip)}"
    return text


def _join_parts(*parts: str) -> str:
    return SEPARATOR.join(filter(None, parts))
