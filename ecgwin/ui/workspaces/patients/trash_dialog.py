"""The trash: restores or permanently erases deleted patients and recordings."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from PySide6.QtWidgets import QAbstractItemView, QDialogButtonBox, QWidget

from ecgwin.ui.context import AppContext
from ecgwin.ui.widgets import record_text
from ecgwin.ui.widgets.basics import create_button, create_label, create_table
from ecgwin.ui.widgets.dialogs import FormDialog, ask_confirmation, show_error
from ecgwin.ui.workspaces.patients.list_widgets import fill_table
from ecgwin.ui.workspaces.patients.patient_actions import apply_change

_ERASE_WARNING = (
    "Their samples, labels, alarms and signed reports go too, also from the safety copies that ECGWin made"
    " before an update or a restore. Your own backups and exports are not touched. This cannot be undone."
)


class TrashDialog(FormDialog):
    def __init__(self, context: AppContext, parent: QWidget) -> None:
        view, hint = (create_table("Trash", ("What", "Patient", "Details")), create_label(role="muted"))
        super().__init__(parent, "Trash", hint, view)
        self._context, self.table, self._hint = context, view, hint
        self._restore_callbacks: list[Callable[[], None]] = []
        view.setSelectionMode(QAbstractItemView.SelectionMode.ExtendedSelection)
        self.restore = create_button("&Restore", self._restore_selected, "primary", "Restore the selected rows")
        self.erase = create_button("&Empty the trash…", self._empty_trash, tooltip="Erase everything permanently")
        self.buttons.addButton(self.restore, QDialogButtonBox.ButtonRole.ActionRole)
        self.buttons.addButton(self.erase, QDialogButtonBox.ButtonRole.ResetRole)
        view.itemSelectionChanged.connect(self._update_enabled_state)
        context.records_changed.connect(self._refresh_table)
        self._refresh_table()
        self.resize(920, 440)

    def _refresh_table(self) -> None:
        store = self._context.store
        patients, recordings = store.trash.list_patients(), store.trash.list_recordings()
        self._restore_callbacks = [partial(store.trash.restore_patient, entry.id) for entry in patients]
        self._restore_callbacks += [partial(store.trash.restore_recording, entry.id) for entry in recordings]
        rows = [
            ("Patient, with their recordings", entry.label, record_text.format_demographics(entry, brief=True))
            for entry in patients
        ]
        rows += [
            ("Recording", entry.patient, f"{record_text.format_headline(entry)}  ·  {entry.source}")
            for entry in recordings
        ]
        fill_table(self.table, rows)
        self.table.setCurrentIndex(self.table.model().index(0, 0))
        self._hint.setText(
            "These are kept until the trash is emptied."
            if rows
            else "The trash is empty. Deleted patients and recordings wait here, and can be restored."
        )
        self._update_enabled_state()

    def _update_enabled_state(self) -> None:
        self.restore.setEnabled(bool(self.table.selectedItems()))
        self.erase.setEnabled(bool(self._restore_callbacks))

    def _restore_selected(self) -> None:
        selected = [self._restore_callbacks[index.row()] for index in self.table.selectionModel().selectedRows()]
        apply_change(self._context, self, lambda: [restore() for restore in selected], "Restored from the trash")

    def _empty_trash(self) -> None:
        context = self._context
        if ask_confirmation(self, "Erase everything in the trash?", "Erase permanently", _ERASE_WARNING):
            task = context.tasks.start(
                "Emptying the trash",
                lambda _: context.store.trash.erase_all(),
                partial(_report_erasure, context, self.parentWidget() or self),
            )
            task.finished.connect(context.records_changed)


def _report_erasure(context: AppContext, parent: QWidget, skipped_copies: list[Path]) -> None:
    context.notify("Erased")
    if skipped_copies:
        show_error(
            parent,
            "These safety copies could not be edited, and may still hold what was erased. They may be"
            " damaged, or have another passphrase. Delete them if you no longer need them:"
            f" {', '.join(map(str, skipped_copies))}",
        )
