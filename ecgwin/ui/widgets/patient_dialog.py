"""The form of a patient's details."""

import re
from dataclasses import replace
from datetime import date

from PySide6.QtWidgets import QCheckBox, QComboBox, QFormLayout, QLineEdit, QPlainTextEdit, QWidget

from ecgwin.core.errors import EcgError
from ecgwin.core.formatting import format_sentence
from ecgwin.storage.name_matching import is_same_name
from ecgwin.storage.patients import MAX_LENGTHS, SEXES, Patient
from ecgwin.ui.context import AppContext
from ecgwin.ui.widgets.basics import create_label
from ecgwin.ui.widgets.dialogs import FormDialog
from ecgwin.ui.widgets.record_text import format_demographics

MIN_BIRTH_YEAR = 1850


class PatientDialog(FormDialog):
    """Adds a patient, or edits one that has an id. Once accepted, `patient` is as it was saved."""

    def __init__(self, context: AppContext, parent: QWidget | None, patient: Patient | None = None) -> None:
        patient = patient or Patient()
        form = QFormLayout(verticalSpacing=8, horizontalSpacing=12)
        error_label = create_label(role="warning", wrap=True)
        title, action_text = ("Edit patient", "Save") if patient.id else ("New patient", "Add patient")
        super().__init__(parent, title, form, error_label, action_text=action_text)
        self._context, self.patient, self.error_label = context, patient, error_label
        self._warned_patient: Patient | None = None
        self.name = QLineEdit(patient.name, maxLength=MAX_LENGTHS["name"])
        self.number = QLineEdit(patient.record_number, maxLength=MAX_LENGTHS["record_number"])
        self.birth_date = QLineEdit(str(patient.birth_date or ""), placeholderText="Year-month-day, as 1958-03-27")
        self.sex = QComboBox()
        self.sex.addItems([sex.capitalize() or "Not given" for sex in SEXES])
        self.sex.setCurrentIndex(SEXES.index(patient.sex))
        self.pacemaker = QCheckBox("Has a &pacemaker")
        self.pacemaker.setChecked(patient.pacemaker)
        self.medication, self.notes = _create_text_box(patient.medication), _create_text_box(patient.notes)
        form.addRow("&Name", self.name)
        form.addRow("&Record number", self.number)
        form.addRow("&Birth date", self.birth_date)
        form.addRow("Se&x", self.sex)
        form.addRow("", self.pacemaker)
        form.addRow("&Medication", self.medication)
        form.addRow("No&tes", self.notes)
        self.setTabOrder(self.notes, self.ok)
        self.error_label.hide()
        self.setMinimumWidth(500)
        self.name.setFocus()

    def accept(self) -> None:
        patients = self._context.store.patients
        try:
            entered = self._read_form()
            if entered.id:
                patients.update_patient(entered)
                self.patient = patients.get_patient(entered.id)
            else:
                self._check_duplicate(entered)
                self.patient = patients.add_patient(entered)
        except EcgError as error:
            self.error_label.setText(format_sentence(error))
            self.error_label.show()
            return
        super().accept()
        self._context.records_changed.emit()

    def _read_form(self) -> Patient:
        return replace(
            self.patient,
            name=self.name.text(),
            record_number=self.number.text(),
            birth_date=_parse_birth_date(self.birth_date.text().strip()),
            sex=SEXES[self.sex.currentIndex()],
            pacemaker=self.pacemaker.isChecked(),
            medication=self.medication.toPlainText().strip(),
            notes=self.notes.toPlainText().strip(),
        )

    def _check_duplicate(self, entered: Patient) -> None:
        """Warn once about a likely duplicate. Accepting again adds the patient regardless."""
        if not entered.name.strip() or entered == self._warned_patient:
            return
        for existing in self._context.store.patients.search_patients(f"{entered.name} {entered.birth_date or ''}"):
            if existing.name and is_same_name(existing.name, entered.name):
                self._warned_patient = entered
                details = f" ({format_demographics(existing)})" if format_demographics(existing) else ""
                raise EcgError(
                    f"{existing.name}{details} is already a patient. If this is someone else, press Add patient again"
                )


def edit_patient(context: AppContext, parent: QWidget | None, patient: Patient | None = None) -> Patient | None:
    """Return the patient as saved, or None if the user cancels."""
    dialog = PatientDialog(context, parent, patient)
    return dialog.patient if dialog.run_modal() else None


def _create_text_box(text: str) -> QPlainTextEdit:
    box = QPlainTextEdit(text, tabChangesFocus=True)
    box.setFixedHeight(72)
    return box


def _parse_birth_date(text: str) -> date | None:
    """Parse year-month-day only, because 03/04 is a different day in different countries."""
    if not text:
        return None
    try:
        year, month, day = map(int, re.split(r"[-/. ]+", text))
        if year >= MIN_BIRTH_YEAR:
            return date(year, month, day)
    except ValueError, OverflowError:
        pass
    raise EcgError("type the birth date as year-month-day, such as 1958-03-27")
