import multiprocessing
from datetime import datetime

import numpy as np
import pytest

from ecgwin.core.errors import EcgError
from ecgwin.core.progress import Cancelled, ignore_progress
from ecgwin.core.recording import Recording
from ecgwin.review.session import ReviewSession
from ecgwin.services import background_analysis
from ecgwin.services.analysis import AnalysisRequest
from ecgwin.services.worklist import format_diary_time, parse_diary_time
from ecgwin.storage.store import Store

START = datetime(2025, 1, 2, 22, 0, 20)


@pytest.mark.parametrize(
    ("text", "expected_s"),
    [
        ("22:00", -20),
        ("23:30", 5380),
        ("1.15", 11_680),
        ("2025-01-03 01:15", 11_680),
        ("+1:02:00", 3720),
        ("21:00", -3620),
    ],
)
def test_diary_time_is_parsed_and_formatted(text, expected_s):
    assert parse_diary_time(text, START, 43_200) == expected_s
    assert parse_diary_time(format_diary_time(expected_s, START), START, 43_200) == expected_s


@pytest.mark.parametrize(
    ("text", "started_at", "message"),
    [("23:30", START, "more than once"), ("25:00", START, "must be like"), ("14:32", None, "without a hook-up time")],
)
def test_ambiguous_diary_time_is_rejected(text, started_at, message):
    with pytest.raises(EcgError, match=message):
        parse_diary_time(text, started_at, 172_800)


def test_child_process_can_be_canceled_and_gives_same_result(home, real_ecg, monkeypatch):
    def cancel_analysis(fraction):
        assert [child.name for child in multiprocessing.active_children()].count("analysis") == 1
        raise Cancelled

    monkeypatch.setattr(background_analysis, "MAX_IN_PROCESS_S", 0)
    with Store(home, "a long passphrase") as store:
        lead = type(real_ecg)("II", real_ecg.rate_hz, real_ecg.between(0, 20))
        recording_id = store.recordings.add_recording(Recording((lead,)))
        with pytest.raises(Cancelled):
            background_analysis.assess_study(store, recording_id, cancel_analysis)
        assert "analysis" not in [child.name for child in multiprocessing.active_children()]
        assert store.worklist.list_unassessed() == [recording_id]
        background_analysis.assess_study(store, recording_id, ignore_progress)
        assert store.worklist.list_unassessed() == []
        session = ReviewSession(store, recording_id)
        expected = AnalysisRequest.from_session(session).run(session.recording, ignore_progress)
        np.testing.assert_array_equal(session.reading.beats.time_s, expected.beats.time_s)
