"""Generators that continue a timeline with one rhythm until `end_s`."""

import math
from collections.abc import Callable

from ecgwin.training.rhythm_model import strips as bits
from ecgwin.training.rhythm_model.timeline import AtrialWave, Timeline, VentricularWave

type Generator = Callable[[Timeline, float], None]

_MIN_RR_S = 0.27


def generate_sinus(line: Timeline, end_s: float) -> None:
    """Sinus rhythm, with the ectopy and pauses that must not be taken for AV block."""
    random = line.random
    apc_rate = line.has_atrial_ectopy * random.choice([0.05, 0.1, 0.2, 0.35])
    pvc_rate = line.has_ventricular_ectopy * random.choice([0.04, 0.1, 0.15])
    blocked_rate, pause_rate = 0.5 * (random.random() < 0.2), 0.07 * (random.random() < 0.1)
    run_rate, aberrant_rate = random.choice([0, 0.15, 0.6]), 0.5 * (random.random() < 0.12)
    apc_coupling_s, pvc_coupling_s = (line.draw_coupling_s(line.cycle_s) for _ in range(2))
    spread = random.uniform(0.01, 0.14)
    while line.time_s < end_s:
        _add_sinus_beat(line)
        draw = random.random()
        coupling = math.exp(random.gauss(0, spread))
        if draw < apc_rate:
            coupling_s = max(min(apc_coupling_s * coupling, 0.92 * line.cycle_s), _MIN_RR_S)
            if random.random() < blocked_rate:
                p_s = line.time_s + random.uniform(0.16, 0.33) * min(line.cycle_s, 1) ** 0.5
                line.p_waves.append((p_s, AtrialWave.ECTOPIC))
                line.reset_sinus_node(p_s)
            else:
                count = 1 + (random.random() < run_rate) * random.choice([1, 1, 2, 3, 5])
                _add_apcs(line, coupling_s, count, random.random() < aberrant_rate)
        elif draw < apc_rate + pvc_rate:
            _add_pvcs(line, pvc_coupling_s * coupling**0.5, 1 + (random.random() < 0.15))
        elif draw < apc_rate + pvc_rate + pause_rate:
            line.next_p_s += random.uniform(0.4, 2.2)
            if line.next_p_s - line.time_s > 1.8 and random.random() < 0.4:
                escape_s = line.time_s + random.uniform(1.2, 1.6)
                line.add_beat(escape_s, VentricularWave.JUNCTIONAL, bits.ESCAPE, bits.SINUS | bits.JUNCTIONAL)
                line.reset_sinus_node(line.time_s)


def generate_sick_sinus(line: Timeline, end_s: float) -> None:
    """Sinus node dysfunction: runs of atrial beats between long sinus cycles. Its groups resemble Wenckebach's."""
    random = line.random
    line.cycle_s, coupling_s = random.uniform(1.25, 2.3), random.uniform(0.5, 0.9)
    max_count, delay_s = random.choice([2, 3, 5, 8]), line.p_to_qrs_s * random.uniform(0.75, 1.25)
    while line.time_s < end_s:
        _add_sinus_beat(line)
        count = random.randint(0, max_count)
        for _ in range(count):
            time_s = line.time_s + coupling_s * random.uniform(0.92, 1.08)
            line.p_waves.append((time_s - delay_s, AtrialWave.ECTOPIC))
            line.add_beat(time_s, origin=bits.APC, atrial=bits.SINUS | bits.ECTOPIC | bits.SVT)
        if count:
            line.reset_sinus_node(line.time_s - delay_s, 1.4)


def generate_exercise(line: Timeline, end_s: float) -> None:
    """Sinus tachycardia that slows after exercise, with the P wave on the T wave."""
    random = line.random
    if line.time_s > 0:
        generate_sinus(line, end_s)
        return
    line.cycle_s, slowing = 60 / random.uniform(115, 170), random.uniform(1, 1.003)
    line.native_p_to_qrs_s = min(line.native_p_to_qrs_s, 0.2)
    line.reset_sinus_node(line.time_s - line.p_to_qrs_s, 1)
    while line.time_s < end_s:
        _add_sinus_beat(line)
        line.cycle_s *= slowing


