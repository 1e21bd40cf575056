"""The form in which a clinician writes a report's comment and captions, and selects its options."""

from dataclasses import replace

from PySide6.QtCore import QSignalBlocker, Qt, Signal
from PySide6.QtWidgets import QCheckBox, QComboBox, QListWidget, QListWidgetItem, QPlainTextEdit, QWidget

from ecgwin.dsp.display_filters import MAINS_HZ, DisplayFilters
from ecgwin.reporting.composition import compute_figures_digest, needs_confirmation
from ecgwin.reporting.report_data import DEFAULT_FILTERS, ReportData, ReportOptions
from ecgwin.reporting.strips import ReportStrip, list_strips
from ecgwin.storage.patients import PatientKind
from ecgwin.storage.reports import ReportDraft
from ecgwin.ui.context import AppContext
from ecgwin.ui.pdf.preview import get_page_setup
from ecgwin.ui.widgets.basics import create_button, create_column, create_label, create_row, escape_tooltip, set_role
from ecgwin.ui.widgets.dialogs import FormDialog
from ecgwin.ui.widgets.patient_dialog import edit_patient
from ecgwin.ui.widgets.study_dialog import edit_study

FILTERS = (
    DEFAULT_FILTERS,
    DisplayFilters(low_pass=False),
    *(DisplayFilters(low_pass=False, wander=True, mains_hz=mains_hz) for mains_hz in MAINS_HZ),
    DisplayFilters(low_pass=True, wander=True),
)
_MAX_LETTERHEAD_LENGTH = 400
_COMMENT_HINT = "Your interpretation and advice. The conclusion is generated, and follows your corrections in Review."


def set_name_and_tooltip[Field: QWidget](field: Field, name: str, tooltip: str = "") -> Field:
    field.setAccessibleName(name)
    field.setToolTip(tooltip)
    return field


