"""One patient's details, recordings, alarms and history."""

from collections.abc import Sequence

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QSizePolicy, QTabWidget, QWidget

from ecgwin.storage.patients import Patient, PatientKind
from ecgwin.ui.context import AppContext
from ecgwin.ui.widgets import record_text
from ecgwin.ui.widgets.basics import Card, add_action, create_action_button, create_label, create_row, escape_tooltip
from ecgwin.ui.widgets.patient_dialog import edit_patient
from ecgwin.ui.workspaces.patients import patient_actions
from ecgwin.ui.workspaces.patients.history_tables import AlarmsPane, create_audit_table, fill_audit_table
from ecgwin.ui.workspaces.patients.recordings_pane import RecordingsPane

_MAX_VISIBLE_CHARACTERS = 160
_HINTS = {
    PatientKind.PERSON: "No other details",
    PatientKind.UNIDENTIFIED: "Use Edit to name them, or Merge if they are already a patient.",
    PatientKind.SIMULATED: "Recordings of the simulator are kept here, apart from real patients'.",
}


class PatientChart(Card):
    def __init__(self, context: AppContext, *empty_buttons: QWidget) -> None:
        super().__init__()
        self._context = context
        self.patient = Patient()
        self.name, self.pacemaker = create_label(role="title", wrap=True), create_label("PACEMAKER", "badge")
        self.name.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
        self.identity, self.medication, self.notes = (
            create_label(role="muted"),
            create_label(wrap=True),
            create_label(wrap=True),
        )
        self.edit = add_action(self, "Edit…", "F2", self._edit_patient, "Edit the patient's details", "edit")
        self.merge = add_action(
            self, "Merge…", "Ctrl+Shift+M", self._merge_patient, "Merge with a duplicate patient", "merge"
        )
        self.delete = add_action(
            self, "Delete patient", "Ctrl+Shift+D", self._delete_patient, "Move the patient to the trash", "delete"
        )
        self.header.addWidget(self.name, 1)
        self.header.addWidget(self.pacemaker, alignment=Qt.AlignmentFlag.AlignVCenter)
        self.pacemaker.setFixedHeight(32)
        self.header.addLayout(
            create_row(
                create_action_button(self.edit),
                create_action_button(self.merge),
                create_action_button(self.delete, icon_only=True),
            )
        )
        self.recordings = RecordingsPane(context, *empty_buttons)
        self.alarms, self.history = AlarmsPane(context), create_audit_table()
        self.history.hideColumn(3)
        self.tabs = QTabWidget()
        for pane, title in ((self.recordings, "Recordings"), (self.alarms, "Alarms"), (self.history, "History")):
            self.tabs.addTab(pane, title)
        self.tabs.currentChanged.connect(lambda: self._fill_tab())
        self.body.setSpacing(4)
        for line in (self.identity, self.medication, self.notes):
            line.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
            self.body.addWidget(line)
        self.body.addWidget(self.tabs, 1)

    def show_patient(self, patient: Patient, recording_ids: Sequence[int] = ()) -> None:
        self.patient = patient
        self.name.setText(patient.label)
        self.pacemaker.setVisible(patient.pacemaker)
        self.identity.setText(record_text.format_demographics(patient) or _HINTS[patient.kind])
        for line, title, text in (
            (self.medication, "Medication", patient.medication),
            (self.notes, "Notes", patient.notes),
        ):
            single_line = "; ".join(filter(None, text.splitlines()))
            line.setText(
                f"{title}: {single_line[:_MAX_VISIBLE_CHARACTERS]}{'…' * (len(single_line) > _MAX_VISIBLE_CHARACTERS)}"
            )
            line.setToolTip(escape_tooltip(text[: 20 * _MAX_VISIBLE_CHARACTERS]))
            line.setVisible(bool(text))
        for action in (self.edit, self.merge):
            action.setEnabled(patient.kind != PatientKind.SIMULATED)
        if recording_ids:
            self.tabs.setCurrentWidget(self.recordings)
        self._fill_tab(recording_ids)

    def _fill_tab(self, recording_ids: Sequence[int] = ()) -> None:
        pane = self.tabs.currentWidget()
        if pane is self.recordings:
            self.recordings.show_patient(self.patient.id, recording_ids)
        elif pane is self.alarms:
            self.alarms.show_patient(self.patient.id)
        else:
            fill_audit_table(self.history, self._context.store, self.patient.id)

    def _edit_patient(self) -> None:
        edit_patient(self._context, self, self.patient)

    def _merge_patient(self) -> None:
        patient_actions.merge_patients(self._context, self, self.patient)

    def _delete_patient(self) -> None:
        patient_actions.delete_patient(self._context, self, self.patient)
