"""The one-page shift handover of a monitored patient."""

from datetime import datetime

from PySide6.QtCore import Qt

from ecgwin.core.formatting import format_count
from ecgwin.core.progress import ignore_progress
from ecgwin.dsp.display_filters import DisplayFilters
from ecgwin.monitoring import handover as content
from ecgwin.monitoring.handover import Handover
from ecgwin.monitoring.strips import Strip
from ecgwin.reporting import page_text
from ecgwin.reporting.document import Columns, Letterhead, Paragraph, StripFigure, Table, Tracing
from ecgwin.review.templates import measure_median_amplitude
from ecgwin.storage.patients import Patient
from ecgwin.ui.pdf import blocks, strips
from ecgwin.ui.pdf.page_layout import PX_PER_MM, Block, Canvas, PageLayout, write_pdf
from ecgwin.ui.theme import PRINT
from ecgwin.ui.widgets.trend_plot import TrendPlot

_STRIP_S, _STRIP_HEIGHT_MM = 7.0, 25
_TREND_MM, _PLOT_PX_PER_MM = 36, 4.6
_MAX_NOTES, _MAX_MEDICATION_LINES = 6, 2
_ALARM_WEIGHTS = (3, 0.8, 1.3, 1.6, 1.2, 1.3, 1)


def render_handover_pdf(handover: Handover, patient: Patient, bed_name: str, letter: bool) -> bytes:
    start, end = (datetime.fromtimestamp(time_s) for time_s in (handover.start_s, handover.end_s))
    details = (page_text.describe_subject(patient.subject, end), "has a pacemaker" * patient.pacemaker)
    letterhead = Letterhead(
        f"Shift handover  ·  {bed_name}",
        patient.label,
        "  ·  ".join(filter(None, details)),
        f"Last {(handover.end_s - handover.start_s) / 3600:.0f} hours",
        f"{start:%Y-%m-%d %H:%M} to {end:%m-%d %H:%M}",
        is_neutral=True,
    )
    sheet = PageLayout(letterhead, letter, landscape=False)
    page = [
        *_build_settings(handover, patient, sheet.width),
        blocks.create_columns(Columns(handover.groups)),
        blocks.create_heading("Heart rate (/min) with its range, ectopic beats and rhythm"),
        Block(_TREND_MM, lambda canvas: _draw_trend(canvas, handover)),
        *_build_alarm_table(handover, sheet.width),
        *_build_notes(handover),
    ]
    # Strips take the space that is left. The alarms come first, and then the latest ECG.
    for strip in sorted(handover.strips, key=lambda strip: strip[1].alarm is None):
        extended = page + strips.create_strip_blocks(_build_strip(*strip), sheet.width, _STRIP_HEIGHT_MM)
        if sum(item.height for item in extended) <= sheet.height:
            page = extended
    return write_pdf(letterhead.title, [(sheet, part) for part in sheet.split_pages(page)], ignore_progress)


def _build_settings(handover: Handover, patient: Patient, width: float) -> list[Block]:
    text = f"Automatic analysis, not reviewed by a clinician.  {content.describe_limits(handover.limits)}."
    lines = blocks.create_paragraph(Paragraph(text, "note"), width)
    if disabled := content.describe_disabled_alarms(handover.limits):
        lines += blocks.create_paragraph(Paragraph(disabled, "urgent"), width)
    if medication := page_text.describe_medication(patient):
        medication_lines = blocks.create_paragraph(Paragraph(medication), width)
        lines += medication_lines[:_MAX_MEDICATION_LINES]
        if len(medication_lines) > _MAX_MEDICATION_LINES:
            lines += blocks.create_paragraph(Paragraph("… continued in the patient's record", "note"), width)
    return lines


def _draw_trend(canvas: Canvas, handover: Handover) -> None:
    painter, span_s = canvas.painter, handover.end_s - handover.start_s
    size = canvas.width * _PLOT_PX_PER_MM, (_TREND_MM - 1) * _PLOT_PX_PER_MM
    marker_times_s = [marker.time_s for marker in handover.markers]
    painter.save()
    painter.translate(canvas.to_device_rect(0, 1, 0, 0).topLeft())
    painter.scale(PX_PER_MM / _PLOT_PX_PER_MM, PX_PER_MM / _PLOT_PX_PER_MM)
    TrendPlot(handover.trend, handover.start_s, span_s, *size, handover.limits, marker_times_s).draw(painter, PRINT)
    painter.restore()
    painter.setBrush(Qt.BrushStyle.NoBrush)


def _build_alarm_table(handover: Handover, width: float) -> list[Block]:
    heading = blocks.create_heading("Alarms (only the latest are counted)" if handover.is_log_truncated else "Alarms")
    if not handover.alarm_rows:
        return [heading, *blocks.create_paragraph(Paragraph("None."), width)]
    return [heading, *blocks.create_table(Table(content.ALARM_HEADINGS, handover.alarm_rows, _ALARM_WEIGHTS), width)]


def _build_notes(handover: Handover) -> list[Block]:
    def draw_notes(canvas: Canvas) -> None:
        for index, note in enumerate(notes):
            canvas.draw_text(0, 4.1 * index, 12, content.format_clock_time(note.time_s), color=PRINT.muted)
            canvas.draw_text(12, 4.1 * index, canvas.width - 12, note.text)

    notes, omitted_count = handover.notes[-_MAX_NOTES:], len(handover.notes) - _MAX_NOTES
    omitted = f" ({format_count(omitted_count, 'earlier one')} in the record)" if omitted_count > 0 else ""
    return [blocks.create_heading(f"Events and notes{omitted}"), Block(4.1 * len(notes), draw_notes)] if notes else []


def _build_strip(title: str, strip: Strip, end_s: float) -> StripFigure:
    start_s = max(end_s - _STRIP_S, 0)
    amplitude = measure_median_amplitude(strip.lead, strip.get_beats(*strip.find_last_beat_range_s(end_s)).time_s)
    filters, caption = DisplayFilters(), f"{strip.to_datetime(start_s):%H:%M:%S}   {title}"
    tracing = Tracing(strip.lead, *filters.filter_segment(strip.lead, start_s, start_s + _STRIP_S), amplitude)
    beats, markers = strip.get_beats(start_s, end_s), strip.list_annotations(start_s, end_s)
    return StripFigure(caption, [tracing], filters.name, beats, markers=markers)
