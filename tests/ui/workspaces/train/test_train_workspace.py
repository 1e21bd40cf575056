import numpy as np
import pytest
from PySide6.QtCore import Qt

from ecgwin.analysis.classic.network import ClassicNetwork
from ecgwin.core.labels import PAPER_CLASSES, Beat
from ecgwin.core.recording import Lead, Recording
from ecgwin.review.session import ReviewSession
from ecgwin.services.analysis import analyze_session
from ecgwin.services.model_comparison import ModelComparison
from ecgwin.services.model_registry import ModelRole
from ecgwin.storage.patients import Patient
from ecgwin.training.paper_labels import CustomClass
from ecgwin.ui.workspaces.train.class_count_dialog import ClassCountDialog
from ecgwin.ui.workspaces.train.classes import CustomClassDialog
from ecgwin.ui.workspaces.train.download_dialog import DownloadDialog
from ecgwin.ui.workspaces.train.workspace import TrainWorkspace
from tests.training.helpers import run_mock_server, write_record

CONTROL = Qt.KeyboardModifier.ControlModifier


def add_patient(store, real_ecg, number, labels=30):
    patient = store.patients.add_patient(Patient(name=f"<b>Example</b> {number}"))
    lead = Lead("II", real_ecg.rate_hz, real_ecg.between(40 * number, 40 * number + 40))
    session = ReviewSession.get_shared(store, store.recordings.add_recording(Recording((lead,)), patient.id))
    analyze_session(session)
    beats = session.reading.beats[:labels]
    for kind in np.unique(beats.kind):
        session.relabel_beats(beats.time_s[beats.kind == kind], Beat(kind))
    return session


def read_rows(tree):
    items = [tree.topLevelItem(index) for index in range(tree.topLevelItemCount())]
    return {item.text(0): [item.text(column) for column in range(1, tree.columnCount())] for item in items}


@pytest.fixture
def sessions(context, real_ecg):
    return [add_patient(context.store, real_ecg, number) for number in range(3)]


@pytest.fixture
def workspace(window, wait_for_tasks):
    window.show_workspace("train")
    wait_for_tasks()
    return window.get_workspace("train")


def test_workspace_without_labels_disables_training_and_shows_hint(workspace):
    assert not workspace.start_action.isEnabled()
    assert "None yet: correct some beats in Review" in read_rows(workspace.sources.list)


def test_trained_model_is_compared_activated_and_rolled_back(
    sessions, workspace, window, context, wait_for_tasks, qtbot, monkeypatch
):
    assert "<b>Example</b> 1" in read_rows(workspace.sources.list)
    assert read_rows(workspace.classes.list)["Normal"][1] == "3"
    workspace.settings.spin_boxes["iterations"].setValue(120)
    qtbot.keyClick(window, Qt.Key.Key_Return, CONTROL)
    wait_for_tasks()
    assert workspace.curves.points[-1].iteration == 120
    assert "of 3 patients" in workspace.comparison.summary.text()
    assert workspace.comparison.table.topLevelItemCount() >= 2
    assert context.models.load_head() is None

    # The labels equal the model's output, so the new model is no better and activation needs confirming.
    prompts = []
    monkeypatch.setattr(
        "ecgwin.ui.workspaces.train.versions.ask_confirmation",
        lambda *words: prompts.append(words[-1]) or len(prompts) > 1,
    )
    qtbot.keyClick(window, Qt.Key.Key_U, CONTROL)
    assert "no better" in prompts[0]
    assert context.models.load_head() is None
    with qtbot.waitSignal(context.models_changed):
        qtbot.keyClick(window, Qt.Key.Key_U, CONTROL)
    analyze_session(sessions[0])
    assert sessions[0].reading.model == "reader-v1"

    with qtbot.waitSignal(context.models_changed):
        qtbot.keyClick(window, Qt.Key.Key_B, CONTROL)
    assert context.models.get_active_name(ModelRole.READER) == "shipped"


def test_canceled_training_saves_no_version(sessions, workspace, context, wait_for_tasks, qtbot):
    workspace.settings.spin_boxes["iterations"].setValue(1_000_000)
    workspace.start_action.trigger()
    qtbot.waitUntil(lambda: bool(workspace.curves.points), timeout=60_000)
    workspace.cancel_action.trigger()
    wait_for_tasks()
    assert not context.models.list_versions()
    assert workspace.start_action.isEnabled()


