from dataclasses import replace

import numpy as np
import pytest
from PySide6.QtCore import QPoint, Qt
from PySide6.QtWidgets import QLabel, QSpinBox

from ecgwin.core.labels import Beat
from ecgwin.core.recording import Recording
from ecgwin.explore.simulated_torso import simulate_pacing_sites
from ecgwin.explore.sources import open_stored_recording
from ecgwin.review.session import ReviewSession
from ecgwin.ui.widgets.plot import Plot, SeriesStyle
from ecgwin.ui.workspaces.explore.limits_editor import LimitsPlot, ManualLimits
from ecgwin.ui.workspaces.explore.projection import compute_screen_axes, find_points_in_polygon
from ecgwin.ui.workspaces.explore.scatter import ScatterPlot
from ecgwin.ui.workspaces.explore.workspace import ExploreWorkspace

LEFT = Qt.MouseButton.LeftButton


@pytest.fixture
def workspace(qtbot, context):
    widget = ExploreWorkspace(context)
    qtbot.addWidget(widget)
    widget.resize(1280, 700)
    with qtbot.waitActive(widget):
        widget.show()
        widget.activateWindow()
    return widget


@pytest.fixture
def store_recording(context, real_ecg):
    def add_recording(number, seconds=20):
        lead = replace(real_ecg, samples=real_ecg.samples[number * 7200 :][: seconds * 360])
        return context.store.recordings.add_recording(Recording((lead,)))

    return add_recording


def simulate_drag(qtbot, scatter, corners):
    first, *rest = (QPoint(round(x), round(y)) for x, y in corners)
    qtbot.mousePress(scatter, LEFT, pos=first)
    for corner in rest:
        qtbot.mouseMove(scatter, corner)
    qtbot.mouseRelease(scatter, LEFT, pos=rest[-1])


def make_enclosing_polygon(positions):
    (left, top), (right, bottom) = positions.min(axis=1) - 4, positions.max(axis=1) + 4
    return [(left, top), (right, top), (right, bottom), (left, bottom), (left, top + 1)]


def test_lasso_selects_points_inside_concave_polygon():
    outline = np.array([[0, 0], [4, 0], [4, 4], [2, 1], [0, 4.0]])
    assert find_points_in_polygon(np.array([[0.5, 2], [2, 3], [2, 0.5], [5, 1]]).T, outline).tolist() == [
        True,
        False,
        True,
        False,
    ]


def test_rotation_preserves_lengths_and_handedness():
    axes = compute_screen_axes(0.7, -0.4)
    assert axes @ axes.T == pytest.approx(np.eye(3))
    assert np.linalg.det(axes) == pytest.approx(1)


def test_scatter_rotates_and_picks_points_at_drawn_positions(qtbot, context):
    scatter = ScatterPlot(rotatable=True)
    qtbot.addWidget(scatter)
    scatter.show()
    scatter.reset_plot("Three points")
    scatter.set_points(np.eye(3))
    scatter.set_styles([SeriesStyle("a", "#ff0000")], np.zeros(3, int))
    before = scatter.project_points()
    qtbot.keyClick(scatter, Qt.Key.Key_Left)
    image, position = scatter.grab().toImage(), QPoint(*scatter.project_points()[:, 1].astype(int).tolist())
    assert not np.allclose(scatter.project_points(), before)
    assert image.pixelColor(position).name() == "#ff0000"
    with qtbot.waitSignal(scatter.point_selected) as picked:
        qtbot.mouseClick(scatter, LEFT, pos=position)
    assert picked.args == [1]


def test_reused_plot_does_not_rescale_small_values(qtbot, context):
    plot = Plot()
    qtbot.addWidget(plot)
    for _ in range(2):
        plot.reset_plot("Signal", "s", "mV")
        plot.add_curve(np.arange(2), np.array([0, 0.02]), SeriesStyle("a", "#ff0000"))
        plot.grab()
    assert list(plot.compute_y_ticks().values())[-1] == "0.02"


def test_lassoed_beats_are_relabeled_by_key_and_undone_in_review(
    qtbot, context, workspace, wait_for_tasks, store_recording
):
    recording_id, panel = store_recording(0), workspace.show_panel(1)
    panel.opener.open_stored([recording_id])
    wait_for_tasks()
    pca, before = panel.result
    panel.views.trend.grab()
    simulate_drag(qtbot, panel.views.trend, make_enclosing_polygon(panel.views.trend.project_points()[:, 3:7]))
    assert panel.selection.beats.time_s.tolist() == pca.beats.time_s[3:7].tolist()

    qtbot.keyClick(panel.views.trend, Qt.Key.Key_P)
    qtbot.waitUntil(lambda: panel.result[1][3:7].tolist() == [Beat.PACED] * 4)
    wait_for_tasks()
    session = ReviewSession.get_shared(context.store, recording_id)
    assert session.next_undo.summary == "label 4 beats as paced"
    session.undo()
    wait_for_tasks()
    assert np.array_equal(panel.result[1], before)
    with qtbot.waitSignal(context.recording_requested) as opened:
        panel.selection.review_action.trigger()
    assert opened.args == [recording_id, pca.beats.time_s[3]]


