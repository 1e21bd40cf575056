"""The RR histogram and the Poincaré plot, in which beats are selected by their RR intervals."""

import numpy as np
from PySide6.QtCore import QPointF, QRectF, QSignalBlocker, Qt, Signal
from PySide6.QtGui import QColor, QImage, QMouseEvent, QPainter, QPen, QPolygonF

from ecgwin.core.array_types import FloatArray, Mask
from ecgwin.core.formatting import BEAT_LETTERS
from ecgwin.core.labels import Beat
from ecgwin.review.rr_distribution import BIN_MS, MAX_RR_MS, RrDistribution
from ecgwin.review.templates import sample_evenly
from ecgwin.review.waveforms import AFTER_S, BEFORE_S, extract_waveforms
from ecgwin.ui import theme
from ecgwin.ui.tasks import TaskQueue
from ecgwin.ui.widgets.basics import create_column, create_label, create_row
from ecgwin.ui.widgets.chart import Chart, compute_log_ticks
from ecgwin.ui.workspaces.review.controller import ReviewController
from ecgwin.ui.workspaces.review.controls import create_beat_type_combo_box, create_milliseconds_field
from ecgwin.ui.workspaces.review.pane import Pane
from ecgwin.ui.workspaces.review.selection import BeatGroup, BeatSelection
from ecgwin.ui.workspaces.review.waveform_cards import compute_common_amplitude, draw_superimposed

NO_INTERVALS = "No readable intervals."


