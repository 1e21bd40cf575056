"""The menu of the whole unit: its beds, its default alarm limits, the handover and the simulated unit."""

from functools import partial

from PySide6.QtCore import QObject
from PySide6.QtWidgets import QMenu, QWidget

from ecgwin.analysis.alarms.limits import DEFAULT_LIMITS
from ecgwin.monitoring.central_station import MAX_BEDS
from ecgwin.ui.context import AppContext
from ecgwin.ui.widgets.basics import add_action, add_option
from ecgwin.ui.widgets.dialogs import ask_confirmation, ask_text, report_errors
from ecgwin.ui.workspaces.monitor.controller import StationController
from ecgwin.ui.workspaces.monitor.limits_dialog import LimitsDialog


class UnitMenu(QObject):
    def __init__(self, context: AppContext, controller: StationController, workspace: QWidget) -> None:
        super().__init__(workspace)
        self._unit, self._controller, self._station = context.store.unit, controller, controller.station
        self._workspace = workspace
        self.overview = add_action(workspace, "All beds", "Ctrl+B", self._toggle_overview, icon="previous")
        self.add = add_action(workspace, "Add a bed…", "Ctrl+Shift+B", self._add_bed, icon="add")
        self.rename = add_action(workspace, "Rename this bed…", None, self._rename_bed, icon="edit")
        self.remove = add_action(workspace, "Remove this bed", None, self._remove_bed, icon="delete")
        self.handover = add_action(
            workspace, "Handover of all beds…", "Ctrl+Shift+H", self._print_handover, icon="report"
        )
        self.simulate = add_action(workspace, "Show a simulated unit", None, controller.start_simulated_unit)
        self.stop_simulation = add_action(workspace, "End the simulation", None, controller.stop_simulated_unit)
        for text, keys, step in ("Previous bed", "Alt+Left", -1), ("Next bed", "Alt+Right", 1):
            add_action(workspace, text, keys, partial(self._step_bed, step))

    def show_status(self) -> None:
        controller, states = self._controller, self._controller.states
        self.overview.setEnabled(controller.has_several_beds)
        self.add.setEnabled(len(states) < MAX_BEDS)
        self.remove.setEnabled(controller.has_several_beds)
        self.handover.setEnabled(not all(state.is_empty for state in states))
        is_unused = all(state.bed.is_simulated or (state.is_empty and not state.has_device) for state in states)
        self.simulate.setEnabled(is_unused and not controller.has_several_beds)
        self.stop_simulation.setVisible(any(state.is_in_simulated_unit for state in states))

    def populate_menu(self, menu: QMenu) -> None:
        menu.addActions([self.add, *[self.rename, self.remove] * (not self._controller.shows_overview)])
        menu.addSeparator()
        profiles, (active_name, _) = QMenu("Unit profile", menu), self._unit.get_active_profile()
        for name in (None, *self._unit.list_profiles()):
            text = name.replace("&", "&&") if name else "Shipped limits"
            add_option(profiles, text, name == active_name, partial(self._activate_profile, name))
        profiles.addSeparator()
        profiles.addAction("New profile…", partial(self.edit_profile, None))
        if active_name:
            profiles.addAction("Edit this profile…", partial(self.edit_profile, active_name))
            profiles.addAction("Delete this profile", partial(self._delete_profile, active_name))
        menu.addMenu(profiles)
        menu.addAction(self.handover)
        menu.addSeparator()
        menu.addActions([self.simulate, self.stop_simulation])

    def edit_profile(self, name: str | None) -> None:
        if not (name := name or ask_text(self._workspace, "New unit profile", "Its name, such as Step-down")):
            return
        scope_text = f"Unit profile {name}: for each new patient who has no saved limits."
        dialog = LimitsDialog(self._station.default_limits, DEFAULT_LIMITS, scope_text, self._workspace)
        if dialog.run_modal():
            with report_errors(self._workspace):
                self._activate_profile(self._unit.save_profile(name, dialog.limits))

    def _activate_profile(self, name: str | None) -> None:
        self._unit.activate_profile(name)
        self._station.set_default_limits(self._unit.get_active_profile()[1])

    def _delete_profile(self, name: str) -> None:
        if ask_confirmation(self._workspace, f"Delete the profile {name}?", "Delete", "Patients keep their limits."):
            self._unit.delete_profile(name)
            self._activate_profile(None)

    def _toggle_overview(self) -> None:
        self._controller.show_bed(self._controller.bed if self._controller.shows_overview else None)

    def _step_bed(self, step: int) -> None:
        beds = self._station.beds
        self._controller.show_bed(beds[(beds.index(self._controller.bed) + step) % len(beds)])

    def _add_bed(self) -> None:
        name = ask_text(self._workspace, "Add a bed", "Its name", self._station.suggest_bed_name())
        if name is not None:
            with report_errors(self._workspace):
                self._controller.show_bed(self._station.add_bed(name))

    def _rename_bed(self) -> None:
        bed = self._controller.bed
        if (name := ask_text(self._workspace, f"Rename {bed.name}", "Its name", bed.name)) is not None:
            with report_errors(self._workspace):
                self._station.rename_bed(bed, name)

    def _remove_bed(self) -> None:
        with report_errors(self._workspace):
            self._station.remove_bed(self._controller.bed)
            self._controller.show_bed(None)

    def _print_handover(self) -> None:
        from ecgwin.ui.workspaces.monitor.handover_dialog import print_handover

        print_handover(self._workspace, [state for state in self._controller.states if not state.is_empty])
