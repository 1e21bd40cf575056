"""Principal components of waveforms, after Lux's "An old but powerful tool for ECG analysis"."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ecgwin.core.array_types import FloatArray
from ecgwin.core.errors import EcgError

BLOCK_ROWS = 1024


@dataclass(frozen=True, eq=False)
class PrincipalComponents:
    mean: FloatArray
    covariance: FloatArray
    eigenvalues: FloatArray
    """Largest first."""
    eigenvectors: FloatArray
    """One of unit length in each row."""

    @classmethod
    def from_waveforms(cls, waveforms: FloatArray) -> Self:
        """Return the components of an ensemble with a waveform in each row."""
        if len(waveforms) < 2:
            raise EcgError(f"PCA requires at least 2 waveforms, got {len(waveforms)}")
        # Subtract an approximate mean first, so that an offset causes no float32 cancellation error.
        count, approximate_mean = len(waveforms), waveforms[:BLOCK_ROWS].mean(axis=0)
        total, scatter = (np.zeros(len(approximate_mean)), np.zeros((len(approximate_mean), len(approximate_mean))))
        for start in range(0, count, BLOCK_ROWS):
            centered = waveforms[start : start + BLOCK_ROWS] - approximate_mean
            total += np.ones(len(centered), centered.dtype) @ centered
            scatter += centered.T @ centered
        return cls.from_covariance(
            approximate_mean + total / count, (scatter - np.outer(total, total) / count) / (count - 1)
        )

    @classmethod
    def from_covariance(cls, mean: FloatArray, covariance: FloatArray) -> Self:
        values, vectors = np.linalg.eigh(covariance)
        return cls(mean, covariance, np.maximum(values[::-1], 0), normalize_signs(vectors.T[::-1]))

    @property
    def rms_normalized(self) -> FloatArray:
        """The eigenvectors scaled to a root mean square of one, as the paper draws them."""
        scaled: FloatArray = self.eigenvectors * np.sqrt(len(self.mean))
        return scaled

    def compute_explained_variance(self, count: int) -> float:
        """Return the fraction of the variance in the first `count` components."""
        total = self.eigenvalues.sum()
        return float(self.eigenvalues[:count].sum() / total) if total else 1.0

    def compute_residual_rms(self, count: int) -> float:
        """Return the expected RMS error of a reconstruction from `count` components."""
        return float(np.sqrt(self.eigenvalues[count:].sum() / len(self.mean)))

    def compute_coefficients(self, waveforms: FloatArray, count: int) -> FloatArray:
        basis, mean = self.eigenvectors[:count].T.astype(waveforms.dtype), self.mean.astype(waveforms.dtype)
        blocks = np.array_split(waveforms, len(waveforms) // BLOCK_ROWS + 1)
        return np.concatenate([(block - mean) @ basis for block in blocks])

    def reconstruct_waveforms(self, waveforms: FloatArray, count: int) -> FloatArray:
        """Return the waveforms from their first coefficients alone: the paper's noise filter."""
        reconstructed: FloatArray = self.mean + self.compute_coefficients(waveforms, count) @ self.eigenvectors[:count]
        return reconstructed

    def compute_rms_error(self, waveforms: FloatArray, count: int) -> float:
        return float(np.sqrt(np.mean((waveforms - self.reconstruct_waveforms(waveforms, count)) ** 2)))

    def compute_compression_ratio(self, waveform_count: int, count: int) -> float:
        """Return the compression ratio of an ensemble, including the mean and the eigenvectors."""
        length = len(self.mean)
        return waveform_count * length / (waveform_count * count + (count + 1) * length)


def normalize_signs(vectors: FloatArray) -> FloatArray:
    """Negate rows so that their largest-magnitude element is positive; a solver's signs are arbitrary."""
    largest = np.take_along_axis(vectors, np.abs(vectors).argmax(axis=1)[:, None], axis=1)
    return np.where(largest < 0, -vectors, vectors)
