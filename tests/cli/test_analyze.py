import csv
import json
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

from ecgwin import formats
from ecgwin.analysis.classic.network import ClassicNetwork
from ecgwin.cli import analyze_worker
from ecgwin.cli.main import main
from ecgwin.core.labels import PAPER_CLASSES
from ecgwin.core.recording import Lead, Recording
from ecgwin.core.results import Beats, PWaves, Reading
from ecgwin.formats.writing.csv_table import write_p_wave_table


@pytest.fixture
def record_path(tmp_path, real_ecg):
    header = tmp_path / "strip.hea"
    formats.write(header, Recording((Lead("MLII", 360, real_ecg.samples[: 60 * 360]),)), "wfdb")
    return header


def run_analyze(*arguments):
    return main(["analyze", *map(str, arguments)])


def read_results(directory, stem="strip"):
    rows = list(csv.DictReader((directory / f"{stem}.beats.csv").read_text().splitlines()))
    return rows, json.loads((directory / f"{stem}.json").read_text())


def test_analyze_output_matches_documented_format(record_path, tmp_path):
    assert run_analyze(record_path, "--out", tmp_path / "out") == 0
    rows, summary = read_results(tmp_path / "out")
    assert list(rows[0]) == ["time_s", "beat", "rhythm", "class", "confidence"]
    assert (summary["duration_s"], summary["sampling_rate_hz"], summary["lead"]) == (60, 360, "MLII")
    assert summary["beat_count"] == len(rows) == pytest.approx(summary["mean_hr_bpm"], abs=3)
    assert "pvc" in summary["findings"]
    assert set(summary["intervals_ms"]) == {"pr", "qrs", "qt", "qtc"}
    edges = [edge for episode in summary["episodes"] for edge in (episode["start_s"], episode["end_s"])]
    assert (edges[0], edges[-1], edges[1:-1:2]) == (0, 60, edges[2::2])


def test_p_waves_and_measurements_are_written(tmp_path):
    p_waves = PWaves(np.array([0.5, 1.25]), np.array([True, False]))
    measurements = {"leads": ("II", "V1"), "calibrated": True, "st_mv": {"II": -0.04}, "axis_deg": 0.0}
    reading = Reading("II", 360, 60, "", Beats.create_empty(), (), p_waves=p_waves, **measurements)
    write_p_wave_table(tmp_path / "table.csv", reading.p_waves)
    assert (tmp_path / "table.csv").read_bytes() == b"time_s,conducted\n0.500,1\n1.250,0\n"
    summary = analyze_worker._build_summary(reading, ())
    assert {key: summary[key] for key in measurements} == measurements | {"leads": ["II", "V1"]}


@pytest.mark.parametrize("options", [[], ["--model", "classic"]])
def test_summary_reports_leads_and_calibration(record_path, tmp_path, options):
    assert run_analyze(record_path, *options, "--out", tmp_path) == 0
    summary = read_results(tmp_path)[1]
    assert (summary["leads"], summary["calibrated"], summary["axis_deg"]) == (["MLII"], True, None)
    assert (tmp_path / "strip.p_waves.csv").read_text().startswith("time_s,conducted\n")


def test_classic_model_outputs_paper_classes_and_no_alarms(record_path, tmp_path):
    assert run_analyze(record_path, "--model", "classic", "--out", tmp_path) == 0
    rows, summary = read_results(tmp_path)
    assert len(rows) > 90
    assert {row["class"] for row in rows} <= {*PAPER_CLASSES, "unknown"}
    assert summary["alarms"] == []


def test_invalid_file_prints_one_line_and_other_files_continue(record_path, tmp_path, capsys):
    assert run_analyze(tmp_path / "absent.edf", record_path, "--out", tmp_path / "out") == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert "absent.edf" in line
    assert read_results(tmp_path / "out")[0]


