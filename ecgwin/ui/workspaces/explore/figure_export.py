"""The layout of each exported figure."""

from collections.abc import Mapping, Sequence

from ecgwin.core.array_types import FloatArray
from ecgwin.explore.beat_pca import BeatPca
from ecgwin.explore.comparison import GroupComparison
from ecgwin.explore.electrode_maps import Surface
from ecgwin.explore.manifold import Manifold
from ecgwin.explore.sources import Source, replace_source_names
from ecgwin.ui.widgets.basics import create_column, create_row
from ecgwin.ui.widgets.plot import Plot
from ecgwin.ui.workspaces.explore.beat_views import BeatViews, get_beat_axis
from ecgwin.ui.workspaces.explore.component_figures import ST_T_AXIS, ComponentFigures
from ecgwin.ui.workspaces.explore.figure_files import FigureFiles, apply_print_theme, render_figure
from ecgwin.ui.workspaces.explore.heart_view import HeartView, get_pacing_sites
from ecgwin.ui.workspaces.explore.manifold_views import ManifoldViews, ViewState, draw_singular_values
from ecgwin.ui.workspaces.explore.stage_views import MAX_COLUMNS, StageViews, get_stage_notes

MAX_DETAILED_GROUPS = 6


def render_comparison(comparison: GroupComparison, sources: Sequence[Source]) -> FigureFiles:
    """`sources` include the skipped ones, which the warnings name."""
    rows = min(len(comparison.groups), MAX_DETAILED_GROUPS)
    with apply_print_theme():
        figures = ComponentFigures(rows)
        figures.draw_components(
            {group.name: group.components for group in comparison.groups}, comparison.unit, ST_T_AXIS
        )
        return render_figure("pca", figures, 290 * (rows + 1), replace_source_names(comparison.warnings, sources))


def render_beat_pca(pca: BeatPca, x: int = 0, y: int = 1) -> FigureFiles:
    with apply_print_theme():
        figures, views = ComponentFigures(), BeatViews()
        figures.draw_components({"all beats": pca.components}, pca.unit, get_beat_axis(pca.window))
        views.draw_coefficients(pca, x, y)
        views.set_colors(pca.beats.get_kinds())
        return render_figure("pca", create_column(views, figures), 1200, pca.warnings)


def render_manifold(
    manifold: Manifold,
    sources: Sequence[Source],
    state: ViewState,
    surface: Surface | None,
    activation_ms: Mapping[str, FloatArray],
) -> FigureFiles:
    """Return the four views beside the singular values and the pacing sites; and the stages, if there are any."""
    cloud, notes = manifold.cloud, replace_source_names(manifold.warnings, sources)
    with apply_print_theme():
        views, singular_values = ManifoldViews(), Plot()
        views.view_3d.view_angles = state.view_angles
        views.draw_manifold(manifold, state.linear, state.first)
        views.set_colors(cloud, state.track_category, state.highlighted_tracks)
        draw_singular_values(singular_values, manifold, state.first)
        side = create_column(singular_values)
        if get_pacing_sites(cloud):
            side.addWidget(heart := HeartView())
            heart.view_angles = state.heart_angles
            heart.draw_surface(cloud, surface, "", None)
        else:
            side.addStretch()
        layout = create_row(views, side)
        for box, stretches in ((layout, (2, 1)), (side, (1, 1))):
            for index, stretch in enumerate(stretches):
                box.setStretch(index, stretch)
        files = render_figure("manifold", layout, 860, notes)
        if len(cloud.groups) > 1 or activation_ms:
            stages = StageViews(manifold, state.linear, surface, activation_ms, state.first)
            stages.set_view_angles(state.view_angles)
            stages.set_heart_angles(state.heart_angles)
            height = -(-len(stages.scatters) // MAX_COLUMNS) * (720 if activation_ms else 440)
            files |= render_figure("stages", stages, height, [*notes, *get_stage_notes(manifold)])
        return files
