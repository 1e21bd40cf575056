import numpy as np
import pytest

from ecgwin.core.labels import Beat, Rhythm
from ecgwin.core.results import Beats, Episode, Reading
from ecgwin.reporting.symptoms import match_symptoms
from ecgwin.storage.studies import Symptom


@pytest.mark.parametrize(
    ("time_s", "expected_description", "expected_focus_s"),
    [
        (20, "Sinus rhythm, 60 /min", 20),
        (360, "Sinus rhythm, 60 /min; nearby: ventricular tachycardia, 4 V beats", 300),
        (650, "Sinus rhythm, 60 /min; nearby: pause of 3.0 s", 599),
        (950, "Unreadable", 950),
        (1001, "Outside the recording", None),
    ],
)
def test_symptom_is_matched_to_rhythm_and_preceding_arrhythmia(time_s, expected_description, expected_focus_s):
    beat_times_s = np.delete(np.arange(900.0), [600, 601])
    beats = Beats.from_labels(beat_times_s, np.where(abs(beat_times_s - 301.5) < 2, Beat.PVC, Beat.NORMAL))
    edges_s, rhythms = (0, 300, 304, 900, 1000), (Rhythm.SINUS, Rhythm.VT, Rhythm.SINUS, Rhythm.NOISE)
    reading = Reading("II", 360, 1000, "test", beats, tuple(map(Episode, rhythms, edges_s, edges_s[1:], strict=False)))
    (match,) = match_symptoms([Symptom(time_s, "Dizzy")], reading)
    assert (match.description, match.focus_s) == (expected_description, expected_focus_s)
