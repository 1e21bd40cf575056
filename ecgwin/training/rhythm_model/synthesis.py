"""Synthesize a labeled strip: draw a timeline of rhythms, and add real waves at its events."""

from random import Random

import numpy as np

from ecgwin.analysis.models.layout import FRAME_HZ, FRAME_SAMPLES, MODEL_HZ, BundleConduction
from ecgwin.core.array_types import FloatArray
from ecgwin.training.rhythm_model import artifacts, rhythms
from ecgwin.training.rhythm_model import strips as bits
from ecgwin.training.rhythm_model.donors import BeatSequence, Complex, Donors, Heart, is_narrow, render_waves
from ecgwin.training.rhythm_model.strips import Strip, Track, create_tracks, to_frames
from ecgwin.training.rhythm_model.timeline import AtrialWave, Timeline, VentricularWave
from ecgwin.training.rhythm_model.wave_selection import WaveSelector

_REAL_TIMING_PROBABILITY = 0.12
_SUSTAINED_PROBABILITIES: dict[rhythms.Generator, float] = {
    rhythms.generate_afib: 0.5,
    rhythms.generate_aflutter: 0.5,
    rhythms.generate_paced: 0.6,
    rhythms.generate_sick_sinus: 0.7,
    rhythms.generate_exercise: 1.0,
    rhythms.generate_standstill: 0.55,
    # Without other beats in view, a slow wide rhythm is far more often paced or a bundle branch block.
    rhythms.generate_ivr: 0.12,
}
_VENTRICULAR = (rhythms.generate_vt, rhythms.generate_ivr, rhythms.generate_paced)


