"""The options of an embedding."""

from typing import Any

from PySide6.QtWidgets import QDoubleSpinBox, QFormLayout

from ecgwin.explore.eigenmaps import MAX_COORDINATES
from ecgwin.explore.manifold import Manifold
from ecgwin.explore.point_cloud import AveragingMode, PoolingOptions, SingleLeadMode
from ecgwin.explore.waveforms import BeatWindow
from ecgwin.ui.widgets.basics import create_label
from ecgwin.ui.workspaces.explore.controls import create_spin_box, set_description
from ecgwin.ui.workspaces.explore.panel import Panel


class ManifoldOptions(QFormLayout):
    """Each control recomputes `panel`, and is saved in its study."""

    def __init__(self, panel: Panel[Any]) -> None:
        super().__init__(verticalSpacing=5)
        windows = {BeatWindow.QRS: "QRS only", BeatWindow.ALL: "Everything"}
        self.window = panel.create_option_combo("window", "The instants that are points", windows)
        averages = dict(zip(AveragingMode, ("None", "By recording", "By group"), strict=True))
        self.average = panel.create_option_combo("average", "Whether beats are averaged first", averages)
        points = {SingleLeadMode.BEATS: "Beats", SingleLeadMode.DELAY: "Delay embedding"}
        self.one_lead = panel.create_option_combo("one_lead", "What a point is, given a single lead", points)
        tooltip = "The kernel's width, in the signal's units. Zero takes the paper's: the mean distance."
        self.sigma = set_description(QDoubleSpinBox(decimals=3, maximum=1e6), tooltip)
        self.sigma.setSpecialValueText("Mean distance")
        self.sigma.setKeyboardTracking(False)
        tooltip = "How many coordinates are computed, compared and exported"
        self.coordinate_count = create_spin_box(tooltip, 3, MAX_COORDINATES, suffix=" coordinates")
        self.coordinate_count.setValue(panel.context.settings.coordinate_count.get())
        self.coordinate_count.valueChanged.connect(lambda count: panel.context.settings.coordinate_count.set(count))
        for name, field in (
            ("Window", self.window), ("Average", self.average), ("Points", self.one_lead),
            ("σ", self.sigma), ("Keep", self.coordinate_count),
        ):  # fmt: skip
            self.addRow(create_label(name, "muted"), field)
        self.setRowVisible(self.one_lead, False)
        panel.option_controls |= {"sigma": self.sigma, "coordinates": self.coordinate_count}
        self.sigma.valueChanged.connect(panel.recompute_result)
        self.coordinate_count.valueChanged.connect(panel.recompute_result)

    def get_pooling(self) -> PoolingOptions:
        window, average, one_lead = (box.currentData() for box in (self.window, self.average, self.one_lead))
        return PoolingOptions(BeatWindow(window), AveragingMode(average), SingleLeadMode(one_lead))

    def adapt_to_result(self, manifold: Manifold) -> None:
        self.setRowVisible(self.one_lead, len(manifold.cloud.electrodes) == 1)
        self.sigma.setSingleStep(float(f"{manifold.sigma / 4:.1g}"))
