import numpy as np
import pytest

from ecgwin.api import AlarmKind, AlarmLimits, Analyzer, Beat, EcgError, Priority, Rhythm, analyze, read
from ecgwin.devices.simulator import simulate_lead
from tests.analysis.signals import generate_beat_times, make_lead, stream_updates, synthesize_ecg


def collect_alarms(samples, **options):
    return analyze(make_lead(samples), live=True, **options).alarms


def collect_alarm_kinds(samples, **options):
    return {alarm.kind.value for alarm in collect_alarms(samples, **options)}


def synthesize_rates(*segments):
    times_s = generate_beat_times(*segments)
    return synthesize_ecg(times_s, times_s[-1] + 0.5)


def synthesize_pvc_pattern(pattern, pvc_rr_s=0.5):
    """Return an ECG for a `pattern` of N and V beats; V beats are wide, premature and discordant."""
    steps_s = [
        pvc_rr_s if now == "V" else 1.1 if before == "V" else 0.8
        for before, now in zip("N" + pattern, pattern, strict=False)
    ]
    times_s, ventricular = np.cumsum(steps_s), np.array(list(pattern)) == "V"
    signal = synthesize_ecg(times_s[~ventricular], times_s[-1] + 0.6)
    for time_s in times_s[ventricular]:
        since_s = np.arange(len(signal)) / 360 - time_s
        signal += 0.55 * np.exp(-0.5 * ((since_s - 0.22) / 0.06) ** 2) - 1.5 * np.exp(-0.5 * (since_s / 0.035) ** 2)
    return signal


@pytest.mark.parametrize(
    ("bpm", "expected"), [(55, set()), (115, set()), (45, {"brady"}), (33, {"extreme_brady"}), (128, {"tachy"})]
)
def test_rate_alarms_use_default_limits(bpm, expected):
    assert collect_alarm_kinds(synthesize_rates((bpm, 40))) == expected


def test_extreme_tachy_alarm_requires_17_beats():
    assert "extreme_tachy" not in collect_alarm_kinds(synthesize_rates((80, 15), (160, 3), (80, 10)))
    assert {"extreme_tachy", "svt"} <= collect_alarm_kinds(synthesize_rates((80, 15), (170, 12)))


def test_brady_alarm_uses_patient_limit():
    assert collect_alarm_kinds(synthesize_rates((52, 40)), limits=AlarmLimits(brady_bpm=60)) == {"brady"}


def test_alarm_limits_reject_out_of_range_value():
    with pytest.raises(EcgError, match="asystole_s is 40"):
        AlarmLimits(asystole_s=40)


@pytest.mark.parametrize(
    ("pattern", "expected"),
    [
        ("NV" * 6, {"bigeminy"}),
        ("NNV" * 5, {"trigeminy"}),
        ("NNNNV" * 12, {"pvc_rate"}),
        ("VVVV", {"pvc_run"}),
        ("VVVVV", {"pvc_run", "vt"}),
        ("V" * 30, {"pvc_run", "vt"}),
        ("VV", set()),
    ],
)
def test_ventricular_pattern_raises_matching_alarm(pattern, expected):
    assert collect_alarm_kinds(synthesize_pvc_pattern("N" * 12 + pattern + "N" * 8)) == expected


def test_pause_raises_pause_alarm_only():
    assert collect_alarm_kinds(synthesize_rates((75, 15), (20, 3), (75, 10))) == {"pause"}


@pytest.mark.parametrize("scale", [None, 200], ids=["millivolts", "counts"])
def test_asystole_alarm_starts_within_5_s_and_ends_at_next_beat(scale):
    before = generate_beat_times((75, 15))
    signal = synthesize_ecg(np.concatenate([before, before + 60]), 76)
    signal = np.round(signal * scale + 512) if scale else signal
    reading = analyze(make_lead(signal, calibrated=not scale), live=True)
    (alarm,) = [alarm for alarm in reading.alarms if alarm.kind == AlarmKind.ASYSTOLE]
    assert 4 <= alarm.start_s - before[-1] <= 5
    assert alarm.priority == Priority.HIGH
    assert alarm.end_s == pytest.approx(61.3, abs=0.3)


def test_vf_raises_alarm_and_clears_heart_rate():
    signal = np.concatenate([synthesize_rates((75, 10)), simulate_lead("vf", 10).samples[:]])
    *_, (_, last) = stream_updates(signal)
    assert last.rhythm == Rhythm.VF
    assert last.heart_rate_bpm is None
    assert "vf" in collect_alarm_kinds(signal)


