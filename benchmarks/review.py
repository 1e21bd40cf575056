"""Review: opening, drawing, templates and labeling, on varied recordings of ten seconds, a day and ten days."""

import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
from PySide6.QtCore import QCoreApplication, QEventLoop, QTimer

from benchmarks.inputs import DAY_S
from benchmarks.timing import BenchmarkResult, measure_best_time
from benchmarks.varied_recording import build_varied_recording
from ecgwin.analysis.hrv import compute_hrv
from ecgwin.core.labels import Beat
from ecgwin.core.recording import Recording
from ecgwin.core.results import Beats, Reading
from ecgwin.review.session import ReviewSession
from ecgwin.review.snapshot import ReviewSnapshot
from ecgwin.review.templates import MorphologyClusters
from ecgwin.storage.store import Store
from ecgwin.ui.app import collect_garbage_on_this_thread, create_application
from ecgwin.ui.context import AppContext
from ecgwin.ui.pdf.dialog import ReportDialog
from ecgwin.ui.widgets.paper import SPEEDS_MM_PER_S
from ecgwin.ui.window import DEFAULT_SIZE, MainWindow
from ecgwin.ui.workspaces.review.editor import ReviewEditor
from ecgwin.ui.workspaces.review.pane_tabs import PANES
from ecgwin.ui.workspaces.review.selection import BeatGroup

SIZES = {"10 s": 10, "1 day": DAY_S, "10 days": 10 * DAY_S}
RELABEL_COUNT = 20_000
FRAME_COUNT = 20
MANY_LABELS = 64
"""Adaptation takes longer with each label, up to this many."""


class Stopwatch:
    """Times a window command until all its tasks finish, and tracks the longest event-loop stall."""

    def __init__(self, context: AppContext) -> None:
        self._context = context
        self.longest_stall_s = self.longest_cpu_stall_s = 0.0

    def time_command(self, command: Callable[[], object], until: Callable[[], object] | None = None) -> float:
        loop, ticks = QEventLoop(), [(time.perf_counter(), time.thread_time())]
        until = until or (lambda: not self._context.tasks.running)

        def on_tick() -> None:
            ticks.append((time.perf_counter(), time.thread_time()))
            if until():
                loop.quit()

        timer = QTimer(interval=2)
        timer.timeout.connect(on_tick)
        command()
        timer.start()
        loop.exec()
        timer.stop()
        QCoreApplication.processEvents()
        ticks.append((time.perf_counter(), time.thread_time()))
        self.longest_stall_s, self.longest_cpu_stall_s = np.maximum(
            (self.longest_stall_s, self.longest_cpu_stall_s), np.diff(ticks, axis=0).max(axis=0)
        )
        return ticks[-1][0] - ticks[0][0]


def run_benchmarks(directory: Path) -> Iterator[BenchmarkResult]:
    create_application()
    with Store(directory / "review") as store:
        context = AppContext(store)
        window = MainWindow(context)
        window.resize(DEFAULT_SIZE)
        window.show()
        collect_garbage_on_this_thread(window)
        window.show_workspace("review")
        for name, seconds in SIZES.items():
            lead, reading = build_varied_recording(seconds)
            recording_id = store.recordings.add_recording(Recording((lead,)))
            store.results.save_result(recording_id, reading)
            size = f"{name}, {store.recordings.get_info(recording_id).beat_count:,} beats"
            for feature, value, target in _measure_api(store, recording_id):
                yield BenchmarkResult(feature, "API, CPU time", size, value, target=target)
            for feature, value, target in _measure_window(window, recording_id):
                yield BenchmarkResult(feature, "window", size, value, target=target)
        window.stop_background_work()
        window.close()
    yield from _compare_hrv_with_neurokit()


def _select_relabel_times(times_s: np.ndarray) -> np.ndarray:
    return times_s[np.unique(np.linspace(0, len(times_s) - 1, RELABEL_COUNT).astype(int))]


def _measure_cpu_time[Result](operation: Callable[[], Result]) -> tuple[Result, float]:
    started_s = time.process_time()
    return operation(), time.process_time() - started_s


def _measure_api(store: Store, recording_id: int) -> Iterator[tuple[str, float, str]]:
    session, loading_s = _measure_cpu_time(lambda: ReviewSession(store, recording_id, verify=False))
    snapshot, summarizing_s = _measure_cpu_time(lambda: ReviewSnapshot.from_session(session))
    yield "open an analyzed recording", loading_s + summarizing_s, "0.5"

    def build_templates() -> object:
        original = snapshot.corrected.original
        clusters = MorphologyClusters(snapshot.leads, original, session.load_waveforms(original))
        return clusters.build_templates(snapshot.corrected)

    def update_snapshot() -> ReviewSnapshot:
        return ReviewSnapshot.from_session(session, snapshot)

    yield "templates, without stored waveforms", _measure_cpu_time(build_templates)[1], ""
    yield "templates", _measure_cpu_time(build_templates)[1], "2"
    times_s = _select_relabel_times(snapshot.beats.time_s)
    session.relabel_beats(times_s[-1:], Beat.FUSION)
    yield "counts after relabeling one beat", _measure_cpu_time(update_snapshot)[1], "0.2"
    session.undo()
    session.relabel_beats(times_s, Beat.PVC)
    name = f"after relabeling {len(times_s):,} beats"
    yield f"counts {name}", _measure_cpu_time(lambda: snapshot.preview_counts(session))[1], "0.2"
    yield f"rhythms and events {name}", _measure_cpu_time(update_snapshot)[1], ""
    session.undo()
    session.set_adaptation(True)
    yield "switch adaptation on", _measure_cpu_time(update_snapshot)[1], ""
    session.relabel_beats(times_s[3:4], Beat.PVC)
    yield "counts after adapting to a label", _measure_cpu_time(lambda: snapshot.preview_counts(session))[1], "1"
    yield "rhythms and events after adapting", _measure_cpu_time(update_snapshot)[1], ""
    session.undo()
    session.undo()


