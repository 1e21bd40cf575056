"""A frozen strip to scroll and measure while the live trace continues above it."""

import numpy as np
from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QMouseEvent, QPainter, QResizeEvent

from ecgwin.core.array_types import FloatArray
from ecgwin.core.recording import Lead
from ecgwin.monitoring.strips import Strip
from ecgwin.ui import theme
from ecgwin.ui.widgets.display_settings import DisplaySettings, draw_marker
from ecgwin.ui.widgets.ecg_strip import EcgStrip
from ecgwin.ui.widgets.paper import Paper
from ecgwin.ui.widgets.text import draw_text

_DEFAULT_RR_S = 0.8
_TIME_LABEL_SPACING_MM = 50


class FrozenStripView(EcgStrip):
    """Keeps its right edge, `end_s`, in position when its width or speed changes."""

    def __init__(self, view: DisplaySettings) -> None:
        super().__init__(view)
        self.strip: Strip | None = None
        self.end_s = 0.0
        self.calipers_s: tuple[float, float] | None = None
        self._height_mv: float | None = None
        self._press_position = QPointF()
        self.shows_lead_names = False
        self.overlays.append(self._draw_annotations)
        self.setMinimumHeight(110)
        self.setCursor(Qt.CursorShape.CrossCursor)
        self.setFocusPolicy(Qt.FocusPolicy.ClickFocus)
        self.setAccessibleName("Frozen ECG")

    @property
    def trace_paper(self) -> Paper:
        """The part of `paper` to the right of the gutter."""
        rect = self.paper.rect.adjusted(self.view.gutter_px, 0, 0, 0)
        return self.view.create_paper(rect, self.start_s + self.gutter_s)

    def show_strip(self, strip: Strip | None, end_s: float = 0.0) -> None:
        self.strip, self.calipers_s, self.leads = strip, None, [strip.lead] if strip else []
        self.scroll_end_to(end_s)

    def set_view(self, view: DisplaySettings) -> None:
        self.view = view
        self.scroll_end_to(self.end_s)

    def get_scroll_range_s(self) -> tuple[float, float]:
        latest_s = (self.strip.lead.duration_s if self.strip else 0.0) - self.paper.duration_s
        return min(self.strip.earliest_s - self.gutter_s, latest_s) if self.strip else latest_s, latest_s

    def scroll_to(self, start_s: float) -> None:
        super().scroll_to(start_s)
        self.end_s = round(self.paper.end_s, 9)

    def scroll_end_to(self, end_s: float) -> None:
        self.scroll_to(end_s - self.paper.duration_s)

    def fit_lead(self, band: Paper, lead: Lead, samples: FloatArray) -> Paper:
        if self.strip and not lead.calibrated:
            reference_samples, _ = self.read_samples(lead, *self.strip.find_last_beat_range_s(self.end_s))
            band = self.view.fit_paper(band, np.append(reference_samples, samples), calibrated=False)
        return self.view.fit_paper(band, samples, calibrated=True)

    def toggle_calipers(self) -> None:
        """Set calipers on the last visible RR interval, or remove them."""
        if self.calipers_s or self.strip is None:
            self.calipers_s = None
        else:
            times_s = self.strip.get_beats(self.trace_paper.start_s, self.end_s).time_s[-2:].tolist()
            middle_s = self.end_s - self.paper.duration_s / 2
            self.calipers_s = tuple(times_s) if len(times_s) == 2 else (middle_s, middle_s + _DEFAULT_RR_S)
        self._height_mv = None
        self.update()

    def move_caliper(self, caliper_index: int, offset_s: float) -> None:
        if self.calipers_s:
            first_s, second_s = sorted(self.calipers_s)
            self.calipers_s = (first_s, second_s + offset_s) if caliper_index else (first_s + offset_s, second_s)
            self.update()

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self._press_position, self.calipers_s = event.position(), None
        self.update()

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        paper, position = self.lead_papers.get(0, self.paper), event.position()
        self.calipers_s = paper.map_x_to_time(self._press_position.x()), paper.map_x_to_time(position.x())
        calibrated = self.strip is not None and self.strip.lead.calibrated
        self._height_mv = (
            paper.map_y_to_mv(position.y()) - paper.map_y_to_mv(self._press_position.y()) if calibrated else None
        )
        self.update()

    def resizeEvent(self, event: QResizeEvent) -> None:
        self.scroll_end_to(self.end_s)

    def _draw_annotations(self, painter: QPainter, _: Paper, colors: theme.Theme) -> None:
        strip, paper = self.strip, self.trace_paper
        if strip is None:
            return
        beats = strip.get_beats(paper.start_s, self.end_s)
        paper.draw_beats(painter, beats.time_s, beats.kind, colors)
        for index, marker in enumerate(strip.list_annotations(paper.start_s, self.end_s)):
            draw_marker(painter, paper, marker.time_s, marker.text, colors.accent, line=index % 3)
        first_s = max(paper.start_s, 0)
        first_s += 1 - strip.to_datetime(first_s).microsecond / 1e6
        for time_s in np.arange(first_s, self.end_s, max(_TIME_LABEL_SPACING_MM // paper.mm_per_s, 1)).tolist():
            label_rect = QRectF(paper.map_time_to_x(time_s), self.height() - 18, 80, 16)
            draw_text(painter, label_rect, f"▏{strip.to_datetime(time_s + 0.01):%H:%M:%S}", colors.muted, 11)
        if self.calipers_s:
            paper.draw_calipers(painter, *self.calipers_s, colors, self._height_mv)
