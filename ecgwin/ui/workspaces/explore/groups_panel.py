"""The PCA panel: groups compared by their ST-T segments."""

import numpy as np
from PySide6.QtWidgets import QLineEdit, QTabWidget, QWidget

from ecgwin.core.array_types import IntArray
from ecgwin.core.progress import Progress
from ecgwin.explore import tables
from ecgwin.explore.comparison import GroupComparison, compare_segments, compare_sources
from ecgwin.explore.pca import PrincipalComponents
from ecgwin.explore.segments import DelineatedBeats, SegmentLimits, SegmentOptions, extract_segments
from ecgwin.explore.sources import GroupedSources, Source
from ecgwin.ui.context import AppContext
from ecgwin.ui.widgets.basics import (
    GAP,
    Card,
    create_action_button,
    create_button,
    create_column,
    create_label,
    create_row,
)
from ecgwin.ui.widgets.plot import SeriesStyle
from ecgwin.ui.workspaces.explore.assignment import AssignmentPane
from ecgwin.ui.workspaces.explore.component_figures import ST_T_AXIS, ComponentFigures
from ecgwin.ui.workspaces.explore.controls import create_compact_combo, replace_items, set_description
from ecgwin.ui.workspaces.explore.figure_export import render_comparison
from ecgwin.ui.workspaces.explore.limits_editor import LimitsEditor
from ecgwin.ui.workspaces.explore.panel import ExportBundle, Panel
from ecgwin.ui.workspaces.explore.reconstruction import ExampleWaveform, ReconstructionPane
from ecgwin.ui.workspaces.explore.scatter import ScatterPlot
from ecgwin.ui.workspaces.explore.selection import SelectionPane
from ecgwin.ui.workspaces.explore.source_list import SourceList

SIDE_WIDTH = 380


