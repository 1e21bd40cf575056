"""Merge, move and delete actions, with their confirmations."""

from collections.abc import Callable, Sequence

from PySide6.QtWidgets import QWidget

from ecgwin.core.errors import EcgError
from ecgwin.core.formatting import format_count, format_sentence
from ecgwin.services.importing import find_identity_conflicts, format_identity
from ecgwin.storage.patients import Patient
from ecgwin.storage.recording_info import RecordingInfo
from ecgwin.ui.context import AppContext
from ecgwin.ui.widgets.dialogs import ask_confirmation, show_error
from ecgwin.ui.widgets.pickers import select_patient


def apply_change(context: AppContext, parent: QWidget, operation: Callable[[], object], success_message: str) -> bool:
    """Run `operation` in one transaction, notify the user and other workspaces, and return success."""
    try:
        with context.store.db.begin_transaction():
            operation()
    except EcgError as error:
        show_error(parent, format_sentence(error))
        return False
    context.notify(success_message)
    context.records_changed.emit()
    return True


def merge_patients(context: AppContext, parent: QWidget, patient: Patient) -> None:
    store = context.store
    other_id = select_patient(store, parent, f"Who is the same person as {patient.label}?", "Next")
    if other_id is None:
        return
    target, duplicate = patient, store.patients.get_patient(other_id)
    if not (target.name or target.record_number):
        target, duplicate = duplicate, target
    recordings = format_count(len(store.recordings.list_recordings(duplicate.id)), "recording")
    detail = f"Stays: {format_identity(target)}.\nJoins them, with {recordings}: {format_identity(duplicate)}.\n\n"
    if differing_fields := find_identity_conflicts(duplicate, target):
        detail += f"They differ in {' and '.join(differing_fields)}. Make sure that they are one person. "
    detail += "Details that differ are kept in the notes. A merge cannot be undone."
    if target.id == duplicate.id or ask_confirmation(parent, "Merge these two patients?", "Merge", detail):
        apply_change(
            context,
            parent,
            lambda: store.patients.merge_patients(target.id, duplicate.id),
            f"Merged into {target.label}",
        )


def move_recordings(context: AppContext, parent: QWidget, recordings: Sequence[RecordingInfo]) -> int | None:
    """Return the id of the destination patient, or None if nothing was moved."""
    store, description = context.store, format_count(len(recordings), "recording")
    patient_id = select_patient(store, parent, f"Move {description} from {recordings[0].patient} to…", "Move")
    if patient_id is None:
        return None
    name = store.patients.get_patient(patient_id).label
    signed_warning = (
        "It names the current patient, so the recording will read as unconfirmed until it is signed again."
        " The signed report comes back if you move the recording back."
    )
    if any(info.signed for info in recordings) and not ask_confirmation(
        parent, "Move a recording that has a signed report?", "Move", signed_warning
    ):
        return None

    def move_all() -> None:
        for info in recordings:
            store.recordings.move_recording(info.id, patient_id)

    return patient_id if apply_change(context, parent, move_all, f"Moved {description} to {name}") else None


def delete_patient(context: AppContext, parent: QWidget, patient: Patient) -> None:
    recordings = format_count(len(context.store.recordings.list_recordings(patient.id)), "recording")
    question = f"Move {patient.label}, with {recordings}, to the trash?"
    if ask_confirmation(parent, question, "Delete", "They can be restored until the trash is emptied."):
        success_message = f"{patient.label} is in the trash"
        apply_change(context, parent, lambda: context.store.trash.delete_patient(patient.id), success_message)


def delete_recordings(context: AppContext, parent: QWidget, recordings: Sequence[RecordingInfo]) -> None:
    description = format_count(len(recordings), "recording")

    def delete_all() -> None:
        for info in recordings:
            context.store.trash.delete_recording(info.id)

    if ask_confirmation(
        parent, f"Move {description} to the trash?", "Delete", "It can be undone until the trash is emptied."
    ):
        apply_change(context, parent, delete_all, f"Moved {description} to the trash")