def _measure_window(window: MainWindow, recording_id: int) -> Iterator[tuple[str, float, str]]:
    workspace, stopwatch = window.get_workspace("review"), Stopwatch(window.context)
    window.context.settings.review_pane.set("Templates")
    before = workspace.editor
    opening_s = stopwatch.time_command(
        lambda: window.context.open_recording(recording_id),
        lambda: workspace.editor is not before and workspace.editor.isVisible(),
    )
    yield "open an analyzed recording", opening_s, "0.5"
    editor = workspace.editor
    yield (
        "templates, after opening",
        stopwatch.time_command(lambda: None, lambda: editor.controller.templates is not None),
        "2",
    )
    stopwatch.time_command(lambda: None)
    controller, times_s = editor.controller, editor.controller.snapshot.beats.time_s

    def time_relabel(selected_s: np.ndarray) -> tuple[float, float]:
        editor.selection.select_group(BeatGroup(None, "", selected_s))
        previous = editor.summary.measurements
        saving_s = stopwatch.time_command(editor.labels.labels[Beat.PVC].trigger, lambda: not controller.saving)
        following_s = stopwatch.time_command(lambda: None, lambda: editor.summary.measurements is not previous)
        stopwatch.time_command(lambda: None)
        return saving_s, saving_s + following_s

    yield "relabel one beat, until the counts follow", time_relabel(times_s[-1:])[1], "0.2"
    selected_s = _select_relabel_times(times_s)
    for until, seconds in zip(("saved and on the strip", "the counts follow"), time_relabel(selected_s), strict=True):
        yield f"relabel {len(selected_s):,} beats, until {until}", seconds, "0.2"
    stopwatch.time_command(editor.labels.undo.trigger)
    stopwatch.time_command(editor.adaptation.toggle_action.trigger)
    yield "learn from a label, until the counts follow", time_relabel(times_s[3:4])[1], "1"
    for index in np.linspace(0, len(times_s) - 1, MANY_LABELS).astype(int):
        kind = Beat(controller.snapshot.beats.kind[index])
        controller.submit_edit(partial(controller.session.relabel_beats, times_s[[index]], kind))
    stopwatch.time_command(lambda: None)
    yield f"the same after {MANY_LABELS} labels", time_relabel(times_s[5:6])[1], "1"
    yield "offer the next beat to label", stopwatch.time_command(editor.adaptation.suggest_action.trigger), ""
    stopwatch.time_command(editor.adaptation.toggle_action.trigger)
    # The classic method's pass over the whole lead is timed with that method.
    for name in [name for name in PANES if name != "Classes"]:
        stopwatch.time_command(lambda name=name: editor.panes.activate_pane(name))
    report_action = next(action for action in editor.header.actions() if action.text() == "Report…")
    yield "preview the report", stopwatch.time_command(report_action.trigger), ""
    window.findChild(ReportDialog).close()
    yield "longest stall of the window", stopwatch.longest_stall_s, "0.1"
    yield "longest stall, in CPU time of the GUI thread", stopwatch.longest_cpu_stall_s, "0.1"
    yield from _measure_drawing(editor)


def _measure_drawing(editor: ReviewEditor) -> Iterator[tuple[str, float, str]]:
    duration_s = editor.controller.snapshot.reading.duration_s

    def time_frame(move: Callable[[float], object]) -> float:
        """Return the median time to scroll to a random position and repaint."""
        positions_s = np.random.default_rng(0).uniform(0, duration_s, FRAME_COUNT).tolist()
        return float(
            np.median(
                [
                    measure_best_time(
                        1, lambda position_s=position_s: (move(position_s), QCoreApplication.processEvents())
                    )
                    for position_s in positions_s
                ]
            )
        )

    editor.panes.activate_pane("Templates")
    slowest_s = 0.0
    for speed in SPEEDS_MM_PER_S:
        editor.display.update_view(mm_per_s=speed)
        slowest_s = max(slowest_s, time_frame(editor.strip.scroll_to))
    editor.display.update_view(mm_per_s=25.0)
    yield "pan the strip, at the slowest of its zooms", slowest_s, "0.016"
    factors = iter([0.7, 1 / 0.7] * FRAME_COUNT)
    yield "zoom the overview", time_frame(lambda at_s: editor.overview.zoom_by(next(factors), at_s)), "0.016"
    page = editor.panes.activate_pane("Full disclosure").page
    page.set_row_length(60)
    yield "turn the full-disclosure page", time_frame(lambda at_s: page.scroll_to(int(at_s // 60))), "0.016"


def _compare_hrv_with_neurokit() -> Iterator[BenchmarkResult]:
    import neurokit2

    for name, seconds in (("5 min", 300), ("1 day", DAY_S)):
        time_s = np.cumsum(np.random.default_rng(0).normal(0.864, 0.03, round(seconds / 0.864)))
        reading = Reading("II", 1000, seconds, "", Beats.from_labels(time_s, np.zeros(len(time_s))), ())
        peaks = np.round(time_s * 1000).astype(int)

        def run_neurokit(peaks: np.ndarray = peaks) -> object:
            return neurokit2.hrv_time(peaks), neurokit2.hrv_frequency(peaks, interpolation_rate=4)

        own_s = measure_best_time(3, lambda reading=reading: compute_hrv(reading))
        yield BenchmarkResult(
            "HRV", "API", name, own_s, peer="NeuroKit2", peer_value=measure_best_time(1, run_neurokit)
        )
