import json

import pytest

from ecgwin.cli.main import main
from tests.formats.helpers import make_apple_export, make_zip


@pytest.fixture
def archive_path(tmp_path, real_ecg):
    """Two ECGs, of 5 and 6 s, around a damaged one."""
    exports = {name: make_apple_export(real_ecg.between(0, end_s)) for name, end_s in (("a", 5), ("b", 2), ("c", 6))}
    exports["b"] += "1x\n" * 100
    (tmp_path / "export.zip").write_bytes(make_zip({f"{name}.csv": text for name, text in exports.items()}))
    return tmp_path / "export.zip"


def test_analyze_writes_one_result_for_each_ecg(archive_path, tmp_path, capsys):
    assert main(["analyze", str(archive_path), "--out", str(tmp_path / "out")]) == 1
    durations_s = {path.name: json.loads(path.read_text())["duration_s"] for path in tmp_path.glob("out/*.json")}
    assert durations_s == {"export.a.json": 5, "export.c.json": 6}
    assert "export.zip: b: " in capsys.readouterr().err


def test_import_stores_one_recording_for_each_ecg(archive_path, capsys):
    assert main(["import", str(archive_path)]) == 1
    output, errors = capsys.readouterr()
    assert "export.zip (a): stored as recording 1" in output
    assert "export.zip (c): stored as recording 2" in output
    assert "export.zip (b): " in errors
