import os
import signal
import subprocess
import sys

import pytest
from PySide6.QtCore import QTimer
from PySide6.QtWidgets import QApplication

from ecgwin.storage.locks import FileLock
from ecgwin.storage.paths import DataPaths
from ecgwin.ui import app
from tests.devices.fakes import wait_until

RUN_WITH_START_HOOK = """
import pathlib, runpy, signal
from ecgwin.ui.window import MainWindow
start = MainWindow.start
MainWindow.start = lambda window: (start(window), {hook})
runpy.run_module("ecgwin", run_name="__main__")
"""


def start_app_process(hook):
    """Start the application, which evaluates the expression `hook` after it has shown its window."""
    code = RUN_WITH_START_HOOK.format(hook=hook)
    return subprocess.Popen([sys.executable, "-c", code], env=os.environ | {"QT_QPA_PLATFORM": "offscreen"})


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
def test_app_rejects_second_instance_and_exits_on_sigterm(qapp, home, tmp_path):
    started_path = tmp_path / "started"
    first_process = start_app_process(f"pathlib.Path({str(started_path)!r}).touch()")
    try:
        wait_until(started_path.exists)
        messages = []

        def close_dialog():
            (box,) = [widget for widget in QApplication.topLevelWidgets() if widget.isModal() and widget.isVisible()]
            messages.append(box.text())
            box.accept()

        QTimer.singleShot(0, close_dialog)
        assert app.run() == 1
        assert messages == [app.ALREADY_OPEN_MESSAGE]
        assert first_process.poll() is None
        first_process.send_signal(signal.SIGTERM)
        assert first_process.wait(60) == 0
    finally:
        first_process.kill()
        first_process.wait()
    assert FileLock(DataPaths(home).locks / "window").acquire_exclusive()


def test_app_exits_on_sigterm_received_before_event_loop_runs(home):
    with start_app_process("signal.raise_signal(signal.SIGTERM)") as process:
        try:
            assert process.wait(60) == 0
        finally:
            process.kill()
