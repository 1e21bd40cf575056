import re

import numpy as np
import pytest
from PySide6.QtCore import Qt
from PySide6.QtGui import QColor

from ecgwin.core.formatting import ALARM_NAMES
from ecgwin.core.labels import AlarmKind, Priority
from ecgwin.core.results import Alarm
from ecgwin.monitoring.alarm_manager import DisplayedAlarm
from ecgwin.monitoring.audio_output import AudioOutput
from ecgwin.ui.pdf.preview_dialog import PreviewDialog
from ecgwin.ui.theme import ALARM_FILL_COLORS
from ecgwin.ui.widgets.dialogs import FormDialog
from ecgwin.ui.widgets.record_text import format_findings
from ecgwin.ui.window import MainWindow
from ecgwin.ui.workspaces.monitor.alarm_banner import is_flash_on
from ecgwin.ui.workspaces.monitor.device_settings import DeviceSettings
from tests.devices.fakes import FakeBoard, encode_text
from tests.ui.workspaces.monitor.conftest import read_pdf_texts

VT = "Ventricular tachycardia"


def get_banner_texts(window):
    return [text for text, _, _ in window.alarm_bar.banner.alarms]


@pytest.fixture
def after_vt(window, feed_signal, wait_until):
    feed_signal("sinus", 15)
    feed_signal("vt", 5)
    feed_signal("sinus", 15)
    wait_until(lambda: f"!!!  {VT} (earlier)" in get_banner_texts(window))


@pytest.mark.parametrize(("kind", "lowest_hz", "highest_hz"), [("vt", 1.4, 2.8), ("pause", 0.4, 0.8), ("noise", 0, 0)])
def test_alarm_flash_rate_matches_priority(kind, lowest_hz, highest_hz):
    alarm = DisplayedAlarm(Alarm(AlarmKind(kind), AlarmKind(kind).priority, 0))
    flash_on = np.array([is_flash_on(alarm, time_s) for time_s in np.arange(0, 20, 0.05)], int)
    assert lowest_hz <= np.count_nonzero(np.diff(flash_on) == -1) / 20 <= highest_hz
    assert flash_on.mean() >= 0.45


def test_high_alarm_shows_red_in_other_workspace_until_acknowledged(after_vt, window, press_shortcut, wait_until):
    press_shortcut("Ctrl+2")
    banner = window.alarm_bar.banner
    assert banner.isVisible()
    wait_until(lambda: banner.grab().toImage().pixelColor(12, 4) == QColor(ALARM_FILL_COLORS[Priority.HIGH]))
    press_shortcut("F8")
    wait_until(lambda: not any(VT in text for text in get_banner_texts(window)))


def test_acknowledge_shortcut_works_inside_modal_dialog(after_vt, qtbot, window, press_shortcut, wait_until):
    def acknowledge_alarm(dialog):
        wait_until(dialog.isActiveWindow)
        qtbot.keyClick(dialog, Qt.Key.Key_F8)
        wait_until(lambda: not any(VT in text for text in get_banner_texts(window)))
        dialog.reject()

    press_shortcut("Ctrl+L", acknowledge_alarm)


def test_dialog_opens_below_alarm_banner(window, view, wait_until):
    window.setGeometry(0, 0, 1366, 768)
    dialog, banner = FormDialog(view, "Example"), window.alarm_bar.banner
    dialog.setGeometry(300, 20, 400, 300)
    dialog.show_modeless()
    wait_until(lambda: dialog.y() >= banner.mapToGlobal(banner.rect().bottomLeft()).y())
    dialog.close()


def test_audio_pause_shows_countdown_and_keeps_alarm_visible(after_vt, window, press_shortcut):
    press_shortcut("F9")
    assert window.alarm_bar.pause.iconText()[:9] in ("Paused 2:", "Paused 1:")
    assert any(VT in text for text in get_banner_texts(window))
    press_shortcut("F9")
    assert window.alarm_bar.pause.iconText() == "Pause audio"


def list_logged_names(view):
    return [ALARM_NAMES[entry.alarm.kind] for entry in view.alarms.model.entries]


def click_alarm(qtbot, view, name):
    table, index = view.alarms.table, view.alarms.model.index(list_logged_names(view).index(name), 2)
    table.scrollTo(index)
    qtbot.mouseClick(table.viewport(), Qt.MouseButton.LeftButton, pos=table.visualRect(index).center())
    return index


def test_clicking_alarm_opens_strip_that_prints_with_title_measurements_calipers_and_comment(
    after_vt, qtbot, controller, view, press_shortcut, wait_until
):
    controller.bed.add_marker("Palpitations", 14)
    index, frozen = click_alarm(qtbot, view, VT), view.trace.frozen_panel.view
    assert re.fullmatch(r"[\d.]+ s, 1\d\d /min", index.siblingAtColumn(3).data())
    assert frozen.isVisible()
    assert frozen.trace_paper.start_s < 15 < 19 < frozen.end_s
    frozen.calipers_s = 13, 13.5
    press_shortcut("Ctrl+P")
    dialog = view.findChild(PreviewDialog)
    dialog.control.setText("Patient awake")
    wait_until(dialog.preview.print_action.isEnabled)
    (text,) = read_pdf_texts(dialog.preview.pdf)
    assert not dialog.isModal()
    dialog.close()
    for expected in f"Alarm: {VT}", "mean rate", "500 ms", "Palpitations", "Comment: Patient awake":
        assert expected in text
    (vt_line,) = re.findall(rf"{VT}\W+mean rate 1\d\d /min.*", text)
    assert "PR" not in vt_line


