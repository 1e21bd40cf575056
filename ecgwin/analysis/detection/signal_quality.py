"""Signal quality per hop (missing, noisy, VF or valid), and which QRS candidates it admits as beats."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ecgwin.analysis.classification.beat_probabilities import compute_artifact_probability
from ecgwin.analysis.detection.amplitude_gate import AmplitudeGate
from ecgwin.analysis.front_end import Candidates
from ecgwin.analysis.models.layout import SignalClass
from ecgwin.core.array_types import FloatArray, IntArray, Mask
from ecgwin.dsp.rolling import compute_latch_state, compute_rolling_sum, count_since_reset

SMOOTHING_HOPS = 8
_STATIONARITY_HOPS = 32
_VF_ONSET, _VF_OFFSET = 0.55, 0.08
_VT_PROBABILITY, _VF_TO_VT_OFFSET = 0.7, 0.25
"""VF ends sooner if the rhythm stays ventricular, since VT has its own alarm."""
_NOISE_ONSET, _NOISE_OFFSET = 0.58, 0.3
_MAX_CLEAR_PROBABILITY = 0.3
"""Of noise or VF, for a hop to count toward asystole."""
_FLAT_FRACTION, _FLAT_MV = 0.25, 0.06
"""An amplitude below this fraction of the patient's QRS amplitude, or this voltage, counts as a flat line."""
_MIN_VF_FRACTION, _MIN_VF_MV = 0.04, 0.03
_MAX_STATIONARY_SPREAD = 0.3
"""The variance of hop amplitudes over their squared mean. Motion artifact has more than amplifier noise."""
_MAX_ARTIFACT_PROBABILITY, _MAX_DOUBTFUL_ARTIFACT_PROBABILITY, _MIN_QRS_PROBABILITY = 0.5, 0.35, 0.4
_CANDIDATE_NOISE_PROBABILITY, _CERTAIN_ARTIFACT_PROBABILITY = 0.5, 0.03
_SERIES_BEATS, _SERIES_HOPS, _SERIES_ARTIFACT_PROBABILITY = 3, 52, 0.05
_MAX_VT_RR_HOPS = 7
_LEVEL_BEATS, _MIN_SATURATION_OFFSET, _CONSTANT_FRACTION = 4, 1.5, 1e-3
"""Both limits are in QRS amplitudes. A hop's level may lie on the QRS itself, which gives up to one."""
_DOUBT_HOPS, _MAX_SINUS_DOUBT = 16, 0.12


@dataclass(frozen=True, eq=False)
class SignalQualityFrames:
    """Consecutive hops, a row each."""

    first: int
    missing: Mask
    noisy: Mask
    vf: Mask
    clear: Mask
    """Hops in which the lack of a beat counts toward a pause or asystole."""
    quality: FloatArray
    may_be_ventricular: Mask
    """Hops after signal that resembles VT or VF, in which sinus rhythm would be a guess."""

    @property
    def invalid(self) -> Mask:
        return self.missing | self.noisy | self.vf


class BeatCriteria(NamedTuple):
    """A row for each QRS candidate."""

    max_artifact_probability: FloatArray
    is_isolated: Mask
    """In noise, and not after a series of likely beats."""

    def find_beats(self, artifact_probability: FloatArray) -> Mask:
        return ~self.is_isolated & (artifact_probability < self.max_artifact_probability)