def test_one_undo_reverts_lasso_across_two_recordings(context, workspace, wait_for_tasks, store_recording):
    panel, sources = (
        workspace.show_panel(0),
        [open_stored_recording(context.store, store_recording(n)) for n in range(2)],
    )
    panel.sources.add_members(list(zip("ab", sources, strict=True)))
    wait_for_tasks()
    panel.scatter.points_selected.emit(np.arange(len(panel.result.build_beat_list())))
    for action, edits in (
        (panel.selection.label_actions[Beat.LBBB], 1),
        (panel.selection.undo_action, 0),
        (panel.selection.redo_action, 1),
    ):
        action.trigger()
        wait_for_tasks()
        assert [len(source.session.edits) for source in sources] == [edits, edits]


def test_manual_limit_changes_segments_and_is_persisted(qtbot, context, workspace, wait_for_tasks, store_recording):
    panel, source = workspace.show_panel(0), open_stored_recording(context.store, store_recording(0))
    panel.sources.add_members([("<b>a</b>", source)])
    wait_for_tasks()
    before = panel.result.groups[0].waveforms
    panel.tabs.setCurrentWidget(panel.limits)
    wait_for_tasks()
    with qtbot.waitSignal(panel.limits.adjusted):
        panel.limits.fields[1].setValue(180)
    wait_for_tasks()
    assert panel.result.members[0][1].limits.t_end_s == 0.18
    assert not np.allclose(panel.result.groups[0].waveforms, before)
    assert ManualLimits(context).get_limits([source])[source.origin].t_end_s == 0.18
    assert {label.textFormat() for label in panel.findChildren(QLabel)} == {Qt.TextFormat.PlainText}
    panel.limits.reset_button.click()
    wait_for_tasks()
    assert np.array_equal(panel.result.groups[0].waveforms, before)


def test_limits_can_be_set_when_none_are_detected(qtbot, workspace, wait_for_tasks):
    panel = workspace.show_panel(0)
    panel.sources.add_members(simulate_pacing_sites()[:1])
    wait_for_tasks()
    assert panel.result is None
    assert panel.limits.isVisible()
    with qtbot.waitSignal(panel.limits.adjusted):
        panel.limits.fields[1].setValue(120)
    wait_for_tasks()
    assert panel.result.members[0][1].limits.is_manual


def test_file_without_rate_opens_at_entered_rate(workspace, wait_for_tasks, tmp_path, real_ecg, monkeypatch):
    answers = iter(["fast", "360,0"])
    monkeypatch.setattr("ecgwin.ui.workspaces.explore.source_loader.ask_text", lambda *_: next(answers))
    np.savetxt(tmp_path / "bare.csv", real_ecg.samples[:3600])
    panel = workspace.show_panel(1)
    panel.opener.open_files([tmp_path / "bare.csv"])
    wait_for_tasks()
    assert panel.result[0].source.lead.rate_hz == 360
    assert panel.result[0].unit == "file units"


def test_manifold_panel_highlights_group_switches_to_pca_and_exports(context, workspace, wait_for_tasks, tmp_path):
    panel = workspace.show_panel(2)
    panel.options.average.setCurrentText("By recording")
    panel.simulate_pacing()
    wait_for_tasks()
    panel.highlight_combo.setCurrentText("Septal")
    assert {source.name.split()[1] for source, _ in panel.selection.beats.iter_by_source()} == {"septal"}
    laplacian_text = panel.separation_label.text()
    panel.linear.trigger()
    assert panel.views.view_3d.title.startswith("SIMULATED DATA. Linear PCA")
    assert panel.separation_label.text() != laplacian_text
    panel.views.view_3d.point_selected.emit(30)
    context.set_dark(False)
    panel.export_to(tmp_path / "out")
    wait_for_tasks()
    assert panel.signals.title == f"{panel.result[0].cloud.sample[30] / 1000:.3f} s in Simulated anterior site 1"
    assert {path.name for path in (tmp_path / "out").iterdir()} == {
        *(f"{name}.csv" for name in ("coordinates", "separation", "singular_values")),
        *(f"{name}.{suffix}" for name in ("manifold", "stages") for suffix in ("png", "svg", "pdf")),
    }


def test_result_is_cleared_when_recomputation_fails_or_is_canceled(context, workspace, wait_for_tasks):
    panel = workspace.show_panel(2)
    panel.sources.add_members(simulate_pacing_sites()[:1])
    wait_for_tasks()
    assert panel.export_action.isEnabled()
    panel.options.sigma.setValue(0.001)
    wait_for_tasks()
    assert panel.result is None
    assert "σ must be at least" in panel.empty.hint.text()
    panel.options.sigma.setValue(0)
    context.tasks.running[0].cancel()
    wait_for_tasks()
    assert panel.empty.title.text() == "Canceled"
    assert not panel.export_action.isEnabled()


def test_dragging_limit_line_sets_its_field(qtbot):
    field = QSpinBox(maximum=900, value=100)
    plot = LimitsPlot({"J point": field})
    qtbot.addWidget(plot)
    plot.resize(800, 300)
    plot.reset_plot("Median beat")
    plot.add_curve(np.array([0, 400]), np.array([0.0, 1.0]), SeriesStyle("II", "#ff0000"))
    simulate_drag(qtbot, plot, plot.map_to_pixels([100, 250], [0.5]))
    assert field.value() == pytest.approx(250, abs=1)
