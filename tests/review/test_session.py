import csv
from dataclasses import replace
from datetime import datetime

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from ecgwin import formats
from ecgwin.analysis.delineation.fiducial_points import FiducialPoints
from ecgwin.analysis.holter import compute_holter_summary
from ecgwin.core.errors import EcgError
from ecgwin.core.labels import AlarmKind, Beat, Rhythm
from ecgwin.core.results import Alarm, Beats, Episode
from ecgwin.review.corrections import resolve_marked_episodes
from ecgwin.review.export import export_beats
from ecgwin.review.session import ReviewSession
from ecgwin.storage.edits import (
    Edit,
    MarkedEpisodes,
    list_labeled_recordings,
)


@pytest.fixture
def session(make_session, make_reading):
    return make_session(make_reading("N" * 60, 0.5))


def get_beat_kinds(session):
    beats = session.reading.beats
    return dict(zip(beats.time_s.tolist(), beats.kind.tolist(), strict=True))


def open_new_session(session):
    return ReviewSession(session.store, session.recording_id)


def test_relabel_saves_label_with_operator_and_keeps_original(session):
    session.relabel_beats(np.array([3.0]), Beat.PVC)
    new_session = open_new_session(session)
    corrected = new_session.get_corrected()
    assert get_beat_kinds(new_session)[3.0] == Beat.PVC
    assert np.flatnonzero(corrected.labeled).tolist() == [5]
    assert corrected.find_label_edit(5).operator == "Example Operator"
    assert corrected.find_label_edit(4) is None
    assert not new_session.original_reading.beats.kind.any()
    assert session.store.audit.list_entries()[0].action == "corrected"


def test_undo_history_persists_after_reopening(session):
    session.relabel_beats(np.array([3.0]), Beat.PVC)
    session.relabel_beats(np.array([3.0]), Beat.APC)
    session.undo()
    session.undo()
    new_session = open_new_session(session)
    assert new_session.undo() is None
    assert [(new_session.redo(), get_beat_kinds(new_session)[3.0])[1] for _ in range(2)] == [Beat.PVC, Beat.APC]
    assert new_session.redo() is None


def test_new_edit_clears_redo_history(session):
    session.relabel_beats(np.array([3.0]), Beat.PVC)
    session.undo()
    session.delete_beats(np.array([4.0]))
    assert session.next_redo is open_new_session(session).next_redo is None


def test_beats_are_added_moved_and_deleted(session):
    session.delete_beats(np.array([1.0]))
    session.add_beat(2.25, Beat.PVC)
    session.move_beat(3.0, 3.04, Beat.NORMAL)
    session.move_beat(2.25, 2.3, Beat.PVC)
    assert list(get_beat_kinds(session))[:7] == [0.5, 1.5, 2.0, 2.3, 2.5, 3.04, 3.5]
    assert session.get_corrected().original_row[:7].tolist() == [0, 2, 3, -1, 4, 5, 6]


@pytest.mark.parametrize("time_s", [2.1, -1.0, 99.0, float("nan")])
def test_add_beat_rejects_duplicate_or_out_of_range_time(session, time_s):
    with pytest.raises(EcgError):
        session.add_beat(time_s)
    assert not session.edits


def test_add_beat_works_on_recording_without_beats(make_session, make_reading):
    session = make_session(make_reading(""))
    session.add_beat(0.5)
    assert get_beat_kinds(session) == {0.5: Beat.NORMAL}


def test_labels_persist_after_reanalysis_shifts_peaks(session):
    session.relabel_beats(np.array([3.0]), Beat.PVC)
    session.delete_beats(np.array([5.0]))
    original = session.original_reading
    shifted = replace(original.beats, time_s=original.beats.time_s + 0.03, kind=original.beats.kind + Beat.LBBB)
    session.store.results.save_result(session.recording_id, replace(original, beats=shifted))
    beats = get_beat_kinds(open_new_session(session))
    assert len(beats) == 59
    assert [time_s for time_s, kind in beats.items() if kind != Beat.LBBB] == [3.0]


