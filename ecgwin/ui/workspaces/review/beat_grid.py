"""The beats of a template, one card each, a page at a time."""

import numpy as np
from PySide6.QtCore import QItemSelectionModel, Qt, Signal
from PySide6.QtWidgets import QWidget

from ecgwin.core.array_types import FloatArray
from ecgwin.core.formatting import BEAT_NAMES
from ecgwin.core.labels import Beat
from ecgwin.core.progress import Progress
from ecgwin.dsp.matching import find_nearest_indices
from ecgwin.review.templates import get_rr_ratios
from ecgwin.ui.tasks import TaskQueue
from ecgwin.ui.widgets.basics import add_action, create_action_button, create_column, create_label, create_row
from ecgwin.ui.workspaces.review.controller import ReviewController
from ecgwin.ui.workspaces.review.controls import create_combo_box
from ecgwin.ui.workspaces.review.selection import BeatGroup, BeatSelection
from ecgwin.ui.workspaces.review.waveform_cards import CardList, WaveformCard

PAGE_BEATS = 48
OUTLIERS_FIRST, PREMATURE_FIRST, TIME_ORDER = "Outliers first", "Most premature first", "In time order"


class BeatGrid(QWidget):
    """A relabeled beat keeps its position until the grid is opened again."""

    closed = Signal()

    def __init__(self, controller: ReviewController, selection: BeatSelection) -> None:
        super().__init__()
        self._controller, self._selection = controller, selection
        self._runner = TaskQueue(controller.context.tasks, self)
        self._ordered_s: FloatArray = np.empty(0)
        self.page_times_s: FloatArray = np.empty(0)
        self._waveforms: FloatArray = np.empty(0)
        self._first_row = 0
        self.cards, self._position_label = CardList("Beats of the template"), create_label(role="muted")
        self.order = create_combo_box("Order of the beats")
        self.order.addItems([OUTLIERS_FIRST, PREMATURE_FIRST, TIME_ORDER])
        back = add_action(self, "All templates", "Backspace", self.closed.emit, icon="previous")
        self._previous = add_action(
            self.cards, "Previous page", "Shift+PgUp", lambda: self._turn_page(-1), icon="previous"
        )
        self._next = add_action(self.cards, "Next page", "Shift+PgDown", lambda: self._turn_page(1), icon="next")
        for action in (self._previous, self._next):
            action.setShortcutContext(Qt.ShortcutContext.WidgetShortcut)
        paging = (create_action_button(action, icon_only=True) for action in (self._previous, self._next))
        bar = create_row(create_action_button(back), self._position_label, None, self.order, *paging)
        self.setLayout(create_column(bar, self.cards, spacing=4))
        self.setFocusProxy(self.cards)
        self.order.currentIndexChanged.connect(lambda: self.open_beats(np.sort(self._ordered_s)))
        self.cards.itemSelectionChanged.connect(self._select_beats)
        controller.snapshot_changed.connect(self._show_cards)
        selection.changed.connect(self._on_selection_changed)

    def open_beats(self, time_s: FloatArray) -> None:
        self.page_times_s = np.empty(0)
        self._show_cards()
        self._load_page(time_s, 0, self.order.currentText())

    def _turn_page(self, direction: int) -> None:
        self._load_page(self._ordered_s, self._first_row + direction * PAGE_BEATS, None)

    def _load_page(self, time_s: FloatArray, first_row: int, order: str | None) -> None:
        clusters, reading = self._controller.clusters, self._controller.snapshot.reading

        def read_page(_: Progress) -> tuple[FloatArray, FloatArray]:
            assert clusters
            ordered_s = clusters.sort_outliers_first(time_s) if order == OUTLIERS_FIRST else time_s
            if order == PREMATURE_FIRST:
                ordered_s = time_s[np.argsort(get_rr_ratios(reading, time_s))]
            return ordered_s, clusters.read_all_leads(ordered_s[first_row : first_row + PAGE_BEATS])

        self._runner.run(read_page, lambda page: self._show_page(*page, first_row))

    def _show_page(self, ordered_s: FloatArray, waveforms: FloatArray, first_row: int) -> None:
        self._ordered_s, self._waveforms, self._first_row = ordered_s, waveforms, first_row
        self.page_times_s, stop = ordered_s[first_row : first_row + PAGE_BEATS], first_row + len(waveforms)
        self._position_label.setText(f"Beats {first_row + 1:,} to {stop:,} of {len(ordered_s):,}, with the RR before")
        self._previous.setEnabled(first_row > 0)
        self._next.setEnabled(stop < len(ordered_s))
        self._show_cards()
        self.cards.select_rows_silently([])
        self.cards.setCurrentRow(0, QItemSelectionModel.SelectionFlag.ClearAndSelect)

    def _show_cards(self) -> None:
        controller, cards = self._controller, []
        beats, edit_ids = controller.snapshot.beats, controller.snapshot.corrected.label_edit
        rows = find_nearest_indices(beats.time_s, self.page_times_s, 0)
        selected_s = self.page_times_s[self.cards.selected_rows] if len(rows) else np.empty(0)
        if len(rows):  # Deleted beats leave the grid, because labeling one would recreate it.
            self.page_times_s, self._waveforms = self.page_times_s[rows >= 0], self._waveforms[rows >= 0]
        for row, waveforms in zip(rows[rows >= 0].tolist(), self._waveforms, strict=False):
            kind, time_s = Beat(beats.kind[row]), float(beats.time_s[row])
            caption = f"{1000 * (time_s - beats.time_s[row - 1]):,.0f} ms" if row else ""
            description = f"{BEAT_NAMES[kind]}, {controller.format_time(time_s, with_day=True)}"
            cards.append(WaveformCard(kind, bool(edit_ids[row]), caption, description, waveforms[:, None]))
        self.cards.show_cards(cards, controller.clusters.lead_names if controller.clusters else [""])
        self.cards.select_rows_silently(np.flatnonzero(np.isin(self.page_times_s, selected_s)).tolist())

    def _select_beats(self) -> None:
        self._selection.select_group(
            BeatGroup(self, "in the grid", np.sort(self.page_times_s[self.cards.selected_rows]))
        )

    def _on_selection_changed(self) -> None:
        if not (self._selection.group and self._selection.group.source is self and self._selection.targets_group):
            self.cards.select_rows_silently([])
