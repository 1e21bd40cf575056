"""The PCA panel for one long recording: every beat as a point."""

import numpy as np
from PySide6.QtWidgets import QTabWidget, QWidget

from ecgwin.core.array_types import IntArray, Mask
from ecgwin.core.formatting import format_elapsed_time
from ecgwin.explore.beat_pca import BeatPca, compute_beat_pca
from ecgwin.explore.comparison import REPORTED_COMPONENTS
from ecgwin.explore.sources import GroupedSources, Source
from ecgwin.explore.tables import build_beat_pca_tables
from ecgwin.explore.waveforms import BeatWindow
from ecgwin.ui.context import AppContext
from ecgwin.ui.tasks import TaskQueue
from ecgwin.ui.widgets.basics import (
    GAP,
    Card,
    add_action,
    create_action_button,
    create_button,
    create_column,
    create_label,
    create_row,
)
from ecgwin.ui.workspaces.explore.beat_views import BeatViews, get_beat_axis
from ecgwin.ui.workspaces.explore.component_figures import ComponentFigures
from ecgwin.ui.workspaces.explore.controls import create_spin_box
from ecgwin.ui.workspaces.explore.figure_export import render_beat_pca
from ecgwin.ui.workspaces.explore.groups_panel import SIDE_WIDTH
from ecgwin.ui.workspaces.explore.panel import ExportBundle, Panel
from ecgwin.ui.workspaces.explore.reconstruction import ExampleWaveform, ReconstructionPane
from ecgwin.ui.workspaces.explore.selection import SelectionPane
from ecgwin.ui.workspaces.explore.source_loader import SourceLoader


