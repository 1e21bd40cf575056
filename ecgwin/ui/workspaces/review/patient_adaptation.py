"""Patient adaptation: its toggle, and the suggestion of the next beat to label."""

import numpy as np
from PySide6.QtCore import QObject
from PySide6.QtWidgets import QWidget

from ecgwin.analysis.classification.patient_adaptation import select_beat_to_label
from ecgwin.core.formatting import format_beat_count
from ecgwin.core.progress import Progress
from ecgwin.review.corrections import is_adaptation_enabled
from ecgwin.ui.tasks import TaskQueue
from ecgwin.ui.widgets.basics import add_action
from ecgwin.ui.workspaces.review.controller import ReviewController
from ecgwin.ui.workspaces.review.selection import BeatSelection

LABELS_BEFORE_HINT = 3


class AdaptationController(QObject):
    def __init__(self, controller: ReviewController, selection: BeatSelection, parent: QWidget) -> None:
        super().__init__(parent)
        self._controller, self._selection = controller, selection
        self._suggestion_runner = TaskQueue(controller.context.tasks, self)
        self._hinted = False
        self._notified_state = (False, 0, 0)
        tooltip = "After each label, reclassify this patient's unlabeled beats using your labels"
        self.toggle_action = add_action(
            parent, "Learn from this patient", "Ctrl+L", self._toggle_adaptation, tooltip, "train", checkable=True
        )
        tooltip = "Go to the beat that is most worth labeling, and learn from the labels"
        self.suggest_action = add_action(parent, "Next to label", "W", self._request_suggestion, tooltip)
        self.toggle_action.setChecked(is_adaptation_enabled(controller.session.edits))
        controller.snapshot_changed.connect(self._on_snapshot_changed)

    def _toggle_adaptation(self) -> None:
        enabled = self.toggle_action.isChecked()
        self._controller.submit_edit(lambda: self._controller.session.set_adaptation(enabled))

    def _request_suggestion(self) -> None:
        if not self.toggle_action.isChecked():
            self.toggle_action.trigger()
        session = self._controller.session

        def find_next_beat(_: Progress) -> float | None:
            corrected = session.get_corrected()
            beats = corrected.reading.beats
            beat_index = select_beat_to_label(beats, np.flatnonzero(corrected.labeled))
            return None if beat_index is None else float(beats.time_s[beat_index])

        self._controller.run_after_saving(lambda: self._suggestion_runner.run(find_next_beat, self._show_suggestion))

    def _show_suggestion(self, time_s: float | None) -> None:
        if time_s is None:
            self._controller.context.notify("No beat is left to label.")
        else:
            self._selection.clear_selection()
            self._selection.move_cursor(time_s)

    def _on_snapshot_changed(self) -> None:
        if not self._controller.is_up_to_date:
            return
        corrected = self._controller.snapshot.corrected
        self.toggle_action.setChecked(is_adaptation_enabled(corrected.edits))
        label_count = int(corrected.labeled.sum())
        state = (self.toggle_action.isChecked(), label_count, corrected.reclassified_count)
        changed, self._notified_state = state != self._notified_state, state
        if self.toggle_action.isChecked() and changed:
            message = (
                f"Learned from {format_beat_count(label_count)}: {corrected.reclassified_count:,} others reclassified."
            )
            self._controller.context.notify(
                (message if label_count else "Learning.") + " W goes to the beat most worth labeling."
            )
        elif not self.toggle_action.isChecked() and label_count >= LABELS_BEFORE_HINT and not self._hinted:
            self._hinted = True
            self._controller.context.notify("Press Ctrl+L to reclassify the other beats using your labels.")
