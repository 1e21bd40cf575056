"""The list of events, stepped through by keyboard."""

from collections.abc import Sequence

from PySide6.QtCore import QAbstractTableModel, QModelIndex, QPersistentModelIndex, QRectF, QSignalBlocker, Qt
from PySide6.QtGui import QPainter
from PySide6.QtWidgets import (
    QAbstractItemView,
    QComboBox,
    QDoubleSpinBox,
    QHeaderView,
    QStyle,
    QStyledItemDelegate,
    QStyleOptionViewItem,
    QTableView,
    QWidget,
)

from ecgwin.core.labels import AV_BLOCK_RHYTHMS, AlarmKind, Rhythm
from ecgwin.review.alarms import lacks_episode
from ecgwin.review.events import Event, EventTable, EventType
from ecgwin.review.session import PAUSE_THRESHOLD_RANGE_S
from ecgwin.ui import theme
from ecgwin.ui.widgets import text
from ecgwin.ui.widgets.basics import create_column, create_label, escape_tooltip
from ecgwin.ui.workspaces.review.controller import ReviewController
from ecgwin.ui.workspaces.review.controls import create_combo_box
from ecgwin.ui.workspaces.review.event_text import format_event_detail, format_event_title
from ecgwin.ui.workspaces.review.selection import BeatSelection

CATEGORIES = {
    "Highlights": (),
    "Symptoms": (EventType.SYMPTOM,),
    "Fastest, slowest, longest RR": (EventType.FASTEST, EventType.SLOWEST, EventType.LONGEST_INTERVAL),
    "Pauses": (EventType.PAUSE,),
    "AV block": (EventType.EPISODE,),
    "Ventricular runs": (EventType.VENTRICULAR_RUN,),
    "Ventricular couplets": (EventType.VENTRICULAR_COUPLET,),
    "Bigeminy and trigeminy": (EventType.EPISODE,),
    "Supraventricular runs": (EventType.SUPRAVENTRICULAR_RUN,),
    "Supraventricular couplets": (EventType.SUPRAVENTRICULAR_COUPLET,),
    "AF episodes": (EventType.AF_ONSET,),
    "AF ends": (EventType.AF_END,),
    "Other rhythms": (EventType.EPISODE,),
    "Your own rhythms": (EventType.CUSTOM_EPISODE,),
    "Alarms": (EventType.ALARM,),
    "Marks": (EventType.MARK,),
    "Strips for the report": (EventType.PINNED,),
    "Unreadable segments": (EventType.UNREADABLE,),
    "Lowest-confidence beats": (EventType.UNCERTAIN,),
}
_CATEGORY_RHYTHMS = {
    "AV block": {*AV_BLOCK_RHYTHMS.values()},
    "Bigeminy and trigeminy": {Rhythm.BIGEMINY, Rhythm.TRIGEMINY},
}
_CATEGORY_RHYTHMS["Other rhythms"] = set(Rhythm).difference(*_CATEGORY_RHYTHMS.values())
NO_EPISODE_TEXT = "No matching episode"
_NO_EPISODE_HINT = "Alarms come from the live analysis of one lead. The full analysis, as corrected, differs here."
_ROOT = QModelIndex()


class _EventModel(QAbstractTableModel):
    def __init__(self, controller: ReviewController) -> None:
        super().__init__(controller)
        self._controller = controller
        self.events: Sequence[Event] = []

    def rowCount(self, parent: QModelIndex | QPersistentModelIndex = _ROOT) -> int:
        return len(self.events)

    def columnCount(self, parent: QModelIndex | QPersistentModelIndex = _ROOT) -> int:
        return 1

    def data(self, index: QModelIndex | QPersistentModelIndex, role: int = Qt.ItemDataRole.DisplayRole) -> str | None:
        if role not in (Qt.ItemDataRole.AccessibleTextRole, Qt.ItemDataRole.ToolTipRole):
            return None
        cells = self.format_row(index.row())
        row_text = ", ".join(filter(None, cells)) + f"\n{_NO_EPISODE_HINT}" * (NO_EPISODE_TEXT in cells)
        return escape_tooltip(row_text) if role == Qt.ItemDataRole.ToolTipRole else row_text

    def format_row(self, row: int) -> tuple[str, str, str]:
        event, snapshot = self.events[row], self._controller.snapshot
        detail = format_event_detail(event)
        if event.event_type == EventType.SYMPTOM:
            detail = snapshot.get_rhythm_name(event.start_s)
        elif isinstance(kind := event.subject, AlarmKind) and lacks_episode(
            kind, event.start_s, event.end_s, snapshot.holter
        ):
            detail = NO_EPISODE_TEXT
        return format_event_title(event), detail, self._controller.format_time(event.start_s, with_day=True)


class _EventDelegate(QStyledItemDelegate):
    def __init__(self, model: _EventModel) -> None:
        super().__init__(model)
        self._model = model

    def paint(
        self, painter: QPainter, option: QStyleOptionViewItem, index: QModelIndex | QPersistentModelIndex
    ) -> None:
        colors, box = theme.get_current(), QRectF(option.rect)
        title, detail, time_text = self._model.format_row(index.row())
        painter.save()
        if QStyle.StateFlag.State_Selected in option.state:
            text.draw_rounded_rect(painter, box, colors.accent_soft, 5)
        upper = box.adjusted(6, 2, -6, -15)
        text.draw_text(painter, upper, title, colors.text)
        lower = upper.translated(0, 15)
        text.draw_text(painter, lower, time_text, colors.muted, 11, text.RIGHT)
        lower.setRight(lower.right() - painter.fontMetrics().horizontalAdvance(time_text) - 6)
        text.draw_text(painter, lower, detail, colors.warning if detail == NO_EPISODE_TEXT else colors.muted, 11)
        painter.restore()


