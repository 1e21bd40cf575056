"""A rotatable 3D view of a manifold, above its three orthogonal projections."""

from dataclasses import dataclass

import numpy as np
from PySide6.QtWidgets import QWidget

from ecgwin.core.array_types import FloatArray, IntArray, Mask
from ecgwin.core.formatting import BEAT_LETTERS, BEAT_NAMES
from ecgwin.core.labels import Beat
from ecgwin.explore.manifold import Manifold, compute_separation
from ecgwin.explore.point_cloud import AveragingMode, PointCloud
from ecgwin.ui import theme
from ecgwin.ui.widgets.basics import create_column, create_row
from ecgwin.ui.widgets.plot import Plot, SeriesStyle
from ecgwin.ui.workspaces.explore.projection import DEFAULT_HEART_ANGLES, DEFAULT_VIEW_ANGLES
from ecgwin.ui.workspaces.explore.scatter import ScatterPlot

PLANES = ((0, 1), (0, 2), (1, 2))


@dataclass(frozen=True, eq=False)
class ViewState:
    """How a manifold is displayed, which an exported figure repeats."""

    track_category: IntArray
    linear: bool = False
    first: int = 0
    """The index of the first of the three coordinates shown."""
    highlighted_tracks: Mask | None = None
    view_angles: tuple[float, float] = DEFAULT_VIEW_ANGLES
    heart_angles: tuple[float, float] = DEFAULT_HEART_ANGLES


@dataclass(frozen=True, eq=False)
class TrackColoring:
    category: IntArray
    """Each track's style index."""
    separation_texts: tuple[str, str]
    """Descriptions of the categories' separation in the eigenmaps and in linear PCA."""

    @classmethod
    def from_manifold(cls, manifold: Manifold) -> TrackColoring:
        category, track = get_track_categories(manifold.cloud), manifold.cloud.track
        laplacian, linear = (
            compute_separation(item, track, category) for item in (manifold.coordinates, manifold.linear)
        )
        return cls(category, (str(laplacian or ""), str(linear or "")))


class ManifoldViews(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.view_3d = ScatterPlot(rotatable=True)
        self.planes = [ScatterPlot() for _ in PLANES]
        self.scatters = [self.view_3d, *self.planes]
        layout = create_column()
        layout.addWidget(self.view_3d, 7)
        layout.addLayout(create_row(*self.planes, spacing=4), 3)
        self.setLayout(layout)

    def draw_manifold(self, manifold: Manifold, linear: bool, first: int = 0) -> None:
        """Show three coordinates, from the `first`."""
        cloud = manifold.cloud
        points, names = select_coordinates(manifold, linear, first)
        track = cloud.track if cloud.is_trajectories else None
        title = "Linear PCA" if linear else f"Laplacian eigenmaps, σ = {manifold.sigma:.3g}"
        self.view_3d.reset_plot(f"{'SIMULATED DATA. ' * manifold.simulated}{title}, {len(points):,} points")
        self.view_3d.axis_names = names
        self.view_3d.set_points(points, track)
        for plane, (x, y) in zip(self.planes, PLANES, strict=True):
            plane.reset_plot(f"{names[y]} against {names[x]}")
            plane.has_ticks = False
            plane.set_points(points[:, [x, y]], track)

    def set_colors(self, cloud: PointCloud, track_category: IntArray, highlighted_tracks: Mask | None) -> None:
        styles, category = build_cloud_styles(cloud), track_category[cloud.track]
        highlighted = None if highlighted_tracks is None else highlighted_tracks[cloud.track]
        self.view_3d.set_legend(
            [styles[number] for number in np.flatnonzero(np.bincount(category)).tolist()], show_markers=True
        )
        for scatter in self.scatters:
            scatter.set_styles(styles, category, highlighted)


def select_coordinates(manifold: Manifold, linear: bool, first: int) -> tuple[FloatArray, list[str]]:
    """Return three coordinates from index `first`, and their names."""
    points = (manifold.linear if linear else manifold.coordinates)[:, first : first + 3]
    names = [f"{'PC' if linear else 'c'}{first + number}" for number in (1, 2, 3)]
    return np.pad(points, ((0, 0), (0, 3 - points.shape[1]))), names


def draw_singular_values(plot: Plot, manifold: Manifold, first: int) -> None:
    """Plot the relevant coordinates' singular values, and mark the three from index `first`."""
    values = manifold.singular_values[1:]
    numbers, shown = np.arange(1, len(values) + 1), slice(first, first + 3)
    styles = [SeriesStyle("All", theme.get_current().muted), SeriesStyle.from_index("Drawn coordinates", 0)]
    plot.reset_plot("Singular values of D⁻¹W, after the constant first", "Coordinate")
    plot.set_legend(styles, show_markers=True)
    plot.add_curve(numbers, values, styles[0], marker_px=6)
    plot.add_curve(numbers[shown], values[shown], styles[1], marker_px=10)
    plot.x_ticks = {number: str(number) for number in numbers.tolist()}
    plot.y_range = (0, plot.y_range[1])


def is_colored_by_label(cloud: PointCloud) -> bool:
    """Return whether to color by beat label: for one unaveraged group of classified recordings."""
    averaged = cloud.pooling.average != AveragingMode.NONE
    return len(cloud.groups) == 1 and not averaged and not any(item.is_map for item in cloud.beats.sources)


def get_track_categories(cloud: PointCloud) -> IntArray:
    """Return each track's index into `build_cloud_styles`."""
    return cloud.beats.get_kinds() if is_colored_by_label(cloud) else cloud.track_group


def build_cloud_styles(cloud: PointCloud) -> list[SeriesStyle]:
    return (
        build_beat_styles()
        if is_colored_by_label(cloud)
        else [SeriesStyle.from_index(name, n) for n, name in enumerate(cloud.groups)]
    )


def build_beat_styles() -> list[SeriesStyle]:
    shapes = dict.fromkeys([Beat.NORMAL, Beat.PVC, Beat.APC, *Beat])
    return [
        SeriesStyle(
            f"{BEAT_LETTERS[beat]}  {BEAT_NAMES[beat]}",
            theme.get_current().get_beat_color(beat),
            list(shapes).index(beat),
        )
        for beat in Beat
    ]
