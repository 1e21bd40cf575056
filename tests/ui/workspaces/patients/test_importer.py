from datetime import date

import numpy as np
import pytest
from PySide6.QtCore import QMimeData, QPointF, Qt, QUrl
from PySide6.QtGui import QDropEvent
from PySide6.QtWidgets import QLabel

from ecgwin import formats
from ecgwin.core.recording import Lead, Recording, Subject
from ecgwin.ui.workspaces.patients.importer import ImportResultsDialog
from tests.formats.helpers import make_apple_export, make_zip


def accept_dialog(dialog):
    dialog.ok.click()


def accept_for_selected(dialog):
    dialog.selected_patient_option.click()
    dialog.ok.click()


@pytest.fixture
def other_patient_file(tmp_path, real_ecg):
    recording = Recording((Lead("II", 360.0, real_ecg.between(0, 15)),), subject=Subject("9", "Example Stranger"))
    return formats.write(tmp_path / "stranger.edf", recording, "edf")[0]


def test_dropped_files_are_imported_analyzed_and_listed_in_results(
    qtbot, window, workspace, wait_for_tasks, other_patient_file
):
    empty_path = other_patient_file.with_name("empty.csv")
    empty_path.touch()
    copy = other_patient_file.with_name("copy.edf")
    copy.write_bytes(other_patient_file.read_bytes())
    data = QMimeData()
    data.setUrls([QUrl.fromLocalFile(path) for path in (empty_path, other_patient_file, copy)])
    with qtbot.waitSignal(workspace.importer.batch_finished, timeout=60_000):
        buttons, modifiers = Qt.MouseButton.LeftButton, Qt.KeyboardModifier.NoModifier
        window.dropEvent(QDropEvent(QPointF(), Qt.DropAction.CopyAction, data, buttons, modifiers))
    wait_for_tasks()
    (info,) = workspace.chart.recordings.timeline.entries
    assert (info.patient, bool(info.findings)) == ("Example Stranger", True)
    text = workspace.findChild(ImportResultsDialog).text.toPlainText()
    results = [entry.split()[1] for entry in text.split("\n\n")]
    assert results == ["Not", "Already", "Imported."]


@pytest.mark.parametrize(
    ("answer", "owners"),
    [(accept_dialog, ["Example Stranger"]), (accept_for_selected, ["Örnek Işık"]), (lambda _: None, [])],
    ids=["as named", "as selected", "skipped"],
)
def test_importing_other_patients_file_prompts_for_assignment(
    workspace, user, example_patient, context, wait_for_tasks, other_patient_file, answer, owners
):
    user.set_file_dialog_result(other_patient_file)
    user.queue_steps(answer)
    workspace.open.trigger()
    wait_for_tasks()
    assert [info.patient for info in context.store.recordings.list_recordings() if info.source] == owners


def test_missing_sampling_rate_is_prompted_with_preview_and_no_default(
    workspace, user, context, wait_for_tasks, tmp_path, real_ecg
):
    paths = [tmp_path / "a.txt", tmp_path / "b.txt"]
    for index, path in enumerate(paths):
        np.savetxt(path, real_ecg.between(20 * index, 20 * index + 20))

    def fill_rate_dialog(dialog):
        assert not dialog.ok.isEnabled()
        assert len(dialog.strip.lead.samples) == 7200
        dialog.rate.setCurrentText("360,0")
        assert 90 < int(dialog.heart_rate_label.text().split()[-2]) < 130
        dialog.apply_to_all.setChecked(True)
        dialog.ok.click()

    user.queue_steps(fill_rate_dialog)
    workspace.importer.start(paths, None)
    wait_for_tasks()
    assert [info.duration_s for info in context.store.recordings.list_recordings()] == [20, 20]


