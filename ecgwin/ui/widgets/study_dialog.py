"""Edits a study's request, hook-up time and symptom diary."""

from dataclasses import replace
from datetime import datetime

from PySide6.QtCore import QSignalBlocker, Qt
from PySide6.QtWidgets import QFormLayout, QHeaderView, QLineEdit, QTableWidget, QTableWidgetItem, QWidget

from ecgwin.core.errors import EcgError
from ecgwin.core.formatting import format_sentence
from ecgwin.core.results import Reading
from ecgwin.reporting.symptoms import match_symptoms
from ecgwin.review.session import ReviewSession
from ecgwin.services.worklist import format_diary_time, parse_diary_time, parse_hook_up_time
from ecgwin.storage.studies import MAX_TEXT_LENGTH, Study, Symptom
from ecgwin.ui.context import AppContext
from ecgwin.ui.widgets.basics import create_label, set_accessible_name
from ecgwin.ui.widgets.dialogs import FormDialog
from ecgwin.ui.widgets.record_text import format_headline

_TIME, _SYMPTOM, _RHYTHM = range(3)
_DIARY_HINT = (
    "Type a time as 14:32, with its date if it is ambiguous, or as +1:02:00 from the start. Clear a row to remove it."
)


class StudyDialog(FormDialog):
    def __init__(self, context: AppContext, recording_id: int, parent: QWidget | None) -> None:
        store = context.store
        info, study = store.recordings.get_info(recording_id), store.studies.get_study(recording_id)
        form, diary = QFormLayout(verticalSpacing=8, horizontalSpacing=12), QTableWidget(0, 3)
        error_label = create_label(role="danger", wrap=True)
        super().__init__(
            parent,
            "Study details",
            create_label(f"{info.patient}  ·  {format_headline(info)}  ·  {info.source}", "muted", wrap=True),
            form,
            create_label("Symptom diary", "heading"),
            create_label(_DIARY_HINT, "muted", wrap=True),
            diary,
            error_label,
            action_text="Save",
        )
        self._context, self._info, self._study = context, info, study
        self._reading: Reading | None = None
        self._start_text = format_diary_time(0, info.started_at) if info.started_at else ""
        self.diary, self.error_label = set_accessible_name(diary, "Symptom diary"), error_label
        self.indication, self.referrer, self.technician, self.hook_up = fields = [
            QLineEdit(text, maxLength=MAX_TEXT_LENGTH)
            for text in (study.indication, study.referrer, study.technician, self._start_text)
        ]
        for title, field in zip(("&Indication", "&Referrer", "&Technician", "&Hook-up time"), fields, strict=True):
            form.addRow(title, field)
        self.hook_up.setPlaceholderText("YYYY-MM-DD HH:MM, the time of the first sample")
        diary.setHorizontalHeaderLabels(["Time", "Symptom", "Rhythm at that time"])
        diary.verticalHeader().hide()
        diary.verticalHeader().setSectionResizeMode(QHeaderView.ResizeMode.ResizeToContents)
        diary.verticalHeader().setMinimumSectionSize(30)
        diary.horizontalHeader().setStretchLastSection(True)
        diary.setColumnWidth(_TIME, 165)
        diary.setColumnWidth(_SYMPTOM, 220)
        self._loaded_times_s = {format_diary_time(item.time_s, info.started_at): item.time_s for item in study.symptoms}
        for symptom in study.symptoms:
            self._append_row(format_diary_time(symptom.time_s, info.started_at), symptom.text)
        self._update_diary()
        diary.itemChanged.connect(self._update_diary)
        self.hook_up.editingFinished.connect(self._update_diary)
        self.indication.setFocus()
        self.resize(1000, 540)
        self._task = context.tasks.start(
            "", lambda _: _load_reading(context, recording_id), self._set_reading, lambda _: None, quiet=True
        )

    def accept(self) -> None:
        self.ok.setFocus()  # Commits the cell that is being edited.
        try:
            study = Study(
                self.indication.text(),
                self.referrer.text(),
                self.technician.text(),
                self._study.hooked_up_at,
                tuple(filter(None, map(self._parse_row, range(self.diary.rowCount())))),
            )
            if self.hook_up.text().strip() != self._start_text:
                study = replace(study, hooked_up_at=self._parse_start_time())
            self._context.store.studies.save_study(self._info.id, study)
        except EcgError as error:
            self.error_label.setText(format_sentence(error))
            return
        super().accept()
        self._context.records_changed.emit()

    def done(self, result: int) -> None:
        self._task.cancel()
        super().done(result)

    def _set_reading(self, reading: Reading | None) -> None:
        self._reading = reading
        self._update_diary()

    def _append_row(self, *texts: str) -> None:
        row = self.diary.rowCount()
        self.diary.insertRow(row)
        for column, text in enumerate((*texts, "")):
            self.diary.setItem(row, column, item := QTableWidgetItem(text))
        item.setFlags(Qt.ItemFlag.ItemIsEnabled)

    def _get_item(self, row: int, column: int) -> QTableWidgetItem:
        item = self.diary.item(row, column)
        assert item is not None
        return item

    def _parse_start_time(self) -> datetime | None:
        if (text := self.hook_up.text().strip()) == self._start_text:
            return self._info.started_at
        return parse_hook_up_time(text) if text else None

    def _parse_row(self, row: int) -> Symptom | None:
        time_text, text = (self._get_item(row, column).text().strip() for column in (_TIME, _SYMPTOM))
        if not (time_text or text):
            return None
        started_at = self._parse_start_time()
        if started_at == self._info.started_at and time_text in self._loaded_times_s:
            return Symptom(self._loaded_times_s[time_text], text)
        return Symptom(parse_diary_time(time_text, started_at, self._info.duration_s), text or "Symptom")

    def _update_diary(self) -> None:
        """Show each entry's rhythm or error, and keep an empty row at the end."""
        descriptions: dict[int, str] = {}
        symptoms: dict[int, Symptom] = {}
        for row in range(self.diary.rowCount()):
            try:
                if symptom := self._parse_row(row):
                    symptoms[row], descriptions[row] = symptom, "Not analyzed yet"
            except EcgError as error:
                descriptions[row] = format_sentence(error)
        if self._reading:
            matches = match_symptoms(symptoms.values(), self._reading)
            descriptions |= {row: match.description for row, match in zip(symptoms, matches, strict=True)}
        with QSignalBlocker(self.diary):
            if not self.diary.rowCount() or self.diary.rowCount() - 1 in descriptions:
                self._append_row("", "")
            for row in range(self.diary.rowCount()):
                item = self._get_item(row, _RHYTHM)
                item.setText(descriptions.get(row, ""))


def edit_study(context: AppContext, parent: QWidget, recording_id: int) -> bool:
    return StudyDialog(context, recording_id, parent).run_modal()


def _load_reading(context: AppContext, recording_id: int) -> Reading | None:
    session = ReviewSession.get_shared(context.store, recording_id, verify=False)
    return session.reading if session.is_analyzed else None
