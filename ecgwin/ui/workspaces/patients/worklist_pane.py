"""The worklist: studies by urgency, with filters and the actions that finish them."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QCheckBox, QComboBox, QFileDialog, QLineEdit, QStackedWidget, QWidget

from ecgwin.core.formatting import format_count, format_sentence
from ecgwin.storage.recording_info import StudyStatus
from ecgwin.storage.worklist import UNSIGNED_STATUSES, WorklistQuery
from ecgwin.ui.context import AppContext
from ecgwin.ui.widgets.basics import (
    Card,
    EmptyState,
    add_action,
    create_action_button,
    create_label,
    create_row,
    set_accessible_name,
)
from ecgwin.ui.widgets.dialogs import show_error
from ecgwin.ui.widgets.patient_dialog import edit_patient
from ecgwin.ui.widgets.record_text import STATUS_NAMES
from ecgwin.ui.widgets.study_dialog import edit_study
from ecgwin.ui.workspaces.patients.analysis_queue import AnalysisQueue
from ecgwin.ui.workspaces.patients.worklist_table import WorklistTable

FILTERS = {
    "To do": UNSIGNED_STATUSES,
    **{name: (status,) for status, name in STATUS_NAMES.items()},
    "Signed or amended": (StudyStatus.SIGNED, StudyStatus.AMENDED),
    "All studies": tuple(StudyStatus),
}
_UNDER_REVIEW = (StudyStatus.NEW, StudyStatus.IN_REVIEW, StudyStatus.TO_SIGN)


class WorklistPane(Card):
    chart_requested = Signal(int)
    """Emitted with the id of a recording to show in its patient's chart."""

    def __init__(self, context: AppContext, queue: AnalysisQueue, *empty_buttons: QWidget) -> None:
        super().__init__()
        self._context, self._queue = context, queue
        hint = "Search by patient, file name, indication or referrer"
        self.search = set_accessible_name(QLineEdit(placeholderText=hint, clearButtonEnabled=True), hint)
        self.status_filter, self.urgent_only = set_accessible_name(QComboBox(), "Status"), QCheckBox("Urgent only")
        self.status_filter.addItems(list(FILTERS))
        self.count_label, self.table = create_label(role="muted"), WorklistTable()
        self.empty = EmptyState("", "", *empty_buttons)
        self.next_study = add_action(
            self, "Next study", "Ctrl+J", context.open_next_study, "Review the most urgent study not yet opened"
        )
        add = partial(add_action, self.table)
        self.review = add("Open in Review", "Ctrl+R", self._open_review, icon="review")
        self.details = add("Details…", "Ctrl+D", self._edit_study, "Indication, referrer, hook-up and diary", "edit")
        self.identify = add("Patient…", "F2", self._edit_patient, "Name or edit the patient", "patients")
        self.ready = add("To sign", "Ctrl+T", self._toggle_ready, "Pass it on for signing", "check", checkable=True)
        self.report = add("Report…", "Ctrl+P", self._open_report, "Preview, sign or print", "report")
        self.export = add("Export PDFs…", "Ctrl+E", self._export_reports, "Save the selected reports", "export")
        self.analyze = add("Analyze", "Ctrl+Shift+A", lambda: queue.retry_studies(self._get_selected_ids()))
        self.chart = add("Show the patient's recordings", "Ctrl+G", self._show_chart)

        self._pages = QStackedWidget()
        self._pages.addWidget(self.table)
        self._pages.addWidget(self.empty)
        self.search.setFixedWidth(400)
        self.header.addLayout(create_row(self.search, self.status_filter, self.urgent_only, None, self.count_label))
        self.body.addWidget(self._pages, 1)
        buttons = map(create_action_button, (self.review, self.details, self.identify, self.ready, self.report))
        self.body.addLayout(
            create_row(
                create_action_button(self.next_study, "primary"), *buttons, None, create_action_button(self.export)
            )
        )
        self.setFocusProxy(self.search)
        self.setTabOrder(self.urgent_only, self.table)
        for signal in (self.search.textChanged, self.status_filter.currentIndexChanged, self.urgent_only.toggled):
            signal.connect(self._on_query_changed)
        self.search.returnPressed.connect(self.table.setFocus)
        self.table.itemSelectionChanged.connect(self._update_actions)
        self.table.itemActivated.connect(self._open_review)

    def refresh_view(self, selected_ids: Sequence[int] = ()) -> None:
        query = WorklistQuery(
            FILTERS[self.status_filter.currentText()], self.search.text(), self.urgent_only.isChecked()
        )
        self._context.worklist_query = query
        entries, match_count = self._context.store.worklist.list_entries(query)
        notes = {key: f"Analysis failed: {error}" for key, error in self._queue.errors.items()}
        if self._queue.current_id:
            notes[self._queue.current_id] = "Analyzing…"
        self.table.set_entries(entries, selected_ids or self._get_selected_ids(), notes)
        count_text = f"{match_count:,} {'study' if match_count == 1 else 'studies'}"
        self.count_label.setText(
            f"The first {len(entries)} of {count_text}" if match_count > len(entries) else count_text
        )
        is_filtered = query != WorklistQuery()
        self.empty.title.setText("No study matches" if is_filtered else "Nothing is waiting")
        self.empty.hint.setText(
            "Change the search or the filter. Signed studies are under “All studies”."
            if is_filtered
            else "Open ECG files, or drop them on this window. They are analyzed and listed here, most urgent first."
        )
        self._pages.setCurrentWidget(self.table if entries else self.empty)
        self._update_actions()

    def _on_query_changed(self) -> None:
        self.refresh_view()
        self.table.scrollToTop()

    def _get_selected_ids(self) -> list[int]:
        return [entry.info.id for entry in self.table.get_selected()]

    def _update_actions(self) -> None:
        selected = self.table.get_selected()
        for action in (self.review, self.details, self.report, self.chart):
            action.setEnabled(len(selected) == 1)
        self.identify.setEnabled(len(selected) == 1 and not selected[0].info.simulated)
        self.next_study.setEnabled(bool(self.table.entries))
        self.export.setEnabled(bool(selected))
        self.analyze.setEnabled(any(entry.urgent_finding is None for entry in selected))
        self.ready.setEnabled(bool(selected) and all(entry.info.status in _UNDER_REVIEW for entry in selected))
        self.ready.setChecked(bool(selected) and all(entry.info.status == StudyStatus.TO_SIGN for entry in selected))

    def _open_review(self) -> None:
        self._context.open_recording(self._get_selected_ids()[0])

    def _show_chart(self) -> None:
        self.chart_requested.emit(self._get_selected_ids()[0])

    def _edit_study(self) -> None:
        edit_study(self._context, self, self._get_selected_ids()[0])

    def _edit_patient(self) -> None:
        patient_id = self.table.get_selected()[0].info.patient_id
        edit_patient(self._context, self, self._context.store.patients.get_patient(patient_id))

    def _toggle_ready(self) -> None:
        with self._context.store.db.begin_transaction():
            for recording_id in self._get_selected_ids():
                self._context.store.studies.set_ready_to_sign(recording_id, self.ready.isChecked())
        self._context.records_changed.emit()

    def _open_report(self) -> None:
        from ecgwin.ui.pdf.dialog import ReportDialog

        dialog = ReportDialog(self._context, self._get_selected_ids()[0], self)
        dialog.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        dialog.show()

    def _export_reports(self) -> None:
        from ecgwin.services.exporting import export_reports
        from ecgwin.ui.pdf.pages import render_report_pdf
        from ecgwin.ui.pdf.preview import get_page_setup

        context, recording_ids = self._context, self._get_selected_ids()
        setting = context.settings.report_directory
        if not (directory := QFileDialog.getExistingDirectory(self, "Export PDF reports to", setting.get())):
            return
        setting.set(directory)

        def show_result(result: tuple[list[Path], list[str]]) -> None:
            paths, problems = result
            summary = f"Exported {len(paths)} of {format_count(len(recording_ids), 'report')} to {directory}"
            context.notify(summary)
            if problems:
                show_error(self, "\n\n".join([summary, *map(format_sentence, problems[:5])]), "\n".join(problems))

        page_setup = get_page_setup(context.settings)
        operation = partial(
            export_reports, context.store, recording_ids, Path(directory), render_report_pdf, page_setup
        )
        context.tasks.start("Exporting reports", operation, show_result)
