"""Cross-validated accuracy of subspace assignment, and the nearest group of new recordings."""

import numpy as np
from PySide6.QtWidgets import QHeaderView, QTreeWidgetItem, QWidget

from ecgwin.core.errors import EcgError
from ecgwin.core.formatting import format_amplitude
from ecgwin.core.progress import Progress
from ecgwin.explore.comparison import REPORTED_COMPONENTS, GroupComparison, extract_source_segments
from ecgwin.explore.segments import SegmentOptions, Segments
from ecgwin.explore.sources import Source
from ecgwin.ui import theme
from ecgwin.ui.context import AppContext
from ecgwin.ui.widgets.basics import GAP, create_button, create_column, create_label, create_row, create_table
from ecgwin.ui.widgets.plot import Plot, SeriesStyle
from ecgwin.ui.workspaces.explore.limits_editor import ManualLimits
from ecgwin.ui.workspaces.explore.reconstruction import ComponentSlider
from ecgwin.ui.workspaces.explore.source_loader import SourceLoader


class AssignmentPane(QWidget):
    def __init__(self, context: AppContext, manual_limits: ManualLimits) -> None:
        super().__init__()
        self.context, self._manual_limits = context, manual_limits
        self.opener = SourceLoader(context, self, self._assign_sources)
        control = ComponentSlider(context)
        self.slider, self.accuracy, self.plot = control.slider, create_label(wrap=True), Plot()
        self.table = create_table(
            "Assigned recordings", ["New recording", "Nearest group", "RMS distance from each subspace"]
        )
        self.table.header().setSectionResizeMode(QHeaderView.ResizeMode.ResizeToContents)
        self.distances: dict[Source, dict[str, float]] = {}
        self._comparison: GroupComparison | None = None
        self._options = SegmentOptions()
        self._new_segments: list[Segments] = []
        self._skipped: list[str] = []
        tools = create_row(
            create_button("Assign files", self.opener.prompt_files, tooltip="Find the group that each is nearest to"),
            create_button("Assign stored", self.opener.prompt_stored, tooltip="Find the group that each is nearest to"),
            create_label("The nearest group shows similarity, not a diagnosis.", "muted"),
            None,
        )
        self.setLayout(create_column(control, self.accuracy, self.plot, tools, self.table, margin=GAP))
        self.table.setMaximumHeight(170)
        self.slider.valueChanged.connect(self.update_view)

    def set_comparison(self, comparison: GroupComparison, options: SegmentOptions) -> None:
        if options != self._options:
            self._new_segments, self._skipped = [], []
        self._comparison, self._options = comparison, options

    def update_view(self) -> None:
        if comparison := self._comparison:
            self.accuracy.setText(comparison.format_accuracy(self.slider.value()))
            self._draw_accuracy(comparison)
            self._list_assignments(comparison)

    def _draw_accuracy(self, comparison: GroupComparison) -> None:
        counts, colors = np.arange(1, REPORTED_COMPONENTS + 1), theme.get_current()
        self.plot.reset_plot("Recordings assigned to their own group, without their patient", "Components", "%")
        self.plot.x_ticks = {count: str(count) for count in counts.tolist()}
        if validation := comparison.validation:
            accuracies = 100 * validation.correct_counts / validation.total_counts[:, None]
            curves = {SeriesStyle.from_index(g.name, n): accuracies[n] for n, g in enumerate(comparison.groups)}
            curves[SeriesStyle("Balanced", colors.text, len(curves))] = accuracies.mean(axis=0)
            self.plot.set_legend(list(curves))
            for style, values in curves.items():
                self.plot.add_curve(counts, values, style)
            self.plot.add_vertical_line(self.slider.value(), colors.faint)
        self.plot.x_range, self.plot.y_range = (0.7, REPORTED_COMPONENTS + 0.3), (-4, 104)

    def _list_assignments(self, comparison: GroupComparison) -> None:
        self.table.clear()
        self.distances, errors = {}, list(self._skipped)
        patients = set().union(*(group.patients for group in comparison.groups))
        for segments in self._new_segments:
            source = segments.waves.source
            try:
                distances = self.distances[source] = comparison.compute_distances(segments, self.slider.value())
            except EcgError as error:
                errors.append(str(error))
                continue
            distance_text = ",  ".join(
                f"{name} {format_amplitude(distance, comparison.unit)}" for name, distance in distances.items()
            )
            biased = "  (this patient is already in a group)" * (source.patient in patients)
            QTreeWidgetItem(self.table, [source.name, next(iter(distances)), distance_text + biased])
        for message in errors:
            QTreeWidgetItem(self.table, [message]).setFirstColumnSpanned(True)

    def _assign_sources(self, sources: list[Source]) -> None:
        options, skipped = self._options, list[str]()

        def run_task(progress: Progress) -> list[tuple[str, Segments]]:
            members = [("", source) for source in sources]
            return extract_source_segments(members, options, self._manual_limits.get_limits(sources), skipped, progress)

        def on_success(results: list[tuple[str, Segments]]) -> None:
            if options == self._options:
                self._new_segments += [segments for _, segments in results]
                self._skipped = skipped
                self.update_view()

        self.context.tasks.start("Assigning recordings", run_task, on_success)
