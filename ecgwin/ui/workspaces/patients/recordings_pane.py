"""A patient's timeline of recordings, and the actions on them."""

from collections.abc import Sequence

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QAbstractItemView, QStackedLayout, QWidget

from ecgwin.core.errors import EcgError
from ecgwin.core.formatting import format_count, format_sentence
from ecgwin.storage.recording_info import RecordingInfo, RecordingState
from ecgwin.ui.context import AppContext
from ecgwin.ui.widgets import record_text
from ecgwin.ui.widgets.basics import (
    GAP,
    EmptyState,
    add_action,
    create_action_button,
    create_column,
    create_label,
    create_row,
)
from ecgwin.ui.widgets.dialogs import show_error
from ecgwin.ui.widgets.study_dialog import edit_study
from ecgwin.ui.workspaces.patients import patient_actions
from ecgwin.ui.workspaces.patients.export_dialog import ExportDialog
from ecgwin.ui.workspaces.patients.list_widgets import RecordingTimeline
from ecgwin.ui.workspaces.patients.preview_strip import PreviewStrip


class RecordingsPane(QWidget):
    moved = Signal(int)
    """Emitted with the id of a recording that was moved to another patient."""
    analysis_requested = Signal(list)

    def __init__(self, context: AppContext, *empty_buttons: QWidget) -> None:
        super().__init__()
        self._context = context
        self._previewed: RecordingInfo | None = None
        self.timeline = timeline = RecordingTimeline("Recordings")
        timeline.setSelectionMode(QAbstractItemView.SelectionMode.ExtendedSelection)
        self.strip, self.warning = PreviewStrip(context), create_label(role="warning", wrap=True)
        self.review = add_action(timeline, "Open in Review", "Ctrl+R", self._open_review, icon="review")
        self.report = add_action(timeline, "Report…", "Ctrl+P", self._open_report, "Preview, sign or print", "report")
        self.export = add_action(timeline, "Export…", "Ctrl+E", self._export_recording, "Write it as a file", "export")
        self.details = add_action(
            timeline, "Study details…", "Ctrl+D", self._edit_study, "Indication, referrer, hook-up and diary", "edit"
        )
        self.compare = add_action(
            timeline,
            "Compare",
            "Ctrl+K",
            self._compare_recordings,
            "Compare two selected recordings, or one with the next",
            "compare",
        )
        self.move_to = add_action(
            timeline, "Move…", "Ctrl+M", self._move_recordings, "File it under another patient", "move"
        )
        self.analyze = add_action(
            timeline, "Analyze", "Ctrl+Shift+A", self._analyze_selected, "Find its beats and rhythms", "monitor"
        )
        self.delete = add_action(
            timeline, "Delete recording", "Del", self._delete_selected, "Move it to the trash", "delete"
        )
        self.delete.setShortcutContext(Qt.ShortcutContext.WidgetShortcut)
        timeline.itemSelectionChanged.connect(self._show_selection)
        timeline.itemActivated.connect(self._open_review)

        other_buttons = map(create_action_button, (self.report, self.export, self.compare, self.move_to, self.analyze))
        buttons = create_row(
            create_action_button(self.review, "primary"),
            *other_buttons,
            None,
            create_action_button(self.delete, icon_only=True),
        )
        layout = create_column(timeline, self.warning, self.strip, buttons)
        layout.setStretch(0, 1)
        layout.setContentsMargins(0, GAP, 0, 0)
        content_page = QWidget()
        content_page.setLayout(layout)
        hint = "Open a file, drop one on this window, or admit the patient in Monitor and press Record."
        self._pages = QStackedLayout(self)
        self._pages.addWidget(content_page)
        self._pages.addWidget(EmptyState("No recordings yet", hint, *empty_buttons))

    def show_patient(self, patient_id: int, selected_ids: Sequence[int] = ()) -> None:
        recordings = self._context.store.recordings.list_recordings(patient_id)
        requested_ids = selected_ids or [info.id for info in self.timeline.get_selected()]
        retained_ids = [info.id for info in recordings if info.id in requested_ids]
        self.timeline.set_entries(recordings, retained_ids or [info.id for info in recordings[:1]])
        if selected_ids or not retained_ids:
            self.timeline.scrollTo(self.timeline.currentIndex())
        self._pages.setCurrentIndex(0 if recordings else 1)
        self._show_selection()

    def _show_selection(self) -> None:
        selected = self.timeline.get_selected()
        single_selection = selected[0] if len(selected) == 1 else None
        for action in (self.review, self.report, self.export, self.details):
            action.setEnabled(single_selection is not None)
        self.compare.setEnabled(len(selected) in (1, 2) and len(self.timeline.entries) > 1)
        self.move_to.setEnabled(bool(selected) and not selected[0].simulated)
        self.analyze.setEnabled(bool(self._get_unanalyzed_ids()))
        self.delete.setEnabled(bool(selected))
        self.warning.setText(" ".join(map(format_sentence, single_selection.warnings)) if single_selection else "")
        self.warning.setVisible(bool(self.warning.text()))
        if single_selection is None:
            self.strip.show_lead(None, f"{format_count(len(selected), 'recording')} selected")
        elif single_selection != self._previewed:
            self._show_preview(single_selection)
        self._previewed = single_selection

    def _show_preview(self, info: RecordingInfo) -> None:
        try:
            self.strip.show_lead(
                self._context.store.recordings.load_leads(info.id)[0], record_text.format_start_time(info)
            )
        except EcgError as error:
            self.strip.show_lead(None, format_sentence(error))

    def _get_unanalyzed_ids(self) -> list[int]:
        return [
            info.id
            for info in self.timeline.get_selected()
            if info.findings is None and info.state != RecordingState.RECORDING
        ]

    def _open_review(self) -> None:
        self._context.open_recording(self.timeline.get_selected()[0].id)

    def _open_report(self) -> None:
        from ecgwin.ui.pdf.dialog import ReportDialog

        dialog = ReportDialog(self._context, self.timeline.get_selected()[0].id, self)
        dialog.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        dialog.show()

    def _edit_study(self) -> None:
        edit_study(self._context, self, self.timeline.get_selected()[0].id)

    def _export_recording(self) -> None:
        try:
            ExportDialog(self._context, self.timeline.get_selected()[0].id, self).show_modeless()
        except EcgError as error:
            show_error(self, format_sentence(error))

    def _compare_recordings(self) -> None:
        from ecgwin.ui.workspaces.patients.comparison import compare_recordings

        pair, shown = self.timeline.get_selected(), self.timeline.entries
        if len(pair) == 1:
            newer = min(shown.index(pair[0]), len(shown) - 2)
            pair = shown[newer : newer + 2]
        compare_recordings(self._context, self, earlier=pair[1], later=pair[0])

    def _move_recordings(self) -> None:
        selected = self.timeline.get_selected()
        if patient_actions.move_recordings(self._context, self, selected):
            self.moved.emit(selected[0].id)

    def _analyze_selected(self) -> None:
        self.analysis_requested.emit(self._get_unanalyzed_ids())

    def _delete_selected(self) -> None:
        patient_actions.delete_recordings(self._context, self, self.timeline.get_selected())
