"""Shows unhandled exceptions in a dialog while monitoring and recording continue."""

import sys
import threading
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from types import TracebackType

from PySide6.QtCore import QObject, Qt, Signal
from PySide6.QtWidgets import QWidget

from ecgwin.core.errors import EcgError
from ecgwin.ui.widgets.dialogs import show_error

UNEXPECTED_ERROR_MESSAGE = "Something unexpected went wrong, and the last action may not have been done."
MAX_DIALOGS = 3


class ExceptionHandler(QObject):
    """Handles uncaught exceptions from any thread. Nothing is logged: a message may name a patient."""

    _exception_raised = Signal(str, str)

    def __init__(self, window: QWidget) -> None:
        super().__init__(window)
        self._window = window
        self._visible_messages: set[str] = set()
        self._exception_raised.connect(self._show_dialog, Qt.ConnectionType.QueuedConnection)

    @contextmanager
    def install_hooks(self) -> Iterator[None]:
        previous_hooks = sys.excepthook, threading.excepthook
        sys.excepthook = self.report_exception
        threading.excepthook = lambda hook_args: self.report_exception(
            hook_args.exc_type, hook_args.exc_value, hook_args.exc_traceback
        )
        try:
            yield
        finally:
            sys.excepthook, threading.excepthook = previous_hooks

    def report_exception(
        self, exception_type: type[BaseException], error: BaseException | None, trace: TracebackType | None
    ) -> None:
        if isinstance(error, EcgError):
            self._exception_raised.emit(str(error), "")
        elif not issubclass(exception_type, SystemExit):
            text = f"{UNEXPECTED_ERROR_MESSAGE}\n\nAny recording continues. ({exception_type.__name__})"
            self._exception_raised.emit(text, "".join(traceback.format_exception(exception_type, error, trace)))

    def _show_dialog(self, text: str, detail: str) -> None:
        # An error in a timer repeats many times a second.
        if text not in self._visible_messages and len(self._visible_messages) < MAX_DIALOGS:
            self._visible_messages.add(text)
            show_error(self._window, text, detail).finished.connect(lambda: self._visible_messages.discard(text))
