"""P waves, AV block and the rhythms that resemble it."""

import numpy as np
import pytest

from ecgwin.api import analyze, findings
from ecgwin.devices.simulator import simulate_lead
from tests.analysis.signals import (
    count_detection_errors,
    get_first_alarm_s,
    get_rhythms,
    make_lead,
    stream_updates,
    synthesize_dissociated_ecg,
)

parametrize_live = pytest.mark.parametrize("live", [False, True], ids=["stored", "live"])
BLOCKS = {"wenckebach", "av_block_2", "av_block_3"}
P_TIMES_S = np.arange(0.4, 60, 0.8)
ONSET_S = 20
SINUS_QRS_S = P_TIMES_S[P_TIMES_S < ONSET_S] + 0.16
LATE_P_S = P_TIMES_S[P_TIMES_S > ONSET_S]


def analyze_timelines(p_times_s, qrs_times_s, live, polarity=1):
    return analyze(make_lead(polarity * synthesize_dissociated_ecg(p_times_s, qrs_times_s, 60)), live=live)


@pytest.mark.parametrize("polarity", [1, -1])
def test_complete_block_alarms_within_15_s(polarity):
    escapes_s = np.arange(SINUS_QRS_S[-1] + 1.9, 60, 1.37)
    reading = analyze_timelines(P_TIMES_S, [*SINUS_QRS_S, *escapes_s], True, polarity)
    assert ONSET_S < get_first_alarm_s(reading, "complete_block") <= ONSET_S + 15


def test_two_to_one_block_alarms_within_12_s():
    reading = analyze_timelines(P_TIMES_S, [*SINUS_QRS_S, *(LATE_P_S[1::2] + 0.16)], True)
    assert ONSET_S < get_first_alarm_s(reading, "av_block") <= ONSET_S + 12


@parametrize_live
def test_p_waves_of_two_to_one_block_alternate_between_conducted_and_not(live):
    p_waves = analyze_timelines(P_TIMES_S, P_TIMES_S[::2] + 0.16, live).p_waves
    assert count_detection_errors(p_waves.time_s[p_waves.conducted], P_TIMES_S[::2]) <= 2
    assert count_detection_errors(p_waves.time_s[~p_waves.conducted], P_TIMES_S[1::2]) <= 2


def test_streamed_p_waves_say_whether_they_conducted():
    updates = [update for _, update in stream_updates(synthesize_dissociated_ecg(P_TIMES_S, P_TIMES_S[::2] + 0.16, 20))]
    time_s, conducted = np.hstack([update.p_waves.get_columns() for update in updates])
    assert count_detection_errors(time_s[conducted > 0], P_TIMES_S[:23:2]) <= 2
    assert count_detection_errors(time_s[conducted == 0], P_TIMES_S[1:23:2]) <= 2


@parametrize_live
def test_blocked_apc_is_not_av_block(live):
    sinus_s = np.concatenate([start_s + 0.85 * np.arange(10) for start_s in np.arange(0.4, 55, 9.05)])
    reading = analyze_timelines([*sinus_s, *(sinus_s[9::10] + 0.42)], sinus_s + 0.16, live)
    assert not get_rhythms(reading) & BLOCKS


@parametrize_live
def test_sinus_pause_is_not_av_block(live):
    sinus_s = np.delete(P_TIMES_S, [15, 30, 31, 50])
    assert not get_rhythms(analyze_timelines(sinus_s, sinus_s + 0.16, live)) & BLOCKS


@parametrize_live
def test_regular_rhythm_without_p_waves_is_not_sinus(live):
    reading = analyze_timelines([], np.arange(0.5, 60, 1.25), live)
    assert sum(episode.duration_s for episode in reading.episodes if "sinus" in episode.rhythm.label) < 5


@pytest.mark.parametrize(
    "finding",
    ["av_block_1", "wenckebach", "av_block_2", "av_block_3", "junctional", "ivr", "bigeminy", "trigeminy", "long_qt"],
)
def test_simulated_rhythm_is_a_finding(finding):
    sinus, other = (
        simulate_lead(scenario, duration_s).samples[:] for scenario, duration_s in (("sinus", 8), (finding, 50))
    )
    assert finding in findings(analyze(make_lead(np.concatenate([sinus, other]))))


@parametrize_live
def test_groups_of_atrial_beats_between_long_sinus_cycles_are_not_av_block(live):
    p_times_s = 0.4 + np.cumsum(np.tile([2.1, 0.72, 0.7, 0.74, 1.9, 0.71, 0.73], 7))
    assert not get_rhythms(analyze_timelines(p_times_s, p_times_s + 0.17, live)) & BLOCKS
