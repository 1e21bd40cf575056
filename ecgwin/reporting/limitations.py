"""The conclusion's negative statements: what was not detected, and what could not be assessed."""

from collections import Counter
from collections.abc import Iterator

from ecgwin.analysis import criteria
from ecgwin.core.formatting import (
    ALARM_NAMES,
    format_duration,
    join_words,
    lowercase_first,
)
from ecgwin.core.labels import AV_BLOCK_RHYTHMS, Priority, Rhythm
from ecgwin.core.results import Intervals
from ecgwin.reporting.report_data import ReportData
from ecgwin.reporting.twelve_lead import SCOPE_NOTICE
from ecgwin.review.alarms import lacks_episode

MIN_MENTIONED_FRACTION = 0.05
"""Unreadable or undetermined time, or a second underlying rhythm, is stated from this fraction."""


def describe_absent_findings(report_data: ReportData) -> Iterator[str]:
    """Name what a referrer looks for, if none of it occurs. AF and block need a determined rhythm to be excluded."""
    holter, present = report_data.holter, {item.rhythm for item in report_data.episodes}
    if report_data.is_strip or holter.mean_bpm is None:
        return
    # A user-defined rhythm may be any of these under another name.
    if None in present:
        return
    is_determined = holter.rhythm_s[Rhythm.UNDETERMINED] + holter.rhythm_s[Rhythm.PACED] < holter.readable_s / 2
    has_block = not present.isdisjoint(AV_BLOCK_RHYTHMS.values())
    can_show_block = is_determined and holter.af_burden < 0.5 and not report_data.analysis.predates_av_block
    is_absent = {
        "atrial fibrillation or flutter": is_determined and present.isdisjoint((Rhythm.AFIB, Rhythm.AFLUTTER)),
        "ventricular tachycardia": present.isdisjoint((Rhythm.VT, Rhythm.VF)),
        "second- or third-degree AV block": can_show_block and not has_block,
        f"pauses of {holter.pause_s:g} s or more": not holter.pauses and Rhythm.ASYSTOLE not in present,
    }
    if names := [name for name, is_met in is_absent.items() if is_met]:
        yield f"Not detected: {'; '.join(names)}."


def describe_unmatched_alarms(report_data: ReportData) -> Iterator[str]:
    """Name the high-priority bedside alarms that the other statements would seem to deny."""
    counts = Counter(
        alarm.kind
        for alarm in report_data.bedside_alarms
        if alarm.kind.priority == Priority.HIGH
        and lacks_episode(alarm.kind, alarm.start_s, alarm.end_s or alarm.start_s, report_data.holter)
    )
    if names := [f"{lowercase_first(ALARM_NAMES[kind])} ({count:,})" for kind, count in counts.items()]:
        yield f"Bedside alarms without a matching episode in this analysis: {join_words(names)}."


def describe_limitations(report_data: ReportData) -> Iterator[str]:
    analysis, holter, intervals = report_data.analysis, report_data.holter, report_data.analysis.intervals_ms
    undetermined_s, unreadable_s = holter.rhythm_s[Rhythm.UNDETERMINED], holter.duration_s - holter.readable_s
    unmeasured = [
        name for name, value in (("PR", intervals.pr), ("QRS", intervals.qrs), ("QT", intervals.qtc)) if not value
    ]
    is_limited = {
        f"{format_duration(unreadable_s)} of noise or missing signal": (
            unreadable_s >= MIN_MENTIONED_FRACTION * holter.duration_s
        ),
        f"the rhythm during {format_duration(undetermined_s)} (undetermined)": (
            undetermined_s > MIN_MENTIONED_FRACTION * holter.readable_s
        ),
        "AV block (analyzed by an earlier release; analyze it again)": analysis.predates_av_block,
        f"{join_words(unmeasured)} (not measurable in the median beat)": bool(unmeasured),
        "QT prolongation (wide QRS)": bool(intervals.qtc) and is_wide_qrs(intervals),
        "ST level": not analysis.st_mv,
        f"heart rate variability, since {report_data.hrv_withheld_reason}": not (
            report_data.hrv or report_data.is_strip
        ),
    }
    if limitations := [text for text, is_met in is_limited.items() if is_met]:
        yield f"Could not be assessed: {'; '.join(limitations)}."
    yield SCOPE_NOTICE


def is_wide_qrs(intervals: Intervals) -> bool:
    return (intervals.qrs or 0) >= criteria.MIN_WIDE_QRS_MS
