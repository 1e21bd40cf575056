from dataclasses import replace

import numpy as np
import pytest
from PySide6.QtCore import Qt

from ecgwin.core.labels import Beat
from ecgwin.review.session import ReviewSession
from ecgwin.ui.pdf.dialog import ReportDialog


@pytest.fixture
def read_preview_text(qtbot, read_page_texts):
    """Wait for a dialog's preview to be up to date, and return its text."""

    def wait_for_text(dialog):
        qtbot.waitUntil(dialog.preview.save_action.isEnabled, timeout=60_000)
        return " ".join(read_page_texts(dialog.preview.pdf))

    return wait_for_text


@pytest.fixture
def open_report(qtbot, context, read_preview_text):
    def open_dialog(recording_id, **options):
        dialog = ReportDialog(context, recording_id, **options)
        qtbot.addWidget(dialog)
        dialog.show()
        read_preview_text(dialog)
        return dialog

    return open_dialog


def relabel_beats(context, recording_id, times_s, kind=Beat.PVC):
    ReviewSession.get_shared(context.store, recording_id).relabel_beats(np.array(times_s), kind)


def test_typed_comment_reaches_preview_and_persists(qtbot, store_recording, open_report, read_preview_text):
    recording_id = store_recording(10)
    dialog = open_report(recording_id)
    qtbot.keyClicks(dialog.form.comment, "Within <b>normal limits.")
    assert not dialog.sign_action.isEnabled()
    assert "Clinician's comment: Within <b>normal limits." in read_preview_text(dialog)
    qtbot.keyClicks(dialog.form.comment, " Seen.")
    dialog.close()
    dialog = open_report(recording_id)
    assert dialog.form.comment.toPlainText() == "Within <b>normal limits. Seen."
    assert dialog.sign_action.isEnabled()


def test_relabeling_updates_open_report_and_requires_confirming_comment(
    context, store_recording, open_report, read_preview_text
):
    recording_id = store_recording(60)
    relabel_beats(context, recording_id, [20.5, 21.5, 22.5])
    dialog = open_report(recording_id)
    dialog.form.comment.setPlainText("One run.")
    assert "3 ventricular ectopic beats" in read_preview_text(dialog)
    assert "Longest and fastest ventricular run" in read_preview_text(dialog)
    relabel_beats(context, recording_id, [21.5], Beat.NORMAL)
    text = read_preview_text(dialog)
    assert "2 ventricular ectopic beats" in text
    assert " ventricular run" not in text
    assert "The figures changed" in text
    dialog.form.comment.setPlainText("No run.")
    read_preview_text(dialog)
    assert not dialog.sign_action.isEnabled()
    dialog.form.confirm.click()
    assert "The figures changed" not in read_preview_text(dialog)
    assert dialog.sign_action.isEnabled()


def test_edit_after_signing_leads_to_amendment(context, store_recording, open_report, read_preview_text):
    recording_id = store_recording(10)
    context.settings.letterhead.set("Example Clinic\n1 Example Street")
    dialog = open_report(recording_id)
    dialog.sign_report("Dr Örnek Hekim")
    text, signed = read_preview_text(dialog), dialog.preview.pdf
    assert all(part in text for part in ("Signed by Dr Örnek Hekim", "Version 1", "Example Clinic", "1 Example Street"))
    assert "unconfirmed" not in text.lower()
    assert not dialog.sign_action.isEnabled()
    dialog.close()
    relabel_beats(context, recording_id, [4.5])
    dialog = open_report(recording_id)
    assert dialog.preview.pdf == signed
    assert "Changed since signing" in dialog.signed_label.text()
    dialog.version.setCurrentIndex(1)
    text = read_preview_text(dialog)
    assert all(part in text for part in ("Unconfirmed", "Changed since signing", "Ventricular 1 (10.0%)"))
    dialog.sign_report("Dr Example")
    assert all(part in read_preview_text(dialog) for part in ("Amended", "Version 2", "replaces version 1"))
    dialog.version.setCurrentIndex(1)
    read_preview_text(dialog)
    assert dialog.preview.pdf == signed


def test_unidentified_patient_prevents_signing(context, store_recording, open_report, read_preview_text):
    recording_id, patient = store_recording(10), context.store.patients.add_unidentified()
    context.store.recordings.move_recording(recording_id, patient.id)
    dialog = open_report(recording_id)
    assert not dialog.sign_action.isEnabled()
    assert "name or a record number" in dialog.status.text()
    context.store.patients.update_patient(replace(patient, name="Example Named"))
    context.records_changed.emit()
    assert "Example Named" in read_preview_text(dialog)
    assert dialog.sign_action.isEnabled()


def test_strips_can_be_selected_and_captioned(context, store_recording, open_report, read_preview_text):
    recording_id = store_recording(60)
    ReviewSession.get_shared(context.store, recording_id).set_pinned_strips([40])
    dialog = open_report(recording_id)
    assert "09:30:40 Selected in review" in read_preview_text(dialog)
    assert "dizzy" not in read_preview_text(dialog)
    dialog.form.strips.findItems("dizzy", Qt.MatchFlag.MatchContains)[0].setCheckState(Qt.CheckState.Checked)
    dialog.form.strips.findItems("Selected", Qt.MatchFlag.MatchContains)[0].setText("Örnek at rest")
    dialog.close()
    dialog = open_report(recording_id)
    assert all(part in read_preview_text(dialog) for part in ("Örnek felt dizzy", "Örnek at rest"))
    dialog.form.anonymous.setChecked(True)
    assert "Örnek" not in read_preview_text(dialog)
    assert not dialog.sign_action.isEnabled()


def test_dialog_leaves_alarm_bar_visible(window, store_recording, open_report):
    window.move(0, 0)
    window.show_workspace("patients")
    dialog = open_report(store_recording(60), parent=window.get_workspace("patients"))
    alarm_bar = window.alarm_bar
    assert (
        dialog.frameGeometry().top()
        >= alarm_bar.mapToGlobal(alarm_bar.rect().topLeft()).y() + alarm_bar.sizeHint().height()
    )
    assert dialog.minimumSizeHint().height() < 768 - dialog.geometry().top()
    assert not dialog.isModal()


def test_save_writes_previewed_pdf_and_adds_audit_entry(
    context, store_recording, open_report, wait_for_tasks, tmp_path
):
    dialog = open_report(store_recording(10))
    dialog.preview.save_as(tmp_path / "a.pdf")
    wait_for_tasks()
    assert (tmp_path / "a.pdf").read_bytes() == dialog.preview.pdf
    assert context.store.db.execute_sql("SELECT 1 FROM audit WHERE action = 'exported'")


def test_paper_size_selection_persists(store_recording, open_report):
    recording_id = store_recording(10)
    paper = open_report(recording_id).form.paper
    paper.setCurrentIndex(1 - paper.currentIndex())
    assert open_report(recording_id).form.paper.currentText() == paper.currentText()
