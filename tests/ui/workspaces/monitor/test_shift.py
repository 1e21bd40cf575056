"""A shift on eight beds, each with a real ECG on a pseudo-terminal. Screenshots go to the test's directory."""

import subprocess
import sys
import time
from contextlib import ExitStack

import pytest
from PySide6.QtCore import QSize, Qt

from ecgwin.analysis.alarms.limits import AlarmLimits
from ecgwin.devices.simulator import simulate_lead
from ecgwin.monitoring.status import ConnectionState
from ecgwin.storage.patients import Patient
from ecgwin.storage.recording_info import RecordingState
from ecgwin.ui.pdf.preview_dialog import PreviewDialog
from ecgwin.ui.window import MainWindow
from ecgwin.ui.workspaces.monitor.device_settings import DeviceSettings
from tests.devices import fakes
from tests.ui.workspaces.monitor.conftest import make_patient_answer, read_pdf_texts

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs pseudo-terminals")

BED_COUNT = 8
OWN_LIMITS = AlarmLimits(brady_bpm=45, tachy_bpm=135)
STATION_SCRIPT = """
from ecgwin.monitoring.analysis_host import ProcessAnalysisHost
from ecgwin.storage.store import Store
from ecgwin.ui.app import create_application
from ecgwin.ui.context import AppContext
from ecgwin.ui.window import MainWindow
app = create_application()
window = MainWindow(AppContext(Store()), analysis_host=ProcessAnalysisHost())
window.start()
app.exec()
"""


@pytest.fixture
def bed_signals(real_ecg):
    """Ten minutes for each bed, in mV at 360 Hz."""
    return [real_ecg.samples.take(range(start, start + 216_000), mode="wrap") for start in range(0, 96_000, 12_000)]


@pytest.fixture
def event_signals():
    return {"vt": simulate_lead("vt", 12).samples, "block": simulate_lead("av_block_3", 50).samples}


@pytest.fixture
def boards(tmp_path, bed_signals):
    with ExitStack() as stack:
        boards = []
        for index, signal in enumerate(bed_signals):
            (directory := tmp_path / f"board{index}").mkdir()
            counts = fakes.to_adc_counts(signal)
            boards.append(stack.enter_context(fakes.FakeBoard(directory, fakes.encode_sketch, counts, 360)))
            boards[-1].counts = counts
        yield boards


def inject_signal(board, samples):
    counts = fakes.to_adc_counts(samples)
    board.counts[board.sent + 100 :][: len(counts)] = counts


def get_banner_text(window):
    return " | ".join(text for text, _, _ in window.alarm_bar.banner.alarms)


