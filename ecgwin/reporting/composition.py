"""Composes the documents: a resting ECG, a short strip or a Holter report, and a monitor's strip."""

import hashlib
import math
from collections.abc import Iterator, Sequence

from ecgwin.analysis.criteria import CONDUCTION_RANGE_S
from ecgwin.core.recording import Lead
from ecgwin.dsp.display_filters import DisplayFilters
from ecgwin.reporting import charts, page_text, tables
from ecgwin.reporting.conclusion import build_conclusion
from ecgwin.reporting.document import (
    Columns,
    Document,
    Element,
    Heading,
    Letterhead,
    Paragraph,
    Section,
    StripFigure,
    Tracing,
    TwelveLeadFigure,
)
from ecgwin.reporting.report_data import ReportData, ReportOptions
from ecgwin.reporting.strips import STRIP_S, list_strips
from ecgwin.reporting.twelve_lead import PAGE_S, SCOPE_NOTICE, build_twelve_lead_page, has_twelve_lead_page
from ecgwin.review.templates import measure_median_amplitude
from ecgwin.storage.reports import ReportDraft

STALE_TEXT_NOTICE = "The figures changed after the comment or captions were written. These are not confirmed yet."
_MAX_UNPRINTED_S = 1.0
"""A recording that exceeds whole rows by no more than this gets no further row."""


def compose_report(report_data: ReportData, options: ReportOptions) -> Document:
    if report_data.patient is None:
        # A comment or a caption may name anyone.
        options = ReportOptions(
            ReportDraft(strip_selection=options.draft.strip_selection), options.page_setup, options.filters
        )
    opening = [*page_text.describe_study(report_data), *_compose_conclusion(report_data, options)]
    strip_builder, is_resting = (
        _StripBuilder(report_data, options.filters),
        has_twelve_lead_page(report_data.recording.leads),
    )
    if report_data.is_strip:
        compose_body = _compose_twelve_lead if is_resting else _compose_short_recording
        sections = [Section([*opening, *compose_body(report_data, strip_builder)], is_landscape=True)]
    else:
        sections = [
            Section(
                [*opening, *_compose_holter(report_data), *_compose_strips(report_data, options.draft, strip_builder)]
            )
        ]
        if is_resting:
            sections.append(
                Section(
                    [
                        Heading("12-lead ECG"),
                        *_compose_twelve_lead(report_data, strip_builder),
                        Paragraph(SCOPE_NOTICE),
                    ],
                    True,
                )
            )
    return Document(page_text.build_report_letterhead(report_data, options), sections, options.page_setup.letter)


def compose_monitor_strips(
    strips: Sequence[StripFigure], title: str, lines: Sequence[str], letterhead: Letterhead, letter: bool
) -> Document:
    legend = Paragraph(page_text.describe_beat_letters(strips[0].beats), "note")
    return Document(letterhead, [Section([Heading(title), *map(Paragraph, lines), *strips, legend], True)], letter)


def compute_figures_digest(report_data: ReportData) -> str:
    """Return a digest of the generated statements and tables, which free text may quote."""
    elements = (*build_conclusion(report_data), *_compose_tables(report_data), tables.build_period_table(report_data))
    return hashlib.sha256(repr(elements).encode()).hexdigest()


def needs_confirmation(report_data: ReportData, draft: ReportDraft) -> bool:
    """Return whether the report prints free text that was written for other figures."""
    has_caption = any(strip.is_included and strip.key in draft.captions for strip in list_strips(report_data, draft))
    return bool(draft.comment.strip() or has_caption) and draft.confirmed_figures != compute_figures_digest(report_data)


class _StripBuilder:
    def __init__(self, report_data: ReportData, filters: DisplayFilters) -> None:
        self.filters, self._analysis = filters, report_data.analysis
        p_waves = report_data.analysis.p_waves
        # The recording may end before the last P wave's QRS is due.
        is_due = p_waves.time_s < self._analysis.duration_s - CONDUCTION_RANGE_S[1]
        self._blocked_s = p_waves.time_s[~p_waves.conducted & is_due]
        self._amplitudes: dict[str, float | None] = {}
        self.legend = Paragraph(
            page_text.describe_beat_letters(self._analysis.beats, bool(len(self._blocked_s))), "note"
        )

    def build_strip(self, caption: str, leads: Sequence[Lead], start_s: float, duration_s: float) -> StripFigure:
        end_s, tracings = start_s + duration_s, []
        for lead in leads:
            if not lead.calibrated and lead.name not in self._amplitudes:
                self._amplitudes[lead.name] = measure_median_amplitude(lead, self._analysis.beats.time_s)
            tracings.append(
                Tracing(lead, *self.filters.filter_segment(lead, start_s, end_s), self._amplitudes.get(lead.name))
            )
        blocked_s = self._blocked_s[(self._blocked_s >= start_s) & (self._blocked_s < end_s)].tolist()
        return StripFigure(caption, tracings, self.filters.name, self._analysis.beats, blocked_s)


