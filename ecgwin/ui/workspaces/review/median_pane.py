"""The median beat, with fiducial points that a clinician can move."""

from collections.abc import Callable
from dataclasses import astuple, dataclass, replace

import numpy as np
from PySide6.QtCore import QLineF, QRectF, QSignalBlocker, Qt, QTimer, Signal
from PySide6.QtGui import QColor, QHideEvent, QMouseEvent, QPainter, QPaintEvent, QPen
from PySide6.QtWidgets import QCheckBox, QGridLayout, QSpinBox, QWidget

from ecgwin.analysis.delineation.fiducial_points import (
    FiducialPoints,
    MedianBeat,
    compute_intervals,
    compute_median_beat,
    delineate_dominant_beats,
    select_dominant_beats,
)
from ecgwin.core.formatting import format_beat_count, format_measurement
from ecgwin.core.recording import Lead
from ecgwin.core.results import Reading
from ecgwin.review.corrections import get_adjusted_fiducials
from ecgwin.storage.edits import (
    FiducialAdjustment,
)
from ecgwin.ui import theme
from ecgwin.ui.widgets import text
from ecgwin.ui.widgets.basics import create_button, create_column, create_label, create_row
from ecgwin.ui.widgets.paper import Paper
from ecgwin.ui.workspaces.review.controller import ReviewController
from ecgwin.ui.workspaces.review.controls import create_milliseconds_field
from ecgwin.ui.workspaces.review.event_text import format_edit_author
from ecgwin.ui.workspaces.review.pane import MeasurementTable, Pane
from ecgwin.ui.workspaces.review.selection import BeatSelection

FIDUCIAL_POINTS = (
    ("P start", -0.2, True),
    ("P end", -0.1, False),
    ("QRS start", -0.04, True),
    ("QRS end", 0.04, False),
    ("T end", 0.36, False),
)
"""For each field of `FiducialPoints`: its title, its default time in seconds, and whether it is an onset."""
EARLIEST_MS, LATEST_MS = -500, 760
SAVE_AFTER_MS = 400


@dataclass(frozen=True, eq=False)
class MedianMeasurement:
    median: MedianBeat | None
    fiducial_points: FiducialPoints
    rr_s: float | None
    caption: str


class MedianView(QWidget):
    dragged = Signal(int, float)
    released = Signal()

    def __init__(self, calibrated: bool) -> None:
        super().__init__()
        self.measurement: MedianMeasurement | None = None
        self.fiducial_points = FiducialPoints()
        self._calibrated = calibrated
        self._dragged_point: int | None = None
        self.setAccessibleName("Median beat")
        self.setToolTip("Drag a line to move that limit.")
        self.setCursor(Qt.CursorShape.SizeHorCursor)
        self.setMinimumWidth(300)

    @property
    def paper(self) -> Paper:
        """Magnified paper: its squares are still 40 ms by 0.1 mV."""
        px_per_mm = self.width() / 25 / 1.28
        paper = Paper(QRectF(self.rect()), EARLIEST_MS / 1000, px_per_mm)
        if not self.measurement or not self.measurement.median:
            return paper
        samples = self.measurement.median.samples
        max_gain = 0.8 * self.height() / px_per_mm / (float(np.ptp(samples)) or 1)
        gain = (
            next((candidate_gain for candidate_gain in (10, 5, 2.5) if candidate_gain <= max_gain), 1.25)
            if self._calibrated
            else max_gain
        )
        return replace(paper, mm_per_mv=gain, center_mv=float(samples.max() + samples.min()) / 2)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        time_s = self.paper.map_x_to_time(event.position().x())
        times_by_name = {
            index: point_s for index, point_s in enumerate(astuple(self.fiducial_points)) if point_s is not None
        }
        self._dragged_point = min(times_by_name, key=lambda index: abs(times_by_name[index] - time_s), default=None)
        if self._dragged_point is not None and abs(times_by_name[self._dragged_point] - time_s) > 0.04:
            self._dragged_point = None

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if self._dragged_point is not None:
            self.dragged.emit(self._dragged_point, self.paper.map_x_to_time(event.position().x()))

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        self.released.emit()

    def paintEvent(self, event: QPaintEvent) -> None:
        colors, paper = theme.get_current(), self.paper
        with QPainter(self) as painter:
            paper.draw_grid(painter, colors)
            if not self.measurement:
                return
            caption = self.measurement.caption
            if median := self.measurement.median:
                paper.draw_trace(
                    painter, median.samples, median.rate_hz, -median.peak_s, colors.trace, 2 / paper.px_per_mm
                )
                caption += "  ·  a small square is 40 ms" + f" by {1 / paper.mm_per_mv:g} mV" * self._calibrated
            text.draw_text(painter, QRectF(6, self.height() - 18, self.width() - 12, 16), caption, colors.muted, 11)
            for index, point_s in enumerate(astuple(self.fiducial_points)):
                if point_s is not None:
                    x, (title, _, starts) = paper.map_time_to_x(point_s), FIDUCIAL_POINTS[index]
                    painter.setPen(QPen(QColor(colors.accent), 1))
                    painter.drawLine(QLineF(x, 0, x, self.height() - 18))
                    box = QRectF(x - 74 if starts else x + 4, 3 + 15 * (index in (0, 1)), 70, 14)
                    text.draw_text(painter, box, title, colors.accent, 11, text.RIGHT if starts else text.LEFT)


