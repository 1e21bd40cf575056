import threading
from collections import Counter

import pytest
from PySide6.QtCore import QMimeData, QPointF, Qt, QTimer, QUrl
from PySide6.QtGui import QAction, QDropEvent
from PySide6.QtWidgets import QLabel, QMessageBox, QTreeWidget

from ecgwin import formats
from ecgwin.core.recording import Lead, Recording
from ecgwin.ui import theme
from ecgwin.ui.context import AppContext
from ecgwin.ui.exception_handler import ExceptionHandler
from ecgwin.ui.shortcuts import ShortcutsDialog
from ecgwin.ui.window import WORKSPACES


def test_window_first_start_shows_moving_simulated_trace(window, wait_until):
    window.start()
    wait_until(lambda: window.get_workspace("monitor").bed_view.trace.sweep.head_s > 0.3)
    assert window.alarm_bar.name.text() == "SIMULATED"
    assert any("not a certified medical device" in label.text() for label in window.statusBar().findChildren(QLabel))


@pytest.mark.parametrize(("number", "name"), list(enumerate(WORKSPACES, 1)))
def test_workspace_opens_by_shortcut_fits_small_screen_and_has_no_key_conflicts(
    window, press_shortcut, wait_for_tasks, number, name
):
    press_shortcut(f"Ctrl+{number}")
    wait_for_tasks()
    workspace, minimum_size = window.get_workspace(name), window.minimumSizeHint()
    assert workspace.isVisible()
    assert minimum_size.width() <= 1366
    assert minimum_size.height() <= 700
    workspace_keys = {key.toString() for action in workspace.findChildren(QAction) for key in action.shortcuts()}
    uses = Counter([*workspace_keys, *(action.shortcut().toString() for action in window.actions())])
    assert [key for key, count in uses.items() if count > 1] == []


def test_shortcuts_dialog_lists_workspace_and_window_shortcuts(window, press_shortcut):
    press_shortcut("Ctrl+1")
    press_shortcut("F1")
    tables = window.findChild(ShortcutsDialog).findChildren(QTreeWidget)
    rows = [table.topLevelItem(index) for table in tables for index in range(table.topLevelItemCount())]
    assert {("Record", "Ctrl+R"), ("Acknowledge", "F8")} <= {(row.text(0), row.text(1)) for row in rows}


def test_theme_operator_and_screen_scale_persist(context, window, press_shortcut):
    def fill_form(dialog):
        dialog.name.setText("Example, operator")
        dialog.scale.setValue(450)
        dialog.accept()

    press_shortcut("Ctrl+1")
    press_shortcut("Ctrl+Shift+L")
    press_shortcut("Ctrl+,", fill_form)
    assert window.get_workspace("monitor").bed_view.trace.controls.view.px_per_mm == 4.5
    window.stop_background_work()
    context.store.operator = "somebody else"
    reloaded_context = AppContext(context.store)
    assert (theme.get_current(), reloaded_context.operator, reloaded_context.px_per_mm) == (
        theme.LIGHT,
        "Example, operator",
        4.5,
    )


def test_dropping_files_requests_import_of_local_paths(context, window, real_ecg, tmp_path, wait_for_tasks):
    path, requested_paths = tmp_path / "strip.edf", []
    formats.write(path, Recording((Lead("II", 360, real_ecg.between(0, 5)),)), "edf")
    context.import_requested.connect(requested_paths.append)
    mime_data = QMimeData()
    mime_data.setUrls([QUrl.fromLocalFile(path), QUrl("mailto:nobody")])
    drop = QDropEvent(
        QPointF(), Qt.DropAction.CopyAction, mime_data, Qt.MouseButton.NoButton, Qt.KeyboardModifier.NoModifier
    )
    window.dropEvent(drop)
    wait_for_tasks()
    assert requested_paths == [[path]]


def test_cancel_shortcut_cancels_running_task(context, window, press_shortcut, wait_for_tasks):
    def run_until_cancelled(progress):
        while not threading.Event().wait(0.005):
            progress(0.5)

    task = context.tasks.start("Working", run_until_cancelled)
    press_shortcut("Ctrl+.")
    wait_for_tasks()
    assert task.cancelled


def test_repeated_unhandled_exception_shows_one_dialog_and_recording_continues(context, window, wait_until):
    window.start()
    controller = window.station_controller
    wait_until(lambda: controller.current.signal_buffer)
    controller.bed.patient_monitor.start_recording()
    with ExceptionHandler(window).install_hooks():
        for _ in range(3):
            QTimer.singleShot(0, lambda: 1 / 0)
        (thread := threading.Thread(target=lambda: 1 / 0)).start()
        thread.join()
        wait_until(lambda: window.findChildren(QMessageBox) and controller.current.status.recording_id)
    failed_at_s = controller.current.signal_buffer.end_s
    wait_until(
        lambda: (
            context.store.recordings.open_recording(controller.current.status.recording_id).lead().duration_s
            > failed_at_s
        )
    )
    (box,) = window.findChildren(QMessageBox)
    assert "ZeroDivisionError" in box.detailedText()
    assert not box.isModal()
