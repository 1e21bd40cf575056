"""The central station: CPU usage, frame times and alarm delay, a long replay, and data loss on SIGKILL.

The full sizes: python -m benchmarks.live --hours 12 --kills 100
"""

import argparse
import math
import os
import random
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from multiprocessing import get_context
from pathlib import Path
from unittest.mock import patch

import numpy as np
import psutil

from benchmarks.inputs import make_looped_lead
from benchmarks.timing import ECGWIN, BenchmarkResult
from ecgwin.analysis.streaming import Analyzer
from ecgwin.devices.replay import ReplaySource
from ecgwin.devices.simulator import simulate_lead
from ecgwin.monitoring import live_analysis
from ecgwin.monitoring.analysis_host import ProcessAnalysisHost
from ecgwin.monitoring.central_station import MAX_BEDS, CentralStation
from ecgwin.storage.store import Store
from tests.devices import fakes

PARTS = ("cpu", "window", "jobs", "replay", "kills")
RATE_HZ = 360
WARM_UP_S = 12
PUSH_S = 0.5
"""The station's interval between pushes."""
REPLAY_PUSH_S = 60.0
"""A push costs nearly the same at any length, so long pushes make the replay affordable. Only the trend is coarser."""


def run_benchmarks(
    directory: Path, parts: tuple[str, ...] = PARTS, seconds: float = 30, hours: float = 0.5, kills: int = 5
) -> Iterator[BenchmarkResult]:
    if "cpu" in parts:
        yield measure_analyzer_cost()
        for bed_count in (1, MAX_BEDS):
            yield measure_cpu_usage(directory / f"cpu{bed_count}", bed_count, seconds)
    if "window" in parts:
        for bed_count in (1, MAX_BEDS):
            yield from measure_in_window(directory / f"window{bed_count}", "window", bed_count, seconds)
    if "jobs" in parts:
        yield from measure_in_window(directory / "jobs", "jobs", MAX_BEDS, seconds / 3)
    if "replay" in parts:
        yield from measure_long_replay(directory / "replay", hours)
    if "kills" in parts:
        yield measure_kill_recovery(directory / "kills", kills)


@contextmanager
def _start_boards(directory: Path, signals: list[np.ndarray]) -> Iterator[list[fakes.FakeBoard]]:
    """Send each signal, as ADC counts, from a pseudo-terminal. The station runs in another process."""
    with ExitStack() as stack:
        for index in range(len(signals)):
            (directory / str(index)).mkdir(parents=True)
        yield [
            stack.enter_context(fakes.FakeBoard(directory / str(index), fakes.encode_text, signal, RATE_HZ))
            for index, signal in enumerate(signals)
        ]


def _make_signals(bed_count: int, seconds: float) -> list[np.ndarray]:
    counts = fakes.to_adc_counts(make_looped_lead(seconds + 17 * bed_count).samples[:])
    return [counts[17 * RATE_HZ * index :][: round(seconds * RATE_HZ)] for index in range(bed_count)]


@contextmanager
def _start_recorder(home: Path, boards: list[fakes.FakeBoard], store: Store) -> Iterator[subprocess.Popen[bytes]]:
    """Run `ecgwin record` on all boards, with the bed's index as its patient, and kill it at the end."""
    command = [*ECGWIN, "record", "--rate", str(RATE_HZ)]
    for index, board in enumerate(boards):
        command += ["--port", board.port, "--patient", str(index)]
    with subprocess.Popen(command, env=os.environ | {"ECGWIN_HOME": str(home)}, stderr=subprocess.DEVNULL) as process:
        try:
            while sum(info.duration_s > 0 for info in store.recordings.list_in_progress()) < len(boards):
                if process.poll() is not None:
                    raise RuntimeError(f"ecgwin record exited with status {process.returncode}")
                time.sleep(0.2)
            yield process
        finally:
            process.kill()


@contextmanager
def monitor_beds(directory: Path, hours: float = 2) -> Iterator[None]:
    """Monitor and record a full unit in the background, as a load for the other benchmarks."""
    with (
        _start_boards(directory, _make_signals(MAX_BEDS, 3600 * hours)) as boards,
        Store(directory / "home") as store,
        _start_recorder(store.directory, boards, store) as process,
    ):
        yield
        if process.poll() is not None:
            raise RuntimeError(f"ecgwin record exited with status {process.returncode}")


def measure_analyzer_cost() -> BenchmarkResult:
    analyzer, chunks = Analyzer(RATE_HZ), make_looped_lead(60).samples[:].reshape(-1, round(PUSH_S * RATE_HZ))
    analyzer.push(chunks[0])
    started_s = time.process_time()
    for chunk in chunks[1:]:
        analyzer.push(chunk)
    percent = 100 * (time.process_time() - started_s) / (PUSH_S * (len(chunks) - 1))
    return BenchmarkResult(f"analyzer alone, pushed every {PUSH_S} s", "API", "1 bed", percent, "% of a core")


def measure_cpu_usage(directory: Path, bed_count: int, seconds: float) -> BenchmarkResult:
    with (
        _start_boards(directory, _make_signals(bed_count, seconds + 300)) as boards,
        Store(directory / "home") as store,
        _start_recorder(store.directory, boards, store) as process,
    ):
        time.sleep(WARM_UP_S)
        percent = psutil.Process(process.pid).cpu_percent(seconds)
    size, target = f"{bed_count} x {RATE_HZ} Hz", "< 35" * (bed_count == MAX_BEDS)
    return BenchmarkResult("serial ports, analysis and recording", "command", size, percent, "% of a core", target)


