"""The recording's summary measurements, updated after each edit."""

from ecgwin.analysis.holter import Ectopy, HolterSummary
from ecgwin.core.formatting import format_measurement, format_percentage
from ecgwin.ui.workspaces.review.controller import ReviewController
from ecgwin.ui.workspaces.review.pane import LINE_HEIGHT_PX, MeasurementList


def format_summary(holter: HolterSummary) -> dict[str, str]:
    def format_ectopy(ectopy: Ectopy) -> str:
        return f"{ectopy.count:,}  ({format_percentage(ectopy.burden)})"

    slowest, fastest = holter.slowest, holter.fastest
    extremes = f"  ({slowest.rate_bpm:.0f} to {fastest.rate_bpm:.0f})" if slowest and fastest else ""
    return {
        "Beats": f"{holter.beat_count:,}",
        "Mean rate": format_measurement(holter.mean_bpm) + extremes,
        "Ventricular": format_ectopy(holter.ventricular),
        "Supraventricular": format_ectopy(holter.supraventricular),
        "V runs, S runs": f"{len(holter.ventricular.runs):,} / {len(holter.supraventricular.runs):,}",
        f"Pauses from {holter.pause_s:g} s": f"{len(holter.pauses):,}",
        "AF burden": format_percentage(holter.af_burden),
        "Readable": format_percentage(holter.readable_fraction),
    }


class SummaryWidget(MeasurementList):
    def __init__(self, controller: ReviewController) -> None:
        super().__init__("Summary")
        self._controller = controller
        self.setToolTip("Rates are per minute; the lowest and highest are over eight intervals in a row.")
        controller.snapshot_changed.connect(self._refresh_summary)
        controller.counts_previewed.connect(self._show_counts)
        self._refresh_summary()
        self.setFixedHeight(LINE_HEIGHT_PX * len(self.measurements))

    def _refresh_summary(self) -> None:
        self._show_counts(self._controller.snapshot.holter)

    def _show_counts(self, holter: HolterSummary) -> None:
        self.show_measurements(format_summary(holter))
