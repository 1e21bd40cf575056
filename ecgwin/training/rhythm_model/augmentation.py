"""Apply at random what electrodes, amplifiers and patients do to a strip, and update its labels."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.signal import butter, lfilter

from ecgwin.analysis.models.layout import FRAME_HZ, FRAME_SAMPLES, MODEL_HZ
from ecgwin.analysis.preprocessing import AMPLITUDE_LAG_SAMPLES
from ecgwin.core.array_types import FloatArray, IntArray, Mask
from ecgwin.training.rhythm_model import artifacts
from ecgwin.training.rhythm_model import strips as bits
from ecgwin.training.rhythm_model.donors import Donors
from ecgwin.training.rhythm_model.strips import Strip, Track

_AMBIGUOUS_NOISE, _UNREADABLE_NOISE = 0.27, 0.65
"""The ratio of noise RMS to QRS amplitude from which a signal may, and then must, be classified as noise."""
_HIGH_PASS_FILTERS = [butter(order, hz, "high", fs=MODEL_HZ) for order in (1, 2, 4) for hz in (4, 8, 15, 22, 28)]
_INVERSION_PROBABILITY = 0.25
_NAMED_PROBABILITY, _NAMED_INVERTED_PROBABILITY = 0.7, 0.15
"""That the network is told a lead's group. A named lead is seldom inverted, but its electrodes may be swapped."""


@dataclass(frozen=True, eq=False)
class AugmentedStrip:
    strip: Strip
    signal_classes: IntArray
    """The allowed classes of each lead, shape (leads, frames)."""
    is_lost: Mask
    """Where a lead shows none of the strip's waves, shape (leads, frames)."""


