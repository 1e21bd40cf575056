"""Analysis through the command line, the API and the window, beside sleepecg, NeuroKit2 and openecg."""

import os
import sys
import warnings
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import neurokit2
import numpy as np
import openecg
from sleepecg import detect_heartbeats

from benchmarks.inputs import DAY_S, RATE_HZ, ensure_wfdb_record, get_sizes, make_varied_lead
from benchmarks.timing import (
    ECGWIN,
    BenchmarkResult,
    measure_best_time,
    measure_command_time,
    measure_peer_time,
    run_process,
)
from benchmarks.window import measure_window_command, open_window
from ecgwin.api import Lead, Recording, analyze
from ecgwin.dsp.resample import resample_signal

HALF_HOUR_S = 1800
BARE_IMPORT_CODE = "import ecgwin, numpy, onnxruntime"


def run_benchmarks(directory: Path) -> Iterator[BenchmarkResult]:
    help_s = measure_command_time("--help", repeats=3)
    yield BenchmarkResult("ecgwin --help", "command", "–", help_s, target="≤ 0.2")
    for size, seconds in get_sizes().items():
        if seconds < DAY_S:
            repeats, target, peer = 7, "≤ 0.35", "import of NumPy and onnxruntime"
            peer_s = min(run_process([sys.executable, "-c", BARE_IMPORT_CODE])[0] for _ in range(repeats))
        else:
            repeats, target, peer = 1, "", "sleepecg, beats only"
            peer_s = measure_peer_time(
                partial(_detect_with_sleepecg, make_varied_lead(seconds)), 1 + (seconds == DAY_S)
            )
        for lead_count in (1, 2) if seconds == DAY_S else (1,):
            feature = "analyze" if lead_count == 1 else "analyze two leads"
            command = [*ECGWIN, "analyze", ensure_wfdb_record(seconds, lead_count), "--out", directory / "analyzed"]
            command_s, megabytes = min(run_process(command) for _ in range(repeats))
            yield BenchmarkResult(feature, "command", size, command_s, "s", target, peer, peer_s)
            yield BenchmarkResult(f"{feature}, peak memory", "command", size, megabytes, "MB")
            if seconds == DAY_S and (baseline := os.environ.get("ECGWIN_BASELINE")):
                baseline_s, _ = run_process(
                    [baseline, "analyze", ensure_wfdb_record(seconds), "--out", directory / "old"]
                )
                yield BenchmarkResult(
                    feature, "command", size, command_s, peer="baseline, one lead", peer_value=baseline_s
                )
    for size, seconds in get_sizes(DAY_S).items():
        lead = make_varied_lead(seconds)
        yield BenchmarkResult("analyze", "API", size, measure_best_time(1 + (seconds < DAY_S), partial(analyze, lead)))
        with open_window(directory / size, "review") as window:
            recording_id = window.context.store.recordings.add_recording(Recording((lead,)))
            open_in_review = partial(window.context.open_recording, recording_id)
            yield from measure_window_command(window, "analyze and open in Review", size, open_in_review)
    noise = Lead("noise", RATE_HZ, np.random.default_rng(0).standard_normal(round(HALF_HOUR_S * RATE_HZ), np.float32))
    noise_s = measure_best_time(2, partial(analyze, noise))
    yield BenchmarkResult("analyze pure artifact", "API", "30 min", noise_s, target="≤ clean")
    clean_s = measure_best_time(2, partial(analyze, make_varied_lead(HALF_HOUR_S)))
    yield BenchmarkResult("analyze", "API", "30 min", clean_s)
    for size, seconds in (("10 s", 10), ("5 min", 300)):
        yield from _compare_with_full_analyzers(size, make_varied_lead(seconds))


def _detect_with_sleepecg(lead: Lead) -> None:
    samples, step = lead.samples, round(HALF_HOUR_S * RATE_HZ)
    for start in range(0, len(samples), step):
        detect_heartbeats(samples[start : start + step], RATE_HZ)


def _compare_with_full_analyzers(size: str, lead: Lead) -> Iterator[BenchmarkResult]:
    samples = lead.samples[:]
    peers = {
        "NeuroKit2 ecg_process": partial(neurokit2.ecg_process, samples, sampling_rate=round(RATE_HZ)),
        "openecg report": partial(openecg.report, resample_signal(samples, RATE_HZ, 500), 500),
    }
    own_s = measure_best_time(3, partial(analyze, lead))
    for name, peer in peers.items():
        with warnings.catch_warnings(action="ignore"):
            peer_s = measure_peer_time(peer, 3 if lead.duration_s < 60 else 1)
        yield BenchmarkResult("analyze", "API", size, own_s, peer=name, peer_value=peer_s)
