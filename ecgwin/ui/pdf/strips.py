"""Draws ECG strips and the 12-lead page at true scale."""

import math
from dataclasses import replace
from functools import partial

import numpy as np
from PySide6.QtCore import QPointF, Qt
from PySide6.QtGui import QColor, QPen

from ecgwin.reporting import page_text
from ecgwin.reporting.document import StripFigure, Tracing, TwelveLeadFigure
from ecgwin.ui.pdf.page_layout import PX_PER_MM, SMALL_MM, Block, Canvas, measure_text_width, wrap_text
from ecgwin.ui.theme import PRINT
from ecgwin.ui.widgets.paper import Paper
from ecgwin.ui.widgets.text import CENTER, LEFT, RIGHT
from ecgwin.ui.widgets.twelve_lead import GUTTER_MM, draw_twelve_lead_page

CAPTION_MM = 6.0
MIN_LEAD_HEIGHT_MM, MAX_LEAD_HEIGHT_MM = 15, 60

_MM_PER_S = 25
_CAPTION_TEXT_MM, _CAPTION_LINE_MM, _SCALE_MM = 2.6, 3.8, 2.3
_TRACE_MM = 0.25
_BEAT_LABEL_HEIGHT_MM = 5
_PRIMARY_HEIGHT_MM = 30


def create_strip_blocks(strip: StripFigure, width: float, max_lead_mm: float = MAX_LEAD_HEIGHT_MM) -> list[Block]:
    """Return the caption, then a block per lead that fits its signal. The gain is halved only above `max_lead_mm`."""
    ranges = [_measure_range(tracing) for tracing in strip.tracings]
    spans_mv = [(high - low) * item.lead.calibrated for item, (low, high) in zip(strip.tracings, ranges, strict=True)]
    mm_per_mv = 10.0 if 10 * max(spans_mv) <= max_lead_mm else 5.0
    scale = page_text.describe_scale(strip, mm_per_mv)
    lines = wrap_text(strip.caption, width - measure_text_width(scale, _SCALE_MM) - 3, _CAPTION_TEXT_MM, bold=True)
    caption_mm = CAPTION_MM + _CAPTION_LINE_MM * (len(lines) - 1)

    def draw_caption(canvas: Canvas) -> None:
        color = PRINT.muted if mm_per_mv == 10 else PRINT.danger
        canvas.draw_text(0, caption_mm - 3.8, width, scale, _SCALE_MM, color, align=RIGHT)
        for index, line in enumerate(lines):
            canvas.draw_text(0, 2 + index * _CAPTION_LINE_MM, width, line, _CAPTION_TEXT_MM, bold=True)

    blocks = [Block(caption_mm, draw_caption, keep_with_next=True)]
    for index, span_mv in enumerate(spans_mv):
        min_mm = MIN_LEAD_HEIGHT_MM if index or len(spans_mv) > 3 else _PRIMARY_HEIGHT_MM - 5 * (len(spans_mv) > 1)
        needed_mm = mm_per_mv * span_mv + (3 if index else 3 + _BEAT_LABEL_HEIGHT_MM)
        height = min(max(5 * math.ceil(needed_mm / 5), min_mm), max_lead_mm)
        draw = partial(_draw_lead, strip, index, ranges[index], mm_per_mv, height)
        blocks.append(Block(height, draw, index < len(spans_mv) - 1 <= 2, repeated_header=blocks[0]))
    return blocks


def create_twelve_lead_block(figure: TwelveLeadFigure, height: float) -> Block:
    def draw_page(canvas: Canvas) -> None:
        rect = canvas.to_device_rect(0, 1.5, canvas.width, height)
        draw_twelve_lead_page(canvas.painter, rect, figure.page, PRINT, figure.beats, _TRACE_MM)
        canvas.painter.setPen(QPen(QColor(PRINT.grid_major), 0.16 * PX_PER_MM))
        canvas.painter.drawRect(rect)

    return Block(height + 1.5, draw_page, keep_with_next=True)


def _measure_range(tracing: Tracing) -> tuple[float, float]:
    finite_samples = tracing.samples[np.isfinite(tracing.samples)]
    low, high = np.percentile(finite_samples, (0.05, 99.95)).tolist() if len(finite_samples) else (0.0, 0.0)
    return low, high


