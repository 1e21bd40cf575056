"""The selected beat's classification by the default model and by the classic network."""

import numpy as np
from PySide6.QtGui import QColor, QPainter, QPen

from ecgwin.analysis.classic.chain import ClassicBeats, extract_beat_inputs
from ecgwin.core.array_types import FloatArray
from ecgwin.core.formatting import BEAT_NAMES, NOT_MEASURED, RHYTHM_NAMES, get_display_name
from ecgwin.core.labels import Beat, Rhythm
from ecgwin.dsp.matching import find_nearest_indices
from ecgwin.ui import theme
from ecgwin.ui.widgets.basics import create_column, create_label, create_row
from ecgwin.ui.widgets.chart import Chart
from ecgwin.ui.widgets.output_bars import OutputBars
from ecgwin.ui.workspaces.review.controller import ReviewController
from ecgwin.ui.workspaces.review.event_text import format_edit_author
from ecgwin.ui.workspaces.review.pane import MeasurementTable, Pane
from ecgwin.ui.workspaces.review.selection import BeatSelection


class ClassicInputsChart(Chart):
    def __init__(self) -> None:
        super().__init__("Its 200 inputs, from the R peak before to this one")
        self.x_range, self.y_range = (0, 200), (-0.05, 1.05)

    def show_inputs(self, inputs: FloatArray | None) -> None:
        self._inputs = np.empty(0) if inputs is None else inputs
        self.placeholder_text = "The classic method has no R-to-R interval that ends here." if inputs is None else ""
        self.update()

    def draw_data(self, painter: QPainter, colors: theme.Theme) -> None:
        line = self.map_to_polygon(np.arange(len(self._inputs)) + 0.5, self._inputs)
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        painter.setPen(QPen(QColor(colors.accent), 0))
        painter.drawPolyline(line)
        painter.setPen(QPen(QColor(colors.accent), 2.5))
        painter.drawPoints(line)


class BeatPane(Pane):
    def __init__(self, controller: ReviewController, selection: BeatSelection) -> None:
        super().__init__(controller, selection)
        self.model_table = MeasurementTable("Rhythm model's result", "The rhythm model", "")
        self.classic_label, self.inputs, self.outputs = create_label(), ClassicInputsChart(), OutputBars()
        self.outputs.setToolTip("The classic network's outputs. Its class is the largest, if that is over 0.5.")
        classic = create_column(self.classic_label, spacing=4)
        classic.addWidget(self.inputs, 1)
        layout = create_row(self.model_table, classic, self.outputs, spacing=16)
        for index, width_factor in enumerate((4, 4, 2)):
            layout.setStretch(index, width_factor)
        self.setLayout(layout)
        self._network = controller.context.models.load_classic()
        selection.changed.connect(self.invalidate_view)
        controller.context.models_changed.connect(self._reload_network)

    def refresh_view(self) -> None:
        snapshot, time_s = self.controller.snapshot, self.selection.cursor_s
        beat_index = int(find_nearest_indices(snapshot.beats.time_s, np.array([time_s]), 0)[0])
        self.model_table.show_rows(
            self._build_model_rows(beat_index) if beat_index >= 0 else [("Select a beat on the strip.", "")]
        )
        self.runner.run(
            lambda _: extract_beat_inputs(snapshot.lead, time_s) if beat_index >= 0 else None, self._show_classic
        )

    def _reload_network(self) -> None:
        self._network = self.controller.context.models.load_classic()
        self.invalidate_view()

    def _build_model_rows(self, beat_index: int) -> list[tuple[str, ...]]:
        corrected, program = self.controller.snapshot.corrected, self.controller.snapshot.corrected.original
        beat, edit, program_row = (
            corrected.reading.beats[beat_index : beat_index + 1],
            corrected.find_label_edit(beat_index),
            corrected.original_row[beat_index],
        )

        def format_prediction(kind: int, confidence: float) -> str:
            return f"{BEAT_NAMES[Beat(kind)]}, {confidence:.0%} confidence"

        original_beat = program.beats[program_row : program_row + 1] if program_row >= 0 else None
        rows: list[tuple[str, ...]] = [
            ("Class", get_display_name(beat.classes()[0])),
            ("Rhythm", RHYTHM_NAMES[Rhythm(beat.rhythm[0])]),
            (
                "Classified as",
                format_prediction(original_beat.kind[0], original_beat.confidence[0]) if original_beat else "No beat",
            ),
        ]
        if original_beat and original_beat.scores.any():
            probabilities = np.exp(original_beat.scores[0].astype(np.float32))
            runner_up = next(kind for kind in np.argsort(-probabilities).tolist() if kind != original_beat.kind[0])
            rows.append(("Second most likely", f"{BEAT_NAMES[Beat(runner_up)]}, {probabilities[runner_up]:.0%}"))
        if edit:
            rows += [("Labeled as", BEAT_NAMES[Beat(beat.kind[0])]), ("By", format_edit_author(edit))]
        elif original_beat and (original_beat.kind[0], original_beat.confidence[0]) != (
            beat.kind[0],
            beat.confidence[0],
        ):
            rows.append(("After learning", format_prediction(beat.kind[0], beat.confidence[0])))
        return [*rows, ("Model", program.model)]

    def _show_classic(self, inputs: FloatArray | None) -> None:
        network, class_name, outputs = self._network, NOT_MEASURED, None
        if inputs is not None:
            classic_beats = ClassicBeats(np.zeros(1), network.compute_outputs(inputs[None]), network.class_names)
            class_name, outputs = get_display_name(classic_beats.classes()[0]), classic_beats.outputs[0]
        self.classic_label.setText(f"Classic network's class: {class_name}")
        self.inputs.show_inputs(inputs)
        self.outputs.show_outputs(network.class_names, outputs)
