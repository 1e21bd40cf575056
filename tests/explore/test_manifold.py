from dataclasses import replace

import numpy as np
import pytest
from scipy.io import loadmat

from ecgwin.core.errors import EcgError
from ecgwin.core.progress import ignore_progress
from ecgwin.core.recording import BLOCK_SAMPLES, Lead, Recording
from ecgwin.explore import point_cloud
from ecgwin.explore.activation import compute_band_edges_ms, compute_group_activation_ms, compute_isochrones
from ecgwin.explore.electrode_maps import Surface, read_surface
from ecgwin.explore.manifold import compute_separation, embed_point_cloud
from ecgwin.explore.point_cloud import AveragingMode, PoolingOptions, SingleLeadMode, build_point_cloud
from ecgwin.explore.qrs import find_qrs_complexes
from ecgwin.explore.simulated_torso import simulate_pacing_sites
from ecgwin.explore.sources import Source, open_file
from ecgwin.explore.waveforms import BeatWindow, sample_lead

POTENTIALS = np.random.default_rng(0).normal(size=(5, 200)).astype(np.float32)
QRS = [(2, 11), (4, 50)]


@pytest.fixture(scope="module")
def paced_sources():
    return simulate_pacing_sites()


def open_sources(*paths):
    return [(path.stem, open_file(path)) for path in paths]


def test_point_cloud_uses_marked_qrs_and_excludes_bad_electrodes(write_map):
    first = write_map("a.mat", POTENTIALS, QRS, leadinfo=[1, 0, 0, 0, 0])
    second = write_map("b.mat", 2 * POTENTIALS, [(2, 101), (4, 120)], leadinfo=[0, 0, 0, 1, 0])
    cloud = build_point_cloud(open_sources(first, second), PoolingOptions())
    good = POTENTIALS[[1, 2, 4]].T
    assert cloud.sample.tolist() == [*range(10, 50), *range(100, 120)]
    assert np.array_equal(cloud.points, np.vstack([good[10:50], 2 * good[100:120]]))
    assert cloud.track_group[cloud.track].tolist() == [0] * 40 + [1] * 20


def test_full_window_uses_all_samples_except_missing(write_map):
    potentials = POTENTIALS.copy()
    potentials[2, 7] = np.nan
    cloud = build_point_cloud(open_sources(write_map("a.mat", potentials)), PoolingOptions(BeatWindow.ALL))
    assert np.array_equal(cloud.points, np.delete(POTENTIALS.T, 7, axis=0))
    assert 7 not in cloud.sample


def test_map_with_different_electrode_count_is_skipped(write_map):
    cloud = build_point_cloud(
        open_sources(write_map("a.mat", POTENTIALS, QRS), write_map("b.mat", POTENTIALS[:4], QRS)), PoolingOptions()
    )
    assert cloud.skipped == ("b.mat: electrode count must be 5, as in a.mat, got 4",)
    assert cloud.points.shape == (40, 5)


def test_point_cloud_rejects_too_many_points(write_map, monkeypatch):
    monkeypatch.setattr(point_cloud, "MAX_POINTS", 100)
    with pytest.raises(EcgError, match="at most 100, got 200"):
        build_point_cloud(open_sources(write_map("a.mat", POTENTIALS)), PoolingOptions(BeatWindow.ALL))


def test_averaging_aligns_beats_with_fiducial_jitter(write_map):
    beat = np.outer([1, -2, 3], np.exp(-(((np.arange(200) - 60) / 6) ** 2)))
    paths = [write_map(f"{delay}.mat", beat * gain, [(2, 21 + delay), (4, 101)]) for delay, gain in ((0, 1), (9, 3))]
    cloud = build_point_cloud(
        [("both", open_file(path)) for path in paths], PoolingOptions(average=AveragingMode.GROUP)
    )
    assert cloud.beat_track.tolist() == [0, 0]
    assert cloud.points == pytest.approx(2 * beat.T[cloud.sample], abs=1e-5)


def test_beats_are_detected_on_a_map_without_fiducials(paced_sources):
    source = paced_sources[0][1]
    result = find_qrs_complexes(replace(source, fiducials=()), ignore_progress)
    assert len(result.time_s) == len(source.fiducials)
    assert result.start_s == pytest.approx([fiducial.qrs_start_s for fiducial in source.fiducials], abs=0.02)
    assert result.end_s == pytest.approx([fiducial.qrs_end_s for fiducial in source.fiducials], abs=0.02)


