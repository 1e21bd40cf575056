"""Laplacian and linear embeddings of a point cloud, and the separation of its groups in each."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np

from ecgwin.core.array_types import FloatArray, IntArray
from ecgwin.core.formatting import format_count
from ecgwin.core.progress import Progress, ignore_progress, make_partial_progress
from ecgwin.explore.blas import limit_blas_threads
from ecgwin.explore.eigenmaps import compute_laplacian_eigenmaps, compute_squared_distances
from ecgwin.explore.pca import PrincipalComponents
from ecgwin.explore.point_cloud import AveragingMode, PointCloud
from ecgwin.explore.waveforms import select_even_indices

MAX_DRIFT_DEGREES = 1.0
COMPARED_TRACKS = 96
PROBE_COUNT = 24
TRACK_POINTS = 256


@dataclass(frozen=True)
class Separation:
    """Mean distances between two beats' trajectories, as fractions of the cloud's RMS radius."""

    between: float
    within: float | None
    """None where no group has two trajectories."""
    pairs: dict[tuple[int, int], float]

    def __str__(self) -> str:
        text = f"Groups lie {self.between:.0%} of the cloud's radius apart"
        if not self.within:
            return f"{text}."
        return f"{text}: {self.between / self.within:.1f} times as far as beats within a group."


@dataclass(frozen=True, eq=False)
class Manifold:
    cloud: PointCloud
    coordinates: FloatArray
    linear: FloatArray
    """Principal components of the same points."""
    singular_values: FloatArray
    sigma: float
    notes: tuple[str, ...]

    @property
    def warnings(self) -> list[str]:
        return [*(f"Left out {reason}." for reason in self.cloud.skipped), *self.notes]

    @property
    def simulated(self) -> bool:
        return any(source.simulated for source in self.cloud.beats.sources)

    def format_summary(self) -> str:
        cloud = self.cloud
        return (
            f"{'Simulated data: ' * self.simulated}{len(cloud.points):,} points "
            f"from {format_count(len(cloud.beats), 'beat')}, in {cloud.points.shape[1]} dimensions; "
            f"σ = {self.sigma:.4g}."
        )

    def get_track_names(self) -> list[str]:
        """Return what each track comes from: a recording, or the group that it is the average of."""
        cloud = self.cloud
        if cloud.pooling.average == AveragingMode.GROUP:
            return [f"{name}{' (simulated)' * self.simulated}" for name in cloud.groups]
        return [cloud.beats.sources[number].export_name for number in cloud.beats.source[cloud.first_beats]]


@limit_blas_threads()
def embed_point_cloud(
    cloud: PointCloud, count: int = 3, sigma: float | None = None, progress: Progress = ignore_progress
) -> Manifold:
    eigenmap = compute_laplacian_eigenmaps(cloud.points, count, sigma, make_partial_progress(progress, 0, 10, size=9))
    notes = cloud.notes
    if eigenmap.drift_degrees > MAX_DRIFT_DEGREES:
        notes += (
            f"The coordinates are uncertain by about {eigenmap.drift_degrees:.0f}°: at this σ no few of them "
            "stand out. Raise σ, or average the beats.",
        )
    linear = PrincipalComponents.from_waveforms(cloud.points).compute_coefficients(cloud.points, count)
    linear = np.pad(linear, ((0, 0), (0, count - linear.shape[1])))
    return Manifold(cloud, eigenmap.coordinates, linear, eigenmap.singular_values, eigenmap.sigma, notes)


@limit_blas_threads()
def compute_separation(coordinates: FloatArray, track: IntArray, track_group: IntArray) -> Separation | None:
    """Compare trajectories by the mean distance from a point of one to the nearest point of the other.

    That ignores timing, so the jitter of fiducials does not count as a difference between beats.
    """
    groups = np.unique(track_group)
    if len(groups) < 2:
        return None
    members = [np.flatnonzero(track_group == group) for group in groups]
    tracks_per_group = max(COMPARED_TRACKS // len(groups), 2)
    selected = np.concatenate([rows[select_even_indices(len(rows), tracks_per_group)] for rows in members])
    radius = np.sqrt(coordinates.var(axis=0).sum())
    spans = zip(np.searchsorted(track, selected), np.searchsorted(track, selected + 1), strict=True)
    paths = [_resample_by_arc_length(coordinates[start:stop] / radius) for start, stop in spans]
    all_points, starts = np.concatenate(paths), np.cumsum([0, *map(len, paths[:-1])])

    def measure_distances(path: FloatArray) -> FloatArray:
        squares = compute_squared_distances(path[select_even_indices(len(path), PROBE_COUNT)], all_points)
        nearest: FloatArray = np.sqrt(np.minimum.reduceat(squares, starts, axis=1)).mean(axis=0)
        return nearest

    distances = np.array([measure_distances(path) for path in paths])
    distances = (distances + distances.T) / 2
    rows = {int(group): track_group[selected] == group for group in groups}
    pairs = {(a, b): float(distances[np.ix_(rows[a], rows[b])].mean()) for a, b in combinations(rows, 2)}
    within = [
        distances[np.ix_(own, own)][np.triu_indices(own.sum(), 1)].mean() for own in rows.values() if own.sum() > 1
    ]
    return Separation(float(np.mean(list(pairs.values()))), float(np.mean(within)) if within else None, pairs)


def _resample_by_arc_length(path: FloatArray) -> FloatArray:
    """Resample `path` by arc length. Within a QRS, sample spacing exceeds the distance between beats."""
    if len(path) == 1:
        return path
    lengths = np.cumsum([0, *np.linalg.norm(np.diff(path, axis=0), axis=1)])
    steps = np.linspace(0, lengths[-1], TRACK_POINTS)
    return np.column_stack([np.interp(steps, lengths, axis) for axis in path.T])
