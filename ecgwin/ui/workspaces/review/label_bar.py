"""The actions that correct beats and segments, and the label that describes their target."""

import math
from functools import partial

import numpy as np
from PySide6.QtGui import QAction, QKeySequence
from PySide6.QtWidgets import QMenu, QWidget

from ecgwin.core.formatting import BEAT_LETTERS, BEAT_NAMES, RHYTHM_NAMES, format_beat_count, format_duration
from ecgwin.core.labels import Beat, Rhythm
from ecgwin.dsp.matching import find_nearest_indices
from ecgwin.review.peaks import find_nearest_peak, find_steepest_peak
from ecgwin.storage.edits import BeatLabels, Edit, MarkedEpisodes, PWaveLabels
from ecgwin.ui.widgets.basics import add_action, create_action_button, create_menu_button, create_row
from ecgwin.ui.widgets.dialogs import ask_text
from ecgwin.ui.widgets.text import ElidedLabel
from ecgwin.ui.workspaces.review.controller import ReviewController
from ecgwin.ui.workspaces.review.controls import escape_mnemonics
from ecgwin.ui.workspaces.review.event_text import format_edit_author
from ecgwin.ui.workspaces.review.p_wave_actions import PWaveActions
from ecgwin.ui.workspaces.review.selection import BeatSelection

MOVE_STEP_S = 0.01
REFRACTORY_S = 0.22
SEGMENT_MARGIN_S = 0.1
"""A marked segment that ends on a beat extends this far past its peak, to include the whole complex."""
_RHYTHM_KEYS = {
    Rhythm.NOISE: "N",
    Rhythm.SINUS: "S",
    Rhythm.SINUS_BRADY: "b",
    Rhythm.SINUS_TACHY: "t",
    Rhythm.SINUS_ARRHYTHMIA: "r",
    Rhythm.AFIB: "A",
    Rhythm.AFLUTTER: "l",
    Rhythm.SVT: "u",
    Rhythm.VT: "V",
    Rhythm.VF: "f",
    Rhythm.PACED: "P",
    Rhythm.ASYSTOLE: "y",
    Rhythm.WENCKEBACH: "W",
    Rhythm.AV_BLOCK_2: "d",
    Rhythm.AV_BLOCK_3: "C",
    Rhythm.JUNCTIONAL: "J",
    Rhythm.IVR: "I",
    Rhythm.ECTOPIC_ATRIAL: "E",
    Rhythm.BIGEMINY: "g",
    Rhythm.TRIGEMINY: "m",
    Rhythm.UNDETERMINED: "h",
}