def _draw_lead(
    strip: StripFigure, index: int, value_range: tuple[float, float], mm_per_mv: float, height: float, canvas: Canvas
) -> None:
    tracing, (low, high), painter = strip.tracings[index], value_range, canvas.painter
    rect = canvas.to_device_rect(0, 0, canvas.width, height)
    # The grid is aligned to the strip's edges; only the trace is positioned by time.
    grid = Paper(canvas.to_device_rect(0, 0, canvas.width, 10 * math.ceil(height / 10)), 0, PX_PER_MM)
    painter.save()
    painter.setClipRect(rect)
    grid.draw_grid(painter, PRINT)
    painter.restore()
    painter.setPen(QPen(QColor(PRINT.grid_major), 0.16 * PX_PER_MM))
    painter.drawRect(rect)
    paper = Paper(rect, tracing.start_s - GUTTER_MM / _MM_PER_S, PX_PER_MM, _MM_PER_S, mm_per_mv)
    if tracing.lead.calibrated:
        replace(paper, rect=rect.adjusted(0, max(18 - height, 0) * PX_PER_MM, 0, 0)).draw_calibration(
            painter, PRINT.trace
        )
        letters_mm = 0 if index else min(_BEAT_LABEL_HEIGHT_MM, max(height - mm_per_mv * (high - low), 0))
        paper = replace(paper, center_mv=(low + high + letters_mm / mm_per_mv) / 2)
    else:
        span = np.array([0, max(tracing.beat_amplitude or 0, high - low)])
        paper = paper.fit_to_signal(span, calibrated=False).fit_to_signal(tracing.samples)
    paper.draw_trace(painter, tracing.samples, tracing.lead.rate_hz, tracing.start_s, PRINT.trace, _TRACE_MM)
    if len(strip.tracings) > 1:
        canvas.draw_text(1, 0.2, canvas.width / 2, page_text.format_lead_label(tracing.lead), SMALL_MM, bold=True)
    if not np.isfinite(tracing.samples).any():
        canvas.draw_text(0, height / 2 - 2, canvas.width, page_text.NO_SIGNAL, align=CENTER)
    if not index:
        _draw_labels(canvas, paper, strip)
        _draw_annotations(canvas, paper, strip, height)


def _draw_labels(canvas: Canvas, paper: Paper, strip: StripFigure) -> None:
    """Draw the beats' letters, and a triangle above each non-conducted P wave."""
    tracing, painter = strip.tracings[0], canvas.painter
    if strip.beats is not None:
        end_s = tracing.start_s + len(tracing.samples) / tracing.lead.rate_hz
        beats = strip.beats[slice(*np.searchsorted(strip.beats.time_s, [tracing.start_s, end_s]))]
        replace(paper, px_per_mm=0.75 * PX_PER_MM, mm_per_s=_MM_PER_S / 0.75).draw_beats(
            painter, beats.time_s, beats.kind, PRINT
        )
    painter.save()
    painter.setPen(Qt.PenStyle.NoPen)
    painter.setBrush(QColor(PRINT.accent))
    for time_s in strip.blocked_p_waves_s:
        tip = QPointF(paper.map_time_to_x(time_s), paper.rect.top() + 4.8 * PX_PER_MM)
        painter.drawPolygon([tip + QPointF(x, y) * PX_PER_MM for x, y in ((0, 0), (-0.9, -1.8), (0.9, -1.8))])
    painter.restore()


def _draw_annotations(canvas: Canvas, paper: Paper, strip: StripFigure, height: float) -> None:
    """Draw the markers and the calipers that fall in this strip."""
    tracing = strip.tracings[0]
    start_s, end_s = tracing.start_s, tracing.start_s + len(tracing.samples) / tracing.lead.rate_hz
    for index, marker in enumerate(strip.markers):
        y = height - 4 - 3 * (index % 3)
        if start_s <= marker.time_s < end_s:
            x = GUTTER_MM + (marker.time_s - start_s) * _MM_PER_S
            canvas.fill_rect(x - 0.15, 0, 0.3, height, PRINT.accent)
            left, width, align = (x + 1, canvas.width - x - 1, LEFT) if x < canvas.width - 50 else (0, x - 1, RIGHT)
            canvas.draw_text(left, y, width, marker.text, SMALL_MM, PRINT.accent, bold=True, align=align)
    if strip.calipers_s and min(strip.calipers_s) < end_s and max(strip.calipers_s) > start_s:
        canvas.painter.save()
        canvas.painter.setClipRect(paper.rect)
        paper.draw_calipers(canvas.painter, *strip.calipers_s, PRINT)
        canvas.painter.restore()
