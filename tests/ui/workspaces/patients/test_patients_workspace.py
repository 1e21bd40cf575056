from datetime import date, datetime

import pytest
from PySide6.QtCore import Qt

from ecgwin import formats
from ecgwin.core.labels import AlarmKind, Priority
from ecgwin.core.results import Alarm
from ecgwin.storage.patients import Patient
from ecgwin.storage.store import Store
from ecgwin.ui.pdf.preview_dialog import PreviewDialog
from ecgwin.ui.widgets.pickers import PatientPicker
from ecgwin.ui.workspaces.patients.comparison import CompareDialog
from ecgwin.ui.workspaces.patients.export_dialog import ExportDialog
from ecgwin.ui.workspaces.patients.history_tables import AuditDialog
from ecgwin.ui.workspaces.patients.trash_dialog import TrashDialog
from ecgwin.ui.workspaces.patients.workspace import WORKLIST_TAB
from tests.ui.workspaces.monitor.conftest import read_pdf_texts


def make_patient_answer(text):
    def select_patient(dialog):
        dialog.picker.search.setText(text)
        dialog.ok.click()

    return select_patient


def get_column_texts(table, column):
    return [table.topLevelItem(row).text(column) for row in range(table.topLevelItemCount())]


def test_patient_dialog_rejects_ambiguous_date_then_adds_patient(qtbot, workspace, user):
    def fill_form(dialog):
        dialog.name.setText("<b>Example</b>")
        dialog.birth_date.setText("03/04/1950")
        dialog.ok.click()
        assert "year-month-day" in dialog.error_label.text()
        dialog.birth_date.setText("1950.4.3")
        dialog.ok.click()

    assert workspace.empty.title.text() == "No patients yet"
    user.queue_steps(fill_form)
    qtbot.keyClick(workspace.search, Qt.Key.Key_N, Qt.KeyboardModifier.ControlModifier)
    assert workspace.patient.birth_date == date(1950, 4, 3)
    assert (workspace.chart.name.text(), workspace.chart.name.textFormat()) == (
        "<b>Example</b>",
        Qt.TextFormat.PlainText,
    )


def test_patient_dialog_warns_once_about_likely_duplicate(workspace, user, example_patient, context):
    def fill_form(dialog):
        dialog.name.setText("isik ornek")
        dialog.ok.click()
        assert "already a patient" in dialog.error_label.text()
        dialog.ok.click()

    user.queue_steps(fill_form)
    workspace.new.trigger()
    assert len(context.store.patients.search_patients("isik")) == 2


@pytest.mark.parametrize("view_name", ["worklist", "patients", "picker"])
def test_arrow_keys_in_search_field_stop_at_list_ends(qtbot, workspace, example_patient, context, view_name):
    if view_name == "picker":
        picker = PatientPicker(context.store)
        workspace.layout().addWidget(picker)
        picker.show()
        search, view = picker.search, picker.table
    elif view_name == "worklist":
        workspace.tabs.setCurrentIndex(WORKLIST_TAB)
        search, view = workspace.worklist.search, workspace.worklist.table
    else:
        search, view = workspace.search, workspace.patients
    search.setFocus()
    qtbot.waitUntil(search.hasFocus)
    row_count = view.model().rowCount()
    for key, expected_row in ((Qt.Key.Key_Down, row_count - 1), (Qt.Key.Key_Up, 0)):
        for _ in range(row_count + 1):
            qtbot.keyClick(search, key)
        assert view.currentIndex().row() == expected_row >= 0


def test_keyboard_navigates_from_search_to_recording(qtbot, workspace, example_patient, context, monkeypatch):
    opened = []
    monkeypatch.setattr(context, "open_recording", opened.append)
    context.store.patients.add_patient(Patient(name="Example Other"))
    qtbot.keyClicks(workspace.search, "ISIK")
    assert workspace.patients.entries == [example_patient]
    qtbot.keyClick(workspace.search, Qt.Key.Key_Return)
    for key in (Qt.Key.Key_Down, Qt.Key.Key_Return):
        qtbot.keyClick(workspace.focusWidget(), key)
    assert opened == [1]


