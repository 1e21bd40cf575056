import pytest
from PySide6.QtGui import QKeySequence
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication

from ecgwin.storage.patients import Patient


@pytest.fixture
def press_keys(wait_for_tasks):
    """Press keys in the focused widget, waiting for background tasks after each one."""

    def send_keys(*keys):
        for key in keys:
            QTest.keySequence(QApplication.focusWidget(), QKeySequence(key))
            wait_for_tasks()

    return send_keys


@pytest.fixture
def open_editor(window, context, wait_for_tasks):
    """Store a recording, open it in Review, and return its editor."""

    def open_recording(recording, name="Example Patient"):
        context.open_recording(context.store.recordings.add_recording(recording, Patient(name=name)))
        wait_for_tasks()
        return window.get_workspace("review").editor

    return open_recording
