"""Templates: superimposed beats of one morphology and label."""

from collections.abc import Callable

import numpy as np
from PySide6.QtCore import QItemSelectionModel, Qt
from PySide6.QtWidgets import QStackedLayout, QWidget

from ecgwin.core.array_types import FloatArray, IntArray
from ecgwin.core.formatting import BEAT_NAMES, format_beat_count
from ecgwin.dsp.matching import find_nearest_indices
from ecgwin.review.templates import Template, sample_evenly, split_by_prematurity
from ecgwin.ui.widgets.basics import (
    EmptyState,
    add_action,
    create_action_button,
    create_button,
    create_column,
    create_label,
    create_row,
)
from ecgwin.ui.workspaces.review.beat_grid import BeatGrid
from ecgwin.ui.workspaces.review.controller import ReviewController
from ecgwin.ui.workspaces.review.controls import create_beat_type_combo_box
from ecgwin.ui.workspaces.review.pane import Pane
from ecgwin.ui.workspaces.review.selection import BeatGroup, BeatSelection
from ecgwin.ui.workspaces.review.waveform_cards import CardList, WaveformCard


class TemplatesPane(Pane):
    def __init__(self, controller: ReviewController, selection: BeatSelection) -> None:
        super().__init__(controller, selection)
        self.templates: list[Template] = []
        self.cards, self.grid = CardList("Templates"), BeatGrid(controller, selection)
        self._focus_pending = False
        self._kinds, self._hint = create_beat_type_combo_box(self._show_templates), create_label(role="muted")
        self._list_page = page = QWidget()
        self._open = add_action(self.cards, "Show beats", ["Return", "Enter"], self._open_grid, "Show each beat")
        self._open.setShortcutContext(Qt.ShortcutContext.WidgetShortcut)
        self._merge = add_action(
            page, "Merge", "Ctrl+M", self._merge_selected, "Make one template, typed as the largest"
        )
        self._splits = (
            add_action(page, "Split by shape", "Ctrl+T", self._split_by_shape),
            add_action(page, "Split by prematurity", "Ctrl+Shift+T", self._split_by_prematurity),
        )
        buttons = map(create_action_button, (self._open, self._merge, *self._splits))
        page.setLayout(
            create_column(create_row(self._hint, None, self._kinds, *buttons, spacing=4), self.cards, spacing=4)
        )
        restart = create_button("Start again", controller.update_templates)
        self._pages = QStackedLayout(self)
        for widget in (EmptyState("", "The beats are being grouped by shape.", restart), page, self.grid):
            self._pages.addWidget(widget)
        self.setFocusProxy(self.cards)
        self.cards.itemSelectionChanged.connect(self._select_templates)
        self.cards.itemClicked.connect(self._select_if_not_whole_group)
        self.cards.itemDoubleClicked.connect(self._open_grid)
        self.grid.closed.connect(self._close_grid)
        selection.changed.connect(self._on_selection_changed)
        controller.templates_changed.connect(self._show_templates)
        self._show_templates()

    @property
    def selected(self) -> list[Template]:
        return [self.templates[row] for row in self.cards.selected_rows]

    def refresh_view(self) -> None:
        if self.controller.templates is None:
            self.controller.update_templates()

    def take_focus(self) -> None:
        self._focus_pending = self.controller.templates is None
        self._pages.setCurrentIndex(not self._focus_pending)
        self.setFocus()
        self.cards.setCurrentRow(max(self.cards.currentRow(), 0), QItemSelectionModel.SelectionFlag.Select)
        self._select_if_not_whole_group()

    def _show_templates(self) -> None:
        controller, kind = self.controller, self._kinds.currentData()
        self.templates = [template for template in controller.templates or [] if kind in (-1, template.kind)]
        lead_names = controller.clusters.lead_names if controller.clusters and self.templates else [""]
        self.cards.show_cards([_create_card(template) for template in self.templates], lead_names)
        self._restore_selection()
        if controller.templates is not None and not self._pages.currentIndex():
            self._pages.setCurrentWidget(self._list_page)
            if self._focus_pending and self.isAncestorOf(self.window().focusWidget()):
                self.take_focus()
        count = len(self.templates)
        self._hint.setText(f"Templates: {count}. Select, and press a label's key." if count else "No templates.")
        self._update_enabled_state()

    def _open_grid(self) -> None:
        if self.selected:
            self.grid.open_beats(self._build_group().time_s)
            self._pages.setCurrentWidget(self.grid)
            self.grid.setFocus()

    def _close_grid(self) -> None:
        self.take_focus()
        self._select_templates()

    def _restore_selection(self) -> None:
        """After an edit, select the templates that now contain the selected beats."""
        group = self.selection.group
        if not group or group.source is not self:
            return
        selected_fractions = [
            np.mean(find_nearest_indices(group.time_s, sample_evenly(template.time_s), 0) >= 0)
            for template in self.templates
        ]
        rows = [index for index, fraction in enumerate(selected_fractions) if fraction > 0.5]
        if not rows:
            rows = [
                index
                for index, template in enumerate(self.templates)
                if find_nearest_indices(template.time_s, group.time_s[:1], 0)[0] >= 0
            ]
        self.cards.select_rows_silently(rows)
        if self.selection.targets_group:
            self.selection.select_group(self._build_group(), reveal=False)

    def _build_group(self) -> BeatGroup:
        selected = self.selected
        name = "in the template" if len(selected) == 1 else f"in {len(selected)} templates"
        return BeatGroup(
            self, name, np.sort(np.concatenate([[], *(template.time_s for template in selected)]), kind="stable")
        )

    def _select_templates(self) -> None:
        self.selection.select_group(self._build_group())
        self._update_enabled_state()

    def _select_if_not_whole_group(self) -> None:
        if not self.selection.targets_group:
            self._select_templates()

    def _on_selection_changed(self) -> None:
        group = self.selection.group
        if not (group and group.source is self) and self.cards.selectedIndexes():
            self.cards.select_rows_silently([])
            self._update_enabled_state()

    def _update_enabled_state(self) -> None:
        selected = self.selected
        self._merge.setEnabled(len(selected) > 1)
        self._open.setEnabled(bool(selected))
        for action in self._splits:
            action.setEnabled(len(selected) == 1 and len(selected[0].time_s) > 1)

    def _merge_selected(self) -> None:
        kind, time_s = (max(self.selected, key=lambda template: len(template.time_s)).kind, self._build_group().time_s)
        self.controller.submit_edit(lambda: self.controller.session.merge_templates(time_s, kind))

    def _split_by_shape(self) -> None:
        if clusters := self.controller.clusters:
            self._split_selected(clusters.split_by_shape)

    def _split_by_prematurity(self) -> None:
        self._split_selected(lambda time_s: split_by_prematurity(self.controller.session.reading, time_s))

    def _split_selected(self, assign_beats: Callable[[FloatArray], IntArray]) -> None:
        time_s = self.selected[0].time_s
        self.controller.submit_edit(lambda: self.controller.session.split_template(time_s, assign_beats(time_s)))


def _create_card(template: Template) -> WaveformCard:
    count = len(template.time_s)
    description = f"{BEAT_NAMES[template.kind]}, {format_beat_count(count)}, {template.labeled_count:,} labeled"
    description += ". These match no other beats: check them one by one." * template.is_unclustered
    note = ", ".join(["early"] * template.is_premature + ["mixed"] * template.is_unclustered)
    return WaveformCard(
        template.kind, template.labeled_count == count, f"{count:,}", description, template.examples, note
    )
