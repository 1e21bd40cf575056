"""Renders a document as a PDF."""

from collections.abc import Sequence
from dataclasses import replace

from ecgwin.core.progress import Progress, ignore_progress
from ecgwin.reporting.composition import compose_report
from ecgwin.reporting.document import (
    Columns,
    Document,
    Element,
    Heading,
    Paragraph,
    Section,
    StripFigure,
    Table,
    TrendChart,
    TwelveLeadFigure,
)
from ecgwin.reporting.report_data import ReportData, ReportOptions
from ecgwin.ui.pdf import blocks, charts, strips
from ecgwin.ui.pdf.page_layout import Block, PageLayout, write_pdf

_MIN_SHRUNK_LEAD_MM = 20
_TWELVE_LEAD_HEIGHTS_MM = (140, 130, 120, 110, 100, 90)


def render_report_pdf(report_data: ReportData, options: ReportOptions, progress: Progress = ignore_progress) -> bytes:
    return render_document(compose_report(report_data, options), progress)


def render_document(document: Document, progress: Progress = ignore_progress) -> bytes:
    pages = []
    for section in document.sections:
        layout = PageLayout(document.letterhead, document.letter, section.is_landscape)
        pages += [(layout, page) for page in layout.split_pages(_lay_out_section(section, layout))]
    return write_pdf(document.letterhead.title, pages, progress)


def _lay_out_section(section: Section, layout: PageLayout) -> list[Block]:
    """Return the section's blocks. A landscape section's ECG paper shrinks if that makes it fit on one page."""
    elements = section.elements
    parts = [_create_blocks(element, layout.width) for element in elements]
    for index in range(1, len(parts) - 1):
        if isinstance(elements[index - 1], Heading) and isinstance(elements[index + 1], StripFigure):
            parts[index] = [replace(block, keep_with_next=True) for block in parts[index]]
    if section.is_landscape and _sum_heights(parts) > layout.height:
        rows = [(index, element) for index, element in enumerate(elements) if isinstance(element, StripFigure)]
        for index, element in enumerate(elements):
            if isinstance(element, TwelveLeadFigure):
                others = [
                    part
                    for item, part in zip(elements, parts, strict=True)
                    if item is not element and not isinstance(item, StripFigure)
                ]
                fitting = [
                    height for height in _TWELVE_LEAD_HEIGHTS_MM if height + 2 <= layout.height - _sum_heights(others)
                ]
                parts[index] = [strips.create_twelve_lead_block(element, fitting[0])] if fitting else parts[index]
        for max_lead_mm in range(strips.MAX_LEAD_HEIGHT_MM - 5, _MIN_SHRUNK_LEAD_MM - 1, -5):
            shrunk = {index: strips.create_strip_blocks(strip, layout.width, max_lead_mm) for index, strip in rows}
            if (
                _sum_heights(candidate := [shrunk.get(index, part) for index, part in enumerate(parts)])
                <= layout.height
            ):
                parts = candidate
                break
    return [block for part in parts for block in part]


def _create_blocks(element: Element, width: float) -> list[Block]:
    match element:
        case Heading():
            return [blocks.create_heading(element.text)]
        case Paragraph():
            return blocks.create_paragraph(element, width)
        case Columns():
            return [blocks.create_columns(element)]
        case Table():
            return blocks.create_table(element, width)
        case TrendChart():
            return [charts.create_chart_block(element)]
        case StripFigure():
            return strips.create_strip_blocks(element, width)
        case TwelveLeadFigure():
            return [strips.create_twelve_lead_block(element, _TWELVE_LEAD_HEIGHTS_MM[0])]


def _sum_heights(parts: Sequence[Sequence[Block]]) -> float:
    return sum(block.height for part in parts for block in part)
