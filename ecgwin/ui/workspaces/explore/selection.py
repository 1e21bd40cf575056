"""The beats inside a lasso: superimposed, and ready to be relabeled or opened in Review."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import numpy as np
from PySide6.QtCore import Signal
from PySide6.QtGui import QKeySequence
from PySide6.QtWidgets import QMenu, QWidget

from ecgwin.core.array_types import FloatArray, IntArray
from ecgwin.core.formatting import BEAT_LETTERS, BEAT_NAMES, format_count
from ecgwin.core.labels import Beat
from ecgwin.core.progress import Progress
from ecgwin.explore.labeling import BeatLabeler
from ecgwin.explore.sources import BeatList, Source
from ecgwin.explore.waveforms import BeatWindow, extract_beat_waveforms, select_even_indices
from ecgwin.ui.context import AppContext
from ecgwin.ui.tasks import TaskQueue
from ecgwin.ui.widgets.basics import (
    add_action,
    create_action_button,
    create_button,
    create_column,
    create_label,
    create_row,
)
from ecgwin.ui.widgets.plot import Plot, SeriesStyle
from ecgwin.ui.workspaces.explore.beat_views import get_beat_axis
from ecgwin.ui.workspaces.explore.manifold_views import build_beat_styles

MAX_DRAWN_BEATS = 150


class SelectionPane(QWidget):
    edited = Signal()
    """A source's labels changed, here or in Review."""

    def __init__(self, context: AppContext) -> None:
        super().__init__()
        self.context = context
        self.beats: BeatList | None = None
        self.plot = Plot()
        self.hint = create_label(role="muted", wrap=True)
        self._labeler, self._edit_queue = BeatLabeler(), TaskQueue(context.tasks, self, coalesce=False)
        context.closing.connect(self._edit_queue.flush)
        self._runner = TaskQueue(context.tasks, self)
        self.label_actions = {
            beat: add_action(self, f"Label as {name.lower()}", BEAT_LETTERS[beat], partial(self.relabel_selected, beat))
            for beat, name in BEAT_NAMES.items()
        }
        self._label_button = create_button(
            "Label  ", tooltip="Give every selected beat one label. Each has a letter key."
        )
        self._label_button.setMenu(QMenu(self))
        self._label_button.menu().addActions(list(self.label_actions.values()))
        self.review_action = add_action(
            self, "Review", "Ctrl+R", self._open_in_review, "Open the first in Review", "review"
        )
        keys = QKeySequence.StandardKey
        self.undo_action = add_action(self, "Undo", keys.Undo, partial(self._navigate_history, False), icon="undo")
        self.redo_action = add_action(self, "Redo", keys.Redo, partial(self._navigate_history, True), icon="redo")
        self._import_button = create_button(
            "Import", self._import_files, tooltip="Store these files, so that labels can be kept"
        )
        history = (create_action_button(action, icon_only=True) for action in (self.undo_action, self.redo_action))
        self._tools = QWidget()
        self._tools.setLayout(
            create_row(
                self._label_button,
                create_action_button(self.review_action),
                self._import_button,
                None,
                *history,
                spacing=4,
            )
        )
        self.setLayout(create_column(self.plot, self.hint, self._tools, spacing=4))
        self.edited.connect(self.update_view)

    def set_sources(self, sources: Sequence[Source]) -> None:
        """Listen for edits to `sources`, and clear the selection."""
        previous_sessions = self._labeler.sessions
        self._labeler.set_sources(sources)
        self._tools.setVisible(not all(source.is_map for source in sources))
        for session in self._labeler.sessions:
            if session not in previous_sessions:
                session.add_listener(self._emit_edited)
        self.select_beats(None)

    def select_beats(self, beats: BeatList | None) -> None:
        self.beats = beats if beats is not None and len(beats) else None
        self.update_view()

    def update_view(self) -> None:
        beats, sessions = self.beats, self._labeler.sessions
        sources = [source for source, _ in beats.iter_by_source()] if beats else []
        stored = any(source.session for source in sources)
        for action in (*self.label_actions.values(), self.review_action):
            action.setEnabled(stored)
        self._label_button.setEnabled(stored)
        self.undo_action.setEnabled(any(session.next_undo for session in sessions))
        self.redo_action.setEnabled(any(session.next_redo for session in sessions))
        files = any(not source.session and not source.is_map for source in sources)
        self._import_button.setVisible(files and not stored)
        self._label_button.setVisible(stored or not files)
        self.hint.setText("Only stored recordings keep labels: import the files, then add them as stored.")
        self.hint.setVisible(files)
        if beats:
            self._runner.run(partial(_load_waveforms, beats), self._draw_waveforms)
        else:
            self._runner.cancel()
            self.plot.show_message("Draw a lasso around some points to see their beats superimposed.")

    def relabel_selected(self, kind: Beat) -> None:
        if beats := self.beats:
            self._save_change(partial(self._labeler.relabel_beats, beats, kind))

    def _emit_edited(self) -> None:
        self.edited.emit()

    def _navigate_history(self, forward: bool) -> None:
        self._save_change(partial(self._labeler.navigate_history, forward))

    def _save_change(self, change: Callable[[], str]) -> None:
        """Run `change` off the GUI thread, after the previous change completes."""

        def on_success(text: str) -> None:
            self.context.notify(text)
            self.context.records_changed.emit()

        self._edit_queue.run(lambda _: change(), on_success)

    def _draw_waveforms(self, result: tuple[BeatList, FloatArray, IntArray, IntArray]) -> None:
        beats, waveforms, kinds, counts = result
        (x, x_name), styles = get_beat_axis(BeatWindow.ALL), build_beat_styles()
        sources = [source for source, _ in beats.iter_by_source()]
        unit = "mV" if all(source.lead.calibrated for source in sources) else "Uncalibrated"
        subset_text = f", {len(waveforms)} drawn" * (len(waveforms) < int(counts.sum()))
        self.plot.reset_plot(f"{format_count(int(counts.sum()), 'beat')} selected{subset_text}", x_name, unit)
        if any(source.is_map for source in sources):
            styles = [SeriesStyle.from_index(f"Electrode {sources[0].lead.name}", 0)] * len(Beat)
            self.plot.set_legend(styles[:1])
        else:
            names = {kind: f"{BEAT_LETTERS[Beat(kind)]} {counts[kind]:,}" for kind in np.flatnonzero(counts).tolist()}
            self.plot.set_legend([SeriesStyle(name, styles[kind].color) for kind, name in names.items()])
        for kind in np.unique(kinds):
            self.plot.add_overlaid_curves(
                x, waveforms[kinds == kind], styles[kind].color, max(len(waveforms) ** -0.35, 0.25)
            )

    def _open_in_review(self) -> None:
        for source, times_s in self.beats.iter_by_source() if self.beats else ():
            if source.session:
                self.context.open_recording(source.session.recording_id, float(times_s[0]))
                return

    def _import_files(self) -> None:
        if self.beats:
            self.context.import_files([Path(source.origin) for source, _ in self.beats.iter_by_source()])


def _load_waveforms(beats: BeatList, _: Progress) -> tuple[BeatList, FloatArray, IntArray, IntArray]:
    """Return the shapes and kinds of some of the beats, and how many of each kind there are in all."""
    counts = sum(np.bincount(source.get_kinds_at(at_s), minlength=len(Beat)) for source, at_s in beats.iter_by_source())
    drawn = list(beats[select_even_indices(len(beats), MAX_DRAWN_BEATS)].iter_by_source())
    waveforms = np.vstack([extract_beat_waveforms(source.lead, times_s, BeatWindow.ALL) for source, times_s in drawn])
    kinds = np.concatenate([source.get_kinds_at(times_s) for source, times_s in drawn])
    return beats, waveforms, kinds, np.asarray(counts)
