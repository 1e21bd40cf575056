from dataclasses import replace

import numpy as np
import pytest
from PySide6.QtCore import QPoint, Qt
from PySide6.QtGui import QAction, QColor, QImage
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QCheckBox, QFileDialog, QMenu

from ecgwin import formats
from ecgwin.core.labels import Beat, Rhythm
from ecgwin.core.recording import Lead, Note, Recording
from ecgwin.review.session import ReviewSession
from ecgwin.ui import theme
from ecgwin.ui.widgets.paper import SPEEDS_MM_PER_S
from ecgwin.ui.workspaces.review.pane_tabs import PANES

LEFT = Qt.MouseButton.LeftButton


@pytest.fixture
def one_minute_lead(real_ecg):
    return replace(real_ecg, samples=real_ecg.samples[: 60 * 360])


@pytest.fixture
def editor(open_editor, one_minute_lead):
    return open_editor(Recording((one_minute_lead,)))


def simulate_drag(widget, *points):
    first, *rest = (QPoint(round(x), round(y)) for x, y in points)
    QTest.mousePress(widget, LEFT, pos=first)
    for point in rest:
        QTest.mouseMove(widget, point)
    QTest.mouseRelease(widget, LEFT, pos=rest[-1])


def get_pixels(widget):
    image = widget.grab().toImage().convertToFormat(QImage.Format.Format_RGB32)
    return np.frombuffer(image.constBits(), np.uint32).reshape(image.height(), -1).copy()


def test_opening_analyzes_recording_and_can_be_cancelled(window, context, wait_for_tasks, one_minute_lead):
    recording_id = context.store.recordings.add_recording(Recording((one_minute_lead,)))
    context.open_recording(recording_id)
    workspace = window.get_workspace("review")
    assert workspace.loading_page.isVisible()
    context.tasks.running[0].cancel()
    wait_for_tasks()
    assert workspace.empty.isVisible()
    context.open_recording(recording_id, 30.0)
    wait_for_tasks()
    assert workspace.editor.strip.start_s < 30 < workspace.editor.strip.paper.end_s
    assert context.store.recordings.get_info(recording_id).beat_count > 80


def test_review_shortcuts_are_unique(editor, window):
    for name in PANES:
        editor.panes.activate_pane(name)
    window_actions = [
        action
        for action in (*window.get_workspace("review").findChildren(QAction), *window.actions())
        if action.shortcutContext() != Qt.ShortcutContext.WidgetShortcut
    ]
    keys = [key.toString() for action in window_actions for key in action.shortcuts()]
    assert len(keys) == len(set(keys)) > 40


def test_labels_typed_faster_than_saving_are_all_applied(editor, wait_for_tasks, press_keys):
    for key in (Qt.Key.Key_L, Qt.Key.Key_Right, Qt.Key.Key_R, Qt.Key.Key_Right, Qt.Key.Key_E):
        QTest.keyClick(editor.strip, key)
    wait_for_tasks()
    assert editor.controller.snapshot.beats.kind[:3].tolist() == [Beat.LBBB, Beat.RBBB, Beat.ESCAPE]
    assert f"by {editor.controller.context.operator}" in editor.labels.selection_label.text()
    press_keys("Ctrl+Z", "Ctrl+Z", "Ctrl+Y")
    assert editor.controller.snapshot.corrected.labeled.sum() == 2


def test_queued_edits_are_saved_on_close(editor, context):
    for key in (Qt.Key.Key_V, Qt.Key.Key_Right) * 5:
        QTest.keyClick(editor.strip, key)
    context.closing.emit()
    assert len(ReviewSession(context.store, editor.controller.session.recording_id).edits) == 5


def test_deleted_beat_is_added_back_at_its_peak_and_moved(editor, press_keys):
    times_s = editor.controller.snapshot.beats.time_s
    press_keys("Right", "Right", "Del")
    assert times_s[2] not in editor.controller.snapshot.beats.time_s
    press_keys("Left", "A")
    added_s = editor.selection.cursor_s
    assert added_s == pytest.approx(times_s[2], abs=0.03)
    press_keys("Ctrl+Right", "Ctrl+Right")
    assert editor.controller.snapshot.beats.time_s[2] == pytest.approx(added_s + 0.02)
    assert len(editor.controller.snapshot.beats) == len(times_s)


