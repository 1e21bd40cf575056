"""The Review workspace: opens a recording, analyzes it if necessary, and shows its editor."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial

from PySide6.QtGui import QHideEvent, QKeySequence
from PySide6.QtWidgets import QProgressBar, QStackedLayout, QWidget

from ecgwin.core.errors import EcgError
from ecgwin.core.progress import Progress
from ecgwin.review.session import ReviewSession
from ecgwin.review.snapshot import ReviewSnapshot
from ecgwin.services.analysis import analyze_session
from ecgwin.storage.analysis_results import COVERAGE_TOLERANCE_S
from ecgwin.storage.database import StorageError
from ecgwin.ui.context import AppContext
from ecgwin.ui.tasks import Task, TaskQueue
from ecgwin.ui.widgets.basics import EmptyState, add_action, create_button
from ecgwin.ui.widgets.pickers import select_recordings
from ecgwin.ui.workspaces.review.editor import ReviewEditor

OpenedRecording = tuple[ReviewSession, ReviewSnapshot]


class ReviewWorkspace(QWidget):
    def __init__(self, context: AppContext) -> None:
        super().__init__()
        self._context = context
        self.editor: ReviewEditor | None = None
        self._open_task: Task | None = None
        self._edited = False
        self._open = add_action(
            self, "Open…", QKeySequence.StandardKey.Open, self._select_recording, "Open a stored recording"
        )
        open_button = create_button("Open a recording…", self._select_recording, "primary", "Ctrl+O")
        self.empty = EmptyState(
            "No recording is open",
            "Open a stored recording to read it, correct its beats and sign its report. "
            "To import a file, drop it on this window or go to Patients.",
            open_button,
            create_button("Go to Patients", lambda: context.show_workspace("patients")),
        )
        self.empty.setFocusProxy(open_button)
        self._bar = QProgressBar(maximum=1000)
        self._bar.setFixedWidth(320)
        cancel = create_button("Cancel", self._cancel_opening)
        self.loading_page = EmptyState("Opening the recording", "", self._bar, cancel)
        self.loading_page.setFocusProxy(cancel)
        self._pages = QStackedLayout(self)
        self._pages.addWidget(self.empty)
        self._pages.addWidget(self.loading_page)
        self.setFocusProxy(self.empty)
        context.recording_requested.connect(self.open_recording)
        context.records_changed.connect(self._on_records_changed)

    def open_recording(self, recording_id: int, time_s: float | None = None, reanalyze_lead: str | None = None) -> None:
        """Show a recording at `time_s`. `reanalyze_lead` names a lead to analyze again; empty is all leads."""
        self._cancel_opening()
        store, editor = self._context.store, self.editor
        if editor and editor.controller.session.recording_id == recording_id and reanalyze_lead is None:
            displayed_duration_s = editor.controller.snapshot.reading.duration_s
            if store.recordings.get_info(recording_id).duration_s <= displayed_duration_s + COVERAGE_TOLERANCE_S:
                if time_s is not None:
                    editor.selection.move_cursor(time_s)
                self._show_page(editor)
                return

        def load_recording(progress: Progress) -> OpenedRecording:
            session = ReviewSession.get_shared(store, recording_id, verify=False)
            if reanalyze_lead is not None or not session.is_analyzed:
                analyze_session(session, reanalyze_lead or None, progress)
                session.update_timeline()
            with suppress(StorageError):  # A full disk must not keep the recording from opening.
                store.studies.mark_opened(recording_id)
            return session, ReviewSnapshot.from_session(session)

        self.loading_page.title.setText("Opening the recording")
        self.loading_page.hint.setText("")
        self._bar.setValue(0)
        self._show_page(self.loading_page)
        self._open_task = self._context.tasks.start(
            "Opening a recording", load_recording, lambda opened: self._on_recording_opened(opened, time_s)
        )
        self._open_task.progress_changed.connect(self._show_progress)
        self._open_task.finished.connect(self._on_open_finished)

    def hideEvent(self, event: QHideEvent) -> None:
        # Notify other workspaces once, on leaving, so that they do not refresh after every edit.
        if self._edited:
            self._edited = False
            self._context.records_changed.emit()

    def _select_recording(self) -> None:
        for recording_id in select_recordings(self._context.store, self, "Open a recording", "Open"):
            self.open_recording(recording_id)

    def _add_page(self, page: QWidget) -> None:
        if self._pages.indexOf(page) < 0:
            self._pages.addWidget(page)

    def _show_page(self, page: QWidget) -> None:
        self._add_page(page)
        self._pages.setCurrentWidget(page)
        self.setFocusProxy(page)
        if self.isVisible():
            page.setFocus()

    def _show_progress(self, fraction: float) -> None:
        self.loading_page.title.setText("Analyzing the recording")
        self.loading_page.hint.setText("The analysis is stored, so next time it opens at once.")
        self._bar.setValue(round(fraction * self._bar.maximum()))

    def _cancel_opening(self) -> None:
        if self._open_task:
            self._open_task.cancel()
            self._open_task = None
            self._show_page(self.editor or self.empty)

    def _on_open_finished(self) -> None:
        if self.sender() is self._open_task:
            self._cancel_opening()

    def _on_recording_opened(self, opened: OpenedRecording, time_s: float | None) -> None:
        session, snapshot = opened
        self._open_task = None
        self._close_editor()
        self.editor = editor = ReviewEditor(self._context, session, snapshot, self._open)
        editor.selection.move_cursor(time_s or 0, 3 if time_s is None else 0.15)
        editor.controller.analysis_requested.connect(self._analyze_lead)
        editor.controller.edited.connect(self._mark_edited)
        self._mark_edited()
        # Verifying the checksums reads the whole signal, so it follows the opening. Damaged samples read as a gap.
        verify = partial(session.store.recordings.verifier.verify_recording, session.recording_id)
        # Each step has its own event loop iteration, because together they would block the window for over 100 ms.
        steps: tuple[Callable[[], object], ...] = (
            editor.panes.show_current_pane,
            partial(self._add_page, editor),
            self._show_editor,
            editor.finish_opening,
            partial(TaskQueue(self._context.tasks, editor).run, verify, lambda _: editor.header.refresh_info()),
        )
        for step in steps:
            editor.controller.run_after_saving(step)

    def _show_editor(self) -> None:
        """Show the editor, unless another recording is already being opened."""
        if self.editor and not self._open_task:
            self._show_page(self.editor)

    def _mark_edited(self) -> None:
        self._edited = True

    def _analyze_lead(self, lead_name: str) -> None:
        if self.editor:
            recording_id, time_s = self.editor.controller.session.recording_id, self.editor.selection.cursor_s
            self.open_recording(recording_id, time_s, lead_name)

    def _close_editor(self) -> None:
        if self.editor:
            self._pages.removeWidget(self.editor)
            self.editor.close_editor()
            self.editor = None

    def _on_records_changed(self) -> None:
        """Follow a move, a signature or a change to the study; close the editor if the recording was deleted."""
        if not self.editor:
            return
        recordings, recording_id = self._context.store.recordings, self.editor.controller.session.recording_id
        with suppress(EcgError):
            for info in recordings.list_recordings(recordings.get_info(recording_id).patient_id):
                if info.id == recording_id:
                    self.editor.header.refresh_info()
                    self.editor.controller.reload_recording()
                    return
        self._close_editor()
        self._show_page(self.loading_page if self._open_task else self.empty)