def _compose_conclusion(report_data: ReportData, options: ReportOptions) -> Iterator[Element]:
    yield Heading("Conclusion" if options.signature else "Conclusion (unconfirmed)")
    statements = build_conclusion(report_data)
    if report_data.is_strip:
        for style in dict.fromkeys(statement.style for statement in statements):
            yield Paragraph(" ".join(statement.text for statement in statements if statement.style == style), style)
    else:
        yield from (Paragraph(statement.text, statement.style, is_bulleted=True) for statement in statements)
    if needs_confirmation(report_data, options.draft):
        yield Paragraph(STALE_TEXT_NOTICE, "warning")
    if comment := options.draft.comment.strip():
        if not report_data.is_strip:
            yield Heading("Clinician's comment")
        yield Paragraph(f"Clinician's comment: {comment}" if report_data.is_strip else comment)
    if options.signature:
        yield Paragraph(page_text.describe_signature(report_data, options.signature), "strong")


def _compose_short_recording(report_data: ReportData, strip_builder: _StripBuilder) -> Iterator[Element]:
    summaries = (
        tables.summarize_heart_rate,
        tables.summarize_intervals,
        tables.summarize_st_and_axis,
        tables.summarize_ectopy_briefly,
        tables.summarize_pauses,
    )
    yield Columns([summarize(report_data) for summarize in summaries])
    if report_data.recording.device_measurements:
        yield tables.build_resting_table(report_data)
    yield from _compose_diary(report_data)
    leads = [*report_data.leads, *(lead for lead in report_data.recording.leads if lead not in report_data.leads)]
    yield Paragraph(f"{page_text.describe_measurement(report_data)}    {strip_builder.legend.text}", "note")
    yield from _compose_rows(report_data, strip_builder, leads)


def _compose_twelve_lead(report_data: ReportData, strip_builder: _StripBuilder) -> Iterator[Element]:
    duration_s, measured_s, start_s = report_data.analysis.duration_s, report_data.measured_beats_s, 0.0
    if not report_data.is_strip and len(measured_s):
        start_s = max(min(measured_s[0] - 0.5, duration_s - PAGE_S), 0)
    page = build_twelve_lead_page(report_data.recording.leads, report_data.leads[0], strip_builder.filters, start_s)
    yield tables.build_resting_table(report_data)
    yield tables.build_st_table(report_data)
    yield TwelveLeadFigure(page, report_data.analysis.beats)
    start_text = f"From {report_data.format_time(start_s)}. " * (duration_s > PAGE_S + _MAX_UNPRINTED_S)
    yield Paragraph(
        f"{start_text}{page.caption}    {page_text.describe_beat_letters(report_data.analysis.beats)}", "note"
    )
    yield Paragraph(page_text.describe_measurement(report_data), "note")
    if page.other_leads:
        yield strip_builder.build_strip("Other leads", page.other_leads, start_s, PAGE_S)
    if report_data.is_strip:
        yield from _compose_diary(report_data)
        if duration_s > PAGE_S + _MAX_UNPRINTED_S:
            yield from _compose_rows(report_data, strip_builder, report_data.leads[:1])


def _compose_rows(
    report_data: ReportData, strip_builder: _StripBuilder, leads: Sequence[Lead]
) -> Iterator[StripFigure]:
    for row in range(max(math.ceil((report_data.analysis.duration_s - _MAX_UNPRINTED_S) / PAGE_S), 1)):
        caption = page_text.format_timestamp(row * PAGE_S, report_data.recording.started_at)
        yield strip_builder.build_strip(caption, leads, row * PAGE_S, PAGE_S)


def _compose_diary(report_data: ReportData) -> Iterator[Element]:
    if report_data.symptoms:
        yield Heading("Symptom diary")
        yield tables.build_symptom_table(report_data)
        yield Paragraph(page_text.DIARY_METHOD, "note")


def _compose_tables(report_data: ReportData) -> Iterator[Element]:
    if report_data.episodes:
        yield Heading("Arrhythmias")
        yield tables.build_episode_table(report_data)
    yield from _compose_diary(report_data)
    yield Columns([tables.summarize_heart_rate(report_data), tables.summarize_pauses(report_data)])
    yield Columns(
        [tables.summarize_ectopy(report_data, name, ectopy) for _, name, ectopy in report_data.holter.list_ectopy()]
    )
    yield Columns([tables.summarize_rhythms(report_data), tables.summarize_beats(report_data)])
    summaries = (tables.summarize_intervals, tables.summarize_st_and_axis, tables.summarize_hrv)
    yield Columns([summarize(report_data) for summarize in summaries])


def _compose_holter(report_data: ReportData) -> Iterator[Element]:
    yield from _compose_tables(report_data)
    yield Paragraph(f"{page_text.describe_measurement(report_data)} {page_text.METHODS}", "note")
    yield from charts.build_rate_chart(report_data)
    yield from charts.build_interval_charts(report_data)
    if len(report_data.holter.hours) > 1:
        yield Heading("Hour by hour")
        yield tables.build_period_table(report_data)


def _compose_strips(report_data: ReportData, draft: ReportDraft, strip_builder: _StripBuilder) -> Iterator[Element]:
    if strips := [strip for strip in list_strips(report_data, draft) if strip.is_included]:
        yield Heading("Strips")
        yield strip_builder.legend
        for strip in strips:
            yield strip_builder.build_strip(strip.caption, report_data.leads, strip.start_s, STRIP_S)
