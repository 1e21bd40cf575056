import atexit

from PySide6.QtWidgets import QLineEdit, QMessageBox

from ecgwin.storage.backup import create_backup
from ecgwin.storage.store import Store
from ecgwin.ui.workspaces.patients.restore_actions import restart_application
from ecgwin.ui.workspaces.patients.unlock import open_store

PASSPHRASE = "a long passphrase"


def make_text_answer(text):
    def submit_text(dialog):
        dialog.findChild(QLineEdit).setText(text)
        dialog.ok.click()

    return submit_text


def test_backup_restore_takes_effect_after_restart(
    window, workspace, user, example_patient, context, wait_for_tasks, tmp_path, home, monkeypatch
):
    exit_handlers = []
    monkeypatch.setattr(atexit, "register", exit_handlers.append)
    user.set_file_dialog_result(tmp_path / "all.ecgwin-backup")
    workspace.backup_actions.back_up.trigger()
    wait_for_tasks()
    context.store.patients.get_or_create("later")
    user.queue_steps("Cancel", "Restore and restart")
    workspace.backup_actions.restore.trigger()
    assert (window.isVisible(), context.store.paths.restored.exists()) == (True, False)
    workspace.backup_actions.restore.trigger()
    assert (window.isVisible(), exit_handlers.count(restart_application)) == (False, 1)
    context.store.close()
    with Store(home) as restored:
        assert restored.patients.search_patients() == [example_patient]


def test_restore_is_rejected_during_recording(workspace, context):
    with context.store.recordings.start_recording(None, 360.0):
        workspace.backup_actions.restore.trigger()
    assert "recording is running" in workspace.findChild(QMessageBox).text()


def test_passphrase_needs_confirmation_and_is_prompted_at_next_start(
    workspace, user, example_patient, context, wait_for_tasks
):
    def set_new_passphrase(dialog):
        dialog.new.setText(PASSPHRASE)
        dialog.ok.click()
        assert "do not match" in dialog.error_label.text()
        dialog.confirmation.setText(PASSPHRASE)
        dialog.ok.click()

    user.queue_steps(set_new_passphrase, make_text_answer("a wrong passphrase"), make_text_answer(PASSPHRASE))
    workspace.backup_actions.encrypt.trigger()
    wait_for_tasks()
    with open_store() as unlocked:
        assert (unlocked.encrypted, unlocked.patients.search_patients()) == (True, [example_patient])


def test_damaged_store_offers_restore_and_keeps_damaged_files(user, home, tmp_path):
    backup = tmp_path / "all.ecgwin-backup"
    with Store(home) as store:
        patient = store.patients.get_or_create("1")
        create_backup(store, backup)
    store.paths.catalog.write_text("damaged")
    user.set_file_dialog_result(backup)
    user.queue_steps(lambda dialog: dialog.ok.click(), "Restore")
    with open_store() as restored:
        assert restored.patients.search_patients() == [patient]
    assert next(store.paths.safety_copies.glob("*/catalogue.db")).read_text() == "damaged"
