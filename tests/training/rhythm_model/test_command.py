import shutil
from importlib.util import find_spec

import pytest

from ecgwin.analysis.models.networks import BUNDLED_DIRECTORY, NETWORK_NAMES
from ecgwin.analysis.offline import analyze
from ecgwin.cli.main import main
from ecgwin.formats.corpus import read_index, write_index

HAS_TORCH = bool(find_spec("torch") and find_spec("onnx"))


@pytest.mark.skipif(HAS_TORCH, reason="the train extra is installed")
def test_train_reader_without_pytorch_names_the_extra(tmp_path, capsys):
    assert main(["train", "reader", str(tmp_path), "--out", str(tmp_path / "weights")]) == 1
    assert "`train` extra" in capsys.readouterr().err


@pytest.mark.skipif(not HAS_TORCH, reason="needs the train extra")
def test_same_seed_gives_identical_usable_weights(shared, real_ecg, tmp_path, monkeypatch):
    entries = read_index(shared / "data", "train")
    selected = [e for db in ("mitdb", "ludb", "noise") for e in [e for e in entries if e.db == db][:3]]
    for entry in selected:
        (tmp_path / entry.db).mkdir(exist_ok=True)
        for path in entry.header.parent.glob(f"{entry.record}[._]*"):
            shutil.copy(path, tmp_path / entry.db)
    write_index(tmp_path, selected)
    for out in ("first", "second"):
        assert main(["train", "reader", str(tmp_path), "--out", str(tmp_path / out), "--effort", "0.002"]) == 0
    for name in NETWORK_NAMES:
        first, second = ((tmp_path / out / f"{name}.onnx").read_bytes() for out in ("first", "second"))
        assert first == second != (BUNDLED_DIRECTORY / f"{name}.onnx").read_bytes()
    monkeypatch.setenv("ECGWIN_READER", str(tmp_path / "first"))
    assert analyze(real_ecg).duration_s == 300
