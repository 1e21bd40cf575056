"""The simulator's scenarios: beat timing, morphology and background activity."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import count, cycle
from typing import NamedTuple

from numpy.random import Generator

from ecgwin.devices import waveforms
from ecgwin.devices.av_conduction import generate_conducted, generate_dissociated, generate_sinus_intervals
from ecgwin.devices.waveforms import BeatMorphology, WaveEvent, WaveEvents, Waves

_FLUTTER_CYCLE_S = 0.205


class NoiseBand(NamedTuple):
    """Continuous band-limited noise with an RMS amplitude of `rms_mv`."""

    center_hz: float
    bandwidth_hz: float
    rms_mv: float


@dataclass(frozen=True)
class Scenario:
    title: str
    generate_events: Callable[[Generator], WaveEvents]
    noise_bands: tuple[NoiseBand, ...] = ()
    lead_off: bool = False


def _generate_sinus(
    rng: Generator,
    bpm: float = 72,
    amplitude: float = 0.018,
    beat: BeatMorphology = waveforms.NARROW_QRS,
    p_wave: Waves = waveforms.SINUS_P,
) -> WaveEvents:
    waves = p_wave + beat.get_waves(60 / bpm)
    return (WaveEvent(rr_s, waves) for rr_s in generate_sinus_intervals(rng, bpm, amplitude))


def _generate_ectopic(
    rng: Generator, spacing: tuple[int, int], ectopic: Waves, coupling: float, cycles: float
) -> WaveEvents:
    """Yield a premature beat every `spacing` beats. It and the next beat span `cycles` RR intervals."""
    normal = _generate_sinus(rng)
    while True:
        for _ in range(rng.integers(*spacing) - 1):
            yield next(normal)
        rr_s, waves = next(normal)
        coupling_ratio = coupling + rng.normal(0, 0.01)
        # A full compensatory pause means that the sinus node was not reset: its P wave falls in the ST-T segment.
        blocked_p = (wave._replace(peak_s=wave.peak_s + (1 - coupling_ratio) * rr_s) for wave in waveforms.SINUS_P)
        yield WaveEvent(coupling_ratio * rr_s, (*ectopic, *blocked_p) if cycles == 2 else ectopic)
        yield WaveEvent((cycles - coupling_ratio) * rr_s, waves)


def _generate_regular(rng: Generator, bpm: float, beat: BeatMorphology, jitter: float) -> WaveEvents:
    while True:
        yield WaveEvent(60 / bpm * (1 + rng.normal(0, jitter)), beat.get_waves(60 / bpm))


def _generate_afib(rng: Generator) -> WaveEvents:
    while True:
        rr_s = min(0.40 + rng.gamma(2.5, 0.125), 1.4)
        yield WaveEvent(rr_s, waveforms.NARROW_QRS.get_waves(0.5 + 0.3 * rr_s))


def _generate_flutter(rng: Generator) -> WaveEvents:
    """Yield flutter with 4:1 conduction. The T wave is nearly hidden by the flutter waves."""
    beat = waveforms.NARROW_QRS.qrs + tuple(
        template_wave._replace(amplitude_mv=0.1) for template_wave in waveforms.NARROW_QRS.get_waves(0.8)[-1:]
    )
    for wave in count():
        if wave % 4:
            yield WaveEvent(_FLUTTER_CYCLE_S, waveforms.FLUTTER_WAVE)
        else:
            delay_s = 0.085 + rng.normal(0, 0.003)
            yield WaveEvent(delay_s, beat)
            yield WaveEvent(_FLUTTER_CYCLE_S - delay_s, waveforms.FLUTTER_WAVE)


def _generate_no_beats(_: Generator) -> WaveEvents:
    return cycle([WaveEvent(0.5, ())])


_APC_WAVES = waveforms.ECTOPIC_P + waveforms.NARROW_QRS.get_waves(0.7)
_PVC_WAVES = waveforms.VENTRICULAR.get_waves(0.85)
_generate_pvcs = partial(_generate_ectopic, ectopic=_PVC_WAVES, coupling=0.6, cycles=2)

SCENARIO_LIBRARY = {
    "sinus": Scenario("Normal sinus rhythm", _generate_sinus),
    "sinus_brady": Scenario("Sinus bradycardia", partial(_generate_sinus, bpm=48)),
    "sinus_tachy": Scenario("Sinus tachycardia", partial(_generate_sinus, bpm=126, amplitude=0.008)),
    "sinus_arrhythmia": Scenario("Sinus arrhythmia", partial(_generate_sinus, bpm=74, amplitude=0.16)),
    "apc": Scenario(
        "Atrial premature beats",
        partial(_generate_ectopic, spacing=(5, 9), ectopic=_APC_WAVES, coupling=0.64, cycles=1.76),
    ),
    "pvc": Scenario("Ventricular premature beats", partial(_generate_pvcs, spacing=(8, 13))),
    "bigeminy": Scenario("Ventricular bigeminy", partial(_generate_pvcs, spacing=(1, 2))),
    "trigeminy": Scenario("Ventricular trigeminy", partial(_generate_pvcs, spacing=(2, 3))),
    "ectopic_atrial": Scenario(
        "Ectopic atrial rhythm", partial(_generate_sinus, amplitude=0.008, p_wave=waveforms.ECTOPIC_P)
    ),
    "junctional": Scenario(
        "Junctional rhythm", partial(_generate_regular, bpm=48, beat=waveforms.JUNCTIONAL, jitter=0.006)
    ),
    "ivr": Scenario("Idioventricular rhythm", partial(_generate_regular, bpm=46, beat=waveforms.ESCAPE, jitter=0.008)),
    "av_block_1": Scenario("First-degree AV block", partial(generate_conducted, bpm=68, pr_cycle_s=(0.28,))),
    # The PR increments decrease, so the RR interval shortens before the dropped beat.
    "wenckebach": Scenario(
        "Second-degree AV block, Wenckebach",
        partial(generate_conducted, bpm=76, pr_cycle_s=(0.19, 0.28, 0.32, 0.34, None)),
    ),
    # Mobitz II is a block below the AV node, and usually comes with a bundle branch block.
    "av_block_2": Scenario(
        "Second-degree AV block, Mobitz II",
        partial(generate_conducted, bpm=78, pr_cycle_s=(0.18, 0.18, 0.18, None, 0.18, 0.18, None), beat=waveforms.RBBB),
    ),
    "av_block_2_to_1": Scenario(
        "Second-degree AV block, 2:1", partial(generate_conducted, bpm=88, pr_cycle_s=(0.18, None))
    ),
    "av_block_3": Scenario(
        "Complete AV block", partial(generate_dissociated, atrial_bpm=82, escape_bpm=35, beat=waveforms.ESCAPE)
    ),
    "standstill": Scenario(
        "Ventricular standstill with P waves", partial(generate_conducted, bpm=80, pr_cycle_s=(None,))
    ),
    "long_qt": Scenario("Long QT", partial(_generate_sinus, bpm=66, beat=waveforms.LONG_QT)),
    "wpw": Scenario(
        "Pre-excitation (WPW pattern)",
        partial(generate_conducted, bpm=72, pr_cycle_s=(0.14,), beat=waveforms.PREEXCITED),
    ),
    "rbbb": Scenario("Right bundle branch block", partial(_generate_sinus, beat=waveforms.RBBB)),
    "lbbb": Scenario("Left bundle branch block", partial(_generate_sinus, beat=waveforms.LBBB)),
    "paced": Scenario("Ventricular pacing", partial(_generate_regular, bpm=70, beat=waveforms.PACED, jitter=0.001)),
    "afib": Scenario("Atrial fibrillation", _generate_afib, (NoiseBand(6.3, 1.2, 0.04),)),
    "aflutter": Scenario("Atrial flutter", _generate_flutter),
    "svt": Scenario(
        "Supraventricular tachycardia", partial(_generate_regular, bpm=180, beat=waveforms.REENTRANT, jitter=0.005)
    ),
    "vt": Scenario(
        "Ventricular tachycardia", partial(_generate_regular, bpm=168, beat=waveforms.VENTRICULAR, jitter=0.012)
    ),
    "vf": Scenario(
        "Ventricular fibrillation", _generate_no_beats, (NoiseBand(4.9, 0.6, 0.40), NoiseBand(9.0, 2.0, 0.06))
    ),
    "asystole": Scenario("Asystole", _generate_no_beats),
    "noise": Scenario(
        "Movement and muscle noise",
        _generate_sinus,
        (NoiseBand(0.5, 0.6, 0.9), NoiseBand(4.0, 8.0, 0.6), NoiseBand(40.0, 30.0, 0.55)),
    ),
    "lead_off": Scenario("Lead off", _generate_no_beats, lead_off=True),
}
