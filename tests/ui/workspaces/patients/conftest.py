from collections import deque
from datetime import date, datetime

import pytest
from PySide6.QtCore import QTimer
from PySide6.QtWidgets import QApplication, QFileDialog, QMessageBox

from ecgwin.core.recording import Lead, Recording
from ecgwin.storage.patients import Patient
from ecgwin.ui.workspaces.patients.workspace import PATIENTS_TAB


class ScriptedUser:
    """Answers modal dialogs in order. An unexpected dialog is rejected, and fails the test."""

    def __init__(self, monkeypatch):
        self.steps, self.unexpected, self._monkeypatch = deque(), [], monkeypatch
        self.timer = QTimer(interval=10)
        self.timer.timeout.connect(self._handle_dialog)
        self.timer.start()

    def queue_steps(self, *steps):
        """Each step is a function of the dialog, or the text of a message box's button."""
        self.steps.extend(steps)

    def set_file_dialog_result(self, path):
        self._monkeypatch.setattr(QFileDialog, "getOpenFileNames", lambda *_, **__: ([str(path)], ""))
        for name in ("getOpenFileName", "getSaveFileName"):
            self._monkeypatch.setattr(QFileDialog, name, lambda *_, **__: (str(path), ""))

    def _handle_dialog(self):
        dialog = QApplication.activeModalWidget()
        if dialog is None or dialog.windowTitle() == "Checking the backup":
            return
        try:
            if not self.steps:
                self.unexpected.append(dialog.windowTitle())
            elif isinstance(step := self.steps.popleft(), str):
                assert isinstance(dialog, QMessageBox)
                next(button for button in dialog.buttons() if button.text().replace("&", "") == step).click()
            else:
                step(dialog)
        finally:
            if dialog.isVisible():
                dialog.reject()


@pytest.fixture
def user(qapp, monkeypatch):
    scripted_user = ScriptedUser(monkeypatch)
    yield scripted_user
    scripted_user.timer.stop()
    assert not scripted_user.steps
    assert not scripted_user.unexpected


@pytest.fixture
def workspace(window, user):
    window.show_workspace("patients")
    patients_workspace = window.get_workspace("patients")
    patients_workspace.tabs.setCurrentIndex(PATIENTS_TAB)
    return patients_workspace


@pytest.fixture
def example_patient(context, workspace, real_ecg):
    """The selected patient, who has two recordings."""
    patient = context.store.patients.add_patient(Patient("EX-1", "Örnek Işık", date(1960, 1, 2)))
    for month in (1, 2):
        lead = Lead("II", 360.0, real_ecg.between(30 * month, 30 * month + 20))
        context.store.recordings.add_recording(Recording((lead,), datetime(2025, month, 1)), patient.id)
    workspace.show_patient(patient.id)
    return patient
