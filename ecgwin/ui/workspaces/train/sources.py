"""Selection of the labeled recordings and databases to train on."""

import json
from pathlib import Path

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QFileDialog, QTreeWidgetItem

from ecgwin.core.errors import EcgError
from ecgwin.core.formatting import format_count, format_duration
from ecgwin.formats.corpus import INDEX_NAME
from ecgwin.training.datasets import Dataset, TrainingSource, find_datasets, list_trainable_recordings
from ecgwin.training.physionet_download import DATABASE_CATALOG, get_databases_directory
from ecgwin.ui.context import AppContext
from ecgwin.ui.widgets.basics import Card, add_action, create_action_button, create_row, escape_tooltip
from ecgwin.ui.workspaces.train.download_dialog import DownloadDialog
from ecgwin.ui.workspaces.train.tables import add_caption, add_row, create_list

_TITLES = {database.name: database.title for database in DATABASE_CATALOG}
_DIRECTORY_ROLE = Qt.ItemDataRole.UserRole


class SourcesCard(Card):
    """Labeled recordings are checked by default, and databases unchecked. Changes are persisted."""

    changed = Signal()

    def __init__(self, context: AppContext) -> None:
        super().__init__("Learn from")
        self._context = context
        self._datasets: dict[Path, list[Dataset] | str] = {}
        """For each scanned directory, its databases or the reason why it cannot be read."""
        self._rows: list[tuple[QTreeWidgetItem, TrainingSource]] = []
        self._check_states: dict[str, bool] = json.loads(context.settings.training_check_states.get())
        self._directories: list[str] = json.loads(context.settings.training_directories.get())
        self.list = create_list("Recordings and databases", ["", ""], show_header=False)
        self.list.itemChanged.connect(self._on_item_checked)
        self.download_action = add_action(
            self, "Download…", "Ctrl+D", self._show_download_dialog, "Fetch a PhysioNet database"
        )
        self.add_directory_action = add_action(
            self, "Add directory…", "Ctrl+Shift+O", self._prompt_directory, "Annotated WFDB records"
        )
        self.remove_directory_action = add_action(
            self, "Remove directory", "Shift+Del", self._remove_directory, "Stop listing it; its files are kept"
        )
        self.remove_directory_action.setEnabled(False)
        self.list.currentItemChanged.connect(
            lambda: self.remove_directory_action.setEnabled(bool(self._get_current_directory()))
        )
        self.header.addWidget(create_action_button(self.remove_directory_action, "small"))
        self.body.addWidget(self.list, 1)
        self.body.addLayout(
            create_row(
                create_action_button(self.download_action), create_action_button(self.add_directory_action), None
            )
        )
        self._scan_datasets()

    def get_selected_sources(self) -> list[TrainingSource]:
        return [source for item, source in self._rows if item.checkState(0) == Qt.CheckState.Checked]

    def add_directory(self, directory: Path) -> None:
        """List and check the databases in `directory`."""

        def on_success(datasets: list[Dataset]) -> None:
            self._save_check_states({_get_source_key(item): True for item in datasets})
            self._set_directories([*self._directories, str(directory)])

        self._context.tasks.start("Looking for records", lambda progress: find_datasets(directory), on_success)

    def refresh_list(self) -> None:
        recordings = list_trainable_recordings(self._context.store)
        self.list.blockSignals(True)
        self.list.clear()
        self._rows = []
        add_caption(self.list, "Labeled recordings")
        for info in recordings:
            timestamp = f"{info.started_at or info.stored_at:%Y-%m-%d %H:%M}"
            self._add_source_row(
                info.id, info.patient, format_duration(info.duration_s), f"{info.patient}\n{timestamp}, {info.source}"
            )
        if not recordings:
            add_caption(self.list, "None yet: correct some beats in Review", heading=False)
        add_caption(self.list, "Databases")
        for directory, datasets in self._datasets.items():
            if isinstance(datasets, str):
                row = add_row(self.list, directory.name, "⚠ unreadable")
                row.setToolTip(0, escape_tooltip(datasets))
                row.setData(0, _DIRECTORY_ROLE, str(directory))
                continue
            for item in datasets:
                title, size = (
                    _TITLES.get(item.directory.name, item.directory.name),
                    format_count(len(item.entries), "record"),
                )
                self._add_source_row(item, title, size, str(item.directory)).setData(0, _DIRECTORY_ROLE, str(directory))
        if not self._datasets:
            add_caption(self.list, "None yet: download one, or add a directory", heading=False)
        self.list.blockSignals(False)
        self.remove_directory_action.setEnabled(False)
        self.changed.emit()

    def _add_source_row(self, source: TrainingSource, title: str, size: str, tooltip: str) -> QTreeWidgetItem:
        item = add_row(self.list, title, size)
        checked = self._check_states.get(_get_source_key(source), isinstance(source, int))
        item.setCheckState(0, Qt.CheckState.Checked if checked else Qt.CheckState.Unchecked)
        item.setToolTip(0, escape_tooltip(tooltip))
        self._rows.append((item, source))
        return item

    def _get_current_directory(self) -> str | None:
        """Return the directory that the user added and that the current row comes from."""
        directory = (item := self.list.currentItem()) and item.data(0, _DIRECTORY_ROLE)
        return str(directory) if directory in self._directories else None

    def _remove_directory(self) -> None:
        self._set_directories([item for item in self._directories if item != self._get_current_directory()])

    def _set_directories(self, directories: list[str]) -> None:
        self._directories = list(dict.fromkeys(directories))
        self._context.settings.training_directories.set(json.dumps(self._directories))
        self._scan_datasets()

    def _on_item_checked(self, item: QTreeWidgetItem) -> None:
        source = next(source for entry, source in self._rows if entry is item)
        self._save_check_states({_get_source_key(source): item.checkState(0) == Qt.CheckState.Checked})
        self.changed.emit()

    def _save_check_states(self, check_states: dict[str, bool]) -> None:
        self._check_states |= check_states
        self._context.settings.training_check_states.set(json.dumps(self._check_states))

    def _scan_datasets(self) -> None:
        download_directory = get_databases_directory(self._context.store.directory)
        directories = [download_directory] * (download_directory / INDEX_NAME).exists() + [
            Path(item) for item in self._directories
        ]

        def scan_directories() -> dict[Path, list[Dataset] | str]:
            results: dict[Path, list[Dataset] | str] = {}
            listed: set[Path] = set()
            for directory in directories:
                try:
                    datasets = [item for item in find_datasets(directory) if item.directory not in listed]
                except (EcgError, OSError) as error:
                    results[directory] = str(error)
                else:
                    results.setdefault(directory, datasets)
                    listed |= {item.directory for item in datasets}
            return results

        def show_datasets(results: dict[Path, list[Dataset] | str]) -> None:
            self._datasets = results
            self.refresh_list()
            if errors := [item for item in results.values() if isinstance(item, str)]:
                self._context.notify(f"Left out of Train: {errors[0]}")

        self._context.tasks.start("Looking for records", lambda progress: scan_directories(), show_datasets, quiet=True)

    def _prompt_directory(self) -> None:
        if selected := QFileDialog.getExistingDirectory(self, "A directory of annotated WFDB records"):
            self.add_directory(Path(selected))

    def _show_download_dialog(self) -> None:
        dialog = DownloadDialog(self._context, self)
        dialog.downloaded.connect(lambda directory: self._save_check_states({str(directory): True}))
        dialog.ended.connect(self._scan_datasets)
        dialog.show_modeless()


def _get_source_key(source: TrainingSource) -> str:
    return str(source.directory if isinstance(source, Dataset) else source)
