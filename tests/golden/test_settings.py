"""The `settings.ini` of release 0.1.0 is read in full, and written back under the same keys."""

import pytest

from ecgwin.core.labels import Beat
from ecgwin.dsp.display_filters import DisplayFilters
from ecgwin.explore.segments import SegmentLimits
from ecgwin.explore.sources import Source
from ecgwin.services.model_registry import ModelRole
from ecgwin.storage.backup import confirm_restore, create_backup, prepare_restore
from ecgwin.storage.store import Store
from ecgwin.training.backprop import TrainingSettings
from ecgwin.training.paper_labels import CustomClass
from ecgwin.ui.context import AppContext
from ecgwin.ui.widgets.display_controls import DisplayControls
from ecgwin.ui.workspaces.explore.limits_editor import ManualLimits
from ecgwin.ui.workspaces.monitor.device_settings import DeviceSettings
from ecgwin.ui.workspaces.train.classes import ClassesCard
from ecgwin.ui.workspaces.train.settings import SettingsCard


@pytest.fixture
def context(qapp, extract_golden):
    with Store(extract_golden("plain")) as store:
        context = AppContext(store)
        yield context
        context.set_dark(True)
        context.settings.file.sync()


def assert_rewrites_same_values(context, keys, write_settings):
    expected = {key: context.settings.get_option(key, "").get() for key in keys}
    assert all(expected.values())
    for key in keys:
        context.settings.file.remove(key)
    write_settings()
    assert {key: context.settings.get_option(key, "").get() for key in keys} == expected


def test_operator_and_screen_scale(context):
    assert (context.operator, context.px_per_mm) == ("Example Clinician", 4.5)


def test_device_choice(context):
    choice = DeviceSettings.load_last(context)
    assert choice == DeviceSettings("COM3", "text", 115200, 360, "olimex", 57600, "Example input", 19000, 200)
    assert_rewrites_same_values(context, ["monitor/device"], lambda: choice.save_as_last(context))


def test_display_settings(context, qtbot):
    controls = DisplayControls(context)
    qtbot.addWidget(controls)
    view = controls.view
    assert (view.mm_per_s, view.mm_per_mv, view.filters) == (50, 20, DisplayFilters(False, True, 60))
    keys = [f"monitor/{name}" for name in ("mm_per_s", "mm_per_mv", "low_pass", "wander", "mains_hz")]
    assert_rewrites_same_values(context, keys, context.scale_changed.emit)


def test_manual_st_t_limits(context):
    source = Source("sinus", context.store.recordings.open_recording(2), "patient", "origin")
    assert ManualLimits(context).get_limits([source]) == {"origin": SegmentLimits(0.06, 0.38, is_manual=True)}


def test_st_t_limits_move_from_settings_into_backups(context, tmp_path):
    assert "limits" not in (context.store.directory / "settings.ini").read_text()
    create_backup(context.store, tmp_path / "backup.ecgwin-backup")
    with Store(tmp_path / "restored") as empty:
        prepare_restore(empty.paths, tmp_path / "backup.ecgwin-backup", None)
        confirm_restore(empty.paths)
    with Store(tmp_path / "restored") as restored:
        assert list(restored.segment_limits.load_limits().values()) == [(0.06, 0.38)]


@pytest.mark.parametrize("value", ["0.06", "nan nan", "a b"])
def test_malformed_st_t_limits_stay_in_settings(context, value):
    context.settings.file.setValue("explore/limits/malformed", value)
    context.settings.migrate_segment_limits(context.store.segment_limits)
    assert context.settings.file.value("explore/limits/malformed") == value
    assert "malformed" not in context.store.segment_limits.load_limits()


def test_training_settings(context, qtbot):
    card = SettingsCard(context)
    qtbot.addWidget(card)
    expected = TrainingSettings(hidden=20, rate=0.5, momentum=0.3, iterations=4000, plain=True, seed=7)
    assert (card.role, card.get_settings()) == (ModelRole.CLASSIC, expected)
    assert_rewrites_same_values(context, ["train/settings_1"], lambda: card.plain.toggled.emit(True))
    card.target.setCurrentIndex(0)
    assert (card.role, card.get_settings()) == (ModelRole.READER, TrainingSettings(iterations=200))


def test_custom_classes(context, qtbot):
    card = ClassesCard(context)
    qtbot.addWidget(card)
    expected = (CustomClass("ventricular", Beat.PVC), CustomClass("example", None, (3,)))
    assert card.get_custom_classes(ModelRole.CLASSIC) == expected
    assert_rewrites_same_values(context, ["train/own_classes"], lambda: card.add_custom_class(expected[-1]))