class MedianPane(Pane):
    def __init__(self, controller: ReviewController, selection: BeatSelection) -> None:
        super().__init__(controller, selection)
        self.view = MedianView(controller.snapshot.lead.calibrated)
        self.table = MeasurementTable("Intervals", "Interval", "")
        self.table.setFixedWidth(200)
        self.table.setHeaderHidden(True)
        self.boxes: dict[int, QSpinBox] = {}
        self._visibility_boxes: dict[int, QCheckBox] = {}
        form = QGridLayout()
        form.setVerticalSpacing(3)
        for index, (title, _, _) in enumerate(FIDUCIAL_POINTS):
            box = create_milliseconds_field(f"{title}, from the QRS peak", EARLIEST_MS, LATEST_MS, 4)
            self.boxes[index], self._visibility_boxes[index] = box, QCheckBox(title)
            self._visibility_boxes[index].setToolTip("Clear this if the beat does not show it")
            box.valueChanged.connect(self._on_field_edited)
            self._visibility_boxes[index].clicked.connect(self._on_field_edited)
            form.addWidget(self._visibility_boxes[index], index, 0)
            form.addWidget(box, index, 1)
        self._origin = create_label(role="muted", wrap=True)
        self._origin.setFixedWidth(200)
        self._reset = create_button(
            "Use automatic limits", lambda: controller.submit_edit(lambda: controller.session.set_fiducials(None))
        )
        self._timer = QTimer(self, singleShot=True, interval=SAVE_AFTER_MS)
        self._timer.timeout.connect(self._save_points)
        layout = create_row(create_column(form, None), create_column(self.table, self._origin, self._reset, spacing=4))
        layout.insertWidget(0, self.view, 1)
        self.setLayout(layout)
        self.view.dragged.connect(self._move_point)
        self.view.released.connect(self._save_points)

    def refresh_view(self) -> None:
        if self.view.measurement:
            self._show_saved_points()
        else:
            snapshot, format_time = self.controller.snapshot, self.controller.format_time
            leads, original = snapshot.leads, snapshot.corrected.original
            self.runner.run(lambda _: _measure_median_beat(leads, original, format_time), self._show_measurement)

    def hideEvent(self, event: QHideEvent) -> None:
        if self._timer.isActive():
            self._save_points()

    @property
    def _saved_points(self) -> FiducialPoints:
        detected_points = self.view.measurement.fiducial_points if self.view.measurement else FiducialPoints()
        return get_adjusted_fiducials(self.controller.session.edits) or detected_points

    def _show_measurement(self, measurement: MedianMeasurement) -> None:
        self.view.measurement = measurement
        self.setEnabled(measurement.median is not None)
        self._show_saved_points()

    def _show_saved_points(self) -> None:
        edits = self.controller.session.edits
        edit = next((item for item in reversed(edits) if item.find_change(FiducialAdjustment)), None)
        adjusted = bool(edit and get_adjusted_fiducials([edit]))
        self._reset.setEnabled(adjusted)
        self._origin.setText(
            f"Adjusted by {format_edit_author(edit)}." if edit and adjusted else "Automatic measurements."
        )
        if not self._timer.isActive() and not self.controller.saving:
            self._show_points(self._saved_points)

    def _show_points(self, fiducial_points: FiducialPoints) -> None:
        self.view.fiducial_points = fiducial_points
        self.view.update()
        for index, point_s in enumerate(astuple(fiducial_points)):
            with QSignalBlocker(self.boxes[index]):
                self.boxes[index].setValue(round(1000 * (FIDUCIAL_POINTS[index][1] if point_s is None else point_s)))
            self.boxes[index].setEnabled(point_s is not None)
            self._visibility_boxes[index].setChecked(point_s is not None)
        rr_s = self.view.measurement.rr_s if self.view.measurement else None
        intervals_ms = compute_intervals(fiducial_points, rr_s)
        values = {
            "PR": intervals_ms.pr,
            "QRS": intervals_ms.qrs,
            "QT": intervals_ms.qt,
            "QTc, Fridericia": intervals_ms.qtc,
            "RR": rr_s and 1000 * rr_s,
        }
        self.table.show_rows([(name, format_measurement(value, "ms")) for name, value in values.items()])

    def _move_point(self, index: int, point_s: float) -> None:
        """Move one fiducial point, but never past its neighbors."""
        times_s = astuple(self.view.fiducial_points)
        before = [time_s for time_s in times_s[:index] if time_s is not None]
        after = [time_s for time_s in times_s[index + 1 :] if time_s is not None]
        point_s = min([max([point_s, EARLIEST_MS / 1000, *before]), LATEST_MS / 1000, *after])
        self._set_point(index, round(point_s, 3))

    def _set_point(self, index: int, time_s: float | None) -> None:
        times_s = list(astuple(self.view.fiducial_points))
        times_s[index] = time_s
        self._show_points(FiducialPoints(*times_s))

    def _on_field_edited(self) -> None:
        index = next(
            index for index, box in self.boxes.items() if self.sender() in (box, self._visibility_boxes[index])
        )
        if self._visibility_boxes[index].isChecked():
            self._move_point(index, self.boxes[index].value() / 1000)
        else:
            self._set_point(index, None)
        self._timer.start()

    def _save_points(self) -> None:
        self._timer.stop()
        if (fiducial_points := self.view.fiducial_points) != self._saved_points:
            self.controller.submit_edit(lambda: self.controller.session.set_fiducials(fiducial_points))


def _measure_median_beat(
    leads: list[Lead], original: Reading, format_time: Callable[[float], str]
) -> MedianMeasurement:
    times_s, rr_s = select_dominant_beats(original)
    median = compute_median_beat(leads[0], times_s)
    if median is None:
        return MedianMeasurement(None, FiducialPoints(), None, "There are too few clean, conducted beats for a median.")
    fiducial_points = delineate_dominant_beats(leads, original).fiducials
    return MedianMeasurement(
        median, fiducial_points, rr_s, f"Median of {format_beat_count(len(times_s))} from {format_time(times_s[0])}"
    )