def generate_pattern(line: Timeline, end_s: float) -> None:
    """Ventricular or atrial bigeminy, trigeminy or quadrigeminy."""
    random = line.random
    period, is_ventricular = random.choice([2, 2, 2, 3, 3, 4]), random.random() < 0.7
    coupling_s = line.draw_coupling_s(line.cycle_s)
    while line.time_s < end_s:
        for _ in range(period - 1):
            _add_sinus_beat(line)
        if is_ventricular:
            _add_pvcs(line, coupling_s * random.uniform(0.97, 1.03), 1)
        else:
            _add_apcs(line, coupling_s * random.uniform(0.95, 1.05), 1, False)


def generate_wenckebach(line: Timeline, end_s: float) -> None:
    random = line.random
    line.cycle_s = min(max(line.cycle_s, 0.5), 1.25)
    first_s, max_count = line.p_to_qrs_s + random.uniform(0, 0.06), random.choice([2, 2, 3, 3, 4, 5, 7])
    total_s, curvature = random.uniform(0.06, 0.24) * line.cycle_s**0.5, random.uniform(0.45, 1.2)
    while line.time_s < end_s:
        count = max(max_count + random.choice([-1, 0, 0, 0, 1]), 2)
        for index in range(count):
            delay_s = first_s + total_s * (index / (count - 1)) ** curvature * random.uniform(0.88, 1.12)
            _add_sinus_beat(line, delay_s, bits.WENCKEBACH)
        line.emit_sinus_p()
    _add_sinus_beat(line, first_s, bits.WENCKEBACH)


def generate_mobitz_2(line: Timeline, end_s: float) -> None:
    """Dropped beats with a constant PR interval: sporadic, 2:1 or high-grade."""
    random = line.random
    line.cycle_s = min(max(line.cycle_s, 0.5), 1.15)
    counts = random.choice([[1], [1], [1], [1, 1, 1, 2], [2], [2, 3], [3, 4, 5]])
    drop_counts = random.choice([[1], [1], [1], [1], [1, 1, 2], [2], [1, 2, 3]])
    ventriculophasic = random.uniform(0, 0.08) * line.cycle_s
    while line.time_s < end_s:
        for _ in range(random.choice(drop_counts)):
            line.emit_sinus_p()
            line.next_p_s += ventriculophasic * random.uniform(0.6, 1)
        for _ in range(random.choice(counts)):
            _add_sinus_beat(line, av=bits.MOBITZ_2)


def generate_complete_block(line: Timeline, end_s: float) -> None:
    random = line.random
    line.cycle_s = min(max(line.cycle_s, 0.48), 1.05)
    is_wide = random.random() < 0.45
    escape_s = max(60 / random.uniform(22 if is_wide else 30, 45 if is_wide else 56), 1.2 * line.cycle_s)
    wave, jitter = VentricularWave.PVC if is_wide else VentricularWave.JUNCTIONAL, random.uniform(0.002, 0.02)
    time_s = line.time_s + escape_s * random.uniform(1, 1.6)
    while True:
        line.emit_dissociated_p(time_s + 0.1)
        line.add_beat(time_s, wave, bits.ESCAPE, av=bits.COMPLETE_BLOCK)
        if time_s > end_s:
            return
        if line.has_ventricular_ectopy and random.random() < 0.08:
            time_s += random.uniform(0.5, 0.8)
            line.add_beat(time_s, VentricularWave.SECOND_PVC, bits.PVC, av=bits.COMPLETE_BLOCK)
        time_s += escape_s * math.exp(random.gauss(0, jitter))


def generate_standstill(line: Timeline, end_s: float) -> None:
    """No QRS: P waves alone, pacing spikes that capture nothing, or sinus arrest."""
    random = line.random
    end_s = max(end_s, line.time_s + 3)
    has_p_waves = random.random() < 0.75
    if has_p_waves:
        line.emit_dissociated_p(end_s)
    if random.random() < 0.25:
        interval_s = random.uniform(0.6, 1.2)
        line.spikes_s += [line.time_s + interval_s * n for n in range(1, int((end_s - line.time_s) / interval_s))]
    line.next_p_s = max(line.next_p_s, end_s)
    _add_sinus_beat(line, av=bits.MOBITZ_2 | bits.COMPLETE_BLOCK if has_p_waves else bits.AV_NORMAL)