class RrHistogram(Chart):
    """Counts use a log scale, so that a few outliers stay visible beside a day's normal intervals."""

    range_selected = Signal(int, int)

    def __init__(self) -> None:
        super().__init__("RR before the beat, ms; longer ones are in the last bar")
        self.intervals: RrDistribution | None = None
        self.range_ms: tuple[int, int] | None = None
        self.setCursor(Qt.CursorShape.CrossCursor)
        self.setToolTip("Drag across a range to select the beats that end those intervals.")

    def show_intervals(self, intervals: RrDistribution) -> None:
        self.intervals, self.placeholder_text = intervals, "" if len(intervals.time_s) else NO_INTERVALS
        self.x_range = (0, intervals.max_rr_ms)
        self.y_range = (-0.3, np.log10(max(int(intervals.histogram.max()), 10)) + 0.15)
        self.update()

    def compute_y_ticks(self) -> dict[float, str]:
        return compute_log_ticks(self.y_range[1])

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self._pressed_ms = self.map_to_values(event.position())[0]
        self.mouseMoveEvent(event)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        low, high = sorted((self._pressed_ms, self.map_to_values(event.position())[0]))
        to_edge = high >= self.x_range[1] - BIN_MS
        first_ms = int(min(low, self.x_range[1] - BIN_MS) // BIN_MS) * BIN_MS
        self.range_ms = first_ms, MAX_RR_MS if to_edge else int(high // BIN_MS + 1) * BIN_MS
        self.update()

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        if self.range_ms:
            self.range_selected.emit(*self.range_ms)

    def draw_data(self, painter: QPainter, colors: theme.Theme) -> None:
        assert self.intervals
        counts = self.intervals.histogram
        steps_ms = np.repeat(np.arange(counts.shape[1] + 1) * BIN_MS, 2)
        painter.setFont(theme.get_font(11, bold=True))
        present_kinds = [kind for kind in np.argsort(-counts.sum(axis=1)).tolist() if counts[kind].any()]
        for rank, kind in enumerate(present_kinds):
            heights = np.repeat(np.log10(counts[kind].clip(0.1)), 2)
            painter.setPen(QPen(QColor(colors.get_beat_color(kind)), 0))
            painter.setBrush(theme.apply_alpha(colors.get_beat_color(kind), 0.35))
            painter.drawPolygon(self.map_to_polygon(steps_ms, [-1, *heights, -1]))
            legend = QPointF(self.plot_rect.left() + 4, self.plot_rect.top() + 13 * (rank + 1))
            painter.drawText(legend, f"{BEAT_LETTERS[Beat(kind)]} {counts[kind].sum():,}")
        if self.range_ms:
            (left, top), (right, bottom) = self.map_to_pixels(list(self.range_ms), list(self.y_range[::-1])).tolist()
            painter.setPen(QPen(QColor(colors.accent), 1))
            painter.setBrush(theme.apply_alpha(colors.accent, 0.2))
            painter.drawRect(QRectF(QPointF(left, top), QPointF(right, bottom)))


class PoincarePlot(Chart):
    lasso_finished = Signal()

    def __init__(self) -> None:
        super().__init__("Poincaré: RR after by RR before, ms")
        self.intervals: RrDistribution | None = None
        self.lasso_ms: list[tuple[float, float]] = []
        self.setCursor(Qt.CursorShape.CrossCursor)
        self.setToolTip("Draw around some points to select their beats. Colors are those of the histogram.")

    def show_intervals(self, intervals: RrDistribution) -> None:
        self.intervals, self.placeholder_text = intervals, "" if intervals.density.any() else NO_INTERVALS
        self.x_range = self.y_range = (0, intervals.max_rr_ms)
        self.update()

    def compute_lasso_mask(self, size: int) -> Mask:
        image = QImage(size, size, QImage.Format.Format_RGB32)
        image.fill(0)
        with QPainter(image) as painter:
            painter.setPen(Qt.PenStyle.NoPen)
            painter.setBrush(Qt.GlobalColor.white)
            outline = QPolygonF([QPointF(x / BIN_MS, y / BIN_MS) for x, y in self.lasso_ms])
            painter.drawPolygon(outline, Qt.FillRule.WindingFill)
        return np.frombuffer(image.constBits(), np.uint32).reshape(size, size) & 0xFF > 0

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self.lasso_ms = [self.map_to_values(event.position())]

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        self.lasso_ms.append(self.map_to_values(event.position()))
        self.update()

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        self.lasso_finished.emit()

    def draw_data(self, painter: QPainter, colors: theme.Theme) -> None:
        assert self.intervals
        density = self.intervals.density
        beat_colors = np.array([QColor(colors.get_beat_color(kind)).rgb() & 0xFFFFFF for kind in Beat], np.uint32)
        alpha = (170 + 85 * np.log1p(density) / np.log1p(density.max())) * (density > 0)
        pixels = (beat_colors[self.intervals.dominant_kind] | alpha.astype(np.uint32) << 24)[::-1]
        # Scaling down would drop cells, so each one is drawn as the block of pixels that it falls on.
        width, height = (round(side * self.devicePixelRatioF()) for side in self.plot_rect.size().toTuple())
        for axis, count in enumerate((max(height // 2, 1), max(width // 2, 1))):
            pixels = np.maximum.reduceat(pixels, np.arange(count) * len(density) // count, axis=axis)
        pixels = np.ascontiguousarray(pixels)
        painter.drawImage(
            self.plot_rect, QImage(pixels.data, pixels.shape[1], len(pixels), QImage.Format.Format_ARGB32)
        )
        if len(self.lasso_ms) > 1:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setPen(QPen(QColor(colors.accent), 1))
            painter.setBrush(theme.apply_alpha(colors.accent, 0.15))
            painter.drawPolygon(self.map_to_polygon(*np.array(self.lasso_ms).T), Qt.FillRule.WindingFill)


class SelectedBeatsChart(Chart):
    def __init__(self) -> None:
        super().__init__("Selected beats, ms")
        self.x_range = (-BEFORE_S * 1000, AFTER_S * 1000)
        self.show_waveforms(np.empty((0, 0)))

    def show_waveforms(self, waveforms: FloatArray) -> None:
        self._waveforms = waveforms
        self.placeholder_text = "" if len(waveforms) else "Drag on either chart to see those beats here."
        self.update()

    def compute_y_ticks(self) -> dict[float, str]:
        return {}

    def draw_data(self, painter: QPainter, colors: theme.Theme) -> None:
        draw_superimposed(
            painter, self.plot_rect, self._waveforms, compute_common_amplitude([self._waveforms]), colors.accent
        )


class RrPane(Pane):
    def __init__(self, controller: ReviewController, selection: BeatSelection) -> None:
        super().__init__(controller, selection)
        self.histogram, self.poincare, self._waveform_chart = (RrHistogram(), PoincarePlot(), SelectedBeatsChart())
        self._waveform_runner = TaskQueue(controller.context.tasks, self)
        self._kinds = create_beat_type_combo_box(self.refresh_view)
        self.from_ms = create_milliseconds_field("Start of the range to select", 0, MAX_RR_MS, BIN_MS)
        self.to_ms = create_milliseconds_field("End of the range to select", 0, MAX_RR_MS, BIN_MS)
        bar = create_row(
            create_label("Select intervals from", "muted"), self.from_ms, create_label("to", "muted"), self.to_ms, None
        )
        bar.addWidget(self._kinds)
        charts = create_row()
        for chart, width_factor in ((self.histogram, 5), (self.poincare, 3), (self._waveform_chart, 2)):
            charts.addWidget(chart, width_factor)
        layout = create_column(bar, spacing=4)
        layout.addLayout(charts, 1)
        self.setLayout(layout)
        for box in (self.from_ms, self.to_ms):
            box.valueChanged.connect(self._select_entered_range)
            # Return releases the focus, because a focused field would consume the label shortcuts.
            box.lineEdit().returnPressed.connect(self._on_return_pressed)
        self.histogram.range_selected.connect(self.select_range)
        self.poincare.lasso_finished.connect(self._select_lasso)
        selection.changed.connect(self._on_selection_changed)

    def refresh_view(self) -> None:
        analysis, code = self.controller.snapshot.reading, self._kinds.currentData()
        self.runner.run(
            lambda _: RrDistribution.from_reading(analysis, None if code < 0 else Beat(code)), self._show_intervals
        )

    def select_range(self, from_ms: int, to_ms: int) -> None:
        for box, value in ((self.from_ms, from_ms), (self.to_ms, to_ms)):
            with QSignalBlocker(box):
                box.setValue(value)
        self._select_entered_range()

    def _on_return_pressed(self) -> None:
        self._select_entered_range()
        self.setFocus()

    def _show_intervals(self, intervals: RrDistribution) -> None:
        self.histogram.show_intervals(intervals)
        self.poincare.show_intervals(intervals)

    def _select_entered_range(self) -> None:
        if intervals := self.histogram.intervals:
            from_ms, to_ms = (box.value() // BIN_MS * BIN_MS for box in (self.from_ms, self.to_ms))
            self.histogram.range_ms = (from_ms, to_ms)
            name = f"that end an RR of {from_ms} " + ("ms or more" if to_ms == MAX_RR_MS else f"to {to_ms} ms")
            self._select_group(BeatGroup(self.histogram, name, intervals.select_in_range(from_ms, to_ms)))

    def _select_lasso(self) -> None:
        if intervals := self.poincare.intervals:
            cells = self.poincare.compute_lasso_mask(len(intervals.density))
            self._select_group(BeatGroup(self.poincare, "in the lasso", intervals.select_in_cells(cells)))

    def _select_group(self, group: BeatGroup) -> None:
        self.selection.select_group(group)
        lead, examples_s = self.controller.snapshot.lead, sample_evenly(group.time_s)
        self._waveform_runner.run(lambda _: extract_waveforms(lead, examples_s), self._waveform_chart.show_waveforms)

    def _on_selection_changed(self) -> None:
        source = self.selection.group.source if self.selection.group else None
        if source is not self.histogram:
            self.histogram.range_ms = None
        if source is not self.poincare:
            self.poincare.lasso_ms = []
        if source not in (self.histogram, self.poincare):
            self._waveform_chart.show_waveforms(np.empty((0, 0)))
        self.update()
