"""The central station in its window: frame times, and alarm delay while background jobs run."""

import shutil
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import numpy as np
import psutil

from benchmarks.explore import simulate_sock_points
from benchmarks.inputs import DAY_S, make_looped_lead
from benchmarks.timing import BenchmarkResult
from benchmarks.window import measure_paint_times, run_event_loop
from ecgwin import formats
from ecgwin.core.labels import Beat
from ecgwin.core.progress import Progress
from ecgwin.core.recording import Recording
from ecgwin.explore.eigenmaps import compute_laplacian_eigenmaps
from ecgwin.monitoring.analysis_host import ProcessAnalysisHost
from ecgwin.review.session import ReviewSession
from ecgwin.review.templates import MorphologyClusters
from ecgwin.services.analysis import analyze_session
from ecgwin.services.exporting import export_reports
from ecgwin.services.importing import ImportedFile, store_file
from ecgwin.storage.backup import create_backup
from ecgwin.storage.store import Store
from ecgwin.ui.app import collect_garbage_on_this_thread, create_application
from ecgwin.ui.context import AppContext
from ecgwin.ui.pdf.pages import render_report_pdf
from ecgwin.ui.pdf.preview import get_page_setup
from ecgwin.ui.window import MainWindow
from ecgwin.ui.workspaces.monitor.device_settings import DeviceSettings

WARM_UP_S = 12


class AlarmTimer:
    """Measures the wall time from the sample that decides an alarm to the alarm's display."""

    def __init__(self, window: MainWindow) -> None:
        self._controller, self._seen, self._delays_s = window.station_controller, set(), []
        self._polled_at_s, self._longest_stall_s = time.monotonic(), 0.0
        self._controller.updated.connect(self._add_new_alarms)

    def reset(self) -> None:
        self._delays_s, self._longest_stall_s = [], 0.0

    def list_results(self, job: str, size: str) -> list[BenchmarkResult]:
        """The longest interval between polls also shows a stall during which no alarm happened to start."""
        values_s = {
            "median alarm delay": np.median(self._delays_s),
            "longest alarm delay": max(self._delays_s),
            "longest interval between the alarm bar's polls": self._longest_stall_s,
        }
        size += f", {len(self._delays_s)} alarms"
        return [BenchmarkResult(f"{job}: {name}", "window", size, value) for name, value in values_s.items()]

    def _add_new_alarms(self) -> None:
        previous_s, self._polled_at_s = self._polled_at_s, time.monotonic()
        self._longest_stall_s = max(self._longest_stall_s, self._polled_at_s - previous_s)
        for state in self._controller.states:
            for shown in state.status.alarms:
                if (key := (state, shown.alarm.kind, shown.alarm.start_s)) not in self._seen:
                    self._seen.add(key)
                    self._delays_s.append(time.time() - shown.alarm.start_s)


def measure_frames(directory: Path, ports: list[str], rate_hz: float, seconds: float) -> list[BenchmarkResult]:
    with _open_station(directory, ports, rate_hz) as (window, alarm_timer):
        workspace, results = window.get_workspace("monitor"), []
        size = f"{len(ports)} x {rate_hz} Hz, {window.width()} x {window.height()}"
        views = {"overview": [tile.trace for tile in workspace.overview.buttons]} if len(ports) > 1 else {}
        for name, traces in (views | {"bed view": [workspace.bed_view.trace.sweep]}).items():
            window.station_controller.show_bed(None if name == "overview" else window.station_controller.bed)
            started_s = _get_cpu_time_s()
            results += measure_paint_times(window, traces, f"{size}, {name}", seconds)
            percent = 100 * (_get_cpu_time_s() - started_s) / seconds
            results.append(BenchmarkResult("the whole station", "window", f"{size}, {name}", percent, "% of a core"))
        return results + alarm_timer.list_results("no job", size)


