"""The dialog that downloads a PhysioNet database."""

from pathlib import Path

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QFormLayout, QLineEdit, QProgressBar, QWidget

from ecgwin.training.physionet_download import (
    DATABASE_CATALOG,
    download_database,
    get_databases_directory,
    get_default_server,
)
from ecgwin.ui.context import AppContext
from ecgwin.ui.tasks import Task
from ecgwin.ui.widgets.basics import create_label
from ecgwin.ui.widgets.dialogs import FormDialog
from ecgwin.ui.workspaces.train.tables import add_row, create_list

_NAME_ROLE = Qt.ItemDataRole.UserRole
_PROGRESS_STEPS = 1000


class DownloadDialog(FormDialog):
    """Sends no request until the user presses Download."""

    downloaded = Signal(Path)
    ended = Signal()
    """A download finished, failed or was canceled. Completed records are kept."""

    def __init__(self, context: AppContext, parent: QWidget | None) -> None:
        database_list = create_list("Databases", ["Database", "Contents"])
        for database in DATABASE_CATALOG:
            add_row(database_list, database.title, database.contents).setData(0, _NAME_ROLE, database.name)
        name = QLineEdit(placeholderText="Choose above, or type NAME or NAME/VERSION")
        server = QLineEdit(get_default_server())
        form = QFormLayout()
        form.addRow("&Name", name)
        form.addRow("&Server", server)
        note = create_label(
            "Nothing about your patients is sent. Each database has its own license and citation.", "muted"
        )
        progress_bar, error_label = (
            QProgressBar(maximum=_PROGRESS_STEPS, textVisible=False),
            create_label(role="danger", wrap=True),
        )
        super().__init__(
            parent, "Download a database", database_list, form, note, progress_bar, error_label, action_text="Download"
        )
        self.name, self.server, self.progress_bar, self.error_label = name, server, progress_bar, error_label
        self._context, self._inputs = context, (database_list, name, server, self.ok)
        self._task: Task | None = None
        self._succeeded = False
        database_list.currentItemChanged.connect(lambda item: name.setText(item.data(0, _NAME_ROLE)))
        database_list.setCurrentIndex(database_list.model().index(0, 0))
        database_list.setMinimumSize(600, 180)
        self._show_busy(False)

    def accept(self) -> None:
        name, server = self.name.text().strip(), self.server.text().strip()
        directory = get_databases_directory(self._context.store.directory)

        def on_success(entries: object) -> None:
            self.downloaded.emit(directory / name.partition("/")[0])
            self._context.notify(f"Downloaded {name}")
            self._succeeded = True

        self._task = self._context.tasks.start(
            f"Downloading {name}",
            lambda progress: download_database(name, directory, server=server, progress=progress),
            on_success,
            lambda error: self.error_label.setText(f"Not downloaded: {error}"),
        )
        self._task.progress_changed.connect(self._show_progress)
        self._task.finished.connect(self._on_finished)
        self.error_label.clear()
        self._show_busy(True)

    def reject(self) -> None:
        if self._task:
            self._task.cancel()
            self.error_label.setText("Stopping…")
        else:
            super().reject()

    def _show_progress(self, fraction: float) -> None:
        self.progress_bar.setValue(round(fraction * _PROGRESS_STEPS))

    def _on_finished(self) -> None:
        canceled, self._task = self._task and self._task.cancelled, None
        self._show_busy(False)
        self.ended.emit()
        if self._succeeded or canceled:
            self.done(int(self._succeeded))

    def _show_busy(self, busy: bool) -> None:
        self.progress_bar.setValue(0)
        self.progress_bar.setVisible(busy)
        for widget in self._inputs:
            widget.setEnabled(not busy)
