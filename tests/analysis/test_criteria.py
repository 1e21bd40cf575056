import re
from itertools import chain
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from ecgwin.analysis.criteria import classify_p_waves
from ecgwin.analysis.holter import compute_holter_summary
from ecgwin.analysis.relabeling import recompute_rhythms
from ecgwin.api import Beat, Episode, Intervals, Rhythm, findings
from ecgwin.core.formatting import BEAT_NAMES, RHYTHM_NAMES
from ecgwin.core.labels import AtrialRhythm, AvConduction
from ecgwin.core.results import PWaves
from ecgwin.reporting.conclusion import build_conclusion
from ecgwin.reporting.episodes import summarize_episodes
from ecgwin.review.events import build_alarm_events
from tests.analysis.beat_tables import interpret_live, interpret_offline, make_segment

SINUS = make_segment("N" * 20)
ALARM_RHYTHMS = {
    "vt": {"vt"},
    "pvc_run": {"vt"},
    "ivr": {"ivr"},
    "svt": {"svt"},
    "complete_block": {"av_block_3"},
    "av_block": {"wenckebach", "av_block_2"},
    "afib": {"afib", "aflutter"},
    "bigeminy": {"bigeminy"},
    "trigeminy": {"trigeminy"},
    "asystole": {"asystole"},
}
segments = st.builds(
    make_segment,
    st.text("NLSVVVFEP?", min_size=1, max_size=9) | st.sampled_from(["N" * 25, "NV" * 4, "NNV" * 4, "S" * 6, "V" * 6]),
    st.sampled_from([0.31, 0.31, 0.55, 0.6, 0.8, 1.4, 3.0, 5.0]),
    st.just(AtrialRhythm.SINUS) | st.sampled_from(AtrialRhythm),
    st.just(AvConduction.NORMAL) | st.sampled_from(AvConduction),
)
beat_tables = st.lists(segments, min_size=1, max_size=6).map(lambda parts: list(chain(*parts)))
overlays = st.builds(
    lambda rhythm, start_s, length_s: Episode(rhythm, start_s + 0.005, start_s + length_s + 0.005),
    st.sampled_from([Rhythm.NOISE, Rhythm.VF, Rhythm.UNKNOWN]),
    st.integers(0, 20),
    st.integers(1, 6),
)


def assert_outputs_agree(reading):
    holter, found = compute_holter_summary(reading), findings(reading)
    rhythms = {episode.rhythm.label for episode in reading.episodes}
    unused = dict.fromkeys(("is_strip", "interval_trend", "symptoms", "hrv", "hrv_withheld_reason"))
    episodes = summarize_episodes(reading, holter)
    report = SimpleNamespace(
        analysis=reading, holter=holter, episodes=episodes, findings=found, bedside_alarms=(), format_time=str, **unused
    )
    statements = build_conclusion(report)
    conclusion = " ".join(item.text.lower() for item in statements)
    headline = " ".join(item.text.lower() for item in statements if item.style != "normal")
    for alarm in reading.alarms:
        assert alarm.kind not in ALARM_RHYTHMS or ALARM_RHYTHMS[alarm.kind] & rhythms
        assert alarm.kind != "pause" or holter.pauses
    for label in ("vt", "ivr", "svt", "wenckebach", "av_block_2", "av_block_3", "asystole", "vf"):
        is_stated = bool(re.search(rf"\b{RHYTHM_NAMES[Rhythm.from_label(label)].lower()}", headline))
        assert (label in rhythms) == (label in found) == is_stated
    assert holter.ventricular.runs or not rhythms & {"vt", "ivr"}
    assert holter.supraventricular.runs or not rhythms & {"svt", "ectopic_atrial"}
    for run in holter.ventricular.runs:
        covering = {
            item.rhythm.label for item in reading.episodes if item.start_s <= run.end_s and item.end_s > run.start_s
        }
        assert covering & ({"vt"} if run.rate_bpm > 100.001 else {"vt", "ivr", "av_block_3"})
    for kind, ectopy in ((Beat.PVC, holter.ventricular), (Beat.APC, holter.supraventricular)):
        is_stated = bool(re.search(rf"[1-9][\d,]* {BEAT_NAMES[kind].lower()} beat", conclusion))
        assert (kind.label in found) == (ectopy.count > 0) == is_stated
        assert 0 <= ectopy.singles <= ectopy.count - 2 * ectopy.couplets
    if holter.slowest:
        assert holter.slowest.rate_bpm - 1e-3 <= holter.mean_bpm <= holter.fastest.rate_bpm + 1e-3


