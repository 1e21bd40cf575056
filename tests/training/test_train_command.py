import csv
import json

import numpy as np
import pytest

from ecgwin.cli.main import main
from ecgwin.core.labels import PAPER_CLASSES
from ecgwin.services.model_io import load_model
from ecgwin.services.model_registry import ModelRegistry, ModelRole


def test_training_is_reproducible_by_seed_and_uses_train_split_only(corpus, tmp_path, capsys):
    for name, seed in (("a", "1"), ("b", "1"), ("c", "2")):
        arguments = ["--iterations", "20", "--seed", seed, "--out", str(tmp_path / f"{name}.npz")]
        assert main(["train", "classic", str(corpus), *arguments]) == 0
    a, b, c = (load_model(tmp_path / f"{name}.npz").hidden_weights for name in "abc")
    assert np.array_equal(a, b)
    assert not np.array_equal(a, c)
    assert "of 3 patients" in capsys.readouterr().out


@pytest.mark.parametrize(("what", "name"), [("single", "classic-v1"), ("last-stage", "reader-v1")])
def test_trained_version_is_inactive_and_named_in_results(corpus, home, tmp_path, what, name):
    assert main(["train", what, str(corpus), "--iterations", "20"]) == 0
    models = ModelRegistry(home)
    assert {models.get_active_name(role) for role in ModelRole} == {"shipped"}
    record = str(corpus / "sim" / "r3.hea")
    assert main(["analyze", record, "--model", str(models.get_path(name)), "--out", str(tmp_path)]) == 0
    assert json.loads((tmp_path / "r3.json").read_text())["model"] == name


def test_train_paper_prints_both_tables(corpus, capsys):
    assert main(["train", "paper", str(corpus), "--database", "sim", "--iterations", "300"]) == 0
    lines = [line for line in capsys.readouterr().out.splitlines() if line.startswith("|")]
    rows = {row[1].strip(): [cell.strip() for cell in row[2:-1]] for row in csv.reader(lines, delimiter="|")}
    assert all(rows[name][:3] == ["200:3:1", "1", "0.5"] for name in PAPER_CLASSES)
    assert rows["mixed"][:3] == ["200:15:10", "1", "0.2"]
    assert float(rows["paced"][7]) > 80
    assert int(rows["r3"][0]) == sum(map(int, rows["r3"][1:12])) > 100


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--momentum", "2"], "momentum must be 0 to 0.99, got 2.0"),
        (["--add-class", "fusion"], "class fusion"),
        (["--out", "."], "--out must be a file"),
    ],
)
def test_invalid_option_prints_one_error_line(corpus, capsys, arguments, cause):
    assert main(["train", "classic", str(corpus), *arguments]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert cause in line
