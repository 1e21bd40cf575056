"""Heart rate variability from normal-to-normal intervals, after the 1996 ESC/NASPE Task Force.

Ectopic beats are left out, not corrected: successive differences never span an interval that was left out.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ecgwin.analysis.criteria import compute_valid_rr_intervals, match_codes
from ecgwin.analysis.hrv_nonlinear import LONG_SCALES, SHORT_SCALES, compute_dfa_exponent, compute_sample_entropy
from ecgwin.core.array_types import FloatArray, Mask
from ecgwin.core.column_table import ColumnTable
from ecgwin.core.labels import AV_BLOCK_RHYTHMS, CONDUCTED_BEATS, SINUS_RHYTHMS, Rhythm
from ecgwin.core.results import Reading

NN_RANGE_S = (0.3, 2.5)
MIN_NN_PAIRS = 5
MIN_NN_FRACTION = 0.5
"""With fewer of the valid intervals, the NN intervals do not represent the sinus rhythm."""
MAX_BLOCK_FRACTION = 0.05
"""With more of the intervals in AV block, the variability is that of conduction and not of the sinus node."""
ENTROPY_TOLERANCE_SD = 0.2
SEGMENT_S = 300
MIN_SPECTRUM_S = 120
MIN_COVERAGE = 0.8
"""Minimum fraction of a segment covered by NN intervals, so that its spectrum is not mostly interpolation."""
GRID_HZ = 2
BANDS_HZ = {"vlf": (0.0033, 0.04), "lf": (0.04, 0.15), "hf": (0.15, 0.4)}

_POSSIBLY_SINUS = (*SINUS_RHYTHMS, Rhythm.BIGEMINY, Rhythm.TRIGEMINY, Rhythm.UNKNOWN)
"""Beats have the rhythm `unknown` if their annotations name none."""


@dataclass(frozen=True, eq=False)
class Spectrum:
    frequency_hz: FloatArray
    power_ms2_per_hz: FloatArray

    def compute_band_power_ms2(self, band: str) -> float:
        low_hz, high_hz = BANDS_HZ[band]
        inside = (self.frequency_hz >= low_hz) & (self.frequency_hz < high_hz)
        return float(self.power_ms2_per_hz[inside].sum() * self.frequency_hz[1])


@dataclass(frozen=True, eq=False)
class HrvMetrics:
    """A metric is None if the recording is too short or has too few normal beats for it."""

    nn_count: int
    mean_nn_ms: float
    sdnn_ms: float
    rmssd_ms: float
    pnn50_percent: float
    sd1_ms: float
    sd2_ms: float
    sdann_ms: float | None
    sdnn_index_ms: float | None
    vlf_ms2: float | None
    lf_ms2: float | None
    hf_ms2: float | None
    spectrum: Spectrum | None
    dfa_alpha1: float | None
    dfa_alpha2: float | None
    sample_entropy: float | None

    @property
    def lf_hf(self) -> float | None:
        return self.lf_ms2 / self.hf_ms2 if self.lf_ms2 is not None and self.hf_ms2 else None

    @property
    def lf_nu(self) -> float | None:
        """LF power in normalized units: the percentage of the power from 0.04 to 0.4 Hz."""
        return None if self.lf_hf is None else 100 * self.lf_hf / (1 + self.lf_hf)

    @property
    def hf_nu(self) -> float | None:
        return None if self.lf_nu is None else 100 - self.lf_nu


@dataclass(frozen=True, eq=False)
class Tachogram(ColumnTable):
    """The RR intervals between consecutive beats."""

    end_s: FloatArray
    rr_ms: FloatArray
    """NaN where the interval overlaps a gap, noise or VF."""
    is_nn: Mask
    """Whether the interval is valid and lies between two conducted sinus beats."""
    in_block: Mask

    @classmethod
    def from_reading(cls, reading: Reading) -> Self:
        beats, rr_s = reading.beats, compute_valid_rr_intervals(reading)[1:]
        is_normal = match_codes(beats.kind, CONDUCTED_BEATS) & match_codes(beats.rhythm, _POSSIBLY_SINUS)
        is_nn = is_normal[:-1] & is_normal[1:] & (rr_s >= NN_RANGE_S[0]) & (rr_s <= NN_RANGE_S[1])
        return cls(beats.time_s[1:], 1000 * rr_s, is_nn, match_codes(beats.rhythm[1:], [*AV_BLOCK_RHYTHMS.values()]))

    def select_window(self, start_s: float, end_s: float) -> Self:
        """Return the intervals that end from `start_s` until `end_s`."""
        return self[slice(*np.searchsorted(self.end_s, [start_s, end_s]))]

    @property
    def withheld_reason(self) -> str:
        """Why these intervals have no HRV metrics, as a lowercase clause. Empty if they have."""
        valid_count, nn_count = int(np.isfinite(self.rr_ms).sum()), int(self.is_nn.sum())
        if (block_count := int(self.in_block.sum())) > MAX_BLOCK_FRACTION * valid_count:
            return f"{block_count:,} of {valid_count:,} RR intervals are in AV block (over {MAX_BLOCK_FRACTION:.0%})"
        if nn_count < MIN_NN_FRACTION * valid_count:
            return f"only {nn_count:,} of {valid_count:,} RR intervals are normal ({MIN_NN_FRACTION:.0%} are needed)"
        if (pair_count := int(np.sum(self.is_nn[:-1] & self.is_nn[1:]))) < MIN_NN_PAIRS:
            return f"only {pair_count} pairs of normal intervals are adjacent ({MIN_NN_PAIRS} are needed)"
        return ""

    def compute_metrics(self) -> HrvMetrics | None:
        """Return the HRV metrics, or None if there is a `withheld_reason`."""
        if self.withheld_reason:
            return None
        nn_ms, nn_end_s = self.rr_ms[self.is_nn], self.end_s[self.is_nn]
        is_pair = self.is_nn[:-1] & self.is_nn[1:]
        before, after = self.rr_ms[:-1][is_pair], self.rr_ms[1:][is_pair]
        triples_ms = sliding_window_view(self.rr_ms, 3)[is_pair[:-1] & is_pair[1:]]
        differences_ms, sdnn_ms = after - before, float(nn_ms.std(ddof=1))
        sdann_ms, sdnn_index_ms = _compute_segment_metrics(nn_ms, nn_end_s)
        spectrum = _compute_spectrum(nn_ms, nn_end_s)
        has_vlf = nn_end_s[-1] - nn_end_s[0] >= SEGMENT_S
        return HrvMetrics(
            nn_count=len(nn_ms),
            mean_nn_ms=float(nn_ms.mean()),
            sdnn_ms=sdnn_ms,
            rmssd_ms=float(np.sqrt(np.mean(differences_ms**2))),
            # The Task Force divides by the number of NN intervals, not of differences.
            # Round, so that floating-point error does not decide a difference of exactly 50 ms.
            pnn50_percent=float(100 * np.sum(np.abs(differences_ms).round(3) > 50) / len(nn_ms)),
            sd1_ms=float(differences_ms.std(ddof=1) / np.sqrt(2)),
            sd2_ms=float((after + before).std(ddof=1) / np.sqrt(2)),
            sdann_ms=sdann_ms,
            sdnn_index_ms=sdnn_index_ms,
            vlf_ms2=spectrum.compute_band_power_ms2("vlf") if spectrum and has_vlf else None,
            lf_ms2=spectrum.compute_band_power_ms2("lf") if spectrum else None,
            hf_ms2=spectrum.compute_band_power_ms2("hf") if spectrum else None,
            spectrum=spectrum,
            dfa_alpha1=compute_dfa_exponent(nn_ms, SHORT_SCALES),
            dfa_alpha2=compute_dfa_exponent(nn_ms, LONG_SCALES),
            sample_entropy=compute_sample_entropy(triples_ms, ENTROPY_TOLERANCE_SD * sdnn_ms),
        )


def compute_hrv(reading: Reading) -> HrvMetrics | None:
    """Return the whole recording's HRV metrics, or None if there is a `Tachogram.withheld_reason`."""
    return Tachogram.from_reading(reading).compute_metrics()