@pytest.mark.parametrize("live", [False, True])
def test_vt_does_not_change_adjacent_sinus_rhythm(live):
    beats = analyze(make_lead(synthesize_pvc_pattern("N" * 20 + "V" * 20 + "N" * 20, pvc_rr_s=0.4)), live=live).beats
    rhythms = beats.rhythm[beats.kind == Beat.NORMAL]
    assert set(rhythms) <= {Rhythm.SINUS, Rhythm.UNDETERMINED}
    # Live, the first beat has no rate, and another salvo may follow the 7 beats in the 6 s after VT.
    assert np.flatnonzero(rhythms != Rhythm.SINUS).tolist() == ([0, *range(20, 27)] if live else [])


def test_af_alarm_is_raised_once_across_gap():
    signal = np.array(simulate_lead("afib", 150).samples[:])
    signal[70 * 360 : 80 * 360] = np.nan
    assert [alarm.kind for alarm in collect_alarms(signal)].count(AlarmKind.AFIB) == 1


@pytest.mark.parametrize(("lead_off", "kind"), [(True, "lead_off"), (False, "no_data")])
def test_signal_loss_raises_alarm_clears_rate_and_escalates(lead_off, kind):
    analyzer = Analyzer(360)
    assert analyzer.push(synthesize_rates((75, 10))).heart_rate_bpm == pytest.approx(75, abs=1)
    updates = [analyzer.push(np.full(360, np.nan), lead_off=lead_off) for _ in range(40)]
    changes = [(second, alarm.kind, alarm.priority) for second, item in enumerate(updates) for alarm in item.alarms]
    assert [change[1:] for change in changes] == [(kind, Priority.TECHNICAL), (kind, Priority.MEDIUM)]
    assert changes[0][0] <= 2
    assert changes[1][0] - changes[0][0] == pytest.approx(30, abs=1)
    assert all(update.heart_rate_bpm is None for update in updates[1:])


@pytest.mark.parametrize("bpm", [15, 30, 60, 150, 220, 300])
def test_display_rate_is_accurate_from_15_to_300_bpm(bpm):
    displayed_bpm = [
        update.heart_rate_bpm for now_s, update in stream_updates(synthesize_rates((bpm, 24))) if now_s > 16
    ]
    assert displayed_bpm == pytest.approx([bpm] * len(displayed_bpm), rel=0.02)


@pytest.mark.parametrize("bpm", [120, 40])
def test_display_rate_tracks_step_within_4_s(bpm):
    step_s = generate_beat_times((80, 15))[-1]
    displayed_bpm = [
        update.heart_rate_bpm
        for now_s, update in stream_updates(synthesize_rates((80, 15), (bpm, 12)))
        if now_s >= step_s + 4
    ]
    assert displayed_bpm == pytest.approx([bpm] * len(displayed_bpm), abs=2)


@pytest.mark.parametrize(("name", "bpm"), [("aami3a", 80), ("aami3d", 90)])
def test_display_rate_matches_ec13_waveforms(shared, name, bpm):
    waveform = read(shared / "files" / "wfdb" / f"{name}.hea").lead()
    displayed_bpm = [
        item.heart_rate_bpm for now_s, item in stream_updates(waveform.samples[:], waveform.rate_hz) if now_s > 10
    ]
    assert np.median(displayed_bpm) == pytest.approx(bpm, abs=2)
    assert displayed_bpm == pytest.approx([bpm] * len(displayed_bpm), rel=0.1)


def test_vt_alarm_starts_within_3_s_of_ec13_onset(shared):
    onset_s = 30.7
    alarms = analyze(read(shared / "files" / "wfdb" / "aami4b_h.hea").lead(), live=True).alarms
    first = next(alarm for alarm in alarms if alarm.priority == Priority.HIGH)
    assert first.kind == AlarmKind.VT
    assert 0 < first.start_s - onset_s <= 3


@pytest.mark.parametrize("live", [False, True])
def test_slow_ventricular_rhythm_is_not_classified_as_vf(shared, live):
    samples = read(shared / "data" / "mitdb" / "205.hea").lead().between(1400, 1500)
    reading = analyze(make_lead(samples), live=live)
    assert Rhythm.VF not in [episode.rhythm for episode in reading.episodes]
    assert AlarmKind.VF not in [alarm.kind for alarm in reading.alarms]
    assert np.diff(reading.beats.time_s).max() < 1.5
