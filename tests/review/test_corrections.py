from dataclasses import replace

import numpy as np
import pytest

from ecgwin.core.errors import EcgError
from ecgwin.core.labels import Beat, Rhythm
from ecgwin.core.results import PWaves
from ecgwin.review.events import EventType
from ecgwin.review.session import ReviewSession
from ecgwin.review.snapshot import ReviewSnapshot


def reopen_session(session):
    return ReviewSession(session.store, session.recording_id)


def test_custom_rhythm_is_stored_trimmed_by_later_marks_and_listed(make_session, make_reading):
    session = make_session(make_reading("N" * 40))
    session.mark_episode(10.5, 20.5, " 2:1  <b>block ")
    session.mark_episode(14, 16, Rhythm.NOISE)
    session.mark_episode(20.5, 22.5, "2:1 <b>block")
    session.mark_episode(30, 32, Rhythm.UNDETERMINED)
    corrected = reopen_session(session).get_corrected()
    holter = corrected.compute_holter(None)
    assert {name: rows.tolist() for name, rows in holter.custom_ranges_s.items()} == {
        "2:1 <b>block": [[10.5, 14], [16, 22.5]]
    }
    assert holter.rhythm_s[Rhythm.UNDETERMINED] == 2
    key_events = ReviewSnapshot.from_session(session).highlights
    (event,) = (event for event in key_events if event.event_type == EventType.CUSTOM_EPISODE)
    assert (event.subject, event.start_s, event.rate_bpm) == ("2:1 <b>block", 16, 60)


def test_typed_name_of_standard_rhythm_marks_that_rhythm(make_session, make_reading):
    session = make_session(make_reading("N" * 20))
    session.mark_episode(5, 10, "atrial Fibrillation")
    assert session.get_corrected().compute_holter(None).af_episode_count == 1
    with pytest.raises(EcgError, match="1 to 60 characters, got 0"):
        session.mark_episode(5, 10, " ")


@pytest.mark.parametrize("rhythm", [rhythm for rhythm in Rhythm if rhythm != Rhythm.UNKNOWN])
def test_every_rhythm_can_be_marked(make_session, make_reading, rhythm):
    session = make_session(make_reading("N" * 20))
    session.mark_episode(5.5, 10.5, rhythm)
    assert reopen_session(session).reading.beats.rhythm[5:10].tolist() == [rhythm] * 5


def test_pause_threshold_is_stored_and_undoable(make_session, make_reading):
    session = make_session(make_reading("NNNN", [1, 2.2, 1, 3]))
    session.set_pause_threshold(2)
    assert len(reopen_session(session).get_corrected().compute_holter(None).pauses) == 2
    session.undo()
    assert len(session.get_corrected().compute_holter(None).pauses) == 1
    with pytest.raises(EcgError, match=r"1\.5 to 4 s, got 0\.5 s"):
        session.set_pause_threshold(0.5)


def test_p_wave_corrections_survive_relabeling_and_reanalysis(make_session, make_reading):
    reading = make_reading("NNNN", p_waves=PWaves(np.array([0.8, 1.8, 3.8]), np.ones(3, bool)))
    session = make_session(reading)
    session.add_p_wave(2.3)
    session.add_p_wave(2.8)
    session.delete_p_waves(np.array([0.8]))
    session.label_p_waves(np.array([1.8]), conducted=False)
    session.move_p_wave(3.8, 3.85, conducted=True)
    session.relabel_beats(np.array([1.0]), Beat.RBBB)
    with pytest.raises(EcgError, match="already a P wave"):
        session.add_p_wave(2.82)
    session.save_result(replace(reading, p_waves=PWaves(reading.p_waves.time_s + 0.02, np.ones(3, bool))))
    p_waves = reopen_session(session).reading.p_waves
    assert (p_waves.time_s.tolist(), p_waves.conducted.tolist()) == ([1.8, 2.3, 2.8, 3.85], [False, False, True, True])
    while session.undo():
        pass
    assert session.reading.p_waves.conducted.tolist() == [True] * 3


def test_previewed_counts_equal_those_of_the_full_snapshot(make_session, make_reading):
    session = make_session(make_reading("NNSN" * 20, 0.5))
    before, times_s = ReviewSnapshot.from_session(session), session.reading.beats.time_s
    session.relabel_beats(times_s[np.random.default_rng(0).random(80) < 0.4], Beat.PVC)
    preview, expected = before.preview_counts(session), ReviewSnapshot.from_session(session, before).holter
    assert (preview.counts, preview.hours) == (expected.counts, expected.hours)
    assert preview.ventricular.runs == expected.ventricular.runs != ()
    session.undo()
    session.delete_beats(times_s[:20])
    assert before.preview_counts(session) is None
