"""The generated conclusion: the most urgent finding first, then rates, ectopy, symptoms and what was not assessed."""

from collections import Counter
from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from ecgwin.analysis import criteria
from ecgwin.analysis.holter import HOUR_S
from ecgwin.analysis.rate_trend import RATE_INTERVALS
from ecgwin.core.formatting import (
    BEAT_NAMES,
    RHYTHM_NAMES,
    format_count,
    format_duration,
    format_percentage,
    join_words,
    lowercase_first,
)
from ecgwin.core.labels import CONDUCTED_BEATS, SINUS_RHYTHMS, Beat, IntervalFinding, Rhythm
from ecgwin.core.results import Intervals
from ecgwin.reporting.document import Paragraph
from ecgwin.reporting.episodes import CRITICAL_RHYTHMS, EpisodeSummary
from ecgwin.reporting.limitations import (
    MIN_MENTIONED_FRACTION,
    describe_absent_findings,
    describe_limitations,
    describe_unmatched_alarms,
    is_wide_qrs,
)
from ecgwin.reporting.report_data import ReportData
from ecgwin.reporting.tables import format_run

_THROUGHOUT_FRACTION = 0.995
_PREDOMINANT_FRACTION = 0.3
_MIN_MENTIONED_BEAT_FRACTION = 0.01
_NORMAL_AXIS_DEG = (-30, 90)
_PAUSE_MATCH_TOLERANCE_S = 0.05
_MAX_LISTED_SYMPTOMS = 3
_OTHER_BEATS = (Beat.PACED, Beat.LBBB, Beat.RBBB, Beat.ESCAPE, Beat.FUSION)
_MINOR_RHYTHMS = (Rhythm.ECTOPIC_ATRIAL, Rhythm.BIGEMINY, Rhythm.TRIGEMINY)
"""Stated with the ectopy, after the rates, unless one fills `_PREDOMINANT_FRACTION` of the time."""
_INTERRUPTING_RHYTHMS = (Rhythm.VF, Rhythm.NOISE, Rhythm.UNKNOWN)


def build_conclusion(report_data: ReportData) -> list[Paragraph]:
    """Return statements that use only the figures which the report's tables print."""
    # A clinician's own rhythm is always stated. So is a rhythm that is a finding, which a brief one is not.
    stated = [item for item in report_data.episodes if item.rhythm is None or item.rhythm.label in report_data.findings]
    critical = [item for item in stated if item.rhythm in CRITICAL_RHYTHMS]
    minor = [item for item in stated if item.rhythm in _MINOR_RHYTHMS and item.burden < _PREDOMINANT_FRACTION]
    statements = [
        Paragraph(_describe_episodes(item, report_data) + _qualify_asystole(item, report_data), "urgent")
        for item in critical
    ]
    statements += _describe_pauses(report_data)
    statements += [
        Paragraph(_describe_episodes(item, report_data), "strong") for item in stated if item not in (*critical, *minor)
    ]
    statements += [Paragraph(text, "strong") for text in _describe_intervals(report_data)]
    brief = [
        f"{lowercase_first(item.name)} ({format_duration(item.total_s)})"
        for item in report_data.episodes
        if item not in stated
    ]
    topics = (
        _describe_rhythm_and_rate(report_data),
        [f"Also, briefly: {join_words(brief)}."] * bool(brief),
        _describe_ectopy(report_data),
        [_describe_episodes(item, report_data) for item in minor],
        _describe_axis_and_st_level(report_data),
        [*describe_absent_findings(report_data), *describe_unmatched_alarms(report_data)],
        _describe_symptoms(report_data),
        describe_limitations(report_data),
    )
    return statements + [Paragraph(text) for sentences in topics if (text := " ".join(sentences))]


def _describe_episodes(item: EpisodeSummary, report_data: ReportData) -> str:
    name = _qualify_vt(item, report_data) if item.rhythm == Rhythm.VT else item.name
    if item.burden >= _THROUGHOUT_FRACTION:
        is_readable = report_data.holter.readable_fraction >= _THROUGHOUT_FRACTION
        return f"{name} throughout." if is_readable else f"{name} throughout the readable signal."
    longest = item.length_text + (f" at {item.rate_bpm:.0f} /min" if item.rate_bpm else "")
    longest += f", at {report_data.format_time(item.start_s)}" * (not report_data.is_strip)
    burden = f"burden {format_percentage(item.burden)}"
    if item.count == 1:
        return f"{name}: 1 episode of {longest} ({burden})."
    return f"{name}: {item.count:,} episodes, {format_duration(item.total_s)} in all ({burden}); longest {longest}."


