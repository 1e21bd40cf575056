"""Full disclosure: every beat, in rows like lines of text."""

import numpy as np
from PySide6.QtCore import QRectF, Qt
from PySide6.QtGui import QColor, QMouseEvent, QPainter, QPaintEvent, QPen, QPixmap, QResizeEvent, QWheelEvent
from PySide6.QtWidgets import QWidget

from ecgwin.core.array_types import FloatArray, IntArray
from ecgwin.core.formatting import BEAT_LETTERS
from ecgwin.core.labels import CONDUCTED_BEATS, Beat
from ecgwin.dsp.matching import find_nearest_indices
from ecgwin.dsp.time_ranges import compute_coverage_s
from ecgwin.ui import theme
from ecgwin.ui.widgets.basics import add_action, create_action_button, create_column, create_label, create_row
from ecgwin.ui.widgets.chart import CENTERED, LEFT
from ecgwin.ui.widgets.raster import Raster, connect_column_ranges
from ecgwin.ui.workspaces.review.controller import ReviewController
from ecgwin.ui.workspaces.review.controls import create_persistent_combo_box
from ecgwin.ui.workspaces.review.pane import Pane
from ecgwin.ui.workspaces.review.selection import BeatSelection

ROW_LENGTHS_S = {"15 s a row": 15, "30 s a row": 30, "1 min a row": 60, "2 min a row": 120}
ROW_HEIGHT, GUTTER = 40, 58
MAX_BEAT_LABELS = 400
BEAT_COLOR_RADIUS_S = 0.14


