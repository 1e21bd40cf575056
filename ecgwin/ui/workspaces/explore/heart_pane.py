"""The heart view of the manifold panel, with loading of geometry and pacing sites."""

from pathlib import Path

import numpy as np
from PySide6.QtCore import Signal
from PySide6.QtWidgets import QWidget

from ecgwin.core.array_types import FloatArray, IntArray
from ecgwin.core.progress import Progress
from ecgwin.explore.activation import compute_activation_ms, compute_band_edges_ms, compute_group_activation_ms
from ecgwin.explore.electrode_maps import Surface, read_sites, read_surface
from ecgwin.explore.point_cloud import PointCloud
from ecgwin.ui.context import AppContext
from ecgwin.ui.tasks import TaskQueue
from ecgwin.ui.widgets.basics import create_button, create_column, create_row
from ecgwin.ui.workspaces.explore.heart_view import HeartView, get_pacing_sites
from ecgwin.ui.workspaces.explore.source_list import SourceList
from ecgwin.ui.workspaces.explore.source_loader import prompt_paths


class HeartPane(QWidget):
    """The isochrones of all groups share one color scale, so that stages can be compared."""

    changed = Signal()
    """The geometry or the pacing sites changed."""

    def __init__(self, context: AppContext, sources: SourceList) -> None:
        super().__init__()
        self.context, self._sources = context, sources
        self.view = HeartView()
        self.surface: Surface | None = None
        self._cloud: PointCloud | None = None
        self._matched_surface: Surface | None = None
        self._times_ms: dict[str, FloatArray] = {}
        self._displayed: tuple[str, FloatArray] | None = None
        self._runner = TaskQueue(context.tasks, self)
        geometry = create_button(
            "Geometry", self._prompt_geometry, tooltip="A .pts and .fac pair with a node per electrode"
        )
        sites = create_button(
            "Pacing sites", self._prompt_sites, tooltip="A line of x y z for each recording, in list order"
        )
        self.setLayout(create_column(self.view, create_row(geometry, sites, None, spacing=4), spacing=2))

    def get_group_activation(self) -> tuple[Surface | None, dict[str, FloatArray]]:
        return self._matched_surface, self._times_ms

    def set_cloud(self, cloud: PointCloud) -> None:
        self._cloud, self._matched_surface, self._times_ms, self._displayed = cloud, None, {}, None
        self._runner.cancel()
        self.setVisible(len(cloud.electrodes) > 1)
        self._apply_surface(self.surface)

    def load_geometry(self, path: Path) -> None:
        self.context.tasks.start("Reading the geometry", lambda _: read_surface(path), self._apply_surface)

    def load_sites(self, path: Path) -> None:
        sources = self._sources.get_ordered_sources()

        def on_success(sites: FloatArray) -> None:
            for source, site in zip(sources, sites, strict=True):
                source.site = site
            self.update_view()
            self.changed.emit()

        self.context.tasks.start("Reading the pacing sites", lambda _: read_sites(path, len(sources)), on_success)

    def show_beats(self, rows: IntArray, name: str) -> None:
        """Map the mean activation of these beats, or with none that of the first group."""
        cloud = self._cloud
        if cloud and self._times_ms and len(rows):
            self._runner.run(lambda _: (name, compute_activation_ms(cloud, rows)), self._show_activation)
        elif self._times_ms:
            self._runner.cancel()
            self._show_activation(next(iter(self._times_ms.items())))

    def update_view(self) -> None:
        if cloud := self._cloud:
            self.view.setVisible(bool(self._matched_surface or get_pacing_sites(cloud)))
            if self._displayed:
                edges_ms = compute_band_edges_ms(np.concatenate(list(self._times_ms.values())))
                self.view.draw_surface(cloud, self._matched_surface, self._displayed[0], (self._displayed[1], edges_ms))
            else:
                self.view.draw_surface(cloud, self._matched_surface, "", None)

    def _show_activation(self, activation: tuple[str, FloatArray] | None) -> None:
        self._displayed = activation
        self.update_view()

    def _apply_surface(self, surface: Surface | None) -> None:
        cloud, self.surface = self._cloud, surface
        if cloud is None or surface is None:
            return

        def run_task(_: Progress) -> dict[str, FloatArray]:
            return compute_group_activation_ms(cloud, surface)

        def on_success(times_ms: dict[str, FloatArray]) -> None:
            if cloud is self._cloud and surface is self.surface:
                self._matched_surface, self._times_ms = surface, times_ms
                self._show_activation(next(iter(times_ms.items()), None))
                self.changed.emit()

        def on_error(error: Exception) -> None:
            if cloud is self._cloud and surface is self.surface:
                self.surface = self._matched_surface
                self.context.tasks.report_error(error)

        self.context.tasks.start("Mapping activation", run_task, on_success, on_error)

    def _prompt_geometry(self) -> None:
        for path in prompt_paths(self.context, self, "Electrode geometry", "Geometry (*.pts *.fac)"):
            self.load_geometry(path)

    def _prompt_sites(self) -> None:
        for path in prompt_paths(self.context, self, "Pacing sites", "Positions (*.pts *.csv *.txt)"):
            self.load_sites(path)