@settings(max_examples=60, deadline=None, derandomize=True, phases=[Phase.generate])
@given(beat_tables, st.lists(overlays, max_size=2, unique_by=lambda episode: episode.rhythm))
def test_offline_outputs_agree_on_any_beat_table(rows, overlays):
    reading = interpret_offline(rows, sorted(overlays, key=lambda episode: episode.rhythm == Rhythm.UNKNOWN))
    assert_outputs_agree(reading)
    assert recompute_rhythms(reading, reading.beats).beats.rhythm.tolist() == reading.beats.rhythm.tolist()


@settings(max_examples=25, deadline=None, derandomize=True, phases=[Phase.generate])
@given(beat_tables, st.integers(20, 200), st.integers(0, 200), st.sampled_from([0, 3, 30]))
def test_live_outputs_agree_on_any_beat_table_and_chunk_size(rows, chunk_hops, noise_start, noise_length):
    noise_hops = (noise_start, noise_start + noise_length)
    whole, chunked = (interpret_live(rows, size, noise_hops=noise_hops) for size in (100_000, chunk_hops))
    assert (chunked.alarms, chunked.episodes) == (whole.alarms, whole.episodes)
    assert_outputs_agree(whole)


@pytest.mark.parametrize("interpret", [interpret_live, interpret_offline])
def test_fusion_beats_do_not_split_ventricular_run(interpret):
    reading = interpret(SINUS + make_segment("VVFVVFVV", 0.35) + SINUS)
    assert "vt" in findings(reading)
    assert [run.beats for run in compute_holter_summary(reading).ventricular.runs] == [8]


@pytest.mark.parametrize(("letter", "kind", "marked"), [("V", Beat.PVC, Rhythm.VF), ("S", Beat.APC, Rhythm.AFIB)])
def test_ectopy_inside_marked_fibrillation_is_not_counted(letter, kind, marked):
    reading = interpret_offline(SINUS + make_segment(letter * 4) + SINUS)
    corrected = recompute_rhythms(reading, reading.beats, [Episode(marked, 10, 30)])
    holter = compute_holter_summary(corrected)
    assert (kind.label in findings(reading), kind.label in findings(corrected)) == (True, False)
    assert (holter.counts[kind], holter.ventricular.runs, holter.supraventricular.runs) == (0, (), ())


def test_pause_has_one_duration_everywhere():
    reading = interpret_live(SINUS + make_segment("N", 5.87) + SINUS)
    durations_s = [episode.duration_s for episode in reading.episodes if episode.rhythm == Rhythm.ASYSTOLE]
    durations_s += [pause.duration_s for pause in compute_holter_summary(reading).pauses]
    durations_s += [event.duration_s for event in build_alarm_events(reading) if event.subject in ("pause", "asystole")]
    assert durations_s == pytest.approx([5.87] * 4, abs=0.002)


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({"intervals_ms": Intervals(pr=200, qrs=90, qtc=479)}, []),
        ({"intervals_ms": Intervals(pr=201, qrs=119, qtc=480)}, ["av_block_1", "long_qt"]),
        ({"intervals_ms": Intervals(qrs=120, qtc=520)}, []),
        ({"preexcitation": True}, ["wpw"]),
    ],
)
def test_interval_findings(fields, expected):
    assert findings(interpret_offline(SINUS, **fields)) == ["sinus", *expected]


def test_p_wave_whose_qrs_is_out_of_view_is_not_called_blocked():
    beats, episodes = interpret_offline(SINUS).beats[:3], [Episode(Rhythm.SINUS, 0, 3.1), Episode(Rhythm.NOISE, 3.1, 5)]
    for count in (1, 2):
        p_waves = classify_p_waves(np.array([0.62, 1.1, 1.42, 3.02]), beats, episodes[:count])
        assert (p_waves.time_s.tolist(), p_waves.conducted.tolist()) == ([0.62, 1.1, 1.42], [True, False, True])


def test_p_wave_conduction_follows_corrections():
    p_waves = PWaves(np.array([0.62, 1.1, 1.42, 2.22, 3.02]), np.zeros(5, bool))
    reading = interpret_offline(SINUS, p_waves=p_waves)
    assert recompute_rhythms(reading, reading.beats).p_waves.conducted.tolist() == [True, False, True, True, True]
    reading.beats.kind[2] = Beat.PVC
    corrected = recompute_rhythms(reading, reading.beats, [Episode(Rhythm.AFIB, 2.9, 9)])
    assert corrected.p_waves.conducted.tolist() == [True, False, True, False]
