from datetime import datetime

import numpy as np
import pytest

from ecgwin.analysis.holter import compute_holter_summary
from ecgwin.analysis.rate_trend import BeatRun
from ecgwin.core.labels import AlarmKind, Beat, Priority, Rhythm
from ecgwin.core.recording import Note
from ecgwin.core.results import Alarm, Episode
from ecgwin.review.events import (
    EventType,
    build_alarm_events,
    build_marker_events,
    build_rhythm_events,
    find_uncertain_events,
    select_key_events,
)
from ecgwin.review.rr_distribution import RrDistribution


def find_events(reading, holter, notes=()):
    rhythm_events = [event for events in build_rhythm_events(holter).values() for event in events[:]]
    return [*rhythm_events, *build_alarm_events(reading), *build_marker_events(notes)]


def test_ectopy_is_counted_as_singles_couplets_and_runs(make_reading):
    holter = compute_holter_summary(make_reading("VNVVNSNVVVNSSSSNVVVV", 0.5))
    ventricular = holter.ventricular
    assert (ventricular.count, ventricular.burden, ventricular.singles, ventricular.couplets) == (10, 0.5, 1, 1)
    assert ventricular.runs == (BeatRun(4.0, 5.0, 3), BeatRun(8.5, 10.0, 4))
    assert (ventricular.longest_run.beats, ventricular.fastest_run.rate_bpm) == (4, 120)
    assert [run.beats for run in holter.supraventricular.runs] == [4]


def test_gap_is_excluded_from_pauses_rates_and_runs(make_reading):
    rr_s = [1] * 10 + [20] + [1] * 10 + [3] + [1] * 10
    holter = compute_holter_summary(make_reading("N" * 8 + "VVVV" + "N" * 20, rr_s, gaps=((11, 29),)))
    assert holter.pauses == (BeatRun(40, 43, 2),) == (holter.longest_interval,)
    assert holter.slowest.rate_bpm == 48
    assert (holter.ventricular.couplets, holter.ventricular.runs) == (2, ())
    assert holter.readable_s == holter.duration_s - 18
    assert np.isnan(holter.rates.compute_range_bpm(np.array([15.0, 16.0]))).all()


def test_hourly_rows_align_to_clock_and_sum_to_totals(make_reading):
    episodes = [Episode(Rhythm.SINUS, 0, 1000), Episode(Rhythm.AFIB, 1000, 2000), Episode(Rhythm.SINUS, 2000, 7201)]
    holter = compute_holter_summary(make_reading("NNNV" * 1800, episodes=episodes), datetime(2020, 1, 1, 9, 30))
    assert [(hour.start_s, hour.af_s) for hour in holter.hours] == [(0, 800), (1800, 200), (5400, 0)]
    assert sum(hour.beats for hour in holter.hours) == 7200
    assert sum(hour.ventricular for hour in holter.hours) == holter.counts[Beat.PVC] == 1800
    assert {(hour.min_bpm, hour.mean_bpm, hour.max_bpm) for hour in holter.hours} == {(60, 60, 60)}
    assert holter.af_burden == pytest.approx(1000 / 7201)


@pytest.mark.parametrize("letters", ["", "N"])
def test_summary_without_rr_intervals_has_no_measurements(make_reading, letters):
    reading = make_reading(letters)
    holter = compute_holter_summary(reading)
    assert holter.mean_bpm is holter.slowest is holter.longest_interval is holter.hours[0].mean_bpm is None
    assert np.isnan(holter.trend.mean_bpm).all()
    assert find_events(reading, holter) == []
    assert not RrDistribution.from_reading(reading).histogram.any()