def test_pacing_regions_are_separated_unlike_shuffled_groups(paced_sources):
    manifold = embed_point_cloud(build_point_cloud(paced_sources, PoolingOptions(average=AveragingMode.RECORDING)))
    cloud = manifold.cloud
    actual = compute_separation(manifold.coordinates, cloud.track, cloud.track_group)
    shuffled = compute_separation(manifold.coordinates, cloud.track, np.arange(16) % 4)
    assert actual.between > 2 * actual.within
    assert shuffled.between < 1.1 * shuffled.within
    assert manifold.format_summary().startswith("Simulated")


@pytest.mark.parametrize(("one_lead", "columns"), [(SingleLeadMode.BEATS, 80), (SingleLeadMode.DELAY, 10)])
def test_single_lead_yields_beat_or_delay_embedding(real_ecg, one_lead, columns):
    source = Source("toy", Recording((replace(real_ecg, samples=real_ecg.samples[:7200]),)), "one")
    cloud = build_point_cloud([("toy", source)], PoolingOptions(one_lead=one_lead))
    assert cloud.points.shape[1] == columns
    assert 25 < len(cloud.beats) < 45
    assert (len(cloud.points) > 10 * len(cloud.beats)) == (one_lead == SingleLeadMode.DELAY)


def test_sample_lead_spans_blocks_and_returns_nan_outside():
    lead = Lead("ramp", 100.0, np.arange(2 * BLOCK_SAMPLES, dtype=np.float32))
    positions = np.array([[-3, 0.5], [BLOCK_SAMPLES - 1, BLOCK_SAMPLES + 0.25], [BLOCK_SAMPLES + 9, 1e6]])
    expected = np.where((positions >= 0) & (positions < 1e6), positions, np.nan)
    assert np.array_equal(sample_lead(lead, positions), expected, equal_nan=True)


def test_activation_is_steepest_downslope_and_nan_for_bad_electrode(write_map):
    downslopes = -np.tanh((np.arange(200) - np.array([[20], [30.4], [40], [25]])) / 3)
    cloud = build_point_cloud(
        open_sources(write_map("a.mat", downslopes, QRS, leadinfo=[0, 0, 0, 1])), PoolingOptions()
    )
    surface = Surface(np.array([[0, 0, 0], [1, 0, 0], [0, 1, 0], [1, 1, 0.0]]), np.array([[0, 1, 2], [1, 2, 3]]))
    times_ms = compute_group_activation_ms(cloud, surface)["a"]
    assert times_ms == pytest.approx([10, 20.4, 30, np.nan], abs=0.1, nan_ok=True)

    patches = compute_isochrones(surface, times_ms, compute_band_edges_ms(times_ms))
    known = [patche.corners for patche in patches if patche.band is not None]
    assert len(known) == len(patches) - 1 > 5
    assert sum(np.cross(c, np.roll(c, -1, axis=0))[:, 2].sum() / 2 for c in known) == pytest.approx(0.5)
    with pytest.raises(EcgError, match="4 electrodes, got 3"):
        compute_group_activation_ms(cloud, Surface(surface.nodes[:3], surface.triangles[:1]))


def test_real_occlusion_is_separated_from_control(shared):
    sources = [open_file(path) for path in sorted((shared / "maps").glob("*-b?-cs.mat"))]
    manifold = embed_point_cloud(build_point_cloud([(source.label, source) for source in sources], PoolingOptions()))
    group_separation = compute_separation(manifold.coordinates, manifold.cloud.track, manifold.cloud.track_group)
    assert group_separation.between > 2 * group_separation.within


def test_real_map_without_fiducials_yields_beats_and_drops_mains_electrodes(shared):
    cloud = build_point_cloud(open_sources(shared / "maps" / "Run0001.mat"), PoolingOptions())
    assert np.diff(cloud.beats.time_s) == pytest.approx([0.375] * 7, abs=0.003)
    assert len(cloud.electrodes) == 75


def test_real_activation_times_match_file_fiducials(shared):
    path = shared / "maps" / "rsm10jan01-cs-0004.mat"
    marks = {item["type"]: item["value"] for item in loadmat(path, simplify_cells=True)["ts"]["fids"]}
    result = compute_group_activation_ms(
        build_point_cloud(open_sources(path), PoolingOptions()), read_surface(shared / "maps" / "490sock.pts")
    )
    assert np.percentile(np.abs(result[path.stem] - (marks[10] - marks[2])), 90) < 2