def test_mouse_moves_and_adds_beats_and_sets_calipers(editor, press_keys, wait_for_tasks):
    strip, times_s = editor.strip, editor.controller.snapshot.beats.time_s
    x = strip.paper.map_time_to_x
    simulate_drag(strip, (x(times_s[3]), 10), (x(times_s[3] + 0.1), 10))
    wait_for_tasks()
    assert editor.controller.snapshot.beats.time_s[3] == pytest.approx(times_s[3] + 0.1, abs=0.02)
    press_keys("Del")
    QTest.mouseDClick(strip, LEFT, pos=QPoint(round(x(times_s[3] + 0.02)), 80))
    wait_for_tasks()
    assert editor.controller.snapshot.beats.time_s[3] == pytest.approx(times_s[3], abs=0.03)
    simulate_drag(strip, (x(5), 80), (x(6), 80), (x(7), 80))
    assert editor.selection.segment == pytest.approx((5, 7), abs=0.02)


def test_keyboard_marks_segment_as_noise_or_rhythm(editor, press_keys):
    times_s = editor.controller.snapshot.beats.time_s
    press_keys("Right", "Shift+Right", "Shift+Right", "X")
    assert editor.controller.snapshot.reading.unreadable[0] == pytest.approx((times_s[1] - 0.1, times_s[3] + 0.1))
    press_keys("Esc", "PgDown", "I", "PgDown", "O")
    editor.labels.mark_segment(Rhythm.AFIB)
    press_keys("Esc")
    assert editor.summary.measurements["AF burden"] != "0.0%"


def test_keyboard_relabels_merges_and_splits_templates(editor, press_keys):
    pane = editor.panes.activate_pane("Templates")
    count, (first, second) = len(pane.templates), pane.templates[:2]
    press_keys("Home", "L")
    assert editor.controller.snapshot.holter.counts[Beat.LBBB] >= len(first.time_s)
    press_keys("Shift+Right", "Ctrl+M")
    assert [len(template.time_s) for template in pane.selected] == [len(first.time_s) + len(second.time_s)]
    assert len(pane.templates) == count - 1
    press_keys("Ctrl+T")
    assert len(pane.templates) == count


def test_relabeling_one_template_beat_leaves_others_unchanged(editor, press_keys):
    press_keys("1", "Home", ".", ".", "P")
    assert editor.controller.snapshot.holter.counts[Beat.PACED] == 1


def test_histogram_range_and_lasso_select_matching_beats(editor, press_keys, wait_for_tasks):
    pane = editor.panes.activate_pane("RR intervals")
    wait_for_tasks()
    times_s = editor.controller.snapshot.beats.time_s
    rr_ms = np.diff(times_s) * 1000
    simulate_drag(pane.histogram, *pane.histogram.map_to_pixels([305, 495], [0.5, 0.5]))
    short_s = times_s[1:][(rr_ms > 299.99) & (rr_ms < 499.99)]
    assert editor.selection.targets_s.tolist() == short_s.tolist() != []
    press_keys("E")
    assert editor.controller.snapshot.holter.counts[Beat.ESCAPE] == len(short_s)
    simulate_drag(pane.poincare, *pane.poincare.map_to_pixels([0, 600, 600, 0], [700, 700, 3000, 3000]))
    selected = np.isin(times_s[1:-1], editor.selection.targets_s)
    assert selected[(rr_ms[:-1] < 580) & (rr_ms[1:] > 720)].all()
    assert not selected[(rr_ms[:-1] > 620) | (rr_ms[1:] < 680)].any()
    assert selected.any()


def test_moving_fiducial_point_changes_reported_interval(editor, press_keys, wait_for_tasks):
    pane = editor.panes.activate_pane("Median beat")
    wait_for_tasks()
    view, qrs_ms = pane.view, editor.controller.snapshot.reading.intervals_ms.qrs
    end_s = view.fiducial_points.qrs_end_s
    simulate_drag(view, (view.paper.map_time_to_x(end_s), 50), (view.paper.map_time_to_x(end_s + 0.03), 50))
    wait_for_tasks()
    assert editor.controller.snapshot.reading.intervals_ms.qrs == pytest.approx(qrs_ms + 30, abs=4)
    press_keys("Ctrl+Z")
    assert view.fiducial_points.qrs_end_s == end_s


def test_first_fiducial_point_can_be_dragged_and_cleared(editor, wait_for_tasks):
    pane = editor.panes.activate_pane("Median beat")
    wait_for_tasks()
    view = pane.view
    start_s = view.fiducial_points.p_start_s
    simulate_drag(view, (view.paper.map_time_to_x(start_s), 50), (view.paper.map_time_to_x(start_s - 0.03), 50))
    wait_for_tasks()
    assert view.fiducial_points.p_start_s == pytest.approx(start_s - 0.03, abs=0.004)
    next(box for box in pane.findChildren(QCheckBox) if box.text() == "P start").click()
    assert view.fiducial_points.p_start_s is None


