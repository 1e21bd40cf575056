"""QT, QTc, PR, QRS and ST over the recording."""

import numpy as np

from ecgwin.core.formatting import format_duration
from ecgwin.review.interval_trend import IntervalTrend
from ecgwin.ui.widgets.basics import create_column, create_label, create_row
from ecgwin.ui.widgets.plot import SeriesStyle
from ecgwin.ui.workspaces.review.controller import ReviewController
from ecgwin.ui.workspaces.review.pane import Pane
from ecgwin.ui.workspaces.review.selection import BeatSelection
from ecgwin.ui.workspaces.review.time_plot import TimePlot

MIN_SPAN_MS, MIN_ST_SPAN_MV = 80, 0.25
"""A narrower axis would make measurement noise look like a change."""


class TrendsPane(Pane):
    def __init__(self, controller: ReviewController, selection: BeatSelection) -> None:
        super().__init__(controller, selection)
        self.trend: IntervalTrend | None = None
        self.plots = [TimePlot(controller, selection) for _ in range(3)]
        self._caption = create_label("Measuring the median beats…", "muted")
        self.setLayout(create_column(self._caption, create_row(*self.plots), spacing=4))
        controller.context.theme_changed.connect(self.invalidate_view)

    def refresh_view(self) -> None:
        self.runner.run(
            self.controller.session.measure_interval_trend, self._show_trend, "" if self.trend else "Measuring trends"
        )

    def _show_trend(self, trend: IntervalTrend) -> None:
        self.trend = trend
        self._caption.setText(
            f"One automatic median beat per {format_duration(trend.bin_s)}; a gap is not measurable. Click to go there."
        )
        contents = (
            ("QT, ms", {"QTc, Fridericia": trend.qtc_ms, "QT": trend.qt_ms}, MIN_SPAN_MS),
            ("PR and QRS, ms", {"PR": trend.pr_ms, "QRS": trend.qrs_ms}, MIN_SPAN_MS),
            ("ST at J + 60 ms, mV", trend.st_mv, MIN_ST_SPAN_MV),
        )
        for plot, (title, curves, min_span) in zip(self.plots, contents, strict=True):
            plot.reset_plot(title)
            measured = {name: values for name, values in curves.items() if np.isfinite(values).any()}
            styles = [SeriesStyle.from_index(name, index) for index, name in enumerate(measured)]
            for style in styles:
                values = measured[style.name]
                plot.add_curve(trend.time_s, values, style, 1)
                # A value without a measured neighbor has no line. Markers on all would hide the curves.
                is_missing = np.isnan(np.pad(values, 1, constant_values=np.nan))
                plot.add_curve(trend.time_s, np.where(is_missing[:-2] & is_missing[2:], values, np.nan), style, 1, 4)
            plot.set_legend(styles)
            plot.x_range = (0, self.controller.snapshot.reading.duration_s or 1)
            if measured:
                low, high = (float(select(list(measured.values()))) for select in (np.nanmin, np.nanmax))
                margin = max(min_span - (high - low), 0.1 * (high - low)) / 2
                plot.y_range = (low - margin, high + margin)
            else:
                plot.placeholder_text = "Not measurable." if curves else "No analyzed lead supports ST measurement."
