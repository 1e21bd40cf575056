"""Select and vary the waves of a synthetic patient, in the requested number of leads."""

import numpy as np

from ecgwin.core.array_types import FloatArray
from ecgwin.training.rhythm_model.donors import WAVE_TIME_S, Complex, Donors, Heart, has_bundle_block, is_narrow
from ecgwin.training.rhythm_model.strips import ANY_BUNDLE, OVERSAMPLED_HZ, interpolate_rows, mix_lead_groups
from ecgwin.training.rhythm_model.timeline import AtrialWave, VentricularWave

_FLAT_T_PROBABILITY, _TEST_SIGNAL_PROBABILITY, _CONCEALED_PVC_PROBABILITY = 0.04, 0.025, 0.2


def draw_lead_mix(rng: np.random.Generator, lead_count: int, source_count: int) -> FloatArray:
    """Return a (`lead_count`, `source_count`) matrix that selects leads, as shifted electrodes would."""
    order = rng.permutation(source_count)
    if rng.random() < 0.6:
        order = np.append(0, order[order > 0])
    mix = np.eye(source_count, dtype=np.float32)[np.resize(order, lead_count)]
    spread = rng.choice([0, 0.15, 0.5], (lead_count, 1), p=[0.55, 0.3, 0.15]) / np.sqrt(source_count)
    spread[source_count:] = 0.7
    return np.asarray(mix + spread * rng.standard_normal(mix.shape), np.float32)


class WaveSelector:
    def __init__(self, donors: Donors, rng: np.random.Generator) -> None:
        self._rng, self._paced = rng, donors.paced
        self._multi_lead = [heart for heart in donors.hearts if len(heart.dominant.wave) > 1] or donors.hearts
        self._hearts = donors.hearts
        self._with_pvcs = [heart for heart in self._multi_lead if heart.pvcs]
        self._with_block = [heart for heart in self._multi_lead if has_bundle_block(heart.dominant)]
        self._wide = [heart.dominant for heart in self._multi_lead if not is_narrow(heart.dominant)]
        self._p_waves = [heart.p_wave for heart in self._multi_lead if heart.p_wave is not None]

    def select_heart(self, lead_count: int) -> Heart:
        rng = self._rng
        hearts = self._hearts if lead_count == 1 else self._multi_lead
        draw = rng.random()
        heart = self._select_item(
            (self._with_pvcs if draw < 0.35 else self._with_block if draw < 0.45 else []) or hearts
        )
        mix = draw_lead_mix(rng, lead_count, len(heart.dominant.wave))
        dominant = _scale_duration(heart.dominant._replace(wave=mix @ heart.dominant.wave), rng.lognormal(0, 0.05))
        t_gain = np.exp(rng.normal(0, 0.3, (lead_count, 1))) * (rng.random() > _FLAT_T_PROBABILITY)
        if is_test_signal := rng.random() < _TEST_SIGNAL_PROBABILITY:
            dominant = _build_triangular_qrs(rng, dominant)
        dominant = dominant._replace(wave=_scale_st_t(dominant, t_gain))
        if heart.p_wave is None or rng.random() < 0.25:
            ratio = np.exp(rng.uniform(np.log(0.04), np.log(0.38)))
            p_wave = self._project_wave(self._select_item(self._p_waves), dominant.wave, ratio)
        else:
            p_wave = mix @ heart.p_wave * np.float32(rng.lognormal(0.05, 0.25))
        p_wave *= not is_test_signal or rng.random() < 0.3
        p_to_qrs_s = heart.p_to_qrs_s if np.isfinite(heart.p_to_qrs_s) else rng.uniform(0.12, 0.19)
        pvcs = [self._select_item(heart.pvcs) for _ in range(2 * bool(heart.pvcs))]
        pvcs = [pvc._replace(wave=mix @ pvc.wave) for pvc in pvcs]
        return Heart(dominant, p_wave, p_to_qrs_s, pvcs, mix_lead_groups(mix, heart.lead_groups))

    def select_p_wave(self, heart: Heart, kind: AtrialWave) -> FloatArray:
        rng = self._rng
        assert heart.p_wave is not None
        if kind == AtrialWave.SINUS:
            return heart.p_wave
        other = self._project_wave(self._select_item(self._p_waves), heart.p_wave, rng.uniform(0.3, 1.1))
        sinus_gain = rng.uniform(-1.2, -0.4) if kind == AtrialWave.RETROGRADE else rng.uniform(-1.1, 0.7)
        return np.asarray(sinus_gain * heart.p_wave + other * (1.2 - abs(sinus_gain)), np.float32)

    def select_complexes(
        self, heart: Heart, kinds: set[VentricularWave]
    ) -> dict[VentricularWave, tuple[Complex, Complex]]:
        """Return each kind's complex, and the component by which it varies from beat to beat."""
        rng, dominant, complexes = self._rng, heart.dominant, {}
        pvc = self._select_pvc(heart, 0)
        if len(pvc.wave) > 1 and rng.random() < _CONCEALED_PVC_PROBABILITY:
            # A PVC can look normal in one lead, so the other leads' evidence must prevail.
            weights = np.ones((len(pvc.wave), 1), np.float32)
            weights[rng.integers(len(weights))] = rng.uniform(0, 0.3)
            pvc = pvc._replace(wave=weights * pvc.wave + (1 - weights) * dominant.wave * rng.lognormal(0, 0.15))
        for kind in sorted(kinds):
            match kind:
                case VentricularWave.DOMINANT:
                    main = dominant
                case VentricularWave.PVC | VentricularWave.TORSADE:
                    main = pvc
                case VentricularWave.SECOND_PVC:
                    main = self._select_pvc(heart, 1)
                case VentricularWave.FUSION:
                    weight = rng.uniform(0.3, 0.65)
                    main = pvc._replace(wave=weight * pvc.wave + (1 - weight) * dominant.wave)
                case VentricularWave.JUNCTIONAL:
                    change = self._select_foreign([self._select_item(self._hearts).dominant], dominant)
                    main = dominant._replace(wave=dominant.wave + rng.uniform(0, 0.2) * change.wave)
                case VentricularWave.ABERRANT:
                    # Aberrant conduction keeps the start of the QRS, and delays its end.
                    weight = np.clip((WAVE_TIME_S + 0.015) / 0.03, 0, 1) * rng.uniform(0.3, 0.9)
                    block = self._select_foreign(self._wide, dominant).wave
                    main = dominant._replace(wave=dominant.wave * (1 - weight) + block * weight)
                case VentricularWave.PACED:
                    main = self._select_foreign(self._paced, dominant)
            if kind == VentricularWave.TORSADE:
                variation = self._select_foreign(self._wide, main)
            else:
                slope = np.gradient(main.wave, axis=1) * rng.normal(0, 2)
                wave = slope + _scale_st_t(main, rng.normal(0, 2, (len(slope), 1))) - main.wave
                is_ectopic = kind in (VentricularWave.PVC, VentricularWave.SECOND_PVC)
                other = self._select_foreign(
                    self._wide if is_ectopic else [self._select_item(self._hearts).dominant], main
                )
                variation = main._replace(wave=(0.5 * wave + other.wave) * rng.uniform(0, 0.16 if is_ectopic else 0.07))
            complexes[kind] = (main, variation)
        return complexes

    def _select_pvc(self, heart: Heart, index: int) -> Complex:
        rng, dominant = self._rng, heart.dominant
        draw = rng.random()
        if heart.pvcs and draw < 0.75:
            return _scale_duration(heart.pvcs[index], rng.lognormal(0, 0.08))
        draw = rng.random()
        if draw < 0.55 and self._with_pvcs:
            pvc = self._select_foreign(self._select_item(self._with_pvcs).pvcs, dominant)
        elif draw < 0.75:
            pvc = _scale_duration(self._select_foreign(self._wide, dominant), rng.uniform(1, 1.35))
        else:
            # A focus near the conduction system gives a complex that is only somewhat wider.
            source = dominant if draw < 0.88 else self._select_item(self._hearts).dominant
            pvc = source if source is dominant else self._select_foreign([source], dominant)
            pvc = _scale_duration(pvc, rng.uniform(1.25, 2.1))
            pvc = pvc._replace(wave=_scale_st_t(pvc, rng.uniform(-2, 0.6, (len(pvc.wave), 1))))
        return pvc._replace(bundle=ANY_BUNDLE)

    def _select_foreign(self, complexes: list[Complex], reference: Complex) -> Complex:
        """Return one of another patient's complexes, in the leads and about the amplitude of `reference`."""
        source = self._select_item(complexes or [reference])
        return source._replace(wave=self._project_wave(source.wave, reference.wave, self._rng.lognormal(0.15, 0.4)))

    def _project_wave(self, wave: FloatArray, reference: FloatArray, ratio: float) -> FloatArray:
        rng = self._rng
        projected = draw_lead_mix(rng, len(reference), len(wave)) @ wave
        gain = ratio * rng.lognormal(0, 0.25, len(reference)) * rng.choice([-1, 1], len(reference))
        gain *= np.ptp(reference, axis=1) / (np.ptp(projected, axis=1) + 1e-9)
        return np.asarray(projected * gain[:, None], np.float32)

    def _select_item[Item](self, items: list[Item]) -> Item:
        return items[int(self._rng.integers(len(items)))]


