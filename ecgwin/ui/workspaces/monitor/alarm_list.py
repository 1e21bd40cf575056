"""The alarm log of the displayed bed. One click opens an alarm's strip."""

from collections.abc import Callable
from datetime import date
from functools import partial

from PySide6.QtCore import QAbstractTableModel, QModelIndex, QPersistentModelIndex, Qt, Signal
from PySide6.QtGui import QColor, QFont
from PySide6.QtWidgets import QCheckBox, QHeaderView, QLineEdit, QMenu, QTreeView, QWidget

from ecgwin.core.formatting import ALARM_NAMES, PRIORITY_MARKS, format_alarm_event
from ecgwin.core.labels import Priority
from ecgwin.monitoring.alarm_log import LoggedAlarm
from ecgwin.monitoring.stay import MAX_NOTE_LENGTH, Stay
from ecgwin.ui import theme
from ecgwin.ui.widgets import basics
from ecgwin.ui.widgets.basics import Card, add_action, add_option, create_label, create_menu_button
from ecgwin.ui.widgets.dialogs import FormDialog
from ecgwin.ui.widgets.text import measure_text_px

FILTERS: dict[str, Callable[[LoggedAlarm], bool]] = {
    "All": lambda _: True,
    "High": lambda entry: entry.alarm.kind.priority == Priority.HIGH,
    "Medium": lambda entry: entry.alarm.kind.priority == Priority.MEDIUM,
    "Technical": lambda entry: entry.alarm.kind.priority == Priority.TECHNICAL,
    "Unacknowledged": lambda entry: not entry.is_acknowledged,
    "With a note": lambda entry: bool(entry.note),
    "Marked false": lambda entry: entry.is_false,
}
_WIDEST_CELLS = ("Wed 00:00", "!!!", "", "59 min 59 s, 200 /min", "✓✎")
_CELL_PADDING_PX = 14
_ROOT = QModelIndex()
type _Index = QModelIndex | QPersistentModelIndex


def format_alarm_time(entry: LoggedAlarm) -> str:
    return f"{entry.sounded_at:{'%H:%M:%S' if entry.sounded_at.date() == date.today() else '%a %H:%M'}}"


def describe_event(entry: LoggedAlarm) -> str:
    return "ongoing" if entry.is_active else format_alarm_event(entry.alarm)


class _AlarmModel(QAbstractTableModel):
    """A model, because the view then formats only its visible rows."""

    def __init__(self, parent: QWidget) -> None:
        super().__init__(parent)
        self.entries: list[LoggedAlarm] = []

    def set_entries(self, entries: list[LoggedAlarm]) -> None:
        """New alarms are inserted at the top, so that the selection stays on its alarm."""
        added_count = len(entries) - len(self.entries)
        if added_count < 0 or entries[added_count:] != self.entries:
            self.beginResetModel()
            self.entries = entries
            self.endResetModel()
        elif added_count:
            self.beginInsertRows(_ROOT, 0, added_count - 1)
            self.entries = entries
            self.endInsertRows()

    def rowCount(self, parent: _Index = _ROOT) -> int:
        return 0 if parent.isValid() else len(self.entries)

    def columnCount(self, parent: _Index = _ROOT) -> int:
        return len(_WIDEST_CELLS)

    def data(self, index: _Index, role: int = Qt.ItemDataRole.DisplayRole) -> object:
        entry, column = self.entries[index.row()], index.column()
        alarm = entry.alarm
        if role == Qt.ItemDataRole.DisplayRole:
            name = ALARM_NAMES[alarm.kind] + " (false)" * entry.is_false
            flags = "✓" * entry.is_acknowledged + "✎" * bool(entry.note)
            cells = format_alarm_time(entry), PRIORITY_MARKS[alarm.priority], name, describe_event(entry), flags
            return cells[column]
        if role == Qt.ItemDataRole.ForegroundRole and column:
            colors = theme.get_current()
            is_colored = column < 3 and not entry.is_false
            return QColor(colors.get_priority_color(alarm.priority) if is_colored else colors.muted)
        if role == Qt.ItemDataRole.FontRole and column == 2 and entry.is_false:
            font = QFont(theme.get_font())
            font.setStrikeOut(True)
            return font
        if role == Qt.ItemDataRole.ToolTipRole:
            lines = (
                f"{entry.sounded_at:%Y-%m-%d %H:%M:%S}  {ALARM_NAMES[alarm.kind]}",
                describe_event(entry),
                entry.note,
            )
            return basics.escape_tooltip("\n".join(filter(None, lines)))
        return None