class GroupsPanel(Panel[GroupComparison]):
    def __init__(self, context: AppContext) -> None:
        hint = (
            "Add some recordings as one group, then others as a second. "
            "Their ST-T segments are found, and each group's principal components are drawn side by side."
        )
        super().__init__(context, "Compare groups by their ST-T segments", hint)
        self.sources = SourceList(context)
        self.leads = QLineEdit(context.settings.explore_leads.get(), placeholderText="I, II, V1 to V6")
        set_description(
            self.leads, "The leads to use, with commas between. Empty takes the paper's eight, or what there is."
        )
        self.median = self.create_option_combo(
            "segments", "The segments", {"": "Up to 30 beats a lead", "median": "Median beats"}
        )
        for layout in (
            create_row(create_label("Leads", "muted"), self.leads),
            create_row(self.median),
            create_row(create_action_button(self.export_action), self.file_names, None),
        ):
            self.sources.body.addLayout(layout)

        self.figures, self.summary = ComponentFigures(), create_label(wrap=True)
        self.group_combo = create_compact_combo("The group whose eigenvectors and covariance are drawn")
        self.scatter, self.reconstruction, self.selection = (
            ScatterPlot(),
            ReconstructionPane(context),
            SelectionPane(context),
        )
        self.limits = LimitsEditor(context)
        self.assignment = AssignmentPane(context, self.limits.manual_limits)
        self._category: IntArray = np.empty(0, np.intp)
        self._row = 0
        self.option_controls |= {"leads": self.leads, "components": self.reconstruction.slider}
        self._build_layout()
        self.finish_building(
            create_button("Add files…", self.sources.add_files.trigger, "primary"),
            create_button("Add stored recordings…", self.sources.add_stored.trigger),
        )
        self.sources.changed.connect(self.recompute_result)
        self.sources.source_selected.connect(self.limits.select_source)
        self.leads.editingFinished.connect(self._on_leads_changed)
        self.group_combo.currentIndexChanged.connect(self._draw_figures)
        self.scatter.point_selected.connect(self._select_point)
        self.scatter.points_selected.connect(self._select_points)
        self.limits.adjusted.connect(self._apply_limits)
        self.reconstruction.slider.valueChanged.connect(self.assignment.slider.setValue)
        self.assignment.slider.valueChanged.connect(self.reconstruction.slider.setValue)

    @property
    def segment_options(self) -> SegmentOptions:
        leads = self.leads.text().replace(";", ",")
        names = (name.strip() for name in leads.split("," if "," in leads else None))
        return SegmentOptions(tuple(filter(None, names)), bool(self.median.currentData()))

    def get_members(self) -> GroupedSources:
        return self.sources.members

    def set_members(self, members: list[tuple[str, Source]]) -> None:
        self.sources.set_members(members)

    def get_sources(self) -> list[Source]:
        return [*super().get_sources(), *self.assignment.distances]

    def recompute_result(self) -> None:
        members, options = list(self.sources.members), self.segment_options
        sources = [source for _, source in members]
        self.limits.set_sources(sources, options)
        if not members:
            self.clear_result()
            return

        def run_task(progress: Progress) -> GroupComparison:
            return compare_sources(members, options, self.limits.manual_limits.get_limits(sources), progress)

        self.start_computation("Finding ST-T segments", run_task)

    def handle_error(self, error: Exception) -> None:
        """Show the limits editor, since manual limits may fix the error."""
        super().handle_error(error)
        self.show_notes([f"Nothing to compare. {error}."])
        self._enable_results(False)
        self.tabs.setCurrentWidget(self.limits)
        self.stack.setCurrentWidget(self.content)
        self.limits.update_view()

    def apply_result(self, result: GroupComparison) -> None:
        self._enable_results(True)
        self.show_notes(result.warnings)
        self.summary.setText("\n".join(result.format_summary()[:4]))
        replace_items(self.group_combo, [group.name for group in result.groups])
        self.assignment.set_comparison(result, self.segment_options)
        self.selection.set_sources([item.waves.source for _, item in result.members])
        pooled = np.vstack([group.waveforms for group in result.groups])
        self._category = np.repeat(np.arange(len(result.groups)), [len(g.waveforms) for g in result.groups])
        self.scatter.set_points(PrincipalComponents.from_waveforms(pooled).compute_coefficients(pooled, 2))
        self._row = 0

    def draw_result(self, result: GroupComparison) -> None:
        self._draw_figures()
        self.scatter.reset_plot(
            "Each segment, in the components of all groups together", "Coefficient 1", "Coefficient 2"
        )
        self._select_points(np.empty(0, np.intp))
        self._show_segment(result, self._row)
        self.limits.update_view()
        self.assignment.update_view()

    def build_export(self, result: GroupComparison) -> ExportBundle:
        results = tables.build_comparison_tables(result, self.reconstruction.slider.value())
        if distances := self.assignment.distances:
            results["assigned"] = tables.build_assignment_table(distances)
        sources = [*(segments.waves.source for _, segments in result.members), *distances]
        return ExportBundle(results, render_comparison(result, self.get_sources()), sources)

    def _build_layout(self) -> None:
        figures, segments, self.tabs, card = QWidget(), QWidget(), QTabWidget(), Card()
        self.group_combo.setMaximumWidth(200)
        heading = create_row()
        heading.addWidget(self.summary, 1)
        heading.addWidget(self.group_combo)
        figures.setLayout(create_column(heading, self.figures, margin=GAP // 2))
        for side in (self.reconstruction, self.selection):
            side.setFixedWidth(SIDE_WIDTH)
        segments.setLayout(
            create_row(self.scatter, create_column(self.reconstruction, self.selection), margin=GAP // 2)
        )
        pages = {"Components": figures, "Segments": segments, "Limits": self.limits, "Assign": self.assignment}
        for name, page in pages.items():
            self.tabs.addTab(page, name)
        self.content.setLayout(create_column(self.tabs, self.notes))
        card.body.addWidget(self.stack)
        self.setLayout(create_row(self.sources, card, spacing=GAP))

    def _enable_results(self, enabled: bool) -> None:
        for index in range(self.tabs.count()):
            self.tabs.setTabEnabled(index, enabled or self.tabs.widget(index) is self.limits)

    def _on_leads_changed(self) -> None:
        if self.leads.isModified():
            self.leads.setModified(False)
            self.context.settings.explore_leads.set(self.leads.text())
            self.recompute_result()

    def _draw_figures(self) -> None:
        if result := self.result:
            groups = {group.name: group.components for group in result.groups}
            self.figures.draw_components(groups, result.unit, ST_T_AXIS, self.group_combo.currentIndex())

    def _select_point(self, row: int) -> None:
        if result := self.result:
            self._show_segment(result, row)
            self.selection.select_beats(result.build_beat_list()[np.array([row])])
            self._set_colors(result, None)

    def _select_points(self, rows: IntArray) -> None:
        if result := self.result:
            self.selection.select_beats(result.build_beat_list()[rows])
            self._set_colors(result, rows if len(rows) else None)

    def _set_colors(self, result: GroupComparison, highlighted: IntArray | None) -> None:
        styles = [SeriesStyle.from_index(group.name, index) for index, group in enumerate(result.groups)]
        mask = None if highlighted is None else np.isin(np.arange(len(self._category)), highlighted)
        self.scatter.set_legend(styles, show_markers=True)
        self.scatter.set_styles(styles, self._category, mask)

    def _show_segment(self, result: GroupComparison, row: int) -> None:
        self._row, group = row, result.groups[self._category[row]]
        own_row = row - int(np.searchsorted(self._category, self._category[row]))
        member = group.members[group.member[own_row]]
        within = own_row - int(np.searchsorted(group.member, group.member[own_row]))
        title = f"{member.lead[within]} at {member.time_s[within]:.1f} s in {member.waves.source.name}"
        self.scatter.set_cursor(row)
        self.reconstruction.show_example(
            ExampleWaveform(
                title, group.waveforms[own_row], group.components, len(group.waveforms), ST_T_AXIS, result.unit
            )
        )

    def _apply_limits(self, waves: DelineatedBeats, limits: SegmentLimits | None) -> None:
        """Re-extract only the segments of the recording whose limits changed."""
        result, options = self.result, self.segment_options
        compared = result and any(item.waves.source is waves.source for _, item in result.members)
        if not (result and compared and self.is_current and (limits or waves.detected_limits)):
            self.recompute_result()
            return

        def run_task(_: Progress) -> GroupComparison:
            updated = extract_segments(waves, options, limits)
            members = [(name, updated if item.waves.source is waves.source else item) for name, item in result.members]
            return compare_segments(members, result.skipped)

        self.start_computation("Comparing groups", run_task)
