import numpy as np
import pytest

from ecgwin.analysis import offline
from ecgwin.core.recording import Lead, Recording
from ecgwin.core.results import Beats, Reading
from ecgwin.services.analysis import open_analyzed_session
from ecgwin.services.exporting import write_report
from ecgwin.services.model_registry import ModelRegistry
from ecgwin.storage.store import Store


@pytest.mark.parametrize("through_report", [False, True])
def test_recording_is_analyzed_once_with_active_model(home, monkeypatch, tmp_path, through_report):
    active_head, used_heads = object(), []

    def analyze_fake(recording, head, **options):
        lead = recording.lead()
        used_heads.append(head)
        return Reading(lead.name, lead.rate_hz, lead.duration_s, "example", Beats.create_empty(), ())

    monkeypatch.setattr(ModelRegistry, "load_head", lambda self: active_head)
    monkeypatch.setattr(offline, "analyze_recording", analyze_fake)
    with Store(home) as store:
        recording_id = store.recordings.add_recording(Recording((Lead("II", 360, np.sin(np.arange(3600.0))),)))
        if through_report:
            write_report(store, recording_id, tmp_path / "report.pdf", lambda report_data, options: b"%PDF")
            assert used_heads == [active_head]
        assert open_analyzed_session(store, recording_id).is_analyzed
        open_analyzed_session(store, recording_id)
    assert used_heads == [active_head]