def _qualify_vt(item: EpisodeSummary, report_data: ReportData) -> str:
    """VT is non-sustained only if every episode is seen to start and to end."""
    if np.diff(report_data.holter.episode_ranges_s[Rhythm.VT]).max() >= criteria.SUSTAINED_S:
        return f"Sustained {lowercase_first(item.name)}"
    rhythms = [Rhythm.UNKNOWN, *(episode.rhythm for episode in report_data.analysis.episodes), Rhythm.UNKNOWN]
    is_interrupted = any(
        Rhythm.VT in pair and not set(pair).isdisjoint(_INTERRUPTING_RHYTHMS) for pair in pairwise(rhythms)
    )
    return item.name if is_interrupted else f"Non-sustained {lowercase_first(item.name)}"


def _qualify_asystole(item: EpisodeSummary, report_data: ReportData) -> str:
    """Explain an asystole that is longer than every pause."""
    longest = report_data.holter.longest_interval
    excess_s = item.end_s - item.start_s - (longest.duration_s if longest else 0)
    if item.rhythm != Rhythm.ASYSTOLE or excess_s < _PAUSE_MATCH_TOLERANCE_S:
        return ""
    return " That episode is not a readable RR interval, so it is not counted as a pause; exclude a loose lead."


def _describe_pauses(report_data: ReportData) -> Iterator[Paragraph]:
    holter, longest = report_data.holter, report_data.holter.longest_interval
    if longest is None or not (holter.pauses or longest.duration_s >= criteria.URGENT_PAUSE_S):
        return
    text = f"{longest.duration_s:.2f} s" + f", at {report_data.format_time(longest.start_s)}" * (
        not report_data.is_strip
    )
    if len(holter.pauses) > 1:
        text = f"{len(holter.pauses):,} pauses of {holter.pause_s:g} s or more; longest {text}."
    else:
        text = f"1 pause of {text}." if holter.pauses else f"Longest RR interval {text}."
    yield Paragraph(text, "urgent" if longest.duration_s >= criteria.URGENT_PAUSE_S else "strong")


def _describe_intervals(report_data: ReportData) -> Iterator[str]:
    intervals, trend = report_data.analysis.intervals_ms, report_data.interval_trend
    if _is_long_qt(intervals):
        yield f"Prolonged QT: QTc {intervals.qtc:.0f} ms (Fridericia)."
    elif trend and not is_wide_qrs(intervals):
        bins = zip(trend.qrs_ms.tolist(), trend.qtc_ms.tolist(), strict=True)
        if long_ms := [qtc for qrs, qtc in bins if _is_long_qt(Intervals(qrs=qrs, qtc=qtc))]:
            yield (
                f"QTc of {criteria.MIN_LONG_QTC_MS} ms or more in {len(long_ms)} of "
                f"{np.isfinite(trend.qtc_ms).sum()} measured periods, up to {max(long_ms):.0f} ms."
            )
    if IntervalFinding.WPW in report_data.findings:
        yield "Ventricular pre-excitation (WPW pattern)."
    if IntervalFinding.AV_BLOCK_1 in report_data.findings:
        yield f"First-degree AV block: PR {intervals.pr:.0f} ms."
    if is_wide_qrs(intervals) and Beat.PACED.label not in report_data.findings:
        yield f"Wide QRS: {intervals.qrs:.0f} ms."


def _describe_axis_and_st_level(report_data: ReportData) -> Iterator[str]:
    if (axis_deg := report_data.analysis.axis_deg) is not None:
        axis_deg, (left_deg, right_deg) = round(axis_deg), _NORMAL_AXIS_DEG
        if not left_deg <= axis_deg <= right_deg:
            direction = "Right" if axis_deg > 0 else "Left" if axis_deg >= -90 else "Extreme"
            yield f"{direction} axis deviation: {axis_deg}°."
    name, level_mv = max(report_data.analysis.st_mv.items(), key=lambda item: abs(item[1]), default=("", 0))
    if abs(level_mv) >= criteria.MIN_ST_DEVIATION_MV:
        yield f"Largest ST deviation: {level_mv:+.2f} mV in {name} (measured, not interpreted)."


