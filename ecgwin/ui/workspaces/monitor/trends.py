"""The stay's trends, as a chart and as a table."""

import math
import time
from datetime import datetime
from functools import partial

import numpy as np
from PySide6.QtCore import QRectF, Signal
from PySide6.QtGui import QMouseEvent, QPainter, QPaintEvent
from PySide6.QtWidgets import QComboBox, QHeaderView, QMenu, QToolTip, QTreeWidgetItem, QWidget

from ecgwin.analysis.alarms.limits import DEFAULT_LIMITS
from ecgwin.core.formatting import RHYTHM_NAMES, format_duration
from ecgwin.core.labels import Rhythm
from ecgwin.core.recording import Note
from ecgwin.core.trend import CRITICAL_RHYTHMS, TREND_STEP_S, Trend
from ecgwin.monitoring.measurements import format_st_level
from ecgwin.monitoring.stay import Stay
from ecgwin.ui import theme
from ecgwin.ui.context import AppContext
from ecgwin.ui.widgets import basics
from ecgwin.ui.widgets.basics import Card, add_action, add_option, create_label, create_menu_button, create_row
from ecgwin.ui.widgets.dialogs import FormDialog
from ecgwin.ui.widgets.text import CENTER, draw_text
from ecgwin.ui.widgets.trend_plot import PARAMETERS, TrendPlot, get_parameter_columns

WHOLE_STAY = -1
SPANS_S = (600, 3600, 8 * 3600, 12 * 3600, 24 * 3600, 72 * 3600, WHOLE_STAY)
TABLE_STEPS_S = (60, 300, 900, 3600, 4 * 3600)
TABLE_HEADINGS = ("Time", "Rate", "Lowest", "Highest", "Rhythm", "PVCs", "APCs", "PR", "QRS", "QTc", "ST")
MAX_TABLE_ROWS = 500
_MARKER_HOVER_PX = 6


def format_trend_row(trend: Trend, index: int) -> list[str]:
    """Return the cells under `TABLE_HEADINGS`."""
    timestamp_s, *values, st_mv = (column[index] for column in trend.get_columns())
    mean, low, high, pvcs, apcs, _, *intervals = ("–" if math.isnan(value) else f"{value:.0f}" for value in values)
    rhythm = Rhythm(int(trend.rhythm[index]))
    rhythm_text = "No signal" if rhythm == Rhythm.UNKNOWN else RHYTHM_NAMES[rhythm]
    st_text = "–" if math.isnan(st_mv) else format_st_level(st_mv)
    time_text = f"{datetime.fromtimestamp(timestamp_s):%a %d %H:%M}"
    return [time_text, mean, low, high, rhythm_text, pvcs, apcs, *intervals, st_text]


def find_key_time_s(trend: Trend, start_s: float, end_s: float) -> float | None:
    """Return the time to open for a range: that of its critical rhythm, or else of its most extreme rate."""
    rows = trend[(start_s <= trend.timestamp_s) & (trend.timestamp_s < end_s)]
    if not len(rows):
        return None
    mean_bpm = rows.aggregate_rows(start_s, end_s - start_s).mean_bpm[0]
    deviation_bpm = np.nan_to_num(np.fmax(rows.max_bpm - mean_bpm, mean_bpm - rows.min_bpm))
    is_critical = np.isin(rows.rhythm, CRITICAL_RHYTHMS)
    index = is_critical.argmax() if is_critical.any() else deviation_bpm.argmax()
    return float(rows.timestamp_s[index]) + TREND_STEP_S / 2