class AnnotationDialog(FormDialog):
    def __init__(self, entry: LoggedAlarm, parent: QWidget) -> None:
        note = basics.set_accessible_name(
            QLineEdit(entry.note, maxLength=MAX_NOTE_LENGTH, placeholderText="Note"), "Note"
        )
        is_false = QCheckBox("&False alarm")
        is_false.setChecked(entry.is_false)
        hint = create_label("A false alarm stays in the log, and Train offers it for correction.", "muted")
        title = f"{ALARM_NAMES[entry.alarm.kind]} at {format_alarm_time(entry)}"
        super().__init__(parent, title, note, is_false, hint, action_text="Save")
        self.note, self.is_false = note, is_false


class AlarmList(Card):
    opened = Signal(LoggedAlarm)
    print_requested = Signal(LoggedAlarm)

    def __init__(self) -> None:
        super().__init__("Alarm log")
        self._stay: Stay | None = None
        self._rendered_key: object = None
        self._hint = create_label(role="muted", wrap=True)
        self._hint.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self.model = _AlarmModel(self)
        self.table = table = QTreeView(headerHidden=True, rootIsDecorated=False, uniformRowHeights=True)
        table.setAccessibleName("Alarm log")
        table.setAllColumnsShowFocus(True)
        table.setModel(self.model)
        table.header().setStretchLastSection(False)
        table.header().setMinimumSectionSize(20)
        for column, text in enumerate(_WIDEST_CELLS):
            table.setColumnWidth(column, measure_text_px(text) + _CELL_PADDING_PX)
        table.header().setSectionResizeMode(2, QHeaderView.ResizeMode.Stretch)
        for signal in (table.clicked, table.activated):
            signal.connect(lambda index: self.opened.emit(self.model.entries[index.row()]))
        self.annotate = add_action(
            self, "Annotate the alarm…", "N", self._annotate_alarm, "Add a note, or mark it false"
        )
        self.print = add_action(self, "Print the alarm…", "Ctrl+Shift+P", self._print_alarm, "Print the alarm's strip")
        table.addActions([self.annotate, self.print])
        table.setContextMenuPolicy(Qt.ContextMenuPolicy.ActionsContextMenu)
        self._filter_button = create_menu_button(self._list_filters, "Which alarms are listed", "small")
        self.header.addWidget(self._filter_button)
        for action, text in (self.annotate, "Annotate"), (self.print, "Print"):
            action.setIconText(text)
            self.header.addWidget(basics.create_action_button(action, "small"))
        self.body.addWidget(self._hint, 1)
        self.body.addWidget(table, 1)
        self.set_filter("All")

    @property
    def selected_entry(self) -> LoggedAlarm | None:
        rows = self.table.selectionModel().selectedRows()
        return self.model.entries[rows[0].row()] if rows else None

    def show_stay(self, stay: Stay) -> None:
        for action in (self.annotate, self.print):
            action.setEnabled(self.selected_entry is not None)
        if (key := (stay, stay.alarm_log.revision, self._filter)) == self._rendered_key:
            return
        self._stay, self._rendered_key, entries = stay, key, stay.alarm_log.get_entries()
        kind_filter = FILTERS.get(self._filter, lambda entry: ALARM_NAMES[entry.alarm.kind] == self._filter)
        self.model.set_entries(list(filter(kind_filter, entries)))
        self.table.viewport().update()
        self.table.setVisible(bool(self.model.entries))
        self._hint.setVisible(not self.model.entries)
        self._hint.setText("No alarm matches." if entries else "No alarms so far. Each is listed here, with its strip.")

    def set_filter(self, name: str) -> None:
        """`name` is a key of `FILTERS`, or an alarm's name."""
        self._filter = name
        self._filter_button.setText(name)

    def open_latest(self) -> None:
        if self.model.entries:
            self.table.setCurrentIndex(self.model.index(0, 0))
            self.table.setFocus()
            self.opened.emit(self.model.entries[0])

    def _list_filters(self, menu: QMenu) -> None:
        entries = self._stay.alarm_log.get_entries() if self._stay else []
        for names in FILTERS, sorted({ALARM_NAMES[entry.alarm.kind] for entry in entries}):
            menu.addSeparator()
            for name in names:
                add_option(menu, name, name == self._filter, partial(self.set_filter, name))

    def _annotate_alarm(self) -> None:
        if (entry := self.selected_entry) and (stay := self._stay):
            dialog = AnnotationDialog(entry, self)
            if dialog.run_modal():
                stay.annotate_alarm(entry, dialog.note.text().strip(), dialog.is_false.isChecked())

    def _print_alarm(self) -> None:
        if entry := self.selected_entry:
            self.print_requested.emit(entry)
