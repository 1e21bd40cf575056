import pytest
from PySide6.QtCore import QPoint, Qt
from PySide6.QtWidgets import QLineEdit

from ecgwin.analysis.alarms.limits import DEFAULT_LIMITS, AlarmLimits
from ecgwin.core.labels import AlarmKind
from ecgwin.core.recording import Note
from ecgwin.devices.simulator import simulate_lead
from ecgwin.ui.widgets.basics import add_action
from ecgwin.ui.widgets.display_controls import DisplayControls
from ecgwin.ui.workspaces.monitor.limits_dialog import LimitsDialog
from tests.ui.workspaces.monitor.conftest import accept_confirmation, make_patient_answer


def test_sinus_signal_updates_rate_rhythm_and_classic_outputs(controller, view, feed_signal, wait_until):
    feed_signal("sinus", 15)
    wait_until(lambda: controller.current.signal_buffer.get_beats(13, 15) and view.outputs.outputs is not None)
    assert controller.current.status.vitals.heart_rate_bpm == pytest.approx(72, abs=3)
    assert f"{controller.current.status.vitals.heart_rate_bpm:.0f}, Sinus" in view.vitals.accessibleDescription()
    assert len(view.outputs.outputs) == 10


def test_frozen_strip_stays_fixed_and_scrolls_during_monitoring(view, feed_signal, press_shortcut):
    feed_signal("sinus", 30)
    press_shortcut("F")
    feed_signal("sinus", 5)
    frozen = view.trace.frozen_panel.view
    assert (frozen.end_s, view.trace.sweep.isVisible()) == (30, True)
    press_shortcut("Left")
    assert frozen.end_s == 29
    press_shortcut("Esc")
    assert not frozen.isVisible()
    assert not view.freeze.isChecked()


def test_calipers_measure_interval_by_mouse_and_keyboard(
    controller, qtbot, view, feed_signal, press_shortcut, wait_until
):
    feed_signal("sinus", 15)
    wait_until(lambda: controller.current.signal_buffer.get_beats(12, 15))
    press_shortcut("F")
    frozen = view.trace.frozen_panel.view
    press_shortcut("C")
    first_s, second_s = frozen.calipers_s
    assert second_s - first_s == pytest.approx(60 / 72, abs=0.05)
    press_shortcut("Shift+Right")
    assert frozen.calipers_s == pytest.approx((first_s, second_s + 0.01))
    qtbot.mousePress(frozen, Qt.MouseButton.LeftButton, pos=QPoint(100, 50))
    qtbot.mouseMove(frozen, QPoint(100 + round(50 * frozen.trace_paper.px_per_mm), 50))
    qtbot.mouseRelease(frozen, Qt.MouseButton.LeftButton)
    assert frozen.calipers_s[1] - frozen.calipers_s[0] == pytest.approx(2, abs=0.01)


def test_display_controls_show_and_persist_speed_gain_and_filters(context, view, press_shortcut):
    controls = view.trace.controls
    assert (controls.speed.text(), controls.gain.text(), controls.filters.text()) == (
        "25 mm/s", "10 mm/mV", "28 Hz low-pass",
    )  # fmt: skip
    press_shortcut("]")
    press_shortcut("-")
    controls.filters.menu().aboutToShow.emit()
    controls.filters.menu().actions()[2].trigger()
    reloaded_controls = DisplayControls(context)
    assert (reloaded_controls.speed.text(), reloaded_controls.gain.text(), reloaded_controls.filters.text()) == (
        "50 mm/s",
        "5 mm/mV",
        "28 Hz low-pass, 50 Hz notch",
    )


def test_uncalibrated_signal_shows_no_millivolt_gain(view, feed_signal):
    feed_signal(512 + 150 * simulate_lead("sinus", 3).samples, calibrated=False)
    assert view.trace.controls.gain.text() == "Uncalibrated ×1"


def test_event_marker_is_stored_at_key_press_time(controller, context, view, feed_signal, press_shortcut, wait_until):
    def submit_note_after_delay(dialog):
        feed_signal("sinus", 3)
        dialog.findChild(QLineEdit).setText("<b>dizzy</b>")
        dialog.accept()

    feed_signal("sinus", 5)
    press_shortcut("M", submit_note_after_delay)
    press_shortcut("Ctrl+R")
    wait_until(lambda: controller.current.status.recording_id)
    wait_until(
        lambda: context.store.markers.list_markers(controller.current.status.recording_id) == [Note(5, "<b>dizzy</b>")]
    )


