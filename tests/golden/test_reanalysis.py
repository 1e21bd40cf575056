"""Analyzing a recording of release 0.1.0 again must keep every correction."""

from ecgwin.review.session import ReviewSession
from ecgwin.services.analysis import analyze_session
from ecgwin.storage.store import Store
from tests.golden.describe import describe_corrections, describe_edit


def describe_edits(session):
    corrections = describe_corrections(session)
    del corrections["beat_count"]
    return corrections, [describe_edit(edit) for edit in session.edits], bool(session.next_redo)


def test_reanalysis_replaces_outdated_result_and_keeps_corrections(extract_golden):
    with Store(extract_golden("plain")) as store:
        sessions = [ReviewSession(store, info.id) for info in store.recordings.list_recordings()]
        edited = [session for session in sessions if session.edits]
        assert any(session.get_corrected().labeled.any() for session in edited)
        for session in edited:
            expected = describe_edits(session)
            assert session.reading.predates_av_block
            analyze_session(session)
            reopened = ReviewSession(store, session.recording_id)
            assert not reopened.reading.predates_av_block
            assert describe_edits(reopened) == expected
