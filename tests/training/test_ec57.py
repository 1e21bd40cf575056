import importlib.util
import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ecgwin import formats
from ecgwin.cli.main import main
from ecgwin.core.labels import Beat, Rhythm
from ecgwin.core.recording import Lead, Recording
from ecgwin.core.results import Beats, Episode, PWaves, Reading
from ecgwin.evaluation.ec57 import ABSENT, DetectionCounts, Reference, evaluate_reading, match_beats

LETTERS = {
    "N": Beat.NORMAL,
    "V": Beat.PVC,
    "S": Beat.APC,
    "F": Beat.FUSION,
    "E": Beat.ESCAPE,
    "j": Beat.ESCAPE,
    "P": Beat.PACED,
}


def parse_beats(text):
    """Return one beat per second of `text`; a dash is no beat."""
    rows = [(index + 1, LETTERS[letter]) for index, letter in enumerate(text) if letter != "-"]
    return Beats.from_labels(*np.array(rows).reshape(-1, 2).T)


def score_patterns(expected, actual, expected_episodes=(), actual_episodes=(), duration_s=100):
    ventricular = np.array([letter == "E" for letter in expected.replace("-", "")], bool)
    reading = Reading("II", 360, duration_s, "", parse_beats(actual), actual_episodes)
    return evaluate_reading(reading, Reference(parse_beats(expected), expected_episodes, ventricular))


def test_missed_false_and_misclassified_beats_are_counted():
    results = score_patterns("NVVN-SNFN", "NV-VVSSVN")
    assert results["QRS"] == DetectionCounts(7, 8, 7, 8)
    assert results["V"] == DetectionCounts(1, 2, 1, 3)
    assert results["S"] == DetectionCounts(1, 1, 1, 2)


def test_escape_beats_are_scored_by_origin():
    results = score_patterns("NEjNjN", "NEENNN")
    assert (results["V"], results["S"]) == (DetectionCounts(1, 1, 1, 1), DetectionCounts(1, 2, 1, 1))


def test_run_matches_overlapping_run_of_sufficient_length():
    results = score_patterns("NVVNVVVVNVVVVVVVN", "NVNNNVVVNVVVNVVVN")
    assert results["V couplets"] == DetectionCounts(0, 1, 0, 0)
    assert results["V short runs"] == DetectionCounts(1, 1, 3, 3)
    assert results["V long runs"] == DetectionCounts(0, 1, 0, 0)


def test_paced_records_have_no_v_or_s_statistics():
    results = score_patterns("PPVP", "PPVP")
    assert "QRS" in results
    assert not [name for name in results if name.startswith(("V", "S"))]


def test_ten_class_score_counts_missed_beats_and_omits_beats_without_a_class():
    reference = Beats.from_labels(
        np.arange(1.0, 8),
        [Beat.NORMAL, Beat.NORMAL, Beat.NORMAL, Beat.PVC, Beat.PVC, Beat.FUSION, Beat.APC],
        [Rhythm.SINUS, Rhythm.BIGEMINY, Rhythm.AFIB, Rhythm.BIGEMINY, Rhythm.VT, Rhythm.VT, Rhythm.SINUS],
    )
    reading = Reading("II", 360, 10, "", parse_beats("NNNNNN-"), ())
    classes = ["sinus_brady", "sinus", "aflutter", "lbbb", "vt", "rbbb"]
    results = evaluate_reading(reading, Reference(reference, (), np.zeros(7, bool)), classes=classes)
    assert results["Ten classes"] == DetectionCounts(3, 5, 3, 4)
    sensitivities = [results[f"Class {name}"].sensitivity for name in ("sinus", "afib", "vt", "apc", "lbbb")]
    assert sensitivities == [100, 0, 100, 0, None]


def test_learning_period_and_vf_beats_are_not_scored():
    results = score_patterns(
        "N" * 310 + "-----", "-" * 299 + "N" * 16, (Episode(Rhythm.VF, 310.5, 320),), duration_s=1800
    )
    assert results["QRS"] == DetectionCounts(11, 11, 11, 11)


def test_af_is_scored_by_episode_and_second_excluding_flutter():
    spans = [
        (Rhythm.SINUS, 0, 10),
        (Rhythm.AFIB, 10, 30),
        (Rhythm.SINUS, 30, 60),
        (Rhythm.AFIB, 60, 70),
        (Rhythm.AFLUTTER, 70, 100),
    ]
    actual = (Episode(Rhythm.AFIB, 20, 35), Episode(Rhythm.AFIB, 40, 45), Episode(Rhythm.AFIB, 80, 100))
    results = score_patterns("", "", tuple(Episode(*span) for span in spans), actual)
    assert results["AF episodes"] == DetectionCounts(1, 2, 1, 2)
    assert results["AF seconds"] == DetectionCounts(10, 30, 10, 20)


