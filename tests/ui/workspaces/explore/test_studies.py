import numpy as np
import pytest
from PySide6.QtWidgets import QMessageBox

from ecgwin.core.recording import Lead, Recording
from ecgwin.explore.electrode_maps import Surface
from ecgwin.explore.simulated_torso import build_ventricle, simulate_pacing_sites
from ecgwin.explore.sources import open_file, open_stored_recording
from ecgwin.ui.workspaces.explore.study_dialog import StudyDialog
from ecgwin.ui.workspaces.explore.workspace import PANEL_TITLES, ExploreWorkspace


@pytest.fixture
def create_workspace(qtbot, context):
    def create_widget():
        qtbot.addWidget(workspace := ExploreWorkspace(context))
        return workspace

    return create_widget


def test_reopened_study_has_its_groups_and_options_and_reports_missing_file(
    context, create_workspace, wait_for_tasks, tmp_path, real_ecg
):
    paths = [tmp_path / "kept.csv", tmp_path / "moved.csv"]
    for index, path in enumerate(paths):
        np.savetxt(path, real_ecg.between(10 * index, 10 * index + 10))
    recording_id = context.store.recordings.add_recording(Recording((Lead("II", 360.0, real_ecg.between(20, 30)),)))
    workspace = create_workspace()
    panel = workspace.show_panel(0)
    panel.median.setCurrentIndex(1)
    panel.set_members(
        [
            *(("files", open_file(path, 360)) for path in paths),
            ("stored", open_stored_recording(context.store, recording_id)),
        ]
    )
    wait_for_tasks()
    workspace.save_study(0, "cohort")
    wait_for_tasks()
    panel.set_members([])
    panel.median.setCurrentIndex(0)
    paths[1].unlink()

    reopened = create_workspace()
    reopened.open_study("groups", "cohort")
    wait_for_tasks()
    panel = reopened.show_panel(0)
    assert [(group, source.origin) for group, source in panel.get_members()] == [
        ("files", str(paths[0].resolve())),
        ("stored", f"recording {recording_id}"),
    ]
    assert panel.segment_options.median
    assert "moved.csv" in reopened.findChild(QMessageBox).text()


def test_autosaved_manifold_reopens_with_geometry_and_sites(qtbot, context, create_workspace, wait_for_tasks):
    panel = create_workspace().show_panel(2)
    panel.options.average.setCurrentIndex(1)
    panel.heart.surface = build_ventricle()
    panel.set_members(simulate_pacing_sites()[::8])
    wait_for_tasks()

    reopened = create_workspace()
    dialog = StudyDialog(reopened, context.store.explore_studies, PANEL_TITLES)
    assert dialog.table.topLevelItem(0).text(0) == "Autosave"
    reopened.open_study(dialog.get_selected().panel, dialog.get_selected().name)
    wait_for_tasks()
    restored = reopened.show_panel(2)
    assert restored.result[0].coordinates == pytest.approx(panel.result[0].coordinates)
    assert np.array_equal(restored.heart.get_group_activation()[0].nodes, build_ventricle().nodes)
    assert np.array_equal(restored.get_sources()[1].site, panel.get_sources()[1].site)


def test_stages_have_isochrones_and_rotate_together(create_workspace, wait_for_tasks):
    panel = create_workspace().show_panel(2)
    panel.heart.surface = Surface(np.random.default_rng(0).normal(size=(120, 3)), np.arange(120).reshape(40, 3))
    panel.set_members(simulate_pacing_sites()[::8])
    panel.tabs.setCurrentIndex(1)
    wait_for_tasks()
    groups, stages = panel.result[0].cloud.groups, panel.stages
    assert [heart.title.split(": ")[1].split(",")[0] for heart in stages.hearts] == list(groups)
    before = stages.scatters[1].view_angles
    stages.scatters[0].rotate_by(40, 10)
    assert before != stages.scatters[1].view_angles == stages.scatters[0].view_angles == panel.views.view_3d.view_angles