def test_conflicting_file_is_imported_with_selected_column_unit_and_rate(
    workspace, user, context, wait_for_tasks, tmp_path, real_ecg
):
    ecg_mv = real_ecg.between(0, 10)
    rows = (f"{index / 360:.5f},{-value * 1000:.0f},{value * 1000:.0f}" for index, value in enumerate(ecg_mv))
    (tmp_path / "a.csv").write_text("\n".join(["# Sample rate: 250 Hz", "time_s,left,right", *rows]))

    def fill_dialog(dialog):
        assert [dialog.rate.itemText(index) for index in range(dialog.rate.count())] == ["250", "360"]
        assert not dialog.ok.isEnabled()
        dialog.rate.setCurrentIndex(1)
        dialog.unit.setCurrentText("µV")
        dialog.columns.item(0).setCheckState(Qt.CheckState.Unchecked)
        dialog.columns.setCurrentRow(1)
        assert (dialog.strip.lead.name, dialog.strip.lead.calibrated) == ("right", True)
        dialog.ok.click()

    user.queue_steps(fill_dialog)
    workspace.importer.start([tmp_path / "a.csv"], None)
    wait_for_tasks()
    (info,) = context.store.recordings.list_recordings()
    (lead,) = context.store.recordings.open_recording(info.id).leads
    assert (lead.name, lead.rate_hz, lead.calibrated) == ("right", 360, True)
    np.testing.assert_allclose(lead.samples[:], ecg_mv, atol=1e-3)


def test_archive_is_imported_as_one_recording_for_each_ecg(workspace, context, wait_for_tasks, tmp_path, real_ecg):
    members = {f"ecg_{start_s}.csv": make_apple_export(real_ecg.between(start_s, start_s + 5)) for start_s in (0, 5)}
    (tmp_path / "export.zip").write_bytes(make_zip(members))
    workspace.importer.start([tmp_path / "export.zip"], None)
    wait_for_tasks()
    sources = sorted(info.source for info in context.store.recordings.list_recordings())
    assert sources == ["export.zip (ecg_0)", "export.zip (ecg_5)"]


def test_cancelled_import_ends_batch_and_next_import_succeeds(workspace, context, wait_for_tasks, other_patient_file):
    workspace.importer.start([other_patient_file], None)
    context.tasks.running[0].cancel()
    wait_for_tasks()
    assert context.store.recordings.list_recordings() == []
    workspace.importer.start([other_patient_file], None)
    wait_for_tasks()
    assert len(context.store.recordings.list_recordings()) == 1


@pytest.mark.parametrize(
    ("subject", "expected_identity", "is_match"),
    [
        (None, "no patient identity", False),
        (Subject(name="Örnek Işık"), "Örnek Işık", False),
        (Subject(birth_date=date(1960, 1, 2)), "born 1960-01-02", False),
        (Subject("9", "Example Stranger"), "Example Stranger, no. 9", False),
        (Subject("EX-1", "Örnek Işık"), "Örnek Işık, no. EX-1", True),
    ],
)
def test_dialog_shows_the_file_identity_and_preselects_only_a_match(
    workspace, user, example_patient, context, wait_for_tasks, tmp_path, real_ecg, subject, expected_identity, is_match
):
    recording = Recording((Lead("II", 360.0, real_ecg.between(0, 10)),), subject=subject)
    texts = []

    def accept_default(dialog):
        texts.extend(label.text() for label in dialog.findChildren(QLabel))
        dialog.ok.click()

    user.queue_steps(accept_default)
    workspace.importer.start(formats.write(tmp_path / "a.dcm", recording, "dicom"), example_patient)
    wait_for_tasks()
    (imported,) = (info for info in context.store.recordings.list_recordings() if info.source)
    assert (imported.patient_id == example_patient.id) == is_match
    assert expected_identity in " ".join(texts)


def test_answer_for_all_applies_only_to_files_with_the_same_identity(
    workspace, user, example_patient, context, wait_for_tasks, tmp_path, real_ecg, other_patient_file
):
    paths = [tmp_path / "a.edf", tmp_path / "b.edf"]
    for start_s, path in zip((100, 120), paths, strict=True):
        formats.write(path, Recording((Lead("II", 360.0, real_ecg.between(start_s, start_s + 10)),)), "edf")

    def accept_for_all(dialog):
        dialog.apply_to_all.setChecked(True)
        accept_for_selected(dialog)

    user.queue_steps(accept_for_all, accept_dialog)
    workspace.importer.start([paths[0], other_patient_file, paths[1]], example_patient)
    wait_for_tasks()
    owners = {info.source: info.patient for info in context.store.recordings.list_recordings() if info.source}
    assert owners == {"a.edf": example_patient.name, "b.edf": example_patient.name, "stranger.edf": "Example Stranger"}