class TrendChart(QWidget):
    time_selected = Signal(float)
    """Emitted with a POSIX time."""
    summary_changed = Signal(str)

    def __init__(self, span_s: int) -> None:
        super().__init__()
        self.span_s, self.parameter = span_s, "HR"
        self.trend: Trend | None = None
        self._markers: list[Note] = []
        self._limits, self._start_s, self._shown_span_s = DEFAULT_LIMITS, 0.0, 1.0
        self._rendered_key: object = None
        self.setMouseTracking(True)
        self.setAccessibleName("Trends")

    @property
    def plot(self) -> TrendPlot | None:
        if self.trend is None:
            return None
        size, times_s = (self.width(), self.height()), [marker.time_s for marker in self._markers]
        return TrendPlot(self.trend, self._start_s, self._shown_span_s, *size, self._limits, times_s, self.parameter)

    def show_stay(self, stay: Stay) -> None:
        key = (stay, stay.trend.row_count, len(stay.markers), stay.limits, self.span_s, self.parameter)
        if key == self._rendered_key:
            return
        self._rendered_key, self._markers, self._limits, self.trend = key, stay.markers, stay.limits, None
        summary = ""
        if stay.trend.row_count:
            first_s, last_s = stay.trend.get_time_range_s()
            end_s = max(last_s + TREND_STEP_S, time.time())
            self._shown_span_s = max(end_s - first_s, SPANS_S[0]) if self.span_s == WHOLE_STAY else self.span_s
            # Steps start with a row, so that none is left empty by rounding.
            self._start_s = (
                last_s - TREND_STEP_S * ((last_s - max(end_s - self._shown_span_s, first_s) + 1) // TREND_STEP_S) - 0.5
            )
            self.trend = stay.trend.get_trend(self._start_s)
            minimum, mean, maximum = get_parameter_columns(self.trend, self.parameter)
            if np.isfinite(mean).any():
                unit, digits = {"HR": ("/min", 0), "ST": ("mV", 2)}.get(self.parameter, ("ms", 0))
                summary = f"{np.nanmin(minimum):z.{digits}f} to {np.nanmax(maximum):z.{digits}f} {unit}"
        self.summary_changed.emit(summary)
        self.update()

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        lines = []
        if plot := self.plot:
            start_s, x = self._find_step_start_s(plot, event), event.position().x()
            step = plot.trend[(start_s <= plot.trend.timestamp_s) & (plot.trend.timestamp_s < start_s + plot.step_s)]
            if len(step):
                cells = format_trend_row(step.aggregate_rows(start_s, plot.step_s), 0)
                lines = [f"{cells[0]}  {cells[4]}", f"Rate {cells[1]} /min ({cells[2]} to {cells[3]})"]
                lines.append(
                    ", ".join(f"{name} {cell}" for name, cell in zip(TABLE_HEADINGS[5:], cells[5:], strict=True))
                )
            first_s, last_s = (plot.map_x_to_time(x + offset) for offset in (-_MARKER_HOVER_PX, _MARKER_HOVER_PX))
            lines += [f"Event: {marker.text}" for marker in self._markers if first_s <= marker.time_s <= last_s]
        QToolTip.showText(event.globalPosition().toPoint(), basics.escape_tooltip("\n".join(lines)), self)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if plot := self.plot:
            start_s = self._find_step_start_s(plot, event)
            if time_s := find_key_time_s(plot.trend, start_s, start_s + plot.step_s):
                self.time_selected.emit(time_s)

    def paintEvent(self, event: QPaintEvent) -> None:
        colors = theme.get_current()
        with QPainter(self) as painter:
            if plot := self.plot:
                plot.draw(painter, colors)
            else:
                hint = "Rate, ectopy and rhythm are drawn here as monitoring continues."
                draw_text(painter, QRectF(self.rect()), hint, colors.muted, align=CENTER)

    def _find_step_start_s(self, plot: TrendPlot, event: QMouseEvent) -> float:
        return plot.start_s + (plot.map_x_to_time(event.position().x()) - plot.start_s) // plot.step_s * plot.step_s


class TrendTable(FormDialog):
    """A snapshot of the trend, newest first. `selected_time_s` is set if the user opens a row."""

    def __init__(self, trend: Trend, title: str, parent: QWidget) -> None:
        step, table = (
            basics.set_accessible_name(QComboBox(), "Interval"),
            basics.create_table("Trend table", TABLE_HEADINGS),
        )
        hint = create_label("Intervals are in ms and ST in mV. Double-click a row to see its ECG.", "muted")
        super().__init__(parent, title, create_row(create_label("Interval"), step, None, hint), table)
        self.step, self.table, self._trend = step, table, trend
        self.selected_time_s: float | None = None
        for step_s in TABLE_STEPS_S:
            step.addItem(format_duration(step_s), step_s)
        step.currentIndexChanged.connect(self._populate_table)
        table.itemActivated.connect(self._open_row)
        table.header().setSectionResizeMode(QHeaderView.ResizeMode.ResizeToContents)
        self.resize(860, 520)
        self._populate_table()

    def _populate_table(self) -> None:
        self._steps = self._trend.aggregate_rows(-time.localtime().tm_gmtoff, self.step.currentData())[::-1]
        self.table.clear()
        indices = range(min(len(self._steps), MAX_TABLE_ROWS))
        self.table.addTopLevelItems([QTreeWidgetItem(format_trend_row(self._steps, index)) for index in indices])

    def _open_row(self, item: QTreeWidgetItem) -> None:
        start_s = self._steps.timestamp_s[self.table.indexOfTopLevelItem(item)]
        self.selected_time_s = find_key_time_s(self._trend, start_s, start_s + self.step.currentData())
        self.accept()


class TrendCard(Card):
    def __init__(self, context: AppContext) -> None:
        super().__init__("Trends")
        self._context, self._name = context, ""
        self._stay: Stay | None = None
        span_s = context.settings.trend_span_s.get()
        self.chart = TrendChart(span_s if span_s in SPANS_S else SPANS_S[0])
        self._parameter = create_menu_button(self._list_parameters, "The measurement to plot", "small")
        self._span = create_menu_button(self._list_spans, "How far back the trends go", "small")
        self.table_action = add_action(self, "Trend table", "T", self._show_table)
        self.table_action.setIconText("Table")
        summary = create_label(role="muted")
        summary.setMinimumWidth(1)
        self.chart.summary_changed.connect(summary.setText)
        self.header.insertWidget(1, summary)
        for button in (self._parameter, self._span, basics.create_action_button(self.table_action, "small")):
            self.header.addWidget(button)
        self.body.addWidget(self.chart)
        self.set_parameter("HR")
        self._span.setText(_format_span(self.chart.span_s))

    def show_stay(self, stay: Stay, patient_name: str) -> None:
        self._stay, self._name = stay, patient_name
        self.chart.show_stay(stay)
        self.table_action.setEnabled(stay.trend.row_count > 0)

    def set_span(self, span_s: int) -> None:
        self.chart.span_s = span_s
        self._span.setText(_format_span(span_s))
        self._context.settings.trend_span_s.set(span_s)

    def set_parameter(self, parameter: str) -> None:
        self.chart.parameter = parameter
        self._parameter.setText(PARAMETERS[parameter])

    def _show_table(self) -> None:
        if stay := self._stay:
            dialog = TrendTable(stay.trend.get_trend(), f"Trends of {self._name}", self)
            if dialog.run_modal() and dialog.selected_time_s and stay is self._stay:
                self.chart.time_selected.emit(dialog.selected_time_s)

    def _list_spans(self, menu: QMenu) -> None:
        for span_s in SPANS_S:
            add_option(menu, _format_span(span_s), span_s == self.chart.span_s, partial(self.set_span, span_s))

    def _list_parameters(self, menu: QMenu) -> None:
        for parameter, name in PARAMETERS.items():
            add_option(menu, name, parameter == self.chart.parameter, partial(self.set_parameter, parameter))


def _format_span(span_s: int) -> str:
    return "Whole stay" if span_s == WHOLE_STAY else format_duration(span_s)
