"""Display settings of an ECG trace: speed, gain and filters."""

from dataclasses import dataclass, field, replace

from PySide6.QtCore import QRectF
from PySide6.QtGui import QColor, QPainter

from ecgwin.core.array_types import FloatArray
from ecgwin.core.recording import Lead
from ecgwin.dsp.display_filters import DisplayFilters
from ecgwin.ui.widgets.paper import CALIBRATION_S, Paper
from ecgwin.ui.widgets.text import draw_text

DEFAULT_GAIN = 10.0
MARKER_WIDTH_PX = 200
_BEAT_LABEL_HEIGHT_MM = 6


@dataclass(frozen=True)
class DisplaySettings:
    px_per_mm: float
    mm_per_s: float = 25.0
    mm_per_mv: float = DEFAULT_GAIN
    filters: DisplayFilters = field(default_factory=DisplayFilters)

    @property
    def gutter_px(self) -> float:
        """The width of the left margin that is reserved for the calibration pulse."""
        return (4 + CALIBRATION_S * self.mm_per_s) * self.px_per_mm

    def create_paper(self, rect: QRectF, start_s: float = 0.0) -> Paper:
        return Paper(rect, start_s, self.px_per_mm, self.mm_per_s, self.mm_per_mv)

    def fit_paper(self, paper: Paper, samples: FloatArray, calibrated: bool) -> Paper:
        """Fit `paper` to `samples`. If uncalibrated, the gain multiplies the automatic scale."""
        fitted = paper.fit_to_signal(samples, calibrated)
        gain = fitted.mm_per_mv * (1 if calibrated else self.mm_per_mv / DEFAULT_GAIN)
        return replace(fitted, mm_per_mv=gain, center_mv=fitted.center_mv + _BEAT_LABEL_HEIGHT_MM / 2 / gain)

    def filter_segment(self, lead: Lead, start_s: float, end_s: float, live: bool = False) -> tuple[FloatArray, float]:
        """Return a segment with the display filters applied, and the exact time of its first sample."""
        return self.filters.filter_segment(lead, start_s, end_s, live)


def draw_marker(painter: QPainter, paper: Paper, time_s: float, text: str, color: str, line: int = 0) -> None:
    """Draw a labeled vertical line at `time_s`: an event marker or an alarm's onset."""
    x, rect = paper.map_time_to_x(time_s), paper.rect
    painter.fillRect(QRectF(x, rect.top() + 26, 1.5, rect.height() - 26), QColor(color))
    draw_text(painter, QRectF(x + 6, rect.top() + 26 + 15 * line, MARKER_WIDTH_PX - 6, 16), text, color, 12, bold=True)
