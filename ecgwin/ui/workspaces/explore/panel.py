"""Base class of Explore's panels: background computation of a result, its notes, export and study."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QCheckBox, QComboBox, QFileDialog, QStackedWidget, QWidget

from ecgwin.core.progress import Progress
from ecgwin.explore.sources import GroupedSources, Source
from ecgwin.explore.tables import Table, save_tables
from ecgwin.ui.context import AppContext
from ecgwin.ui.tasks import Task
from ecgwin.ui.widgets.basics import EmptyState, add_action, create_action_button, create_label, escape_tooltip
from ecgwin.ui.widgets.dialogs import ask_confirmation
from ecgwin.ui.workspaces.explore.controls import (
    OptionControl,
    create_compact_combo,
    get_control_value,
    set_control_value,
)
from ecgwin.ui.workspaces.explore.figure_files import FigureFiles, save_figures

MAX_VISIBLE_NOTES = 2


@dataclass(frozen=True)
class ExportBundle:
    tables: Mapping[str, Table]
    figures: FigureFiles
    sources: Sequence[Source]


class Panel[Result](QWidget):
    """Clears its result when a recomputation with changed options fails, so that none is stale."""

    study_changed = Signal()

    def __init__(self, context: AppContext, title: str, hint: str) -> None:
        super().__init__()
        self.context = context
        self.result: Result | None = None
        self.content = QWidget()
        self.notes = create_label(role="warning", wrap=True)
        self.stack = QStackedWidget()
        self._placeholder = title, hint
        self._task: Task | None = None
        self.option_controls: dict[str, OptionControl] = {}
        """The controls that a study saves, by their stored keys."""
        self.file_names = QCheckBox("File names")
        self.file_names.setToolTip("Export file names instead of pseudonyms. A file may be named after its patient.")
        self.export_action = add_action(
            self, "Export…", "Ctrl+E", self._prompt_export_directory, "Save the tables and the figures", "export"
        )
        self.export_action.setEnabled(False)
        self._retry_button = create_action_button(add_action(self, "Compute again", "F5", self.recompute_result))
        context.theme_changed.connect(self._on_theme_changed)

    @property
    def is_current(self) -> bool:
        """Whether no computation is pending."""
        return self._task is None

    def finish_building(self, *start_buttons: QWidget) -> None:
        self.empty = EmptyState(*self._placeholder, *start_buttons, self._retry_button)
        self.stack.addWidget(self.empty)
        self.stack.addWidget(self.content)
        self.clear_result()

    def recompute_result(self) -> None:
        """Call `start_computation` or `clear_result`, as the current options require."""
        raise NotImplementedError

    def apply_result(self, result: Result) -> None:
        """Update the panel's state from a new `result`, before it is first drawn."""
        raise NotImplementedError

    def draw_result(self, result: Result) -> None:
        raise NotImplementedError

    def build_export(self, result: Result) -> ExportBundle:
        raise NotImplementedError

    def get_members(self) -> GroupedSources:
        raise NotImplementedError

    def set_members(self, members: list[tuple[str, Source]]) -> None:
        raise NotImplementedError

    def get_sources(self) -> list[Source]:
        """Return every source that an export may name."""
        return [source for _, source in self.get_members()]

    def get_options(self) -> dict[str, Any]:
        return {key: get_control_value(control) for key, control in self.option_controls.items()}

    def set_options(self, options: Mapping[str, Any]) -> None:
        for key in options.keys() & self.option_controls.keys():
            set_control_value(self.option_controls[key], options[key])

    def start_computation(self, title: str, operation: Callable[[Progress], Result]) -> None:
        def on_finished() -> None:
            if self._task is task:
                self._show_placeholder("Canceled", "Nothing was changed.")

        if self.result is None:
            self._show_placeholder(
                f"{title}…", "The status bar shows the progress, and can cancel it.", show_retry=False
            )
        self._cancel_task()
        task = self._task = self.context.tasks.start(title, operation, self._show_result, self.handle_error)
        task.finished.connect(on_finished)

    def handle_error(self, error: Exception) -> None:
        self._show_placeholder("This could not be computed", f"The cause: {error}.")

    def clear_result(self) -> None:
        self._show_placeholder(*self._placeholder, show_retry=False)

    def show_notes(self, notes: Sequence[str]) -> None:
        more = f"  And {len(notes) - MAX_VISIBLE_NOTES} more: point here to read them." * (
            len(notes) > MAX_VISIBLE_NOTES
        )
        self.notes.setText("  ".join(f"⚠ {note}" for note in notes[:MAX_VISIBLE_NOTES]) + more)
        self.notes.setToolTip(escape_tooltip("\n".join(notes[:40])))
        self.notes.setVisible(bool(notes))

    def export_to(self, directory: Path) -> None:
        assert self.result is not None
        for source in self.get_sources():
            source.exports_file_name = self.file_names.isChecked()
        export = self.build_export(self.result)
        paths = [directory / name for name in (*(f"{table}.csv" for table in export.tables), *export.figures)]

        def save_files(progress: Progress) -> None:
            save_tables(directory, export.tables, progress)
            for recording_id in {source.session.recording_id for source in export.sources if source.session}:
                detail = f"pseudonymized Explore tables to {directory.absolute()}"
                self.context.store.audit.add_entry("exported", detail, recording_id=recording_id)
            save_figures(directory, export.figures)

        existing = ", ".join(path.name for path in paths if path.exists())
        if not existing or ask_confirmation(self, "Replace the files of an earlier export?", "Replace", existing):
            saved = f"Saved {len(paths)} files in {directory}"
            self.context.tasks.start("Exporting", save_files, lambda _: self.context.notify(saved))

    def create_option_combo[Value: str](self, key: str, tooltip: str, options: Mapping[Value, str]) -> QComboBox:
        """Return a combo box, persisted under `key`, that recomputes the result when it changes."""
        box = self.option_controls[key] = create_compact_combo(tooltip)
        for value, text in options.items():
            box.addItem(text, str(value))
        setting = self.context.settings.get_option(f"explore/{key}", "")
        box.setCurrentIndex(max(box.findData(setting.get()), 0))
        box.currentIndexChanged.connect(lambda: setting.set(box.currentData()))
        box.currentIndexChanged.connect(self.recompute_result)
        return box

    def _show_result(self, result: Result) -> None:
        self._task, self.result = None, result
        self.export_action.setEnabled(True)
        self.stack.setCurrentWidget(self.content)
        self.apply_result(result)
        self.draw_result(result)
        self.study_changed.emit()

    def _show_placeholder(self, title: str, hint: str, show_retry: bool = True) -> None:
        self._cancel_task()
        self.result = None
        self.empty.title.setText(title)
        self.empty.hint.setText(hint)
        self._retry_button.setVisible(show_retry)
        self.stack.setCurrentWidget(self.empty)

    def _cancel_task(self) -> None:
        self.export_action.setEnabled(False)
        if self._task:
            self._task.cancel()
        self._task = None

    def _on_theme_changed(self) -> None:
        if self.result is not None:
            self.draw_result(self.result)

    def _prompt_export_directory(self) -> None:
        last_directory = self.context.settings.explore_export_directory.get()
        if directory := QFileDialog.getExistingDirectory(self, "Export to a directory", last_directory):
            self.context.settings.explore_export_directory.set(directory)
            self.export_to(Path(directory))
