"""Window startup time and sweep frame times. Requires a real or virtual display."""

import gc
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from PySide6.QtCore import QAbstractEventDispatcher, QEvent, QEventLoop, QObject, QTimer

from benchmarks.inputs import make_varied_lead
from benchmarks.timing import BenchmarkResult, measure_best_time
from ecgwin.devices.replay import ReplaySource
from ecgwin.storage.store import Store
from ecgwin.ui.app import create_application
from ecgwin.ui.context import AppContext
from ecgwin.ui.window import DEFAULT_SIZE, WORKSPACES, MainWindow

MEASUREMENT_S = 8
BARE_IMPORT_CODE = "import os, PySide6.QtWidgets, numpy; os._exit(0)"
# The real command, ended at the moment when it first draws the trace.
FIRST_TRACE_CODE = """
import os
from ecgwin.cli.main import main
from ecgwin.ui.widgets.paper import Paper
Paper.draw_trace = lambda *_: os._exit(0)
raise SystemExit(main([]) or 1)
"""


def run_benchmarks(directory: Path) -> Iterator[BenchmarkResult]:
    yield measure_startup(directory)
    with open_window(directory / "sweep", "monitor") as window:
        yield from measure_frames(window)
        for name in list(WORKSPACES)[1:]:
            started = time.perf_counter()
            window.show_workspace(name)
            window.repaint()
            yield BenchmarkResult(
                f"first visit to {name.title()}", "window", "no records", time.perf_counter() - started
            )


@contextmanager
def open_window(home: Path, workspace: str) -> Iterator[MainWindow]:
    create_application()
    with Store(home) as store:
        window = MainWindow(AppContext(store))
        window.resize(DEFAULT_SIZE)
        window.show_workspace(workspace)
        window.show()
        try:
            yield window
        finally:
            window.stop_background_work()
            window.hide()


def measure_window_command(
    window: MainWindow, feature: str, size: str, command: Callable[[], object]
) -> Iterator[BenchmarkResult]:
    """Yield the time until `command` and all its tasks finish, and the event loop's longest stall meanwhile."""
    loop, timer, ticks = QEventLoop(), QTimer(interval=5), [time.perf_counter()]
    timer.timeout.connect(lambda: (ticks.append(time.perf_counter()), window.context.tasks.running or loop.quit()))
    command()
    timer.start()
    loop.exec()
    timer.stop()
    window.repaint()
    ticks.append(time.perf_counter())
    yield BenchmarkResult(feature, "window", size, ticks[-1] - ticks[0])
    yield BenchmarkResult(f"{feature}, longest stall", "window", size, 1000 * np.diff(ticks).max(), "ms", "< 100")


def measure_startup(directory: Path) -> BenchmarkResult:
    def run_code(code: str) -> None:
        first_run = {"ECGWIN_HOME": tempfile.mkdtemp(dir=directory)}
        subprocess.run([sys.executable, "-c", code], env=os.environ | first_run, check=True, timeout=120)

    own_s, bare_s = (
        measure_best_time(3, lambda code=code: run_code(code)) for code in (FIRST_TRACE_CODE, BARE_IMPORT_CODE)
    )
    peer = "import of PySide6 and NumPy"
    return BenchmarkResult(
        "start, until the trace is drawn", "window", "first run", own_s, "s", "< 3 x peer", peer, bare_s
    )


class FrameTimer(QObject):
    """Times each frame: all the work of the event loop from the end of one sweep paint to the end of the next."""

    def __init__(self) -> None:
        super().__init__()
        self.wall_ms: list[float] = []
        self.cpu_ms: list[float] = []
        self._started: tuple[float, float] | None = None
        self._painted, self._wall_s, self._cpu_s = False, 0.0, 0.0
        dispatcher = QAbstractEventDispatcher.instance()
        dispatcher.awake.connect(self._on_awake)
        dispatcher.aboutToBlock.connect(self._on_block)

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        self._on_awake()
        self._painted |= event.type() == QEvent.Type.Paint
        return False

    def _on_awake(self) -> None:
        self._started = self._started or (time.perf_counter(), time.thread_time())

    def _on_block(self) -> None:
        if self._started:
            self._wall_s += time.perf_counter() - self._started[0]
            self._cpu_s += time.thread_time() - self._started[1]
        if self._painted:
            self.wall_ms.append(1000 * self._wall_s)
            self.cpu_ms.append(1000 * self._cpu_s)
            self._wall_s = self._cpu_s = 0.0
        self._started, self._painted = None, False


def measure_frames(window: MainWindow) -> Iterator[BenchmarkResult]:
    controller = window.station_controller
    controller.start_replay(ReplaySource(make_varied_lead(300), "varied"))
    while controller.current.status.vitals.heart_rate_bpm is None:
        run_event_loop(0.2)
    controller.bed.patient_monitor.start_recording()
    gc.freeze()
    size, sweep = (
        f"{window.width()} x {window.height()}, recording",
        window.get_workspace("monitor").bed_view.trace.sweep,
    )
    yield from measure_paint_times(window, [sweep], size, MEASUREMENT_S)
    gc.unfreeze()


def measure_paint_times(
    window: MainWindow, traces: list[QObject], size: str, seconds: float
) -> Iterator[BenchmarkResult]:
    clock = FrameTimer()
    for trace in traces:
        trace.installEventFilter(clock)
    for timer in window.findChildren(QTimer):
        timer.installEventFilter(clock)
    before_s = time.thread_time()
    run_event_loop(seconds)
    percent = 100 * (time.thread_time() - before_s) / seconds
    clock.deleteLater()
    yield BenchmarkResult("sweep", "window", size, len(clock.wall_ms) / seconds, "frames/s", ">= 60")
    yield BenchmarkResult(
        "sweep: 99th percentile frame", "window", size, np.percentile(clock.wall_ms, 99), "ms", "< 16"
    )
    yield BenchmarkResult("sweep: the same, in CPU time", "window", size, np.percentile(clock.cpu_ms, 99), "ms")
    yield BenchmarkResult("drawing the monitor", "window", size, percent, "% of a core")


def run_event_loop(seconds: float) -> None:
    loop = QEventLoop()
    QTimer.singleShot(round(seconds * 1000), loop.quit)
    loop.exec()