def test_unknown_lead_error_lists_available_leads(record_path, tmp_path, capsys):
    assert run_analyze(record_path, "--lead", "V9", "--out", tmp_path) == 1
    assert capsys.readouterr().err == f"ecgwin: {record_path}: no lead named 'V9'; it has MLII\n"


def test_files_with_same_stem_do_not_overwrite_results(record_path, tmp_path, capsys):
    np.savetxt(tmp_path / "strip.csv", np.zeros(2000))
    assert run_analyze(record_path, tmp_path / "strip.csv", "--out", tmp_path / "out") == 1
    assert "would overwrite" in capsys.readouterr().err
    assert read_results(tmp_path / "out")[1]["lead"] == "MLII"


def test_supplied_labels_override_predictions(record_path, tmp_path):
    run_analyze(record_path, "--out", tmp_path / "plain")
    time_s = read_results(tmp_path / "plain")[0][4]["time_s"]
    (tmp_path / "strip.beats.csv").write_text(f"time_s,beat\n{time_s},escape\n")
    assert run_analyze(record_path, "--labels", tmp_path, "--out", tmp_path / "out") == 0
    assert read_results(tmp_path / "out")[0][4]["beat"] == "escape"


def test_label_files_are_never_overwritten(record_path, tmp_path, capsys):
    assert run_analyze(record_path, "--labels", tmp_path, "--out", tmp_path) == 1
    assert "overwrite" in capsys.readouterr().err


def test_help_imports_no_heavy_library():
    process = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "ecgwin", "--help"], capture_output=True, text=True
    )
    assert "not a certified medical device" in process.stdout
    assert "numpy" not in process.stderr


@pytest.mark.parametrize(
    ("file_name", "content"),
    [
        ("strip.json", b'{"device": "example"}'),
        ("strip.json", b'{"duration_s": 60, "lead": "II"}'),
        ("strip.json", b'{"duration_s": \xff'),
        ("strip.p_waves.csv", b"time_s,conducted\n1.0,1\n"),
        ("strip.beats.csv", b"time_s,beat\n1.0,pvc\n"),
        ("strip.beats.csv", b"time_s,beat,rhythm,class,confidence,labelled_by\n"),
    ],
)
def test_unrelated_file_with_an_output_name_is_not_replaced(record_path, tmp_path, capsys, file_name, content):
    path = tmp_path / "out" / file_name
    path.parent.mkdir()
    path.write_bytes(content)
    assert run_analyze(record_path, "--out", path.parent) == 1
    assert str(path) in capsys.readouterr().err
    assert (list(path.parent.iterdir()), path.read_bytes()) == ([path], content)


def test_earlier_output_is_replaced(record_path, tmp_path):
    (tmp_path / "strip.beats.csv").write_text("time_s,beat,rhythm,class,confidence\n")
    (tmp_path / "strip.json").write_text(  # The keys that release 0.1.0 writes.
        '{"duration_s": 1.0, "sampling_rate_hz": 360, "lead": "II", "model": "classic", "beat_count": 0,'
        ' "mean_hr_bpm": null, "findings": [], "intervals_ms": {}, "warnings": [], "gaps": [],'
        ' "episodes": [], "alarms": []}\n'
    )
    for _ in range(2):
        assert run_analyze(record_path, "--model", "classic", "--out", tmp_path) == 0
    assert read_results(tmp_path)[1]["duration_s"] == 60


def test_user_class_name_stays_one_text_cell(record_path, tmp_path):
    network = ClassicNetwork.load_bundled()
    class_names = tuple(f'=1+{index}, "mine"' for index in range(len(network.class_names)))
    replace(network, class_names=class_names).save_file(tmp_path / "model.npz")
    assert run_analyze(record_path, "--model", tmp_path / "model.npz", "--out", tmp_path) == 0
    cells = {row["class"] for row in read_results(tmp_path)[0]} - {"unknown"}
    assert cells
    assert cells <= {f"'{name}" for name in class_names}
