"""Behavior of the command as a process: its environment, output encoding and signals."""

import os
import signal
import subprocess
import sys
import tomllib

import pytest

from ecgwin import formats
from ecgwin.cli.main import main
from ecgwin.core.recording import Lead, Recording, Subject


@pytest.fixture
def ecg_path(tmp_path, real_ecg):
    recording = Recording((Lead("II", 360.0, real_ecg.between(0, 12)),), subject=Subject("1", "Örnek Işık"))
    return formats.write(tmp_path / "Işık.dcm", recording, "dicom")[0]


def run_python(*arguments, cwd=None, **variables):
    environment = {name: value for name, value in os.environ.items() if name != "ORT_DISABLE_TELEMETRY"}
    return subprocess.run(
        [sys.executable, *map(str, arguments)], env=environment | variables, cwd=cwd, capture_output=True
    )


def test_analyze_writes_nothing_outside_the_output_directory(ecg_path, tmp_path):
    user_directory = tmp_path / "user"
    user_directory.mkdir()
    names = ("HOME", "USERPROFILE", "APPDATA", "LOCALAPPDATA", "TMPDIR", "TEMP", "TMP", "ECGWIN_HOME")
    xdg_names = (f"XDG_{kind}_HOME" for kind in ("CACHE", "CONFIG", "DATA", "STATE"))
    variables = dict.fromkeys((*names, *xdg_names), str(user_directory))
    paths_before = set(tmp_path.rglob("*"))
    command = ("-m", "ecgwin", "analyze", ecg_path, "--out", tmp_path / "out")
    assert run_python(*command, cwd=user_directory, **variables).returncode == 0
    new_paths = {path.relative_to(tmp_path).as_posix() for path in set(tmp_path.rglob("*")) - paths_before}
    assert new_paths == {"out", "out/Işık.json", "out/Işık.beats.csv", "out/Işık.p_waves.csv"}


def test_importing_the_package_disables_telemetry_before_onnxruntime_loads():
    code = "import os, sys, ecgwin; print(os.environ['ORT_DISABLE_TELEMETRY'], 'onnxruntime' in sys.modules)"
    assert run_python("-c", code).stdout.split() == [b"1", b"False"]


def test_commands_escape_characters_that_the_output_encoding_lacks(ecg_path):
    for arguments in (("import", ecg_path), ("list",)):
        result = run_python("-m", "ecgwin", *arguments, PYTHONIOENCODING="cp1252")
        assert (result.returncode, result.stderr) == (0, b"")
        assert r"Örnek I\u015f\u0131k" in result.stdout.decode("cp1252")


@pytest.mark.skipif(sys.platform == "win32", reason="Windows terminates a process without a signal")
def test_terminated_export_deletes_its_partial_file(ecg_path, tmp_path):
    main(["import", str(ecg_path)])
    code = f"""
import signal, sys
from ecgwin.cli.main import main
from ecgwin.formats.writing.export_data import ExportData
ExportData.iter_blocks = lambda *_: signal.raise_signal({signal.SIGTERM:d})
sys.exit(main(sys.argv[1:]))
"""
    output_directory = tmp_path / "out"
    output_directory.mkdir()
    assert run_python("-c", code, "export", 1, "--format", "csv", "--out", output_directory).returncode == 130
    assert list(output_directory.iterdir()) == []


@pytest.mark.parametrize("value", ["nan", "inf"])
@pytest.mark.parametrize(
    ("command", "option"),
    [
        ("export 1 --format csv --out a.csv --strip {} 5", "--strip"),
        ("export 1 --format csv --out a.csv --strip 0 {}", "--strip"),
        ("analyze a.edf --out out --rate {}", "--rate"),
        ("import a.edf --rate {}", "--rate"),
        ("record --port absent --seconds {}", "--seconds"),
        ("evaluate a.hea --start {}", "--start"),
        ("train classic a.hea --momentum {}", "--momentum"),
        ("pca --beats a.edf --out out --rate {}", "--rate"),
        ("manifold a.edf --out out --sigma {}", "--sigma"),
    ],
)
def test_non_finite_option_value_is_rejected_in_one_line(command, option, value, capsys, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    assert main(command.format(value).split()) == 1
    assert capsys.readouterr().err == f"ecgwin: {option} must be a finite number, got {value}\n"


def test_version_option_prints_the_version_of_the_project_file(capsys, pytestconfig):
    project = tomllib.loads((pytestconfig.rootpath / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    with pytest.raises(SystemExit):
        main(["--version"])
    assert capsys.readouterr().out == f"ECGWin {project['version']}\n"