def test_av_block_types_are_pooled_and_complete_block_is_also_scored_alone():
    expected = (Episode(Rhythm.AV_BLOCK_2, 0, 20), Episode(Rhythm.SINUS, 20, 50), Episode(Rhythm.AV_BLOCK_3, 50, 100))
    actual = (Episode(Rhythm.WENCKEBACH, 10, 30), Episode(Rhythm.JUNCTIONAL, 50, 100))
    results = score_patterns("", "", expected, actual)
    assert results["AV block episodes"] == DetectionCounts(1, 2, 1, 1)
    assert results["AV block seconds"] == DetectionCounts(10, 70, 10, 20)
    assert results["Complete block seconds"] == DetectionCounts(0, 50, 0, 0)
    assert results["Junctional episodes"] == DetectionCounts(0, 0, 0, 1)


def test_p_waves_are_matched_once_within_100_ms(tmp_path):
    header, recording = tmp_path / "a.hea", Recording((Lead("II", 360, np.zeros(3600, np.float32)),))
    expected = PWaves(np.array([1.0, 2.0, 3.0]), np.array([True, False, True]))
    formats.write(header, recording, "wfdb", beats=parse_beats("N-N"), p_waves=expected)
    actual = PWaves(np.array([0.95, 1.05, 2.0, 3.15]), np.ones(4, bool))
    reading = Reading("II", 360, 10, "", parse_beats("N-N"), (), p_waves=actual)
    assert evaluate_reading(reading, Reference.from_header(header))["P waves"] == DetectionCounts(2, 3, 2, 4)


@given(*[st.lists(st.floats(0, 5), max_size=20).map(sorted).map(np.array)] * 2)
def test_match_beats_uses_each_beat_once_within_150_ms(reference_s, test_s):
    expected, actual = match_beats(reference_s, test_s)
    assert expected[expected != ABSENT].tolist() == list(range(len(reference_s)))
    assert actual[actual != ABSENT].tolist() == list(range(len(test_s)))
    both = (expected != ABSENT) & (actual != ABSENT)
    assert np.all(np.abs(reference_s[expected[both]] - test_s[actual[both]]) <= 0.15)


def test_evaluate_command_scores_valid_records_and_reports_missing_one(corpus, tmp_path, capsys):
    assert main(["evaluate", str(tmp_path / "gone.hea"), str(corpus), "--split", "test", "--model", "classic"]) == 1
    out, err = capsys.readouterr()
    assert "gone.hea" in err
    assert "sim/r3" in out
    assert "sim/r0" not in out
    assert "AF episodes" in out


# The external scorer never closes the table that it reads.
@pytest.mark.filterwarnings("ignore:unclosed file.*203.beats.csv:ResourceWarning")
def test_statistics_match_reference_scorer(shared, tmp_path, capsys):
    spec = importlib.util.spec_from_file_location("score", shared / "tools" / "score.py")
    spec.loader.exec_module(score := importlib.util.module_from_spec(spec))
    header = str(shared / "data" / "mitdb" / "203.hea")
    assert main(["analyze", header, "--model", "classic", "--out", str(tmp_path / "mitdb")]) == 0
    case = score.Case({"db": "mitdb", "record": "203", "labels": ""}, shared / "data", tmp_path)
    expected = {}
    for name, value, _ in score.compute_beat_metrics("mitdb", [case]):
        expected[name] = value
        if name == "mitdb AF+flutter duration F1":
            break  # The later metrics need P wave annotations, which this record lacks.
    assert main(["evaluate", header, "--model", "classic", "--json"]) == 0
    actual = json.loads(capsys.readouterr().out)["gross"]
    errors = actual["QRS"]["expected"] + actual["QRS"]["claimed"] - 2 * actual["QRS"]["found"]
    assert 1000 * errors / actual["QRS"]["expected"] == pytest.approx(expected["mitdb qrs errors per 1000"])
    assert actual["V"]["f1"] == pytest.approx(expected["mitdb V F1"])
    assert actual["S"]["f1"] == pytest.approx(expected["mitdb S F1"])
    assert actual["AF+flutter seconds, whole record"]["f1"] == pytest.approx(
        expected["mitdb AF+flutter duration F1"], abs=0.1
    )
