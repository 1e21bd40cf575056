"""Each beat of a recording as a point: two of its coefficients, and one of them over time."""

import numpy as np
from PySide6.QtWidgets import QWidget

from ecgwin.core.array_types import FloatArray, IntArray, Mask
from ecgwin.explore.beat_pca import BeatPca
from ecgwin.explore.waveforms import BEAT_OFFSETS_S, BeatWindow
from ecgwin.ui.widgets.basics import create_column
from ecgwin.ui.workspaces.explore.manifold_views import build_beat_styles
from ecgwin.ui.workspaces.explore.scatter import ScatterPlot

TIME_UNITS = ((3600, "hours"), (60, "minutes"), (1, "seconds"))


class BeatViews(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.scatter, self.trend = ScatterPlot(), ScatterPlot()
        self.scatters = [self.scatter, self.trend]
        layout = create_column()
        layout.addWidget(self.scatter, 2)
        layout.addWidget(self.trend, 1)
        self.setLayout(layout)

    def draw_coefficients(self, pca: BeatPca, x: int, y: int) -> None:
        time_s = pca.beats.time_s
        unit_s, unit = next(item for item in TIME_UNITS if time_s[-1] >= 3 * item[0] or item[0] == 1)
        self.scatter.reset_plot(f"{len(time_s):,} beats", f"Coefficient {x + 1}", f"Coefficient {y + 1}")
        self.scatter.set_points(pca.coefficients[:, [x, y]])
        self.trend.reset_plot("Trend", f"Time, {unit}", f"Coefficient {x + 1}")
        self.trend.set_points(np.column_stack([time_s / unit_s, pca.coefficients[:, x]]))

    def set_colors(self, kinds: IntArray, highlighted: Mask | None = None) -> None:
        styles = build_beat_styles()
        self.scatter.set_legend([styles[kind] for kind in np.unique(kinds)], show_markers=True)
        for scatter in self.scatters:
            scatter.set_styles(styles, kinds, highlighted)


def get_beat_axis(window: BeatWindow) -> tuple[FloatArray, str]:
    return 1000 * BEAT_OFFSETS_S[window], "From the QRS peak, ms"