class SignalQualityEstimator:
    def __init__(self, calibrated: bool) -> None:
        self._calibrated, self._gate = calibrated, AmplitudeGate()
        self._recent = np.zeros((_STATIONARITY_HOPS - 1, 8))
        self._is_vf = self._is_noisy = False
        self._hops_since_beat = 0
        self._beat_levels: FloatArray = np.full(_LEVEL_BEATS, np.nan, np.float32)
        self._likely_hops: IntArray = np.full(_SERIES_BEATS, -2 * _SERIES_HOPS)

    def push(self, candidates: Candidates) -> tuple[SignalQualityFrames, BeatCriteria]:
        detections, encodings = candidates
        missing, amplitude = np.isnan(detections.amplitude), np.nan_to_num(detections.amplitude)
        hop_count, rows = len(missing), detections.hop - detections.first_hop
        artifact_probability = compute_artifact_probability(encodings.logits)
        is_plausible, references = self._gate.push(candidates, artifact_probability)
        reference = references[np.bincount(rows, minlength=hop_count).cumsum()]
        has_beat = np.zeros(hop_count, bool)
        has_beat[rows[is_plausible & (artifact_probability < _MAX_ARTIFACT_PROBABILITY)]] = True
        hops_since_beat = count_since_reset(~has_beat, has_beat, self._hops_since_beat)
        self._hops_since_beat = int(hops_since_beat[-1])

        _, vt, vf, noise = (detections.signal_probabilities[:, member] * ~missing for member in SignalClass)
        # A ventricular rhythm without separate beats is flutter or polymorphic, and counts as VF.
        ventricular, vf = vf + vt, vf + vt * (hops_since_beat > _MAX_VT_RR_HOPS)
        is_saturated = self._find_saturation(detections.level, amplitude, reference, has_beat)
        noise[is_saturated] = 1
        is_large = is_saturated | (amplitude > np.fmax(_FLAT_FRACTION * reference, _FLAT_MV * self._calibrated))
        may_be_vf = amplitude > np.fmax(_MIN_VF_FRACTION * reference, _MIN_VF_MV * self._calibrated)
        columns = [vf, noise, is_large, may_be_vf, amplitude, np.square(amplitude, dtype=float), amplitude == 0]
        columns.append(ventricular)
        history = np.concatenate([self._recent, np.stack(columns, axis=1)])
        self._recent = history[hop_count:]
        vf_mean, noise_mean, large_fraction, vf_size_fraction = (
            compute_rolling_sum(history[:, :4], SMOOTHING_HOPS)[-hop_count:].T / SMOOTHING_HOPS
        )
        is_flat, vf_mean = large_fraction == 0, vf_mean * (vf_size_fraction > 0)

        is_vt = compute_rolling_sum(history[:, 7], SMOOTHING_HOPS)[-hop_count:] > _VT_PROBABILITY * SMOOTHING_HOPS
        vf_offset = vf_mean < np.where(is_vt, _VF_TO_VT_OFFSET, _VF_OFFSET)
        is_vf = compute_latch_state(vf_mean > _VF_ONSET, vf_offset, self._is_vf)
        not_noise = is_flat | is_vf
        # The networks take a long pause for noise, which must not start an episode at the QRS that ends it.
        noise_onset = (noise_mean > _NOISE_ONSET) & (noise > _NOISE_OFFSET) & ~not_noise
        is_noisy = compute_latch_state(noise_onset, (noise_mean < _NOISE_OFFSET) | not_noise, self._is_noisy)
        self._is_vf, self._is_noisy = bool(is_vf[-1]), bool(is_noisy[-1])
        clear = ~is_noisy & ((noise + vf < _MAX_CLEAR_PROBABILITY) | is_flat)
        if not self._calibrated and np.isnan(reference[0]):
            # With no scale and no QRS to compare with, steady noise may be a flat line. When in doubt, alarm.
            mean, mean_square, zeros = compute_rolling_sum(history[:, 4:7], _STATIONARITY_HOPS)[-hop_count:].T
            count = np.minimum(detections.first_hop + 1 + np.arange(hop_count), _STATIONARITY_HOPS)
            is_steady = (mean_square * count <= (1 + _MAX_STATIONARY_SPREAD) * mean**2) | (zeros > 0)
            clear |= is_steady & np.isnan(reference)
        frames = SignalQualityFrames(
            detections.first_hop,
            missing,
            is_noisy & ~missing,
            is_vf & ~missing,
            clear & ~missing & ~is_vf,
            (1 - noise_mean) * ~missing,
            compute_rolling_sum(history[:, 7], _DOUBT_HOPS)[-hop_count:] > _MAX_SINUS_DOUBT * _DOUBT_HOPS,
        )
        is_in_noise = (is_noisy | (noise > _CANDIDATE_NOISE_PROBABILITY))[rows]
        if len(rows):
            recent_noise = (
                compute_rolling_sum(history[:, 1], _STATIONARITY_HOPS)[-hop_count:][rows] / _STATIONARITY_HOPS
            )
            is_certain = np.maximum(artifact_probability, noise[rows]) < _CERTAIN_ARTIFACT_PROBABILITY
            is_in_noise = (is_in_noise | (recent_noise > _NOISE_OFFSET)) & ~is_certain
        is_doubtful = is_in_noise | (detections.qrs_probability < _MIN_QRS_PROBABILITY)
        thresholds = np.where(is_doubtful, _MAX_DOUBTFUL_ARTIFACT_PROBABILITY, _MAX_ARTIFACT_PROBABILITY)
        # Noise now and then resembles one QRS, but not a series of them.
        is_supported = self._find_series(detections.hop, artifact_probability < _SERIES_ARTIFACT_PROBABILITY)
        return frames, BeatCriteria(thresholds * (is_plausible & ~is_vf[rows]), is_in_noise & ~is_supported)

    def _find_saturation(self, level: FloatArray, amplitude: FloatArray, reference: FloatArray, has_beat: Mask) -> Mask:
        """Return the hops that are constant far from the last beats' level, as at an amplifier's limit."""
        levels = np.concatenate([self._beat_levels, level[has_beat]])
        self._beat_levels = levels[-_LEVEL_BEATS:]
        # Clipping is often preceded by a drift that the beats ride on.
        offset = np.abs(level - levels[has_beat.cumsum()])
        is_offset: Mask = offset > _MIN_SATURATION_OFFSET * reference
        return is_offset & (amplitude < _CONSTANT_FRACTION * reference)

    def _find_series(self, hop: IntArray, is_likely: Mask) -> Mask:
        """Return which candidates follow `_SERIES_BEATS` likely beats within `_SERIES_HOPS`."""
        likely_hops = np.concatenate([self._likely_hops, hop[is_likely]])
        self._likely_hops = likely_hops[-_SERIES_BEATS:]
        is_supported: Mask = hop - likely_hops[is_likely.cumsum() - is_likely] <= _SERIES_HOPS
        return is_supported
