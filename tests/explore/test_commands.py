import csv
import os
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from PySide6.QtGui import QImage
from scipy.linalg import subspace_angles

from ecgwin import formats
from ecgwin.cli.main import main
from ecgwin.core.recording import Recording

pytestmark = pytest.mark.usefixtures("qapp")
PHASE = np.linspace(0, 2 * np.pi, 150)
POTENTIALS = np.sin(PHASE + np.linspace(0, 3, 24)[:, None]) * np.hanning(150) * np.linspace(1, 3, 24)[:, None]


def run_cli(*arguments):
    return main([str(argument) for argument in arguments])


def read_rows(path):
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.reader(file))


def count_colored_pixels(path):
    image = QImage(str(path)).convertToFormat(QImage.Format.Format_RGB32)
    pixels = np.frombuffer(image.constBits(), np.uint8).reshape(-1, 4)[:, :3]
    return np.count_nonzero(np.ptp(pixels, axis=1) > 100)


@pytest.fixture
def strips(tmp_path, real_ecg):
    paths = [tmp_path / f"strip{number}.hea" for number in range(4)]
    for number, path in enumerate(paths):
        formats.write(path, Recording((replace(real_ecg, samples=real_ecg.samples[number * 3600 :][:3600]),)), "wfdb")
    return paths


def test_manifold_writes_exact_coordinates_and_figure_headless(write_map, tmp_path, exact_eigenmaps):
    paths = [write_map(name, gain * POTENTIALS, [(2, 11), (4, 140)]) for name, gain in (("b.mat", 1), ("a.mat", 1.3))]
    headless_environment = {
        key: value for key, value in os.environ.items() if "DISPLAY" not in key and key != "QT_QPA_PLATFORM"
    }
    subprocess.run(
        [sys.executable, "-m", "ecgwin", "manifold", *paths, "--file-names", "--out", tmp_path / "out"],
        env=headless_environment,
        check=True,
    )
    header, *table = read_rows(tmp_path / "out" / "coordinates.csv")
    assert header == ["source", "sample", "c1", "c2", "c3"]
    assert [row[:2] for row in table] == [[path.name, str(n)] for path in paths for n in range(10, 140)]
    exact = exact_eigenmaps(np.vstack([POTENTIALS.T[10:140], 1.3 * POTENTIALS.T[10:140]]))
    assert np.degrees(subspace_angles(np.array([row[2:] for row in table], float), exact).max()) < 0.01
    assert count_colored_pixels(tmp_path / "out" / "manifold.png") > 3000
    assert len(read_rows(tmp_path / "out" / "singular_values.csv")) == 12
    assert "a.mat: 1 beat" in (tmp_path / "out" / "stages.svg").read_text(encoding="utf-8")
    assert (tmp_path / "out" / "stages.pdf").read_bytes().rstrip().endswith(b"%%EOF")


def test_manifold_uses_all_columns_and_continues_after_invalid_file(tmp_path, exact_eigenmaps, capsys):
    np.savetxt(tmp_path / "torso.csv", POTENTIALS.T, delimiter=",")
    paths = (tmp_path / "missing.csv", tmp_path / "torso.csv")
    assert run_cli("manifold", *paths, "--rate", 1000, "--window", "all", "--coordinates", 4, "--out", tmp_path) == 1
    assert "missing.csv: there is no such file" in capsys.readouterr().err
    actual = np.array([row[2:] for row in read_rows(tmp_path / "coordinates.csv")[1:]], float)
    assert np.degrees(subspace_angles(actual, exact_eigenmaps(POTENTIALS.T, 4)).max()) < 0.01


def test_simulated_output_is_marked_in_every_row(tmp_path, capsys):
    assert run_cli("manifold", "--simulated", "--average", "group", "--out", tmp_path) == 0
    assert {"simulated" in row[0] for row in read_rows(tmp_path / "coordinates.csv")[1:]} == {True}
    assert capsys.readouterr().out.startswith("Simulated")


