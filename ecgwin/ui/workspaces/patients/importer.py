"""Imports files from the window, one at a time and off the GUI thread, prompting only when necessary."""

from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from PySide6.QtCore import QObject, Signal
from PySide6.QtWidgets import QFileDialog, QPlainTextEdit, QWidget

from ecgwin.core.formatting import format_count, format_sentence
from ecgwin.core.progress import Progress
from ecgwin.formats import OPEN_PATTERNS, AmbiguousFileError, EcgSource, RateRequiredError, ReadOptions, open_sources
from ecgwin.services.importing import (
    ImportedFile,
    find_ecg_files,
    get_source_path,
    match_patient,
    read_source,
    store_file,
)
from ecgwin.storage.patients import Patient, PatientKind
from ecgwin.storage.recordings import DuplicateRecordingError
from ecgwin.ui.context import AppContext
from ecgwin.ui.tasks import Task
from ecgwin.ui.widgets.dialogs import FormDialog
from ecgwin.ui.workspaces.patients.import_dialogs import PatientAssignmentDialog
from ecgwin.ui.workspaces.patients.read_options_dialog import ReadOptionsDialog


@dataclass(frozen=True)
class ImportResult:
    path: Path
    recording_id: int | None
    is_new: bool
    message: str


class Importer(QObject):
    batch_finished = Signal(int)
    """The recording to show, when a batch is done."""

    def __init__(self, context: AppContext, workspace: QWidget) -> None:
        super().__init__(workspace)
        self._context, self._workspace = context, workspace
        self._pending_files: deque[tuple[Path, Patient | None, EcgSource | None]] = deque()
        """A file has no source until it is opened, and then one entry for each of its ECGs."""
        self._results: list[ImportResult] = []
        self._rate_for_all_hz: float | None = None
        self._answers_for_all: dict[tuple[int, Patient | None], bool | None] = {}
        """By selected patient id and file identity: whether to file under that patient, or None to skip."""
        self._task: Task | None = None
        self._next_step: Callable[[], None] | None = None

    def select_files(self, selected_patient: Patient | None) -> None:
        directory = self._context.settings.import_directory.get()
        kinds = f"ECG files ({' '.join(OPEN_PATTERNS)});;All files (*)"
        names, _ = QFileDialog.getOpenFileNames(self._workspace, "Open ECG files", directory, kinds)
        if names:
            self._context.settings.import_directory.set(str(Path(names[0]).parent))
            self.start([Path(name) for name in names], selected_patient)

    def start(self, paths: Sequence[Path], selected_patient: Patient | None) -> None:
        """Import `paths`, first asking whether they belong to `selected_patient`."""
        if selected_patient and selected_patient.kind != PatientKind.PERSON:
            selected_patient = None
        self._pending_files.extend((path, selected_patient, None) for path in find_ecg_files(paths))
        if self._task is None:
            self._import_next_file()

    def _import_next_file(self) -> None:
        if not self._pending_files:
            self._finish_batch()
            return
        path, selected_patient, source = self._pending_files.popleft()

        def queue_sources(sources: list[EcgSource]) -> None:
            self._pending_files.extendleft((path, selected_patient, item) for item in reversed(sources))
            self._import_next_file()

        if source:
            self._read_source(path, selected_patient, source, ReadOptions())
        else:
            self._run_step(path, lambda _: open_sources(path), queue_sources, partial(self._on_import_error, path))

    def _read_source(
        self, path: Path, selected_patient: Patient | None, source: EcgSource, options: ReadOptions
    ) -> None:
        source_path = get_source_path(path, source)

        def on_error(error: Exception) -> None:
            if not isinstance(error, AmbiguousFileError) or options.channel_names:
                self._on_import_error(source_path, error)
            elif answer := self._ask_options(source_path, error):
                self._read_source(path, selected_patient, source, answer)
            else:
                self._record_result(ImportResult(source_path, None, False, f"Skipped: {error.cause}."))

        on_success = partial(self._store_file, selected_patient)
        self._run_step(source_path, lambda _: read_source(path, source, options), on_success, on_error)

    def _ask_options(self, path: Path, error: AmbiguousFileError) -> ReadOptions | None:
        if self._rate_for_all_hz and isinstance(error, RateRequiredError) and not error.rates_hz:
            return ReadOptions(self._rate_for_all_hz)
        dialog = ReadOptionsDialog(self._context, self._workspace, path.name, error, bool(self._pending_files))
        if not dialog.run_modal():
            return None
        if dialog.apply_to_all.isChecked():
            self._rate_for_all_hz = dialog.options.rate_hz
        return dialog.options

    def _store_file(self, selected_patient: Patient | None, imported_file: ImportedFile) -> None:
        store, path = self._context.store, imported_file.path
        if selected_patient and not imported_file.simulated:
            is_confirmed = self._confirm_patient(imported_file, selected_patient)
            if is_confirmed is None:
                self._record_result(ImportResult(path, None, False, "Skipped: no patient was selected."))
                return
            selected_patient = selected_patient if is_confirmed else None
        messages = [format_sentence(warning) for warning in imported_file.recording.warnings]
        if imported_file.simulated:
            messages.append("It is a simulated signal, so it is filed under SIMULATED.")
        self._run_step(
            path,
            lambda progress: store_file(
                store, imported_file, selected_patient or match_patient(store, imported_file), progress
            ),
            lambda recording_id: self._record_result(ImportResult(path, recording_id, True, " ".join(messages))),
            partial(self._on_import_error, path),
        )

    def _confirm_patient(self, imported_file: ImportedFile, selected_patient: Patient) -> bool | None:
        """Return whether the file belongs to `selected_patient`, or None if the user cancels."""
        key = selected_patient.id, imported_file.file_patient
        if key in self._answers_for_all:
            return self._answers_for_all[key]
        matched_patient = match_patient(self._context.store, imported_file)
        dialog = PatientAssignmentDialog(
            self._workspace, imported_file, selected_patient, matched_patient, bool(self._pending_files)
        )
        answer = dialog.selected_patient_option.isChecked() if dialog.run_modal() else None
        if answer is None or dialog.apply_to_all.isChecked():
            self._answers_for_all[key] = answer
        return answer

    def _on_import_error(self, path: Path, error: Exception) -> None:
        if isinstance(error, DuplicateRecordingError):
            self._record_result(ImportResult(path, error.recording_id, False, format_sentence(error)))
        else:
            self._record_result(ImportResult(path, None, False, f"Not imported: {error}."))

    def _record_result(self, result: ImportResult) -> None:
        self._results.append(result)
        self._import_next_file()

    def _run_step(
        self,
        path: Path,
        operation: Callable[[Progress], Any],
        on_success: Callable[[Any], None],
        on_error: Callable[[Exception], None],
    ) -> None:
        """Start a task. Its callback may prompt, so it is deferred until the task leaves the status bar."""

        def set_next_step(step: Callable[[Any], None], argument: object) -> None:
            self._next_step = partial(step, argument)

        remaining_text = f" ({len(self._pending_files)} more to go)" if self._pending_files else ""
        self._next_step = None
        self._task = self._context.tasks.start(
            f"Importing {path.name}{remaining_text}",
            operation,
            partial(set_next_step, on_success),
            partial(set_next_step, on_error),
        )
        self._task.finished.connect(self._run_next_step)

    def _run_next_step(self) -> None:
        """Run the deferred step. After a cancelled or failed task there is none, which ends the batch."""
        finished_task = self._task
        try:
            if self._next_step:
                self._next_step()
        finally:
            if self._task is finished_task:
                self._pending_files.clear()
                self._finish_batch()

    def _finish_batch(self) -> None:
        import_results, self._results, self._task, self._rate_for_all_hz = self._results, [], None, None
        self._answers_for_all.clear()
        new_ids = [result.recording_id for result in import_results if result.is_new and result.recording_id]
        stored_ids = new_ids or [result.recording_id for result in import_results if result.recording_id]
        self._context.records_changed.emit()
        if stored_ids:
            self.batch_finished.emit(stored_ids[-1])
        summary = f"Imported {len(new_ids)} of {format_count(len(import_results), 'file')}"
        self._context.notify(summary if import_results else "The import was canceled")
        if any(result.message for result in import_results):
            ImportResultsDialog(self._workspace, summary, import_results).show_modeless()


class ImportResultsDialog(FormDialog):
    def __init__(self, parent: QWidget, title: str, import_results: Sequence[ImportResult]) -> None:
        ordered = sorted(import_results, key=lambda result: (result.recording_id is not None, not result.message))
        lines = (f"{result.path.name}\n{'Imported. ' * result.is_new}{result.message}" for result in ordered)
        text = QPlainTextEdit("\n\n".join(lines), readOnly=True, tabChangesFocus=True)
        text.setAccessibleName("Import results")
        super().__init__(parent, title, text)
        self.text = text
        self.resize(720, min(180 + 56 * len(import_results), 560))
