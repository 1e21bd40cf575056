"""The dialog that edits, previews, signs and prints a recording's report."""

from collections.abc import Callable
from dataclasses import replace
from datetime import datetime
from functools import partial
from pathlib import Path

from PySide6.QtCore import QSignalBlocker, QTimer, Signal
from PySide6.QtWidgets import QComboBox, QDialog, QProgressBar, QWidget

from ecgwin.core.errors import EcgError
from ecgwin.core.formatting import format_sentence
from ecgwin.core.progress import Progress
from ecgwin.reporting.conclusion import build_conclusion
from ecgwin.reporting.report_data import ReportData, Signature
from ecgwin.review.session import ReviewSession
from ecgwin.services.analysis import open_analyzed_session
from ecgwin.storage.recording_info import StudyStatus
from ecgwin.ui.context import AppContext
from ecgwin.ui.pdf.form import ReportForm, set_name_and_tooltip
from ecgwin.ui.pdf.pages import render_report_pdf
from ecgwin.ui.pdf.preview import PdfPreview
from ecgwin.ui.tasks import Task
from ecgwin.ui.widgets.basics import (
    GAP,
    add_action,
    create_action_button,
    create_button,
    create_column,
    create_label,
    create_row,
    set_role,
)
from ecgwin.ui.widgets.dialogs import ask_text, show_error

_DEBOUNCE_MS = 400
_SIDE_WIDTH = 410
_PROGRESS_STEPS = 1000
_ALARM_CLEARANCE_PX = 110
"""From the top of the main window: the alarm bar, and this dialog's title bar."""
_DRAFT_NOTICE = "Unconfirmed until a clinician signs it. Your text is saved as you type."
_UNIDENTIFIED_NOTICE = "To sign, first give the patient a name or a record number."
_STALE_NOTICE = "To sign, first confirm your text against the changed figures."
_SIGNED_NOTICE = "This report is signed, and is kept as it was. A later version is marked as amended."
_CHANGED_NOTICE = "Changed since signing. This signed version does not show the changes; sign an amendment."
_SIGNING_PROMPT = (
    "By signing you confirm the report as it is shown. It is then kept as it is, whatever is corrected "
    "later; a correction needs an amendment.\n\nType your name:"
)


