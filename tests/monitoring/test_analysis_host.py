import multiprocessing
from contextlib import closing

import pytest

from ecgwin.core.errors import EcgError
from ecgwin.devices.source import StreamInfo
from ecgwin.monitoring import live_analysis
from ecgwin.monitoring.analysis_host import Analyzers, ProcessAnalysisHost
from tests.monitoring.harness import BedHarness


def test_child_process_gives_same_results_and_is_restarted_after_kill(station, bed, monkeypatch):
    monkeypatch.setattr(live_analysis, "RESTART_DELAY_S", 0.01)
    bed.push_samples(("sinus", 20))
    station.analysis_host = ProcessAnalysisHost()
    (other := BedHarness.add_to(station)).admit_patient(None)
    other.push_samples(("sinus", 20))
    assert vars(other.get_status().vitals) == vars(bed.get_status().vitals)
    assert other.get_status().vitals.intervals_ms.qrs

    (child,) = [process for process in multiprocessing.active_children() if process.name == "analysis"]
    child.kill()
    other.push_samples(("sinus", 1))
    assert "alarms may have been missed" in other.get_status().faults[0].text
    other.push_samples(("sinus", 10))
    other.push_samples(("vt", 10))
    assert "vt" in other.get_alarm_kinds()


def test_child_process_reports_errors_and_continues():
    with closing(ProcessAnalysisHost()) as host:
        with pytest.raises(EcgError, match="got 20"):
            host.call_method(Analyzers.open_stream, 1, StreamInfo("slow", 20, True), None)
        with pytest.raises(ChildProcessError, match="KeyError"):
            host.call_method(Analyzers.finish_stream, 1)
