"""File reading and writing, compared with each format's standard library, and report generation."""

import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.inputs import ensure_data_directory, get_sizes, make_varied_lead
from benchmarks.timing import ECGWIN, BenchmarkResult, measure_best_time, run_process, should_measure_peers
from benchmarks.window import measure_window_command, open_window
from ecgwin import formats
from ecgwin.core.recording import Recording
from ecgwin.core.results import Beats
from ecgwin.services.exporting import write_report
from ecgwin.ui.pdf.dialog import ReportDialog
from ecgwin.ui.pdf.pages import render_report_pdf
from ecgwin.ui.window import MainWindow

READ_ALL_CODE = "from ecgwin import formats; sum(map(len, formats.read(path).lead().iter_blocks()))"
PEERS = {
    "wfdb": ("wfdb", "import wfdb; wfdb.read_record(path, layout='uniform')"),
    "edf": ("edfio", "import edfio; edfio.read_edf(path).signals[0].data"),
    "csv": ("pandas", "import pandas; pandas.read_csv(path)"),
    "dicom": ("pydicom", "import pydicom; pydicom.dcmread(path).waveform_array(0)"),
}


def run_benchmarks(directory: Path) -> Iterator[BenchmarkResult]:
    sizes_by_format = {"wfdb": get_sizes(), "edf": get_sizes(), "csv": get_sizes(10), "dicom": get_sizes(10)}
    if "1 day" in get_sizes():
        sizes_by_format["csv"]["1 h"] = 3600
        yield from _measure_day_of_text(directory)
    for kind, sizes in sizes_by_format.items():
        for size, seconds in sizes.items():
            yield from _measure_format(directory, kind, size, seconds)
    yield from _measure_report(directory)


def _run_code(code: str, path: Path) -> tuple[float, float]:
    return run_process([sys.executable, "-c", f"path = {str(path)!r}; {code}"])


def _generate_beats(seconds: float) -> Beats:
    time_s = np.arange(0.4, seconds, 0.86)
    return Beats.from_labels(time_s, np.random.default_rng(0).choice([0, 3, 4], len(time_s), p=[0.9, 0.03, 0.07]))


def _measure_format(directory: Path, kind: str, size: str, seconds: float) -> Iterator[BenchmarkResult]:
    path = directory / f"timed{formats.WRITE_FORMATS[kind]}"
    write = partial(
        formats.write,
        path,
        Recording((make_varied_lead(seconds),)),
        kind,
        beats=_generate_beats(seconds),
        overwrite=True,
    )
    yield BenchmarkResult(f"write {kind} with beats", "API", size, measure_best_time(3 if seconds < 60 else 1, write))
    peer, peer_code = PEERS[kind]
    own_result = _run_code(READ_ALL_CODE, path)
    peer_result = _run_code(peer_code, path) if should_measure_peers() else (None, None)
    yield BenchmarkResult(f"read all of {kind}", "process", size, own_result[0], peer=peer, peer_value=peer_result[0])
    yield BenchmarkResult(
        f"memory to read {kind}", "process", size, own_result[1], "MB", peer=peer, peer_value=peer_result[1]
    )
    yield BenchmarkResult(f"open {kind}", "API", size, measure_best_time(2, partial(formats.read, path)))
    for written in directory.glob("timed.*"):
        written.unlink()


def _measure_day_of_text(directory: Path) -> Iterator[BenchmarkResult]:
    path = directory / "day.txt"
    hour = "".join(f"{value:.3f}\n" for value in make_varied_lead(3600).samples[:].tolist())
    with path.open("w", encoding="utf-8") as file:
        file.writelines(["# Sample rate: 360 Hz\n", *[hour] * 24])
    seconds, megabytes = _run_code(READ_ALL_CODE, path)
    path.unlink()
    yield BenchmarkResult("read all of one text column", "process", "1 day", seconds)
    yield BenchmarkResult("memory to read one text column", "process", "1 day", megabytes, "MB", target="under 200 MB")


def _measure_report(directory: Path) -> Iterator[BenchmarkResult]:
    path = directory / "report.pdf"
    for size, seconds in get_sizes().items():
        home = ensure_data_directory(seconds)
        with open_window(home, "train") as window:
            write = partial(write_report, window.context.store, 1, path, render_report_pdf, overwrite=True)
            yield BenchmarkResult("report as PDF", "API", size, measure_best_time(1, write))
            dialogs = []
            yield from measure_window_command(window, "report's preview", size, partial(_show_report, window, dialogs))
            dialogs[0].close()
        command = ["env", f"ECGWIN_HOME={home}", *ECGWIN, "export", 1, "--format", "pdf", "--overwrite"]
        yield BenchmarkResult("report as PDF", "command", size, run_process([*command, "--out", path])[0])


def _show_report(window: MainWindow, dialogs: list[ReportDialog]) -> None:
    dialogs.append(ReportDialog(window.context, 1))
    dialogs[0].show()
