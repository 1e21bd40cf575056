"""Admission, confirmation, standby, transfer and discharge of the displayed bed's patient."""

from functools import partial

from PySide6.QtCore import QObject
from PySide6.QtWidgets import QComboBox, QDialogButtonBox, QMenu, QRadioButton, QWidget

from ecgwin.core.formatting import format_duration
from ecgwin.monitoring.status import Occupancy
from ecgwin.storage.patients import Patient
from ecgwin.ui.context import AppContext
from ecgwin.ui.widgets.basics import add_action, create_label, create_menu_button
from ecgwin.ui.widgets.dialogs import FormDialog, ask_confirmation, report_errors
from ecgwin.ui.widgets.pickers import PatientPicker, PickerDialog
from ecgwin.ui.workspaces.monitor.bed_state import BedState
from ecgwin.ui.workspaces.monitor.controller import StationController

RESET_NOTICE = "The recording ends and is kept. The trace, trends, alarms and limits are reset."
STANDBY_DURATIONS_S = (900, 1800, 3600, 2 * 3600, 4 * 3600)


class AdmitDialog(PickerDialog):
    def __init__(self, context: AppContext, parent: QWidget) -> None:
        super().__init__(parent, "Admit a patient", PatientPicker(context.store), "Admit")
        self._context = context
        self._added_id: int | None = None
        new = add_action(self, "New patient…", "Ctrl+N", self._add_patient)
        self.new = self.buttons.addButton(new.text(), QDialogButtonBox.ButtonRole.ResetRole)
        self.new.setToolTip(new.toolTip())
        self.new.clicked.connect(new.trigger)

    @property
    def patient_id(self) -> int:
        return self._added_id or self.picker.get_selected_ids()[0]

    def _add_patient(self) -> None:
        from ecgwin.ui.widgets.patient_dialog import edit_patient

        search_text = self.picker.search.text().strip()
        # Prefill the name from a search without matches, so that it need not be retyped.
        draft = None if any(map(str.isdigit, search_text)) else Patient(name=search_text)
        if patient := edit_patient(self._context, self, draft):
            self._added_id = patient.id
            self.accept()


class SignalOwnerDialog(FormDialog):
    """Asks whose signal this is. Only the user knows, so there is no default."""

    def __init__(self, question: str, if_same: str, if_other: str, parent: QWidget) -> None:
        label = create_label(f"{question}\n\nSame person: {if_same}\nSomeone else: {if_other}", wrap=True)
        label.setMinimumWidth(520)
        super().__init__(parent, "Whose signal is this?", label)
        self.same_person = False
        self.buttons.setStandardButtons(QDialogButtonBox.StandardButton.Cancel)
        self.same_person_button = self.buttons.addButton("&Same person", QDialogButtonBox.ButtonRole.ActionRole)
        self.other_person_button = self.buttons.addButton("Someone &else", QDialogButtonBox.ButtonRole.ActionRole)
        self.same_person_button.clicked.connect(lambda: self._accept_answer(True))
        self.other_person_button.clicked.connect(lambda: self._accept_answer(False))
        self.setFocus()
        cancel_button = self.buttons.button(QDialogButtonBox.StandardButton.Cancel)
        for button in (self.same_person_button, self.other_person_button, cancel_button):
            button.setAutoDefault(False)

    def _accept_answer(self, same_person: bool) -> None:
        self.same_person = same_person
        self.accept()


class TransferDialog(FormDialog):
    def __init__(self, origin: BedState, destinations: list[BedState], parent: QWidget) -> None:
        destination = QComboBox()
        destination.setAccessibleName("Destination bed")
        for state in destinations:
            destination.addItem(state.bed.name + " (has an unidentified ECG)" * (not state.is_empty))
        with_device = QRadioButton("The &device moves with the patient")
        with_device.setChecked(True)
        other_device = QRadioButton("The patient changes to the &new bed's device")
        hint = create_label("Trends, alarms and limits move with the patient.", "muted")
        title = f"Transfer {origin.describe_patient()[0]} from {origin.bed.name}"
        super().__init__(parent, title, destination, with_device, other_device, hint, action_text="Transfer")
        self.destination, self.with_device, self.other_device = destination, with_device, other_device
        self._destinations = destinations
        destination.currentIndexChanged.connect(self._update_options)
        self._update_options()

    @property
    def selected_state(self) -> BedState:
        return self._destinations[self.destination.currentIndex()]

    def _update_options(self) -> None:
        self.with_device.setEnabled(self.selected_state.is_empty)
        if not self.selected_state.is_empty:
            self.other_device.setChecked(True)


