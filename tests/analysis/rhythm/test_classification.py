import pytest

from ecgwin.core.labels import AtrialRhythm, AvConduction, Beat, Rhythm
from tests.analysis.beat_tables import interpret_live, interpret_offline, make_segment

SINUS = make_segment("N" * 40)
CASES = [
    (make_segment("VVFVVFVV", 0.35), Rhythm.VT),
    (make_segment("VVVV", 0.6), Rhythm.IVR),
    (make_segment("SSSS", 0.4), Rhythm.SVT),
    (make_segment("NNNN", 0.4, AtrialRhythm.ECTOPIC), Rhythm.SVT),
    (make_segment("SSSS", 0.7), Rhythm.ECTOPIC_ATRIAL),
    (make_segment("EEEE", 1.3, AtrialRhythm.JUNCTIONAL), Rhythm.JUNCTIONAL),
    (make_segment("EEEE", 1.3), Rhythm.UNDETERMINED),
    (make_segment("NNNN", 1.3, AtrialRhythm.UNDETERMINED), Rhythm.UNDETERMINED),
    (make_segment("NNNN", av=AvConduction.WENCKEBACH), Rhythm.WENCKEBACH),
    (make_segment("NNNN", av=AvConduction.MOBITZ_2), Rhythm.AV_BLOCK_2),
    (make_segment("VVVV", 0.8, AtrialRhythm.JUNCTIONAL, AvConduction.COMPLETE_BLOCK), Rhythm.AV_BLOCK_3),
    (make_segment("PPPP", av=AvConduction.COMPLETE_BLOCK), Rhythm.PACED),
    (make_segment("NV" * 3), Rhythm.BIGEMINY),
    (make_segment("NNV" * 3), Rhythm.TRIGEMINY),
    (make_segment("NV" * 3, atrial=AtrialRhythm.AFIB), Rhythm.AFIB),
    (make_segment("NV" * 2), Rhythm.SINUS),
    (make_segment("VFF"), Rhythm.SINUS),
]


@pytest.mark.parametrize(("segment", "expected"), CASES)
def test_offline_rhythm_covers_whole_segment_and_nothing_else(segment, expected):
    rhythms = interpret_offline(SINUS + segment + SINUS).beats.rhythm
    assert rhythms.tolist() == [Rhythm.SINUS] * 40 + [expected] * len(segment) + [Rhythm.SINUS] * 40


@pytest.mark.parametrize(("segment", "expected"), CASES)
def test_live_rhythm_is_established_by_last_beat_of_segment(segment, expected):
    assert interpret_live(SINUS + segment).beats.rhythm[-1] == expected


@pytest.mark.parametrize(
    ("bpm", "expected"), [(59, Rhythm.SINUS_BRADY), (60, Rhythm.SINUS), (100, Rhythm.SINUS), (101, Rhythm.SINUS_TACHY)]
)
def test_sinus_rate_boundaries(bpm, expected):
    assert set(interpret_offline(make_segment("N" * 9, 60 / bpm)).beats.rhythm) == {expected}


@pytest.mark.parametrize("interpret", [interpret_live, interpret_offline])
def test_beats_between_close_salvos_are_undetermined(interpret):
    salvo = make_segment("VVVV", 0.3)
    assert set(interpret(SINUS + salvo + SINUS[:4] + salvo).beats.rhythm[44:48]) == {Rhythm.UNDETERMINED}


@pytest.mark.parametrize("interpret", [interpret_live, interpret_offline])
def test_slow_beats_in_complete_block_are_escape_beats(interpret):
    beats = interpret(SINUS + make_segment("NVV", 1.8, av=AvConduction.COMPLETE_BLOCK)).beats[40:]
    assert (set(beats.kind), set(beats.classes())) == ({Beat.ESCAPE}, {"av_block_3"})
