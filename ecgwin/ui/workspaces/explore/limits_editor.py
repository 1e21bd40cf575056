"""Editor for the J point and T-wave end on a recording's median beats."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
from PySide6.QtCore import Qt, QTimer, Signal
from PySide6.QtGui import QMouseEvent, QPainter, QShowEvent
from PySide6.QtWidgets import QSpinBox, QWidget

from ecgwin.core.array_types import FloatArray
from ecgwin.core.errors import EcgError
from ecgwin.core.progress import Progress
from ecgwin.explore.segments import DelineatedBeats, SegmentLimits, SegmentOptions, delineate_source
from ecgwin.explore.sources import Source
from ecgwin.ui import theme
from ecgwin.ui.context import AppContext
from ecgwin.ui.tasks import TaskQueue
from ecgwin.ui.widgets.basics import GAP, create_button, create_column, create_label, create_row
from ecgwin.ui.widgets.plot import Plot, SeriesStyle
from ecgwin.ui.workspaces.explore.controls import create_compact_combo, create_spin_box, replace_items

DISPLAY_OFFSETS_MS = np.arange(-250.0, 801.0, 2)
MAX_LEADS = 12
DEFAULT_SEGMENT_LIMITS = SegmentLimits(0.05, 0.35)
MIN_SEGMENT_MS = 20
DEBOUNCE_MS = 400
HIT_RADIUS_PX = 8


class ManualLimits:
    """Manual ST-T limits, stored under a signal digest that identifies no patient."""

    def __init__(self, context: AppContext) -> None:
        self._repository = context.store.segment_limits
        stored = self._repository.load_limits()
        self._saved = {key: SegmentLimits(*times_s, is_manual=True) for key, times_s in stored.items()}

    def get_limits(self, sources: Sequence[Source]) -> Mapping[str, SegmentLimits]:
        """Return the stored limits of `sources`, keyed by origin."""
        keys = {source.origin: self._compute_key(source) for source in sources} if self._saved else {}
        return {origin: limits for origin, key in keys.items() if (limits := self._saved.get(key))}

    def set_limits(self, source: Source, limits: SegmentLimits | None) -> None:
        key = self._compute_key(source)
        if limits:
            self._repository.save_limits(key, limits.j_s, limits.t_end_s)
            self._saved[key] = limits
        else:
            self._repository.delete_limits(key)
            self._saved.pop(key, None)

    @staticmethod
    def _compute_key(source: Source) -> str:
        signal = source.lead.between(0, 10).tobytes() + str(len(source.lead.samples)).encode()
        return hashlib.sha256(signal).hexdigest()[:24]


class LimitsPlot(Plot):
    """Draws a labeled line at each field's value. Releasing a dragged line sets its field."""

    def __init__(self, fields: Mapping[str, QSpinBox]) -> None:
        super().__init__()
        self._fields = fields
        self._dragged: QSpinBox | None = None
        self._dragged_ms = 0.0
        self.setMouseTracking(True)

    def draw_data(self, painter: QPainter, colors: theme.Theme) -> None:
        super().draw_data(painter, colors)
        for name, field in self._fields.items():
            time_ms, color = (
                (self._dragged_ms, colors.accent) if field is self._dragged else (field.value(), colors.text)
            )
            self.draw_vertical_line(painter, time_ms, color, 2, name)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self._dragged = self._find_field(event)
        self._dragged_ms = self._dragged.value() if self._dragged else 0

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        is_on_line = self._dragged or self._find_field(event)
        self.setCursor(Qt.CursorShape.SizeHorCursor if is_on_line else Qt.CursorShape.ArrowCursor)
        if self._dragged:
            self._dragged_ms = self.map_to_values(event.position())[0]
            self.update()

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        field, self._dragged = self._dragged, None
        if field:
            field.setValue(round(self._dragged_ms))
            self.update()

    def _find_field(self, event: QMouseEvent) -> QSpinBox | None:
        fields = list(self._fields.values())
        distances = abs(self.map_to_pixels([field.value() for field in fields], [0])[:, 0] - event.position().x())
        return fields[distances.argmin()] if self.items and distances.min() <= HIT_RADIUS_PX else None


