"""The backup and encryption menu."""

from datetime import datetime
from functools import partial

from PySide6.QtCore import QObject, QUrl
from PySide6.QtGui import QDesktopServices
from PySide6.QtWidgets import QFormLayout, QLineEdit, QMenu, QWidget

from ecgwin.storage.backup import BACKUP_SUFFIX, BackupSummary, create_backup
from ecgwin.storage.catalog import SHORTEST_PASSPHRASE
from ecgwin.storage.encryption import set_passphrase
from ecgwin.ui.context import AppContext
from ecgwin.ui.widgets.basics import add_action, create_label, create_menu_button
from ecgwin.ui.widgets.dialogs import FormDialog, show_error
from ecgwin.ui.widgets.file_saving import ask_save_path, save_file
from ecgwin.ui.workspaces.patients.restore_actions import describe_backup_contents, describe_unreadable, restore_backup

_ENCRYPTION_NOTICE = (
    "Patients, samples, analyses, reports and new backups are encrypted, and ECGWin asks for the passphrase"
    " each time that it starts. If it is forgotten, nobody can open the records.\n\n"
    "Earlier backups stay as they are. The safety copies that ECGWin made before an update or a restore are"
    " removed."
)
_DECRYPTION_NOTICE = "The records will no longer be encrypted. Only your account on this computer will protect them."


class PassphraseDialog(FormDialog):
    def __init__(self, parent: QWidget, current_passphrase: str | None, removing: bool) -> None:
        form, error_label = QFormLayout(verticalSpacing=8, horizontalSpacing=12), create_label(role="warning")
        title = "Remove the" if removing else "Change the" if current_passphrase else "Set a"
        action_text = "Decrypt" if removing else "Change" if current_passphrase else "Encrypt"
        text = create_label(_DECRYPTION_NOTICE if removing else _ENCRYPTION_NOTICE, wrap=True)
        super().__init__(parent, f"{title} passphrase", text, form, error_label, action_text=action_text)
        self._current_passphrase, self._removing, self.error_label = current_passphrase, removing, error_label
        self.old, self.new, self.confirmation = (QLineEdit(echoMode=QLineEdit.EchoMode.Password) for _ in range(3))
        if current_passphrase:
            form.addRow("&Current passphrase", self.old)
        if not removing:
            form.addRow("&New passphrase", self.new)
            form.addRow("&Confirm passphrase", self.confirmation)
        (self.old if current_passphrase else self.new).setFocus()
        self.setMinimumWidth(540)

    @property
    def passphrase(self) -> str | None:
        return None if self._removing else self.new.text()

    def accept(self) -> None:
        if self._current_passphrase and self.old.text() != self._current_passphrase:
            self.error_label.setText("The current passphrase is wrong.")
        elif not self._removing and len(self.new.text()) < SHORTEST_PASSPHRASE:
            self.error_label.setText(f"Use at least {SHORTEST_PASSPHRASE} characters. A few words are best.")
        elif self.new.text() != self.confirmation.text():
            self.error_label.setText("The two do not match.")
        else:
            super().accept()


class BackupActions(QObject):
    def __init__(self, context: AppContext, workspace: QWidget) -> None:
        super().__init__(workspace)
        self._context, self._workspace = context, workspace
        self.back_up = add_action(
            workspace, "Back up…", "Ctrl+B", self._create_backup, "Save all the records as one file"
        )
        self.restore = add_action(workspace, "Restore a backup…", None, partial(restore_backup, context, workspace))
        self.encrypt = add_action(workspace, "Set a passphrase…", None, partial(self._edit_passphrase, False))
        self.decrypt = add_action(workspace, "Remove the passphrase…", None, partial(self._edit_passphrase, True))
        self.reveal = add_action(workspace, "Show the data directory", None, self._open_data_directory)
        self.button = create_menu_button(self._populate_menu, "Backups and the passphrase")
        self.button.setText("Backup and encryption")

    def _populate_menu(self, menu: QMenu) -> None:
        encrypted = self._context.store.encrypted
        self.encrypt.setText("Change the passphrase…" if encrypted else "Set a passphrase…")
        last_backup = self._context.settings.last_backup_time.get()
        menu.addAction(f"Last backup: {last_backup or 'never'}").setEnabled(False)
        menu.addActions([self.back_up, self.restore])
        menu.addSeparator()
        menu.addAction(f"The records are {'' if encrypted else 'not '}encrypted").setEnabled(False)
        menu.addActions([self.encrypt, self.decrypt] if encrypted else [self.encrypt])
        menu.addSeparator()
        menu.addAction(self.reveal)

    def _create_backup(self) -> None:
        context, name = self._context, f"ECGWin-{datetime.now():%Y-%m-%d-%H%M}{BACKUP_SUFFIX}"
        if path := ask_save_path(context, self._workspace, "Back up the records", name, BACKUP_SUFFIX):
            save_file(
                context,
                self._workspace,
                "Backing up",
                partial(create_backup, context.store, path),
                self._on_backup_finished,
            )

    def _on_backup_finished(self, contents: BackupSummary) -> None:
        self._context.settings.last_backup_time.set(f"{datetime.now():%Y-%m-%d %H:%M}")
        self._context.notify(f"Backed up {describe_backup_contents(contents)}")
        if contents.unreadable_ids:
            show_error(
                self._workspace,
                f"{describe_unreadable(contents)} The backup has everything else. Keep your earlier backups.",
            )

    def _edit_passphrase(self, removing: bool) -> None:
        context = self._context
        dialog = PassphraseDialog(self._workspace, context.store.db.key, removing)
        if dialog.run_modal():
            context.tasks.start(
                "Decrypting the records" if removing else "Encrypting the records",
                partial(set_passphrase, context.store, dialog.passphrase),
                lambda _: context.notify(f"The records are {'no longer ' * removing}encrypted"),
            )

    def _open_data_directory(self) -> None:
        QDesktopServices.openUrl(QUrl.fromLocalFile(self._context.store.directory))
