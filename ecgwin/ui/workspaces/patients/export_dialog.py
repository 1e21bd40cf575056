"""Exporting a recording from the window."""

from functools import partial
from pathlib import Path

from PySide6.QtWidgets import QCheckBox, QComboBox, QDoubleSpinBox, QFormLayout, QWidget

from ecgwin.services.exporting import (
    SUFFIXES,
    ExportRequest,
    export_recording,
    get_export_file_name,
    list_export_warnings,
)
from ecgwin.ui.context import AppContext
from ecgwin.ui.pdf.pages import render_report_pdf
from ecgwin.ui.pdf.preview import get_page_setup
from ecgwin.ui.widgets import record_text
from ecgwin.ui.widgets.basics import create_label, create_row, escape_tooltip, set_accessible_name
from ecgwin.ui.widgets.dialogs import FormDialog
from ecgwin.ui.widgets.file_saving import ask_save_path, save_file
from ecgwin.ui.workspaces.patients.preview_strip import PreviewStrip

FORMAT_NAMES = {
    "edf": "EDF+, with beats and rhythms",
    "wfdb": "WFDB, with beats and rhythms",
    "csv": "CSV table of samples",
    "dicom": "DICOM ECG of a strip",
    "pdf": "PDF report",
}
STRIP_S = 10.0


class ExportDialog(FormDialog):
    def __init__(
        self, context: AppContext, recording_id: int, parent: QWidget, strip_s: tuple[float, float] | None = None
    ) -> None:
        info = context.store.recordings.get_info(recording_id)
        form, strip = QFormLayout(verticalSpacing=10, horizontalSpacing=12), PreviewStrip(context)
        description_label = create_label(f"{info.patient}  ·  {record_text.format_headline(info)}", "muted", wrap=True)
        super().__init__(parent, "Export", description_label, form, strip, action_text="Export…")
        self._context, self._info, self._workspace, self._strip = context, info, parent, strip
        self.format = QComboBox()
        for key, name in FORMAT_NAMES.items():
            self.format.addItem(name, key)
        self.format.setCurrentIndex(max(self.format.findData(context.settings.export_format.get()), 0))
        self.only_strip = QCheckBox("&Only a strip, from")
        start_s, end_s = strip_s or (0, STRIP_S)
        self.start = _create_seconds_field("Start of the strip", 0, info.duration_s, start_s)
        self.length = _create_seconds_field("Length of the strip", 0.5, info.duration_s, end_s - start_s)
        self.anonymous = QCheckBox("&Remove patient identifiers")
        self.anonymous.setToolTip(escape_tooltip("No name, number, birth date, sex, date, time or marks"))
        self.anonymous.setChecked(context.settings.export_anonymous.get())
        form.addRow("&Format", self.format)
        form.addRow("", create_row(self.only_strip, self.start, create_label("for"), self.length, None))
        form.addRow("", self.anonymous)
        self.setTabOrder(self.anonymous, strip.scroll_bar)
        strip.show_lead(context.store.recordings.open_recording(recording_id).lead(), start_s=int(start_s))
        strip.scroll_bar.valueChanged.connect(self._on_strip_scrolled)
        self.start.valueChanged.connect(lambda value_s: strip.scroll_bar.setValue(int(value_s)))
        self.format.currentIndexChanged.connect(self._on_format_changed)
        self.only_strip.toggled.connect(self._update_enabled_state)
        self._on_format_changed()
        self.format.setFocus()
        self.resize(860, self.sizeHint().height())

    def accept(self) -> None:
        context, kind = self._context, self.format.currentData()
        path = ask_save_path(context, self, "Export", get_export_file_name(self._info.id, kind), SUFFIXES[kind])
        if path is None:
            return
        anonymous, start_s = self.anonymous.isChecked(), self.start.value()
        context.settings.export_format.set(kind)
        context.settings.export_anonymous.set(anonymous)
        end_s = min(start_s + self.length.value(), self._info.duration_s)
        strip_s = (start_s, end_s) if self.only_strip.isChecked() else None
        request = ExportRequest(self._info.id, kind, path, anonymous, strip_s, get_page_setup(context.settings))
        save_file(
            context,
            self._workspace,
            "Exporting",
            partial(export_recording, context.store, request, render_report_pdf),
            partial(_notify_exported, context, request),
        )
        super().accept()

    def _on_strip_scrolled(self, second: int) -> None:
        if self._strip.scroll_bar.hasFocus() or self._strip.scroll_bar.underMouse():
            self.start.setValue(second)

    def _on_format_changed(self) -> None:
        kind = self.format.currentData()
        self.only_strip.setChecked(kind == "dicom")
        self.only_strip.setEnabled(kind not in ("dicom", "pdf"))
        self._update_enabled_state()

    def _update_enabled_state(self) -> None:
        for field in (self.start, self.length):
            field.setEnabled(self.only_strip.isChecked())


def _notify_exported(context: AppContext, request: ExportRequest, paths: list[Path]) -> None:
    message = f"Exported {', '.join(path.name for path in paths)} to {paths[0].parent}"
    context.notify(". ".join([message, *list_export_warnings(context.store, request)]))
    context.records_changed.emit()


def _create_seconds_field(name: str, minimum: float, maximum: float, value: float) -> QDoubleSpinBox:
    box = set_accessible_name(QDoubleSpinBox(decimals=1, suffix=" s", minimum=minimum, maximum=maximum), name)
    box.setValue(value)
    return box