def _compute_segment_metrics(nn_ms: FloatArray, nn_end_s: FloatArray) -> tuple[float | None, float | None]:
    """Return SDANN and the SDNN index, over the segments that are at least half NN intervals."""
    segment = ((nn_end_s - nn_end_s[0]) // SEGMENT_S).astype(np.intp)
    sums = np.bincount(segment, nn_ms)
    usable = sums >= SEGMENT_S * 1000 / 2
    if usable.sum() < 3:
        return None, None
    counts = np.bincount(segment)[usable]
    means = sums[usable] / counts
    variances = (np.bincount(segment, nn_ms**2)[usable] - counts * means**2) / (counts - 1)
    return float(means.std(ddof=1)), float(np.sqrt(variances.clip(0)).mean())


def _compute_spectrum(nn_ms: FloatArray, nn_end_s: FloatArray) -> Spectrum | None:
    """Welch's method over half-overlapping five-minute segments."""
    grid_s = np.arange(nn_end_s[0], nn_end_s[-1], 1 / GRID_HZ)
    size = min(len(grid_s), SEGMENT_S * GRID_HZ)
    if size < MIN_SPECTRUM_S * GRID_HZ:
        return None
    starts = np.arange(0, len(grid_s) - size + 1, size // 2)
    first, last = np.searchsorted(nn_end_s, [grid_s[starts], grid_s[starts + size - 1]])
    elapsed_s = np.concatenate([[0], np.cumsum(nn_ms) / 1000])
    covered_s = elapsed_s[last] - elapsed_s[first]
    usable = covered_s >= MIN_COVERAGE * size / GRID_HZ
    if not usable.any():
        return None
    segments = sliding_window_view(np.interp(grid_s, nn_end_s, nn_ms), size)[starts[usable]]
    window = np.hanning(size + 1)[:-1]
    transform = np.fft.rfft((segments - segments.mean(axis=1, keepdims=True)) * window)
    power = 2 * np.abs(transform) ** 2 / (GRID_HZ * np.sum(window**2))
    frequency_hz = np.fft.rfftfreq(size, 1 / GRID_HZ)
    in_range = frequency_hz <= 0.5
    # Linear interpolation attenuates amplitudes by sinc squared. Above half the heart rate there is
    # only interpolation ripple.
    cycles = frequency_hz[in_range] * (covered_s[usable] / (last - first)[usable])[:, None]
    gain = np.where(cycles <= 0.5, np.sinc(cycles.clip(max=0.5)) ** -4, 0)
    return Spectrum(frequency_hz[in_range], (power[:, in_range] * gain).mean(axis=0))
