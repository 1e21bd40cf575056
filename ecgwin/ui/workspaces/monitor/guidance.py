"""The line above the trace that says what the bed needs next, with buttons to do it."""

from PySide6.QtGui import QAction
from PySide6.QtWidgets import QFrame, QSizePolicy

from ecgwin.monitoring.status import Occupancy
from ecgwin.ui.widgets.basics import create_action_button, create_label, create_row, set_role
from ecgwin.ui.workspaces.monitor.admission import PatientMenu
from ecgwin.ui.workspaces.monitor.controller import StationController
from ecgwin.ui.workspaces.monitor.source_menu import SourceMenu


class GuidanceBar(QFrame):
    def __init__(
        self, controller: StationController, sources: SourceMenu, patients: PatientMenu, simulated_unit: QAction
    ) -> None:
        super().__init__()
        self._controller, self._sources, self._patients, self._unit = controller, sources, patients, simulated_unit
        self.label = create_label(wrap=True)
        self.label.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
        actions = (sources.device, patients.confirm, patients.resume, patients.admit, patients.reject, simulated_unit)
        self.buttons = {action: create_action_button(action, "primary") for action in actions}
        layout = create_row(*self.buttons.values())
        layout.insertWidget(0, self.label, 1)
        layout.setContentsMargins(12, 5, 6, 5)
        self.setLayout(layout)
        self.setProperty("role", "guidance")
        # Until the first status, all its buttons would count toward the window's minimum width.
        self.hide()

    def show_status(self) -> None:
        text, actions = self._select_guidance()
        self.label.setText(text)
        set_role(self.label, "warning" if self._patients.confirm in actions else None)
        for action, button in self.buttons.items():
            button.setVisible(action in actions and action.isEnabled())
            set_role(button, "primary" if actions and action is actions[0] else None)
        self.setVisible(bool(text))

    def _select_guidance(self) -> tuple[str, list[QAction]]:
        state, patients = self._controller.current, self._patients
        if state.bed.is_simulated:
            text = "This patient is simulated. For a real one, connect a device, then admit them."
            return text, [self._sources.device, patients.admit, *[self._unit] * (not self._controller.has_several_beds)]
        if patient := state.unconfirmed_patient:
            identity = patient.label + f" ({patient.record_number})" * bool(patient.name and patient.record_number)
            text = f"Is this still {identity}? Alarms are on. The new signal joins their record when you confirm."
            return text, [patients.confirm, patients.reject]
        if state.status.occupancy == Occupancy.STANDBY:
            return "Standby: alarms are off until the timer ends or an ECG appears.", [patients.resume]
        if state.has_device and state.is_empty:
            return "This bed is empty. Alarms start when an ECG appears or a patient is admitted.", [patients.admit]
        if state.has_device and not state.is_identified:
            return "This signal is being recorded under an unidentified patient.", [patients.admit]
        return "", []
