"""End-to-end monitoring and its failure cases, with a real ECG on a pseudo-terminal."""

import sys
import time

import numpy as np
import pytest
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QFileDialog

from ecgwin import formats
from ecgwin.storage.recording_info import RecordingState
from ecgwin.ui.workspaces.monitor.connect_dialog import ConnectDialog
from ecgwin.ui.workspaces.monitor.device_settings import DeviceSettings
from ecgwin.ui.workspaces.patients.export_dialog import ExportDialog
from tests.devices import fakes
from tests.ui.workspaces.monitor.conftest import accept_confirmation

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs pseudo-terminals")


@pytest.fixture
def sent_samples(real_ecg):
    return fakes.to_adc_counts(real_ecg.samples)


@pytest.fixture
def board(tmp_path, sent_samples):
    with fakes.FakeBoard(tmp_path, fakes.encode_sketch, sent_samples, 360) as fake_board:
        yield fake_board


@pytest.fixture
def recording(controller, view, board, press_shortcut, wait_until):
    controller.connect_device(DeviceSettings(board.port, "text", 115200, 360))
    wait_until(lambda: controller.current.status.recording_id)
    return controller.current.status.recording_id


def test_serial_ecg_is_monitored_recorded_reopened_and_exported(
    controller,
    qtbot,
    context,
    window,
    view,
    patients,
    board,
    sent_samples,
    press_shortcut,
    wait_until,
    wait_for_tasks,
    tmp_path,
    monkeypatch,
):
    def connect_device(dialog):
        qtbot.keyClicks(dialog.port, board.port)
        qtbot.keyClick(dialog.port, Qt.Key.Key_Return)
        wait_until(lambda: dialog.sweep.head_s > 1 and "Text lines" in dialog.state.text())
        assert "360 Hz" in dialog.state.text()
        qtbot.keyClick(dialog.port, Qt.Key.Key_Return)

    def admit_patient(dialog):
        qtbot.keyClicks(dialog.picker.search, "EX-2")
        qtbot.keyClick(dialog.picker.search, Qt.Key.Key_Return)

    press_shortcut("Ctrl+D", connect_device)
    wait_until(lambda: view.trace.sweep.head_s > 8 and controller.current.status.vitals.heart_rate_bpm)
    # By the record's own annotations, the rate in its first 90 s runs from 92 to 133.
    assert 87 < controller.current.status.vitals.heart_rate_bpm < 138
    assert DeviceSettings.load_last(context).found_kind == "text"
    press_shortcut("Ctrl+N", admit_patient, lambda dialog: dialog.same_person_button.click())
    wait_until(lambda: controller.current.status.recording_id and window.alarm_bar.recording.isVisible())
    press_shortcut("Ctrl+Shift+D", accept_confirmation)
    wait_until(
        lambda: (
            context.store.recordings.get_info(controller.current.status.recording_id).state == RecordingState.COMPLETE
        )
    )
    (stored,) = context.store.recordings.list_recordings(patients[1].id)
    assert stored.duration_s > 8

    press_shortcut("Ctrl+Shift+R")
    wait_for_tasks()
    assert len(window.get_workspace("review").editor.controller.snapshot.reading.beats) > stored.duration_s

    path = tmp_path / "exported.csv"
    monkeypatch.setattr(QFileDialog, "getSaveFileName", lambda *_, **__: (str(path), ""))
    dialog = ExportDialog(context, stored.id, window)
    dialog.format.setCurrentIndex(dialog.format.findData("csv"))
    dialog.ok.click()
    wait_for_tasks()
    exported = formats.read(path).lead()
    samples = exported.between(0, exported.duration_s)
    assert exported.duration_s == pytest.approx(stored.duration_s, abs=0.01)
    assert np.isfinite(samples).mean() > 0.9
    fakes.find_offset(sent_samples, samples)


def test_typing_port_name_does_not_open_port(qtbot, view, board, press_shortcut, wait_until):
    def fill_port_and_wait(dialog):
        qtbot.keyClicks(dialog.port, board.port)
        wait_until(lambda: "Press Enter" in dialog.state.text())
        assert dialog.sweep.head_s == 0
        dialog.reject()

    press_shortcut("Ctrl+D", fill_port_and_wait)
    assert board.commands == b""


def test_device_of_another_bed_is_refused(qtbot, controller, recording, board, press_shortcut, wait_until):
    def fill_port(dialog):
        assert dialog.port.text() == ""
        qtbot.keyClicks(dialog.port, board.port)
        wait_until(lambda: "in use in Bed 1" in dialog.state.text())
        assert not dialog.ok.isEnabled()
        dialog.reject()

    controller.show_bed(controller.station.add_bed())
    press_shortcut("Ctrl+D", fill_port)


def test_missing_port_shows_error_in_trace_area(controller, view, tmp_path, wait_until):
    controller.connect_device(DeviceSettings(str(tmp_path / "absent")))
    wait_until(lambda: "absent" in view.trace.empty.hint.text())
    assert view.trace.empty.isVisible()


def test_blocked_gui_thread_loses_no_samples(controller, context, window, recording, sent_samples):
    before_s = controller.current.signal_buffer.end_s
    stalled_until_s = time.monotonic() + 2
    while time.monotonic() < stalled_until_s:
        sum(range(10_000))
    fakes.wait_until(lambda: context.store.recordings.open_recording(recording).lead().duration_s > before_s + 2)
    window.stop_background_work()
    lead = context.store.recordings.open_recording(recording).lead()
    samples = lead.between(0, lead.duration_s)
    assert np.isfinite(samples).all()
    fakes.find_offset(sent_samples, samples)


def test_closing_during_recording_asks_confirmation_and_keeps_all_samples(
    controller, context, window, recording, press_shortcut
):
    press_shortcut("Ctrl+Q", lambda box: box.reject())
    assert window.isVisible()
    assert controller.bed.get_status().recording
    signal_buffer = controller.current.signal_buffer
    press_shortcut("Ctrl+Q", lambda box: next(button for button in box.buttons() if button.text() == "Close").click())
    assert not window.isVisible()
    stored = context.store.recordings.get_info(recording)
    assert (stored.state, stored.duration_s) == (RecordingState.COMPLETE, pytest.approx(signal_buffer.end_s))


@pytest.mark.parametrize(("answer", "is_same_patient"), [("same_person_button", True), ("other_person_button", False)])
def test_connecting_another_device_asks_whose_signal_it_is(
    context, controller, recording, patients, press_shortcut, wait_until, monkeypatch, tmp_path, answer, is_same_patient
):
    controller.admit_patient(patients[0].id)
    (tmp_path / "other").mkdir()
    with fakes.FakeBoard(tmp_path / "other", fakes.encode_text, [512] * 30_000, 360) as board:
        device = DeviceSettings(board.port, "text", 115200, 360)
        monkeypatch.setattr(ConnectDialog, "get_device_settings", lambda _: device)
        press_shortcut("Ctrl+D", lambda dialog: dialog.done(1), lambda dialog: getattr(dialog, answer).click())
        wait_until(lambda: "other" in getattr(controller.current.status.stream_info, "name", ""))
        wait_until(lambda: controller.current.status.recording_id)
    info = context.store.recordings.get_info(controller.current.status.recording_id)
    assert (info.patient_id == patients[0].id) == is_same_patient


def test_first_start_after_upgrade_connects_last_device(context, window, controller, board, wait_until):
    DeviceSettings(board.port, "text", 115200, 360).save_as_last(context)
    context.settings.monitor_source.set("device")
    window.start()
    wait_until(lambda: controller.current.status.recording)
