"""The recording's beats by the paper's classes."""

from collections import Counter

import numpy as np

from ecgwin.analysis.classic.chain import UNKNOWN
from ecgwin.analysis.classic.network import compute_paper_error
from ecgwin.core.formatting import NOT_MEASURED, PAPER_CLASS_HEADINGS, format_measurement, get_display_name
from ecgwin.core.labels import Beat, Rhythm, get_class_label
from ecgwin.core.progress import Progress
from ecgwin.core.results import Beats
from ecgwin.ui.widgets.basics import create_column, create_label
from ecgwin.ui.workspaces.review.controller import ReviewController
from ecgwin.ui.workspaces.review.pane import MeasurementTable, Pane
from ecgwin.ui.workspaces.review.selection import BeatSelection


def _count_classes(beats: Beats) -> Counter[str]:
    pairs = np.bincount(beats.kind.astype(np.intp) * len(Rhythm) + beats.rhythm)
    counts: Counter[str] = Counter()
    for pair in np.flatnonzero(pairs).tolist():
        counts[get_class_label(Beat(pair // len(Rhythm)), Rhythm(pair % len(Rhythm)))] += int(pairs[pair])
    return counts


class ClassesPane(Pane):
    """The 2001 paper's table of beats per class, with a row for each classifier and the corrections."""

    def __init__(self, controller: ReviewController, selection: BeatSelection) -> None:
        super().__init__(controller, selection)
        self.table = MeasurementTable("Beats per class", "")
        self._classic_counts: tuple[Counter[str], float | None] | None = None
        self._legend = create_label(role="muted", wrap=True)
        self.table.setFixedHeight(120)
        self.setLayout(create_column(self.table, self._legend, None))
        controller.context.models_changed.connect(self._invalidate_classic)

    def refresh_view(self) -> None:
        snapshot, network = self.controller.snapshot, self.controller.context.models.load_classic()

        def count_beats(progress: Progress) -> dict[str, tuple[Counter[str], float | None]]:
            from ecgwin.analysis.offline import analyze_classic

            if self._classic_counts is None:
                classic_beats = analyze_classic(snapshot.lead, network, progress)[1]
                valid_outputs = classic_beats.outputs[classic_beats.outputs.any(axis=1)]
                self._classic_counts = (
                    Counter(classic_beats.classes()),
                    compute_paper_error(valid_outputs) if len(valid_outputs) else None,
                )
            return {
                "Classic network": self._classic_counts,
                "Rhythm model": (_count_classes(snapshot.corrected.original.beats), None),
                "As corrected": (_count_classes(snapshot.beats), None),
            }

        title = "" if self._classic_counts else "Analyzing by the classic method"
        self.runner.run(count_beats, lambda rows: self._show_counts(rows, network.class_names), title)

    def _invalidate_classic(self) -> None:
        self.runner.cancel()
        self._classic_counts = None
        self.invalidate_view()

    def _show_counts(self, rows: dict[str, tuple[Counter[str], float | None]], classes: tuple[str, ...]) -> None:
        headings = {name: PAPER_CLASS_HEADINGS.get(name, name) for name in classes} | {UNKNOWN: "?"}
        self.table.set_column_names("", "Beats", *headings.values(), "Other", "Error %")
        self.table.show_rows(
            [
                (
                    source_name,
                    *map(format_measurement, (counts.total(), *(counts[name] for name in headings))),
                    format_measurement(counts.total() - sum(counts[name] for name in headings)),
                    format_measurement(error, decimals=1),
                )
                for source_name, (counts, error) in rows.items()
            ]
        )
        others = [
            f"{get_display_name(name)} {count:,}"
            for name, count in rows["As corrected"][0].most_common()
            if name not in headings
        ]
        self._legend.setText(
            "  ·  ".join(f"{heading} {get_display_name(name)}" for name, heading in headings.items())
            + f"\n\nOther, as corrected: {', '.join(others) or NOT_MEASURED}."
            + "\nThe paper's error is how far its outputs lie from its own decision. It is not accuracy."
        )
