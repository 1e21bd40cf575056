"""The three figures of the PCA paper, and the covariance that they come from."""

from collections.abc import Mapping

import numpy as np
from PySide6.QtGui import QColor, QImage
from PySide6.QtWidgets import QGridLayout, QWidget

from ecgwin.core.array_types import FloatArray
from ecgwin.explore.comparison import REPORTED_COMPONENTS
from ecgwin.explore.pca import PrincipalComponents
from ecgwin.ui import theme
from ecgwin.ui.widgets.plot import Plot, SeriesStyle

ST_T_AXIS = (np.linspace(0, 100, 80), "From the J point to the end of T, %")
EIGENVECTOR_COUNT = 5
ORDINALS = ("First", "Second", "Third")
DECADES = 8


class ComponentFigures(QWidget):
    """Draws the eigenvectors and covariance of `rows` groups; the window shows one group at a time."""

    def __init__(self, rows: int = 1) -> None:
        super().__init__()
        self.eigenvalues = Plot()
        self.overlays = [Plot() for _ in ORDINALS]
        self.details = [(Plot(), Plot()) for _ in range(rows)]
        grid = QGridLayout(self)
        grid.setContentsMargins(0, 0, 0, 0)
        grid.setSpacing(10)
        grid.addWidget(self.eigenvalues, 0, 0, rows, 1)
        for row, (vectors, covariance) in enumerate(self.details):
            grid.addWidget(vectors, row, 1)
            grid.addWidget(covariance, row, 2)
        for column, overlay in enumerate(self.overlays):
            grid.addWidget(overlay, rows, column)
            grid.setColumnStretch(column, 1)
        for row in range(rows + 1):
            grid.setRowStretch(row, 1)

    def draw_components(
        self, groups: Mapping[str, PrincipalComponents], unit: str, axis: tuple[FloatArray, str], first: int = 0
    ) -> None:
        styles = [SeriesStyle.from_index(name, index) for index, name in enumerate(groups)]
        self._draw_eigenvalues(styles, list(groups.values()), unit)
        for (vectors, covariance), name in zip(self.details, list(groups)[first:], strict=False):
            _draw_eigenvectors(vectors, name, groups[name], axis)
            _draw_covariance(covariance, name, groups[name], axis, unit)
        reference = next(iter(groups.values())).eigenvectors
        for row, (plot, ordinal) in enumerate(zip(self.overlays, ORDINALS, strict=True)):
            plot.reset_plot(f"{ordinal} eigenvector", axis[1], "RMS = 1")
            plot.set_legend(styles)
            for style, components in zip(styles, groups.values(), strict=True):
                # An eigenvector's sign is arbitrary, so align each group's with the first group's.
                vector = components.rms_normalized[row]
                plot.add_curve(axis[0], vector if vector @ reference[row] >= 0 else -vector, style)

    def _draw_eigenvalues(self, styles: list[SeriesStyle], groups: list[PrincipalComponents], unit: str) -> None:
        plot, counts = self.eigenvalues, np.arange(1, REPORTED_COMPONENTS + 1)
        plot.reset_plot("Eigenvalues", "Component", f"({unit})²" if " " in unit else f"{unit}²")
        plot.set_legend(styles, show_markers=True)
        largest = max(group.eigenvalues[0] for group in groups) or 1.0
        for style, components in zip(styles, groups, strict=True):
            values = components.eigenvalues[:REPORTED_COMPONENTS]
            significant = values > largest * 10.0**-DECADES
            plot.add_curve(counts[significant], np.log10(values[significant]), style, marker_px=8)
        top = int(np.log10(largest)) + 1
        plot.y_ticks = {power: f"{10.0**power:g}" for power in range(top - DECADES - 1, top + 1)}
        plot.x_ticks = {count: str(count) for count in counts.tolist()}


def _draw_eigenvectors(plot: Plot, name: str, components: PrincipalComponents, axis: tuple[FloatArray, str]) -> None:
    plot.reset_plot(f"Eigenvectors: {name}", axis[1], "RMS = 1")
    styles = [SeriesStyle.from_index(str(row + 1), row) for row in range(EIGENVECTOR_COUNT)]
    plot.set_legend(styles)
    for style, vector in zip(styles, components.rms_normalized, strict=False):
        plot.add_curve(axis[0], vector, style)


def _draw_covariance(
    plot: Plot, name: str, components: PrincipalComponents, axis: tuple[FloatArray, str], unit: str
) -> None:
    colors, (x, axis_name) = theme.get_current(), axis
    largest = float(components.covariance.max()) or 1.0
    plot.reset_plot(f"Covariance: {name}", axis_name)
    plot.set_legend(
        [
            SeriesStyle(f"+{largest:.2g} {unit}²", colors.get_series_color(1), 2),
            SeriesStyle("negative", colors.get_series_color(0), 2),
        ],
        True,
    )
    scale = [QColor(color) for color in (colors.get_series_color(0), colors.raised, colors.get_series_color(1))]
    channels = np.array([(color.red(), color.green(), color.blue()) for color in scale]).T
    rgb = np.dstack([np.interp(components.covariance[::-1], (-largest, 0, largest), stops) for stops in channels])
    size = len(rgb)
    pixels = rgb.astype(np.uint8).tobytes()
    image = QImage(pixels, size, size, 3 * size, QImage.Format.Format_RGB888).copy()
    plot.x_range = plot.y_range = (float(x[0]), float(x[-1]))
    plot.items.append(lambda painter: painter.drawImage(plot.plot_rect, image))