def measure_job_delays(directory: Path, ports: list[str], rate_hz: float, seconds: float) -> list[BenchmarkResult]:
    """Repeat each background job for at least `seconds`, as the window starts it."""
    csv_path = directory / "hours.csv"
    formats.write(csv_path, Recording((make_looped_lead(2 * 3600),)), "csv")
    points, results = simulate_sock_points(30_000), []
    with _open_station(directory, ports, rate_hz) as (window, alarm_timer):
        store, tasks, page_setup = window.context.store, window.context.tasks, get_page_setup(window.context.settings)
        day_ids = []

        def import_files(progress: Progress) -> None:
            formats.read(csv_path).lead().samples[:]
            # Each day differs in length, since the store refuses a duplicate.
            day = Recording((make_looped_lead(DAY_S + len(day_ids)),))
            day_ids.append(store_file(store, ImportedFile(directory / "day", day, None), None, progress))

        def get_session() -> ReviewSession:
            return ReviewSession.get_shared(store, day_ids[0])

        def build_templates(progress: Progress) -> None:
            session = get_session()
            MorphologyClusters(
                session.recording.leads, session.reading, session.load_waveforms(session.reading, progress)
            )

        def start_training() -> None:
            if (action := window.get_workspace("train").start_action).isEnabled():
                action.trigger()

        def label_beats(_: Progress) -> None:
            for number in range(3):
                recording = Recording((make_looped_lead(3600 + number),))
                analyze_session(session := ReviewSession(store, store.recordings.add_recording(recording)))
                beats = session.reading.beats
                session.relabel_beats(beats.time_s[beats.kind == Beat.PVC][:100], Beat.PVC)

        def export_pdf(progress: Progress) -> None:
            (output_directory := directory / "reports").mkdir()
            if problems := export_reports(
                store, day_ids[:1], output_directory, render_report_pdf, page_setup, progress
            )[1]:
                raise RuntimeError(problems)
            shutil.rmtree(output_directory)

        def as_task(operation: Callable[[Progress], object]) -> Callable[[], object]:
            return partial(tasks.start, "Benchmark", operation)

        def run_job(start_job: Callable[[], object], duration_s: float) -> None:
            deadline_s = time.monotonic() + duration_s
            while time.monotonic() < deadline_s or tasks.running:
                if not tasks.running:
                    start_job()
                run_event_loop(0.02)
            if errors:
                raise RuntimeError(errors)

        errors: list[object] = []
        tasks.failed.connect(errors.append)
        sys.excepthook = lambda _, error, __: errors.append(error)
        jobs = {
            "no job": lambda: None,
            "import": as_task(import_files),
            "analysis": as_task(lambda progress: analyze_session(get_session(), progress=progress)),
            "templates": as_task(build_templates),
            "training": start_training,
            "Explore": as_task(lambda _: compute_laplacian_eigenmaps(points)),
            "backup": as_task(lambda progress: create_backup(store, directory / "backup", True, progress)),
            "batch PDF": as_task(export_pdf),
        }
        for name, start_job in jobs.items():
            if name == "training":
                run_job(as_task(label_beats), 0.01)
                window.show_workspace("train")
                window.show_workspace("monitor")
                # Train counts the labeled beats before it can start.
                run_job(lambda: None, 0.3)
            alarm_timer.reset()
            run_job(start_job, seconds)
            # An alarm that the job delayed may be displayed just after it.
            run_event_loop(0.5)
            results += alarm_timer.list_results(name, f"{len(ports)} x {rate_hz} Hz")
        if not window.context.models.list_versions():
            raise RuntimeError("training saved no version")
    return results


@contextmanager
def _open_station(directory: Path, ports: list[str], rate_hz: float) -> Iterator[tuple[MainWindow, AlarmTimer]]:
    create_application()
    with Store(directory / "home") as store:
        window = MainWindow(AppContext(store), analysis_host=ProcessAnalysisHost())
        try:
            controller, alarm_timer = window.station_controller, AlarmTimer(window)
            window.resize(window.screen().size())
            window.show_workspace("monitor")
            window.show()
            collect_garbage_on_this_thread(window)
            for index, port in enumerate(ports):
                controller.show_bed(controller.station.add_bed() if index else controller.bed)
                controller.admit_patient(None)
                controller.connect_device(DeviceSettings(port, "text", 115200, rate_hz))
            controller.show_bed(None)
            run_event_loop(WARM_UP_S)
            alarm_timer.reset()
            yield window, alarm_timer
        finally:
            window.stop_background_work()


def _get_cpu_time_s() -> float:
    own_process = psutil.Process()
    return sum(sum(process.cpu_times()[:2]) for process in [own_process, *own_process.children()])
