import shutil
import threading

import pytest

from ecgwin.training import head_retraining


@pytest.fixture
def home(home, golden_directory, set_model_name):
    shutil.unpack_archive(golden_directory / "plain.zip", home)
    set_model_name("reader later")
    return home


@pytest.fixture
def may_train(monkeypatch):
    """An event that holds back the retraining until it is set."""
    event, train_model = threading.Event(), head_retraining.train_model
    monkeypatch.setattr(head_retraining, "train_model", lambda *values: event.wait(60) and train_model(*values))
    yield event
    event.set()


def test_window_names_model_in_use_then_shows_comparison(may_train, set_regression, window, context, wait_until, qtbot):
    set_regression(False)
    notice = window.statusBar().model_notice
    wait_until(notice.isVisible)
    assert "Shipped model in use, not reader-v1" in notice.text()
    with qtbot.waitSignal(context.models_changed, timeout=60_000):
        may_train.set()
    assert "Retrained as reader-v2, now in use" in notice.text()
    notice.linkActivated.emit("train")
    assert "of 2 patients" in window.get_workspace("train").comparison.summary.text()
    assert not notice.isVisible()


def test_train_lists_reason_until_user_selects_another_model(context, request, wait_until, wait_for_tasks):
    context.settings.training_check_states.set('{"1": false, "2": false}')
    window = request.getfixturevalue("window")
    notice = window.statusBar().model_notice
    wait_until(lambda: "could not be retrained" in notice.toolTip())
    window.show_workspace("train")
    wait_for_tasks()
    versions = window.get_workspace("train").versions
    assert "none of the labeled recordings" in versions.error_label.text()
    versions.restore_action.trigger()
    assert not notice.isVisible()
