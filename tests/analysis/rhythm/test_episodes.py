import numpy as np
import pytest

from ecgwin.analysis.rhythm.episodes import find_vf_interruptions
from ecgwin.api import Beat, Beats, Episode, Rhythm
from tests.analysis.beat_tables import interpret_offline, make_segment


@pytest.mark.parametrize(
    ("kind", "resumes_s", "is_vf"), [(Beat.PVC, 14, True), (Beat.NORMAL, 14, False), (Beat.PVC, 30, False)]
)
def test_short_vf_interruption_is_vf_unless_beats_are_conducted(kind, resumes_s, is_vf):
    episodes = [Episode(Rhythm.VF, 0, 10), Episode(Rhythm.VF, resumes_s, 40)]
    beats = Beats.from_labels(np.array([11.0, 12, 13]), np.full(3, kind))
    assert find_vf_interruptions(episodes, beats) == [Episode(Rhythm.VF, 10, 14)] * is_vf


@pytest.mark.parametrize(("pause_s", "expected"), [(3, Rhythm.UNDETERMINED), (5, Rhythm.ASYSTOLE)])
def test_flat_pause_between_vf_episodes_is_neither_vf_nor_sinus(pause_s, expected):
    overlays = [Episode(Rhythm.VF, 8.5, 12), Episode(Rhythm.VF, 12 + pause_s, 27.5)]
    reading = interpret_offline(make_segment("N" * 10) + make_segment("N", 20), overlays)
    assert Episode(expected, 12, 12 + pause_s) in reading.episodes
