"""Train, after training the classic network with a class for isolated ventricular beats."""

from PySide6.QtCore import QEventLoop

from ecgwin.core.labels import Beat
from ecgwin.review.session import ReviewSession
from ecgwin.services.analysis import analyze_session
from ecgwin.storage.patients import Patient
from ecgwin.training.paper_labels import CustomClass
from ecgwin.ui.context import AppContext
from ecgwin.ui.window import MainWindow
from resources.screenshots.examples import SOURCE_NAME, simulate_recording

DURATIONS_S = {"pvc": 120, "apc": 60, "bigeminy": 20}


def prepare_window(window: MainWindow, context: AppContext) -> None:
    """Use three simulated patients, with model-labeled beats."""
    store = context.store
    for seed, letter in enumerate("ABC", 1):
        recording = simulate_recording(DURATIONS_S, seed)
        patient = store.patients.add_patient(Patient(name=f"Example Patient {letter}"))
        session = ReviewSession.get_shared(
            store, store.recordings.add_recording(recording, patient.id, source=SOURCE_NAME)
        )
        analyze_session(session)
        beats = session.reading.beats
        for kind in set(beats.kind.tolist()) - {Beat.UNKNOWN}:
            session.relabel_beats(beats.time_s[beats.kind == kind], Beat(kind))
    workspace = window.get_workspace("train")
    workspace.sources.refresh_list()
    workspace.classes.add_custom_class(CustomClass("pvc", Beat.PVC))
    workspace.settings.spin_boxes["iterations"].setValue(1000)
    while context.tasks.running:
        QEventLoop().processEvents(QEventLoop.ProcessEventsFlag.WaitForMoreEvents)
    workspace.start_action.trigger()
