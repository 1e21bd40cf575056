"""One waveform beside its reconstruction from the first M components, which is also denoised."""

from dataclasses import dataclass

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QSlider, QWidget

from ecgwin.core.array_types import FloatArray
from ecgwin.core.formatting import format_amplitude
from ecgwin.explore.comparison import DEFAULT_COMPONENTS, REPORTED_COMPONENTS
from ecgwin.explore.pca import PrincipalComponents
from ecgwin.ui import theme
from ecgwin.ui.context import AppContext
from ecgwin.ui.widgets.basics import create_column, create_label, create_row
from ecgwin.ui.widgets.plot import Plot, SeriesStyle
from ecgwin.ui.workspaces.explore.controls import set_description


@dataclass(frozen=True, eq=False)
class ExampleWaveform:
    title: str
    waveform: FloatArray
    components: PrincipalComponents
    ensemble_size: int
    axis: tuple[FloatArray, str]
    unit: str


class ComponentSlider(QWidget):
    def __init__(self, context: AppContext) -> None:
        super().__init__()
        self.slider = QSlider(Qt.Orientation.Horizontal)
        self.slider.setRange(1, REPORTED_COMPONENTS)
        self.slider.setPageStep(1)
        set_description(self.slider, "M, the number of components that are kept")
        self.slider.setValue(context.settings.component_count.get(DEFAULT_COMPONENTS))
        value_label = create_label(str(self.slider.value()))
        value_label.setFixedWidth(20)
        self.slider.valueChanged.connect(lambda count: value_label.setText(str(count)))
        self.slider.valueChanged.connect(lambda count: context.settings.component_count.set(count))
        self.setLayout(create_row(create_label("Components", "muted"), self.slider, value_label))


class ReconstructionPane(QWidget):
    def __init__(self, context: AppContext) -> None:
        super().__init__()
        control = ComponentSlider(context)
        self.plot, self.slider, self.metrics_label = (Plot(), control.slider, create_label(role="muted", wrap=True))
        self._example: ExampleWaveform | None = None
        self.setLayout(create_column(self.plot, control, self.metrics_label, spacing=4))
        self.slider.valueChanged.connect(self._draw_example)

    def show_example(self, example: ExampleWaveform) -> None:
        self._example = example
        self._draw_example()

    def _draw_example(self) -> None:
        if (example := self._example) is None:
            return
        colors, count, components = theme.get_current(), self.slider.value(), example.components
        reconstructed = components.reconstruct_waveforms(example.waveform[None], count)[0]
        curves = {
            SeriesStyle("Recorded", colors.muted): example.waveform,
            SeriesStyle("Reconstructed, denoised", colors.accent, 1): reconstructed,
            SeriesStyle("Removed", colors.warning, 2): example.waveform - reconstructed,
        }
        self.plot.reset_plot(example.title, example.axis[1], example.unit)
        self.plot.set_legend(list(curves))
        for style, values in curves.items():
            self.plot.add_curve(example.axis[0], values, style)
        example_error, overall_error = (
            components.compute_rms_error(example.waveform[None], count),
            components.compute_residual_rms(count),
        )
        self.metrics_label.setText(
            f"RMS error {format_amplitude(example_error, example.unit)} here, "
            f"{format_amplitude(overall_error, example.unit)} overall. "
            f"{components.compute_explained_variance(count):.1%} of the variance. "
            f"Compression {components.compute_compression_ratio(example.ensemble_size, count):.1f} to 1."
        )
