"""A recording with the standard leads as the 3x4 page, under its measurements."""

from collections.abc import Mapping

from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QWidget

from ecgwin.core.formatting import format_measurement
from ecgwin.reporting.report_data import DEFAULT_FILTERS
from ecgwin.reporting.twelve_lead import (
    PAGE_S,
    RESTING_MEASUREMENTS,
    build_twelve_lead_page,
    collect_measurements,
    collect_st_levels,
)
from ecgwin.ui.tasks import TaskQueue
from ecgwin.ui.widgets.basics import create_column, create_label
from ecgwin.ui.widgets.twelve_lead import TwelveLeadView
from ecgwin.ui.workspaces.review.controller import ReviewController
from ecgwin.ui.workspaces.review.selection import BeatSelection


class RestingPage(QWidget):
    """Shows the ten seconds around the cursor."""

    def __init__(self, controller: ReviewController, selection: BeatSelection) -> None:
        super().__init__()
        self._controller, self._selection = controller, selection
        self._runner = TaskQueue(controller.context.tasks, self)
        self.measurements, self.details = create_label(role="heading", wrap=True), create_label(role="muted", wrap=True)
        self.view = TwelveLeadView()
        layout = create_column(self.measurements, self.details, spacing=4)
        layout.addWidget(self.view, 1)
        self.setLayout(layout)
        controller.snapshot_changed.connect(self._refresh_page)
        selection.cursor_moved.connect(self._refresh_page)

    def showEvent(self, event: QShowEvent) -> None:
        self._refresh_page()

    def _refresh_page(self) -> None:
        if not self.isVisible():
            return
        snapshot, recording = self._controller.snapshot, self._controller.session.recording
        start_s = max(min(self._selection.cursor_s - PAGE_S / 2, snapshot.reading.duration_s - PAGE_S), 0)
        self._runner.run(
            lambda _: build_twelve_lead_page(recording.leads, snapshot.lead, DEFAULT_FILTERS, start_s),
            lambda page: self.view.show_page(page, snapshot.beats[snapshot.find_beat_rows(start_s, start_s + PAGE_S)]),
        )
        measured = _format_values(collect_measurements(snapshot.reading, snapshot.holter.mean_bpm))
        self.measurements.setText(f"{snapshot.get_rhythm_name(start_s + PAGE_S / 2)}  ·  {measured}")
        levels_mv, device = collect_st_levels(snapshot.reading), _format_values(recording.device_measurements)
        levels = "  ".join(f"{name}\N{NO-BREAK SPACE}{mv:+z.2f}" for name, mv in levels_mv.items() if mv is not None)
        lines = (device and f"Recording device:  {device}", f"ST at J + 60 ms, mV:  {levels or 'not measured'}")
        self.details.setText("\n".join(filter(None, lines)))


def _format_values(values: Mapping[str, float | None]) -> str:
    shown = [(name, values[key], unit) for key, (name, unit) in RESTING_MEASUREMENTS.items() if key in values]
    return "  ·  ".join(f"{name} {format_measurement(value, unit)}" for name, value, unit in shown)
