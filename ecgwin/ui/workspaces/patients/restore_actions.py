"""Restoring a backup from the window."""

import atexit
import sys
from pathlib import Path

from PySide6.QtCore import QProcess
from PySide6.QtWidgets import QFileDialog, QProgressBar, QWidget

from ecgwin.core.errors import EcgError
from ecgwin.core.formatting import format_count, format_sentence
from ecgwin.storage.backup import BACKUP_SUFFIX, BackupSummary, cancel_restore, confirm_restore, prepare_restore
from ecgwin.storage.database import CorruptDataError, PassphraseRequiredError
from ecgwin.storage.paths import CATALOG_FILE_NAME, ENCRYPTED_MARKER_NAME, DataPaths, get_data_directory
from ecgwin.ui.context import AppContext
from ecgwin.ui.tasks import TaskScheduler
from ecgwin.ui.widgets.basics import create_label
from ecgwin.ui.widgets.dialogs import FormDialog, ask_confirmation, show_error
from ecgwin.ui.workspaces.patients.unlock import ask_passphrase

_TITLE = "Restore a backup"
_MAX_LISTED_RECORDINGS = 10


def restore_backup(context: AppContext, parent: QWidget) -> None:
    """Restore a backup and restart, so that no workspace keeps showing replaced records."""
    store = context.store
    try:
        with store.lock_exclusive():
            if store.recordings.list_in_progress():
                raise EcgError("a recording is running; stop it or disconnect the device before restoring a backup")
            directory = context.settings.get_save_directory(BACKUP_SUFFIX).get()
            if (
                _select_and_prepare_backup(parent, store.paths, directory, "Restore and restart", store.db.key)
                and parent.window().close()
            ):
                confirm_restore(store.paths)
                atexit.register(restart_application)
    except EcgError as error:
        show_error(parent, format_sentence(error))
    finally:
        cancel_restore(store.paths)


def restore_damaged(parent: QWidget | None, damage_error: CorruptDataError, records_passphrase: str | None) -> bool:
    """Offer to restore a backup when the store is damaged. Return False if the user chooses to quit."""
    layout = DataPaths(get_data_directory())
    text = create_label(
        f"{format_sentence(damage_error)}\n\nNothing has been changed, and the damaged files will be kept.", wrap=True
    )
    if not FormDialog(parent, "The records are damaged", text, action_text="Restore a backup…").run_modal():
        return False
    try:
        if _select_and_prepare_backup(parent, layout, str(Path.home()), "Restore", records_passphrase):
            confirm_restore(layout)
    except EcgError as error:
        FormDialog(parent, "Not restored", create_label(format_sentence(error), wrap=True)).run_modal()
    return True


def restart_application() -> None:
    QProcess.startDetached(sys.executable, [] if getattr(sys, "frozen", False) else ["-m", "ecgwin"])


def _select_and_prepare_backup(
    parent: QWidget | None, layout: DataPaths, directory: str, action_text: str, records_passphrase: str | None
) -> bool:
    """Return whether the user selected a valid backup and confirmed the restore."""
    kinds = f"Backups and safety copies (*{BACKUP_SUFFIX} {CATALOG_FILE_NAME})"
    name, _ = QFileDialog.getOpenFileName(parent, _TITLE, directory, kinds)
    passphrase = None
    while name:
        try:
            contents = _prepare_with_progress(parent, layout, Path(name), passphrase, records_passphrase)
            return bool(
                contents and ask_confirmation(parent, *_build_confirmation(layout, Path(name), contents, action_text))
            )
        except PassphraseRequiredError as error:
            passphrase = ask_passphrase(parent, "Unlock the backup", error)
            if passphrase is None:
                break
    return False


def _prepare_with_progress(
    parent: QWidget | None, layout: DataPaths, source: Path, passphrase: str | None, records_passphrase: str | None
) -> BackupSummary | None:
    """Unpack the backup under a progress dialog, which works before the main window exists."""
    bar = QProgressBar()
    bar.setMinimumWidth(420)
    dialog = FormDialog(parent, "Checking the backup", bar)
    results: list[BackupSummary | Exception] = []
    tasks = TaskScheduler()
    task = tasks.start(
        _TITLE,
        lambda progress: prepare_restore(layout, source, passphrase, progress, records_passphrase),
        results.append,
        results.append,
    )
    tasks.changed.connect(lambda: bar.setValue(round(100 * task.fraction)))
    task.finished.connect(dialog.accept)
    if not dialog.run_modal():
        tasks.stop_all()
        return None
    for result in results:
        if isinstance(result, Exception):
            raise result if isinstance(result, EcgError) else EcgError(str(result))
        return result
    return None


def describe_backup_contents(contents: BackupSummary) -> str:
    return (
        f"{format_count(contents.patient_count, 'patient')} and {format_count(contents.recording_count, 'recording')}"
    )


def describe_unreadable(contents: BackupSummary) -> str:
    labels = list(contents.unreadable_labels[:_MAX_LISTED_RECORDINGS])
    if remaining_ids := contents.unreadable_ids[_MAX_LISTED_RECORDINGS:]:
        labels.append(f"recordings {', '.join(map(str, remaining_ids))}")
    return f"Samples are missing or damaged in {'; '.join(labels)}."


def _build_confirmation(
    layout: DataPaths, source: Path, contents: BackupSummary, action_text: str
) -> tuple[str, str, str]:
    detail = f"It holds {describe_backup_contents(contents)}."
    if contents.unreadable_ids:
        detail += f" {describe_unreadable(contents)}"
    if (layout.records / ENCRYPTED_MARKER_NAME).exists():
        detail += " The records stay encrypted."
    detail += (
        " Whatever was added since will no longer show."
        f" The current records are set aside in {layout.safety_copies}, and can be restored from there."
    )
    return f"Replace the records with {source.name}?", action_text, detail