def test_clicking_trend_freezes_strip_at_that_time(qtbot, view, feed_signal, wait_until):
    feed_signal("pvc", 65)
    chart = view.trends.chart
    wait_until(lambda: chart.trend is not None and len(chart.trend) == 6)
    assert chart.trend.pvc_count.sum() >= 4
    assert not chart.grab().isNull()
    qtbot.mouseClick(chart, Qt.MouseButton.LeftButton, pos=QPoint(52 + (chart.width() - 52) * 35 // 600, 20))
    assert view.trace.frozen_panel.view.end_s == pytest.approx(40)


def test_trend_table_lists_rates_and_opens_signal(view, feed_signal, press_shortcut, wait_until):
    def open_first_row(dialog):
        item = dialog.table.topLevelItem(0)
        assert (int(item.text(1)), item.text(4)) == (pytest.approx(72, abs=4), "Sinus rhythm")
        dialog.table.itemActivated.emit(item, 0)

    feed_signal("sinus", 25)
    wait_until(view.trends.table_action.isEnabled)
    press_shortcut("T", open_first_row)
    assert view.trace.frozen


def test_limits_and_disabled_alarms_are_shown_and_saved_with_patient(
    context, view, patients, press_shortcut, wait_until
):
    def edit_limits(dialog):
        assert not {AlarmKind.ASYSTOLE, AlarmKind.VF, AlarmKind.VT} & set(dialog.switches)
        dialog.fields["tachy_bpm"].setValue(130)
        dialog.switches[AlarmKind.AFIB].setChecked(False)
        dialog.ok.click()

    press_shortcut("Ctrl+N", make_patient_answer("EX-1"))
    press_shortcut("Ctrl+L", edit_limits)
    expected = AlarmLimits(tachy_bpm=130, disabled=frozenset({AlarmKind.AFIB}))
    wait_until(lambda: context.store.patients.get_limits(patients[0].id) == expected)
    wait_until(lambda: view.disabled_label.isVisible() and "Atrial fibrillation" in view.disabled_label.text())


def test_new_unit_profile_sets_limits_of_next_patient(controller, workspace, patients, press_shortcut):
    def enter_name(dialog):
        dialog.findChild(QLineEdit).setText("Step-down")
        dialog.accept()

    def edit_limits(dialog):
        dialog.fields["brady_bpm"].setValue(45)
        dialog.ok.click()

    add_action(workspace, "New profile", "F12", lambda: workspace.unit.edit_profile(None))
    press_shortcut("F12", enter_name, edit_limits)
    controller.admit_patient(patients[0].id)
    assert controller.current.status.limits == AlarmLimits(brady_bpm=45)


def test_simulated_unit_ends_when_a_real_patient_is_admitted(controller, workspace, view, patients, wait_until):
    controller.start_simulator("sinus")
    view.guidance.buttons[workspace.unit.simulate].click()
    wait_until(lambda: sum(tile.trace.head.time_s > 0 for tile in workspace.overview.buttons) == 8)
    workspace.overview.buttons[3].click()
    assert (view.isVisible(), controller.bed.name) == (True, "Bed 4")
    controller.admit_patient(patients[0].id)
    assert [(state.patient, state.bed.source) for state in controller.states] == [(patients[0], None)]


def test_limits_dialog_rejects_crossed_or_incomplete_values(qtbot, window):
    dialog = LimitsDialog(DEFAULT_LIMITS, DEFAULT_LIMITS, "", window)
    dialog.show_modeless()
    dialog.fields["brady_bpm"].setValue(120)
    assert not dialog.ok.isEnabled()
    assert "must rise" in dialog.error_label.text()
    dialog.fields["brady_bpm"].setValue(50)
    field = dialog.fields["asystole_s"]
    field.selectAll()
    qtbot.keyClicks(field, "1")
    dialog.accept()
    assert dialog.isVisible()
    assert "2.5 to 8 s" in dialog.error_label.text()


def test_changing_patient_clears_previous_patient_data(
    controller, window, view, patients, feed_signal, press_shortcut, wait_until
):
    feed_signal("vt", 25)
    press_shortcut("Ctrl+N", make_patient_answer("EX-1"), lambda dialog: dialog.same_person_button.click())
    controller.bed.set_limits(AlarmLimits(tachy_bpm=110))
    assert controller.current.signal_buffer.end_s == 25
    wait_until(lambda: view.alarms.model.entries and view.trends.chart.trend)
    press_shortcut("F")
    press_shortcut("Ctrl+N", make_patient_answer("EX-2"), accept_confirmation)
    assert window.alarm_bar.name.text() == "Example Two"
    assert (controller.current.signal_buffer.end_s, controller.current.status.limits) == (0, DEFAULT_LIMITS)
    assert view.trace.frozen_panel.view.strip is None
    assert view.trends.chart.trend is None
    assert not view.alarms.model.entries
    assert not window.alarm_bar.banner.alarms


def test_simulator_and_real_patient_are_never_shown_together(
    controller, window, view, patients, press_shortcut, wait_until
):
    controller.start_simulator("sinus")
    wait_until(lambda: controller.current.signal_buffer)
    assert view.trace.badge.isVisible()
    press_shortcut("Ctrl+N", make_patient_answer("EX-1"))
    assert (window.alarm_bar.name.text(), controller.current.signal_buffer) == ("Example One", None)
    assert view.trace.empty.isVisible()
    view.sources.simulator.setShortcut("Ctrl+J")
    press_shortcut("Ctrl+J", lambda box: box.reject())
    assert window.alarm_bar.name.text() == "Example One"
    press_shortcut("Ctrl+J", accept_confirmation)
    assert (window.alarm_bar.name.text(), controller.current.patient) == ("SIMULATED", None)


def test_unreadable_replay_file_reports_name_and_monitoring_continues(
    controller, context, view, feed_signal, wait_for_tasks, tmp_path
):
    messages = []
    context.tasks.failed.connect(messages.append)
    feed_signal("sinus", 1)
    (tmp_path / "empty.csv").touch()
    view.sources.replay_file(tmp_path / "empty.csv")
    wait_for_tasks()
    assert messages[0].startswith("empty.csv: ")
    assert controller.current.is_connected