class Synthesizer:
    def __init__(self, donors: Donors, rng: np.random.Generator) -> None:
        self._donors, self._rng = donors, rng
        self._random = Random()
        self._selector = WaveSelector(donors, rng)

    def synthesize_strip(self, lead_count: int, frame_count: int) -> Strip:
        rng, sample_count, duration_s = self._rng, frame_count * FRAME_SAMPLES, frame_count / FRAME_HZ
        self._random.seed(int(rng.integers(1 << 62)))
        heart = self._selector.select_heart(lead_count)
        line = Timeline(self._random, heart.p_to_qrs_s, duration_s)
        if self._donors.sequences and rng.random() < _REAL_TIMING_PROBABILITY:
            _replay_sequence(line, self._random.choice(self._donors.sequences), duration_s)
        _draw_rhythms(line, duration_s, is_narrow(heart.dominant))
        beats = np.array(line.beats)
        beat_s, (waves, origin, atrial, av, signal) = beats[:, 0], beats[:, 1:].astype(np.uint8).T
        amplitude = np.ptp(heart.dominant.wave, axis=1, keepdims=True)
        leads = self._render_ventricles(heart, beat_s, waves, sample_count)
        leads += self._render_atria(heart, line, sample_count, amplitude)
        if line.spikes_s:
            leads += amplitude * artifacts.render_pacing_spikes(rng, np.array(line.spikes_s), sample_count)
        for lead, scale in zip(leads, amplitude, strict=True):
            if self._donors.residuals and rng.random() < 0.7:
                residual = artifacts.tile_signal(rng, self._random.choice(self._donors.residuals), sample_count)
                lead += residual * scale * rng.uniform(0.3, 1.1)
            lead += rng.standard_normal(sample_count, np.float32) * scale * np.exp(rng.uniform(-7, -4.3))

        tracks = create_tracks(duration_s)
        nearest = np.searchsorted((beat_s[1:] + beat_s[:-1]) / 2, np.arange(frame_count) / FRAME_HZ)
        tracks[: Track.AV + 1] = signal[nearest], atrial[nearest], av[nearest]
        is_in_pause = np.abs(beat_s[nearest] - np.arange(frame_count) / FRAME_HZ) > 0.5
        tracks[Track.SIGNAL, is_in_pause] = bits.ORGANIZED
        tracks[Track.QRS_KNOWN :] = 1
        for span_s in line.unknown_p_s:
            tracks[Track.P_KNOWN, to_frames(*span_s)] = 0
        is_supraventricular = np.isin(waves, (VentricularWave.DOMINANT, VentricularWave.JUNCTIONAL))
        bundle = np.where(is_supraventricular, heart.dominant.bundle or bits.ANY_BUNDLE, bits.ANY_BUNDLE)
        if heart.dominant.bundle == bits.to_bits(BundleConduction.NORMAL):
            bundle[waves == VentricularWave.JUNCTIONAL] = bits.ANY_BUNDLE
        p_wave_s = np.sort([time_s for time_s, _ in line.p_waves])
        is_inside = (beat_s >= 0) & (beat_s < duration_s)
        return Strip(
            leads,
            MODEL_HZ,
            tracks,
            heart.lead_groups,
            beat_s[is_inside],
            origin[is_inside],
            bundle[is_inside].astype(np.uint8),
            p_wave_s[(p_wave_s >= 0) & (p_wave_s < duration_s)],
        )

    def _render_ventricles(self, heart: Heart, beat_s: FloatArray, waves: np.ndarray, sample_count: int) -> FloatArray:
        rng = self._rng
        rr_s = np.clip(np.diff(beat_s, prepend=beat_s[0] - 0.8), 0.22, 1.5)
        # The QT interval follows the mean rate more than the last interval.
        adapted_rr_s = 0.7 * np.convolve(np.pad(rr_s, (3, 0), "edge"), np.ones(4) / 4, "valid") + 0.3 * rr_s
        breath = np.sin(beat_s * rng.uniform(0.8, 2.2) + rng.uniform(0, 7))
        gain = np.exp(rng.uniform(0, 0.12) * breath + rng.normal(0, rng.uniform(0.005, 0.05), len(beat_s)))
        qt_scale = np.exp(rng.normal(0, 0.07))
        leads = np.zeros((len(heart.dominant.wave), sample_count), np.float32)

        def add_complexes(complex_: Complex, is_selected: np.ndarray, weights: FloatArray) -> None:
            scale = np.clip(qt_scale * (adapted_rr_s[is_selected] / complex_.rr_s) ** 0.55, 0.4, 1.3)
            leads[:] += render_waves(
                complex_.wave, beat_s[is_selected], sample_count, weights[is_selected], complex_.qrs_end_s, scale
            )

        complexes = self._selector.select_complexes(heart, {VentricularWave(wave) for wave in waves.tolist()})
        for wave, (main, variation) in complexes.items():
            if wave == VentricularWave.TORSADE:
                axis_rad = beat_s * rng.uniform(0.8, 2.5) + rng.uniform(0, 7)
                add_complexes(main, waves == wave, gain * np.cos(axis_rad))
                add_complexes(variation, waves == wave, gain * np.sin(axis_rad))
            else:
                add_complexes(main, waves == wave, gain)
                add_complexes(variation, waves == wave, 0.7 * breath + rng.normal(0, 0.5, len(beat_s)))
        return leads

    def _render_atria(self, heart: Heart, line: Timeline, sample_count: int, amplitude: FloatArray) -> FloatArray:
        rng = self._rng
        leads = np.zeros((len(amplitude), sample_count), np.float32)
        p_wave_s, waves = np.reshape(line.p_waves, (-1, 2)).T
        for wave in np.unique(waves):
            time_s = p_wave_s[waves == wave]
            shape = self._selector.select_p_wave(heart, AtrialWave(int(wave)))
            leads += render_waves(shape, time_s, sample_count, rng.lognormal(0, 0.08, len(time_s)), end_s=0.15)
        for lead, scale in zip(leads, amplitude, strict=True):
            for start_s, end_s in line.fibrillation_s:
                span = lead[max(round(start_s * MODEL_HZ), 0) : max(round(end_s * MODEL_HZ), 0)]
                if self._donors.f_waves and rng.random() < 0.65:
                    f_waves = self._random.choice(self._donors.f_waves)
                    span += artifacts.tile_signal(rng, f_waves, len(span)) * scale * rng.uniform(0.7, 1.4)
                else:
                    span += artifacts.render_f_waves(rng, len(span)) * scale * np.exp(rng.uniform(-4.8, -2.7))
            for start_s, end_s, cycle_s in line.flutter_s:
                first = max(round(start_s * MODEL_HZ), 0)
                span = lead[first : max(round(end_s * MODEL_HZ), 0)]
                cycles = (first + np.arange(len(span))) / (MODEL_HZ * cycle_s)
                span += artifacts.render_flutter_waves(rng, cycles) * scale * np.exp(rng.uniform(-3.7, -1.9))
        return leads


