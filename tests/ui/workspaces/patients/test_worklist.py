from contextlib import closing
from datetime import datetime

import numpy as np
import pypdfium2
import pytest
from PySide6.QtWidgets import QApplication, QFileDialog, QLineEdit

from ecgwin import formats
from ecgwin.core.labels import Beat
from ecgwin.core.recording import Lead, Recording
from ecgwin.devices.simulator import simulate_lead
from ecgwin.storage.recording_info import StudyStatus
from ecgwin.storage.studies import Study, Symptom
from ecgwin.ui.pdf.dialog import ReportDialog


@pytest.fixture
def worklist(window, user):
    window.show_workspace("patients")
    return window.get_workspace("patients").worklist


@pytest.fixture
def import_recordings(context, worklist, wait_until, tmp_path):
    """Return a function that imports recordings by file name, and waits until all are analyzed."""

    def import_files(recordings):
        for name, recording in recordings.items():
            formats.write(tmp_path / name, recording, "edf")
        context.import_files([tmp_path / name for name in recordings])
        wait_until(lambda: len(worklist.table.entries) == len(recordings) and not context.tasks.running)

    return import_files


def simulate_recording(scenario, duration_s):
    lead = simulate_lead(scenario, duration_s)
    return Recording((Lead("II", lead.rate_hz, lead.samples[:]),), datetime(2025, 1, 2, 9))


def list_sources(worklist):
    return [entry.info.source for entry in worklist.table.entries]


def read_text(path):
    with closing(pypdfium2.PdfDocument(path.read_bytes())) as document:
        pages = (page.get_textpage().get_text_range() for page in document)
        return " ".join(" ".join(pages).replace("\ufffe", "-").split())


def test_three_recordings_from_import_to_signed_pdf(
    window, context, worklist, user, import_recordings, wait_until, wait_for_tasks, monkeypatch, tmp_path
):
    resting = simulate_recording("sinus", 10)
    gains = {"II": 1, "I": 0.6, "V1": -0.7, "V2": -0.4, "V3": 0.5, "V4": 1.1, "V5": 1.2, "V6": 0.9}
    leads = tuple(Lead(name, resting.lead().rate_hz, gain * resting.lead().samples) for name, gain in gains.items())
    recordings = {"resting.edf": Recording(leads), "strip.edf": simulate_recording("afib", 30)}
    import_recordings(recordings | {"holter.edf": simulate_recording("vt", 60)})
    assert [entry.urgent_finding for entry in worklist.table.entries] == ["vt", "afib", ""]

    def fill_patient(dialog):
        dialog.name.setText(f"Example {recording_id}")
        dialog.ok.click()

    def type_signer(dialog):
        assert not dialog.findChild(QLineEdit).text()
        dialog.findChild(QLineEdit).setText("Example Signer")
        dialog.ok.click()

    worklist.next_study.trigger()
    for recording_id in (3, 2, 1):
        wait_for_tasks()
        editor = window.get_workspace("review").editor
        assert editor.controller.session.recording_id == recording_id
        assert context.store.recordings.get_info(recording_id).status == StudyStatus.IN_REVIEW
        next(action for action in editor.header.actions() if action.text() == "Report…").trigger()
        wait_until(lambda: isinstance(QApplication.activeWindow(), ReportDialog))
        report = QApplication.activeWindow()
        wait_until(report.preview.save_action.isEnabled)
        assert not report.sign_action.isEnabled()
        user.queue_steps(fill_patient, type_signer)
        report.form.patient.click()
        wait_until(report.sign_action.isEnabled)
        report.sign_action.trigger()
        wait_for_tasks()
        report.next_action.trigger()

    assert worklist.isVisible()
    assert not worklist.table.entries
    session = editor.controller.session
    session.relabel_beats(session.reading.beats.time_s[3:4], Beat.PVC)
    worklist.status_filter.setCurrentText("All studies")
    assert [entry.info.status for entry in worklist.table.entries] == ["changed", "signed", "signed"]
    monkeypatch.setattr(QFileDialog, "getExistingDirectory", lambda *_: str(tmp_path))
    worklist.table.selectAll()
    worklist.export.trigger()
    wait_for_tasks()
    for name, expected_parts in {
        "recording_3_v1.pdf": ("Example 3", "Conclusion ", "entricular tachycardia: ", "ventricular run: "),
        "recording_2_v1.pdf": ("Example 2", "Atrial fibrillation"),
        "recording_1_v1_changed_since_signing.pdf": ("Example 1", "Sinus", "III, aVR, aVL, aVF derived", "hypertrophy"),
    }.items():
        text = read_text(tmp_path / name)
        assert [part for part in (*expected_parts, "Signed by Example Signer") if part not in text] == []


def test_search_and_filters_narrow_the_worklist(worklist, import_recordings):
    import_recordings({"ward_a.edf": simulate_recording("sinus", 10), "ward_b.edf": simulate_recording("afib", 30)})
    worklist.search.setText("ward_b")
    assert list_sources(worklist) == ["ward_b.edf"]
    worklist.ready.trigger()
    worklist.search.clear()
    worklist.status_filter.setCurrentText("New")
    assert list_sources(worklist) == ["ward_a.edf"]
    worklist.urgent_only.setChecked(True)
    assert worklist.empty.title.text() == "No study matches"
    worklist.status_filter.setCurrentText("To sign")
    assert list_sources(worklist) == ["ward_b.edf"]


def test_study_dialog_stores_request_and_matches_diary(context, worklist, user, import_recordings, wait_for_tasks):
    import_recordings({"holter.edf": simulate_recording("sinus", 70)})

    def fill_study(dialog):
        wait_for_tasks()
        dialog.indication.setText("Syncope")
        dialog.hook_up.setText("2025-01-02 14:00")
        dialog.diary.item(0, 0).setText("2:01 pm")
        dialog.diary.item(0, 1).setText("Dizzy")
        dialog.ok.click()
        assert "must be like 14:32" in dialog.error_label.text()
        dialog.diary.item(0, 0).setText("14:01")
        assert dialog.diary.item(0, 2).text().startswith("Sinus")
        dialog.ok.click()

    user.queue_steps(fill_study)
    worklist.details.trigger()
    expected = Study("Syncope", hooked_up_at=datetime(2025, 1, 2, 14), symptoms=(Symptom(60, "Dizzy"),))
    assert context.store.studies.get_study(1) == expected
    assert worklist.table.entries[0].indication == "Syncope"


def test_failed_analysis_is_shown_and_does_not_stop_the_queue(context, worklist, wait_for_tasks):
    store = context.store
    store.recordings.add_recording(Recording((Lead("II", 360, np.zeros(3600, np.float32)),)))
    store.files.delete_file(store.db.query_value("SELECT file FROM recordings"))
    store.recordings.add_recording(simulate_recording("sinus", 12))
    context.records_changed.emit()
    wait_for_tasks()
    assert [entry.urgent_finding for entry in worklist.table.entries] == [None, ""]
    assert "Analysis failed" in worklist.table.topLevelItem(0).text(3)


def test_tab_key_reaches_toolbar(window):
    window.show_workspace("patients")
    visited = []
    for _ in range(40):
        window.focusNextChild()
        visited.append(window.focusWidget())
    assert window.get_workspace("patients").backup_actions.button in visited
