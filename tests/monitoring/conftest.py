import threading

import pytest

from ecgwin.monitoring import live_analysis
from ecgwin.monitoring.central_station import CentralStation
from ecgwin.storage.store import Store
from tests.monitoring.harness import BedHarness, FakeAudioOutput


@pytest.fixture
def store(home):
    with Store(home) as opened:
        yield opened


@pytest.fixture
def station(store, monkeypatch):
    monkeypatch.setattr(live_analysis, "STALE_S", 60)
    monkeypatch.setattr(live_analysis, "STEP_S", 0.01)
    station = CentralStation(store, FakeAudioOutput())
    yield station
    station.close()
    assert not {"acquisition", "analysis", "samples", "catalog"} & {thread.name for thread in threading.enumerate()}


@pytest.fixture
def bed(station):
    """A bed with an unidentified patient."""
    bed = BedHarness.add_to(station)
    bed.admit_patient(None)
    return bed
