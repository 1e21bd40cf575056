"""Heart rate variability of a window of the recording, as a whole and by five-minute segments."""

import numpy as np
from PySide6.QtWidgets import QSizePolicy, QStackedWidget, QWidget

from ecgwin.analysis.hrv import Tachogram
from ecgwin.core.array_types import FloatArray
from ecgwin.core.formatting import format_duration, format_measurement
from ecgwin.core.progress import Progress
from ecgwin.review.hrv_table import HRV_COLUMNS, HrvRow, compute_segment_rows, write_hrv_table
from ecgwin.ui.tasks import TaskQueue
from ecgwin.ui.widgets.basics import add_action, create_action_button, create_column, create_label, create_row, set_role
from ecgwin.ui.widgets.file_saving import ask_save_path, save_file
from ecgwin.ui.workspaces.review.controller import ReviewController
from ecgwin.ui.workspaces.review.hrv_charts import SpectrumChart, TachogramPlot, reduce_curve
from ecgwin.ui.workspaces.review.pane import MeasurementList, Pane
from ecgwin.ui.workspaces.review.period_table import PeriodRow, PeriodTable
from ecgwin.ui.workspaces.review.selection import BeatSelection

MIN_WINDOW_S = 10
SEGMENT_COLUMNS = (
    "nn_count", "mean_nn_ms", "sdnn_ms", "rmssd_ms", "pnn50_percent", "lf_ms2", "hf_ms2", "lf_nu", "lf_hf",
    "dfa_alpha1", "sample_entropy",
)  # fmt: skip


class HrvPane(Pane):
    def __init__(self, controller: ReviewController, selection: BeatSelection) -> None:
        super().__init__(controller, selection)
        self.window_s = (0.0, controller.snapshot.reading.duration_s)
        self._segment_runner = TaskQueue(controller.context.tasks, self)
        self.caption = create_label(role="muted")
        self.caption.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
        self.tachogram, self._spectrum = TachogramPlot(controller, selection), SpectrumChart()
        self.lists = (MeasurementList("Time-domain HRV"), MeasurementList("Frequency-domain and nonlinear HRV"))
        headings = ["From", *(HRV_COLUMNS[key].title for key in SEGMENT_COLUMNS)]
        self.segments = PeriodTable("HRV by five-minute segments", headings, selection)
        self.reset_action = add_action(self, "Whole recording", None, self._select_whole_recording)
        self.segments_action = add_action(self, "5-minute segments", None, self.refresh_view, checkable=True)
        self.export_action = add_action(self, "Export…", None, self._export_table, "Save the window and its segments")
        charts, layout = QWidget(), create_row(self.tachogram, *self.lists, self._spectrum, spacing=14)
        for index, width_factor in enumerate((8, 3, 3, 5)):
            layout.setStretch(index, width_factor)
        charts.setLayout(layout)
        self._pages = QStackedWidget()
        self._pages.addWidget(charts)
        self._pages.addWidget(self.segments)
        bar = create_row(
            *map(create_action_button, (self.reset_action, self.segments_action, self.export_action)), spacing=4
        )
        bar.insertWidget(0, self.caption, 1)
        self.setLayout(create_column(bar, self._pages, spacing=4))
        self.tachogram.window_selected.connect(self.select_window)
        selection.changed.connect(self._follow_calipers)
        controller.context.theme_changed.connect(self.invalidate_view)
        self._follow_calipers()

    def select_window(self, start_s: float, end_s: float) -> None:
        if end_s - start_s >= MIN_WINDOW_S and (start_s, end_s) != self.window_s:
            self.window_s = (start_s, end_s)
            self.invalidate_view()

    def refresh_view(self) -> None:
        reading, window_s = self.controller.snapshot.reading, self.window_s

        def analyze_window(_: Progress) -> tuple[HrvRow, list[tuple[FloatArray, FloatArray]]]:
            tachogram = Tachogram.from_reading(reading).select_window(*window_s)
            values_ms = (tachogram.rr_ms, np.where(tachogram.is_nn, tachogram.rr_ms, np.nan))
            return HrvRow.from_window(tachogram, *window_s), [reduce_curve(tachogram.end_s, item) for item in values_ms]

        def analyze_segments(progress: Progress) -> list[PeriodRow]:
            rows = compute_segment_rows(Tachogram.from_reading(reading), *window_s, progress)
            return [(row.start_s, self._format_segment(row)) for row in rows]

        self.runner.run(analyze_window, lambda result: self._show_window(*result))
        self.reset_action.setEnabled(window_s != (0, reading.duration_s))
        self._pages.setCurrentIndex(self.segments_action.isChecked())
        self._segment_runner.cancel()
        self.segments.show_rows([])
        if self.segments_action.isChecked():
            self._segment_runner.run(analyze_segments, self.segments.show_rows, "Analyzing HRV by segments")

    def _select_whole_recording(self) -> None:
        if self.selection.segment:
            self.selection.clear_selection()
        self.select_window(0, self.controller.snapshot.reading.duration_s)

    def _follow_calipers(self) -> None:
        if segment := self.selection.segment:
            self.select_window(min(segment), max(segment))

    def _format_segment(self, row: HrvRow) -> list[str]:
        time_text, values = self.controller.format_time(row.start_s, with_day=True), row.get_values()
        if row.withheld_reason:
            return [time_text, f"Withheld: {row.withheld_reason}"]
        return [time_text, *(format_measurement(values[key], *HRV_COLUMNS[key][1:]) for key in SEGMENT_COLUMNS)]

    def _show_window(self, row: HrvRow, curves: list[tuple[FloatArray, FloatArray]]) -> None:
        window = f"{format_duration(row.end_s - row.start_s)} from {self.controller.format_time(row.start_s, True)}"
        hint = (
            f"HRV is withheld: {row.withheld_reason}." if row.withheld_reason else "Drag on the tachogram for a window."
        )
        self.caption.setText(f"{window}. {hint}")
        self.caption.setToolTip(self.caption.text())
        set_role(self.caption, "warning" if row.withheld_reason else "muted")
        texts = [
            (HRV_COLUMNS[key].title, format_measurement(value, *HRV_COLUMNS[key][1:]))
            for key, value in row.get_values().items()
        ]
        for widget, items in zip(self.lists, (texts[: len(texts) // 2], texts[len(texts) // 2 :]), strict=True):
            widget.show_measurements(dict(items))
        self.tachogram.show_curves(row, curves)
        self._spectrum.show_spectrum(row.metrics.spectrum if row.metrics else None)

    def _export_table(self) -> None:
        context, session, window_s = self.controller.context, self.controller.session, self.window_s
        if not (
            path := ask_save_path(context, self, "Export HRV", f"recording-{session.recording_id}.hrv.csv", ".csv")
        ):
            return

        def write_table(overwrite: bool, progress: Progress) -> None:
            tachogram = Tachogram.from_reading(session.reading)
            rows = [HrvRow.from_window(tachogram, *window_s), *compute_segment_rows(tachogram, *window_s, progress)]
            write_hrv_table(path, rows, session.recording.started_at, overwrite)
            session.store.audit.add_entry("exported", "HRV", recording_id=session.recording_id)

        save_file(context, self, "Exporting HRV", write_table, lambda _: context.notify(f"Saved {path.name}"))