def measure_in_window(directory: Path, part: str, bed_count: int, seconds: float) -> list[BenchmarkResult]:
    """Every fourth bed, or with background jobs every bed, has a run of VT every 15 s."""
    signals = _make_signals(bed_count, 10 * seconds + 300)
    cycle = np.concatenate([simulate_lead("sinus", 11).samples, simulate_lead("vt", 4).samples])
    for index in range(0, bed_count, 1 if part == "jobs" else 4):
        signals[index] = np.resize(fakes.to_adc_counts(np.roll(cycle, 333 * index)), len(signals[index]))
    with _start_boards(directory, signals) as boards, ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(_run_window, directory, part, [board.port for board in boards], seconds).result()


def _run_window(directory: Path, part: str, ports: list[str], seconds: float) -> list[BenchmarkResult]:
    # Imported here, so that Qt adds nothing to the replay's memory.
    from benchmarks.live_window import measure_frames, measure_job_delays

    return (measure_job_delays if part == "jobs" else measure_frames)(directory, ports, RATE_HZ, seconds)


def measure_long_replay(directory: Path, hours: float) -> Iterator[BenchmarkResult]:
    lead, megabytes, started_s = make_looped_lead(hours * 3600), [], time.perf_counter()
    own_process = psutil.Process()
    with Store(directory) as store, patch.object(live_analysis, "MAX_STEP_S", REPLAY_PUSH_S):
        with closing(CentralStation(store, analysis_host=ProcessAnalysisHost())) as station:
            for _ in range(MAX_BEDS):
                station.add_bed().connect_source(ReplaySource(lead, "208", math.inf), record=True)
            while any(bed.get_status().connection_state.is_running for bed in station.beds):
                time.sleep(0.5)
                megabytes.append(sum(item.memory_info().rss for item in [own_process, *own_process.children()]) / 2**20)
        speed, statuses = hours * 3600 / (time.perf_counter() - started_s), [bed.get_status() for bed in station.beds]
        if faults := [fault for status in statuses for fault in status.faults]:
            raise RuntimeError(faults)
        lost, beat_counts = 0, []
        for status in statuses:
            stored = store.recordings.open_recording(status.recording_id).lead()
            blocks = zip(lead.iter_blocks(), stored.iter_blocks(), strict=True)
            lost += abs(len(lead.samples) - len(stored.samples)) or sum(np.count_nonzero(a != b) for a, b in blocks)
            beat_counts.append(len(store.live_results.load_beats(status.recording_id, 0, lead.duration_s)))
        if len(set(beat_counts)) > 1:
            raise RuntimeError(f"the same signal gave different beat counts: {beat_counts}")
    quarters = [np.median(part) for part in np.array_split(megabytes, 4)]
    size = f"{MAX_BEDS} x {hours:g} h"
    yield BenchmarkResult("replay and record", "API", size, speed, "x real time", "> 1")
    yield BenchmarkResult("replay: samples lost or changed", "API", size, lost, "samples", "0")
    yield BenchmarkResult("replay: beats stored, the same in each bed", "API", size, beat_counts[0], "beats")
    # Each bed's buffer fills during its first hour.
    for number, median in enumerate(quarters, 1):
        yield BenchmarkResult(
            f"replay: median memory of all processes, quarter {number}", "API", size, median, "MB", "flat"
        )


def measure_kill_recovery(directory: Path, kills: int) -> BenchmarkResult:
    """Kill `ecgwin record` on all beds at random times, and restart it on the same data directory."""
    signals, worst_s = _make_signals(MAX_BEDS, 60), 0.0
    with Store(directory / "home") as store:
        for number in range(kills):
            with _start_boards(directory / str(number), signals) as boards:
                with _start_recorder(store.directory, boards, store):
                    time.sleep(random.uniform(0.2, 1.2))
                    sent_counts = [board.sent for board in boards]
                for index, (signal, sent_count) in enumerate(zip(signals, sent_counts, strict=True)):
                    info = store.recordings.list_recordings(store.patients.get_or_create(str(index)).id)[0]
                    samples = store.recordings.open_recording(info.id).lead().samples[:]
                    # Text lines have no counter, so only the end of the recording is aligned with what was sent.
                    tail = samples[np.flatnonzero(np.isnan(samples)).max(initial=-1) + 1 :]
                    worst_s = max(worst_s, (sent_count - fakes.find_offset(signal, tail) - len(tail)) / RATE_HZ)
            print(f"After {number + 1} kills: {worst_s:.2f} s lost at most", file=sys.stderr)
    size = f"{MAX_BEDS} beds, {kills} kills"
    return BenchmarkResult("kill -9: most signal lost in any bed", "command", size, worst_s, "s", "< 1")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", choices=PARTS, help="by default all")
    parser.add_argument("--seconds", type=float, default=60, help="duration of each CPU and frame measurement")
    parser.add_argument("--hours", type=float, default=12)
    parser.add_argument("--kills", type=int, default=100)
    sizes = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary_directory:
        parts = tuple(sizes.parts) or PARTS
        for row in run_benchmarks(Path(temporary_directory), parts, sizes.seconds, sizes.hours, sizes.kills):
            print(f"{row.feature} ({row.size}): {row.value:.6g} {row.unit}", flush=True)
