"""Review, with a template of ventricular beats selected."""

from datetime import datetime

from PySide6.QtTest import QTest

from ecgwin.core.labels import Beat
from ecgwin.storage.patients import Patient
from ecgwin.ui.context import AppContext
from ecgwin.ui.window import MainWindow
from resources.screenshots.examples import SOURCE_NAME, simulate_recording

DURATIONS_S = {
    "pvc": 240, "apc": 150, "afib": 180, "sinus_arrhythmia": 120, "bigeminy": 40, "vt": 4, "sinus": 100,
    "noise": 16, "sinus_brady": 50,
}  # fmt: skip


def prepare_window(window: MainWindow, context: AppContext) -> None:
    recording = simulate_recording(DURATIONS_S, seed=0, started_at=datetime(2026, 3, 3, 9, 30))
    patient = Patient(record_number="EXAMPLE-1", name="Example Patient")
    context.open_recording(context.store.recordings.add_recording(recording, patient, source=SOURCE_NAME))
    while context.tasks.running:
        QTest.qWait(20)
    pane = window.get_workspace("review").editor.panes.activate_pane("Templates")
    pane.cards.clearSelection()
    pane.cards.setCurrentRow([template.kind for template in pane.templates].index(Beat.PVC))