def _describe_rhythm_and_rate(report_data: ReportData) -> Iterator[str]:
    holter = report_data.holter
    rhythm_s = holter.rhythm_s
    sinus_names = [RHYTHM_NAMES[rhythm] for rhythm in SINUS_RHYTHMS if rhythm.label in report_data.findings]
    # Sinus bradycardia and tachycardia describe part of the sinus time, which the tables divide by rate.
    sinus_s = sum(rhythm_s[rhythm] for rhythm in SINUS_RHYTHMS)
    if sinus_names and report_data.is_strip:
        yield " with ".join([sinus_names[0], *map(lowercase_first, sinus_names[1:])]) + "."
    elif sinus_s > MIN_MENTIONED_FRACTION * holter.readable_s:
        predominant = max(SINUS_RHYTHMS, key=rhythm_s.__getitem__)
        detail = f", mostly {lowercase_first(RHYTHM_NAMES[predominant])}" * (
            predominant != Rhythm.SINUS and rhythm_s[predominant] > sinus_s / 2
        )
        yield f"Sinus rhythm {_describe_extent(sinus_s, report_data)}{detail}."
    if Rhythm.PACED.label in report_data.findings:
        yield f"Paced rhythm {_describe_extent(rhythm_s[Rhythm.PACED], report_data)}."
    if holter.mean_bpm is None:
        yield "No heart rate could be measured."
        return
    text = f"Mean rate {holter.mean_bpm:.0f} /min"
    if holter.slowest and holter.fastest and not report_data.is_strip:
        text += f", range {holter.slowest.rate_bpm:.0f}–{holter.fastest.rate_bpm:.0f} (means of {RATE_INTERVALS} beats)"
    day, night = holter.day, holter.night
    if day and night and day.mean_bpm and night.mean_bpm and min(day.readable_s, night.readable_s) >= HOUR_S:
        text += f"; {day.mean_bpm:.0f} by day and {night.mean_bpm:.0f} at night"
    yield f"{text}."


def _describe_extent(seconds: float, report_data: ReportData) -> str:
    fraction = seconds / max(report_data.holter.readable_s, seconds)
    return "throughout" if fraction > 1 - 1e-6 else f"for {format_percentage(fraction)} of the readable time"


def _describe_ectopy(report_data: ReportData) -> Iterator[str]:
    holter = report_data.holter
    absent = []
    for kind, name, ectopy in holter.list_ectopy():
        if not ectopy.count and not ectopy.runs:
            absent.append(name)
            continue
        groups = [format_count(ectopy.couplets, "couplet")] * bool(ectopy.couplets)
        if longest := ectopy.longest_run:
            groups.append(
                f"{format_count(len(ectopy.runs), 'run')} ({'longest ' * (len(ectopy.runs) > 1)}{format_run(longest)})"
            )
        detail = f", with {' and '.join(groups)}" if groups else ", all single" * (ectopy.count > 1)
        count_text = _format_beats(kind, f"{name} ectopic beat", report_data)
        yield f"{count_text}{detail}."
    if holter.af_burden >= _THROUGHOUT_FRACTION and "supraventricular" in absent:
        absent.remove("supraventricular")
    if absent and holter.mean_bpm:
        yield f"No {' or '.join(absent)} ectopy."
    for beat in _OTHER_BEATS:
        if holter.counts[beat] > (
            0 if beat.label in report_data.findings else _MIN_MENTIONED_BEAT_FRACTION * holter.beat_count
        ):
            yield _format_beats(beat, f"{lowercase_first(BEAT_NAMES[beat])} beat", report_data) + "."


def _format_beats(kind: Beat, noun: str, report_data: ReportData) -> str:
    """Format a count and its burden. Ectopic beats that are all too uncertain for a finding are only possible."""
    count, total = report_data.holter.counts[kind], report_data.holter.beat_count
    noun = (
        f"possible {noun}"
        if count and kind not in (*CONDUCTED_BEATS, Beat.PACED) and kind.label not in report_data.findings
        else noun
    )
    return f"{format_count(count, noun)} ({format_percentage(count / total)})"


def _describe_symptoms(report_data: ReportData) -> Iterator[str]:
    matches = report_data.symptoms
    if not matches:
        yield from ["No symptom diary was entered."] * (not report_data.is_strip)
    elif len(matches) <= _MAX_LISTED_SYMPTOMS:
        for match in matches:
            time_text = report_data.format_time(match.symptom.time_s, seconds=False)
            yield f"“{match.symptom.text}” at {time_text}: {lowercase_first(match.description)}."
    else:
        counts = Counter(
            f"near {lowercase_first(match.arrhythmia.partition(' of ')[0])}"
            if match.arrhythmia
            else "with no arrhythmia other than any ectopic beats"
            if match.is_readable
            else "without a readable signal"
            for match in matches
        )
        outcomes = [f"{count} {text}" for text, count in counts.items()]
        yield f"{len(matches):,} diary entries: {join_words(outcomes)}."


def _is_long_qt(intervals: Intervals) -> bool:
    return IntervalFinding.LONG_QT in criteria.find_interval_findings(intervals, has_conducted_p_waves=False)