class BeatsPanel(Panel[tuple[BeatPca, IntArray]]):
    """Its result is the beat PCA and the beat types."""

    def __init__(self, context: AppContext) -> None:
        hint = (
            "Beats of one shape gather together, so a wrong label stands out. "
            "Draw a lasso around some to see them superimposed, and relabel them all at once."
        )
        super().__init__(context, "See every beat of a recording at once", hint)
        self.source: Source | None = None
        self.opener = SourceLoader(context, self, lambda sources: self.set_members([("", sources[0])]), False)
        stored = add_action(
            self, "Stored…", "Ctrl+Shift+O", self.opener.prompt_stored, "Open a stored recording", "patients"
        )
        files = add_action(self, "File…", "Ctrl+O", self.opener.prompt_files, "Open a file", "import")
        add_action(self, "Clear selection", "Esc", lambda: self._select_points(np.empty(0, np.intp)))
        self.window_combo = self.create_option_combo(
            "beat_window",
            "The part of each beat that is compared",
            {BeatWindow.ALL: "Whole beats", BeatWindow.QRS: "QRS only"},
        )
        self.window_combo.setFixedWidth(130)
        self.axes = [
            create_spin_box("The coefficient on the x axis, and in the trend", 1, REPORTED_COMPONENTS, "X axis: c"),
            create_spin_box("The coefficient on the y axis", 1, REPORTED_COMPONENTS, "Y axis: c"),
        ]
        self.axes[1].setValue(2)
        self.views, self.figures = BeatViews(), ComponentFigures()
        self.reconstruction, self.selection = ReconstructionPane(context), SelectionPane(context)
        self.name, self.summary = create_label(), create_label(role="muted", wrap=True)
        self.name.setMaximumWidth(420)
        self.option_controls |= {"x": self.axes[0], "y": self.axes[1], "components": self.reconstruction.slider}
        self._highlighted: Mask | None = None
        self._row = 0
        self._runner = TaskQueue(context.tasks, self)

        scatter, self.tabs, card = QWidget(), QTabWidget(), Card()
        for side in (self.reconstruction, self.selection):
            side.setFixedWidth(SIDE_WIDTH)
        scatter.setLayout(create_row(self.views, create_column(self.reconstruction, self.selection), margin=GAP // 2))
        self.tabs.addTab(scatter, "Scatter")
        self.tabs.addTab(self.figures, "Components")
        self.content.setLayout(create_column(self.tabs, self.summary, spacing=2))
        card.body.addWidget(self.stack)
        buttons = (create_action_button(stored), create_action_button(files))
        tools = create_row(
            *buttons,
            self.name,
            None,
            self.window_combo,
            *self.axes,
            create_action_button(self.export_action),
            self.file_names,
        )
        self.setLayout(create_column(tools, card))
        self.finish_building(
            create_button("Open a stored recording…", stored.trigger, "primary"),
            create_button("Open a file…", files.trigger),
        )
        self.selection.edited.connect(self._reload_kinds)
        for axis in self.axes:
            axis.valueChanged.connect(self._draw_views)
        for plot in self.views.scatters:
            plot.point_selected.connect(self._select_point)
            plot.points_selected.connect(self._select_points)

    def recompute_result(self) -> None:
        source, window = self.source, BeatWindow(self.window_combo.currentData())
        if source:
            self.start_computation(
                "Analyzing the beats",
                lambda progress: (pca := compute_beat_pca(source, window, progress), pca.beats.get_kinds()),
            )

    def apply_result(self, result: tuple[BeatPca, IntArray]) -> None:
        self._highlighted, self._row = None, 0
        self.summary.setText(result[0].format_summary())
        self.selection.set_sources(result[0].beats.sources)

    def draw_result(self, result: tuple[BeatPca, IntArray]) -> None:
        pca = result[0]
        self.figures.draw_components({"all beats": pca.components}, pca.unit, get_beat_axis(pca.window))
        self._draw_views()
        self._show_beat(pca, self._row)
        self.selection.update_view()

    def build_export(self, result: tuple[BeatPca, IntArray]) -> ExportBundle:
        figures = render_beat_pca(result[0], *(axis.value() - 1 for axis in self.axes))
        return ExportBundle(build_beat_pca_tables(result[0]), figures, [result[0].source])

    def get_members(self) -> GroupedSources:
        return [("", self.source)] if self.source else []

    def set_members(self, members: list[tuple[str, Source]]) -> None:
        self.source = members[0][1] if members else None
        self.name.setText(self.source.name if self.source else "")
        self.clear_result()
        self.recompute_result()

    def _draw_views(self) -> None:
        if self.result:
            self.views.draw_coefficients(self.result[0], *(axis.value() - 1 for axis in self.axes))
            self.views.set_colors(self.result[1], self._highlighted)

    def _select_point(self, row: int) -> None:
        if self.result:
            self._show_beat(self.result[0], row)
            self.selection.select_beats(self.result[0].beats[np.array([row])])
            if self._highlighted is not None:
                self._highlighted = None
                self.views.set_colors(self.result[1])

    def _select_points(self, rows: IntArray) -> None:
        if self.result:
            pca, kinds = self.result
            self._highlighted = np.isin(np.arange(len(kinds)), rows) if len(rows) else None
            self.views.set_colors(kinds, self._highlighted)
            self.selection.select_beats(pca.beats[rows])

    def _show_beat(self, pca: BeatPca, row: int) -> None:
        self._row, title = row, f"The beat at {format_elapsed_time(pca.beats.time_s[row])}"
        for plot in self.views.scatters:
            plot.set_cursor(row)
        self.reconstruction.show_example(
            ExampleWaveform(
                title, pca.waveforms[row], pca.components, len(pca.waveforms), get_beat_axis(pca.window), pca.unit
            )
        )

    def _reload_kinds(self) -> None:
        if not self.result:
            return
        pca = self.result[0]

        def on_success(kinds: IntArray) -> None:
            if self.result and self.result[0] is pca:
                self.result = pca, kinds
                self.views.set_colors(kinds, self._highlighted)

        self._runner.run(lambda _: pca.beats.get_kinds(), on_success)
