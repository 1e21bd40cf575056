import numpy as np
import pytest

from ecgwin.analysis.heart_rate import compute_display_hr_bpm
from ecgwin.api import AlarmKind, AlarmLimits, EcgError, Rhythm
from ecgwin.core.labels import AtrialRhythm, AvConduction
from ecgwin.storage.serializers import deserialize_alarm_limits, serialize_alarm_limits
from tests.analysis.beat_tables import interpret_live, iter_live_results, make_segment

SINUS, SINUS_S = make_segment("N" * 20), 16


def list_alarm_kinds(rows, **options):
    return [alarm.kind for alarm in interpret_live(rows, **options).alarms]


@pytest.mark.parametrize(
    ("av", "rr_s", "kind", "max_delay_s"),
    [(AvConduction.COMPLETE_BLOCK, 2.2, "complete_block", 15), (AvConduction.MOBITZ_2, 1.7, "av_block", 12)],
)
def test_block_alarms_in_time_when_model_needs_four_beats(av, rr_s, kind, max_delay_s):
    reading = interpret_live(SINUS + make_segment("NNNN", rr_s) + make_segment("N" * 30, rr_s, av=av))
    (alarm,) = [alarm for alarm in reading.alarms if alarm.kind == kind]
    assert alarm.start_s - SINUS_S <= max_delay_s
    assert alarm.extreme_bpm == pytest.approx(60 / rr_s)
    assert "brady" not in [alarm.kind for alarm in reading.alarms]


@pytest.mark.parametrize(
    ("av", "expected"), [(AvConduction.COMPLETE_BLOCK, ["complete_block"]), (AvConduction.NORMAL, ["extreme_brady"])]
)
def test_complete_block_suppresses_extreme_brady(av, expected):
    assert list_alarm_kinds(SINUS + make_segment("N" * 30, 2.0, av=av)) == expected


@pytest.mark.parametrize(
    ("segment", "expected"),
    [
        (make_segment("V" * 20, 1.3), ["ivr"]),
        (make_segment("NV" * 30), ["bigeminy"]),
        (make_segment("V" * 40, 0.35), ["pvc_run", "vt"]),
        (make_segment("V" * 40, 0.35) + make_segment("N", 7.4), ["pvc_run", "vt", "asystole", "pause"]),
    ],
)
def test_higher_alarm_suppresses_lower_ones(segment, expected):
    assert list_alarm_kinds(SINUS + segment + SINUS) == expected


@pytest.mark.parametrize(("beats_between", "expected_count"), [(20, 1), (240, 2)])
def test_medium_alarm_repeats_only_after_inhibit_time(beats_between, expected_count):
    pause = make_segment("N", 3)
    assert list_alarm_kinds(SINUS + pause + make_segment("N" * beats_between) + pause) == ["pause"] * expected_count


def test_condition_that_outlasts_inhibit_time_alarms_again():
    slow = make_segment("N" * 20, 1.3)
    first, second = interpret_live(slow + SINUS + slow * 10).alarms
    assert second.start_s - first.start_s == pytest.approx(180, abs=0.2)


def test_high_alarm_is_never_inhibited():
    assert list_alarm_kinds((SINUS + make_segment("V" * 6, 0.4)) * 3).count("vt") == 3


@pytest.mark.parametrize(
    ("segment", "kind", "expected"),
    [
        (make_segment("N", 3.1), "pause", (3.1, None)),
        (make_segment("N", 5.87), "pause", (5.87, None)),
        (make_segment("N", 5.87), "asystole", (5.87, None)),
        (make_segment("V" * 6, 0.4) + make_segment("VV", 0.3), "vt", (2.6, 200)),
    ],
)
def test_alarm_has_duration_and_extreme_rate_of_its_event(segment, kind, expected):
    (alarm,) = [alarm for alarm in interpret_live(SINUS + segment + SINUS, 7).alarms if alarm.kind == kind]
    assert (alarm.event_duration_s, alarm.extreme_bpm) == pytest.approx(expected)


@pytest.mark.parametrize("chunk_hops", [1, 7, 100_000])
def test_svt_under_extreme_tachycardia_keeps_its_whole_duration(chunk_hops):
    alarms = interpret_live(SINUS + make_segment("S" * 60, 0.3) + SINUS, chunk_hops).alarms
    durations_s = {alarm.kind: alarm.event_duration_s for alarm in alarms}
    assert (sorted(durations_s), len(alarms)) == (["extreme_tachy", "svt"], 2)
    assert durations_s["svt"] == pytest.approx(59 * 0.3, abs=0.31)


def test_disabled_alarm_is_silent_and_stored():
    rows, limits = make_segment("N" * 40, atrial=AtrialRhythm.AFIB), AlarmLimits(disabled=frozenset({AlarmKind.AFIB}))
    assert (list_alarm_kinds(rows), list_alarm_kinds(rows, limits=limits)) == (["afib"], [])
    assert deserialize_alarm_limits(serialize_alarm_limits(limits)) == limits


@pytest.mark.parametrize("kind", ["asystole", "vf", "vt", "complete_block", "lead_off", "other"])
def test_only_medium_alarms_can_be_disabled(kind):
    with pytest.raises(EcgError, match=kind):
        AlarmLimits(disabled=frozenset({kind}))


def test_current_rhythm_is_not_sinus_until_af_alarm_ends():
    rhythms = {False: set(), True: set()}
    is_active = False
    for pipeline, result in iter_live_results(make_segment("N" * 30, atrial=AtrialRhythm.AFIB) + SINUS * 4, 8):
        is_active = result.alarms[-1].end_s is None if result.alarms else is_active
        rhythms[is_active].add(pipeline.rhythm)
    assert rhythms[True] == {Rhythm.AFIB, Rhythm.UNDETERMINED}
    assert Rhythm.SINUS in rhythms[False]


@pytest.mark.parametrize(("last_rr_s", "since_beat_s", "expected_bpm"), [(6, 0.5, 10), (0.8, 3, 20), (0.8, 1, 75)])
def test_display_rate_follows_current_interval(last_rr_s, since_beat_s, expected_bpm):
    assert compute_display_hr_bpm(np.array([0.8] * 9 + [last_rr_s]), since_beat_s) == pytest.approx(expected_bpm)
