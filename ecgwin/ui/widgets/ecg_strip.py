"""The scrollable ECG strip: leads stacked on one grid, between layers that its user draws."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
from PySide6.QtCore import QRectF, Qt, Signal
from PySide6.QtGui import QPainter, QPaintEvent, QResizeEvent, QWheelEvent
from PySide6.QtWidgets import QWidget

from ecgwin.core.array_types import FloatArray
from ecgwin.core.recording import Lead
from ecgwin.ui import theme
from ecgwin.ui.widgets.display_settings import DisplaySettings
from ecgwin.ui.widgets.paper import Paper
from ecgwin.ui.widgets.text import draw_text

type Layer = Callable[[QPainter, Paper, theme.Theme], object]

_MIN_LEAD_HEIGHT_PX = 84
_WHEEL_UNITS_PER_PAGE = 960
_EDGE_MARGIN_S = 0.05
_MAX_FIT_SAMPLES = 4000


class EcgStrip(QWidget):
    """`start_s` is the time at the left edge, where a gutter holds the calibration pulses.

    `underlays` are drawn in order between the grid and the traces, and `overlays` over the traces.
    `header_px` and `footer_px` reserve space for them above and below the leads.
    """

    scrolled = Signal(float, float)
    zoomed = Signal(int)
    """Emitted with a wheel step that requests the next faster or slower paper speed."""

    def __init__(self, view: DisplaySettings, header_px: int = 0, footer_px: int = 0) -> None:
        super().__init__()
        self.view, self.header_px, self.footer_px = view, header_px, footer_px
        self.start_s = 0.0
        self.leads: Sequence[Lead] = ()
        self.underlays: list[Layer] = []
        self.overlays: list[Layer] = []
        self.shows_lead_names = True
        self.lead_papers: dict[int, Paper] = {}
        """Each lead's band and scale as last drawn, by index in `leads`, for overlays and hit tests."""

    @property
    def paper(self) -> Paper:
        return self.view.create_paper(QRectF(self.rect()), self.start_s)

    @property
    def gutter_s(self) -> float:
        return self.view.gutter_px / self.paper.px_per_s

    def set_leads(self, leads: Sequence[Lead]) -> None:
        self.leads, self.lead_papers = leads, {}
        self.setMinimumHeight(self.header_px + self.footer_px + _MIN_LEAD_HEIGHT_PX * len(leads))
        self.update()

    def get_scroll_range_s(self) -> tuple[float, float]:
        """Return the minimum and maximum of `start_s`. The minimum wins if they cross."""
        return -self.gutter_s, max((lead.duration_s for lead in self.leads), default=0) - 0.96 * self.paper.duration_s

    def scroll_to(self, start_s: float) -> None:
        earliest_s, latest_s = self.get_scroll_range_s()
        self.start_s = max(min(start_s, latest_s), earliest_s)
        self.scrolled.emit(self.start_s, self.paper.end_s)
        self.update()

    def read_samples(self, lead: Lead, start_s: float, end_s: float) -> tuple[FloatArray, float]:
        """Return the samples to draw, and the time of the first."""
        return self.view.filter_segment(lead, start_s, end_s)

    def fit_lead(self, band: Paper, lead: Lead, samples: FloatArray) -> Paper:
        """Return `band` with the gain and vertical center at which to draw the visible `samples`."""
        return self.view.fit_paper(band, samples, lead.calibrated)

    def draw_background(self, painter: QPainter, paper: Paper, colors: theme.Theme) -> None:
        paper.draw_grid(painter, colors)

    def resizeEvent(self, event: QResizeEvent) -> None:
        self.scroll_to(self.start_s)

    def wheelEvent(self, event: QWheelEvent) -> None:
        delta = event.angleDelta()
        if event.modifiers() & Qt.KeyboardModifier.ControlModifier:
            self.zoomed.emit(int(np.sign(delta.y())))
        else:
            self.scroll_to(self.start_s - (delta.x() + delta.y()) / _WHEEL_UNITS_PER_PAGE * self.paper.duration_s)

    def paintEvent(self, event: QPaintEvent) -> None:
        colors, paper = theme.get_current(), self.paper
        area = paper.rect.adjusted(0, self.header_px, 0, -self.footer_px)
        with QPainter(self) as painter:
            for layer in (self.draw_background, *self.underlays):
                layer(painter, paper, colors)
            for index, lead in enumerate(self.leads):
                height = area.height() / len(self.leads)
                band = QRectF(area.left(), area.top() + index * height, area.width(), height)
                if band.intersects(QRectF(event.rect())):
                    self.lead_papers[index] = self.draw_lead(painter, replace(paper, rect=band), lead, colors)
            for layer in self.overlays:
                layer(painter, paper, colors)

    def draw_lead(self, painter: QPainter, band: Paper, lead: Lead, colors: theme.Theme) -> Paper:
        """Draw `lead` in `band`, and return the fitted band."""
        samples, first_s = self.read_samples(lead, band.start_s - _EDGE_MARGIN_S, band.end_s + _EDGE_MARGIN_S)
        band = self.fit_lead(band, lead, samples[:: 1 + len(samples) // _MAX_FIT_SAMPLES])
        # Tall complexes overlap the next lead, as on paper, rather than being clipped.
        rect = self.paper.rect
        unclipped = replace(band, rect=rect, center_mv=band.map_y_to_mv(rect.center().y()))
        painter.save()
        painter.setClipRect(rect.adjusted(self.view.gutter_px, 0, 0, 0))
        unclipped.draw_trace(painter, samples, lead.rate_hz, first_s, colors.trace)
        painter.restore()
        if lead.calibrated:
            band.draw_calibration(painter, colors.muted)
        if self.shows_lead_names:
            caption = QRectF(4, band.rect.bottom() - 16, self.width(), 16)
            draw_text(painter, caption, lead.name + ", uncalibrated" * (not lead.calibrated), colors.muted, 11)
        return band