class EventList(QWidget):
    def __init__(self, controller: ReviewController, selection: BeatSelection) -> None:
        super().__init__()
        self._controller, self._selection = controller, selection
        self._model = _EventModel(controller)
        self._resume_row = 0
        """The row at which stepping resumes if none is current, as after an edit removes the event."""
        self.categories = create_combo_box("Events to list; Shift+J and Shift+K step through these")
        self.categories.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        self.categories.addItems(list(CATEGORIES))
        self.table = table = QTableView(showGrid=False)
        table.setAccessibleName("Events")
        table.setTabKeyNavigation(False)
        table.setModel(self._model)
        table.setItemDelegate(_EventDelegate(self._model))
        table.setSelectionMode(QAbstractItemView.SelectionMode.SingleSelection)
        table.horizontalHeader().setSectionResizeMode(QHeaderView.ResizeMode.Stretch)
        table.verticalHeader().setDefaultSectionSize(36)
        table.horizontalHeader().hide()
        table.verticalHeader().hide()
        self._empty_label = create_label("None in this recording.", "muted")
        min_s, max_s = PAUSE_THRESHOLD_RANGE_S
        self.pause_threshold = QDoubleSpinBox(
            prefix="Count from ", suffix=" s", decimals=1, minimum=min_s, maximum=max_s, singleStep=0.1
        )
        self.pause_threshold.setAccessibleName("Pause threshold")
        self.pause_threshold.setKeyboardTracking(False)
        self.pause_threshold.valueChanged.connect(self._save_pause_threshold)
        self.setLayout(create_column(self.categories, self.pause_threshold, self._empty_label, table, spacing=4))
        self.categories.currentIndexChanged.connect(self._on_category_changed)
        table.selectionModel().currentChanged.connect(self._navigate_to_event)
        table.clicked.connect(self._navigate_to_event)
        controller.snapshot_changed.connect(self._refresh_events)
        self._refresh_events()

    @property
    def events(self) -> Sequence[Event]:
        return self._model.events

    def move_to_adjacent_event(self, direction: int) -> None:
        current = self.table.currentIndex()
        row = current.row() + direction if current.isValid() else self._resume_row - (direction < 0)
        if self.events:
            index = self._model.index(min(max(row, 0), len(self.events) - 1), 0)
            self.table.setCurrentIndex(index)
            if index == current:
                self._navigate_to_event(index)

    def move_to_adjacent_category(self, direction: int) -> None:
        """Go to the first event of the next non-empty category."""
        row = self.categories.currentIndex()
        for _ in CATEGORIES:
            row = (row + direction) % len(CATEGORIES)
            if self._get_category_events(row):
                break
        self.categories.setCurrentIndex(row)
        self.move_to_adjacent_event(1)

    def _get_category_events(self, row: int) -> Sequence[Event]:
        snapshot, (name, event_types) = self._controller.snapshot, list(CATEGORIES.items())[row]
        if len(event_types) > 1:
            return [event for event_type in event_types for event in snapshot.events[event_type]]
        events = snapshot.events[event_types[0]] if event_types else snapshot.highlights
        if name in _CATEGORY_RHYTHMS and isinstance(events, EventTable):
            return events.select_subjects(_CATEGORY_RHYTHMS[name])
        return events

    def _save_pause_threshold(self, pause_s: float) -> None:
        self._controller.submit_edit(lambda: self._controller.session.set_pause_threshold(round(pause_s, 1)))

    def _on_category_changed(self) -> None:
        self.table.selectionModel().clear()
        self._resume_row = 0
        self._refresh_events()
        self.table.scrollToTop()

    def _refresh_events(self) -> None:
        for row, name in enumerate(CATEGORIES):
            self.categories.setItemText(row, f"{name}  ({len(self._get_category_events(row)):,})")
        current, scroll_position = self.table.currentIndex().row(), self.table.verticalScrollBar().value()
        event = self.events[current] if current >= 0 else None
        self._model.beginResetModel()
        self._model.events = self._get_category_events(self.categories.currentIndex())
        self._model.endResetModel()
        self._empty_label.setVisible(not self.events)
        self.pause_threshold.setVisible(list(CATEGORIES)[self.categories.currentIndex()] == "Pauses")
        if self._controller.is_up_to_date and not self._controller.saving:
            with QSignalBlocker(self.pause_threshold):
                self.pause_threshold.setValue(self._controller.snapshot.holter.pause_s)
        self.table.verticalScrollBar().setValue(scroll_position)
        if event:
            self._resume_row = current
            nearby = enumerate(self.events[max(current - 500, 0) : current + 500], max(current - 500, 0))
            matching_rows = [row for row, candidate in nearby if candidate[:2] == event[:2]]
            if matching_rows:
                with QSignalBlocker(self.table.selectionModel()):
                    self.table.setCurrentIndex(self._model.index(matching_rows[0], 0))

    def _navigate_to_event(self, index: QModelIndex) -> None:
        if not index.isValid():
            return
        event = self.events[index.row()]
        if event.event_type in (EventType.FASTEST, EventType.SLOWEST):
            self._selection.move_cursor((event.start_s + event.end_s) / 2, 1)
        else:
            self._selection.move_cursor(
                event.start_s, 0 if event.event_type in (EventType.MARK, EventType.SYMPTOM) else 0.3
            )