def test_relabel_updates_episodes_and_timeline(session):
    session.relabel_beats(np.arange(10, 15, 0.5), Beat.PVC)
    session.update_timeline()
    assert Rhythm.VT in [episode.rhythm for episode in session.reading.episodes]
    assert "vt" in session.store.recordings.get_info(session.recording_id).findings
    session.undo()
    session.update_timeline()
    assert "vt" not in session.store.recordings.get_info(session.recording_id).findings


def test_ectopy_under_marked_noise_is_not_counted(session):
    session.relabel_beats(np.array([3.0, 20.0]), Beat.PVC)
    session.mark_episode(2, 4, Rhythm.NOISE)
    assert session.reading.unreadable == [(2, 4)]
    assert compute_holter_summary(session.reading).ventricular.count == 1


def test_adjusted_fiducials_set_intervals(session):
    session.set_fiducials(FiducialPoints(None, None, -0.04, 0.06, 0.36))
    intervals = open_new_session(session).reading.intervals_ms
    assert (intervals.pr, intervals.qrs, intervals.qtc) == (None, 100, pytest.approx(400 / 0.5 ** (1 / 3)))
    session.set_fiducials(None)
    assert session.reading.intervals_ms == session.original_reading.intervals_ms


def test_logged_alarms_merge_without_duplicates(make_session, make_reading):
    def make_alarm(kind, start_s):
        return Alarm(kind, kind.priority, start_s, start_s + 3)

    session = make_session(make_reading("N" * 60, alarms=(make_alarm(AlarmKind.VT, 10), make_alarm(AlarmKind.VT, 40))))
    patient_id = session.store.recordings.get_info(session.recording_id).patient_id
    for item in (make_alarm(AlarmKind.VT, 10.4), make_alarm(AlarmKind.LEAD_OFF, 20)):
        session.store.alarms.add_alarm(patient_id, item, datetime.now(), session.recording_id)
    assert [item.start_s for item in open_new_session(session).reading.alarms] == [10.4, 20, 40]


def test_bulk_label_applies_to_all_beats_but_adapts_from_few(session, monkeypatch):
    example_kinds = []

    def classify_all_as_paced(beats, rows, kinds):
        example_kinds.append(kinds.tolist())
        return replace(beats, kind=np.full_like(beats.kind, Beat.PACED))

    monkeypatch.setattr("ecgwin.review.corrector.adapt_to_patient", classify_all_as_paced)
    session.relabel_beats(np.arange(1.0, 21), Beat.PVC)
    session.relabel_beats(np.array([25.0]), Beat.APC)
    assert (session.get_corrected().reclassified_count, example_kinds) == (0, [])
    session.set_adaptation(True)
    assert session.get_corrected().reclassified_count == 60 - 21
    assert example_kinds == [[Beat.PVC] * 3 + [Beat.APC]]
    assert np.sum(session.reading.beats.kind == Beat.PVC) == 20


def test_shared_session_notifies_listeners_of_edits(session):
    class Listener:
        edit_count = 0

        def on_edit(self):
            self.edit_count += 1

    shared, listener = ReviewSession.get_shared(session.store, session.recording_id), Listener()
    shared.add_listener(listener.on_edit)
    ReviewSession.get_shared(session.store, session.recording_id).relabel_beats(np.array([3.0]), Beat.PVC)
    shared.undo()
    assert listener.edit_count == 2


def test_labeled_recordings_exclude_undone_edits(session):
    def list_labeled_ids():
        with session.store.db.begin_transaction() as db:
            return list_labeled_recordings(db)

    session.relabel_beats(np.array([3.0]), Beat.PVC)
    assert list_labeled_ids() == [session.recording_id]
    session.undo()
    session.set_adaptation(True)
    assert list_labeled_ids() == []
    session.mark_episode(1, 9, Rhythm.AFIB)
    assert list_labeled_ids() == [session.recording_id]