def test_pca_writes_ten_components_per_group_and_assigns_recording(strips, tmp_path, capsys):
    groups = ("--group", "=first", *strips[:2], "--group", "second", *strips[2:])
    assert run_cli("pca", *groups, "--assign", strips[3], "--components", 10, "--out", tmp_path) == 0
    header, *values = read_rows(tmp_path / "eigenvalues.csv")
    assert header == ["group", "component", "eigenvalue"]
    assert [row[:2] for row in values] == [[name, str(n)] for name in ("'=first", "second") for n in range(1, 11)]
    vectors = np.array([row[2:] for row in read_rows(tmp_path / "eigenvectors.csv")[1:11]], float)
    assert vectors @ vectors.T == pytest.approx(80 * np.eye(10), abs=1e-3)
    assert "strip3.hea is nearest to second" in capsys.readouterr().out
    assert count_colored_pixels(tmp_path / "pca.png") > 5000


def test_pca_uses_manual_limits(strips, tmp_path):
    (tmp_path / "mine.csv").write_text("source,j_ms,t_end_ms\nstrip0.hea,70,250\n")
    assert (
        run_cli("pca", "--group", "a", strips[0], "--limits", tmp_path / "mine.csv", "--file-names", "--out", tmp_path)
        == 0
    )
    assert read_rows(tmp_path / "limits.csv")[1] == ["a", "strip0.hea", "70.0", "250.0", "1"]


def test_beat_pca_writes_labels_and_coefficients(strips, tmp_path):
    assert run_cli("pca", "--beats", strips[0], "--window", "qrs", "--out", tmp_path) == 0
    header, *table = read_rows(tmp_path / "coefficients.csv")
    assert header[:3] == ["time_s", "beat", "c1"]
    assert sum(row[1] == "normal" for row in table) > 8


@pytest.mark.parametrize("arguments", [("pca", "--group", "a"), ("pca", "--group", "a", "none.hea"), ("manifold",)])
def test_command_without_valid_input_prints_one_error_line(arguments, tmp_path, capsys):
    assert run_cli(*arguments, "--out", tmp_path / "out") == 1
    assert len(capsys.readouterr().err.splitlines()) == 1
    assert not (tmp_path / "out").exists()


def test_outputs_use_pseudonyms_that_limits_accept_in_any_order(strips, tmp_path, real_ecg, capsys):
    named, flat = tmp_path / "Zyxwvu, Example.csv", tmp_path / "Zyxwvu flat.csv"
    np.savetxt(named, real_ecg.between(50, 60))
    np.savetxt(flat, np.zeros(3600))
    options = ("--rate", 360, "--out", tmp_path / "out")
    assert run_cli("pca", "--group", "a", named, strips[0], flat, "--assign", named, *options) == 1
    assert run_cli("manifold", named, strips[0], flat, *options) == 1
    for path in (*(tmp_path / "out").glob("*.csv"), *(tmp_path / "out").glob("*.svg")):
        assert "Zyxwvu" not in path.read_text(encoding="utf-8"), path.name
    assert "Left out file " in (tmp_path / "out" / "pca.svg").read_text(encoding="utf-8")
    pseudonym = read_rows(tmp_path / "out" / "limits.csv")[1][1]
    assert f"{named.name} is written as {pseudonym}" in capsys.readouterr().out

    (tmp_path / "mine.csv").write_text(f"source,j_ms,t_end_ms\n{pseudonym},70,250\n")
    assert run_cli("pca", "--group", "a", strips[0], named, "--limits", tmp_path / "mine.csv", *options) == 0
    assert read_rows(tmp_path / "out" / "limits.csv")[2] == ["a", pseudonym, "70.0", "250.0", "1"]
    assert run_cli("pca", "--group", "a", strips[0], "--limits", tmp_path / "mine.csv", *options) == 1
    assert "no source is the name or the pseudonym" in capsys.readouterr().err