def test_move_reassigns_recording_and_merge_combines_patients(workspace, user, example_patient, context):
    other = context.store.patients.add_patient(Patient("EX-2", "Example Other"))
    user.queue_steps(make_patient_answer("other"), make_patient_answer("isik"), "Merge")
    workspace.chart.recordings.move_to.trigger()
    assert (workspace.patient, len(workspace.chart.recordings.timeline.entries)) == (other, 1)
    workspace.chart.merge.trigger()
    assert [patient.name for patient in workspace.patients.entries] == ["Example Other"]
    assert len(workspace.chart.recordings.timeline.entries) == 2


def test_trash_restores_patient_erases_recording_and_audits_both(workspace, user, example_patient, wait_for_tasks):
    user.queue_steps("Delete", "Delete", "Erase permanently")
    workspace.chart.recordings.delete.trigger()
    workspace.chart.delete.trigger()
    assert workspace.patient is None
    workspace.trash.trigger()
    dialog = workspace.findChild(TrashDialog)
    dialog.restore.click()
    dialog.erase.click()
    wait_for_tasks()
    assert (workspace.patients.entries, get_column_texts(dialog.table, 0)) == ([example_patient], [])
    workspace.audit.trigger()
    assert get_column_texts(workspace.findChild(AuditDialog).table, 2)[:2] == ["erased recording", "restored patient"]


def test_comparison_analyzes_both_recordings_and_shows_mean_rates(workspace, example_patient, wait_for_tasks):
    workspace.chart.recordings.compare.trigger()
    wait_for_tasks()
    table = workspace.findChild(CompareDialog).table
    earlier, later = (int(get_column_texts(table, column)[1]) for column in (1, 2))
    assert [round(info.mean_hr_bpm) for info in workspace.chart.recordings.timeline.entries] == [later, earlier]


def test_alarms_tab_shows_and_prints_stored_strip(workspace, example_patient, context, wait_until):
    alarms = context.store.alarms
    alarms.add_alarm(example_patient.id, Alarm(AlarmKind.VT, Priority.HIGH, 5, 9), datetime(2025, 1, 1), 1)
    workspace.chart.tabs.setCurrentWidget(workspace.chart.alarms)
    assert workspace.chart.alarms.strip.lead.duration_s == 9
    workspace.chart.alarms.print.click()
    dialog = workspace.findChild(PreviewDialog)
    wait_until(lambda: dialog.preview.pdf)
    (text,) = read_pdf_texts(dialog.preview.pdf)
    dialog.close()
    assert example_patient.name in text
    assert "ventricular tachycardia, at 00:00:00" in text.lower()


@pytest.mark.parametrize("answer", ["Cancel", "Replace"])
def test_anonymous_export_overwrites_file_only_after_confirmation(
    workspace, user, example_patient, wait_for_tasks, tmp_path, answer
):
    path = tmp_path / "strip.dcm"
    path.write_text("precious")
    user.set_file_dialog_result(tmp_path / "strip")
    user.queue_steps(answer)
    workspace.chart.recordings.export.trigger()
    dialog = workspace.findChild(ExportDialog)
    dialog.format.setCurrentIndex(dialog.format.findData("dicom"))
    dialog.start.setValue(14)
    dialog.anonymous.setChecked(True)
    dialog.ok.click()
    wait_for_tasks()
    if answer == "Cancel":
        assert path.read_text() == "precious"
    else:
        assert (formats.read(path).subject, formats.read(path).lead().duration_s) == (None, 6)


def test_patient_added_by_other_process_appears_in_list(qtbot, workspace, home):
    with Store(home) as other:
        added = other.patients.get_or_create("7")
    qtbot.waitUntil(lambda: workspace.patients.entries == [added], timeout=30_000)