def test_reference_labels_replace_beats_in_one_edit(session):
    with pytest.raises(EcgError, match="no beat annotations"):
        session.apply_reference_labels()
    session.relabel_beats(np.array([1.0, 9.0]), Beat.APC)
    before = get_beat_kinds(session)
    reference = Beats.from_labels(np.array([1.01, 2.0, 2.75]), np.array([Beat.PVC, Beat.NORMAL, Beat.PACED]))
    session.store.results.save_reference(session.recording_id, reference, [Episode(Rhythm.AFIB, 0, 3)])
    session.apply_reference_labels()
    assert get_beat_kinds(session) == {1.01: Beat.PVC, 2.0: Beat.NORMAL, 2.75: Beat.PACED}
    assert session.reading.episodes[0] == Episode(Rhythm.AFIB, 0, 3)
    session.undo()
    assert get_beat_kinds(session) == before


def test_export_includes_labels_and_operator(session, tmp_path):
    session.store.operator = "=1+1"
    session.relabel_beats(np.array([1.0]), Beat.PVC)
    export_beats(session, tmp_path / "beats.csv")
    rows = list(csv.DictReader((tmp_path / "beats.csv").read_text(encoding="utf-8-sig").splitlines()))
    assert [(row["beat"], bool(row["labelled_at"])) for row in rows[:2]] == [("normal", False), ("pvc", True)]
    assert rows[1]["labelled_by"].endswith("=1+1")
    assert not rows[1]["labelled_by"].startswith("=")
    formats.write(tmp_path / "example.hea", session.recording, "wfdb")
    export_beats(session, tmp_path / "example.atr", overwrite=True)
    assert formats.read_annotations(tmp_path / "example.hea")[0].kind.tolist() == list(get_beat_kinds(session).values())


@given(st.lists(st.tuples(st.integers(0, 19), st.integers(1, 9), st.sampled_from(Rhythm)), max_size=8))
def test_later_marked_episode_overrides_earlier(marks):
    expected, actual = np.full((2, 30), -1)
    for start, length, rhythm in marks:
        expected[start : start + length] = rhythm
    edits = [Edit("", (MarkedEpisodes((Episode(rhythm, start, start + length),)),)) for start, length, rhythm in marks]
    for segment in resolve_marked_episodes(edits):
        assert (actual[segment.start_s : segment.end_s] == -1).all()
        actual[segment.start_s : segment.end_s] = segment.rhythm
    assert actual.tolist() == expected.tolist()


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.tuples(st.sampled_from("lamdu"), st.integers(0, 5), st.integers(-30, 30)), max_size=12))
def test_random_edits_and_undo_match_dictionary_model(session, steps):
    history = [get_beat_kinds(session)]
    for operation, row, shift in steps:
        beats = dict(history[-1])
        time_s = sorted(beats)[row]
        near_s = time_s + shift / 100
        try:
            if operation == "l":
                session.relabel_beats(np.array([time_s]), Beat(shift % len(Beat)))
                beats[time_s] = shift % len(Beat)
            elif operation == "a":
                session.add_beat(near_s)
                beats[near_s] = Beat.NORMAL
            elif operation == "m":
                session.move_beat(time_s, near_s, beats[time_s])
                beats[near_s] = beats.pop(time_s)
            elif operation == "d":
                session.delete_beats(np.array([time_s]))
                del beats[time_s]
            elif session.undo():
                history.pop()
        except EcgError:
            continue
        history += [beats] * (operation != "u")
        assert list(get_beat_kinds(session).items()) == sorted(history[-1].items())
    while session.undo():
        history.pop()
        assert get_beat_kinds(session) == history[-1]


def test_features_are_loaded_only_for_adaptation(make_session, make_reading):
    reading = make_reading("N" * 20)
    reading.beats.features[:] = np.arange(20)[:, None]
    session = make_session(reading)
    session.delete_beats(reading.beats.time_s[:1])
    assert session.reading.beats.features.shape == (19, 0)
    session.set_adaptation(True)
    assert np.array_equal(session.reading.beats.features, reading.beats.features[1:])


def test_adaptation_rejects_features_of_a_replaced_result(make_session, make_reading):
    session = make_session(make_reading("N" * 20))
    session.store.results.save_result(session.recording_id, make_reading("N" * 20, 0.9))
    session.set_adaptation(True)
    with pytest.raises(EcgError, match="was replaced; analyze it again"):
        session.get_corrected()
