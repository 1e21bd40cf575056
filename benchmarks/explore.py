"""Laplacian eigenmaps and PCA, beside scikit-learn."""

import subprocess
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
from scipy.io import savemat

from benchmarks.inputs import DAY_S, RATE_HZ, ensure_data_directory, ensure_wfdb_record, get_sizes, make_varied_lead
from benchmarks.timing import (
    ECGWIN,
    BenchmarkResult,
    measure_best_time,
    measure_command_time,
    measure_peer_time,
    run_process,
)
from benchmarks.window import measure_window_command, open_window
from ecgwin.explore.eigenmaps import compute_laplacian_eigenmaps
from ecgwin.explore.pca import PrincipalComponents
from ecgwin.explore.sources import open_stored_recording
from ecgwin.ui.app import create_application
from ecgwin.ui.widgets.plot import SeriesStyle
from ecgwin.ui.workspaces.explore.scatter import ScatterPlot

PANEL_FEATURES = ("PCA of ST-T segments", "PCA of beats", "manifold of beats")
ELECTRODE_COUNT = 247
QRS_SAMPLES = 100
FRAME_COUNT = 30


def simulate_sock_points(count: int) -> np.ndarray:
    """Return simulated sock-electrode QRS samples of a wavefront on a sphere, varied per beat."""
    rng = np.random.default_rng(0)
    electrodes = rng.normal(size=(ELECTRODE_COUNT, 3))
    electrodes /= np.linalg.norm(electrodes, axis=1, keepdims=True)
    beats = count // QRS_SAMPLES
    arrival = 50 + rng.normal([20, 0, 0], 2.5, (beats, 3)) @ electrodes.T
    delay = (np.arange(QRS_SAMPLES, dtype=np.float32)[:, None] - arrival[:, None].astype(np.float32)) / 6
    points = (-8 * delay * np.exp(-(delay**2))).reshape(-1, ELECTRODE_COUNT)
    return points + 0.03 * rng.standard_normal(points.shape, np.float32)


def run_benchmarks(directory: Path) -> Iterator[BenchmarkResult]:
    if "10 s" in get_sizes():
        yield from _measure_eigenmaps(directory)
        yield from _measure_pca_peer()
        yield from _measure_rotation()
    yield from _measure_recordings(directory)


def _measure_eigenmaps(directory: Path) -> Iterator[BenchmarkResult]:
    from sklearn.manifold import SpectralEmbedding

    points, feature = simulate_sock_points(4000), "Laplacian eigenmaps"
    eigenmap = compute_laplacian_eigenmaps(points)
    peer = SpectralEmbedding(3, affinity="rbf", gamma=eigenmap.sigma**-2, random_state=0)
    seconds = measure_best_time(2, lambda: compute_laplacian_eigenmaps(points))
    peer_s = measure_peer_time(lambda: peer.fit(points))
    yield BenchmarkResult(
        feature, "API", "4,000 × 247", seconds, peer="scikit-learn SpectralEmbedding", peer_value=peer_s
    )
    with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as busy:
        try:
            seconds = measure_best_time(2, lambda: compute_laplacian_eigenmaps(points))
        finally:
            busy.kill()
    yield BenchmarkResult(f"{feature}, beside a busy core", "API", "4,000 × 247", seconds, target="as above")
    for count, target in ((30_000, ""), (300_000, "ten times 30,000's"))[: 1 + ("10 days" in get_sizes())]:
        path, size = directory / f"sock{count}.mat", f"{count:,} × 247"
        savemat(path, {"ts": {"potvals": simulate_sock_points(count).T, "samplefrequency": 1000}})
        seconds, megabytes = run_process(
            [*ECGWIN, "manifold", path, "--window", "all", "--out", directory / "manifold"]
        )
        yield BenchmarkResult(feature, "command", size, seconds, "s", target)
        yield BenchmarkResult(f"{feature}, memory", "command", size, megabytes, "MB", "under 1,000" * (count == 30_000))
        path.unlink()


def _measure_pca_peer() -> Iterator[BenchmarkResult]:
    from sklearn.decomposition import PCA

    waveforms = make_varied_lead(100_000 * 160 / RATE_HZ).samples[:].reshape(100_000, 160)
    seconds = measure_best_time(
        3, lambda: PrincipalComponents.from_waveforms(waveforms).compute_coefficients(waveforms, 10)
    )
    peer_s = measure_peer_time(lambda: PCA(10).fit_transform(waveforms), 3)
    yield BenchmarkResult("PCA", "API", "100,000 × 160", seconds, "s", "under 1", "scikit-learn PCA", peer_s)


def _measure_recordings(directory: Path) -> Iterator[BenchmarkResult]:
    """The commands include the analysis, which the window reads from the records."""
    for size, seconds in get_sizes(DAY_S).items():
        header = ensure_wfdb_record(seconds)
        for feature, command in zip(PANEL_FEATURES, ("pca --group a", "pca --beats", "manifold"), strict=True):
            command_s = measure_command_time(*command.split(), header, "--out", directory / "out")
            yield BenchmarkResult(feature, "command", size, command_s)
    for size, seconds in get_sizes().items():
        with open_window(ensure_data_directory(seconds), "explore") as window:
            source = open_stored_recording(window.context.store, 1)
            for index, feature in enumerate(PANEL_FEATURES):
                panel = window.get_workspace("explore").show_panel(index)
                yield from measure_window_command(window, feature, size, partial(panel.set_members, [("a", source)]))
                if panel.result is None:
                    raise RuntimeError(f"{feature} of {size} failed: {panel.empty.hint.text()}")


def _measure_rotation() -> Iterator[BenchmarkResult]:
    create_application()
    scatter = ScatterPlot(rotatable=True)
    scatter.resize(900, 600)
    scatter.reset_plot("")

    def rotate_view() -> None:
        for _ in range(FRAME_COUNT):
            scatter.rotate_by(5, 1)
            scatter.grab()

    for count, size in ((7500, "7,500 points in tracks"), (100_000, "100,000 points")):
        points, rows = simulate_sock_points(count), np.arange(count)
        coefficients = PrincipalComponents.from_waveforms(points).compute_coefficients(points, 3)
        category = rows * 4 // count
        scatter.set_points(coefficients, rows // QRS_SAMPLES)
        scatter.set_styles([SeriesStyle.from_index(str(n), n) for n in range(4)], category, category == 0)
        frames_per_s = FRAME_COUNT / measure_best_time(2, rotate_view)
        yield BenchmarkResult("Rotating the manifold", "window", size, frames_per_s, "frames/s", "30 or more")
