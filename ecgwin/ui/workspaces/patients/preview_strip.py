"""A preview of a few seconds of one lead on the ECG grid."""

from dataclasses import replace

import numpy as np
from PySide6.QtCore import QRectF, QSize, Qt
from PySide6.QtGui import QColor, QPainter, QWheelEvent
from PySide6.QtWidgets import QScrollBar

from ecgwin.core.array_types import FloatArray
from ecgwin.core.errors import EcgError
from ecgwin.core.formatting import format_elapsed_time, format_sentence
from ecgwin.core.recording import Lead
from ecgwin.ui import theme
from ecgwin.ui.context import AppContext
from ecgwin.ui.widgets.basics import create_column, set_accessible_name
from ecgwin.ui.widgets.display_settings import DisplaySettings
from ecgwin.ui.widgets.ecg_strip import EcgStrip
from ecgwin.ui.widgets.paper import GAINS_MM_PER_MV, Paper
from ecgwin.ui.widgets.text import CENTER, RIGHT, draw_text

HEIGHT = 156
_CAPTION_HEIGHT_PX = 18
_AUTOSCALE_MARGIN_S = 12


class PreviewStrip(EcgStrip):
    """Unfiltered, at true speed, and at the default gain unless the signal would be clipped."""

    def __init__(self, context: AppContext, height: int = HEIGHT) -> None:
        super().__init__(DisplaySettings(context.px_per_mm))
        self.shows_lead_names = False
        self.overlays.append(self._draw_caption)
        self._context, self._height = context, height
        self.lead: Lead | None = None
        self.has_time_scale = True
        """False while the rate is not known: there is then no grid and no scale."""
        self._caption = ""
        self.scroll_bar = set_accessible_name(QScrollBar(Qt.Orientation.Horizontal), "Time in the strip")
        self.scroll_bar.setPageStep(5)
        self.scroll_bar.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.scroll_bar.valueChanged.connect(lambda: self.update())
        self.setLayout(create_column(None, self.scroll_bar))
        self.setMinimumHeight(height * 3 // 4)
        self.show_lead(None)

    def sizeHint(self) -> QSize:
        return QSize(600, self._height)

    def show_lead(self, lead: Lead | None, caption: str = "", start_s: float = 0) -> None:
        self.lead, self._caption, self.leads = lead, caption, [lead] if lead else []
        self.scroll_bar.setRange(0, max(int(lead.duration_s) - 4, 0) if lead else 0)
        self.scroll_bar.setValue(round(start_s))
        self.scroll_bar.setEnabled(lead is not None)
        self.update()

    @property
    def paper(self) -> Paper:
        rect = QRectF(0, _CAPTION_HEIGHT_PX, self.width(), self.scroll_bar.y() - _CAPTION_HEIGHT_PX)
        paper = Paper(rect, 0, self._context.px_per_mm)
        return replace(paper, start_s=self.scroll_bar.value() - self.view.gutter_px / paper.px_per_s)

    def wheelEvent(self, event: QWheelEvent) -> None:
        event.ignore()

    def read_samples(self, lead: Lead, start_s: float, end_s: float) -> tuple[FloatArray, float]:
        first_s = self.scroll_bar.value()
        return lead.between(first_s, max(first_s, end_s)), first_s

    def fit_lead(self, band: Paper, lead: Lead, samples: FloatArray) -> Paper:
        # An uncalibrated flat segment, autoscaled alone, would look like fibrillation.
        margin_s = 0 if lead.calibrated else _AUTOSCALE_MARGIN_S
        samples = lead.between(self.scroll_bar.value() - margin_s, band.end_s + margin_s)
        return _fit_without_clipping(band, samples, lead.calibrated)

    def draw_background(self, painter: QPainter, paper: Paper, colors: theme.Theme) -> None:
        if self.has_time_scale and self.lead:
            paper.draw_grid(painter, colors)
        else:
            painter.fillRect(paper.rect, QColor(colors.paper))

    def draw_lead(self, painter: QPainter, band: Paper, lead: Lead, colors: theme.Theme) -> Paper:
        try:
            return super().draw_lead(painter, band, lead, colors)
        except EcgError as error:
            draw_text(painter, band.rect, format_sentence(error), colors.warning, align=CENTER)
            return band

    def _draw_caption(self, painter: QPainter, paper: Paper, colors: theme.Theme) -> None:
        if self.lead is None:
            draw_text(painter, paper.rect, self._caption, colors.muted, align=CENTER)
            return
        gain = f"{self.lead_papers.get(0, paper).mm_per_mv:g} mm/mV" if self.lead.calibrated else "uncalibrated"
        parts = format_elapsed_time(self.scroll_bar.value()), self.lead.name, f"{paper.mm_per_s:g} mm/s", gain
        scale = "  ·  ".join([*parts, "unfiltered"]) if self.has_time_scale else "no time or amplitude scale"
        line = QRectF(0, 0, self.width(), _CAPTION_HEIGHT_PX)
        draw_text(painter, line, scale, colors.muted, 11, RIGHT)
        line.setWidth(line.width() - painter.fontMetrics().horizontalAdvance(scale) - _CAPTION_HEIGHT_PX)
        draw_text(painter, line, self._caption, colors.text, 12)


def _fit_without_clipping(paper: Paper, samples: FloatArray, calibrated: bool) -> Paper:
    finite_samples = samples[np.isfinite(samples)]
    if not len(finite_samples):
        return paper
    low, high = float(finite_samples.min()), float(finite_samples.max())
    full_height_gain = paper.rect.height() / paper.px_per_mm / ((high - low) or 1)
    fitting_gains = [gain for gain in GAINS_MM_PER_MV if gain <= min(full_height_gain, paper.mm_per_mv)]
    gain = max(fitting_gains, default=GAINS_MM_PER_MV[0]) if calibrated else 0.85 * full_height_gain
    return replace(paper, mm_per_mv=gain, center_mv=(low + high) / 2)
