import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.linalg import subspace_angles
from scipy.spatial.distance import pdist
from threadpoolctl import threadpool_info, threadpool_limits

from ecgwin.core.errors import EcgError
from ecgwin.core.progress import Cancelled
from ecgwin.explore.eigenmaps import MAX_EXACT_POINTS, compute_laplacian_eigenmaps, estimate_mean_distance

LARGE_COUNT = MAX_EXACT_POINTS + 100


def generate_loops(count, electrodes=30, noise=0.02, seed=0):
    """Beats of 100 instants, in which a bump crosses a row of electrodes."""
    rng = np.random.default_rng(seed)
    instant = np.arange(count) % 100
    gains = rng.normal(1, 0.05, count // 100 + 1).repeat(100)[:count]
    bumps = np.exp(-(((instant[:, None] - np.linspace(30, 70, electrodes)) / 9) ** 2))
    return rng.normal(gains[:, None] * bumps, noise)


def compute_angle_degrees(one, other):
    return np.degrees(subspace_angles(one, other).max())


def test_small_input_matches_exact_coordinates(exact_eigenmaps):
    points = generate_loops(200)
    eigenmap = compute_laplacian_eigenmaps(points, 5)
    assert eigenmap.sigma == pytest.approx(pdist(points).mean())
    assert np.abs(eigenmap.coordinates) == pytest.approx(np.abs(exact_eigenmaps(points, 5)), abs=1e-8)


@settings(max_examples=4)
@given(st.integers(2, 40), st.floats(0.005, 0.2), st.floats(0.4, 3), st.integers(0, 9))
def test_large_input_is_within_half_degree_of_exact_subspace(exact_eigenmaps, electrodes, noise, width, seed):
    points = generate_loops(LARGE_COUNT, electrodes, noise, seed)
    sigma = width * estimate_mean_distance(points)
    eigenmap = compute_laplacian_eigenmaps(points, sigma=sigma)
    assert compute_angle_degrees(eigenmap.coordinates, exact_eigenmaps(points, sigma=sigma)) < 0.5
    assert np.linalg.norm(eigenmap.coordinates, axis=0) == pytest.approx(1, abs=1e-4)


def test_approximation_is_accurate_with_outliers(exact_eigenmaps):
    points = generate_loops(LARGE_COUNT)
    points[[50, 345, 760]] *= [[5], [-4], [7]]
    assert compute_angle_degrees(compute_laplacian_eigenmaps(points).coordinates, exact_eigenmaps(points)) < 0.5


def test_single_outlier_dominates_one_coordinate():
    points = generate_loops(8000, electrodes=6, noise=0.001)
    points[4321] += 30
    assert np.abs(compute_laplacian_eigenmaps(points).coordinates[4321]).max() > 0.99


def test_coordinates_are_invariant_to_offset_scale_and_order():
    points = generate_loops(LARGE_COUNT)
    order = np.random.default_rng(0).permutation(LARGE_COUNT)
    moved = compute_laplacian_eigenmaps(1000 * points[order] + 1e6).coordinates
    assert moved == pytest.approx(compute_laplacian_eigenmaps(points).coordinates[order], abs=1e-3)


def test_estimated_mean_distance_matches_exact_value():
    points = generate_loops(4000, electrodes=4)
    assert estimate_mean_distance(points) == pytest.approx(pdist(points).mean(), rel=1e-3)


def test_progress_callback_cancels_computation():
    def raise_canceled(_):
        raise Cancelled

    with pytest.raises(Cancelled):
        compute_laplacian_eigenmaps(generate_loops(LARGE_COUNT), progress=raise_canceled)


@pytest.mark.parametrize(
    ("points", "options", "cause"),
    [
        (np.ones((50, 3)), {}, "flat"),
        (generate_loops(3), {}, "at least 4 points, got 3"),
        (generate_loops(50), {"sigma": 0.0}, "positive"),
        (generate_loops(50), {"sigma": np.nan}, "positive"),
        (generate_loops(50), {"count": 0}, "1 to 20, got 0"),
        (np.tile([[0.0], [1.0]], (20, 1)), {}, "3 coordinates requested, but only 1 exist"),
        (np.tile([[0.0], [1.0]], (LARGE_COUNT, 1)), {}, "3 coordinates requested, but only 1 exist"),
        (generate_loops(50), {"sigma": 1e-9}, "must be at least .*, got 1e-09"),
    ],
)
def test_degenerate_input_is_rejected(points, options, cause):
    with pytest.raises(EcgError, match=cause):
        compute_laplacian_eigenmaps(points, **options)


@pytest.mark.parametrize("point_count", [200, 900], ids=["exact", "factored"])
def test_singular_values_match_dense_svd(point_count):
    points = np.random.default_rng(0).normal(size=(point_count, 6)) * np.arange(1, 7)
    eigenmap = compute_laplacian_eigenmaps(points)
    weights = np.exp(-((points[:, None] - points) ** 2).sum(axis=2) / eigenmap.sigma**2)
    expected = np.linalg.svd(weights / weights.sum(axis=1, keepdims=True), compute_uv=False)[:11]
    assert eigenmap.singular_values == pytest.approx(expected, rel=0.01)


def test_eigenmaps_use_one_blas_thread():
    thread_counts = set()

    def record_thread_counts(_):
        thread_counts.update(pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas")

    with threadpool_limits(2, "blas"):
        compute_laplacian_eigenmaps(np.random.default_rng(0).normal(size=(800, 2)), progress=record_thread_counts)
    assert thread_counts <= {1}