class FullDisclosureView(QWidget):
    def __init__(self, controller: ReviewController, selection: BeatSelection) -> None:
        super().__init__()
        self._controller, self._selection = controller, selection
        self.first_row, self.row_s = 0, 30
        self._cached_pixmap = QPixmap()
        self._cached_state: object = None
        self.setAccessibleName("Full-disclosure page")
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.setMinimumHeight(2 * ROW_HEIGHT)
        selection.changed.connect(self.update)
        controller.leads_changed.connect(self.update)
        selection.cursor_moved.connect(self.scroll_to_cursor)

    @property
    def row_count(self) -> int:
        return max(self.height() // ROW_HEIGHT, 1)

    @property
    def _plot_rect(self) -> QRectF:
        return QRectF(self.rect()).adjusted(GUTTER, 0, 0, 0)

    def set_row_length(self, row_s: int) -> None:
        self.row_s = row_s
        self.scroll_to(int(self._selection.cursor_s // row_s) - self.row_count // 2)

    def scroll_to(self, first_row: int) -> None:
        last_row = int(self._controller.snapshot.reading.duration_s // self.row_s)
        self.first_row = max(min(first_row, last_row - self.row_count + 1), 0)
        self.update()

    def scroll_pages(self, pages: int) -> None:
        self.scroll_to(self.first_row + pages * self.row_count)
        self._selection.move_cursor(self._selection.cursor_s + pages * self.row_count * self.row_s, 1)

    def scroll_to_cursor(self) -> None:
        cursor_row = int(self._selection.cursor_s // self.row_s)
        if not 0 <= cursor_row - self.first_row < self.row_count:
            self.scroll_to(cursor_row - self.row_count // 2)

    def resizeEvent(self, event: QResizeEvent) -> None:
        self.set_row_length(self.row_s)

    def wheelEvent(self, event: QWheelEvent) -> None:
        self.scroll_to(self.first_row - int(np.sign(event.angleDelta().y())))

    def mousePressEvent(self, event: QMouseEvent) -> None:
        row_fraction = max(event.position().x() - GUTTER, 0) / self._plot_rect.width()
        time_s = (self.first_row + event.position().y() * self.row_count // self.height() + row_fraction) * self.row_s
        if event.modifiers() & Qt.KeyboardModifier.ShiftModifier:
            self._selection.extend_segment(time_s)
        else:
            self._selection.move_cursor(time_s, 0.6)

    def paintEvent(self, event: QPaintEvent) -> None:
        colors, selection, pixel_ratio = theme.get_current(), self._selection, self.devicePixelRatioF()
        state = (
            self._controller.snapshot,
            self._controller.leads[0],
            self.first_row,
            self.row_s,
            self.size(),
            pixel_ratio,
            colors,
            selection.group,
        )
        if state != self._cached_state:
            self._cached_pixmap, self._cached_state = QPixmap(self.size() * pixel_ratio), state
            self._cached_pixmap.setDevicePixelRatio(pixel_ratio)
            self._cached_pixmap.fill(QColor(colors.paper))
            with QPainter(self._cached_pixmap) as painter:
                self._draw_page(painter, colors)
        with QPainter(self) as painter:
            painter.drawPixmap(0, 0, self._cached_pixmap)
            x, y = self._compute_positions(np.array([selection.cursor_s]))[0].tolist()
            painter.setPen(QPen(QColor(colors.accent), 1))
            painter.setBrush(theme.apply_alpha(colors.accent, 0.2))
            painter.drawRect(QRectF(x - 6, y, 12, self.height() / self.row_count - 1))

    def _compute_positions(self, time_s: FloatArray) -> FloatArray:
        """Return (n, 2) pixel positions: each time's x within its row, and the top of that row."""
        rows, row_fraction = np.divmod(time_s / self.row_s - self.first_row, 1)
        return np.column_stack([GUTTER + row_fraction * self._plot_rect.width(), rows * self.height() / self.row_count])

    def _draw_page(self, painter: QPainter, colors: theme.Theme) -> None:
        snapshot, rows, pitch = self._controller.snapshot, self.row_count, self.height() / self.row_count
        raster = Raster(self._plot_rect.size(), self.devicePixelRatioF())
        start_s, end_s = self.first_row * self.row_s, (self.first_row + rows) * self.row_s
        edges_s = np.linspace(start_s, end_s, rows * raster.columns + 1)
        low, high = _remove_baseline(
            *_compute_column_ranges(self._controller.leads[0].between(start_s, end_s), len(edges_s) - 1), edges_s
        )
        lead = self._controller.leads[0]
        fallback_amplitude = 1.0 if lead.calibrated else float(np.fmax.reduce(high - low, initial=1e-9))
        px_per_unit = 0.55 * pitch / (self._controller.get_beat_amplitude(lead) or fallback_amplitude)

        inside = snapshot.find_beat_rows(start_s, end_s)
        time_s, kind = snapshot.beats.time_s[inside], snapshot.beats.kind[inside]
        beat_indices = find_nearest_indices(time_s, edges_s[:-1], BEAT_COLOR_RADIUS_S)
        trace = raster.add_color(colors.trace)
        kind_color_indices = [
            trace if beat_type in CONDUCTED_BEATS else raster.add_color(colors.get_beat_color(beat_type))
            for beat_type in Beat
        ]
        color_indices = np.append(np.array(kind_color_indices)[kind], trace)[beat_indices]
        backgrounds = raster.add_color(theme.apply_alpha(colors.faint, 0.3)) * (
            compute_coverage_s(snapshot.holter.unreadable, edges_s) > 1e-6
        )
        backgrounds[self._find_selected_columns(edges_s, time_s, beat_indices)] = raster.add_color(
            theme.apply_alpha(colors.accent, 0.2)
        )

        for index, background in enumerate(backgrounds.reshape(rows, -1)):
            raster.fill_columns(index * pitch, (index + 1) * pitch - 1, background)
        painter.setFont(theme.get_font(10))
        painter.setPen(QColor(colors.muted))
        for index in range(rows):
            span, middle = slice(index * raster.columns, (index + 1) * raster.columns), (index + 0.65) * pitch
            raster.fill_columns(
                middle - high[span] * px_per_unit, middle - low[span] * px_per_unit, color_indices[span]
            )
            if (row_start_s := start_s + index * self.row_s) < snapshot.reading.duration_s:
                painter.drawText(QRectF(4, middle, 0, 0), LEFT, self._controller.format_time(row_start_s))
        raster.draw_image(painter, self._plot_rect.topLeft())
        self._draw_letters(painter, time_s, kind, colors)

    def _find_selected_columns(self, edges_s: FloatArray, time_s: FloatArray, beat_indices: IntArray) -> IntArray:
        if segment := self._selection.segment:
            return np.flatnonzero((edges_s[1:] >= min(segment)) & (edges_s[:-1] <= max(segment)))
        selected_s = self._selection.group.time_s if self._selection.group else np.empty(0)
        return np.flatnonzero(np.append(find_nearest_indices(selected_s, time_s, 0) >= 0, False)[beat_indices])

    def _draw_letters(self, painter: QPainter, time_s: FloatArray, kind: IntArray, colors: theme.Theme) -> None:
        """Draw the letters of non-conducted beat types, rarest first, up to `MAX_BEAT_LABELS`."""
        painter.setFont(theme.get_font(9, bold=True))
        counts, remaining_count = np.bincount(kind, minlength=len(Beat)), MAX_BEAT_LABELS
        for beat_type in sorted(set(Beat) - set(CONDUCTED_BEATS), key=lambda beat_type: counts[beat_type]):
            if (remaining_count := remaining_count - int(counts[beat_type])) >= 0:
                painter.setPen(QColor(colors.get_beat_color(beat_type)))
                for x, y in self._compute_positions(time_s[kind == beat_type]).tolist():
                    painter.drawText(QRectF(x + 7, y + 7, 0, 0), CENTERED, BEAT_LETTERS[beat_type])


class FullDisclosurePane(Pane):
    def __init__(self, controller: ReviewController, selection: BeatSelection) -> None:
        super().__init__(controller, selection)
        self.page = page = FullDisclosureView(controller, selection)
        length = create_persistent_combo_box(controller.context, "Row length", ROW_LENGTHS_S, 30, page.set_row_length)
        page.set_row_length(length.currentData())
        previous_action = add_action(page, "Previous page", "PgUp", lambda: page.scroll_pages(-1), icon="previous")
        next_action = add_action(page, "Next page", "PgDown", lambda: page.scroll_pages(1), icon="next")
        for action in (previous_action, next_action):
            action.setShortcutContext(Qt.ShortcutContext.WidgetShortcut)
        hint = create_label(
            "The strip's top lead, baseline-corrected and scaled to fit. Click a beat to select it.", "muted"
        )
        bar = create_row(
            hint,
            None,
            length,
            create_action_button(previous_action, icon_only=True),
            create_action_button(next_action, icon_only=True),
        )
        layout = create_column(bar, spacing=4)
        layout.addWidget(page, 1)
        self.setLayout(layout)
        self.setFocusProxy(page)

    def refresh_view(self) -> None:
        self.page.update()


def _compute_column_ranges(samples: FloatArray, columns: int) -> tuple[FloatArray, FloatArray]:
    """Return the lowest and highest sample in each column, so that no spike is lost."""
    starts = np.arange(columns) * len(samples) // columns
    return connect_column_ranges(np.fmin.reduceat(samples, starts), np.fmax.reduceat(samples, starts))


def _remove_baseline(low: FloatArray, high: FloatArray, edges_s: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Subtract a baseline through each second's median, so that wander cannot make rows overlap."""
    size = max(int(1 / (edges_s[1] - edges_s[0])), 1)
    seconds = (low + high)[: len(low) // size * size].reshape(-1, size) / 2
    levels = np.sort(seconds, axis=1)[np.arange(len(seconds)), np.isfinite(seconds).sum(axis=1) // 2]
    known = np.flatnonzero(np.isfinite(levels))
    baseline = np.interp(np.arange(len(low)), (known + 0.5) * size, levels[known]) if len(known) else 0
    return low - baseline, high - baseline
