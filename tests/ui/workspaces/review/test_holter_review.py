"""Review of constructed analysis results, so that no test depends on the networks."""

import csv
from dataclasses import replace
from datetime import datetime

import numpy as np
import pytest
from PySide6.QtCore import QPoint, Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QFileDialog, QMenu, QPushButton

from ecgwin.analysis.relabeling import recompute_rhythms
from ecgwin.core.labels import AlarmKind, Beat, Priority, Rhythm
from ecgwin.core.recording import Lead, Recording
from ecgwin.core.results import Alarm, Beats, PWaves, Reading
from ecgwin.storage.recording_info import StudyStatus
from ecgwin.storage.studies import Study, Symptom
from ecgwin.ui.workspaces.review import label_bar
from ecgwin.ui.workspaces.review.event_list import CATEGORIES
from ecgwin.ui.workspaces.review.strip import HEADER_PX

LEFT = Qt.MouseButton.LeftButton
EARLY_ROWS, TALL_ROW, PAUSE_ROW = np.arange(50, 400, 50), 33, 500


@pytest.fixture
def open_constructed(window, context, wait_for_tasks):
    """Open beats at 60/min, with some early ones, one with a tall ST segment and a pause of 2.2 s."""

    def open_recording(lead_names=("II", "V1"), beat_count=650, **fields):
        rr_s = 1 + 0.02 * np.sin(np.arange(650))
        rr_s[EARLY_ROWS], rr_s[PAUSE_ROW] = 0.6, 2.2
        time_s, samples = rr_s.cumsum()[:beat_count], np.zeros(250 * (beat_count + 1), np.float32)
        for row, peak in enumerate(np.round(250 * time_s).astype(int)):
            samples[peak - 10 : peak + 11] = np.hanning(21)
            samples[peak + 11 : peak + 40] = 0.1 * (row == TALL_ROW)
        leads = tuple(Lead(name, 250, samples * (-1) ** index) for index, name in enumerate(lead_names))
        beats = Beats.from_labels(time_s, np.zeros(beat_count), np.zeros(beat_count))
        p_waves = PWaves(time_s - 0.16, np.ones(beat_count, bool))
        reading = Reading(lead_names[0], 250, beat_count + 1, "example", beats, (), p_waves=p_waves, leads=lead_names)
        recording_id = context.store.recordings.add_recording(Recording(leads, datetime(2025, 3, 3, 21, 55)))
        context.store.results.save_result(recording_id, replace(recompute_rhythms(reading, beats), **fields))
        context.open_recording(recording_id)
        wait_for_tasks()
        return window.get_workspace("review").editor

    return open_recording


def list_events(editor, category):
    editor.events.categories.setCurrentIndex(list(CATEGORIES).index(category))
    return list(editor.events.events)


def test_early_template_is_relabeled_in_position_and_grid_starts_with_outlier(open_constructed, press_keys):
    editor = open_constructed()
    assert [lead.name for lead in editor.strip.leads] == ["II", "V1"]
    pane, time_s = editor.panes.activate_pane("Templates"), editor.controller.snapshot.beats.time_s
    press_keys("Right", "S")
    assert [(item.kind, len(item.time_s), len(item.examples)) for item in pane.templates[:2]] == [
        (Beat.NORMAL, 643, 2),
        (Beat.APC, 7, 2),
    ]
    press_keys("Left", "Return")
    assert editor.selection.targets_s.tolist() == [time_s[TALL_ROW]]
    press_keys("V", "Right", "Del")
    assert (
        editor.controller.snapshot.beats.kind[editor.controller.snapshot.beats.time_s == time_s[TALL_ROW]] == Beat.PVC
    )
    assert (pane.grid.page_times_s[0], pane.grid.cards.count()) == (time_s[TALL_ROW], 47)
    press_keys("Shift+PgDown", "Backspace")
    assert pane.cards.hasFocus()
    assert [(item.kind, len(item.time_s)) for item in pane.templates] == [
        (Beat.NORMAL, 641),
        (Beat.APC, 7),
        (Beat.PVC, 1),
    ]


def test_p_waves_are_corrected_by_keyboard_and_mouse(open_constructed, press_keys, wait_for_tasks):
    editor = open_constructed(beat_count=20)
    strip, original_s = editor.strip, editor.controller.snapshot.reading.p_waves.time_s
    press_keys("Alt+Right", "T", "Ctrl+Left")
    assert "P wave, not conducted" in editor.labels.selection_label.text()
    press_keys("Alt+Right", "Del")
    QTest.mouseDClick(strip, LEFT, pos=QPoint(round(strip.paper.map_time_to_x(4.3)), HEADER_PX + 5))
    wait_for_tasks()
    reading = editor.controller.snapshot.reading
    assert reading.p_waves.time_s[:4] == pytest.approx(
        [original_s[0], original_s[1] - 0.01, original_s[3], 4.3], abs=0.006
    )
    assert (reading.p_waves.conducted[:4].tolist(), len(reading.beats)) == ([True, False, True, False], 20)
    press_keys(*["Ctrl+Z"] * 4)
    assert editor.controller.snapshot.reading.p_waves.time_s.tolist() == original_s.tolist()


