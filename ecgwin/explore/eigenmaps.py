"""Laplacian eigenmaps as the paper on cardiac manifolds defines them, for any number of points.

With R the distances between points, W = exp(-R²/σ²) and D the row sums of W, the coordinates are the second
and later right singular vectors of D⁻¹W. This differs from scikit-learn's `SpectralEmbedding`.

Small inputs are solved exactly. Otherwise W is approximated by F Fᵀ, a pivoted Cholesky (Nyström) factor, and
F is extended until the coordinates converge. Random pivots are insufficient: an outlier has a small degree,
so D⁻¹ magnifies its approximation error.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ecgwin.core.array_types import FloatArray, IntArray
from ecgwin.core.errors import EcgError
from ecgwin.core.progress import Progress, ignore_progress
from ecgwin.explore.blas import limit_blas_threads
from ecgwin.explore.pca import normalize_signs

MAX_COORDINATES = 20
SINGULAR_VALUE_COUNT = 11
"""The discarded first, and ten relevant ones."""
MAX_EXACT_POINTS = 700
MIN_SIGMA_FRACTION = 0.01
"""As a fraction of the mean distance."""
CONVERGENCE_DEGREES = 0.6
PIVOTS_PER_ROUND = 64
CANDIDATE_COUNT = 512
OUTLIER_COUNT, OUTLIER_PERIOD = 16, 8
MAX_FLOAT64_POINTS = 20_000
MAX_FACTOR_VALUES = 500_000_000
MEASURED_PAIRS = 8_000_000
BLOCK_ROWS = 2048


@dataclass(frozen=True, eq=False)
class Eigenmap:
    coordinates: FloatArray
    """A row for each point. Each column has unit length."""
    singular_values: FloatArray
    """The leading ones of D⁻¹W. The first belongs to the discarded, constant coordinate."""
    sigma: float
    drift_degrees: float = 0.0
    """Rotation of the coordinates at the last doubling of the factor: an estimate of their error."""


@limit_blas_threads()
def compute_laplacian_eigenmaps(
    points: FloatArray, count: int = 3, sigma: float | None = None, progress: Progress = ignore_progress
) -> Eigenmap:
    """Return the first `count` relevant coordinates of each row. σ defaults to the mean distance."""
    if not 1 <= count <= MAX_COORDINATES:
        raise EcgError(f"coordinate count must be 1 to {MAX_COORDINATES}, got {count}")
    if sigma is not None and not 0 < sigma < np.inf:
        raise EcgError(f"σ must be a positive number, got {sigma:g}")
    if len(points) <= count:
        raise EcgError(f"{count} coordinates require at least {count + 1} points, got {len(points)}")
    if not np.ptp(points, axis=0).any():
        raise EcgError("the signal is flat: all points are identical")
    mean_distance = estimate_mean_distance(points)
    if sigma and sigma < MIN_SIGMA_FRACTION * mean_distance:
        raise EcgError(
            f"σ must be at least {MIN_SIGMA_FRACTION * mean_distance:.3g} for points to have neighbors, "
            f"got {sigma:g}; the default is {mean_distance:.3g}"
        )
    sigma = sigma or mean_distance
    if len(points) <= MAX_EXACT_POINTS:
        centered = points - points.mean(axis=0, dtype=np.float64)
        weights = np.exp(-compute_squared_distances(centered, centered) / sigma**2)
        _, singular_values, rows = np.linalg.svd(weights / weights.sum(axis=1, keepdims=True))
        singular_values = singular_values[singular_values > 1e-12]
        vectors, drift = rows[: min(count + 1, len(singular_values))].T, 0.0
    else:
        factor = _NystromFactor(points, sigma)
        vectors, drift = _compute_converged_vectors(factor, count + 1, progress)
        singular_values = factor.singular_values
    if vectors.shape[1] <= count:
        raise EcgError(f"{count} coordinates requested, but only {vectors.shape[1] - 1} exist at σ = {sigma:.4g}")
    return Eigenmap(
        normalize_signs(vectors[:, 1:].T).T, singular_values[: max(count + 1, SINGULAR_VALUE_COUNT)], sigma, drift
    )


def estimate_mean_distance(points: FloatArray) -> float:
    """Return the mean pairwise distance: exact up to 2,800 rows, then to about 0.05%.

    Rows are shuffled into blocks, and all pairs within a block are measured. Every row is then in equally
    many pairs, which cancels the main error of sampling pairs at random.
    """
    block_count = -(-len(points) // max(256, MEASURED_PAIRS // len(points)))
    total, pairs = 0.0, 0
    for rows in np.array_split(np.random.default_rng(0).permutation(len(points)), block_count):
        block = points[rows].astype(np.float64)
        block -= block.mean(axis=0)
        total += float(np.sqrt(compute_squared_distances(block, block)).sum())
        pairs += len(rows) * (len(rows) - 1)
    return total / pairs


def compute_squared_distances(rows: FloatArray, others: FloatArray) -> FloatArray:
    squares: FloatArray = rows @ (-2 * others.T)
    squares += np.einsum("ij,ij->i", rows, rows)[:, None]
    squares += np.einsum("ij,ij->i", others, others)
    return np.maximum(squares, 0, out=squares)


def compute_max_angle_degrees(one: FloatArray, other: FloatArray) -> float:
    """Return the largest principal angle between two sets of orthonormal columns."""
    cosine = np.linalg.svd(one.T @ other, compute_uv=False).min()
    return float(np.degrees(np.arccos(min(cosine, 1))))


class _NystromFactor:
    """F, grown a few columns at a time. A large one is stored in single precision, to save memory."""

    def __init__(self, points: FloatArray, sigma: float) -> None:
        self._points, self._sigma = points, sigma
        self._center = points.mean(axis=0, dtype=np.float64)
        self._columns: list[FloatArray] = []
        self._residual_diagonal = np.ones(len(points))
        self._rng = np.random.default_rng(0)
        self.size = len(points)
        self.width = 0
        self.singular_values: FloatArray = np.empty(0)
        """Set by `compute_singular_vectors`, largest first."""
        self._dtype, self._tolerance = ("f8", 1e-11) if self.size <= MAX_FLOAT64_POINTS else ("f4", 1e-6)

    @property
    def is_exact(self) -> bool:
        return bool(self._residual_diagonal.max() < 5 * self._tolerance)

    def add_columns(self) -> None:
        candidates = self._sample_candidates()
        known, scaled = self._get_rows(candidates), self._scale_points(candidates)
        pivots, triangle = _select_pivots(
            np.exp(-compute_squared_distances(scaled, scaled)) - known @ known.T, self._tolerance
        )
        known, scaled, whiten = known[pivots], scaled[pivots], np.linalg.inv(triangle).T
        columns = np.empty((self.size, len(pivots)), self._dtype)
        for span in self._iter_blocks():
            weights = np.exp(-compute_squared_distances(self._scale_points(span), scaled))
            block = (weights - self._get_rows(span) @ known.T) @ whiten
            self._residual_diagonal[span] -= np.einsum("ij,ij->i", block, block)
            columns[span] = block
        self._residual_diagonal[candidates[pivots]] = 0
        self._columns.append(columns)
        self.width += len(pivots)

    def compute_singular_vectors(self, count: int) -> tuple[FloatArray, float]:
        """Return right singular vectors of D⁻¹FFᵀ, computed from two `width` x `width` matrices.

        Also return the angle in degrees by which the residual could rotate the weakest vector.
        """
        totals = np.concatenate([part.sum(axis=0, dtype=np.float64) for part in self._columns])
        plain, weighted = np.zeros((2, self.width, self.width))
        for span in self._iter_blocks():
            rows = self._get_rows(span)
            plain += rows.T @ rows
            rows /= np.maximum(rows @ totals, 1)[:, None]
            weighted += rows.T @ rows
        root = np.linalg.cholesky(weighted)
        squares, eigenvectors = np.linalg.eigh(root.T @ plain @ root)
        significant = np.flatnonzero(squares > 1e-16 * squares[-1])[::-1]
        self.singular_values, leading = np.sqrt(squares[significant]), significant[:count]
        mixture = root @ eigenvectors[:, leading] / np.sqrt(squares[leading])
        error_angle = np.arctan(np.abs(self._residual_diagonal).mean() / np.sqrt(squares[leading[-1]]))
        vectors = np.concatenate([self._get_rows(span) @ mixture for span in self._iter_blocks()])
        return vectors, float(np.degrees(error_angle))

    def _sample_candidates(self) -> IntArray:
        """Return the points with the largest residuals, and others sampled in proportion to theirs."""
        residuals = np.maximum(self._residual_diagonal, 0)
        priorities = residuals / self._rng.exponential(size=self.size)
        worst = np.argpartition(residuals, -OUTLIER_COUNT)[-OUTLIER_COUNT:]
        return np.union1d(worst, np.argpartition(priorities, -CANDIDATE_COUNT)[-CANDIDATE_COUNT:])

    def _iter_blocks(self) -> Iterator[slice]:
        return (slice(start, start + BLOCK_ROWS) for start in range(0, self.size, BLOCK_ROWS))

    def _scale_points(self, rows: slice | IntArray) -> FloatArray:
        scaled: FloatArray = self._points[rows] - self._center
        scaled /= self._sigma
        return scaled

    def _get_rows(self, rows: slice | IntArray) -> FloatArray:
        nothing = np.empty((len(self._residual_diagonal[rows]), 0))
        return np.hstack([nothing, *(part[rows] for part in self._columns)])


def _select_pivots(residual: FloatArray, tolerance: float) -> tuple[list[int], FloatArray]:
    """Return one round's pivots and their Cholesky factor.

    Most pivots maximize the explained residual, which at equal width is several times more accurate than
    farthest-point selection. The rest have the largest residual, to cover outliers.
    """
    remaining, energy = residual.diagonal().copy(), np.einsum("ij,ij->i", residual, residual)
    # A pivot far smaller than the round's first would magnify rounding in the points not drawn.
    smallest = max(tolerance, 1e-4 * float(remaining.max()))
    columns = np.zeros((len(residual), PIVOTS_PER_ROUND))
    pivots: list[int] = []
    while len(pivots) < PIVOTS_PER_ROUND and remaining.max() > smallest:
        threshold = max(smallest, 0.02 * float(remaining.max()))
        gains = np.where(remaining >= threshold, energy / np.maximum(remaining, threshold), -np.inf)
        pivot = int((gains if len(pivots) % OUTLIER_PERIOD else remaining).argmax())
        column = (residual[pivot] - columns @ columns[pivot]) / np.sqrt(remaining[pivot])
        overlap = residual @ column - columns @ (column @ columns)
        energy += column * (column * (column @ column) - 2 * overlap)
        columns[:, len(pivots)] = column
        remaining -= column**2
        pivots.append(pivot)
    return pivots, columns[pivots, : len(pivots)]


def _compute_converged_vectors(factor: _NystromFactor, count: int, progress: Progress) -> tuple[FloatArray, float]:
    max_width = min(2048 if factor.size < 10_000 else 1024, MAX_FACTOR_VALUES // factor.size)
    width, vectors = PIVOTS_PER_ROUND, None
    while True:
        while factor.width < width and not factor.is_exact:
            progress(factor.width / (factor.width + 128))
            before = factor.width
            factor.add_columns()
            if factor.width == before:
                return factor.compute_singular_vectors(count)
        coarser, (vectors, drift) = vectors, factor.compute_singular_vectors(count)
        if factor.is_exact:
            return vectors, drift
        # The first round samples uniformly, so only a later round is sure to include the outliers.
        if coarser is not None:
            drift = compute_max_angle_degrees(coarser[:, 1:], vectors[:, 1:])
            if drift < CONVERGENCE_DEGREES or 2 * width > max_width:
                return vectors, drift
        width *= 2
