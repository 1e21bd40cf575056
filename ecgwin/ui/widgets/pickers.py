"""Searchable lists of patients and recordings. Typing filters, and the arrow keys select."""

from collections.abc import Iterable, Sequence

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import QAbstractItemView, QHeaderView, QLineEdit, QTreeWidgetItem, QWidget

from ecgwin.core.formatting import format_duration, get_display_name
from ecgwin.storage.name_matching import normalize_words
from ecgwin.storage.patients import PatientKind
from ecgwin.storage.store import Store
from ecgwin.ui.widgets.basics import create_column, create_table, set_accessible_name
from ecgwin.ui.widgets.dialogs import FormDialog

MAX_ROWS = 500
_ID = Qt.ItemDataRole.UserRole


class _Picker(QWidget):
    changed = Signal()
    activated = Signal()

    def __init__(self, store: Store, hint: str, columns: Sequence[str], multi_select: bool) -> None:
        super().__init__()
        self._store = store
        self.search = set_accessible_name(QLineEdit(placeholderText=hint, clearButtonEnabled=True), hint)
        self.table = create_table("Matches", columns)
        self.table.header().setSectionResizeMode(QHeaderView.ResizeMode.ResizeToContents)
        self.table.header().setMaximumSectionSize(260)
        self.table.header().setMinimumSectionSize(110)
        if multi_select:
            self.table.setSelectionMode(QAbstractItemView.SelectionMode.ExtendedSelection)
        self.setLayout(create_column(self.search, self.table))
        self.setFocusProxy(self.search)
        self.search.textChanged.connect(self.refresh_rows)
        self.table.itemSelectionChanged.connect(self.changed)
        self.table.itemDoubleClicked.connect(self.activated)
        self.refresh_rows()

    def get_selected_ids(self) -> list[int]:
        """Return the ids of the selected rows."""
        return [item.data(0, _ID) for item in self.table.selectedItems()]

    def refresh_rows(self) -> None:
        self.table.clear()
        for row_id, cells in self._find_rows(self.search.text()):
            item = QTreeWidgetItem(self.table, cells)
            item.setData(0, _ID, row_id)
        if self.table.topLevelItemCount() == 1:
            self.table.setCurrentIndex(self.table.model().index(0, 0))

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if self.search.hasFocus() and event.key() in (Qt.Key.Key_Down, Qt.Key.Key_Up):
            # With `sendEvent`, a key that the table ignores would propagate back here, without end.
            self.table.event(event)
        else:
            event.ignore()

    def _find_rows(self, text: str) -> Iterable[tuple[int, list[str]]]:
        raise NotImplementedError


class PatientPicker(_Picker):
    """Real patients; never the simulated one."""

    def __init__(self, store: Store) -> None:
        super().__init__(store, "Search by name, number or birth date", ("Name", "Number", "Born"), multi_select=False)

    def _find_rows(self, text: str) -> Iterable[tuple[int, list[str]]]:
        for patient in self._store.patients.search_patients(text, MAX_ROWS):
            if patient.kind != PatientKind.SIMULATED:
                yield patient.id, [patient.label, patient.record_number, str(patient.birth_date or "")]


class RecordingPicker(_Picker):
    def __init__(self, store: Store, multi_select: bool = False) -> None:
        self._all_rows = []
        for info in store.recordings.list_recordings():
            started_text = f"{info.started_at:%Y-%m-%d %H:%M}" if info.started_at else "unknown"
            findings = ", ".join(map(get_display_name, info.findings or ()))
            cells = [info.patient, started_text, format_duration(info.duration_s), info.source, findings]
            self._all_rows.append((info.id, cells, " ".join([*cells, info.record_number])))
        super().__init__(
            store, "Search recordings", ("Patient", "Started", "Length", "Source", "Findings"), multi_select
        )

    def _find_rows(self, text: str) -> Iterable[tuple[int, list[str]]]:
        search_words = normalize_words(text)
        matches = [
            (row_id, cells)
            for row_id, cells, search_text in self._all_rows
            if all(word in " ".join(normalize_words(search_text)) for word in search_words)
        ]
        return matches[:MAX_ROWS]


class PickerDialog(FormDialog):
    """A picker dialog whose accept button is enabled while a row is selected."""

    def __init__(self, parent: QWidget | None, title: str, picker: _Picker, action_text: str) -> None:
        super().__init__(parent, title, picker, action_text=action_text)
        self.picker = picker
        picker.changed.connect(self._update_enabled_state)
        picker.activated.connect(self.accept)
        picker.setFocus()
        self._update_enabled_state()
        self.resize(820 if isinstance(picker, RecordingPicker) else 560, 460)

    def _update_enabled_state(self) -> None:
        self.ok.setEnabled(bool(self.picker.get_selected_ids()))


def select_patient(store: Store, parent: QWidget | None, title: str, action_text: str = "Choose") -> int | None:
    dialog = PickerDialog(parent, title, PatientPicker(store), action_text)
    return dialog.picker.get_selected_ids()[0] if dialog.run_modal() else None


def select_recordings(
    store: Store, parent: QWidget | None, title: str, action_text: str = "Choose", multi_select: bool = False
) -> list[int]:
    dialog = PickerDialog(parent, title, RecordingPicker(store, multi_select), action_text)
    return dialog.picker.get_selected_ids() if dialog.run_modal() else []
