import pytest

from ecgwin.core.recording import Lead, Recording
from ecgwin.explore.sources import open_stored_recording
from ecgwin.storage.patients import Patient
from ecgwin.ui.workspaces.explore.workspace import ExploreWorkspace


@pytest.mark.parametrize("panel_index", range(3), ids=["groups", "beats", "manifold"])
def test_export_uses_pseudonyms_and_is_audited(qtbot, context, wait_for_tasks, tmp_path, real_ecg, panel_index):
    store = context.store
    patient = store.patients.add_patient(Patient("MRN-77", "Example Zyxwvu"))
    recording_ids = [
        store.recordings.add_recording(
            Recording((Lead("Zyxwvu ECG", 360.0, real_ecg.between(start_s, start_s + 20)),)), patient.id
        )
        for start_s in (0, 20)
    ]
    workspace = ExploreWorkspace(context)
    qtbot.addWidget(workspace)
    panel = workspace.show_panel(panel_index)
    if panel_index == 1:
        panel.opener.open_stored(recording_ids[:1])
    else:
        panel.sources.add_members([("a", open_stored_recording(store, recording_ids[0]))])
    wait_for_tasks()
    if panel_index == 0:
        panel.assignment.opener.open_stored(recording_ids[1:])
        wait_for_tasks()
    panel.export_to(tmp_path / "out")
    wait_for_tasks()
    text = "".join(path.read_text(encoding="utf-8") for path in (tmp_path / "out").glob("*.csv"))
    assert "Zyxwvu" not in text
    expected_ids = recording_ids if panel_index == 0 else recording_ids[:1]
    assert all(f"patient {patient.id}, recording {recording_id}" in text for recording_id in expected_ids)
    audited_ids = [entry.recording_id for entry in store.audit.list_entries() if entry.action == "exported"]
    assert sorted(audited_ids) == expected_ids