def _build_triangular_qrs(rng: np.random.Generator, source: Complex) -> Complex:
    """Return a complex as patient simulators and the ANSI/AAMI EC13 tests draw it."""
    half_s = rng.uniform(0.03, 0.065)
    knots_s = half_s * np.array([-1, rng.uniform(-0.3, 0.3), 0.8, 1])
    qrs = np.interp(WAVE_TIME_S, knots_s, [0, 1, -rng.uniform(0, 0.25) * rng.integers(2), 0])
    wave = np.ptp(source.wave, axis=1, keepdims=True) * qrs
    return Complex(wave.astype(np.float32), -half_s, half_s, source.rr_s)


def _scale_duration(complex_: Complex, factor: float) -> Complex:
    """Widen the QRS by `factor`, and delay the ST-T by as much."""
    qrs_s = np.clip(WAVE_TIME_S, complex_.qrs_start_s * factor, complex_.qrs_end_s * factor)
    source_s = qrs_s / factor + WAVE_TIME_S - qrs_s
    wave = interpolate_rows(complex_.wave, (source_s - WAVE_TIME_S[0]) * OVERSAMPLED_HZ)
    wave *= np.clip(np.minimum(WAVE_TIME_S - WAVE_TIME_S[0], WAVE_TIME_S[-2] - WAVE_TIME_S) / 0.02, 0, 1)
    return complex_._replace(
        wave=wave, qrs_start_s=complex_.qrs_start_s * factor, qrs_end_s=complex_.qrs_end_s * factor
    )


def _scale_st_t(complex_: Complex, gain: FloatArray) -> FloatArray:
    ramp = np.clip((WAVE_TIME_S - complex_.qrs_end_s) / 0.08, 0, 1)
    return np.asarray(complex_.wave * (1 + (gain - 1) * ramp), np.float32)
