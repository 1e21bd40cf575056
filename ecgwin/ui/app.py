"""Application startup and the Qt event loop."""

import gc
import signal
import sys
from contextlib import closing

from PySide6.QtCore import QEvent, QTimer
from PySide6.QtGui import QIcon
from PySide6.QtWidgets import QApplication
from threadpoolctl import threadpool_limits

from ecgwin.monitoring.analysis_host import ProcessAnalysisHost
from ecgwin.monitoring.audio_output import AudioOutput
from ecgwin.storage.locks import FileLock
from ecgwin.storage.paths import DataPaths, get_data_directory
from ecgwin.ui.context import AppContext, apply_saved_theme
from ecgwin.ui.exception_handler import ExceptionHandler
from ecgwin.ui.settings import Settings
from ecgwin.ui.style import ICON
from ecgwin.ui.widgets.dialogs import show_information
from ecgwin.ui.window import MainWindow
from ecgwin.ui.workspaces.patients.unlock import open_store

ALREADY_OPEN_MESSAGE = "ECGWin is already open. Use that window: its monitoring and recording go on undisturbed."
# With Python's default of 5 ms, a busy thread makes the sweep drop frames.
_THREAD_SWITCH_INTERVAL_S = 0.001
_GC_INTERVAL_MS = 500


def create_application() -> QApplication:
    app = QApplication.instance() or QApplication(sys.argv[:1])
    assert isinstance(app, QApplication)
    app.setApplicationName("ECGWin")
    app.setDesktopFileName("ecgwin")
    app.setWindowIcon(QIcon(str(ICON)))
    sys.setswitchinterval(_THREAD_SWITCH_INTERVAL_S)
    # Idle BLAS threads spin, which takes cores from the GUI thread and from the tasks' own threads.
    threadpool_limits(1, "blas")
    return app


def run() -> int:
    app, directory = create_application(), get_data_directory()
    apply_saved_theme(Settings(directory))
    with closing(FileLock(DataPaths(directory).locks / "window")) as instance_lock:
        if not instance_lock.acquire_exclusive():
            show_information(None, ALREADY_OPEN_MESSAGE)
            return 1
        store = open_store()
        if store is None:
            return 1
        with store:
            return _show_until_closed(app, MainWindow(AppContext(store), AudioOutput(), ProcessAnalysisHost()))


def _show_until_closed(app: QApplication, window: MainWindow) -> int:
    for signal_number in (signal.SIGINT, signal.SIGTERM):
        # Queued, because `exit` has no effect before the event loop runs.
        signal.signal(signal_number, lambda *_: QTimer.singleShot(0, app.exit))
    try:
        with ExceptionHandler(window).install_hooks():
            window.start()
            collect_garbage_on_this_thread(window)
            return app.exec()
    finally:
        window.stop_background_work()
        # At interpreter exit, widgets would be destroyed in arbitrary order, after the store they use.
        window.deleteLater()
        app.sendPostedEvents(None, QEvent.Type.DeferredDelete)


def collect_garbage_on_this_thread(window: MainWindow) -> None:
    """Run the garbage collector only on the GUI thread: Qt crashes if another thread frees its objects."""

    def collect_garbage() -> None:
        counts, thresholds = gc.get_count(), gc.get_threshold()
        gc.collect(max((generation for generation in (1, 2) if counts[generation] > thresholds[generation]), default=0))

    gc.disable()
    # Objects loaded so far are permanent, and scanning them would drop frames.
    gc.freeze()
    timer = QTimer(window, interval=_GC_INTERVAL_MS)
    timer.timeout.connect(collect_garbage)
    timer.start()