class Augmenter:
    def __init__(self, donors: Donors, rng: np.random.Generator) -> None:
        self._noise, self._vf, self._rng = donors.noise, donors.vf, rng

    def augment_strip(self, strip: Strip, severity: float) -> AugmentedStrip:
        """`severity`, from 0 to 1, scales the probability of everything that destroys information."""
        rng, leads = self._rng, strip.leads
        amplitudes = [_estimate_qrs_amplitude(lead) for lead in leads]
        if rng.random() < 0.09 * severity:
            strip = self._insert_ventricular_arrhythmia(strip, amplitudes)
        signal_classes = np.repeat(strip.tracks[Track.SIGNAL, None], len(leads), axis=0)
        is_lost = np.zeros(signal_classes.shape, bool)
        # After a steep high-pass, a pacing spike without capture could not be told from a QRS.
        has_pause = np.diff(strip.beat_s, prepend=0, append=strip.duration_s).max() > 2.5
        if rng.random() < 0.05 * severity and not has_pause:
            leads[:] = lfilter(*_HIGH_PASS_FILTERS[rng.integers(len(_HIGH_PASS_FILTERS))], leads - leads[:, :1])
            amplitudes = [_estimate_qrs_amplitude(lead) for lead in leads]
            strip = replace(strip, bundle=np.full_like(strip.bundle, bits.ANY_BUNDLE))
        elif rng.random() < 0.2:
            high, low = np.exp(-2 * np.pi * rng.uniform(0.3, 1.8) / MODEL_HZ), rng.uniform(0, 0.4)
            leads[:] = lfilter([1 - low, low - 1], np.convolve([1, -high], [1, -low]), leads - leads[:, :1])

        is_noisy = rng.random() < 0.55 * severity
        shared_loss = self._draw_span(strip.tracks.shape[1]) if rng.random() < 0.15 * severity else None
        for lead, classes, lost, amplitude in zip(leads, signal_classes, is_lost, amplitudes, strict=True):
            if is_noisy and rng.random() < 0.85:
                self._add_noise(lead, classes, amplitude, severity)
            self._add_artifacts(lead, amplitude, severity)
            loss = shared_loss
            if loss is None and len(leads) > 1 and rng.random() < 0.08:
                loss = self._draw_span(len(lost))
            if loss is None and rng.random() < 0.09 * severity:
                start = int(rng.integers(len(lost) - FRAME_HZ)) * (rng.random() < 0.6)
                loss = slice(start, start + int(FRAME_HZ * rng.triangular(0.3, 1, 14)))
                classes[loss], lost[loss] = self._insert_overload(lead, loss, amplitude), True
            elif loss is not None:
                classes[loss], lost[loss] = self._replace_signal(lead, loss, amplitude), True
            lead *= np.exp(rng.normal(-0.1, 0.4))
        is_inverted = rng.random(len(leads)) < _INVERSION_PROBABILITY
        leads[is_inverted] *= -1
        is_named = rng.random(len(leads)) < np.where(is_inverted, _NAMED_INVERTED_PROBABILITY, _NAMED_PROBABILITY)
        strip = replace(strip, lead_groups=strip.lead_groups * is_named)
        if is_lost.all(axis=0).any():
            strip = replace(strip, required_origins=0, has_vt=strip.has_vt and None)
        return AugmentedStrip(strip, signal_classes, is_lost)

    def _add_noise(self, lead: FloatArray, classes: IntArray, amplitude: float, severity: float) -> None:
        rng = self._rng
        level = np.exp(rng.uniform(np.log(0.012), np.log(0.9 * severity))) * self._draw_envelope(len(lead))
        lead += self._draw_noise(len(lead)) * level * amplitude
        frame_level = level[::FRAME_SAMPLES]
        classes[frame_level > _AMBIGUOUS_NOISE] |= bits.NOISE
        # A signal that may be VF is never dismissed as noise.
        classes[frame_level > _UNREADABLE_NOISE] &= bits.NOISE | bits.VF

    def _add_artifacts(self, lead: FloatArray, amplitude: float, severity: float) -> None:
        rng, count = self._rng, len(lead)
        tremor, pops, gain_step, clipping, quantization = rng.random(5) / severity
        if tremor < 0.03:
            # Tremor or tooth-brushing looks like VF, but the beats continue through it.
            waves = artifacts.render_vf(rng, count, rng.uniform(0.3, 1)) * self._draw_envelope(count)
            lead += waves * amplitude * rng.uniform(0.05, 0.4)
        if pops < 0.07:
            lead += artifacts.render_electrode_pops(rng, count) * amplitude
        if gain_step < 0.06:
            start = rng.integers(count)
            lead -= lead[start]
            lead[start:] *= np.exp(rng.uniform(-2.3, 2.3)) * rng.choice([1, 1, -1])
        if clipping < 0.03:
            np.clip(lead, *np.quantile(lead, rng.uniform(0, 0.04, 2) * [1, -1] + [0, 1]), out=lead)
        if quantization < 0.04:
            step = amplitude * rng.uniform(0.01, 0.07)
            lead[:] = np.convolve(np.round(lead / step) * step, [0.1, 0.8, 0.1], "same")

    def _replace_signal(self, lead: FloatArray, frames: slice, amplitude: float) -> int:
        """Replace `frames` by a gap, a flat line, calibration pulses or noise. Returns the allowed classes."""
        rng, span = self._rng, lead[frames.start * FRAME_SAMPLES : frames.stop * FRAME_SAMPLES]
        level, draw, count = span[0] + amplitude * rng.choice([0, 0, rng.normal(0, 2)]), rng.random(), len(span)
        if draw < 0.07:
            span[:] = np.nan
            return bits.ANY_SIGNAL
        if draw < 0.22:
            span[:] = level + self._draw_noise(count) * amplitude * rng.choice([0, np.exp(rng.uniform(-6, -3.5))])
            return bits.ORGANIZED | bits.NOISE
        if draw < 0.3:
            span[:] = level + artifacts.render_quantization_steps(rng, count) * amplitude * np.exp(rng.uniform(-5, -2))
            return bits.ORGANIZED | bits.NOISE
        if draw < 0.38:
            pulses = artifacts.render_calibration_pulses(rng, count)
            pulses += self._draw_noise(count) * np.exp(rng.uniform(-7, -3.5))
            span[:] = level + pulses * amplitude * np.exp(rng.normal(0, 0.5))
            return bits.NOISE
        noise = self._draw_noise(count) * np.exp(rng.choice([0, 1]) * artifacts.render_smooth_noise(rng, count, 0.7))
        if draw < 0.47:
            noise += 3 * artifacts.render_electrode_pops(rng, count)
        span[:] = level + noise * amplitude * np.exp(rng.uniform(-2.5, 1))
        return bits.NOISE

    def _insert_overload(self, lead: FloatArray, frames: slice, amplitude: float) -> int:
        """Replace `frames` by swings far larger than the QRS, as when an electrode is attached."""
        rng, span = self._rng, lead[frames.start * FRAME_SAMPLES : frames.stop * FRAME_SAMPLES]
        swings = artifacts.render_smooth_noise(rng, len(span), rng.uniform(0.03, 0.4)) * np.exp(rng.uniform(0, 2))
        swings = np.clip(swings + 0.1 * rng.random() * self._draw_noise(len(span)), -1, 1)
        span[:] = span[0] + swings * amplitude * np.exp(rng.uniform(0.7, 3.3))
        recovery = lead[frames.stop * FRAME_SAMPLES :]
        recovery += (span[-1] - recovery[:1]) * np.exp(-np.arange(len(recovery)) / (MODEL_HZ * rng.uniform(0.1, 1)))
        return bits.NOISE

    def _insert_ventricular_arrhythmia(self, strip: Strip, amplitudes: list[float]) -> Strip:
        """Replace a span of all leads by VF, or by a VT in which the QRS and T merge."""
        rng, tracks = self._rng, strip.tracks
        frames = self._draw_span(tracks.shape[1])
        spans = strip.leads[:, frames.start * FRAME_SAMPLES : frames.stop * FRAME_SAMPLES]
        count, disorder, is_vt = spans.shape[1], rng.uniform(0.05, 1), rng.random() < 0.4
        vt, added_s = artifacts.render_smooth_vt(rng, count) if is_vt else (None, np.empty(0))
        is_recorded = bool(self._vf) and disorder > 0.3 and rng.random() < 0.65
        for span, amplitude in zip(spans, amplitudes, strict=True):
            waves = vt if vt is not None else self._draw_vf(count, disorder, is_recorded)
            waves = waves + self._draw_noise(count) * np.exp(rng.uniform(-5, -2.2))
            if vt is None and rng.random() < 0.2:
                spike_s = np.arange(rng.random(), count / MODEL_HZ, rng.uniform(0.6, 1.2))
                waves += 3 * artifacts.render_pacing_spikes(rng, spike_s, count)
            span[:] = span[0] + waves * amplitude * np.exp(rng.uniform(-1.3 if is_vt else -2.2, 0.5))
        classes = bits.VT if is_vt else bits.VF if disorder > 0.3 else bits.VF | bits.VT
        labels = [classes, bits.ANY_ATRIAL, bits.ANY_AV, bits.PVC, classes != bits.VF | bits.VT, 1]
        tracks[:, frames] = np.c_[labels]
        for edge in (frames.start, frames.stop):
            tracks[Track.QRS_KNOWN, max(edge - 2, 0) : edge + 2] = 0
        start_s, end_s = frames.start / FRAME_HZ, frames.stop / FRAME_HZ
        first, last = np.searchsorted(strip.beat_s, [start_s, end_s])

        def splice_beats(values: np.ndarray, added: FloatArray | int) -> np.ndarray:
            inserted = np.broadcast_to(added, added_s.shape).astype(values.dtype)
            return np.concatenate([values[:first], inserted, values[last:]])

        return replace(
            strip,
            beat_s=splice_beats(strip.beat_s, start_s + added_s),
            origin=splice_beats(strip.origin, bits.PVC),
            bundle=splice_beats(strip.bundle, bits.ANY_BUNDLE),
            p_wave_s=strip.p_wave_s[(strip.p_wave_s < start_s) | (strip.p_wave_s > end_s)],
            required_origins=0,
            has_vt=None,
        )

    def _draw_vf(self, sample_count: int, disorder: float, is_recorded: bool) -> FloatArray:
        rng = self._rng
        if not is_recorded:
            return artifacts.render_vf(rng, sample_count, disorder)
        waves = artifacts.tile_signal(rng, self._vf[int(rng.integers(len(self._vf)))], 2 * sample_count)
        return bits.interpolate_rows(0.7 * waves[None], np.arange(sample_count) * rng.uniform(0.9, 1.25)).ravel()

    def _draw_span(self, frame_count: int) -> slice:
        rng = self._rng
        first = 0 if rng.random() < 0.3 else int(rng.integers(frame_count - FRAME_HZ))
        return slice(first, min(frame_count, first + round(FRAME_HZ * np.exp(rng.uniform(-0.3, 5)))))

    def _draw_noise(self, sample_count: int) -> FloatArray:
        """Return noise whose changes over `AMPLITUDE_LAG_SAMPLES` have an RMS of one."""
        rng, lag = self._rng, AMPLITUDE_LAG_SAMPLES
        draw = rng.random()
        if draw < 0.5 and self._noise:
            noise = self._draw_recorded_noise(sample_count)
            if rng.random() < 0.4:
                noise += rng.random() * self._draw_recorded_noise(sample_count)
        elif draw < 0.68:
            noise = artifacts.render_electrode_motion(rng, sample_count)
        elif draw < 0.95:
            noise = artifacts.render_colored_noise(rng, sample_count)
        else:
            # Mains hum that a slow converter has aliased into the band.
            noise = np.sin(np.arange(sample_count) * (2 * np.pi * rng.uniform(12, 55) / MODEL_HZ))
        rms = float(np.sqrt(np.mean(np.square(noise[lag:] - noise[:-lag]))))
        return np.asarray((noise - noise[0]) / max(rms, 0.04 * float(noise.std()), 1e-9), np.float32)

    def _draw_recorded_noise(self, sample_count: int) -> FloatArray:
        """There are few recordings, so the speed and phase vary: otherwise the networks memorize their waves."""
        rng = self._rng
        recorded = self._noise[int(rng.integers(len(self._noise)))]
        steps = np.exp(rng.normal(0.1, 0.3) + 0.3 * artifacts.render_smooth_noise(rng, sample_count, 0.4))
        positions = steps.cumsum(dtype=float) * (bits.OVERSAMPLED_HZ / MODEL_HZ)
        excerpt = artifacts.tile_signal(rng, recorded, int(positions[-1]) + 2)
        noise = bits.interpolate_rows(excerpt[None], positions)[0]
        pole = rng.uniform(0, 0.85)
        noise = lfilter([-pole, 1], [1, -pole], noise - noise[0])[:: 2 * rng.integers(2) - 1]
        return np.asarray(noise + rng.normal(0, 1.5) * rng.integers(2) * np.gradient(noise))

    def _draw_envelope(self, sample_count: int) -> FloatArray:
        if self._rng.random() < 0.5:
            return np.ones(sample_count, np.float32)
        variation = artifacts.render_smooth_noise(self._rng, sample_count, self._rng.uniform(0.7, 6))
        return np.clip(3 * variation, 0, 1)


def _estimate_qrs_amplitude(lead: FloatArray) -> float:
    changes = np.abs(lead[AMPLITUDE_LAG_SAMPLES::2] - lead[:-AMPLITUDE_LAG_SAMPLES:2])
    rank = int(0.99 * len(changes))
    return max(float(np.partition(changes, rank)[rank]), 1e-3)
