"""The actions that add, move, label and delete P waves."""

from PySide6.QtWidgets import QWidget

from ecgwin.storage.edits import Edit
from ecgwin.ui.widgets.basics import add_action
from ecgwin.ui.workspaces.review.controller import EditOperation, ReviewController
from ecgwin.ui.workspaces.review.selection import BeatSelection

DEFAULT_LEAD_S = 0.16
"""How long before the beat at the cursor a P wave is added."""


class PWaveActions:
    def __init__(self, controller: ReviewController, selection: BeatSelection, parent: QWidget) -> None:
        self._controller, self._selection, self._session = controller, selection, controller.session
        self.actions = (
            add_action(parent, "Add a P wave", "Shift+A", self._add_at_cursor),
            add_action(parent, "Switch P waves between conducted and not", "T", self._toggle_conduction),
            add_action(parent, "Delete P waves", "Shift+D", self.delete_selected),
        )
        add_action(parent, "Previous P wave", "Alt+Left", lambda: selection.move_to_adjacent_p_wave(-1))
        add_action(parent, "Next P wave", "Alt+Right", lambda: selection.move_to_adjacent_p_wave(1))

    def update_actions(self) -> None:
        for action in self.actions[1:]:
            action.setEnabled(len(self._selection.p_waves) > 0)

    def add_at_time(self, time_s: float) -> None:
        self._submit_and_select(lambda: self._session.add_p_wave(time_s), time_s)

    def move_to_time(self, time_s: float) -> None:
        if self._selection.on_p_wave and not self._controller.saving:
            from_s, conducted = self._selection.cursor_s, bool(self._selection.p_waves.conducted[0])
            self._submit_and_select(lambda: self._session.move_p_wave(from_s, time_s, conducted), time_s)

    def delete_selected(self) -> None:
        times_s = self._selection.p_waves.time_s
        self._controller.submit_edit(lambda: self._session.delete_p_waves(times_s))

    def _add_at_cursor(self) -> None:
        self.add_at_time(self._selection.cursor_s - DEFAULT_LEAD_S * self._selection.on_beat)

    def _toggle_conduction(self) -> None:
        p_waves = self._selection.p_waves
        self._controller.submit_edit(lambda: self._session.label_p_waves(p_waves.time_s, not p_waves.conducted.all()))

    def _submit_and_select(self, operation: EditOperation, time_s: float) -> None:
        def select_wave(edit: Edit) -> None:
            self._controller.notify_saved(edit)
            self._selection.move_cursor(time_s, 0)

        self._controller.submit_edit(operation, select_wave)