def generate_junctional(line: Timeline, end_s: float) -> None:
    random = line.random
    cycle_s = 60 / random.choice([random.uniform(32, 60), random.uniform(40, 60), random.uniform(60, 100)])
    origin = bits.ESCAPE if cycle_s > 1 else bits.ESCAPE | bits.CONDUCTED | bits.APC
    _add_focus_rhythm(line, end_s, cycle_s, VentricularWave.JUNCTIONAL, origin, bits.JUNCTIONAL)


def generate_ivr(line: Timeline, end_s: float) -> None:
    cycle_s = 60 / line.random.choice([line.random.uniform(30, 100), line.random.uniform(55, 100)])
    _add_focus_rhythm(line, end_s, cycle_s, VentricularWave.PVC, bits.PVC, bits.ANY_ATRIAL)


def generate_vt(line: Timeline, end_s: float) -> None:
    random = line.random
    cycle_s = min(60 / random.triangular(102, 250, 150), 0.95 * line.cycle_s)
    wave = VentricularWave.TORSADE if random.random() < 0.15 else VentricularWave.PVC
    _add_focus_rhythm(line, end_s, cycle_s, wave, bits.PVC, bits.ANY_ATRIAL, bits.VT)


def generate_paced(line: Timeline, end_s: float) -> None:
    random = line.random
    if random.random() < 0.5:
        cycle_s = 60 / random.uniform(50, 95)
        _add_focus_rhythm(line, end_s, cycle_s, VentricularWave.PACED, bits.PACED, bits.ANY_ATRIAL)
    while line.time_s < end_s:
        line.next_p_s = max(line.next_p_s, line.time_s + 0.2)
        line.add_beat(line.emit_sinus_p() + 0.2, VentricularWave.PACED, bits.PACED, av=bits.ANY_AV)


def generate_svt(line: Timeline, end_s: float) -> None:
    random = line.random
    line.cycle_s = max(line.cycle_s, 0.62)
    cycle_s = min(60 / random.triangular(103, 220, 140), 0.82 * line.cycle_s)
    is_reentrant = cycle_s < 0.45 and random.random() < 0.5
    jitter = random.uniform(0.002, 0.012 if is_reentrant else 0.07)
    wave = VentricularWave.ABERRANT if random.random() < 0.04 else VentricularWave.DOMINANT
    p_offset_s = random.uniform(-0.01, 0.11) if is_reentrant else -line.p_to_qrs_s * random.uniform(0.8, 1.1)
    # Without its onset in view, nothing shows that a beat is premature.
    origin, start_s = bits.APC if line.time_s > 1 else bits.APC | bits.CONDUCTED, line.time_s
    # Nor can an atrial tachycardia be told from a sinus one, without its onset or its end.
    is_sustained = start_s < 1 and end_s > line.duration_s - 2 and not is_reentrant and cycle_s > 0.35
    atrial, count, warm_up = bits.SVT | bits.SINUS * is_sustained, 0, random.uniform(0, 0.2)
    while line.time_s < end_s or count < 3:
        time_s = line.time_s + cycle_s * math.exp(random.gauss(0, jitter) + warm_up * 0.5**count)
        line.p_waves.append((time_s + p_offset_s, AtrialWave.RETROGRADE if is_reentrant else AtrialWave.ECTOPIC))
        line.add_beat(time_s, wave, origin, atrial)
        count += 1
    line.unknown_p_s.append((start_s, line.time_s + 0.2))
    line.reset_sinus_node(line.time_s, 1.5)