def test_marked_rhythms_pause_threshold_and_diary_reach_event_lists(
    open_constructed, context, wait_for_tasks, monkeypatch
):
    editor = open_constructed()
    monkeypatch.setattr(label_bar, "ask_text", lambda *_: "2:1 block & <b>escape")
    editor.selection.select_segment(10.5, 20.5)
    editor.labels.list_rhythms(menu := QMenu(editor))
    menu.actions()[-1].trigger()
    editor.selection.select_segment(110.5, 120.5)
    editor.labels.mark_segment(Rhythm.WENCKEBACH)
    assert list_events(editor, "Pauses") == []
    editor.events.pause_threshold.setValue(2)
    recording_id = editor.controller.session.recording_id
    context.store.studies.save_study(recording_id, Study(symptoms=(Symptom(15, "dizzy"),)))
    context.records_changed.emit()
    wait_for_tasks()
    assert editor.summary.measurements["Pauses from 2 s"] == "1"
    assert [event.subject for event in list_events(editor, "AV block")] == [Rhythm.WENCKEBACH]
    assert [event.subject for event in list_events(editor, "Your own rhythms")] == ["2:1 block & <b>escape"]
    assert list_events(editor, "Other rhythms") == []
    list_events(editor, "Symptoms")
    assert editor.events.table.model().format_row(0) == ("Symptom: dizzy", "2:1 block & <b>escape", "21:55:15")
    assert context.store.recordings.get_info(recording_id).status == StudyStatus.IN_REVIEW
    rows = editor.panes.activate_pane("Hours").table.rows
    assert [cells[0][:5] for _, cells in rows] == ["Day, ", "Night", "21:55", "22:00"]


def test_hrv_follows_window_and_exports_segments(open_constructed, wait_for_tasks, monkeypatch, tmp_path):
    editor = open_constructed()
    editor.controller.session.mark_episode(300, 400, Rhythm.AV_BLOCK_2)
    pane = editor.panes.activate_pane("HRV")
    wait_for_tasks()
    assert "in AV block" in pane.caption.text()
    assert pane.lists[0].measurements["SDNN"] == "–"
    editor.selection.select_segment(400.5, 480.5)
    wait_for_tasks()
    assert pane.lists[0].measurements["Mean NN"] == "1,000 ms"
    pane.reset_action.trigger()
    pane.segments_action.trigger()
    monkeypatch.setattr(QFileDialog, "getSaveFileName", lambda *_, **__: (str(tmp_path / "hrv"), ""))
    pane.export_action.trigger()
    wait_for_tasks()
    assert [cells[1].startswith("Withheld") for _, cells in pane.segments.rows] == [False, True]
    whole, first, second = csv.DictReader((tmp_path / "hrv.csv").read_text(encoding="utf-8").splitlines())
    assert (whole["sdnn_ms"], first["withheld"], second["started_at"]) == ("", "", "2025-03-03T22:00:00")
    assert float(first["sdnn_ms"]) == pytest.approx(float(pane.segments.rows[0][1][3].split()[0]), abs=0.05)


def test_resting_ecg_opens_as_twelve_lead_page(open_constructed, press_keys):
    editor = open_constructed(("II", "I", "V1", "V2", "V3", "V4", "V5", "V6"), 9, axis_deg=45.0, st_mv={"V2": 0.1})
    page = editor.resting_page
    assert (page.isVisible(), editor.strip.isVisible(), len(page.view.page.cells)) == (True, False, 13)
    assert "QRS axis 45°" in page.measurements.text()
    assert "V2\N{NO-BREAK SPACE}+0.10" in page.details.text()
    press_keys("0", "V")
    assert editor.controller.snapshot.holter.counts[Beat.PVC] == 1


def test_outdated_result_offers_reanalysis(open_constructed, window, wait_for_tasks):
    editor = open_constructed(("II",), 20, predates_av_block=True)
    assert editor.header.outdated_notice.isVisible()
    editor.header.outdated_notice.findChild(QPushButton).click()
    wait_for_tasks()
    assert not window.get_workspace("review").editor.header.outdated_notice.isVisible()


def test_tab_key_reaches_header_and_returns_to_strip(open_constructed, press_keys, window):
    editor, visited = open_constructed(("II",), 20), []
    press_keys("3", "1", "Esc")
    while len(visited) < 100 and editor.strip not in visited:
        window.focusNextChild()
        visited.append(window.focusWidget())
    assert visited[-1] is editor.strip
    assert any(map(editor.header.isAncestorOf, visited))


def test_alarm_without_episode_is_marked_in_event_list(open_constructed, wait_for_tasks):
    editor = open_constructed(("II",), 20, alarms=(Alarm(AlarmKind.VT, Priority.HIGH, 10, 12),))
    model = editor.events.table.model()
    assert model.format_row(0)[:2] == ("Alarm: Ventricular tachycardia", "No matching episode")
    editor.controller.session.mark_episode(7, 11, Rhythm.VT)
    wait_for_tasks()
    assert model.format_row(1)[:2] == ("Alarm: Ventricular tachycardia", "2 s")