class LabelBar(QWidget):
    def __init__(self, controller: ReviewController, selection: BeatSelection) -> None:
        super().__init__()
        self._controller, self._selection, self._session = controller, selection, controller.session
        self.selection_label = ElidedLabel()
        self.labels = {kind: self._create_label_action(kind) for kind in Beat}
        self.p_waves = PWaveActions(controller, selection, self)
        self._confirm = add_action(self, "Confirm as classified", "C", self._confirm_beat)
        self._add = add_action(
            self, "Add", ["A", "Ins"], self._add_missed_beat, "Add a missed beat after this one", "add"
        )
        self._delete = add_action(
            self, "Delete", ["Del", "D"], self._delete_selected, "Delete the selected beats or P wave", "delete"
        )
        self._noise = add_action(self, "Mark the segment as noise", "X", partial(self.mark_segment, Rhythm.NOISE))
        self._mark = create_menu_button(
            self.list_rhythms, "Mark the segment between the calipers as a rhythm or as noise  (M)"
        )
        self._mark.setText("Mark as")
        add_action(self, "Mark the segment as a rhythm", "M", self._show_rhythm_menu)
        self.undo = add_action(self, "Undo", QKeySequence.StandardKey.Undo, self._undo_edit, icon="undo")
        self.redo = add_action(self, "Redo", ["Ctrl+Shift+Z", "Ctrl+Y"], self._redo_edit, icon="redo")
        letters = create_row(spacing=2)
        for kind, action in self.labels.items():
            key = create_action_button(action)
            key.setText(BEAT_LETTERS[kind])
            key.setFixedWidth(30)
            action.changed.connect(partial(key.setText, BEAT_LETTERS[kind]))
            letters.addWidget(key)
        tools = [create_action_button(tool_action, icon_only=True) for tool_action in (self._add, self._delete)]
        history = [create_action_button(tool_action, icon_only=True) for tool_action in (self.undo, self.redo)]
        layout = create_row(letters, create_row(*tools, self._mark, spacing=2), create_row(*history, spacing=2))
        layout.insertWidget(0, self.selection_label, 1)
        self.setLayout(layout)
        for signal in (selection.changed, controller.edited):
            signal.connect(self._update_actions)
        self._update_actions()

    def fill_menu(self, menu: QMenu) -> None:
        menu.addActions([*self.labels.values(), self._confirm])
        menu.addSeparator()
        menu.addActions([self._add, self._delete])
        menu.addSeparator()
        menu.addActions(self.p_waves.actions)
        if self._selection.segment:
            self.list_rhythms(menu.addMenu("Mark the segment as"))

    def list_rhythms(self, menu: QMenu) -> None:
        if not self._selection.segment:
            menu.addAction("First drag along the strip, or press Shift+Right").setEnabled(False)
            return
        for rhythm, letter in _RHYTHM_KEYS.items():
            menu.addAction(RHYTHM_NAMES[rhythm].replace(letter, f"&{letter}", 1), partial(self.mark_segment, rhythm))
        menu.addSeparator()
        for name in self._controller.snapshot.holter.custom_ranges_s:
            menu.addAction(escape_mnemonics(name), partial(self.mark_segment, name))
        menu.addAction("&Other rhythm…", self._ask_custom_rhythm)

    def relabel_selection(self, kind: Beat) -> None:
        times_s = self._selection.targets_s
        self._controller.submit_edit(lambda: self._session.relabel_beats(times_s, kind))

    def mark_segment(self, rhythm: Rhythm | str) -> None:
        if not self._selection.segment:
            self._controller.context.notify("First select a segment: drag along the strip, or press Shift+Right.")
            return
        start_s, end_s = sorted(self._selection.segment)
        start_s -= SEGMENT_MARGIN_S * len(self._controller.get_beats_between(start_s, start_s)[0])
        end_s += SEGMENT_MARGIN_S * len(self._controller.get_beats_between(end_s, end_s)[0])
        self._controller.submit_edit(lambda: self._session.mark_episode(start_s, end_s, rhythm))

    def add_beat_near(self, time_s: float) -> None:
        self._add_beat_at(find_nearest_peak(self._controller.snapshot.lead, time_s))

    def move_selected_to(self, time_s: float) -> None:
        """Move the beat or the P wave at the cursor."""
        self.p_waves.move_to_time(time_s)
        from_s, kind = self._selection.cursor_s, self._selection.kind
        if kind is not None and not self._controller.saving:
            self._controller.submit_edit(lambda: self._session.move_beat(from_s, time_s, kind), self._show_edit)

    def move_by_step(self, direction: int) -> None:
        """Move the active caliper by one step, or without calipers the beat or P wave at the cursor."""
        if segment := self._selection.segment:
            self._selection.extend_segment(segment[1] + direction * MOVE_STEP_S)
        else:
            self.move_selected_to(self._selection.cursor_s + direction * MOVE_STEP_S)

    def _create_label_action(self, kind: Beat) -> QAction:
        keys = ["U", "?"] if kind == Beat.UNKNOWN else BEAT_LETTERS[kind]
        return add_action(self, f"Label as {BEAT_NAMES[kind].lower()}", keys, partial(self.relabel_selection, kind))

    def _ask_custom_rhythm(self) -> None:
        if name := ask_text(self, "Mark as another rhythm", "Its name, as the report will print it"):
            self.mark_segment(name)

    def _show_rhythm_menu(self) -> None:
        self._mark.showMenu()

    def _confirm_beat(self) -> None:
        times_s, beats = self._selection.targets_s, self._controller.snapshot.beats
        if not self._selection.targets_group and (kind := self._selection.kind) is not None:
            self.relabel_selection(kind)
        elif self._controller.is_up_to_date:
            self._controller.submit_edit(
                lambda: self._session.confirm_beats(times_s, beats.kind[find_nearest_indices(beats.time_s, times_s)])
            )

    def _add_missed_beat(self) -> None:
        selection = self._selection
        if not selection.on_beat:
            self.add_beat_near(selection.cursor_s)
            return
        end_s = min(selection.find_adjacent_beat(1) or np.inf, selection.cursor_s + 3) - REFRACTORY_S
        self._add_beat_at(find_steepest_peak(self._controller.snapshot.lead, selection.cursor_s + REFRACTORY_S, end_s))

    def _add_beat_at(self, time_s: float) -> None:
        self._controller.submit_edit(lambda: self._session.add_beat(time_s), self._show_edit)

    def _delete_selected(self) -> None:
        selection, times_s = self._selection, self._selection.targets_s
        if selection.on_p_wave:
            self.p_waves.delete_selected()
            return
        self._controller.submit_edit(lambda: self._session.delete_beats(times_s))
        if selection.targets_group:
            selection.clear_selection()
        else:
            selection.move_to_adjacent_beat(1)

    def _undo_edit(self) -> None:
        self._controller.submit_edit(self._session.undo, partial(self._show_step, "Undid"))

    def _redo_edit(self) -> None:
        self._controller.submit_edit(self._session.redo, partial(self._show_step, "Redid"))

    def _show_step(self, verb: str, edit: Edit) -> None:
        self._controller.context.notify(f"{verb}: {edit.summary}.")
        self._show_edit(edit)

    def _show_edit(self, edit: Edit) -> None:
        """Move the cursor to what `edit` changed, if that is a single location."""
        if (labels := edit.find_change(BeatLabels)) and 0 < len(labels.time_s) <= 2:
            self._selection.move_cursor(float(labels.time_s[-1]))
        elif (waves := edit.find_change(PWaveLabels)) and 0 < len(waves.time_s) <= 2:
            self._selection.move_cursor(float(waves.time_s[-1]), 0)
        elif (marked := edit.find_change(MarkedEpisodes)) and len(marked.episodes) == 1:
            self._selection.move_cursor(marked.episodes[0].start_s)

    def _update_actions(self) -> None:
        has_selection = len(self._selection.targets_s) > 0
        for action in (*self.labels.values(), self._confirm):
            action.setEnabled(has_selection)
        self._delete.setEnabled(has_selection or self._selection.on_p_wave)
        self.p_waves.update_actions()
        for action, edit, keys in (
            (self.undo, self._session.next_undo, "Ctrl+Z"),
            (self.redo, self._session.next_redo, "Ctrl+Y"),
        ):
            action.setEnabled(edit is not None)
            action.setToolTip(f"{action.text()} {edit.summary if edit else ''}  ({keys})")
        self.selection_label.setText(self._describe_selection())

    def _describe_selection(self) -> str:
        selection, controller = self._selection, self._controller
        group, time_text = selection.group, controller.format_time(selection.cursor_s, with_day=True)
        if group and selection.targets_group:
            text = f"{format_beat_count(len(group.time_s))} {group.name}"
            if segment := selection.segment:
                range_s = np.array([[min(segment), max(segment) + 1e-6]])  # Includes a beat under the last caliper.
                rate_bpm = float(controller.snapshot.holter.rates.compute_mean_bpm(range_s)[0])
                text += f" of {format_duration(abs(segment[1] - segment[0]))}"
                text += f", mean {rate_bpm:.0f} /min" * math.isfinite(rate_bpm)
            return text
        if selection.on_p_wave:
            return f"{time_text}  ·  P wave, {'' if selection.p_waves.conducted[0] else 'not '}conducted  ·  T switches"
        if (kind := selection.kind) is None:
            return f"{time_text}  ·  between beats"
        parts = [time_text, BEAT_NAMES[kind]]
        cursor_rows = controller.snapshot.find_beat_rows(selection.cursor_s, selection.cursor_s)
        if controller.is_up_to_date and cursor_rows.stop > cursor_rows.start:
            edit = controller.snapshot.corrected.find_label_edit(cursor_rows.start)
            parts.append(
                f"by {format_edit_author(edit)}"
                if edit
                else f"{controller.snapshot.beats.confidence[cursor_rows.start]:.0%} confidence"
            )
        if group and (group_index := find_nearest_indices(group.time_s, np.array([selection.cursor_s]), 0)[0]) >= 0:
            parts.insert(1, f"{group_index + 1:,} of {len(group.time_s):,}")
        return "  ·  ".join(parts)
