from PySide6.QtCore import Qt

from ecgwin.core.recording import Lead, Recording
from ecgwin.storage.patients import Patient
from ecgwin.ui.widgets.pickers import PatientPicker, PickerDialog, RecordingPicker


def test_patient_picker_filters_by_text_and_selects_single_match(qtbot, context):
    context.store.patients.add_patient(Patient("A1", "Example One"))
    second = context.store.patients.add_patient(Patient("A2", "Example Two"))
    context.store.patients.get_simulated_patient()
    dialog = PickerDialog(None, "Choose", PatientPicker(context.store), "Choose")
    qtbot.addWidget(dialog)
    assert dialog.picker.table.topLevelItemCount() == 2
    assert not dialog.ok.isEnabled()
    qtbot.keyClicks(dialog.picker.search, "two")
    assert dialog.picker.get_selected_ids() == [second.id]
    assert dialog.ok.isEnabled()


def test_recording_picker_selects_with_arrow_keys_from_search_field(qtbot, context, real_ecg):
    leads = [Lead("II", 360, real_ecg.between(start_s, start_s + 1)) for start_s in (0, 1)]
    ids = [context.store.recordings.add_recording(Recording((lead,))) for lead in leads]
    picker = RecordingPicker(context.store)
    qtbot.addWidget(picker)
    with qtbot.waitActive(picker):
        picker.show()
    selected = []
    for _ in ids:
        qtbot.keyClick(picker.search, Qt.Key.Key_Down)
        selected += picker.get_selected_ids()
    assert selected == ids[::-1]
