"""Figure 2 of the manifold paper: for each group, its isochrones above its trajectories on the whole manifold."""

from collections.abc import Mapping

import numpy as np
from PySide6.QtWidgets import QGridLayout, QWidget

from ecgwin.core.array_types import FloatArray
from ecgwin.core.formatting import format_count
from ecgwin.explore.activation import compute_band_edges_ms
from ecgwin.explore.electrode_maps import Surface
from ecgwin.explore.manifold import Manifold
from ecgwin.ui import theme
from ecgwin.ui.widgets.plot import SeriesStyle
from ecgwin.ui.workspaces.explore.heart_view import HeartView
from ecgwin.ui.workspaces.explore.manifold_views import select_coordinates
from ecgwin.ui.workspaces.explore.scatter import ScatterPlot

MAX_STAGES = 16
MAX_COLUMNS = 4
MIN_SCATTER_PX = 210


class StageViews(QWidget):
    """All stages share the view angles and the activation scale, so that they can be compared."""

    def __init__(
        self,
        manifold: Manifold,
        linear: bool,
        surface: Surface | None,
        activation_ms: Mapping[str, FloatArray],
        first: int = 0,
    ) -> None:
        super().__init__()
        cloud = manifold.cloud
        points, axis_names = select_coordinates(manifold, linear, first)
        point_group = cloud.track_group[cloud.track]
        edges_ms = compute_band_edges_ms(np.concatenate([np.empty(0), *activation_ms.values()]))
        background = SeriesStyle("Other groups", theme.get_current().faint)
        self.scatters: list[ScatterPlot] = []
        self.hearts: list[HeartView] = []
        self._linked_scatters: list[ScatterPlot] = []
        self._linked_hearts: list[HeartView] = []
        grid = QGridLayout(self)
        grid.setContentsMargins(0, 0, 0, 0)
        for index, name in enumerate(cloud.groups[:MAX_STAGES]):
            row, column = divmod(index, MAX_COLUMNS)
            if name in activation_ms:
                self.hearts.append(heart := HeartView())
                heart.draw_surface(cloud, surface, name, (activation_ms[name], edges_ms))
                heart.rotated.connect(self.set_heart_angles)
                grid.addWidget(heart, 2 * row, column)
                grid.setRowStretch(2 * row, 2)
            self.scatters.append(scatter := ScatterPlot(rotatable=True))
            beat_count = format_count(int(np.sum(cloud.beat_group == index)), "beat")
            scatter.reset_plot(f"{name}: {beat_count}{', simulated' * manifold.simulated}")
            scatter.axis_names = axis_names
            scatter.set_points(points, cloud.track if cloud.is_trajectories else None)
            in_stage, styles = point_group == index, [SeriesStyle.from_index(name, index), background]
            scatter.set_styles(styles, (~in_stage).astype(np.uint8), in_stage)
            scatter.set_legend(styles[: len(cloud.groups)], show_markers=True)
            scatter.setMinimumHeight(MIN_SCATTER_PX)
            scatter.rotated.connect(self.set_view_angles)
            grid.addWidget(scatter, 2 * row + 1, column)
            grid.setRowStretch(2 * row + 1, 3)
            grid.setColumnStretch(column, 1)

    def link_angles(self, view_3d: ScatterPlot, heart: HeartView) -> None:
        """Start from these views' angles, and rotate them along with the stages."""
        self.set_view_angles(view_3d.view_angles)
        self.set_heart_angles(heart.view_angles)
        self._linked_scatters, self._linked_hearts = [view_3d], [heart]

    def set_view_angles(self, angles: tuple[float, float]) -> None:
        for scatter in (*self.scatters, *self._linked_scatters):
            scatter.view_angles = angles
        self.update()

    def set_heart_angles(self, angles: tuple[float, float]) -> None:
        for heart in (*self.hearts, *self._linked_hearts):
            heart.view_angles = angles
        self.update()


def get_stage_notes(manifold: Manifold) -> list[str]:
    group_count = len(manifold.cloud.groups)
    return [f"Stages shows the first {MAX_STAGES} of {group_count} groups."] * (group_count > MAX_STAGES)
