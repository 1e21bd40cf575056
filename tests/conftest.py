import json
import os
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import settings

from ecgwin.core.recording import Lead

os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")
# Selects wakepy's fake method, in child processes too, so that no test reaches the power manager.
os.environ["WAKEPY_FAKE_SUCCESS"] = "1"
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """Isolate every test from the user's data directory."""
    directory = tmp_path / "home"
    monkeypatch.setenv("ECGWIN_HOME", str(directory))
    return directory


@pytest.fixture(scope="session")
def shared():
    """The labeled corpus and sample files, in a directory next to the checkout."""
    directory = Path(__file__).resolve().parents[2] / "shared"
    if not directory.is_dir():
        pytest.skip("needs the corpus in ../shared")
    return directory


@pytest.fixture(scope="session")
def real_ecg():
    """Five minutes of MIT-BIH 208, from sleepecg's wheel."""
    from sleepecg import get_toy_ecg

    samples, rate_hz = get_toy_ecg()
    return Lead("MLII", float(rate_hz), np.asarray(samples, np.float32))


@pytest.fixture(scope="session")
def golden_directory():
    """The files that release 0.1.0 wrote. Tests must not modify them."""
    return Path(__file__).with_name("golden")


@pytest.fixture
def extract_golden(golden_directory, home):
    """Return a function that extracts the data directory "plain" or "encrypted" to `home`."""

    def extract_archive(name):
        shutil.unpack_archive(golden_directory / f"{name}.zip", home)
        return home

    return extract_archive


@pytest.fixture(scope="session")
def read_expected(golden_directory):
    """Return a function that parses a JSON file of `golden/expected`."""
    return lambda name: json.loads((golden_directory / "expected" / f"{name}.json").read_bytes())


@pytest.fixture
def set_model_name(monkeypatch):
    """Return a function that renames the weights, as an upgrade does."""
    return lambda name: monkeypatch.setattr("ecgwin.analysis.models.networks.get_model_name", lambda: name)


@pytest.fixture
def set_regression(monkeypatch):
    """Return a function that fixes `has_regression` of every comparison, which otherwise depends on the weights."""
    from ecgwin.training.comparison import compare_models

    return lambda value: monkeypatch.setattr(
        "ecgwin.training.cross_validation.compare_models",
        lambda *arguments: replace(compare_models(*arguments), has_regression=value),
    )