def test_custom_class_is_counted_trained_and_persisted(sessions, workspace, context, wait_for_tasks, qtbot):
    workspace.classes.add_custom_class(
        CustomClass.from_user_input("Odd shape", Beat.NORMAL, (sessions[0].recording_id, sessions[1].recording_id))
    )
    wait_for_tasks()
    assert read_rows(workspace.classes.list)["Own: Odd shape"][1] == "2"
    workspace.settings.spin_boxes["iterations"].setValue(60)
    workspace.start_action.trigger()
    wait_for_tasks()
    context.models.activate_version(ModelRole.CLASSIC, "classic-v1")
    assert context.models.load_classic().class_names[-1] == "Odd shape"
    new_workspace = TrainWorkspace(context)
    qtbot.addWidget(new_workspace)
    wait_for_tasks()
    assert new_workspace.settings.get_settings().iterations == 60
    assert new_workspace.classes.get_custom_classes(ModelRole.CLASSIC) == workspace.classes.get_custom_classes(
        ModelRole.CLASSIC
    )


def test_class_dialog_stays_open_and_reports_missing_input(context, qtbot):
    dialog = CustomClassDialog(context.store, None)
    qtbot.addWidget(dialog)
    dialog.name.setText("WPW")
    dialog.accept()
    assert "Select recordings" in dialog.error_label.text()
    assert not dialog.result()


def test_database_is_downloaded_on_request_and_counted(workspace, wait_for_tasks, tmp_path, monkeypatch):
    with run_mock_server(tmp_path / "served", monkeypatch) as server:
        workspace.sources.download_action.trigger()
        dialog = workspace.findChild(DownloadDialog)
        assert (dialog.server.text(), server.asked) == (server.url, [])
        dialog.name.setText("nodb")
        dialog.ok.click()
        wait_for_tasks()
        assert "no WFDB database" in dialog.error_label.text()
        dialog.name.setText("mitdb")
        dialog.ok.click()
        wait_for_tasks()
    assert read_rows(workspace.sources.list)["MIT-BIH Arrhythmia"] == ["3 records"]
    assert read_rows(workspace.classes.list)["Normal"][1] == "2"


def test_comparison_leads_with_worse_classes_and_fits_window(workspace, window, context, qtbot):
    names = (*PAPER_CLASSES, "unknown")
    old = np.eye(len(names)) * 90_000 + 1000
    new = old.copy()
    for name, lost_beats in (("vt", 10_000), ("lbbb", 30_000), ("sinus", -1000)):
        new[names.index(name), [names.index(name), -1]] += (-lost_beats, lost_beats)
    comparison = ModelComparison(names, old, new, 40, ("A long warning about this model. " * 3,) * 6)
    version = context.models.add_version(ClassicNetwork.load_bundled(), "", "shipped", comparison)
    card = workspace.comparison
    card.show_version(version)
    qtbot.wait(1)
    assert card.headline.text() == "Worse: LBBB 90% → 60%, VT 90% → 80%."
    classes = list(read_rows(card.table))
    assert (classes[:2], classes[-1]) == (["LBBB", "VT"], "Sinus")
    for tab, table in enumerate((card.table, card.matrix)):
        card.view_tabs.setCurrentIndex(tab)
        qtbot.wait(1)
        assert (table.horizontalScrollBar().maximum(), table.verticalScrollBar().maximum()) == (0, 0)
    assert window.size().toTuple() == (1366, 768)


def test_class_count_table_lists_all_patients_and_exports(sessions, workspace, wait_for_tasks, tmp_path):
    workspace.class_count_action.trigger()
    dialog = workspace.findChild(ClassCountDialog)
    dialog.count_recordings([session.recording_id for session in sessions])
    wait_for_tasks()
    assert read_rows(dialog.table)["<b>Example</b> 2"][0] == "3-1"
    dialog.export_to(tmp_path / "table.csv")
    wait_for_tasks()
    assert len((tmp_path / "table.csv").read_text().splitlines()) == 5


def test_added_directory_can_be_removed_even_after_it_is_gone(workspace, context, wait_for_tasks, tmp_path):
    card = workspace.sources
    for name in ("first", "second"):
        write_record(tmp_path / name / "100.hea", 0, ["sinus"])
        card.add_directory(tmp_path / name)
        wait_for_tasks()
        if name == "first":
            (tmp_path / name).rename(tmp_path / "moved")
    assert (read_rows(card.list)["first"], read_rows(card.list)["second"]) == (["⚠ unreadable"], ["1 record"])
    for name in ("first", "second"):
        assert not card.remove_directory_action.isEnabled()
        card.list.setCurrentItem(card.list.findItems(name, Qt.MatchFlag.MatchExactly)[0])
        card.remove_directory_action.trigger()
        wait_for_tasks()
        assert name not in read_rows(card.list)
    assert context.settings.training_directories.get() == "[]"
    assert (tmp_path / "second" / "100.hea").exists()
