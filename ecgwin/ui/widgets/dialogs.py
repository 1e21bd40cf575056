"""Form dialogs and message boxes, always in plain text."""

from collections.abc import Iterator
from contextlib import contextmanager

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QDialog, QDialogButtonBox, QLineEdit, QMessageBox, QWidget

from ecgwin.core.errors import EcgError
from ecgwin.core.formatting import format_sentence
from ecgwin.ui.widgets.basics import GAP, LayoutItem, create_column, create_label, set_role


class FormDialog(QDialog):
    """Content above an `action_text` button and Cancel. Without `action_text`, only Close is shown."""

    def __init__(self, parent: QWidget | None, title: str, *content: LayoutItem, action_text: str = "") -> None:
        super().__init__(parent)
        self.setWindowTitle(title)
        standard = QDialogButtonBox.StandardButton
        self.buttons = QDialogButtonBox(standard.Ok | standard.Cancel if action_text else standard.Close)
        self.buttons.accepted.connect(self.accept)
        self.buttons.rejected.connect(self.reject)
        if action_text:
            self.ok = self.buttons.button(standard.Ok)
            self.ok.setText(action_text)
            set_role(self.ok, "primary")
        self.setLayout(create_column(create_label(title, "title"), *content, self.buttons, spacing=GAP, margin=20))

    def run_modal(self) -> bool:
        """Block until closed; return whether accepted. Fields stay valid until the event loop resumes."""
        accepted = bool(self.exec())
        self.deleteLater()
        if parent := self.parentWidget():
            # When two dialogs close at once, some window managers leave no window with keyboard focus.
            parent.activateWindow()
        return accepted

    def show_modeless(self) -> None:
        """Show the dialog without blocking the main window, and delete it on close."""
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.show()
        self.activateWindow()


def show_error(parent: QWidget | None, text: str, detail: str = "") -> QMessageBox:
    """Show an error without blocking the window, so that an alarm can still be acknowledged."""
    box = _create_message_box(parent, QMessageBox.Icon.Warning, text)
    box.setDetailedText(detail)
    box.setStandardButtons(QMessageBox.StandardButton.Ok)
    box.setEscapeButton(QMessageBox.StandardButton.Ok)
    box.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    box.setModal(False)
    box.show()
    return box


@contextmanager
def report_errors(parent: QWidget) -> Iterator[None]:
    """Show an `EcgError` from the block as a message, instead of raising it."""
    try:
        yield
    except EcgError as error:
        show_error(parent, format_sentence(error))


def show_information(parent: QWidget | None, text: str) -> None:
    """Show a modal message and block until it is dismissed."""
    _create_message_box(parent, QMessageBox.Icon.Information, text).exec()


def ask_confirmation(parent: QWidget | None, question: str, action_text: str, detail: str = "") -> bool:
    """Ask for confirmation of a destructive action. Enter and Escape both cancel."""
    box = _create_message_box(parent, QMessageBox.Icon.NoIcon, f"{question}\n\n{detail}".strip())
    accept_button = box.addButton(action_text, QMessageBox.ButtonRole.AcceptRole)
    set_role(accept_button, "danger")
    box.setDefaultButton(box.addButton(QMessageBox.StandardButton.Cancel))
    box.exec()
    box.deleteLater()
    return box.clickedButton() is accept_button


def ask_text(parent: QWidget | None, title: str, prompt: str, text: str = "", secret: bool = False) -> str | None:
    """Return a line of text, or None if the user cancels."""
    field = QLineEdit(text)
    field.setMinimumWidth(380)
    field.setAccessibleName(prompt)
    field.selectAll()
    if secret:
        field.setEchoMode(QLineEdit.EchoMode.Password)
    dialog = FormDialog(parent, title, create_label(prompt, "muted", wrap=True), field, action_text="OK")
    return field.text() if dialog.run_modal() else None


def _create_message_box(parent: QWidget | None, icon: QMessageBox.Icon, text: str) -> QMessageBox:
    box = QMessageBox(icon, "ECGWin", text, parent=parent)
    box.setTextFormat(Qt.TextFormat.PlainText)
    return box