def generate_ectopic_atrial(line: Timeline, end_s: float) -> None:
    random = line.random
    line.cycle_s = max(line.cycle_s, 0.75)
    ratio = random.choice([random.uniform(0.62, 0.9), random.uniform(0.62, 1.15)])
    cycle_s, jitter = max(line.cycle_s * ratio, 0.615), random.uniform(0.005, 0.06)
    delay_s, start_s, count = max(line.p_to_qrs_s * random.uniform(0.7, 1.05), 0.085), line.time_s, 0
    while line.time_s < end_s or count < 3:
        time_s = line.time_s + cycle_s * math.exp(random.gauss(0, jitter))
        line.p_waves.append((time_s - delay_s, AtrialWave.ECTOPIC))
        is_premature = cycle_s < 0.88 * line.cycle_s and start_s > 1 and count < 6
        # In one lead of unknown polarity, only a change of the P wave shows that it is ectopic.
        atrial = bits.ECTOPIC if start_s > 1 or end_s < line.duration_s - 3 else bits.ECTOPIC | bits.SINUS
        line.add_beat(time_s, origin=bits.APC if is_premature else bits.APC | bits.CONDUCTED, atrial=atrial)
        count += 1
    line.reset_sinus_node(line.time_s - delay_s, 1.35)


def generate_afib(line: Timeline, end_s: float) -> None:
    random, start_s = line.random, line.time_s
    mean_s = min(max(random.lognormvariate(math.log(0.68), 0.3), 0.33), 1.6)
    spread, refractory = random.uniform(0.25, 0.7), random.uniform(0.45, 0.7)
    aberrant_rate, previous_s = 0.6 * (random.random() < 0.12), mean_s
    while line.time_s < end_s or line.time_s < start_s + 4:
        rr_s = mean_s * (refractory + (1 - refractory) * random.lognormvariate(-(spread**2) / 2, spread))
        wave, origin = VentricularWave.DOMINANT, bits.CONDUCTED
        if line.has_ventricular_ectopy and random.random() < 0.1:
            rr_s, wave, origin = min(rr_s, 0.55), VentricularWave.PVC, bits.PVC
        elif rr_s < 0.55 * previous_s and random.random() < aberrant_rate:
            wave, origin = VentricularWave.ABERRANT, bits.CONDUCTED | bits.APC
        line.add_beat(line.time_s + max(rr_s, _MIN_RR_S), wave, origin, bits.AFIB)
        previous_s = rr_s
    line.fibrillation_s.append((start_s + 0.2, line.time_s))
    line.reset_sinus_node(line.time_s, 1.8)


def generate_aflutter(line: Timeline, end_s: float) -> None:
    random, start_s = line.random, line.time_s
    cycle_s = 60 / random.uniform(215, 340)
    ratios = random.choice([[2], [2], [3], [4], [4], [2, 4], [2, 2, 3], [2, 3, 4], [3, 4, 4, 5], [4, 5, 6]])
    f_wave_s, delay_spread_s = start_s, random.uniform(0.003, 0.035) if len(ratios) > 1 else 0.003
    while line.time_s < end_s or line.time_s < start_s + 4:
        f_wave_s += cycle_s * random.choice(ratios)
        line.add_beat(max(f_wave_s + random.gauss(0, delay_spread_s), line.time_s + 0.3), atrial=bits.AFLUTTER)
    line.flutter_s.append((start_s + 0.1, line.time_s, cycle_s))
    line.reset_sinus_node(line.time_s, 1.8)


def _add_sinus_beat(line: Timeline, delay_s: float | None = None, av: int = bits.AV_NORMAL) -> None:
    delay_s = (delay_s or line.p_to_qrs_s) + line.random.gauss(0, 0.003)
    line.emit_dissociated_p(line.time_s + min(0.36, 0.7 * line.cycle_s) - delay_s)
    line.add_beat(line.emit_sinus_p() + delay_s, av=av)


def _add_apcs(line: Timeline, coupling_s: float, count: int, is_aberrant: bool) -> None:
    random = line.random
    delay_s = min(line.p_to_qrs_s * random.uniform(0.8, 1.15), coupling_s - 0.12)
    focus = AtrialWave.SECOND_ECTOPIC if random.random() < 0.2 else AtrialWave.ECTOPIC
    atrial = bits.SINUS if count < 3 else bits.SVT if coupling_s < 0.6 else bits.ECTOPIC
    for index in range(count):
        time_s = line.time_s + max(coupling_s * (random.uniform(0.88, 1.1) if index else 1), _MIN_RR_S)
        line.p_waves.append((time_s - delay_s, focus))
        wave = VentricularWave.ABERRANT if is_aberrant and not index else VentricularWave.DOMINANT
        line.add_beat(time_s, wave, bits.APC, atrial)
    line.reset_sinus_node(line.time_s - delay_s)


