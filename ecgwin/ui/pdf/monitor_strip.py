"""Prints a monitor strip, or an alarm's, with its measurements and the user's comment."""

import numpy as np
from PySide6.QtWidgets import QLineEdit, QWidget

from ecgwin.core.formatting import RHYTHM_NAMES
from ecgwin.core.labels import Rhythm
from ecgwin.core.recording import Subject
from ecgwin.core.results import Beats
from ecgwin.core.trend import select_rhythms
from ecgwin.dsp.display_filters import DisplayFilters
from ecgwin.monitoring.measurements import cut_measured_range, format_measurements, measure_median_beat
from ecgwin.monitoring.strips import Strip
from ecgwin.reporting.composition import compose_monitor_strips
from ecgwin.reporting.document import StripFigure, Tracing
from ecgwin.reporting.page_text import build_strip_letterhead, format_timestamp
from ecgwin.reporting.twelve_lead import PAGE_S
from ecgwin.review.templates import measure_median_amplitude
from ecgwin.ui.pdf.pages import render_document
from ecgwin.ui.pdf.preview import is_letter_locale
from ecgwin.ui.pdf.preview_dialog import PreviewDialog

_MAX_COMMENT_LENGTH = 300
_MAX_RR_S = 6.0
_BEFORE_ALARM_S, _AFTER_ALARM_S = 13.0, 7.0


def print_alarm_strip(parent: QWidget, subject: Subject, title: str, filters: DisplayFilters, strip: Strip) -> None:
    assert strip.alarm
    time_s = strip.alarm.time_s
    print_strip(parent, subject, title, filters, strip, (time_s - _BEFORE_ALARM_S, time_s + _AFTER_ALARM_S))


def print_strip(
    parent: QWidget,
    subject: Subject,
    title: str,
    filters: DisplayFilters,
    strip: Strip,
    range_s: tuple[float, float],
    calipers_s: tuple[float, float] | None = None,
) -> None:
    """Preview `range_s` of a strip at true scale. It is titled with its alarm only if it shows that alarm."""
    start_s, end_s = max(range_s[0], 0), min(range_s[1], strip.lead.duration_s)
    beats, markers = strip.get_beats(start_s, end_s), strip.list_annotations(start_s, end_s)
    amplitude = measure_median_amplitude(strip.lead, strip.get_beats(*strip.find_last_beat_range_s(end_s)).time_s)
    rows = [
        StripFigure(
            format_timestamp(row_s, strip.started_at),
            [Tracing(strip.lead, *filters.filter_segment(strip.lead, row_s, min(row_s + PAGE_S, end_s)), amplitude)],
            filters.name,
            beats,
            markers=markers,
            calipers_s=calipers_s,
        )
        for row_s in np.arange(start_s, max(end_s - 0.05, start_s + 0.05), PAGE_S).tolist()
    ]
    letter = is_letter_locale()
    if strip.alarm and start_s <= strip.alarm.time_s <= end_s:
        title += f"  ·  Alarm: {strip.alarm.text}, at {strip.to_datetime(strip.alarm.time_s):%H:%M:%S}"

    def render_pdf(comment: str) -> bytes:
        lines = [*_describe_rhythms(strip, beats), *[f"Comment: {comment}"] * bool(comment)]
        return render_document(
            compose_monitor_strips(rows, title, lines, build_strip_letterhead(subject, strip.started_at), letter)
        )

    field = QLineEdit(maxLength=_MAX_COMMENT_LENGTH, placeholderText="Comment to print")
    field.setAccessibleName("Comment")
    dialog = PreviewDialog(parent, "Print strip", "ecg-strip.pdf", field, lambda: field.text().strip(), render_pdf)
    field.textChanged.connect(dialog.request_render)


def _describe_rhythms(strip: Strip, beats: Beats) -> list[str]:
    """Measure the most critical rhythm and the most frequent other one apart: an alarm's strip often has both."""
    counts, rr_s, lines = np.bincount(beats.rhythm, minlength=len(Rhythm)), np.diff(beats.time_s), []
    main_rhythm = int(select_rhythms(counts[None])[0])
    counts[main_rhythm] = 0
    for rhythm in dict.fromkeys((main_rhythm, int(counts.argmax()))):
        in_rhythm = beats.rhythm == rhythm
        if len(own_rr_s := rr_s[in_rhythm[1:] & (rr_s < _MAX_RR_S)]):
            texts = format_measurements(*measure_median_beat(*cut_measured_range(strip.lead, beats[in_rhythm])))
            values = [f"{name} {text} {'mV' if name == 'ST' else 'ms'}" for name, text in texts.items() if text]
            rate = f"mean rate {60 / own_rr_s.mean():.0f} /min"
            lines.append(f"Automatic measurements: {'  ·  '.join([RHYTHM_NAMES[Rhythm(rhythm)], rate, *values])}")
    return lines or ["Automatic measurements: too few labeled beats"]
