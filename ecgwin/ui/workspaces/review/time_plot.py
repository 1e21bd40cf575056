"""A plot over the recording's time that shows and moves the cursor."""

import numpy as np
from PySide6.QtGui import QMouseEvent, QPainter, QPaintEvent

from ecgwin.ui import theme
from ecgwin.ui.widgets.plot import Plot
from ecgwin.ui.workspaces.review.controller import ReviewController
from ecgwin.ui.workspaces.review.selection import BeatSelection

DAY_S = 86_400
_TICK_STEPS_S = (1, 2, 5, 10, 30, 60, 120, 300, 600, 1800, 3600, 7200, 10800, 21600, 43200, DAY_S)
_MIN_TICK_SPACING_PX = 70


def compute_time_ticks(
    controller: ReviewController, start_s: float, span_s: float, width_px: float
) -> dict[float, str]:
    """Return labels at round clock times, or at round elapsed times if the start is unknown."""
    clock, min_step_s = controller.session.recording.started_at, span_s * _MIN_TICK_SPACING_PX / width_px
    step_s = next((step for step in _TICK_STEPS_S if step >= min_step_s), DAY_S * (min_step_s // DAY_S + 1))
    since_midnight_s = clock.hour * 3600 + clock.minute * 60 + clock.second if clock else 0
    times_s = np.arange(start_s + -(start_s + since_midnight_s) % step_s, start_s + span_s, step_s).tolist()
    suffix = ":00" if clock and step_s >= 60 else ""
    return {time_s: controller.format_time(time_s + 0.01, with_day=True).removesuffix(suffix) for time_s in times_s}


class TimePlot(Plot):
    def __init__(self, controller: ReviewController, selection: BeatSelection) -> None:
        super().__init__()
        self._controller, self._selection = controller, selection
        selection.changed.connect(self.update)

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        self._selection.move_cursor(self.map_to_values(event.position())[0], 1)

    def paintEvent(self, event: QPaintEvent) -> None:
        start_s, end_s = self.x_range
        self.x_ticks = compute_time_ticks(self._controller, start_s, end_s - start_s, self.plot_rect.width())
        super().paintEvent(event)

    def draw_data(self, painter: QPainter, colors: theme.Theme) -> None:
        super().draw_data(painter, colors)
        self.draw_vertical_line(painter, self._selection.cursor_s, colors.accent, 1)