def test_noise_does_not_split_af_episode(make_reading):
    edges_s = (0, 10, 20, 25, 40, 61)
    rhythms = (Rhythm.SINUS, Rhythm.AFIB, Rhythm.NOISE, Rhythm.AFIB, Rhythm.SINUS)
    reading = make_reading("N" * 60, episodes=list(map(Episode, rhythms, edges_s, edges_s[1:], strict=False)))
    events = find_events(reading, compute_holter_summary(reading))
    transitions = [event[:2] for event in events if event.event_type in (EventType.AF_ONSET, EventType.AF_END)]
    assert transitions == [(EventType.AF_ONSET, 10), (EventType.AF_END, 40)]


def test_uncertain_events_are_sorted_and_exclude_labeled_beats(make_reading):
    reading = make_reading("N" * 10)
    reading.beats.confidence[[2, 5, 7]] = 0.6, 0.3, 0.4
    assert [event.start_s for event in find_uncertain_events(reading.beats, np.arange(10) == 7)] == [6, 3]


def test_key_events_are_longest_per_type_and_sorted_by_severity(make_reading):
    alarms = (Alarm(AlarmKind.BRADY, Priority.MEDIUM, 1, 2), Alarm(AlarmKind.ASYSTOLE, Priority.HIGH, 3))
    reading = make_reading("NVVVNVVVVNNN", alarms=alarms)
    events = find_events(reading, compute_holter_summary(reading), [Note(2, "dizzy")])
    key_events = select_key_events(events)
    assert [event.subject for event in events if event.event_type == EventType.MARK] == ["dizzy"]
    assert key_events[0].subject is AlarmKind.ASYSTOLE
    assert [event.subject for event in key_events if event.event_type == EventType.ALARM] == [AlarmKind.ASYSTOLE]
    assert [event.beats for event in key_events if event.event_type == EventType.VENTRICULAR_RUN] == [4]


def test_rr_distribution_selects_beats_by_range_and_cell(make_reading):
    reading = make_reading("NNSNNVNN", [1, 1, 0.6, 1.2, 1, 0.6, 1.4, 9])
    intervals = RrDistribution.from_reading(reading)
    assert intervals.select_in_range(600, 610).tolist() == reading.beats.time_s[[2, 5]].tolist()
    assert intervals.select_in_range(2990, 3000).tolist() == [reading.beats.time_s[-1]]
    cells = np.zeros_like(intervals.density, bool)
    cells[140, 60] = True
    assert intervals.select_in_cells(cells).tolist() == [reading.beats.time_s[5]]
    assert intervals.dominant_kind[140, 60] == Beat.PVC
    assert RrDistribution.from_reading(reading, Beat.APC).histogram.sum() == 1


def test_day_and_night_figures_follow_the_clock(make_reading):
    reading = make_reading("NNNV" * 900 + "N" * 900, [0.5] * 3600 + [2.0] * 900)
    holter = compute_holter_summary(reading, datetime(2020, 1, 1, 21, 30), pause_s=2)
    assert (holter.day.mean_bpm, holter.night.mean_bpm) == pytest.approx((120, 30), abs=0.1)
    assert (holter.day.pauses + holter.night.pauses, holter.day.ventricular + holter.night.ventricular) == (900, 900)
    assert compute_holter_summary(reading, datetime(2020, 1, 1, 9)).night is compute_holter_summary(reading).day is None


def test_couplets_and_episodes_have_onset_length_and_rate(make_reading):
    episodes = [Episode(Rhythm.SINUS, 0, 4.8), Episode(Rhythm.AV_BLOCK_2, 4.8, 9), Episode(Rhythm.AFIB, 9, 12)]
    reading = make_reading("NVVN" + "NNN" + "NNNN", [1, 1, 0.5, 1.5, 1, 1.5, 1.5, 1.5, 0.5, 0.5, 0.5], episodes)
    events = {event.event_type: event for event in find_events(reading, compute_holter_summary(reading))}
    event_types = (EventType.VENTRICULAR_COUPLET, EventType.EPISODE, EventType.AF_ONSET)
    actual = [(events[key].start_s, events[key].end_s, events[key].rate_bpm) for key in event_types]
    assert actual == [(2, 2.5, 120), (4.8, 9, 40), (9, 12, 120)]