class ReportDialog(QDialog):
    """The draft follows every change to the study, also one that is made while the dialog is open."""

    _session_changed = Signal()

    def __init__(self, context: AppContext, recording_id: int, parent: QWidget | None = None) -> None:
        super().__init__(parent)
        self.setWindowTitle("Report")
        self._context, self._recording_id = context, recording_id
        self._session: ReviewSession | None = None
        self._report_data: ReportData | None = None
        self._task: Task | None = None
        self._saved_draft = context.store.reports.get_draft(recording_id)
        self._redraw_timer = QTimer(self, singleShot=True, interval=_DEBOUNCE_MS)
        self._redraw_timer.timeout.connect(self._refresh_preview)
        self.version = set_name_and_tooltip(QComboBox(), "Version", "The draft, or a report as it was signed")
        self.version.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        self.form = ReportForm(context, recording_id, self._saved_draft)
        self.preview = PdfPreview(context.tasks, self._get_default_path)
        self._signed_note, self.signed_label = QWidget(), create_label(wrap=True)
        self.status = create_label("", "muted", wrap=True)
        self._progress = QProgressBar(maximum=_PROGRESS_STEPS, textVisible=False)
        self.sign_action = add_action(self, "Sign…", "Ctrl+Return", self._ask_signer, "Confirm and keep the report")
        self.next_action = add_action(self, "Next study", "Ctrl+J", self._open_next_study, "Close, and review the next")
        self._build_layout()
        self._list_versions()
        self.version.currentIndexChanged.connect(self._refresh_preview)
        self.form.changed.connect(self._on_form_changed)
        self.preview.printed.connect(self._on_printed)
        self.preview.saved.connect(self._on_saved)
        self._session_changed.connect(self._discard_report_data)
        context.records_changed.connect(self._on_records_changed)
        self._refresh_preview()

    def sign_report(self, signer: str) -> None:
        report_data, store, recording_id = self._report_data, self._context.store, self._recording_id
        if report_data is None or report_data.history is None or not self.sign_action.isEnabled():
            return
        signature, state = Signature(" ".join(signer.split()), datetime.now()), report_data.history.state
        options = replace(self.form.get_options(), signature=signature)

        def store_signed_report(pdf: bytes) -> None:
            conclusion = "\n".join([*(item.text for item in build_conclusion(report_data)), options.draft.comment])
            self._report_data = None
            try:
                store.reports.sign_report(recording_id, signature.signer, conclusion.strip(), pdf, state)
            except EcgError as error:
                show_error(self, format_sentence(error))
            else:
                self._list_versions()
            self._context.records_changed.emit()
            self._refresh_preview()

        self.form.setEnabled(False)
        self._start_task("Signing the report", partial(render_report_pdf, report_data, options), store_signed_report)

    def done(self, result: int) -> None:
        self._redraw_timer.stop()
        if self._task:
            self._task.cancel()
        self._save_draft()
        self._report_data = self._session = None
        super().done(result)
        if parent := self.parentWidget():
            # Some window managers leave no window with keyboard focus.
            parent.activateWindow()

    def _build_layout(self) -> None:
        side = QWidget()
        side.setFixedWidth(_SIDE_WIDTH)
        new_version_button = create_button(
            "Write an amendment", lambda: self.version.setCurrentIndex(self.version.count() - 1)
        )
        new_version_button.setAutoDefault(False)
        self._signed_note.setLayout(create_column(self.signed_label, new_version_button, None))
        side.setLayout(create_column(self.version, self.form, self._signed_note, spacing=GAP))
        close = create_button("Close", self.reject)
        close.setAutoDefault(False)
        buttons = create_row(
            self._progress,
            self.status,
            *map(create_action_button, self.preview.zoom_actions),
            create_action_button(self.preview.save_action),
            create_action_button(self.preview.print_action),
            create_action_button(self.sign_action, "primary"),
            create_action_button(self.next_action),
            close,
        )
        buttons.setStretchFactor(self.status, 1)
        self._progress.setFixedWidth(160)
        self.setLayout(create_column(create_row(side, self.preview, spacing=GAP), buttons, spacing=GAP, margin=GAP))
        available = self.screen().availableGeometry()
        if parent := self.parentWidget():
            top = parent.window().geometry().top() + _ALARM_CLEARANCE_PX
            available.setTop(min(max(top, available.top()), available.bottom() - self.minimumSizeHint().height()))
        width = min(1300, available.width() - 40)
        self.setGeometry(available.center().x() - width // 2, available.top(), width, min(1000, available.height() - 8))

    def _list_versions(self) -> None:
        """List the signed reports first, because they are authoritative, then the draft."""
        signed = self._context.store.reports.list_signed(self._recording_id)
        with QSignalBlocker(self.version):
            self.version.clear()
            for report in signed:
                signed_at = f"{report.signed_at.astimezone():%Y-%m-%d %H:%M}"
                self.version.addItem(f"Version {report.version}, signed {signed_at} by {report.signer}", report.id)
            self.version.addItem("Amendment (unconfirmed)" if signed else "Draft (unconfirmed)")
        self._update_signed_note()

    def _update_signed_note(self) -> None:
        is_outdated = self._context.store.recordings.get_info(self._recording_id).status == StudyStatus.CHANGED
        self.signed_label.setText(_CHANGED_NOTICE if is_outdated else _SIGNED_NOTICE)
        set_role(self.signed_label, "warning" if is_outdated else "muted")

    def _on_session_changed(self) -> None:
        """Runs on the editing thread, possibly after the dialog was closed."""
        if self._session:
            self._session_changed.emit()

    def _on_records_changed(self) -> None:
        store, report_data = self._context.store, self._report_data
        try:
            self._update_signed_note()
            state = store.reports.get_state(self._recording_id)
        except EcgError:  # The recording was erased.
            self.reject()
            return
        if report_data and report_data.history:
            if state.patient_id != report_data.history.state.patient_id:
                self._list_versions()
            if (state, store.patients.get_patient(state.patient_id)) != (
                report_data.history.state,
                report_data.patient,
            ):
                self._discard_report_data()

    def _discard_report_data(self) -> None:
        if self._task:
            self._task.cancel()
        self._report_data = None
        self._update_signed_note()
        self._on_form_changed()

    def _on_form_changed(self) -> None:
        self._set_current(False)
        self._redraw_timer.start()

    def _refresh_preview(self) -> None:
        self._redraw_timer.stop()
        self._save_draft()
        store, report_data, report_id = self._context.store, self._report_data, self.version.currentData()
        self.form.setEnabled(report_data is not None)
        self.form.setVisible(report_id is None)
        self._signed_note.setVisible(report_id is not None)
        if report_id is not None:
            self._start_task("Opening the report", lambda _: store.reports.load_pdf(report_id), self._show_pdf)
        elif report_data is None:
            self._start_task("Loading the recording", self._load_report_data, self._on_report_data_loaded)
        else:
            options, anonymous = self.form.get_options(), self.form.anonymous.isChecked()
            self._start_task(
                "Drawing the report",
                lambda progress: render_report_pdf(
                    report_data.to_anonymous() if anonymous else report_data, options, progress
                ),
                self._show_pdf,
            )

    def _load_report_data(self, progress: Progress) -> tuple[ReviewSession, ReportData]:
        session = open_analyzed_session(self._context.store, self._recording_id, progress)
        report_data = ReportData.from_session(session, progress)
        build_conclusion(report_data)  # Fills its caches, which the form would otherwise do on the GUI thread.
        return session, report_data

    def _on_report_data_loaded(self, loaded: tuple[ReviewSession, ReportData]) -> None:
        session, self._report_data = loaded
        is_first_load, self._session = session is not self._session, session
        self.form.show_report_data(self._report_data)
        self._refresh_preview()
        if is_first_load:
            session.add_listener(self._on_session_changed)
            self.form.comment.setFocus()

    def _start_task[Result](
        self, title: str, operation: Callable[[Progress], Result], on_success: Callable[[Result], None]
    ) -> None:
        if self._task:
            self._task.cancel()
        self._set_current(False)
        self._show_message(f"{title}…")
        self._progress.setValue(0)
        self._progress.setVisible(not self.preview.pdf)
        self._task = self._context.tasks.start(title, operation, on_success, self._on_task_failed, quiet=True)
        self._task.progress_changed.connect(self._show_progress)

    def _show_progress(self, fraction: float) -> None:
        self._progress.setValue(round(fraction * _PROGRESS_STEPS))

    def _show_pdf(self, pdf: bytes) -> None:
        self._progress.hide()
        self.preview.show_pdf(pdf)
        self._set_current(not self._redraw_timer.isActive())
        self._show_message(
            (self._get_signing_obstacle() or _DRAFT_NOTICE) if self.version.currentData() is None else ""
        )

    def _on_task_failed(self, error: Exception) -> None:
        self._progress.hide()
        self.form.setEnabled(self._report_data is not None)
        self.status.setText(str(error))
        set_role(self.status, "danger")

    def _show_message(self, text: str) -> None:
        self.status.setText(text)
        set_role(self.status, "muted")

    def _set_current(self, is_current: bool) -> None:
        """Only what the preview shows can be printed, saved or signed."""
        self.preview.set_current(is_current)
        is_draft = self.version.currentData() is None and not self.form.anonymous.isChecked()
        self.sign_action.setEnabled(is_current and is_draft and not self._get_signing_obstacle())

    def _get_signing_obstacle(self) -> str:
        if self.form.is_unidentified:
            return _UNIDENTIFIED_NOTICE
        return _STALE_NOTICE if self.form.is_stale else ""

    def _save_draft(self) -> None:
        if self.form.draft != self._saved_draft:
            self._context.store.reports.save_draft(self._recording_id, self.form.draft)
            self._saved_draft = self.form.draft

    def _open_next_study(self) -> None:
        self.accept()
        self._context.open_next_study(self._recording_id)

    def _ask_signer(self) -> None:
        signer = ask_text(self, "Sign the report", _SIGNING_PROMPT)
        if signer and signer.strip():
            self.sign_report(signer)
        elif signer is not None:
            self._show_message("Not signed: a signature needs your name.")

    def _get_default_path(self) -> Path:
        return Path(self._context.settings.report_directory.get()) / f"ecg-report-{self._recording_id}.pdf"

    def _on_printed(self) -> None:
        self._context.store.audit.add_entry("printed report", self._describe_version(), recording_id=self._recording_id)
        self._show_message("Sent to the printer.")

    def _on_saved(self, path: Path) -> None:
        self._context.settings.report_directory.set(str(path.parent))
        self._context.store.audit.add_entry(
            "exported", f"pdf, {self._describe_version()}", recording_id=self._recording_id
        )
        self._show_message(f"Saved as {path}")

    def _describe_version(self) -> str:
        if self.version.currentData() is not None:
            return "signed"
        return "anonymous" if self.form.anonymous.isChecked() else "unconfirmed"
