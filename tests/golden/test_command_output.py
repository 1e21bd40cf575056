"""Commands keep the keys and types of release 0.1.0's output. Measured values have a tolerance."""

import csv
import json

import pytest

from ecgwin.cli.main import main


def assert_keeps_structure(actual, expected, path="output"):
    """Assert that `actual` has every key of `expected`, with the same type. It may have more keys."""
    assert type(actual) is type(expected), path
    if isinstance(expected, dict):
        assert expected.keys() <= actual.keys(), path
        for key, expected_value in expected.items():
            assert_keeps_structure(actual[key], expected_value, f"{path}.{key}")
    elif isinstance(expected, list) and expected:
        assert actual, path
        for item in actual:
            assert_keeps_structure(item, expected[0], f"{path}[]")


def select_keys(mapping, keys):
    return {key: mapping[key] for key in keys}


def read_csv(path):
    return list(csv.DictReader(path.read_text("utf-8").splitlines()))


@pytest.fixture
def run_analyze(golden_directory, tmp_path):
    def run(stem):
        assert main(["analyze", str(golden_directory / f"simulated/{stem}.hea"), "--out", str(tmp_path)]) == 0
        return json.loads((tmp_path / f"{stem}.json").read_bytes())

    return run


def test_analyze_output_for_sinus_rhythm(run_analyze, read_expected, golden_directory, tmp_path):
    actual, expected = run_analyze("sinus"), read_expected("analyze_sinus")
    assert_keeps_structure(actual, expected)
    exact_keys = expected.keys() - {"model", "mean_hr_bpm", "intervals_ms"}
    assert select_keys(actual, exact_keys) == select_keys(expected, exact_keys)
    assert actual["mean_hr_bpm"] == pytest.approx(expected["mean_hr_bpm"], abs=0.5)
    assert actual["intervals_ms"] == pytest.approx(expected["intervals_ms"], abs=25)

    rows = read_csv(tmp_path / "sinus.beats.csv")
    expected_rows = read_csv(golden_directory / "expected/analyze_sinus.beats.csv")
    for row, expected_row in zip(rows, expected_rows, strict=True):
        assert list(row) == list(expected_row)
        assert float(row["time_s"]) == pytest.approx(float(expected_row["time_s"]), abs=0.02)
        label_columns = ("beat", "rhythm", "class")
        assert select_keys(row, label_columns) == select_keys(expected_row, label_columns)
        assert 0 <= float(row["confidence"]) <= 1


def test_analyze_output_for_gap_and_asystole(run_analyze, read_expected):
    actual, expected = run_analyze("arrest"), read_expected("analyze_arrest")
    assert_keeps_structure(actual, expected)
    assert (actual["gaps"], actual["findings"]) == (expected["gaps"], expected["findings"])
    assert actual["episodes"][-1] == pytest.approx(expected["episodes"][-1], abs=1)
    assert actual["alarms"][-1] == pytest.approx(expected["alarms"][-1], abs=1)


def test_list_json_keeps_every_key_and_value(extract_golden, read_expected, capsys):
    extract_golden("plain")
    assert main(["list", "--json"]) == 0
    for actual, expected in zip(json.loads(capsys.readouterr().out), read_expected("list"), strict=True):
        assert_keeps_structure(actual, expected)
        assert select_keys(actual, expected) == expected


def test_evaluate_json_keeps_every_key_and_value(golden_directory, read_expected, capsys):
    assert main(["evaluate", str(golden_directory / "simulated/sinus.hea"), "--json"]) == 0
    actual, expected = json.loads(capsys.readouterr().out), read_expected("evaluate")
    assert_keeps_structure(actual, expected)
    assert select_keys(actual["gross"], expected["gross"]) == expected["gross"]
    assert actual["records"] == {"simulated/sinus": actual["gross"]}
