import pytest
from PySide6.QtCore import QTimer
from PySide6.QtGui import QKeySequence
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication

from ecgwin.storage.store import Store
from ecgwin.ui.context import AppContext

TIMEOUT_MS = 60_000


@pytest.fixture
def context(qapp, home):
    with Store(home) as store:
        app_context = AppContext(store)
        yield app_context
        app_context.tasks.stop_all()
        qapp.processEvents()


@pytest.fixture
def wait_until(qtbot):
    """Return a function that runs the event loop until a condition holds, with a long timeout."""
    return lambda condition: qtbot.waitUntil(lambda: bool(condition()), timeout=TIMEOUT_MS)


@pytest.fixture
def wait_for_tasks(wait_until, context):
    """Wait until every task has ended and its callbacks have run."""
    return lambda: wait_until(lambda: not context.tasks.running)


@pytest.fixture
def window(qtbot, context):
    """The visible main window, with no workspace created and no source connected."""
    from ecgwin.ui.window import MainWindow

    main_window = MainWindow(context)
    main_window.resize(1366, 768)
    qtbot.addWidget(main_window, before_close_func=MainWindow.stop_background_work)
    with qtbot.waitActive(main_window, timeout=TIMEOUT_MS):
        main_window.show()
        main_window.activateWindow()
    return main_window


@pytest.fixture
def press_shortcut(window, wait_until):
    """Press a shortcut in the window, and pass each resulting modal dialog to the next of `answers`."""

    def send_shortcut(keys, *answers):
        pending_answers, handled_dialogs, failures = list(answers), [], []

        def poll_dialog():
            dialog = QApplication.activeModalWidget()
            if dialog is None or dialog in handled_dialogs:
                return
            handled_dialogs.append(dialog)
            QTimer.singleShot(0, lambda: handle_dialog(dialog))

        def handle_dialog(dialog):
            try:
                assert pending_answers, f"an unexpected dialog: {dialog.windowTitle()}"
                pending_answers.pop(0)(dialog)
            except BaseException as failure:
                failures.append(failure)
                dialog.reject()

        timer = QTimer(interval=5, timeout=poll_dialog)
        window.activateWindow()
        wait_until(window.isActiveWindow)
        timer.start()
        QTest.keySequence(window, QKeySequence(keys))
        timer.stop()
        if failures:
            raise failures[0]
        assert not pending_answers, "a dialog that was expected did not open"

    return send_shortcut
