"""The 2001 paper's Table 2, for stored recordings."""

from collections.abc import Sequence
from pathlib import Path

from PySide6.QtWidgets import QDialogButtonBox, QHeaderView, QTreeWidgetItem, QWidget

from ecgwin.core.formatting import PAPER_CLASS_HEADINGS, format_count, format_sentence, get_display_name
from ecgwin.training.class_counts import ClassCounts, ClassCountTable, build_class_count_table, export_class_count_table
from ecgwin.ui import theme
from ecgwin.ui.context import AppContext
from ecgwin.ui.tasks import TaskQueue
from ecgwin.ui.widgets.basics import create_button, create_label, create_row, escape_tooltip
from ecgwin.ui.widgets.dialogs import FormDialog
from ecgwin.ui.widgets.file_saving import ask_save_path, save_file
from ecgwin.ui.widgets.pickers import select_recordings
from ecgwin.ui.workspaces.train.tables import add_row, create_list, set_column_names

PATIENT_COLUMNS = ("Patient", "Recording", "Sex", "Age")
MAX_VISIBLE_ERRORS = 3


class ClassCountDialog(FormDialog):
    def __init__(self, context: AppContext, parent: QWidget) -> None:
        table, legend = create_list("Beats per class", PATIENT_COLUMNS), create_label(role="muted", wrap=True)
        status = create_label("Select the recordings for the classic network to classify.", wrap=True)
        tools = create_row(
            create_button("Select recordings…", self._prompt_recordings),
            create_button("All recordings", self._count_all, tooltip="Every stored recording, except simulated ones"),
            None,
        )
        super().__init__(parent, "Beats per class across patients", tools, status, table, legend)
        self._context, self.table, self.status, self._legend = context, table, status, legend
        self._result: ClassCountTable | None = None
        self._runner = TaskQueue(context.tasks, self)
        self.finished.connect(self._runner.cancel)
        self.export_button = create_button("Export CSV…", self._prompt_export, tooltip="Patients are pseudonymized")
        self.export_button.setEnabled(False)
        self.buttons.addButton(self.export_button, QDialogButtonBox.ButtonRole.ActionRole)
        table.header().setMinimumSectionSize(48)
        table.header().setSectionResizeMode(0, QHeaderView.ResizeMode.Stretch)
        self.resize(1100, 620)

    def count_recordings(self, recording_ids: Sequence[int]) -> None:
        store, network = self._context.store, self._context.models.load_classic()
        self._runner.cancel()
        self._runner.run(
            lambda progress: build_class_count_table(store, recording_ids, network, progress),
            self._show_table,
            f"Classifying {format_count(len(recording_ids), 'recording')}",
            lambda error: self.status.setText(format_sentence(error)),
        )

    def export_to(self, path: Path) -> None:
        if result := self._result:
            save_file(
                self._context,
                self,
                "Exporting",
                lambda overwrite, _: export_class_count_table(self._context.store, result, path, overwrite),
                lambda _: self._context.notify(f"Saved {path}"),
            )

    def _show_table(self, result: ClassCountTable) -> None:
        self._result = result
        headings = {name: PAPER_CLASS_HEADINGS.get(name, name) for name in result.network.class_names}
        self.table.clear()
        set_column_names(self.table, [*PATIENT_COLUMNS, "Sets", *headings.values(), "?", "Error %"])
        for row in result.rows:
            age = "" if row.age is None else str(row.age)
            item = self._add_row([row.info.patient, row.number, row.sex, age], row.classes)
            item.setToolTip(0, escape_tooltip(f"{row.info.patient}\nRecording {row.info.id}, {row.info.source}"))
        total = self._add_row(["All, with the mean error", "", "", ""], result.total)
        for column in range(self.table.columnCount()):
            total.setFont(column, theme.get_font(bold=True))
        patient_count = len({row.info.patient_id for row in result.rows})
        summary = (
            f"{format_count(len(result.rows), 'recording')} of {format_count(patient_count, 'patient')}, "
            f"classified by the network “{result.network.name}”."
        )
        errors = [f"⚠ Left out {reason}." for reason in result.skipped[:MAX_VISIBLE_ERRORS]]
        if (omitted_count := len(result.skipped) - MAX_VISIBLE_ERRORS) > 0:
            errors.append(f"And {omitted_count:,} more.")
        self.status.setText(" ".join([summary, *errors]))
        self._legend.setText(
            "  ·  ".join(f"{heading} {get_display_name(name)}" for name, heading in headings.items())
            + "\nA set is one RR interval. These are the network's outputs, not diagnoses. "
            "The error is the outputs' distance from the network's own decision, not its accuracy."
        )
        self.export_button.setEnabled(True)

    def _add_row(self, cells: Sequence[str], classes: ClassCounts) -> QTreeWidgetItem:
        counts = (f"{count:,}" for count in (classes.set_count, *classes.counts))
        return add_row(self.table, *cells, *counts, f"{classes.error:.1f}" if classes.set_count else "–")

    def _prompt_recordings(self) -> None:
        if recording_ids := select_recordings(self._context.store, self, "Recordings to classify", "Classify", True):
            self.count_recordings(recording_ids)

    def _count_all(self) -> None:
        infos = self._context.store.recordings.list_recordings()
        self.count_recordings([info.id for info in infos if not info.simulated])

    def _prompt_export(self) -> None:
        if path := ask_save_path(self._context, self, "Export the table", "beats-per-class.csv", ".csv"):
            self.export_to(path)
