"""Patients: work through the worklist; find a patient and their recordings; import and export."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from PySide6.QtCore import Qt, QTimer
from PySide6.QtGui import QKeyEvent, QShowEvent
from PySide6.QtWidgets import QLineEdit, QStackedWidget, QTabBar, QWidget

from ecgwin.core.errors import EcgError
from ecgwin.core.formatting import format_count
from ecgwin.storage.patients import Patient
from ecgwin.ui.context import AppContext
from ecgwin.ui.widgets.basics import (
    GAP,
    Card,
    EmptyState,
    add_action,
    create_action_button,
    create_button,
    create_column,
    create_label,
    create_row,
    set_accessible_name,
)
from ecgwin.ui.widgets.patient_dialog import edit_patient
from ecgwin.ui.workspaces.patients.analysis_queue import AnalysisQueue
from ecgwin.ui.workspaces.patients.backup_actions import BackupActions
from ecgwin.ui.workspaces.patients.history_tables import AuditDialog
from ecgwin.ui.workspaces.patients.importer import Importer
from ecgwin.ui.workspaces.patients.list_widgets import PatientList
from ecgwin.ui.workspaces.patients.patient_chart import PatientChart
from ecgwin.ui.workspaces.patients.trash_dialog import TrashDialog
from ecgwin.ui.workspaces.patients.worklist_pane import WorklistPane

MAX_ROWS = 100
LIST_WIDTH = 340
POLL_INTERVAL_MS = 2000
WORKLIST_TAB, PATIENTS_TAB = range(2)
_EMPTY_HINT = "Add a patient, or open an ECG file. You can also drop files anywhere on this window."


class PatientsWorkspace(QWidget):
    def __init__(self, context: AppContext) -> None:
        super().__init__()
        self._context, self._store = context, context.store
        self._seen_version = self._store.db.query_value("PRAGMA data_version")
        self.patient: Patient | None = None
        self.importer, self.backup_actions = Importer(context, self), BackupActions(context, self)
        self.open = add_action(self, "Open files…", "Ctrl+O", self._open_files, "Import ECG files", "import")
        self.new = add_action(self, "New patient…", "Ctrl+N", self._add_patient, "Add a patient", "add")
        self.trash = add_action(self, "Trash", "Ctrl+Shift+B", self._show_trash, "Restore or erase", "delete")
        self.audit = add_action(
            self, "Audit trail", "Ctrl+H", self._show_audit, "Who changed or exported what", "history"
        )
        add_action(self, "Search", "Ctrl+F", self._focus_search)
        add_action(self, "Worklist or patients", "Ctrl+L", self._toggle_tab)
        self.analysis_queue = AnalysisQueue(context, self)
        self.worklist = WorklistPane(
            context, self.analysis_queue, create_button("Open files…", self._open_files, "primary")
        )

        hint = "Search by name, number or birth date"
        self.search = set_accessible_name(QLineEdit(placeholderText=hint, clearButtonEnabled=True), hint)
        self.results_label, self.patients = create_label(role="heading"), PatientList("Patients")
        search_card = Card()
        search_card.body.addLayout(create_column(self.search, self.results_label, self.patients))
        search_card.setFixedWidth(LIST_WIDTH)
        self.chart = PatientChart(context, create_button("Open files…", self._open_files, "primary"))
        self.empty = EmptyState(
            "",
            "",
            create_button("Open files…", self._open_files, "primary"),
            create_button("New patient…", self._add_patient),
        )
        self._pages = QStackedWidget()
        self._pages.addWidget(self.empty)
        self._pages.addWidget(self.chart)
        patients_page = QWidget()
        patients_page.setLayout(create_row(search_card, self._pages, spacing=GAP))
        self.tabs, self._tab_pages = set_accessible_name(QTabBar(), "View"), QStackedWidget()
        for title, page in (("Worklist", self.worklist), ("Patients", patients_page)):
            self.tabs.addTab(title)
            self._tab_pages.addWidget(page)
        tools = create_row(
            self.tabs,
            None,
            *map(create_action_button, (self.open, self.new, self.audit, self.trash)),
            self.backup_actions.button,
        )
        # The tools are added last, so that they follow the pages in the Tab order.
        self.setLayout(layout := create_column(self._tab_pages, spacing=GAP, margin=GAP))
        layout.insertLayout(0, tools)
        self.setFocusProxy(self.worklist.search)
        self.setTabOrder(self.search, self.patients)
        self.setTabOrder(self.patients, self.chart.recordings.timeline)

        self.search.textChanged.connect(self._on_search_changed)
        self.search.returnPressed.connect(self._focus_chart)
        self.patients.itemActivated.connect(self._focus_chart)
        self.patients.itemSelectionChanged.connect(self._on_patient_selected)
        self.importer.batch_finished.connect(self._show_imported)
        self.tabs.currentChanged.connect(self._on_tab_changed)
        self.worklist.chart_requested.connect(self.show_recording)
        self.chart.recordings.analysis_requested.connect(self.analysis_queue.retry_studies)
        self.chart.recordings.moved.connect(self.show_recording)
        context.records_changed.connect(self._on_records_changed)
        context.live_results_changed.connect(self._refresh_if_showing)
        context.import_requested.connect(self._import_dropped)
        poll_timer = QTimer(self, interval=POLL_INTERVAL_MS)
        poll_timer.timeout.connect(self._poll_external_changes)
        poll_timer.start()

    def show_patient(self, patient_id: int, recording_ids: Sequence[int] = ()) -> None:
        self.tabs.setCurrentIndex(PATIENTS_TAB)
        self.search.clear()
        self.patient = self._store.patients.get_patient(patient_id)
        self.refresh_view(recording_ids)
        self.patients.scrollTo(self.patients.currentIndex())

    def show_recording(self, recording_id: int) -> None:
        self.show_patient(self._store.recordings.get_info(recording_id).patient_id, [recording_id])
        self.chart.recordings.timeline.setFocus()

    def refresh_view(self, recording_ids: Sequence[int] = ()) -> None:
        if self.tabs.currentIndex() == WORKLIST_TAB:
            self.worklist.refresh_view(recording_ids)
            return
        patients, text = self._store.patients, self.search.text().strip()
        matches = patients.search_patients(text, MAX_ROWS) if text else patients.list_recent(MAX_ROWS)
        self.patient = self._reload_patient(self.patient)
        if self.patient and all(match.id != self.patient.id for match in matches):
            matches.insert(0, self.patient)
        self.patients.set_entries(matches, [self.patient.id] if self.patient else [])
        if not text:
            self.results_label.setText(
                "Latest patients; search for others" if len(matches) >= MAX_ROWS else "Latest first"
            )
        elif len(matches) >= MAX_ROWS:
            self.results_label.setText(f"The first {MAX_ROWS}; type more to narrow them")
        else:
            self.results_label.setText(f"{format_count(len(matches), 'patient')} found")
        self._show_chart(recording_ids)

    def showEvent(self, event: QShowEvent) -> None:
        self._on_records_changed()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if self._get_search_field().hasFocus() and event.key() in (Qt.Key.Key_Down, Qt.Key.Key_Up):
            # With `sendEvent`, a key that the list ignores would propagate back here, without end.
            (self.patients if self.search.hasFocus() else self.worklist.table).event(event)
        else:
            event.ignore()

    def _reload_patient(self, patient: Patient | None) -> Patient | None:
        """Return the patient's current record after an edit or a merge, or None if deleted."""
        with suppress(EcgError):
            if patient and self._store.patients.is_active((stored := self._store.patients.get_patient(patient.id)).id):
                return stored
        return None

    def _show_chart(self, recording_ids: Sequence[int] = ()) -> None:
        self._pages.setCurrentWidget(self.chart if self.patient else self.empty)
        if self.patient:
            self.chart.show_patient(self.patient, recording_ids)
            return
        if self.patients.entries:
            title, hint = ("Choose a patient", "Their recordings and findings show here. Or import a file.")
        elif self.search.text().strip():
            title, hint = (
                "Nobody matches",
                "Try part of the name, or look in the trash. Case and accents don't matter.",
            )
        else:
            title, hint = "No patients yet", _EMPTY_HINT
        self.empty.title.setText(title)
        self.empty.hint.setText(hint)

    def _on_records_changed(self) -> None:
        self.analysis_queue.start_next()
        self._refresh_if_showing()

    def _refresh_if_showing(self) -> None:
        if self.isVisible():
            self.refresh_view()

    def _toggle_tab(self) -> None:
        self.tabs.setCurrentIndex(1 - self.tabs.currentIndex())

    def _on_tab_changed(self, index: int) -> None:
        self._tab_pages.setCurrentIndex(index)
        self.setFocusProxy(self._get_search_field())
        self.setFocus()
        self.refresh_view()

    def _get_search_field(self) -> QLineEdit:
        return self.worklist.search if self.tabs.currentIndex() == WORKLIST_TAB else self.search

    def _get_visible_patient(self) -> Patient | None:
        return self.patient if self.tabs.currentIndex() == PATIENTS_TAB else None

    def _show_imported(self, recording_id: int) -> None:
        if self.tabs.currentIndex() == WORKLIST_TAB:
            self.worklist.refresh_view([recording_id])
        else:
            self.show_recording(recording_id)

    def _poll_external_changes(self) -> None:
        """Refresh if another process, such as `ecgwin import` or `ecgwin record`, changed the catalog."""
        if self.isVisible() and self._store.db.lock.acquire(blocking=False):
            try:
                version = self._store.db.query_value("PRAGMA data_version")
            finally:
                self._store.db.lock.release()
            if version != self._seen_version:
                self._on_records_changed()
            self._seen_version = version

    def _on_search_changed(self) -> None:
        self.patient = None
        self.refresh_view()
        self.patients.scrollToTop()
        if len(self.patients.entries) == 1 and self.search.text():
            self.patients.setCurrentRow(0)

    def _on_patient_selected(self) -> None:
        self.patient = next(iter(self.patients.get_selected()), None)
        self._show_chart()

    def _focus_chart(self) -> None:
        if self.patient is None:
            self.patients.setCurrentRow(0)
        self.chart.tabs.setCurrentWidget(self.chart.recordings)
        self.chart.recordings.timeline.setFocus()

    def _focus_search(self) -> None:
        self._get_search_field().setFocus()
        self._get_search_field().selectAll()

    def _add_patient(self) -> None:
        if patient := edit_patient(self._context, self):
            self.show_patient(patient.id)

    def _open_files(self) -> None:
        self.importer.select_files(self._get_visible_patient())

    def _import_dropped(self, paths: list[Path]) -> None:
        # The drag source blocks until the drop handler returns, so prompts are deferred.
        QTimer.singleShot(0, self, lambda: self.importer.start(paths, self._get_visible_patient()))

    def _show_trash(self) -> None:
        TrashDialog(self._context, self).show_modeless()

    def _show_audit(self) -> None:
        AuditDialog(self._store, self).show_modeless()
