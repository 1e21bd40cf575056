import numpy as np
import pytest

from ecgwin.analysis.classic.chain import ClassicNetwork
from ecgwin.core.errors import EcgError
from ecgwin.services.model_comparison import ModelComparison
from ecgwin.services.model_io import load_model, save_model
from ecgwin.services.model_registry import ModelRegistry, ModelRole
from ecgwin.training.head_trainer import BUNDLED_HEAD

COMPARISON = ModelComparison(("sinus", "unknown"), np.eye(2), np.ones((2, 2)), 3, ("It is worse.",))


def add_example_version(registry, model):
    return registry.add_version(model, "an example", "shipped", COMPARISON).name


def test_added_versions_are_numbered_persisted_and_inactive(home):
    registry = ModelRegistry(home)
    names = [
        add_example_version(registry, model)
        for model in (ClassicNetwork.load_bundled(), BUNDLED_HEAD, ClassicNetwork.load_bundled())
    ]
    assert names == ["classic-v1", "reader-v1", "classic-v2"]
    newest = ModelRegistry(home).list_versions()[0]
    assert (newest.name, newest.comparison.doubts, newest.comparison.new.sum()) == ("classic-v2", COMPARISON.doubts, 4)
    assert registry.load_head() is None
    assert registry.load_classic() is ClassicNetwork.load_bundled()


def test_restore_previous_reverses_activation_order(home):
    registry = ModelRegistry(home)
    for _ in range(2):
        registry.activate_version(ModelRole.READER, add_example_version(registry, BUNDLED_HEAD))
    assert ModelRegistry(home).load_head().name == "reader-v2"
    registry.restore_previous(ModelRole.READER)
    assert registry.load_head().name == "reader-v1"
    registry.restore_previous(ModelRole.READER)
    assert (registry.load_head(), registry.get_previous_name(ModelRole.READER)) == (None, None)


def test_corrupt_active_model_falls_back_to_bundled_with_error(home):
    registry = ModelRegistry(home)
    registry.activate_version(ModelRole.CLASSIC, add_example_version(registry, ClassicNetwork.load_bundled()))
    registry.get_path("classic-v1").write_bytes(b"PK")
    assert registry.load_classic() is ClassicNetwork.load_bundled()
    assert "not an ECGWin model" in registry.describe_unusable("classic-v1")


def test_load_model_rejects_head_of_other_model_version(tmp_path, monkeypatch):
    save_model(tmp_path / "head.npz", BUNDLED_HEAD)
    monkeypatch.setattr("ecgwin.analysis.models.networks.get_model_name", lambda: "a later reader")
    with pytest.raises(EcgError, match="another version of the rhythm model"):
        load_model(tmp_path / "head.npz")


@pytest.mark.parametrize(
    ("arrays", "cause"),
    [
        ({"name": np.array([{}], object)}, "not an ECGWin model"),
        ({"name": "x", "class_names": ["a"], "hidden_weights": np.ones(3)}, "not a classic network"),
        ({"weights": np.array([np.nan])}, "not numbers"),
        ({"weights": np.zeros(3_000_000)}, "more than"),
    ],
)
def test_load_model_rejects_invalid_file(tmp_path, arrays, cause):
    np.savez_compressed(tmp_path / "odd.npz", **arrays)
    with pytest.raises(EcgError, match=cause):
        load_model(tmp_path / "odd.npz")