@pytest.mark.timeout(600)
def test_eight_beds_go_through_admission_alarms_unplug_transfer_crash_and_handover(
    qtbot, context, window, workspace, view, controller, boards, event_signals, press_shortcut, wait_until, tmp_path
):
    def save_screenshot(name):
        qtbot.wait(150)
        window.grab().save(str(tmp_path / f"{name}.png"))

    def open_bed(index):
        controller.show_bed(None)
        qtbot.mouseClick(workspace.overview.buttons[index], Qt.MouseButton.LeftButton)

    store, size = context.store, window.screen().size().expandedTo(QSize(1366, 768))
    window.resize(size)
    patients = [store.patients.add_patient(Patient(f"EX-{index}", f"Example {index}")) for index in range(BED_COUNT)]

    # Admission: the first patient after their device was connected, and the others before.
    for index, board in enumerate(boards):
        if index:
            press_shortcut("Ctrl+Shift+B", lambda dialog: dialog.accept())
            press_shortcut("Ctrl+N", make_patient_answer(f"EX-{index}"))
        controller.connect_device(DeviceSettings(board.port, "text", 115200, 360))
    open_bed(0)
    wait_until(lambda: all(state.status.vitals.heart_rate_bpm for state in controller.states))
    save_screenshot("1-unidentified")
    press_shortcut("Ctrl+N", make_patient_answer("EX-0"), lambda dialog: dialog.same_person_button.click())
    controller.bed.set_limits(OWN_LIMITS)
    assert [state.patient for state in controller.states] == patients

    # VT, heart block and an unplugged device each alarm under the name of their own bed.
    press_shortcut("Ctrl+B")
    inject_signal(boards[1], event_signals["vt"])
    inject_signal(boards[2], event_signals["block"])
    boards[3].disconnect_port()
    wait_until(lambda: "!!!  Bed 2: Ventricular tachycardia" in get_banner_text(window))
    assert controller.station.get_audible_priority() == "high"
    wait_until(lambda: "Bed 4: No data" in get_banner_text(window))
    assert "reconnecting" in workspace.overview.buttons[3].trace.message
    save_screenshot("2-alarms")
    boards[3].connect_port()
    wait_until(lambda: "!!!  Bed 3: Complete heart block" in get_banner_text(window))
    open_bed(2)
    save_screenshot("3-block")
    open_bed(1)
    controller.bed.add_marker("Amiodarone 150 mg")
    press_shortcut("F8")
    assert ("Bed 3" in get_banner_text(window), controller.current.needs_acknowledgment) == (True, False)
    wait_until(lambda: controller.states[3].status.vitals.heart_rate_bpm)

    # A transfer with the device continues the same recording.
    press_shortcut("Ctrl+Shift+B", lambda dialog: dialog.accept())
    open_bed(1)
    recording_id = controller.current.status.recording_id
    press_shortcut("Ctrl+T", lambda dialog: dialog.ok.click())
    assert (controller.bed.name, controller.current.patient) == ("Bed 9", patients[1])
    assert (controller.current.status.recording_id, controller.states[1].is_empty) == (recording_id, True)
    save_screenshot("4-transferred")
    window.stop_background_work()
    window.hide()

    # A crash: another process takes over the beds, and is killed.
    with subprocess.Popen([sys.executable, "-c", STATION_SCRIPT]) as process:
        try:
            while sum(info.duration_s > 1 for info in store.recordings.list_in_progress()) < BED_COUNT:
                assert process.poll() is None
                time.sleep(0.5)
        finally:
            process.kill()
    # A pseudo-terminal keeps a dead process's exclusive mode for as long as its board holds it open.
    for board in boards:
        board.disconnect_port()
        board.connect_port()
    interrupted = [info for info in store.recordings.list_recordings() if info.state == RecordingState.INTERRUPTED]
    assert len(interrupted) == BED_COUNT
    assert not {info.patient_id for info in interrupted} & {patient.id for patient in patients}

    window = MainWindow(context)
    qtbot.addWidget(window, before_close_func=MainWindow.stop_background_work)
    window.start()
    window.resize(size)
    controller, workspace = window.station_controller, window.get_workspace("monitor")
    occupied = [state for state in controller.states if not state.is_empty]
    wait_until(lambda: all(state.status.connection_state == ConnectionState.LIVE for state in occupied))
    assert [state.unconfirmed_patient for state in occupied] == [patients[0], *patients[2:], patients[1]]
    assert occupied[0].status.limits == OWN_LIMITS
    wait_until(lambda: all(state.status.recording_id for state in occupied))
    assert [len(store.recordings.list_recordings(patient.id)) for patient in patients] == [1] * BED_COUNT
    save_screenshot("5-restarted")
    for state in occupied:
        controller.show_bed(state.bed)
        if state is occupied[-1]:
            save_screenshot("6-confirm")
        workspace.bed_view.guidance.buttons[workspace.bed_view.patients.confirm].click()
    wait_until(lambda: all(len(store.recordings.list_recordings(patient.id)) == 2 for patient in patients))
    wait_until(lambda: all(state.bed.stay.jobs.is_empty for state in occupied))

    # The handover has one page for each patient, with what happened before the crash.
    workspace.unit.handover.trigger()
    dialog = workspace.findChild(PreviewDialog)
    wait_until(lambda: dialog.preview.pdf)
    (tmp_path / "handover.pdf").write_bytes(dialog.preview.pdf)
    pages = read_pdf_texts(dialog.preview.pdf)
    dialog.close()
    assert len(pages) == BED_COUNT
    assert all(text in pages[-1] for text in ("Example 1", "BED 9", "Ventricular tachycardia", "Amiodarone 150 mg"))
    assert all(text in pages[1] for text in ("Example 2", "Complete heart block"))
    assert "Amiodarone" not in pages[0]