def test_analyzing_another_lead_keeps_labels(open_editor, one_minute_lead, window, press_keys, wait_for_tasks):
    editor = open_editor(Recording((one_minute_lead, Lead("V1", 360, -one_minute_lead.samples))))
    press_keys("Right", "P")
    labeled_s = editor.selection.cursor_s
    editor.controller.analysis_requested.emit("V1")
    wait_for_tasks()
    snapshot = window.get_workspace("review").editor.controller.snapshot
    assert snapshot.reading.lead == "V1"
    assert snapshot.beats.time_s[snapshot.beats.kind == Beat.PACED].tolist() == [labeled_s]


def test_edit_from_other_workspace_is_shown_and_undoable(editor, context, press_keys, wait_for_tasks):
    session = ReviewSession.get_shared(context.store, editor.controller.session.recording_id)
    session.relabel_beats(session.reading.beats.time_s[:7], Beat.PACED)
    wait_for_tasks()
    assert editor.controller.snapshot.holter.counts[Beat.PACED] == 7
    press_keys("Ctrl+Z")
    assert not session.edits


def test_single_sample_spike_is_visible_at_every_zoom(open_editor, one_minute_lead, wait_for_tasks):
    spiked = one_minute_lead.samples.copy()
    spiked[1511] -= 3
    images = []
    for samples in (one_minute_lead.samples, spiked):
        editor = open_editor(Recording((one_minute_lead, Lead("V1", 360, samples))))
        editor.controller.show_leads(["V1"])
        page = editor.panes.activate_pane("Full disclosure").page
        images.append([])
        for speed, row_s in zip(SPEEDS_MM_PER_S, (15, 30, 60, 120), strict=True):
            editor.display.update_view(mm_per_s=speed)
            editor.strip.scroll_to(1)
            page.set_row_length(row_s)
            wait_for_tasks()
            images[-1] += [get_pixels(editor.strip), get_pixels(page)]
    for without_spike, with_spike in zip(*images, strict=True):
        assert (without_spike != with_spike).sum(axis=0).max() >= 12


def test_uncalibrated_flat_segment_is_not_amplified(open_editor, one_minute_lead):
    counts = 512 + 200 * one_minute_lead.samples
    counts[20 * 360 :] = 512 + np.random.default_rng(0).integers(-1, 2, 40 * 360)
    editor = open_editor(Recording((Lead("ECG", 360, counts, calibrated=False),)))
    editor.strip.scroll_to(35)
    trace_rows = (get_pixels(editor.strip) == QColor(theme.get_current().trace).rgb()).any(axis=1)
    assert 0 < trace_rows.sum() < 6


def test_export_menu_writes_labeled_beats(editor, press_keys, tmp_path, monkeypatch):
    monkeypatch.setattr(QFileDialog, "getSaveFileName", lambda *_, **__: (str(tmp_path / "beats"), ""))
    press_keys("P")
    menu = editor.header.findChild(QMenu)
    menu.aboutToShow.emit()
    next(action for action in menu.actions() if "as a table" in action.text()).trigger()
    press_keys("Esc")
    assert formats.read_labels(tmp_path / "beats.csv")[1][0] == Beat.PACED


def test_trashing_open_recording_closes_editor(editor, context, window):
    context.store.db.execute_sql("UPDATE recordings SET deleted_at = '2020-01-01'")
    context.records_changed.emit()
    assert window.get_workspace("review").empty.isVisible()


@pytest.mark.parametrize("samples", [np.zeros(3600), np.full(3600, np.nan), np.ones(5)], ids=["flat", "gap", "tiny"])
def test_every_pane_and_shortcut_handles_recording_without_beats(open_editor, press_keys, samples):
    lead = Lead("<b>II", 360, samples.astype(np.float32), calibrated=False)
    editor = open_editor(Recording((lead,), notes=(Note(0, "<i>dizzy"),)), name="<h1>Example")
    for number in range(len(PANES)):
        press_keys(str(number + 1), "Right", "V", "J", "Shift+J", ".", "Shift+Right", "End", "Z", "Del")
        assert not editor.grab().isNull()
    press_keys("W", "Ctrl+Z")
    assert editor.summary.measurements["Beats"] == "0"
    assert editor.header.title.textFormat() == Qt.TextFormat.PlainText