def test_alarm_is_filtered_annotated_and_marked_false(after_vt, qtbot, view, feed_signal, press_shortcut, wait_until):
    def mark_false(dialog):
        dialog.note.setText("Tooth brushing")
        dialog.is_false.setChecked(True)
        dialog.ok.click()

    feed_signal(np.full(5 * 360, np.nan, np.float32))
    wait_until(lambda: "No data from the device" in list_logged_names(view))
    click_alarm(qtbot, view, VT)
    wait_until(view.alarms.annotate.isEnabled)
    press_shortcut("N", mark_false)
    view.alarms.set_filter("Marked false")
    wait_until(lambda: [entry.note for entry in view.alarms.model.entries] == ["Tooth brushing"])
    view.alarms.set_filter("Technical")
    wait_until(lambda: list_logged_names(view) == ["No data from the device"])


def test_readmitted_patient_lists_stored_alarms_with_strips(
    after_vt, controller, view, patients, press_shortcut, wait_until, context
):
    press_shortcut("Ctrl+R")
    controller.admit_patient(patients[0].id, same_person=True)
    controller.admit_patient(patients[1].id)
    assert list_logged_names(view) == []
    wait_until(
        lambda: [info.state for info in context.store.recordings.list_recordings(patients[0].id)] == ["complete"]
    )
    controller.admit_patient(patients[0].id)
    wait_until(lambda: VT in list_logged_names(view))
    press_shortcut("A")
    strip = view.trace.frozen_panel.view.strip
    assert (strip.lead.duration_s, len(strip.get_beats(0, 15))) == (35, pytest.approx(18, abs=1))


def test_simulated_bed_is_hidden_and_silent_outside_monitor(window, controller, view, press_shortcut, wait_until):
    controller.start_simulator("lead_off")
    wait_until(controller.station.get_audible_priority)
    press_shortcut("Ctrl+2")
    assert (window.alarm_bar.isVisible(), controller.station.get_audible_priority()) == (False, None)


def test_missing_samples_show_no_data_alarm_and_no_heart_rate(window, view, feed_signal, wait_until):
    feed_signal("sinus", 12)
    wait_until(lambda: window.alarm_bar.rate.text()[-1].isdigit())
    feed_signal(np.full(8 * 360, np.nan, np.float32))
    wait_until(lambda: "!  No data from the device" in get_banner_texts(window))
    wait_until(lambda: window.alarm_bar.rate.text() == "♥ – –")
    assert view.trace.sweep.message == "No data from the device"


def test_missing_audio_device_shows_fault_in_alarm_bar(qtbot, context, wait_until):
    window = MainWindow(context, AudioOutput("no such device"))
    qtbot.addWidget(window)
    window.show_workspace("monitor")
    window.show()
    wait_until(window.alarm_bar.faults.isVisible)
    assert "Alarms cannot be heard" in window.alarm_bar.faults.text()


def test_sleep_inhibitor_failure_is_shown_in_alarm_bar(controller, window, view, wait_until, monkeypatch, tmp_path):
    monkeypatch.setenv("WAKEPY_FORCE_FAILURE", "1")
    with FakeBoard(tmp_path, encode_text, [512] * 9000, 360) as board:
        controller.connect_device(DeviceSettings(board.port, "text", rate_hz=360))
        wait_until(lambda: "Sleep could not be prevented" in window.alarm_bar.faults.text())
        assert window.alarm_bar.faults.isVisible()


def test_false_alarm_shows_in_train_and_opens_in_review(after_vt, context, controller, view, window, wait_until):
    controller.bed.patient_monitor.start_recording()
    entry = next(entry for entry in view.alarms.model.entries if entry.alarm.kind == AlarmKind.VT)
    controller.bed.stay.annotate_alarm(entry, "", is_false=True)
    wait_until(context.store.alarms.list_false_alarms)
    window.show_workspace("train")
    button, requests = window.get_workspace("train").false_alarms, []
    context.recording_requested.connect(lambda *arguments: requests.append(arguments))
    assert (button.isVisible(), button.text()) == (True, "1 false alarm to learn from")
    button.menu().aboutToShow.emit()
    button.menu().actions()[0].trigger()
    wait_until(lambda: controller.current.status.recording_id)
    assert requests == [(controller.current.status.recording_id, entry.alarm.start_s)]


def test_running_recording_lists_its_alarms_and_findings(after_vt, context, controller, wait_until):
    def get_findings_text():
        return "".join(map(format_findings, context.store.recordings.list_recordings()))

    controller.bed.patient_monitor.start_recording()
    wait_until(lambda: get_findings_text().startswith(f"Recording now: {VT} alarm") and "Sinus" in get_findings_text())
