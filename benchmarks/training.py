"""The classic chain, training and evaluation."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
from sleepecg import detect_heartbeats
from wfdb.processing import xqrs_detect

from benchmarks.inputs import RATE_HZ, ensure_data_directory, ensure_wfdb_record, get_sizes, make_varied_lead
from benchmarks.timing import BenchmarkResult, measure_best_time, measure_command_time, measure_peer_time
from benchmarks.window import measure_window_command, open_window
from ecgwin import formats
from ecgwin.analysis.classic.chain import ClassicChain, ClassicNetwork
from ecgwin.analysis.offline import analyze, analyze_classic
from ecgwin.core.recording import Recording
from ecgwin.ui.workspaces.train.class_count_dialog import ClassCountDialog

HALF_HOUR_S = 1800
LIVE_S, PUSHES_PER_S = 60, 10


def run_benchmarks(directory: Path) -> Iterator[BenchmarkResult]:
    yield from _measure_classic_chain(directory)
    if "10 s" in get_sizes():
        yield from _measure_training(directory)


def _measure_classic_chain(directory: Path) -> Iterator[BenchmarkResult]:
    network, half_hour = ClassicNetwork.load_bundled(), make_varied_lead(HALF_HOUR_S)
    samples = half_hour.samples[:].astype(float)
    own_s = measure_best_time(3, partial(analyze_classic, half_hour, network))
    for peer, detect, repeats in (
        ("wfdb XQRS, peaks only", partial(xqrs_detect, samples, RATE_HZ, verbose=False), 1),
        ("sleepecg, peaks only", partial(detect_heartbeats, samples, RATE_HZ), 3),
    ):
        peer_s = measure_peer_time(detect, repeats)
        yield BenchmarkResult("classic chain", "API", "30 min", own_s, peer=peer, peer_value=peer_s)
    chain, chunks = ClassicChain(RATE_HZ, network), np.split(make_varied_lead(LIVE_S).samples[:], LIVE_S * PUSHES_PER_S)
    percent = 100 * measure_best_time(1, lambda: [chain.push(chunk) for chunk in chunks]) / LIVE_S
    yield BenchmarkResult("classic chain, live", "API", "10 pushes a second", percent, "% of a core", "< 3")
    for size, seconds in get_sizes().items():
        command = ["analyze", ensure_wfdb_record(seconds), "--model", "classic", "--out", directory / "out"]
        yield BenchmarkResult("classic chain", "command", size, measure_command_time(*command))
        with open_window(ensure_data_directory(seconds), "train") as window:
            count_beats = partial(ClassCountDialog(window.context, window).count_recordings, [1])
            yield from measure_window_command(window, "beats per class", size, count_beats)


def _measure_training(directory: Path) -> Iterator[BenchmarkResult]:
    """The records are model-labelled, which is enough for timing."""
    records, size = directory / "annotated", "3 half-hours"
    records.mkdir()
    for index in range(3):
        reading = analyze(lead := make_varied_lead(HALF_HOUR_S, index * HALF_HOUR_S))
        formats.write(
            records / f"{index}.hea", Recording((lead,)), "wfdb", beats=reading.beats, episodes=reading.episodes
        )
    yield BenchmarkResult("evaluate", "command", size, measure_command_time("evaluate", records))
    command_s = measure_command_time("train", "classic", records, "--out", directory / "model.npz")
    yield BenchmarkResult("train 200:15:10, 10,000 iterations", "command", size, command_s)
    with open_window(directory / "home", "train") as window:
        workspace = window.get_workspace("train")
        add_records = partial(workspace.sources.add_directory, records)
        yield from measure_window_command(window, "count labeled beats", size, add_records)
        yield from measure_window_command(window, "train a classifier head", size, workspace.start_action.trigger)
        if not window.context.models.list_versions():
            raise RuntimeError("training saved no version")
