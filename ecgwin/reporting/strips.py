"""The strips of a Holter report: one for each event that its tables name, and those that a clinician chose."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from ecgwin.analysis import criteria
from ecgwin.analysis.rate_trend import BeatRun
from ecgwin.reporting.report_data import ReportData
from ecgwin.reporting.tables import format_run
from ecgwin.storage.reports import ReportDraft

STRIP_S = 7.0
"""The duration that fits across a portrait page at 25 mm/s."""

_MAX_MARKS = 50
_LEAD_IN_S = 2.0
_MAX_MERGE_DISTANCE_S = 1.2


@dataclass(frozen=True)
class ReportStrip:
    key: str
    """Names the event and its time, so that an edited caption never moves to another event."""
    start_s: float
    caption: str
    is_included: bool = True


def list_strips(report_data: ReportData, draft: ReportDraft) -> list[ReportStrip]:
    """Return every candidate strip, most urgent first, with the draft's captions and selection."""
    strips: list[ReportStrip] = []
    for strip in () if report_data.is_strip else _generate_strips(report_data):
        for index, other in enumerate(strips):
            if strip.is_included and other.is_included and abs(other.start_s - strip.start_s) <= _MAX_MERGE_DISTANCE_S:
                caption = strip.caption.removeprefix(f"{other.caption.partition('  ')[0]}  ")  # Omits a repeated time.
                strips[index] = replace(other, caption=f"{other.caption}  ·  {caption}")
                break
        else:
            strips.append(strip)
    return [
        replace(
            strip,
            caption=draft.captions.get(strip.key, strip.caption),
            is_included=draft.strip_selection.get(strip.key, strip.is_included),
        )
        for strip in strips
    ]


def _generate_strips(report_data: ReportData) -> Iterator[ReportStrip]:
    holter, beats = report_data.holter, report_data.analysis.beats

    def create_strip(kind: str, start_s: float, end_s: float, caption: str, is_included: bool = True) -> ReportStrip:
        """Center a short event, and show the onset of a longer one."""
        slack_s = STRIP_S - (end_s - start_s)
        is_centered = slack_s >= 0 or kind in ("slowest", "fastest")
        first_s = max(min(start_s - (slack_s / 2 if is_centered else _LEAD_IN_S), holter.duration_s - STRIP_S), 0)
        time_text = report_data.format_time(start_s)
        return ReportStrip(f"{kind}@{start_s:.1f}", first_s, f"{time_text}  {caption}", is_included)

    def create_run_strip(kind: str, run: BeatRun, caption: str) -> ReportStrip:
        return create_strip(kind, run.start_s, run.end_s, caption)

    for episode in report_data.episodes:
        rate = f", {episode.rate_bpm:.0f} /min" if episode.rate_bpm else ""
        caption = f"{episode.name}{', longest episode' * (episode.count > 1)}: {episode.length_text}{rate}"
        kind = "custom" if episode.rhythm is None else episode.rhythm.label
        yield create_strip(kind, episode.start_s, episode.end_s, caption)
    if run := holter.longest_interval:
        name = "Longest pause" if holter.pauses else "Longest RR"
        yield create_run_strip("longest_rr", run, f"{name}: {run.duration_s:.2f} s")
    for match in report_data.symptoms:
        if match.focus_s is not None:
            entry_time = report_data.format_time(match.symptom.time_s, seconds=False)
            rhythm_text = match.arrhythmia or match.description.partition(";")[0]
            caption = f"{rhythm_text}; diary at {entry_time}: {match.symptom.text}"
            yield create_strip("symptom", match.focus_s, match.focus_s, caption)
    kinds = criteria.get_counted_kinds(beats)
    for beat, name, ectopy in holter.list_ectopy():
        longest, fastest = ectopy.longest_run, ectopy.fastest_run
        if longest and fastest:
            runs = {"Longest and fastest": longest} if longest == fastest else {"Longest": longest, "Fastest": fastest}
            for title, run in runs.items():
                yield create_run_strip(f"{name}_run", run, f"{title} {name} run: {format_run(run)}")
        elif ectopy.couplets:
            start_s, end_s = ectopy.couplet_ranges_s[0].tolist()
            yield create_strip(f"{name}_couplet", start_s, end_s, f"First {name} couplet")
        elif ectopy.count:
            time_s = float(beats.time_s[np.where(kinds == beat, beats.confidence, -1).argmax()])
            yield create_strip(f"{name}_beat", time_s, time_s, f"Single {name} ectopic beat")
    for key, title, run in (("slowest", "Lowest", holter.slowest), ("fastest", "Highest", holter.fastest)):
        if run:
            yield create_run_strip(key, run, f"{title} rate: {run.rate_bpm:.0f} /min")
    for start_s in report_data.pinned_s:
        yield create_strip("pinned", start_s, start_s + STRIP_S, "Selected in review")
    if len(measured_s := report_data.measured_beats_s):
        yield create_strip(
            "measured", measured_s[0], measured_s[0] + STRIP_S, "First of the beats measured for intervals"
        )
    elif not holter.longest_interval:
        yield create_strip("start", 0, STRIP_S, "Start of the recording")
    for note in report_data.recording.notes[:_MAX_MARKS]:
        caption = f"Mark: {' '.join(note.text.split())}".removesuffix(": ")
        yield create_strip("mark", note.time_s, note.time_s + note.duration_s, caption, is_included=False)