class LimitsEditor(QWidget):
    adjusted = Signal(object, object)
    """A source's `DelineatedBeats`, and its manual `SegmentLimits` or None."""

    def __init__(self, context: AppContext) -> None:
        super().__init__()
        self.manual_limits = ManualLimits(context)
        self.state = create_label(role="muted")
        self.recordings = create_compact_combo("The recording whose limits are shown")
        self.fields = [
            create_spin_box("The J point, from the QRS peak", -50, 300, suffix=" ms"),
            create_spin_box("The end of T, from the QRS peak", 0, 900, suffix=" ms"),
        ]
        self.plot = LimitsPlot(dict(zip(("J point", "End of T"), self.fields, strict=True)))
        self.reset_button = create_button(
            "Use automatic limits", lambda: self._save_limits(None), tooltip="Discard the manual limits"
        )
        self._sources: list[Source] = []
        self._options = SegmentOptions()
        self._waves: DelineatedBeats | None = None
        self._runner = TaskQueue(context.tasks, self)
        self._debounce_timer = QTimer(self, singleShot=True, interval=DEBOUNCE_MS)
        j, t_end = self.fields
        tools = create_row(
            self.recordings, create_label("J point"), j, create_label("End of T"), t_end, self.reset_button
        )
        self.setLayout(create_column(tools, self.state, self.plot, margin=GAP))
        self.recordings.currentIndexChanged.connect(self.update_view)
        self._debounce_timer.timeout.connect(self._save_fields)
        for field in self.fields:
            field.valueChanged.connect(self._on_field_changed)

    def set_sources(self, sources: Sequence[Source], options: SegmentOptions) -> None:
        self._sources, self._options = list(sources), options
        replace_items(self.recordings, [source.name for source in sources])

    def select_source(self, source: Source) -> None:
        if source in self._sources:
            self.recordings.setCurrentIndex(self._sources.index(source))

    def showEvent(self, event: QShowEvent) -> None:
        self.update_view()

    def update_view(self) -> None:
        if self._debounce_timer.isActive():
            self._save_fields()
        if not (self._sources and self.isVisible()):
            return
        source, options = self._sources[self.recordings.currentIndex()], self._options

        def run_task(progress: Progress) -> tuple[DelineatedBeats, FloatArray] | EcgError:
            try:
                waves = delineate_source(source, options, progress)
            except EcgError as error:
                return error
            return waves, replace(waves, leads=waves.leads[:MAX_LEADS]).compute_median_beats(DISPLAY_OFFSETS_MS / 1000)

        self._runner.run(run_task, self._draw_beats)

    def _draw_beats(self, result: tuple[DelineatedBeats, FloatArray] | EcgError) -> None:
        self._waves = None
        for control in (*self.fields, self.reset_button):
            control.setEnabled(not isinstance(result, EcgError))
        if isinstance(result, EcgError):
            self.plot.show_message(f"This recording has no ST-T segments: {result}.")
            self.state.clear()
            return
        waves, medians = result
        unit = "mV" if waves.leads[0].calibrated else "Uncalibrated"
        self.plot.reset_plot("Median beat of each lead", "From the QRS peak, ms", unit)
        styles = [SeriesStyle.from_index(lead.name, index) for index, lead in enumerate(waves.leads[:MAX_LEADS])]
        self.plot.set_legend(styles)
        for style, median in zip(styles, medians, strict=True):
            self.plot.add_curve(DISPLAY_OFFSETS_MS, median, style, 1.4)
        self._waves = waves
        self._show_limits(waves)

    def _show_limits(self, waves: DelineatedBeats) -> None:
        manual_limits = self.manual_limits.get_limits([waves.source]).get(waves.source.origin)
        limits = manual_limits or waves.detected_limits or DEFAULT_SEGMENT_LIMITS
        for field, time_s in zip(self.fields, (limits.j_s, limits.t_end_s), strict=True):
            field.blockSignals(True)
            field.setValue(round(1000 * time_s))
            field.blockSignals(False)
        self.plot.update()
        self.reset_button.setEnabled(bool(manual_limits))
        if manual_limits or waves.detected_limits:
            origin = (
                "Set manually."
                if manual_limits
                else "As adjusted in Review."
                if limits.is_manual
                else "Found automatically."
            )
        else:
            origin = "Not found, so the recording is left out until you set them."
        self.state.setText(f"{origin} Drag a line, or type a time.")

    def _on_field_changed(self) -> None:
        j, t_end = self.fields
        t_end.setValue(max(t_end.value(), j.value() + MIN_SEGMENT_MS))
        self.plot.update()
        self._debounce_timer.start()

    def _save_fields(self) -> None:
        j, t_end = self.fields
        self._save_limits(SegmentLimits(j.value() / 1000, t_end.value() / 1000, is_manual=True))

    def _save_limits(self, limits: SegmentLimits | None) -> None:
        self._debounce_timer.stop()
        if waves := self._waves:
            self.manual_limits.set_limits(waves.source, limits)
            self._show_limits(waves)
            self.adjusted.emit(waves, limits)