class PatientMenu(QObject):
    """Each action reads its bed before it opens a dialog, and applies to that bed."""

    def __init__(self, context: AppContext, controller: StationController, view: QWidget) -> None:
        super().__init__(view)
        self._context, self._controller, self._view = context, controller, view
        create_action = partial(add_action, view)
        self.admit = create_action("Admit a patient…", "Ctrl+N", self._admit_patient, icon="patients")
        self.confirm = create_action("Confirm the patient", "Ctrl+Return", self._confirm_patient, icon="check")
        self.reject = create_action("Someone else", None, lambda: controller.bed.reject_patient(), icon="close")
        self.resume = create_action("End standby", None, lambda: controller.bed.end_standby(), icon="play")
        self.transfer = create_action("Transfer…", "Ctrl+T", self._transfer_patient, icon="move")
        self.handover = create_action("Handover…", "Ctrl+H", self._print_handover, "One page on the shift", "report")
        self.discharge = create_action("Discharge", "Ctrl+Shift+N", self._discharge_patient, icon="close")
        self.button = create_menu_button(self._populate_menu, "Admit, standby, transfer or discharge  (Ctrl+I)")
        self.button.setText("Patient")
        create_action("Open the Patient menu", "Ctrl+I", self.button.showMenu)

    def show_status(self) -> None:
        state = self._controller.current
        for action in (self.confirm, self.reject):
            action.setEnabled(state.unconfirmed_patient is not None)
        self.resume.setEnabled(state.status.occupancy == Occupancy.STANDBY)
        self.transfer.setEnabled(not state.is_empty and bool(self._list_destinations(state)))
        self.handover.setEnabled(not state.is_empty)
        self.discharge.setEnabled(not state.is_empty and not state.bed.is_simulated)

    def _populate_menu(self, menu: QMenu) -> None:
        state, standby = self._controller.current, QMenu("Standby", menu)
        for duration_s in STANDBY_DURATIONS_S:
            standby.addAction(format_duration(duration_s), partial(state.bed.start_standby, duration_s))
        standby.setEnabled(not state.is_empty)
        menu.addActions(
            [self.admit, *(action for action in (self.confirm, self.reject, self.resume) if action.isEnabled())]
        )
        menu.addMenu(standby)
        menu.addActions([self.transfer, self.handover, self.discharge])

    def _list_destinations(self, origin: BedState) -> list[BedState]:
        """Return the empty beds, and those whose unidentified ECG could be this patient's."""
        return [
            state
            for state in self._controller.states
            if state.is_empty
            or (origin.is_identified and state.has_device and not (state.is_identified or state.unconfirmed_patient))
        ]

    def _admit_patient(self) -> None:
        dialog, controller = AdmitDialog(self._context, self._view), self._controller
        state = controller.current
        if not dialog.run_modal():
            return
        patient, same_person = self._context.store.patients.get_patient(dialog.patient_id), False
        with report_errors(self._view):
            controller.station.check_not_admitted(patient.id, state.bed)
            if state.patient and state.is_identified:
                question = f"Change {state.bed.name} from {state.patient.label} to {patient.label}?"
                if state.patient.id == patient.id or not ask_confirmation(
                    self._view, question, "Change patient", RESET_NOTICE
                ):
                    return
            elif state.bed.stay.has_signal and not state.is_empty and not state.bed.is_simulated:
                owner_dialog = SignalOwnerDialog(
                    f"Has the signal in {state.bed.name} been {patient.label}'s since it began?",
                    "the recording so far and its alarms become theirs.",
                    "the recording so far stays under an unidentified patient, and a new one starts.",
                    self._view,
                )
                if not owner_dialog.run_modal():
                    return
                same_person = owner_dialog.same_person
            controller.show_bed(state.bed)
            controller.admit_patient(patient.id, same_person)

    def _confirm_patient(self) -> None:
        with report_errors(self._view):
            self._controller.bed.confirm_patient()
        self._controller.poll_status()

    def _transfer_patient(self) -> None:
        controller, origin = self._controller, self._controller.current
        dialog = TransferDialog(origin, self._list_destinations(origin), self._view)
        if not dialog.run_modal():
            return
        destination, with_device = dialog.selected_state, dialog.with_device.isChecked()
        stay, same_person = origin.bed.stay, not destination.is_empty and not with_device
        question = f"Is the ECG in {destination.bed.name} that of {origin.describe_patient()[0]}?"
        if same_person and not ask_confirmation(self._view, question, "Same person", "It will join their record."):
            return
        with report_errors(self._view):
            station = controller.station
            station.transfer_patient(origin.bed, destination.bed, with_device=with_device, same_person=same_person)
            controller.show_bed(origin.bed if origin.bed.stay is stay else destination.bed)

    def _print_handover(self) -> None:
        from ecgwin.ui.workspaces.monitor.handover_dialog import print_handover

        print_handover(self._view, [self._controller.current])

    def _discharge_patient(self) -> None:
        state = self._controller.current
        name = patient.label if (patient := state.unconfirmed_patient or state.patient) else "this patient"
        if ask_confirmation(self._view, f"Discharge {name} from {state.bed.name}?", "Discharge", RESET_NOTICE):
            state.bed.discharge_patient()
            self._controller.poll_status()
