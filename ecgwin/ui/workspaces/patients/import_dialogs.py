"""The dialog that asks for the patient during an import."""

from PySide6.QtWidgets import QCheckBox, QRadioButton, QWidget

from ecgwin.services.importing import ImportedFile, find_identity_conflicts, format_identity
from ecgwin.storage.patients import Patient
from ecgwin.ui.widgets.basics import create_label
from ecgwin.ui.widgets.dialogs import FormDialog


class PatientAssignmentDialog(FormDialog):
    """A choice between the selected patient and the identity in a file. Only a match is preselected."""

    def __init__(
        self,
        parent: QWidget,
        incoming: ImportedFile,
        selected_patient: Patient,
        matched_patient: Patient | None,
        has_more_files: bool,
    ) -> None:
        """`matched_patient` is the result of `whose`: a stored patient, a new one (id 0), or None."""
        file_patient = incoming.file_patient
        identity = f"names {format_identity(file_patient)}" if file_patient else "holds no patient identity"
        title, text = "Whose ECG is this?", f"{incoming.path.name} {identity}."
        if differing_fields := find_identity_conflicts(file_patient, selected_patient):
            title = "This file names another patient"
            text += f" That does not match {selected_patient.label} in {' and '.join(differing_fields)}."
        if matched_patient is None:
            alternative = "A new, unidentified patient"
        else:
            alternative = ("" if matched_patient.id else "A new patient: ") + format_identity(matched_patient)
        selected_option, alternative_option = (
            QRadioButton(option.replace("&", "&&")) for option in (format_identity(selected_patient), alternative)
        )
        scope = "the same identity" if file_patient else "no patient identity"
        apply_to_all = QCheckBox(f"Do the same for the &other files with {scope}")
        prompt = create_label(f"{text} File it under:", wrap=True)
        super().__init__(parent, title, prompt, selected_option, alternative_option, apply_to_all, action_text="Import")
        self.selected_patient_option, self.apply_to_all = selected_option, apply_to_all
        apply_to_all.setVisible(has_more_files)
        is_match = matched_patient is not None and matched_patient.id == selected_patient.id
        alternative_option.setVisible(not is_match)
        default_option = selected_option if is_match else alternative_option
        default_option.setChecked(True)
        default_option.setFocus()
        self.setMinimumWidth(560)
