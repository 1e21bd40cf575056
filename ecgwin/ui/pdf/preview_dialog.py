"""Previews and prints a PDF from the monitor. The dialog is modeless, so that alarms stay accessible."""

from collections.abc import Callable
from pathlib import Path

from PySide6.QtCore import Qt, QTimer
from PySide6.QtWidgets import QDialog, QPushButton, QWidget

from ecgwin.ui.pdf.preview import PdfPreview
from ecgwin.ui.tasks import TaskScheduler
from ecgwin.ui.widgets.basics import GAP, create_action_button, create_button, create_column, create_row
from ecgwin.ui.widgets.dialogs import show_error

_DEBOUNCE_MS = 300


class PreviewDialog(QDialog):
    """`render_pdf` runs off the GUI thread, with the value of `control` that `get_option` returns."""

    def __init__[Option](
        self,
        parent: QWidget | None,
        title: str,
        file_name: str,
        control: QWidget,
        get_option: Callable[[], Option],
        render_pdf: Callable[[Option], bytes],
    ) -> None:
        def start_rendering() -> None:
            def show_pdf(pdf: bytes) -> None:
                if option == get_option():
                    preview.show_pdf(pdf)

            option = get_option()
            self.tasks.start("Drawing the page", lambda _: render_pdf(option), show_pdf)

        super().__init__(parent)
        self.setWindowTitle(title)
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.control, self.tasks = control, TaskScheduler(self)
        self.tasks.failed.connect(lambda text: show_error(self, text))
        self.preview = preview = PdfPreview(self.tasks, lambda: Path.home() / file_name)
        self._timer = QTimer(self, interval=_DEBOUNCE_MS, singleShot=True)
        self._timer.timeout.connect(start_rendering)
        buttons = create_row(
            *map(create_action_button, preview.zoom_actions),
            create_action_button(preview.save_action),
            create_action_button(preview.print_action, "primary"),
            create_button("Close", self.reject),
        )
        buttons.insertWidget(2, control, 1)
        self.setLayout(create_column(preview, buttons, margin=GAP))
        for button in self.findChildren(QPushButton):
            button.setAutoDefault(False)
        self.resize(1000, 560)
        start_rendering()
        self.show()
        control.setFocus()

    def request_render(self) -> None:
        self.preview.set_current(False)
        self._timer.start()

    def done(self, result: int) -> None:
        self._timer.stop()
        for task in self.tasks.running:  # Closing must not abort a print job.
            task.wait_until_finished()
        super().done(result)
