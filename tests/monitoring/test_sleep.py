import wakepy

from ecgwin.devices.simulator import Simulator
from ecgwin.monitoring.status import ConnectionState, FaultKind
from tests.devices.fakes import wait_until
from tests.monitoring.harness import FakeSource


def connect_source(bed, source):
    bed.connect_source(source)
    wait_until(lambda: bed.get_status().connection_state == ConnectionState.LIVE)


def test_sleep_is_inhibited_until_device_is_disconnected(station, bed):
    connect_source(bed, FakeSource())
    assert [(mode.name, mode.active) for mode in wakepy.global_modes()] == [("keep.running", True)]
    assert FaultKind.SLEEP not in [fault.kind for fault in station.get_faults()]
    station.close()
    assert wakepy.modecount() == 0


def test_simulator_does_not_inhibit_sleep(bed):
    connect_source(bed, Simulator("sinus"))
    assert wakepy.modecount() == 0


def test_inhibitor_failure_is_a_fault_while_monitoring_continues(station, bed, monkeypatch):
    monkeypatch.setenv("WAKEPY_FORCE_FAILURE", "1")
    connect_source(bed, FakeSource())
    assert FaultKind.SLEEP in [fault.kind for fault in station.get_faults()]
    station.close()
    assert station.get_faults() == []