def _draw_rhythms(line: Timeline, duration_s: float, has_narrow_qrs: bool) -> None:
    """Continue `line` with one or two arrhythmias that alternate with the underlying rhythm."""
    random, weights = line.random, rhythms.GENERATOR_WEIGHTS
    generators = random.choices(list(weights), list(weights.values()), k=random.choice([1, 1, 1, 2]))
    underlying = rhythms.generate_sinus
    if generators[0] in _VENTRICULAR and random.random() < 0.15:
        underlying = rhythms.generate_afib
    is_ambiguous = generators[0] is rhythms.generate_junctional and not has_narrow_qrs
    if not is_ambiguous and random.random() < _SUSTAINED_PROBABILITIES.get(generators[0], 0.25):
        generators[0](line, duration_s + 1)
    is_arrhythmia, scale_s = random.random() < 0.25, min(duration_s, 30)
    while line.time_s < duration_s + 0.5:
        if is_arrhythmia:
            length_s = np.exp(random.uniform(np.log(0.9), np.log(1.3 * scale_s)))
            random.choice(generators)(line, line.time_s + length_s)
        else:
            underlying(line, line.time_s + random.uniform(0.1, 0.6) * scale_s)
        is_arrhythmia = not is_arrhythmia


def _replay_sequence(line: Timeline, sequence: BeatSequence, duration_s: float) -> None:
    """Continue `line` with annotated beats, starting before an ectopic beat or a change of rhythm."""
    random, (time_s, origin, is_afib) = line.random, sequence
    events = np.flatnonzero((origin[1:] != bits.CONDUCTED) | (np.diff(is_afib) > 0))
    anchor = random.choice(events) if len(events) and random.random() < 0.7 else random.randrange(len(time_s))
    first = int(np.searchsorted(time_s, time_s[anchor] - random.uniform(0.2, 0.8) * duration_s))
    line.cycle_s = float(np.median(np.diff(time_s[first : first + 40]))) if first < len(time_s) - 3 else 0.8
    for index in range(first + 1, len(time_s)):
        rr_s, beat_origin = float(time_s[index] - time_s[index - 1]), int(origin[index])
        if not 0.25 < rr_s < 3 or line.time_s > duration_s + 1 or beat_origin == bits.ANY_ORIGIN:
            break
        beat_s, atrial = line.time_s + rr_s, bits.AFIB if is_afib[index] else bits.SINUS
        if is_afib[index] and is_afib[index - 1] and line.fibrillation_s:
            line.fibrillation_s[-1] = (line.fibrillation_s[-1][0], beat_s)
        elif is_afib[index]:
            line.fibrillation_s.append((line.time_s + 0.2, beat_s))
        elif beat_origin != bits.PVC:
            wave = AtrialWave.ECTOPIC if beat_origin == bits.APC else AtrialWave.SINUS
            line.p_waves.append((beat_s - min(line.p_to_qrs_s, rr_s / 2), wave))
            atrial = bits.SINUS | (bits.SVT | bits.ECTOPIC) * (beat_origin == bits.APC or rr_s < 0.5)
        is_pvc = beat_origin == bits.PVC
        signal = bits.ORGANIZED | bits.VT * is_pvc
        line.add_beat(beat_s, VentricularWave.PVC * is_pvc, beat_origin, atrial, signal=signal)
    line.reset_sinus_node(line.time_s)
