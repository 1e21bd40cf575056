"""The Monitor workspace: the overview of all beds, or one bed in detail."""

import time
from functools import partial

from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QMenu, QPushButton, QWidget

from ecgwin.ui.context import AppContext
from ecgwin.ui.widgets.basics import (
    GAP,
    add_action,
    add_option,
    create_action_button,
    create_column,
    create_label,
    create_menu_button,
    create_row,
)
from ecgwin.ui.workspaces.monitor.bed_view import BedView
from ecgwin.ui.workspaces.monitor.controller import StationController
from ecgwin.ui.workspaces.monitor.overview import BedSelector, Overview
from ecgwin.ui.workspaces.monitor.sweep import FRAME_MS
from ecgwin.ui.workspaces.monitor.unit_menu import UnitMenu

MAX_ANALYSIS_LAG_S, THROTTLE_S, THROTTLED_FRAME_MS = 1.5, 5.0, 250
"""On an overloaded computer, drawing slows down for `THROTTLE_S`, so that alarms get the CPU time."""
VOLUMES = {"Loud": 1.0, "Medium": 0.5, "Quiet": 0.2}


class MonitorWorkspace(QWidget):
    def __init__(self, context: AppContext, controller: StationController) -> None:
        super().__init__()
        self._context, self.controller = context, controller
        self.unit = unit = UnitMenu(context, controller, self)
        self.beep = add_action(self, "QRS beep", "B", self._set_beep, "Beep at the open bed's beats", checkable=True)
        self.beep.setChecked(controller.station.qrs_beep)
        self.bed_view = BedView(context, controller, self._create_menu_buttons(), unit.simulate)
        self.overview, self.selector = Overview(context, controller), BedSelector(controller)
        self._selector_row, self._overview_page = QWidget(), QWidget()
        selector_layout = create_row(create_action_button(unit.overview))
        selector_layout.addWidget(self.selector, 1)
        self._selector_row.setLayout(selector_layout)
        self._end_simulation_button = create_action_button(unit.stop_simulation, "primary")
        tools = create_row(
            *self._create_menu_buttons(),
            create_action_button(unit.add),
            create_label("Click a bed to open it. These traces are not to scale.", "muted"),
            None,
            self._end_simulation_button,
            create_action_button(unit.handover),
        )
        overview_layout = create_column(tools)
        overview_layout.addWidget(self.overview, 1)
        self._overview_page.setLayout(overview_layout)
        layout = create_column(self._selector_row, margin=GAP)
        layout.addWidget(self.bed_view, 1)
        layout.addWidget(self._overview_page, 1)
        self.setLayout(layout)
        self._throttled_until_s = 0.0
        self._select_page()
        controller.updated.connect(self._show_status)

    def showEvent(self, event: QShowEvent) -> None:
        self._show_status()

    def _show_status(self) -> None:
        if not self.isVisible():
            return
        self._select_page()
        self._set_frame_rate()
        self.unit.show_status()
        if self.controller.shows_overview:
            self._end_simulation_button.setVisible(self.unit.stop_simulation.isVisible())
            self.overview.show_status()
            return
        self.bed_view.show_status()
        if self.controller.has_several_beds:
            self.selector.show_status()

    def _set_frame_rate(self) -> None:
        if self.controller.station.measure_analysis_lag_s() > MAX_ANALYSIS_LAG_S:
            self._throttled_until_s = time.monotonic() + THROTTLE_S
        interval_ms = THROTTLED_FRAME_MS if time.monotonic() < self._throttled_until_s else FRAME_MS
        for timer in (self.overview.frame_timer, self.bed_view.trace.sweep.frame_timer):
            if timer.interval() != interval_ms:
                timer.setInterval(interval_ms)

    def _select_page(self) -> None:
        shows_overview = self.controller.shows_overview
        if (self.bed_view if shows_overview else self._overview_page).isVisible():
            # Hiding the focused widget would pass the keyboard focus to the sidebar.
            self.setFocus()
        # One page is hidden before the other is shown, or the window would grow to fit both.
        (self.bed_view if shows_overview else self._overview_page).hide()
        self._selector_row.setVisible(self.controller.has_several_beds and not shows_overview)
        (self._overview_page if shows_overview else self.bed_view).show()

    def _create_menu_buttons(self) -> list[QPushButton]:
        unit = create_menu_button(self.unit.populate_menu, "Beds, unit profiles and the handover of all beds")
        sound = create_menu_button(self._list_sounds, "The QRS beep and the alarm volume")
        unit.setText("Unit")
        sound.setText("Sound")
        return [unit, sound]

    def _list_sounds(self, menu: QMenu) -> None:
        menu.addAction(self.beep)
        menu.addSeparator()
        for name, volume in VOLUMES.items():
            add_option(
                menu, name, volume == self._context.settings.alarm_volume.get(), partial(self._set_volume, volume)
            )

    def _set_beep(self) -> None:
        self.controller.station.qrs_beep = self.beep.isChecked()
        self._context.settings.qrs_beep.set(self.beep.isChecked())

    def _set_volume(self, volume: float) -> None:
        if audio_output := self.controller.station.audio_output:
            audio_output.volume = volume
        self._context.settings.alarm_volume.set(volume)