class ReportForm(QWidget):
    changed = Signal()

    def __init__(self, context: AppContext, recording_id: int, draft: ReportDraft) -> None:
        super().__init__()
        self._context, self.draft = context, draft
        self._report_data: ReportData | None = None
        self._generated_strips: list[ReportStrip] = []
        self._figures = ""
        self.is_stale = self.is_unidentified = False
        self.comment = QPlainTextEdit(draft.comment, tabChangesFocus=True, placeholderText=_COMMENT_HINT)
        self.comment.setAccessibleName("Comment")
        self.strips = set_name_and_tooltip(QListWidget(), "Strips in the report")
        self.strips.setWordWrap(True)
        self.strips.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.paper = set_name_and_tooltip(QComboBox(), "Paper", "The size of the pages")
        self.paper.addItems(["A4", "Letter"])
        self.paper.setCurrentIndex(get_page_setup(context.settings).letter)
        self.filters = set_name_and_tooltip(QComboBox(), "Filter", "The filter of the strips, named on each")
        self.filters.addItems([filters.name for filters in FILTERS])
        self.anonymous = QCheckBox("Remove patient identifiers")
        self.anonymous.setToolTip("Name, dates, marks and your own text. Such a report cannot be signed.")
        self.confirm = create_button("Still correct", self._confirm_text, "caution")
        self.patient = create_button("Patient…", self._edit_patient, tooltip="Name or edit the patient")
        details = create_button("Study details…", lambda: edit_study(context, self, recording_id))
        letterhead = create_button("Letterhead…", self._edit_letterhead)
        for button in (self.confirm, self.patient, details, letterhead):
            button.setAutoDefault(False)
        self._stale_notice = QWidget(visible=False)
        notice = create_label("The figures changed after you wrote your text. Check it against them.", "warning", True)
        self._stale_notice.setLayout(row := create_row(notice, self.confirm))
        row.setStretch(0, 1)
        self._strips_heading = create_label("Strips (F2 or double-click edits a caption)", "heading")
        layout = create_column(
            create_row(self.patient, details, letterhead),
            create_label("Comment", "heading"),
            self.comment,
            self._stale_notice,
            self._strips_heading,
            self.strips,
            create_row(self.paper, self.filters),
            self.anonymous,
        )
        layout.setStretchFactor(self.comment, 2)
        layout.setStretchFactor(self.strips, 3)
        self.setLayout(layout)
        self.anonymous.toggled.connect(self.comment.setDisabled)
        self.paper.currentIndexChanged.connect(self._save_paper_size)
        self.comment.textChanged.connect(
            lambda: self._set_draft(replace(self.draft, comment=self.comment.toPlainText()))
        )
        self.strips.itemChanged.connect(self._on_strip_changed)
        for signal in (self.filters.currentIndexChanged, self.anonymous.toggled):
            signal.connect(lambda _: self.changed.emit())

    def show_report_data(self, report_data: ReportData) -> None:
        if self._report_data is None:
            self.filters.setCurrentIndex(FILTERS.index(report_data.filters))
        self._report_data, self._figures = report_data, compute_figures_digest(report_data)
        self._generated_strips = list_strips(report_data, ReportDraft())
        kind = report_data.patient and report_data.patient.kind
        self.is_unidentified = kind == PatientKind.UNIDENTIFIED
        self.patient.setEnabled(kind != PatientKind.SIMULATED)
        set_role(self.patient, "caution" if self.is_unidentified else None)
        with QSignalBlocker(self.strips):
            self.strips.clear()
            for strip in list_strips(report_data, self.draft):
                item = QListWidgetItem(strip.caption, self.strips)
                item.setFlags(item.flags() | Qt.ItemFlag.ItemIsEditable)
                item.setToolTip(escape_tooltip(self._generated_strips[self.strips.count() - 1].caption))
                item.setCheckState(Qt.CheckState.Checked if strip.is_included else Qt.CheckState.Unchecked)
        self._strips_heading.setVisible(bool(self._generated_strips))
        self.strips.setVisible(bool(self._generated_strips))
        self._update_stale_state()

    def get_options(self) -> ReportOptions:
        return ReportOptions(self.draft, get_page_setup(self._context.settings), FILTERS[self.filters.currentIndex()])

    def _set_draft(self, draft: ReportDraft) -> None:
        """New text is written for the present figures. Editing outdated text does not confirm the rest of it."""
        was_stale = self.is_stale
        self.draft = draft if was_stale else replace(draft, confirmed_figures=self._figures)
        if was_stale:
            self._update_stale_state()
        self.changed.emit()

    def _update_stale_state(self) -> None:
        self.is_stale = self._report_data is not None and needs_confirmation(self._report_data, self.draft)
        self._stale_notice.setVisible(self.is_stale)

    def _confirm_text(self) -> None:
        self._set_draft(replace(self.draft, confirmed_figures=self._figures))

    def _on_strip_changed(self, item: QListWidgetItem) -> None:
        strip, captions = self._generated_strips[self.strips.row(item)], dict(self.draft.captions)
        caption = " ".join(item.text().split())
        if caption in ("", " ".join(strip.caption.split())):
            captions.pop(strip.key, None)
            with QSignalBlocker(self.strips):
                item.setText(strip.caption)
        else:
            captions[strip.key] = caption
        selection = {**self.draft.strip_selection, strip.key: item.checkState() == Qt.CheckState.Checked}
        self._set_draft(replace(self.draft, captions=captions, strip_selection=selection))

    def _edit_patient(self) -> None:
        if self._report_data:
            edit_patient(self._context, self, self._report_data.patient)

    def _edit_letterhead(self) -> None:
        setting = self._context.settings.letterhead
        field = set_name_and_tooltip(QPlainTextEdit(setting.get(), tabChangesFocus=True), "Letterhead")
        hint = create_label("The clinic's name on the first line, then its address and phone number.", "muted")
        dialog = FormDialog(self, "Letterhead", hint, field, action_text="Save")
        field.textChanged.connect(lambda: dialog.ok.setEnabled(len(field.toPlainText()) <= _MAX_LETTERHEAD_LENGTH))
        dialog.ok.setToolTip(f"At most {_MAX_LETTERHEAD_LENGTH} characters")
        if dialog.run_modal():
            setting.set(field.toPlainText().strip())
            self.changed.emit()

    def _save_paper_size(self) -> None:
        self._context.settings.letter_paper.set(self.paper.currentIndex() == 1)
        self.changed.emit()
