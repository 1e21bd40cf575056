"""Patients: the worklist, and one example patient's timeline."""

from datetime import date, datetime

from ecgwin.services.analysis import open_analyzed_session
from ecgwin.storage.patients import Patient
from ecgwin.storage.store import Store
from ecgwin.ui.context import AppContext
from ecgwin.ui.window import MainWindow
from resources.screenshots.examples import SOURCE_NAME, simulate_recording

TIMELINE_DURATIONS_S = {
    datetime(2026, 3, 3, 9): {"sinus": 30},
    datetime(2026, 5, 12, 14): {"apc": 60},
    datetime(2026, 8, 20, 10): {"afib": 60},
    datetime(2026, 11, 9, 8): {"pvc": 90},
}
OTHER_PATIENTS_DURATIONS_S = {
    "B": {"av_block_3": 60},
    "C": {"pvc": 40, "vt": 6, "sinus": 20},
    "D": {"lbbb": 30},
    "E": {"paced": 30},
}


def prepare_window(window: MainWindow, context: AppContext) -> None:
    window.get_workspace("patients").show_patient(_add_examples(context.store))


def prepare_worklist(window: MainWindow, context: AppContext) -> None:
    _add_examples(context.store)
    window.get_workspace("patients").refresh_view()


def _add_examples(store: Store) -> int:
    """Add the example patients with analyzed recordings, and return the id of the one who has a timeline."""

    def add_study(patient: Patient, durations_s: dict[str, int], started_at: datetime) -> None:
        recording = simulate_recording(durations_s, patient.id, started_at)
        open_analyzed_session(store, store.recordings.add_recording(recording, patient.id, source=SOURCE_NAME))

    for index, (letter, durations_s) in enumerate(OTHER_PATIENTS_DURATIONS_S.items()):
        birth_date, sex = date(1949 + 7 * index, 2 + index, 12), ("male", "female")[index % 2]
        other = store.patients.add_patient(
            Patient(f"EXAMPLE-{index + 2}", f"Example Patient {letter}", birth_date, sex)
        )
        add_study(other, durations_s, datetime(2026, 11, 2 + index, 9 + index))
    patient = store.patients.add_patient(
        Patient(
            "EXAMPLE-1",
            "Example Patient A",
            date(1961, 4, 9),
            "female",
            medication="Bisoprolol 2.5 mg daily",
            notes="Referred for palpitations.",
        )
    )
    for started_at, durations_s in TIMELINE_DURATIONS_S.items():
        add_study(patient, durations_s, started_at)
    return patient.id