def _add_pvcs(line: Timeline, coupling_s: float, count: int) -> None:
    random = line.random
    conducted_s = line.next_p_s + line.p_to_qrs_s
    if random.random() < 0.06 and conducted_s > line.time_s + 0.4:
        line.emit_sinus_p()
        line.add_beat(conducted_s - random.uniform(0, 0.04), VentricularWave.FUSION, bits.FUSION)
        return
    for index in range(count):
        wave = VentricularWave.SECOND_PVC if random.random() < 0.12 + 0.3 * index else VentricularWave.PVC
        time_s = line.time_s + max(coupling_s * (random.uniform(0.8, 1.15) if index else 1), _MIN_RR_S)
        line.add_beat(time_s if index else max(min(time_s, conducted_s - 0.04), line.time_s + 0.25), wave, bits.PVC)
    if line.next_p_s > line.time_s + 0.15 and random.random() < 0.3:
        line.p_waves.append((line.time_s + 0.14, AtrialWave.RETROGRADE))
        line.reset_sinus_node(line.time_s + 0.14)
    # A P wave that meets refractory ventricles is blocked. After a later one the PVC is interpolated.
    line.emit_dissociated_p(line.time_s + 0.3)


def _add_focus_rhythm(
    line: Timeline, end_s: float, cycle_s: float, wave: int, origin: int, atrial: int, signal: int = bits.ORGANIZED
) -> None:
    """Beats from one focus below the atria, with dissociated, retrograde or no P waves."""
    random, start_s, count = line.random, line.time_s, 0
    is_junctional, is_fast = wave == VentricularWave.JUNCTIONAL, signal == bits.VT
    mode = random.choice(["dissociated", "retrograde", "absent"] + ["dissociated"] * (not is_junctional))
    if mode == "dissociated" and not is_fast and wave != VentricularWave.PACED:
        # The focus takes over only while the sinus node is no faster. Otherwise this would be AV block.
        cycle_s = line.cycle_s * random.uniform(0.93 if is_junctional else 0.72, 1.0)
        cycle_s, mode = (cycle_s, mode) if cycle_s > 0.62 else (random.uniform(0.62, 1.1), "absent")
        line.next_p_s = line.time_s + cycle_s + random.uniform(-0.09, 0.03)
    retrograde_s = random.uniform(-0.065, 0.17) if is_junctional else random.uniform(0.1, 0.22)
    jitter = random.uniform(0.003, 0.1 if wave == VentricularWave.TORSADE else 0.02 if is_junctional else 0.05)
    warm_up = random.gauss(0.05, 0.12) * (not is_junctional and wave != VentricularWave.PACED)
    av = bits.ANY_AV if wave == VentricularWave.PACED else bits.AV_NORMAL
    while line.time_s < end_s or count < 3:
        time_s = line.time_s + cycle_s * math.exp(random.gauss(0, jitter) + warm_up * 0.6**count)
        if mode == "retrograde":
            line.p_waves.append((time_s + retrograde_s, AtrialWave.RETROGRADE))
        elif mode == "dissociated":
            line.emit_dissociated_p(time_s + 0.25)
        line.add_beat(time_s, wave, origin, atrial, av, signal | bits.ORGANIZED * (count < 3))
        count += 1
    if is_fast:
        line.unknown_p_s.append((start_s + 0.2, line.time_s + 0.2))
    if mode != "dissociated":
        line.reset_sinus_node(line.time_s - (0 if is_fast else line.p_to_qrs_s), 1.4 if is_fast else 1.1)


GENERATOR_WEIGHTS: dict[Generator, float] = {
    generate_sinus: 16,
    generate_sick_sinus: 10,
    generate_exercise: 6,
    generate_pattern: 8,
    generate_wenckebach: 8,
    generate_mobitz_2: 9,
    generate_complete_block: 7,
    generate_standstill: 8,
    generate_junctional: 8,
    generate_ivr: 7,
    generate_vt: 8,
    generate_paced: 3,
    generate_svt: 8,
    generate_ectopic_atrial: 6,
    generate_afib: 6,
    generate_aflutter: 6,
}
