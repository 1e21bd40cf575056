"""The manifold panel: beats as trajectories in Laplacian eigenmaps."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np
from PySide6.QtWidgets import QFrame, QScrollArea, QTabWidget, QWidget

from ecgwin.core.array_types import IntArray, Mask
from ecgwin.core.progress import Progress, make_partial_progress
from ecgwin.explore import simulated_torso
from ecgwin.explore.electrode_maps import Surface
from ecgwin.explore.manifold import Manifold, embed_point_cloud
from ecgwin.explore.point_cloud import PointCloud, build_point_cloud
from ecgwin.explore.sources import GroupedSources, Source
from ecgwin.explore.tables import build_manifold_tables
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
from ecgwin.ui.widgets.plot import Plot
from ecgwin.ui.workspaces.explore.controls import create_compact_combo, create_spin_box, replace_items
from ecgwin.ui.workspaces.explore.figure_export import render_manifold
from ecgwin.ui.workspaces.explore.heart_pane import HeartPane
from ecgwin.ui.workspaces.explore.manifold_options import ManifoldOptions
from ecgwin.ui.workspaces.explore.manifold_views import ManifoldViews, TrackColoring, ViewState, draw_singular_values
from ecgwin.ui.workspaces.explore.panel import ExportBundle, Panel
from ecgwin.ui.workspaces.explore.selection import SelectionPane
from ecgwin.ui.workspaces.explore.signal_plot import SignalPlot
from ecgwin.ui.workspaces.explore.source_list import SourceList
from ecgwin.ui.workspaces.explore.stage_views import StageViews, get_stage_notes

SIDE_WIDTH = 330


class ManifoldPanel(Panel[tuple[Manifold, TrackColoring]]):
    def __init__(self, context: AppContext) -> None:
        hint = (
            "Add many-electrode maps or any ECG, a group for each stage or pacing site. "
            "Each beat becomes a loop, and beats that differ take different paths."
        )
        super().__init__(context, "Follow beats on a manifold", hint)
        self.sources = SourceList(context, every_channel=True)
        self.options = ManifoldOptions(self)
        self.sources.body.addLayout(self.options)
        self.sources.body.addLayout(create_row(create_action_button(self.export_action), self.file_names, None))
        self.linear = add_action(
            self, "Linear PCA", "Ctrl+L", self._draw_views, "The same points by PCA", checkable=True
        )
        self.lasso = add_action(self, "Lasso", "Ctrl+K", self._switch_tool, "Dragging selects beats", checkable=True)
        self.steps = [
            add_action(self, "Previous beat", "[", partial(self._move_to_beat, -1), icon="previous"),
            add_action(self, "Next beat", "]", partial(self._move_to_beat, 1), icon="next"),
        ]
        add_action(self, "Clear selection", "Esc", lambda: self._select_points(np.empty(0, np.intp)))
        self.highlight_combo = create_compact_combo("The group or recording that is drawn bright")
        self.first = create_spin_box("The first of the three coordinates that are drawn", 1, 1, prefix="From ")
        self.views, self.signals = ManifoldViews(), SignalPlot(context.tasks)
        self.selection, self.heart = SelectionPane(context), HeartPane(context, self.sources)
        self.option_controls["linear"] = self.linear
        self.tabs, self.singular_values = QTabWidget(), Plot()
        self.stages: StageViews | None = None
        self._stages_area = QScrollArea(widgetResizable=True)
        self._stages_area.setFrameShape(QFrame.Shape.NoFrame)
        self.separation_label = create_label(wrap=True)
        self._highlighted_tracks: Mask | None = None
        self._row = 0
        self._runner = TaskQueue(context.tasks, self)
        self._build_layout()
        self.finish_building(
            create_button("Add files…", self.sources.add_files.trigger, "primary"),
            create_button("Add stored recordings…", self.sources.add_stored.trigger),
            create_button(
                "Try simulated pacing", self.simulate_pacing, tooltip="Torso maps of 16 pacing sites, from no patient"
            ),
        )
        self.sources.changed.connect(self.recompute_result)
        self.sources.source_selected.connect(self._highlight_source)
        self.highlight_combo.currentIndexChanged.connect(self._highlight_combo_item)
        self.first.valueChanged.connect(self._draw_views)
        self.tabs.currentChanged.connect(self._draw_stages)
        self.heart.changed.connect(self._draw_stages)
        self.heart.changed.connect(self.study_changed)
        self.selection.edited.connect(self._reload_labels)
        for scatter in self.views.scatters:
            scatter.point_selected.connect(self._select_point)
            scatter.points_selected.connect(self._select_points)

    def simulate_pacing(self) -> None:
        def on_success(members: GroupedSources) -> None:
            self.heart.surface = simulated_torso.build_ventricle()
            self.sources.add_members(members)

        self.context.tasks.start("Simulating torso maps", lambda _: simulated_torso.simulate_pacing_sites(), on_success)

    def get_members(self) -> GroupedSources:
        return self.sources.members

    def set_members(self, members: list[tuple[str, Source]]) -> None:
        self.sources.set_members(members)

    def get_options(self) -> dict[str, Any]:
        surface = self.heart.surface
        geometry = surface and {"nodes": surface.nodes.tolist(), "triangles": surface.triangles.tolist()}
        return {**super().get_options(), "geometry": geometry}

    def set_options(self, options: Mapping[str, Any]) -> None:
        super().set_options(options)
        if geometry := options["geometry"]:
            self.heart.surface = Surface(np.array(geometry["nodes"]), np.array(geometry["triangles"]))

    def recompute_result(self) -> None:
        members, pooling = list(self.sources.members), self.options.get_pooling()
        count, sigma = self.options.coordinate_count.value(), self.options.sigma.value() or None
        if not members:
            self.heart.surface = None
            self.clear_result()
            return

        def run_task(progress: Progress) -> tuple[Manifold, TrackColoring]:
            cloud = build_point_cloud(members, pooling, make_partial_progress(progress, 0, 2))
            manifold = embed_point_cloud(cloud, count, sigma, make_partial_progress(progress, 1, 2))
            return manifold, TrackColoring.from_manifold(manifold)

        self.start_computation("Embedding the beats", run_task)

    def apply_result(self, result: tuple[Manifold, TrackColoring]) -> None:
        manifold, cloud = result[0], result[0].cloud
        self.show_notes([*manifold.warnings, *get_stage_notes(manifold)])
        self.options.adapt_to_result(manifold)
        self.first.setMaximum(manifold.coordinates.shape[1] - 2)
        self.first.setVisible(self.first.maximum() > 1)
        self.highlight_combo.blockSignals(True)
        self.highlight_combo.clear()
        replace_items(
            self.highlight_combo, ["All beats", *cloud.groups, *(source.name for source in cloud.beats.sources)]
        )
        self.selection.set_sources(cloud.beats.sources)
        self._highlighted_tracks = None
        self._row = int(np.linalg.norm(manifold.coordinates[cloud.track == 0], axis=1).argmax())
        self.heart.set_cloud(cloud)

    def draw_result(self, result: tuple[Manifold, TrackColoring]) -> None:
        self._draw_views()
        self._show_instant(result[0].cloud, self._row)
        self.selection.update_view()
        self.heart.update_view()

    def build_export(self, result: tuple[Manifold, TrackColoring]) -> ExportBundle:
        (manifold, coloring), (surface, times_ms) = result, self.heart.get_group_activation()
        state = ViewState(
            coloring.category, self.linear.isChecked(), self.first.value() - 1, self._highlighted_tracks,
            self.views.view_3d.view_angles, self.heart.view.view_angles,
        )  # fmt: skip
        figures = render_manifold(manifold, self.get_sources(), state, surface, times_ms)
        return ExportBundle(
            build_manifold_tables(manifold, state.linear, times_ms), figures, manifold.cloud.beats.sources
        )

    def _build_layout(self) -> None:
        steps = (create_action_button(action, icon_only=True) for action in self.steps)
        tools = create_row(
            self.highlight_combo,
            *steps,
            create_action_button(self.lasso),
            create_action_button(self.linear),
            self.first,
            spacing=4,
        )
        middle, side, page, card = create_column(tools, spacing=4), QWidget(), QWidget(), Card()
        middle.addWidget(self.views, 1)
        side.setFixedWidth(SIDE_WIDTH)
        panes = create_column()
        panes.addWidget(self.signals, 1)
        panes.addWidget(self.heart)
        panes.addWidget(self.selection, 1)
        side.setLayout(panes)
        page.setLayout(create_row(middle, side, spacing=GAP, margin=GAP // 2))
        self.tabs.addTab(page, "Trajectories")
        self.tabs.addTab(self._stages_area, "Stages")
        self.tabs.addTab(self.singular_values, "Singular values")
        self.content.setLayout(create_column(self.tabs, self.separation_label, self.notes, spacing=2))
        card.body.addWidget(self.stack)
        self.setLayout(create_row(self.sources, card, spacing=GAP))

    def _draw_views(self) -> None:
        if self.result:
            self.views.draw_manifold(self.result[0], self.linear.isChecked(), self.first.value() - 1)
            draw_singular_values(self.singular_values, self.result[0], self.first.value() - 1)
            self._set_colors()
            self._draw_stages()

    def _draw_stages(self) -> None:
        """Build the stages only while they are shown, since each holds a copy of every point."""
        self.stages = None
        if self.result and self.tabs.currentWidget() is self._stages_area:
            linear, first = self.linear.isChecked(), self.first.value() - 1
            self.stages = StageViews(self.result[0], linear, *self.heart.get_group_activation(), first)
            self.stages.link_angles(self.views.view_3d, self.heart.view)
        self._stages_area.setWidget(self.stages or QWidget())

    def _set_colors(self) -> None:
        if self.result:
            manifold, coloring = self.result
            self.views.set_colors(manifold.cloud, coloring.category, self._highlighted_tracks)
            self.separation_label.setText(
                coloring.separation_texts[self.linear.isChecked()] or manifold.format_summary()
            )

    def _highlight_tracks(self, cloud: PointCloud, tracks: IntArray, name: str = "") -> None:
        """Highlight `tracks`, or all if it is empty, and select their beats."""
        selected = np.isin(np.arange(cloud.track[-1] + 1), tracks)
        self._highlighted_tracks = selected if len(tracks) else None
        if not name:
            self.highlight_combo.blockSignals(True)
            self.highlight_combo.setPlaceholderText("Selected beats")
            self.highlight_combo.setCurrentIndex(-1 if len(tracks) else 0)
            self.highlight_combo.blockSignals(False)
        beats = np.flatnonzero(selected[cloud.beat_track])
        self._set_colors()
        self.selection.select_beats(cloud.beats[beats])
        self.heart.show_beats(beats, name or "selected beats")

    def _highlight_combo_item(self, index: int) -> None:
        if self.result:
            cloud = self.result[0].cloud
            selected = (cloud.beat_group == index - 1) | (cloud.beats.source == index - 1 - len(cloud.groups))
            self._highlight_tracks(cloud, cloud.beat_track[selected], self.highlight_combo.currentText())

    def _highlight_source(self, source: Source) -> None:
        if self.result and source in (cloud := self.result[0].cloud).beats.sources:
            self.highlight_combo.setCurrentIndex(1 + len(cloud.groups) + cloud.beats.sources.index(source))

    def _select_points(self, rows: IntArray) -> None:
        if self.result:
            self._highlight_tracks(self.result[0].cloud, self.result[0].cloud.track[rows])

    def _select_point(self, row: int) -> None:
        if self.result:
            self._show_instant(self.result[0].cloud, row)
            self._select_points(np.array([row]))

    def _move_to_beat(self, step: int) -> None:
        """Move the cursor to the same offset in the beat `step` tracks away."""
        if self.result:
            track = self.result[0].cloud.track
            current = track[self._row]
            target = (current + step * (self._highlighted_tracks is not None)) % (track[-1] + 1)
            current_start, start, stop = np.searchsorted(track, [current, target, target + 1])
            self._select_point(int(min(start + self._row - current_start, stop - 1)))

    def _show_instant(self, cloud: PointCloud, row: int) -> None:
        self._row = row
        self.signals.show_instant(cloud, row)
        for scatter in self.views.scatters:
            scatter.set_cursor(row)

    def _switch_tool(self) -> None:
        self.views.view_3d.lasso_enabled = self.lasso.isChecked()

    def _reload_labels(self) -> None:
        if not self.result:
            return
        manifold = self.result[0]

        def on_success(coloring: TrackColoring) -> None:
            if self.result and self.result[0] is manifold:
                self.result = manifold, coloring
                self._set_colors()

        self._runner.run(lambda _: TrackColoring.from_manifold(manifold), on_success)
